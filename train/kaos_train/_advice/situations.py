"""The position to advise on, as the observations of one seat."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kaos_env._base import whole_number
from kaos_env._core import Game, InnerBatch
from kaos_env._play import Observations


class Situation(NamedTuple):
    """A position to advise on, as seen from one seat."""

    observations: Observations
    """The seat's possible observations, which differ only in details that the user left out.

    An action index has the same meaning in all of them.
    """
    description: str
    """A description of the position for the user, which mentions any details that were sampled."""


def from_observation(game: Game, observation: Any) -> Situation:
    """Return the situation for a single, fully known observation."""
    flat = game.layout.validate_observation(observation)
    return Situation(flat[None], game.describe_observation(game.decode(flat)))


def from_position(
    game: Game, position: Mapping[str, Any], seat: int | None, seed: int
) -> Situation:
    """Start one game from a position, and return the situation of `seat` in it.

    If `seat` is None, the first seat that has a decision to make is used.
    """
    batch = InnerBatch(game, 1)
    batch.reset(seed, positions=[position])
    if seat is None:
        seat = int(batch.deciding[0].argmax())
    seat = whole_number("--seat", seat, 0, game.num_players - 1)
    observations, description = from_observation(game, batch.observation[0, seat])
    note = "" if game.parts.keys() <= position.keys() else " Missing details were sampled."
    return Situation(observations, f"The position as seat {seat} sees it.{note}\n{description}")
