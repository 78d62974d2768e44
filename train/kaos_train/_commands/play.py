"""The `kaos play` command."""

from functools import partial
from pathlib import Path
from typing import Any

import typer

from kaos_agents._core import load_policy
from kaos_env._base import resolve_seed, whole_number
from kaos_env._play import Observations, Policy, Recorder
from kaos_train import _advice, _watch
from kaos_train._config import Setup
from kaos_train._reports import check_output

from . import options, seating
from .options import integer, option

_HINT_ROLLOUTS = 256


def play(
    game: str | None = options.GAME_OR_SUPER_KAOS,
    players: int | None = options.PLAYERS_OR_POSITION,
    against: list[str] | None = options.against(
        "The opponents, clockwise from the seat after yours. The last opponent also fills the "
        f"remaining seats. {options.POLICY_HELP} Default: {_watch.CHAMPION}."
    ),
    seat: int = integer("--seat N", "The seat that you play, counted from 0.", 0),
    untimed: bool = option(
        "--untimed",
        "In Kaos and Super Kaos, wait for you at every tick instead of running the hourglass in "
        "real time.",
        False,
    ),
    seed: int | None = options.FRESH_SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    position: Path | None = options.POSITION,
    record: Path | None = options.RECORD,
) -> None:
    """Play a game yourself, in a window.

    The window shows the controls. Press T for a hint from the strongest champion, and Esc to quit.
    This command needs a display.
    """
    from kaos_env._viewer import HumanGame

    seating.require_display()
    policy_names = against or [_watch.CHAMPION]
    setup, start = seating.setup_and_position(
        game, players, settings, overrides, policy_names, position
    )
    configured_game, num_players = setup.game, setup.game.num_players
    seat = whole_number("--seat", seat, 0, num_players - 1)
    record = record and check_output(record, (".json",))
    clockwise: list[Policy | None] = [
        None,
        *seating.assign_seats(configured_game, policy_names, num_players - 1),
    ]
    policies = [clockwise[other - seat] for other in range(num_players)]
    adviser = load_policy(_watch.CHAMPION, configured_game)
    recorder = Recorder(configured_game, policies, resolve_seed(seed), start, adviser)
    try:
        HumanGame(recorder, seat, not untimed, partial(_hint, adviser, setup, seat)).run()
    finally:
        if record:
            recorder.replay().save(record)
    typer.echo(_watch.describe_outcome(recorder.replay()))


def _hint(adviser: Policy, setup: Setup, seat: int, observation: Observations, state: Any) -> str:
    """Return the champion's advice in one line, with rivals named by their seat numbers."""
    from kaos_env._viewer import with_seat_numbers

    line = _advice.advise(adviser, observation, setup, state=state, rollouts=_HINT_ROLLOUTS).hint()
    return with_seat_numbers(line, seat, setup.game.num_players)
