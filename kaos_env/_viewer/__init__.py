"""The GIFs of `kaos watch`. Importing this package loads pygame."""

from .watching import render_gif
