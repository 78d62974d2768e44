"""The games for people, hand-written bots and language models: by name, and in words."""

from typing import Any

import numpy as np

from kaos_env._base import View, whole_number
from kaos_env._core import Game, bare_name, default_game, game_type, make_game, read_answer
from kaos_env._play import TABLE_GAME


def layout(game: str) -> dict[str, slice]:
    """The slice of the observation vector that holds each field, by name.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
    """
    return dict(game_type(game).layout.slices)


def decode(game: str, observation: Any, **settings: Any) -> View:
    """Decode an observation into named integers and lists of them, read by key or attribute.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        observation: One seat's observation, as the Dict or the Box.
        **settings: The game's settings. In the Kaos games they give `view.rules`.
    """
    played = _game(game, observation, settings)
    return played.decode(played.layout.checked(observation))


def describe_action(game: str, action: Any, observation: Any = None, **settings: Any) -> str:
    """Describe an action in the game's words.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        action: The action's number.
        observation: The acting seat's Dict, Box or decoded view. With it, an offer names its cards.
        **settings: The game's settings, such as `push_steps`. A view brings its own as defaults.
    """
    played = _game(game, observation, settings)
    single = action[()] if isinstance(action, np.ndarray) else action
    number = whole_number("action", single, 0, played.num_actions - 1)
    view = None if observation is None else _view(played, observation)
    return played.describe_action(number, view)


def describe_observation(game: str, observation: Any, **settings: Any) -> str:
    """Describe an observation in the game's words.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        observation: One seat's observation, as the Dict, the Box or `decode`'s view.
        **settings: The game's settings, such as `penalty_steps`. A view brings its own as defaults.
    """
    played = _game(game, observation, settings)
    return played.describe_observation(_view(played, observation))


def describe_rules(game: str, **settings: Any) -> str:
    """Describe a game's rules, and how to write an action that `parse_action` reads.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        **settings: The game's settings, such as `num_players`. The text follows them.
    """
    return _game(game, None, settings).describe_rules()


def parse_action(game: str, text: str, observation: Any = None, **settings: Any) -> int:
    """Find the action that a text names. Raises `ValueError` with the reason if there is none.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        text: What `describe_action` writes, or a longer answer that ends in `Action:` and that.
        observation: The acting seat's Dict, Box or decoded view. With it, an offer may name its
            cards, and an action that is illegal now is refused.
        **settings: The game's settings, as for `describe_action`.
    """
    played = _game(game, observation, settings)
    return read_answer(played, text, None if observation is None else _view(played, observation))


def _game(name: str, observation: Any, settings: dict[str, Any]) -> Game:
    """Without settings, the rules are those of the table that is asking a policy for an action."""
    kind, table = game_type(name), TABLE_GAME.get()
    if isinstance(observation, View):
        known, rules = kind.settings_type.model_fields, getattr(observation, "rules", {})
        changed = {k: v for k, v in rules.items() if k in known and v != known[k].default}
        settings = changed | settings
    if settings:
        return make_game(name, settings)
    return table if table and table.name == kind.name else default_game(kind.name)


def _view(game: Game, observation: Any) -> View:
    """As `decode`, but it also takes a view, and refuses numbers that are out of range."""
    if isinstance(observation, View):
        if not observation.keys() <= game.layout.fields.keys():
            raise ValueError(f"this view was decoded for another game than {bare_name(game.name)}")
        return observation
    row = game.layout.checked(observation)
    if not game.layout.space().contains(row):
        raise ValueError("this is no observation as the game gave it; has it been normalised?")
    return game.decode(row)
