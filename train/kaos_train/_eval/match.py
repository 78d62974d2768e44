"""Matches and their statistics.

A match is a fixed number of games of one policy against its opponents, each played to its end. It
runs on a `Table`, which is a batch of games that plays the opponents' moves itself. An `Actor` runs
the measured policy, and stores its recurrent state.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import whole_number
from kaos_env._core import Game, InnerBatch
from kaos_env._play import Actor, Opponents, Policy, Pool, Table
from kaos_train._reports import CsvRows, wilson_interval

from .unreadable import winners_after_forfeits

MAX_GAMES = 10_000_000
GAMES_PER_BATCH = 4096
"""The batch size, which limits memory use. Changing it changes the games that a seed produces."""
_POOL_STREAM = 0x9001
"""A constant mixed into the seed, so that sampling from a pool does not change the games."""

OUTCOME = np.dtype(
    [("seat", np.int8), ("winner", np.int8), ("steps", np.int64), ("progress", np.int16)]
)
Outcomes: TypeAlias = NDArray[np.void]
"""An array with one `OUTCOME` record per game.

`seat` is the measured policy's seat, and `progress` is its pawn's progress at the end. `winner` is
the winning seat, or -1 if the game was truncated or every seat forfeited it.
"""


def check_count(name: str, value: object, low: int, high: int) -> int:
    """Check that `value` is a whole number from `low` to `high`, and return it as an int.

    A float such as 1e4 is accepted.
    """
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return whole_number(name, whole, low, high)


def check_games(games: object) -> int:
    return check_count("games", games, 1, MAX_GAMES)


def won(outcomes: Outcomes) -> NDArray[np.int64]:
    """Return an array with 1 for each game that the policy won, and 0 for every other game."""
    return np.asarray(outcomes["winner"] == outcomes["seat"], np.int64)


def wins(outcomes: Outcomes) -> int:
    """Return the number of games that the policy won."""
    return int(won(outcomes).sum())


def truncations(outcomes: Outcomes) -> int:
    """Return the number of games without a winner."""
    return int((outcomes["winner"] < 0).sum())


def fair_share_stats(wins: int, games: int, truncated: int, seat_share: float) -> dict[str, Any]:
    """Return the fair share, and the ratio of win rate to fair share with its 95% interval.

    `seat_share` is the fraction of the seats that the policy plays. Nobody wins a truncated game,
    so the fair share is `seat_share` times the fraction of games that had a winner. If no game had
    a winner, the ratio and its confidence interval are None.
    """
    decided = games - truncated
    rates = wins / max(decided, 1), *wilson_interval(wins, decided)
    ratios = zip(("ratio", "ratio_ci_low", "ratio_ci_high"), rates, strict=True)
    fair_share = seat_share * (decided / games)
    return {"fair_share": fair_share, **{k: v / seat_share if decided else None for k, v in ratios}}


def fair_share_stats_of_row(match: Mapping[str, Any]) -> dict[str, Any]:
    """Compute `fair_share_stats` from the counts in a match's result, such as an `Evaluation` row.

    The stored statistics are not used, because a result from an earlier release may lack them, or
    may define them differently.
    """
    num_players = match["settings"]["num_players"]
    return fair_share_stats(match["wins"], match["games"], match["truncated"], 1 / num_players)


def match_summary(outcomes: Outcomes, num_players: int) -> dict[str, Any]:
    """Return a match's counts, its win rate with the 95% interval, and its `fair_share_stats`."""
    games, num_wins, truncated = len(outcomes), wins(outcomes), truncations(outcomes)
    low, high = wilson_interval(num_wins, games)
    return {
        "games": games,
        "wins": num_wins,
        "win_rate": num_wins / games,
        "ci_low": low,
        "ci_high": high,
        **fair_share_stats(num_wins, games, truncated, 1 / num_players),
        "truncated": truncated,
    }


def play_match(
    policy: Policy | Pool,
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
    """Play `games` games of `policy` against `opponents`, and return their outcomes.

    The policy sits in `seat`. If `seat` is None, it has seat `i % num_players` in game i. The same
    seed deals the same games to every policy. `advance` updates a progress bar: it is called with
    the number of games that have just ended. If `policy` is a pool, one of its policies is sampled
    for each game.
    """
    outcomes = np.zeros(games, OUTCOME)
    outcomes["seat"] = np.arange(games) % game.num_players if seat is None else seat
    pool = policy if isinstance(policy, Pool) else Pool([policy])
    pool_rng = np.random.default_rng([seed, _POOL_STREAM])
    for first in range(0, games, GAMES_PER_BATCH):
        chunk = outcomes[first : first + GAMES_PER_BATCH]
        table = Table([InnerBatch(game, len(chunk), autoreset=False)], opponents)
        positions = None if position is None else [position] * len(chunk)
        # The shift gives each batch a different seed, without colliding with nearby `seed` values.
        table.reset(seed + (first << 128), seats=chunk["seat"][:, None], positions=positions)
        actors = [make_actor(member, table.num_games, table.game) for member in pool.policies]
        _play_to_end(actors, pool.draw(len(chunk), 1, pool_rng).ravel(), table, advance)
        chunk[:] = table_outcomes(table, *actors)
    return outcomes


def table_outcomes(table: Table, *actors: Actor) -> Outcomes:
    """Return the outcomes of a table's finished games. One of `actors` had a seat in each game."""
    outcomes = np.zeros(table.num_games, OUTCOME)
    outcomes["seat"], outcomes["winner"] = table.seats[:, 0], winners_after_forfeits(table, *actors)
    outcomes["steps"] = table.field("step_count")
    outcomes["progress"] = table.field("progress")[np.arange(table.num_games), outcomes["seat"]]
    return outcomes


def _play_to_end(
    actors: list[Actor], chosen: NDArray[np.int64], table: Table, advance: Callable[[float], None]
) -> None:
    """Step the table until every game has ended. `actors[chosen[g]]` plays in game g."""
    actions = np.zeros((table.num_games, 1), np.int64)
    remaining = table.num_games
    while len(running := np.flatnonzero(~table.ended)):
        advance(remaining - len(running))
        remaining = len(running)
        for index, actor in enumerate(actors):
            if len(games := running[chosen[running] == index]):
                actions[games, 0] = actor.act_on_rows(
                    table.joined, table.rows[games, 0], table.rng, games
                )
        table.step(actions)
    advance(remaining)


def game_rows(policy_column: str, matches: Iterable[tuple[str, str, Outcomes]]) -> CsvRows:
    """Return CSV columns and rows, with one row for each game of each match.

    Each item of `matches` is a tuple of the policy's name, the opponent's name and the outcomes.
    `policy_column` is the heading of the first column.
    """
    columns = (
        policy_column,
        "against",
        "game",
        "seat",
        "winner",
        "won",
        "truncated",
        "steps",
        "progress",
    )
    return columns, (
        (name, against, number, seat, winner, int(winner == seat), int(winner < 0), *rest)
        for name, against, outcomes in matches
        for number, (seat, winner, *rest) in enumerate(map(np.void.item, outcomes))
    )
