"""Runs the chosen rows of the benchmark, and notes what they ran on."""

import contextlib
import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kaos_env import __version__
from kaos_env._checks import brief, unknown, whole_number
from kaos_env._registry import bare_name, versioned_name
from kaos_train._bench._report import Benchmark
from kaos_train._bench._rows import KAOS, ROWS, SCALING_SIZES, TITLES, Bench
from kaos_train._bench._timing import on_cores
from kaos_train._report import installed_versions
from kaos_train._setup import Setup, provenance
from kaos_train._tables import progress_bar

CORES = 2
REPEATS = 9
SECONDS = 0.5
MOST_GAMES = SCALING_SIZES[-1]
_LIBRARIES = "numpy", "numba", "torch", "sb3-contrib", "pettingzoo", "pgx", "jax", "open_spiel"


def bench(
    rows: Sequence[str] | None = None,
    *,
    repeats: int = REPEATS,
    seconds: float = SECONDS,
    most_games: int = MOST_GAMES,
    game: str = KAOS,
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> Benchmark:
    """Each side of each row runs `repeats` times for `seconds`, in turns with the other side.

    `settings` are for the rows of `game`.
    """
    game = versioned_name(game)
    if game not in TITLES:
        raise ValueError(f"no row plays {game}; they play {' and '.join(map(bare_name, TITLES))}")
    given = {name: dict(settings or {}) if name == game else {} for name in TITLES}
    if given[game].get("render_mode"):
        raise ValueError("the benchmark draws nothing; leave render_mode out")
    rows = list(dict.fromkeys(rows or ROWS))
    for row in rows:
        if row not in ROWS:
            raise ValueError(unknown("row", row, ROWS))
    repeats = whole_number("repeats", repeats, 1, 1000)
    most_games = whole_number("most_games", most_games, SCALING_SIZES[1], MOST_GAMES)
    if not 0 < seconds <= 60:
        raise ValueError(f"seconds is {brief(seconds)}; give a number above 0 and up to 60")
    load = os.getloadavg()[0] if hasattr(os, "getloadavg") else None
    with (
        on_cores(CORES) as cores,
        progress_bar("Measuring", len(rows) * repeats, progress) as advance,
    ):
        run = Bench(repeats, seconds, most_games, given, lambda: advance(1))
        figures = [figure for row in rows for figure in ROWS[row](row, run)]
    facts = {
        "version": __version__,
        "processor": _processor(),
        "cores": cores,
        "load_before": load,
        "settings": {name: provenance(Setup(name, given[name]), 0)["settings"] for name in given},
        "default_settings": not settings,
        "libraries": installed_versions(_LIBRARIES),
        "repeats": repeats,
        "seconds": seconds,
        "rates_by_batch_size": run.rates_by_batch_size,
        "bytes_a_game": run.bytes_a_game,
    }
    return Benchmark(facts, figures)


def _processor() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
