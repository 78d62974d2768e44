"""The hourglass."""

import math
from functools import lru_cache

from kaos_env._visual import GOLD, MUTED, RAISED, WOOD, Box, Canvas, Point

_NECK, _BULB = 50, 41


def _glass(start: float, stop: float) -> list[Point]:
    """The outline of the glass between two heights."""
    heights = [start + (stop - start) * i / 24 for i in range(25)]
    side = [
        (2.5 + 25 * math.sin(min(abs(y - _NECK) / 30, 1) * math.pi / 2) ** 1.6, y) for y in heights
    ]
    return [(40 + x, y) for x, y in side] + [(40 - x, y) for x, y in reversed(side)]


@lru_cache(maxsize=64)
def hourglass(sand: float) -> Canvas:
    """A sprite, with this share of the sand still in the upper bulb."""
    sprite, top, bottom = Canvas((80, 100), None), _NECK - _BULB, _NECK + _BULB
    sprite.polygon(_glass(top, bottom), RAISED)
    heap = bottom - 22 * (1 - sand)
    if sand > 0:
        sprite.polygon(_glass(_NECK - 34 * sand**0.6, _NECK), GOLD)
    if sand < 1:
        sprite.polygon(_glass(heap, bottom), GOLD)
        sprite.polygon([(16, heap), (40, heap - 9), (64, heap)], GOLD)
    if 0 < sand < 1:
        sprite.line([(40, _NECK), (40, heap)], GOLD, 2)
    outline = _glass(top, bottom)
    sprite.line(outline, MUTED, 2.5)
    for y in 1, 90:
        sprite.rect(Box(4, y, 72, 9), WOOD, 4)
    return sprite
