"""A policy that wraps a text-to-text function, such as a language model."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kaos_env._base import View, short_repr, whole_number
from kaos_env._core import Game, make_game, parse_answer
from kaos_env._play import (
    ACTIVE_POLICY_CALLS,
    CURRENT_POLICY,
    Masks,
    Observations,
    Policy,
    check_version,
    current_game,
)
from kaos_env.stored import picklable

MAX_RETRIES = 100
_MAX_REASON_CHARS = 250
"""A retry quotes at most this many characters of the parse error. That keeps a prompt under 2,000
characters, not counting the rules.
"""
_LAST_LINE = "End with 'Action:' and your one action."
_TOLERATED_COUNT, _TOLERATED_SHARE = 2, 0.01
"""`TextPolicy.strict` tolerates 2 unreadable decisions, plus 1% of all decisions."""


def from_text(
    function: Callable[[str], str | None], game: str, *, retries: int = 2, **settings: Any
) -> Policy:
    """Create a policy from a function that answers a text prompt, such as a language model.

    If an answer cannot be parsed as a legal action, the policy asks again and states the reason. If
    every retry fails too, the decision is *unreadable*, and the policy plays the lowest-numbered
    legal action. An evaluation does not count a seat's win if the seat had an unreadable decision
    in that game.

    Args:
        function: Called as `function(prompt)`, and returns the answer as a string. The prompt
            contains the rules and one seat's observation. Returning None counts as an answer that
            cannot be parsed.
        game: `kaos`, `super_kaos` or `spin_race`.
        retries: The largest number of times to ask again in one decision, from 0 to 100.
        **settings: The game's settings, which the prompt describes when you call `act` yourself.
            When kaos-env runs the policy, the prompt describes the game being played.

    Returns:
        A `TextPolicy`, with the counters `decisions`, `retried`, `unreadable` and `forfeited`.

    Raises:
        ValueError: If `function` is not callable, or if `game`, `retries` or a setting is invalid.
    """
    if not callable(function):
        raise ValueError(
            f"{short_repr(function)} is not a function; give a function f(prompt) that returns text"
        )
    retries = whole_number("retries", retries, 0, MAX_RETRIES)
    return TextPolicy(function, make_game(game, settings), retries)


@picklable
class TextPolicy:
    """A policy that asks a text function for each action, as returned by `kaos_agents.from_text`.

    The counters start at 0 and accumulate over all calls.

    Attributes:
        name: The policy's name in results, which is the name of the function.
        decisions: The number of decisions that the function was asked to make. The function is not
            asked when there is only one legal action.
        retried: The number of prompts that were retries after an answer could not be parsed.
        unreadable: The number of decisions in which no answer could be parsed, even after the
            retries. The policy played the lowest-numbered legal action in these decisions.
        forfeited: The number of wins that evaluations did not count, because the seat had an
            unreadable decision in that game.
    """

    forfeited = 0
    fell_back: Sequence[int] = ()
    """The indices of the unreadable decisions in the latest batch that `act` received."""
    _strict_since: tuple[int, int] | None = None
    """The values of `decisions` and `unreadable` on entering `strict`, or None outside it."""

    def __init__(self, function: Callable[[str], str | None], game: Game, retries: int) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self._function, self._game, self._retries = function, game, retries
        self.decisions = self.retried = self.unreadable = 0

    @property
    def game_version(self) -> int:
        """The version of the game whose observations the prompts describe."""
        return self._game.version

    def act(self, observation: Observations, action_mask: Masks, rng: np.random.Generator) -> Any:
        """Prompt the function for each observation that has more than one legal action.

        The policy's first unreadable decision issues a `UserWarning`.

        Args:
            observation: A batch of observations, float32 `[n, features]`.
            action_mask: int8 `[n, actions]`, with 1 for each legal action.
            rng: Unused.

        Returns:
            The actions, an integer array `[n]`.

        Raises:
            ValueError: If the function returns something other than a string or None, or if too
                many decisions are unreadable. The limit is 2 decisions, plus 1% of all decisions.
                It applies only where kaos-env cannot discard the affected results: in `advise`, in
                `dump_report`, while `exploit` trains, and when kaos-env runs a custom policy that
                wraps this one.
        """
        game = current_game(self, self._game)
        check_version(self, game, observation)
        actions, fell_back = np.argmax(action_mask, axis=1), []
        for i, obs in enumerate(game.layout.validate_observations(observation)):
            if np.count_nonzero(action_mask[i]) > 1:
                view = game.decode(obs)
                rules = _rules_text(game, view.num_players)
                if (action := self._ask(game, rules, view, action_mask[i])) is None:
                    fell_back.append(i)
                else:
                    actions[i] = action
        self.fell_back = fell_back
        return actions

    @contextlib.contextmanager
    def strict(self) -> Iterator[None]:
        """Return a context in which `act` raises `ValueError` on too many unreadable decisions.

        The limit is 2 decisions, plus 1% of all the decisions made inside the context.
        """
        self._strict_since = self.decisions, self.unreadable
        try:
            yield
        finally:
            self._strict_since = None

    def _ask(self, game: Game, rules: str, view: View, mask: Masks) -> int | None:
        """Prompt for one action, with retries. Return None if no answer gives a legal action."""
        self.decisions += 1
        question, reason = f"{rules}\n\nYour position:\n{game.describe_turn(view)}", ""
        for attempt in range(1 + self._retries):
            self.retried += attempt > 0
            answer = self._function(f"{question}\n{reason}{_LAST_LINE}")
            if not isinstance(answer, str | None):
                raise ValueError(
                    f"{self.name!r} answered {short_repr(answer)}; it must return a str"
                )
            try:
                if mask[action := parse_answer(game, answer or "", view)]:
                    return action
                raise ValueError("that action is ruled out here; choose another")
            except ValueError as error:
                reason = f"Your last answer could not be read: {str(error)[:_MAX_REASON_CHARS]}\n"
        self._count_unreadable(f"The feedback on its last answer was: {reason.strip()}")
        return None

    def _count_unreadable(self, feedback: str) -> None:
        """Count an unreadable decision. Warn about the first, and raise if there are too many."""
        self.unreadable += 1
        # A user's wrapper policy may hide `fell_back` from the evaluation, which then cannot
        # discard the affected wins. In that case, apply the same limit as `strict` does.
        outer = CURRENT_POLICY.get()
        is_wrapped = (
            bool(ACTIVE_POLICY_CALLS) and getattr(outer, "fell_back", None) is not self.fell_back
        )
        if self._strict_since or is_wrapped:
            start = self._strict_since or (0, 0)
            decisions, unreadable = self.decisions - start[0], self.unreadable - start[1]
            if unreadable > _TOLERATED_COUNT + _TOLERATED_SHARE * decisions:
                raise ValueError(
                    f"{self.name!r} gave no readable answer in {unreadable:,} of {decisions:,} "
                    f"decisions, so the result would depend on fallback actions. {feedback}"
                )
        if self.unreadable == 1:
            warnings.warn(
                f"{self.name!r} gave no readable answer, so the lowest legal action was played. "
                f"Further cases are counted without a warning. {feedback}",
                stacklevel=2,
            )


@functools.lru_cache(maxsize=16)
def _rules_text(game: Game, players: int) -> str:
    """Return the rules text for a player count. One policy may play games of several sizes."""
    return game.with_settings({"num_players": players}).describe_rules()
