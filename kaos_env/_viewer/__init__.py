"""The windows and GIFs of `kaos watch` and `kaos play`. Importing this loads pygame."""

from .playing import HumanGame
from .watching import FASTEST, SLOWEST, as_gif, in_window
