"""The cost of starting the simulated games that a search plays."""

from collections.abc import Callable
from time import perf_counter

from kaos_env._core import Batch, Game, bare_name

from .batches import BatchWorkload
from .timing import Workload

StartGames = Callable[[Batch, Batch], None]
"""A function that starts the games of a target batch from the games of a source batch."""

START_METHODS: dict[str, StartGames] = {
    "from an observation": lambda new, old: new.reset(0, observations=old.observation[:, 0]),
    "as a reseeded copy": lambda new, old: new.copy_from(old, seed=0),
}


class GameStartWorkload(Workload):
    """A benchmark of starting new games from the games of `source`, by one of `START_METHODS`.

    `source` takes a step before each start, and that step is not timed.
    """

    def __init__(self, game: Game, source: BatchWorkload, method: str) -> None:
        self._batch, self._source = Batch(game, source.games), source
        self._start_games = START_METHODS[method]
        self.name = f"{bare_name(game.name)} game started {method}"
        self.games, self.observation_label = source.games, source.observation_label

    def step(self) -> tuple[int, float]:
        self._source.step()
        start = perf_counter()
        self._start_games(self._batch, self._source.batch)
        elapsed = perf_counter() - start
        return int(self._batch.deciding.sum()), elapsed
