"""The `Game` base class, which each game implements, and the types of its members.

A game in progress is stored as one *record* of a NumPy structured array. Each key of a position,
such as `progress`, is called a *part* of the position.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pydantic
from numpy.typing import NDArray

from kaos_env._base import BadValue, Number, Schema, View, WholeNumber, short_repr

from .engine import OPTIONS, Compiled, Records
from .layout import Layout
from .narration import Narrator
from .selection import Selection

if TYPE_CHECKING:
    from kaos_env._visual import Artist, ViewOptions


MAX_CYCLES = 10**15
MAX_TURN_TEXT = 1650
"""The maximum length of the text that `Game.describe_turn` returns, in characters."""
Weight = Annotated[Number, pydantic.Field(ge=-1e6, le=1e6)]
"""The field type of a reward weight."""
_NON_RULE_SETTINGS = (
    "max_cycles",
    "illegal_actions",
    "flat_observation",
    "render_mode",
    "render_seat",
)


def is_reward_weight(setting: str) -> bool:
    """Return whether a setting is the weight of a shaping reward, such as `progress_reward`."""
    return setting.endswith("_reward")


def is_reward(setting: str) -> bool:
    """Return whether a setting configures reward shaping."""
    return is_reward_weight(setting) or setting.startswith("shaping_")


def is_rule(setting: str) -> bool:
    """Return whether a setting changes the rules, rather than rewards, limits or the interface."""
    return not is_reward(setting) and setting not in _NON_RULE_SETTINGS


class Settings(Schema):
    """The settings that all games have.

    Each game subclasses this to add its own settings and to give `num_players` a default.
    """

    player_counts: ClassVar[range]
    """The player counts that the game supports with its default rules."""

    num_players: WholeNumber
    max_cycles: Annotated[WholeNumber, pydantic.Field(ge=1, le=MAX_CYCLES)] | None = None
    progress_reward: Weight = 0.0
    illegal_actions: Literal["replace", "raise"] = "replace"
    flat_observation: bool = False
    render_mode: Literal["ansi", "rgb_array", "human"] | None = None
    render_seat: WholeNumber | None = None

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Load settings from a format 1 pickle, using defaults for settings that it lacks."""
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        super().__setstate__({**state, "__dict__": defaults | state["__dict__"]})

    @pydantic.model_validator(mode="after")
    def _check_num_players(self) -> Self:
        if self.num_players not in (counts := self.player_counts):
            allowed = f"this game takes {counts[0]} to {counts[-1]}"
            raise BadValue(
                f"num_players is {short_repr(self.num_players)}: {allowed}", ("num_players",)
            )
        return self

    @pydantic.model_validator(mode="after")
    def _check_render_seat(self) -> Self:
        if self.render_seat not in (None, *range(self.num_players)):
            advice = f"give a seat from 0 to {self.num_players - 1}, or None for a spectator's view"
            raise BadValue(
                f"render_seat is {short_repr(self.render_seat)}; {advice}", ("render_seat",)
            )
        return self


class Kernels(NamedTuple):
    """A game's compiled functions, which Python calls. Most of them call a loop in `engine.py`.

    The description of each kernel starts with its arguments. `games` is an array of records.
    """

    deal: Compiled
    """`(games, rules)`: start a new game in each record."""
    update_derived: Compiled
    """`(games, rules)`: recompute the record fields that are derived from the position's parts."""
    resample: Compiled
    """`(games, rules, observations, scratch)`: sample positions that match the observations."""
    observe: Compiled
    """`(arrays, where)`: clear the selected games' results, and write their observations."""
    first_illegal_action: Compiled
    """`(games, actions, active)`: return the flat index of the first illegal action, or -1."""
    step: Compiled
    """`(arrays, actions, active, span)`: step the games. `run_in_threads` calls this."""
    seat_states: Compiled | None = None
    """`(games, rules, rules_of, indices, seats, out, span)`: write global states for a critic.

    `out[i]` receives the state of game `indices[i]` as seen from seat `seats[i]`. The games may
    come from batches with different rules, so game g uses `rules[rules_of[g]]`. The kernel is None
    if observations hide nothing, because the observation is then the state.
    """
    added_fields: Compiled | None = None
    """Write the observation fields that version 0 lacks. The arguments are those of `seat_states`.

    All versions of a game have the same records, so any batch can serve a policy of any version.
    """


@dataclass(frozen=True)
class Part:
    """The specification of one key of a position: an integer array with values in [low, high].

    The values are stored in a field of the game record. That field may be larger than `shape`, for
    example because it has room for `MAX_SEATS` seats. Only its leading entries are then used.
    """

    shape: tuple[int, ...]
    low: int
    high: int
    field: str | None = None
    """The name of the record field, if it differs from the position key."""


class Game(ABC):
    """An immutable description of a game and its validated settings, returned by `make_game`.

    A `Game` does not store a game in progress. Each game in progress is a NumPy record, whose dtype
    is the attribute `record`.
    """

    name: ClassVar[str]
    """The versioned name, such as `super_kaos_v0`."""
    versions: ClassVar[tuple[str, ...]]
    """The names of all the versions of this game, in order.

    The versions have the same rules, actions and records. A later version only appends fields to
    the observation.
    """
    title: ClassVar[str]
    """The name to display, such as `Super Kaos`."""
    settings_type: ClassVar[type[Settings]]
    layout: ClassVar[Layout]
    seat_state_layout: ClassVar[Layout]
    """The layout of a centralised critic's input: the global state, relative to one seat."""
    num_actions: ClassVar[int]
    """The size of the action space. In every game, action 0 means waiting."""
    verbs: ClassVar[tuple[str, ...]]
    """The words that can start an action written as text, such as `offer` or `spin`."""
    nouns: ClassVar[str]
    """A regular expression for the words that specify an action, such as `teddy` or `gentle`."""
    record: ClassVar[np.dtype[np.void]]
    """The structured dtype that stores one game in progress."""
    kernels: ClassVar[Kernels]
    render_only_fields: ClassVar[tuple[str, ...]] = ()
    """The record fields that only rendering reads. Pickles store them; `state_dict()` does not."""

    rules: Any
    """The settings in the form that kernels read: an array, or a plain tuple of arrays."""
    parts: Mapping[str, Part]
    """The parts of a position, by key. They define `snapshot()`, `state()` and `state_dict()`."""
    default_max_cycles: int
    board_scale: float
    """The distance to the finish, divided by that distance on the default board."""
    shaping: tuple[float, float] = (0.0, 1.0)
    """The weight and the discount factor of the potential-based shaping reward."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.num_players = settings.num_players

    @property
    def max_cycles(self) -> int:
        return self.settings.max_cycles or self.default_max_cycles

    @property
    def version(self) -> int:
        return self.versions.index(self.name)

    @property
    def hides_information(self) -> bool:
        """Whether a seat's observation leaves out part of the position."""
        return self.kernels.seat_states is not None

    @property
    def observed_setting_names(self) -> list[str]:
        """The settings that an observation states, each in a field of the same name."""
        return [name for name in self.layout.fields if name in self.settings_type.model_fields]

    def engine_options(self, autoreset: bool) -> Records:
        """Return a new array with the one `OPTIONS` record that the step kernel reads."""
        options = self.max_cycles, self.settings.progress_reward, *self.shaping, autoreset
        return np.array([options], OPTIONS)

    def observed_settings(self, observation: NDArray[np.float32]) -> dict[str, Any]:
        """Return the values of `observed_setting_names` in one observation."""
        return {n: int(self.layout.integers(observation, n)) for n in self.observed_setting_names}

    def dump_settings(self) -> dict[str, Any]:
        """Return all settings as a JSON-serialisable dict."""
        return self.settings.model_dump(mode="json")

    def explicit_settings(self) -> dict[str, Any]:
        """Return the explicitly given settings as a JSON-serialisable dict."""
        return self.settings.model_dump(mode="json", exclude_unset=True)

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """Return this game with some settings changed. Raise `BadValue` if they are invalid."""
        return type(self)(self.settings.checked({**self.explicit_settings(), **changes}))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Game) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[object, ...]:
        return self.name, *self.settings

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {"settings": self.explicit_settings()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, self.settings_type.checked(state["settings"]))

    def complete_position(self, position: Mapping[str, Any], record: Records) -> Mapping[str, Any]:
        """Return a user's position with its unspecified entries filled in at random.

        An example is a hand given as None. `record` is a one-element array that contains the newly
        dealt game to which the position will be written.
        """
        return position

    @abstractmethod
    def check(self, games: Records) -> None:
        """Raise `ValueError` if any of the game records is an impossible position.

        The caller has already checked that each part is within its range.
        """

    @abstractmethod
    def decode(self, observation: NDArray[np.float32]) -> View:
        """Convert one observation to a `View` of named integers."""

    @abstractmethod
    def decode_rows(self, observations: NDArray[np.float32]) -> View:
        """Do what `decode` does for observations `[n, size]`. Each field is an array of n rows.

        The fields with an entry for each rival are as long as the largest of the games needs.
        """

    @abstractmethod
    def text(self, game: np.void) -> str:
        """Return the spectator's `ansi` rendering of `game`, which is one game record."""

    @abstractmethod
    def describe_action(self, action: int, view: View | None) -> str:
        """Describe an action, which must be in range.

        If `view` is given, describe what the action means for the seat with that observation.
        """

    @abstractmethod
    def describe_observation(self, view: View) -> str:
        """Describe a decoded observation as text."""

    @abstractmethod
    def describe_rules(self) -> str:
        """Describe the rules under these settings, and how to write an action as text."""

    @abstractmethod
    def describe_turn(self, view: View) -> str:
        """Describe what a deciding seat sees and which actions it may write.

        The text has at most `MAX_TURN_TEXT` characters.
        """

    @abstractmethod
    def parse_action(self, text: str, view: View | None, /) -> int:
        """Return the action that a lower-case sentence names, or raise `ValueError`.

        If `view` is given, the action must also be legal for the seat with that observation.
        """

    def stall_detector(self) -> Callable[[np.void], str]:
        """Return a function that detects when a game has stalled.

        Call the function with one game's record, at the start and after each step. It normally
        returns an empty string. During a stall that a different setting would prevent, it returns
        a notice for the user.
        """
        return lambda _: ""

    @abstractmethod
    def artist(self, options: "ViewOptions") -> "Artist[Any]":
        """Create the `Artist` that draws this game.

        Import the artist's class inside this method, so that pygame is loaded only when needed.
        """

    @abstractmethod
    def narrator(self, viewer: int | None) -> Narrator[Any]:
        """Create the `Narrator` that tells one game to a seat, or with None to a spectator."""

    @abstractmethod
    def selection(self, seat: int) -> Selection:
        """Create the `Selection` with which a person plays `seat`."""

    def house_rules(self) -> dict[str, Any]:
        """Return the changes to the settings that make a better game for people."""
        return {}
