"""GIF encoding. Frames are encoded one at a time, so that a long game needs little memory."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import GifImagePlugin, Image

from .canvas import Pixels

_TRANSPARENT = 255
"""The palette index of a transparent pixel, which keeps its colour from the previous frame."""
_EXACT_COLOURS = 96
"""Number of palette entries that are reserved for the most common colours."""


def encode_gif(frames: Iterable[tuple[Pixels, float]], samples: Iterable[Pixels]) -> bytes:
    """Encode `(image, duration in seconds)` frames as a looping GIF.

    All frames share one palette, which is built from the images in `samples`.
    """
    palette, parts, previous = _build_palette(samples), [], None
    for indices, seconds in _distinct_frames(frames, palette):
        corner, patch = (0, 0), indices
        if previous is None:
            first = Image.fromarray(indices)
            first.putpalette([*(palette.getpalette() or ()), 0, 0, 0])
            parts += GifImagePlugin.getheader(first, info={"loop": 0})[0]
        else:
            changed = indices != previous
            ys, xs = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
            corner = int(xs[0]), int(ys[0])
            patch = np.where(changed, indices, _TRANSPARENT)[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1]
        # A GIF stores a duration as a 16-bit multiple of 10 ms. Browsers ignore values below 20 ms.
        milliseconds = 10 * min(max(round(seconds * 100), 2), 65535)
        parts += GifImagePlugin.getdata(
            Image.fromarray(patch),
            corner,
            duration=milliseconds,
            transparency=_TRANSPARENT,
            disposal=1,
        )
        previous = indices
    return b"".join([*parts, b";"])


def _distinct_frames(
    frames: Iterable[tuple[Pixels, float]], palette: Image.Image
) -> Iterator[tuple[Pixels, float]]:
    """Yield the frames as palette indices, merging consecutive frames that are identical."""
    pending, duration = None, 0.0
    for pixels, seconds in frames:
        image = Image.fromarray(pixels).quantize(palette=palette, dither=Image.Dither.NONE)
        indices = np.asarray(image)
        if pending is not None and not np.array_equal(pending, indices):
            yield pending, duration
            duration = 0.0
        pending, duration = indices, duration + seconds
    if pending is not None:
        yield pending, duration


def _build_palette(samples: Iterable[Pixels]) -> Image.Image:
    """Build a palette from sample images.

    The most common colours are included exactly. The remaining entries approximate the other
    colours, which are mostly the shades along anti-aliased edges.
    """
    counts: Counter[object] = Counter()
    for pixels in samples:
        image_colours = Image.fromarray(pixels).getcolors(pixels.size) or ()
        counts.update({colour: count for count, colour in image_colours})
    colours = np.array([colour for colour, _ in counts.most_common()], np.uint8)
    shades = Image.fromarray(colours[None]).quantize(_TRANSPARENT - _EXACT_COLOURS, kmeans=2)
    entries = [*colours[:_EXACT_COLOURS].ravel().tolist(), *(shades.getpalette() or ())]
    palette = Image.new("P", (1, 1))
    # Repeat the entries if necessary, to fill all 255 indices below the transparent index.
    palette.putpalette((entries * _TRANSPARENT)[: 3 * _TRANSPARENT])
    return palette
