"""A series of pictures without loss: each tile once, and for each picture the tiles that change."""

import numpy as np

from kaos_env._visual import Pixels

TILE = 16, 12
"""Width and height. They divide the distances between cards and between rows, so tiles recur."""


class Tiler:
    """Takes pictures of one size, in order. Cells are numbered by rows, and tiles as they come."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self._before: Pixels | None = None

    def add(self, pixels: Pixels) -> tuple[bytes, list[int], list[int]]:
        """The new tiles as RGB, the cells that changed, and their tiles.

        Each list holds the differences between its numbers, which compress better.
        """
        (width, height), known = TILE, len(self._numbers)
        padded = np.pad(pixels, [(0, -len(pixels) % height), (0, -pixels.shape[1] % width), (0, 0)])
        grid = padded.reshape(len(padded) // height, height, -1, 3 * width).swapaxes(1, 2)
        cells = grid.reshape(-1, 3 * width * height)
        if self._before is None:
            changed = np.arange(len(cells))
        else:
            changed = np.flatnonzero((cells != self._before).any(axis=1))
        self._before = cells
        tiles = [cell.tobytes() for cell in cells[changed]]
        numbers = [self._numbers.setdefault(tile, len(self._numbers)) for tile in tiles]
        new = {number: tile for number, tile in zip(numbers, tiles, strict=True) if number >= known}
        gaps, jumps = (np.diff(values, prepend=0).tolist() for values in (changed, numbers))
        return b"".join(new.values()), gaps, jumps
