"""Scenes of Kaos and Super Kaos. A scene is the data that one frame of an animation shows.

Scenes are built from a *history*: the game's state (a NumPy record) after each recent step. The
*viewer* is the seat whose view is drawn, or None for a spectator, who sees every hand.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kaos_env._base import format_count
from kaos_env._core import NOBODY
from kaos_env._visual import History

from .._cards import HAND_SIZE, NUM_OFFERS, WHEN_STUCK, Variant
from .._text import cards_in_slot_order, offered_slots, score_cards, was_redealt

Cards = tuple[int, ...]
"""A hand, as the motif of the card in each slot."""
PENALTY = "penalty"


class MoveLabel(NamedTuple):
    """The move that a revealed hand earns, with a short note such as `penalty`."""

    squares: int
    note: str = ""


@dataclass(frozen=True)
class SeatRow:
    """The data shown in one seat's row of a scene."""

    lane: int
    progress: float
    picture: int
    """The seat's picture motif."""
    cards: Cards | None
    """The motif in each slot, or None if the viewer cannot see the hand."""
    offered: tuple[int, ...] = ()
    """The offered slots. For a hidden hand, the count is correct but the slots are placeholders."""
    received: tuple[int, ...] = ()
    """The slots of the cards that the seat has just received in a swap."""
    not_accepted: tuple[int, ...] = ()
    """The seats that this seat does not accept as partners."""
    move_label: MoveLabel | None = None
    """The seat's move at the reveal, or None in other scenes."""

    def motif(self, slot: int) -> int | None:
        return None if self.cards is None else self.cards[slot]


@dataclass(frozen=True)
class Scene:
    """The data shown in one frame."""

    rows: tuple[SeatRow, ...]
    ticks_left: int
    first_mover: int
    headline: str = ""
    """The headline that is shown after the time has run out."""
    swaps: tuple[tuple[int, int, int], ...] = ()
    """A tuple `(seat, other seat, number of cards)` for each swap."""
    swap_fraction: float = 0.0
    """How far the swapped cards have travelled, from 0 to 1."""
    in_focus: int = NOBODY
    """The seat whose row is highlighted, or `NOBODY`."""
    winner: int = NOBODY
    redealt: bool = False
    """Whether the hands have just been dealt again."""

    def with_pawn(self, seat: int, progress: float) -> "Scene":
        """Return a copy of the scene in which the seat's pawn is at `progress`."""
        rows = list(self.rows)
        rows[seat] = replace(rows[seat], progress=progress)
        return replace(self, rows=tuple(rows))


class Move(NamedTuple):
    """One pawn's move from progress `start` to progress `end`, with the headline to show."""

    seat: int
    start: int
    end: int
    headline: str


class StepScenes:
    """The scenes that show the last step of a history to one viewer.

    Attributes:
        redealt: Whether the step ended with all cards being dealt again.
        traded: Whether the step was a trading tick. It is False if a redeal cleared the tick's
            cards and the history cannot restore them.
        time_is_up: Whether trading has stopped, because a seat must choose how to use its bonus or
            because the game has been won.
        revealed: Whether the step has a reveal to show.
        swaps: The step's swaps, in the format of `Scene.swaps`.
    """

    def __init__(self, history: History, ring: int, variant: Variant, viewer: int | None) -> None:
        self._history, self._ring, self._variant, self._viewer = history, ring, variant, viewer
        record = self._record = _as_lists(history[-1])
        self._seats = range(record["players"])
        # After an automatic reset, the record's events are still those of the previous game.
        has_stepped = record["step_count"] > 0
        self.redealt: bool = has_stepped and was_redealt(history[-1])
        card_fields = _cards_before_redeal(history) if self.redealt else record
        self._card_fields = card_fields or record
        """The record's fields for hands, swaps and the reveal, as they were before any redeal."""
        cards_known = has_stepped and card_fields is not None
        # `event_queue` is the order in which offers were matched, so only a trading tick fills it.
        self.traded: bool = cards_known and record["event_queue"][0] != NOBODY
        self.time_is_up: bool = record["ticks_left"] == 0
        self.revealed: bool = self.time_is_up or (cards_known and any(record["event_moved"]))
        next_round_began = self.revealed and not self.time_is_up
        self._first_mover = (record["first_mover"] - next_round_began) % len(self._seats)
        pairs = zip(self._seats, record["event_partner"], record["event_swapped"], strict=False)
        self.swaps = tuple(swap for swap in pairs if self.traded and swap[0] < swap[1])

    def trading_scene(self) -> Scene:
        """Return the scene of the current position during trading."""
        record, rows = self._record, []
        for seat in self._seats:
            lane, progress, picture = (
                record[key][seat] for key in ("lanes", "progress", "pictures")
            )
            cards = cards_in_slot_order(record["hands"][seat], picture)
            swapped = self.traded and not self.revealed and record["event_partner"][seat] != NOBODY
            received = _slots_of(cards, record["swap_got"][seat]) if swapped else ()
            not_accepted = tuple(
                s for s in self._seats if s != seat and not record["accepts"][seat][s]
            )
            offered = offered_slots(record["calls"][seat])
            row = SeatRow(lane, progress, picture, cards, offered, received, not_accepted)
            rows.append(self._hide_private(seat, row))
        swaps = () if self.revealed else self.swaps
        scene = Scene(tuple(rows), record["ticks_left"], record["first_mover"], swaps=swaps)
        return replace(scene, redealt=self.redealt)

    def offers_scene(self) -> Scene:
        """Return the scene of the tick's offers, before any cards are swapped."""
        record, card_fields, current = self._record, self._card_fields, self.trading_scene()
        rows = list(current.rows)
        for seat in self._seats:
            picture = card_fields["revealed_pictures" if self.revealed else "pictures"][seat]
            hand, gave, got = (card_fields[key][seat] for key in ("hands", "swap_gave", "swap_got"))
            swapped = record["event_partner"][seat] != NOBODY
            cards = cards_in_slot_order(np.add(hand, gave) - got if swapped else hand, picture)
            offered = _slots_of(cards, gave) if swapped else offered_slots(record["calls"][seat])
            row = SeatRow(rows[seat].lane, self._progress_before(seat), picture, cards, offered)
            rows[seat] = self._hide_private(
                seat, replace(row, not_accepted=rows[seat].not_accepted)
            )
        ticks_left = 0 if self.revealed else current.ticks_left
        return Scene(tuple(rows), ticks_left, self._first_mover, "Last swaps", self.swaps)

    def _hide_private(self, seat: int, row: SeatRow) -> SeatRow:
        """Return the row without the information that is hidden from the viewer."""
        if self._viewer in (None, seat):
            return row
        offered = tuple(range(HAND_SIZE - len(row.offered), HAND_SIZE))
        return SeatRow(row.lane, row.progress, row.picture, None, offered)

    def reveal_scene(self, moved: bool) -> Scene:
        """Return the scene of the reveal, either before or after the pawns have `moved`."""
        record, rows = self._record, []
        for seat in self._seats:
            progress = record["progress"][seat] if moved else self._progress_before(seat)
            cards, picture = self._revealed_hand(seat)
            row = SeatRow(
                record["lanes"][seat], progress, picture, cards, move_label=self._move_label(seat)
            )
            rows.append(row)
        scene = Scene(tuple(rows), 0, self._first_mover, "Time is up: all hands are shown")
        if moved and record["winner"] != NOBODY:
            headline = f"Player {record['winner']} is home and wins!"
            return replace(
                scene, headline=headline, winner=record["winner"], in_focus=record["winner"]
            )
        if moved and record["chooser"] != NOBODY:
            bonus = describe_bonus_squares(self._variant)
            headline = f"Player {record['chooser']} chooses: {bonus}, or a push"
            return replace(scene, headline=headline, in_focus=record["chooser"])
        if moved and self.redealt:
            return replace(scene, headline=f"{scene.headline}, and then dealt again")
        return scene

    def redeal_scene(self) -> Scene:
        """Return the scene of a redeal, with the pawns already moved and all cards face down."""
        scene = self.reveal_scene(moved=True)
        rows = tuple(replace(row, cards=None, move_label=None) for row in scene.rows)
        stuck = self._variant.redeal == WHEN_STUCK
        cause = "No pawn went forward" if stuck else "The round is over"
        return replace(scene, rows=rows, headline=f"{cause}: all cards are dealt again")

    def moves(self) -> list[Move]:
        """Return the step's pawn moves in order. A step has at most one push, which comes first."""
        record, moves = self._record, []
        progress = [self._progress_before(seat) for seat in self._seats]
        for turn in self._seats:
            seat = (self._first_mover + turn) % len(self._seats)
            if (pushed := record["event_pushed"][seat]) != NOBODY:
                start, ring, push = progress[pushed], self._ring, self._variant.push_steps
                progress[pushed] = max(start - push, ring if start >= ring else 0)
                headline = (
                    f"Player {seat} pushes player {pushed} {'back' if push else 'by 0 squares'}"
                )
                moves.append(Move(pushed, start, progress[pushed], headline))
            if record["event_moved"][seat]:
                headline = f"Player {seat} {self._move_news(seat)}"
                moves.append(Move(seat, progress[seat], record["progress"][seat], headline))
        return moves

    def _move_news(self, seat: int) -> str:
        """Return the end of the headline for a seat's move, such as `moves 3`."""
        squares, note = self._move_label(seat)
        if note == PENALTY:
            return "has a set but too few picture cards: the penalty"
        if note == "with bonus":
            return f"takes the bonus and moves {squares}"
        return f"moves {squares}" if squares else "has no picture card, and stays"

    def _progress_before(self, seat: int) -> int:
        """Return the seat's progress before the step."""
        return int(self._record["progress"][seat] - self._record["event_steps"][seat])

    def _revealed_hand(self, seat: int) -> tuple[Cards, int]:
        """Return the seat's revealed cards in slot order, and its picture motif at the reveal."""
        picture = self._card_fields["revealed_pictures"][seat]
        return cards_in_slot_order(self._card_fields["revealed_hands"][seat], picture), picture

    def _move_label(self, seat: int) -> MoveLabel:
        """Return the move that the seat's revealed hand earns, and how any bonus was used."""
        score = score_cards(*self._revealed_hand(seat), self._variant)
        if not score.bonus:
            return MoveLabel(score.steps, PENALTY if score.penalty else "")
        for record in reversed(self._history):  # search back as far as the round's last tick
            if record["step_count"] and record["event_bonus"][seat]:
                if record["event_pushed"][seat] == NOBODY:
                    return MoveLabel(score.steps + self._variant.bonus_steps, "with bonus")
                return MoveLabel(score.steps, f"pushed player {record['event_pushed'][seat]}")
            if record["event_queue"][0] != NOBODY:  # this step was a trading tick
                break
        return MoveLabel(score.steps, "and a bonus")


def describe_bonus_squares(variant: Variant) -> str:
    return format_count(variant.bonus_steps, "more step")


def _as_lists(record: np.void) -> dict[str, Any]:
    return {key: record[key].tolist() for key in record.dtype.names or ()}


def _cards_before_redeal(history: History) -> dict[str, Any] | None:
    """Reconstruct the hands, the swaps and the reveal that the last step's redeal cleared.

    Returns None if the history does not include the state before that step.
    """
    if len(history) < 2:
        return None
    before, record = history[-2], history[-1]
    same_lanes = (before["lanes"] == record["lanes"]).all()
    if not same_lanes or (before["progress"] + record["event_steps"] != record["progress"]).any():
        return None  # the batch was reset between the two records
    gave = np.zeros_like(before["hands"])
    for seat in np.flatnonzero(record["event_partner"] != NOBODY):
        action = record["event_action"][seat]
        cards = cards_in_slot_order(before["hands"][seat], before["pictures"][seat])
        for slot in offered_slots(int(action if action < NUM_OFFERS else before["calls"][seat])):
            gave[seat, cards[slot]] += 1
    got = gave[record["event_partner"]] * (record["event_partner"] != NOBODY)[:, None]
    hands = (before["hands"] - gave + got).tolist()
    return {
        "hands": hands,
        "swap_gave": gave.tolist(),
        "swap_got": got.tolist(),
        "revealed_hands": hands,
        "revealed_pictures": before["pictures"].tolist(),
    }


def _slots_of(cards: Cards, counts: list[int]) -> tuple[int, ...]:
    """Return the slots of the first `counts[m]` cards of each motif m in the hand `cards`."""
    return tuple(s for s, motif in enumerate(cards) if s - cards.index(motif) < counts[motif])
