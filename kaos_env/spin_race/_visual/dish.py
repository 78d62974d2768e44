"""Drawing of the dish, with its pits, the balls and the top."""

import math
from collections.abc import Sequence
from functools import cache

from kaos_env._visual import Box, Canvas, Colour, Point, arc, disc, polar, style, tag

from .._dish_layout import DishLayout, DishState

RADIUS = 156
"""The radius of the dish in pixels, without its rim."""
RIM = 26
"""The extra radius in pixels for the rim, and for balls that have jumped out."""
_LIGHT, _DARK = (250, 226, 178), (226, 178, 116)
_PIT = 104, 62, 36
_STRIPES = (226, 58, 62), style.PAPER, (30, 98, 214), style.GOLD


class DishView:
    """The drawing of a dish."""

    def __init__(self, layout: DishLayout) -> None:
        self._dish, self._pits, self._scale = (
            layout.dish,
            layout.pits(),
            RADIUS / layout.dish.radius,
        )

    def draw(self, canvas: Canvas, centre: Point, state: DishState | None) -> None:
        """Draw the dish with the balls and the top. If `state` is None, draw an empty dish."""

        def to_pixels(point: Point) -> Point:
            return centre[0] + point[0] * self._scale, centre[1] - point[1] * self._scale

        canvas.circle(centre, RADIUS + 10, style.WOOD, style.blend(style.WOOD, style.INK, 0.45), 2)
        for ring in range(5):
            canvas.circle(centre, RADIUS * (1 - ring / 5.5), style.blend(_LIGHT, _DARK, ring / 4))
        canvas.circle(centre, RADIUS, None, style.blend(style.WOOD, style.INK, 0.45), 1.5)
        size = max(self._dish.pit_radius * self._scale, 6)
        for point, value in self._pits:
            canvas.circle(to_pixels(point), size + 1, _PIT)
            font_size = min(size * 1.4, 18) / len(value or "0") ** 0.5
            canvas.text(value, to_pixels(point), font_size, style.PAPER, "centre")
        if state is None:
            return
        for seat, trail in enumerate(state.trails):
            colour = style.blend(style.SEATS[seat], style.INK, 0.15)
            canvas.line([to_pixels(point) for point in trail], colour, 3)
        top_radius = self._dish.top_radius * self._scale
        canvas.stamp(_top_from_above(), to_pixels(state.top), 2 * top_radius, state.rotation % 360)
        if state.direction:
            draw_spin_arrow(
                canvas, to_pixels(state.top), top_radius + 9, state.direction < 0, style.PAPER, 3
            )
        size = max(self._dish.ball_radius * self._scale, 7) + 1.5
        for seat, point in enumerate(state.balls):
            disc(canvas, seat, to_pixels(point), size)
        occupied = [
            to_pixels(point) for point in (*state.balls, *(point for point, _ in self._pits))
        ]
        for point, score in zip(state.balls, state.scores, strict=False):
            if score:  # show the score beside the ball, because the ball covers its pit's number
                occupied.append(_emptiest_spot(to_pixels(point), size + 12, occupied))
                tag(canvas, f"+{score}", occupied[-1], style.INK, 11, style.GOLD)


def _emptiest_spot(centre: Point, radius: float, occupied: Sequence[Point]) -> Point:
    """Return a point on a circle around `centre` that is well away from the `occupied` points."""
    others = [point for point in occupied if point != centre]
    candidates = (polar(centre, radius, angle) for angle in range(0, 360, 30))
    return max(candidates, key=lambda spot: min(30, *(math.dist(spot, other) for other in others)))


@cache
def _top_from_above() -> Canvas:
    sprite, centre = Canvas((100, 100), None), (50, 50)
    for wedge in range(8):
        sprite.polygon([centre, *arc(centre, 48, 45 * wedge, 45 * wedge + 45)], _STRIPES[wedge % 4])
    sprite.circle(centre, 50, None, style.INK, 4)
    sprite.circle(centre, 13, style.WOOD, style.INK, 4)
    return sprite


@cache
def top_from_the_side() -> Canvas:
    sprite = Canvas((100, 100), None)
    sprite.rect(Box(42, 2, 16, 36), style.WOOD, 6)
    sprite.polygon([(6, 52), (94, 52), (58, 82), (50, 98), (42, 82)], _STRIPES[0])
    sprite.oval(Box(4, 28, 92, 42), style.GOLD)
    sprite.oval(Box(24, 35, 52, 22), _STRIPES[2])
    sprite.rect(Box(42, 20, 16, 28), style.WOOD, 6)
    return sprite


def draw_spin_arrow(
    canvas: Canvas, centre: Point, radius: float, clockwise: bool, colour: Colour, width: float
) -> None:
    """Draw a circular arrow that shows the direction of a spin."""
    start, stop = (400, 140) if clockwise else (140, 400)
    canvas.line(arc(centre, radius, start, stop), colour, width)
    end = polar(centre, radius, stop)
    tip = polar(end, 2.6 * width, stop + (-100 if clockwise else 100))
    canvas.arrowhead(end, tip, colour, 4 * width)
