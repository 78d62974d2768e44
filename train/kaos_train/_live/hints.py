"""Hints from the strongest champion. Another process computes them, so that no tick is late."""

import asyncio
import functools
import os
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np

from kaos_agents._core import STRONGEST, Shipped, load_policy
from kaos_env._core import Game
from kaos_env._play import Actor, Observations, Policy, Recorder
from kaos_train._advice import advise
from kaos_train._config import Setup
from kaos_train._parallel import Processes

ROLLOUTS = 256
QUICK_ROLLOUTS = 32
"""The number of rollouts while the hourglass runs. With these, a hint takes less than a tick."""


class Adviser:
    """The champion, which follows the game from each person's seat so that its memory is right."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._worker, self._queue = setup, Processes(1), asyncio.Lock()
        self._inputs: dict[int, tuple[Observations, Any]] = {}

    def start_game(self, recorder: Recorder) -> None:
        game = self._setup.game
        self._actor = Actor(_champion(game), game.num_players, game)
        self._joined = recorder.joined

    def look(self, seats: Collection[int]) -> None:
        """Note what the seats that have a decision see, and what the champion remembers there."""
        rows = {seat: np.array([seat]) for seat in seats}
        self._inputs = {
            seat: (self._joined.observe(row, self._actor.game)[0], self._actor.state_of(row))
            for seat, row in rows.items()
        }

    def remember(self) -> None:
        """Add what `look` saw to the champion's memory. This can run in another thread."""
        if self._actor.is_recurrent and self._inputs:
            self._actor.act_on_rows(
                self._joined, np.array([*self._inputs]), np.random.default_rng(0)
            )

    async def warm_up(self) -> None:
        """Start the worker and have it load its code, so that the first hint comes quickly."""
        with suppress(Exception):  # a real hint will report the problem
            await self._run(functools.partial(_warm_up, self._setup))

    def hint(self, seat: int, rollouts: int) -> "asyncio.Task[tuple[str, int]]":
        """Start to compute a hint for the seat's current decision, as a sentence and an action."""
        job = functools.partial(_hint, self._setup, *self._inputs[seat], rollouts)
        return asyncio.create_task(self._run(job))

    async def _run(self, job: Any) -> Any:
        async with self._queue:
            return await asyncio.wrap_future(self._worker.submit(cloudpickle.dumps(job), False, 0))

    def close(self) -> None:
        self._worker.close()


@functools.lru_cache(maxsize=1)
def _champion(game: Game) -> Policy:
    return load_policy(Shipped(STRONGEST), game)


def _hint(setup: Setup, observation: Observations, state: Any, rollouts: int) -> tuple[str, int]:
    advice = advise(_champion(setup.game), observation, setup, state=state, rollouts=rollouts)
    return advice.hint(), advice.action


def _warm_up(setup: Setup) -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    batch = Recorder(setup.game, [None] * setup.game.num_players, 0).batch
    _hint(setup, batch.observation[0, batch.deciding[0].argmax()], None, 2)
