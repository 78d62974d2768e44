"""`search`, which wraps any policy in a search."""

import os
from collections.abc import Sequence
from typing import Any

from kaos_agents._core import (
    SearchOptions,
    Until,
    as_rivals,
    check_rival_count,
    load_policy,
    make_search,
)
from kaos_env._core import make_game
from kaos_env._play import Policy, Pool

Source = str | os.PathLike[str]


def search(
    base: Policy | Source,
    game: str,
    *,
    rivals: Policy | Source | Pool | Sequence[Policy | Source | Pool] | None = None,
    rollouts: int = 256,
    width: int = 4,
    until: Until | None = None,
    **settings: Any,
) -> Policy:
    """Create a policy that improves on `base` by Monte Carlo rollouts.

    It is the policy that `load("search", game)` returns, but it also accepts policy objects.

    Args:
        base: The policy that proposes the candidate actions and plays the seat in the rollouts. It
            is a policy, or anything that `load` accepts. If it is recurrent, so is the search.
        game: `kaos`, `super_kaos` or `spin_race`. With version 1 of a game, the search uses the
            rivals' swaps to guess their hands.
        rivals: The model of the rivals. One policy plays all the other seats. A list has a policy
            or a pool for each rival, clockwise from the seat. A `Pool` is sampled anew for each
            rollout, so its weights can express a belief about the rivals, and you can change them
            at any time. A name can stand for a policy. None means `base`.
        rollouts: The number of rollouts for each candidate action.
        width: The largest number of candidate actions for each decision.
        until: Where a rollout stops: at the seat's next `"turn"`, or at the end of the `"round"` or
            of the `"game"`. None means `"turn"` for a trained network, and otherwise `"round"`.
        **settings: The game's settings, as in `load`.

    Returns:
        The policy. Its attribute `rivals` is the model of the rivals, and you may replace it.

    Raises:
        ValueError: If an argument is invalid, or if a policy was made for another game.
    """
    made = make_game(game, settings)
    options = SearchOptions.checked({"rollouts": rollouts, "width": width, "until": until})
    policy = load_policy(base, made) if isinstance(base, str | os.PathLike) else base
    model = as_rivals(rivals, policy, made)
    if "num_players" in settings:
        check_rival_count(model, made.num_players)
    return make_search(made, policy, model, options)
