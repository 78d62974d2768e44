"""Drawing code that all games share: the canvas, colours, controls and the window.

Importing this package loads pygame.
"""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # so that SIGTERM ends the process

from . import style
from .artist import FPS, Artist, History, LikeliestActions, ViewOptions, smoothstep
from .canvas import Box, Canvas, Pixels, Point, arc, between, polar
from .controls import PANEL_HEIGHT, Button, Controls, button
from .gif import encode_gif
from .pieces import MARGIN, disc, heading, notice, pawn, probability_bar, star, tag
from .style import Colour
from .window import Animation, Window, has_display
