"""`kaos tournament`."""

from pathlib import Path

from kaos_train import _eval
from kaos_train._parallel import stop_signals

from . import options
from .choosing import choose_game, policy_from_option
from .options import argument
from .output import delivering


def tournament(
    policies: list[str] | None = argument(
        "POLICY...",
        f"Each is {options.POLICY_FORMS}. By default the game's bots and the first champion.",
        None,
    ),
    game: str | None = options.GAME,
    players: int | None = options.PLAYERS,
    games: int = options.games(_eval.TOURNAMENT_GAMES),
    seed: int = options.SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    workers: int | None = options.WORKERS,
    scheduler: str | None = options.SCHEDULER,
    as_json: bool = options.JSON,
    picture: Path | None = options.PICTURE,
    records: Path | None = options.RECORDS,
) -> None:
    """Play policies against each other, and rate them.

    Each sits alone at a table of each other one.
    """
    with delivering(as_json, picture, records) as deliver, stop_signals("stopping", defer=False):
        setup = choose_game(game, players, settings, overrides, policies or ())
        loaded = [policy_from_option(name, setup.game) for name in policies] if policies else None
        result = _eval.tournament(
            loaded,
            setup,
            games=games,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            progress=True,
        )
        deliver(result)
