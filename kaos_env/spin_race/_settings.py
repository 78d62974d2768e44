"""The settings of the race."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import pydantic

from kaos_env._base import BadValue, WholeNumber, short_repr, unknown_name_message
from kaos_env._core import Settings

from ._dish import Dish
from ._dish_table import PLAYER_COUNTS
from ._tallies import Tallies
from ._track import DEFAULT_TRACK, checked_track, farthest_square

_DEFAULT_HIGHEST_SCORE = 6


class RaceSettings(Settings):
    """The race's settings. `dish` is either physical parameters or counts of observed scores."""

    player_counts = PLAYER_COUNTS

    num_players: WholeNumber = 4
    track: str = DEFAULT_TRACK
    dish: Dish | Tallies = Dish()
    physics: Literal["table", "live"] = "table"

    @property
    def highest_score(self) -> int:
        """The highest possible score.

        It is at least 6, the default dish's highest score, even if this dish's scores are all
        lower. The reason is that a user who counts the scores of a real toy may simply not have
        seen a high score.
        """
        return max(self.dish.highest_score, _DEFAULT_HIGHEST_SCORE)

    @pydantic.field_validator("track", mode="before")
    @classmethod
    def _check_track(cls, track: Any) -> str:
        return DEFAULT_TRACK if track is None else checked_track(track)

    @pydantic.field_validator("dish", mode="before")
    @classmethod
    def _parse_dish(cls, dish: Any) -> Dish | Tallies:
        if dish is None or isinstance(dish, Dish | Tallies):
            return dish or Dish()
        if not isinstance(dish, Mapping):
            raise ValueError("give a mapping of physical parameters, or {'scores': counts}")
        for key in dish:
            if key != "scores" and key not in Dish.model_fields:
                raise BadValue(
                    unknown_name_message("setting", key, ["scores", *Dish.model_fields]), (key,)
                )
            if key != "scores" and "scores" in dish:
                raise BadValue(
                    f"a dish with 'scores' is not simulated, so leave out {short_repr(key)}", (key,)
                )
        return Tallies.checked(dict(dish)) if "scores" in dish else Dish.checked(dict(dish))

    @pydantic.field_serializer("dish")
    def _dump_non_default_values(self, dish: Dish | Tallies) -> dict[str, Any]:
        return dish.model_dump(mode="json", exclude_defaults=True)

    @pydantic.model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.physics == "live" and isinstance(self.dish, Tallies):
            problem = "the dish is given as counts of scores, which cannot be simulated"
            advice = "use physics 'table', or give the dish's physical parameters"
            raise BadValue(f"physics is 'live', but {problem}; {advice}", ("physics",))
        farthest = farthest_square(self.track, self.highest_score)
        if farthest <= len(self.track):
            problem = f"no score up to {self.highest_score} takes a pawn past square {farthest}"
            raise BadValue(f"track: {problem}, so no one can win", ("track",))
        return self
