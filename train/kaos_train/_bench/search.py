"""What a search pays for its games, beside what it pays for a step."""

from collections.abc import Callable
from time import perf_counter

from kaos_env._core import Batch, Game, bare_name

from .batches import BatchSide
from .timing import Side

Start = Callable[[Batch, Batch], None]
"""Starts the first batch's games from those of the second."""

STARTS: dict[str, Start] = {
    "from an observation": lambda new, old: new.reset(0, observations=old.observation[:, 0]),
    "as a copy with new luck": lambda new, old: new.copy_from(old, seed=0),
}


class StartSide(Side):
    """Starts games from those of a batch in play."""

    def __init__(self, game: Game, played: BatchSide, how: str) -> None:
        self._batch, self._played, self._start = Batch(game, played.games), played, STARTS[how]
        self.name = f"{bare_name(game.name)} game {how}"
        self.games, self.observation = played.games, played.observation

    def step(self) -> tuple[int, float]:
        self._played.step()
        start = perf_counter()
        self._start(self._batch, self._played.batch)
        spent = perf_counter() - start
        return int(self._batch.deciding.sum()), spent
