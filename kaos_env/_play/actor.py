"""`Actor`, which calls a policy, stores its recurrent state and checks the actions it returns."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_env._base import short_repr
from kaos_env._core import Game
from kaos_env.stored import picklable

from .fitting import ACTIVE_POLICY_CALLS, CURRENT_GAME, CURRENT_POLICY, fit_policy, game_read_by
from .joined import JoinedBatches
from .policy import Actions, Masks, Observations, Policy, can_act_on_rows, policy_name


@picklable
class Actor:
    """A wrapper that runs one policy for many seats.

    The seats may belong to different games. They are numbered from 0 to `num_rows - 1`, and a
    seat's number is called its row.

    For a recurrent policy, `_memory` stores the recurrent state of every seat. It is an array that
    is indexed by row, or a nested structure (tuples, lists and dicts) of such arrays.
    """

    fell_back: frozenset[int] = frozenset()
    """The rows in which a text agent's reply could not be parsed and was replaced by a fallback."""

    def __init__(self, policy: Policy, num_rows: int, game: Game | None = None) -> None:
        self.policy: Any = policy
        self.set_game(game)
        self._memory = self._initial_state(num_rows) if hasattr(policy, "initial_state") else None

    @classmethod
    def with_state(cls, policy: Policy, num_rows: int, game: Game, state: Any) -> "Actor":
        """Create an actor with a user's recurrent state. Raise `ValueError` if it is invalid."""
        actor = cls(policy, num_rows, game)
        if not actor.is_recurrent:
            raise actor._error("has no memory, so do not give a state")
        try:
            actor.store_state(np.arange(num_rows), state)
        except ValueError:
            raise actor._error(
                f"needs a state in the form of its initial_state({num_rows})"
            ) from None
        return actor

    def set_game(self, game: Game | None) -> None:
        """Set the game that is being played, and adapt the policy to its rules."""
        self.player: Any = fit_policy(self.policy, game)
        """The policy that is actually called: `policy`, or a copy adapted to the game's rules."""
        self._table_game = game and game_read_by(self.player, game)

    @property
    def game(self) -> Game | None:
        """The game that is being played, in the version that the policy reads. None if unknown."""
        return self._table_game

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call a method of the policy, with `CURRENT_GAME` and `CURRENT_POLICY` set meanwhile."""
        game_token, player_token = (
            CURRENT_GAME.set(self._table_game),
            CURRENT_POLICY.set(self.player),
        )
        try:
            ACTIVE_POLICY_CALLS[id(game_token)] = self._table_game
            return method(*arguments)
        finally:
            ACTIVE_POLICY_CALLS.pop(id(game_token), None)
            CURRENT_GAME.reset(game_token)
            CURRENT_POLICY.reset(player_token)

    @property
    def has_probabilities(self) -> bool:
        """Whether the policy has `probabilities`. That of a recurrent policy must take a state."""
        method = getattr(self.player, "probabilities", None)
        if method is None or not self.is_recurrent:
            return method is not None
        try:
            inspect.signature(method).bind("observation", "action_mask", "state")
        except TypeError:
            return False
        return True

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        """Call the policy's `probabilities` method, and return the result `[n, actions]`.

        A recurrent policy gets the states of the first n rows, which are not updated.
        """
        rows = np.arange(len(observation))
        state = [copy.deepcopy(self.state_of(rows))] if self.is_recurrent else []
        probs = self._call(self.player.probabilities, observation, action_mask, *state)
        return np.asarray(probs, np.float64)

    def state_of(self, rows: NDArray[np.intp]) -> Any:
        """Return a copy of the recurrent state of some rows, or None if the policy has none."""
        return select_state(self._memory, rows)

    def _initial_state(self, count: int) -> Any:
        """Return the policy's initial recurrent state for `count` seats, after checking it."""

        def checked_copy(part: Any) -> NDArray[Any]:
            if np.shape(part)[:1] != (count,):
                shape = np.shape(part)
                raise self._error(
                    f"returned shape {shape} from initial_state; the first axis must be {count}"
                )
            return np.asarray(part).copy()

        return _tree_map(checked_copy, self.policy.initial_state(count))

    def recurrent_state_arrays(self) -> list[NDArray[Any]]:
        """Return the recurrent state's arrays, in the order that `load_recurrent_state` expects."""
        arrays: list[NDArray[Any]] = []
        if self._memory is not None:
            _tree_map(arrays.append, self._memory)
        return arrays

    def load_recurrent_state(self, arrays: list[NDArray[Any]]) -> None:
        """Replace the recurrent state with copies of the arrays from `recurrent_state_arrays`."""
        if [a.shape for a in arrays] != [a.shape for a in self.recurrent_state_arrays()]:
            raise self._error("cannot load the stored recurrent state, because its shape differs")
        remaining = iter(arrays)
        self._memory = _tree_map(lambda _: next(remaining).copy(), self._memory)

    @property
    def is_recurrent(self) -> bool:
        """Whether the policy is recurrent."""
        return self._memory is not None

    def reset_recurrent_state(self, rows: NDArray[np.intp]) -> None:
        """Reset the recurrent state of the given rows to the initial state."""
        if self.is_recurrent and len(rows):
            self.store_state(rows, self._initial_state(len(rows)))

    def store_state(self, rows: NDArray[np.intp], state: Any) -> None:
        """Write `state` into the given rows of the stored recurrent state."""

        def write(stored: NDArray[Any], new: Any) -> NDArray[Any]:
            shape = len(rows), *stored.shape[1:]
            if np.shape(new) != shape:
                raise ValueError(f"expected shape {shape}, got {np.shape(new)}")
            stored = stored.astype(np.result_type(stored, np.asarray(new)), copy=False)
            stored[rows] = new
            return stored

        try:
            self._memory = _tree_map(write, self._memory, state)
        except (LookupError, TypeError, ValueError) as error:
            raise self._error(
                f"returned a state that does not match its initial_state: {error}"
            ) from None

    def act(
        self,
        rows: NDArray[np.intp],
        observation: Observations,
        action_mask: Masks,
        rng: Generator,
        policy_mask: Masks | None = None,
        update_state: bool = True,
    ) -> Actions:
        """Return the policy's actions `[n]` for n seats, after checking that they are legal.

        Args:
            rows: The seats' rows, which select their recurrent states.
            observation: The seats' observations `[n, features]`.
            action_mask: The seats' action masks `[n, actions]`.
            rng: The generator that the policy samples from.
            policy_mask: A stricter mask to show the policy instead of `action_mask`. The returned
                actions are still checked against `action_mask`.
            update_state: Whether to update the recurrent state and `fell_back`.
        """
        # The policy gets a copy of the mask, because it might modify it.
        mask = action_mask.copy() if policy_mask is None else policy_mask
        if self._memory is None:
            output = self._call(self.player.act, observation, mask, rng)
            if update_state and isinstance(
                fallbacks := getattr(self.player, "fell_back", None), list
            ):
                self.fell_back |= frozenset(rows[fallbacks].tolist())
            return self._checked_actions(output, action_mask)
        state = self.state_of(rows)
        if not update_state:
            state = copy.deepcopy(state)  # the arrays may contain objects that the policy modifies
        output = self._call(self.player.act, observation, mask, rng, state)
        if not isinstance(output, tuple) or len(output) != 2:
            raise self._error("has initial_state, so its act must return (actions, state)")
        actions = self._checked_actions(output[0], action_mask)
        if update_state:
            self.store_state(rows, output[1])
        return actions

    def act_on_rows(
        self,
        joined: JoinedBatches,
        rows: NDArray[np.intp],
        rng: Generator,
        state_rows: NDArray[np.intp] | None = None,
        update_state: bool = True,
    ) -> Actions:
        """Return the policy's actions for some rows of the games in `joined`.

        A policy that passes `can_act_on_rows` reads the games' arrays directly, unless it needs
        fields that they lack. Any other policy gets a copy of the given rows, in the version that
        it reads. `state_rows` selects the recurrent states, and defaults to `rows`.
        """
        observations, masks, game = joined.observations, joined.masks, self._table_game
        has_all_fields = game is None or game.layout.size <= observations.shape[1]
        if has_all_fields and can_act_on_rows(self.policy):
            actions: Actions = self.player.act_on_rows(observations, masks, rows, rng)
            return actions
        copies = joined.observe(rows, game), masks.take(rows, axis=0)
        state_rows = rows if state_rows is None else state_rows
        return self.act(state_rows, *copies, rng, update_state=update_state)

    def _checked_actions(self, output: Any, mask: Masks) -> Actions:
        """Return a policy's output as int64 actions. Raise `ValueError` unless all are legal."""
        try:
            actions = np.asarray(output)
        except (TypeError, ValueError):
            actions = np.empty(0)
        if actions.shape != (len(mask),):
            got = f"{short_repr(output)} of shape {actions.shape} for {len(mask)} observations"
            raise self._error(f"returned {got}; the shape must be ({len(mask)},)")
        if actions.dtype.kind not in "iu":
            has_nan = actions.dtype.kind == "f" and np.isnan(actions).any()
            got = "NaN" if has_nan else f"{actions.dtype} values"
            raise self._error(f"returned {got}; actions must be integers")
        out_of_range = (actions < 0) | (actions >= mask.shape[1])
        if out_of_range.any():
            last_action = mask.shape[1] - 1
            raise self._error(
                f"returned action {actions[out_of_range][0]}; "
                f"actions must be from 0 to {last_action}"
            )
        masked = mask[np.arange(len(mask)), actions] == 0
        if masked.any():
            legal = short_repr(np.flatnonzero(mask[masked][0]))
            raise self._error(
                f"returned the masked action {actions[masked][0]}; the legal actions are {legal}"
            )
        return actions.astype(np.int64, copy=False)

    def _error(self, problem: str) -> ValueError:
        return ValueError(f"the policy {policy_name(self.policy)!r} {problem}")


def select_state(state: Any, rows: Any) -> Any:
    """Return some rows of a recurrent state, which may be a nested structure or None."""
    return None if state is None else _tree_map(lambda array: np.asarray(array)[rows], state)


def _tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply `function` to each array in the nested structure `tree`, and keep the structure.

    Each of `others` has the same structure. Its matching array is passed as an extra argument.
    """
    if isinstance(tree, dict):
        return {key: _tree_map(function, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, tuple | list) and tree and all(map(_is_subtree, tree)):
        parts = [_tree_map(function, *group) for group in zip(tree, *others, strict=True)]
        return tree._make(parts) if hasattr(tree, "_make") else type(tree)(parts)
    return function(tree, *others)


def _is_subtree(part: object) -> bool:
    """Return whether `_tree_map` should visit this item of a list or tuple separately.

    This is true for a non-empty dict or tuple, for an array with at least one axis, and for a list
    of subtrees. It is false for a number, so `[0.1, 0.2]` and `[[0.1], [0.2]]` each count as a
    single array.
    """
    if isinstance(part, list):
        return bool(part) and all(map(_is_subtree, part))
    return bool(part if isinstance(part, dict | tuple) else getattr(part, "shape", ()))
