"""The `kaos tournament` command."""

from pathlib import Path

from kaos_train import _eval
from kaos_train._parallel import stop_signals

from . import options
from .from_options import policy_or_pool_from_option, setup_from_options
from .options import argument, integer
from .output import report_writer


def tournament(
    policies: list[str] | None = argument(
        "POLICY",
        f"The 2 to 64 policies to rate. {options.POLICY_HELP} {options.POOL_HELP} Default: the "
        "game's baseline bots and champion.",
        None,
    ),
    game: str | None = options.GAME,
    players: int | None = options.PLAYERS,
    games: int = integer(
        "--games N", "The number of games in each pairing.", _eval.TOURNAMENT_GAMES
    ),
    seed: int = options.SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    workers: int | None = options.WORKERS,
    scheduler: str | None = options.SCHEDULER,
    as_json: bool = options.JSON,
    picture: Path | None = options.picture("the win rate of each pairing"),
    records: Path | None = options.records("each game"),
) -> None:
    """Play policies against each other, and rate them.

    In each pairing, one policy plays in one seat and copies of the other policy play all the other
    seats. The result is the win rate of every pairing, and each policy's rating on the Elo scale.
    """
    with (
        report_writer(as_json, picture, records) as write_report,
        stop_signals(notice="stopping", defer=False),
    ):
        setup = setup_from_options(game, players, settings, overrides, policies or ())
        loaded = (
            [policy_or_pool_from_option(name, setup.game) for name in policies]
            if policies
            else None
        )
        result = _eval.tournament(
            loaded,
            setup,
            games=games,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            progress=True,
        )
        write_report(result)
