"""The rules of Kaos and Super Kaos, on one game's record."""

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import NOBODY, engine
from kaos_env._jit import Record, below, entry, inline, only, packed, shuffled

from . import _cards as terms
from ._cards import Score, called_cards, score_hand, sort_hand

Rules = NDArray[np.void]


@inline
def rival(game: Record, seat: int, k: int) -> int:
    other = seat + k
    return int(other - game.players if other >= game.players else other)


# The start of a game and of a round


@inline
def deal(game: Record, all_rules: Rules) -> None:
    rules: Record = all_rules[0]
    deck = packed.ONES * game.players
    for seat in range(game.players):
        deck -= deal_hand(game, seat, deck)
        game.lanes[seat] = free_lane(game, seat, rules.num_lanes)
    game.first_mover = below(game, game.players)
    start_round(game, rules)
    update_derived(game, rules)


@inline
def deal_hand(game: Record, seat: int, deck: int) -> int:
    """Give a seat a new hand, which was never shown, and return it."""
    game.revealed_pictures[seat] = NOBODY
    packed.store(game.revealed_hands[seat], 0)
    return set_hand(game, seat, draw_cards(game, deck, terms.HAND_SIZE))


@inline
def set_hand(game: Record, seat: int, hand: int) -> int:
    """Give a seat a hand that no swap led to, and return it."""
    packed.store(game.hands[seat], hand)
    game.swap_partners[seat] = NOBODY
    game.swap_ages[seat] = 0
    packed.store(game.swap_gave[seat], 0)
    packed.store(game.swap_got[seat], 0)
    return hand


@inline
def draw_cards(game: Record, deck: int, count: int) -> int:
    """Some of a deck's cards, at random. Both are packed counts by motif."""
    left, size = deck, packed.total(deck)
    for drawn in range(count):
        left -= only(packed.entry_at(left, below(game, size - drawn)), 1)
    return deck - left


@inline
def free_lane(game: Record, seat: int, num_lanes: int) -> int:
    while True:
        lane, taken = below(game, num_lanes), False
        for earlier in range(seat):
            taken |= game.lanes[earlier] == lane
        if not taken:
            return lane


@inline
def start_round(game: Record, rules: Record) -> None:
    game.ticks_left = rules.ticks_per_round
    game.chooser = NOBODY
    for seat in range(game.players):
        set_call(game, seat, 0)
        packed.store(game.accepts[seat], packed.ONES)


@inline
def motif_at(game: Record, rules: Record, seat: int, progress: int) -> int:
    return int(rules.board[game.lanes[seat], min(progress, rules.home - progress)])


@inline
def update_derived(game: Record, rules: Record) -> None:
    """Work out each seat's picture motif, slots and squares ahead, after pawns have moved."""
    for seat in range(game.players):
        progress = game.progress[seat]
        if game.ticks_left > 0:
            game.pictures[seat] = motif_at(game, rules, seat, progress)
        else:
            game.pictures[seat] = game.revealed_pictures[seat]
        sort_hand(game, seat)
        ahead, steps_to = packed.NOWHERE * packed.ONES, 0
        for steps in range(min(terms.SQUARES_IN_VIEW, rules.home - progress), 0, -1):
            motif = motif_at(game, rules, seat, progress + steps)
            ahead = ahead << 8 | motif
            steps_to = steps_to & ~only(motif, 0xFF) | only(motif, steps)
        game.motifs_ahead[seat] = ahead
        game.steps_to_motif[seat] = steps_to


# A step


@inline
def resolve(game: Record, seat: int, action: int) -> int:
    if game.ticks_left > 0:
        if action < terms.NUM_OFFERS:
            return int(terms.SHOWN_TWIN[game.shapes[seat] & 0xFF, action & 0xFF])
        accepts = action < terms.ACCEPT_ONLY + game.players
        return action if accepts or 0 < action - terms.SWITCH < game.players else ~0
    if seat == game.chooser:
        return action if 0 <= action - terms.TAKE_BONUS < game.players else ~terms.TAKE_BONUS
    return 0 if action == 0 else ~0


@inline
def play(game: Record, all_rules: Rules) -> None:
    rules: Record = all_rules[0]
    if game.ticks_left > 0:
        trade(game)
        if not sand_runs_out(game, rules):
            return
        reveal(game)
        turn = 0
    else:
        turn = rival(game, game.chooser, game.players - game.first_mover) + 1
        use_bonus(game, rules, game.chooser)
    move_until_a_choice(game, rules, turn)
    update_derived(game, rules)


@inline
def clear_events(game: Record) -> None:
    game.event_queue[:] = game.event_partner[:] = game.event_pushed[:] = NOBODY
    game.event_swapped[:] = game.event_steps[:] = 0
    game.event_moved[:] = game.event_bonus[:] = game.event_penalty[:] = False


@inline
def potential(game: Record, all_rules: Rules, seat: int) -> float:
    """For reward shaping: the picture cards, plus those towards a bonus set in any hand."""
    rules: Record = all_rules[0]
    towards_a_set = min(most_alike(game, seat), terms.BONUS_SET) * rules.bonus_rules
    return float(score(game, rules, seat).cards + towards_a_set)


# Trading


@inline
def trade(game: Record) -> None:
    """One tick: everyone acts, and then the offers are matched in a random order."""
    for seat in engine.seats(game):
        action = game.event_action[seat]
        if action < terms.NUM_OFFERS:
            set_call(game, seat, action)
        else:
            choose_partners(game, seat, action)
        has_swapped = game.swap_partners[seat] != NOBODY
        game.swap_ages[seat] = min(game.swap_ages[seat] + has_swapped, terms.OLDEST_SWAP)
    queue = shuffled(game, game.players)
    packed.store(game.event_queue, queue)
    pairs = match_offers(game, queue)
    while pairs:
        swap(game, entry(pairs, 0), entry(pairs, 1))
        pairs >>= 16


@inline
def sand_runs_out(game: Record, rules: Record) -> bool:
    """Count a tick. An early end is drawn only now, so no position can hold it."""
    game.ticks_left -= 1
    if 0 < game.ticks_left <= rules.sand_spread and below(game, game.ticks_left + 1) == 0:
        game.ticks_left = 0
    return bool(game.ticks_left == 0)


@inline
def match_offers(game: Record, queue: int) -> int:
    """Pair each caller with the first later one of the same count, if both accept each other.

    Returns the seats of the pairs, packed.
    """
    callers = pairs = 0  # for each count, a byte with a bit for each place that calls it
    for place in engine.seats(game):
        size = game.call_sizes[entry(queue, place)]
        callers |= only(size - 1 & 7, (size > 0) << place)
    while packed.without_lowest_bit(callers):  # different counts never meet, so each goes by itself
        count, place = divmod(packed.lowest_bit(callers), 8)
        callers = packed.without_lowest_bit(callers)
        seat, later = entry(queue, place), entry(callers, count)
        while later:
            other = entry(queue, packed.lowest_bit(later))
            if game.accepts[seat, other] & game.accepts[other, seat]:
                pairs = pairs << 16 | seat << 8 | other
                callers ^= only(count, later & -later)
                break
            later &= later - 1
    return pairs


@inline
def set_call(game: Record, seat: int, offer: int) -> None:
    game.calls[seat] = offer
    game.call_sizes[seat] = terms.OFFER_SIZES[offer & 0xFF]


@inline
def choose_partners(game: Record, seat: int, action: int) -> None:
    if action == terms.ACCEPT_ALL:
        packed.store(game.accepts[seat], packed.ONES)
    elif action <= terms.SWITCH:
        partner = rival(game, seat, action - terms.ACCEPT_ONLY)
        packed.store(game.accepts[seat], only(seat, 1) | only(partner, 1))
    else:
        game.accepts[seat, rival(game, seat, action - terms.SWITCH)] ^= 1


@inline
def swap(game: Record, seat: int, other: int) -> None:
    mine, theirs = called_cards(game, seat), called_cards(game, other)
    exchange(game, seat, other, mine, theirs)
    exchange(game, other, seat, theirs, mine)


@inline
def exchange(game: Record, seat: int, partner: int, gave: int, got: int) -> None:
    packed.store(game.hands[seat], packed.load(game.hands[seat]) - gave + got)
    sort_hand(game, seat)
    packed.store(game.swap_gave[seat], gave)
    packed.store(game.swap_got[seat], got)
    game.swap_partners[seat] = game.event_partner[seat] = partner
    game.swap_ages[seat] = 0
    game.event_swapped[seat] = game.call_sizes[seat]
    set_call(game, seat, 0)


# The reveal and the moves


@inline
def reveal(game: Record) -> None:
    for seat in range(game.players):
        packed.store(game.revealed_hands[seat], packed.load(game.hands[seat]))
        game.revealed_pictures[seat] = game.pictures[seat]


@inline
def score(game: Record, rules: Record, seat: int) -> Score:
    held = entry(packed.load(game.hands[seat]), game.pictures[seat])
    return score_hand(held, most_alike(game, seat), rules)


@inline
def most_alike(game: Record, seat: int) -> int:
    """The most cards held of one motif, the picture motif aside."""
    others = packed.load(game.hands[seat]) & ~only(game.pictures[seat], 0xFF)
    return entry(packed.sort(others), 0)


@inline
def move_until_a_choice(game: Record, rules: Record, turn: int) -> None:
    """Make the moves from the given turn on, up to a bonus choice, a win or the next round."""
    game.chooser = NOBODY
    while turn < game.players and game.winner == NOBODY:
        seat = rival(game, game.first_mover, turn)
        hand = score(game, rules, seat)
        if hand.bonus:
            game.chooser = seat
            return
        game.event_penalty[seat] = hand.penalty
        take_turn(game, rules, seat, hand.steps)
        turn += 1
    if game.winner == NOBODY:
        game.first_mover = rival(game, game.first_mover, 1)
        start_round(game, rules)
        if rules.redeal != terms.NEVER:
            redeal_if_due(game, rules)


@inline
def redeal_if_due(game: Record, rules: Record) -> None:
    """Call it after the last move, while the picture motifs are still those of the reveal."""
    if rules.redeal == terms.WHEN_STUCK:
        for seat in range(game.players):
            if score(game, rules, seat).steps > 0:
                return
    deck = packed.ONES * game.players
    for seat in range(game.players):
        deck -= deal_hand(game, seat, deck)


@inline
def use_bonus(game: Record, rules: Record, seat: int) -> None:
    action, steps = game.event_action[seat], score(game, rules, seat).cards
    game.event_bonus[seat] = True
    if action == terms.TAKE_BONUS:
        steps += rules.bonus_steps
    else:
        game.event_pushed[seat] = rival(game, seat, action - terms.PUSH)
        move(game, rules, game.event_pushed[seat], -rules.push_steps)
    take_turn(game, rules, seat, steps)


@inline
def take_turn(game: Record, rules: Record, seat: int, steps: int) -> None:
    game.event_moved[seat] = True
    move(game, rules, seat, steps)
    if game.progress[seat] == rules.home:
        game.winner = seat


@inline
def move(game: Record, rules: Record, seat: int, steps: int) -> None:
    before = game.progress[seat]
    game.progress[seat] = moved_to(rules, before, steps)
    game.event_steps[seat] += game.progress[seat] - before


@inline
def moved_to(rules: Record, progress: int, steps: int) -> int:
    """A pawn goes at most to home. Going back it stops at the start, or at the ring it took."""
    lowest = rules.ring if progress >= rules.ring else 0
    return int(min(max(progress + steps, lowest), rules.home))
