"""The settings of Kaos and Super Kaos."""

from typing import Annotated, Any, Literal, Self

import pydantic

from kaos_env._base import BadValue, Number, Whole, brief, counted, unknown
from kaos_env._core import Settings, Weight

from ._cards import (
    MAX_LANES,
    MAX_PICTURE_CARDS,
    MAX_SQUARES,
    MAX_STEPS,
    MAX_TICKS,
    MOTIFS,
    REDEALS,
    RULEBOOK,
)

_FIRST_LANE = (0, 1, 7, 2, 6, 3, 5, 4) * 2
DEFAULT_BOARD = tuple(tuple(MOTIFS[(m + lane) % 8] for m in _FIRST_LANE) for lane in range(8))
BONUS_SETTINGS = "bonus_steps", "push_steps", "penalty_steps", "bonus_from"
_FEWEST_IN_SUPER_KAOS = 3
"""With fewer players the deck has no three alike."""

Steps = Annotated[Whole, pydantic.Field(ge=0, le=MAX_STEPS)]


class KaosSettings(Settings):
    player_counts = range(2, 9)

    num_players: Whole = 6
    card_reward: Weight = 0.0
    shaping_gamma: Annotated[Number, pydantic.Field(ge=0, le=1)] = 0.99
    ticks_per_round: Annotated[Whole, pydantic.Field(ge=1, le=MAX_TICKS)] = 15
    board: tuple[tuple[str, ...], ...] = DEFAULT_BOARD
    sand_spread: Whole = 0
    redeal: Literal["never", "when_stuck", "each_round"] = "never"

    @pydantic.model_validator(mode="before")
    @classmethod
    def _has_bonus_rules_to_set(cls, values: Any) -> Any:
        for key in BONUS_SETTINGS:
            if isinstance(values, dict) and key in values and key not in cls.model_fields:
                raise BadValue(f"{key} is a setting of Super Kaos; Kaos has no bonus sets", (key,))
        return values

    @pydantic.field_validator("redeal", mode="before")
    @classmethod
    def _in_any_spelling(cls, redeal: Any) -> Any:
        return _tidied(redeal) if _tidied(redeal) in REDEALS else redeal

    @pydantic.field_validator("board", mode="before")
    @classmethod
    def _is_lanes_of_motifs(cls, board: Any) -> tuple[tuple[str, ...], ...]:
        if board is None:
            return DEFAULT_BOARD
        if not isinstance(board, list | tuple):
            raise ValueError("give a list of lanes, each a list of motif names")
        if len(board) > MAX_LANES:
            raise BadValue(f"it has {len(board)} lanes; the limit is {MAX_LANES}")
        lanes = tuple(_lane(number, lane) for number, lane in enumerate(board))
        for number, lane in enumerate(lanes):
            if len(lane) != len(lanes[0]):
                fault = f"lane {number} has {len(lane)} squares and lane 0 has {len(lanes[0])}"
                raise BadValue(f"{fault}; all lanes need one length", (number,))
        return lanes

    @pydantic.model_validator(mode="after")
    def _fit_together(self) -> Self:
        if len(self.board) < self.num_players:
            fault = f"board has {len(self.board)} lanes; {self.num_players} players need one each"
            raise BadValue(fault, ("board",))
        ticks = self.ticks_per_round
        if not 0 <= self.sand_spread < ticks:
            fault = f"sand_spread is {brief(self.sand_spread)}, and ticks_per_round is {ticks}"
            advice = f"a round has at least one tick, so give a spread from 0 to {ticks - 1}"
            raise BadValue(f"{fault}; {advice}", ("sand_spread",))
        return self


class SuperKaosSettings(KaosSettings):
    player_counts = range(4, 9)

    bonus_steps: Steps = RULEBOOK.bonus_steps
    push_steps: Steps = RULEBOOK.push_steps
    penalty_steps: Steps = RULEBOOK.penalty_steps
    bonus_from: Annotated[Whole, pydantic.Field(ge=1, le=MAX_PICTURE_CARDS)] = RULEBOOK.bonus_from

    @pydantic.model_validator(mode="after")
    def _has_a_seat_for_each(self) -> Self:
        fewest, most = max(_FEWEST_IN_SUPER_KAOS, self.bonus_from), self.player_counts[-1]
        if not fewest <= self.num_players <= most:
            fault = f"num_players is {brief(self.num_players)}: this game takes {fewest} to {most}"
            if 1 < self.num_players < fewest:
                fault += (
                    ". The deck has one card of each motif for each player, a set is 3 alike, "
                    f"and a bonus needs {counted(self.bonus_from, 'picture card')} (bonus_from)"
                )
            raise BadValue(fault, ("num_players",))
        return self


def _lane(number: int, lane: object) -> tuple[str, ...]:
    if not isinstance(lane, list | tuple):
        raise BadValue(f"lane {number} is {brief(lane)}; give a list of motif names", (number,))
    if not 2 <= len(lane) <= MAX_SQUARES:
        raise BadValue(f"lane {number} has {len(lane)} squares; give 2 to {MAX_SQUARES}", (number,))
    names = tuple(map(_tidied, lane))
    for square, name in enumerate(names):
        if name not in MOTIFS:
            fault = unknown("motif", lane[square], MOTIFS)
            raise BadValue(f"lane {number}, square {square}: {fault}", (number, square))
    return names


def _tidied(name: object) -> str:
    """`Baby bottle` and `baby-bottle` are `baby_bottle`."""
    return "_".join(name.lower().replace("-", " ").split()) if isinstance(name, str) else ""
