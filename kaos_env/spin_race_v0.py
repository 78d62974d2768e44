"""PettingZoo environments of the spinning-top race. The manual lists the game's settings."""

from typing import Any

from kaos_env._envs import AECGame, ParallelGame

__all__ = ["env", "parallel_env"]


def parallel_env(**settings: Any) -> ParallelGame:
    """Create a PettingZoo parallel environment of the race.

    Each step takes an action from every agent. Only the holder of the top has a decision to make,
    and the other agents play action 0, which means "wait".

    Args:
        **settings: The game's settings, such as `num_players` (default 4) or `render_mode`.

    Returns:
        A PettingZoo `ParallelEnv`. Call its `reset` before the first step.

    Raises:
        ValueError: If a setting is unknown or has an invalid value.
    """
    return ParallelGame("spin_race_v0", **settings)


def env(**settings: Any) -> AECGame:
    """Create a PettingZoo AEC environment of the race, in which the agents act one at a time.

    Args:
        **settings: The game's settings, such as `num_players` (default 4) or `render_mode`.

    Returns:
        A PettingZoo `AECEnv`. Call its `reset` before the first step.

    Raises:
        ValueError: If a setting is unknown or has an invalid value.
    """
    return AECGame("spin_race_v0", **settings)
