"""Timing of a `Batch` under random play, and of a plain memory copy as its baseline."""

import functools
import tracemalloc
from time import perf_counter
from typing import Any

import numpy as np

from kaos_env._base import format_count
from kaos_env._core import Batch, Game, bare_name
from kaos_env._play import Actions, sample_actions

from .timing import Workload, format_observation_size

_WARM_UP_GAMES = 128
_MAX_WARM_UP_STEPS = 2048


def random_actions(batch: Batch, rng: np.random.Generator) -> Actions:
    masks = batch.action_mask.reshape(batch.reward.size, -1)
    return sample_actions(masks, rng).reshape(batch.reward.shape)


@functools.lru_cache(2)
def _warmed_up_batch(game: Game) -> Batch:
    """Return a batch whose games have each been played for a random number of steps.

    The games are then at different stages, so even a short measurement has a typical share of
    reveals, wins and resets.
    """
    batch, rng = Batch(game, _WARM_UP_GAMES), np.random.default_rng(0)
    batch.reset(0)
    steps_by_game = rng.integers(_MAX_WARM_UP_STEPS // 2, _MAX_WARM_UP_STEPS, _WARM_UP_GAMES)
    for step in range(steps_by_game.max()):
        batch.step(random_actions(batch, rng), active=steps_by_game > step)
    return batch


class BatchWorkload(Workload):
    """A benchmark of the public `Batch.step`, including its action checks and resets."""

    def __init__(self, game: Game, games: int, threads: int) -> None:
        self.batch = batch = Batch(game, games, threads=threads)
        batch.copy_from(_warmed_up_batch(game), np.arange(games) % _WARM_UP_GAMES, seed=0)
        self._rng = np.random.default_rng(0)
        self.name = f"{bare_name(game.name)} batch, {format_count(threads, 'thread')}"
        self.games = games
        self.observation_label = format_observation_size(
            batch.observation.shape[2], batch.observation.dtype, batch.action_mask.shape[2]
        )

    def step(self) -> tuple[int, float]:
        actions = random_actions(self.batch, self._rng)
        start = perf_counter()
        self.batch.step(actions)
        elapsed = perf_counter() - start
        return int(np.count_nonzero(self.batch.deciding)), elapsed


class CopyWorkload(Workload):
    """A benchmark that only copies a batch's observations and masks, and plays no game.

    Every seat counts as an agent-step, including the seats that are waiting.
    """

    name = "memory copy"

    def __init__(self, batch_workload: BatchWorkload) -> None:
        self.games, self.observation_label = batch_workload.games, batch_workload.observation_label
        self._num_seats = batch_workload.batch.reward.size
        sources = batch_workload.batch.observation, batch_workload.batch.action_mask
        self._pairs: list[Any] = [(source.copy(), source) for source in sources]

    def step(self) -> tuple[int, float]:
        start = perf_counter()
        for target, source in self._pairs:
            np.copyto(target, source)
        return self._num_seats, perf_counter() - start


def peak_bytes_per_game(game: Game, games: int) -> float:
    """Return the peak memory per game while a batch is created, reset and stepped once."""
    _warmed_up_batch(game)  # Load the kernels first, so that their memory is not counted.
    tracemalloc.start()
    try:
        tracemalloc.clear_traces()
        batch = Batch(game, games)
        batch.reset(0)
        batch.step(random_actions(batch, np.random.default_rng(0)))
        return tracemalloc.get_traced_memory()[1] / games
    finally:
        tracemalloc.stop()
