"""The `kaos suite` command."""

from pathlib import Path

from kaos_agents._core import needs_import
from kaos_env._play import Policy
from kaos_train import _suite
from kaos_train._parallel import stop_signals

from . import options
from .from_options import policy_from_option, setup_from_options
from .options import argument, integer, option
from .output import report_writer


def suite(
    policies: list[str] = argument(
        "POLICY",
        "The policy to score. Several policies are treated as runs of one training method, and "
        f"their scores are averaged. {options.POLICY_HELP}",
    ),
    game: str | None = options.GAME,
    versus: list[str] | None = option(
        "--versus POLICY ...", "The runs of a second training method, to compare with the first."
    ),
    quick: bool = option(
        "--quick",
        "Play a tenth of the games. The confidence intervals become about 3 times as wide.",
        False,
    ),
    version: int = integer(
        "--version N",
        "The suite version that you expect. The command fails if this release has another version.",
        _suite.VERSION,
    ),
    seed: int = options.SEED,
    workers: int | None = options.WORKERS,
    scheduler: str | None = options.SCHEDULER,
    as_json: bool = options.JSON,
    picture: Path | None = options.picture("the scores by scenario"),
    records: Path | None = options.records("each run and scenario"),
) -> None:
    """Score a policy on the game's fixed set of test scenarios.

    The scenarios vary the number of players, the hourglass, the board and the opponents. They never
    change, so that scores can be compared. The command therefore takes no game settings.

    In each scenario, the policy's win rate is divided by the fair share, which is the win rate of
    an average player. The score is the mean of these ratios.
    """
    with (
        report_writer(as_json, picture, records) as write_report,
        stop_signals(notice="stopping", defer=False),
    ):
        setup = setup_from_options(game, None, None, None, [*policies, *(versus or ())])

        def import_user_code(names: list[str]) -> list[Policy | str]:
            """Import the policies that are user code. The suite loads the others by name."""
            return [
                policy_from_option(name, setup.game) if needs_import(name) else name
                for name in names
            ]

        result = _suite.suite(
            import_user_code(policies),
            setup,
            versus=import_user_code(versus) if versus else None,
            quick=quick,
            version=version,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            progress=True,
        )
        write_report(result)
