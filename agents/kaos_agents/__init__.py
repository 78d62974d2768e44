"""Policies for kaos-env: bots, the exact race solver, trained networks, and users' own."""

from kaos_agents._core import load, training_pool
from kaos_agents._wrappers import from_function, from_sb3, from_text
from kaos_env._play import Pool
from kaos_env.stored import publish as _publish

__all__ = ["Pool", "from_function", "from_sb3", "from_text", "load", "training_pool"]
_publish(__name__, *map(globals().get, __all__))
