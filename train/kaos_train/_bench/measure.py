"""Runs the chosen rows of the benchmark, and notes what they ran on."""

import contextlib
import os
import platform
from collections.abc import Sequence
from pathlib import Path

from kaos_env import __version__
from kaos_env._base import brief, unknown, whole_number
from kaos_env._core import Game, bare_name, default_game
from kaos_train._config import Setup
from kaos_train._reports import installed_versions, progress_bar, provenance

from .report import Benchmark
from .rows import ROWS, SCALING_SIZES, TITLES, Bench, games_of
from .timing import on_cores

CORES = 2
REPEATS = 9
SECONDS = 0.5
_FULL, _QUICK = (REPEATS, SECONDS, SCALING_SIZES[-1]), (3, 0.1, SCALING_SIZES[1])
_LIBRARIES = "numpy", "numba", "torch", "sb3-contrib", "pettingzoo", "pgx", "jax", "open_spiel"


def bench(
    rows: Sequence[str] | None, game: Game, repeats: int | None, seconds: float | None, quick: bool
) -> Benchmark:
    """Each side of each row runs `repeats` times for `seconds`, in turns with the other side.

    The rows that play `game` take its settings. `quick` lowers the defaults and the batch sizes.
    """
    if game.name not in TITLES:
        played = " and ".join(map(bare_name, TITLES))
        raise ValueError(f"no row plays {game.name}; they play {played}")
    games = {name: default_game(name) for name in TITLES} | {game.name: game}
    if game.settings.render_mode:
        raise ValueError("the benchmark draws nothing; leave render_mode out")
    rows = list(dict.fromkeys(rows or ROWS))
    for row in rows:
        if row not in ROWS:
            raise ValueError(unknown("row", row, ROWS))
    if game.given_settings() and not any(game.name in games_of(row) for row in rows):
        raise ValueError(
            f"the settings are for {bare_name(game.name)}, which none of these rows plays; "
            "name the rows' game with --game"
        )
    usual_repeats, usual_seconds, max_games = _QUICK if quick else _FULL
    repeats = whole_number("repeats", usual_repeats if repeats is None else repeats, 1, 1000)
    seconds = usual_seconds if seconds is None else seconds
    if not 0 < seconds <= 60:
        raise ValueError(f"seconds is {brief(seconds)}; give a number above 0 and up to 60")
    load = os.getloadavg()[0] if hasattr(os, "getloadavg") else None
    with on_cores(CORES) as cores, progress_bar("Measuring", len(rows) * repeats) as advance:
        run = Bench(repeats, seconds, max_games, games, lambda: advance(1))
        figures = [figure for row in rows for figure in ROWS[row](row, run)]
    metadata = {
        "version": __version__,
        "processor": _processor(),
        "cores": cores,
        "load_before": load,
        "settings": {name: provenance(Setup(games[name]), 0)["settings"] for name in games},
        "default_settings": not game.given_settings(),
        "libraries": installed_versions(_LIBRARIES),
        "repeats": repeats,
        "seconds": seconds,
        "rates_by_batch_size": run.rates_by_batch_size,
        "bytes_a_game": run.bytes_a_game,
    }
    return Benchmark(metadata, figures)


def _processor() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
