"""The folder, metrics and opponents of a training run. This package does not load torch."""

from .curve import learning_curve
from .folder import (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    EVALUATION_JSON,
    EVALUATION_TEXT,
    OPPONENTS_FILE,
    RESULT_FILE,
    TIMING_JSON,
    TIMING_PLOT,
    check_no_run_in,
    discard_run,
    locked_folder,
    new_folder,
    read_checkpoint,
    warn_if_file_locked,
    write_checkpoint,
    write_progress,
    write_run_info,
    write_weights,
)
from .game_stats import GameMonitor, format_recent_wins, game_metrics, read_history
from .league import League, Networks, pack_networks, starting_network, unpack_networks
from .opponents import (
    check_custom_policies_given,
    check_same_custom_policies,
    check_same_opponents,
    config_with_opponents,
    describe_opponents,
    warn_unchecked,
)
from .user_code import LOG_FORMATS, UserCode, as_outputs
