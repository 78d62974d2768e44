"""The protocol that every policy follows."""

from typing import Any, Protocol, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import brief

Observations: TypeAlias = NDArray[np.float32]
Masks: TypeAlias = NDArray[np.int8]
Actions: TypeAlias = NDArray[np.int64]


class Policy(Protocol):
    """Chooses an action for each row of observations.

    A recurrent policy also has `initial_state(n)`, which gives the hidden state of n seats, and
    is then called as `actions, state = act(observation, action_mask, rng, state)`.
    """

    def act(self, observation: Observations, action_mask: Masks, rng: np.random.Generator) -> Any:
        """Choose a legal action for each of n seats, and return them as `[n]` integers.

        Args:
            observation: float32 `[n, features]`.
            action_mask: int8 `[n, actions]`: 1 for each legal action.
            rng: The generator for any sampling, so that a seed reproduces the play.
        """


def policy_name(policy: object) -> str:
    name = getattr(policy, "name", None)
    return name if isinstance(name, str) else type(policy).__name__


def weights_hash(policy: object) -> str | None:
    """The SHA-256 of a network's weights. A bot has none."""
    found = getattr(policy, "sha256", None)
    return found if isinstance(found, str) else None


def reads_in_place(policy: Any) -> bool:
    """Whether a policy is trusted to read its rows in a table's live arrays, and to play legally.

    The class that defines its `act` then also defines `act_on_rows(observations, masks, rows,
    rng)`, which gives the same int64 actions. A subclass from another package is not trusted.
    """
    owner = next((kind for kind in type(policy).__mro__ if "act" in vars(kind)), object)
    return (
        "act_on_rows" in vars(owner)
        and owner.__module__.partition(".")[0] == type(policy).__module__.partition(".")[0]
        and "act" not in getattr(policy, "__dict__", ())
        and not hasattr(policy, "initial_state")
    )


def check_policy(policy: Any) -> Policy:
    if isinstance(policy, type) or not callable(getattr(policy, "act", None)):
        raise ValueError(
            f"{brief(policy)} is no policy: give an object with an `act` method. "
            "kaos_agents.load makes one from a name, and kaos_agents.from_function from a function"
        )
    return cast(Policy, policy)
