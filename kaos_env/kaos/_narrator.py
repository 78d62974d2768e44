"""The `Narrator` of Kaos and Super Kaos, and the positions in its frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kaos_env._base import format_count
from kaos_env._core import NOBODY, Event, Frame, Narrator, mention

from . import _cards as constants
from ._cards import BONUS_SET, HAND_SIZE, HOURGLASS_SECONDS, MAX_PICTURE_CARDS, Variant
from ._events import Cards, Tick, hand, move_events, refused_seats, slots_of, undo_step
from ._rules import moved_to
from ._text import (
    MOTIF_NAMES,
    REDEAL_RULES,
    bonus_sets,
    describe_ticks,
    offered_slots,
    score_cards,
    was_redealt,
)

TIME_IS_UP = "Time is up: all hands are shown"


@dataclass(frozen=True)
class SeatRow:
    """What the viewer sees of one seat."""

    lane: int
    progress: float
    picture: int
    """The seat's picture motif."""
    cards: Cards | None
    """The motif in each slot, or None if the viewer cannot see the hand."""
    offered: tuple[int, ...] = ()
    """The slots of the seat's call. For a hidden hand, only their number is true."""
    received: tuple[int, ...] = ()
    """The slots of the cards that the seat has just received in a swap."""
    refused: tuple[int, ...] = ()
    """The seats that this seat does not accept as partners."""
    sets: tuple[int, ...] = ()
    """The motifs of the hand's bonus sets."""
    outcome: str = ""
    """`bonus` or `penalty` if a bonus set would have that effect."""
    outlook: str = ""
    """What the pawn would do if the time ran out now, such as `3 forward`."""


@dataclass(frozen=True)
class TableView:
    """The position in a frame."""

    rows: tuple[SeatRow, ...]
    ticks_left: int
    first_mover: int
    revealed: bool = False
    """Whether this is the reveal, and not the last tick, after which no ticks are left either."""
    chooser: int = NOBODY
    winner: int = NOBODY


class KaosNarrator(Narrator[TableView]):
    """The narrator of Kaos and Super Kaos. See `Narrator` for the meaning of its methods."""

    def __init__(self, rules: np.void, variant: Variant, viewer: int | None) -> None:
        super().__init__(viewer)
        self._rules, self._variant = rules, variant
        self._previous: np.void | None = None
        self._round = 1
        self._moves: tuple[Event, ...] = ()
        """The moves so far in the current reveal."""

    def tell(self, record: np.void) -> list[Frame[TableView]]:
        before, self._previous = self._record_before(record), record
        if before is None:
            self._moves = ()
            if not record["ticks_left"]:
                return [self._reveal_frame(record, record, ())]
            return [self._round_frame(record, has_played=False)]
        frames, shown, opening = [], before, []
        is_over = not record["ticks_left"] or record["event_moved"].any()
        if record["event_queue"][0] != NOBODY:  # only a trading tick matches offers
            tick = Tick(before, record, self._variant)
            shown, self._moves = tick.traded, ()
            frames.append(self._tick_frame(tick, 0 if is_over else int(record["ticks_left"])))
            opening = [Event("reveal", f"{TIME_IS_UP}.", seconds=2.0)]
        if is_over:
            moves = move_events(shown, record, self._rules, self._variant)
            frames.append(self._reveal_frame(shown, record, (*opening, *moves)))
            if record["ticks_left"] and not record["over"]:
                self._round += 1
                frames.append(self._round_frame(record, has_played=True))
        return frames

    def _record_before(self, record: np.void) -> np.void | None:
        """Return the record before the last step, or None if there is no step that can be told."""
        # After an automatic reset, the record still has the previous game's events.
        if not record["step_count"] or record["event_action"][0] == NOBODY:
            return None
        previous = self._previous
        if (
            previous is not None
            and (previous["lanes"] == record["lanes"]).all()
            and (previous["progress"] + record["event_steps"] == record["progress"]).all()
        ):
            return previous
        return None if was_redealt(record) else undo_step(record)

    def _tick_frame(self, tick: Tick, ticks_left: int) -> Frame[TableView]:
        record = tick.traded
        rows = [self._trading_row(record, s, tick.got[s]) for s in range(record["players"])]
        position = TableView(tuple(rows), ticks_left, int(record["first_mover"]))
        title = self._trading_title(ticks_left) if ticks_left else "The last tick"
        return Frame(self._round, title, position, tuple(tick.events(self.viewer)))

    def _trading_title(self, ticks_left: int) -> str:
        return f"Trading: {describe_ticks(ticks_left, self._variant)} left"

    def _reveal_frame(
        self, shown: np.void, after: np.void, events: tuple[Event, ...]
    ) -> Frame[TableView]:
        """Return the frame of a reveal, with the hands in `shown` and the pawns in `after`."""
        rows = [
            replace(self._row(shown, seat), progress=int(after["progress"][seat]), outlook="")
            for seat in range(after["players"])
        ]
        earlier, chooser = self._moves, int(after["chooser"])
        self._moves += tuple(event for event in events if event.path)
        if chooser != NOBODY:
            rows[chooser] = replace(rows[chooser], outlook=self._row(after, chooser).outlook)
            text = f"{mention(chooser)} has the bonus, and chooses: {rows[chooser].outlook}."
            events += (Event("choice", text, chooser),)
        first_mover, winner = int(shown["first_mover"]), int(after["winner"])
        position = TableView(tuple(rows), 0, first_mover, True, chooser, winner)
        return Frame(self._round, TIME_IS_UP, position, events, earlier)

    def _round_frame(self, record: np.void, has_played: bool) -> Frame[TableView]:
        """Return the frame before a round's first tick, or of a position that is first told."""
        first_mover, ticks_left = int(record["first_mover"]), int(record["ticks_left"])
        redealt, events = was_redealt(record), []
        if redealt:
            is_stuck = self._variant.redeal == constants.WHEN_STUCK
            cause = "No pawn went forward" if is_stuck else "The round is over"
            events.append(Event("redeal", f"{cause}: all cards are dealt again.", seconds=1.6))
        text = f"Round {self._round}. At the reveal, {mention(first_mover)} moves first."
        events.append(Event("round", text, first_mover))
        # Without a redeal, everyone still holds the cards that they have just shown.
        is_known = has_played and not redealt
        rows = [
            self._row(record, seat) if is_known else self._trading_row(record, seat, ())
            for seat in range(record["players"])
        ]
        position = TableView(tuple(rows), ticks_left, first_mover)
        return Frame(self._round, self._trading_title(ticks_left), position, tuple(events))

    def _trading_row(self, record: np.void, seat: int, got: Sequence[int]) -> SeatRow:
        offered = offered_slots(int(record["calls"][seat]))
        if self.viewer not in (None, seat):
            lane, progress, picture = _public_fields(record, seat)
            last_slots = tuple(range(HAND_SIZE - len(offered), HAND_SIZE))
            return SeatRow(lane, progress, picture, None, last_slots)
        row = self._row(record, seat)
        received = slots_of(row.cards or (), got)
        return replace(row, offered=offered, received=received, refused=refused_seats(record, seat))

    def _row(self, record: np.void, seat: int) -> SeatRow:
        """Return a seat's row with its hand face up."""
        (lane, progress, picture), cards = _public_fields(record, seat), hand(record, seat)
        score, variant = score_cards(cards, picture, self._variant), self._variant

        def describe(steps: int) -> str:
            squares = moved_to(self._rules, progress, steps) - progress
            direction = "forward" if squares > 0 else "back"
            return f"{abs(squares)} {direction}" if squares else "no move"

        outcome, outlook = "", describe(score.steps)
        if score.penalty:
            outcome, outlook = "penalty", f"penalty, {outlook}"
        elif score.bonus:
            with_bonus = describe(score.steps + variant.bonus_steps)
            outcome, outlook = "bonus", f"{with_bonus}, or {outlook} and a push"
        sets = tuple(bonus_sets(cards, picture) if variant.bonus_rules else ())
        return SeatRow(lane, progress, picture, cards, sets=sets, outcome=outcome, outlook=outlook)

    def board(self, record: np.void) -> dict[str, Any]:
        rules, variant = self._rules, self._variant
        lanes = rules["board"][record["lanes"][: record["players"]], : rules["ring"] + 1]
        return {
            "view": "kaos",
            "motifs": MOTIF_NAMES,
            "lanes": lanes.tolist(),
            "ticks": int(rules["ticks_per_round"]),
            "spread": variant.sand_spread,
            "seconds": HOURGLASS_SECONDS,
            "bonus": variant.bonus_steps,
            "push": variant.push_steps,
            "findable": _FINDABLE if variant.bonus_rules else {"Swaps": _FINDABLE["Swaps"]},
        }

    def introduction(self) -> list[str]:
        variant = self._variant
        paragraphs = [
            "Race your pawn out to the ring and home again. Cards that show the picture under your "
            "pawn are your picture cards. When the hourglass runs out, each of them moves you one "
            "square.",
            "Until then, everyone swaps cards blind. Tap cards to offer them. The others hear only "
            "how many you offer, and an offer of the same size makes a swap. Tap a rival's call to "
            "answer it with your spare cards.",
        ]
        if variant.bonus_rules:
            text = (
                f"At most {MAX_PICTURE_CARDS} picture cards count. {BONUS_SET} cards of another "
                f"picture are a bonus set. With a set and at least {variant.bonus_from} picture "
                f"cards, you go {format_count(variant.bonus_steps, 'square')} further or push a "
                f"rival {variant.push_steps} back."
            )
            if variant.bonus_from > 1:
                penalty = f"you go {variant.penalty_steps} back"
                text += (
                    " With a set and fewer picture cards, but at least one, "
                    f"{penalty if variant.penalty_steps else 'you do not move'}. So dump a card of "
                    "the set in time!"
                )
            paragraphs.append(text)
        if variant.sand_spread:
            seconds = variant.sand_spread * HOURGLASS_SECONDS / self._rules["ticks_per_round"]
            paragraphs.append(f"The hourglass can run out up to {seconds:.0f} seconds early.")
        if variant.redeal in REDEAL_RULES:
            paragraphs.append(f"House rule: {REDEAL_RULES[variant.redeal].replace('All', 'all')}")
        return paragraphs


_FINDABLE = {
    "Dumps": ["dump"],
    "Dumps not taken": ["failed_dump"],
    "Penalties": ["penalty"],
    "Bonuses": ["bonus", "push"],
    "Swaps": ["swap"],
}
"""The kinds of event that a replay's page can list, by the name of their filter."""


def _public_fields(record: np.void, seat: int) -> tuple[int, int, int]:
    return int(record["lanes"][seat]), int(record["progress"][seat]), int(record["pictures"][seat])
