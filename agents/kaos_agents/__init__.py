"""Policies for kaos-env: bots, the exact race solver, trained networks, and users' own."""

from kaos_agents._adapters import from_function, from_sb3
from kaos_agents._load import load, training_pool
from kaos_env._policy import Pool

__all__ = ["Pool", "from_function", "from_sb3", "load", "training_pool"]
