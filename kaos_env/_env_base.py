"""What the PettingZoo and Gymnasium forms share: their keywords, their lock and `np_random`."""

import multiprocessing
import os
import threading
import warnings
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from kaos_env._batch import Batch
from kaos_env._checks import BadValue, brief
from kaos_env._game import Game
from kaos_env._registry import game_type, make_game
from kaos_env._seeds import check_seeds
from kaos_env._table import Table

_ASSIGNED = -1
"""Gymnasium's `np_random_seed` for a generator that was assigned."""
_reset_by_copies: deque[tuple[str, int]] = deque(maxlen=64)
"""The random states from which copies were reset, since the last reset with a seed."""


class UnexpectedKeyword(BadValue, TypeError):
    """TorchRL offers keywords, and withdraws them on a `TypeError` with Python's own words."""


def game_from_keywords(name: str, keywords: Mapping[str, Any]) -> Game:
    known = game_type(name).settings_type.model_fields
    try:
        return make_game(name, keywords)
    except BadValue as error:
        if not error.keys or error.keys[0] in known:
            raise
        message = f"{error} (got an unexpected keyword argument {error.keys[0]!r})"
        raise UnexpectedKeyword(message, error.keys) from None


class EnvBase:
    """Ties `np_random` to the games, whose random state lies in their records.

    A seed starts both. A generator that is assigned gives the games a new seed at the next step,
    and at each reset until one brings a seed.
    """

    _batch: Batch
    _table: Table | None = None
    _np_random: np.random.Generator | None = None
    _np_random_seed: Any = None
    _newly_assigned = False
    _unplayed_copy = False
    _process: int | None = None
    """That of the last reset. A fork copies an environment without a call to tell it so."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _process=None)
        self._unplayed_copy = self._batch._started or self._np_random_seed is not None

    @property
    def _lock(self) -> threading.RLock:
        return self._batch._lock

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
        elif seed is None and not self._batch._started:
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
            (self._table or self._batch)._reseed(self._draw_seed())

    def _draw_seed(self) -> int:
        return int.from_bytes(self.np_random.bytes(8))

    def _warn_if_copies_deal_alike(self, seed: Any) -> None:
        """One copy is innocent, except in a worker process, which cannot see the other workers."""
        state = self._batch.game, int(self._batch._games["rng"][0]) if seed is None else seed
        if state in _reset_by_copies or multiprocessing.parent_process() is not None:
            warnings.warn(
                "Copies of an environment keep its random state, so they all deal the same "
                "games. Reset each with a seed of its own, or copy it before its first reset.",
                stacklevel=5,
            )
        _reset_by_copies.append(state)
