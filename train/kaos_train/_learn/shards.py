"""A VecEnv made of several smaller VecEnvs, called shards, which threads can step in parallel."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from kaos_env._play import Observations


class ShardedVecEnv(VecEnv):
    """A VecEnv that concatenates the environments of its shards, in order."""

    def __init__(self, shards: Sequence[VecEnv]) -> None:
        self.shards, self._shard_and_index = (
            shards,
            [(s, i) for s in shards for i in range(s.num_envs)],
        )
        super().__init__(
            len(self._shard_and_index), shards[0].observation_space, shards[0].action_space
        )

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        seeds = np.random.SeedSequence(seed).generate_state(len(self.shards)).tolist()
        return [
            s
            for shard, shard_seed in zip(self.shards, seeds, strict=True)
            for s in shard.seed(shard_seed)
        ]

    def reset(self) -> Observations:
        return np.concatenate([shard.reset() for shard in self.shards])

    def step_async(self, actions: Any) -> None:
        for shard, env_slice in shard_slices(self):
            shard.step_async(actions[env_slice])

    def step_wait(self) -> VecEnvStepReturn:
        result: VecEnvStepReturn = join_results([shard.step_wait() for shard in self.shards])
        return result

    def close(self) -> None:
        for shard in self.shards:
            shard.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._call_shards("get_attr", indices, attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._call_shards("set_attr", indices, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return self._call_shards("env_method", indices, method_name, *args, **kwargs)

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return self._call_shards("env_is_wrapped", indices, wrapper_class)

    def _call_shards(
        self, method: str, indices: VecEnvIndices, /, *args: Any, **kwargs: Any
    ) -> list[Any]:
        """Call a VecEnv method on the shards that contain `indices`, and join the results."""
        results: list[Any] = []
        selected = (self._shard_and_index[index] for index in self._get_indices(indices))
        for shard, envs in itertools.groupby(selected, lambda env: env[0]):
            results += getattr(shard, method)(*args, indices=[i for _, i in envs], **kwargs) or []
        return results


def shard_slices(env: VecEnv) -> list[tuple[Any, slice]]:
    """Return each shard with its slice of the environments. An ordinary VecEnv is one shard."""
    shards = env.shards if isinstance(env, ShardedVecEnv) else [env]
    edges = itertools.accumulate((shard.num_envs for shard in shards), initial=0)
    return [(s, slice(*envs)) for s, envs in zip(shards, itertools.pairwise(edges), strict=True)]


def join_results(results: Sequence[Sequence[Any]]) -> Any:
    """Concatenate the shards' step results. Each result has the form `(*arrays, infos)`."""
    *arrays, infos = zip(*results, strict=True)
    return *map(np.concatenate, arrays), [*itertools.chain.from_iterable(infos)]
