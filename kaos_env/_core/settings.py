"""The settings that every game has."""

from typing import Annotated, ClassVar, Literal, Self

import pydantic

from kaos_env._base import BadValue, Number, Schema, Whole, brief

MAX_CYCLES = 10**15
Weight = Annotated[Number, pydantic.Field(ge=-1e6, le=1e6)]


class Settings(Schema):
    """A game extends these with its own, and gives `num_players` its default."""

    player_counts: ClassVar[range]

    num_players: Whole
    max_cycles: Annotated[Whole, pydantic.Field(ge=1, le=MAX_CYCLES)] | None = None
    progress_reward: Weight = 0.0
    illegal_actions: Literal["replace", "raise"] = "replace"
    flat_observation: bool = False
    render_mode: Literal["ansi", "rgb_array", "human"] | None = None
    render_seat: Whole | None = None

    @pydantic.field_validator("num_players")
    @classmethod
    def _has_a_seat_for_each(cls, count: int) -> int:
        if count not in cls.player_counts:
            raise ValueError(f"this game takes {cls.player_counts[0]} to {cls.player_counts[-1]}")
        return count

    @pydantic.model_validator(mode="after")
    def _renders_for_a_seat(self) -> Self:
        if self.render_seat not in (None, *range(self.num_players)):
            seats = f"give a seat from 0 to {self.num_players - 1}, or None for a spectator's view"
            raise BadValue(f"render_seat is {brief(self.render_seat)}; {seats}", ("render_seat",))
        return self
