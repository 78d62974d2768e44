"""The colours of all game images.

No information is shown by colour alone. Text or a shape always shows it too.
"""

from typing import TypeAlias

Colour: TypeAlias = tuple[int, int, int]

TABLE = 20, 33, 52  # the background
PANEL = 32, 50, 76
RAISED = 48, 72, 106  # buttons and bars on a panel
FAINT = 84, 108, 142  # outlines
MUTED = 158, 178, 204  # secondary text
PAPER = 253, 248, 236  # light text and shapes
INK = 28, 30, 42  # dark text and outlines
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


def blend(start: Colour, end: Colour, fraction: float) -> Colour:
    """Interpolate linearly between two colours."""
    red, green, blue = (round(a + (b - a) * fraction) for a, b in zip(start, end, strict=True))
    return red, green, blue
