"""The named bots of Kaos and Super Kaos. Their play is frozen once released."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from kaos_agents._roster import Bot
from kaos_agents.kaos._habits import HABITS, LUCK, play_habits
from kaos_env._checks import Model, Number, Whole
from kaos_env._engine import Compiled
from kaos_env._game import Game
from kaos_env._policy import Actions, Masks, Observations
from kaos_env.kaos._observation import LAYOUT
from kaos_env.kaos._terms import MOST_SQUARES, MOST_TICKS

Chance = Annotated[Number, Field(ge=0, le=1)]
Count = Annotated[Whole, Field(ge=1, le=8)]
Ticks = Annotated[Whole, Field(ge=0, le=MOST_TICKS)]
Worth = Annotated[Number, Field(ge=-20, le=20)]
Squares = Annotated[Whole, Field(ge=0, le=2 * MOST_SQUARES)]


class Calling(Model):
    favourite: Count = 3
    most: Count = 8
    answer: Chance = 1.0
    patience: Chance = 0.3
    repeat: Chance = 0.0
    whim: Chance = 0.0
    dump_count: Annotated[Whole, Field(ge=0, le=8)] = 1


class Building(Calling):
    build_from: Annotated[Whole, Field(ge=0, le=8)] = 2
    foresight: Worth = 4.0
    push_within: Squares = 0


class Wary(Building):
    stop_at: Ticks = 2


class Timing(Wary):
    dump_at: Ticks = 4


class Withholding(Timing):
    hoard: Worth = 3.0
    dump_count: Annotated[Whole, Field(ge=0, le=8)] = 0
    build_from: Annotated[Whole, Field(ge=0, le=8)] = 3
    stop_at: Ticks = 4
    dump_at: Ticks = MOST_TICKS


class HabitBot(Bot):
    """A bot whose parameters, with the `fixed` ones, are the habits that its kernel follows."""

    fixed: ClassVar[dict[str, float]] = {}
    play: ClassVar[Compiled] = staticmethod(play_habits)

    def __init__(self, game: Game, parameters: Any) -> None:
        super().__init__(game, parameters)
        self._habits = np.zeros(1, HABITS)
        for name, value in {**parameters.model_dump(), **self.fixed}.items():
            self._habits[name] = value

    def act(
        self, observation: Observations, action_mask: Masks, rng: np.random.Generator
    ) -> Actions:
        rows = LAYOUT.checked_rows(observation)
        actions = np.empty(len(rows), np.int64)
        type(self).play(rows, self._habits, rng.random((len(rows), LUCK)), actions)
        return actions


class Collector(HabitBot):
    """Collects picture cards only, and breaks up any bonus set that it is handed."""

    Parameters = Calling


class Gambler(HabitBot):
    """Builds a bonus set, and never dumps it."""

    Parameters = Building
    fixed: ClassVar[dict[str, float]] = {"builds_set": 1}


class Cautious(HabitBot):
    """Builds a bonus set only once it holds 4 picture cards."""

    Parameters = Wary
    fixed: ClassVar[dict[str, float]] = {"builds_set": 1, "dump_at": MOST_TICKS}


class Timed(HabitBot):
    """Builds a bonus set, and with under 4 picture cards dumps it when `dump_at` ticks are left."""

    Parameters: ClassVar[type[Timing]] = Timing
    fixed: ClassVar[dict[str, float]] = {"builds_set": 1}


class Miser(Timed):
    """Is the last to part with cards that its rivals want.

    Among its own kind a hunt seldom finds a picture card, so by default it never holds a set
    with fewer than 4.
    """

    Parameters = Withholding
