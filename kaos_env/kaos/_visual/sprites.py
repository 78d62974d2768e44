"""Sprites for the eight motifs, the cards and the hourglass. A motif is 100 by 100 pixels."""

import math
from functools import cache, lru_cache

from kaos_env._visual import Box, Canvas, Colour, Point, arc, style

_LINE_WIDTH = 4
_WHITE = 255, 255, 255
_RED = 226, 58, 62
_CARD_BACK = 62, 96, 168
_NECK_Y, _BULB_HEIGHT = 50, 41  # of the hourglass


def _computer(canvas: Canvas) -> None:
    case = 206, 212, 224
    canvas.rect(Box(40, 62, 20, 16), case, 0, style.INK, _LINE_WIDTH)
    canvas.rect(Box(10, 8, 80, 60), case, 8, style.INK, _LINE_WIDTH)
    canvas.rect(Box(19, 17, 62, 42), (30, 98, 214), 3)
    canvas.line([(28, 28), (37, 35), (28, 42)], _WHITE, 5)
    canvas.line([(44, 44), (56, 44)], _WHITE, 5)
    canvas.polygon([(18, 77), (82, 77), (93, 92), (7, 92)], case, style.INK, _LINE_WIDTH)
    canvas.line([(26, 85), (74, 85)], style.INK, 3)


def _glass(canvas: Canvas) -> None:
    outline = [(22, 24), (78, 24), (69, 94), (31, 94)]
    canvas.polygon(outline, _WHITE)
    canvas.polygon([(25, 44), (75, 44), (69, 94), (31, 94)], (255, 150, 20))
    canvas.line([(48, 82), (59, 10), (80, 5)], _RED, 7)
    canvas.line([(35, 54), (38, 82)], (255, 220, 150), 5)
    canvas.line([*outline, outline[0]], style.INK, _LINE_WIDTH)


def _hamburger(canvas: Canvas) -> None:
    bun = 240, 168, 66
    canvas.rect(Box(9, 69, 82, 21), bun, 10, style.INK, _LINE_WIDTH)
    canvas.rect(Box(4, 55, 92, 19), (112, 58, 34), 9, style.INK, _LINE_WIDTH)
    canvas.polygon([(14, 55), (86, 55), (62, 62), (50, 70), (38, 62)], (255, 222, 60))
    for x in range(13, 90, 15):
        canvas.circle((x, 50), 9, (70, 176, 60))
    dome = [(x, 46 - (46 - y) * 0.85) for x, y in arc((50, 46), 41, 0, 180)]
    canvas.polygon(dome, bun, style.INK, _LINE_WIDTH)
    for seed in (34, 30), (50, 22), (66, 30), (50, 35):
        canvas.oval(Box.around(seed, 8, 5), _WHITE)


def _teddy(canvas: Canvas) -> None:
    fur, light = (172, 110, 58), (246, 212, 164)
    for x in 21, 79:
        canvas.circle((x, 25), 18, fur, style.INK, _LINE_WIDTH)
        canvas.circle((x, 25), 8, light)
    canvas.oval(Box(10, 18, 80, 75), fur, style.INK, _LINE_WIDTH)
    canvas.oval(Box(31, 55, 38, 30), light)
    for x in 35, 65:
        canvas.circle((x, 47), 5.5, style.INK)
    canvas.oval(Box(42, 58, 16, 11), style.INK)
    canvas.line([(42, 77), (50, 74), (50, 66), (50, 74), (58, 77)], style.INK, 3)


def _baby_bottle(canvas: Canvas) -> None:
    teat = 250, 196, 120
    canvas.rect(Box(42, 2, 16, 22), teat, 8, style.INK, _LINE_WIDTH)
    canvas.polygon(arc((50, 31), 15, 0, 180), teat, style.INK, _LINE_WIDTH)
    canvas.rect(Box(26, 36, 48, 62), _WHITE, 12, style.INK, _LINE_WIDTH)
    canvas.rect(Box(27, 28, 46, 16), (244, 92, 160), 4, style.INK, _LINE_WIDTH)
    for y in 57, 69, 81:
        canvas.line([(36, y), (50, y)], (244, 92, 160), 5)


def _roller_skates(canvas: Canvas) -> None:
    boot = [(17, 8), (52, 8), (54, 36), (78, 44), (88, 54), (88, 68), (14, 68)]
    canvas.polygon(boot, (140, 76, 220), style.INK, _LINE_WIDTH)
    for y in 20, 30, 40:
        canvas.line([(37, y + 2), (49, y)], _WHITE, 4)
    canvas.rect(Box(10, 63, 82, 11), _WHITE, 4, style.INK, _LINE_WIDTH)
    for x in 28, 73:
        canvas.circle((x, 84), 14, (255, 208, 40), style.INK, _LINE_WIDTH)
        canvas.circle((x, 84), 4, style.INK)


def _bicycle(canvas: Canvas) -> None:
    rear, front, crank = (22, 66), (78, 66), (47, 66)
    for hub in rear, front:
        canvas.circle(hub, 22, _WHITE, style.INK, 6)
    canvas.line([(38, 38), rear, crank, (69, 38), (38, 38), crank], _RED, 6)
    canvas.line([front, (65, 22)], _RED, 6)
    canvas.line([(38, 38), (35, 28)], _RED, 6)
    canvas.line([(27, 27), (43, 27)], style.INK, 7)
    canvas.line([(58, 21), (70, 19), (77, 24)], style.INK, 6)
    canvas.circle(crank, 6, style.INK)


def _sunglasses(canvas: Canvas) -> None:
    canvas.line([(5, 44), (17, 22), (26, 23)], style.INK, 5)
    canvas.line([(95, 44), (83, 22), (74, 23)], style.INK, 5)
    canvas.line([(5, 45), (95, 45)], style.INK, 8)
    for x in 25, 75:
        canvas.polygon([(x + 21, 44), (x - 21, 44), *arc((x, 56), 21, 180, 360)], style.INK)
        canvas.line([(x - 10, 62), (x + 1, 51)], (130, 214, 255), 5)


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
"""The drawing function and the background colour of each motif."""


@cache
def _sprite(motif: int) -> Canvas:
    sprite = Canvas((100, 100), None)
    _DRAWINGS[motif][0](sprite)
    return sprite


def square(canvas: Canvas, motif: int, centre: Point, side: float) -> None:
    """Draw a square of a lane, with its motif."""
    canvas.rect(Box.around(centre, side, side), _DRAWINGS[motif][1], side / 7)
    canvas.stamp(_sprite(motif), centre, side * 0.86)


def card(canvas: Canvas, motif: int | None, box: Box, edge: Colour | None = None) -> None:
    """Draw a card, with an optional coloured edge. If `motif` is None, the card is face down."""
    radius = box.width / 7
    if edge:
        canvas.rect(box.grown(1.5), edge, radius + 1.5)
    if motif is None:
        canvas.rect(box, _CARD_BACK, radius, style.PAPER, 1.5)
        x, y = box.centre
        reach = box.width / 4
        corners = [(x - reach, y), (x, y - 1.4 * reach), (x + reach, y), (x, y + 1.4 * reach)]
        canvas.polygon(corners, style.blend(_CARD_BACK, style.PAPER, 0.35))
    else:
        canvas.rect(box, _DRAWINGS[motif][1], radius, edge or _WHITE, 1.5)
        canvas.stamp(_sprite(motif), box.centre, box.width * 0.84)


def _hourglass_outline(start: float, stop: float) -> list[Point]:
    """Return the outline of the hourglass between the y coordinates `start` and `stop`."""
    heights = [start + (stop - start) * i / 24 for i in range(25)]
    bulges = [math.sin(min(abs(y - _NECK_Y) / 30, 1) * math.pi / 2) ** 1.6 for y in heights]
    side = [(2.5 + 25 * bulge, y) for bulge, y in zip(bulges, heights, strict=True)]
    return [(40 + x, y) for x, y in side] + [(40 - x, y) for x, y in reversed(side)]


@lru_cache(maxsize=64)
def hourglass(time_left: float, uncertain: float) -> Canvas:
    """Return a sprite of the hourglass.

    `time_left` is the fraction of the round that is left, and fills the upper bulb. With the
    setting `sand_spread`, a round can end early. `uncertain` is the fraction of the round that may
    be cut off, and that much sand is drawn faded.
    """
    sprite, top, bottom = Canvas((80, 100), None), _NECK_Y - _BULB_HEIGHT, _NECK_Y + _BULB_HEIGHT
    sprite.polygon(_hourglass_outline(top, bottom), style.RAISED)
    heap = bottom - 22 * (1 - time_left)
    if time_left > 0:
        sprite.polygon(_hourglass_outline(_NECK_Y - 34 * time_left**0.6, _NECK_Y), style.GOLD)
    if uncertain:
        certain_level = _NECK_Y - 34 * max(time_left - uncertain, 0) ** 0.6
        faded = style.blend(style.RAISED, style.GOLD, 0.4)
        sprite.polygon(_hourglass_outline(_NECK_Y - 34 * time_left**0.6, certain_level), faded)
        sprite.text("?", (73, _NECK_Y), 26, style.PAPER, "centre")
    if time_left < 1:
        sprite.polygon(_hourglass_outline(heap, bottom), style.GOLD)
        sprite.polygon([(16, heap), (40, heap - 9), (64, heap)], style.GOLD)
    if 0 < time_left < 1:
        sprite.line([(40, _NECK_Y), (40, heap)], style.GOLD, 2)
    sprite.line(_hourglass_outline(top, bottom), style.MUTED, 2.5)
    for y in 1, 90:
        sprite.rect(Box(4, y, 72, 9), style.WOOD, 4)
    return sprite
