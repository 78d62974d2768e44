"""The `offers_v1` network: `offers`, told more of the last reveal, the callers and the hourglass.

Inputs and tags are plain re-encodings of the observation. None of them knows the bonus rules.
Weights depend on every line here: a change needs a new network kind.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_agents._core import Tags
from kaos_env._core import get, get_at
from kaos_env._jit import entry, inline, kernel, only
from kaos_env.kaos import AT, HAND_SIZE, NUM_MOTIFS, terms

from . import _encoder as v0
from . import _obs as obs
from . import _truth
from ._encoder import TagRow, put, put_steps, tag
from ._obs import Row, Rows

_COUNTS, _PLACES = 5, 3
"""The inputs describe the callers of this many counts, and this many leading rivals."""
_NUM_INPUTS = v0.NUM_INPUTS + 12 + 4 * _COUNTS + 5 + 15 + 6 * _PLACES + 14 + 10

# These families of tags follow those of `offers`, and take the place of its coarser ones.
_DEMAND = v0.NUM_TAGS
_HEARD = _DEMAND + 26
_CALLER = _HEARD + 12
_PUSHED = _CALLER + 16
_NUM_TAGS = _PUSHED + 17


class OfferEncoderV1(v0.OfferEncoder):
    def sizes(self) -> tuple[int, int]:
        return _NUM_INPUTS, _NUM_TAGS

    def encode(self, rows: Rows) -> tuple[Rows, Tags]:
        inputs, tags = super().encode(rows)
        _encode(rows, inputs, tags)
        return inputs, tags

    def truth_size(self) -> int:
        return _truth.SIZE

    def read_truth(self, states: Rows) -> Rows:
        return _truth.summaries(states)


@kernel
def _encode(rows: Rows, inputs: Rows, tags: NDArray[np.uint8]) -> None:
    for i in range(len(rows)):
        row, own = rows[i], inputs[i]
        ranks = _ranks(row)
        wants, by_place, callers = _rivals(row, ranks)
        at = _put_clock(row, own, v0.NUM_INPUTS)
        at = _put_callers(row, own, at, wants, callers)
        at = _put_reveal(row, own, at, wants)
        at = _put_leaders(row, own, at, wants, by_place)
        _put_contest(row, own, _put_squares_ahead(row, own, at), ranks)
        if get(row, AT.trading):
            _tag_cards(row, tags[i], wants, by_place)
            _tag_counts(row, tags[i], wants, callers)
        elif get(row, AT.choosing):
            _tag_pushes(row, tags[i], wants)


@inline
def _ranks(row: Row) -> int:
    """Each motif's rank, packed."""
    ranks = 0
    for rank in range(NUM_MOTIFS):
        ranks |= only(get_at(row, AT.motif_order, rank), rank)
    return ranks


@inline
def _rivals(row: Row, ranks: int) -> tuple[int, int, int]:
    """Packed: by k the rank that rival k wants; k by place; and by count - 1 a rival who calls."""
    wants = by_place = callers = 0
    players = get(row, AT.num_players)
    for k in range(1, players):
        wants |= only(k, entry(ranks, get_at(row, AT.rival_pictures, k - 1)) & 7)
        place, progress = 0, get_at(row, AT.rival_progress, k - 1)
        for other in range(1, players):
            place += get_at(row, AT.rival_progress, other - 1) + (other < k) > progress
        by_place |= only(place, k)
        count = get_at(row, AT.calls, k - 1)
        if count and not entry(callers, count - 1):
            callers |= only(count - 1, k)
    return wants, by_place, callers


@inline
def _put_clock(row: Row, inputs: Row, at: int) -> int:
    left, sand = get(row, AT.ticks_left), row[AT.sand.start]
    whole = round(left / sand) if sand > 1e-4 else 0
    at = put_steps(inputs, at, -left, (-24, -18))
    at = put_steps(inputs, at, whole - left, (0, 1, 2, 4, 7))
    at = put_steps(inputs, at, whole, (6, 9, 12))
    at = put(inputs, at, whole > 18)
    return put(inputs, at, get(row, AT.swap_age) >= whole - left)


@inline
def _put_callers(row: Row, inputs: Row, at: int, wants: int, callers: int) -> int:
    hand, partner = obs.hand_of(row), get(row, AT.swap_partner)
    for count in range(_COUNTS):
        k = entry(callers, count)
        if k:
            wanted = entry(wants, k)
            put(inputs, at, obs.shown_by(row, k, 0) / 2)
            put(inputs, at + 1, k == partner)
            put(inputs, at + 2, wanted == 0)
            put(inputs, at + 3, entry(hand, wanted) * (wanted > 0) / 2)
        at += 4
    at = put(inputs, at, obs.swap_size(row) >= 5)
    at = put(inputs, at, get_at(row, AT.swap_got, 1))
    at = put(inputs, at, get_at(row, AT.swap_got, 2))
    at = put(inputs, at, partner > 0 and entry(wants, partner) == 0)
    refused = 0
    for k in range(1, get(row, AT.num_players)):
        refused += 1 - get_at(row, AT.accepts, k - 1)
    return put(inputs, at, min(refused, 2))


@inline
def _put_reveal(row: Row, inputs: Row, at: int, wants: int) -> int:
    """Where the three first motifs lay, and how well the rivals had sorted their hands."""
    players, hand = get(row, AT.num_players), obs.hand_of(row)
    for rank in range(3):
        kept = grouped = 0
        for k in range(1, players):
            shown = obs.shown_by(row, k, rank)
            kept += shown * (entry(wants, k) == rank)
            grouped += shown * (entry(wants, k) != rank and shown >= 3)
        at = put(inputs, at, kept / 2)
        at = put(inputs, at, grouped / 2)
        at = put(inputs, at, (players - entry(hand, rank) - kept) / 4)
    prepared = 0
    for k in range(1, players):
        prepared += obs.shown_by(row, k, entry(wants, k))
        for rank in range(NUM_MOTIFS):
            shown = obs.shown_by(row, k, rank)
            if shown:
                inputs[at + min(shown, 5) - 1] += 1 / (players - 1)
    return put(inputs, at + 5, prepared / max(players - 1, 1))


@inline
def _put_leaders(row: Row, inputs: Row, at: int, wants: int, by_place: int) -> int:
    for place in range(_PLACES):
        k = entry(by_place, place)
        if k:
            wanted, to_home = entry(wants, k), obs.rival_to_home(row, k)
            put(inputs, at, max(10 - to_home, 0) / 4)
            put(inputs, at + 1, obs.shown_by(row, k, wanted) / 2)
            put(inputs, at + 2, wanted == 0)
            put(inputs, at + 3, get_at(row, AT.hand, wanted) * (wanted > 0) / 2)
            put(inputs, at + 4, v0.turn(row, k) < v0.turn(row, 0))
            put(inputs, at + 5, get_at(row, AT.calls, k - 1) > 0)
        at += 6
    return at


@inline
def _put_squares_ahead(row: Row, inputs: Row, at: int) -> int:
    for steps in range(2, 7):
        at = put(inputs, at, get_at(row, AT.held_ahead, steps) >= 2)
        at = put(inputs, at, get_at(row, AT.held_ahead, steps) >= 3)
    progress = get(row, AT.progress)
    past_ring = progress - (progress + get(row, AT.to_home)) // 2
    for low, high in (-7, -4), (-3, -1), (0, 0), (1, 1):
        at = put(inputs, at, low <= past_ring <= high)
    return at


@inline
def _put_contest(row: Row, inputs: Row, at: int, ranks: int) -> None:
    """For the motifs 3 to 7 steps ahead: who wants them, and the most that one rival showed."""
    for steps in range(2, 7):
        motif = get_at(row, AT.motifs_ahead, steps)
        if motif < NUM_MOTIFS:
            rank, most = entry(ranks, motif) & 7, 0
            for k in range(1, get(row, AT.num_players)):
                most = max(most, obs.shown_by(row, k, rank))
            put(inputs, at, min(get_at(row, AT.wanted, rank), 2))
            put(inputs, at + 1, max(most - 1, 0) / 2)
        at += 2


@inline
def _tag_cards(row: Row, tags: TagRow, wants: int, by_place: int) -> None:
    """Tag a card with the foremost rival who wants it, and prefer a square 3 or more steps on."""
    hand, slot, demands = obs.hand_of(row), 0, 0
    for place in range(get(row, AT.num_players) - 1):
        k = entry(by_place, place)
        rank = entry(wants, k)
        if not entry(demands, rank):
            calls = get_at(row, AT.calls, k - 1) > 0
            several = get_at(row, AT.wanted, rank) > 1
            demands |= only(rank, 1 + min(place, 2) + 3 * calls + 6 * several)
    for rank in range(NUM_MOTIFS):
        if not entry(hand, rank):
            continue
        demand = _DEMAND + entry(demands, rank) + 13 * (get_at(row, AT.swap_got, rank) > 0)
        steps = get_at(row, AT.steps_to_motif, rank)
        for later in range(6, 1, -1):
            if get_at(row, AT.motifs_ahead, later) == get_at(row, AT.motif_order, rank):
                steps = later + 1
        for _ in range(entry(hand, rank)):
            tags[1, slot & 7] = v0.CARD_AHEAD + steps if rank else 0
            tags[2, slot & 7] = demand
            slot += 1


@inline
def _tag_counts(row: Row, tags: TagRow, wants: int, callers: int) -> None:
    called, swapped = obs.call_size(row), obs.swap_size(row)
    for count in range(1, HAND_SIZE + 1):
        heard = _HEARD + min(obs.callers(row, count), 2) + 3 * (count == called)
        caller = 0
        k = entry(callers, count - 1)
        if k:
            caller = _CALLER + min(obs.shown_by(row, k, 0), 3) + 4 * (entry(wants, k) == 0)
            caller += 8 * (k == get(row, AT.swap_partner))
        part = v0.FIRST_COUNT + count
        tag(tags, part, tags[0, part], heard + 6 * (count == swapped), caller)


@inline
def _tag_pushes(row: Row, tags: TagRow, wants: int) -> None:
    """Tag a rival with its picture cards, and one who has yet to move also with its other cards."""
    for k in range(1, get(row, AT.num_players)):
        wanted, alike = entry(wants, k), 0
        for rank in range(NUM_MOTIFS):
            alike = max(alike, obs.shown_by(row, k, rank) * (rank != wanted))
        held, kind = obs.shown_by(row, k, wanted), 0
        if v0.turn(row, k) > v0.turn(row, 0):
            kind = 7 + max(min(held, 5), 1) - 1 + 5 * (alike >= 3)
        elif obs.push_length(row, k, 1):
            kind = 1 + min(held, 5)
        tags[1, v0.PART_OF + terms.PUSH + k] = _PUSHED + kind
