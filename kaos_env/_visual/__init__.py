"""What all games' pictures share: canvas, colours, controls, window. Importing it loads pygame."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # else SIGTERM would only close the window

from . import style
from .artist import FPS, Artist, History, TopActions, ViewOptions, eased
from .canvas import Box, Canvas, Pixels, Point, arc, between, polar
from .controls import PANEL_HEIGHT, Button, Controls, button
from .gif import encode_gif
from .pieces import MARGIN, disc, heading, notice, pawn, probability_bar, star, tag
from .style import Colour
from .window import Animation, Window, has_display
