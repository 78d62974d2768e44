"""The named bots of Kaos and Super Kaos. Their play is frozen once released."""

from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from kaos_agents._core import Bot
from kaos_env._base import Number, Schema, Whole
from kaos_env._core import Compiled
from kaos_env._play import Actions, Masks, Observations
from kaos_env.kaos import LAYOUT, MAX_SQUARES, MAX_TICKS

from ._heuristic import NUM_UNIFORMS, PARAMS, play_heuristic

Probability = Annotated[Number, Field(ge=0, le=1)]
Count = Annotated[Whole, Field(ge=1, le=8)]
Ticks = Annotated[Whole, Field(ge=0, le=MAX_TICKS)]
CardValue = Annotated[Number, Field(ge=-20, le=20)]
Squares = Annotated[Whole, Field(ge=0, le=2 * MAX_SQUARES)]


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


class HeuristicBot(Bot):
    """A bot whose kernel reads the user's parameters, together with the class's `fixed` ones."""

    fixed: ClassVar[dict[str, float]] = {}
    play: ClassVar[Compiled] = staticmethod(play_heuristic)

    @cached_property
    def _params(self) -> NDArray[np.void]:
        params = np.zeros(1, PARAMS)
        for name, value in {**dict(self.parameters), **self.fixed}.items():
            params[name] = value
        return params

    def act(self, observation: Observations, action_mask: Masks, rng: Generator) -> Actions:
        rows = LAYOUT.checked_rows(observation)
        actions = np.empty(len(rows), np.int64)
        type(self).play(rows, self._params, rng.random((len(rows), NUM_UNIFORMS)), actions)
        return actions


class Collector(HeuristicBot):
    """Collects picture cards only, and breaks up any bonus set that it is handed."""

    Parameters = Calling


class Gambler(HeuristicBot):
    """Builds a bonus set, and never dumps it."""

    Parameters = Building
    fixed: ClassVar[dict[str, float]] = {"builds_set": 1}


class Cautious(HeuristicBot):
    """Builds a bonus set only once it holds 4 picture cards."""

    Parameters = Wary
    fixed: ClassVar[dict[str, float]] = {"builds_set": 1, "dump_at": MAX_TICKS}


class Timed(HeuristicBot):
    """Builds a bonus set, and with under 4 picture cards dumps it when `dump_at` ticks are left."""

    Parameters: ClassVar[type[Timing]] = Timing
    fixed: ClassVar[dict[str, float]] = {"builds_set": 1}


class Miser(Timed):
    """Is the last to part with cards that its rivals want.

    Among other misers a swap seldom brings a picture card, so by default it never holds a set
    with fewer than 4.
    """

    Parameters = Withholding
