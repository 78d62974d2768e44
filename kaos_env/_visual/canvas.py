"""Shapes and text on a pygame surface. It needs no screen."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pygame
from numpy.typing import NDArray

from .style import INK, PAPER, TABLE, Colour

Point: TypeAlias = tuple[float, float]
Size: TypeAlias = tuple[int, int]
Pixels: TypeAlias = NDArray[np.uint8]
Paint: TypeAlias = Colour | None
Align: TypeAlias = Literal["left", "centre", "right"]

FINE = 2
"""Supersampling: a canvas has this many dots to a pixel each way, to smooth the edges."""
_LONGEST_TEXT = 200


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, centre: Point, width: float, height: float) -> "Box":
        return cls(centre[0] - width / 2, centre[1] - height / 2, width, height)

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    def grown(self, margin: float) -> "Box":
        return Box.around(self.centre, self.width + 2 * margin, self.height + 2 * margin)

    def holds(self, point: Point) -> bool:
        return self.x <= point[0] < self.right and self.y <= point[1] < self.bottom


def between(start: Point, end: Point, share: float) -> Point:
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def polar(centre: Point, radius: float, degrees: float) -> Point:
    """Angles run counter-clockwise from the right, as they look on the screen."""
    angle = math.radians(degrees)
    return centre[0] + radius * math.cos(angle), centre[1] - radius * math.sin(angle)


def arc(centre: Point, radius: float, start: float, stop: float) -> list[Point]:
    return [polar(centre, radius, start + (stop - start) * i / 24) for i in range(25)]


class Canvas:
    """A picture of `size` pixels. Without a background it is a sprite, to `stamp` on others."""

    def __init__(self, size: Size, background: Colour | None = TABLE) -> None:
        self.size = size
        dots = size[0] * FINE, size[1] * FINE
        self.surface = pygame.Surface(dots, 0 if background else pygame.SRCALPHA, 32)
        self.surface.fill(background or (*INK, 0))

    def rect(
        self, box: Box, fill: Paint, radius: float = 0, outline: Paint = None, width: float = 1
    ) -> None:
        for colour, line in (fill, 0), (outline, _dots(width)):
            if colour:
                pygame.draw.rect(self.surface, colour, _rect(box), line, _dots(radius))

    def circle(
        self, centre: Point, radius: float, fill: Paint, outline: Paint = None, width: float = 1
    ) -> None:
        for colour, line in (fill, 0), (outline, _dots(width)):
            if colour:
                pygame.draw.circle(self.surface, colour, _at(centre), _dots(radius), line)

    def oval(self, box: Box, fill: Colour, outline: Paint = None, width: float = 1) -> None:
        for colour, line in (fill, 0), (outline, _dots(width)):
            if colour:
                pygame.draw.ellipse(self.surface, colour, _rect(box), line)

    def polygon(
        self, points: Sequence[Point], fill: Colour, outline: Paint = None, width: float = 1
    ) -> None:
        pygame.draw.polygon(self.surface, fill, [_at(point) for point in points])
        if outline:
            self.line([*points, points[0]], outline, width)

    def line(self, points: Sequence[Point], colour: Colour, width: float = 1) -> None:
        """A polyline with round ends and joints, which pygame's own thick lines lack."""
        for start, end in pairwise(points):
            heading = _heading(start, end)
            sides = (start, 90), (end, 90), (end, -90), (start, -90)
            self.polygon([polar(p, (width - 0.5) / 2, heading + turn) for p, turn in sides], colour)
        for point in points:
            self.circle(point, width / 2, colour)

    def arrowhead(self, origin: Point, tip: Point, colour: Colour, length: float = 7) -> None:
        back = _heading(tip, origin)
        self.polygon([tip, polar(tip, length, back + 32), polar(tip, length, back - 32)], colour)

    def arrow(self, points: Sequence[Point], colour: Colour, width: float = 2) -> None:
        self.line(points, colour, width)
        tip = polar(points[-1], 1.5 * width, _heading(points[-2], points[-1]))
        self.arrowhead(points[-2], tip, colour, 3.5 * width)

    def text(
        self,
        words: str,
        at: Point,
        size: float,
        colour: Colour = PAPER,
        align: Align = "left",
        room: float = 2000,
    ) -> float:
        """Write one line with its middle at `at`'s height, cut to `room`. Returns its width."""
        image = _render_text(words[:_LONGEST_TEXT], _dots(size), colour, _dots(room))
        x, y = _at(at)
        left = x - image.get_width() * ("left", "centre", "right").index(align) // 2
        self.surface.blit(image, (left, y - image.get_height() // 2))
        return image.get_width() / FINE

    def stamp(self, sprite: "Canvas", centre: Point, width: float, degrees: float = 0) -> None:
        """Draw a sprite that no longer changes, `width` pixels wide."""
        image = _shrunk(sprite, _dots(width))
        if degrees:
            image = pygame.transform.rotozoom(image, degrees, 1)
        self.surface.blit(image, image.get_rect(center=_at(centre)))

    def paste(self, other: "Canvas", corner: Point = (0, 0)) -> None:
        self.surface.blit(other.surface, _at(corner))

    def scaled(self, size: Size) -> pygame.Surface:
        return pygame.transform.smoothscale(self.surface, size)

    def pixels(self) -> Pixels:
        """A fresh `[height, width, 3]` array."""
        data = bytearray(pygame.image.tobytes(self.scaled(self.size), "RGB"))
        return np.frombuffer(data, np.uint8).reshape(self.size[1], self.size[0], 3)


def text_width(words: str, size: float) -> float:
    return _render_text(words, _dots(size), PAPER, _dots(2000)).get_width() / FINE


def _dots(length: float) -> int:
    return round(length * FINE)


def _at(point: Point) -> tuple[int, int]:
    return _dots(point[0]), _dots(point[1])


def _rect(box: Box) -> pygame.Rect:
    return pygame.Rect(*map(_dots, box))


def _heading(start: Point, end: Point) -> float:
    return math.degrees(math.atan2(start[1] - end[1], end[0] - start[0]))


@lru_cache(maxsize=512)
def _shrunk(sprite: Canvas, width: int) -> pygame.Surface:
    return sprite.scaled((width, round(width * sprite.size[1] / sprite.size[0])))


@lru_cache(maxsize=1024)
def _render_text(words: str, size: int, colour: Colour, room: int) -> pygame.Surface:
    """Render text. The font is not kept, as another library's `pygame.quit()` would spoil it."""
    pygame.font.init()
    font = pygame.font.Font(None, round(size / 0.6875))  # pygame shrinks its own font by this
    shown = whole = "".join(letter if letter.isprintable() else "?" for letter in words)
    kept = len(whole) // 2
    while kept and font.size(shown)[0] > room:  # run folders differ at the end, so that stays
        shown, kept = f"{whole[: kept - 1]}…{whole[-kept:]}", kept - 1
    return font.render(shown if font.size(shown)[0] else " ", True, colour)
