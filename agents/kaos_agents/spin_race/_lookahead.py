"""The `lookahead` bot of the spinning-top race."""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pydantic
from numpy.random import Generator

from kaos_env._base import Number, Schema
from kaos_env._core import read_field, read_field_at
from kaos_env._jit import inline, kernel
from kaos_env._play import Actions, Indices, Masks, Observations
from kaos_env.spin_race import FIRST_SPIN, LAYOUT, NUM_ACTIONS, PASS

from ._bot import TIE_TOLERANCE, RaceBot
from ._solver import ValueArray, one_round_ahead

AT = LAYOUT.locations
_NON_SPIN_VALUE = -1e12
"""The value of passing and of waiting. It is so low that any legal spin is preferred."""
_INVALID_OBSERVATION = -1


class Lookahead(RaceBot):
    """A bot that chooses the spin with the greatest expected lead at the end of the round.

    For each rival, the bot computes its expected lead as if only their two pawns were on the track.
    This includes jumps, bumps and the move order. It maximises a weighted sum of these leads, in
    which the rivals in front have the most weight.

    It never passes, because it can itself choose any spin that a rival would make after a pass.
    """

    class Parameters(Schema):
        win_worth: Annotated[Number, pydantic.Field(ge=0, le=1e6)] = 20.0
        """The bonus, in squares, for a pawn that crosses the finish line."""
        halving: Annotated[Number, pydantic.Field(ge=0.01, le=1e6)] = 5.0
        """A rival's weight halves for every `halving` squares that it trails the leading rival."""

    def __init__(self, game: Any, parameters: Any) -> None:
        super().__init__(game, parameters)
        self._tables: dict[int, ValueArray] = {}

    def _lead_table(self, players: int) -> ValueArray:
        """Return the expected leads, `[bot is younger, bot's square, rival's square, spin]`.

        The players' ages matter because they break ties in the move order.
        """
        if players not in self._tables:
            squares = np.arange(len(self._game.track) + 2.0)
            squares[-1] += self.parameters.win_worth
            self._tables[players] = one_round_ahead(self._game, players, squares[:, None] - squares)
        return self._tables[players]

    @cached_property
    def _weights(self) -> ValueArray:
        """A rival's weight, indexed by its distance in squares behind the leading rival."""
        behind = np.arange(len(self._game.track) + 2)
        return np.asarray(np.exp2(-behind / self.parameters.halving))

    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: Indices, rng: Generator
    ) -> Actions:
        actions, values = np.full(len(rows), -1), np.empty(NUM_ACTIONS)
        players, leads = 0, np.empty((0, 0, 0, 0))
        # Each call of the kernel handles one player count, and returns the next count to handle.
        while players := _choose_spins(
            observations, masks, rows, players, leads, self._weights, values, actions
        ):
            if players == _INVALID_OBSERVATION:
                self._checked_observations(observations[rows])
                raise ValueError("an observation has a pawn off the track, or too few players")
            leads = self._lead_table(players)
        return actions


@kernel
def _choose_spins(
    observations: Observations,
    masks: Masks,
    rows: Indices,
    players: int,
    leads: ValueArray,
    weights: ValueArray,
    values: ValueArray,
    actions: Actions,
) -> int:
    """Fill in `actions` for the observations of games with `players` players.

    On the first call, `players` must be 0 and `actions` must be filled with -1. `values` is a
    scratch buffer.

    Returns:
        The value of `players` for the next call, or 0 if every observation has an action. If an
        observation is invalid, the result is `_INVALID_OBSERVATION`.
    """
    next_players = 0
    for i in range(len(rows)):
        obs, mask = observations[rows[i]], masks[rows[i]]
        obs_players, square, leader_square = (
            read_field(obs, AT.num_players),
            read_field(obs, AT.square),
            0,
        )
        for k in range(obs_players - 1):
            leader_square = max(leader_square, read_field_at(obs, AT.rival_squares, k))
        finish = len(weights) - 1
        if (
            square + read_field(obs, AT.to_finish) != finish
            or leader_square > finish
            or obs_players < 2
        ):
            return _INVALID_OBSERVATION
        if obs_players != players:
            if players == 0:
                return obs_players
            next_players = obs_players if actions[i] < 0 else next_players
            continue
        values[:] = _NON_SPIN_VALUE
        values[FIRST_SPIN:PASS] = 0.0
        for k in range(players - 1):
            rival_square = read_field_at(obs, AT.rival_squares, k)
            is_younger = int(
                read_field(obs, AT.age_rank) > read_field_at(obs, AT.rival_age_ranks, k)
            )
            spin_leads, weight = (
                leads[is_younger, square, rival_square],
                weights[leader_square - rival_square],
            )
            for spin in range(PASS - FIRST_SPIN):
                values[FIRST_SPIN + spin] += spin_leads[spin] * weight
        actions[i] = _best_legal_action(values, mask)
    return next_players


@inline
def _best_legal_action(values: ValueArray, mask: Masks) -> int:
    """Return the legal action with the highest value. Ties go to the lowest-numbered action."""
    best, action = -np.inf, 0
    for candidate in range(NUM_ACTIONS):
        best = max(best, values[candidate] if mask[candidate] else -np.inf)
    for candidate in range(NUM_ACTIONS - 1, -1, -1):
        action = (
            candidate
            if (mask[candidate] != 0) & (values[candidate] >= best - TIE_TOLERANCE)
            else action
        )
    return action
