"""Plays a fixed set of games to their end, with one policy in each seat in turn, or in one."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import whole_number
from kaos_env._core import Game, InnerBatch
from kaos_env._play import Actor, Opponents, Policy, Table
from kaos_train._reports import CsvRows, share_interval

from .unreadable import winners_after_forfeits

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


def won(outcomes: Outcomes) -> NDArray[np.int64]:
    """1 for each game that the policy won, and 0 for the others."""
    return np.asarray(outcomes["winner"] == outcomes["seat"], np.int64)


def wins(outcomes: Outcomes) -> int:
    return int(won(outcomes).sum())


def truncations(outcomes: Outcomes) -> int:
    return int((outcomes["winner"] < 0).sum())


def share_figures(wins: int, games: int, truncated: int, seat_share: float) -> dict[str, Any]:
    """The fair share, and the win rate over it with the 95% interval.

    Nobody wins a truncated game, so equal players win `seat_share` of the other games alone. If
    no game was decided, the ratio and its interval are None.
    """
    decided = games - truncated
    rates = wins / max(decided, 1), *share_interval(wins, decided)
    ratios = zip(("ratio", "ratio_ci_low", "ratio_ci_high"), rates, strict=True)
    fair_share = seat_share * (decided / games)
    return {"fair_share": fair_share, **{k: v / seat_share if decided else None for k, v in ratios}}


def shares_of(match: Mapping[str, Any]) -> dict[str, Any]:
    """`share_figures` from the counts of a result, which any release may have stored."""
    players = match["settings"]["num_players"]
    return share_figures(match["wins"], match["games"], match["truncated"], 1 / players)


def match_summary(outcomes: Outcomes, players: int) -> dict[str, Any]:
    """The counts of a match, its win rate with the 95% interval, and its `share_figures`."""
    games, count, truncated = len(outcomes), wins(outcomes), truncations(outcomes)
    low, high = share_interval(count, games)
    return {
        "games": games,
        "wins": count,
        "win_rate": count / games,
        "ci_low": low,
        "ci_high": high,
        **share_figures(count, games, truncated, 1 / players),
        "truncated": truncated,
    }


def play_match(
    policy: Policy,
    opponents: Opponents,
    game: Game,
    games: int,
    seed: int,
    advance: Callable[[float], None] = lambda _: None,
    *,
    position: Mapping[str, Any] | None = None,
    seat: int | None = None,
    make_actor: Callable[[Policy, int, Game], Actor] = Actor,
) -> Outcomes:
    """Play `games` games, with the policy in `seat`, or else in seat i % N of game i.

    One seed deals the same games to every policy. `advance` counts ended games.
    """
    outcomes = np.zeros(games, OUTCOME)
    outcomes["seat"] = np.arange(games) % game.num_players if seat is None else seat
    for first in range(0, games, GAMES_AT_ONCE):
        chunk = outcomes[first : first + GAMES_AT_ONCE]
        table = Table([InnerBatch(game, len(chunk), autoreset=False)], opponents)
        positions = None if position is None else [position] * len(chunk)
        table.reset(seed + (first << 128), seats=chunk["seat"][:, None], positions=positions)
        actor = make_actor(policy, table.num_games, table.game)
        _play_out(actor, table, advance)
        chunk[:] = outcomes_at(table, actor)
    return outcomes


def outcomes_at(table: Table, actor: Actor) -> Outcomes:
    """How the games of a table ended for the policy that has one seat in each."""
    outcomes = np.zeros(table.num_games, OUTCOME)
    outcomes["seat"], outcomes["winner"] = table.seats[:, 0], winners_after_forfeits(table, actor)
    outcomes["steps"] = table.field("step_count")
    outcomes["progress"] = table.field("progress")[np.arange(table.num_games), outcomes["seat"]]
    return outcomes


def _play_out(actor: Actor, table: Table, advance: Callable[[float], None]) -> None:
    seen = table.joined.observations, table.joined.masks
    actions = np.zeros((table.num_games, 1), np.int64)
    left = table.num_games
    while len(live := np.flatnonzero(~table.ended)):
        advance(left - len(live))
        left, rows = len(live), table.rows[live, 0]
        actions[live, 0] = actor.act_on_rows(*seen, rows, table.rng, live)
        table.step(actions)
    advance(left)


def game_rows(player: str, matches: Iterable[tuple[str, str, Outcomes]]) -> CsvRows:
    """A row for each game of each match, which is given as two names and its outcomes."""
    columns = player, "against", "game", "seat", "winner", "won", "truncated", "steps", "progress"
    return columns, (
        (name, against, number, seat, winner, int(winner == seat), int(winner < 0), *rest)
        for name, against, outcomes in matches
        for number, (seat, winner, *rest) in enumerate(map(np.void.item, outcomes))
    )
