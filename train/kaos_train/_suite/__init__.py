"""The benchmark suite, which scores a policy on a fixed set of opponents and game settings."""

from .measure import suite
from .scenarios import HELD_OUT, VERSION, held_out
from .statistics import overall, worst
