"""How the learner fares in its training games, in all and against each group of opponents."""

import itertools
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import Arrays
from kaos_env._play import LEARNER, Table

BY_GROUP = "league_times_fair_share/"
_PARTIAL = -1
_STRAGGLERS = 0.02
"""The share of games that the log does not wait for, since a few may stall for very long."""
_COLUMNS = "began", "won", "players", "undecided", "length", "return", "decisions"
_COUNTS = "steps", "games/ended", "games/undecided"
_SB3_MEANS = "rollout/success_rate", "rollout/ep_rew_mean", "rollout/ep_len_mean"


class GameMonitor:
    """Follows the learner's games at one table, as SB3's `Monitor` follows one environment.

    The games that are under way when the learner takes over are *partial*, and never count.
    """

    def __init__(self, table: Table, groups: Sequence[str]) -> None:
        self.names = list(dict.fromkeys(groups))
        self._group_of = np.array([self.names.index(group) for group in groups], np.intp)
        self._table, self._made_at, self.steps = table, time.time(), 0
        self.began = np.full(table.num_games, _PARTIAL)
        """For each game in progress, the `steps` before its first."""
        self._returns = np.zeros(table.rows.shape)
        self._ended = [np.empty((0, len(_COLUMNS) + len(self.names)))]
        """A row for each game that is yet to be logged: `_COLUMNS`, then each group's seats."""

    def step(self, rewards: NDArray[np.float64], infos: list[dict[str, Any]]) -> None:
        """Call it after each step, while the table still shows the games that have ended."""
        self.steps += 1
        self._returns += rewards
        if not len(games := np.flatnonzero(self._table.ended)):
            return
        began, returns = self.began[games], self._returns[games]
        decisions, partial = self.steps - np.maximum(began, 0), began == _PARTIAL
        seconds = round(time.time() - self._made_at, 6)
        for game, totals, length, is_partial in zip(
            games.tolist(), returns.tolist(), decisions.tolist(), partial.tolist(), strict=True
        ):
            for env, total in enumerate(totals, game * len(totals)):
                infos[env]["episode"] = {"r": total, "l": length, "t": seconds}
                infos[env]["is_partial"] = is_partial
        columns = began, *self._outcomes(games), returns.mean(axis=1), decisions, self._seats(games)
        self._ended.append(np.column_stack(columns)[~partial])
        self.began[games], self._returns[games] = self.steps, 0

    def _outcomes(self, games: NDArray[np.intp]) -> list[NDArray[Any]]:
        table = self._table
        won = (table.field("winner")[games, None] == table.seats[games]).mean(axis=1)
        return [won, table.players[games], table.truncated[games], table.field("step_count")[games]]

    def _seats(self, games: NDArray[np.intp]) -> NDArray[np.float64]:
        table, players = self._table, self._table.players[games]
        places = np.arange(players.max())
        rows = table.first_row[games, None] + np.minimum(places, players[:, None] - 1)
        is_opponent = (places < players[:, None]) & (table.seated[rows] != LEARNER)
        seats = np.zeros((len(games), len(self.names)))
        if self.names:
            groups = self._group_of[table.seated[rows][is_opponent]]
            np.add.at(seats, (is_opponent.nonzero()[0], groups), 1)
        return seats

    @property
    def ended(self) -> NDArray[np.float64]:
        return np.concatenate(self._ended)

    def take(self, began_by: float) -> NDArray[np.float64]:
        games = self.ended
        due = games[:, 0] <= began_by
        self._ended = [games[~due]]
        return np.asarray(games[due])

    def state_dict(self) -> Arrays:
        return {"began": self.began, "returns": self._returns, "ended": self.ended}

    def restore(self, arrays: Arrays, steps: int) -> None:
        """A checkpoint of version 0.2 has no arrays, which leaves its games partial."""
        self.steps = steps
        if arrays:
            self.began[:], self._returns[:] = arrays["began"], arrays["returns"]
            self._ended = [self._ended[0], arrays["ended"]]


def _last_due(monitors: Sequence[GameMonitor], logged: float) -> float:
    """The last step such that nearly all the games that began by then have ended.

    Short games end first, and have other winners than long ones, so they wait for those.
    """
    ended = np.sort(np.concatenate([monitor.ended[:, 0] for monitor in monitors]))
    running = np.sort(np.concatenate([m.began[m.began != _PARTIAL] for m in monitors]))
    missing, known = (np.searchsorted(began, ended, "right") for began in (running, ended))
    return float(ended[missing <= _STRAGGLERS * (logged + known)].max(initial=_PARTIAL))


def game_metrics(monitors: Sequence[GameMonitor], logged: float) -> dict[str, float]:
    """The metrics of the games that are due after the `logged` ones; NaN if there are none."""
    last = _last_due(monitors, logged)
    columns = np.concatenate([monitor.take(last) for monitor in monitors]).T
    (_, won, players, undecided, length, returns, decisions), seats = np.split(
        columns, [len(_COLUMNS)]
    )
    count, strength, decided = len(won), won * players, 1 - undecided
    with np.errstate(invalid="ignore"):
        means = {
            "games/win_rate": won.sum() / count,
            "games/times_fair_share": strength.sum() / decided.sum(),
            "games/truncated": undecided.sum() / count,
            "games/length": length.sum() / count,
        }
        for name, own in zip(monitors[0].names, seats, strict=True):
            means[f"league_seats/{name}"] = own.sum() / seats.sum()
            means[BY_GROUP + name] = own @ strength / (own @ decided)
            means[f"league_undecided/{name}"] = own @ undecided / own.sum()
        for name, values in zip(_SB3_MEANS, (won, returns, decisions), strict=True):
            means[name] = values.sum() / count
    counts = {"games/ended": count, "games/undecided": int(undecided.sum())}
    return counts | {name: float(mean) for name, mean in means.items()}


def recent_wins(history: Sequence[Mapping[str, float]]) -> str:
    """The last logged games, for the progress bar."""
    recent = [*itertools.islice((row for row in reversed(history) if row["games/ended"]), 10)]
    games, undecided = (sum(row[name] for row in recent) for name in _COUNTS[1:])
    if games == undecided:
        return "100% undecided" if games else ""
    ratios = np.nan_to_num([row["games/times_fair_share"] for row in recent])
    wins = ratios @ [row["games/ended"] - row["games/undecided"] for row in recent]
    return f"wins {wins / (games - undecided):.2f} x fair share, {undecided / games:.0%} undecided"


def history_of(arrays: Arrays, metadata: Mapping[str, Any]) -> list[dict[str, float]]:
    """The metrics of each rollout in a checkpoint."""
    rows = [dict(zip(metadata["metrics"], row, strict=True)) for row in arrays["history"].tolist()]
    if "games/undecided" not in metadata["metrics"]:
        rows = [_from_version_0_2(row) for row in rows]
    return [row | {name: int(row[name]) for name in _COUNTS} for row in rows]


def _from_version_0_2(row: dict[str, float]) -> dict[str, float]:
    """Its fair share was of all games. Every group is taken to have had as many undecided ones."""
    share = row["games/truncated"] if row["games/ended"] else 0.0
    groups = [name.removeprefix(BY_GROUP) for name in row if name.startswith(BY_GROUP)]
    for name in "games/times_fair_share", *(BY_GROUP + group for group in groups):
        row[name] = row[name] / (1 - share) if share < 1 else math.nan
    unknown = dict.fromkeys([*(f"league_undecided/{g}" for g in groups), *_SB3_MEANS], math.nan)
    return row | {"games/undecided": round(share * row["games/ended"])} | unknown
