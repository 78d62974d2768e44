"""The rows of the benchmark. A row is a named measurement that `kaos bench --only` can select.

Most rows compare the speeds of two workloads, such as a batch of Super Kaos and a batch of Pgx.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kaos_agents._core import MissingLibrary
from kaos_env import super_kaos_v0
from kaos_env._core import Game, in_version

from . import peers
from .batches import BatchWorkload, CopyWorkload, peak_bytes_per_game
from .jax_loops import hanabi_in_jit, kaos_in_jit
from .metrics import Metric, Speed
from .pettingzoo_loops import AECWorkload, ParallelWorkload
from .search import START_METHODS, GameStartWorkload
from .start_up import start_up_seconds
from .timing import Workload, time_alternately

SUPER_KAOS, RACE = "super_kaos_v0", "spin_race_v0"
TITLES = {SUPER_KAOS: "Super Kaos", RACE: "race"}
"""The games that the benchmark plays, with their names in its labels."""
BATCH = 1024
"""The batch size in rows that do not try several sizes."""
PGX_SIZES = 256, 1024, 4096, 16_384, 65_536, 262_144
"""The batch sizes to try for Pgx. The fastest is used in the comparisons."""
RACE_SIZES = 1024, 4096, 16_384
"""The batch sizes to try for the race. The fastest is compared with Pgx."""
SCALING_SIZES = 1_000, 10_000, 100_000
"""The batch sizes that the `scaling` row compares."""


@dataclass
class BenchContext:
    """The settings of one benchmark run, and the state that its rows share.

    Attributes:
        repeats: How many times each workload is timed.
        seconds: How long each workload runs in one repeat.
        max_games: The largest batch size of the `scaling` row. `fastest` tries sizes up to
            `3 * max_games`, which covers all of `PGX_SIZES` unless `--quick` is given.
        games: The games to play, by name.
        advance: A function that advances the progress bar by one repeat.
    """

    repeats: int
    seconds: float
    max_games: int
    games: Mapping[str, Game]
    advance: Callable[[], object]

    def __post_init__(self) -> None:
        # `super_kaos_batch(threads)` builds one workload per thread count, which the rows share.
        self.super_kaos_batch = functools.cache(
            functools.partial(BatchWorkload, self.games[SUPER_KAOS], BATCH)
        )
        self.rates_by_batch_size: dict[str, dict[int, float]] = {}
        self.bytes_per_game: dict[int, float] = {}

    @functools.cached_property
    def pgx(self) -> Workload:
        return self.fastest(peers.PgxWorkload, PGX_SIZES)

    def fastest(self, make_workload: Callable[[int], Workload], sizes: Sequence[int]) -> Workload:
        """Build and time a workload for each batch size, and return the fastest workload.

        The caller times that workload again, so a lucky timing here does not bias the results.
        """
        workloads = [make_workload(games) for games in sizes if games <= 3 * self.max_games]
        rates = np.median(
            time_alternately(workloads, 3, self.seconds / 2, lambda: None), axis=1
        ).tolist()
        rate_by_size = {
            workload.games: rate for workload, rate in zip(workloads, rates, strict=True)
        }
        self.rates_by_batch_size[workloads[0].name] = rate_by_size
        return workloads[np.argmax(rates)]

    def measure_speeds(self, *workloads: Workload) -> tuple[Speed, ...]:
        rates = time_alternately(workloads, self.repeats, self.seconds, self.advance)
        return tuple(map(Speed.of, workloads, rates))


@dataclass
class Comparison:
    """A row that divides the speed of a kaos-env workload by the speed of a baseline.

    `ours` builds the workload, and `theirs` builds the baseline. The row is skipped if either needs
    a library that is not installed.
    """

    label: str
    baseline: str
    ours: Callable[[BenchContext], Workload]
    theirs: Callable[[BenchContext], Workload]

    def __call__(self, row: str, bench: BenchContext) -> list[Metric]:
        try:
            theirs, ours = self.theirs(bench), self.ours(bench)
        except MissingLibrary as error:
            return [Metric(row, self.label, self.baseline, skipped=str(error))]
        speeds = bench.measure_speeds(ours, theirs)
        return [Metric(row, self.label, self.baseline, _ratios(*speeds), speeds)]


def _ratios(numerator: Speed, denominator: Speed) -> tuple[float, ...]:
    return tuple(np.divide(numerator.samples, denominator.samples).tolist())


def _learner_workload(bench: BenchContext, stock: bool = False) -> Workload:
    from .learners import LearnerWorkload

    return LearnerWorkload(stock, bench.games[SUPER_KAOS])


def _vec_env_row(opponent: str) -> Comparison:
    """Return a row that compares a VecEnv, which also runs opponents, with a plain batch."""

    def ours(bench: BenchContext) -> Workload:
        from .opponents import VecEnvWorkload

        return VecEnvWorkload(bench.games[SUPER_KAOS], BATCH, opponent)

    label = f"Super Kaos VecEnv with {opponent} opponents"
    return Comparison(label, _ONE_THREAD, ours, _super_kaos_workload(threads=1))


def _scaling_row(row: str, bench: BenchContext) -> list[Metric]:
    """Measure how the step time and the memory per game change with the batch size.

    Any code slows down when its data outgrows the CPU caches. To cancel this effect, the slowdown
    of the batch is divided by the slowdown of a plain memory copy.
    """
    sizes = [games for games in SCALING_SIZES if games <= bench.max_games]
    bench.bytes_per_game = {
        games: peak_bytes_per_game(bench.games[SUPER_KAOS], games) for games in sizes
    }
    batches = [BatchWorkload(bench.games[SUPER_KAOS], games, 1) for games in sizes]
    speeds = bench.measure_speeds(
        *(workload for batch in batches for workload in (batch, CopyWorkload(batch)))
    )
    ratios_at_smallest, metrics = _ratios(*speeds[:2]), []
    for index, games in list(enumerate(sizes))[1:]:
        pair = speeds[2 * index : 2 * index + 2]
        growth = tuple(np.divide(ratios_at_smallest, _ratios(*pair)).tolist())
        label = f"growth in step time from {sizes[0]:,} to {games:,} games"
        baseline = "growth in memory copy time"
        metrics.append(
            Metric(row, label, baseline, growth, speeds[:2] + pair, lower_is_better=True)
        )
    lowest, highest = min(bench.bytes_per_game.values()), max(bench.bytes_per_game.values())
    label = f"highest memory per game, {sizes[0]:,} to {sizes[-1]:,} games"
    memory = Metric(row, label, "lowest memory per game", (highest / lowest,), lower_is_better=True)
    return [*metrics, memory]


def _search_row(row: str, bench: BenchContext) -> list[Metric]:
    """Measure how long a search needs to start a simulated game, relative to one step."""
    metrics = []
    for name, title in TITLES.items():
        source = BatchWorkload(bench.games[name], BATCH, 1)
        step, *starts = bench.measure_speeds(
            source,
            *(GameStartWorkload(bench.games[name], source, method) for method in START_METHODS),
        )
        for method, start in zip(START_METHODS, starts, strict=True):
            label, ratios = f"{title}, time to start a game {method}", _ratios(step, start)
            metrics.append(
                Metric(row, label, "time of one step", ratios, (start, step), lower_is_better=True)
            )
    return metrics


def _start_up_row(row: str, bench: BenchContext) -> list[Metric]:
    """Measure how many seconds a new Python process needs to take its first step in each game."""
    times = []
    for _ in range(1 + bench.repeats):  # The extra first run fills the Numba cache.
        times.append([start_up_seconds(bench.games[name]) for name in TITLES])
        bench.advance()
    labels = [f"{title}, time from starting Python to the first step" for title in TITLES.values()]
    return [
        Metric(row, label, "", samples, unit=" s", lower_is_better=True)
        for label, samples in zip(labels, zip(*times[1:], strict=True), strict=True)
    ]


def _play_row(row: str, bench: BenchContext) -> list[Metric]:
    """Measure how late the ticks of `kaos play` arrive, and how its memory grows over the games."""
    from .live import CLIENTS, memory_after_games, tick_delays

    game, ticks = bench.games[SUPER_KAOS], math.ceil(100 * bench.seconds * bench.repeats)
    label = f"kaos play, 99th percentile of {ticks:,} ticks' delays to {CLIENTS} clients"
    labels = label, f"{label}, during hints"
    values = [1000 * float(np.quantile(delays, 0.99)) for delays in tick_delays(game, ticks)]
    metrics = [
        Metric(row, label, "", (value,), unit=" ms", lower_is_better=True)
        for label, value in zip(labels, values, strict=True)
    ]
    games = min(max(round(200 * bench.seconds), 2), 100)
    memory, first = memory_after_games(game, games), math.ceil(games / 10)
    label = f"kaos play, growth in memory from game {first} to game {games}"
    growth = (memory[games - 1] - memory[first - 1]) / 1e6
    for _ in range(bench.repeats):
        bench.advance()
    return [*metrics, Metric(row, label, "", (growth,), unit=" MB", lower_is_better=True)]


def _jax_row(row: str, bench: BenchContext) -> list[Metric]:
    """Compare the JaxMARL interface with a plain batch, and with JaxMARL's own Hanabi."""
    in_jit = functools.cache(functools.partial(kaos_in_jit, bench.games[SUPER_KAOS], BATCH))
    label, batch = "Super Kaos in jit", _super_kaos_workload(threads=1)
    comparisons = (
        Comparison(label, _ONE_THREAD, lambda _: in_jit(), batch),
        Comparison(label, "JaxMARL hanabi", lambda _: in_jit(), lambda _: hanabi_in_jit(BATCH)),
        Comparison(f"{label}, with world_state", _ONE_THREAD, lambda _: in_jit(True), batch),
        Comparison(
            f"{label}, with timed opponents", _ONE_THREAD, lambda _: in_jit(False, "timed"), batch
        ),
    )
    return [metric for comparison in comparisons for metric in comparison(row, bench)]


def _super_kaos_workload(threads: int) -> Callable[[BenchContext], BatchWorkload]:
    """Return a function that maps a `BenchContext` to its Super Kaos workload on `threads`."""
    return lambda bench: bench.super_kaos_batch(threads)


def _race_workload(bench: BenchContext) -> Workload:
    return bench.fastest(lambda games: BatchWorkload(bench.games[RACE], games, 2), RACE_SIZES)


def _parallel_workload(bench: BenchContext) -> Workload:
    env = super_kaos_v0.parallel_env(**bench.games[SUPER_KAOS].explicit_settings())
    return ParallelWorkload("super_kaos parallel_env", env)


def _aec_workload(bench: BenchContext) -> Workload:
    return AECWorkload(
        "super_kaos AEC", super_kaos_v0.env(**bench.games[SUPER_KAOS].explicit_settings())
    )


def _copy_workload(bench: BenchContext) -> Workload:
    return CopyWorkload(bench.super_kaos_batch(1))


_ONE_THREAD, _TWO_THREADS = "Super Kaos batch, 1 thread", "Super Kaos batch, 2 threads"
_PARALLEL, _PGX = "Super Kaos parallel_env", "Pgx leduc_holdem"
ROWS: dict[str, Callable[[str, BenchContext], list[Metric]]] = {
    "copy": Comparison(
        _ONE_THREAD, "memory copy of its outputs", _super_kaos_workload(threads=1), _copy_workload
    ),
    "threads": Comparison(
        _TWO_THREADS, _ONE_THREAD, _super_kaos_workload(threads=2), _super_kaos_workload(threads=1)
    ),
    "v1": Comparison(
        "Super Kaos version 1 batch, 1 thread",
        _ONE_THREAD,
        lambda bench: BatchWorkload(in_version(bench.games[SUPER_KAOS], 1), BATCH, 1),
        _super_kaos_workload(threads=1),
    ),
    "pgx": Comparison(_TWO_THREADS, _PGX, _super_kaos_workload(threads=2), lambda bench: bench.pgx),
    "race": Comparison("race batch, 2 threads", _PGX, _race_workload, lambda bench: bench.pgx),
    "parallel": Comparison(
        _PARALLEL, "PettingZoo rps_v2", _parallel_workload, lambda _: peers.rps_parallel()
    ),
    "aec": Comparison(
        "Super Kaos AEC", "PettingZoo leduc_holdem_v4", _aec_workload, lambda _: peers.leduc_aec()
    ),
    "openspiel": Comparison(
        _PARALLEL, "OpenSpiel leduc_poker", _parallel_workload, lambda _: peers.OpenSpielWorkload()
    ),
    "jax": _jax_row,
    "bots": _vec_env_row("timed"),
    "networks": _vec_env_row("champion"),
    "learner": Comparison(
        "kaos train",
        "stock MaskablePPO",
        _learner_workload,
        lambda bench: _learner_workload(bench, stock=True),
    ),
    "scaling": _scaling_row,
    "search": _search_row,
    "start-up": _start_up_row,
    "play": _play_row,
}


def games_played_by(row: str) -> Sequence[str]:
    """Return the names of the games that a row plays."""
    return {"race": [RACE], "search": [SUPER_KAOS, RACE], "start-up": [SUPER_KAOS, RACE]}.get(
        row, [SUPER_KAOS]
    )
