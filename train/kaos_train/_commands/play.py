"""`kaos play`."""

from typing import Annotated

import typer

from kaos_env._checks import whole_number
from kaos_env._policy import Policy
from kaos_env._registry import make_game
from kaos_env._replay import Recorder
from kaos_train._commands import _options as options
from kaos_train._commands import _seating as seating
from kaos_train._commands._setup import choose_game
from kaos_train._report import check_output, fixed_seed


def play(
    game: options.GameOption = None,
    players: options.PlayersOption = None,
    against: options.AgainstOption = None,
    seat: Annotated[int, options.count_option("--seat", help="Your seat.")] = 0,
    untimed: Annotated[bool, typer.Option("--untimed", help="Wait for you at each tick.")] = False,
    seed: seating.SeedOption = None,
    settings: options.SettingsOption = None,
    overrides: options.SetOption = None,
    record: seating.RecordOption = None,
) -> None:
    """Play a game yourself, in a window.

    The opponents sit from the seat after yours on, and the last one named takes the seats that
    are left. By default the champion takes them all, in Super Kaos.
    """
    from kaos_env._visual._playing import Match

    seating.require_display()
    names = against or ["champion"]
    setup = choose_game(game, players, settings, overrides, names, fallback=seating.GAME)
    seats = make_game(setup.game, setup.settings).num_players
    seat = whole_number("--seat", seat, 0, seats - 1)
    record = record and check_output(record, (".json",))
    clockwise: list[Policy | None] = [None, *seating.seated(setup, names, seats - 1)]
    policies = [clockwise[other - seat] for other in range(seats)]
    recorder = Recorder(setup.game, setup.settings, policies, fixed_seed(seed))
    try:
        Match(recorder, seat, timed=not untimed).run()
    finally:
        if record:
            recorder.replay().save(record)
    typer.echo(seating.summary(recorder.replay()))
