"""Comparing several sampled actions in the same game, for the config key `ppo.trials`.

An ordinary advantage is mostly noise: it includes whatever the rivals and chance did in that step.
A *trial* plays one of the sampled actions for one step and then undoes it. All the trials of a
decision face the same rival actions and the same random numbers. That noise therefore cancels when
the trials are compared with each other.
"""

from collections.abc import Callable

import numpy as np

from kaos_agents._core import Floats
from kaos_env._play import Actions, Indices, Table


def trial_returns(
    table: Table, actions: Actions, discounted_values: Callable[[Indices], Floats]
) -> Floats:
    """Return the one-step return of each sampled action, `[games, trials]`.

    Equal actions share a trial. If all of a game's actions are equal, there is nothing to compare,
    and their returns are 0.

    Args:
        table: Games with one learner each. They are left as they were, except that the rivals have
            chosen their actions for the next step.
        actions: The sampled actions, `[games, trials]`.
        discounted_values: Returns the discounted values of the learner's positions in some games.
    """
    games = np.arange(len(actions))[:, None]
    first_equal = (actions[:, :, None] == actions[:, None]).argmax(axis=2)
    counts = (first_equal == np.arange(actions.shape[1])).cumsum(axis=1)
    slots, num_distinct = counts[games, first_equal] - 1, counts[:, -1]
    distinct, returns = np.zeros_like(actions), np.zeros(actions.shape, np.float32)
    distinct[games, slots] = actions
    has_choice = (num_distinct > 1) & ~table.ended
    with table.trials() as play_trial:
        for slot in range(num_distinct[has_choice].max(initial=0)):
            active = has_choice & (slot < num_distinct)
            returns[:, slot] = play_trial(distinct[:, slot, None], active)[:, 0]
            unfinished = np.flatnonzero(active & ~table.terminated)
            returns[unfinished, slot] += discounted_values(unfinished)
    return np.asarray(returns[games, slots])


def trial_advantages(returns: Floats, later_terms: Floats) -> Floats:
    """Return the advantage of each sampled action, `[decisions, trials]`.

    An action's baseline is the mean return of the other samples. The first sample is the action
    that was played. It also gets `later_terms`, which is its GAE without the first step's term. The
    mean policy gradient over the samples then has the same expected value as with GAE alone.
    """
    trials = returns.shape[1]
    advantages: Floats = (returns - returns.mean(axis=1, keepdims=True)) * (trials / (trials - 1))
    advantages[:, 0] += trials * later_terms
    return advantages
