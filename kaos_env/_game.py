"""What a game gives the shared code: settings, a record, kernels, and the parts of a position."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kaos_env._engine import Compiled, Games
from kaos_env._layout import Layout, View
from kaos_env._settings import Settings

if TYPE_CHECKING:
    from kaos_env._visual._artist import Artist, Cast
    from kaos_env._visual._controls import Controls


class Kernels(NamedTuple):
    """A game's compiled entry points. All but `refresh` wrap a template of the engine."""

    deal: Compiled
    """(games, rules)"""
    refresh: Compiled
    """(games, rules): work out the fields that follow from the position's parts."""
    show: Compiled
    """(arrays, where)"""
    first_refused: Compiled
    """(games, actions, active)"""
    step: Compiled
    """(arrays, actions, active, work, thread), as `run_shared` calls it"""


@dataclass(frozen=True)
class Part:
    """One key of a position: integers from `low` to `high`, in the leading corner of a field."""

    shape: tuple[int, ...]
    low: int
    high: int
    field: str | None = None
    """The record's field, where its name is not the key."""


class Game(ABC):
    """One game under one set of settings. It never changes; a game in progress is a record."""

    name: ClassVar[str]
    """With its version, as in `super_kaos_v0`."""
    title: ClassVar[str]
    settings_type: ClassVar[type[Settings]]
    layout: ClassVar[Layout]
    num_actions: ClassVar[int]
    """Action 0 is always the one that waits."""
    record: ClassVar[np.dtype[np.void]]
    kernels: ClassVar[Kernels]

    rules: Any
    """What the kernels need of the settings: arrays, or a plain tuple of them."""
    parts: Mapping[str, Part]
    """A whole position. Snapshots, `state()` and `state_dict()` are made from these."""
    default_max_cycles: int
    board_scale: float
    """The way to the finish, over that on the default board."""
    shaping: tuple[float, float] = (0.0, 1.0)
    """The weight of `potential` in the reward, and its discount."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.num_players = settings.num_players

    @property
    def max_cycles(self) -> int:
        return self.settings.max_cycles or self.default_max_cycles

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.settings,)

    @abstractmethod
    def check(self, games: Games) -> None:
        """Raise `ValueError` if a game is impossible, though each of its parts is in range."""

    @classmethod
    def decode(cls, observation: NDArray[np.float32]) -> View:
        """One observation as named integers."""
        return cls.layout.view(observation)

    @abstractmethod
    def text(self, game: np.void) -> str:
        """The `ansi` view of a game."""

    @classmethod
    @abstractmethod
    def describe_action(cls, action: int, view: View | None) -> str:
        """An action in range, in words: as it is for the seat with this view, if one is given."""

    @classmethod
    @abstractmethod
    def describe_observation(cls, view: View) -> str:
        """A decoded observation in words."""

    @abstractmethod
    def artist(self, cast: "Cast") -> "Artist[Any]":
        """What draws the game. Import it in the method, so that pygame is loaded only now."""

    @abstractmethod
    def controls(self, seat: int, timed: bool) -> "Controls":
        """What a person plays the game with. Import it in the method too."""
