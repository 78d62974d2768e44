"""Plays a fixed set of games to their end, with one policy going round the seats."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import whole_number
from kaos_env._core import Game, InnerBatch
from kaos_env._play import Actor, Opponents, Policy, Table
from kaos_train._reports import share_interval

MAX_GAMES = 10_000_000
GAMES_AT_ONCE = 4096
"""Bounds the memory. Changing it changes which games a seed stands for."""

OUTCOME = np.dtype(
    [("seat", np.int8), ("winner", np.int8), ("steps", np.int64), ("progress", np.int16)]
)
Outcomes: TypeAlias = NDArray[np.void]
"""An `OUTCOME` a game. The winner of a truncated game is -1."""


def check_count(name: str, value: object, low: int, high: int) -> int:
    """A whole number, also as a float such as `1e4`."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return whole_number(name, whole, low, high)


def check_games(games: object) -> int:
    return check_count("games", games, 1, MAX_GAMES)


def wins(outcomes: Outcomes) -> int:
    return int((outcomes["winner"] == outcomes["seat"]).sum())


def truncations(outcomes: Outcomes) -> int:
    return int((outcomes["winner"] < 0).sum())


def truncation_note(counts: str) -> str:
    return (
        f"Truncated games, which count as not won: {counts}."
        if counts
        else "No game was truncated."
    )


def match_summary(outcomes: Outcomes, players: int) -> dict[str, Any]:
    """What a result tells of a match."""
    games, won = len(outcomes), wins(outcomes)
    low, high = share_interval(won, games)
    return {
        "games": games,
        "wins": won,
        "win_rate": won / games,
        "ci_low": low,
        "ci_high": high,
        "fair_share": 1 / players,
        "truncated": truncations(outcomes),
    }


def play_match(
    policy: Policy,
    opponents: Opponents,
    game: Game,
    games: int,
    seed: int,
    advance: Callable[[float], None] = lambda _: None,
) -> Outcomes:
    """In game i the policy has seat i % N. One seed deals the same games to every policy."""
    return np.concatenate(
        [_play(policy, opponents, game, numbers, seed, advance) for numbers in _chunks(games)]
    )


def _chunks(games: int) -> Iterator[range]:
    for first in range(0, games, GAMES_AT_ONCE):
        yield range(first, min(first + GAMES_AT_ONCE, games))


def _play(
    policy: Policy,
    opponents: Opponents,
    game: Game,
    numbers: range,
    seed: int,
    advance: Callable[[float], None],
) -> Outcomes:
    outcomes = np.zeros(len(numbers), OUTCOME)
    seats = outcomes["seat"] = np.array(numbers) % game.num_players
    table = Table([InnerBatch(game, len(numbers), autoreset=False)], opponents)
    table.reset(seed + (numbers.start << 128), seats=seats[:, None])
    actor, actions = Actor(policy, len(numbers)), np.zeros((len(numbers), 1), np.int64)
    left = len(numbers)
    while len(live := np.flatnonzero(~table.ended)):
        advance(left - len(live))
        left = len(live)
        actions[live, 0] = actor.act(
            live, table.observation(live), table.action_mask(live), table.rng
        )
        table.step(actions)
    advance(left)
    outcomes["winner"], outcomes["steps"] = table.field("winner"), table.field("step_count")
    outcomes["progress"] = table.field("progress")[np.arange(len(numbers)), seats]
    return outcomes


def game_rows(outcomes: Outcomes) -> Iterator[tuple[int, ...]]:
    """Rows for `GAME_COLUMNS`."""
    for numbers in _chunks(len(outcomes)):
        chunk = outcomes[numbers.start : numbers.stop].tolist()
        for number, (seat, winner, steps, progress) in zip(numbers, chunk, strict=True):
            yield number, seat, winner, int(winner == seat), int(winner < 0), steps, progress


GAME_COLUMNS = "game", "seat", "winner", "won", "truncated", "steps", "progress"
