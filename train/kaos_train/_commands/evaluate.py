"""The `kaos evaluate` command."""

from pathlib import Path

from kaos_train import _eval
from kaos_train._config import as_start_position

from . import options
from .from_options import policy_or_pool_from_option, setup_from_options
from .options import argument, integer
from .output import report_writer


def evaluate(
    policy: str = argument(
        "POLICY", f"The policy to evaluate. {options.POLICY_HELP} {options.POOL_HELP}"
    ),
    game: str | None = options.GAME,
    players: int | None = options.PLAYERS_OR_POSITION,
    against: list[str] | None = options.against(
        "The opponents, as policies or pools. Each gets a separate evaluation. Default: the game's "
        "baseline bots."
    ),
    games: int = integer(
        "--games N", "The number of games against each opponent.", _eval.EVALUATION_GAMES
    ),
    seed: int = options.SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    position: Path | None = options.POSITION,
    seat: int | None = integer(
        "--seat N", "With --position: the seat that the policy plays in every game. Default: 0."
    ),
    as_json: bool = options.JSON,
    picture: Path | None = options.picture("the win rates"),
    records: Path | None = options.records("each game"),
) -> None:
    """Measure a policy's win rate against opponents.

    For each opponent, the policy plays in one seat and copies of the opponent play all the other
    seats. The policy's seat rotates from game to game, unless you give --position.

    The table shows the win rate with its 95% confidence interval, and its ratio to the fair share.
    The fair share is the win rate of an average player.
    """
    with report_writer(as_json, picture, records) as write_report:
        start, policy_names = as_start_position(position), [policy, *(against or ())]
        setup = setup_from_options(game, players, settings, overrides, policy_names, start=start)
        loaded_policy = policy_or_pool_from_option(policy, setup.game)
        opponents = (
            [policy_or_pool_from_option(name, setup.game) for name in against] if against else None
        )
        result = _eval.evaluate(
            loaded_policy,
            setup,
            against=opponents,
            games=games,
            seed=seed,
            position=start,
            seat=seat,
            progress=True,
        )
        write_report(result)
