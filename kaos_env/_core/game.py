"""The interface that each game implements: settings, a record, kernels, and a position's parts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pydantic
from numpy.typing import NDArray

from kaos_env._base import BadValue, Number, Schema, View, Whole, brief

from .engine import Compiled, Records
from .layout import Layout

if TYPE_CHECKING:
    from kaos_env._visual import Artist, Controls, ViewOptions


MAX_CYCLES = 10**15
MAX_TURN_TEXT = 1650
Weight = Annotated[Number, pydantic.Field(ge=-1e6, le=1e6)]
_NOT_RULES = "max_cycles", "illegal_actions", "flat_observation", "render_mode", "render_seat"


def is_reward(setting: str) -> bool:
    return setting.endswith("_reward") or setting.startswith("shaping_")


def is_rule(setting: str) -> bool:
    """Whether a setting changes the game itself, and not only rewards, limits or interfaces."""
    return not is_reward(setting) and setting not in _NOT_RULES


class Settings(Schema):
    """A game extends these with its own, and gives `num_players` its default."""

    player_counts: ClassVar[range]
    """Those that the game takes with its default rules."""

    num_players: Whole
    max_cycles: Annotated[Whole, pydantic.Field(ge=1, le=MAX_CYCLES)] | None = None
    progress_reward: Weight = 0.0
    illegal_actions: Literal["replace", "raise"] = "replace"
    flat_observation: bool = False
    render_mode: Literal["ansi", "rgb_array", "human"] | None = None
    render_seat: Whole | None = None

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Format 1 pickled the settings themselves, and so lacks those that are newer."""
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        super().__setstate__({**state, "__dict__": defaults | state["__dict__"]})

    @pydantic.model_validator(mode="after")
    def _has_a_seat_for_each(self) -> Self:
        if self.num_players not in (counts := self.player_counts):
            takes = f"this game takes {counts[0]} to {counts[-1]}"
            raise BadValue(f"num_players is {brief(self.num_players)}: {takes}", ("num_players",))
        return self

    @pydantic.model_validator(mode="after")
    def _renders_for_a_seat(self) -> Self:
        if self.render_seat not in (None, *range(self.num_players)):
            seats = f"give a seat from 0 to {self.num_players - 1}, or None for a spectator's view"
            raise BadValue(f"render_seat is {brief(self.render_seat)}; {seats}", ("render_seat",))
        return self


class Kernels(NamedTuple):
    """A game's compiled entry points. Most wrap a template of the engine."""

    deal: Compiled
    """(games, rules)"""
    refresh: Compiled
    """(games, rules): recompute the fields that are derived from the position's parts."""
    resample: Compiled
    """(games, rules, rows, scratch)"""
    show: Compiled
    """(arrays, where)"""
    first_refused: Compiled
    """(games, actions, active)"""
    step: Compiled
    """(arrays, actions, active, work, thread), as `run_shared` calls it"""
    seat_states: Compiled | None = None
    """(games, rules, rules_of, indices, seats, out), with the rules of several batches in one
    array. None where an observation hides nothing, and so is the seat's state."""


@dataclass(frozen=True)
class Part:
    """One key of a position: integers from `low` to `high`, the first `shape` of a field."""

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
    seat_state_layout: ClassVar[Layout]
    """Of the whole truth from one seat, which the vector forms give to critics."""
    num_actions: ClassVar[int]
    """Action 0 is always the one that waits."""
    verbs: ClassVar[tuple[str, ...]]
    """The words with which an action in words can start."""
    nouns: ClassVar[str]
    """A pattern for what an action names besides numbers, such as the motifs."""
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
    """The distance to the finish, relative to that on the default board."""
    shaping: tuple[float, float] = (0.0, 1.0)
    """The weight of `potential` in the reward, and its discount."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.num_players = settings.num_players

    @property
    def max_cycles(self) -> int:
        return self.settings.max_cycles or self.default_max_cycles

    @property
    def hides_information(self) -> bool:
        """Whether a seat's observation tells less than the whole position."""
        return self.kernels.seat_states is not None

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

    def completed(self, position: Mapping[str, Any], one: Records) -> Mapping[str, Any]:
        """A user's position, with what it leaves open inside a part drawn for this new game."""
        return position

    @abstractmethod
    def check(self, games: Records) -> None:
        """Raise `ValueError` if a game is impossible, though each of its parts is in range."""

    @abstractmethod
    def decode(self, observation: NDArray[np.float32]) -> View:
        """One observation as named integers."""

    @abstractmethod
    def text(self, game: np.void) -> str:
        """The `ansi` view of a game."""

    @abstractmethod
    def describe_action(self, action: int, view: View | None) -> str:
        """An action in range, in words: as it is for the seat with this view, if one is given."""

    @abstractmethod
    def describe_observation(self, view: View) -> str:
        """A decoded observation in words."""

    @abstractmethod
    def describe_rules(self) -> str:
        """The rules under these settings, and how to write an action."""

    @abstractmethod
    def describe_turn(self, view: View) -> str:
        """What a deciding seat sees and may write, in at most `MAX_TURN_TEXT` characters."""

    @abstractmethod
    def parse_action(self, words: str, view: View | None) -> int:
        """The action that a sentence in lower case names. With a view, it must be legal."""

    def stall_detector(self) -> Callable[[np.void], str]:
        """Make a function to call with one game's record at its start and after each step.

        While the game is stalled, and a setting would help, it gives a notice; else "".
        """
        return lambda _: ""

    @abstractmethod
    def artist(self, options: "ViewOptions") -> "Artist[Any]":
        """Make the game's artist. Import it in the method, so that pygame is loaded only now."""

    @abstractmethod
    def controls(self, seat: int, timed: bool) -> "Controls":
        """Make the controls for a human player. Import them in the method too."""
