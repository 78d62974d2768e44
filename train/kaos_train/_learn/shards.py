"""A VecEnv made of several `TableVecEnv`, called shards, which are stepped one after another.

A run needs several shards if its games have different pools of opponents.
"""

import itertools
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from kaos_env._core import Flags
from kaos_env._play import Actions, Observations
from kaos_train._vec_env import FinalInfos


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
        observations, rewards, dones, infos = zip(
            *(s.step_wait() for s in self.shards), strict=True
        )
        joined = np.concatenate(observations), np.concatenate(rewards), np.concatenate(dones)
        return *joined, [*itertools.chain.from_iterable(infos)]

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


def read_shards(
    env: VecEnv, what: Literal["observation", "action_mask", "state"], out: Any = None
) -> NDArray[Any]:
    """Return the result of a `Table` method for all environments, in `out` if that is given."""
    shards = shard_slices(env)
    if out is None:
        empty = getattr(shards[0][0].table, what)(slice(0))
        out = np.empty((env.num_envs, empty.shape[1]), empty.dtype)
    for shard, envs in shards:
        getattr(shard.table, what)(out=out[envs])
    return np.asarray(out)


def play_shards(
    env: VecEnv, actions: Actions, all_ends: bool
) -> tuple[NDArray[np.float32], Flags, FinalInfos]:
    """Call `TableVecEnv.play` on each shard, and join the results."""
    rewards, dones = np.empty(env.num_envs, np.float32), np.empty(env.num_envs, np.bool_)
    final_infos: FinalInfos = {}
    for shard, envs in shard_slices(env):
        rewards[envs], dones[envs], infos = shard.play(actions[envs], all_ends)
        final_infos |= {envs.start + index: info for index, info in infos.items()}
    return rewards, dones, final_infos
