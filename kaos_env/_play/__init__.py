"""Running policies in games: the `Policy` protocol, opponent pools, `Table` and replays."""

from .actor import Actor, select_state
from .fitting import (
    ACTIVE_POLICY_CALLS,
    CURRENT_GAME,
    CURRENT_POLICY,
    check_same_game,
    check_version,
    current_game,
    fit_policy,
    fit_to_current_game,
    game_read_by,
)
from .joined import JoinedBatches
from .policy import (
    Actions,
    Masks,
    Observations,
    Policy,
    check_policy,
    draws_by_row,
    policy_name,
    weights_hash,
)
from .pool import Pool, draw_seats, flatten_policies, members
from .recorder import Choices, Recorder
from .replay import Replay, read_replay
from .rewards import RewardFunction
from .sampling import RandomPolicy, sample_actions
from .table import Opponents, Table
from .table_kernels import LEARNER, Indices
