"""PettingZoo environments of the spinning-top race. The manual lists the settings."""

from typing import Any

from kaos_env._envs import AECGame, ParallelGame

__all__ = ["env", "parallel_env"]


def parallel_env(**settings: Any) -> ParallelGame:
    """The form in which all agents act at once."""
    return ParallelGame("spin_race_v0", **settings)


def env(**settings: Any) -> AECGame:
    """The form in which the agents act one by one."""
    return AECGame("spin_race_v0", **settings)
