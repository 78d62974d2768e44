"""The hourglass, the eight motifs (each on a square of 100 by 100), and the cards."""

import math
from functools import cache, lru_cache

from kaos_env._visual import Box, Canvas, Colour, Point, arc, style

_LINE = 4
_WHITE = 255, 255, 255
_RED = 226, 58, 62
_BACK = 62, 96, 168
_NECK, _BULB = 50, 41


def _computer(c: Canvas) -> None:
    case = 206, 212, 224
    c.rect(Box(40, 62, 20, 16), case, 0, style.INK, _LINE)
    c.rect(Box(10, 8, 80, 60), case, 8, style.INK, _LINE)
    c.rect(Box(19, 17, 62, 42), (30, 98, 214), 3)
    c.line([(28, 28), (37, 35), (28, 42)], _WHITE, 5)
    c.line([(44, 44), (56, 44)], _WHITE, 5)
    c.polygon([(18, 77), (82, 77), (93, 92), (7, 92)], case, style.INK, _LINE)
    c.line([(26, 85), (74, 85)], style.INK, 3)


def _glass(c: Canvas) -> None:
    outline = [(22, 24), (78, 24), (69, 94), (31, 94)]
    c.polygon(outline, _WHITE)
    c.polygon([(25, 44), (75, 44), (69, 94), (31, 94)], (255, 150, 20))
    c.line([(48, 82), (59, 10), (80, 5)], _RED, 7)
    c.line([(35, 54), (38, 82)], (255, 220, 150), 5)
    c.line([*outline, outline[0]], style.INK, _LINE)


def _hamburger(c: Canvas) -> None:
    bun = 240, 168, 66
    c.rect(Box(9, 69, 82, 21), bun, 10, style.INK, _LINE)
    c.rect(Box(4, 55, 92, 19), (112, 58, 34), 9, style.INK, _LINE)
    c.polygon([(14, 55), (86, 55), (62, 62), (50, 70), (38, 62)], (255, 222, 60))
    for x in range(13, 90, 15):
        c.circle((x, 50), 9, (70, 176, 60))
    dome = [(x, 46 - (46 - y) * 0.85) for x, y in arc((50, 46), 41, 0, 180)]
    c.polygon(dome, bun, style.INK, _LINE)
    for seed in (34, 30), (50, 22), (66, 30), (50, 35):
        c.oval(Box.around(seed, 8, 5), _WHITE)


def _teddy(c: Canvas) -> None:
    fur, light = (172, 110, 58), (246, 212, 164)
    for x in 21, 79:
        c.circle((x, 25), 18, fur, style.INK, _LINE)
        c.circle((x, 25), 8, light)
    c.oval(Box(10, 18, 80, 75), fur, style.INK, _LINE)
    c.oval(Box(31, 55, 38, 30), light)
    for x in 35, 65:
        c.circle((x, 47), 5.5, style.INK)
    c.oval(Box(42, 58, 16, 11), style.INK)
    c.line([(42, 77), (50, 74), (50, 66), (50, 74), (58, 77)], style.INK, 3)


def _baby_bottle(c: Canvas) -> None:
    teat = 250, 196, 120
    c.rect(Box(42, 2, 16, 22), teat, 8, style.INK, _LINE)
    c.polygon(arc((50, 31), 15, 0, 180), teat, style.INK, _LINE)
    c.rect(Box(26, 36, 48, 62), _WHITE, 12, style.INK, _LINE)
    c.rect(Box(27, 28, 46, 16), (244, 92, 160), 4, style.INK, _LINE)
    for y in 57, 69, 81:
        c.line([(36, y), (50, y)], (244, 92, 160), 5)


def _roller_skates(c: Canvas) -> None:
    boot = [(17, 8), (52, 8), (54, 36), (78, 44), (88, 54), (88, 68), (14, 68)]
    c.polygon(boot, (140, 76, 220), style.INK, _LINE)
    for y in 20, 30, 40:
        c.line([(37, y + 2), (49, y)], _WHITE, 4)
    c.rect(Box(10, 63, 82, 11), _WHITE, 4, style.INK, _LINE)
    for x in 28, 73:
        c.circle((x, 84), 14, (255, 208, 40), style.INK, _LINE)
        c.circle((x, 84), 4, style.INK)


def _bicycle(c: Canvas) -> None:
    rear, front, crank = (22, 66), (78, 66), (47, 66)
    for hub in rear, front:
        c.circle(hub, 22, _WHITE, style.INK, 6)
    c.line([(38, 38), rear, crank, (69, 38), (38, 38), crank], _RED, 6)
    c.line([front, (65, 22)], _RED, 6)
    c.line([(38, 38), (35, 28)], _RED, 6)
    c.line([(27, 27), (43, 27)], style.INK, 7)
    c.line([(58, 21), (70, 19), (77, 24)], style.INK, 6)
    c.circle(crank, 6, style.INK)


def _sunglasses(c: Canvas) -> None:
    c.line([(5, 44), (17, 22), (26, 23)], style.INK, 5)
    c.line([(95, 44), (83, 22), (74, 23)], style.INK, 5)
    c.line([(5, 45), (95, 45)], style.INK, 8)
    for x in 25, 75:
        c.polygon([(x + 21, 44), (x - 21, 44), *arc((x, 56), 21, 180, 360)], style.INK)
        c.line([(x - 10, 62), (x + 1, 51)], (130, 214, 255), 5)


_DRAWINGS = (
    (_computer, (190, 220, 255)),
    (_glass, (255, 244, 176)),
    (_hamburger, (255, 208, 196)),
    (_teddy, (196, 240, 236)),
    (_baby_bottle, (255, 214, 238)),
    (_roller_skates, (224, 212, 255)),
    (_bicycle, (204, 242, 190)),
    (_sunglasses, (255, 214, 150)),
)
"""By motif: its drawing and its background colour."""


@cache
def _sprite(motif: int) -> Canvas:
    sprite = Canvas((100, 100), None)
    _DRAWINGS[motif][0](sprite)
    return sprite


def square(canvas: Canvas, motif: int, centre: Point, side: float) -> None:
    """A motif as a lane shows it."""
    canvas.rect(Box.around(centre, side, side), _DRAWINGS[motif][1], side / 7)
    canvas.stamp(_sprite(motif), centre, side * 0.86)


def card(canvas: Canvas, motif: int | None, box: Box, edge: Colour | None = None) -> None:
    """A card, face down where the motif is None."""
    radius = box.width / 7
    if edge:
        canvas.rect(box.grown(1.5), edge, radius + 1.5)
    if motif is None:
        canvas.rect(box, _BACK, radius, style.PAPER, 1.5)
        x, y = box.centre
        reach = box.width / 4
        corners = [(x - reach, y), (x, y - 1.4 * reach), (x + reach, y), (x, y + 1.4 * reach)]
        canvas.polygon(corners, style.blend(_BACK, style.PAPER, 0.35))
    else:
        canvas.rect(box, _DRAWINGS[motif][1], radius, edge or _WHITE, 1.5)
        canvas.stamp(_sprite(motif), box.centre, box.width * 0.84)


def _hourglass_outline(start: float, stop: float) -> list[Point]:
    """The outline of the glass between two heights."""
    heights = [start + (stop - start) * i / 24 for i in range(25)]
    bulges = [math.sin(min(abs(y - _NECK) / 30, 1) * math.pi / 2) ** 1.6 for y in heights]
    side = [(2.5 + 25 * bulge, y) for bulge, y in zip(bulges, heights, strict=True)]
    return [(40 + x, y) for x, y in side] + [(40 - x, y) for x, y in reversed(side)]


@lru_cache(maxsize=64)
def hourglass(sand: float, in_doubt: float) -> Canvas:
    """A sprite, with a share of the sand in the upper bulb, and a share that may not be there."""
    sprite, top, bottom = Canvas((80, 100), None), _NECK - _BULB, _NECK + _BULB
    sprite.polygon(_hourglass_outline(top, bottom), style.RAISED)
    heap = bottom - 22 * (1 - sand)
    if sand > 0:
        sprite.polygon(_hourglass_outline(_NECK - 34 * sand**0.6, _NECK), style.GOLD)
    if in_doubt:
        sure = _NECK - 34 * max(sand - in_doubt, 0) ** 0.6
        faded = style.blend(style.RAISED, style.GOLD, 0.4)
        sprite.polygon(_hourglass_outline(_NECK - 34 * sand**0.6, sure), faded)
        sprite.text("?", (73, _NECK), 26, style.PAPER, "centre")
    if sand < 1:
        sprite.polygon(_hourglass_outline(heap, bottom), style.GOLD)
        sprite.polygon([(16, heap), (40, heap - 9), (64, heap)], style.GOLD)
    if 0 < sand < 1:
        sprite.line([(40, _NECK), (40, heap)], style.GOLD, 2)
    sprite.line(_hourglass_outline(top, bottom), style.MUTED, 2.5)
    for y in 1, 90:
        sprite.rect(Box(4, y, 72, 9), style.WOOD, 4)
    return sprite
