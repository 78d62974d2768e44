"""Drawing of lanes: one seat's lane with its pawn and ring, or the whole board."""

import math

import numpy as np

from kaos_env._visual import MARGIN, Box, Canvas, Point, pawn, style

from .._text import MOTIF_NAMES
from .sprites import square

_MAX_SQUARES_SHOWN = 28
"""The most squares of a lane that are shown at once. A longer lane scrolls with its pawn."""
_SQUARES_PER_LINE = 32
"""In the image of the whole board, a lane wraps to a new line after this many squares."""
_MAX_LINES = 256
"""The most lines of squares that the image of the whole board can have."""


class Lanes:
    """A painter for the lanes of one board."""

    def __init__(self, rules: np.void) -> None:
        self._ring = int(rules["ring"])
        self._board = rules["board"][: rules["num_lanes"], : self._ring + 1].tolist()
        self._squares_shown = min(self._ring + 1, _MAX_SQUARES_SHOWN)
        self._spacing = 28 if self._squares_shown <= 20 else 24
        self.width = max(self._squares_shown * self._spacing, 280)

    def draw(self, canvas: Canvas, corner: Point, seat: int, lane: int, progress: float) -> None:
        """Draw a seat's lane and pawn. The pawn stands above the squares, so it hides no motif."""
        has_ring = progress >= self._ring  # the pawn picks up the ring at the far end of the lane
        pawn_square = min(progress, 2 * self._ring - progress)
        # In a long lane, three quarters of the squares shown are ahead of the pawn.
        squares_to_left = self._squares_shown * (3 if has_ring else 1) // 4
        first = max(
            min(round(pawn_square) - squares_to_left, self._ring + 1 - self._squares_shown), 0
        )
        last = first + self._squares_shown - 1
        path_y, squares_y = corner[1] + 21, corner[1] + 49

        def x(index: float) -> float:
            return corner[0] + (min(max(index, first), last) - first + 0.5) * self._spacing

        for index in range(first, last + 1):
            square(canvas, self._board[lane][index], (x(index), squares_y), self._spacing - 2)
            if last - first < self._ring and index % 5 == 0:
                canvas.text(str(index), (x(index), path_y - 11), 9, style.MUTED, "centre")
            canvas.circle((x(index), path_y), 1.5, style.FAINT)
        highlight = Box.around(
            (x(round(pawn_square)), squares_y), self._spacing + 7, self._spacing + 7
        )
        canvas.rect(highlight, style.GOLD, 7)
        canvas.rect(highlight.grown(-3), style.INK, 5)
        square(canvas, self._board[lane][round(pawn_square)], highlight.centre, self._spacing - 1)
        trail_start = self._ring if has_ring else 0
        canvas.line([(x(trail_start), path_y), (x(pawn_square), path_y)], style.SEATS[seat], 2.5)
        if first == 0 and has_ring and pawn_square >= 1:
            _flag(canvas, (x(0), path_y))
        if last == self._ring and not has_ring:
            canvas.circle((x(last), path_y - 2), 9, None, style.GOLD, 3.5)
        direction = -1 if has_ring else 1
        if progress < 2 * self._ring:
            canvas.arrowhead(
                (x(pawn_square), path_y),
                (x(pawn_square) + 18 * direction, path_y),
                style.SEATS[seat],
                8,
            )
        foot = squares_y - self._spacing / 2 - 2 - 6 * abs(math.sin(math.pi * progress))
        if has_ring:
            canvas.circle((x(pawn_square) + 11, foot - 15), 9, None, style.GOLD, 3.5)
        pawn(canvas, seat, (x(pawn_square), foot), 30)

    def draw_board(self, title: str) -> Canvas:
        """Return a canvas with every lane. Squares are numbered as in the `board` setting."""
        length, spacing = self._ring + 1, 40
        lines = math.ceil(length / _SQUARES_PER_LINE)
        if lines * len(self._board) > _MAX_LINES:
            raise ValueError(
                f"the board is too large to draw: it has {len(self._board)} lanes of {length} "
                f"squares, and an image fits {_MAX_LINES} lines of {_SQUARES_PER_LINE} squares"
            )
        width = max(96 + min(length, _SQUARES_PER_LINE) * spacing, 880)
        canvas = Canvas((width, 104 + 56 * lines * len(self._board)))
        caption = f"{title}: the start is square 0, the ring is on {self._ring}"
        canvas.text(caption, (MARGIN, 28), 18)
        for number, lane in enumerate(self._board):
            top = 84 + 56 * lines * number
            canvas.text(f"lane {number}", (MARGIN, top), 14)
            for index, motif in enumerate(lane):
                line, column = divmod(index, _SQUARES_PER_LINE)
                centre = 100 + column * spacing, top + 56 * line
                square(canvas, motif, centre, spacing - 3)
                canvas.text(str(index), (centre[0], centre[1] - 26), 10, style.MUTED, "centre")
        legend(canvas, canvas.size[1] - 22)
        return canvas


def legend(canvas: Canvas, y: float) -> float:
    """Draw a line of all motifs with their names, and return the x coordinate where it ends."""
    x: float = MARGIN
    for motif, name in enumerate(MOTIF_NAMES):
        square(canvas, motif, (x + 10, y), 20)
        x += 38 + canvas.text(name, (x + 25, y), 11, style.MUTED)
    return x


def _flag(canvas: Canvas, foot: Point) -> None:
    """Draw the chequered flag that marks home."""
    x, y = foot[0] - 7, foot[1] - 12
    canvas.rect(Box(x, y, 16, 12), style.PAPER)
    for column in range(4):
        for line in range(column % 2, 3, 2):
            canvas.rect(Box(x + 4 * column, y + 4 * line, 4, 4), style.INK)
    canvas.line([(x - 1, y), (x - 1, y + 21)], style.PAPER, 1.5)
