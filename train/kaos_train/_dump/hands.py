"""The hands that face the dilemma, and the offers that dump or hold. All work on many at once."""

import functools

import numpy as np
from numpy.typing import NDArray

from kaos_env import kaos
from kaos_env._core import Flags
from kaos_env._play import Actions, Observations

Integers = NDArray[np.int64]

_SLOTS = np.arange(kaos.HAND_SIZE)
_OFFERS = np.arange(kaos.NUM_OFFERS)


def hands_in(observation: Observations) -> Integers:
    """Cards by motif: the picture motif, and then the others from most cards to fewest."""
    return kaos.LAYOUT.integers(observation, "hand")


def ticks_left(observation: Observations) -> Integers:
    return kaos.LAYOUT.integers(observation, "ticks_left")


def penalty_cards(variant: kaos.Variant) -> range:
    """The counts of picture cards with which a bonus set costs the penalty."""
    return range(1, variant.bonus_from)


def is_penalty_hand(hand: Integers, variant: kaos.Variant) -> Flags:
    """Whether a hand, ordered as by `hands`, would cost the penalty if the sand ran out now."""
    return np.asarray(kaos.score_hand(hand[..., 0], hand[..., 1:].max(axis=-1), variant).penalty)


def faces_the_penalty(observation: Observations, variant: kaos.Variant) -> Flags:
    """Whether a seat has a penalty hand while it can still trade."""
    return is_penalty_hand(hands_in(observation), variant) & (ticks_left(observation) > 0)


def would_go_back(observation: Observations, variant: kaos.Variant) -> Flags:
    """Whether the penalty would move the pawn. It cannot on the start square or at the ring."""
    progress, to_home = (kaos.LAYOUT.integers(observation, key) for key in ("progress", "to_home"))
    return np.asarray((progress > 0) & (progress != to_home) & (variant.penalty_steps > 0))


def with_time(observation: Observations, ticks: Integers | int, game: kaos.Kaos) -> Observations:
    """A copy of the observations that shows this many ticks left, and is otherwise the same."""
    shown, at = observation.copy(), kaos.AT
    shown[:, at.ticks_left.start] = ticks * at.ticks_left.unit
    shown[:, at.sand.start] = ticks / game.settings.ticks_per_round
    return shown


def offers_made(observation: Observations, actions: Actions) -> Integers:
    """What each trading action offers. A partner action repeats the standing call."""
    standing_call = kaos.LAYOUT.integers(observation, "own_call") @ (1 << _SLOTS)
    return np.where(actions < kaos.NUM_OFFERS, actions, standing_call)


def is_dump(hand: Integers, offer: Integers) -> Flags:
    """Whether the cards that an offer leaves behind hold no bonus set."""
    ranks = 1, 2  # 8 cards hold no third set
    left = (hand[..., rank] - kaos.OFFER_SIZES[offer & _slots_of(hand, rank)] for rank in ranks)
    return np.asarray(np.maximum(*left) < kaos.BONUS_SET)


def dumps(observation: Observations, actions: Actions) -> Flags:
    """Whether each seat's trading action is a dump."""
    return is_dump(hands_in(observation), offers_made(observation, actions))


def dumping_actions(observation: Observations) -> Flags:
    """`[n, actions]`: whether each trading action would be a dump."""
    hand = hands_in(observation)
    by_offer = _dumps_by_hand()[hand[:, 0], hand[:, 1], hand[:, 2]]
    partner_action = np.full(len(hand), kaos.NUM_OFFERS)
    by_call = is_dump(hand, offers_made(observation, partner_action))[:, None]
    return np.hstack([by_offer, by_call.repeat(kaos.NUM_ACTIONS - kaos.NUM_OFFERS, axis=1)])


@functools.cache
def _dumps_by_hand() -> Flags:
    """By the picture cards, the two largest groups, and the offer."""
    hand = np.moveaxis(np.indices((kaos.HAND_SIZE + 1,) * 3), 0, -1)
    return is_dump(hand[..., None, :], _OFFERS)


def _slots_of(hand: Integers, rank: int) -> Integers:
    return np.asarray((1 << hand[..., rank]) - 1 << hand[..., :rank].sum(axis=-1))


def paired_offers(observation: Observations) -> tuple[Integers, Integers]:
    """For each penalty hand an offer that dumps and one that holds, neither with a picture card.

    The two have the same count wherever the hand allows it, so that they meet the same partner
    and get the same cards. Of such counts they take the one that most rivals call, and of those
    the lowest. Each gives the cards of the smallest groups where it has a choice.
    """
    hand = hands_in(observation)[:, None]
    heard = np.pad(kaos.LAYOUT.integers(observation, "calls_heard"), ((0, 0), (1, 0)))
    keeps_pictures = (_OFFERS & _slots_of(hand, 0) == 0) & (_OFFERS > 0)
    breaks_set = is_dump(hand, _OFFERS)
    dumping, holding = keeps_pictures & breaks_set, keeps_pictures & ~breaks_set

    fewest_to_dump = np.where(dumping, kaos.OFFER_SIZES, kaos.HAND_SIZE).min(axis=1, keepdims=True)
    most_to_hold = np.where(holding, kaos.OFFER_SIZES, 0).max(axis=1, keepdims=True)
    counts = np.arange(kaos.HAND_SIZE + 1)
    shared = (counts >= fewest_to_dump) & (counts <= np.maximum(most_to_hold, fewest_to_dump))
    count = np.where(shared, heard, -1).argmax(axis=1, keepdims=True)

    lateness = kaos.OFFER_SLOTS @ _SLOTS + 1  # the smallest groups lie in the last slots
    dumping &= count == kaos.OFFER_SIZES
    holding &= np.minimum(count, most_to_hold) == kaos.OFFER_SIZES
    return (lateness * dumping).argmax(axis=1), (lateness * holding).argmax(axis=1)
