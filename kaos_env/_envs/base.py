"""What the PettingZoo and Gymnasium environments share: keywords, the lock and `np_random`."""

import operator
import os
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import BadValue, brief, check_seeds
from kaos_env._core import Flags, Game, InnerBatch, Renderer, game_type, make_game
from kaos_env._jit import locked
from kaos_env._play import Table

Options = Mapping[str, Any] | None
_ASSIGNED = -1
"""Gymnasium's `np_random_seed` for a generator that was assigned."""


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


def _fresh_seed() -> Any:
    return np.random.SeedSequence().entropy


class EnvBase:
    """Ties Gymnasium's `np_random` to the games, which keep their own random state.

    A seed starts both. A generator that is assigned to `np_random` gives the games a new seed at
    the next step, and at each reset until one is given a seed. A copy keeps the random state for
    the games in progress, and then starts from a fresh seed, as a new environment does.
    """

    _batch: InnerBatch
    _table: Table | None = None
    _np_random: np.random.Generator | None = None
    _np_random_seed: Any = None
    _newly_assigned = False
    _process: int | None = None
    """The process that seeded this very object. It reveals a fork, which copies with no call."""
    _needs_seed: Flags
    """The games that this object has not dealt yet."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _process=None)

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
            self._leave_the_original()
            self._np_random, self._np_random_seed = generator, _ASSIGNED
            self._newly_assigned = True

    @property
    def np_random_seed(self) -> Any:
        """The seed that replays the games since it was given or drawn; -1 after an assignment."""
        if self._np_random_seed is None:
            self._leave_the_original()
            self._np_random_seed = _fresh_seed()
        return self._np_random_seed

    def _reset(self, seed: Any, **options: Any) -> None:
        """Start the games with the caller's seed, or else as `np_random` says."""
        seed = used = check_seeds(seed, self._batch.num_games)
        self._leave_the_original()
        where = options.get("where", True)
        unseeded = self._needs_seed & where
        if seed is None and self._np_random_seed == _ASSIGNED:
            used = self._draw_seed()
        elif seed is None and unseeded.all():
            used = self.np_random_seed
        elif not isinstance(seed, int) and unseeded.any():
            given = zip(seed or [None] * len(unseeded), unseeded, strict=True)
            used = tuple(_fresh_seed() if s is None and needed else s for s, needed in given)
        (self._table or self._batch).reset(used, **options)
        self._needs_seed &= ~unseeded
        if self._newly_assigned:  # games that were not reset have yet to get their seed
            self._newly_assigned = seed is None and not np.all(where)
        if seed is not None:
            self._np_random, self._np_random_seed = None, seed

    def _before_step(self) -> None:
        if self._newly_assigned:
            self._newly_assigned = False
            (self._table or self._batch).reseed(self._draw_seed())

    def _draw_seed(self) -> int:
        return int.from_bytes(self.np_random.bytes(8))

    def _leave_the_original(self) -> None:
        """In a new copy, drop the seed and the generator that all other copies have too."""
        if self._process != os.getpid():
            self._process, self._newly_assigned = os.getpid(), False
            self._np_random = self._np_random_seed = None
            self._needs_seed = np.ones(self._batch.num_games, np.bool_)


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
