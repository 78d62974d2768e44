"""Drawing of the track, in rows that alternate between left-to-right and right-to-left."""

import math

from kaos_env._visual import Box, Canvas, Point, between, style

from .._constants import BLACK, GREEN, JUMP, PLAIN, RED

_SQUARE_STYLES = {
    PLAIN: (style.PAPER, ""),
    GREEN: ((24, 150, 84), f"+{JUMP}"),
    RED: ((214, 54, 58), f"\N{EN DASH}{JUMP}"),
    BLACK: ((8, 8, 12), "stay"),
}
"""The fill colour and the label of each kind of square."""
_SIDE_MARGIN = 68
"""The margin in pixels on each side of the track, where the start and the finish are drawn."""


class TrackView:
    """The layout and drawing of a track. All sizes are in pixels."""

    def __init__(self, track: str) -> None:
        self._track = track
        self._columns, self.square_size = (12, 46) if len(track) <= 84 else (20, 34)
        if len(track) > 240:
            self._columns = 30
        self._row_height = self.square_size + 8
        self.width = self._columns * self.square_size + 2 * _SIDE_MARGIN
        self.height = math.ceil(len(track) / self._columns) * self._row_height

    def _relative_centre(self, square: int) -> Point:
        """Return a square's centre, relative to the top-left corner of the track.

        The start is drawn in the margin before the first square, and the finish just after the
        last square.
        """
        nearest = min(max(square, 1), len(self._track))
        row, column = divmod(nearest - 1, self._columns)
        offset = (column + 0.5) * self.square_size + (square - nearest) * (
            self.square_size + _SIDE_MARGIN
        ) / 2
        x = self.width - _SIDE_MARGIN - offset if row % 2 else _SIDE_MARGIN + offset
        return x, (row + 0.5) * self._row_height

    def square_centre(self, corner: Point, square: float) -> Point:
        """Return a square's centre on the canvas, if the track's top-left corner is at `corner`.

        A fractional `square` gives a point between two squares.
        """
        previous = math.floor(square)
        x, y = between(
            self._relative_centre(previous), self._relative_centre(previous + 1), square - previous
        )
        return corner[0] + x, corner[1] + y

    def draw(self, canvas: Canvas, corner: Point) -> None:
        last, box_size = len(self._track), self.square_size - 4
        row_ends = (s + i for s in range(self._columns, last, self._columns) for i in (0, 1))
        path = [self.square_centre(corner, square) for square in (0, *row_ends, last + 1)]
        canvas.line(path, style.FAINT, self.square_size * 0.55)
        for square, kind in enumerate(self._track, 1):
            fill, label = _SQUARE_STYLES[kind]
            box = Box.around(self.square_centre(corner, square), box_size, box_size)
            canvas.rect(box, fill, 7, style.MUTED if kind == BLACK else None)
            number_colour = style.blend(
                fill, style.PAPER if label else style.INK, 0.75 if label else 0.6
            )
            canvas.text(str(square), (box.x + 4, box.y + 8), 9, number_colour)
            size = box_size * (0.32 if kind == BLACK else 0.44)
            canvas.text(label, (box.centre[0], box.centre[1] + 4), size, style.PAPER, "centre")
        start = Box.around(self.square_centre(corner, 0), _SIDE_MARGIN - 4, self._row_height - 2)
        canvas.rect(start, style.RAISED, 8, style.MUTED)
        canvas.text("START", (start.centre[0], start.y - 7), 10, style.MUTED, "centre")
        finish = Box.around(self.square_centre(corner, last + 1), 60, 40)
        canvas.rect(finish.grown(1), style.PAPER)
        for column in range(6):
            for row in range(column % 2, 4, 2):
                canvas.rect(Box(finish.x + 10 * column, finish.y + 10 * row, 10, 10), style.INK)
