"""Exact values for two pawns, from the engine's own moves: one round ahead, or to the end.

Tables are indexed by seat 0's age rank, seat 0's square and seat 1's square, and hold the
position's value to seat 0. When solved, that is its probability of winning less that of losing.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import NOBODY
from kaos_env._jit import Record, inline, kernel
from kaos_env.spin_race import NUM_SPINS, RECORD, SpinRace, move_pawns

CHOICES = NUM_SPINS + 1
"""The holder's actions: the spins, and then the pass."""

_TOLERANCE = 1e-10
_DISCOUNT = 1 - 1e-11
"""A discount too small to see, so that of two sure wins the nearer is chosen."""
_MAX_ROUNDS = 10**10
"""The rounds that the solver simulates before it gives up, which takes some minutes."""

_PAIR = np.dtype([("scores", np.int8, (2,)), ("probs", np.float64, (NUM_SPINS,))], align=True)

Table: TypeAlias = NDArray[np.float64]
Dynamics: TypeAlias = tuple[NDArray[np.void], NDArray[np.void], NDArray[np.void], NDArray[np.int64]]
"""A game to play rounds in, the setup, the pairs of scores, and the squares that hold pawns."""
TabularPolicy: TypeAlias = NDArray[np.float64]
"""[age rank, square, square, passes, choice]: the probability that a seat plays each choice."""

Policies: TypeAlias = tuple[TabularPolicy, TabularPolicy]
Position: TypeAlias = tuple[int, int, int]

BEST: TabularPolicy = np.empty((0, 0, 0, 0, 0))
"""In place of a seat's tabular policy: the seat plays optimally."""


def dynamics_of(game: SpinRace, players: int) -> Dynamics:
    """The dynamics of two pawns, whose balls share the dish with the other players' balls."""
    probs = game.outcomes(players).pair_probs()
    scores = np.argwhere(probs.any(axis=0))
    pairs = np.zeros(len(scores), _PAIR)
    pairs["scores"], pairs["probs"] = scores, probs[:, scores[:, 0], scores[:, 1]].T
    games = np.zeros(1, RECORD)
    games["players"] = 2
    return games, game.rules[0], pairs, resting_squares(game)[::-1].copy()


def resting_squares(game: SpinRace) -> NDArray[np.int64]:
    squares = np.arange(len(game.track) + 1)
    return np.flatnonzero(game.setup["ends"][squares] == squares)


def one_round_ahead(game: SpinRace, players: int, values: Table) -> Table:
    """[age rank, square, square, spin]: the mean of `values[square, square]` after the round."""
    size = len(game.track) + 2
    after = np.broadcast_to(values, (2, 2, size, size)).copy()
    choices = np.zeros((2, 2, size, size, CHOICES))
    _sweep(dynamics_of(game, players), after, after.copy(), choices, (BEST, BEST))
    return choices[0, ..., :NUM_SPINS].copy()


def solve(
    game: SpinRace, first: TabularPolicy = BEST, second: TabularPolicy = BEST
) -> tuple[Table, Table]:
    """Value iteration, for the policies of seats 0 and 1. A game that never ends has value 0.

    Returns the state values by `[holder, age rank, square, square]` before any pass, and the
    action values by those and the holder's choice.
    """
    dynamics, size = dynamics_of(game, 2), len(game.track) + 2
    values, choices = np.zeros((2, 2, size, size)), np.zeros((2, 2, size, size, CHOICES))
    values[..., -1, :], values[..., :, -1] = 1, -1
    rounds_a_sweep = 2 * len(dynamics[2]) * len(dynamics[3]) ** 2
    sweeps = max(_MAX_ROUNDS // (rounds_a_sweep + 1000), 100)
    for _ in range(sweeps):
        if _sweep(dynamics, values, values, choices, (first, second)) < _TOLERANCE:
            return values, choices
    raise ValueError(
        f"the values have not settled after {sweeps:,} sweeps: with this track and dish a game "
        "takes too long to be solved"
    )


@kernel
def _sweep(
    dynamics: Dynamics, after: Table, values: Table, choices: Table, policies: Policies
) -> float:
    """Back up every position's value from those a round later, and return the largest change.

    It starts at the finish, so that where `after` is `values`, one sweep reaches back to the start.
    """
    (first, second), change = policies, 0.0
    for own in dynamics[3]:
        for other in dynamics[3]:
            if own == other != 0:
                continue
            for age in range(2):
                highs, lows = choices[0, age, own, other], choices[1, age, own, other]
                _spin_values(dynamics, after, (age, own, other), highs, lows)
                highs[NUM_SPINS] = _chosen(lows, second, (age, own, other), 1, -1.0)
                lows[NUM_SPINS] = _chosen(highs, first, (age, own, other), 1, 1.0)
                high = _chosen(highs, first, (age, own, other), 0, 1.0)
                low = _chosen(lows, second, (age, own, other), 0, -1.0)
                change = max(change, abs(high - values[0, age, own, other]))
                change = max(change, abs(low - values[1, age, own, other]))
                values[0, age, own, other], values[1, age, own, other] = high, low
    return change


@inline
def _spin_values(
    dynamics: Dynamics, after: Table, position: Position, highs: Table, lows: Table
) -> None:
    """Fill in each spin's value: in `highs` if seat 0 makes it, and in `lows` if seat 1 does."""
    games, setups, pairs, _ = dynamics
    game: Record = games[0]
    age, own, other = position
    game.age_rank[0], game.age_rank[1] = age, 1 - age
    for spin in range(NUM_SPINS):
        highs[spin] = lows[spin] = 0.0
    for index in range(len(pairs)):
        pair: Record = pairs[index]
        game.progress[0], game.progress[1], game.winner = own, other, NOBODY
        game.last_scores[0], game.last_scores[1] = pair.scores[0], pair.scores[1]
        move_pawns(game, setups[0])
        high = _DISCOUNT * after[1, age, game.progress[0], game.progress[1]]
        low = _DISCOUNT * after[0, age, game.progress[0], game.progress[1]]
        for spin in range(NUM_SPINS):
            highs[spin] += pair.probs[spin] * high
            lows[spin] += pair.probs[spin] * low


@inline
def _chosen(
    action_values: Table, tabular: TabularPolicy, position: Position, passes: int, sign: float
) -> float:
    """The value of the holder's choice: its policy's mean, or the max (`sign` 1) or min (-1)."""
    age, own, other = position
    best, mean = -np.inf, 0.0
    for choice in range(CHOICES - passes):
        best = max(best, sign * action_values[choice])
        if len(tabular):
            mean += tabular[age, own, other, passes, choice] * action_values[choice]
    return mean if len(tabular) else sign * best
