"""The bots `sniper` and `spoiler`: held-out opponents with tactics that no training bot uses.

Whenever their own tactics do not apply, they play like `timed`. A motif's *rank* is its index in
the seat's motif order, so rank 0 is the picture motif.
"""

from typing import ClassVar

from kaos_env._core import Compiled, read_field, read_field_at
from kaos_env._jit import Record, Span, entry, inline, kernel, single_entry
from kaos_env.kaos import AT, BONUS_SET, NUM_MOTIFS, NUM_OFFERS, constants

from . import _obs as reader
from ._bots import Timed
from ._heuristic import KernelArgs, Uniforms, heuristic_action, play_rows
from ._obs import Vector


@kernel
def _play_sniper(args: KernelArgs, span: Span) -> None:
    play_rows(_sniper_action, args, span)


@inline
def _sniper_action(obs: Vector, params: Record, uniforms: Uniforms) -> int:
    action = _partner_action(obs, params) if read_field(obs, AT.trading) else 0
    return action if action else heuristic_action(obs, params, uniforms)


@inline
def _partner_action(obs: Vector, params: Record) -> int:
    """Return an action that changes which rivals the sniper accepts, or 0 for no change.

    The sniper does this only while it is calling. Such an action also repeats the call, so no tick
    is lost.
    """
    num_excluded = worst_partner = 0
    for k in range(1, read_field(obs, AT.num_players)):
        same_motif = read_field_at(obs, AT.rival_pictures, k - 1) == read_field(
            obs, AT.picture_motif
        )
        if not read_field_at(obs, AT.accepts, k - 1):
            num_excluded += 1
        elif same_motif or (worst_partner == 0 and reader.revealed_count(obs, k, 0) == 0):
            worst_partner = k
    if reader.call_size(obs) == 0:
        return 0
    # Accept everyone again from the midpoint of an average round. On average, a round ends
    # `sand_spread / 2` ticks early, so its midpoint comes `sand_spread / 4` ticks early. The test
    # is therefore `(ticks_left - sand_spread / 4) / ticks_per_round <= 0.5`.
    if obs[AT.sand.start] * (1 - params.sand_spread / 4 / read_field(obs, AT.ticks_left)) <= 0.5:
        return constants.ACCEPT_ALL if num_excluded else 0
    return constants.TOGGLE_ACCEPT + worst_partner if worst_partner and num_excluded < 2 else 0


@kernel
def _play_spoiler(args: KernelArgs, span: Span) -> None:
    play_rows(_spoiler_action, args, span)


@inline
def _spoiler_action(obs: Vector, params: Record, uniforms: Uniforms) -> int:
    action = heuristic_action(obs, params, uniforms)
    if 0 < action < NUM_OFFERS:
        return _withhold_motif(obs, action, reader.rank_wanted_by(obs, reader.leader(obs)))
    if action == constants.TAKE_BONUS or (action > constants.PUSH and params.bonus_steps == 0):
        return _blocking_push(obs, params, action)
    return action


@inline
def _blocking_push(obs: Vector, params: Record, default_action: int) -> int:
    """Return a push that stops a rival from winning this round, or else `default_action`.

    The rival must move after the bot, and its revealed hand must be enough to reach home. This
    estimate ignores the penalty. If the bot can win by using its bonus to move, the result is
    always `default_action`.
    """
    players, first_mover = read_field(obs, AT.num_players), read_field(obs, AT.first_mover)
    if reader.likely_steps(obs, reader.hand_of(obs), params) < read_field(obs, AT.to_home):
        for k in range(1, first_mover if first_mover else players):
            # `most_alike` is the largest number of matching cards that are not picture cards.
            pictures, most_alike = reader.revealed_count(obs, k, reader.rank_wanted_by(obs, k)), 0
            for rank in range(NUM_MOTIFS):
                if rank != reader.rank_wanted_by(obs, k):
                    most_alike = max(most_alike, reader.revealed_count(obs, k, rank))
            shown_hand = single_entry(0, pictures) | single_entry(1, most_alike)
            overshoot = reader.likely_steps(obs, shown_hand, params) - reader.rival_to_home(obs, k)
            if 0 <= overshoot < reader.push_length(obs, k, params.push_steps):
                return constants.PUSH + k
    return default_action


@inline
def _withhold_motif(obs: Vector, offer: int, withheld_rank: int) -> int:
    """Return an offer of the same size that has no cards of the motif `withheld_rank`.

    The replacements are never picture cards or part of a bonus set. The offer is returned unchanged
    if there are too few replacements. It is also unchanged if the bot has a bonus set of the
    withheld motif, because the offer may be a dump.
    """
    hand, offered, slot = reader.hand_of(obs), 0, 0
    for rank in range(NUM_MOTIFS):
        slot_bits = offer >> slot & (1 << entry(hand, rank)) - 1
        offered += single_entry(rank, constants.OFFER_SIZES[slot_bits])
        slot += entry(hand, rank)
    if entry(hand, withheld_rank) >= BONUS_SET:
        return offer
    missing = entry(offered, withheld_rank)
    offered -= single_entry(withheld_rank, missing)
    for rank in range(NUM_MOTIFS - 1, 0, -1):
        if rank != withheld_rank and entry(hand, rank) < BONUS_SET:
            added = min(missing, entry(hand, rank) - entry(offered, rank))
            offered, missing = offered + single_entry(rank, added), missing - added
    return offer if missing else reader.offer_to_action(hand, offered)


class Sniper(Timed):
    """A bot that chooses its trading partners.

    For the first half of a round, it refuses up to two rivals who are unlikely to give it picture
    cards. These are rivals who want the same motif, or who showed none of it at the last reveal.
    """

    play: ClassVar[Compiled] = staticmethod(_play_sniper)


class Spoiler(Timed):
    """A bot that withholds the cards that the leading rival wants, and pushes to prevent a win."""

    play: ClassVar[Compiled] = staticmethod(_play_spoiler)
