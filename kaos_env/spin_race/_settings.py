"""The settings of the race."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import pydantic

from kaos_env._base import BadValue, Whole, brief, unknown
from kaos_env._core import Settings

from ._dish import Dish
from ._spin_table import PLAYER_COUNTS
from ._tallies import Tallies
from ._track import DEFAULT_TRACK, checked_track, farthest_square

_USUAL_HIGHEST_SCORE = 6


class RaceSettings(Settings):
    player_counts = PLAYER_COUNTS

    num_players: Whole = 4
    track: str = DEFAULT_TRACK
    dish: Dish | Tallies = Dish()
    physics: Literal["table", "live"] = "table"

    @property
    def highest_score(self) -> int:
        """The highest score, at least the usual 6: a tally may lack its toy's high scores."""
        return max(self.dish.highest_score, _USUAL_HIGHEST_SCORE)

    @pydantic.field_validator("track", mode="before")
    @classmethod
    def _is_a_track(cls, track: Any) -> str:
        return DEFAULT_TRACK if track is None else checked_track(track)

    @pydantic.field_validator("dish", mode="before")
    @classmethod
    def _is_values_or_tallies(cls, dish: Any) -> Dish | Tallies:
        if dish is None or isinstance(dish, Dish | Tallies):
            return dish or Dish()
        if not isinstance(dish, Mapping):
            raise ValueError("give a mapping of physical values, or {'scores': tallies}")
        for key in dish:
            if key != "scores" and key not in Dish.model_fields:
                raise BadValue(unknown("value", key, ["scores", *Dish.model_fields]), (key,))
            if key != "scores" and "scores" in dish:
                raise BadValue(f"scores replace the simulation, so leave out {brief(key)}", (key,))
        return Tallies.checked(dict(dish)) if "scores" in dish else Dish.checked(dict(dish))

    @pydantic.field_serializer("dish")
    def _what_differs(self, dish: Dish | Tallies) -> dict[str, Any]:
        return dish.model_dump(mode="json", exclude_defaults=True)

    @pydantic.model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.physics == "live" and isinstance(self.dish, Tallies):
            fault = "the dish gives tallies of scores, which cannot be simulated"
            advice = "use physics 'table', or give physical values"
            raise BadValue(f"physics is 'live', but {fault}; {advice}", ("physics",))
        farthest = farthest_square(self.track, self.highest_score)
        if farthest <= len(self.track):
            fault = f"no score up to {self.highest_score} takes a pawn past square {farthest}"
            raise BadValue(f"track: {fault}, so no one can win", ("track",))
        return self
