"""`kaos dump-report`."""

from typing import Annotated

import typer

from kaos_env._play import Pool
from kaos_train import _dump

from . import options
from .choosing import choose_game, policy_from_option
from .output import Outputs


def dump_report(
    policy: options.PolicyArgument,
    game: Annotated[
        str | None,
        typer.Option("--game", metavar="G", help="A game with bonus sets. By default Super Kaos."),
    ] = None,
    players: options.PlayersOption = None,
    against: Annotated[
        list[str] | None,
        typer.Option(
            "--against",
            metavar="POLICY ...",
            help=f"The opponents; of several, each seat draws one. By default {_dump.AGAINST}.",
        ),
    ] = None,
    games: Annotated[
        int, options.count_option("--games", help="Games to play. 0 leaves them out.")
    ] = _dump.GAMES,
    positions: Annotated[
        int,
        options.count_option(
            "--positions",
            help="Fixed positions for each count of picture cards. 0 leaves them out.",
        ),
    ] = _dump.POSITIONS,
    rollouts: Annotated[
        int,
        options.count_option(
            "--rollouts", help="Pairs of rollouts from each position and tick. 0 leaves them out."
        ),
    ] = _dump.ROLLOUTS,
    win_rates: Annotated[
        bool, typer.Option("--win-rates", help="Play the rollouts on to the end of the game.")
    ] = False,
    seed: options.SeedOption = 0,
    settings: options.SettingsOption = None,
    overrides: options.SetOption = None,
    as_json: options.JsonOption = False,
    picture: options.PictureOption = None,
    records: options.RecordsOption = None,
) -> None:
    """Show when a policy dumps its bonus set, and when it should.

    To dump is to make or repeat an offer whose remaining cards hold no bonus set. The report counts
    that in played games and in fixed positions, and plays dump against hold from those positions.
    """
    with Outputs(as_json, picture, records) as outputs:
        setup = choose_game(game, players, settings, overrides, [policy], fallback=_dump.GAME)
        player = policy_from_option(policy, setup.game)
        rivals = [policy_from_option(name, setup.game) for name in against or ()]
        report = _dump.dump_report(
            player,
            setup,
            against=Pool(rivals) if rivals else _dump.AGAINST,
            games=games,
            positions=positions,
            rollouts=rollouts,
            win_rates=win_rates,
            seed=seed,
            progress=True,
        )
        outputs.deliver(report)
