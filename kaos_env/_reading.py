"""Functions that convert observations and actions to and from named fields and text.

They are meant for people, scripted bots and language models.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from kaos_env._base import View, whole_number
from kaos_env._core import (
    Game,
    bare_name,
    default_game,
    game_type,
    in_version,
    make_game,
    parse_answer,
)
from kaos_env._play import CURRENT_GAME


def layout(game: str, *, state: bool = False) -> dict[str, slice]:
    """Return where each field lies in a game's observation vector.

    Args:
        game: The game's name: `kaos`, `super_kaos` or `spin_race`.
        state: If True, describe one seat's global state instead. This is the state that the vector
            environments return, and that a loss function receives.

    Returns:
        A dict that maps each field's name to its `slice` of the vector.
    """
    return dict((game_type(game).seat_state_layout if state else game_type(game).layout).slices)


def decode(game: str, observation: Any, **settings: Any) -> View:
    """Decode one observation vector, or many, into named fields.

    Args:
        game: The game's name: `kaos`, `super_kaos` or `spin_race`.
        observation: One seat's observation: the vector, or a dict with the key `observation`. It
            may also be an array `[..., features]` of many observations.
        **settings: The game's settings. If you give none, the defaults apply. But if you call
            `decode` without settings inside a policy that kaos-env is running, it uses the
            settings of the game being played. An observation of version 1 states its own rules.

    Returns:
        A dict of the observation's fields, called a *view*. You can also read a field as an
        attribute, as in `view.ticks_left`. The values are integers or lists of integers, with the
        scaling removed. The manual's page for each game lists the fields under "Observation space".
        In Kaos and Super Kaos, the view's attribute `rules` shows which rules were used.

        For many observations, each value is an int64 array whose first axes are those of
        `observation`. A field with an entry for each rival is as long as the largest game needs.
        The view then has no attribute `rules`.

    Raises:
        ValueError: If the observation has the wrong shape or is not finite. In Kaos and Super Kaos,
            also if its `motif_order` is invalid, for example because it has been normalised.
    """
    game_def = _resolve_game(game, observation, settings)
    rows: Any = observation.get("observation") if isinstance(observation, Mapping) else observation
    if not _is_many(rows):
        return game_def.decode(game_def.layout.validate_observation(observation))
    *leading, size = np.shape(rows)
    flat = np.reshape(rows, (math.prod(leading), size))
    view = game_def.decode_rows(game_def.layout.validate_observations(flat))
    return View({name: a.reshape(*leading, *a.shape[1:]) for name, a in view.items()})


def _is_many(rows: Any) -> bool:
    """Return whether `rows` is an array, or an evenly nested list, with at least two axes."""
    try:
        return np.ndim(rows) > 1
    except ValueError:
        return False


def describe_action(game: str, action: Any, observation: Any = None, **settings: Any) -> str:
    """Describe an action in text.

    Args:
        game: The game's name: `kaos`, `super_kaos` or `spin_race`.
        action: The action, as an integer in the game's action space.
        observation: The acting seat's observation: the vector, the dict or the view that `decode`
            returns. If it is given, the description of an offer names the cards.
        **settings: The game's settings, such as `push_steps`, as in `decode`. If `observation` is a
            view, its rules are used for any setting that you omit.

    Returns:
        A short phrase that `parse_action` can read.

    Raises:
        ValueError: If the action is out of range or the observation is invalid.
    """
    game_def = _resolve_game(game, observation, settings)
    scalar = action[()] if isinstance(action, np.ndarray) else action
    action_index = whole_number("action", scalar, 0, game_def.num_actions - 1)
    view = None if observation is None else _as_view(game_def, observation)
    return game_def.describe_action(action_index, view)


def describe_observation(game: str, observation: Any, **settings: Any) -> str:
    """Describe an observation in text.

    Args:
        game: The game's name: `kaos`, `super_kaos` or `spin_race`.
        observation: One seat's observation: the vector, the dict or the view that `decode` returns.
        **settings: The game's settings, such as `penalty_steps`, as in `decode`. If `observation`
            is a view, its rules are used for any setting that you omit.

    Returns:
        Several lines of text that describe what the seat sees.

    Raises:
        ValueError: If the observation is invalid, for example because it has been normalised.
    """
    game_def = _resolve_game(game, observation, settings)
    return game_def.describe_observation(_as_view(game_def, observation))


def describe_rules(game: str, **settings: Any) -> str:
    """Describe a game's rules in text, for example for a language model's prompt.

    Args:
        game: The game's name: `kaos`, `super_kaos` or `spin_race`.
        **settings: The settings to describe, such as `num_players`. They work as in `decode`.

    Returns:
        The rules, and instructions for writing an action that `parse_action` can read.
    """
    return _resolve_game(game, None, settings).describe_rules()


def parse_action(game: str, text: str, observation: Any = None, **settings: Any) -> int:
    """Return the action that a text names.

    Args:
        game: The game's name: `kaos`, `super_kaos` or `spin_race`.
        text: An action in the wording of `describe_action`. It may also be a longer answer that
            ends with `Action:` followed by the action.
        observation: The acting seat's observation: the vector, the dict or the view that `decode`
            returns. If you give it, the text may name the cards of an offer, and an illegal action
            raises an error.
        **settings: The game's settings, as for `describe_action`.

    Returns:
        The action, as an integer in the game's action space.

    Raises:
        ValueError: If the text does not name exactly one action, or the action is illegal for the
            given observation. The message gives the reason.
    """
    game_def = _resolve_game(game, observation, settings)
    return parse_answer(
        game_def, text, None if observation is None else _as_view(game_def, observation)
    )


def _resolve_game(name: str, observation: Any, settings: dict[str, Any]) -> Game:
    """Return the `Game` whose rules apply to a call.

    The first of these sources that is available is used:

    1. `settings` together with a view's rules. `settings` take precedence.
    2. The game that a policy is playing, if the call comes from that policy and names that game.
    3. The default settings.
    """
    game_class, running_game = game_type(name), CURRENT_GAME.get()
    fields = game_class.settings_type.model_fields
    view_rules = getattr(observation, "rules", {}) if isinstance(observation, View) else {}
    changed = {k: v for k, v in view_rules.items() if k in fields and v != fields[k].default}
    if changed or settings:
        return make_game(name, changed | settings)
    if not view_rules and running_game and running_game.name in game_class.versions:
        return in_version(running_game, game_class.versions.index(game_class.name))
    return default_game(game_class.name)


def _as_view(game: Game, observation: Any) -> View:
    """Check an observation's range and decode it. If it is already a view, return it unchanged."""
    if isinstance(observation, View):
        if not observation.keys() <= game.layout.fields.keys():
            raise ValueError(
                f"this view was decoded for another game, not for {bare_name(game.name)}"
            )
        if np.ndim(observation.get("num_players", 0)):
            raise ValueError("this view contains many observations; give one observation")
        return observation
    vector = game.layout.validate_observation(observation)
    if not game.layout.space().contains(vector):
        raise ValueError(
            "the observation is outside the game's observation space; has it been normalised?"
        )
    return game.decode(vector)
