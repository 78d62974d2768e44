"""Encoding of observations as network inputs.

Training (torch) and inference (NumPy) use the same encoder, so their inputs cannot differ.
"""

from collections.abc import Sequence

import numpy as np

from kaos_env._base import BadValue, unknown_name_message
from kaos_env._core import Game
from kaos_env._jit import take_rows
from kaos_env._play import Indices, Masks, Observations

from .head import FeatureIds, Head
from .mlp import Floats


def checked_inputs(
    game: type[Game], observation: Observations, action_mask: Masks
) -> tuple[Observations, Masks]:
    """Validate the arguments of a policy's `act`, and return them as arrays that kernels accept."""
    observations = game.layout.validate_observations(observation)
    expected = len(observations), game.num_actions
    if (shape := np.shape(action_mask)) != expected:
        raise ValueError(f"action_mask must have shape {expected}; got {shape}")
    return observations, np.ascontiguousarray(np.not_equal(action_mask, 0)).view(np.int8)


class Encoder:
    """The encoder of the `mlp` network kind, and the base class of the other encoders.

    An `mlp` network takes the observation unchanged, and outputs one logit per action.

    A subclass may re-encode the observation, and split each action into *parts*, such as the cards
    of an offer. The network then outputs one score for each entry in a fixed list of *action
    features*, such as "a card that a rival wants". For each observation, the encoder assigns three
    of these features to every part. A part's logit is the sum of its three scores, and an action's
    logit is the sum of its parts' logits.

    Args:
        game: The game class.
        hide: Names of observation fields that are set to 0 before encoding.
    """

    head = Head()
    num_parts = 0
    memory_size = 0
    """The number of floats that the encoder keeps about each seat's game so far."""
    extends: str | None = None
    """A network kind whose inputs and outputs are the first inputs and outputs of this kind."""

    def __init__(self, game: type[Game], hide: Sequence[str] = ()) -> None:
        self.game = game
        for name in hide:
            if name not in game.layout.slices:
                raise BadValue(
                    unknown_name_message("field to hide", name, game.layout.slices), ("hide",)
                )
        self._hidden = [game.layout.slices[name] for name in hide]

    def sizes(self) -> tuple[int, int]:
        """Return the network's number of inputs and number of outputs."""
        return self.game.layout.size, self.game.num_actions

    def parts(self) -> Floats:
        """Return the `[parts, actions]` matrix that has a 1 where an action includes a part."""
        nodes = [*np.eye(self.num_parts + 1, self.num_parts, dtype=np.float32)]
        for left, right in self.head.sums:
            nodes.append(nodes[left] + nodes[right])
        return np.ascontiguousarray(np.array(nodes)[self.head.terms].sum(axis=1).T)

    def prior(self) -> Floats:
        """Return an unnormalised prior distribution over the actions.

        The config key `ppo.exploration` adds a loss that pulls the policy towards this prior.
        """
        return np.ones(self.game.num_actions, np.float32)

    def fill(
        self, observations: Observations, rows: Indices, inputs: Floats, feature_ids: FeatureIds
    ) -> None:
        """Encode `observations[rows]` into `inputs` and `feature_ids`, without applying `hide`."""
        if observations.shape[1] == inputs.shape[1]:
            take_rows(observations, rows, inputs)
        else:  # the observations belong to a later version of the game
            inputs[:] = observations[rows, : inputs.shape[1]]

    def remember(
        self,
        observations: Observations,
        rows: Indices,
        memory: Floats,
        inputs: Floats,
        feature_ids: FeatureIds,
    ) -> None:
        """After `fill`, update `memory` in place, and add what it knows to the encoding."""

    def memory_of_rivals(self, memory: Floats) -> Floats:
        """Return a guess at a rival's memory, from the memory of a seat in the same game."""
        return np.zeros_like(memory)

    def state_size(self) -> int:
        """Return the number of inputs that a centralised critic takes from the global state."""
        return self.game.seat_state_layout.size

    def encode_critic_state(self, states: Floats) -> Floats:
        """Encode global states, each seen from one seat, as inputs for a centralised critic."""
        return states

    def hide_and_encode(
        self,
        observations: Observations,
        rows: Indices | None = None,
        out: tuple[Floats, FeatureIds] | None = None,
        memory: Floats | None = None,
    ) -> tuple[Floats, FeatureIds]:
        """Zero the fields in `hide`, then return the network inputs and action feature indices.

        The observations must come from a game or have been validated. `rows` selects some of them.
        If `out` is given, the results are written to it. An encoder with a `memory_size` needs each
        seat's `memory`, and updates it in place.
        """
        rows = np.arange(len(observations)) if rows is None else rows
        if self._hidden:
            observations, rows = observations[rows], np.arange(len(rows))
            for field in self._hidden:
                observations[:, field] = 0
        out = out or (
            np.empty((len(rows), self.sizes()[0]), np.float32),
            np.empty((len(rows), 3, self.num_parts), np.uint8),
        )
        self.fill(observations, rows, *out)
        if self.memory_size:
            assert memory is not None
            self.remember(observations, rows, memory, *out)
        return out
