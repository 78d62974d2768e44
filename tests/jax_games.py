"""What the tests of the JaxMARL interface share."""

import jax
import jax.numpy as jnp
import numpy as np


def keys(seed, *shape):
    return jax.random.split(jax.random.key(seed), shape)


def stacked(env, by_agent):
    """An array `[games, agents, ...]`."""
    return np.stack([by_agent[agent] for agent in env.agents], 1)


def by_agent(env, actions):
    return dict(zip(env.agents, np.asarray(actions).T, strict=True))


def random_actions(env, key, state):
    masks = env.get_avail_actions(state)
    legal = jnp.stack([masks[agent] for agent in env.agents])
    noise = 1 + jax.random.uniform(key, legal.shape)
    return dict(zip(env.agents, (legal * noise).argmax(-1), strict=True))


def rollout(env, key, steps):
    """All that one game returns in some steps of random play."""

    def play(state, key):
        results = env.step(key, state, random_actions(env, key, state))
        return results[1], results

    return jax.lax.scan(play, env.reset(key)[1], jax.random.split(key, steps))[1]


def index(tree, where):
    return jax.tree.map(lambda leaf: np.asarray(leaf)[where], tree)


def equal(a, b):
    return jax.tree.all(jax.tree.map(np.array_equal, a, b))
