"""What there is to see of a game of Kaos at one moment, read from its records."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kaos_env._base import counted
from kaos_env._core import NOBODY
from kaos_env._visual import History

from .._cards import HAND_SIZE, NUM_OFFERS, WHEN_STUCK, Variant
from .._words import in_slots, offered_slots, score_cards, was_redealt

Cards = tuple[int, ...]
PENALTY = "penalty"


class Verdict(NamedTuple):
    """A revealed hand's move."""

    steps: int
    note: str = ""


@dataclass(frozen=True)
class Row:
    """One seat."""

    lane: int
    progress: float
    picture: int
    cards: Cards | None
    """By slot; None for a hand that the viewer cannot see."""
    offered: tuple[int, ...] = ()
    """The offered slots. Of a hidden hand, only their number is real."""
    new: tuple[int, ...] = ()
    """The slots of the cards that a swap has just brought."""
    refused: tuple[int, ...] = ()
    verdict: Verdict | None = None

    def motif(self, slot: int) -> int | None:
        return None if self.cards is None else self.cards[slot]


@dataclass(frozen=True)
class Scene:
    rows: tuple[Row, ...]
    ticks_left: int
    first_mover: int
    news: str = ""
    swaps: tuple[tuple[int, int, int], ...] = ()
    """For each swap: the two seats, and the number of cards."""
    flight: float = 0.0
    """How far the swapped cards have travelled, from 0 to 1."""
    in_focus: int = NOBODY
    winner: int = NOBODY
    redealt: bool = False
    """Whether a redeal has just brought these hands."""

    def with_pawn(self, seat: int, progress: float) -> "Scene":
        rows = list(self.rows)
        rows[seat] = replace(rows[seat], progress=progress)
        return replace(self, rows=tuple(rows))


class Move(NamedTuple):
    seat: int
    start: int
    end: int
    news: str


class Step:
    """The last step of a history, as one viewer saw it."""

    def __init__(self, history: History, ring: int, variant: Variant, viewer: int | None) -> None:
        self._history, self._ring, self._variant, self._viewer = history, ring, variant, viewer
        game = self._game = _as_lists(history[-1])
        self._seats = range(game["players"])
        played = game["step_count"] > 0  # else any events are those of the game before
        self.redealt: bool = played and was_redealt(history[-1])
        cards = _before_the_redeal(history) if self.redealt else game
        self._cards = cards or game
        """The hands, the swaps and the reveal as the step's moves left them."""
        known = played and cards is not None
        self.traded: bool = known and game["event_queue"][0] != NOBODY
        self.sand_out: bool = game["ticks_left"] == 0
        self.revealed: bool = self.sand_out or (known and any(game["event_moved"]))
        next_round_began = self.revealed and not self.sand_out
        self._first_mover = (game["first_mover"] - next_round_began) % len(self._seats)
        pairs = zip(self._seats, game["event_partner"], game["event_swapped"], strict=False)
        self.swaps = tuple(swap for swap in pairs if self.traded and swap[0] < swap[1])

    def trading(self) -> Scene:
        """The position now, with the sand running."""
        game, rows = self._game, []
        for seat in self._seats:
            lane, progress, picture = (game[key][seat] for key in ("lanes", "progress", "pictures"))
            cards = in_slots(game["hands"][seat], picture)
            swapped = self.traded and not self.revealed and game["event_partner"][seat] != NOBODY
            new = _slots_of(cards, game["swap_got"][seat]) if swapped else ()
            refused = tuple(s for s in self._seats if s != seat and not game["accepts"][seat][s])
            offered = offered_slots(game["calls"][seat])
            row = Row(lane, progress, picture, cards, offered, new, refused)
            rows.append(self._as_seen(seat, row))
        swaps = () if self.revealed else self.swaps
        scene = Scene(tuple(rows), game["ticks_left"], game["first_mover"], swaps=swaps)
        return replace(scene, redealt=self.redealt)

    def offers(self) -> Scene:
        """The tick's offers, before any card has changed hands."""
        game, cards_then, now = self._game, self._cards, self.trading()
        rows = list(now.rows)
        for seat in self._seats:
            picture = cards_then["revealed_pictures" if self.revealed else "pictures"][seat]
            hand, gave, got = (cards_then[key][seat] for key in ("hands", "swap_gave", "swap_got"))
            swapped = game["event_partner"][seat] != NOBODY
            cards = in_slots(np.add(hand, gave) - got if swapped else hand, picture)
            offered = _slots_of(cards, gave) if swapped else offered_slots(game["calls"][seat])
            row = Row(rows[seat].lane, self._start(seat), picture, cards, offered)
            rows[seat] = self._as_seen(seat, replace(row, refused=rows[seat].refused))
        ticks_left = 0 if self.revealed else now.ticks_left
        return Scene(tuple(rows), ticks_left, self._first_mover, "Last swaps", self.swaps)

    def _as_seen(self, seat: int, row: Row) -> Row:
        if self._viewer in (None, seat):
            return row
        offered = tuple(range(HAND_SIZE - len(row.offered), HAND_SIZE))
        return Row(row.lane, row.progress, row.picture, None, offered)

    def reveal(self, moved: bool) -> Scene:
        """Every hand with its move, before or after the step's moves."""
        game, rows = self._game, []
        for seat in self._seats:
            progress = game["progress"][seat] if moved else self._start(seat)
            cards, picture = self._revealed_hand(seat)
            row = Row(game["lanes"][seat], progress, picture, cards, verdict=self._verdict(seat))
            rows.append(row)
        scene = Scene(tuple(rows), 0, self._first_mover, "The sand is out: all hands are shown")
        if moved and game["winner"] != NOBODY:
            news = f"Player {game['winner']} is home and wins!"
            return replace(scene, news=news, winner=game["winner"], in_focus=game["winner"])
        if moved and game["chooser"] != NOBODY:
            news = f"Player {game['chooser']} chooses: {more_steps(self._variant)}, or a push"
            return replace(scene, news=news, in_focus=game["chooser"])
        if moved and self.redealt:
            return replace(scene, news=f"{scene.news}, and then dealt again")
        return scene

    def shuffling(self) -> Scene:
        """Between the moves and the new hands of a redeal, with every card face down."""
        scene = self.reveal(moved=True)
        rows = tuple(replace(row, cards=None, verdict=None) for row in scene.rows)
        stuck = self._variant.redeal == WHEN_STUCK
        cause = "No pawn went forward" if stuck else "The round is over"
        return replace(scene, rows=rows, news=f"{cause}: all cards are dealt again")

    def moves(self) -> list[Move]:
        """The pawns' moves in order. A step has at most one push, which comes before the rest."""
        game, moves = self._game, []
        places = [self._start(seat) for seat in self._seats]
        for turn in self._seats:
            seat = (self._first_mover + turn) % len(self._seats)
            if (pushed := game["event_pushed"][seat]) != NOBODY:
                start, ring, push = places[pushed], self._ring, self._variant.push_steps
                places[pushed] = max(start - push, ring if start >= ring else 0)
                news = f"Player {seat} pushes player {pushed} {'back' if push else 'by 0 squares'}"
                moves.append(Move(pushed, start, places[pushed], news))
            if game["event_moved"][seat]:
                news = f"Player {seat} {self._move_news(seat)}"
                moves.append(Move(seat, places[seat], game["progress"][seat], news))
        return moves

    def _move_news(self, seat: int) -> str:
        steps, note = self._verdict(seat)
        if note == PENALTY:
            return "has a set but too few picture cards: the penalty"
        if note == "with bonus":
            return f"takes the bonus and moves {steps}"
        return f"moves {steps}" if steps else "has no picture card, and stays"

    def _start(self, seat: int) -> int:
        return int(self._game["progress"][seat] - self._game["event_steps"][seat])

    def _revealed_hand(self, seat: int) -> tuple[Cards, int]:
        picture = self._cards["revealed_pictures"][seat]
        return in_slots(self._cards["revealed_hands"][seat], picture), picture

    def _verdict(self, seat: int) -> Verdict:
        score = score_cards(*self._revealed_hand(seat), self._variant)
        if not score.bonus:
            return Verdict(score.steps, PENALTY if score.penalty else "")
        for game in reversed(self._history):  # back through this reveal's steps
            if game["step_count"] and game["event_bonus"][seat]:
                if game["event_pushed"][seat] == NOBODY:
                    return Verdict(score.steps + self._variant.bonus_steps, "with bonus")
                return Verdict(score.steps, f"pushed player {game['event_pushed'][seat]}")
            if game["event_queue"][0] != NOBODY:
                break
        return Verdict(score.steps, "and a bonus")


def more_steps(variant: Variant) -> str:
    return counted(variant.bonus_steps, "more step")


def _as_lists(record: np.void) -> dict[str, Any]:
    return {key: record[key].tolist() for key in record.dtype.names or ()}


def _before_the_redeal(history: History) -> dict[str, Any] | None:
    """The fields that the last step's redeal cleared. None without the record before that step."""
    if len(history) < 2:
        return None
    before, game = history[-2], history[-1]
    same_lanes = (before["lanes"] == game["lanes"]).all()
    if not same_lanes or (before["progress"] + game["event_steps"] != game["progress"]).any():
        return None  # a batch was reset between two pictures
    gave = np.zeros_like(before["hands"])
    for seat in np.flatnonzero(game["event_partner"] != NOBODY):
        action = game["event_action"][seat]
        cards = in_slots(before["hands"][seat], before["pictures"][seat])
        for slot in offered_slots(int(action if action < NUM_OFFERS else before["calls"][seat])):
            gave[seat, cards[slot]] += 1
    got = gave[game["event_partner"]] * (game["event_partner"] != NOBODY)[:, None]
    hands = (before["hands"] - gave + got).tolist()
    return {
        "hands": hands,
        "swap_gave": gave.tolist(),
        "swap_got": got.tolist(),
        "revealed_hands": hands,
        "revealed_pictures": before["pictures"].tolist(),
    }


def _slots_of(cards: Cards, counts: list[int]) -> tuple[int, ...]:
    """The lowest slots that hold these cards, which are counted by motif."""
    return tuple(s for s, motif in enumerate(cards) if s - cards.index(motif) < counts[motif])
