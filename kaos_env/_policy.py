"""What a policy is, random play, and a pool to draw opponents from."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kaos_env._checks import brief, whole_number
from kaos_env._jit import kernel
from kaos_env._packed import ONES, entry, load

Observations: TypeAlias = NDArray[np.float32]
Masks: TypeAlias = NDArray[np.int8]
Actions: TypeAlias = NDArray[np.int64]


class Policy(Protocol):
    """Chooses an action for each row of observations.

    A policy with memory also has `initial_state(n)`, and is then called as
    `actions, state = act(observation, action_mask, rng, state)`.
    """

    def act(self, observation: Observations, action_mask: Masks, rng: np.random.Generator) -> Any:
        """`[n, features]` and `[n, actions]` in, `[n]` integers out."""


def policy_name(policy: object) -> str:
    name = getattr(policy, "name", None)
    return name if isinstance(name, str) else type(policy).__name__


def weights_hash(policy: object) -> str | None:
    """The SHA-256 of a network's weights. A bot has none."""
    found = getattr(policy, "sha256", None)
    return found if isinstance(found, str) else None


def check_policy(policy: Any) -> Policy:
    if isinstance(policy, type) or not callable(getattr(policy, "act", None)):
        raise ValueError(
            f"{brief(policy)} is no policy: give an object with an `act` method. "
            "kaos_agents.load makes one from a name, and kaos_agents.from_function from a function"
        )
    checked: Policy = policy
    return checked


def draw(weights: NDArray[Any], rng: np.random.Generator) -> Actions:
    """A column for each row, with chances in proportion to the row's weights."""
    actions = np.empty(len(weights), np.int64)
    choose = _draw_from_mask if weights.dtype == np.int8 else _draw
    choose(np.ascontiguousarray(weights), rng.random(len(weights)), actions)
    return actions


@kernel
def _draw_from_mask(masks: Masks, fractions: NDArray[np.float64], actions: Actions) -> None:
    """What `_draw` gives. Whole numbers can be summed in vectors, and passed eight at a time."""
    width = masks.shape[1]
    for row in range(len(masks)):
        mask, total = masks[row], 0
        for column in range(width):
            total += mask[column]
        left, action = int(fractions[row] * total), 0
        for start in range(0, width - 7, 8):
            eight = entry(load(mask[start:]) * ONES, 7)
            if eight > left:
                break
            left, action = left - eight, start + 8
        while action < width and mask[action] <= left:
            left, action = left - mask[action], action + 1
        actions[row] = action if action < width else 0


@kernel
def _draw(weights: NDArray[Any], fractions: NDArray[np.float64], actions: Actions) -> None:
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


class RandomPolicy:
    """Plays each legal action with equal chance, in any game."""

    name = "random"

    def act(
        self, observation: Observations, action_mask: Masks, rng: np.random.Generator
    ) -> Actions:
        return draw(np.asarray(action_mask, np.int8), rng)

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        legal = np.asarray(action_mask, np.float64)
        shares: NDArray[np.float64] = legal / legal.sum(axis=1, keepdims=True)
        return shares


class Pool:
    """Opponents that are drawn anew for each seat in each game, in proportion to their weights.

    With the chance `same_table`, one draw fills all the seats of a game.
    """

    def __init__(
        self,
        policies: Sequence[Policy],
        weights: Sequence[float] | None = None,
        *,
        same_table: float = 0.0,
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
    def weights(self) -> Sequence[float]:
        """One for each policy. Assign to it to change the draws of the games to come."""
        return self._weights

    @weights.setter
    def weights(self, weights: Sequence[float]) -> None:
        self._weights = _checked_weights(weights, len(self.policies))

    def add(self, policy: Policy, weight: float = 1.0) -> None:
        """Add a policy to the draws of the games to come."""
        check_policy(policy)
        self._weights = _checked_weights([*self._weights, weight], len(self.policies) + 1)
        self.policies.append(policy)

    def replace(self, index: int, policy: Policy) -> None:
        """Put a policy in another's place, also in the games that are being played."""
        self.policies[whole_number("index", index, 0, len(self) - 1)] = check_policy(policy)

    def draw(self, games: int, seats: int, rng: np.random.Generator) -> Actions:
        """The index of a policy for each game and seat."""
        chances = np.array(self._weights) / sum(self._weights)
        drawn = rng.choice(len(chances), (games, seats), p=chances)
        if self.same_table:
            alike = rng.random(games) < self.same_table
            drawn[alike] = drawn[alike, :1]
        return drawn


def _checked_weights(weights: Sequence[float], count: int) -> tuple[float, ...]:
    try:
        values = np.asarray(weights, np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (count,) or not 0 < values.sum() < np.inf or (values < 0).any():
        raise ValueError(
            f"the weights are {brief(weights)}; give a number from 0 up for each of the "
            f"{count} policies, and not 0 for all"
        )
    return tuple(values.tolist())
