"""The rows of the benchmark: what is held against what, and the goal of each."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kaos_agents._core import MissingLibrary
from kaos_env import super_kaos_v0
from kaos_env._core import Game

from . import peers
from .batches import BatchSide, CopySide, bytes_a_game
from .figures import Goal, Metric, Speed
from .pettingzoo_loops import AECSide, ParallelSide
from .search import STARTS, StartSide
from .start_up import start_up_seconds
from .timing import Side, in_turns

KAOS, RACE = "super_kaos_v0", "spin_race_v0"
TITLES = {KAOS: "Super Kaos", RACE: "race"}
BATCH = 1024
PGX_SIZES = 256, 1024, 4096, 16_384, 65_536, 262_144
RACE_SIZES = 1024, 4096, 16_384
SCALING_SIZES = 1_000, 10_000, 100_000
SEARCH_GOALS = dict(zip(STARTS, (Goal(20, at_least=False), Goal(5, at_least=False)), strict=True))
FLAT = 1.1
"""Memory a game counts as flat while its most is within this factor of its least."""


@dataclass
class Bench:
    """One run: its lengths, its games by name, and the sides that rows share."""

    repeats: int
    seconds: float
    max_games: int
    games: Mapping[str, Game]
    advance: Callable[[], object]

    def __post_init__(self) -> None:
        self.kaos_batch = functools.cache(functools.partial(BatchSide, self.games[KAOS], BATCH))
        self.rates_by_batch_size: dict[str, dict[int, float]] = {}
        self.bytes_a_game: dict[int, float] = {}

    @functools.cached_property
    def pgx(self) -> Side:
        return self.fastest(peers.PgxSide, PGX_SIZES)

    def fastest(self, make: Callable[[int], Side], sizes: Sequence[int]) -> Side:
        """A side at its best batch size. The samples that choose it count for no figure."""
        sides = [make(games) for games in sizes if games <= 3 * self.max_games]
        rates = np.median(in_turns(sides, 3, self.seconds / 2, lambda: None), axis=1).tolist()
        tried = {side.games: rate for side, rate in zip(sides, rates, strict=True)}
        self.rates_by_batch_size[sides[0].name] = tried
        return sides[np.argmax(rates)]

    def speeds(self, *sides: Side) -> tuple[Speed, ...]:
        rates = in_turns(sides, self.repeats, self.seconds, self.advance)
        return tuple(map(Speed.of, sides, rates))


@dataclass
class Comparison:
    """A row that is our rate divided by another's."""

    what: str
    against: str
    goal: Goal | None
    ours: Callable[[Bench], Side]
    theirs: Callable[[Bench], Side]

    def __call__(self, row: str, bench: Bench) -> list[Metric]:
        try:
            theirs, ours = self.theirs(bench), self.ours(bench)
        except MissingLibrary as missing:
            return [Metric(row, self.what, self.against, self.goal, skipped=str(missing))]
        speeds = bench.speeds(ours, theirs)
        return [Metric(row, self.what, self.against, self.goal, _ratios(*speeds), speeds)]


def _ratios(ours: Speed, theirs: Speed) -> tuple[float, ...]:
    return tuple(np.divide(ours.samples, theirs.samples).tolist())


def _learner(bench: Bench, stock: bool = False) -> Side:
    from .learners import LearnerSide

    return LearnerSide(stock, bench.games[KAOS])


def _seated(opponent: str) -> Comparison:
    """A learner's decisions, against the agent-steps of a batch that seats nobody."""

    def ours(bench: Bench) -> Side:
        from .opponents import SeatedSide

        return SeatedSide(bench.games[KAOS], BATCH, opponent)

    return Comparison(f"Super Kaos VecEnv against {opponent}", _ONE, None, ours, _kaos(1))


def _scaling(row: str, bench: Bench) -> list[Metric]:
    """How the time of a step grows with the batch, divided by how that of the copy grows."""
    sizes = [games for games in SCALING_SIZES if games <= bench.max_games]
    bench.bytes_a_game = {games: bytes_a_game(bench.games[KAOS], games) for games in sizes}
    batches = [BatchSide(bench.games[KAOS], games, 1) for games in sizes]
    speeds = bench.speeds(*(side for batch in batches for side in (batch, CopySide(batch))))
    smallest, figures = _ratios(*speeds[:2]), []
    for index, games in list(enumerate(sizes))[1:]:
        pair = speeds[2 * index : 2 * index + 2]
        growth = tuple(np.divide(smallest, _ratios(*pair)).tolist())
        what = f"growth of a step's time, {sizes[0]:,} to {games:,} games"
        goal = Goal(1, at_least=False)
        figures.append(Metric(row, what, "that of the copy", goal, growth, speeds[:2] + pair))
    least, most = min(bench.bytes_a_game.values()), max(bench.bytes_a_game.values())
    what = f"most memory a game, {sizes[0]:,} to {sizes[-1]:,} games"
    return [*figures, Metric(row, what, "the least", Goal(FLAT, at_least=False), (most / least,))]


def _search(row: str, bench: Bench) -> list[Metric]:
    """The time that it takes to start a game, in steps of that game."""
    figures = []
    for name, title in TITLES.items():
        played = BatchSide(bench.games[name], BATCH, 1)
        step, *starts = bench.speeds(
            played, *(StartSide(bench.games[name], played, how) for how in STARTS)
        )
        for (how, goal), start in zip(SEARCH_GOALS.items(), starts, strict=True):
            what = f"{title}, the time to start a game {how}"
            figures.append(Metric(row, what, "a step", goal, _ratios(step, start), (start, step)))
    return figures


def _start_up(row: str, bench: Bench) -> list[Metric]:
    times = []
    for _ in range(1 + bench.repeats):  # the first time fills the cache
        times.append([start_up_seconds(bench.games[name]) for name in TITLES])
        bench.advance()
    goal = Goal(2, at_least=False)
    return [
        Metric(row, f"{title}, from starting Python to a step", "", goal, samples, unit=" s")
        for title, samples in zip(TITLES.values(), zip(*times[1:], strict=True), strict=True)
    ]


def _kaos(threads: int) -> Callable[[Bench], BatchSide]:
    return lambda bench: bench.kaos_batch(threads)


def _race(bench: Bench) -> Side:
    return bench.fastest(lambda games: BatchSide(bench.games[RACE], games, 2), RACE_SIZES)


def _parallel(bench: Bench) -> Side:
    env = super_kaos_v0.parallel_env(**bench.games[KAOS].given_settings())
    return ParallelSide("super_kaos parallel_env", env)


def _aec(bench: Bench) -> Side:
    return AECSide("super_kaos AEC", super_kaos_v0.env(**bench.games[KAOS].given_settings()))


def _copy(bench: Bench) -> Side:
    return CopySide(bench.kaos_batch(1))


_ONE, _TWO = "Super Kaos batch, 1 thread", "Super Kaos batch, 2 threads"
_PARALLEL, _PGX = "Super Kaos parallel_env", "Pgx leduc_holdem"
ROWS: dict[str, Callable[[str, Bench], list[Metric]]] = {
    "copy": Comparison(_ONE, "a memory copy", Goal(0.5), _kaos(1), _copy),
    "threads": Comparison(_TWO, "1 thread", Goal(1.5), _kaos(2), _kaos(1)),
    "pgx": Comparison(_TWO, _PGX, Goal(4), _kaos(2), lambda bench: bench.pgx),
    "race": Comparison("race batch, 2 threads", _PGX, Goal(6), _race, lambda bench: bench.pgx),
    "parallel": Comparison(
        _PARALLEL, "PettingZoo rps_v2", Goal(8), _parallel, lambda _: peers.rps_parallel()
    ),
    "aec": Comparison(
        "Super Kaos AEC", "PettingZoo leduc_holdem_v4", Goal(3), _aec, lambda _: peers.leduc_aec()
    ),
    "openspiel": Comparison(
        _PARALLEL, "OpenSpiel leduc_poker", None, _parallel, lambda _: peers.OpenSpielSide()
    ),
    "bots": _seated("timed"),
    "networks": _seated("champion"),
    "learner": Comparison(
        "kaos train", "stock MaskablePPO", Goal(5), _learner, lambda bench: _learner(bench, True)
    ),
    "scaling": _scaling,
    "search": _search,
    "start-up": _start_up,
}


def games_of(row: str) -> Sequence[str]:
    """The games that a row plays."""
    return {"race": [RACE], "search": [KAOS, RACE], "start-up": [KAOS, RACE]}.get(row, [KAOS])
