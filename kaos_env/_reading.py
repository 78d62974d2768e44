"""Observations for people and hand-written bots: by name, with no offsets."""

from typing import Any

import numpy as np

from kaos_env._base import View, whole_number
from kaos_env._core import game_type


def layout(game: str) -> dict[str, slice]:
    """The slice of the observation vector that holds each field, by name.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
    """
    return dict(game_type(game).layout.slices)


def decode(game: str, observation: Any) -> View:
    """Decode an observation into named integers and lists of them, read by key or attribute.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        observation: One seat's observation, as the Dict or the Box.
    """
    kind = game_type(game)
    return kind.decode(kind.layout.checked(observation))


def describe_action(game: str, action: Any, observation: Any = None) -> str:
    """Describe an action in the game's words.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        action: The action's number.
        observation: The acting seat's Dict, Box or decoded view. With it, an offer names its cards.
    """
    kind = game_type(game)
    single = action[()] if isinstance(action, np.ndarray) else action
    number = whole_number("action", single, 0, kind.num_actions - 1)
    return kind.describe_action(number, None if observation is None else _view(game, observation))


def describe_observation(game: str, observation: Any) -> str:
    """Describe an observation in the game's words.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        observation: One seat's observation, as the Dict, the Box or `decode`'s view.
    """
    return game_type(game).describe_observation(_view(game, observation))


def _view(game: str, observation: Any) -> View:
    """As `decode`, but it also takes a view, and refuses numbers that are out of range."""
    if isinstance(observation, View):
        if not observation.keys() <= layout(game).keys():
            raise ValueError(f"this view was decoded for another game than {game}")
        return observation
    fields = game_type(game).layout
    if not fields.space().contains(fields.checked(observation)):
        raise ValueError("this is no observation as the game gave it; has it been normalised?")
    return decode(game, observation)
