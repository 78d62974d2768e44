"""The bot that looks one round ahead."""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pydantic
from numpy.random import Generator

from kaos_env._base import Number, Schema
from kaos_env._core import get, get_at
from kaos_env._jit import inline, kernel
from kaos_env._play import Actions, Indices, Masks, Observations
from kaos_env.spin_race import FIRST_SPIN, LAYOUT, NUM_ACTIONS, PASS

from ._bot import TIE, RaceBot
from ._solver import Table, one_round_ahead

AT = LAYOUT.places
_NO_SPIN = -1e12
_OFF_THE_TRACK = -1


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

    @cached_property
    def _weights(self) -> Table:
        """A rival's weight, by the squares that it is behind the foremost one."""
        behind = np.arange(len(self._game.track) + 2)
        return np.asarray(np.exp2(-behind / self.parameters.halving))

    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: Indices, rng: Generator
    ) -> Actions:
        actions, values = np.full(len(rows), -1), np.empty(NUM_ACTIONS)
        players, leads = 0, np.empty((0, 0, 0, 0))
        while players := _choose(
            observations, masks, rows, players, leads, self._weights, values, actions
        ):
            if players == _OFF_THE_TRACK:
                self._checked(observations[rows])
                raise ValueError("an observation has a pawn off the track, or too few players")
            leads = self._table(players)
        return actions


@kernel
def _choose(
    observations: Observations,
    masks: Masks,
    rows: Indices,
    players: int,
    leads: Table,
    weights: Table,
    values: Table,
    actions: Actions,
) -> int:
    """Play the rows with this player count. Returns that of a row with no action yet, or 0."""
    left = 0
    for i in range(len(rows)):
        row, mask = observations[rows[i]], masks[rows[i]]
        count, square, front = get(row, AT.num_players), get(row, AT.square), 0
        for k in range(count - 1):
            front = max(front, get_at(row, AT.rival_squares, k))
        line = len(weights) - 1
        if square + get(row, AT.to_finish) != line or front > line or count < 2:
            return _OFF_THE_TRACK
        if count != players:
            if players == 0:
                return count
            left = count if actions[i] < 0 else left
            continue
        values[:] = _NO_SPIN
        values[FIRST_SPIN:PASS] = 0.0
        for k in range(players - 1):
            theirs = get_at(row, AT.rival_squares, k)
            younger = int(get(row, AT.age_rank) > get_at(row, AT.rival_age_ranks, k))
            by_spin, weight = leads[younger, square, theirs], weights[front - theirs]
            for spin in range(PASS - FIRST_SPIN):
                values[FIRST_SPIN + spin] += by_spin[spin] * weight
        actions[i] = _first_best(values, mask)
    return left


@inline
def _first_best(values: Table, mask: Masks) -> int:
    best, action = -np.inf, 0
    for other in range(NUM_ACTIONS):
        best = max(best, values[other] if mask[other] else -np.inf)
    for other in range(NUM_ACTIONS - 1, -1, -1):
        action = other if (mask[other] != 0) & (values[other] >= best - TIE) else action
    return action
