"""The benchmark's entry point, which runs the selected measurements and describes the machine."""

import contextlib
import os
import platform
from collections.abc import Sequence
from pathlib import Path

from kaos_env import __version__
from kaos_env._base import short_repr, unknown_name_message, whole_number
from kaos_env._core import Game, bare_name, default_game, in_version
from kaos_train._config import Setup
from kaos_train._reports import installed_versions, progress_bar, provenance

from .report import Benchmark
from .rows import ROWS, SCALING_SIZES, TITLES, BenchContext, games_played_by
from .timing import pinned_to_cores

CORES = 2
REPEATS = 9
SECONDS = 0.5
_FULL, _QUICK = (REPEATS, SECONDS, SCALING_SIZES[-1]), (3, 0.1, SCALING_SIZES[1])
"""The defaults of `(repeats, seconds, max_games)` without and with `--quick`."""
_PEERS = "pettingzoo", "pgx", "jax", "jaxmarl", "open_spiel"
_LIBRARIES = "numpy", "numba", "torch", "sb3-contrib", *_PEERS


def bench(
    rows: Sequence[str] | None, game: Game, repeats: int | None, seconds: float | None, quick: bool
) -> Benchmark:
    """Run the benchmark, and return its report.

    Args:
        rows: The measurements to run, as keys of `ROWS`. None runs all of them.
        game: Super Kaos or the race, with the user's settings. The other game keeps its defaults.
        repeats: How many times each workload is timed.
        seconds: How long each workload runs in one repeat.
        quick: Whether to skip the largest batch sizes, and to lower the defaults of `repeats` and
            `seconds`.
    """
    game = in_version(game, 0)  # the row `v1` compares the versions
    if game.name not in TITLES:
        supported = " and ".join(map(bare_name, TITLES))
        raise ValueError(f"the benchmark does not support {game.name}; it plays only {supported}")
    games = {name: default_game(name) for name in TITLES} | {game.name: game}
    if game.settings.render_mode:
        raise ValueError("the benchmark does not render games; remove render_mode")
    rows = list(dict.fromkeys(rows or ROWS))
    for row in rows:
        if row not in ROWS:
            raise ValueError(unknown_name_message("row", row, ROWS))
    if game.explicit_settings() and not any(game.name in games_played_by(row) for row in rows):
        raise ValueError(
            f"the settings are for {bare_name(game.name)}, but no selected row plays that game; "
            "use --game to name the game that the settings are for"
        )
    default_repeats, default_seconds, max_games = _QUICK if quick else _FULL
    repeats = whole_number("repeats", default_repeats if repeats is None else repeats, 1, 1000)
    seconds = default_seconds if seconds is None else seconds
    if not 0 < seconds <= 60:
        raise ValueError(f"seconds must be above 0 and at most 60; got {short_repr(seconds)}")
    load_average = os.getloadavg()[0] if hasattr(os, "getloadavg") else None
    with pinned_to_cores(CORES) as cores, progress_bar("Measuring", len(rows) * repeats) as advance:
        run = BenchContext(repeats, seconds, max_games, games, lambda: advance(1))
        metrics = [metric for row in rows for metric in ROWS[row](row, run)]
    metadata = {
        "version": __version__,
        "processor": _processor_name(),
        "cores": cores,
        "load_before": load_average,
        "settings": {name: provenance(Setup(games[name]), 0)["settings"] for name in games},
        "default_settings": not game.explicit_settings(),
        "libraries": installed_versions(_LIBRARIES),
        "repeats": repeats,
        "seconds": seconds,
        "rates_by_batch_size": run.rates_by_batch_size,
        "bytes_a_game": run.bytes_per_game,
    }
    return Benchmark(metadata, metrics)


def _processor_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
