"""Scenes of Kaos and Super Kaos, made from the narrator's frames. A scene is one image's data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from kaos_env._core import NOBODY, Event, Frame

from .._cards import HAND_SIZE
from .._events import slots_of
from .._narrator import SeatRow, TableView
from .._text import cards_in_slot_order


class MoveLabel(NamedTuple):
    """The squares of each move of a pawn in this reveal, with notes such as `penalty`."""

    squares: tuple[int, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Scene:
    """The data shown in one image."""

    rows: tuple[SeatRow, ...]
    ticks_left: int
    first_mover: int
    headline: str
    move_labels: tuple[MoveLabel, ...] = ()
    """Each seat's moves at the reveal. Empty in other scenes."""
    swaps: tuple[tuple[int, int, int], ...] = ()
    """A tuple `(seat, other seat, number of cards)` for each swap."""
    swap_fraction: float = 0.0
    """How far the swapped cards have travelled, from 0 to 1."""
    in_focus: int = NOBODY
    """The seat whose row is highlighted, or `NOBODY`."""
    winner: int = NOBODY

    def with_pawn(self, seat: int, progress: float) -> "Scene":
        """Return a copy of the scene in which the seat's pawn is at `progress`."""
        rows = list(self.rows)
        rows[seat] = replace(rows[seat], progress=progress)
        return replace(self, rows=tuple(rows))


def trading_scene(frame: Frame[TableView]) -> Scene:
    """Return the scene after a tick, or at the start of a round."""
    table, headline = frame.position, frame.title
    if any(event.kind == "redeal" for event in frame.events):
        headline = f"The cards were dealt again. {headline}"
    swaps = [(min(e.seat, e.other), max(e.seat, e.other), e.count) for e in _swaps(frame)]
    return Scene(table.rows, table.ticks_left, table.first_mover, headline, swaps=tuple(swaps))


def offers_scene(frame: Frame[TableView]) -> Scene:
    """Return the scene of a tick's offers, before the cards are swapped."""
    rows = list(frame.position.rows)
    for swap in _swaps(frame):
        for seat, gave, got in (swap.seat, swap.gave, swap.got), (swap.other, swap.got, swap.gave):
            row = rows[seat]
            if row.cards is None:
                rows[seat] = replace(row, offered=tuple(range(HAND_SIZE - swap.count, HAND_SIZE)))
            else:
                cards = cards_in_slot_order(Counter(row.cards + gave) - Counter(got), row.picture)
                rows[seat] = replace(row, cards=cards, offered=slots_of(cards, gave), received=())
    return replace(trading_scene(frame), rows=tuple(rows))


def reveal_scene(frame: Frame[TableView], told: int | None = None) -> Scene:
    """Return the scene of a reveal after the first `told` events, or after all of them."""
    table, events = frame.position, frame.events[:told]
    moves = [*frame.earlier, *events]
    labels = tuple(_move_label(moves, seat) for seat in range(len(table.rows)))
    scene = Scene(table.rows, 0, table.first_mover, frame.title, labels)
    for event in reversed(frame.events[len(events) :]):
        scene = scene.with_pawn(event.pawn, event.path[0]) if event.path else scene
    if events and (told is not None or events[-1].kind in ("choice", "win")):
        last = events[-1]
        winner = last.seat if last.kind == "win" else NOBODY
        return replace(scene, headline=last.words(), in_focus=last.seat, winner=winner)
    return scene


def _swaps(frame: Frame[TableView]) -> list[Event]:
    return [event for event in frame.events if event.kind == "swap"]


def _move_label(events: Sequence[Event], seat: int) -> MoveLabel:
    moves = [event for event in events if event.pawn == seat]
    squares = tuple(move.path[-1] - move.path[0] for move in moves)
    return MoveLabel(squares, tuple(move.note for move in moves if move.note))
