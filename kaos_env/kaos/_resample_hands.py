"""Draws the rivals' hands, swaps and calls, by playing the round so far once more, roughly.

The cards start where the last reveal showed them, or evenly dealt. Seat 0 makes the swaps that
lead to its hand, the last one as it remembers it. In each tick the rivals pair up and may swap
spare cards. They keep their picture cards, build sets and dump them late, and some withhold what
others want. The numbers below were fitted to games of the champions and the bots.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import NOBODY
from kaos_env._jit import Record, below, entry, inline, only, packed, shuffled, uniform

from . import _cards as terms
from ._cards import BONUS_SET, HAND_SIZE, slot_motifs, sort_hand
from ._rules import draw_cards, exchange, set_hand

MAX_TICKS_PLAYED = 16
"""A longer past is played as its last ticks alone, so that the time does not grow with it."""
_P_SWAP = 0.8
_FEWEST_SWAPPED, _MOST_SWAPPED = 2, 4
_DUMP_AT = 6
_AT_THE_DEAL = -1
_P_WITHHOLD = np.array([0, 0, 0.8, 0.8, 0.6, 0.4, 0.2, 0, 0])
"""By player count: the probability that a rival gives away none of another's picture motif."""

Masks = NDArray[np.int64]
"""By seat: a word whose entry is all ones for the motifs that it withholds."""


@inline
def draw_hands(game: Record, rules: Record, calls: int, withheld: Masks) -> None:
    """`calls` has the rivals' counts, packed: a caller did not swap in the last tick."""
    ticks = rules.ticks_per_round - game.ticks_left if game.ticks_left > 0 else 0
    hand, shown = packed.load(game.hands[0]), packed.load(game.revealed_hands[0])
    gave, got = packed.load(game.swap_gave[0]), packed.load(game.swap_got[0])
    age, deck = game.swap_ages[0], game.players * packed.ONES
    may_be_older = age == terms.OLDEST_SWAP and hand == shown
    swapped = gave != 0 and age < ticks and not may_be_older
    swap_fits = swapped and packed.contains(hand, got) and packed.contains(deck, hand + gave)
    before = hand - got + gave if swap_fits else hand
    reveal_fits = shown != 0 and (before == shown or (swap_fits and age + 1 < ticks))

    deck -= before
    for seat in range(1, game.players):
        if reveal_fits:
            set_hand(game, seat, packed.load(game.revealed_hands[seat]))
        else:
            deck -= set_hand(game, seat, draw_cards(game, deck, HAND_SIZE))
        sort_hand(game, seat)
        withheld[seat] = _draw_withheld(game, seat, got * (seat == game.swap_partners[0]))

    played = min(ticks, MAX_TICKS_PLAYED)
    last_swap = min(age, played - 1) if swap_fits else -1  # in ticks ago, as the next
    earlier_swaps = -1
    if reveal_fits and before != shown:
        earlier_swaps = min(last_swap + 1 + below(game, played - 1 - last_swap), played - 1)
    for ago in range(played - 1, -1, -1):
        busy = calls if ago == 0 else 0
        if ago == earlier_swaps:
            kept = packed.least(before, shown)
            _take_from_rivals(game, 0, before - kept, shown - kept, ago)
        if ago == last_swap:
            busy |= only(game.swap_partners[0], 1)
            _swap_with_seat_0(game, rules, withheld, ago + 1 if age + 1 < ticks else _AT_THE_DEAL)
        _trade(game, rules, busy, withheld, ago)
    if shown != 0:
        _make_up_older_swaps(game, ticks, calls)


@inline
def _draw_withheld(game: Record, seat: int, handed_over: int) -> int:
    motifs = 0
    for other in range(game.players):
        withholds = uniform(game) < _P_WITHHOLD[game.players]
        motifs |= only(game.pictures[other], withholds)
    motifs &= ~only(game.pictures[seat], 1) & ~packed.at_least(handed_over, packed.ONES)
    return motifs * packed.MAX_IN_AN_ENTRY


# Seat 0's swaps


@inline
def _swap_with_seat_0(game: Record, rules: Record, withheld: Masks, fetched_ago: int) -> None:
    """Play the partner's side of seat 0's last swap.

    What it handed over and does not hold takes the place of cards that it would have offered.
    """
    gave, got = packed.load(game.swap_gave[0]), packed.load(game.swap_got[0])
    partner = game.swap_partners[0]
    hand = packed.load(game.hands[partner])
    held = packed.least(hand, got)
    rest = hand - held
    spare = packed.least(rest, _spare(game, rules, partner, False) & ~withheld[partner])
    price = _pick(game, spare, rest, packed.total(got - held))
    _take_from_rivals(game, partner, got - held, price, fetched_ago)
    packed.store(game.hands[partner], rest - price + got)
    exchange(game, partner, 0, got, gave)
    game.swap_ages[partner] = game.swap_ages[0]


@inline
def _take_from_rivals(game: Record, taker: int, wanted: int, price: int, ago: int) -> None:
    """Take cards from the other rivals, each for a card of the price. The taker is not changed.

    Picture cards are the last to be taken, and one rival gives for as long as it can.
    """
    giver = 0
    while wanted:
        card, paid = draw_cards(game, wanted, 1), draw_cards(game, price, 1)
        motif, holders, collectors = packed.lowest_bit(card) >> 3, 0, 0
        for seat in range(1, game.players):
            held = only(seat, game.hands[seat, motif] * (seat != taker))
            holders += held
            collectors += held * (game.pictures[seat] == motif)
        if holders != collectors:
            holders -= collectors
        if entry(holders, giver) == 0:
            giver = packed.entry_at(holders, below(game, packed.total(holders)))
        packed.store(game.hands[giver], packed.load(game.hands[giver]) - card + paid)
        sort_hand(game, giver)
        if ago != _AT_THE_DEAL:
            _add_to_last_swap(game, giver, taker, card, paid, ago)
        wanted, price = wanted - card, price - paid


@inline
def _add_to_last_swap(game: Record, seat: int, partner: int, gave: int, got: int, ago: int) -> None:
    """Begin a new last swap for a seat, or go on with the one that `_take_from_rivals` began."""
    if game.swap_partners[seat] == partner and game.swap_ages[seat] == ago:
        earlier = packed.load(game.swap_got[seat])
        if packed.contains(packed.load(game.hands[seat]), earlier + got):
            gave, got = gave + packed.load(game.swap_gave[seat]), got + earlier
    game.swap_partners[seat], game.swap_ages[seat] = partner, ago
    packed.store(game.swap_gave[seat], gave)
    packed.store(game.swap_got[seat], got)


# The rivals' swaps and calls


@inline
def _trade(game: Record, rules: Record, busy: int, withheld: Masks, ago: int) -> None:
    """One tick among the rivals whose entry in `busy` is 0."""
    queue, waiting = shuffled(game, game.players - 1) + packed.ONES, 0
    for place in range(game.players - 1):
        seat = entry(queue, place)
        if entry(busy, seat) == 0:
            if waiting and uniform(game) < _P_SWAP:
                _swap(game, rules, seat, waiting, withheld, ago)
            waiting = 0 if waiting else seat


@inline
def _swap(game: Record, rules: Record, seat: int, other: int, withheld: Masks, ago: int) -> None:
    dumps = rules.bonus_rules and game.ticks_left + ago < _DUMP_AT + 2 * rules.sand_spread // 3
    mine = _spare(game, rules, seat, dumps) & ~withheld[seat]
    theirs = _spare(game, rules, other, dumps) & ~withheld[other]
    count = _FEWEST_SWAPPED + below(game, _MOST_SWAPPED - _FEWEST_SWAPPED + 1)
    count = min(count, packed.total(mine), packed.total(theirs))
    if count:
        mine = _pick(game, dumps * packed.at_least(mine, BONUS_SET * packed.ONES), mine, count)
        theirs = _pick(
            game, dumps * packed.at_least(theirs, BONUS_SET * packed.ONES), theirs, count
        )
        exchange(game, seat, other, mine, theirs)
        exchange(game, other, seat, theirs, mine)
        game.swap_ages[seat] = game.swap_ages[other] = ago


@inline
def _spare(game: Record, rules: Record, seat: int, dumps: bool) -> int:
    """A hand without its picture cards, and without a pair or a set where a bonus is near."""
    hand, picture = int(packed.load(game.hands[seat])), game.pictures[seat]
    held, other = entry(hand, picture), entry(game.motif_orders[seat], 1)
    if not rules.bonus_rules:
        return hand - only(picture, held)
    if held + (not dumps) >= rules.bonus_from and entry(hand, other) > 1:
        hand -= only(other, min(entry(hand, other), BONUS_SET))
    return hand - only(picture, min(held, terms.MAX_PICTURE_CARDS))


@inline
def _pick(game: Record, first: int, cards: int, count: int) -> int:
    """Draw so many of the cards, and those in `first` before any others."""
    picked = draw_cards(game, first, min(count, packed.total(first)))
    return picked + draw_cards(game, cards - picked, count - packed.total(picked))


@inline
def _make_up_older_swaps(game: Record, ticks: int, calls: int) -> None:
    """Give a last swap from before the reveal to each rival who has made none since."""
    rivals = game.players - 1
    for seat in range(1, game.players):
        if game.swap_partners[seat] != NOBODY:
            continue
        age = min(max(ticks, min(entry(calls, seat), 1)) + below(game, 4), terms.OLDEST_SWAP)
        holds_them = packed.contains(packed.load(game.hands[seat]), packed.load(game.swap_gave[0]))
        is_latest = age >= game.swap_ages[0] or rivals == 1
        if seat == game.swap_partners[0] and is_latest and holds_them:
            partner, age = 0, game.swap_ages[0]
            gave, got = packed.load(game.swap_got[0]), packed.load(game.swap_gave[0])
        elif rivals > 1:
            partner = 1 + (seat + below(game, rivals - 1)) % rivals
            gave = draw_cards(game, packed.load(game.revealed_hands[partner]), _FEWEST_SWAPPED)
            got = draw_cards(game, packed.load(game.revealed_hands[seat]), _FEWEST_SWAPPED)
        else:
            continue
        game.swap_partners[seat], game.swap_ages[seat] = partner, age
        packed.store(game.swap_gave[seat], gave)
        packed.store(game.swap_got[seat], got)


@inline
def draw_call(game: Record, rules: Record, seat: int, count: int) -> int:
    """An offer of so many cards, spare ones first."""
    cards = _pick(game, _spare(game, rules, seat, False), packed.load(game.hands[seat]), count)
    motifs, offer = slot_motifs(game, seat), 0
    for slot in range(HAND_SIZE):
        taken = entry(cards, entry(motifs, slot)) > 0
        cards -= only(entry(motifs, slot), taken)
        offer |= taken << slot
    return offer
