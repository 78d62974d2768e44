"""Random play through PettingZoo's two interfaces. Our games and the peers' share these loops."""

import math
import random
from time import perf_counter
from typing import Any

import numpy as np
from gymnasium import spaces

from .timing import Side, sizes


class _EnvSide(Side):
    def __init__(self, name: str, env: Any) -> None:
        self.name, self.env = name, env
        self._random = random.Random(0)
        agent = env.possible_agents[0]
        space, self._actions = env.observation_space(agent), int(env.action_space(agent).n)
        seen = space["observation"] if isinstance(space, spaces.Dict) else space
        masked = not isinstance(space, spaces.Discrete)
        self.observation = sizes(math.prod(seen.shape or ()), seen.dtype, self._actions * masked)

    def _choose(self, observation: Any, info: dict[str, Any]) -> tuple[int, bool]:
        """A random legal action, and whether there was a choice: else the seat only waits."""
        mask = (observation if isinstance(observation, dict) else info).get("action_mask")
        if mask is None:
            return self._random.randrange(self._actions), True
        legal = np.flatnonzero(mask)
        return int(legal[self._random.randrange(len(legal))]), len(legal) > 1


class ParallelSide(_EnvSide):
    def __init__(self, name: str, env: Any) -> None:
        super().__init__(name, env)
        self._seen, self._infos = env.reset(seed=0)

    def step(self) -> tuple[int, float]:
        env = self.env
        chosen = {a: self._choose(self._seen[a], self._infos[a]) for a in env.agents}
        actions = {agent: action for agent, (action, _) in chosen.items()}
        start = perf_counter()
        seen, _, _, _, infos = env.step(actions)
        self._seen, self._infos = (seen, infos) if env.agents else env.reset()
        spent = perf_counter() - start
        return sum(decided for _, decided in chosen.values()), spent


class AECSide(_EnvSide):
    def __init__(self, name: str, env: Any) -> None:
        super().__init__(name, env)
        env.reset(seed=0)
        self._last = env.last()

    def step(self) -> tuple[int, float]:
        env = self.env
        seen, _, terminated, truncated, info = self._last
        action, decided = (None, False) if terminated or truncated else self._choose(seen, info)
        start = perf_counter()
        env.step(action)
        if not env.agents:
            env.reset()
        self._last = env.last()
        return int(decided), perf_counter() - start
