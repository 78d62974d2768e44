"""PettingZoo environments of the spinning-top race. The manual lists the settings."""

from typing import Any

from kaos_env._envs import AECGame, ParallelGame

__all__ = ["env", "parallel_env"]


def parallel_env(**settings: Any) -> ParallelGame:
    """Make a PettingZoo parallel environment of the race, in which all agents act at once.

    Args:
        **settings: The game's settings, such as `num_players`.
    """
    return ParallelGame("spin_race_v0", **settings)


def env(**settings: Any) -> AECGame:
    """Make a PettingZoo AEC environment of the race, in which the agents act one by one.

    Args:
        **settings: The game's settings, such as `num_players`.
    """
    return AECGame("spin_race_v0", **settings)
