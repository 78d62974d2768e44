"""What a live table is waiting for, and for how long."""

import time
from collections.abc import Collection
from typing import Literal

Kind = Literal["lobby", "watch", "countdown", "tick", "confirm", "choose"]
"""The kinds of prompt.

- `lobby` waits for everyone to be ready for a game.
- `watch` gives the page time to show the last step. `countdown` comes before a round's first tick.
  Both end early if everyone who is present is ready.
- `tick` is a tick of the hourglass, which always takes its full time.
- `confirm` is a tick without the hourglass. It waits for everyone who has been present during it.
- `choose` waits for one person's choice, such as a spin.
"""
COUNTDOWN_SECONDS = 5
CHOICE_SECONDS, UNTIMED_CHOICE_SECONDS = 30, 120
"""How long a person may keep other people waiting, before a default is played."""
AWAY_SECONDS = 10
"""The same limit for a person who is away."""


class Prompt:
    """One wait of the table.

    Attributes:
        number: A number that tells this prompt from earlier ones.
        waiting: The seats that have not answered.
        deadline: The value of `time.monotonic` at which the wait ends. None while its clock stands.
    """

    def __init__(self, number: int, kind: Kind, seats: Collection[int], seconds: float) -> None:
        self.number, self.kind, self.waiting = number, kind, set(seats)
        self.deadline: float | None = None
        self._seconds, self._since = seconds, time.monotonic()
        """The time that was left of the whole limit, and when."""
        self._away_deadline: float | None = None
        self._seen: set[int] = set()

    @property
    def seconds_left(self) -> float:
        return self._seconds if self.deadline is None else max(self.deadline - time.monotonic(), 0)

    def is_answered(self, present: set[int]) -> bool:
        if self.kind in ("lobby", "choose"):
            return bool(present) and not self.waiting
        awaited = present | self._seen if self.kind == "confirm" else present
        return self.kind != "tick" and bool(present) and not self.waiting & awaited

    def set_clock(self, present: set[int], paused: bool, speed: float) -> None:
        """Start or stop the clock. A decision has a time limit only while it blocks someone.

        The shorter limit for people who are away is lifted when one of them returns.
        """
        now, is_decision = time.monotonic(), self.kind in ("confirm", "choose")
        if self.deadline is not None:
            self._seconds = max(self._seconds - (now - self._since), 0)
        self._since, self._seen = now, self._seen | present
        watched = present - self.waiting if is_decision else present
        runs = watched and not paused and self.kind != "lobby"
        self.deadline = now + self._seconds if runs else None
        if is_decision and runs and not self.waiting & present:
            self._away_deadline = self._away_deadline or now + AWAY_SECONDS / speed
            self.deadline = min(now + self._seconds, self._away_deadline)
        else:
            self._away_deadline = None
