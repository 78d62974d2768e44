"""Elements that the images of all games share: pawns, labels and action probabilities."""

from functools import cache

from .canvas import Box, Canvas, Point, polar, text_width
from .style import GOLD, INK, MUTED, PAPER, RAISED, SEATS, SKY, Colour

MARGIN = 16


@cache
def _pawn_sprite(seat: int) -> Canvas:
    sprite, colour = Canvas((80, 100), None), SEATS[seat]
    sprite.polygon([(30, 30), (50, 30), (72, 88), (68, 96), (12, 96), (8, 88)], colour, INK, 5)
    sprite.circle((40, 21), 20, colour, INK, 5)
    sprite.text(str(seat), (40, 71), 50, INK, "centre")
    return sprite


def pawn(canvas: Canvas, seat: int, foot: Point, height: float) -> None:
    """Draw a seat's pawn, with the middle of its base at `foot`."""
    canvas.stamp(_pawn_sprite(seat), (foot[0], foot[1] - height / 2), height * 0.8)


def disc(canvas: Canvas, seat: int, centre: Point, radius: float) -> None:
    """Draw a disc in the seat's colour, with the seat's number on it."""
    canvas.circle(centre, radius, SEATS[seat], INK)
    canvas.text(str(seat), (centre[0], centre[1] + 0.5), radius * 1.35, INK, "centre")


def star(canvas: Canvas, centre: Point, radius: float, colour: Colour = GOLD) -> None:
    points = [polar(centre, radius * (0.45 if i % 2 else 1), 90 + 36 * i) for i in range(10)]
    canvas.polygon(points, colour)


def tag(
    canvas: Canvas, text: str, centre: Point, colour: Colour, size: float, ink: Colour = INK
) -> None:
    """Draw text on a rounded, coloured background."""
    box = Box.around(centre, text_width(text, size) + size, size * 1.4)
    canvas.rect(box, colour, box.height / 2)
    canvas.text(text, centre, size, ink, "centre")


def heading(canvas: Canvas, text: str, at: Point) -> None:
    """Draw a small heading in capital letters."""
    canvas.text(text.upper(), at, 10, MUTED)


def probability_bar(canvas: Canvas, box: Box, percent: int) -> float:
    """Draw an action's probability as a bar, and return the x coordinate for the action's label."""
    canvas.rect(box._replace(width=max(box.width * percent / 100, 2)), RAISED, 3)
    colour = SKY if percent >= 50 else PAPER
    canvas.text(f"{percent}%", (box.x + 33, box.centre[1]), 11, colour, "right")
    return box.x + 39
