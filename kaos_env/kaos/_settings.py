"""The settings of Kaos and Super Kaos."""

from typing import Annotated, Any, Literal, Self

import pydantic

from kaos_env._base import (
    BadValue,
    Number,
    WholeNumber,
    format_count,
    short_repr,
    unknown_name_message,
)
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
"""The motifs on lane 0 of the default board. Lane i adds i to each of them, modulo 8."""
DEFAULT_BOARD = tuple(tuple(MOTIFS[(m + lane) % 8] for m in _FIRST_LANE) for lane in range(8))
BONUS_SETTINGS = "bonus_steps", "push_steps", "penalty_steps", "bonus_from"
_MIN_SUPER_KAOS_PLAYERS = 3
"""With fewer players, the deck has fewer than three cards of each motif, so no bonus set exists."""

Steps = Annotated[WholeNumber, pydantic.Field(ge=0, le=MAX_STEPS)]


class KaosSettings(Settings):
    """The settings of Kaos. `Settings` defines those that all games share.

    Attributes:
        num_players: Number of players.
        card_reward: Weight of a shaping reward for collecting useful cards.
        shaping_gamma: Discount factor of that shaping reward.
        ticks_per_round: Number of trading ticks in a round.
        board: The lanes. Each lane lists the motif names of its squares, from the start to the
            ring.
        sand_spread: The largest number of ticks by which a round may end early.
        redeal: When all cards are dealt again: `never`, `when_stuck` (after a reveal at which no
            pawn moved forward) or `each_round`.
    """

    player_counts = range(2, 9)

    num_players: WholeNumber = 6
    card_reward: Weight = 0.0
    shaping_gamma: Annotated[Number, pydantic.Field(ge=0, le=1)] = 0.99
    ticks_per_round: Annotated[WholeNumber, pydantic.Field(ge=1, le=MAX_TICKS)] = 15
    board: tuple[tuple[str, ...], ...] = DEFAULT_BOARD
    sand_spread: WholeNumber = 0
    redeal: Literal["never", "when_stuck", "each_round"] = "never"

    @pydantic.model_validator(mode="before")
    @classmethod
    def _reject_unsupported_bonus_settings(cls, values: Any) -> Any:
        for key in BONUS_SETTINGS:
            if isinstance(values, dict) and key in values and key not in cls.model_fields:
                message = f"{key} is a setting of Super Kaos only, because Kaos has no bonus sets"
                raise BadValue(message, (key,))
        return values

    @pydantic.field_validator("redeal", mode="before")
    @classmethod
    def _normalise_redeal(cls, redeal: Any) -> Any:
        return _normalise_name(redeal) if _normalise_name(redeal) in REDEALS else redeal

    @pydantic.field_validator("board", mode="before")
    @classmethod
    def _parse_board(cls, board: Any) -> tuple[tuple[str, ...], ...]:
        if board is None:
            return DEFAULT_BOARD
        if not isinstance(board, list | tuple):
            raise ValueError("it must be a list of lanes, each of which is a list of motif names")
        if len(board) > MAX_LANES:
            raise BadValue(f"there must be at most {MAX_LANES} lanes; got {len(board)}")
        lanes = tuple(_parse_lane(number, lane) for number, lane in enumerate(board))
        for number, lane in enumerate(lanes):
            if len(lane) != len(lanes[0]):
                problem = f"lane {number} has {len(lane)} squares and lane 0 has {len(lanes[0])}"
                raise BadValue(f"{problem}; all lanes must have the same length", (number,))
        return lanes

    @pydantic.model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if len(self.board) < self.num_players:
            raise BadValue(
                f"board must have a lane for each of the {self.num_players} players; "
                f"got {len(self.board)} lanes",
                ("board",),
            )
        ticks = self.ticks_per_round
        if not 0 <= self.sand_spread < ticks:
            raise BadValue(
                f"sand_spread must be from 0 to {ticks - 1}, because ticks_per_round is {ticks} "
                f"and a round lasts at least one tick; got {short_repr(self.sand_spread)}",
                ("sand_spread",),
            )
        return self


class SuperKaosSettings(KaosSettings):
    """The settings of Super Kaos, which adds the bonus rules to those of Kaos.

    Attributes:
        bonus_steps: Extra squares that a player moves by taking the bonus.
        push_steps: Squares that a pushed rival moves back.
        penalty_steps: Squares that a player moves back as the penalty.
        bonus_from: The fewest picture cards with which a bonus set earns the bonus. With the
            default of 4, a bonus set with 1 to 3 picture cards gets the penalty.
    """

    player_counts = range(4, 9)

    bonus_steps: Steps = RULEBOOK.bonus_steps
    push_steps: Steps = RULEBOOK.push_steps
    penalty_steps: Steps = RULEBOOK.penalty_steps
    bonus_from: Annotated[WholeNumber, pydantic.Field(ge=1, le=MAX_PICTURE_CARDS)] = (
        RULEBOOK.bonus_from
    )

    @pydantic.model_validator(mode="after")
    def _check_num_players(self) -> Self:
        """Check `num_players`. Unlike in the base class, the minimum depends on `bonus_from`."""
        min_players, max_players = (
            max(_MIN_SUPER_KAOS_PLAYERS, self.bonus_from),
            self.player_counts[-1],
        )
        if not min_players <= self.num_players <= max_players:
            problem = (
                f"num_players is {short_repr(self.num_players)}: "
                f"this game takes {min_players} to {max_players}"
            )
            if 1 < self.num_players < min_players:
                problem += (
                    ". With N players, the deck has only N cards of each motif. A bonus set needs "
                    "3 cards of one motif, and the bonus needs "
                    f"{format_count(self.bonus_from, 'picture card')} (bonus_from)"
                )
            raise BadValue(problem, ("num_players",))
        return self


def _parse_lane(number: int, lane: object) -> tuple[str, ...]:
    """Validate one lane of the `board` setting, and return its normalised motif names."""
    if not isinstance(lane, list | tuple):
        raise BadValue(
            f"lane {number} must be a list of motif names; got {short_repr(lane)}", (number,)
        )
    if not 2 <= len(lane) <= MAX_SQUARES:
        raise BadValue(
            f"lane {number} must have 2 to {MAX_SQUARES} squares; got {len(lane)}", (number,)
        )
    names = tuple(map(_normalise_name, lane))
    for square, name in enumerate(names):
        if name not in MOTIFS:
            problem = unknown_name_message("motif", lane[square], MOTIFS)
            raise BadValue(f"lane {number}, square {square}: {problem}", (number, square))
    return names


def _normalise_name(name: object) -> str:
    """Normalise a name, so that `Baby bottle` and `baby-bottle` both become `baby_bottle`.

    A value that is not a string becomes the empty string.
    """
    return "_".join(name.lower().replace("-", " ").split()) if isinstance(name, str) else ""
