"""PettingZoo environments of Kaos, version 1, whose observations add the rivals' swaps."""

from typing import Any

from kaos_env._envs import AECGame, ParallelGame

__all__ = ["env", "parallel_env"]


def parallel_env(**settings: Any) -> ParallelGame:
    """Create a PettingZoo parallel environment of Kaos, in which all agents act at once.

    Args:
        **settings: The game's settings, such as `num_players` (default 6) or `render_mode`.

    Returns:
        A PettingZoo `ParallelEnv`. Call its `reset` before the first step.

    Raises:
        ValueError: If a setting is unknown or has an invalid value.
    """
    return ParallelGame("kaos_v1", **settings)


def env(**settings: Any) -> AECGame:
    """Create a PettingZoo AEC environment of Kaos, in which the agents act one at a time.

    Args:
        **settings: The game's settings, such as `num_players` (default 6) or `render_mode`.

    Returns:
        A PettingZoo `AECEnv`. Call its `reset` before the first step.

    Raises:
        ValueError: If a setting is unknown or has an invalid value.
    """
    return AECGame("kaos_v1", **settings)
