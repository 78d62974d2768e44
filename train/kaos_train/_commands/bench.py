"""The `kaos bench` command."""

from pathlib import Path

from kaos_train import _bench

from . import options
from .from_options import setup_from_options
from .options import integer, option, path
from .output import report_writer

_ROW_NAMES = ", ".join(_bench.ROWS)


def bench(
    only: list[str] | None = option(
        "--only ROW ...",
        f"The measurements to run, out of: {_ROW_NAMES}. The manual's Commands page explains "
        'each name under "What kaos bench measures". Default: all of them.',
    ),
    quick: bool = option(
        "--quick",
        "Get a rough result quickly: use 3 repeats of 0.1 seconds by default, and skip the "
        "largest batch sizes.",
        False,
    ),
    repeats: int | None = integer(
        "--repeats N",
        f"How many times each speed is measured. Default: {_bench.REPEATS}, or 3 with --quick.",
    ),
    seconds: float | None = option(
        "--seconds S",
        "How long to measure each speed in one repeat, in seconds, up to 60. "
        f"Default: {_bench.SECONDS}, or 0.1 with --quick.",
    ),
    game: str | None = option(
        "--game G",
        "The game that --players, --settings and --set apply to: super_kaos or spin_race. The "
        "other game keeps its default settings. Default: super_kaos.",
    ),
    players: int | None = integer(
        "--players N", "The number of players. Default: 6 in Super Kaos and 4 in the race."
    ),
    settings: Path | None = path(
        "--settings FILE", "A YAML file of game settings, such as your own board or house rules."
    ),
    overrides: list[str] | None = options.SET,
    as_json: bool = options.JSON,
    picture: Path | None = options.picture("the results"),
    records: Path | None = options.records("each result in each repeat"),
) -> None:
    """Measure the speed of kaos-env and of other game libraries.

    Most results are ratios: a speed of kaos-env divided by the speed of a baseline, such as another
    library. The two speeds are measured alternately on the same two cores. The other libraries are
    Pgx, JaxMARL, PettingZoo and OpenSpiel. A library that is not installed is skipped. A full run
    takes several minutes.

    Speeds are in agent-steps per second. An agent-step is one observation, with its action mask,
    delivered to a player who has a decision to make. The timings include resets, but not the
    sampling of the random actions.
    """
    with report_writer(as_json, picture, records) as write_report:
        configured_game = setup_from_options(
            game, players, settings, overrides, fallback=_bench.SUPER_KAOS
        ).game
        write_report(_bench.bench(only, configured_game, repeats, seconds, quick))
