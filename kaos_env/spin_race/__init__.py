"""The spinning-top race. Users reach it through `spin_race_v0` and `make_batch`."""

from ._dish import NUM_SPINS, SPINS, STRENGTHS, Dish
from ._game import SpinRace
from ._observation import LAYOUT
from ._rules import move_pawns
from ._spin_table import PLAYER_COUNTS, build_table, read_table, write_table
from ._terms import FIRST_SPIN, NUM_ACTIONS, PASS, RECORD, WAIT
