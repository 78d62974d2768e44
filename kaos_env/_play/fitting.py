"""Adapting a policy to the game and the rules that it is asked to play.

To "fit" a policy here means to adapt it to the rules. No training is involved.

kaos-env calls policies through an `Actor`, which stores the game in `CURRENT_GAME` during each
call of `act` or `probabilities`. A built-in policy can therefore look up the rules, even when a
user's policy wraps it.
"""

from contextvars import ContextVar
from typing import Any, TypeVar, cast

from kaos_env._base import short_repr
from kaos_env._core import Game, in_version, is_rule, version_observed

from .policy import Policy, check_policy, policy_name

PolicyT = TypeVar("PolicyT")

CURRENT_GAME: ContextVar[Game | None] = ContextVar("current_game", default=None)
"""The game being played while an `Actor` calls a policy, and None at other times."""
CURRENT_POLICY: ContextVar[Any] = ContextVar("current_policy", default=None)
"""The policy that the `Actor` is calling. It may be a user's wrapper around a built-in policy."""
ACTIVE_POLICY_CALLS: dict[object, Game | None] = {}
"""The game of each `Actor` call in progress, on any thread.

A user's wrapper may call a built-in policy on a new thread, where `CURRENT_GAME` is not set. This
dict lets us detect that the built-in policy would then play by the wrong rules.
"""


def game_read_by(policy: object, game: Game) -> Game:
    """Return `game` in the version whose observations the policy reads.

    A policy states that version in the attribute `game_version`. A policy without this attribute
    reads the observations of the game that is being played.
    """
    version = getattr(policy, "game_version", None)
    if version is None:
        return game
    if isinstance(version, bool) or version not in range(len(game.versions)):
        raise ValueError(
            f"the policy {policy_name(policy)!r} has game_version={short_repr(version)}, but "
            f"the versions of {game.title} are {', '.join(game.versions)}"
        )
    return in_version(game, int(version))


def fit_policy(policy: Any, game: Game | None) -> Policy:
    """Return the policy adapted to `game`, without modifying the original.

    If a policy's behaviour depends on the rules, its class defines `for_game(game)`, which may
    return a copy. Raises `ValueError` if `policy` is not a policy or cannot play this game.
    """
    if game is not None and hasattr(type(policy), "for_game"):
        policy = policy.for_game(game)
    return check_policy(policy)


def fit_to_current_game(policy: PolicyT) -> PolicyT:
    """Return the policy adapted to `CURRENT_GAME`.

    If no game is set on this thread, the policy cannot adapt and is returned unchanged. But if an
    `Actor` on another thread is playing a game that the policy does not fit, this function raises
    `ValueError`.
    """
    if any(fit_policy(policy, game) is not policy for game in _games_of_other_threads()):
        raise _other_thread_error(policy)
    return cast(PolicyT, fit_policy(policy, CURRENT_GAME.get()))


def current_game(policy: object, default: Game) -> Game:
    """Return the game that `policy` is being asked to play.

    `default` is the game that the policy was made for. It is returned outside an `Actor` call.

    Raises:
        ValueError: If the policy was made for another game, such as Kaos instead of Super Kaos.
            On a thread where `CURRENT_GAME` is not set, the policy cannot adapt. It is then also an
            error if an `Actor` on another thread is playing by rules that differ from `default`,
            apart from the player count.
    """
    if any(_rules_key(game) != _rules_key(default) for game in _games_of_other_threads()):
        raise _other_thread_error(policy)
    game = CURRENT_GAME.get() or default
    check_same_game(policy, default.name, game)
    return game_read_by(policy, game)


def _games_of_other_threads() -> list[Game]:
    """Return the games of other threads' `Actor` calls, or [] if `CURRENT_GAME` is set."""
    return (
        [] if CURRENT_GAME.get() else [game for game in ACTIVE_POLICY_CALLS.copy().values() if game]
    )


def _rules_key(game: Game) -> object:
    """Return a value that is equal for games with the same rules, ignoring the player count."""
    return game.versions, {k: v for k, v in game.settings if is_rule(k) and k != "num_players"}


def _other_thread_error(policy: object) -> ValueError:
    return ValueError(
        f"the policy {policy_name(policy)!r} was made for different rules from the game being "
        "played, and cannot adapt because your code calls it on a separate thread; create it with "
        "the same game and settings"
    )


def check_same_game(policy: object, made_for: str, game: Game) -> None:
    """Raise `ValueError` unless `game` is a version of the game named `made_for`."""
    if made_for not in game.versions:
        name = policy_name(policy)
        raise ValueError(f"the policy {name!r} was made for {made_for}, not {game.name}")


def check_version(policy: object, game: Game, observations: Any) -> None:
    """Raise `ValueError` if a policy that reads `game` was given rows of another version."""
    if (given := version_observed(game, observations)) is not game:
        raise ValueError(
            f"the policy {policy_name(policy)!r} needs observations of {game.name}, which have "
            f"{game.layout.size} numbers; these have {given.layout.size}, as in {given.name}. "
            f"Create the environment as {game.name}. If your own policy calls this one, give yours "
            f"the attribute game_version = {game.version}"
        )
