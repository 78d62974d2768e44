"""The *fixed positions*: prepared positions with a penalty hand, which every policy is shown.

The positions depend only on the settings in `_RELEVANT_SETTINGS`. Users compare results across
releases, so no edit may change which positions are generated.

The positions come from games between simple scripted traders, which are defined in this module.
The traders use raw random bits, because NumPy's other random numbers can change between its
releases.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_agents.kaos import Integers, hand_counts, is_penalty_hand, penalty_card_counts, ticks_left
from kaos_env._core import Batch, make_batch
from kaos_env._jit import rng_states
from kaos_env._play import Actions
from kaos_env.kaos import BONUS_SET, HAND_SIZE, TAKE_BONUS, Kaos

_RELEVANT_SETTINGS = {"num_players", "board", "bonus_from", "redeal"}
"""The game settings that are copied into the games that generate the positions.

Games that differ only in other settings, such as the size of the penalty, share their positions.
"""
_SEED = 0xD0_0D << 48
_TICKS_PER_ROUND = 15
_SNAPSHOT_TICKS_LEFT = 8
"""A game is saved as a position with this many ticks left, which is the middle of a round."""
_SNAPSHOT_ROUNDS = 8
"""Each game plays 0 to 7 rounds before it may be saved, so that the pawns' squares vary."""
_MAX_ROUNDS = 400
_LARGEST_OFFER = 3
_TRADERS_DUMP_AT = 4
"""With this many ticks left or fewer, a trader gives up collecting a bonus set."""


@dataclass(frozen=True)
class Positions:
    """A set of fixed positions, in each of which one seat has a penalty hand.

    In position i, that seat is `seats[i]`. Its number of picture cards cycles with i: 1, 2, 3, 1,
    2, 3, ... under the default rules. Asking for more positions leaves the earlier ones unchanged.
    """

    arrays: dict[str, NDArray[Any]]
    """The `state_dict()` of a batch with one game per position."""
    seats: Integers
    sha256: str

    def __len__(self) -> int:
        return len(self.seats)

    def set_up(self, batch: Batch, ticks: int, seed: int) -> None:
        """Load the positions into `batch` with `ticks` ticks left, and reseed its games."""
        all_ticks = np.full_like(self.arrays["ticks_left"], ticks)
        batch.load_state_dict(
            {**self.arrays, "ticks_left": all_ticks, "rng": rng_states(seed, len(self))}
        )


def fixed_positions(game: Kaos, per_card_count: int) -> Positions:
    """Generate `per_card_count` positions for each number of picture cards in a penalty hand.

    Each position comes from a separate game.
    """
    variant, cards = game.variant, penalty_card_counts(game.variant)
    count = per_card_count * len(cards)
    settings = game.settings.model_dump(include=_RELEVANT_SETTINGS)
    batch = make_batch(game.name, count, ticks_per_round=_TICKS_PER_ROUND, **settings)
    batch.reset(_SEED)
    # Game i must produce a penalty hand with `cards[cards_index[i]]` picture cards.
    cycle, cards_index = np.divmod(np.arange(count), len(cards))
    rounds_to_wait = cycle % _SNAPSHOT_ROUNDS
    seats = np.full(count, -1)

    for step in range(_MAX_ROUNDS * _TICKS_PER_ROUND):
        games = np.flatnonzero(seats < 0)
        if not len(games):
            break
        observation = batch.observation[games]
        hand, ticks = hand_counts(observation), ticks_left(observation)[:, 0]
        has_wanted_hand = is_penalty_hand(hand, variant) & (
            hand[..., 0] == cards[0] + cards_index[games, None]
        )
        ready = (
            (ticks == _SNAPSHOT_TICKS_LEFT)
            & (rounds_to_wait[games] <= 0)
            & has_wanted_hand.any(axis=1)
        )
        seats[games[ready]] = has_wanted_hand[ready].argmax(axis=1)
        rounds_to_wait[games] -= ticks == _SNAPSHOT_TICKS_LEFT

        bits = rng_states(_SEED + 1 + step, batch.reward.size).reshape(batch.reward.shape)[games]
        bonus_choices = batch.deciding[games] * TAKE_BONUS
        actions = np.zeros(batch.reward.shape, np.int64)
        offers = _scripted_offers(hand, ticks[:, None], bits, variant.bonus_from)
        actions[games] = np.where(ticks[:, None] > 0, offers, bonus_choices)
        batch.step(actions, active=seats < 0)
    if (seats < 0).any():
        raise ValueError(
            "this board produces too few penalty hands to generate the fixed positions; give "
            "positions=0 to skip them"
        )

    arrays = batch.state_dict()
    arrays["step_count"][:] = 0
    content = [seats.tolist(), *(arrays[key].tolist() for key in sorted(game.parts))]
    return Positions(arrays, seats, hashlib.sha256(json.dumps(content).encode()).hexdigest())


def _scripted_offers(
    hand: Integers, ticks: Integers, bits: NDArray[np.uint64], bonus_from: int
) -> Actions:
    """Return the offers of the scripted traders.

    A trader keeps its picture cards. Among its other cards, it picks the most common motif, and
    collects a bonus set of that motif. It offers 1 to 3 of the cards that it needs for neither
    purpose, if it has any.

    Late in a round, a trader with too few picture cards for the bonus gives up the set, and offers
    enough cards to break it up. Without this rule, a game with few players could stall.

    `hand` has the card counts in motif order. An offer is a bit mask of the hand's slots.
    """
    random_size = 1 + (bits % _LARGEST_OFFER).astype(np.int64)
    size = np.minimum(random_size, HAND_SIZE - hand[..., 0] - np.minimum(hand[..., 1], BONUS_SET))
    spare_offer = (1 << size) - 1 << HAND_SIZE - size
    set_offer = (1 << np.maximum(random_size, hand[..., 1] - BONUS_SET + 1)) - 1 << hand[..., 0]
    gives_up = (hand[..., 0] < bonus_from) & (ticks <= _TRADERS_DUMP_AT)
    return np.where(gives_up, set_offer, spare_offer)
