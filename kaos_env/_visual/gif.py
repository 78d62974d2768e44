"""GIFs, written a frame at a time, so that a long game needs little memory."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import GifImagePlugin, Image

from .canvas import Pixels

_CLEAR = 255
"""The index of a pixel that stays as it is in the frame before."""
_FLAT_COLOURS = 96


def encode_gif(frames: Iterable[tuple[Pixels, float]], samples: Iterable[Pixels]) -> bytes:
    """Encode frames with their durations in seconds, in one palette made from `samples`."""
    palette, parts, before = _palette(samples), [], None
    for indices, seconds in _distinct(frames, palette):
        corner, patch = (0, 0), indices
        if before is None:
            first = Image.fromarray(indices)
            first.putpalette([*(palette.getpalette() or ()), 0, 0, 0])
            parts += GifImagePlugin.getheader(first, info={"loop": 0})[0]
        else:
            changed = indices != before
            ys, xs = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
            corner = int(xs[0]), int(ys[0])
            patch = np.where(changed, indices, _CLEAR)[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1]
        milliseconds = 10 * min(max(round(seconds * 100), 2), 65535)  # what viewers honour
        parts += GifImagePlugin.getdata(
            Image.fromarray(patch), corner, duration=milliseconds, transparency=_CLEAR, disposal=1
        )
        before = indices
    return b"".join([*parts, b";"])


def _distinct(
    frames: Iterable[tuple[Pixels, float]], palette: Image.Image
) -> Iterator[tuple[Pixels, float]]:
    """The frames as indices into the palette, with equal neighbours made one."""
    held, total = None, 0.0
    for pixels, seconds in frames:
        image = Image.fromarray(pixels).quantize(palette=palette, dither=Image.Dither.NONE)
        indices = np.asarray(image)
        if held is not None and not np.array_equal(held, indices):
            yield held, total
            total = 0.0
        held, total = indices, total + seconds
    if held is not None:
        yield held, total


def _palette(samples: Iterable[Pixels]) -> Image.Image:
    """The commonest colours exactly, and the rest of the room for the shades along edges."""
    counts: Counter[object] = Counter()
    for pixels in samples:
        found = Image.fromarray(pixels).getcolors(pixels.size) or ()
        counts.update({colour: count for count, colour in found})
    colours = np.array([colour for colour, _ in counts.most_common()], np.uint8)
    shades = Image.fromarray(colours[None]).quantize(_CLEAR - _FLAT_COLOURS, kmeans=2)
    entries = [*colours[:_FLAT_COLOURS].ravel().tolist(), *(shades.getpalette() or ())]
    palette = Image.new("P", (1, 1))
    palette.putpalette((entries * _CLEAR)[: 3 * _CLEAR])
    return palette
