"""A search's findings about one position, for a person: `advise`, and the hint of `kaos play`."""

from .measure import ACTIONS, ROLLOUTS, advise, advise_on
from .situations import MAX_ROWS, from_cards, from_position, from_squares
