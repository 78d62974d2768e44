"""The game-specific parts of `kaos advise`, which compares a seat's actions by rollouts."""

import math
from typing import NamedTuple

import numpy as np

from kaos_env._core import Flags, Game
from kaos_env._play import Actions, Masks, Observations


class Dilemma(NamedTuple):
    """A choice between dumping and holding. `kaos advise` tries an action of each kind."""

    is_dump: Flags
    """For each action, whether it is a dump."""
    dump: Actions
    """A sensible dump, as an array of one action."""
    hold: Actions
    """A comparable action that holds, as an array of one action."""


class AdviceRules:
    """What `kaos advise` needs to know about a game. Each `Roster` has one instance.

    This base class suits a game that cannot stall and has no dumps.

    Each method takes one observation or action mask, as an array with one row.
    """

    stall_rounds: float = math.inf
    """A rollout stops without a winner after this many rounds in which no pawn moves forward.

    The count restarts whenever a pawn gets further than it has been before.
    """
    round_events: tuple[str, ...] = ("steps",)
    """The names of the game events to sum over the rest of the round, for each action tried."""

    def similar_actions(self, mask: Masks) -> Flags:
        """Return one flag per action, to mark actions that are nearly equivalent to each other.

        `kaos advise` skips most of the marked actions. By default, no action is marked.
        """
        return np.zeros(mask.shape[1], bool)

    def dilemma(self, game: Game, observation: Observations) -> Dilemma | None:
        """Return the seat's choice between dumping and holding, or None if it has none."""
        return None
