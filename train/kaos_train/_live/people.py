"""The people at a live table, and their connections."""

import asyncio
import json
import secrets
from collections import deque
from collections.abc import Collection
from typing import Any

import numpy as np

from kaos_env._core import Game, InnerBatch
from kaos_env._web import Story

from .messages import MESSAGES_PER_SECOND, RateLimit

Json = dict[str, Any]
MAX_UNSENT_MESSAGES = 64
POLICY_VIOLATION, REPLACED, TABLE_CLOSED = 1008, 4000, 4001
"""WebSocket close codes. After the last two, the page does not connect again by itself."""
_FRAMES_KEPT = 24


def new_token() -> str:
    return secrets.token_hex(16)


class Connection:
    """The messages that wait to be sent to one browser. Adding one never blocks the table."""

    def __init__(self) -> None:
        self.outbox: asyncio.Queue[str | None] = asyncio.Queue()
        """The messages as JSON. None follows the last one."""
        self.closed = asyncio.Event()
        self.farewell = 1000, ""
        """The code and the reason with which to close the WebSocket."""

    def send(self, message: Json) -> None:
        if self.outbox.qsize() >= MAX_UNSENT_MESSAGES:
            self.close(POLICY_VIOLATION, f"too slow: {MAX_UNSENT_MESSAGES} messages behind")
        if not self.closed.is_set():
            self.outbox.put_nowait(json.dumps(message, separators=(",", ":")))

    def close(self, code: int, reason: str) -> None:
        if not self.closed.is_set():
            self.farewell = code, reason
            self.outbox.put_nowait(None)
            self.closed.set()


class Person:
    """A seat that a person plays, and everything that its browser is told.

    The game reaches the browser only through this seat's own `Story` and `Selection`.
    """

    def __init__(self, seat: int, game: Game, speed: float) -> None:
        self.seat, self.token, self.name = seat, new_token(), f"Player {seat}"
        self.rate_limit = RateLimit(MESSAGES_PER_SECOND * speed)
        self.connection: Connection | None = None
        self.selection = game.selection(seat)
        self.hint: Json | None = None
        """The hint that is shown. Its `text` is empty while it is being computed."""
        self._game, self._story = game, Story(game, seat)
        self._board: Json | None = None
        self._is_newcomer = True
        self._frames: deque[Json] = deque(maxlen=_FRAMES_KEPT)
        self._news: Json = {}
        self._last_status: Json | None = None

    def connect(self, connection: Connection, is_between_games: bool) -> None:
        """Give the seat to a new connection, which first gets the game as it stands."""
        if is_between_games and self._is_newcomer:
            self._board = None  # the page then explains the game, and does not show the last one
        self._is_newcomer = False
        if self.connection:
            self.connection.close(REPLACED, "This seat is now open in another window.")
        self.connection = connection
        self._news = {"board": self._board, "frames": list(self._frames)} if self._board else {}
        self._last_status = None

    def start_game(self, record: np.void, batch: InnerBatch) -> None:
        self._story, self.hint = Story(self._game, self.seat), None
        self._board = self._story.narrator.board(record)
        self._frames.clear()
        self._news = {"board": self._board}
        self.follow(record, batch, ())

    def follow(self, record: np.void, batch: InnerBatch, defaults: Collection[int]) -> float:
        """Take in a step, and return for how many seconds the page will animate its events."""
        frames, turn = self._story.frames(record, defaults), self.selection.turn
        self._frames.extend(frames)
        if self.connection:
            self._news.setdefault("frames", []).extend(frames)
        self.selection.update(record, batch.action_mask[0, self.seat].copy())
        is_old = self.hint and self.hint["text"] and record["step_count"] > self.hint["step"] + 2
        if is_old or self.selection.turn != turn:
            self.hint = None
        return float(sum(event["seconds"] for frame in frames for event in frame["events"]))

    def publish(self, table_status: Json, seconds: float | None) -> None:
        """Send the new frames and the status, unless the browser already knows all of that."""
        selection = self.selection
        status = table_status | {"turn": selection.turn, "hint": self.hint}
        if self.connection and (self._news or status != self._last_status):
            selected = {"action": selection.action, "refused": sorted(selection.refused)}
            message = {"type": "update", **status, **selected, **self._news, "seconds": seconds}
            self.connection.send(message)
        self._news, self._last_status = {}, status
