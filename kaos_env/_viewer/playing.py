"""An interactive game between a human player and policies."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
import pygame

from kaos_env import _visual as visual
from kaos_env._core import NOBODY, RENDER_HISTORY_STEPS
from kaos_env._play import Observations, Recorder
from kaos_env._visual import MARGIN, PANEL_HEIGHT, Box, Button, Canvas, button, style

_TIMER_FPS = 10
"""Number of times per second that the time left is redrawn."""


class HumanGame:
    """A window in which a human plays one seat of a game.

    The game advances when the human decides, when the time for a step runs out, or when only other
    seats have to act.

    Args:
        recorder: The recorder that runs the game and plays the other seats.
        seat: The human's seat.
        timed: Whether the steps have a real-time limit while the hourglass runs. A game without an
            hourglass ignores this argument.
        hint: A function that returns a line of advice for the recorder's `adviser_inputs`. The
            timer is paused while a hint is shown.
    """

    def __init__(
        self, recorder: Recorder, seat: int, timed: bool, hint: Callable[[Observations, Any], str]
    ) -> None:
        self._get_hint = hint
        self._recorder, self._seat = recorder, seat
        self._batch, self._game = recorder.batch, recorder.batch.get_game()
        self._artist = self._game.artist(visual.ViewOptions(recorder.names, seat))
        self._controls = self._game.controls(seat, timed)
        self._detect_stall = self._game.stall_detector()
        self._history: deque[np.void] = deque(maxlen=RENDER_HISTORY_STEPS)
        width, self._panel_y = self._artist.size
        self.window = visual.Window(self._game.title, (width, self._panel_y + PANEL_HEIGHT))
        self.buttons: list[Button] = []
        """The buttons that are currently shown, in the control panel's coordinates."""
        self._elapsed_seconds = 0.0
        self._drawn_state: tuple[Any, ...] = ()
        self._load_state()

    def run(self) -> None:
        """Run the game until the window is closed."""
        with closing(self.window):
            for seconds in self.window.frame_times():
                self.run_frame(seconds)

    def run_frame(self, seconds: float) -> None:
        """Run one frame: advance the game by `seconds`, redraw, and handle pending input."""
        self._advance(seconds)
        self._draw()
        for event in self.window.events():
            if pressed := next(
                (candidate for candidate in self.buttons if self._activates(event, candidate)), None
            ):
                pressed.press()
                if self.window.closed:
                    return
                self._drawn_state = ()
                self._advance(0)
                self._draw()

    def _activates(self, event: pygame.event.Event, target: Button) -> bool:
        """Return whether a key press or a mouse click activates the `target` button."""
        if event.type == pygame.KEYDOWN:
            return bool(target.key) and pygame.key.name(event.key).strip("[]") == target.key
        x, y = self.window.to_canvas_coordinates(event.pos)
        return target.box.contains((x, y - self._panel_y))

    def _load_state(self) -> None:
        """Read the game's new state into the window. This runs at the start and after each step."""
        self.hint = ""
        """The hint that is currently shown, or an empty string."""
        self._history.append(self._batch.records[0].copy())
        self._stall_notice = self._detect_stall(self._history[-1])
        self._deciding = bool(self._batch.deciding[0, self._seat]) and not self._recorder.over
        self._controls.set_view(self._game.decode(self._batch.observation[0, self._seat]))
        scene, seconds = self._artist.position_scene(self._history)
        last_frame = scene, 0.0 if self._deciding else seconds
        self._animation = visual.Animation([*self._artist.animate_step(self._history), last_frame])
        self._animation.advance(0)

    def _advance(self, seconds: float) -> None:
        """Advance the animation and the timer by `seconds`, and play every step that is due."""
        self._animation.advance(seconds)
        self._elapsed_seconds += 0 if self.hint else seconds
        while not self._recorder.over:
            limit = self._controls.time_limit
            if limit is None:
                self._elapsed_seconds = 0.0
                if not (self._controls.decided if self._deciding else self._animation.ended):
                    return
            elif self._elapsed_seconds >= limit:
                self._elapsed_seconds -= limit
            else:
                return
            self._recorder.step(self._controls.action)
            self._load_state()

    def _draw(self) -> None:
        """Redraw the window if its content has changed."""
        limit = None if self._recorder.over else self._controls.time_limit
        timer_frame = limit and int(self._elapsed_seconds * _TIMER_FPS)
        draw_state = self._animation.frame, self._animation.ended, timer_frame, self._stall_notice
        if draw_state == self._drawn_state:
            return
        self._drawn_state = draw_state
        width = self._artist.size[0]
        canvas = Canvas((width, self._panel_y + PANEL_HEIGHT))
        panel = Canvas((width, PANEL_HEIGHT), style.PANEL)
        elapsed_fraction = None if limit is None else self._elapsed_seconds / limit
        canvas.paste(self._artist.paint(self._animation.frame, {}, elapsed_fraction))
        visual.notice(canvas, self._stall_notice)
        self.buttons = self._draw_panel(panel)
        panel.text("Esc: quit", (width - MARGIN, 20), 11, style.MUTED, "right")
        canvas.paste(panel, (0, self._panel_y))
        self.window.show(canvas)

    def _draw_hint(self, panel: Canvas) -> Button:
        """Draw the hint button, and any hint to its left. Return the button."""
        box = Box(panel.size[0] - MARGIN - 146, 8, 80, 24)
        if self.hint:
            line = Box(MARGIN - 6, 5, box.x - MARGIN - 2, 30)
            panel.rect(line, style.GOLD, 6)
            panel.text(self.hint, line.centre, 15, style.INK, "centre", line.width)
        button(panel, box, "T: go on" if self.hint else "T: hint", "", self._toggle_hint)
        return Button("Hint", box, "t", self._toggle_hint)

    def _toggle_hint(self) -> None:
        self.hint = "" if self.hint else self._get_hint(*self._recorder.adviser_inputs(self._seat))

    def _draw_panel(self, panel: Canvas) -> list[Button]:
        """Draw the controls, a skip button or the game's result, and return the buttons drawn."""
        if self._deciding and (self._animation.ended or self._controls.accepts_input_early):
            return [*self._controls.draw(panel), self._draw_hint(panel)]
        middle = panel.size[0] / 2
        if not (self._recorder.over and self._animation.ended):
            panel.text("Nothing to decide just now", (middle, 84), 16, style.MUTED, "centre")
            # Skip disappears when the animation ends. No other button takes its place, so that a
            # late click cannot press another button by accident.
            box = Box.around((middle, 18), 140, 32)
            return [button(panel, box, "Skip", "return", lambda: self._animation.advance(math.inf))]
        winner = int(self._history[-1]["winner"])
        if winner == NOBODY:
            message = "The step limit was reached, with no winner"
        else:
            message = "You win!" if winner == self._seat else f"Player {winner} wins"
        colour = style.GOLD if winner == self._seat else style.PAPER
        panel.text(message, (middle, 44), 28, colour, "centre")
        box = Box.around((middle, 100), 160, 44)
        return [button(panel, box, "Close", "q", self.window.close, highlighted=True)]
