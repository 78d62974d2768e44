"""What `watch`, `play` and `advise` share: the start, who sits where, the window, the summary."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kaos_env._base import counted
from kaos_env._core import GAMES, Game, default_game
from kaos_env._play import Policy, Replay
from kaos_train._config import Setup, as_start
from kaos_train._reports import printable, warn_of_mixed_runs

from .choosing import choose_game, policy_from_option

GAME = "super_kaos"
CHAMPION = "champion_v1"


def setup_and_position(
    game: str | None,
    players: int | None,
    settings: Path | None,
    overrides: Sequence[str] | None,
    names: Sequence[str],
    position: Path | None,
) -> tuple[Setup, dict[str, Any] | None]:
    """The game that the options ask for, and the checked position if they name one.

    Where nothing else names the game, the position's keys do.
    """
    start = as_start(position)
    keys = {*start.position} - {"winner"} if start else set()
    likely = next(
        (name for name in (GAME, *GAMES) if keys <= default_game(name).parts.keys()), GAME
    )
    chosen = choose_game(game, players, settings, overrides, names, likely, start)
    return chosen, start.checked(chosen.game) if start else None


def seated(game: Game, names: Sequence[str], seats: int) -> list[Policy]:
    """A policy for each seat, in order. The last one named also takes the seats that are left."""
    if len(names) > seats:
        raise ValueError(
            f"{len(names)} policies are named for {counted(seats, 'seat')}; "
            "name fewer, or give more --players"
        )
    loaded = {name: policy_from_option(name, game) for name in dict.fromkeys(names)}
    warn_of_mixed_runs(loaded.values())
    return [loaded[names[min(seat, len(names) - 1)]] for seat in range(seats)]


def require_display() -> None:
    from kaos_env._visual import has_display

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
    line = printable(f"{result} after {steps}, with seed {replay.seed}.")
    return f"{line}\n{replay.last_stall()}".strip()
