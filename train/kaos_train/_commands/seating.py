"""What `watch`, `play` and `advise` share: the start, who sits where, and the window."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kaos_env._core import Game
from kaos_env._play import Policy
from kaos_train import _watch
from kaos_train._config import Setup, as_start

from .choosing import choose_game, policy_from_option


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
    likely = _watch.likely_game(start)
    chosen = choose_game(game, players, settings, overrides, names, likely, start)
    return chosen, start.checked(chosen.game) if start else None


def seated(game: Game, names: Sequence[str], seats: int) -> list[Policy]:
    """A policy for each seat, in order. The last one named also takes the seats that are left."""
    return _watch.seated(game, names, seats, policy_from_option, "more --players")


def require_display() -> None:
    from kaos_env._visual import has_display

    if not has_display():
        raise ValueError(
            "there is no display to open a window on; "
            "`kaos watch --gif game.gif` and `kaos watch --html game.html` need none"
        )
