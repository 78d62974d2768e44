"""What is played at a live table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kaos_env._play import Policy
from kaos_train._config import Setup


@dataclass(frozen=True)
class TableConfig:
    """The game, the players and the options of a live table.

    Attributes:
        setup: The game and its settings.
        policies: The policy in each seat, or None for a person.
        replay_path: The first name to try for a replay, or a folder for files named by the time.
        seed: The seed of the first game, or None for a secret one. Later seeds are always secret.
        position: The position that every game starts from.
        timed: Whether the hourglass runs in real time.
        hints: Whether people may ask for hints.
        notes: Sentences that the page shows after the rules.
        speed: How many times faster than normal all clocks and rate limits run, for measurements.
    """

    setup: Setup
    policies: Sequence[Policy | None]
    replay_path: Path
    seed: int | None = None
    position: dict[str, Any] | None = None
    timed: bool = True
    hints: bool = True
    notes: Sequence[str] = ()
    speed: float = 1.0
