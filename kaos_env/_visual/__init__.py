"""Drawing code that all games share: the canvas, colours and the window.

Importing this package loads pygame.
"""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # so that SIGTERM ends the process

from . import style
from .artist import FPS, Artist, History, LikeliestActions, ViewOptions, smoothstep
from .canvas import Box, Canvas, Pixels, Point, arc, between, polar
from .gif import encode_gif
from .pieces import MARGIN, disc, heading, pawn, probability_bar, star, tag
from .style import Colour
from .window import Window, has_display
