"""The code that all games share: `Game`, the engine, observation layouts, positions, `Batch`."""

from . import engine, seating
from .answers import parse_answer
from .batch import (
    Batch,
    InnerBatch,
    aligned_floats,
    as_bytes,
    event_views,
    make_batch,
    reset_options,
    validate_positions,
)
from .engine import (
    ALREADY_WON,
    FLAG,
    MAX_SEATS,
    NOBODY,
    RESAMPLE_OK,
    Actions,
    BatchArrays,
    Compiled,
    Flags,
    Records,
    ScratchBuffer,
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
    is_reward_weight,
    is_rule,
)
from .layout import (
    Field,
    FieldLocation,
    Layout,
    read_field,
    read_field_at,
    write_field,
    write_field_at,
    write_packed_field,
)
from .narration import Event, Frame, Narrator, mention, win_event
from .position import global_state, part_values
from .registry import (
    GAMES,
    bare_name,
    default_game,
    first_version,
    game_type,
    in_version,
    make_game,
    normalise_name,
    version_observed,
    versioned_name,
)
from .render import RENDER_HISTORY_STEPS, RENDER_METADATA, Renderer
from .seat_rows import prefetch_next
from .selection import Selection
