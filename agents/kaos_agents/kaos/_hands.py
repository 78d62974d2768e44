"""Vectorised functions that recognise penalty hands, and the offers that dump or hold them.

An offer is a bit mask over the slots of the hand. The cards fill the slots in motif order, and a
motif's *rank* is its index in that order. A *group* is all of a hand's cards of one motif.

During trading, an action is either an offer or a *partner action*, which changes which rivals the
seat accepts. A partner action also offers the cards of the seat's call again.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from kaos_env import kaos
from kaos_env._core import Flags
from kaos_env._play import Actions, Observations

Integers = NDArray[np.int64]

_SLOTS = np.arange(kaos.HAND_SIZE)
_OFFERS = np.arange(kaos.NUM_OFFERS)


def hand_counts(observation: Observations) -> Integers:
    """Return the number of cards of each motif in each observed hand.

    The picture motif comes first. The other motifs follow, from the most cards to the fewest.
    """
    return kaos.LAYOUT.integers(observation, "hand")


def ticks_left(observation: Observations) -> Integers:
    return kaos.LAYOUT.integers(observation, "ticks_left")


def penalty_card_counts(variant: kaos.Variant) -> range:
    """Return the numbers of picture cards that make a hand with a bonus set a penalty hand."""
    return range(1, variant.bonus_from)


def is_penalty_hand(hand: Integers, variant: kaos.Variant) -> Flags:
    """Return whether each hand from `hand_counts` would cost the penalty if trading ended now."""
    return np.asarray(kaos.score_hand(hand[..., 0], hand[..., 1:].max(axis=-1), variant).penalty)


def is_trading_with_penalty_hand(observation: Observations, variant: kaos.Variant) -> Flags:
    """Return whether each seat has a penalty hand and can still trade."""
    return is_penalty_hand(hand_counts(observation), variant) & (ticks_left(observation) > 0)


def would_go_back(observation: Observations, variant: kaos.Variant) -> Flags:
    """Return whether the penalty would move each seat's pawn back.

    A pawn cannot move back from its start square or from the ring at the far end of its lane.
    """
    progress, to_home = (kaos.LAYOUT.integers(observation, key) for key in ("progress", "to_home"))
    return np.asarray((progress > 0) & (progress != to_home) & (variant.penalty_steps > 0))


def with_ticks_left(
    observation: Observations, ticks: Integers | int, game: kaos.Kaos
) -> Observations:
    """Return a copy of the observations with the ticks left set to `ticks`."""
    changed, at = observation.copy(), kaos.AT
    changed[:, at.ticks_left.start] = ticks * at.ticks_left.unit
    changed[:, at.sand.start] = ticks / game.settings.ticks_per_round
    return changed


def offers_made(observation: Observations, actions: Actions) -> Integers:
    """Return the offer that each trading action makes.

    For a partner action, this is the seat's current call, which the action offers again.
    """
    standing_call = kaos.LAYOUT.integers(observation, "own_call") @ (1 << _SLOTS)
    return np.where(actions < kaos.NUM_OFFERS, actions, standing_call)


def is_dump(hand: Integers, offer: Integers) -> Flags:
    """Return whether each hand would have no bonus set after giving away the offered cards."""
    ranks = 1, 2  # a hand of 8 cards has at most two bonus sets
    remaining = (
        hand[..., rank] - kaos.OFFER_SIZES[offer & _group_slots(hand, rank)] for rank in ranks
    )
    return np.asarray(np.maximum(*remaining) < kaos.BONUS_SET)


def dumps(observation: Observations, actions: Actions) -> Flags:
    """Return whether each seat's trading action is a dump, assuming that it has a penalty hand."""
    return is_dump(hand_counts(observation), offers_made(observation, actions))


def dumping_actions(observation: Observations) -> Flags:
    """Return whether each trading action would be a dump, with shape `[observations, actions]`."""
    hand = hand_counts(observation)
    by_offer = _dump_lookup_table()[hand[:, 0], hand[:, 1], hand[:, 2]]
    partner_action = np.full(len(hand), kaos.NUM_OFFERS)
    by_call = is_dump(hand, offers_made(observation, partner_action))[:, None]
    return np.hstack([by_offer, by_call.repeat(kaos.NUM_ACTIONS - kaos.NUM_OFFERS, axis=1)])


@functools.cache
def _dump_lookup_table() -> Flags:
    """Return `is_dump` as an array `[cards of rank 0, of rank 1, of rank 2, offer]`."""
    hand = np.moveaxis(np.indices((kaos.HAND_SIZE + 1,) * 3), 0, -1)
    return is_dump(hand[..., None, :], _OFFERS)


def _group_slots(hand: Integers, rank: int) -> Integers:
    """Return the bit mask of the slots that contain the motif of the given rank."""
    return np.asarray((1 << hand[..., rank]) - 1 << hand[..., :rank].sum(axis=-1))


def paired_offers(observation: Observations) -> tuple[Integers, Integers]:
    """Return two comparable offers for each penalty hand, as `(dump offers, hold offers)`.

    Neither offer contains a picture card. If the hand allows it, both offers have the same size, so
    that they match the same partner and receive the same cards. Of the sizes that suit both, the
    one that the most rivals are calling is used. Ties go to the smaller size.

    If no size suits both, the dump is as small as possible and the hold is as large as possible.

    Where there is a choice of cards, each offer takes them from the smallest groups.
    """
    hand = hand_counts(observation)[:, None]
    calls_by_size = np.pad(kaos.LAYOUT.integers(observation, "calls_heard"), ((0, 0), (1, 0)))
    keeps_pictures = (_OFFERS & _group_slots(hand, 0) == 0) & (_OFFERS > 0)
    breaks_set = is_dump(hand, _OFFERS)
    dumping, holding = keeps_pictures & breaks_set, keeps_pictures & ~breaks_set

    min_dump_size = np.where(dumping, kaos.OFFER_SIZES, kaos.HAND_SIZE).min(axis=1, keepdims=True)
    max_hold_size = np.where(holding, kaos.OFFER_SIZES, 0).max(axis=1, keepdims=True)
    sizes = np.arange(kaos.HAND_SIZE + 1)
    size_allowed = (sizes >= min_dump_size) & (sizes <= np.maximum(max_hold_size, min_dump_size))
    size = np.where(size_allowed, calls_by_size, -1).argmax(axis=1, keepdims=True)

    slot_score = kaos.OFFER_SLOTS @ _SLOTS + 1  # the smallest groups are in the last slots
    dumping &= size == kaos.OFFER_SIZES
    holding &= np.minimum(size, max_hold_size) == kaos.OFFER_SIZES
    dump, hold = (slot_score * dumping).argmax(axis=1), (slot_score * holding).argmax(axis=1)
    return _canonical(hand[:, 0], dump), _canonical(hand[:, 0], hold)


def _canonical(hand: Integers, offers: Integers) -> Integers:
    """Return the offers of the same cards that the action mask allows."""
    # A hand's shape has a 1 bit for each slot, after the first, at which a new motif starts.
    shapes = np.bitwise_or.reduce(1 << hand.astype(np.int64).cumsum(axis=1), axis=1) & 0xFE
    return np.asarray(kaos.constants.CANONICAL_OFFERS[shapes, offers], np.int64)
