"""Several batches that are read and stepped as one."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import Flags, InnerBatch, Records

from .policy import Observations
from .turns import Indices


class Joined:
    """The live arrays of all the batches, by game or by row: the seats numbered straight through.

    Each batch goes on with views of these, so it can belong to only one `Joined`.
    """

    def __init__(self, batches: Sequence[InnerBatch]) -> None:
        self.batches = batches
        whole = InnerBatch.join(batches)
        self.records, self.deciding = whole["_games"], whole["deciding"]
        self.observations, self.masks = whole["observation"], whole["action_mask"]
        self.outputs = self.deciding, whole["reward"], whole["terminated"], whole["truncated"]
        sizes = [batch.num_games for batch in batches]
        self.batch_of = np.repeat(np.arange(len(sizes)), sizes)
        self.first_games = np.cumsum(sizes) - sizes
        self.edges = np.cumsum([0, *self.records["players"].tolist()])
        """Each game's first row, and then the number of rows."""
        self._game_of = np.repeat(np.arange(sum(sizes)), np.diff(self.edges))
        self.actions = np.zeros(self.edges[-1], np.int64)
        """By row: what `play` plays."""
        self.playing = np.zeros(sum(sizes), np.bool_)
        """The games that `play` steps."""
        actions = np.split(self.actions, self.edges[self.first_games[1:]])
        playing = np.split(self.playing, self.first_games[1:])
        self._inputs = [
            (batch, part.reshape(batch.reward.shape), active)
            for batch, part, active in zip(batches, actions, playing, strict=True)
        ]
        self._raises = any(b.get_game().settings.illegal_actions == "raise" for b in batches)

    def _with_any(self, games: Flags) -> list[int]:
        """The numbers of the batches that have one of these games."""
        found: list[int] = np.logical_or.reduceat(games, self.first_games).nonzero()[0].tolist()
        return found

    def give(self, rows: Indices, actions: NDArray[Any]) -> None:
        """Set these rows' actions, and let all others wait. Raises if a playing game refuses."""
        limit = self.masks.shape[1]
        if self._raises or actions.min() < 0 or actions.max() >= limit:
            self.actions[:] = self.masks.argmax(axis=1)
            self.actions[rows] = actions
            for batch, part, active in self._inputs:
                batch.check(part, active)
        self.actions.fill(0)
        self.actions[rows] = actions

    def play(self) -> None:
        """Step the playing games once, and let all rows wait again."""
        for number in self._with_any(self.playing) if self.batches[1:] else [0]:
            batch, actions, active = self._inputs[number]
            batch.play(actions, active)
        self.actions.fill(0)

    def reset(self, seed: Any, where: Flags, positions: Sequence[Any] | None) -> None:
        """As `Batch.reset`, with a checked seed. These games are then the playing ones."""
        if positions is not None and self.batches[1:]:  # so that a bad one changes nothing
            self._reset([copy.copy(batch) for batch in self.batches], seed, where, positions)
        self._reset(self.batches, seed, where, positions)
        self.playing[:] = where
        self.actions.fill(0)

    @functools.cached_property
    def _rules(self) -> Records:
        rules = [batch.get_game().rules for batch in self.batches]
        return np.concatenate(rules, dtype=rules[0].dtype)

    def states(self, rows: Indices) -> Observations:
        """A new array of the whole truth from these rows' seats."""
        game = self.batches[0].get_game()
        if game.kernels.seat_states is None:
            return self.observations.take(rows, axis=0)
        games, out = self._game_of[rows], np.empty((len(rows), game.seat_state_layout.size), "f4")
        seats = rows - self.edges[games]
        game.kernels.seat_states(self.records, self._rules, self.batch_of, games, seats, out)
        return out

    def _reset(
        self, batches: Sequence[InnerBatch], seed: Any, where: Flags, positions: Any
    ) -> None:
        for number in self._with_any(where):
            batch, first = batches[number], self.first_games[number]
            games = slice(first, first + batch.num_games)
            if seed is None and positions is None and batch.started:
                batch.restart(where[games])
                continue
            batch.reset(
                seed + (number << 64) if isinstance(seed, int) else seed and seed[games],
                where=where[games],
                positions=positions and positions[where[:first].sum() : where[: games.stop].sum()],
            )
