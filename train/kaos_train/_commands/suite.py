"""`kaos suite`."""

from pathlib import Path

from kaos_agents._core import names_code
from kaos_env._play import Policy
from kaos_train import _suite
from kaos_train._parallel import stop_signals

from . import options
from .choosing import choose_game, policy_from_option
from .options import argument, count, option
from .output import delivering


def suite(
    policies: list[str] = argument(
        "POLICY...", f"{options.POLICY_FORMS.capitalize()}. Several are runs of one recipe."
    ),
    game: str | None = options.GAME,
    versus: list[str] | None = option("--versus POLICY ...", "The runs of another recipe."),
    quick: bool = option("--quick", "Play a tenth of the games.", False),
    version: int = count(
        "--version N", "The suite's version. Any other is refused.", _suite.VERSION
    ),
    seed: int = options.SEED,
    workers: int | None = options.WORKERS,
    scheduler: str | None = options.SCHEDULER,
    as_json: bool = options.JSON,
    picture: Path | None = options.PICTURE,
    records: Path | None = options.RECORDS,
) -> None:
    """Score a policy in a game's frozen scenarios.

    They vary the players, the hourglass, the board and the rivals, and take no settings.
    """
    with delivering(as_json, picture, records) as deliver, stop_signals("stopping", defer=False):
        setup = choose_game(game, None, None, None, [*policies, *(versus or ())])

        def runs(names: list[str]) -> list[Policy | str]:
            return [policy_from_option(n, setup.game) if names_code(n) else n for n in names]

        result = _suite.suite(
            runs(policies),
            setup,
            versus=runs(versus) if versus else None,
            quick=quick,
            version=version,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            progress=True,
        )
        deliver(result)
