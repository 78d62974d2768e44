"""`Pool`, a weighted set of policies from which opponents are sampled."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from kaos_env._base import short_repr, whole_number
from kaos_env.stored import picklable

from .policy import Actions, Policy, check_policy

Weights = Sequence[float]


@picklable
class Pool:
    """A weighted set of opponents, from which a policy is sampled for each seat in each game.

    Pass a pool as the `opponents` of an environment. You can change the pool during training with
    `add`, with `replace`, or by assigning to `weights`. `len(pool)` is the number of policies.

    A pool can also be the policy that `evaluate`, `tournament` or `exploit` measures. In one seat,
    it plays a mixed strategy: one policy is sampled for each game.

    Args:
        policies: A list of at least one policy. Names are not accepted; use `kaos_agents.load` to
            create a policy from a name.
        weights: Each policy's relative probability of being sampled. The weights must be
            non-negative and not all 0. They need not sum to 1. None gives all policies the same
            weight.
        same_table: The probability that a single sampled policy plays all the opponents' seats in a
            game. In the other games, a policy is sampled independently for each seat.

    Raises:
        ValueError: If `policies` is not a non-empty list of policies, the weights are invalid, or
            `same_table` is not between 0 and 1.

    Attributes:
        policies: The list of policies in the pool.
        same_table: The probability that a single policy plays all the opponents' seats in a game.
    """

    def __init__(
        self, policies: Sequence[Policy], weights: Weights | None = None, *, same_table: float = 0.0
    ) -> None:
        if isinstance(policies, str) or not isinstance(policies, Iterable):
            raise ValueError(f"policies must be a list of policies; got {short_repr(policies)}")
        self.policies = [check_policy(policy) for policy in policies]
        if not self.policies:
            raise ValueError("the pool is empty; give it at least one policy")
        self.weights = [1.0] * len(self.policies) if weights is None else weights
        if not 0 <= same_table <= 1:
            raise ValueError(f"same_table must be a probability from 0 to 1; got {same_table!r}")
        self.same_table = same_table

    def __len__(self) -> int:
        return len(self.policies)

    @property
    def name(self) -> str:
        """The pool's name in results. It is "pool of N" unless you assign another name."""
        return str(vars(self).get("name", f"pool of {len(self)}"))

    @name.setter
    def name(self, name: str) -> None:
        vars(self)["name"] = name

    @property
    def weights(self) -> Weights:
        """The sampling weight of each policy, as a tuple of floats.

        Assign a new sequence to change the sampling in games that start afterwards.
        """
        return self._weights

    @weights.setter
    def weights(self, weights: Weights) -> None:
        self._weights = _checked_weights(weights, len(self.policies))

    def add(self, policy: Policy, weight: float = 1.0) -> None:
        """Add a policy to the pool. It can be sampled in games that start afterwards.

        Args:
            policy: The new opponent.
            weight: The policy's sampling weight, on the same scale as `weights`.

        Raises:
            ValueError: If `policy` is not a policy, or `weight` is invalid. The pool is left
                unchanged.
        """
        check_policy(policy)
        self._weights = _checked_weights([*self._weights, weight], len(self.policies) + 1)
        self.policies.append(policy)

    def replace(self, index: int, policy: Policy) -> None:
        """Replace one of the pool's policies. The change also applies to games in progress.

        Args:
            index: The index in `policies` of the policy to replace. The new policy gets its weight.
            policy: The new opponent.

        Raises:
            ValueError: If `index` is out of range, or `policy` is not a policy.
        """
        self.policies[whole_number("index", index, 0, len(self) - 1)] = check_policy(policy)

    def draw(self, games: int, seats: int, rng: np.random.Generator) -> Actions:
        """Sample an opponent for each seat of several games.

        Args:
            games: The number of games.
            seats: The number of seats to fill in each game.
            rng: The generator to sample from.

        Returns:
            An integer array `[games, seats]` of indices into `policies`.
        """
        cdf = (np.array(self._weights) / sum(self._weights)).cumsum()
        indices: Actions = (cdf / cdf[-1]).searchsorted(rng.random((games, seats)), "right")
        if self.same_table:
            one_policy = rng.random(games) < self.same_table
            indices[one_policy] = indices[one_policy, :1]
        return indices


def _checked_weights(weights: Weights, count: int) -> tuple[float, ...]:
    try:
        values = np.asarray(weights, np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (count,) or not 0 < values.sum() < np.inf or (values < 0).any():
        needed = f"a non-negative number for each of the {count} policies, and must not all be 0"
        raise ValueError(f"weights must contain {needed}; got {short_repr(weights)}")
    return tuple(values.tolist())


def members(opponents: object) -> Sequence[Any] | None:
    """Return the policies of a `Pool`, list or tuple, or None if `opponents` is a single policy."""
    if isinstance(opponents, Pool):
        return opponents.policies
    return opponents if isinstance(opponents, list | tuple) else None


def flatten_policies(entries: Iterable[object]) -> list[Any]:
    """Flatten a sequence of policies, lists and pools into one list of policies."""
    return [policy for entry in entries for policy in members(entry) or [entry]]


def draw_seats(
    lineup: Sequence[Policy | Pool], players: Sequence[Policy], games: int, rng: np.random.Generator
) -> Actions:
    """Return the index in `players` of each seat's policy, `[games, seats]`.

    `lineup` has a policy or a pool for each seat. A pool is sampled for all its seats together.
    """
    seated, ids = np.zeros((games, len(lineup)), np.int64), list(map(id, players))
    for entry in {id(entry): entry for entry in lineup}.values():
        seats = [seat for seat, other in enumerate(lineup) if other is entry]
        indices = np.array([ids.index(id(policy)) for policy in flatten_policies([entry])])
        seated[:, seats] = indices[
            entry.draw(games, len(seats), rng) if isinstance(entry, Pool) else 0
        ]
    return seated
