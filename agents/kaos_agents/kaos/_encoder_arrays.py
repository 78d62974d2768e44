"""The input encoding and the output head of the `offers` network, written with the array API.

The functions work with torch, JAX and NumPy arrays. They give the same results as the kernels in
`_encoder.py` (imported as `v0`). Read that module first: it explains *parts*, *action features*,
*counts* and *ranks*, and describes each input.

No shape or branch depends on a value, so the functions can be traced, exported and vectorised. For
the same reason, they cannot raise an error for an invalid observation. An observation with a
negative entry, such as a normalised one, gives NaN instead.
"""

from typing import Any

from array_api_compat import array_namespace, device

from kaos_agents._core import action_logits
from kaos_env._core import MAX_SEATS
from kaos_env.kaos import HAND_SIZE, LAYOUT, NUM_MOTIFS

from . import _encoder as v0

Array = Any


def check_observation_shape(shape: tuple[int, ...]) -> None:
    """Raise `ValueError` unless the shape is that of observations of some version of the game."""
    if LAYOUT.version_with(shape) is None:
        expected = "[..., 192] or, in version 1 of the game, [..., 220]"
        raise ValueError(f"observation has shape {shape}, not {expected}")


def offer_inputs(observation: Array) -> Array:
    """Return the network inputs, float32 `[..., 104]`, for observations `[..., 192]`."""
    fields = _Fields(observation)
    padding = 0 * fields.observations[..., :2]
    return fields.nan_if_invalid(
        fields.concat(
            [*_hand_inputs(fields), *_trading_inputs(fields), *_standings_inputs(fields), padding]
        )
    )


def offer_logits(scores: Array, observation: Array, parts: Array) -> Array:
    """Return the action logits `[..., 279]`.

    Args:
        scores: The network's score for each action feature, `[..., NUM_FEATURES]`.
        observation: The observations, `[..., 192]`.
        parts: The `[parts, actions]` matrix from `Encoder.parts`, which has a 1 where an action
            includes a part.
    """
    fields = _Fields(observation)
    xp, groups = (
        fields.xp,
        (*_offer_features(fields), *_partner_features(fields), *_bonus_features(fields)),
    )
    feature_ids = fields.concat([group[index] for index in range(3) for group in groups])
    feature_ids = xp.clip(xp.astype(feature_ids, xp.int32), 0, v0.NUM_FEATURES - 1)
    return action_logits(fields.nan_if_invalid(scores), feature_ids, parts)


class _Fields:
    """A batch of observations, with each field available as an attribute.

    An observation stores each field divided by a scale, and the attribute undoes that division.
    Every attribute keeps its last axis, even for a field of size 1, so that fields broadcast.

    Attributes:
        is_rival: For each of the 7 possible rivals, whether the rival exists.
        is_leader: For each rival, whether it is the leading rival.
        leader_wants: For each rank, whether it is the leading rival's picture motif.
        shown_of_seat_motif: For each rival, its cards of the seat's picture motif at the last
            reveal.
        shown_of_rival_motif: For each rival, its cards of its own picture motif at the last reveal.
        move_order: The number of pawns that move before the seat's pawn.
        moves_later: For each rival, whether its pawn moves after the seat's pawn.
    """

    def __init__(self, observation: Array) -> None:
        self.xp = xp = array_namespace(observation)
        self.observations = xp.astype(observation, xp.float32, copy=False)
        rivals = self.range(1, MAX_SEATS)
        self.is_rival = rivals < self.num_players
        # The rival with the most progress has the largest key. Ties go to the lowest rival number.
        sort_key = xp.where(self.is_rival, self.rival_progress * MAX_SEATS - rivals, -MAX_SEATS)
        self.is_leader = sort_key == xp.max(sort_key, axis=-1, keepdims=True)
        self.rivals_to_home = self.progress + self.to_home - self.rival_progress
        self.leader_to_home = self.total(self.rivals_to_home * self.is_leader)
        self.leader_wants = self.motif_order == self.total(self.rival_pictures * self.is_leader)
        shown = xp.reshape(
            self.revealed, (*self.observations.shape[:-1], MAX_SEATS - 1, NUM_MOTIFS)
        )
        wants = self.rival_pictures[..., None] == self.motif_order[..., None, :]
        self.shown_of_seat_motif, self.shown_of_rival_motif = (
            shown[..., 0],
            xp.sum(shown * wants, axis=-1),
        )
        self.call_size, self.swap_size = self.total(self.own_call), self.total(self.swap_got)
        move_orders = self.range(0, MAX_SEATS) - self.first_mover
        move_orders = xp.where(move_orders < 0, move_orders + self.num_players, move_orders)
        self.move_order, self.moves_later = (
            move_orders[..., :1],
            move_orders[..., 1:] > move_orders[..., :1],
        )

    def __getattr__(self, name: str) -> Array:
        return self.observations[..., LAYOUT.slices[name]] * LAYOUT.fields[name].scale

    def range(self, start: int, stop: int, step: int = 1) -> Array:
        return self.xp.arange(
            start, stop, step, dtype=self.xp.float32, device=device(self.observations)
        )

    def total(self, values: Array) -> Array:
        return self.xp.sum(values, axis=-1, keepdims=True)

    def capped(self, values: Array, limit: int) -> Array:
        return self.xp.clip(values, max=limit)

    def one_hot(self, value: Array, size: int) -> Array:
        """Return a one-hot encoding of the values 1 to `size`. Any other value gives all zeros."""
        return value == self.range(1, size + 1)

    def concat(self, parts: list[Array]) -> Array:
        xp = self.xp
        return xp.concat([xp.astype(part, xp.float32, copy=False) for part in parts], axis=-1)

    def nan_if_invalid(self, values: Array) -> Array:
        """Return `values`, with NaN for each observation that has a negative entry."""
        xp, lowest = self.xp, self.xp.min(self.observations, axis=-1, keepdims=True)
        return values + xp.astype(xp.where(lowest >= 0, 0 * lowest, xp.nan), values.dtype)


def _hand_inputs(f: _Fields) -> list[Array]:
    hand, pictures = f.hand, f.hand[..., :1]
    return [
        f.one_hot(f.capped(pictures, 6), 6),
        pictures / 2 - 1,
        *(hand[..., rank : rank + 1] >= f.range(2, 6 - rank) for rank in range(1, 4)),
        f.total((hand * (f.wanted > 0))[..., 1:]) / 4,
        f.capped(f.wanted[..., :3], 2),
        f.one_hot(f.steps_to_motif[..., 1:2], 7),
        f.held_ahead[..., :7] / 2,
        f.total(hand * f.leader_wants) / 2,
    ]


def _trading_inputs(f: _Fields) -> list[Array]:
    shown, age = f.shown_of_seat_motif * f.is_rival, f.swap_age
    return [
        f.choosing,
        f.sand,
        f.ticks_left <= f.concat([f.range(1, 6), f.range(6, 15, 2)]),
        f.capped(f.calls_heard[..., :6], 2),
        f.one_hot(f.capped(f.call_size, 5), 5),
        f.one_hot(f.capped(f.swap_size, 4), 4),
        *(age <= level for level in (0, 1, 3)),
        f.swap_got[..., :1],
        f.xp.max(shown, axis=-1, keepdims=True) / 2,
        f.total(shown * (f.rival_pictures == f.picture_motif)) / 2,
    ]


def _standings_inputs(f: _Fields) -> list[Array]:
    xp, to_home, leader_to_home = f.xp, f.to_home, f.leader_to_home
    # A gap is the number of squares by which the seat is ahead of a rival.
    players, leader_gap = xp.clip(f.num_players, min=2), leader_to_home - to_home
    other_gaps = xp.where(f.is_rival & ~f.is_leader, f.rivals_to_home - to_home, 16.0)
    runner_up_gap = f.capped(xp.min(other_gaps, axis=-1, keepdims=True), 16)
    mean_gap = f.total(f.rivals_to_home * f.is_rival) / (players - 1) - to_home
    return [
        f.one_hot(players - 1, 7),
        f.bonus_rules,
        f.move_order / players,
        xp.any(f.moves_later & f.is_leader, axis=-1, keepdims=True),
        f.capped(to_home / 16, 3) - 1,
        f.capped(f.progress, 2) / 2,
        f.to_ring == 0,
        to_home <= f.concat([f.range(1, 8), f.range(10, 15, 4)]),
        f.capped(leader_to_home / 16, 3) - 1,
        *(leader_to_home <= level for level in (2, 4, 5, 7, 10, 14)),
        xp.clip(f.concat([leader_gap, runner_up_gap, mean_gap]) / 6, -3, 3),
        *(leader_gap <= level for level in (-7, -3, 0, 3)),
        f.total(f.shown_of_rival_motif * f.is_leader) / 2,
    ]


def _masked_features(condition: Array, *feature_ids: Array) -> list[Array]:
    """Pad `feature_ids` to three entries, and set them to 0 wherever `condition` is 0.

    Index 0 is the blank feature.
    """
    return [condition * feature for feature in (*feature_ids, 0, 0)[:3]]


def _offer_features(f: _Fields) -> list[list[Array]]:
    """Return the features of the slots, of the count 0, and of the counts 1 to 8."""
    xp, ranks, slots = f.xp, f.range(0, NUM_MOTIFS), f.range(0, HAND_SIZE)
    # The cards of each rank fill the slots up to, but not including, its entry of `ends`.
    ends = xp.cumulative_sum(f.hand, axis=-1)[..., None, :]
    slot_has_rank = (slots[:, None] < ends) & (slots[:, None] >= ends - f.hand[..., None, :])

    def by_slot(rank_values: Array) -> Array:
        return xp.sum(slot_has_rank * rank_values[..., None, :], axis=-1)

    remaining = f.capped(by_slot(ends[..., 0, :]) - 1 - slots, 5)
    role = v0.CARD_ROLE + by_slot(6 * f.capped(ranks, 3)) + remaining
    ahead = by_slot((v0.CARD_AHEAD + f.steps_to_motif) * (ranks > 0))
    demand = v0.CARD_DEMAND + f.capped(f.wanted, 2) + 3 * f.leader_wants + 6 * (f.swap_got > 0)
    counts = slots + 1
    heard = v0.COUNT_HEARD + f.capped(f.calls_heard, 2) + 3 * (counts == f.call_size)
    swapped = v0.COUNT_SWAPPED + 1 * (counts == f.swap_size)
    return [
        _masked_features(f.trading * xp.any(slot_has_rank, axis=-1), role, ahead, by_slot(demand)),
        _masked_features(f.trading, v0.COUNT),
        _masked_features(f.trading, v0.COUNT + counts, heard, swapped),
    ]


def _partner_features(f: _Fields) -> list[list[Array]]:
    """Return the features of accepting all rivals, of accepting only one, and of toggling one."""
    showed, kind = v0.PARTNER_SHOWED + f.capped(f.shown_of_seat_motif, 3), 1 + f.accepts
    calls = v0.PARTNER_CALLS + 1 * ((f.call_size > 0) & (f.calls == f.call_size))
    rivals = f.trading * f.is_rival
    return [
        _masked_features(f.trading, v0.PARTNER_KIND),
        _masked_features(rivals, v0.PARTNER_KIND + 1, showed, calls),
        _masked_features(rivals, v0.PARTNER_KIND + 1 + kind, showed + 4 * kind, calls + 2 * kind),
    ]


def _bonus_features(f: _Fields) -> list[list[Array]]:
    """Return the features of the ways to use the bonus: moving further, and pushing each rival."""
    xp, to_home, progress = f.xp, f.rivals_to_home, f.rival_progress
    ring = xp.floor((f.progress + f.to_home) / 2)
    push_length = f.capped(xp.where(progress >= ring, progress - ring, progress), v0.RULEBOOK_PUSH)
    lead = v0.PUSH_LEAD + f.capped(xp.floor((to_home - f.leader_to_home + 1) / 2), 3)
    length = v0.PUSH_LENGTH + push_length + 3 * f.moves_later
    to_home_after_move = to_home - f.shown_of_rival_motif * f.moves_later
    threat = v0.PUSH_THREAT + xp.clip(xp.floor((to_home_after_move + 3) / 2), 0, 7)
    return [
        _masked_features(f.choosing, v0.TAKE),
        _masked_features(f.choosing * f.is_rival, lead, length, threat),
    ]
