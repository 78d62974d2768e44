"""The two ends of the `offers` network on the array API, for torch, JAX and NumPy alike.

Tests hold them equal to the kernels in `_encoder`. No shape or branch here depends on a value, so
they can be traced, exported and vectorised. For the same reason they raise no error for an
observation with a negative number, as a normalised one has, but give NaN.
"""

from typing import Any

from array_api_compat import array_namespace, device

from kaos_env._core import MAX_SEATS
from kaos_env.kaos import HAND_SIZE, LAYOUT, NUM_MOTIFS

from . import _encoder as tag

Array = Any


def offer_inputs(observation: Array) -> Array:
    """The network's inputs `[..., 104]`, as float32, for observations `[..., 192]`."""
    seat = _Seat(observation)
    unused = 0 * seat.rows[..., :2]
    return seat.checked(seat.joined([*_hand(seat), *_trading(seat), *_race(seat), unused]))


def offer_logits(prices: Array, observation: Array, parts: Array) -> Array:
    """The logits `[..., 279]`, from the tags' prices and the matrix of `Encoder.parts`."""
    seat = _Seat(observation)
    xp, families = seat.xp, (*_card_tags(seat), *_partner_tags(seat), *_choice_tags(seat))
    tags = seat.joined([family[place] for place in range(3) for family in families])
    tags = xp.clip(xp.astype(tags, xp.int32), 0, tag.NUM_TAGS - 1)
    return action_logits(seat.checked(prices), tags, parts)


def action_logits(prices: Array, tags: Array, parts: Array) -> Array:
    """Add up the prices of each action's tags, which are `[..., 3 * parts]`."""
    xp, count = array_namespace(prices), parts.shape[0]
    # As `take_along_axis`, which would fix the batch size of a torch export.
    rows = xp.reshape(tags, (-1, tags.shape[-1]))
    starts = (
        xp.cumulative_sum(xp.ones_like(rows[:, :1]), axis=0, dtype=tags.dtype) - 1
    ) * prices.shape[-1]
    picked = xp.take(xp.reshape(prices, (-1,)), xp.reshape(rows + starts, (-1,)), axis=0)
    picked = xp.reshape(picked, tags.shape)
    by_part = picked[..., :count] + picked[..., count : 2 * count] + picked[..., 2 * count :]
    return by_part @ xp.astype(parts, prices.dtype, copy=False)


class _Seat:
    """Each field of the observations, unscaled, is an attribute. Every array keeps a last axis."""

    def __init__(self, observation: Array) -> None:
        self.xp = xp = array_namespace(observation)
        self.rows = xp.astype(observation, xp.float32, copy=False)
        rivals = self.range(1, MAX_SEATS)
        self.is_rival = rivals < self.num_players
        standing = xp.where(self.is_rival, self.rival_progress * MAX_SEATS - rivals, -MAX_SEATS)
        self.is_leader = standing == xp.max(standing, axis=-1, keepdims=True)
        self.rivals_to_home = self.progress + self.to_home - self.rival_progress
        self.nearest = self.total(self.rivals_to_home * self.is_leader)
        self.leader_wants = self.motif_order == self.total(self.rival_pictures * self.is_leader)
        shown = xp.reshape(self.revealed, (*self.rows.shape[:-1], MAX_SEATS - 1, NUM_MOTIFS))
        wants = self.rival_pictures[..., None] == self.motif_order[..., None, :]
        self.shown_mine, self.shown_theirs = shown[..., 0], xp.sum(shown * wants, axis=-1)
        self.called, self.swapped = self.total(self.own_call), self.total(self.swap_got)
        turns = self.range(0, MAX_SEATS) - self.first_mover
        turns = xp.where(turns < 0, turns + self.num_players, turns)
        self.turn, self.moves_later = turns[..., :1], turns[..., 1:] > turns[..., :1]

    def __getattr__(self, name: str) -> Array:
        return self.rows[..., LAYOUT.slices[name]] * LAYOUT.fields[name].scale

    def range(self, start: int, stop: int, step: int = 1) -> Array:
        return self.xp.arange(start, stop, step, dtype=self.xp.float32, device=device(self.rows))

    def total(self, values: Array) -> Array:
        return self.xp.sum(values, axis=-1, keepdims=True)

    def capped(self, values: Array, limit: int) -> Array:
        return self.xp.clip(values, max=limit)

    def one_hot(self, value: Array, size: int) -> Array:
        """Inputs for the values 1 to `size`."""
        return value == self.range(1, size + 1)

    def joined(self, parts: list[Array]) -> Array:
        xp = self.xp
        return xp.concat([xp.astype(part, xp.float32, copy=False) for part in parts], axis=-1)

    def checked(self, values: Array) -> Array:
        xp, lowest = self.xp, self.xp.min(self.rows, axis=-1, keepdims=True)
        return values + xp.astype(xp.where(lowest >= 0, 0 * lowest, xp.nan), values.dtype)


def _hand(s: _Seat) -> list[Array]:
    hand, pictures = s.hand, s.hand[..., :1]
    return [
        s.one_hot(s.capped(pictures, 6), 6),
        pictures / 2 - 1,
        *(hand[..., rank : rank + 1] >= s.range(2, 6 - rank) for rank in range(1, 4)),
        s.total((hand * (s.wanted > 0))[..., 1:]) / 4,
        s.capped(s.wanted[..., :3], 2),
        s.one_hot(s.steps_to_motif[..., 1:2], 7),
        s.held_ahead[..., :7] / 2,
        s.total(hand * s.leader_wants) / 2,
    ]


def _trading(s: _Seat) -> list[Array]:
    shown, age = s.shown_mine * s.is_rival, s.swap_age
    return [
        s.choosing,
        s.sand,
        s.ticks_left <= s.joined([s.range(1, 6), s.range(6, 15, 2)]),
        s.capped(s.calls_heard[..., :6], 2),
        s.one_hot(s.capped(s.called, 5), 5),
        s.one_hot(s.capped(s.swapped, 4), 4),
        *(age <= level for level in (0, 1, 3)),
        s.swap_got[..., :1],
        s.xp.max(shown, axis=-1, keepdims=True) / 2,
        s.total(shown * (s.rival_pictures == s.picture_motif)) / 2,
    ]


def _race(s: _Seat) -> list[Array]:
    xp, to_home, nearest = s.xp, s.to_home, s.nearest
    players, lead = xp.clip(s.num_players, min=2), nearest - to_home
    others = xp.where(s.is_rival & ~s.is_leader, s.rivals_to_home - to_home, 16.0)
    second = s.capped(xp.min(others, axis=-1, keepdims=True), 16)
    mean = s.total(s.rivals_to_home * s.is_rival) / (players - 1) - to_home
    return [
        s.one_hot(players - 1, 7),
        s.bonus_rules,
        s.turn / players,
        xp.any(s.moves_later & s.is_leader, axis=-1, keepdims=True),
        s.capped(to_home / 16, 3) - 1,
        s.capped(s.progress, 2) / 2,
        s.to_ring == 0,
        to_home <= s.joined([s.range(1, 8), s.range(10, 15, 4)]),
        s.capped(nearest / 16, 3) - 1,
        *(nearest <= level for level in (2, 4, 5, 7, 10, 14)),
        xp.clip(s.joined([lead, second, mean]) / 6, -3, 3),
        *(lead <= level for level in (-7, -3, 0, 3)),
        s.total(s.shown_theirs * s.is_leader) / 2,
    ]


def _tagged(where: Array, *tags: Array) -> list[Array]:
    """The three tags of some parts. They are blank, which is 0, elsewhere and where left out."""
    return [where * each for each in (*tags, 0, 0)[:3]]


def _card_tags(s: _Seat) -> list[list[Array]]:
    """Those of the slots, of the count 0, and of the other counts."""
    xp, ranks, slots = s.xp, s.range(0, NUM_MOTIFS), s.range(0, HAND_SIZE)
    ends = xp.cumulative_sum(s.hand, axis=-1)[..., None, :]
    holds = (slots[:, None] < ends) & (slots[:, None] >= ends - s.hand[..., None, :])

    def by_slot(by_rank: Array) -> Array:
        return xp.sum(holds * by_rank[..., None, :], axis=-1)

    left = s.capped(by_slot(ends[..., 0, :]) - 1 - slots, 5)
    role = tag.CARD_ROLE + by_slot(6 * s.capped(ranks, 3)) + left
    ahead = by_slot((tag.CARD_AHEAD + s.steps_to_motif) * (ranks > 0))
    demand = tag.CARD_DEMAND + s.capped(s.wanted, 2) + 3 * s.leader_wants + 6 * (s.swap_got > 0)
    counts = slots + 1
    heard = tag.COUNT_HEARD + s.capped(s.calls_heard, 2) + 3 * (counts == s.called)
    swapped = tag.COUNT_SWAPPED + 1 * (counts == s.swapped)
    return [
        _tagged(s.trading * xp.any(holds, axis=-1), role, ahead, by_slot(demand)),
        _tagged(s.trading, tag.COUNT),
        _tagged(s.trading, tag.COUNT + counts, heard, swapped),
    ]


def _partner_tags(s: _Seat) -> list[list[Array]]:
    """Those of accepting all, of accepting only one rival, and of switching one on or off."""
    showed, kind = tag.PARTNER_SHOWED + s.capped(s.shown_mine, 3), 1 + s.accepts
    calls = tag.PARTNER_CALLS + 1 * ((s.called > 0) & (s.calls == s.called))
    rivals = s.trading * s.is_rival
    return [
        _tagged(s.trading, tag.PARTNER_KIND),
        _tagged(rivals, tag.PARTNER_KIND + 1, showed, calls),
        _tagged(rivals, tag.PARTNER_KIND + 1 + kind, showed + 4 * kind, calls + 2 * kind),
    ]


def _choice_tags(s: _Seat) -> list[list[Array]]:
    """Those of taking the bonus, and of pushing each rival."""
    xp, to_home, progress = s.xp, s.rivals_to_home, s.rival_progress
    ring = xp.floor((s.progress + s.to_home) / 2)
    back = s.capped(xp.where(progress >= ring, progress - ring, progress), tag.RULEBOOK_PUSH)
    lead = tag.PUSH_LEAD + s.capped(xp.floor((to_home - s.nearest + 1) / 2), 3)
    length = tag.PUSH_LENGTH + back + 3 * s.moves_later
    after = to_home - s.shown_theirs * s.moves_later
    threat = tag.PUSH_THREAT + xp.clip(xp.floor((after + 3) / 2), 0, 7)
    return [_tagged(s.choosing, tag.TAKE), _tagged(s.choosing * s.is_rival, lead, length, threat)]
