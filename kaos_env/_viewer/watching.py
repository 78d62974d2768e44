"""Showing a replay: in a window, or as a GIF."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pygame

from kaos_env import _visual as visual
from kaos_env._core import NOBODY, STEPS_REMEMBERED
from kaos_env._play import Replay
from kaos_env._visual import MARGIN, Animation, Box, Canvas, TopActions, style

MAX_GIF_STEPS = 1000
SLOWEST, FASTEST = 1 / 8, 16
_GIF_FPS = 12.5
_SAMPLES = 24
_LAST_HOLD = 3.0
_BAR = 30
_KEYS = "Space: pause     Left, Right: a step     Up, Down: speed     Home: start     Esc: quit"

Steps = tuple[int, int]
Shots = Iterator[tuple[tuple[Any, TopActions], float]]


class ReplayView:
    """A replay's steps from `first` up to `last`, as a viewer sees them."""

    def __init__(
        self, replay: Replay, viewer: int | None, first: int, last: int, fps: float = visual.FPS
    ) -> None:
        self.first, self.last = first, last
        self.records = list(replay.records())
        self.top_actions = [
            {seat: likeliest for seat, likeliest in top_actions.items() if viewer in (None, seat)}
            for top_actions in [*replay.odds, {}]
        ]
        """By step: the likeliest next actions that the viewer may know."""
        self.game = replay.get_game()
        self.stalls = list(map(self.game.stall_detector(), self.records))
        """By step: the notice of a stall, or nothing."""
        options = visual.ViewOptions(replay.players, viewer, any(self.top_actions), fps)
        self.artist = self.game.artist(options)

    def _history(self, step: int) -> visual.History:
        return self.records[max(step + 1 - STEPS_REMEMBERED, 0) : step + 1]

    def still(self, step: int) -> tuple[Any, TopActions]:
        """The one frame that best tells what the last of `step` steps did."""
        return self.artist.outcome(self._history(step)), self.top_actions[step]

    def shots(self, step: int, moving: bool = True) -> Shots:
        """The frames that animate the last of `step` steps, and then the position after it."""
        if moving and step > self.first:
            for scene, seconds in self.artist.film(self._history(step)):
                yield (scene, self.top_actions[step - 1]), seconds
        scene, seconds = self.artist.waiting(self._history(step))
        yield (scene, self.top_actions[step]), _LAST_HOLD if step == self.last else seconds


def as_gif(
    replay: Replay, viewer: int | None, steps: Steps, speed: float, advance: Callable[[float], None]
) -> bytes:
    first, last = steps
    if last - first > MAX_GIF_STEPS:
        fault = f"the game has {last - first:,} steps, and a GIF holds {MAX_GIF_STEPS:,}"
        advice = "choose a part with --start and --steps"
        raise ValueError(f"{fault}; {advice}\n{replay.last_stall()}".strip())
    view = ReplayView(replay, viewer, first, last, _GIF_FPS / speed)

    def frames() -> Iterator[tuple[visual.Pixels, float]]:
        for step in range(first, last + 1):
            for shot, seconds in view.shots(step):
                yield view.artist.paint(*shot).pixels(), seconds / speed
            advance(1)

    sampled = {first + (last - first) * i // _SAMPLES for i in range(_SAMPLES + 1)}
    shots = [shot for step in sorted(sampled) for shot, _ in view.shots(step)]
    samples = shots[:: -max(len(shots) // _SAMPLES, 1)]
    return visual.encode_gif(frames(), (view.artist.paint(*shot).pixels() for shot in samples))


class Player:
    """Plays a replay, and lets the viewer pause it and go back and forth."""

    def __init__(self, view: ReplayView, speed: float) -> None:
        self._view, self.speed, self.paused = view, speed, False
        self.size = view.artist.size[0], view.artist.size[1] + _BAR
        self._go(view.first, moving=False)

    def _go(self, step: int, moving: bool) -> None:
        self.step = min(max(step, self._view.first), self._view.last)
        self._animation = Animation(self._view.shots(self.step, moving))

    def press(self, key: int) -> None:
        if key == pygame.K_SPACE:
            self.paused = not self.paused
        elif key in (pygame.K_LEFT, pygame.K_RIGHT):
            self.paused = True
            self._go(self.step + (1 if key == pygame.K_RIGHT else -1), moving=False)
        elif key in (pygame.K_UP, pygame.K_DOWN):
            self.speed = min(max(self.speed * (2 if key == pygame.K_UP else 0.5), SLOWEST), FASTEST)
        elif key == pygame.K_HOME:
            self._go(self._view.first, moving=False)

    def advance(self, seconds: float) -> None:
        if not self.paused:
            self._animation.advance(seconds * self.speed)
            if self._animation.ended and self.step < self._view.last:
                self._go(self.step + 1, moving=True)

    @property
    def finished(self) -> bool:
        return self._animation.ended and self.step == self._view.last

    @property
    def looks(self) -> tuple[Any, ...]:
        """All that the picture depends on: it is redrawn when this changes."""
        return self._animation.shot, self.step, self.speed, self.paused

    def picture(self) -> Canvas:
        canvas, (width, height) = Canvas(self.size), self.size
        canvas.paste(self._view.artist.paint(*self._animation.shot))
        visual.notice(canvas, self._view.stalls[self.step])
        canvas.rect(Box(0, height - _BAR, width, _BAR), style.PANEL)
        canvas.text(_KEYS, (MARGIN, height - _BAR / 2), 12, style.MUTED)
        record = self._view.records[self.step]
        state = "paused" if self.paused else f"speed {self.speed:g}"
        if record["over"] and record["winner"] == NOBODY:
            state = "out of steps, with no winner"
        words = f"step {self.step} of {len(self._view.records) - 1}, {state}"
        canvas.text(words, (width - MARGIN, height - _BAR / 2), 12, style.GOLD, "right")
        return canvas


def in_window(replay: Replay, viewer: int | None, steps: Steps, speed: float) -> None:
    """Show a replay until the window is closed. With no visible display, skip to the end."""
    view = ReplayView(replay, viewer, *steps)
    player, shown = Player(view, speed), None
    with closing(visual.Window(view.game.title, player.size)) as window:
        for seconds in window.beats():
            player.advance(seconds if window.is_seen else math.inf)
            if player.looks != shown:
                shown = player.looks
                window.show(player.picture())
            if player.finished and not window.is_seen:
                return
            for event in window.events():
                if event.type == pygame.KEYDOWN:
                    player.press(event.key)
