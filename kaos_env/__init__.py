"""Multi-agent RL environments for Kaos, Super Kaos and the spinning-top race."""

import sys as _sys

from kaos_env import kaos_v0, kaos_v1, spin_race_v0, super_kaos_v0, super_kaos_v1
from kaos_env._core import Batch, make_batch
from kaos_env._envs import register_games as _register_games
from kaos_env._old_names import OldModules as _OldModules
from kaos_env._play import Policy
from kaos_env._reading import (
    decode,
    describe_action,
    describe_observation,
    describe_rules,
    layout,
    parse_action,
)
from kaos_env._version import __version__ as __version__
from kaos_env.kaos import offer_action
from kaos_env.stored import publish as _publish

__all__ = [
    "Batch",
    "Policy",
    "decode",
    "describe_action",
    "describe_observation",
    "describe_rules",
    "kaos_v0",
    "kaos_v1",
    "layout",
    "make_batch",
    "offer_action",
    "parse_action",
    "spin_race_v0",
    "super_kaos_v0",
    "super_kaos_v1",
]

_publish(__name__, *map(globals().get, __all__))  # pickles then refer to `kaos_env.NAME`
_register_games()
_sys.meta_path.append(_OldModules())  # resolves the module names in pickles from version 0.1
