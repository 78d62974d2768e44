"""Policies for kaos-env: bots, the exact race solver, trained networks, and users' own."""

from kaos_agents._core import load, training_pool
from kaos_agents._wrappers import from_function, from_sb3
from kaos_env._play import Pool

__all__ = ["Pool", "from_function", "from_sb3", "load", "training_pool"]
