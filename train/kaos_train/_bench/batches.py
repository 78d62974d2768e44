"""Our batches under random play, and the memory copy that they are held against."""

import functools
import tracemalloc
from time import perf_counter
from typing import Any

import numpy as np

from kaos_env._base import counted
from kaos_env._core import Batch, Game, bare_name
from kaos_env._play import Actions, sample_actions

from .timing import Side, sizes

_SETTLED_GAMES = 128
_SETTLING_STEPS = 2048


def random_actions(batch: Batch, rng: np.random.Generator) -> Actions:
    masks = batch.action_mask.reshape(batch.reward.size, -1)
    return sample_actions(masks, rng).reshape(batch.reward.shape)


@functools.lru_cache(2)
def _settled(game: Game) -> Batch:
    """Games of all ages, so that a short sample has its share of reveals, wins and resets."""
    batch, rng = Batch(game, _SETTLED_GAMES), np.random.default_rng(0)
    batch.reset(0)
    ages = rng.integers(_SETTLING_STEPS // 2, _SETTLING_STEPS, _SETTLED_GAMES)
    for step in range(ages.max()):
        batch.step(random_actions(batch, rng), active=ages > step)
    return batch


class BatchSide(Side):
    """The public `step`, with its checks of the actions and its resets."""

    def __init__(self, game: Game, games: int, threads: int) -> None:
        self.batch = batch = Batch(game, games, threads=threads)
        batch.copy_from(_settled(game), np.arange(games) % _SETTLED_GAMES, seed=0)
        self._rng = np.random.default_rng(0)
        self.name = f"{bare_name(game.name)} batch, {counted(threads, 'thread')}"
        self.games = games
        self.observation = sizes(
            batch.observation.shape[2], batch.observation.dtype, batch.action_mask.shape[2]
        )

    def step(self) -> tuple[int, float]:
        actions = random_actions(self.batch, self._rng)
        start = perf_counter()
        self.batch.step(actions)
        spent = perf_counter() - start
        return int(np.count_nonzero(self.batch.deciding)), spent


class CopySide(Side):
    """Copies a batch's observations and masks, back to back. Every seat counts, waiting or not."""

    name = "memory copy"

    def __init__(self, original: BatchSide) -> None:
        self.games, self.observation = original.games, original.observation
        self._seats = original.batch.reward.size
        sources = original.batch.observation, original.batch.action_mask
        self._pairs: list[Any] = [(source.copy(), source) for source in sources]

    def step(self) -> tuple[int, float]:
        start = perf_counter()
        for target, source in self._pairs:
            np.copyto(target, source)
        return self._seats, perf_counter() - start


def bytes_a_game(game: Game, games: int) -> float:
    """The most memory that was held while a batch was made, reset and stepped."""
    _settled(game)  # loading the kernels takes memory too, but only once
    tracemalloc.start()
    try:
        tracemalloc.clear_traces()
        batch = Batch(game, games)
        batch.reset(0)
        batch.step(random_actions(batch, np.random.default_rng(0)))
        return tracemalloc.get_traced_memory()[1] / games
    finally:
        tracemalloc.stop()
