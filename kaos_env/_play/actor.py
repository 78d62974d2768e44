"""Calls a policy for chosen rows, keeps its hidden state, and checks the actions it returns."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_env._base import brief
from kaos_env._core import Game
from kaos_env.stored import picklable

from .fitting import TABLE_CALLS, TABLE_GAME, TABLE_PLAYER, fit_policy
from .policy import Actions, Masks, Observations, Policy, policy_name, reads_in_place


@picklable
class Actor:
    """A policy that may play any of `rows` seats, with a hidden state (`_memory`) for each.

    The state is an array with a row for each seat, or tuples, lists and dicts of such arrays.
    """

    fell_back: frozenset[int] = frozenset()
    """The rows in which a text policy has so far had an action played that it did not name."""

    def __init__(self, policy: Policy, rows: int, game: Game | None = None) -> None:
        self.policy: Any = policy
        self.sit_at(game)
        self._memory = self._new_memory(rows) if hasattr(policy, "initial_state") else None

    def sit_at(self, game: Game | None) -> None:
        self._table_game = game
        self.player: Any = fit_policy(self.policy, game)
        """What plays: the policy, or its copy for the game's rules."""

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        game, player = TABLE_GAME.set(self._table_game), TABLE_PLAYER.set(self.player)
        try:
            TABLE_CALLS[id(game)] = self._table_game
            return method(*arguments)
        finally:
            TABLE_CALLS.pop(id(game), None)
            TABLE_GAME.reset(game)
            TABLE_PLAYER.reset(player)

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        """The probability of each action, from a policy that has `probabilities`."""
        answer = self._call(self.player.probabilities, observation, action_mask)
        return np.asarray(answer, np.float64)

    def _new_memory(self, count: int) -> Any:
        def rows(part: Any) -> NDArray[Any]:
            if np.shape(part)[:1] != (count,):
                shape = np.shape(part)
                raise self._error(f"gave shape {shape} from initial_state; it needs {count} rows")
            return np.asarray(part).copy()

        return _tree_map(rows, self.policy.initial_state(count))

    def memory_arrays(self) -> list[NDArray[Any]]:
        """The arrays of the hidden state, in the order in which `load_memory` takes them."""
        arrays: list[NDArray[Any]] = []
        if self._memory is not None:
            _tree_map(arrays.append, self._memory)
        return arrays

    def load_memory(self, arrays: list[NDArray[Any]]) -> None:
        if [a.shape for a in arrays] != [a.shape for a in self.memory_arrays()]:
            raise self._error("has a state of another shape than the one that was stored")
        given = iter(arrays)
        self._memory = _tree_map(lambda _: next(given).copy(), self._memory)

    @property
    def remembers(self) -> bool:
        return self._memory is not None

    def forget(self, rows: NDArray[np.intp]) -> None:
        """Reset these seats' hidden state to the initial one."""
        if self.remembers and len(rows):
            self._remember(rows, self._new_memory(len(rows)))

    def _remember(self, rows: NDArray[np.intp], memory: Any) -> None:
        def write(kept: NDArray[Any], new: Any) -> NDArray[Any]:
            shape = len(rows), *kept.shape[1:]
            if np.shape(new) != shape:
                raise ValueError(f"shape {np.shape(new)} where {shape} is needed")
            kept = kept.astype(np.result_type(kept, np.asarray(new)), copy=False)
            kept[rows] = new
            return kept

        try:
            self._memory = _tree_map(write, self._memory, memory)
        except (LookupError, TypeError, ValueError) as error:
            raise self._error(f"gave a state that is unlike its initial_state: {error}") from None

    def act(
        self,
        rows: NDArray[np.intp],
        observation: Observations,
        action_mask: Masks,
        rng: Generator,
        shown: Masks | None = None,
        remember: bool = True,
    ) -> Actions:
        """The policy's actions for these seats, whose observations and masks are given.

        `shown` is a narrower mask for the policy to see. It may still play any legal action.
        With `remember=False` the hidden state stays as it is.
        """
        mask = action_mask.copy() if shown is None else shown  # the policy may write into it
        if self._memory is None:
            answer = self._call(self.player.act, observation, mask, rng)
            if remember and isinstance(failed := getattr(self.player, "fell_back", None), list):
                self.fell_back |= frozenset(rows[failed].tolist())
            return self._checked(answer, action_mask)
        state = _tree_map(lambda memory: memory[rows], self._memory)
        if not remember:
            state = copy.deepcopy(state)  # its rows may hold objects that the policy changes
        answer = self._call(self.player.act, observation, mask, rng, state)
        if not isinstance(answer, tuple) or len(answer) != 2:
            raise self._error("has initial_state, so its act must return (actions, state)")
        actions = self._checked(answer[0], action_mask)
        if remember:
            self._remember(rows, answer[1])
        return actions

    def act_on_rows(
        self,
        observations: Observations,
        masks: Masks,
        rows: NDArray[np.intp],
        rng: Generator,
        seats: NDArray[np.intp] | None = None,
    ) -> Actions:
        """As `act`, from the live arrays of all seats. Only a trusted policy gets to see those.

        `seats` are the rows of the hidden state, if they are not `rows`.
        """
        if reads_in_place(self.policy):
            actions: Actions = self.player.act_on_rows(observations, masks, rows, rng)
            return actions
        copies = observations.take(rows, axis=0), masks.take(rows, axis=0)
        return self.act(rows if seats is None else seats, *copies, rng)

    def _checked(self, answer: Any, mask: Masks) -> Actions:
        try:
            actions = np.asarray(answer)
        except (TypeError, ValueError):
            actions = np.empty(0)
        if actions.shape != (len(mask),):
            found = f"{brief(answer)} of shape {actions.shape} for {len(mask)} observations"
            raise self._error(f"returned {found}; the shape must be ({len(mask)},)")
        if actions.dtype.kind not in "iu":
            has_nan = actions.dtype.kind == "f" and np.isnan(actions).any()
            found = "NaN" if has_nan else f"{actions.dtype} values"
            raise self._error(f"returned {found}; actions are integers")
        outside = (actions < 0) | (actions >= mask.shape[1])
        if outside.any():
            limit = mask.shape[1] - 1
            raise self._error(f"returned action {actions[outside][0]}; they go from 0 to {limit}")
        masked = mask[np.arange(len(mask)), actions] == 0
        if masked.any():
            legal = brief(np.flatnonzero(mask[masked][0]))
            raise self._error(f"returned the masked action {actions[masked][0]}; legal: {legal}")
        return actions.astype(np.int64, copy=False)

    def _error(self, what: str) -> ValueError:
        return ValueError(f"the policy {policy_name(self.policy)!r} {what}")


def _tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Map a function over the arrays of a nested state, and their counterparts in `others`."""
    if isinstance(tree, dict):
        return {key: _tree_map(function, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, tuple | list) and tree and all(map(_is_nested, tree)):
        parts = [_tree_map(function, *group) for group in zip(tree, *others, strict=True)]
        return tree._make(parts) if hasattr(tree, "_make") else type(tree)(parts)
    return function(tree, *others)


def _is_nested(part: object) -> bool:
    """Tells a tuple of arrays from a plain list with a value for each seat."""
    return bool(part if isinstance(part, dict | tuple) else getattr(part, "shape", ()))
