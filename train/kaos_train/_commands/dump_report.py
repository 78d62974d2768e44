"""`kaos dump-report`."""

from typing import Annotated

import typer

from kaos_env._policy import Pool
from kaos_train._commands import _options as options
from kaos_train._commands._output import Outputs
from kaos_train._commands._setup import choose_game, load_policy
from kaos_train._dump import _measure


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
            help=f"The opponents; of several, each seat draws one. By default {_measure.AGAINST}.",
        ),
    ] = None,
    games: Annotated[
        int, options.count_option("--games", help="Games to play. 0 leaves them out.")
    ] = _measure.GAMES,
    positions: Annotated[
        int,
        options.count_option(
            "--positions",
            help="Fixed positions for each count of picture cards. 0 leaves them out.",
        ),
    ] = _measure.POSITIONS,
    rollouts: Annotated[
        int,
        options.count_option(
            "--rollouts", help="Pairs of rollouts from each position and tick. 0 leaves them out."
        ),
    ] = _measure.ROLLOUTS,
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
        setup = choose_game(game, players, settings, overrides, [policy], fallback=_measure.GAME)
        player = load_policy(policy, setup)
        rivals = [load_policy(name, setup) for name in against or ()]
        report = _measure.dump_report(
            player,
            setup,
            against=Pool(rivals) if rivals else _measure.AGAINST,
            games=games,
            positions=positions,
            rollouts=rollouts,
            win_rates=win_rates,
            seed=seed,
            progress=True,
        )
        outputs.deliver(report)
