"""`sniper` and `spoiler`: test opponents that do what no training bot does.

Where their own tactics do not apply, they play as `timed`.
"""

from typing import ClassVar

from kaos_env._core import Compiled, get, get_at
from kaos_env._jit import Record, entry, inline, kernel, only
from kaos_env.kaos import AT, BONUS_SET, NUM_MOTIFS, NUM_OFFERS, terms

from . import _obs as obs
from ._bots import Timed
from ._heuristic import Turn, Uniforms, heuristic_action, play_rows
from ._obs import Row


@kernel
def _snipe(turn: Turn) -> None:
    play_rows(_sniper_action, turn)


@inline
def _sniper_action(row: Row, params: Record, uniforms: Uniforms) -> int:
    action = _partner_action(row, params) if get(row, AT.trading) else 0
    return action if action else heuristic_action(row, params, uniforms)


@inline
def _partner_action(row: Row, params: Record) -> int:
    """A partner action, or 0. It needs a standing call, which such an action repeats."""
    shunned = poorest = 0
    for k in range(1, get(row, AT.num_players)):
        keeps_them = get_at(row, AT.rival_pictures, k - 1) == get(row, AT.picture_motif)
        if not get_at(row, AT.accepts, k - 1):
            shunned += 1
        elif keeps_them or (poorest == 0 and obs.shown_by(row, k, 0) == 0):
            poorest = k
    if obs.call_size(row) == 0:
        return 0
    # Half of an average round is over sand_spread / 4 ticks before half of the longest.
    if row[AT.sand.start] * (1 - params.sand_spread / 4 / get(row, AT.ticks_left)) <= 0.5:
        return terms.ACCEPT_ALL if shunned else 0
    return terms.SWITCH + poorest if poorest and shunned < 2 else 0


@kernel
def _spoil(turn: Turn) -> None:
    play_rows(_spoiler_action, turn)


@inline
def _spoiler_action(row: Row, params: Record, uniforms: Uniforms) -> int:
    action = heuristic_action(row, params, uniforms)
    if 0 < action < NUM_OFFERS:
        return _without(row, action, obs.rank_wanted_by(row, obs.leader(row)))
    if action == terms.TAKE_BONUS or (action > terms.PUSH and params.bonus_steps == 0):
        return _saving_push(row, params, action)
    return action


@inline
def _saving_push(row: Row, params: Record, otherwise: int) -> int:
    """Push a rival who is yet to move and has shown a winning hand, if that stops the win."""
    players, first_mover = get(row, AT.num_players), get(row, AT.first_mover)
    if obs.likely_steps(row, obs.hand_of(row), params) < get(row, AT.to_home):
        for k in range(1, first_mover if first_mover else players):
            pictures, most_alike = obs.shown_by(row, k, obs.rank_wanted_by(row, k)), 0
            for rank in range(NUM_MOTIFS):
                if rank != obs.rank_wanted_by(row, k):
                    most_alike = max(most_alike, obs.shown_by(row, k, rank))
            shown_hand = only(0, pictures) | only(1, most_alike)
            beyond = obs.likely_steps(row, shown_hand, params) - obs.rival_to_home(row, k)
            if 0 <= beyond < obs.push_length(row, k, params.push_steps):
                return terms.PUSH + k
    return otherwise


@inline
def _without(row: Row, offer: int, withheld: int) -> int:
    """The offer with spare cards in place of the withheld motif's, if possible. A dump stays."""
    hand, given, slot = obs.hand_of(row), 0, 0
    for rank in range(NUM_MOTIFS):
        taken = offer >> slot & (1 << entry(hand, rank)) - 1
        given += only(rank, terms.OFFER_SIZES[taken])
        slot += entry(hand, rank)
    if entry(hand, withheld) >= BONUS_SET:
        return offer
    missing = entry(given, withheld)
    given -= only(withheld, missing)
    for rank in range(NUM_MOTIFS - 1, 0, -1):
        if rank != withheld and entry(hand, rank) < BONUS_SET:
            more = min(missing, entry(hand, rank) - entry(given, rank))
            given, missing = given + only(rank, more), missing - more
    return offer if missing else obs.offer_of(hand, given)


class Sniper(Timed):
    """Chooses partners: for half the round it refuses two rivals unlikely to give it pictures."""

    play: ClassVar[Compiled] = staticmethod(_snipe)


class Spoiler(Timed):
    """Targets single rivals: withholds the leader's cards, and pushes to stop a win."""

    play: ClassVar[Compiled] = staticmethod(_spoil)
