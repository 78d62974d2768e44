"""Turns observations into network inputs. NumPy and torch share it, so they cannot differ."""

from collections.abc import Sequence

import numpy as np

from kaos_env._base import BadValue, unknown
from kaos_env._core import Game
from kaos_env._play import Masks, Observations

from .head import Floats, Head, Tags


def checked_inputs(
    game: type[Game], observation: Observations, action_mask: Masks
) -> tuple[Observations, Masks]:
    """What a policy's `act` was given, in the form that kernels can read safely."""
    rows = game.layout.checked_rows(observation)
    needed = len(rows), game.num_actions
    if (shape := np.shape(action_mask)) != needed:
        raise ValueError(f"action_mask has shape {shape}; it needs {needed}")
    return rows, np.ascontiguousarray(np.not_equal(action_mask, 0)).view(np.int8)


class Encoder:
    """The kind `mlp`: the observation goes in as it is, and each output is an action's logit.

    Another kind can re-encode the input, and output a score (a *price*) for each feature (a *tag*)
    that a part of an action can have. An action's logit is then the sum over its parts' tags.
    """

    head = Head()
    num_parts = 0

    def __init__(self, game: type[Game], hide: Sequence[str] = ()) -> None:
        self.game = game
        for name in hide:
            if name not in game.layout.slices:
                raise BadValue(unknown("field to hide", name, game.layout.slices), ("hide",))
        self._hidden = [game.layout.slices[name] for name in hide]

    def sizes(self) -> tuple[int, int]:
        """The numbers of inputs and of outputs."""
        return self.game.layout.size, self.game.num_actions

    def parts(self) -> Floats:
        """`head` as a matrix `[parts, actions]`, with a 1 where the action has the part."""
        nodes = [*np.eye(self.num_parts + 1, self.num_parts, dtype=np.float32)]
        for left, right in self.head.sums:
            nodes.append(nodes[left] + nodes[right])
        return np.ascontiguousarray(np.array(nodes)[self.head.terms].sum(axis=1).T)

    def prior(self) -> Floats:
        """Each action's weight, above 0, in the exploration prior that training can add."""
        return np.ones(self.game.num_actions, np.float32)

    def encode(self, rows: Observations) -> tuple[Floats, Tags]:
        return rows, np.zeros((len(rows), 3, 0), np.uint8)

    def truth_size(self) -> int:
        return self.game.seat_state_layout.size

    def read_truth(self, states: Floats) -> Floats:
        """What a central critic reads of some seats' states."""
        return states

    def read(self, rows: Observations) -> tuple[Floats, Tags]:
        """The network's inputs and the tags, for rows that a game gave or that were checked."""
        if self._hidden:
            rows = rows.copy()
            for field in self._hidden:
                rows[:, field] = 0
        return self.encode(rows)
