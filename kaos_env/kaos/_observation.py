"""What a seat sees of a game of Kaos or Super Kaos: what a person at the table knows."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View, brief, whole_number
from kaos_env._core import MAX_SEATS, Field, Flags, Layout, engine, put, put_word, seating
from kaos_env._jit import Record, entry, inline, only, packed

from . import _cards as terms
from ._cards import MAX_SQUARES, MAX_TICKS, NUM_ACTIONS, NUM_MOTIFS, NUM_OFFERS
from ._parsing import parse_cards, parse_motif
from ._rules import Rules

_FAR = 2 * MAX_SQUARES - 2
_NUM_OTHERS = NUM_ACTIONS - NUM_OFFERS

LAYOUT = Layout(
    Field("slot_motifs", 8, 7, 8, "By slot: the card's motif"),
    Field("own_call", 8, 1, 1, "By slot: 1 if the card is in the seat's standing call"),
    Field("motif_order", 8, 7, 8, "By motif: its index"),
    Field("hand", 8, 8, 4, "By motif: cards held"),
    Field("steps_to_motif", 8, 8, 8, "By motif: steps to its next square; 0 if none within 8"),
    Field("motifs_ahead", 8, 8, 8, "The motif 1 to 8 steps ahead; 8 beyond home"),
    Field("held_ahead", 8, 8, 4, "Cards held of the motif 1 to 8 steps ahead"),
    Field("wanted", 8, 7, 2, "By motif: rivals whose picture motif it is"),
    Field("calls_heard", 8, 7, 2, "Rivals who call 1 to 8 cards"),
    Field("swap_gave", 8, 8, 4, "By motif: cards given in the seat's last swap"),
    Field("swap_got", 8, 8, 4, "By motif: cards received in the seat's last swap"),
    Field("revealed", 56, 8, 4, "By rival, then by motif: cards shown at the last reveal"),
    Field("rivals", 7, 1, 1, "By rival: 1 if there is one"),
    Field("rival_pictures", 7, 7, 8, "By rival: the picture motif"),
    Field("calls", 7, 8, 8, "By rival: the count called; 0 for no call"),
    Field("accepts", 7, 1, 1, "By rival: 1 if the seat accepts that rival"),
    Field("rival_progress", 7, _FAR, 32, "By rival: progress"),
    Field("progress", 1, _FAR, 32, "The seat's progress"),
    Field("to_ring", 1, MAX_SQUARES - 1, 32, "Squares to the ring; 0 once it is taken"),
    Field("to_home", 1, _FAR, 32, "Squares to home"),
    Field("picture_motif", 1, 7, 8, "The seat's picture motif"),
    Field("trading", 1, 1, 1, "1 while the sand runs"),
    Field("choosing", 1, 1, 1, "1 at the seat's own bonus choice"),
    Field("ticks_left", 1, MAX_TICKS, 16, "Ticks left, this one included; 0 at bonus choices"),
    Field("sand", 1, 1, 1, "The ticks left as a share of the round"),
    Field("bonus_rules", 1, 1, 1, "1 in Super Kaos"),
    Field("num_players", 1, 8, 8, "The number of players"),
    Field("first_mover", 1, 7, 8, "The rival who moves first this round; 0 for the seat itself"),
    Field("swap_partner", 1, 7, 8, "The rival in the seat's last swap; 0 before its first"),
    Field("swap_age", 1, terms.OLDEST_SWAP, 16, "Ticks played since that swap, counted up to 32"),
)
AT = LAYOUT.places
_SIZE = LAYOUT.size


def _mask_ends() -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    trading, choosing = np.zeros((2, MAX_SEATS + 1, NUM_ACTIONS), np.int8)
    for players in range(1, MAX_SEATS + 1):
        trading[players, [terms.ACCEPT_ALL]] = 1
        trading[players, terms.ACCEPT_ONLY + 1 : terms.ACCEPT_ONLY + players] = 1
        trading[players, terms.SWITCH + 1 : terms.SWITCH + players] = 1
        choosing[players, terms.TAKE_BONUS : terms.TAKE_BONUS + players] = 1
    return trading, choosing


_PARTNER_MASKS, _CHOICE_MASKS = _mask_ends()
_WAIT_MASK = (np.arange(NUM_ACTIONS) == 0).astype(np.int8)

Row = NDArray[np.float32]
Rows = NDArray[np.float32]


@inline
def observe(
    game: Record, all_rules: Rules, observation: Rows, mask: NDArray[np.int8], deciding: Flags
) -> None:
    rules: Record = all_rules[0]
    # Read once, since the compiler cannot tell that writing a row leaves the game as it is.
    players, ticks_left, bonus_rules = game.players & 0xFF, game.ticks_left, rules.bonus_rules
    sand = ticks_left / rules.ticks_per_round
    wanted = heard = 0
    for seat in range(MAX_SEATS):
        wanted += only(game.pictures[seat] & 7, seat < players)
        heard += _as_heard(game, seat)
    for seat in range(players):
        row, rivals = observation[seat], packed.load(seating.RIVAL_SEATS[players, seat])
        order = game.motif_orders[seat]
        _put_cards(game, seat, order, row)
        put_word(row, AT.wanted, packed.pick(wanted, order) - 1)
        put_word(row, AT.calls_heard, heard - _as_heard(game, seat))
        engine.prefetch_next(observation, seat, _SIZE)
        _put_revealed(game, order, rivals, players - 1, row)
        _put_rivals(game, seat, rivals, row)
        _put_standing(game, rules, seat, seating.RIVAL_NUMBERS[players, seat], row)
        put(row, AT.trading, ticks_left > 0)
        put(row, AT.ticks_left, ticks_left)
        put(row, AT.sand, sand)
        put(row, AT.bonus_rules, bonus_rules)
        put(row, AT.num_players, players)
        _put_mask(game, seat, mask[seat])
        engine.prefetch_next(mask, seat, NUM_ACTIONS)
        deciding[seat] = ticks_left > 0 or seat == game.chooser


@inline
def _as_heard(game: Record, seat: int) -> int:
    """The seat's part of `calls_heard`, packed: a 1 at the count that it calls, if any."""
    size = game.call_sizes[seat]
    return only(size - 1 & 7, size > 0)


@inline
def _put_cards(game: Record, seat: int, order: int, row: Row) -> None:
    hand = packed.load(game.hands[seat])
    put_word(row, AT.slot_motifs, terms.slot_motifs(game, seat))
    put_word(row, AT.own_call, packed.load(terms.OFFER_SLOTS[game.calls[seat] & 0xFF]))
    put_word(row, AT.motif_order, order)
    put_word(row, AT.hand, packed.pick(hand, order))
    put_word(row, AT.steps_to_motif, packed.pick(game.steps_to_motif[seat], order))
    put_word(row, AT.motifs_ahead, game.motifs_ahead[seat])
    put_word(row, AT.held_ahead, packed.pick(hand, game.motifs_ahead[seat]))
    put_word(row, AT.swap_gave, packed.pick(packed.load(game.swap_gave[seat]), order))
    put_word(row, AT.swap_got, packed.pick(packed.load(game.swap_got[seat]), order))


@inline
def _put_rivals(game: Record, seat: int, rivals: int, row: Row) -> None:
    """Write the fields of 7 in layout order, as each word's 8th entry spills into the next."""
    put_word(row, AT.rivals, packed.pick(packed.ONES, rivals))
    put_word(row, AT.rival_pictures, packed.pick(packed.load(game.pictures), rivals))
    put_word(row, AT.calls, packed.pick(packed.load(game.call_sizes), rivals))
    put_word(row, AT.accepts, packed.pick(packed.load(game.accepts[seat]), rivals))
    put_word(row, AT.rival_progress, packed.pick(packed.load(game.progress), rivals))


@inline
def _put_revealed(game: Record, order: int, rivals: int, count: int, row: Row) -> None:
    for k in range(terms.MAX_RIVALS):
        start = AT.revealed.start + NUM_MOTIFS * k
        if k < count:
            shown = packed.load(game.revealed_hands[entry(rivals, k)])
            packed.store_scaled(row, start, packed.pick(shown, order), AT.revealed.unit)
        else:
            packed.store_scaled(row, start, 0, AT.revealed.unit)


@inline
def _put_standing(
    game: Record, rules: Record, seat: int, rival_numbers: NDArray[np.int8], row: Row
) -> None:
    progress = game.progress[seat]
    put(row, AT.progress, progress)
    put(row, AT.to_ring, max(rules.ring - progress, 0))
    put(row, AT.to_home, rules.home - progress)
    put(row, AT.picture_motif, game.pictures[seat])
    put(row, AT.choosing, seat == game.chooser)
    put(row, AT.first_mover, rival_numbers[game.first_mover & 7])
    put(row, AT.swap_partner, rival_numbers[game.swap_partners[seat]])
    put(row, AT.swap_age, game.swap_ages[seat])


@inline
def _put_mask(game: Record, seat: int, mask: NDArray[np.int8]) -> None:
    if game.ticks_left > 0:
        packed.copy(mask, terms.OFFER_MASKS[game.shapes[seat] & 0xFF], NUM_OFFERS)
        packed.copy(
            mask[NUM_OFFERS:], _PARTNER_MASKS[game.players & 0xFF, NUM_OFFERS:], _NUM_OTHERS
        )
    elif seat == game.chooser:
        packed.copy(mask, _CHOICE_MASKS[game.players], NUM_ACTIONS)
    else:
        packed.copy(mask, _WAIT_MASK, NUM_ACTIONS)


_BY_MOTIF = "hand", "steps_to_motif", "wanted", "swap_gave", "swap_got"
_BY_RIVAL = "rivals", "rival_pictures", "calls", "accepts", "rival_progress", "revealed"


def decode(observation: NDArray[np.float32]) -> View:
    """The layout's fields, with those by motif in index order and those by rival cut to N - 1."""
    view = LAYOUT.view(observation)
    if sorted(view.motif_order) != list(range(NUM_MOTIFS)):
        raise ValueError("this is no observation as the game gave it; has it been normalised?")
    ranks = [view.motif_order.index(motif) for motif in range(NUM_MOTIFS)]
    for name in _BY_MOTIF:
        view[name] = [view[name][rank] for rank in ranks]
    starts = range(0, len(view.revealed), NUM_MOTIFS)
    view["revealed"] = [[view.revealed[start + rank] for rank in ranks] for start in starts]
    for name in _BY_RIVAL:
        view[name] = view[name][: view.num_players - 1]
    del view["sand"]  # a share, and no integer
    return view


def offer_action(observation: Any, cards: Iterable[int | str]) -> int:
    """Find the action of Kaos or Super Kaos that offers the given cards.

    Args:
        observation: The seat's observation, as the Dict, the Box or `decode`'s view.
        cards: The motif of each card to offer, as its index or its name. Or a mapping from those
            to counts, or a text such as `2 teddy and 1 glass`. The hand must hold them.
    """
    view = observation if isinstance(observation, View) else decode(LAYOUT.checked(observation))
    if not isinstance(cards, Iterable):
        raise ValueError(f"cards is {brief(cards)}; give a list of motif indices or names")
    if isinstance(cards, str):
        cards = dict(enumerate(parse_cards(cards, is_offer=True)))
    if isinstance(cards, Mapping):
        counts = {m: whole_number("a count", n, 0, terms.HAND_SIZE) for m, n in cards.items()}
        cards = [motif for motif, count in counts.items() for _ in range(count)]
    offered = list(map(parse_motif, cards))
    action = 0
    for motif in set(offered):
        count, held, name = offered.count(motif), view.hand[motif], terms.MOTIFS[motif]
        if count > held:
            raise ValueError(
                f"the offer has {count} of motif {motif} ({name}), but the hand holds {held}"
            )
        action |= (1 << count) - 1 << view.slot_motifs.index(motif)
    return action
