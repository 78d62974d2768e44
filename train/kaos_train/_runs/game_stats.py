"""How the learner fares in the games of a rollout, in all and against each group of opponents."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kaos_env._play import LEARNER, Table


class GameStats:
    """Counts the games that end, and the seats that each group of opponents had in them."""

    def __init__(self, tables: Sequence[Table], groups: tuple[str, ...]) -> None:
        self._names = list(dict.fromkeys(groups))
        self._group_of = np.array([self._names.index(group) for group in groups], np.intp)
        self._games = {table: list[NDArray[np.float64]]() for table in tables}
        """By table, so that their order does not depend on the threads."""

    def count(self, table: Table, games: NDArray[np.intp]) -> None:
        players = table.players[games]
        won = (table.field("winner")[games, None] == table.seats[games]).mean(axis=1)
        places = np.arange(players.max())
        rows = table.first_row[games, None] + np.minimum(places, players[:, None] - 1)
        is_opponent = (places < players[:, None]) & (table.seated[rows] != LEARNER)
        seats = np.zeros((len(games), len(self._names)))
        if self._names:
            groups = self._group_of[table.seated[rows][is_opponent]]
            np.add.at(seats, (is_opponent.nonzero()[0], groups), 1)
        lengths = table.field("step_count")[games]
        self._games[table].append(
            np.column_stack([won, won * players, table.truncated[games], lengths, seats])
        )

    def take(self) -> dict[str, float]:
        """The metrics of the games since the last call. They are NaN where there were none."""
        ended = (games for at_a_table in self._games.values() for games in at_a_table)
        games = np.concatenate([np.empty((0, 4 + len(self._names))), *ended])
        self._games = {table: [] for table in self._games}
        seats = games[:, 4:]
        with np.errstate(invalid="ignore"):
            means = games[:, :4].sum(axis=0) / len(games)
            shares = seats.sum(axis=0) / seats.sum()
            strengths = (seats * games[:, 1:2]).sum(axis=0) / seats.sum(axis=0)
        names = "win_rate", "times_fair_share", "truncated", "length"
        metrics = {f"games/{name}": mean for name, mean in zip(names, means, strict=True)}
        for name, share, strength in zip(self._names, shares, strengths, strict=True):
            metrics |= {f"league_seats/{name}": share, f"league_times_fair_share/{name}": strength}
        return {"games/ended": len(games)} | {name: float(value) for name, value in metrics.items()}
