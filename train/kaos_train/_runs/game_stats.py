"""The learner's results in its training games, overall and against each group of opponents.

A *group* is a key of `league.opponents`, such as `bots`. An *undecided* game is one that reached
the step limit without a winner.
"""

import itertools
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import Arrays
from kaos_env._play import LEARNER, Table

GROUP_RATIO_PREFIX = "league_times_fair_share/"
_PARTIAL = -1
"""The placeholder for the start step of a partial game (see `GameMonitor`)."""
_MAX_UNFINISHED_FRACTION = 0.02
"""The number of unfinished games that `_logging_cutoff` tolerates, per finished game.

Without this tolerance, a few stalled games would delay all logging.
"""
_COLUMNS = "began", "won", "players", "undecided", "length", "return", "decisions"
"""What is recorded of each game.

`began` is the monitor's step count at the start of the game. `length` counts all the game's steps,
and `decisions` counts only the steps in which the learner acted.
"""
_GAME_COUNTS = "games/ended", "games/undecided"
_INTEGER_METRICS = "steps", *_GAME_COUNTS
_SB3_MEANS = "rollout/success_rate", "rollout/ep_rew_mean", "rollout/ep_len_mean"


class GameMonitor:
    """A recorder of game results, like SB3's `Monitor`.

    `table` runs the games, and `groups` names the group of each policy in its pool of opponents.

    A run's first games begin with random moves, before the learner takes over. Such a game is
    *partial*, and is left out of the metrics.
    """

    def __init__(self, table: Table, groups: Sequence[str]) -> None:
        self.group_names = list(dict.fromkeys(groups))
        self._group_of = np.array([self.group_names.index(group) for group in groups], np.intp)
        # `steps` counts the calls of `step`. One call covers all the games.
        self._table, self._created_at, self.steps = table, time.time(), 0
        self.began = np.full(table.num_games, _PARTIAL)
        """For each game in progress: the value of `steps` when it began, or `_PARTIAL`."""
        self._returns = np.zeros(table.rows.shape)
        self._ended = [np.empty((0, len(_COLUMNS) + len(self.group_names)))]
        """The games that are not yet logged. A row has `_COLUMNS`, then each group's seat count."""

    def step(self, rewards: NDArray[np.float64], final_infos: Mapping[int, dict[str, Any]]) -> None:
        """Record one step, and add `episode` and `is_partial` to the given infos of ended games.

        Call it after each step, before the ended games are reset.
        """
        self.steps += 1
        self._returns += rewards
        if not len(games := np.flatnonzero(self._table.ended)):
            return
        seconds = round(time.time() - self._created_at, 6)
        for env, info in final_infos.items():
            start, total = self.began.item(env // rewards.shape[1]), self._returns.item(env)
            info["episode"] = {"r": total, "l": self.steps - max(start, 0), "t": seconds}
            info["is_partial"] = start == _PARTIAL
        began, returns = self.began[games], self._returns[games]
        decisions, partial = self.steps - np.maximum(began, 0), began == _PARTIAL
        columns = (
            began,
            *self._outcomes(games),
            returns.mean(axis=1),
            decisions,
            self._seats_per_group(games),
        )
        self._ended.append(np.column_stack(columns)[~partial])
        self.began[games], self._returns[games] = self.steps, 0

    def _outcomes(self, games: NDArray[np.intp]) -> list[NDArray[Any]]:
        """Return the columns `won`, `players`, `undecided` and `length` for these games.

        If the learner has several seats in a game, `won` is the fraction of them that won.
        """
        table, records = self._table, self._table.joined.records
        winning_rows = table.first_row[games] + records["winner"][games]
        won = (table.rows[games] == winning_rows[:, None]).mean(axis=1)
        return [won, table.players[games], table.truncated[games], records["step_count"][games]]

    def _seats_per_group(self, games: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return how many seats each opponent group had in each game, as `[games, groups]`."""
        table, players = self._table, self._table.players[games]
        seat_indices = np.arange(players.max())
        rows = table.first_row[games, None] + np.minimum(seat_indices, players[:, None] - 1)
        is_opponent = (seat_indices < players[:, None]) & (table.seated[rows] != LEARNER)
        counts = np.zeros((len(games), len(self.group_names)))
        if self.group_names:
            groups = self._group_of[table.seated[rows][is_opponent]]
            np.add.at(counts, (is_opponent.nonzero()[0], groups), 1)
        return counts

    @property
    def ended(self) -> NDArray[np.float64]:
        """The games that have ended but are not yet logged, one per row."""
        return np.concatenate(self._ended)

    def pop_games(self, cutoff: float) -> NDArray[np.float64]:
        """Remove and return the ended games that began at or before the step `cutoff`."""
        games = self.ended
        is_due = games[:, 0] <= cutoff
        self._ended = [games[~is_due]]
        return np.asarray(games[is_due])

    def state_dict(self) -> Arrays:
        return {"began": self.began, "returns": self._returns, "ended": self.ended}

    def restore(self, arrays: Arrays, steps: int) -> None:
        """Load a `state_dict()` that was taken after `steps` steps of each environment.

        A checkpoint from kaos-env 0.2 has no such arrays, so its running games count as partial.
        """
        self.steps = steps
        if arrays:
            self.began[:], self._returns[:] = arrays["began"], arrays["returns"]
            self._ended = [self._ended[0], arrays["ended"]]


def _logging_cutoff(monitors: Sequence[GameMonitor], num_logged: float) -> float:
    """Return the latest step S such that nearly all the games that began by step S have ended.

    Short games end first, and the learner's win rate in them differs from that in long games.
    Logging each game as soon as it ends would therefore bias the metrics, so only games that began
    by step S are logged. `num_logged` is the number of games that have already been logged.
    """
    ended_starts = np.sort(np.concatenate([monitor.ended[:, 0] for monitor in monitors]))
    running_starts = np.sort(np.concatenate([m.began[m.began != _PARTIAL] for m in monitors]))
    num_running, num_ended = (
        np.searchsorted(starts, ended_starts, "right") for starts in (running_starts, ended_starts)
    )
    return float(
        ended_starts[num_running <= _MAX_UNFINISHED_FRACTION * (num_logged + num_ended)].max(
            initial=_PARTIAL
        )
    )


def game_metrics(monitors: Sequence[GameMonitor], num_logged: float) -> dict[str, float]:
    """Take the games that are ready to be logged from the monitors, and return their metrics.

    `num_logged` is the number of games that have already been logged. If no game is ready, the
    counts are 0 and the means are NaN.
    """
    cutoff = _logging_cutoff(monitors, num_logged)
    columns = np.concatenate([monitor.pop_games(cutoff) for monitor in monitors]).T
    (_, won, players, undecided, length, returns, decisions), seats = np.split(
        columns, [len(_COLUMNS)]
    )
    count, win_ratios, decided = len(won), won * players, 1 - undecided
    with np.errstate(invalid="ignore"):
        means = {
            "games/win_rate": won.sum() / count,
            "games/times_fair_share": win_ratios.sum() / decided.sum(),
            "games/truncated": undecided.sum() / count,
            "games/length": length.sum() / count,
        }
        for name, group_seats in zip(monitors[0].group_names, seats, strict=True):
            means[f"league_seats/{name}"] = group_seats.sum() / seats.sum()
            means[GROUP_RATIO_PREFIX + name] = group_seats @ win_ratios / (group_seats @ decided)
            means[f"league_undecided/{name}"] = group_seats @ undecided / group_seats.sum()
        for name, values in zip(_SB3_MEANS, (won, returns, decisions), strict=True):
            means[name] = values.sum() / count
    counts = {"games/ended": count, "games/undecided": int(undecided.sum())}
    return counts | {name: float(mean) for name, mean in means.items()}


def format_recent_wins(history: Sequence[Mapping[str, float]]) -> str:
    """Format the progress bar's win ratio, over the last 10 rollouts that logged any games."""
    recent = [*itertools.islice((row for row in reversed(history) if row["games/ended"]), 10)]
    games, undecided = (sum(row[name] for row in recent) for name in _GAME_COUNTS)
    if games == undecided:
        return "100% undecided" if games else ""
    ratios = np.nan_to_num([row["games/times_fair_share"] for row in recent])
    total = ratios @ [row["games/ended"] - row["games/undecided"] for row in recent]
    return f"wins {total / (games - undecided):.2f} x fair share, {undecided / games:.0%} undecided"


def read_history(arrays: Arrays, metadata: Mapping[str, Any]) -> list[dict[str, float]]:
    """Return the metrics of each rollout from a checkpoint's arrays and metadata."""
    rows = [dict(zip(metadata["metrics"], row, strict=True)) for row in arrays["history"].tolist()]
    if "games/undecided" not in metadata["metrics"]:
        rows = [_from_version_0_2(row) for row in rows]
    return [row | {name: int(row[name]) for name in _INTEGER_METRICS} for row in rows]


def _from_version_0_2(row: dict[str, float]) -> dict[str, float]:
    """Convert one rollout's metrics from kaos-env 0.2, whose fair share included undecided games.

    That release did not count undecided games per opponent group, so the overall fraction of
    undecided games is used for every group.
    """
    undecided_fraction = row["games/truncated"] if row["games/ended"] else 0.0
    groups = [
        name.removeprefix(GROUP_RATIO_PREFIX) for name in row if name.startswith(GROUP_RATIO_PREFIX)
    ]
    for name in "games/times_fair_share", *(GROUP_RATIO_PREFIX + group for group in groups):
        row[name] = row[name] / (1 - undecided_fraction) if undecided_fraction < 1 else math.nan
    missing = dict.fromkeys([*(f"league_undecided/{g}" for g in groups), *_SB3_MEANS], math.nan)
    return row | {"games/undecided": round(undecided_fraction * row["games/ended"])} | missing
