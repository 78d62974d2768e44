"""Advice on one position: `advise()`, `kaos advise` and the hint in `kaos play`."""

from .measure import ACTIONS, ROLLOUTS, advise, advise_on_situation
from .situations import Situation, from_position
