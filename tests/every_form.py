"""The five forms, and one way to step each."""

import copy
import os

import numpy as np

from every_game import aec_env, gym_env, outputs, parallel_env, vector_env
from kaos_env import make_batch
from kaos_env._envs.base import EnvBase

# Each of these takes one step with the lowest legal action but 0, and restarts an ended game.


def choice(mask):
    return np.where(mask[..., 1:].any(axis=-1), mask[..., 1:].argmax(axis=-1) + 1, 0)


def step_batch(batch):
    batch.step(choice(batch.action_mask))
    return outputs(batch), batch.state(), batch.snapshot(0), copy.deepcopy(batch.events)


def masks_of(env):
    """Those of a parallel environment's position, whoever got its last observations."""
    batch = make_batch(env.metadata["name"], num_players=env.max_num_agents)
    batch.reset(0, positions=[env.snapshot()])
    return batch.action_mask[0]


def step_parallel(env):
    if not env.agents:
        return env.reset()
    return env.step(dict(zip(env.agents, choice(masks_of(env)), strict=True)))


def step_aec(env):
    if not env.agents:
        env.reset()
    last = env.last()
    env.step(None if last[2] or last[3] else choice(last[0]["action_mask"]))
    return last


def step_gym(env):
    step = env.step(choice(env.get_wrapper_attr("action_masks")()))
    return (step, env.reset()) if step[2] or step[3] else step


def step_vector(envs):
    return envs.step(choice(envs.action_masks()))


FORMS = {
    "batch": (lambda game, **settings: make_batch(game, 3, threads=2, **settings), step_batch),
    "parallel": (parallel_env, step_parallel),
    "aec": (aec_env, step_aec),
    "gym": (gym_env, step_gym),
    "vector": (lambda game, **settings: vector_env(game, 3, **settings), step_vector),
}


def course(env, step, steps=50):
    return [step(env) for _ in range(steps)]


def as_the_original(env):
    """Have a copy's resets go on with its stored random state, to show that all of it was kept."""
    inner = getattr(env, "unwrapped", env)
    inner = getattr(inner, "env", inner)  # of the AEC form
    if isinstance(inner, EnvBase):
        inner._process, inner._needs_seed = os.getpid(), np.zeros(inner._batch.num_games, bool)
    return env
