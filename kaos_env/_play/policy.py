"""The `Policy` protocol, and functions that inspect a policy."""

from typing import Any, Protocol, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import short_repr

Observations: TypeAlias = NDArray[np.float32]
Masks: TypeAlias = NDArray[np.int8]
Actions: TypeAlias = NDArray[np.int64]


class Policy(Protocol):
    """The protocol of a policy: an object that chooses actions for a batch of observations.

    Any object with a matching `act` method is a policy. It does not need to inherit from this
    class.

    A recurrent policy also has a method `initial_state(n)`, which returns the initial recurrent
    state of n seats. That state is an array whose first axis has size n, or a nested structure
    (tuples, lists and dicts) of such arrays. The policy is then called as
    `actions, state = act(observation, action_mask, rng, state)`. kaos-env stores the state of each
    seat, and resets it at the start of each game.

    A policy may have a method `probabilities(observation, action_mask)`, which returns the
    probability of each action as `[n, actions]`. That of a recurrent policy also takes the state,
    as a third argument. `watch`, `search` and `advise` use this method.

    A policy may also have a string attribute `name`, which is shown in reports and error messages.
    The default is the name of its class.

    A policy normally gets the observations of the game that is being played. If it has an integer
    attribute `game_version`, it always gets those of that version of the game. For example, a
    policy with `game_version = 1` gets the observations of `kaos_v1` even in a game of `kaos_v0`.

    As an opponent in `kaos_env.jaxmarl`, a policy is called once for each game. It is called once
    for all games if the class that defines `act` has the attribute `draws_by_row = True`. This
    promises that `act` uses its generator only as `rng.random(n)` or `rng.random((n, k))`.
    """

    def act(
        self,
        observation: Observations,
        action_mask: Masks,
        rng: np.random.Generator,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """Choose a legal action for each of n seats.

        Args:
            observation: A float32 array `[n, features]` with one observation for each seat.
            action_mask: An int8 array `[n, actions]` with 1 for each legal action.
            rng: The generator to use for all sampling, so that a seed reproduces the games.
            *args: For a recurrent policy, the recurrent state of the n seats.
            **kwargs: Never passed. With `*args`, it makes type checkers accept both kinds of `act`.

        Returns:
            The actions, as an integer array or a list of shape `[n]`. A recurrent policy returns a
            tuple of the actions and the next state.
        """


def policy_name(policy: object) -> str:
    """Return a policy's `name` attribute, or the name of its class if it has none."""
    name = getattr(policy, "name", None)
    return name if isinstance(name, str) else type(policy).__name__


def weights_hash(policy: object) -> str | None:
    """Return a policy's `sha256` attribute, the digest of its weights, or None if it has none."""
    digest = getattr(policy, "sha256", None)
    return digest if isinstance(digest, str) else None


def can_act_on_rows(policy: Any) -> bool:
    """Return whether a policy is trusted to read the games' arrays without copies or checks.

    A policy is trusted if all of these are true:

    - The class that defines its `act` also defines `act_on_rows(observations, masks, rows, rng)`.
    - That class is in the same top-level package as the policy's own class. This excludes a user's
      subclass that inherits `act` from a built-in policy.
    - `act` has not been replaced on the instance.
    - The policy is not recurrent.

    `act_on_rows` must read only the given rows, and return the same legal int64 actions as `act`.
    The observations may belong to a later version of the game than the policy reads.
    """
    owner = _owner_of_act(policy)
    return (
        "act_on_rows" in vars(owner)
        and owner.__module__.partition(".")[0] == type(policy).__module__.partition(".")[0]
        and not hasattr(policy, "initial_state")
    )


def draws_by_row(policy: Any) -> bool:
    """Return whether a policy uses its generator only as `rng.random((n, ...))` for its n rows.

    This holds for the policies that pass `can_act_on_rows`. Any other class that defines `act` can
    promise it with the attribute `draws_by_row = True`.
    """
    return can_act_on_rows(policy) or bool(vars(_owner_of_act(policy)).get("draws_by_row"))


def _owner_of_act(policy: Any) -> type:
    """Return the class that defines a policy's `act`, or `object` if the instance replaces it."""
    classes = [] if "act" in getattr(policy, "__dict__", ()) else type(policy).__mro__
    return next((cls for cls in classes if "act" in vars(cls)), object)


def check_policy(policy: Any) -> Policy:
    """Return `policy` unchanged. Raise `ValueError` unless it is an object with `act`."""
    if isinstance(policy, type) or not callable(getattr(policy, "act", None)):
        raise ValueError(
            f"{short_repr(policy)} is not a policy; a policy is an object with an `act` method. "
            "Use kaos_agents.load to create one from a name, or kaos_agents.from_function to "
            "create one from a function"
        )
    return cast(Policy, policy)
