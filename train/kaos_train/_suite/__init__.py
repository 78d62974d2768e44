"""The frozen suite: its scenarios and held-out networks, and a policy's score in them."""

from .measure import suite
from .scenarios import HELD_OUT, VERSION, held_out
from .statistics import overall, worst
