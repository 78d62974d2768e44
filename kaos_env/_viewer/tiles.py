"""Lossless compression of a sequence of images, by splitting them into tiles.

An image is a grid of *cells*, and a *tile* is the block of pixels in one cell. Each distinct tile
is stored once. For each image, only the cells that differ from the previous image are stored.
"""

import numpy as np

from kaos_env._visual import Pixels

TILE = 16, 12
"""The width and height of a tile in pixels.

The distance between two cards is a multiple of the tile width, and the distance between two seats'
rows is a multiple of the tile height. A card therefore gives the same tiles in every slot and row.
"""


class Tiler:
    """An encoder for a sequence of images of the same size.

    Grid cells are numbered row by row. Tiles get their ids in order of first appearance.
    """

    def __init__(self) -> None:
        self._tile_ids: dict[bytes, int] = {}
        self._previous_cells: Pixels | None = None

    def add(self, pixels: Pixels) -> tuple[bytes, list[int], list[int]]:
        """Encode the next image.

        Returns:
            The RGB bytes of the tiles that are new, the indices of the cells that changed, and the
            tile id of each changed cell. Both lists are delta-encoded, so that they compress
            better.
        """
        (width, height), num_known = TILE, len(self._tile_ids)
        padded = np.pad(pixels, [(0, -len(pixels) % height), (0, -pixels.shape[1] % width), (0, 0)])
        grid = padded.reshape(len(padded) // height, height, -1, 3 * width).swapaxes(1, 2)
        cells = grid.reshape(-1, 3 * width * height)
        if self._previous_cells is None:
            changed = np.arange(len(cells))
        else:
            changed = np.flatnonzero((cells != self._previous_cells).any(axis=1))
        self._previous_cells = cells
        tiles = [cell.tobytes() for cell in cells[changed]]
        tile_ids = [self._tile_ids.setdefault(tile, len(self._tile_ids)) for tile in tiles]
        new_tiles = {
            tile_id: tile
            for tile_id, tile in zip(tile_ids, tiles, strict=True)
            if tile_id >= num_known
        }
        cell_deltas, id_deltas = (
            np.diff(values, prepend=0).tolist() for values in (changed, tile_ids)
        )
        return b"".join(new_tiles.values()), cell_deltas, id_deltas
