"""The window, and the timing of what it shows."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

import pygame

from .artist import Artist
from .canvas import Canvas, Point, Size
from .style import TABLE

Shot = TypeVar("Shot")
_UNSEEN_DRIVERS = "dummy", "offscreen", "evdev"
_FRAME_SLEEP = 0.015
"""Seconds of sleep between two frames."""
_LONGEST_FRAME = 0.5
"""A longer stall, as when kernels compile, does not count against the person's time."""


def has_display() -> bool:
    """Whether a window can open. SDL's invisible drivers count only if the user asked for one."""
    asked = bool(os.environ.get("SDL_VIDEODRIVER"))
    servers = os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
    if sys.platform == "linux" and not (asked or servers):
        return False  # before SDL's search for one prints errors of its own
    try:
        pygame.display.init()
    except pygame.error:
        return False
    return asked or pygame.display.get_driver() not in _UNSEEN_DRIVERS


class Animation(Generic[Shot]):
    """Frames (shots) with their durations in seconds. A slow machine drops the late ones."""

    def __init__(self, shots: Iterable[tuple[Shot, float]]) -> None:
        self._shots = iter(shots)
        self.shot, self._left = next(self._shots)
        self.ended = False
        """Whether the last shot has had its time."""

    def advance(self, seconds: float) -> None:
        self._left -= seconds
        while self._left <= 0 and not self.ended:
            following = next(self._shots, None)
            if following is None:
                self.ended = True
            else:
                self.shot, self._left = following[0], self._left + following[1]


class Window:
    """pygame's one window, which fits a canvas to whatever size the user drags it to."""

    def __init__(self, title: str, size: Size) -> None:
        self._title, self._size = title, size
        self._canvas: Canvas | None = None
        self._surface: pygame.Surface | None = None
        self._area = pygame.Rect(0, 0, *size)
        self.closed = False

    def _screen(self) -> pygame.Surface:
        """Opens the window, also after another environment has closed it."""
        if not pygame.display.get_init() or pygame.display.get_surface() is None:
            self._surface = None
        if self._surface is None:
            width, height = self._size
            desktop = pygame.display.get_desktop_sizes()[0] if self.is_seen else (10**6, 10**6)
            scale = min(1, 0.95 * desktop[0] / width, 0.9 * desktop[1] / height)
            pygame.display.set_caption(self._title)
            pygame.display.set_mode((int(width * scale), int(height * scale)), pygame.RESIZABLE)
        self._surface = pygame.display.get_surface()
        assert self._surface is not None
        return self._surface

    @property
    def is_seen(self) -> bool:
        pygame.display.init()
        return pygame.display.get_driver() not in _UNSEEN_DRIVERS

    def show(self, canvas: Canvas) -> None:
        screen, self._canvas = self._screen(), canvas
        self._area = pygame.Rect(0, 0, *canvas.size).fit(screen.get_rect())
        screen.fill(TABLE)
        screen.blit(canvas.scaled(self._area.size), self._area)
        pygame.display.flip()

    def events(self) -> list[pygame.event.Event]:
        """Key presses and left clicks. Escape and the close button close the window."""
        self._screen()
        inputs = []
        for event in pygame.event.get():
            is_key = event.type == pygame.KEYDOWN
            if event.type == pygame.QUIT or (is_key and event.key == pygame.K_ESCAPE):
                self.close()
                return []
            if is_key or (event.type == pygame.MOUSEBUTTONDOWN and event.button == 1):
                inputs.append(event)
            elif event.type in (pygame.WINDOWEXPOSED, pygame.WINDOWSIZECHANGED) and self._canvas:
                self.show(self._canvas)
        return inputs

    def on_canvas(self, position: Point) -> Point:
        scale = self._size[0] / max(self._area.width, 1)
        return (position[0] - self._area.x) * scale, (position[1] - self._area.y) * scale

    def play(self, artist: Artist[Any], shots: list[tuple[Any, float]]) -> None:
        """Show scenes in real time; or the last at once, where no one can see them."""
        if self.closed:
            return
        animation, shown = Animation(shots if self.is_seen else [(shots[-1][0], 0.0)]), None
        for seconds in self.beats():
            animation.advance(seconds)
            if animation.shot is not shown:
                shown = animation.shot
                self.show(artist.paint(shown, {}))
            self.events()
            if animation.ended:
                return

    def beats(self) -> Iterator[float]:
        """The frame loop: yields the seconds since the last frame, until the window closes."""
        earlier = time.monotonic()
        while not self.closed:
            now = time.monotonic()
            yield min(now - earlier, _LONGEST_FRAME)
            earlier = now
            time.sleep(_FRAME_SLEEP)

    def close(self) -> None:
        if self._surface is not None:
            pygame.display.quit()
        self._surface, self.closed = None, True
