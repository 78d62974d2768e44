"""Our speed beside that of peers, as ratios measured within one run."""

from .measure import REPEATS, SECONDS, bench
from .rows import KAOS, ROWS
