"""Two pawns, reckoned exactly with the engine's own moves: one round ahead, or to the end.

Tables are indexed by seat 0's rank in age, seat 0's square and seat 1's square, and hold what a
position is worth to seat 0. Solved, that is its chance to win less its chance to lose.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from kaos_env._engine import NOBODY
from kaos_env._jit import Record, inline, kernel
from kaos_env.spin_race._dish import NUM_SPINS
from kaos_env.spin_race._game import SpinRace
from kaos_env.spin_race._rules import move_pawns
from kaos_env.spin_race._terms import GAME

CHOICES = NUM_SPINS + 1
"""The holder's actions: the spins, and then the pass."""

_TOLERANCE = 1e-10
_PATIENCE = 1 - 1e-11
"""A discount too small to see, so that of two sure wins the nearer is chosen."""
_MOST_ROUNDS = 10**10
"""That the solver plays before it gives up: some minutes."""

_PAIR = np.dtype([("scores", np.int8, (2,)), ("chances", np.float64, (NUM_SPINS,))], align=True)

Table: TypeAlias = NDArray[np.float64]
Model: TypeAlias = tuple[NDArray[np.void], NDArray[np.void], NDArray[np.void], NDArray[np.int64]]
"""A game to play rounds in, the setup, the pairs of scores, and the squares that hold pawns."""
Habits: TypeAlias = NDArray[np.float64]
"""[age rank, square, square, passes, choice]: the chances that a seat plays each choice."""

BEST: Habits = np.empty((0, 0, 0, 0, 0))
"""In place of a seat's habits: it plays as well as it can."""


def model_of(game: SpinRace, players: int) -> Model:
    """Two pawns whose balls share the dish with those of the other players."""
    chances = game.outcomes(players).pair_chances()
    scores = np.argwhere(chances.any(axis=0))
    pairs = np.zeros(len(scores), _PAIR)
    pairs["scores"], pairs["chances"] = scores, chances[:, scores[:, 0], scores[:, 1]].T
    games = np.zeros(1, GAME)
    games["players"] = 2
    return games, game.rules[0], pairs, resting_squares(game)[::-1].copy()


def resting_squares(game: SpinRace) -> NDArray[np.int64]:
    squares = np.arange(len(game.track) + 1)
    return np.flatnonzero(game.setup["ends"][squares] == squares)


def one_round_ahead(game: SpinRace, players: int, worth: Table) -> Table:
    """[age rank, square, square, spin]: the mean of `worth[square, square]` after the round."""
    size = len(game.track) + 2
    after = np.broadcast_to(worth, (2, 2, size, size)).copy()
    choices = np.zeros((2, 2, size, size, CHOICES))
    _sweep(model_of(game, players), after, after.copy(), choices, BEST, BEST)
    return choices[0, ..., :NUM_SPINS].copy()


def solve(game: SpinRace, first: Habits = BEST, second: Habits = BEST) -> tuple[Table, Table]:
    """Value iteration for seats that play so. A game that never ends is worth 0.

    Returns the worth by `[holder, age rank, square, square]` before any pass, and by those and
    the holder's choice.
    """
    model, size = model_of(game, 2), len(game.track) + 2
    worth, choices = np.zeros((2, 2, size, size)), np.zeros((2, 2, size, size, CHOICES))
    worth[..., -1, :], worth[..., :, -1] = 1, -1
    rounds_a_sweep = 2 * len(model[2]) * len(model[3]) ** 2
    sweeps = max(_MOST_ROUNDS // (rounds_a_sweep + 1000), 100)
    for _ in range(sweeps):
        if _sweep(model, worth, worth, choices, first, second) < _TOLERANCE:
            return worth, choices
    raise ValueError(
        f"the values have not settled after {sweeps:,} sweeps: with this track and dish a game "
        "takes too long to be solved"
    )


@kernel
def _sweep(
    model: Model, after: Table, worth: Table, choices: Table, first: Habits, second: Habits
) -> float:
    """Work out every position from those a round later, and return the largest change.

    It starts at the finish, so that where `after` is `worth`, one sweep carries news all the way.
    """
    change = 0.0
    for own in model[3]:
        for other in model[3]:
            if own == other != 0:
                continue
            for age in range(2):
                highs, lows = choices[0, age, own, other], choices[1, age, own, other]
                _spin_worths(model, after, (age, own, other), highs, lows)
                highs[NUM_SPINS] = _chosen(lows, second, (age, own, other), 1, -1.0)
                lows[NUM_SPINS] = _chosen(highs, first, (age, own, other), 1, 1.0)
                high = _chosen(highs, first, (age, own, other), 0, 1.0)
                low = _chosen(lows, second, (age, own, other), 0, -1.0)
                change = max(change, abs(high - worth[0, age, own, other]))
                change = max(change, abs(low - worth[1, age, own, other]))
                worth[0, age, own, other], worth[1, age, own, other] = high, low
    return change


@inline
def _spin_worths(
    model: Model, after: Table, position: tuple[int, int, int], highs: Table, lows: Table
) -> None:
    """Fill in each spin's worth when seat 0 makes it, and when seat 1 does."""
    games, setups, pairs, _ = model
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
        high = _PATIENCE * after[1, age, game.progress[0], game.progress[1]]
        low = _PATIENCE * after[0, age, game.progress[0], game.progress[1]]
        for spin in range(NUM_SPINS):
            highs[spin] += pair.chances[spin] * high
            lows[spin] += pair.chances[spin] * low


@inline
def _chosen(
    worths: Table, habits: Habits, position: tuple[int, int, int], passes: int, sign: float
) -> float:
    """The worth of what a holder chooses, who wants it high if `sign` is 1 and low if -1."""
    age, own, other = position
    best, mean = -np.inf, 0.0
    for choice in range(CHOICES - passes):
        best = max(best, sign * worths[choice])
        if len(habits):
            mean += habits[age, own, other, passes, choice] * worths[choice]
    return mean if len(habits) else sign * best
