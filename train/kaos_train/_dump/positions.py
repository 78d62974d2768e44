"""The fixed positions. They depend on the settings in `_DEPEND_ON`, and on nothing else.

Users compare results from different releases on them, so nothing here may change what they are.
They come from games among plain traders that are written out below, and that draw raw bits,
since NumPy keeps only those the same from release to release.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import Batch, make_batch
from kaos_env._jit import streams
from kaos_env._play import Actions
from kaos_env.kaos import BONUS_SET, HAND_SIZE, TAKE_BONUS, Kaos

from .hands import Integers, hands_in, is_penalty_hand, penalty_cards, ticks_left

_DEPEND_ON = {"num_players", "board", "bonus_from", "redeal"}
"""What decides the hands and reveals that a seat can see. Other penalties share the positions."""
_SEED = 0xD0_0D << 48
_TICKS_PER_ROUND = 15
_TAKEN_AT = 8
"""Ticks left: the middle of a round."""
_ROUNDS_SPREAD_OVER = 8
_MAX_ROUNDS = 400
_LARGEST_OFFER = 3
_TRADERS_DUMP_AT = 4


@dataclass(frozen=True)
class Positions:
    """Position i gives seat `seats[i]` a bonus set and `i % (bonus_from - 1) + 1` picture cards.

    A smaller set is the start of a larger one.
    """

    arrays: dict[str, NDArray[Any]]
    """A batch's `state_dict`."""
    seats: Integers
    sha256: str

    def __len__(self) -> int:
        return len(self.seats)

    def set_up(self, batch: Batch, ticks: int, seed: int) -> None:
        """Put the positions in a batch, with this many ticks left and this seed."""
        sand = np.full_like(self.arrays["ticks_left"], ticks)
        batch.load_state_dict({**self.arrays, "ticks_left": sand, "rng": streams(seed, len(self))})


def fixed_positions(game: Kaos, each: int) -> Positions:
    """`each` positions for each count of picture cards, every one from a game of its own."""
    variant, cards = game.variant, penalty_cards(game.variant)
    count = each * len(cards)
    settings = game.settings.model_dump(include=_DEPEND_ON)
    batch = make_batch(game.name, count, ticks_per_round=_TICKS_PER_ROUND, **settings)
    batch.reset(_SEED)
    number, wanted = np.divmod(np.arange(count), len(cards))
    rounds_to_wait = number % _ROUNDS_SPREAD_OVER
    seats = np.full(count, -1)

    for step in range(_MAX_ROUNDS * _TICKS_PER_ROUND):
        games = np.flatnonzero(seats < 0)
        if not len(games):
            break
        seen = batch.observation[games]
        hand, sand = hands_in(seen), ticks_left(seen)[:, 0]
        fits = is_penalty_hand(hand, variant) & (hand[..., 0] == cards[0] + wanted[games, None])
        due = (sand == _TAKEN_AT) & (rounds_to_wait[games] <= 0) & fits.any(axis=1)
        seats[games[due]] = fits[due].argmax(axis=1)
        rounds_to_wait[games] -= sand == _TAKEN_AT

        bits = streams(_SEED + 1 + step, batch.reward.size).reshape(batch.reward.shape)[games]
        choices = batch.deciding[games] * TAKE_BONUS
        actions = np.zeros(batch.reward.shape, np.int64)
        offers = _plain_offers(hand, sand[:, None], bits, variant.bonus_from)
        actions[games] = np.where(sand[:, None] > 0, offers, choices)
        batch.step(actions, active=seats < 0)
    if (seats < 0).any():
        raise ValueError("this board gives too few hands with a bonus set; give positions=0")

    arrays = batch.state_dict()
    arrays["step_count"][:] = 0
    content = [seats.tolist(), *(arrays[key].tolist() for key in sorted(game.parts))]
    return Positions(arrays, seats, hashlib.sha256(json.dumps(content).encode()).hexdigest())


def _plain_offers(
    hand: Integers, sand: Integers, bits: NDArray[np.uint64], bonus_from: int
) -> Actions:
    """Keep the picture cards and up to three of the largest group, and offer 1 to 3 of the others.

    Late in a round, a hand that earns no bonus offers from its largest group instead. Without
    that, a small table can lock: each trader keeps the cards that another needs.
    """
    wish = 1 + (bits % _LARGEST_OFFER).astype(np.int64)
    count = np.minimum(wish, HAND_SIZE - hand[..., 0] - np.minimum(hand[..., 1], BONUS_SET))
    spare_cards = (1 << count) - 1 << HAND_SIZE - count
    set_cards = (1 << np.maximum(wish, hand[..., 1] - BONUS_SET + 1)) - 1 << hand[..., 0]
    gives_up = (hand[..., 0] < bonus_from) & (sand <= _TRADERS_DUMP_AT)
    return np.where(gives_up, set_cards, spare_cards)
