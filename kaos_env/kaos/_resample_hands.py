"""Sampling of the rivals' hidden hands, swaps and calls, by roughly simulating the round so far.

Seat 0 is the observing seat. The simulation starts from the hands of the last reveal. If those are
unknown or contradict the observation, it starts from a random deal. Seat 0's simulated swaps lead
to the hand that it observes, and end with the last swap that it observes.

In each tick, the rivals pair up and may swap cards that they do not need. They keep their picture
cards, collect bonus sets, and dump those sets late in the round. Some rivals also withhold cards
that other players need. The constants were fitted to games played by the champions and the bots.

A *packed* value is eight small integers in one int64. Cards are passed as a packed count per motif.
A swap's *age* is the number of ticks since it happened.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import NOBODY
from kaos_env._jit import (
    Record,
    entry,
    inline,
    packed,
    random_below,
    shuffled,
    single_entry,
    uniform,
)

from . import _cards as constants
from ._cards import BONUS_SET, HAND_SIZE, slot_motifs, sort_hand
from ._rules import exchange, sample_cards, set_hand

MAX_SIMULATED_TICKS = 16
"""Only this many of the latest ticks are simulated, which bounds the cost for long rounds."""
_P_SWAP = 0.8
"""Probability that two paired rivals try to swap in a tick."""
_MIN_SWAP_SIZE, _MAX_SWAP_SIZE = 2, 4
_DUMP_AT = 6
"""Rivals dump when the ticks left are fewer than this number plus two thirds of `sand_spread`."""
_AT_THE_DEAL = -1
"""A special value of `ticks_ago` in `_take_from_rivals`.

The trade then counts as a change to the starting hands, and is not recorded as a swap.
"""
_P_WITHHOLD = np.array([0, 0, 0.8, 0.8, 0.6, 0.4, 0.2, 0, 0])
"""For each player count, the probability that a rival keeps another player's picture cards."""

WithheldMasks = NDArray[np.int64]
"""A packed mask for each seat. Entry m is 127 if the seat withholds motif m, and 0 if not."""


NOT_THIS_ROUND = packed.MAX_ENTRY
"""The age in `SeenSwaps` of a rival who has not swapped in this round."""


class SeenSwaps(NamedTuple):
    """Each rival's last swap in this round, packed by seat. All zeros mean no knowledge."""

    partners: int
    sizes: int
    """0 for a rival who has no such swap."""
    ages: int


@inline
def sample_hands(
    game: Record, rules: Record, call_sizes: int, withheld: WithheldMasks, seen: SeenSwaps
) -> None:
    """Sample the rivals' hands and last swaps, given seat 0's hand and last swap in `game`.

    `call_sizes` contains the size of each rival's call, packed. A rival with a call did not swap in
    the last tick. `withheld` is a scratch buffer.
    """
    ticks_played = rules.ticks_per_round - game.ticks_left if game.ticks_left > 0 else 0
    hand, revealed = packed.load(game.hands[0]), packed.load(game.revealed_hands[0])
    gave, got = packed.load(game.swap_gave[0]), packed.load(game.swap_got[0])
    age, deck = game.swap_ages[0], game.players * packed.ONES
    # Decide which observed facts the simulation can reproduce: the last swap and the last reveal.
    swap_may_predate_reveal = age == constants.MAX_SWAP_AGE and hand == revealed
    swapped_this_round = gave != 0 and age < ticks_played and not swap_may_predate_reveal
    swap_fits = (
        swapped_this_round and packed.contains(hand, got) and packed.contains(deck, hand + gave)
    )
    hand_before_swap = hand - got + gave if swap_fits else hand
    reveal_fits = revealed != 0 and (
        hand_before_swap == revealed or (swap_fits and age + 1 < ticks_played)
    )

    deck -= hand_before_swap
    for seat in range(1, game.players):
        if reveal_fits:
            set_hand(game, seat, packed.load(game.revealed_hands[seat]))
        else:
            deck -= set_hand(game, seat, sample_cards(game, deck, HAND_SIZE))
        sort_hand(game, seat)
        withheld[seat] = _sample_withheld(game, seat, got * (seat == game.swap_partners[0]))

    ticks_simulated = min(ticks_played, MAX_SIMULATED_TICKS)
    # The simulated ages of seat 0's last swap and of its earlier swaps, or -1 for no swap. All of
    # the earlier swaps are simulated in a single tick.
    last_swap_age = min(age, ticks_simulated - 1) if swap_fits else -1
    earlier_swaps_age = -1
    if reveal_fits and hand_before_swap != revealed:
        earlier_swaps_age = min(
            last_swap_age + 1 + random_below(game, ticks_simulated - 1 - last_swap_age),
            ticks_simulated - 1,
        )
    for ticks_ago in range(ticks_simulated - 1, -1, -1):
        busy = call_sizes if ticks_ago == 0 else 0
        if ticks_ago == earlier_swaps_age:
            unchanged = packed.entrywise_min(hand_before_swap, revealed)
            _take_from_rivals(
                game, 0, hand_before_swap - unchanged, revealed - unchanged, ticks_ago, seen
            )
        if ticks_ago == last_swap_age:
            busy |= single_entry(game.swap_partners[0], 1)
            _swap_with_seat_0(
                game,
                rules,
                withheld,
                ticks_ago + 1 if age + 1 < ticks_played else _AT_THE_DEAL,
                seen,
            )
        busy |= _play_seen_swaps(game, rules, seen, withheld, ticks_ago)
        _simulate_tick(game, rules, busy, withheld, ticks_ago)
    if revealed != 0:
        _invent_older_swaps(game, ticks_played, call_sizes)


@inline
def _sample_withheld(game: Record, seat: int, given_to_seat_0: int) -> int:
    """Sample the motifs that a rival keeps because other players need them. Return a packed mask.

    The mask never includes the rival's picture motif, which `_spare_cards` handles. It also leaves
    out the motifs in `given_to_seat_0`, because the rival was seen to give those away.
    """
    motifs = 0
    for other in range(game.players):
        withholds = uniform(game) < _P_WITHHOLD[game.players]
        motifs |= single_entry(game.pictures[other], withholds)
    motifs &= ~single_entry(game.pictures[seat], 1) & ~packed.at_least(given_to_seat_0, packed.ONES)
    return motifs * packed.MAX_ENTRY


# Seat 0's swaps


@inline
def _swap_with_seat_0(
    game: Record, rules: Record, withheld: WithheldMasks, extra_trade_age: int, seen: SeenSwaps
) -> None:
    """Apply seat 0's last swap to the hand of its partner.

    The partner's simulated hand may lack some of the cards that seat 0 received. The partner first
    gets those cards from the other rivals, and pays with its spare cards where possible. That extra
    trade is recorded with the age `extra_trade_age`, unless that age is `_AT_THE_DEAL`.
    """
    gave, got = packed.load(game.swap_gave[0]), packed.load(game.swap_got[0])
    partner = game.swap_partners[0]
    hand = packed.load(game.hands[partner])
    held = packed.entrywise_min(hand, got)
    rest = hand - held
    spare = packed.entrywise_min(
        rest, _spare_cards(game, rules, partner, False) & ~withheld[partner]
    )
    payment = _sample_preferring(game, spare, rest, packed.total(got - held))
    _take_from_rivals(game, partner, got - held, payment, extra_trade_age, seen)
    packed.store(game.hands[partner], rest - payment + got)
    exchange(game, partner, 0, got, gave)
    game.swap_ages[partner] = game.swap_ages[0]


@inline
def _take_from_rivals(
    game: Record, taker: int, wanted: int, payment: int, ticks_ago: int, seen: SeenSwaps
) -> None:
    """Trade the cards in `payment` for the `wanted` cards, on behalf of the seat `taker`.

    The cards come one at a time from the rivals of seat 0, and from the same rival for as long as
    possible. A rival gives up a picture card only if that motif is the picture motif of every rival
    who could supply it. Only the givers' hands are updated, not the taker's.

    The rivals who may have traded with the taker at that time are asked first. Those who have not
    swapped in this round are asked last.
    """
    giver = has_swapped = is_likely = 0
    for seat in range(1, game.players):
        age, is_seen = entry(seen.ages, seat), entry(seen.sizes, seat) > 0
        fits = not is_seen or age < ticks_ago or entry(seen.partners, seat) == taker
        has_swapped |= single_entry(seat, packed.MAX_ENTRY * (age != NOT_THIS_ROUND))
        is_likely |= single_entry(seat, packed.MAX_ENTRY * fits)
    while wanted:
        card, paid = sample_cards(game, wanted, 1), sample_cards(game, payment, 1)
        motif, supply, picture_supply = packed.lowest_bit(card) >> 3, 0, 0
        for seat in range(1, game.players):
            held = single_entry(seat, game.hands[seat, motif] * (seat != taker))
            supply += held
            picture_supply += held * (game.pictures[seat] == motif)
        if supply & has_swapped:
            supply, picture_supply = supply & has_swapped, picture_supply & has_swapped
        if supply != picture_supply:
            supply -= picture_supply
        supply = supply & is_likely or supply
        if entry(supply, giver) == 0:
            giver = packed.entry_containing(supply, random_below(game, packed.total(supply)))
        packed.store(game.hands[giver], packed.load(game.hands[giver]) - card + paid)
        sort_hand(game, giver)
        if ticks_ago != _AT_THE_DEAL:
            _add_to_last_swap(game, giver, taker, card, paid, ticks_ago)
        wanted, payment = wanted - card, payment - paid


@inline
def _add_to_last_swap(
    game: Record, seat: int, partner: int, gave: int, got: int, ticks_ago: int
) -> None:
    """Record a trade as a seat's last swap.

    If the stored swap has the same partner and age, the trade is added to it, provided that the
    seat still has all the cards that it received. In any other case, the trade replaces it.
    """
    if game.swap_partners[seat] == partner and game.swap_ages[seat] == ticks_ago:
        earlier = packed.load(game.swap_got[seat])
        if packed.contains(packed.load(game.hands[seat]), earlier + got):
            gave, got = gave + packed.load(game.swap_gave[seat]), got + earlier
    game.swap_partners[seat], game.swap_ages[seat] = partner, ticks_ago
    packed.store(game.swap_gave[seat], gave)
    packed.store(game.swap_got[seat], got)


# The rivals' swaps and calls


@inline
def _play_seen_swaps(
    game: Record, rules: Record, seen: SeenSwaps, withheld: WithheldMasks, ticks_ago: int
) -> int:
    """Play the observed swaps between two rivals in one tick.

    Returns a packed flag for each rival who is known to have made no other swap in that tick.
    """
    paired = idle = 0
    for seat in range(1, game.players):
        size, partner, age = (
            entry(seen.sizes, seat),
            entry(seen.partners, seat),
            entry(seen.ages, seat),
        )
        idle |= single_entry(seat, age > ticks_ago)
        if size and age == ticks_ago and not entry(paired, seat):
            paired |= single_entry(seat, 1) | single_entry(partner, 1)
            if partner:
                _simulate_swap(game, rules, seat, partner, withheld, ticks_ago, size)
    return paired | idle


@inline
def _simulate_tick(
    game: Record, rules: Record, busy: int, withheld: WithheldMasks, ticks_ago: int
) -> None:
    """Simulate one tick of swaps among the rivals.

    `busy` has a packed entry for each seat. A rival with a non-zero entry does not take part.
    """
    queue, waiting = shuffled(game, game.players - 1) + packed.ONES, 0
    for index in range(game.players - 1):
        seat = entry(queue, index)
        if entry(busy, seat) == 0:
            if waiting and uniform(game) < _P_SWAP:
                _simulate_swap(game, rules, seat, waiting, withheld, ticks_ago, 0)
            waiting = 0 if waiting else seat


@inline
def _simulate_swap(
    game: Record,
    rules: Record,
    seat: int,
    other: int,
    withheld: WithheldMasks,
    ticks_ago: int,
    size: int,
) -> None:
    """Simulate a swap of spare cards between two rivals, if both have any.

    `size` is the number of cards, or 0 if it is unknown. A rival with too few spare cards for a
    known size gives other cards too.

    Late in a Super Kaos round, the rivals dump: if a rival's spare cards include a bonus set, it
    gives away a card of that set first.
    """
    dumping = (
        rules.bonus_rules and game.ticks_left + ticks_ago < _DUMP_AT + 2 * rules.sand_spread // 3
    )
    seat_cards = _spare_cards(game, rules, seat, dumping) & ~withheld[seat]
    other_cards = _spare_cards(game, rules, other, dumping) & ~withheld[other]
    if size:
        count = size
        seat_cards = _at_least_cards(game, seat, seat_cards, size)
        other_cards = _at_least_cards(game, other, other_cards, size)
    else:
        count = _MIN_SWAP_SIZE + random_below(game, _MAX_SWAP_SIZE - _MIN_SWAP_SIZE + 1)
        count = min(count, packed.total(seat_cards), packed.total(other_cards))
    if count:
        seat_cards = _sample_preferring(
            game, dumping * packed.at_least(seat_cards, BONUS_SET * packed.ONES), seat_cards, count
        )
        other_cards = _sample_preferring(
            game,
            dumping * packed.at_least(other_cards, BONUS_SET * packed.ONES),
            other_cards,
            count,
        )
        exchange(game, seat, other, seat_cards, other_cards)
        exchange(game, other, seat, other_cards, seat_cards)
        game.swap_ages[seat] = game.swap_ages[other] = ticks_ago


@inline
def _at_least_cards(game: Record, seat: int, cards: int, count: int) -> int:
    """Add cards of a rival's hand to `cards` until there are `count`. Picture cards come last."""
    rest = packed.load(game.hands[seat]) - cards
    others = rest & ~single_entry(game.pictures[seat], packed.MAX_ENTRY)
    return cards + _sample_preferring(game, others, rest, max(count - packed.total(cards), 0))


@inline
def _spare_cards(game: Record, rules: Record, seat: int, dumping: bool) -> int:
    """Return the cards that a rival is willing to give away.

    In Kaos, the rival keeps all of its picture cards.

    In Super Kaos, it keeps up to five picture cards. If it has at least `bonus_from` picture cards,
    it also keeps a bonus set, or a pair that could become one. If `dumping` is False,
    `bonus_from - 1` picture cards are enough for that.
    """
    hand, picture = int(packed.load(game.hands[seat])), game.pictures[seat]
    picture_cards, set_motif = entry(hand, picture), entry(game.motif_orders[seat], 1)
    if not rules.bonus_rules:
        return hand - single_entry(picture, picture_cards)
    if picture_cards + (not dumping) >= rules.bonus_from and entry(hand, set_motif) > 1:
        hand -= single_entry(set_motif, min(entry(hand, set_motif), BONUS_SET))
    return hand - single_entry(picture, min(picture_cards, constants.MAX_PICTURE_CARDS))


@inline
def _sample_preferring(game: Record, preferred: int, cards: int, count: int) -> int:
    """Sample `count` of the `cards`, taking the `preferred` cards before any others."""
    picked = sample_cards(game, preferred, min(count, packed.total(preferred)))
    return picked + sample_cards(game, cards - picked, count - packed.total(picked))


@inline
def _invent_older_swaps(game: Record, ticks_played: int, call_sizes: int) -> None:
    """Give each rival that has no simulated swap a made-up one from before the last reveal.

    With two players, the rival gets the swap that seat 0 observed, or none if that does not fit.
    """
    rivals = game.players - 1
    for seat in range(1, game.players):
        if game.swap_partners[seat] != NOBODY:
            continue
        # Date the swap 0 to 3 ticks before the last reveal. A rival with a call did not swap in
        # the last tick, so its swap is at least 1 tick old.
        age = min(
            max(ticks_played, min(entry(call_sizes, seat), 1)) + random_below(game, 4),
            constants.MAX_SWAP_AGE,
        )
        # For seat 0's last partner, use the swap that seat 0 observed, if it fits.
        has_seat_0_cards = packed.contains(
            packed.load(game.hands[seat]), packed.load(game.swap_gave[0])
        )
        no_later_swap = age >= game.swap_ages[0] or rivals == 1
        if seat == game.swap_partners[0] and no_later_swap and has_seat_0_cards:
            partner, age = 0, game.swap_ages[0]
            gave, got = packed.load(game.swap_got[0]), packed.load(game.swap_gave[0])
        elif rivals > 1:
            partner = 1 + (seat + random_below(game, rivals - 1)) % rivals
            gave = sample_cards(game, packed.load(game.revealed_hands[partner]), _MIN_SWAP_SIZE)
            got = sample_cards(game, packed.load(game.revealed_hands[seat]), _MIN_SWAP_SIZE)
        else:
            continue
        game.swap_partners[seat], game.swap_ages[seat] = partner, age
        packed.store(game.swap_gave[seat], gave)
        packed.store(game.swap_got[seat], got)


@inline
def sample_call(game: Record, rules: Record, seat: int, count: int) -> int:
    """Sample an offer of `count` cards for a rival, preferring its spare cards."""
    cards = _sample_preferring(
        game, _spare_cards(game, rules, seat, False), packed.load(game.hands[seat]), count
    )
    motifs, offer = slot_motifs(game, seat), 0
    for slot in range(HAND_SIZE):
        taken = entry(cards, entry(motifs, slot)) > 0
        cards -= single_entry(entry(motifs, slot), taken)
        offer |= taken << slot
    return offer
