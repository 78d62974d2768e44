"""Makes every policy of ours play by the game and the rules of the table at which it sits."""

from contextvars import ContextVar
from typing import Any, TypeVar, cast

from kaos_env._core import Game, is_rule

from .policy import Policy, check_policy, policy_name

Fitted = TypeVar("Fitted")

TABLE_GAME: ContextVar[Game | None] = ContextVar("table_game", default=None)
"""Set while an `Actor` calls a policy, so that it also reaches ours inside a user's wrapper."""
TABLE_PLAYER: ContextVar[Any] = ContextVar("table_player", default=None)
"""The policy that the `Actor` calls, which may be a user's wrapper around ours."""
TABLE_CALLS: dict[object, Game | None] = {}
"""The games of the calls in progress on all threads. A wrapper's own threads inherit no context."""


def fit_policy(policy: Any, game: Game | None) -> Policy:
    """The policy as it plays this game, or a `ValueError`. The object itself is never changed.

    A class whose play depends on the game has `for_game(game)`, which may return a copy.
    """
    if game is not None and hasattr(type(policy), "for_game"):
        policy = policy.for_game(game)
    return check_policy(policy)


def at_this_table(policy: Fitted) -> Fitted:
    """As `fit_policy`, for the table that is asking for an action, if there is one."""
    if any(fit_policy(policy, game) is not policy for game in _games_of_other_threads()):
        raise _on_another_thread(policy)
    return cast(Fitted, fit_policy(policy, TABLE_GAME.get()))


def table_game(policy: object, own: Game) -> Game:
    """The game of the table that is asking for an action, or else the policy's own."""
    if any(_rules(game) != _rules(own) for game in _games_of_other_threads()):
        raise _on_another_thread(policy)
    game = TABLE_GAME.get() or own
    check_same_game(policy, own.name, game)
    return game


def _games_of_other_threads() -> list[Game]:
    return [] if TABLE_GAME.get() else [game for game in TABLE_CALLS.copy().values() if game]


def _rules(game: Game) -> object:
    return game.name, {k: v for k, v in game.settings if is_rule(k) and k != "num_players"}


def _on_another_thread(policy: object) -> ValueError:
    return ValueError(
        f"the policy {policy_name(policy)!r} was made for other rules than those of the table, and "
        "is called on a thread of your own; make it with the table's game and settings"
    )


def check_same_game(policy: object, made_for: str, game: Game) -> None:
    if made_for != game.name:
        name = policy_name(policy)
        raise ValueError(f"the policy {name!r} was made for {made_for}, not {game.name}")
