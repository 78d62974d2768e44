"""`kaos tournament`."""

from typing import Annotated

import typer

from kaos_train import _eval
from kaos_train._parallel import stop_signals

from . import options
from .choosing import choose_game, policy_from_option
from .output import Outputs


def tournament(
    policies: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="POLICY...",
            help=f"Each is {options.POLICY_FORMS}. By default the game's bots and its champion.",
        ),
    ] = None,
    game: options.GameOption = None,
    players: options.PlayersOption = None,
    games: options.GamesOption = _eval.TOURNAMENT_GAMES,
    seed: options.SeedOption = 0,
    settings: options.SettingsOption = None,
    overrides: options.SetOption = None,
    workers: options.WorkersOption = None,
    scheduler: options.SchedulerOption = None,
    as_json: options.JsonOption = False,
    picture: options.PictureOption = None,
    records: options.RecordsOption = None,
) -> None:
    """Play policies against each other, and rate them.

    Each sits alone at a table of each other one.
    """
    with Outputs(as_json, picture, records) as outputs, stop_signals("stopping", defer=False):
        setup = choose_game(game, players, settings, overrides, policies or ())
        result = _eval.tournament(
            [policy_from_option(name, setup.game) for name in policies] if policies else None,
            setup,
            games=games,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            progress=True,
        )
        outputs.deliver(result)
