"""What users ask for: YAML, overrides, the config of a run, and the game to measure in."""

from .document import Assignment, Document, Override, as_assignments, read_assignment, read_document
from .loading import (
    SEATING_KEYS,
    ConfigSource,
    checked_config,
    config_document,
    from_options,
    idle_overrides,
    load_config,
)
from .sections import MAX_OPPONENTS, scheduled
from .setup import Setup, choose_setup, keyword_assignments, measuring_setup, read_settings
from .start import Start, as_start
from .train_config import TrainConfig
from .yaml_text import dump_yaml, plain_value
