"""What a game gives the shared code: settings, a record, kernels, and the parts of a position."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View

from .engine import Compiled, Records
from .layout import Layout
from .settings import Settings

if TYPE_CHECKING:
    from kaos_env._visual import Artist, Controls, ViewOptions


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
    """A game with its checked settings: the one immutable value that `make_game` returns.

    A game in progress is not this, but a record of the dtype `record`.
    """

    name: ClassVar[str]
    """With its version, as in `super_kaos_v0`."""
    title: ClassVar[str]
    settings_type: ClassVar[type[Settings]]
    layout: ClassVar[Layout]
    num_actions: ClassVar[int]
    """Action 0 is always the one that waits."""
    record: ClassVar[np.dtype[np.void]]
    kernels: ClassVar[Kernels]
    drawn_fields: ClassVar[tuple[str, ...]] = ()
    """Fields of the record that only pictures read. A pickle has them beside `state_dict()`."""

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

    def dump_settings(self) -> dict[str, Any]:
        """Every setting, ready for JSON."""
        return self.settings.model_dump(mode="json")

    def given_settings(self) -> dict[str, Any]:
        """The settings that were not left to their defaults, ready for JSON."""
        return self.settings.model_dump(mode="json", exclude_unset=True)

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """The same game with some settings changed. Raises `BadValue` if they do not fit."""
        return type(self)(self.settings.checked({**self.given_settings(), **changes}))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Game) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[object, ...]:
        return self.name, *self.settings

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {"settings": self.given_settings()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, self.settings_type.checked(state["settings"]))

    @abstractmethod
    def check(self, games: Records) -> None:
        """Raise `ValueError` if a game is impossible, though each of its parts is in range."""

    @staticmethod
    @abstractmethod
    def decode(observation: NDArray[np.float32]) -> View:
        """One observation as named integers."""

    @abstractmethod
    def text(self, game: np.void) -> str:
        """The `ansi` view of a game."""

    @staticmethod
    @abstractmethod
    def describe_action(action: int, view: View | None) -> str:
        """An action in range, in words: as it is for the seat with this view, if one is given."""

    @staticmethod
    @abstractmethod
    def describe_observation(view: View) -> str:
        """A decoded observation in words."""

    @abstractmethod
    def artist(self, options: "ViewOptions") -> "Artist[Any]":
        """What draws the game. Import it in the method, so that pygame is loaded only now."""

    @abstractmethod
    def controls(self, seat: int, timed: bool) -> "Controls":
        """What a person plays the game with. Import it in the method too."""
