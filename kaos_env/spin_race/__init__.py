"""The spinning-top race. Users reach it through, for example, `spin_race_v0` or `make_batch`."""

from ._constants import FIRST_SPIN, NUM_ACTIONS, PASS, RECORD, WAIT
from ._dish import NUM_SPINS, SPINS, STRENGTHS, Dish
from ._dish_table import PLAYER_COUNTS, build_table, read_table, write_table
from ._game import SpinRace
from ._observation import LAYOUT
from ._rules import move_pawns
