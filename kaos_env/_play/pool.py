"""A weighted pool that opponents are drawn from."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from kaos_env._base import brief, whole_number
from kaos_env.stored import picklable

from .policy import Actions, Policy, check_policy

Weights = Sequence[float]


@picklable
class Pool:
    """Opponents that are sampled anew for each seat in each game.

    Args:
        policies: The opponents, at least one.
        weights: Each policy's relative probability of being sampled. None for equal ones.
        same_table: The probability that one sampled policy fills all the seats of a game.
    """

    def __init__(
        self, policies: Sequence[Policy], weights: Weights | None = None, *, same_table: float = 0.0
    ) -> None:
        if isinstance(policies, str) or not isinstance(policies, Iterable):
            raise ValueError(f"the pool's policies are {brief(policies)}; give a list of them")
        self.policies = [check_policy(policy) for policy in policies]
        if not self.policies:
            raise ValueError("the pool is empty; give it at least one policy")
        self.weights = [1.0] * len(self.policies) if weights is None else weights
        if not 0 <= same_table <= 1:
            raise ValueError(f"same_table is {same_table!r}; give a chance from 0 to 1")
        self.same_table = same_table

    def __len__(self) -> int:
        return len(self.policies)

    @property
    def weights(self) -> Weights:
        """One for each policy. Assign to it to change the sampling for the games to come."""
        return self._weights

    @weights.setter
    def weights(self, weights: Weights) -> None:
        self._weights = _checked_weights(weights, len(self.policies))

    def add(self, policy: Policy, weight: float = 1.0) -> None:
        """Add a policy, for the games to come.

        Args:
            policy: The new opponent.
            weight: Its weight, on the scale of `weights`.
        """
        check_policy(policy)
        self._weights = _checked_weights([*self._weights, weight], len(self.policies) + 1)
        self.policies.append(policy)

    def replace(self, index: int, policy: Policy) -> None:
        """Put a policy in another's place, also in the games that are being played.

        Args:
            index: The place in `policies`. Its weight stays.
            policy: The new opponent.
        """
        self.policies[whole_number("index", index, 0, len(self) - 1)] = check_policy(policy)

    def draw(self, games: int, seats: int, rng: np.random.Generator) -> Actions:
        """Sample opponents, as `[games, seats]` indices into `policies`.

        Args:
            games: The number of games.
            seats: The number of seats to fill in each.
            rng: The generator to sample with.
        """
        totals = (np.array(self._weights) / sum(self._weights)).cumsum()
        drawn: Actions = (totals / totals[-1]).searchsorted(rng.random((games, seats)), "right")
        if self.same_table:
            alike = rng.random(games) < self.same_table
            drawn[alike] = drawn[alike, :1]
        return drawn


def _checked_weights(weights: Weights, count: int) -> tuple[float, ...]:
    try:
        values = np.asarray(weights, np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (count,) or not 0 < values.sum() < np.inf or (values < 0).any():
        advice = f"give a number from 0 up for each of the {count} policies, and not 0 for all"
        raise ValueError(f"the weights are {brief(weights)}; {advice}")
    return tuple(values.tolist())


def members(table: object) -> Sequence[Any] | None:
    """The policies of a pool or of a list. None for a single policy."""
    if isinstance(table, Pool):
        return table.policies
    return table if isinstance(table, list | tuple) else None


def policies_at(tables: Iterable[object]) -> list[Any]:
    return [policy for table in tables for policy in members(table) or [table]]
