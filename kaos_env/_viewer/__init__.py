"""The windows, GIFs and web pages of `kaos watch` and `kaos play`. Importing this loads pygame."""

from .captions import with_seat_numbers
from .page import render_page
from .playing import HumanGame
from .watching import FASTEST, SLOWEST, play_in_window, render_gif
