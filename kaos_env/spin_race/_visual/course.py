"""The track, laid out in rows that wind back and forth."""

import math

from kaos_env._visual import Box, Canvas, Point, between, style

from .._terms import BLACK, GREEN, JUMP, PLAIN, RED

_FACES = {
    PLAIN: (style.PAPER, ""),
    GREEN: ((24, 150, 84), f"+{JUMP}"),
    RED: ((214, 54, 58), f"\N{EN DASH}{JUMP}"),
    BLACK: ((8, 8, 12), "stay"),
}
_PAD = 68
"""The room at each side, for the start and the finish."""


class Course:
    def __init__(self, track: str) -> None:
        self._track = track
        self._columns, self.pitch = (12, 46) if len(track) <= 84 else (20, 34)
        if len(track) > 240:
            self._columns = 30
        self._line = self.pitch + 8
        self.width = self._columns * self.pitch + 2 * _PAD
        self.height = math.ceil(len(track) / self._columns) * self._line

    def _centre(self, square: int) -> Point:
        """The start and the finish lie in line with the squares next to them."""
        nearest = min(max(square, 1), len(self._track))
        line, column = divmod(nearest - 1, self._columns)
        along = (column + 0.5) * self.pitch + (square - nearest) * (self.pitch + _PAD) / 2
        x = self.width - _PAD - along if line % 2 else _PAD + along
        return x, (line + 0.5) * self._line

    def place(self, corner: Point, square: float) -> Point:
        """The pixel position of a square, or of a fraction between two squares."""
        whole = math.floor(square)
        x, y = between(self._centre(whole), self._centre(whole + 1), square - whole)
        return corner[0] + x, corner[1] + y

    def draw(self, canvas: Canvas, corner: Point) -> None:
        last, side = len(self._track), self.pitch - 4
        turns = (s + i for s in range(self._columns, last, self._columns) for i in (0, 1))
        way = [self.place(corner, square) for square in (0, *turns, last + 1)]
        canvas.line(way, style.FAINT, self.pitch * 0.55)
        for square, mark in enumerate(self._track, 1):
            ground, words = _FACES[mark]
            box = Box.around(self.place(corner, square), side, side)
            canvas.rect(box, ground, 7, style.MUTED if mark == BLACK else None)
            faint = style.blend(ground, style.PAPER if words else style.INK, 0.75 if words else 0.6)
            canvas.text(str(square), (box.x + 4, box.y + 8), 9, faint)
            size = side * (0.32 if mark == BLACK else 0.44)
            canvas.text(words, (box.centre[0], box.centre[1] + 4), size, style.PAPER, "centre")
        start = Box.around(self.place(corner, 0), _PAD - 4, self._line - 2)
        canvas.rect(start, style.RAISED, 8, style.MUTED)
        canvas.text("START", (start.centre[0], start.y - 7), 10, style.MUTED, "centre")
        finish = Box.around(self.place(corner, last + 1), 60, 40)
        canvas.rect(finish.grown(1), style.PAPER)
        for column in range(6):
            for line in range(column % 2, 4, 2):
                canvas.rect(Box(finish.x + 10 * column, finish.y + 10 * line, 10, 10), style.INK)
