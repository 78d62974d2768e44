"""`JoinedBatches`, which reads and steps several batches as if they were one batch."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import Flags, Game, InnerBatch, Records
from kaos_env._jit import GRAIN, run_in_threads, take_rows

from .policy import Observations
from .rewards import RewardFunction, replace_rewards
from .table_kernels import Indices


class JoinedBatches:
    """Several batches whose arrays are concatenated, so that they can be used as one batch.

    The games are numbered consecutively across the batches. The seats of all the games are also
    numbered consecutively, and these numbers are called rows. With 4 players in each game, game 1
    has the rows 4 to 7. The arrays are indexed by game or by row.

    Each batch's own arrays become views of the concatenated arrays, so a batch can belong to only
    one `JoinedBatches`.
    """

    def __init__(self, batches: Sequence[InnerBatch]) -> None:
        self.batches = batches
        arrays = InnerBatch.join(batches)
        self.records, self.deciding = arrays["_games"], arrays["deciding"]
        self.observations, self.masks = arrays["observation"], arrays["action_mask"]
        self.outputs = self.deciding, arrays["reward"], arrays["terminated"], arrays["truncated"]
        """The results of the last step: two arrays indexed by row, then two indexed by game."""
        sizes = [batch.num_games for batch in batches]
        self.batch_of = np.repeat(np.arange(len(sizes)), sizes)
        """For each game, the index of its batch."""
        self.first_games = np.cumsum(sizes) - sizes
        """For each batch, the number of its first game."""
        self.edges = np.cumsum([0, *self.records["players"].tolist()])
        """The first row of each game, followed by the total number of rows."""
        self._game_of_row = np.repeat(np.arange(sum(sizes)), np.diff(self.edges))
        self.actions = np.zeros(self.edges[-1], np.int64)
        """For each row, the action for the next call of `play`. Action 0 means waiting."""
        self.playing = np.zeros(sum(sizes), np.bool_)
        """For each game, whether `play` steps it."""
        actions = np.split(self.actions, self.edges[self.first_games[1:]])
        playing = np.split(self.playing, self.first_games[1:])
        self._batch_inputs = [
            (batch, batch_actions.reshape(batch.reward.shape), active)
            for batch, batch_actions, active in zip(batches, actions, playing, strict=True)
        ]
        """Each batch, with views of its parts of `actions` and `playing`."""
        self._raises_on_illegal = any(
            b.get_game().settings.illegal_actions == "raise" for b in batches
        )

    def _batches_containing(self, games: Flags) -> list[int]:
        """Return the indices of the batches in which the mask `games` is true for any game."""
        indices: list[int] = np.logical_or.reduceat(games, self.first_games).nonzero()[0].tolist()
        return indices

    def set_actions(self, rows: Indices, actions: NDArray[Any]) -> None:
        """Set the actions of `rows`, and make all other rows wait.

        Raises `ValueError` if an action is out of range. With `illegal_actions="raise"`, an illegal
        action raises too. Only the games in `playing` are checked.
        """
        num_actions = self.masks.shape[1]
        if self._raises_on_illegal or actions.min() < 0 or actions.max() >= num_actions:
            # Give the other rows a legal action, so that only `rows` can fail the check.
            self.actions[:] = self.masks.argmax(axis=1)
            self.actions[rows] = actions
            for batch, batch_actions, active in self._batch_inputs:
                batch.check(batch_actions, active)
        self.actions.fill(0)
        self.actions[rows] = actions

    def play(self) -> None:
        """Step the games in `playing` once, and then reset every row's action to wait."""
        for index in self._batches_containing(self.playing) if self.batches[1:] else [0]:
            batch, actions, active = self._batch_inputs[index]
            batch.play(actions, active)
        self.actions.fill(0)

    def replace_rewards(self, function: RewardFunction, is_learner: Flags) -> None:
        """After `play`, call a user's reward function once for each batch that took a step."""
        rows = np.split(is_learner, self.edges[self.first_games[1:]])
        for (batch, _, active), learners in zip(self._batch_inputs, rows, strict=True):
            if len(games := np.flatnonzero(active)):
                replace_rewards(function, batch, games, learners.reshape(batch.reward.shape))

    def reset(self, seed: Any, where: Flags, positions: Sequence[Any] | None) -> None:
        """Reset the games that `where` selects, and mark exactly those games as `playing`.

        The arguments are those of `Batch.reset`, except that `seed` must already have been checked.
        """
        # Try the positions on copies first, so that an invalid position changes no batch.
        if positions is not None and self.batches[1:]:
            self._reset([copy.copy(batch) for batch in self.batches], seed, where, positions)
        self._reset(self.batches, seed, where, positions)
        self.playing[:] = where
        self.actions.fill(0)

    @functools.cached_property
    def _rules(self) -> Records:
        rules = [batch.get_game().rules for batch in self.batches]
        return np.concatenate(rules, dtype=rules[0].dtype)

    def observe(self, rows: Indices, game: Game | None = None) -> Observations:
        """Return a copy of the observations of `rows`, in the version that `game` has."""
        size = self.observations.shape[1]
        if game is None or game.layout.size == size:
            return take_rows(self.observations, rows)
        if game.layout.size < size:
            return self.observations[rows, : game.layout.size]
        out = np.empty((len(rows), game.layout.size), np.float32)
        out[:, :size] = self.observations[rows]
        return self._fill(game.kernels.added_fields, rows, out)

    def states(self, rows: Indices, out: Observations | None = None) -> Observations:
        """Return a global state for each row, arranged relative to that seat."""
        game = self.batches[0].get_game()
        if game.kernels.seat_states is None:
            return take_rows(self.observations, rows, out)
        out = np.empty((len(rows), game.seat_state_layout.size), np.float32) if out is None else out
        return self._fill(game.kernels.seat_states, rows, out)

    def _fill(self, kernel: Any, rows: Indices, out: Observations) -> Observations:
        """Call a kernel that writes one row of `out` for each of `rows`, from the game records."""
        games = self._game_of_row[rows]
        seats = rows - self.edges[games]
        arguments = self.records, self._rules, self.batch_of, games, seats, out
        run_in_threads(kernel, arguments, len(rows), GRAIN)
        return out

    def _reset(
        self, batches: Sequence[InnerBatch], seed: Any, where: Flags, positions: Any
    ) -> None:
        for index in self._batches_containing(where):
            batch, first = batches[index], self.first_games[index]
            games = slice(first, first + batch.num_games)
            if seed is None and positions is None and batch.started:
                batch.restart(where[games])
                continue
            # An integer seed is offset by `index << 64`, so that each batch gets a different seed.
            batch.reset(
                seed + (index << 64) if isinstance(seed, int) else seed and seed[games],
                where=where[games],
                positions=positions and positions[where[:first].sum() : where[: games.stop].sum()],
            )
