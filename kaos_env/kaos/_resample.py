"""A whole position from one observation, which becomes seat 0's: copy what it shows, draw the rest.

The row is within the layout's bounds. What is checked here keeps the draw inside its arrays and
the position legal. The engine then observes the position, and so finds every other contradiction.
"""

from kaos_env._core import FITS, NOBODY, WON, Room, get, get_at
from kaos_env._jit import Record, below, entry, inline, only, packed

from . import _cards as terms
from ._cards import HAND_SIZE, NUM_MOTIFS, score_hand
from ._observation import AT, Row
from ._resample_hands import draw_call, draw_hands
from ._resample_lanes import draw_chooser_and_lanes, draw_lanes, lanes_showing
from ._rules import Rules, motif_at, set_call, start_round, update_derived


@inline
def resample(game: Record, all_rules: Rules, row: Row, room: Room) -> int:
    rules: Record = all_rules[0]
    start_round(game, rules)
    fault = _copy_table(game, rules, row)
    if fault == FITS:
        fault = _copy_cards(game, row)
    if fault != FITS:
        return fault
    own_lanes = _own_lanes(game, rules, row)
    if own_lanes == 0:
        return int(AT.motifs_ahead.start)
    calls = 0
    for seat in range(1, game.players):
        calls |= only(seat, get_at(row, AT.calls, seat - 1))
    draw_hands(game, rules, calls, room[0])
    if game.ticks_left > 0:
        if not draw_lanes(game, rules, own_lanes, room):
            return int(AT.rival_pictures.start)
    elif not draw_chooser_and_lanes(game, rules, own_lanes, get(row, AT.choosing), room):
        return int(AT.choosing.start)
    _set_revealed_pictures(game, rules)
    update_derived(game, rules)
    _set_calls(game, rules, row, calls)
    return FITS


@inline
def _copy_table(game: Record, rules: Record, row: Row) -> int:
    """Copy the clock and the pawns."""
    if get(row, AT.num_players) != game.players:
        return int(AT.num_players.start)
    if get(row, AT.bonus_rules) != rules.bonus_rules:
        return int(AT.bonus_rules.start)
    if get(row, AT.progress) + get(row, AT.to_home) != rules.home:
        return int(AT.to_home.start)
    game.progress[0], game.pictures[0] = get(row, AT.progress), get(row, AT.picture_motif)
    for seat in range(1, game.players):
        game.progress[seat] = get_at(row, AT.rival_progress, seat - 1)
        game.pictures[seat] = get_at(row, AT.rival_pictures, seat - 1)
    for seat in range(game.players):
        if game.progress[seat] >= rules.home:
            return WON if game.progress[seat] == rules.home else int(AT.rival_progress.start)
    game.ticks_left, game.first_mover = get(row, AT.ticks_left), get(row, AT.first_mover)
    if game.ticks_left > rules.ticks_per_round:
        return int(AT.ticks_left.start)
    return FITS if game.first_mover < game.players else int(AT.first_mover.start)


@inline
def _copy_cards(game: Record, row: Row) -> int:
    """Copy the seat's hand and last swap, and the last reveal."""
    players, deck = game.players, game.players * packed.ONES
    ranks = 0
    for rank in range(NUM_MOTIFS):
        motif = get_at(row, AT.motif_order, rank)
        ranks = ranks & ~only(motif, 0xFF) | only(motif, rank)
    hand = _by_motif(row, AT.hand, 0, ranks)
    if packed.total(hand) != HAND_SIZE or not packed.contains(deck, hand):
        return int(AT.hand.start)
    packed.store(game.hands[0], hand)

    partner = get(row, AT.swap_partner)
    gave, got = _by_motif(row, AT.swap_gave, 0, ranks), _by_motif(row, AT.swap_got, 0, ranks)
    size = packed.total(gave)
    if size != packed.total(got) or size > HAND_SIZE:
        return int(AT.swap_gave.start)
    if partner >= players or (partner > 0) != (size > 0):
        return int(AT.swap_partner.start)
    game.swap_partners[0] = partner if partner else NOBODY
    game.swap_ages[0] = get(row, AT.swap_age)
    packed.store(game.swap_gave[0], gave)
    packed.store(game.swap_got[0], got)

    shown = 0
    for seat in range(1, players):
        theirs = _by_motif(row, AT.revealed, NUM_MOTIFS * (seat - 1), ranks)
        if packed.total(theirs) not in (0, HAND_SIZE):
            return int(AT.revealed.start)
        packed.store(game.revealed_hands[seat], theirs)
        shown += theirs
    if shown and (
        packed.total(shown) != HAND_SIZE * (players - 1) or not packed.contains(deck, shown)
    ):
        return int(AT.revealed.start)
    if game.ticks_left == 0 and shown + hand != deck:
        return int(AT.revealed.start)
    packed.store(game.revealed_hands[0], deck - shown if shown else 0)
    return FITS


@inline
def _by_motif(row: Row, place: Record, offset: int, ranks: int) -> int:
    """Eight entries of a field that is by rank, packed by motif."""
    by_rank = 0
    for rank in range(NUM_MOTIFS):
        by_rank |= only(rank, get_at(row, place, offset + rank))
    return int(packed.pick(by_rank, ranks))


@inline
def _own_lanes(game: Record, rules: Record, row: Row) -> int:
    """A bit for each lane that shows the motifs that the seat sees ahead."""
    lanes = -1
    for steps in range(1, min(terms.SQUARES_IN_VIEW, rules.home - game.progress[0]) + 1):
        motif = get_at(row, AT.motifs_ahead, steps - 1)
        lanes &= lanes_showing(rules, game.progress[0] + steps, motif)
    return lanes


@inline
def _set_revealed_pictures(game: Record, rules: Record) -> None:
    for seat in range(game.players):
        if game.ticks_left == 0:
            game.revealed_pictures[seat] = game.pictures[seat]
        elif packed.load(game.revealed_hands[seat]) == 0:
            game.revealed_pictures[seat] = NOBODY
        else:
            game.revealed_pictures[seat] = _last_picture(game, rules, seat)


@inline
def _last_picture(game: Record, rules: Record, seat: int) -> int:
    """A guess: the motif shown most, of those whose move would have brought the pawn here."""
    shown, best, best_weight = packed.load(game.revealed_hands[seat]), 0, -1
    for motif in range(NUM_MOTIFS):
        most_alike = entry(packed.sort(shown & ~only(motif, 0xFF)), 0)
        hand, fits = score_hand(entry(shown, motif), most_alike, rules), False
        for steps in hand.steps, hand.steps + rules.bonus_steps * hand.bonus:
            start = game.progress[seat] - steps
            fits |= 0 <= start < rules.home and motif_at(game, rules, seat, start) == motif
        weight = entry(shown, motif) + (HAND_SIZE + 1) * fits
        if weight > best_weight:
            best, best_weight = motif, weight
    return best


@inline
def _set_calls(game: Record, rules: Record, row: Row, calls: int) -> None:
    """Set the calls and whom each accepts. Of two who call one count, one refuses the other."""
    own = 0
    for slot in range(HAND_SIZE):
        own |= get_at(row, AT.own_call, slot) << slot
    set_call(game, 0, terms.SHOWN_TWIN[game.shapes[0], own])
    for seat in range(1, game.players):
        count = entry(calls, seat)
        set_call(game, seat, draw_call(game, rules, seat, count))
        game.accepts[0, seat] = get_at(row, AT.accepts, seat - 1)
        for other in range(seat):
            if 0 < count == game.call_sizes[other] and game.accepts[other, seat]:
                if other > 0 and below(game, 2):
                    game.accepts[other, seat] = 0
                else:
                    game.accepts[seat, other] = 0
