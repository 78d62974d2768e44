"""A training run's folder and its opponents. Nothing here loads torch."""

from .curve import learning_curve
from .folder import (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    EVALUATION_JSON,
    EVALUATION_TEXT,
    OPPONENTS_FILE,
    RESULT_FILE,
    TIMING_JSON,
    TIMING_PICTURE,
    locked_folder,
    new_folder,
    read_checkpoint,
    refuse_a_run_in,
    unless_held_open,
    write_checkpoint,
    write_description,
    write_progress,
    write_weights,
)
from .game_stats import GameMonitor, game_metrics, history_of, recent_wins
from .league import League, Networks, pack_networks, starting_network, unpack_networks
from .opponents import (
    check_members_given,
    check_same_members,
    check_same_objects,
    config_as_played,
    describe_opponents,
    warn_unchecked,
)
