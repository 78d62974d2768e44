"""What a policy does in every position of a two-player race, as the solver needs it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import InnerBatch
from kaos_env._play import Actor, Masks, Observations, check_policy, policy_name
from kaos_env.spin_race import FIRST_SPIN, NUM_ACTIONS, SpinRace

from ._solver import CHOICES, TabularPolicy, resting_squares

_AT_ONCE = 8192


def tabulate(policy: Any, game: SpinRace, seat: int) -> TabularPolicy:
    if hasattr(check_policy(policy), "initial_state"):
        raise _error(policy, "has a memory, so the position alone does not say what it does")
    squares, size = resting_squares(game), len(game.track) + 2
    positions = np.stack(np.meshgrid([0, 1], squares, squares, [0, 1]), axis=-1).reshape(-1, 4)
    positions = positions[(positions[:, 1] != positions[:, 2]) | (positions[:, 1] == 0)]
    tabular = np.zeros((2, size, size, 2, CHOICES))
    for start in range(0, len(positions), _AT_ONCE):
        some = positions[start : start + _AT_ONCE]
        tabular[tuple(some.T)] = _probs(policy, *_views(game, some, seat))[:, FIRST_SPIN:]
    return tabular


def _views(game: SpinRace, positions: NDArray[Any], seat: int) -> tuple[Observations, Masks]:
    """What the seat sees as the holder. Writing the records is far quicker than `reset`."""
    batch = InnerBatch(game, len(positions))
    batch.reset(0)
    games, age = batch.records, positions[:, 0]
    games["age_rank"][:, 0], games["age_rank"][:, 1] = age, 1 - age
    games["progress"][:, :2], games["passes"] = positions[:, 1:3], positions[:, 3]
    games["holder"] = seat
    batch.observe()
    return batch.observation[:, seat].copy(), batch.action_mask[:, seat].copy()


def _probs(policy: Any, observation: Observations, mask: Masks) -> NDArray[np.float64]:
    if not hasattr(policy, "probabilities"):
        actor, rows, rng = Actor(policy, len(mask)), np.arange(len(mask)), np.random.default_rng(0)
        first, *others = (actor.act(rows, observation.copy(), mask, rng) for _ in range(3))
        if (first != others).any():
            raise _error(policy, "plays at random, so it needs a `probabilities` method")
        return np.eye(NUM_ACTIONS)[first]
    probs = np.asarray(policy.probabilities(observation, mask.copy()), np.float64)
    if probs.shape != mask.shape:
        raise _error(policy, f"gave probabilities of shape {probs.shape}, not {mask.shape}")
    legal = probs * mask
    if not ((probs >= 0).all() and np.allclose(legal.sum(axis=1), 1, atol=1e-3)):
        raise _error(policy, "gave probabilities that do not sum to 1 over the legal actions")
    return np.asarray(legal / legal.sum(axis=1, keepdims=True))


def _error(policy: object, what: str) -> ValueError:
    return ValueError(f"no exact value: the policy {policy_name(policy)!r} {what}")
