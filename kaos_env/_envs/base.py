"""What the PettingZoo and Gymnasium environments share: keywords, the lock and `np_random`."""

import multiprocessing
import operator
import os
import threading
import warnings
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import BadValue, brief, check_seeds
from kaos_env._core import Game, InnerBatch, Renderer, game_type, make_game
from kaos_env._jit import locked
from kaos_env._play import Table

Options = Mapping[str, Any] | None
_ASSIGNED = -1
"""Gymnasium's `np_random_seed` for a generator that was assigned."""
_reset_by_copies: deque[tuple[str, int]] = deque(maxlen=64)
"""The random states from which copies were reset, since the last reset with a seed."""


class UnexpectedKeyword(BadValue, TypeError):
    """A `TypeError` in Python's own wording, on which TorchRL retries without its keywords."""


def game_from_keywords(name: str, keywords: Mapping[str, Any]) -> Game:
    known = game_type(name).settings_type.model_fields
    try:
        return make_game(name, dict(keywords))
    except BadValue as error:
        if not error.keys or error.keys[0] in known:
            raise
        message = f"{error} (got an unexpected keyword argument {error.keys[0]!r})"
        raise UnexpectedKeyword(message, error.keys) from None


def checked_action(agent: str, action: Any, limit: int) -> int:
    """One agent's action as a Python integer, if it is from 0 to `limit` - 1."""
    try:
        number = operator.index(action)
    except TypeError:
        number = -1
    if 0 <= number < limit and action is not True and action is not False:
        return number
    found = "has no action" if action is None else f"played action {brief(action)}"
    raise ValueError(f"{agent} {found}: give an integer from 0 to {limit - 1}")


class EnvBase:
    """Ties Gymnasium's `np_random` to the games, which keep their own random state.

    A seed starts both. A generator that is assigned to `np_random` gives the games a new seed at
    the next step, and at each reset until one is given a seed.
    """

    _batch: InnerBatch
    _table: Table | None = None
    _np_random: np.random.Generator | None = None
    _np_random_seed: Any = None
    _newly_assigned = False
    _unplayed_copy = False
    _process: int | None = None
    """The process ID at the last reset. It reveals a fork, which copies without any call."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _process=None)
        self._unplayed_copy = self._batch.started or self._np_random_seed is not None

    @property
    def _lock(self) -> threading.RLock:
        return self._batch.lock

    @property
    def np_random(self) -> np.random.Generator:
        """The generator of the last seed, or the one that was assigned."""
        if self._np_random is None:  # made late, since it would slow down every copy in a search
            seed = self.np_random_seed
            if isinstance(seed, tuple):
                seed = [each for each in seed if each is not None]
            self._np_random = np.random.default_rng(None if seed == _ASSIGNED else seed)
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator | np.random.RandomState | None):
            raise ValueError(f"np_random is {brief(generator)}; give a numpy.random.Generator")
        with self._lock:
            self._np_random, self._np_random_seed = generator, _ASSIGNED
            self._newly_assigned = True

    @property
    def np_random_seed(self) -> Any:
        """The seed that replays the games since it was given or drawn; -1 after an assignment."""
        if self._np_random_seed is None:
            self._np_random_seed = np.random.SeedSequence().entropy
        return self._np_random_seed

    def _reset(self, seed: Any, **options: Any) -> None:
        """Start the games with the caller's seed, or else as `np_random` says."""
        seed = used = check_seeds(seed, self._batch.num_games)
        if seed is None and self._np_random_seed == _ASSIGNED:
            used = self._draw_seed()
        elif seed is None and not self._batch.started:
            used = self.np_random_seed
        is_copy = self._unplayed_copy or self._process not in (None, os.getpid())
        if seed is None and is_copy and options["positions"] is None:
            self._warn_if_copies_deal_alike(used)
        (self._table or self._batch).reset(used, **options)
        self._unplayed_copy, self._process = False, os.getpid()
        if self._newly_assigned:  # games that were not reset have yet to get their seed
            self._newly_assigned = seed is None and not np.all(options.get("where", True))
        if seed is not None:
            self._np_random, self._np_random_seed = None, seed
            _reset_by_copies.clear()

    def _before_step(self) -> None:
        self._unplayed_copy = False
        if self._newly_assigned:
            self._newly_assigned = False
            (self._table or self._batch).reseed(self._draw_seed())

    def _draw_seed(self) -> int:
        return int.from_bytes(self.np_random.bytes(8))

    def _warn_if_copies_deal_alike(self, seed: Any) -> None:
        """Warn if another copy was reset from this state. A worker cannot tell, so always warns."""
        state = self._batch.game, int(self._batch.records["rng"][0]) if seed is None else seed
        if state in _reset_by_copies or multiprocessing.parent_process() is not None:
            warnings.warn(
                "Copies of an environment keep its random state, so they all deal the same "
                "games. Reset each with a seed of its own, or copy it before its first reset.",
                stacklevel=5,
            )
        _reset_by_copies.append(state)


class OneGame(EnvBase):
    """A batch of one, which stays as it ended until it is reset."""

    def __init__(self, game: str, settings: Mapping[str, Any]) -> None:
        self._batch = InnerBatch(game_from_keywords(game, settings), 1, autoreset=False)
        self._renderer = Renderer(self._batch.get_game().settings)

    @property
    def render_mode(self) -> str | None:
        return self._renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        game = self._batch.get_game().with_settings({"render_mode": mode})
        self._renderer.mode = game.settings.render_mode

    @property
    def max_cycles(self) -> int:
        """The number of the game's steps, skipped ones included, after which it is truncated."""
        return self._batch.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self._batch.max_cycles = steps

    def state(self) -> NDArray[np.float32]:
        """The global state, hidden cards included, for centralised critics."""
        return self._batch.state().ravel()

    def snapshot(self) -> dict[str, Any]:
        """The position, ready for JSON and for `reset(options={"position": ...})`."""
        return self._batch.snapshot(0)

    @locked
    def render(self, mode: object = None) -> Any:
        """Render the game in `render_mode`. `mode`, which RLlib passes, is ignored."""
        return self._batch.render_with(self._renderer)

    @locked
    def close(self) -> None:
        self._renderer.close()
