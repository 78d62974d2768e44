"""Sampling an action from each row of weights or of a mask, and the random policy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import kernel, packed
from kaos_env.stored import picklable

from .policy import Actions, Masks, Observations


def sample_actions(weights: NDArray[Any], rng: np.random.Generator) -> Actions:
    """Sample a column index for each row, with probabilities in proportion to its weights."""
    actions = np.empty(len(weights), np.int64)
    choose = _sample_from_mask if weights.dtype == np.int8 else _sample
    choose(np.ascontiguousarray(weights), rng.random(len(weights)), actions)
    return actions


@kernel
def _sample_from_mask(masks: Masks, fractions: NDArray[np.float64], actions: Actions) -> None:
    """As `_sample`, but faster: integers are summed in vectors, and skipped eight at a time."""
    width = masks.shape[1]
    for row in range(len(masks)):
        mask, total = masks[row], 0
        for column in range(width):
            total += mask[column]
        left, action = int(fractions[row] * total), 0
        for start in range(0, width - 7, 8):
            eight = packed.total(packed.load(mask[start:]))
            if eight > left:
                break
            left, action = left - eight, start + 8
        while action < width and mask[action] <= left:
            left, action = left - mask[action], action + 1
        actions[row] = action if action < width else 0


@kernel
def _sample(weights: NDArray[Any], fractions: NDArray[np.float64], actions: Actions) -> None:
    for row in range(len(weights)):
        total = 0.0
        for action in range(weights.shape[1]):
            total += weights[row, action]
        left = fractions[row] * total
        actions[row] = 0
        for action in range(weights.shape[1]):
            left -= weights[row, action]
            if left < 0:
                actions[row] = action
                break
        else:  # rounding used up the total
            for action in range(weights.shape[1]):
                if weights[row, action] > 0:
                    actions[row] = action


@picklable
class RandomPolicy:
    """Plays each legal action with equal probability, in any game."""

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
