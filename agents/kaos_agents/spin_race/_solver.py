"""Exact dynamic programming for two pawns: one round of lookahead, or full value iteration.

The transitions come from the engine's own move function. A `State` is seat 0's age rank, seat 0's
square and seat 1's square. The age rank breaks ties in the move order, and is 0 for the older
player. Arrays of values are indexed by these three numbers, and some also by the holder.

Every value is from seat 0's point of view. In the solved game, the value is seat 0's probability of
winning minus its probability of losing.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import NOBODY
from kaos_env._jit import Record, inline, kernel
from kaos_env.spin_race import NUM_SPINS, RECORD, SpinRace, move_pawns

NUM_CHOICES = NUM_SPINS + 1
"""Number of actions that the holder chooses from: the spins, followed by the pass."""

_TOLERANCE = 1e-10
_DISCOUNT = 1 - 1e-11
"""A negligible discount, which makes the solver prefer the earlier of two certain wins."""
_MAX_ROUNDS = 10**10
"""The solver gives up after simulating about this many rounds, which takes a few minutes."""

_SCORE_PAIR = np.dtype([("scores", np.int8, (2,)), ("probs", np.float64, (NUM_SPINS,))], align=True)
"""The pit numbers that the two players' balls score, and their joint probability for each spin."""

ValueArray: TypeAlias = NDArray[np.float64]
Dynamics: TypeAlias = tuple[NDArray[np.void], NDArray[np.void], NDArray[np.void], NDArray[np.int64]]
"""What a sweep needs to simulate a round:

0. A game record, used as a scratch buffer.
1. The record that describes the track.
2. The possible score pairs, as `_SCORE_PAIR` records.
3. The squares on which a pawn can rest, from the finish backwards.
"""
TabularPolicy: TypeAlias = NDArray[np.float64]
"""The holder's action probabilities, `[age rank, square, square, passes so far, choice]`."""

Policies: TypeAlias = tuple[TabularPolicy, TabularPolicy]
State: TypeAlias = tuple[int, int, int]

OPTIMAL_PLAY: TabularPolicy = np.empty((0, 0, 0, 0, 0))
"""A placeholder for a seat's tabular policy, which means that the seat plays optimally."""


def dynamics_of(game: SpinRace, players: int) -> Dynamics:
    """Return the dynamics of two pawns, when the dish contains the balls of `players` players."""
    probs = game.outcomes(players).pair_probs()
    scores = np.argwhere(probs.any(axis=0))
    pairs = np.zeros(len(scores), _SCORE_PAIR)
    pairs["scores"], pairs["probs"] = scores, probs[:, scores[:, 0], scores[:, 1]].T
    games = np.zeros(1, RECORD)
    games["players"] = 2
    return games, game.rules[0], pairs, resting_squares(game)[::-1].copy()


def resting_squares(game: SpinRace) -> NDArray[np.int64]:
    """Return the squares on which a pawn can rest: the start and the uncoloured squares."""
    squares = np.arange(len(game.track) + 1)
    return np.flatnonzero(game.params["ends"][squares] == squares)


def one_round_ahead(game: SpinRace, players: int, values: ValueArray) -> ValueArray:
    """Return the expectation of `values[square, square]` after one round, for each spin.

    The result is indexed by `[age rank, square, square, spin]`.
    """
    size = len(game.track) + 2
    next_values = np.broadcast_to(values, (2, 2, size, size)).copy()
    q_values = np.zeros((2, 2, size, size, NUM_CHOICES))
    _sweep(
        dynamics_of(game, players),
        next_values,
        next_values.copy(),
        q_values,
        (OPTIMAL_PLAY, OPTIMAL_PLAY),
    )
    return q_values[0, ..., :NUM_SPINS].copy()


def solve(
    game: SpinRace, policy0: TabularPolicy = OPTIMAL_PLAY, policy1: TabularPolicy = OPTIMAL_PLAY
) -> tuple[ValueArray, ValueArray]:
    """Run value iteration, with each seat following its tabular policy or playing optimally.

    A game that never ends has the value 0.

    Returns:
        The state values `[holder, age rank, square, square]` before any pass, and the action values
        `[holder, age rank, square, square, choice]`.
    """
    dynamics, size = dynamics_of(game, 2), len(game.track) + 2
    values, q_values = np.zeros((2, 2, size, size)), np.zeros((2, 2, size, size, NUM_CHOICES))
    values[..., -1, :], values[..., :, -1] = 1, -1
    rounds_per_sweep = 2 * len(dynamics[2]) * len(dynamics[3]) ** 2
    # The 1000 stands for the fixed cost of a sweep, which dominates on a very short track.
    max_sweeps = max(_MAX_ROUNDS // (rounds_per_sweep + 1000), 100)
    for _ in range(max_sweeps):
        if _sweep(dynamics, values, values, q_values, (policy0, policy1)) < _TOLERANCE:
            return values, q_values
    raise ValueError(
        f"value iteration has not converged after {max_sweeps:,} sweeps: games with this track and "
        "dish last too long to be solved"
    )


@kernel
def _sweep(
    dynamics: Dynamics,
    next_values: ValueArray,
    values: ValueArray,
    q_values: ValueArray,
    policies: Policies,
) -> float:
    """Apply one Bellman backup to every state, and return the largest change in `values`.

    The backup reads `next_values`, and writes `values` and `q_values`.

    The sweep runs from the finish backwards. If `next_values` and `values` are the same array, one
    sweep therefore propagates values all the way to the start.
    """
    (policy0, policy1), max_change = policies, 0.0
    for square0 in dynamics[3]:
        for square1 in dynamics[3]:
            if square0 == square1 != 0:  # two pawns can share only the start square
                continue
            for age in range(2):
                q0, q1 = q_values[0, age, square0, square1], q_values[1, age, square0, square1]
                _fill_spin_values(dynamics, next_values, (age, square0, square1), q0, q1)
                # After a pass, the other seat holds the top and must spin.
                q0[NUM_SPINS] = _holder_value(q1, policy1, (age, square0, square1), 1, -1.0)
                q1[NUM_SPINS] = _holder_value(q0, policy0, (age, square0, square1), 1, 1.0)
                value0 = _holder_value(q0, policy0, (age, square0, square1), 0, 1.0)
                value1 = _holder_value(q1, policy1, (age, square0, square1), 0, -1.0)
                max_change = max(max_change, abs(value0 - values[0, age, square0, square1]))
                max_change = max(max_change, abs(value1 - values[1, age, square0, square1]))
                values[0, age, square0, square1], values[1, age, square0, square1] = value0, value1
    return max_change


@inline
def _fill_spin_values(
    dynamics: Dynamics, next_values: ValueArray, state: State, q0: ValueArray, q1: ValueArray
) -> None:
    """Write each spin's action value to `q0` (if seat 0 spins) and to `q1` (if seat 1 spins)."""
    games, setups, pairs, _ = dynamics
    game: Record = games[0]
    age, square0, square1 = state
    game.age_rank[0], game.age_rank[1] = age, 1 - age
    for spin in range(NUM_SPINS):
        q0[spin] = q1[spin] = 0.0
    for index in range(len(pairs)):
        pair: Record = pairs[index]
        game.progress[0], game.progress[1], game.winner = square0, square1, NOBODY
        game.last_scores[0], game.last_scores[1] = pair.scores[0], pair.scores[1]
        move_pawns(game, setups[0])
        # After a spin, the other seat holds the top.
        value0 = _DISCOUNT * next_values[1, age, game.progress[0], game.progress[1]]
        value1 = _DISCOUNT * next_values[0, age, game.progress[0], game.progress[1]]
        for spin in range(NUM_SPINS):
            q0[spin] += pair.probs[spin] * value0
            q1[spin] += pair.probs[spin] * value1


@inline
def _holder_value(
    action_values: ValueArray, tabular: TabularPolicy, state: State, passes: int, sign: float
) -> float:
    """Return the value of a state, given the holder's action values.

    With a tabular policy, this is the expectation under that policy. With `OPTIMAL_PLAY`, it is the
    maximum for seat 0 (`sign` 1) or the minimum for seat 1 (`sign` -1).
    """
    age, square0, square1 = state
    best, mean = -np.inf, 0.0
    for choice in range(NUM_CHOICES - passes):
        best = max(best, sign * action_values[choice])
        if len(tabular):
            mean += tabular[age, square0, square1, passes, choice] * action_values[choice]
    return mean if len(tabular) else sign * best
