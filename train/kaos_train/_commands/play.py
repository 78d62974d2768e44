"""`kaos play`."""

from functools import partial
from pathlib import Path

import typer

from kaos_env._base import fixed_seed, whole_number
from kaos_env._play import Observations, Policy, Recorder
from kaos_train import _advice, _watch
from kaos_train._config import Setup
from kaos_train._reports import check_output

from . import options, seating
from .options import count, option

_HINT_ROLLOUTS = 256


def play(
    game: str | None = options.GAME,
    players: int | None = options.PLAYERS,
    against: list[str] | None = options.AGAINST,
    seat: int = count("--seat N", "Your seat.", 0),
    untimed: bool = option("--untimed", "Wait for you at each tick.", False),
    seed: int | None = options.FRESH_SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    position: Path | None = options.POSITION,
    record: Path | None = options.RECORD,
) -> None:
    """Play a game yourself, in a window.

    The opponents sit from the seat after yours on, and the last one named takes the seats that
    are left. By default champion_v1 takes them all, in Super Kaos. The key T gives its hint.
    """
    from kaos_env._viewer import HumanGame

    seating.require_display()
    names = against or [_watch.CHAMPION]
    setup, start = seating.setup_and_position(game, players, settings, overrides, names, position)
    chosen, seats = setup.game, setup.game.num_players
    seat = whole_number("--seat", seat, 0, seats - 1)
    record = record and check_output(record, (".json",))
    clockwise: list[Policy | None] = [None, *seating.seated(chosen, names, seats - 1)]
    policies = [clockwise[other - seat] for other in range(seats)]
    recorder = Recorder(chosen, policies, fixed_seed(seed), start)
    try:
        HumanGame(recorder, seat, not untimed, partial(_hint, setup, seat)).run()
    finally:
        if record:
            recorder.replay().save(record)
    typer.echo(_watch.summary(recorder.replay()))


def _hint(setup: Setup, seat: int, observation: Observations) -> str:
    """The champion's advice, with the rivals numbered as the window shows them."""
    from kaos_env._viewer import with_seat_numbers

    line = _advice.advise(_watch.CHAMPION, observation, setup, rollouts=_HINT_ROLLOUTS).hint()
    return with_seat_numbers(line, seat, setup.game.num_players)
