"""The position to advise on, as the observations of one seat."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from kaos_env._base import whole_number
from kaos_env._core import Game, InnerBatch, in_version, version_observed
from kaos_env._play import JoinedBatches, Observations

_MIN_SAMPLES = 64


class Situation(NamedTuple):
    """A position to advise on, as seen from one seat."""

    observations: Observations
    """The seat's possible observations, which differ only in details that the user left out.

    An action index has the same meaning in all of them.
    """
    description: str
    """A description of the position for the user, which mentions any details that were sampled."""


def completed_observations(
    observed: Game, observations: Observations, wanted: Game, rng: Generator
) -> Observations:
    """Return observations that have all the fields of the version `wanted`.

    If the given ones lack some fields, the result has several samples of those for each.
    """
    if wanted.version <= observed.version:
        return observations
    repeated = observations.repeat(-(-_MIN_SAMPLES // len(observations)), axis=0)
    batch = InnerBatch(observed, len(repeated))
    batch.reset(int(rng.integers(2**63)), observations=repeated)
    return JoinedBatches([batch]).observe(np.arange(len(repeated)) * batch.num_players, wanted)


def from_observation(game: Game, observation: Any) -> Situation:
    """Return the situation for a single, fully known observation."""
    game = version_observed(game, observation)
    flat = game.layout.validate_observation(observation)
    return Situation(flat[None], game.describe_observation(game.decode(flat)))


def from_position(
    game: Game, position: Mapping[str, Any], seat: int | None, seed: int
) -> Situation:
    """Start one game from a position, and return the situation of `seat` in it.

    If `seat` is None, the first seat that has a decision to make is used. A complete position is
    observed in the game's newest version. Any other is observed in version 0, so that the advice
    samples the rivals' swaps.
    """
    is_complete = game.parts.keys() <= position.keys()
    game = in_version(game, len(game.versions) - 1 if is_complete else 0)
    batch = InnerBatch(game, 1)
    batch.reset(seed, positions=[position])
    if seat is None:
        seat = int(batch.deciding[0].argmax())
    seat = whole_number("--seat", seat, 0, game.num_players - 1)
    observations, description = from_observation(game, batch.observation[0, seat])
    note = "" if is_complete else " Missing details were sampled."
    return Situation(observations, f"The position as seat {seat} sees it.{note}\n{description}")
