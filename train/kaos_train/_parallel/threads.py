"""Which policies may play on several threads at once."""

from collections.abc import Iterable

from kaos_agents._core import Bot, Network, RecurrentNetwork
from kaos_env._play import RandomPolicy


def thread_safe(policies: Iterable[object]) -> bool:
    """Only our own code runs on several threads: a user's may have state, or draw numbers."""
    ours = Network, RecurrentNetwork, RandomPolicy
    return all(type(policy) in ours or isinstance(policy, Bot) for policy in policies)
