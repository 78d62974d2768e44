"""Helpers of `watch`, `play` and `advise`: the starting position and the seating."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kaos_env._core import Game
from kaos_env._play import Policy
from kaos_train import _watch
from kaos_train._config import Setup, as_start_position

from .from_options import policy_from_option, setup_from_options


def setup_and_position(
    game: str | None,
    players: int | None,
    settings: Path | None,
    overrides: Sequence[str] | None,
    policy_names: Sequence[str],
    position: Path | None,
) -> tuple[Setup, dict[str, Any] | None]:
    """Return the game and settings that the options select, and the validated position if any.

    If no option or policy specifies the game, the game is inferred from the position's keys.
    """
    start = as_start_position(position)
    fallback = _watch.infer_game(start)
    setup = setup_from_options(game, players, settings, overrides, policy_names, fallback, start)
    return setup, start.checked(setup.game) if start else None


def assign_seats(game: Game, policy_names: Sequence[str], num_seats: int) -> list[Policy]:
    """Load a policy for each seat, in order. The last name also fills the remaining seats."""
    return _watch.assign_seats(game, policy_names, num_seats, policy_from_option, "--players")
