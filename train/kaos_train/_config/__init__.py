"""What users ask for: YAML, overrides, the config of a run, and the game to measure in."""

from .document import (
    Assignment,
    Document,
    Keys,
    Override,
    as_assignments,
    read_assignment,
    read_document,
)
from .setup import Setup, choose_setup, game_section, keyword_assignments
from .train_config import (
    CONFIG_FORMAT,
    MAX_OPPONENTS,
    ConfigSource,
    TrainConfig,
    checked_config,
    config_document,
    from_options,
    load_config,
)
from .typed_text import plain_value
from .yaml_text import dump_yaml
