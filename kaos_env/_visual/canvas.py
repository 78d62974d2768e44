"""Drawing of shapes and text on a pygame surface. No display is needed."""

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
OptionalColour: TypeAlias = Colour | None
"""The colour of a fill or an outline, or None to leave it out."""
Align: TypeAlias = Literal["left", "centre", "right"]

SUPERSAMPLING = 2
"""A canvas is drawn this many times larger, in *subpixels*, and scaled down to smooth the edges."""
_MAX_TEXT_LENGTH = 200


class Box(NamedTuple):
    """A rectangle in pixels, whose top left corner is at `(x, y)`."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, centre: Point, width: float, height: float) -> "Box":
        """Return the box of the given size that is centred on `centre`."""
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
        """Return the box enlarged by `margin` on every side."""
        return Box.around(self.centre, self.width + 2 * margin, self.height + 2 * margin)


def between(start: Point, end: Point, fraction: float) -> Point:
    """Interpolate linearly between two points."""
    return start[0] + (end[0] - start[0]) * fraction, start[1] + (end[1] - start[1]) * fraction


def polar(centre: Point, radius: float, degrees: float) -> Point:
    """Return the point at a given distance and angle from `centre`.

    An angle of 0 points right, and angles increase counter-clockwise on the screen.
    """
    angle = math.radians(degrees)
    return centre[0] + radius * math.cos(angle), centre[1] - radius * math.sin(angle)


def arc(centre: Point, radius: float, start: float, stop: float) -> list[Point]:
    """Return 25 points along a circular arc, from the angle `start` to `stop` in degrees."""
    return [polar(centre, radius, start + (stop - start) * i / 24) for i in range(25)]


class Canvas:
    """An image of `size` pixels to draw on.

    With `background=None` the canvas is transparent. It can then be used as a sprite, which `stamp`
    draws on another canvas.
    """

    def __init__(self, size: Size, background: Colour | None = TABLE) -> None:
        self.size = size
        subpixels = size[0] * SUPERSAMPLING, size[1] * SUPERSAMPLING
        self.surface = pygame.Surface(subpixels, 0 if background else pygame.SRCALPHA, 32)
        self.surface.fill(background or (*INK, 0))

    def rect(
        self,
        box: Box,
        fill: OptionalColour,
        radius: float = 0,
        outline: OptionalColour = None,
        width: float = 1,
    ) -> None:
        # pygame fills a shape when the line width is 0.
        for colour, line_width in (fill, 0), (outline, _to_subpixels(width)):
            if colour:
                pygame.draw.rect(
                    self.surface, colour, _subpixel_rect(box), line_width, _to_subpixels(radius)
                )

    def circle(
        self,
        centre: Point,
        radius: float,
        fill: OptionalColour,
        outline: OptionalColour = None,
        width: float = 1,
    ) -> None:
        for colour, line_width in (fill, 0), (outline, _to_subpixels(width)):
            if colour:
                pygame.draw.circle(
                    self.surface, colour, _subpixel_point(centre), _to_subpixels(radius), line_width
                )

    def oval(
        self, box: Box, fill: Colour, outline: OptionalColour = None, width: float = 1
    ) -> None:
        for colour, line_width in (fill, 0), (outline, _to_subpixels(width)):
            if colour:
                pygame.draw.ellipse(self.surface, colour, _subpixel_rect(box), line_width)

    def polygon(
        self,
        points: Sequence[Point],
        fill: Colour,
        outline: OptionalColour = None,
        width: float = 1,
    ) -> None:
        pygame.draw.polygon(self.surface, fill, [_subpixel_point(point) for point in points])
        if outline:
            self.line([*points, points[0]], outline, width)

    def line(self, points: Sequence[Point], colour: Colour, width: float = 1) -> None:
        """Draw a polyline with round ends and joints, which pygame's thick lines do not have."""
        for start, end in pairwise(points):
            heading = _heading(start, end)
            sides = (start, 90), (end, 90), (end, -90), (start, -90)
            self.polygon([polar(p, (width - 0.5) / 2, heading + turn) for p, turn in sides], colour)
        for point in points:
            self.circle(point, width / 2, colour)

    def arrowhead(self, origin: Point, tip: Point, colour: Colour, length: float = 7) -> None:
        """Draw an arrowhead at `tip` that points away from `origin`."""
        back = _heading(tip, origin)
        self.polygon([tip, polar(tip, length, back + 32), polar(tip, length, back - 32)], colour)

    def arrow(self, points: Sequence[Point], colour: Colour, width: float = 2) -> None:
        self.line(points, colour, width)
        tip = polar(points[-1], 1.5 * width, _heading(points[-2], points[-1]))
        self.arrowhead(points[-2], tip, colour, 3.5 * width)

    def text(
        self,
        text: str,
        at: Point,
        size: float,
        colour: Colour = PAPER,
        align: Align = "left",
        max_width: float = 2000,
    ) -> float:
        """Draw one line of text, and return its width in pixels.

        The point `at` is the text's left end, centre or right end, depending on `align`. The text
        is always centred vertically. Text that is wider than `max_width` pixels is shortened with
        an ellipsis.
        """
        image = _render_text(
            text[:_MAX_TEXT_LENGTH], _to_subpixels(size), colour, _to_subpixels(max_width)
        )
        x, y = _subpixel_point(at)
        left = x - image.get_width() * ("left", "centre", "right").index(align) // 2
        self.surface.blit(image, (left, y - image.get_height() // 2))
        return image.get_width() / SUPERSAMPLING

    def stamp(self, sprite: "Canvas", centre: Point, width: float, degrees: float = 0) -> None:
        """Draw a sprite, scaled to `width` pixels and rotated by `degrees`.

        The scaled sprite is cached, so the sprite must not be changed afterwards.
        """
        image = _scaled_sprite(sprite, _to_subpixels(width))
        if degrees:
            image = pygame.transform.rotozoom(image, degrees, 1)
        self.surface.blit(image, image.get_rect(center=_subpixel_point(centre)))

    def scaled(self, size: Size) -> pygame.Surface:
        return pygame.transform.smoothscale(self.surface, size)

    def pixels(self) -> Pixels:
        """Return the image as a new RGB array of shape `[height, width, 3]`."""
        data = bytearray(pygame.image.tobytes(self.scaled(self.size), "RGB"))
        return np.frombuffer(data, np.uint8).reshape(self.size[1], self.size[0], 3)


def text_width(text: str, size: float) -> float:
    return (
        _render_text(text, _to_subpixels(size), PAPER, _to_subpixels(2000)).get_width()
        / SUPERSAMPLING
    )


def _to_subpixels(length: float) -> int:
    return round(length * SUPERSAMPLING)


def _subpixel_point(point: Point) -> tuple[int, int]:
    return _to_subpixels(point[0]), _to_subpixels(point[1])


def _subpixel_rect(box: Box) -> pygame.Rect:
    return pygame.Rect(*map(_to_subpixels, box))


def _heading(start: Point, end: Point) -> float:
    """Return the direction from `start` to `end` in degrees, measured as in `polar`."""
    return math.degrees(math.atan2(start[1] - end[1], end[0] - start[0]))


@lru_cache(maxsize=512)
def _scaled_sprite(sprite: Canvas, width: int) -> pygame.Surface:
    return sprite.scaled((width, round(width * sprite.size[1] / sprite.size[0])))


@lru_cache(maxsize=1024)
def _render_text(text: str, size: int, colour: Colour, max_width: int) -> pygame.Surface:
    """Render one line of text, shortened to at most `max_width` subpixels.

    The font object is not cached, because a `pygame.quit()` call by another library would
    invalidate it.
    """
    pygame.font.init()
    # pygame multiplies the size of its default font by 0.6875, which the division cancels.
    font = pygame.font.Font(None, round(size / 0.6875))
    shown = full_text = "".join(letter if letter.isprintable() else "?" for letter in text)
    chars_per_end = len(full_text) // 2
    # Cut out the middle, because players are often named by paths that differ only at the end.
    while chars_per_end and font.size(shown)[0] > max_width:
        shown, chars_per_end = (
            f"{full_text[: chars_per_end - 1]}…{full_text[-chars_per_end:]}",
            chars_per_end - 1,
        )
    return font.render(shown if font.size(shown)[0] else " ", True, colour)
