"""Timing of random play through PettingZoo's parallel and AEC interfaces.

The same loops time the games of kaos-env and PettingZoo's own games.
"""

import math
import random
from time import perf_counter
from typing import Any

import numpy as np
from gymnasium import spaces

from .timing import Workload, format_observation_size


class _EnvWorkload(Workload):
    def __init__(self, name: str, env: Any) -> None:
        self.name, self.env = name, env
        self._random = random.Random(0)
        agent = env.possible_agents[0]
        space, self._num_actions = env.observation_space(agent), int(env.action_space(agent).n)
        array_space = space["observation"] if isinstance(space, spaces.Dict) else space
        has_mask = not isinstance(space, spaces.Discrete)
        self.observation_label = format_observation_size(
            math.prod(array_space.shape or ()), array_space.dtype, self._num_actions * has_mask
        )

    def _sample_action(self, observation: Any, info: dict[str, Any]) -> tuple[int, bool]:
        """Return a random legal action, and whether the agent had a choice.

        An agent with only one legal action is waiting, and does not count as an agent-step.
        """
        mask = (observation if isinstance(observation, dict) else info).get("action_mask")
        if mask is None:
            return self._random.randrange(self._num_actions), True
        legal = np.flatnonzero(mask)
        return int(legal[self._random.randrange(len(legal))]), len(legal) > 1


class ParallelWorkload(_EnvWorkload):
    def __init__(self, name: str, env: Any) -> None:
        super().__init__(name, env)
        self._observations, self._infos = env.reset(seed=0)

    def step(self) -> tuple[int, float]:
        env = self.env
        sampled = {
            a: self._sample_action(self._observations[a], self._infos[a]) for a in env.agents
        }
        actions = {agent: action for agent, (action, _) in sampled.items()}
        start = perf_counter()
        observations, _, _, _, infos = env.step(actions)
        self._observations, self._infos = (observations, infos) if env.agents else env.reset()
        elapsed = perf_counter() - start
        return sum(had_choice for _, had_choice in sampled.values()), elapsed


class AECWorkload(_EnvWorkload):
    def __init__(self, name: str, env: Any) -> None:
        super().__init__(name, env)
        env.reset(seed=0)
        self._last = env.last()

    def step(self) -> tuple[int, float]:
        env = self.env
        observation, _, terminated, truncated, info = self._last
        action, had_choice = (
            (None, False) if terminated or truncated else self._sample_action(observation, info)
        )
        start = perf_counter()
        env.step(action)
        if not env.agents:
            env.reset()
        self._last = env.last()
        return int(had_choice), perf_counter() - start
