"""`kaos bench`."""

from pathlib import Path

from kaos_train import _bench

from . import options
from .choosing import choose_game
from .options import count, option
from .output import delivering


def bench(
    only: list[str] | None = option("--only ROW ...", f"Some of: {', '.join(_bench.ROWS)}."),
    quick: bool = option(
        "--quick", "A rough look: fewer and shorter repeats, and no very large batches.", False
    ),
    repeats: int | None = count(
        "--repeats N", f"Turns for each side. By default {_bench.REPEATS}."
    ),
    seconds: float | None = option(
        "--seconds S", f"The length of a turn. By default {_bench.SECONDS}."
    ),
    game: str | None = option(
        "--game G", "Whose settings these are: super_kaos, the default, or spin_race."
    ),
    players: int | None = options.PLAYERS,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    as_json: bool = options.JSON,
    picture: Path | None = options.PICTURE,
    records: Path | None = options.RECORDS,
) -> None:
    """Measure our speed beside that of peers, in a few minutes.

    The two sides of each ratio take turns on the same two cores. An agent-step is one deciding
    seat that receives its observation and mask. Resets count, and choosing the random actions does
    not. A peer that is not installed is skipped.
    """
    with delivering(as_json, picture, records) as deliver:
        chosen = choose_game(game, players, settings, overrides, fallback=_bench.KAOS).game
        deliver(_bench.bench(only, chosen, repeats, seconds, quick))
