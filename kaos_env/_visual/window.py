"""The pygame window, and the timing of animations."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

import pygame

from .artist import Artist
from .canvas import Canvas, Size
from .style import TABLE

Frame = TypeVar("Frame")
_INVISIBLE_DRIVERS = "dummy", "offscreen", "evdev"
_FRAME_SLEEP = 0.015
"""Seconds of sleep between two frames."""


def has_display() -> bool:
    """Return whether a window can be opened.

    Some SDL video drivers, such as `dummy`, show nothing on a screen. Such a driver counts as a
    display only if the user has chosen it with `SDL_VIDEODRIVER`.
    """
    driver_requested = bool(os.environ.get("SDL_VIDEODRIVER"))
    servers = os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
    if sys.platform == "linux" and not (driver_requested or servers):
        return False  # return early, because SDL prints errors when it finds no display
    try:
        pygame.display.init()
    except pygame.error:
        return False
    return driver_requested or pygame.display.get_driver() not in _INVISIBLE_DRIVERS


class Animation(Generic[Frame]):
    """A sequence of timed frames. `frame` is the frame to show now.

    Each frame comes with its duration in seconds. If the machine is too slow, frames are skipped.
    """

    def __init__(self, frames: Iterable[tuple[Frame, float]]) -> None:
        self._frames = iter(frames)
        self.frame, self._seconds_left = next(self._frames)
        self.ended = False
        """Whether the last frame has been shown for its full duration."""

    def advance(self, seconds: float) -> None:
        """Advance the time by `seconds`, and move on to the frame that is then due."""
        self._seconds_left -= seconds
        while self._seconds_left <= 0 and not self.ended:
            next_frame = next(self._frames, None)
            if next_frame is None:
                self.ended = True
            else:
                self.frame, self._seconds_left = next_frame[0], self._seconds_left + next_frame[1]


class Window:
    """A resizable window that scales a canvas to fit. pygame has only one window per process."""

    def __init__(self, title: str, size: Size) -> None:
        self._title, self._size = title, size
        self._canvas: Canvas | None = None
        self._surface: pygame.Surface | None = None
        self.closed = False

    def _screen(self) -> pygame.Surface:
        """Return the window's surface, and open the window first if necessary.

        The window is also reopened if another environment has closed it.
        """
        if not pygame.display.get_init() or pygame.display.get_surface() is None:
            self._surface = None
        if self._surface is None:
            width, height = self._size
            desktop = pygame.display.get_desktop_sizes()[0] if self.is_visible else (10**6, 10**6)
            scale = min(1, 0.95 * desktop[0] / width, 0.9 * desktop[1] / height)
            pygame.display.set_caption(self._title)
            pygame.display.set_mode((int(width * scale), int(height * scale)), pygame.RESIZABLE)
        self._surface = pygame.display.get_surface()
        assert self._surface is not None
        return self._surface

    @property
    def is_visible(self) -> bool:
        """Whether the video driver shows the window on a screen."""
        pygame.display.init()
        return pygame.display.get_driver() not in _INVISIBLE_DRIVERS

    def show(self, canvas: Canvas) -> None:
        screen, self._canvas = self._screen(), canvas
        area = pygame.Rect(0, 0, *canvas.size).fit(screen.get_rect())
        screen.fill(TABLE)
        screen.blit(canvas.scaled(area.size), area)
        pygame.display.flip()

    def _handle_events(self) -> None:
        """Close the window on Escape or its close button, and redraw it when it needs that."""
        self._screen()
        for event in pygame.event.get():
            is_key = event.type == pygame.KEYDOWN
            if event.type == pygame.QUIT or (is_key and event.key == pygame.K_ESCAPE):
                self.close()
                return
            if event.type in (pygame.WINDOWEXPOSED, pygame.WINDOWSIZECHANGED) and self._canvas:
                self.show(self._canvas)

    def play(self, artist: Artist[Any], frames: list[tuple[Any, float]]) -> None:
        """Play timed scenes in real time. If the window is invisible, draw only the last scene."""
        if self.closed:
            return
        animation, shown = Animation(frames if self.is_visible else [(frames[-1][0], 0.0)]), None
        for seconds in self.frame_times():
            animation.advance(seconds)
            if animation.frame is not shown:
                shown = animation.frame
                self.show(artist.paint(shown, {}))
            self._handle_events()
            if animation.ended:
                return

    def frame_times(self) -> Iterator[float]:
        """Yield the seconds since the previous frame, repeatedly, until the window is closed."""
        previous = time.monotonic()
        while not self.closed:
            now = time.monotonic()
            yield now - previous
            previous = now
            time.sleep(_FRAME_SLEEP)

    def close(self) -> None:
        if self._surface is not None:
            pygame.display.quit()
        self._surface, self.closed = None, True
