"""Sampling actions from weights or action masks, and the uniformly random policy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import kernel, packed
from kaos_env.stored import picklable

from .policy import Actions, Masks, Observations


def sample_actions(weights: NDArray[Any], rng: np.random.Generator) -> Actions:
    """Sample an action from each row of `weights`, in proportion to the actions' weights."""
    actions = np.empty(len(weights), np.int64)
    sample = _sample_from_mask if weights.dtype == np.int8 else _sample_from_weights
    sample(np.ascontiguousarray(weights), rng.random(len(weights)), actions)
    return actions


@kernel
def _sample_from_mask(masks: Masks, uniforms: NDArray[np.float64], actions: Actions) -> None:
    """Do what `_sample_from_weights` does, but faster, by summing 8 mask entries at a time."""
    width = masks.shape[1]
    for row in range(len(masks)):
        mask, total = masks[row], 0
        for column in range(width):
            total += mask[column]
        remaining, action = int(uniforms[row] * total), 0
        for start in range(0, width - 7, 8):
            block_sum = packed.total(packed.load(mask[start:]))
            if block_sum > remaining:
                break
            remaining, action = remaining - block_sum, start + 8
        while action < width and mask[action] <= remaining:
            remaining, action = remaining - mask[action], action + 1
        actions[row] = action if action < width else 0


@kernel
def _sample_from_weights(
    weights: NDArray[Any], uniforms: NDArray[np.float64], actions: Actions
) -> None:
    """Fill `actions` by inverse CDF sampling, with one uniform random number for each row."""
    for row in range(len(weights)):
        total = 0.0
        for action in range(weights.shape[1]):
            total += weights[row, action]
        remaining = uniforms[row] * total
        actions[row] = 0
        for action in range(weights.shape[1]):
            remaining -= weights[row, action]
            if remaining < 0:
                actions[row] = action
                break
        else:  # rounding errors selected no action, so take the last one with a positive weight
            for action in range(weights.shape[1]):
                if weights[row, action] > 0:
                    actions[row] = action


@picklable
class RandomPolicy:
    """A policy for any game that plays each legal action with equal probability."""

    name = "random"

    def act(
        self, observation: Observations, action_mask: Masks, rng: np.random.Generator
    ) -> Actions:
        return sample_actions(np.asarray(action_mask, np.int8), rng)

    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: NDArray[Any], rng: np.random.Generator
    ) -> Actions:
        return sample_actions(masks.take(rows, axis=0), rng)

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        legal = np.asarray(action_mask, np.float64)
        return np.asarray(legal / legal.sum(axis=1, keepdims=True))
