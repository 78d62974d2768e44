"""The interface with which a game tells what happened in each step.

A `Narrator` turns a game's records into frames, and each frame has an ordered list of events. The
web page, its sentences and the pygame pictures are all made from these frames. The *viewer* is the
seat whose view is told, or None for a spectator. A frame contains only what the viewer may know.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from kaos_env._base import format_list

from .engine import MAX_SEATS, NOBODY

Position = TypeVar("Position")


@dataclass(frozen=True)
class Event:
    """One thing that happened in a game."""

    kind: str
    """The kind of event, such as `swap`, `penalty` or `bump`."""
    text: str
    """A sentence that tells the event and its reason. It names seat 3 as `{3}` (see `mention`)."""
    seat: int = NOBODY
    """The seat that acted."""
    other: int = NOBODY
    """The seat's partner in a swap, or the rival that it pushed or bumped."""
    pawn: int = NOBODY
    """The seat whose pawn followed `path`."""
    path: tuple[int, ...] = ()
    """Where the pawn started, any square on which it turned, and where it ended."""
    note: str = ""
    """A few words to show beside the pawn's seat, such as `penalty`."""
    count: int = 0
    """The number of cards that the seat offered."""
    gave: tuple[int, ...] = ()
    """The motifs of the cards that the seat offered. Empty if the viewer cannot see them."""
    got: tuple[int, ...] = ()
    """The motifs of the cards that the seat received. Empty if the viewer cannot see them."""
    seconds: float = 0.0
    """How long the event is shown by itself. The events of a trading tick are shown together."""

    def words(self) -> str:
        """Return the sentence with each seat written as `player 3`."""
        text = self.text.format(*(f"player {seat}" for seat in range(MAX_SEATS)))
        return text[0].upper() + text[1:]


@dataclass(frozen=True)
class Frame(Generic[Position]):
    """A moment of a game: some events in order, and the position after them.

    Most steps have one frame. A step that ends a round of Kaos has three, so that no frame mixes
    two rounds: the last tick, the reveal, and the start of the next round.
    """

    round: int
    """The number of the round, from 1."""
    title: str
    position: Position
    events: tuple[Event, ...] = ()
    earlier: tuple[Event, ...] = ()
    """The moves that earlier steps made in the same reveal."""


class Narrator(ABC, Generic[Position]):
    """The teller of one game to one viewer."""

    def __init__(self, viewer: int | None) -> None:
        self.viewer = viewer

    @abstractmethod
    def tell(self, record: np.void) -> list[Frame[Position]]:
        """Return the frames of the step that led to `record`. The last has the current position.

        Call this method at the start of the game and after each step, with a copy of the record.
        """

    @abstractmethod
    def board(self, record: np.void) -> dict[str, Any]:
        """Return what the web page needs to draw the board of this game, as JSON values.

        The key `view` names the page's script that draws the game.
        """

    @abstractmethod
    def introduction(self) -> list[str]:
        """Return a few short paragraphs that explain the game to a newcomer."""


def mention(seat: int) -> str:
    """Return the placeholder with which an event's text names a seat."""
    return f"{{{seat}}}"


def win_event(winner: int, deed: str, too_late: Iterable[int]) -> Event:
    """Return the event of a win. `too_late` are the seats whose turn to move had not come."""
    text = f"{mention(winner)} {deed} and wins!"
    if seats := list(too_late):
        text += f" The game ends before {format_list(map(mention, seats))} can move."
    return Event("win", text, winner, seconds=1.5)
