"""Where the pits, the top and the balls are in the dish. Lengths are in mm, with y pointing up."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ._dish import Dish
from ._physics import SpinPaths
from ._tallies import Tallies

Point = tuple[float, float]
_TALLY_PIT_DISTANCE = 68
"""The distance from the centre to the pits that are drawn for a `Tallies` dish."""
_OUTSIDE = 1.115
"""The distance at which a ball that has jumped out is drawn, as a multiple of the radius."""


class DishState(NamedTuple):
    """The top and the balls at one moment."""

    balls: tuple[Point, ...]
    top: Point = (0.0, 0.0)
    rotation: float = 0.0
    """The top's angle of rotation in degrees."""
    direction: int = 0
    """1 while the top spins counter-clockwise, -1 while it spins clockwise, and otherwise 0."""
    scores: tuple[int, ...] = ()
    """Each ball's score. Empty until the balls have stopped."""
    trails: tuple[tuple[Point, ...], ...] = ()
    """The recent path of each ball."""


class DishLayout:
    """The layout of a dish. One that is only counts of scores gets an unlabelled pit per ball."""

    def __init__(self, dish: Dish | Tallies, players: int) -> None:
        self._from_tallies, self._players = isinstance(dish, Tallies), players
        self.dish = dish if isinstance(dish, Dish) else Dish()

    def _points_on_circle(self, distance: float) -> list[Point]:
        """Return a point for each seat, evenly spaced on a circle of radius `distance`."""
        angles = (math.tau * (0.25 - seat / self._players) for seat in range(self._players))
        return [(distance * math.cos(angle), distance * math.sin(angle)) for angle in angles]

    def pits(self) -> list[tuple[Point, str]]:
        """Return the centre and the label of each pit."""
        if self._from_tallies:
            return [(point, "") for point in self._points_on_circle(_TALLY_PIT_DISTANCE)]
        return [((x, y), str(value)) for x, y, value in self.dish.all_pits()]

    def initial_state(self) -> DishState:
        """Return the state before a spin, with the balls around the top."""
        return DishState(tuple(self._points_on_circle(self.dish.start_distance)))

    def state_from_scores(self, scores: Sequence[int], seed: int) -> DishState:
        """Place each ball in a pit that matches its score, for a spin that was not simulated.

        `seed` selects among the pits with the same value.
        """
        pits = [
            (x, y, score)
            for (x, y), score in zip(
                self._points_on_circle(_TALLY_PIT_DISTANCE), scores, strict=True
            )
        ]
        if not self._from_tallies:
            pits = self.dish.all_pits()
            pits = [pits[i] for i in np.random.default_rng(seed).permutation(len(pits))]
        balls = list(self.initial_state().balls)
        for seat, score in enumerate(scores):
            if pit := next((pit for pit in pits if score and pit[2] == score), None):
                pits.remove(pit)
                balls[seat] = pit[:2]
        return DishState(tuple(balls), scores=tuple(scores))

    def state_at(self, paths: SpinPaths, fraction: float, trail: int = 0) -> DishState:
        """Return the state when a fraction of a spin's animation has passed.

        Most collisions happen in the first second, so the animation of a long spin starts in real
        time and then speeds up. The balls' trails go back `trail` points of the paths.
        """
        speed_up = float(paths.seconds[-1]) / animation_seconds(paths)
        passed = fraction / speed_up + (1 - 1 / speed_up) * fraction**3
        frame = round((len(paths.seconds) - 1) * passed)
        points = paths.balls[max(frame - trail, 0) : frame + 1]
        balls = []
        for (x, y), gone in zip(points[-1].tolist(), paths.gone[frame], strict=True):
            outward = _OUTSIDE * self.dish.radius / math.hypot(x, y) if gone else 1
            balls.append((x * outward, y * outward))
        direction = int(np.sign(paths.turn_rate[frame]))
        rotation = float(paths.turn_rate[: frame + 1].sum()) / 8  # slowed to avoid flicker
        trails = tuple(tuple(map(tuple, path)) for path in points.swapaxes(0, 1).tolist())
        top = tuple(paths.top[frame].tolist())
        return DishState(tuple(balls), top, rotation, direction, trails=trails)


def animation_seconds(paths: SpinPaths) -> float:
    """Return how long a simulated spin is shown, which is at most 4 seconds."""
    return min(float(paths.seconds[-1]), 4.0)
