"""Policies for kaos-env: bots, pretrained networks, search, and wrappers for custom policies."""

from kaos_agents._core import load, training_pool
from kaos_agents._wrappers import from_function, from_sb3, from_text, search
from kaos_env._play import Pool
from kaos_env.stored import publish as _publish

__all__ = ["Pool", "from_function", "from_sb3", "from_text", "load", "search", "training_pool"]
_publish(__name__, *map(globals().get, __all__))
