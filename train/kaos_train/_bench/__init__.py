"""The benchmark behind `kaos bench`: speeds of kaos-env and of other libraries, side by side."""

from .measure import REPEATS, SECONDS, bench
from .rows import ROWS, SUPER_KAOS
