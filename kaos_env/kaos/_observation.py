"""Observations and action masks of Kaos and Super Kaos.

These are the fields of version 0, with which version 1's observations also start. They show nothing
that a person in that seat would not know. The kernels work on *packed* values, which are eight
small integers in one int64. A *bonus choice* is a step of Super Kaos in which one seat decides how
to use its bonus.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View, short_repr, whole_number
from kaos_env._core import (
    MAX_SEATS,
    Field,
    Flags,
    Layout,
    prefetch_next,
    seating,
    write_field,
    write_packed_field,
)
from kaos_env._jit import Record, entry, inline, packed, single_entry

from . import _cards as constants
from ._cards import MAX_SQUARES, MAX_TICKS, NUM_ACTIONS, NUM_MOTIFS, NUM_OFFERS, slot_motifs
from ._parsing import parse_cards, parse_motif
from ._rules import Rules

_MAX_PROGRESS = 2 * MAX_SQUARES - 2
_NUM_NON_OFFERS = NUM_ACTIONS - NUM_OFFERS

# Each field is given as: name, number of entries, largest value, scale (a divisor), meaning.
LAYOUT = Layout(
    Field("slot_motifs", 8, 7, 8, "The motif of the card in each slot"),
    Field("own_call", 8, 1, 1, "For each slot, 1 if the card is in the seat's call"),
    Field("motif_order", 8, 7, 8,
          "The motif order: the picture motif, then the others from most to fewest cards held"),
    Field("hand", 8, 8, 4, "Number of cards of each motif in the hand, in motif order"),
    Field("steps_to_motif", 8, 8, 8,
          "Distance to the next square with each motif, in motif order; 0 if none is within 8"),
    Field("motifs_ahead", 8, 8, 8,
          "The motif on each of the next 8 squares; 8 for a square beyond home"),
    Field("held_ahead", 8, 8, 4,
          "For each of the next 8 squares, the number of cards held of that square's motif"),
    Field("wanted", 8, 7, 2,
          "Number of rivals that have each motif as their picture motif, in motif order"),
    Field("calls_heard", 8, 7, 2,
          "For each call size from 1 to 8, the number of rivals that call that many cards"),
    Field("swap_gave", 8, 8, 4,
          "Number of cards of each motif that the seat gave in its last swap, in motif order"),
    Field("swap_got", 8, 8, 4,
          "Number of cards of each motif that the seat got in its last swap, in motif order"),
    Field("revealed", 56, 8, 4,
          "Each rival's hand at the last reveal, as 8 card counts in the seat's motif order"),
    Field("rivals", 7, 1, 1, "For each of the 7 possible rivals, 1 if the rival exists"),
    Field("rival_pictures", 7, 7, 8, "Each rival's picture motif"),
    Field("calls", 7, 8, 8, "Number of cards that each rival calls; 0 for no call"),
    Field("accepts", 7, 1, 1, "For each rival, 1 if the seat accepts swaps with that rival"),
    Field("rival_progress", 7, _MAX_PROGRESS, 32,
          "Each rival's progress, in squares from the start"),
    Field("progress", 1, _MAX_PROGRESS, 32, "The seat's progress, in squares from the start"),
    Field("to_ring", 1, MAX_SQUARES - 1, 32,
          "Squares left to the ring; 0 once the pawn has reached it"),
    Field("to_home", 1, _MAX_PROGRESS, 32, "Squares left to home"),
    Field("picture_motif", 1, 7, 8, "The seat's picture motif"),
    Field("trading", 1, 1, 1, "1 during trading, and 0 otherwise"),
    Field("choosing", 1, 1, 1, "1 if the seat must make a bonus choice, and 0 otherwise"),
    Field("ticks_left", 1, MAX_TICKS, 16,
          "Ticks left in the round, including the current tick; 0 during bonus choices"),
    Field("sand", 1, 1, 1, "The ticks left, as a fraction of the ticks in a full round"),
    Field("bonus_rules", 1, 1, 1, "1 in Super Kaos, and 0 in Kaos"),
    Field("num_players", 1, 8, 8, "Number of players"),
    Field("first_mover", 1, 7, 8,
          "The rival (1 to 7) whose pawn moves first at the reveal; 0 for the seat itself"),
    Field("swap_partner", 1, 7, 8,
          "The rival (1 to 7) that the seat last swapped with; 0 if the seat has not swapped"),
    Field("swap_age", 1, constants.MAX_SWAP_AGE, 16,
          "Ticks played since the seat's last swap, capped at 32"),
)  # fmt: skip
AT = LAYOUT.locations
"""The offset and scale of each observation field, by name, for use in kernels."""
_SIZE = LAYOUT.size


def _non_offer_masks() -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    """Return two action masks for each player count.

    The first allows the actions that change which rivals a seat accepts. The second allows the
    actions of a bonus choice.
    """
    accepting, choosing = np.zeros((2, MAX_SEATS + 1, NUM_ACTIONS), np.int8)
    for players in range(1, MAX_SEATS + 1):
        accepting[players, [constants.ACCEPT_ALL]] = 1
        accepting[players, constants.ACCEPT_ONLY + 1 : constants.ACCEPT_ONLY + players] = 1
        accepting[players, constants.TOGGLE_ACCEPT + 1 : constants.TOGGLE_ACCEPT + players] = 1
        choosing[players, constants.TAKE_BONUS : constants.TAKE_BONUS + players] = 1
    return accepting, choosing


_ACCEPT_MASKS, _CHOICE_MASKS = _non_offer_masks()
_WAIT_MASK = (np.arange(NUM_ACTIONS) == 0).astype(np.int8)

Observation = NDArray[np.float32]
Observations = NDArray[np.float32]


@inline
def observe(
    game: Record,
    all_rules: Rules,
    observation: Observations,
    mask: NDArray[np.int8],
    deciding: Flags,
) -> None:
    """Write every seat's observation, action mask and `deciding` flag in place."""
    observe_rows(game, all_rules, observation, mask, deciding, _SIZE)


@inline
def observe_rows(
    game: Record,
    all_rules: Rules,
    observation: Observations,
    mask: NDArray[np.int8],
    deciding: Flags,
    row_size: int,
) -> None:
    """Do the work of `observe`, for observations whose rows may continue with further fields."""
    rules: Record = all_rules[0]  # the array's only record
    # Copy these fields to locals, so that the compiler does not reload them after every write.
    players, ticks_left, bonus_rules = game.players & 0xFF, game.ticks_left, rules.bonus_rules
    time_left = ticks_left / rules.ticks_per_round
    wanted = calls_heard = 0
    for seat in range(MAX_SEATS):
        wanted += single_entry(game.pictures[seat] & 7, seat < players)
        calls_heard += _call_one_hot(game, seat)
    for seat in range(players):
        obs, rivals = observation[seat], packed.load(seating.RIVAL_SEATS[players, seat])
        order = game.motif_orders[seat]
        _write_cards(game, seat, order, obs)
        # The picture motif is entry 0, so subtracting 1 removes this seat from the count.
        write_packed_field(obs, AT.wanted, packed.pick(wanted, order) - 1)
        write_packed_field(obs, AT.calls_heard, calls_heard - _call_one_hot(game, seat))
        prefetch_next(observation, seat, row_size)
        _write_revealed(game, order, rivals, players - 1, obs)
        _write_rivals(game, seat, rivals, obs)
        _write_scalars(game, rules, seat, seating.RIVAL_NUMBERS[players, seat], obs)
        write_field(obs, AT.trading, ticks_left > 0)
        write_field(obs, AT.ticks_left, ticks_left)
        write_field(obs, AT.sand, time_left)
        write_field(obs, AT.bonus_rules, bonus_rules)
        write_field(obs, AT.num_players, players)
        _write_mask(game, seat, mask[seat])
        prefetch_next(mask, seat, NUM_ACTIONS)
        deciding[seat] = ticks_left > 0 or seat == game.chooser


@inline
def _call_one_hot(game: Record, seat: int) -> int:
    """Return the size of the seat's call (1 to 8) as a packed one-hot vector, or 0 for no call."""
    size = game.call_sizes[seat]
    return single_entry(size - 1 & 7, size > 0)


@inline
def _write_cards(game: Record, seat: int, order: int, obs: Observation) -> None:
    """Write the fields about the seat's hand, call, last swap and squares ahead."""
    hand = packed.load(game.hands[seat])
    write_packed_field(obs, AT.slot_motifs, slot_motifs(game, seat))
    write_packed_field(
        obs, AT.own_call, packed.load(constants.OFFER_SLOTS[game.calls[seat] & 0xFF])
    )
    write_packed_field(obs, AT.motif_order, order)
    write_packed_field(obs, AT.hand, packed.pick(hand, order))
    write_packed_field(obs, AT.steps_to_motif, packed.pick(game.steps_to_motif[seat], order))
    write_packed_field(obs, AT.motifs_ahead, game.motifs_ahead[seat])
    write_packed_field(obs, AT.held_ahead, packed.pick(hand, game.motifs_ahead[seat]))
    write_packed_field(obs, AT.swap_gave, packed.pick(packed.load(game.swap_gave[seat]), order))
    write_packed_field(obs, AT.swap_got, packed.pick(packed.load(game.swap_got[seat]), order))


@inline
def _write_rivals(game: Record, seat: int, rivals: int, obs: Observation) -> None:
    """Write the fields that have one entry for each of the 7 possible rivals.

    `rivals` contains the rivals' seats, packed.

    Each write stores 8 entries, and so overwrites the first entry of the next field. The fields
    must therefore be written in layout order.
    """
    write_packed_field(obs, AT.rivals, packed.pick(packed.ONES, rivals))
    write_packed_field(obs, AT.rival_pictures, packed.pick(packed.load(game.pictures), rivals))
    write_packed_field(obs, AT.calls, packed.pick(packed.load(game.call_sizes), rivals))
    write_packed_field(obs, AT.accepts, packed.pick(packed.load(game.accepts[seat]), rivals))
    write_packed_field(obs, AT.rival_progress, packed.pick(packed.load(game.progress), rivals))


@inline
def _write_revealed(
    game: Record, order: int, rivals: int, num_rivals: int, obs: Observation
) -> None:
    """Write the rivals' hands at the last reveal, with zeros for rivals that do not exist."""
    for k in range(constants.MAX_RIVALS):
        start = AT.revealed.start + NUM_MOTIFS * k
        if k < num_rivals:
            revealed = packed.load(game.revealed_hands[entry(rivals, k)])
            packed.store_scaled(obs, start, packed.pick(revealed, order), AT.revealed.unit)
        else:
            packed.store_scaled(obs, start, 0, AT.revealed.unit)


@inline
def _write_scalars(
    game: Record, rules: Record, seat: int, rival_numbers: NDArray[np.int8], obs: Observation
) -> None:
    """Write the single-number fields that differ between seats."""
    progress = game.progress[seat]
    write_field(obs, AT.progress, progress)
    write_field(obs, AT.to_ring, max(rules.ring - progress, 0))
    write_field(obs, AT.to_home, rules.home - progress)
    write_field(obs, AT.picture_motif, game.pictures[seat])
    write_field(obs, AT.choosing, seat == game.chooser)
    write_field(obs, AT.first_mover, rival_numbers[game.first_mover & 7])
    write_field(obs, AT.swap_partner, rival_numbers[game.swap_partners[seat]])
    write_field(obs, AT.swap_age, game.swap_ages[seat])


@inline
def _write_mask(game: Record, seat: int, mask: NDArray[np.int8]) -> None:
    """Write a seat's action mask.

    The allowed offers depend only on the hand's *shape*, which records the slots at which a new
    motif begins.
    """
    if game.ticks_left > 0:
        packed.copy(mask, constants.OFFER_MASKS[game.shapes[seat] & 0xFF], NUM_OFFERS)
        packed.copy(
            mask[NUM_OFFERS:], _ACCEPT_MASKS[game.players & 0xFF, NUM_OFFERS:], _NUM_NON_OFFERS
        )
    elif seat == game.chooser:
        packed.copy(mask, _CHOICE_MASKS[game.players], NUM_ACTIONS)
    else:
        packed.copy(mask, _WAIT_MASK, NUM_ACTIONS)


_BY_MOTIF = "hand", "steps_to_motif", "wanted", "swap_gave", "swap_got"
_BY_RIVAL = "rivals", "rival_pictures", "calls", "accepts", "rival_progress", "revealed"
_BY_RIVAL_IN_V1 = "rival_swap_partner", "rival_swap_size", "rival_swap_age"
_BAD_MOTIF_ORDER = (
    "the observation's motif_order is invalid; pass the observation exactly as the environment "
    "returned it, not normalised"
)


def decode(observation: NDArray[np.float32], layout: Layout = LAYOUT) -> View:
    """Convert one observation to a `View`, which has each field as unscaled integers.

    Fields with an entry per motif are indexed by motif number, not listed in motif order. Fields
    with an entry per rival cover only the rivals that exist. The field `sand` is left out.
    """
    view = layout.view(observation)
    if sorted(view.motif_order) != list(range(NUM_MOTIFS)):
        raise ValueError(_BAD_MOTIF_ORDER)
    ranks = [view.motif_order.index(motif) for motif in range(NUM_MOTIFS)]
    for name in _BY_MOTIF:
        view[name] = [view[name][rank] for rank in ranks]
    starts = range(0, len(view.revealed), NUM_MOTIFS)
    view["revealed"] = [[view.revealed[start + rank] for rank in ranks] for start in starts]
    for name in _BY_RIVAL + _BY_RIVAL_IN_V1 * (layout is not LAYOUT):
        view[name] = view[name][: view.num_players - 1]
    del view["sand"]  # a fraction, whereas a view contains only integers
    return view


def decode_rows(observations: NDArray[np.float32], layout: Layout) -> View:
    """Do what `decode` does for observations `[n, size]`. Each field is an array of n rows."""
    view = layout.arrays(observations)
    if (np.sort(view.motif_order) != np.arange(NUM_MOTIFS)).any():
        raise ValueError(_BAD_MOTIF_ORDER)
    ranks = view.motif_order.argsort()
    for name in _BY_MOTIF:
        view[name] = np.take_along_axis(view[name], ranks, 1)
    revealed = view.revealed.reshape(len(ranks), constants.MAX_RIVALS, NUM_MOTIFS)
    view["revealed"] = np.take_along_axis(revealed, ranks[:, None], 2)
    for name in _BY_RIVAL + _BY_RIVAL_IN_V1 * (layout is not LAYOUT):
        view[name] = view[name][:, : view.num_players.max(initial=1) - 1]
    del view["sand"]
    return view


def offer_action(observation: Any, cards: Iterable[int | str]) -> int:
    """Return the Kaos or Super Kaos action that offers the given cards.

    If several actions offer the same cards, the result is the one that the action mask allows.

    Args:
        observation: The observation of the seat that makes the offer. It can be the vector, the
            dict that contains the vector, or the result of `decode`.
        cards: The cards to offer, which must all be in the seat's hand. Give a list with one motif
            (an index or a name) per card, a mapping from motifs to counts, or a text such as `"2
            teddy and 1 glass"`.

    Returns:
        The action, from 0 to 255. Bit `s` is set if the card in slot `s` is offered, so 0 offers
        nothing.

    Raises:
        ValueError: If the observation is invalid, if `cards` cannot be parsed, or if the hand does
            not contain the cards.
    """
    view = (
        observation
        if isinstance(observation, View)
        else decode(LAYOUT.validate_observation(observation, allow_later=True))
    )
    if np.ndim(view.picture_motif):
        raise ValueError("this view contains many observations; give one observation")
    if not isinstance(cards, Iterable):
        raise ValueError(f"cards must be a list of motif indices or names; got {short_repr(cards)}")
    if isinstance(cards, str):
        cards = dict(enumerate(parse_cards(cards, is_offer=True)))
    if isinstance(cards, Mapping):
        counts = {m: whole_number("a count", n, 0, constants.HAND_SIZE) for m, n in cards.items()}
        cards = [motif for motif, count in counts.items() for _ in range(count)]
    offered = list(map(parse_motif, cards))
    action = 0
    for motif in set(offered):
        count, held, name = offered.count(motif), view.hand[motif], constants.MOTIFS[motif]
        if count > held:
            raise ValueError(
                f"the offer has {count} of motif {motif} ({name}), but the hand holds {held}"
            )
        action |= (1 << count) - 1 << view.slot_motifs.index(motif)
    return action
