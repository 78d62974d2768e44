"""What every game shares: `Game`, the engine, observation layouts, positions and `Batch`."""

from . import engine, seating
from .answers import read_answer
from .batch import Batch, InnerBatch, aligned_floats, checked_positions, make_batch, reset_options
from .engine import (
    FITS,
    FLAG,
    MAX_SEATS,
    NOBODY,
    WON,
    Actions,
    BatchArrays,
    Compiled,
    Flags,
    Records,
    Room,
)
from .game import (
    MAX_CYCLES,
    MAX_TURN_TEXT,
    Game,
    Kernels,
    Part,
    Settings,
    Weight,
    is_reward,
    is_rule,
)
from .layout import Field, Layout, Place, get, get_at, put, put_at, put_word
from .position import global_state
from .registry import GAMES, bare_name, default_game, game_type, letters, make_game, versioned_name
from .render import RENDER_METADATA, STEPS_REMEMBERED, Renderer
