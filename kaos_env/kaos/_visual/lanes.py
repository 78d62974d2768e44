"""The lanes: a seat's own with its pawn and ring, and the whole board."""

import math

import numpy as np

from kaos_env._visual import MARGIN, Box, Canvas, Point, pawn, style

from .._words import MOTIF_NAMES
from .sprites import square

_MAX_IN_VIEW = 28
"""A longer lane scrolls with its pawn."""
_SQUARES_A_LINE = 32
_MAX_LINES = 256


class Lanes:
    def __init__(self, rules: np.void) -> None:
        self._ring = int(rules["ring"])
        self._board = rules["board"][: rules["num_lanes"], : self._ring + 1].tolist()
        self._in_view = min(self._ring + 1, _MAX_IN_VIEW)
        self._pitch = 28 if self._in_view <= 20 else 24
        self.width = max(self._in_view * self._pitch, 280)

    def draw(self, canvas: Canvas, corner: Point, seat: int, lane: int, progress: float) -> None:
        """The pawn walks above the squares, so that it hides no motif."""
        has_ring = progress >= self._ring
        place = min(progress, 2 * self._ring - progress)
        behind = self._in_view * (3 if has_ring else 1) // 4
        first = max(min(round(place) - behind, self._ring + 1 - self._in_view), 0)
        last = first + self._in_view - 1
        path, floor = corner[1] + 21, corner[1] + 49

        def x(at: float) -> float:
            return corner[0] + (min(max(at, first), last) - first + 0.5) * self._pitch

        for at in range(first, last + 1):
            square(canvas, self._board[lane][at], (x(at), floor), self._pitch - 2)
            if last - first < self._ring and at % 5 == 0:
                canvas.text(str(at), (x(at), path - 11), 9, style.MUTED, "centre")
            canvas.circle((x(at), path), 1.5, style.FAINT)
        here = Box.around((x(round(place)), floor), self._pitch + 7, self._pitch + 7)
        canvas.rect(here, style.GOLD, 7)
        canvas.rect(here.grown(-3), style.INK, 5)
        square(canvas, self._board[lane][round(place)], here.centre, self._pitch - 1)
        set_out = self._ring if has_ring else 0
        canvas.line([(x(set_out), path), (x(place), path)], style.SEATS[seat], 2.5)
        if first == 0 and has_ring and place >= 1:
            _flag(canvas, (x(0), path))
        if last == self._ring and not has_ring:
            canvas.circle((x(last), path - 2), 9, None, style.GOLD, 3.5)
        way = -1 if has_ring else 1
        if progress < 2 * self._ring:
            canvas.arrowhead((x(place), path), (x(place) + 18 * way, path), style.SEATS[seat], 8)
        foot = floor - self._pitch / 2 - 2 - 6 * abs(math.sin(math.pi * progress))
        if has_ring:
            canvas.circle((x(place) + 11, foot - 15), 9, None, style.GOLD, 3.5)
        pawn(canvas, seat, (x(place), foot), 30)

    def whole(self, title: str) -> Canvas:
        """Every lane, with its squares numbered as the `board` setting counts them."""
        length, pitch = self._ring + 1, 40
        lines = math.ceil(length / _SQUARES_A_LINE)
        if lines * len(self._board) > _MAX_LINES:
            raise ValueError(
                f"the board has {len(self._board)} lanes of {length} squares, too many for one "
                f"picture, which holds {_MAX_LINES} lines of {_SQUARES_A_LINE}"
            )
        width = max(96 + min(length, _SQUARES_A_LINE) * pitch, 880)
        canvas = Canvas((width, 104 + 56 * lines * len(self._board)))
        caption = f"{title}: the start is square 0, the ring is on {self._ring}"
        canvas.text(caption, (MARGIN, 28), 18)
        for number, lane in enumerate(self._board):
            top = 84 + 56 * lines * number
            canvas.text(f"lane {number}", (MARGIN, top), 14)
            for at, motif in enumerate(lane):
                line, column = divmod(at, _SQUARES_A_LINE)
                centre = 100 + column * pitch, top + 56 * line
                square(canvas, motif, centre, pitch - 3)
                canvas.text(str(at), (centre[0], centre[1] - 26), 10, style.MUTED, "centre")
        legend(canvas, canvas.size[1] - 22)
        return canvas


def legend(canvas: Canvas, y: float) -> float:
    """The motifs by name. Returns where it ends."""
    x: float = MARGIN
    for motif, name in enumerate(MOTIF_NAMES):
        square(canvas, motif, (x + 10, y), 20)
        x += 38 + canvas.text(name, (x + 25, y), 11, style.MUTED)
    return x


def _flag(canvas: Canvas, foot: Point) -> None:
    x, y = foot[0] - 7, foot[1] - 12
    canvas.rect(Box(x, y, 16, 12), style.PAPER)
    for column in range(4):
        for line in range(column % 2, 3, 2):
            canvas.rect(Box(x + 4 * column, y + 4 * line, 4, 4), style.INK)
    canvas.line([(x - 1, y), (x - 1, y + 21)], style.PAPER, 1.5)
