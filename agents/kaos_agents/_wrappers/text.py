"""A function from text to text, such as a language model, as a policy."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kaos_env._base import View, brief, whole_number
from kaos_env._core import Game, make_game, read_answer
from kaos_env._play import TABLE_CALLS, TABLE_PLAYER, Masks, Observations, Policy, table_game
from kaos_env.stored import picklable

MAX_RETRIES = 100
_MAX_REASON = 250
"""With `MAX_TURN_TEXT`, this keeps a prompt under 2,000 characters beside the rules."""
_LAST_LINE = "End with 'Action:' and your one action."
_STRAY, _STRAY_SHARE = 2, 0.01
"""A strict policy tolerates this many unreadable decisions, and this share of all beyond them."""


def from_text(
    function: Callable[[str], str | None], game: str, *, retries: int = 2, **settings: Any
) -> Policy:
    """Make a policy from a function that answers a prompt, such as a language model.

    The policy's `decisions` counts its choices, `retried` the prompts that asked again, and
    `unreadable` the choices with no readable answer, in which it plays the lowest legal action.
    A measurement gives it no win in such a game, and `forfeited` counts the wins withheld.

    Args:
        function: Called with a prompt that holds the rules and one seat's position. A reply of
            None is an unreadable answer.
        game: `kaos`, `super_kaos` or `spin_race`.
        retries: How often to ask again, with the reason, for an answer that cannot be read.
        **settings: The settings of that game, for the rules in the prompt when you call `act`
            yourself. Wherever we seat the policy, the prompt has the rules of that table.
    """
    if not callable(function):
        raise ValueError(f"{brief(function)} is no function; give f(prompt) that returns text")
    retries = whole_number("retries", retries, 0, MAX_RETRIES)
    return TextPolicy(function, make_game(game, settings), retries)


@picklable
class TextPolicy:
    forfeited = 0
    fell_back: Sequence[int] = ()
    """The rows of the last `act` that got no readable answer."""
    _strict_since: tuple[int, int] | None = None

    def __init__(self, function: Callable[[str], str | None], game: Game, retries: int) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self._function, self._game, self._retries = function, game, retries
        self.decisions = self.retried = self.unreadable = 0

    def act(self, observation: Observations, action_mask: Masks, rng: np.random.Generator) -> Any:
        played = table_game(self, self._game)
        actions, fell_back = np.argmax(action_mask, axis=1), []
        for i, row in enumerate(played.layout.checked_rows(observation)):
            if np.count_nonzero(action_mask[i]) > 1:
                view = played.decode(row)
                rules = _rules(played, view.num_players)
                if (action := self._decide(played, rules, view, action_mask[i])) is None:
                    fell_back.append(i)
                else:
                    actions[i] = action
        self.fell_back = fell_back
        return actions

    @contextlib.contextmanager
    def strict(self) -> Iterator[None]:
        """Meanwhile, raise as soon as the unreadable decisions are more than a stray few."""
        self._strict_since = self.decisions, self.unreadable
        try:
            yield
        finally:
            self._strict_since = None

    def _decide(self, game: Game, rules: str, view: View, mask: Masks) -> int | None:
        self.decisions += 1
        question, reason = f"{rules}\n\nYour position:\n{game.describe_turn(view)}", ""
        for attempt in range(1 + self._retries):
            self.retried += attempt > 0
            answer = self._function(f"{question}\n{reason}{_LAST_LINE}")
            if not isinstance(answer, str | None):
                raise ValueError(f"{self.name!r} answered {brief(answer)}; it must return a str")
            try:
                if mask[action := read_answer(game, answer or "", view)]:
                    return action
                raise ValueError("that action is ruled out here; choose another")
            except ValueError as error:
                reason = f"Your last answer could not be read: {str(error)[:_MAX_REASON]}\n"
        self._count_unreadable(f"It was told: {reason.strip()}")
        return None

    def _count_unreadable(self, told: str) -> None:
        self.unreadable += 1
        seated = TABLE_PLAYER.get()  # a user's wrapper may hide `fell_back` from the table
        is_hidden = bool(TABLE_CALLS) and getattr(seated, "fell_back", None) is not self.fell_back
        if self._strict_since or is_hidden:
            since = self._strict_since or (0, 0)
            decisions, unreadable = self.decisions - since[0], self.unreadable - since[1]
            if unreadable > _STRAY + _STRAY_SHARE * decisions:
                raise ValueError(
                    f"{self.name!r} gave no readable answer in {unreadable:,} of {decisions:,} "
                    f"decisions, so this would not measure its own choices. {told}"
                )
        if self.unreadable == 1:
            warnings.warn(
                f"{self.name!r} gave no readable answer, and got the lowest legal action. Further "
                f"cases are only counted. {told}",
                stacklevel=2,
            )


@functools.lru_cache(maxsize=16)
def _rules(game: Game, players: int) -> str:
    """For the observation's player count, since one policy may sit at tables of several sizes."""
    return game.with_settings({"num_players": players}).describe_rules()
