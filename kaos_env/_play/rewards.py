"""Replacing a game's rewards with those of a user's function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kaos_env._base import View, short_repr
from kaos_env._core import Flags, InnerBatch, event_views


@dataclass(frozen=True)
class RewardStep:
    """The results of one step of some games, which all have the same number of seats.

    The arrays are copies. docs/guides/custom_objectives.md describes them.
    """

    reward: NDArray[np.float64]
    progress: NDArray[np.int64]
    winner: NDArray[np.int64]
    terminated: Flags
    truncated: Flags
    is_learner: Flags
    events: View


RewardFunction: TypeAlias = Callable[[RewardStep], ArrayLike]


def replace_rewards(
    function: RewardFunction, batch: InnerBatch, games: NDArray[np.intp], is_learner: Flags
) -> None:
    """Overwrite the rewards of the `games` that a batch has just stepped.

    `is_learner` is `[games, seats]` for the whole batch.
    """
    records, seats = batch.copy_records(games), batch.num_players
    step = RewardStep(
        reward=batch.reward.take(games, 0),
        progress=records["progress"][:, :seats].astype(np.int64),
        winner=batch.winner[games],
        terminated=batch.terminated[games],
        truncated=batch.truncated[games],
        is_learner=is_learner.take(games, 0),
        events=event_views(records, seats),
    )
    batch.reward[games] = _checked_rewards(function(step), (len(games), seats))


def _checked_rewards(result: Any, shape: tuple[int, int]) -> NDArray[np.float64]:
    try:
        rewards = np.asarray(result, np.float64)
    except (TypeError, ValueError):
        rewards = np.empty(())
    if rewards.shape != shape:
        got = f"shape {rewards.shape}" if rewards.ndim else short_repr(result)
        raise ValueError(
            f"the reward function returned {got}; it must return an array [games, seats] with "
            f"the shape of step.reward, which here is {shape}"
        )
    if not np.isfinite(rewards).all():
        raise ValueError("the reward function returned a NaN or an infinity")
    return rewards
