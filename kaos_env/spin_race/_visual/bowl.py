"""The dish with its pits, the balls and the top."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from kaos_env._visual import Box, Canvas, Colour, Point, arc, disc, polar, style, tag

from .._dish import Dish
from .._physics import Paths
from .._tallies import Tallies

RADIUS = 156
"""The bowl's radius in pixels. Its rim and the balls that have jumped it take `RIM` more."""
RIM = 26
_LIGHT, _DARK = (250, 226, 178), (226, 178, 116)
_PIT = 104, 62, 36
_STRIPES = (226, 58, 62), style.PAPER, (30, 98, 214), style.GOLD


class DishState(NamedTuple):
    """Where everything in the dish is, in mm from the centre with y up."""

    balls: tuple[Point, ...]
    top: Point = (0.0, 0.0)
    turned: float = 0.0
    """In degrees."""
    direction: int = 0
    """1 while the top spins counter-clockwise, -1 clockwise."""
    scores: tuple[int, ...] = ()
    """Once the balls have stopped."""
    trails: tuple[tuple[Point, ...], ...] = ()


class Bowl:
    def __init__(self, dish: Dish | Tallies, players: int) -> None:
        self._counted = isinstance(dish, Tallies)
        """Tallies describe no pits, so each ball gets one that shows whatever it scores."""
        self._dish = dish if isinstance(dish, Dish) else Dish()
        self._players, self._scale = players, RADIUS / self._dish.radius

    def _round(self, distance: float) -> list[Point]:
        angles = (math.tau * (0.25 - seat / self._players) for seat in range(self._players))
        return [(distance * math.cos(angle), distance * math.sin(angle)) for angle in angles]

    def ready(self) -> DishState:
        return DishState(tuple(self._round(self._dish.start_distance)))

    def drawn(self, scores: Sequence[int], spin: int) -> DishState:
        """Balls in pits of their scores, where no paths were simulated. `spin` varies which."""
        pits = [(x, y, score) for (x, y), score in zip(self._round(68), scores, strict=True)]
        if not self._counted:
            pits = self._dish.all_pits()
            pits = [pits[i] for i in np.random.default_rng(spin).permutation(len(pits))]
        balls = list(self.ready().balls)
        for seat, score in enumerate(scores):
            if pit := next((pit for pit in pits if score and pit[2] == score), None):
                pits.remove(pit)
                balls[seat] = pit[:2]
        return DishState(tuple(balls), scores=tuple(scores))

    def along(self, paths: Paths, moment: int, trail: int) -> DishState:
        """One moment of a live spin, with the paths of the `trail` moments before it."""
        places = paths.balls[max(moment - trail, 0) : moment + 1]
        balls = []
        for (x, y), gone in zip(places[-1].tolist(), paths.gone[moment], strict=True):
            outward = (RADIUS + RIM - 8) / self._scale / math.hypot(x, y) if gone else 1
            balls.append((x * outward, y * outward))
        direction = int(np.sign(paths.turn_rate[moment]))
        turned = float(paths.turn_rate[: moment + 1].sum()) / 8  # slowed, or it would flicker
        trails = tuple(tuple(map(tuple, path)) for path in places.swapaxes(0, 1).tolist())
        top = tuple(paths.top[moment].tolist())
        return DishState(tuple(balls), top, turned, direction, trails=trails)

    def draw(self, canvas: Canvas, centre: Point, state: DishState | None) -> None:
        """Draw the dish with the balls and the top, or empty if `state` is None."""

        def at(place: Point) -> Point:
            return centre[0] + place[0] * self._scale, centre[1] - place[1] * self._scale

        canvas.circle(centre, RADIUS + 10, style.WOOD, style.blend(style.WOOD, style.INK, 0.45), 2)
        for ring in range(5):
            canvas.circle(centre, RADIUS * (1 - ring / 5.5), style.blend(_LIGHT, _DARK, ring / 4))
        canvas.circle(centre, RADIUS, None, style.blend(style.WOOD, style.INK, 0.45), 1.5)
        size = max(self._dish.pit_radius * self._scale, 6)
        for place, value in self._pits():
            canvas.circle(at(place), size + 1, _PIT)
            font_size = min(size * 1.4, 18) / len(value or "0") ** 0.5
            canvas.text(value, at(place), font_size, style.PAPER, "centre")
        if state is None:
            return
        for seat, trail in enumerate(state.trails):
            colour = style.blend(style.SEATS[seat], style.INK, 0.15)
            canvas.line([at(place) for place in trail], colour, 3)
        reach = self._dish.top_radius * self._scale
        canvas.stamp(_top_from_above(), at(state.top), 2 * reach, state.turned % 360)
        if state.direction:
            turning(canvas, at(state.top), reach + 9, state.direction < 0, style.PAPER, 3)
        size = max(self._dish.ball_radius * self._scale, 7) + 1.5
        for seat, place in enumerate(state.balls):
            disc(canvas, seat, at(place), size)
        taken = [at(place) for place in (*state.balls, *(place for place, _ in self._pits()))]
        for place, score in zip(state.balls, state.scores, strict=False):
            if score:  # beside the ball, which hides its pit's number
                taken.append(_freest(at(place), size + 12, taken))
                tag(canvas, f"+{score}", taken[-1], style.INK, 11, style.GOLD)

    def _pits(self) -> Iterator[tuple[Point, str]]:
        if self._counted:
            return ((place, "") for place in self._round(68))
        return (((x, y), str(value)) for x, y, value in self._dish.all_pits())


def _freest(centre: Point, radius: float, taken: Sequence[Point]) -> Point:
    """The place round a centre that is farthest from everything else."""
    others = [point for point in taken if point != centre]
    places = (polar(centre, radius, angle) for angle in range(0, 360, 30))
    return max(places, key=lambda place: min(30, *(math.dist(place, other) for other in others)))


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


def turning(
    canvas: Canvas, centre: Point, radius: float, clockwise: bool, colour: Colour, width: float
) -> None:
    """An arrow that runs most of the way round."""
    start, stop = (400, 140) if clockwise else (140, 400)
    canvas.line(arc(centre, radius, start, stop), colour, width)
    end = polar(centre, radius, stop)
    tip = polar(end, 2.6 * width, stop + (-100 if clockwise else 100))
    canvas.arrowhead(end, tip, colour, 4 * width)
