"""A game of Kaos set up by hand. Cards are digits: "003" is two of motif 0 and one of motif 3."""

from collections import Counter

import numpy as np

import kaos_env
from kaos_env.kaos._cards import MOTIFS
from plain.kaos import counts

ONE_MOTIF_A_LANE = [[motif] * 16 for motif in MOTIFS]
RING, HOME = 15, 30
ACCEPT_ALL, ONLY, TOGGLE_ACCEPT, BONUS, PUSH = 256, 256, 263, 271, 271


def digits(cards):
    return [int(card) for card in cards]


class Game:
    """Seat s has lane s, which shows motif s alone unless a board is given. Seat 0 moves first.

    The cards that the given hands leave are dealt round to the other seats, so none gets a set.
    """

    def __init__(
        self, *hands, game="super_kaos", players=6, lanes=(), progress=(), settings=(), **position
    ):
        rest = sorted((Counter([*range(8)] * players) - Counter(digits("".join(hands)))).elements())
        others = players - len(hands)
        hands = [*map(digits, hands), *(rest[seat::others] for seat in range(others))]
        start = {
            "hands": [counts(hand) for hand in hands],
            "lanes": list(dict.fromkeys([*lanes, *range(players)]))[:players],
            "progress": [*progress, *[0] * players][:players],
            "first_mover": 0,
        }
        settings = {"board": ONE_MOTIF_A_LANE, "illegal_actions": "raise", **dict(settings)}
        self.batch = kaos_env.make_batch(game, autoreset=False, num_players=players, **settings)
        self.batch.reset(0, positions=[start | position])

    def __getitem__(self, key):
        return self.batch.snapshot(0)[key]

    def step(self, *actions):
        """An action or cards to offer, for the first seats. The others play 0."""
        joint = [
            kaos_env.offer_action(self.batch.observation[0, seat], digits(action))
            if isinstance(action, str)
            else action
            for seat, action in enumerate(actions)
        ]
        self.batch.step([joint + [0] * (self.batch.num_players - len(joint))])
        return self

    def view(self, seat=0):
        return kaos_env.decode(self.batch.game, self.batch.observation[0, seat])

    def hand(self, seat=0):
        return "".join(map(str, sorted(self.view(seat).slot_motifs)))

    def legal(self, seat=0):
        return np.flatnonzero(self.batch.action_mask[0, seat]).tolist()

    def event(self, name):
        return self.batch.events[name][0].tolist()


def reveal(*hands, **position):
    return Game(*hands, ticks_left=1, **position).step()
