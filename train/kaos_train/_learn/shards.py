"""The training games: several tables as one VecEnv, so that threads can step one each."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from kaos_env._play import Observations


class ShardedVecEnv(VecEnv):
    """The environments of the first shard, then those of the second, and so on."""

    def __init__(self, shards: Sequence[VecEnv]) -> None:
        self.shards, self._each = shards, [(s, i) for s in shards for i in range(s.num_envs)]
        super().__init__(len(self._each), shards[0].observation_space, shards[0].action_space)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        seeds = np.random.SeedSequence(seed).generate_state(len(self.shards)).tolist()
        return [
            s for shard, first in zip(self.shards, seeds, strict=True) for s in shard.seed(first)
        ]

    def reset(self) -> Observations:
        return np.concatenate([shard.reset() for shard in self.shards])

    def step_async(self, actions: Any) -> None:
        for shard, envs in shards_of(self):
            shard.step_async(actions[envs])

    def step_wait(self) -> VecEnvStepReturn:
        result: VecEnvStepReturn = joined([shard.step_wait() for shard in self.shards])
        return result

    def close(self) -> None:
        for shard in self.shards:
            shard.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._ask("get_attr", indices, attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._ask("set_attr", indices, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return self._ask("env_method", indices, method_name, *args, **kwargs)

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return self._ask("env_is_wrapped", indices, wrapper_class)

    def _ask(self, method: str, indices: VecEnvIndices, /, *args: Any, **kwargs: Any) -> list[Any]:
        answers: list[Any] = []
        chosen = (self._each[index] for index in self._get_indices(indices))
        for shard, envs in itertools.groupby(chosen, lambda env: env[0]):
            answers += getattr(shard, method)(*args, indices=[i for _, i in envs], **kwargs) or []
        return answers


def shards_of(env: VecEnv) -> list[tuple[Any, slice]]:
    """Each shard with its environments. Any other VecEnv is one shard."""
    shards = env.shards if isinstance(env, ShardedVecEnv) else [env]
    edges = itertools.accumulate((shard.num_envs for shard in shards), initial=0)
    return [(s, slice(*envs)) for s, envs in zip(shards, itertools.pairwise(edges), strict=True)]


def joined(results: Sequence[Sequence[Any]]) -> Any:
    """The shards' results as one. Each is some arrays and then the infos."""
    *arrays, infos = zip(*results, strict=True)
    return *map(np.concatenate, arrays), [*itertools.chain.from_iterable(infos)]
