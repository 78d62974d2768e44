"""The rules of Kaos and Super Kaos, as Numba functions on one game's record.

`kaos_env._core.engine` lists the functions that the engine calls. Those that need the settings
take `all_rules`, an array with one `RULES` record. The other functions take that record as `rules`.

- A *packed* value is eight small integers in one int64. Hands, decks and swapped cards are passed
  as a packed count per motif.
- A *bonus choice* is a step of Super Kaos in which one seat, `game.chooser`, uses its bonus. It
  either moves further or pushes a rival.
- A variable named `steps` is a number of squares.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import NOBODY, engine
from kaos_env._jit import (
    Record,
    entry,
    inline,
    jitable,
    packed,
    random_below,
    shuffled,
    single_entry,
)

from . import _cards as constants
from ._cards import Score, called_cards, score_hand, sort_hand

Rules = NDArray[np.void]
"""An array that contains a single `RULES` record."""


@inline
def rival(game: Record, seat: int, k: int) -> int:
    """Return the seat that is `k` seats clockwise from `seat`."""
    other = seat + k
    return int(other - game.players if other >= game.players else other)


# The start of a game and of a round


@inline
def deal(game: Record, all_rules: Rules) -> None:
    """Start a new game: deal the hands, assign the lanes and choose the first mover at random."""
    rules: Record = all_rules[0]
    deck = packed.ONES * game.players
    for seat in range(game.players):
        deck -= deal_hand(game, seat, deck)
        game.lanes[seat] = sample_free_lane(game, seat, rules.num_lanes)
    game.first_mover = random_below(game, game.players)
    start_round(game, rules)
    update_derived(game, rules)


@inline
def deal_hand(game: Record, seat: int, deck: int) -> int:
    """Clear a seat's last reveal and swap, deal it a hand from `deck`, and return the hand."""
    game.revealed_pictures[seat] = NOBODY
    packed.store(game.revealed_hands[seat], 0)
    return set_hand(game, seat, sample_cards(game, deck, constants.HAND_SIZE))


@inline
def set_hand(game: Record, seat: int, hand: int) -> int:
    """Set a seat's hand, clear its last swap, and return the hand."""
    packed.store(game.hands[seat], hand)
    game.swap_partners[seat] = NOBODY
    game.swap_ages[seat] = 0
    packed.store(game.swap_gave[seat], 0)
    packed.store(game.swap_got[seat], 0)
    return hand


@inline
def sample_cards(game: Record, deck: int, count: int) -> int:
    """Sample `count` cards from `deck` without replacement, and return them as packed counts."""
    remaining, size = deck, packed.total(deck)
    for drawn in range(count):
        remaining -= single_entry(
            packed.entry_containing(remaining, random_below(game, size - drawn)), 1
        )
    return deck - remaining


@inline
def sample_free_lane(game: Record, seat: int, num_lanes: int) -> int:
    """Sample a lane that is not assigned to any seat before `seat`."""
    while True:
        lane, taken = random_below(game, num_lanes), False
        for earlier in range(seat):
            taken |= game.lanes[earlier] == lane
        if not taken:
            return lane


@inline
def start_round(game: Record, rules: Record) -> None:
    """Restart the hourglass, clear all calls, and make every seat accept every rival."""
    game.ticks_left = rules.ticks_per_round
    game.chooser = NOBODY
    for seat in range(game.players):
        set_call(game, seat, 0)
        packed.store(game.accepts[seat], packed.ONES)


@inline
def motif_at(game: Record, rules: Record, seat: int, progress: int) -> int:
    """Return the motif on the square that the seat's pawn stands on at the given progress."""
    return int(rules.board[game.lanes[seat], min(progress, rules.home - progress)])


@inline
def update_derived(game: Record, rules: Record) -> None:
    """Recompute each seat's picture motif, motif order and motifs ahead after the pawns move.

    From the reveal until the next round starts, the picture motifs stay as they were at the reveal.
    """
    for seat in range(game.players):
        progress = game.progress[seat]
        if game.ticks_left > 0:
            game.pictures[seat] = motif_at(game, rules, seat, progress)
        else:
            game.pictures[seat] = game.revealed_pictures[seat]
        sort_hand(game, seat)
        # Squares beyond home keep the value `ZERO_INDEX`, which is not a motif.
        ahead, steps_to = packed.ZERO_INDEX * packed.ONES, 0
        for steps in range(min(constants.SQUARES_IN_VIEW, rules.home - progress), 0, -1):
            motif = motif_at(game, rules, seat, progress + steps)
            ahead = ahead << 8 | motif
            steps_to = steps_to & ~single_entry(motif, 0xFF) | single_entry(motif, steps)
        game.motifs_ahead[seat] = ahead
        game.steps_to_motif[seat] = steps_to


# One step of the game


@inline
def resolve(game: Record, seat: int, action: int) -> int:
    """Return the action to play for a seat's chosen action.

    An offer is replaced by the equivalent offer that the action mask allows. For an illegal action
    the result is `~a`, where `a` is the lowest-numbered legal action.
    """
    if game.ticks_left > 0:
        if action < constants.NUM_OFFERS:
            return int(constants.CANONICAL_OFFERS[game.shapes[seat] & 0xFF, action & 0xFF])
        is_accept_action = action < constants.ACCEPT_ONLY + game.players
        return (
            action
            if is_accept_action or 0 < action - constants.TOGGLE_ACCEPT < game.players
            else ~0
        )
    if seat == game.chooser:
        return (
            action if 0 <= action - constants.TAKE_BONUS < game.players else ~constants.TAKE_BONUS
        )
    return 0 if action == 0 else ~0


@inline
def play(game: Record, all_rules: Rules) -> None:
    """Play one step with the actions in `game.event_action`: a trading tick or a bonus choice.

    The last tick of a round also plays the reveal and moves the pawns in turn. The moves pause
    when a seat has a bonus choice, and continue in the step that plays that choice.
    """
    rules: Record = all_rules[0]
    if game.ticks_left > 0:
        trade(game)
        if not advance_hourglass(game, rules):
            return
        reveal(game)
        turn = 0
    else:
        # Count the seats from the first mover up to and including the chooser.
        turn = rival(game, game.chooser, game.players - game.first_mover) + 1
        use_bonus(game, rules, game.chooser)
    move_until_choice(game, rules, turn)
    update_derived(game, rules)


@inline
def clear_events(game: Record) -> None:
    game.event_queue[:] = game.event_partner[:] = game.event_pushed[:] = NOBODY
    game.event_swapped[:] = game.event_steps[:] = 0
    game.event_moved[:] = game.event_bonus[:] = game.event_penalty[:] = False


@inline
def potential(game: Record, all_rules: Rules, seat: int) -> float:
    """Return the seat's potential for reward shaping.

    In Kaos, the potential is the number of picture cards. In Super Kaos, it counts at most five
    picture cards, plus at most three cards of the most common other motif. It ignores the penalty.
    """
    rules: Record = all_rules[0]
    set_cards = min(most_alike(game, seat), constants.BONUS_SET) * rules.bonus_rules
    return float(score(game, rules, seat).cards + set_cards)


# Trading


@inline
def trade(game: Record) -> None:
    """Play one tick: apply every seat's action, then match the offers in random order and swap."""
    for seat in engine.seats(game):
        action = game.event_action[seat]
        if action < constants.NUM_OFFERS:
            set_call(game, seat, action)
        else:
            update_accepts(game, seat, action)
        has_swapped = game.swap_partners[seat] != NOBODY
        game.swap_ages[seat] = min(game.swap_ages[seat] + has_swapped, constants.MAX_SWAP_AGE)
    queue = shuffled(game, game.players)
    packed.store(game.event_queue, queue)
    pairs = match_offers(game, queue)
    while pairs:
        swap(game, entry(pairs, 0), entry(pairs, 1))
        pairs >>= 16


@inline
def advance_hourglass(game: Record, rules: Record) -> bool:
    """Count down one tick, and return whether the time has run out.

    A round may end up to `sand_spread` ticks early. That is decided tick by tick, and not at the
    start of the round, so that a position never shows when the round will end.
    """
    game.ticks_left -= 1
    if 0 < game.ticks_left <= rules.sand_spread and random_below(game, game.ticks_left + 1) == 0:
        game.ticks_left = 0
    return bool(game.ticks_left == 0)


@inline
def match_offers(game: Record, queue: int) -> int:
    """Pair up the seats that swap in this tick.

    `queue` contains the seats in this tick's random order, packed. Each seat in turn is paired
    with the first later seat that matches it and is still unpaired. Two seats match if they offer
    the same number of cards and accept each other.

    Returns:
        The paired seats, packed. Entries 0 and 1 are one pair, entries 2 and 3 the next, and so on.
    """
    # Bit i of entry n - 1 of `callers` is set if the i-th seat in the queue offers n cards.
    callers = pairs = 0
    for index in engine.seats(game):
        size = game.call_sizes[entry(queue, index)]
        callers |= single_entry(size - 1 & 7, (size > 0) << index)
    # Offers of different sizes never match, so the sizes can be handled one after another.
    while packed.without_lowest_bit(callers):
        size_index, index = divmod(packed.lowest_bit(callers), 8)
        callers = packed.without_lowest_bit(callers)
        seat, later_callers = entry(queue, index), entry(callers, size_index)
        while later_callers:
            other = entry(queue, packed.lowest_bit(later_callers))
            if game.accepts[seat, other] & game.accepts[other, seat]:
                pairs = pairs << 16 | seat << 8 | other
                callers ^= single_entry(size_index, later_callers & -later_callers)
                break
            later_callers &= later_callers - 1
    return pairs


@inline
def set_call(game: Record, seat: int, offer: int) -> None:
    game.calls[seat] = offer
    game.call_sizes[seat] = constants.OFFER_SIZES[offer & 0xFF]


@inline
def update_accepts(game: Record, seat: int, action: int) -> None:
    """Apply an action that changes which rivals the seat accepts."""
    if action == constants.ACCEPT_ALL:
        packed.store(game.accepts[seat], packed.ONES)
    elif action <= constants.TOGGLE_ACCEPT:
        partner = rival(game, seat, action - constants.ACCEPT_ONLY)
        packed.store(game.accepts[seat], single_entry(seat, 1) | single_entry(partner, 1))
    else:
        game.accepts[seat, rival(game, seat, action - constants.TOGGLE_ACCEPT)] ^= 1


@inline
def swap(game: Record, seat: int, other: int) -> None:
    """Swap the cards that two seats offer."""
    seat_cards, other_cards = called_cards(game, seat), called_cards(game, other)
    exchange(game, seat, other, seat_cards, other_cards)
    exchange(game, other, seat, other_cards, seat_cards)


@inline
def exchange(game: Record, seat: int, partner: int, gave: int, got: int) -> None:
    """Apply a swap to one of its two seats: update the hand, record the swap, clear the call."""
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
    """Record every seat's hand and picture motif as revealed."""
    for seat in range(game.players):
        packed.store(game.revealed_hands[seat], packed.load(game.hands[seat]))
        game.revealed_pictures[seat] = game.pictures[seat]


@inline
def score(game: Record, rules: Record, seat: int) -> Score:
    """Return the score of the seat's current hand."""
    picture_cards = entry(packed.load(game.hands[seat]), game.pictures[seat])
    return score_hand(picture_cards, most_alike(game, seat), rules)


@inline
def most_alike(game: Record, seat: int) -> int:
    """Return the number of cards of the seat's most common motif, excluding its picture motif."""
    others = packed.load(game.hands[seat]) & ~single_entry(game.pictures[seat], 0xFF)
    return entry(packed.sort(others), 0)


@inline
def move_until_choice(game: Record, rules: Record, turn: int) -> None:
    """Move the pawns in turn order until a bonus choice, a win or the end of the round.

    `turn` is the number of seats that have already moved in this round. If the round ends without a
    winner, the next round is started.
    """
    game.chooser = NOBODY
    while turn < game.players and game.winner == NOBODY:
        seat = rival(game, game.first_mover, turn)
        hand_score = score(game, rules, seat)
        if hand_score.bonus:
            game.chooser = seat
            return
        game.event_penalty[seat] = hand_score.penalty
        take_turn(game, rules, seat, hand_score.steps)
        turn += 1
    if game.winner == NOBODY:
        game.first_mover = rival(game, game.first_mover, 1)
        start_round(game, rules)
        if rules.redeal != constants.NEVER:
            redeal_if_due(game, rules)


@inline
def redeal_if_due(game: Record, rules: Record) -> None:
    """Deal all cards again. With `redeal="when_stuck"`, do so only if no pawn moved forward.

    Call this function after the round's last move and before `update_derived`. It scores the hands
    to see who moved, so it needs the picture motifs of the reveal.
    """
    if rules.redeal == constants.WHEN_STUCK:
        for seat in range(game.players):
            if score(game, rules, seat).steps > 0:
                return
    deck = packed.ONES * game.players
    for seat in range(game.players):
        deck -= deal_hand(game, seat, deck)


@inline
def use_bonus(game: Record, rules: Record, seat: int) -> None:
    """Play the seat's bonus choice (extra squares or a push), and move its pawn."""
    action, steps = game.event_action[seat], score(game, rules, seat).cards
    game.event_bonus[seat] = True
    if action == constants.TAKE_BONUS:
        steps += rules.bonus_steps
    else:
        game.event_pushed[seat] = rival(game, seat, action - constants.PUSH)
        move(game, rules, game.event_pushed[seat], -rules.push_steps)
    take_turn(game, rules, seat, steps)


@inline
def take_turn(game: Record, rules: Record, seat: int, steps: int) -> None:
    """Move the seat's pawn on its turn, and make the seat the winner if the pawn reaches home."""
    game.event_moved[seat] = True
    move(game, rules, seat, steps)
    if game.progress[seat] == rules.home:
        game.winner = seat


@inline
def move(game: Record, rules: Record, seat: int, steps: int) -> None:
    """Move the seat's pawn by `steps` (negative for backwards), and record the squares moved."""
    before = game.progress[seat]
    game.progress[seat] = moved_to(rules, before, steps)
    game.event_steps[seat] += game.progress[seat] - before


@jitable
def moved_to(rules: Record, progress: int, steps: int) -> int:
    """Return a pawn's progress after a move of `steps` squares.

    Moving forward, the pawn stops at home. Moving back, it stops at the start, or at the ring if it
    has already reached the ring.
    """
    lowest = rules["ring"] if progress >= rules["ring"] else 0
    return int(min(max(progress + steps, lowest), rules["home"]))
