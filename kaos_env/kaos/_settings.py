"""The settings of Kaos and Super Kaos."""

from typing import Annotated, Any, Self

import pydantic

from kaos_env._base import BadValue, Number, Whole, brief, unknown
from kaos_env._core import Settings, Weight

from ._cards import MAX_LANES, MAX_SQUARES, MAX_TICKS, MOTIFS

_FIRST_LANE = (0, 1, 7, 2, 6, 3, 5, 4) * 2
DEFAULT_BOARD = tuple(tuple(MOTIFS[(m + lane) % 8] for m in _FIRST_LANE) for lane in range(8))


class KaosSettings(Settings):
    player_counts = range(2, 9)

    num_players: Whole = 6
    card_reward: Weight = 0.0
    shaping_gamma: Annotated[Number, pydantic.Field(ge=0, le=1)] = 0.99
    ticks_per_round: Annotated[Whole, pydantic.Field(ge=1, le=MAX_TICKS)] = 15
    board: tuple[tuple[str, ...], ...] = DEFAULT_BOARD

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
    def _has_a_lane_for_each(self) -> Self:
        if len(self.board) < self.num_players:
            fault = f"board has {len(self.board)} lanes; {self.num_players} players need one each"
            raise BadValue(fault, ("board",))
        return self


class SuperKaosSettings(KaosSettings):
    player_counts = range(4, 9)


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
