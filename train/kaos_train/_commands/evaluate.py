"""`kaos evaluate`."""

from pathlib import Path

from kaos_train import _eval
from kaos_train._config import as_start

from . import options
from .choosing import choose_game, policy_from_option
from .output import delivering


def evaluate(
    policy: str = options.POLICY,
    game: str | None = options.GAME,
    players: int | None = options.PLAYERS,
    against: list[str] | None = options.AGAINST,
    games: int = options.games(_eval.EVALUATION_GAMES),
    seed: int = options.SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    position: Path | None = options.POSITION,
    seat: int | None = options.count("--seat N", "The policy's seat in that position; else 0."),
    as_json: bool = options.JSON,
    picture: Path | None = options.PICTURE,
    records: Path | None = options.RECORDS,
) -> None:
    """Measure how often a policy wins.

    It goes round the seats, against a table of each opponent: by default the game's bots. From a
    position it keeps one seat.
    """
    with delivering(as_json, picture, records) as deliver:
        start, names = as_start(position), [policy, *(against or ())]
        setup = choose_game(game, players, settings, overrides, names, start=start)
        player = policy_from_option(policy, setup.game)
        rivals = [policy_from_option(name, setup.game) for name in against] if against else None
        result = _eval.evaluate(
            player,
            setup,
            against=rivals,
            games=games,
            seed=seed,
            position=start,
            seat=seat,
            progress=True,
        )
        deliver(result)
