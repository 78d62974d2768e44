"""Our speed beside that of peers, as ratios measured within one run."""

from .measure import MAX_GAMES, REPEATS, SECONDS, bench
from .rows import KAOS, ROWS, SCALING_SIZES
