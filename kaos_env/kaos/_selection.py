"""How a person's selected cards and trading partners become one action for each tick."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import NOBODY, Selection

from . import _cards as constants
from ._events import refused_seats


class KaosSelection(Selection):
    """The cards that a person offers, which stay selected until they are swapped.

    During trading, `action` is a bit mask of the selected slots.
    """

    def __init__(self, seat: int, ticks_per_round: int) -> None:
        super().__init__(seat)
        self._ticks_per_round = ticks_per_round

    def update(self, record: np.void, mask: NDArray[np.int8]) -> None:
        super().update(record, mask)
        is_trading = record["ticks_left"] > 0
        self.tick_seconds = (
            constants.HOURGLASS_SECONDS / self._ticks_per_round if is_trading else None
        )
        if self._is_new_phase():  # a start position can have a call and refused partners
            self.action = int(record["calls"][self.seat]) if is_trading else 0
            self.refused = frozenset(refused_seats(record, self.seat) if is_trading else ())

    def _is_new_phase(self) -> bool:
        record = self._record
        return not record["step_count"] or record["ticks_left"] in (0, self._ticks_per_round)

    def _still_stands(self) -> bool:
        return not self._is_new_phase() and self._record["event_partner"][self.seat] == NOBODY

    def select(self, action: int, refused: Collection[int]) -> None:
        if self.tick_seconds is None:
            return super().select(action, refused)
        if not 0 <= action < constants.NUM_OFFERS:
            raise ValueError(f"action {action} is not an offer; offers are from 0 to 255")
        if not set(refused) <= self._rivals():
            raise ValueError(f"only the seats {sorted(self._rivals())} can be refused")
        self.action, self.refused = action, frozenset(refused)

    def _rivals(self) -> set[int]:
        return set(range(self._record["players"])) - {self.seat}

    def next_action(self) -> int:
        """Return the offer, unless the trading partners have to be changed first.

        An action that changes the partners also repeats the seat's call. If the person has since
        selected other cards, the old ones could be swapped, so the call is withdrawn first.
        """
        if self.tick_seconds is None:
            return self.action
        record, seat = self._record, self.seat
        offer = int(constants.CANONICAL_OFFERS[record["shapes"][seat], self.action])
        changed = self.refused.symmetric_difference(refused_seats(record, seat))
        if not changed:
            return offer
        if record["calls"][seat] not in (0, offer):
            return 0
        if not self.refused:
            return constants.ACCEPT_ALL
        if len(accepted := self._rivals() - self.refused) == 1:
            return constants.ACCEPT_ONLY + (min(accepted) - seat) % int(record["players"])
        rival = min(changed, key=lambda other: other not in self.refused)
        return constants.TOGGLE_ACCEPT + (rival - seat) % int(record["players"])

    def default_action(self) -> int:
        return constants.TAKE_BONUS if self._record["chooser"] == self.seat else 0
