"""Turns observations into network inputs. NumPy and torch share it, so they cannot differ."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import BadValue, unknown
from kaos_env._core import Game
from kaos_env._play import Observations

Tags: TypeAlias = NDArray[np.uint8] | None


class Encoder:
    """The kind `mlp`: the observation goes in as it is, and each output is an action's logit.

    Another kind can re-encode the input, and output a score (a *price*) for each feature (a *tag*)
    that a part of an action can have. An action's logit is then the sum over its parts' tags.
    """

    def __init__(self, game: type[Game], hide: Sequence[str] = ()) -> None:
        self.game = game
        for name in hide:
            if name not in game.layout.slices:
                raise BadValue(unknown("field to hide", name, game.layout.slices), ("hide",))
        self._hidden = [game.layout.slices[name] for name in hide]

    def sizes(self) -> tuple[int, int]:
        """The numbers of inputs and of outputs."""
        return self.game.layout.size, self.game.num_actions

    def parts(self) -> NDArray[np.float32] | None:
        """`[parts, actions]`: 1 where the action has the part."""
        return None

    def prior(self) -> NDArray[np.float32]:
        """Each action's weight, above 0, in the exploration prior that training can add."""
        return np.ones(self.game.num_actions, np.float32)

    def encode(self, rows: Observations) -> tuple[NDArray[np.float32], Tags]:
        """The network's inputs, and any tag indices as `[n, tags per part, parts]`."""
        return rows, None

    def read(self, observation: Observations) -> tuple[NDArray[np.float32], Tags]:
        rows = self.game.layout.checked_rows(observation)
        if self._hidden:
            rows = rows.copy()
            for field in self._hidden:
                rows[:, field] = 0
        return self.encode(rows)
