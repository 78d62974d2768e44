"""The named bots of Kaos and Super Kaos. Their play is frozen once released."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from kaos_agents._core import Bot
from kaos_env._base import Number, Schema, Whole
from kaos_env._core import Compiled, Game, Records
from kaos_env._play import Actions, Indices, Masks, Observations, policy_name
from kaos_env.kaos import MAX_SQUARES, MAX_TICKS, RULEBOOK, Kaos, Variant

from ._heuristic import NUM_UNIFORMS, PARAMS, params_of, play_heuristic

Probability = Annotated[Number, Field(ge=0, le=1)]
Count = Annotated[Whole, Field(ge=1, le=8)]
Ticks = Annotated[Whole, Field(ge=0, le=MAX_TICKS)]
CardValue = Annotated[Number, Field(ge=-20, le=20)]
ANYWHERE = 2 * MAX_SQUARES
Squares = Annotated[Whole, Field(ge=0, le=ANYWHERE)]

_CLOCKS = "dump_at", "stop_at"


class Calling(Schema):
    favourite: Count = 3
    most: Count = 8
    answer: Probability = 1.0
    patience: Probability = 0.3
    repeat: Probability = 0.0
    whim: Probability = 0.0
    dump_count: Annotated[Whole, Field(ge=0, le=8)] = 1


class Building(Calling):
    build_from: Annotated[Whole, Field(ge=0, le=8)] = 2
    foresight: CardValue = 4.0
    push_within: Squares = 0


class Wary(Building):
    stop_at: Ticks = 2


class Timing(Wary):
    dump_at: Ticks = 4


class Withholding(Timing):
    hoard: CardValue = 3.0
    dump_count: Annotated[Whole, Field(ge=0, le=8)] = 0
    build_from: Annotated[Whole, Field(ge=0, le=8)] = 3
    stop_at: Ticks = 4
    dump_at: Ticks = MAX_TICKS


def _adapted(name: str, value: Any, variant: Variant) -> Any:
    """A parameter that suits the rulebook, for a variant. At 0, "always" and "never" stay so."""
    if name == "push_within" and variant.bonus_steps == 0:
        return ANYWHERE
    if name == "build_from" and value:
        return max(value + variant.bonus_from - RULEBOOK.bonus_from, 0)
    if name in _CLOCKS and value:
        return min(value + 2 * variant.sand_spread // 3, MAX_TICKS)
    return value


class KaosBot(Bot):
    """A bot that knows the rules of its game which an observation does not tell."""

    game_type = Kaos

    def __init__(self, game: Any, parameters: Any) -> None:
        """Parameters that were given stay as they are, and the others are adapted to the game."""
        self._defaults = {k: v for k, v in parameters if k not in parameters.model_fields_set}
        adapted = {k: _adapted(k, v, game.variant) for k, v in self._defaults.items()}
        super().__init__(game, parameters.model_copy(update=adapted))
        self._made_for = game.variant._asdict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"_made_for": {}} | state)  # format 1 knows only the rulebook
        if "_defaults" not in state:  # an older pickle does not say which parameters were given
            self._defaults = {
                key: value
                for key, value in self.Parameters()
                if _adapted(key, value, self._variant) == getattr(self.parameters, key)
                and key not in policy_name(self)
            }

    def refit(self, game: Game) -> None:
        """The names in the `training_pool` show adapted parameters, and so change too."""
        before = dict(self.parameters)
        given = before.keys() - self._defaults
        self.parameters = self.Parameters.model_construct(given, **before | self._defaults)
        super().refit(game)
        for key, value in self.parameters:
            self.name = policy_name(self).replace(f",{key}={before[key]}", f",{key}={value}")

    @cached_property
    def _variant(self) -> Variant:
        return RULEBOOK._replace(**self._made_for)


class HeuristicBot(KaosBot):
    """A bot whose kernel reads the user's parameters, together with the class's `fixed` ones."""

    fixed: ClassVar[dict[str, float]] = {}
    play: ClassVar[Compiled] = staticmethod(play_heuristic)

    @cached_property
    def _params(self) -> Records:
        return params_of(dict(self.parameters) | self.fixed | self._variant._asdict())

    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: Indices, rng: Generator
    ) -> Actions:
        bots = np.zeros(len(rows), np.intp)
        return _play(type(self).play, self._params, observations, rows, bots, rng)

    @property
    def squad_key(self) -> Compiled:
        return type(self).play

    @classmethod
    def squad(cls, bots: Sequence["HeuristicBot"]) -> Callable[..., Actions]:
        """One call for bots with this kernel, which a table makes in place of one for each."""
        params = np.concatenate([bot._params for bot in bots], dtype=PARAMS)  # noqa: SLF001
        return partial(_play, cls.play, params)


def _play(
    play: Compiled,
    params: Records,
    seen: Observations,
    rows: Indices,
    bots: Indices,
    rng: Generator,
) -> Actions:
    actions, uniforms = np.empty(len(rows), np.int64), rng.random((len(rows), NUM_UNIFORMS))
    play((seen, rows, params, bots, uniforms, actions))
    return actions


class Collector(HeuristicBot):
    """Collects picture cards only, and breaks up any bonus set that it is handed."""

    Parameters = Calling


class Gambler(HeuristicBot):
    """Builds a bonus set, and never dumps it."""

    Parameters = Building
    fixed: ClassVar[dict[str, float]] = {"builds_set": 1}


class Cautious(HeuristicBot):
    """Builds a bonus set only once it holds the picture cards for a bonus."""

    Parameters = Wary
    fixed: ClassVar[dict[str, float]] = {"builds_set": 1, "dump_at": MAX_TICKS}


class Timed(HeuristicBot):
    """Builds a bonus set, and dumps it at `dump_at` ticks left if it would bring the penalty."""

    Parameters: ClassVar[type[Timing]] = Timing
    fixed: ClassVar[dict[str, float]] = {"builds_set": 1}


class Miser(Timed):
    """Is the last to part with cards that its rivals want.

    Among other misers a swap seldom brings a picture card, so by default it never holds a set
    that would bring the penalty.
    """

    Parameters = Withholding
