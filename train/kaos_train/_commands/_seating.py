"""What `kaos watch` and `kaos play` share: who sits where, the window, and the last word."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from kaos_env._policy import Policy
from kaos_env._replay import Replay
from kaos_env._words import counted
from kaos_train._commands import _options as options
from kaos_train._commands._setup import load_policy
from kaos_train._setup import Setup, warn_of_mixed_runs
from kaos_train._tables import printable

GAME = "super_kaos"

SeedOption = Annotated[
    int | None, options.count_option("--seed", metavar="S", help="By default a new one.")
]
RecordOption = Annotated[
    Path | None, options.path_option("--record", "FILE.json", "Write the game down, for --replay.")
]


def seated(setup: Setup, names: Sequence[str], seats: int) -> list[Policy]:
    """A policy for each seat, in order. The last one named also takes the seats that are left."""
    if len(names) > seats:
        raise ValueError(
            f"{len(names)} policies are named for {counted(seats, 'seat')}; "
            "name fewer, or give more --players"
        )
    loaded = {name: load_policy(name, setup) for name in dict.fromkeys(names)}
    warn_of_mixed_runs(loaded.values())
    return [loaded[names[min(seat, len(names) - 1)]] for seat in range(seats)]


def require_display() -> None:
    from kaos_env._visual._window import has_display

    if not has_display():
        raise ValueError(
            "there is no display to open a window on; "
            "`kaos watch --gif game.gif` draws a game into a GIF without one"
        )


def summary(replay: Replay) -> str:
    winner, steps = replay.end["winner"], counted(len(replay.actions), "step")
    result = (
        "No one has won" if winner is None else f"Player {winner} ({replay.players[winner]}) won"
    )
    return printable(f"{result} after {steps}, with seed {replay.seed}.")
