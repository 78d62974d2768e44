"""The check for whether policies may be called from several threads at once."""

from collections.abc import Iterable

from kaos_agents._core import Bot, Network, RecurrentNetwork
from kaos_env._play import RandomPolicy


def thread_safe(policies: Iterable[object]) -> bool:
    """Return whether all the policies are built-in types that are known to be thread-safe.

    A policy class that the user wrote does not count as safe, because it may have internal state,
    such as a random generator.
    """
    safe_types = Network, RecurrentNetwork, RandomPolicy
    return all(type(policy) in safe_types or isinstance(policy, Bot) for policy in policies)
