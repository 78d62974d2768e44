"""The interface that turns what a person selects into one action for each step."""

from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray


class Selection(ABC):
    """What the person in one seat has selected. A subclass can keep it for several steps.

    Attributes:
        turn: A counter that rises whenever the selection is cleared. A selection that was made for
            an earlier turn would mean something else now, such as other cards.
        action: The selected action.
        refused: The seats that the person does not want to trade with.
        tick_seconds: The length of the next step if it runs against the hourglass, or else None.
    """

    def __init__(self, seat: int) -> None:
        self.seat, self.turn, self.action = seat, 0, 0
        self.refused: frozenset[int] = frozenset()
        self.tick_seconds: float | None = None

    def update(self, record: np.void, mask: NDArray[np.int8]) -> None:
        """Take in the game's record and the seat's action mask, at the start and after each step.

        Neither may change until the next call.
        """
        self._record, self._mask = record, mask
        if not self._still_stands():
            self.turn, self.action = self.turn + 1, 0

    def _still_stands(self) -> bool:
        """Return whether the selected action means the same after the last step as before it."""
        return False

    def select(self, action: int, refused: Collection[int]) -> None:
        """Change the selection. Raise `ValueError` if the rules do not allow it now."""
        if refused:
            raise ValueError("there are no trading partners to refuse now")
        if not (0 <= action < len(self._mask) and self._mask[action]):
            legal = np.flatnonzero(self._mask).tolist()
            raise ValueError(f"action {action} is illegal now; the legal actions are {legal}")
        self.action = action

    def next_action(self) -> int:
        """Return the action that the seat plays if the step is taken now."""
        return self.action

    @abstractmethod
    def default_action(self) -> int:
        """Return the action that the seat plays if the person is away, or does not answer."""
