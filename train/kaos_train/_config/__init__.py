"""Configuration: YAML files, overrides, training configs, and choosing the game to evaluate on."""

from .document import Assignment, Document, Override, as_assignments, read_assignment, read_document
from .loading import (
    SEATING_KEYS,
    ConfigSource,
    checked_config,
    config_document,
    ineffective_overrides,
    load_config,
    option_assignments,
)
from .replays import ReplayPaths, ReplaySet, load_replays
from .sections import MAX_OPPONENTS, MAX_SHARDS, schedule_value
from .setup import Setup, choose_setup, evaluation_setup, keyword_assignments, read_settings
from .start import StartPosition, as_start_position
from .train_config import TrainConfig
from .yaml_text import dump_yaml, plain_value
