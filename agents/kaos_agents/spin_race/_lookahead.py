"""The bot that looks one round ahead."""

from typing import Annotated, Any

import numpy as np
import pydantic
from numpy.typing import NDArray

from kaos_env._base import Number, Schema
from kaos_env._play import Observations
from kaos_env.spin_race import FIRST_SPIN, LAYOUT, NUM_ACTIONS, PASS

from ._bot import RaceBot
from ._solver import Table, one_round_ahead


class Lookahead(RaceBot):
    """Takes the spin that leaves it the greatest expected lead over its rivals after the round.

    Its lead over each rival is computed exactly for those two pawns, with their jumps, bumps and
    order, and the rivals in front weigh most. It never passes: within one round, a rival's choice
    of spin cannot beat its own.
    """

    class Parameters(Schema):
        win_worth: Annotated[Number, pydantic.Field(ge=0, le=1e6)] = 20.0
        """The squares that passing the line adds to a lead."""
        halving: Annotated[Number, pydantic.Field(ge=0.01, le=1e6)] = 5.0
        """A rival this many squares behind another weighs half as much."""

    def __init__(self, game: Any, parameters: Any) -> None:
        super().__init__(game, parameters)
        self._tables: dict[int, Table] = {}

    def _table(self, players: int) -> Table:
        if players not in self._tables:
            squares = np.arange(len(self._game.track) + 2.0)
            squares[-1] += self.parameters.win_worth
            self._tables[players] = one_round_ahead(self._game, players, squares[:, None] - squares)
        return self._tables[players]

    def _action_values(self, observation: Observations) -> NDArray[np.float64]:
        fields = "num_players", "square", "age_rank", "rival_squares", "rival_age_ranks"
        players, own, age, theirs, their_ages = (LAYOUT.integers(observation, f) for f in fields)
        younger = (age[:, None] > their_ages).astype(np.intp)
        action_values = np.full((len(observation), NUM_ACTIONS), -1e12)
        for count in np.unique(players).tolist():
            rows, rivals = np.flatnonzero(players == count), slice(count - 1)
            squares = theirs[rows, rivals]
            leads = self._table(count)[younger[rows, rivals], own[rows, None], squares]
            behind = squares.max(axis=1, keepdims=True) - squares
            weights = np.exp2(-behind / self.parameters.halving)
            action_values[rows, FIRST_SPIN:PASS] = np.einsum("nrs,nr->ns", leads, weights)
        return action_values
