"""`kaos bench`."""

from typing import Annotated

import typer

from kaos_train import _bench
from kaos_train._bench import KAOS, ROWS, SCALING_SIZES

from . import options
from .choosing import choose_game
from .output import Outputs

_QUICK_REPEATS = 3
_QUICK_SECONDS = 0.1


def bench(
    only: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="ROW ...", help=f"Some of: {', '.join(ROWS)}."),
    ] = None,
    quick: Annotated[
        bool,
        typer.Option(
            "--quick", help="A rough look: fewer and shorter repeats, and no very large batches."
        ),
    ] = False,
    repeats: Annotated[
        int | None,
        options.count_option(
            "--repeats", help=f"Turns for each side. By default {_bench.REPEATS}."
        ),
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(
            "--seconds", metavar="S", help=f"The length of a turn. By default {_bench.SECONDS}."
        ),
    ] = None,
    game: Annotated[
        str | None,
        typer.Option(
            "--game",
            metavar="G",
            help="Whose settings these are: super_kaos, the default, or spin_race.",
        ),
    ] = None,
    players: options.PlayersOption = None,
    settings: options.SettingsOption = None,
    overrides: options.SetOption = None,
    as_json: options.JsonOption = False,
    picture: options.PictureOption = None,
    records: options.RecordsOption = None,
) -> None:
    """Measure our speed beside that of peers, in about 3 minutes.

    The two sides of each ratio take turns on the same two cores. An agent-step is one deciding
    seat that receives its observation and mask. Resets count, and choosing the random actions does
    not. A peer that is not installed is skipped.
    """
    if repeats is None:
        repeats = _QUICK_REPEATS if quick else _bench.REPEATS
    if seconds is None:
        seconds = _QUICK_SECONDS if quick else _bench.SECONDS
    most_games = SCALING_SIZES[1] if quick else _bench.MAX_GAMES
    with Outputs(as_json, picture, records) as outputs:
        setup = choose_game(game, players, settings, overrides, fallback=KAOS)
        result = _bench.bench(
            only,
            repeats=repeats,
            seconds=seconds,
            most_games=most_games,
            game=setup.game,
            progress=True,
        )
        outputs.deliver(result)
