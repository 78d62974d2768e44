"""Draws the rivals' hands, swaps and calls, by playing the round so far once more, roughly.

The cards start where the last reveal showed them, or evenly dealt. Seat 0 makes the swaps that
lead to its hand, the last one as it remembers it. In each tick the rivals may pair up and swap
spare cards: they keep their picture cards, build sets, and tend to withhold what others want.
"""

from kaos_env._core import NOBODY
from kaos_env._jit import Record, below, entry, inline, only, packed, shuffled, uniform

from . import _cards as terms
from ._cards import HAND_SIZE, slot_motifs, sort_hand
from ._rules import draw_cards, exchange, set_hand

MAX_TICKS_PLAYED = 16
"""A longer past is played as its last ticks alone, so that the time does not grow with it."""


@inline
def T(rules: Record, i: int) -> int:
    return rules.board[63, 1000 + i]


@inline
def draw_hands(game: Record, rules: Record, calls: int) -> None:
    """`calls` has the counts that the rivals call, packed. A caller did not swap in the last tick."""
    ticks = rules.ticks_per_round - game.ticks_left if game.ticks_left > 0 else 0
    hand, shown = packed.load(game.hands[0]), packed.load(game.revealed_hands[0])
    gave, got, age = packed.load(game.swap_gave[0]), packed.load(game.swap_got[0]), game.swap_ages[0]
    deck = game.players * packed.ONES
    swapped = gave != 0 and age < ticks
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

    played = min(ticks, MAX_TICKS_PLAYED)
    last_swap = min(age, played - 1) if swap_fits else -1
    earlier_swaps = -1
    if reveal_fits and before != shown:
        earlier_swaps = min(last_swap + 1 + below(game, played - 1 - last_swap), played - 1)
    for ago in range(played - 1, -1, -1):
        busy = calls if ago == 0 else 0
        if ago == earlier_swaps:
            kept = packed.least(before, shown)
            _take_from_rivals(game, 0, before - kept, shown - kept)
        if ago == last_swap:
            busy |= only(game.swap_partners[0], 1)
            _swap_with_seat(game, gave, got)
        _trade(game, rules, busy, ago)
    if shown != 0:
        _make_up_older_swaps(game, ticks)


@inline
def _swap_with_seat(game: Record, gave: int, got: int) -> None:
    """Have the partner hold what it handed over, and play its side of seat 0's last swap."""
    partner = game.swap_partners[0]
    hand = packed.load(game.hands[partner])
    held = packed.least(hand, got)
    price = _some_cards(game, hand - held, only(game.pictures[partner], 0xFF), packed.total(got - held))
    _take_from_rivals(game, partner, got - held, price)
    packed.store(game.hands[partner], hand + got - held - price)
    exchange(game, partner, 0, got, gave)
    game.swap_ages[partner] = game.swap_ages[0]


@inline
def _take_from_rivals(game: Record, taker: int, wanted: int, price: int) -> None:
    """Take cards from the other rivals, each for a card of the price. The taker's hand is left."""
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
        wanted, price = wanted - card, price - paid


@inline
def _trade(game: Record, rules: Record, busy: int, ago: int) -> None:
    """One tick among the rivals whose entry in `busy` is 0."""
    queue, waiting = shuffled(game, game.players - 1) + packed.ONES, 0
    for place in range(game.players - 1):
        seat = entry(queue, place)
        if entry(busy, seat):
            continue
        if waiting == 0:
            waiting = seat
            continue
        if 100 * uniform(game) < T(rules, 1 if ago == 0 else 0):
            mine, theirs = _spare(game, rules, seat), _spare(game, rules, waiting)
            count = T(rules, 2) + below(game, T(rules, 3))
            count = min(count, packed.total(mine), packed.total(theirs))
            if count:
                wanted = _wanted(game)
                mine = _some_cards(game, mine, wanted * (100 * uniform(game) < T(rules, 4)), count)
                theirs = _some_cards(game, theirs, wanted * (100 * uniform(game) < T(rules, 4)), count)
                exchange(game, seat, waiting, mine, theirs)
                exchange(game, waiting, seat, theirs, mine)
                game.swap_ages[seat] = game.swap_ages[waiting] = ago
        waiting = 0


@inline
def _wanted(game: Record) -> int:
    wanted = 0
    for seat in range(game.players):
        wanted |= only(game.pictures[seat], 0x7F)
    return wanted


@inline
def _spare(game: Record, rules: Record, seat: int) -> int:
    """A hand without its picture cards, and without its largest group where a set is in reach."""
    hand, picture = packed.load(game.hands[seat]), game.pictures[seat]
    held, other = entry(hand, picture), entry(game.motif_orders[seat], 1)
    if not rules.bonus_rules:
        return hand - only(picture, held)
    if held >= rules.bonus_from - T(rules, 5) and entry(hand, other) >= T(rules, 6):
        hand -= only(other, min(entry(hand, other), terms.BONUS_SET))
    return hand - only(picture, min(held, terms.MAX_PICTURE_CARDS))


@inline
def _some_cards(game: Record, cards: int, dear: int, count: int) -> int:
    """Draw from the cards, and from those in the mask `dear` only when there are no others."""
    cheap = cards & ~dear
    missing = count - packed.total(cheap)
    if missing < 0:
        return draw_cards(game, cheap, count)
    return cheap + draw_cards(game, cards - cheap, missing)


@inline
def _make_up_older_swaps(game: Record, ticks: int) -> None:
    """Give a last swap from before the reveal to each rival who has made none since."""
    for seat in range(1, game.players):
        if game.swap_partners[seat] != NOBODY:
            continue
        age = min(ticks + below(game, 4), terms.OLDEST_SWAP)
        if seat == game.swap_partners[0] and (age >= game.swap_ages[0] or game.players == 2):
            partner, age = 0, game.swap_ages[0]
            gave, got = packed.load(game.swap_got[0]), packed.load(game.swap_gave[0])
        elif game.players > 2:
            partner, count = 1 + (seat + below(game, game.players - 2)) % (game.players - 1), 1 + below(game, 3)
            gave = draw_cards(game, packed.load(game.revealed_hands[partner]), count)
            got = draw_cards(game, packed.load(game.revealed_hands[seat]), count)
        else:
            continue
        game.swap_partners[seat], game.swap_ages[seat] = partner, age
        packed.store(game.swap_gave[seat], gave)
        packed.store(game.swap_got[seat], got)


@inline
def draw_call(game: Record, rules: Record, seat: int, count: int) -> int:
    """An offer of so many cards, spare ones first."""
    spare = _spare(game, rules, seat)
    cards = draw_cards(game, spare, min(count, packed.total(spare)))
    cards += draw_cards(game, packed.load(game.hands[seat]) - cards, count - packed.total(cards))
    motifs, offer = slot_motifs(game, seat), 0
    for slot in range(HAND_SIZE):
        taken = entry(cards, entry(motifs, slot)) > 0
        cards -= only(entry(motifs, slot), taken)
        offer |= taken << slot
    return offer
