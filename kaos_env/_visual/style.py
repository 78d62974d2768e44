"""The colours of every picture. No meaning rests on colour alone: text or shape repeats it."""

from typing import TypeAlias

Colour: TypeAlias = tuple[int, int, int]

TABLE = 20, 33, 52
PANEL = 32, 50, 76
RAISED = 48, 72, 106
FAINT = 84, 108, 142
MUTED = 158, 178, 204
PAPER = 253, 248, 236
INK = 28, 30, 42
GOLD = 255, 200, 61
GOOD = 104, 219, 154
BAD = 255, 122, 112
VIOLET = 196, 166, 255
SKY = 120, 204, 255
WOOD = 190, 132, 78

SEATS = (
    (255, 138, 76),
    (86, 184, 255),
    (120, 216, 112),
    (255, 134, 190),
    (250, 226, 92),
    (178, 150, 255),
    (70, 220, 208),
    (232, 232, 240),
)


def blend(one: Colour, other: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(one, other, strict=True))
    return red, green, blue
