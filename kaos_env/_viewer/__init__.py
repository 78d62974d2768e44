"""The windows, GIFs and pages of `kaos watch` and `kaos play`. Importing this loads pygame."""

from .page import as_page
from .playing import HumanGame
from .telling import with_seat_numbers
from .watching import FASTEST, SLOWEST, as_gif, in_window
