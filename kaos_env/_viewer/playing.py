"""A person's game against policies."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
import pygame

from kaos_env import _visual as visual
from kaos_env._core import NOBODY, STEPS_REMEMBERED
from kaos_env._play import Observations, Recorder
from kaos_env._visual import MARGIN, PANEL_HEIGHT, Box, Button, Canvas, button, style

_CLOCK_STEPS = 10
"""How often a second the picture of a running clock changes."""


class HumanGame:
    """A human's game in a window. It steps on their decision, on a timeout, or on others' turns.

    `hint` gives a line of advice for the seat's observation. The sand stands still while it shows.
    """

    def __init__(
        self, recorder: Recorder, seat: int, timed: bool, hint: Callable[[Observations], str]
    ) -> None:
        self._find_hint = hint
        self._recorder, self._seat = recorder, seat
        self._batch, self._game = recorder.batch, recorder.batch.get_game()
        self._artist = self._game.artist(visual.ViewOptions(recorder.names, seat))
        self._controls = self._game.controls(seat, timed)
        self._detect_stall = self._game.stall_detector()
        self._history: deque[np.void] = deque(maxlen=STEPS_REMEMBERED)
        width, self._top = self._artist.size
        self.window = visual.Window(self._game.title, (width, self._top + PANEL_HEIGHT))
        self.buttons: list[Button] = []
        """The buttons now shown, in the panel's coordinates."""
        self._spent = 0.0
        self._shown: tuple[Any, ...] = ()
        self._refresh()

    def run(self) -> None:
        with closing(self.window):
            for seconds in self.window.beats():
                self.beat(seconds)

    def beat(self, seconds: float) -> None:
        """Advance the game by `seconds`, redraw, and handle the clicks and keys since then."""
        self._advance(seconds)
        self._draw()
        for event in self.window.events():
            if pressed := next((each for each in self.buttons if self._hits(event, each)), None):
                pressed.press()
                if self.window.closed:
                    return
                self._shown = ()
                self._advance(0)
                self._draw()

    def _hits(self, event: pygame.event.Event, target: Button) -> bool:
        if event.type == pygame.KEYDOWN:
            return bool(target.key) and pygame.key.name(event.key).strip("[]") == target.key
        x, y = self.window.on_canvas(event.pos)
        return target.box.holds((x, y - self._top))

    def _refresh(self) -> None:
        self.hint = ""
        """The one now shown."""
        self._history.append(self._batch.records[0].copy())
        self._stall = self._detect_stall(self._history[-1])
        self._deciding = bool(self._batch.deciding[0, self._seat]) and not self._recorder.over
        self._controls.see(self._game.decode(self._batch.observation[0, self._seat]))
        scene, seconds = self._artist.waiting(self._history)
        last_shot = scene, 0.0 if self._deciding else seconds
        self._animation = visual.Animation([*self._artist.film(self._history), last_shot])
        self._animation.advance(0)

    def _advance(self, seconds: float) -> None:
        self._animation.advance(seconds)
        self._spent += 0 if self.hint else seconds
        while not self._recorder.over:
            limit = self._controls.seconds
            if limit is None:
                self._spent = 0.0
                if not (self._controls.decided if self._deciding else self._animation.ended):
                    return
            elif self._spent >= limit:
                self._spent -= limit
            else:
                return
            self._recorder.step(self._controls.action)
            self._refresh()

    def _draw(self) -> None:
        limit = None if self._recorder.over else self._controls.seconds
        clock = limit and int(self._spent * _CLOCK_STEPS)
        picture_key = self._animation.shot, self._animation.ended, clock, self._stall
        if picture_key == self._shown:
            return
        self._shown = picture_key
        width = self._artist.size[0]
        canvas = Canvas((width, self._top + PANEL_HEIGHT))
        panel = Canvas((width, PANEL_HEIGHT), style.PANEL)
        elapsed = None if limit is None else self._spent / limit
        canvas.paste(self._artist.paint(self._animation.shot, {}, elapsed))
        visual.notice(canvas, self._stall)
        self.buttons = self._draw_panel(panel)
        panel.text("Esc: quit", (width - MARGIN, 20), 11, style.MUTED, "right")
        canvas.paste(panel, (0, self._top))
        self.window.show(canvas)

    def _draw_hint(self, panel: Canvas) -> Button:
        """Draw its button, and to the left the hint, over the panel's headings."""
        box = Box(panel.size[0] - MARGIN - 146, 8, 80, 24)
        if self.hint:
            line = Box(MARGIN - 6, 5, box.x - MARGIN - 2, 30)
            panel.rect(line, style.GOLD, 6)
            panel.text(self.hint, line.centre, 15, style.INK, "centre", line.width)
        button(panel, box, "T: go on" if self.hint else "T: hint", "", self._switch_hint)
        return Button("Hint", box, "t", self._switch_hint)

    def _switch_hint(self) -> None:
        seen = self._batch.observation[0, self._seat].copy()
        self.hint = "" if self.hint else self._find_hint(seen)

    def _draw_panel(self, panel: Canvas) -> list[Button]:
        if self._deciding and (self._animation.ended or self._controls.urgent):
            return [*self._controls.draw(panel), self._draw_hint(panel)]
        middle = panel.size[0] / 2
        if not (self._recorder.over and self._animation.ended):
            panel.text("Nothing to decide just now", (middle, 84), 16, style.MUTED, "centre")
            box = Box.around((middle, 22), 160, 36)  # where a late click meets no other button
            return [button(panel, box, "Skip", "return", lambda: self._animation.advance(math.inf))]
        winner = int(self._history[-1]["winner"])
        if winner == NOBODY:
            words = "The game is out of steps, with no winner"
        else:
            words = "You win!" if winner == self._seat else f"Player {winner} wins"
        colour = style.GOLD if winner == self._seat else style.PAPER
        panel.text(words, (middle, 44), 28, colour, "centre")
        box = Box.around((middle, 100), 160, 44)
        return [button(panel, box, "Close", "q", self.window.close, main=True)]
