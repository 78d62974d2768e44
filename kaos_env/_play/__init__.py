"""Policies at play: the protocol, sampling, pools, seating opponents at a table, and replays."""

from .actor import Actor
from .fitting import (
    TABLE_CALLS,
    TABLE_GAME,
    TABLE_PLAYER,
    at_this_table,
    check_same_game,
    fit_policy,
    table_game,
)
from .joined import Joined
from .policy import (
    Actions,
    Masks,
    Observations,
    Policy,
    check_policy,
    policy_name,
    weights_hash,
)
from .pool import Pool, members, policies_at
from .replay import Recorder, Replay, read_replay
from .sampling import RandomPolicy, sample_actions
from .table import Opponents, Table
from .turns import LEARNER, Indices
