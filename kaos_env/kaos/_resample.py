"""Sampling of a full position that is consistent with one seat's observation (determinisation).

The observing seat becomes seat 0. What it observes is copied, and the hidden state is sampled. A
*packed* value is eight small integers in one int64.

The caller must check that the observation is within the observation space. This module checks only
enough to keep array indices in range and the position legal. The engine finds any other
contradiction afterwards, by comparing the sampled position's observation with the given one.
"""

from kaos_env._core import (
    ALREADY_WON,
    NOBODY,
    RESAMPLE_OK,
    ScratchBuffer,
    read_field,
    read_field_at,
)
from kaos_env._jit import Record, entry, inline, packed, random_below, single_entry

from . import _cards as constants
from ._cards import HAND_SIZE, NUM_MOTIFS, score_hand
from ._observation import AT, Observation
from ._resample_hands import SeenSwaps, sample_call, sample_hands
from ._resample_lanes import lanes_showing, sample_chooser_and_lanes, sample_lanes
from ._rules import Rules, motif_at, set_call, start_round, update_derived


@inline
def resample(game: Record, all_rules: Rules, obs: Observation, scratch: ScratchBuffer) -> int:
    """Fill `game` with a sampled position in which seat 0 has the observation `obs`.

    Returns:
        `RESAMPLE_OK` on success, and `ALREADY_WON` if the observation shows a finished game. If no
        position has this observation, the result is the index in `obs` at which an impossible field
        starts.
    """
    return resample_with_swaps(game, all_rules[0], obs, scratch, SeenSwaps(0, 0, 0))


@inline
def resample_with_swaps(
    game: Record, rules: Record, obs: Observation, scratch: ScratchBuffer, seen: SeenSwaps
) -> int:
    """Do the work of `resample`, given what is known of the rivals' swaps in this round."""
    start_round(game, rules)
    status = _copy_time_and_pawns(game, rules, obs)
    if status == RESAMPLE_OK:
        status = _copy_cards(game, obs)
    if status != RESAMPLE_OK:
        return status
    seat_0_lanes = _lanes_matching_observation(game, rules, obs)
    if seat_0_lanes == 0:
        return int(AT.motifs_ahead.start)
    call_sizes = 0
    for seat in range(1, game.players):
        call_sizes |= single_entry(seat, read_field_at(obs, AT.calls, seat - 1))
    sample_hands(game, rules, call_sizes, scratch[0], seen)
    if game.ticks_left > 0:
        if not sample_lanes(game, rules, seat_0_lanes, scratch):
            return int(AT.rival_pictures.start)
    elif not sample_chooser_and_lanes(
        game, rules, seat_0_lanes, read_field(obs, AT.choosing), scratch
    ):
        return int(AT.choosing.start)
    _set_revealed_pictures(game, rules)
    update_derived(game, rules)
    _set_calls_and_accepts(game, rules, obs, call_sizes)
    return RESAMPLE_OK


@inline
def _copy_time_and_pawns(game: Record, rules: Record, obs: Observation) -> int:
    """Copy the pawns, the picture motifs, the ticks left and the first mover from the observation.

    Returns a status, as `resample` does.
    """
    if read_field(obs, AT.num_players) != game.players:
        return int(AT.num_players.start)
    if read_field(obs, AT.bonus_rules) != rules.bonus_rules:
        return int(AT.bonus_rules.start)
    if read_field(obs, AT.progress) + read_field(obs, AT.to_home) != rules.home:
        return int(AT.to_home.start)
    game.progress[0], game.pictures[0] = (
        read_field(obs, AT.progress),
        read_field(obs, AT.picture_motif),
    )
    for seat in range(1, game.players):
        game.progress[seat] = read_field_at(obs, AT.rival_progress, seat - 1)
        game.pictures[seat] = read_field_at(obs, AT.rival_pictures, seat - 1)
    for seat in range(game.players):
        if game.progress[seat] >= rules.home:
            return (
                ALREADY_WON if game.progress[seat] == rules.home else int(AT.rival_progress.start)
            )
    game.ticks_left, game.first_mover = (
        read_field(obs, AT.ticks_left),
        read_field(obs, AT.first_mover),
    )
    if game.ticks_left > rules.ticks_per_round:
        return int(AT.ticks_left.start)
    return RESAMPLE_OK if game.first_mover < game.players else int(AT.first_mover.start)


@inline
def _copy_cards(game: Record, obs: Observation) -> int:
    """Copy seat 0's hand, its last swap and the last reveal from the observation.

    Returns a status, as `resample` does.
    """
    players, deck = game.players, game.players * packed.ONES
    ranks = 0
    for rank in range(NUM_MOTIFS):
        motif = read_field_at(obs, AT.motif_order, rank)
        ranks = ranks & ~single_entry(motif, 0xFF) | single_entry(motif, rank)
    hand = _read_by_motif(obs, AT.hand, 0, ranks)
    if packed.total(hand) != HAND_SIZE or not packed.contains(deck, hand):
        return int(AT.hand.start)
    packed.store(game.hands[0], hand)

    partner = read_field(obs, AT.swap_partner)
    gave, got = (
        _read_by_motif(obs, AT.swap_gave, 0, ranks),
        _read_by_motif(obs, AT.swap_got, 0, ranks),
    )
    size = packed.total(gave)
    if size != packed.total(got) or size > HAND_SIZE:
        return int(AT.swap_gave.start)
    if partner >= players or (partner > 0) != (size > 0):
        return int(AT.swap_partner.start)
    game.swap_partners[0] = partner if partner else NOBODY
    game.swap_ages[0] = read_field(obs, AT.swap_age)
    packed.store(game.swap_gave[0], gave)
    packed.store(game.swap_got[0], got)

    revealed_total = 0
    for seat in range(1, players):
        rival_hand = _read_by_motif(obs, AT.revealed, NUM_MOTIFS * (seat - 1), ranks)
        if packed.total(rival_hand) not in (0, HAND_SIZE):
            return int(AT.revealed.start)
        packed.store(game.revealed_hands[seat], rival_hand)
        revealed_total += rival_hand
    if revealed_total and (
        packed.total(revealed_total) != HAND_SIZE * (players - 1)
        or not packed.contains(deck, revealed_total)
    ):
        return int(AT.revealed.start)
    if game.ticks_left == 0 and revealed_total + hand != deck:
        return int(AT.revealed.start)
    packed.store(game.revealed_hands[0], deck - revealed_total if revealed_total else 0)
    return RESAMPLE_OK


@inline
def _read_by_motif(obs: Observation, field: Record, offset: int, ranks: int) -> int:
    """Read 8 entries of a field that is in motif order, and return them packed by motif number.

    `ranks` gives each motif's index in the motif order, packed.
    """
    by_rank = 0
    for rank in range(NUM_MOTIFS):
        by_rank |= single_entry(rank, read_field_at(obs, field, offset + rank))
    return int(packed.pick(by_rank, ranks))


@inline
def _lanes_matching_observation(game: Record, rules: Record, obs: Observation) -> int:
    """Return a bit mask of the lanes that show the observed motifs ahead of seat 0's pawn."""
    lanes = -1
    for steps in range(1, min(constants.SQUARES_IN_VIEW, rules.home - game.progress[0]) + 1):
        motif = read_field_at(obs, AT.motifs_ahead, steps - 1)
        lanes &= lanes_showing(rules, game.progress[0] + steps, motif)
    return lanes


@inline
def _set_revealed_pictures(game: Record, rules: Record) -> None:
    """Set the picture motif that each seat had at the last reveal.

    During trading, the pawns have moved since the reveal, so those motifs must be guessed.
    """
    for seat in range(game.players):
        if game.ticks_left == 0:
            game.revealed_pictures[seat] = game.pictures[seat]
        elif packed.load(game.revealed_hands[seat]) == 0:
            game.revealed_pictures[seat] = NOBODY
        else:
            game.revealed_pictures[seat] = _guess_last_picture(game, rules, seat)


@inline
def _guess_last_picture(game: Record, rules: Record, seat: int) -> int:
    """Guess the picture motif that a seat had at the last reveal.

    For each motif, undo the move that the revealed hand would have earned. The motif fits if the
    pawn then stands on it. The guess is the fitting motif with the most revealed cards. If no motif
    fits, all motifs are considered.
    """
    revealed, best, best_weight = packed.load(game.revealed_hands[seat]), 0, -1
    for motif in range(NUM_MOTIFS):
        most_alike = entry(packed.sort(revealed & ~single_entry(motif, 0xFF)), 0)
        hand_score, fits = score_hand(entry(revealed, motif), most_alike, rules), False
        for steps in hand_score.steps, hand_score.steps + rules.bonus_steps * hand_score.bonus:
            start = game.progress[seat] - steps
            fits |= 0 <= start < rules.home and motif_at(game, rules, seat, start) == motif
        weight = entry(revealed, motif) + (HAND_SIZE + 1) * fits
        if weight > best_weight:
            best, best_weight = motif, weight
    return best


@inline
def _set_calls_and_accepts(game: Record, rules: Record, obs: Observation, call_sizes: int) -> None:
    """Set every seat's call, and which rivals each seat accepts.

    Two seats that call the same number of cards would have swapped if they accepted each other. In
    such a pair, one seat (never seat 0) is therefore made to refuse the other, unless one of them
    already refuses.
    """
    own_call = 0
    for slot in range(HAND_SIZE):
        own_call |= read_field_at(obs, AT.own_call, slot) << slot
    set_call(game, 0, constants.CANONICAL_OFFERS[game.shapes[0], own_call])
    for seat in range(1, game.players):
        count = entry(call_sizes, seat)
        set_call(game, seat, sample_call(game, rules, seat, count))
        game.accepts[0, seat] = read_field_at(obs, AT.accepts, seat - 1)
        for other in range(seat):
            if 0 < count == game.call_sizes[other] and game.accepts[other, seat]:
                if other > 0 and random_below(game, 2):
                    game.accepts[other, seat] = 0
                else:
                    game.accepts[seat, other] = 0
