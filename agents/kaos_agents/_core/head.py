"""From a network's outputs to action probabilities, for playing and for training alike.

Only the legal actions are scored, which in the Kaos games are about a fifth of all.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import fastmath, inline, kernel, packed
from kaos_env._play import Actions, Masks

Floats = NDArray[np.float32]
Tags = NDArray[np.uint8]
"""`[n, 3, parts]`: the outputs whose sum is each part's logit. A plain network has no parts."""

_FLOOR = np.float32(-60)
"""Logits are clipped to this far below the highest, which avoids slow subnormal numbers."""
_LANES = 32
"""Loops run over a multiple of this, so that all of them is vectorised."""
_BYTES_TO_BITS = np.uint64(0x0102040810204080)


class Head(NamedTuple):
    """How the parts' logits add up to the actions'. With no `terms`, each output is a logit.

    The *nodes* are the parts, then a 0, and then the sums.
    """

    sums: NDArray[np.uint8] = np.zeros((0, 2), np.uint8)
    """For each sum, the two earlier nodes that it adds."""
    terms: NDArray[np.uint8] = np.zeros((0, 3), np.uint8)
    """For each action, the three nodes that make its logit."""


class Room(NamedTuple):
    """Where `softmax` leaves its results: the legal actions, and two numbers for each."""

    legal: NDArray[np.uint16]
    log_probs: Floats
    probs: Floats
    nodes: Floats


def room_for(masks: Masks) -> Room:
    size = masks.shape[1] + _LANES
    floats = (np.zeros(length, np.float32) for length in (size, size, 256))
    return Room(np.zeros(size, np.uint16), *floats)


def action_probs(outputs: Floats, tags: Tags, head: Head, masks: Masks) -> Floats:
    """`[n, actions]`. A row with a NaN among its logits, or with no legal action, holds a NaN."""
    probs = np.zeros(masks.shape, np.float32)
    _fill_probs(outputs, tags, head, masks, room_for(masks), probs)
    return probs


def choose_actions(
    outputs: Floats, tags: Tags, head: Head, masks: Masks, fractions: NDArray[np.float64]
) -> tuple[Actions, Floats]:
    """For each row, the action at that fraction of the probability, and its log-probability."""
    chosen = np.empty(len(masks), np.int64), np.empty(len(masks), np.float32)
    _choose(outputs, tags, head, masks, fractions, room_for(masks), *chosen)
    return chosen


@kernel
def _fill_probs(
    outputs: Floats, tags: Tags, head: Head, masks: Masks, room: Room, probs: Floats
) -> None:
    for row in range(len(masks)):
        count = softmax(outputs[row], tags[row], head, masks[row], room)
        for i in range(max(count, 1)):
            probs[row, room.legal[i]] = room.probs[i]


@kernel
def _choose(
    outputs: Floats,
    tags: Tags,
    head: Head,
    masks: Masks,
    fractions: NDArray[np.float64],
    room: Room,
    actions: Actions,
    log_probs: Floats,
) -> None:
    for row in range(len(masks)):
        count = softmax(outputs[row], tags[row], head, masks[row], room)
        left, place = fractions[row] - room.probs[0], 0
        while left >= 0 and place + 1 < count:
            place += 1
            left -= room.probs[place]
        if left >= 0:  # rounding has left a rest
            place = int(room.probs[:count].argmax())
        actions[row], log_probs[row] = room.legal[place], room.log_probs[place]


@inline
def softmax(outputs: Floats, tags: Tags, head: Head, mask: Masks, room: Room) -> int:
    """Fill the room for one row, and return its number of legal actions."""
    legal, log_probs, probs, nodes = room
    count = _list_legal(mask, legal)
    padded = (count // _LANES + 1) * _LANES if count % _LANES or not count else count
    if len(head.terms):
        _fill_nodes(outputs, tags, head, nodes)
        for i in range(count):
            terms = head.terms[legal[i]]
            log_probs[i] = nodes[terms[0]] + nodes[terms[1]] + nodes[terms[2]]
    else:
        for i in range(count):
            log_probs[i] = outputs[legal[i]]
    rest = log_probs[count : count + _LANES]
    for i in range(_LANES):
        rest[i] = -np.inf
    highest = _highest(log_probs[:padded])
    for i in range(padded):
        gap = log_probs[i] - highest
        log_probs[i] = _FLOOR if gap < _FLOOR else gap
        probs[i] = _exp(log_probs[i])
    total = _sum(probs[:padded])
    scale, log_total = np.float32(1) / total, np.log(total)
    for i in range(padded):
        probs[i] *= scale
        log_probs[i] -= log_total
    return count


@inline
def _list_legal(mask: Masks, legal: NDArray[np.uint16]) -> int:
    """The mask holds only 0 and 1. A product turns eight of its bytes into eight bits."""
    count, words = np.uint64(0), len(mask) // 8
    for first in range(0, words, 8):
        bits = np.uint64(0)
        for word in range(min(words - first, 8)):
            eight = np.uint64(packed.load(mask[8 * (first + word) :])) * _BYTES_TO_BITS
            bits |= eight >> np.uint64(56) << np.uint64(8 * word)
        left = int(np.int64(bits))
        while left:
            legal[count] = 8 * first + packed.lowest_bit(left)
            count, left = count + np.uint64(1), packed.without_lowest_bit(left)
    for action in range(8 * words, len(mask)):
        legal[count] = action
        count += np.uint64(mask[action] != 0)
    return int(np.int64(count))


@inline
def _fill_nodes(outputs: Floats, tags: Tags, head: Head, nodes: Floats) -> None:
    parts = tags.shape[1]
    for part in range(parts):
        nodes[part] = outputs[tags[0, part]] + outputs[tags[1, part]] + outputs[tags[2, part]]
    sums = nodes[parts + 1 :]
    for i in range(len(head.sums)):
        sums[i] = nodes[head.sums[i, 0]] + nodes[head.sums[i, 1]]


@inline
def add_gradient(by_logit: Floats, tags: Tags, head: Head, room: Room, by_output: Floats) -> None:
    """Take a gradient by the logits of the room's legal actions back to the network's outputs."""
    legal, nodes = room.legal, room.nodes
    if not len(head.terms):
        for i in range(len(by_logit)):
            by_output[legal[i]] += by_logit[i]
        return
    parts = tags.shape[1]
    nodes[: parts + 1 + len(head.sums)] = 0
    for i in range(len(by_logit)):
        for term in range(3):
            nodes[head.terms[legal[i], term]] += by_logit[i]
    for i in range(len(head.sums) - 1, -1, -1):
        for side in range(2):
            nodes[head.sums[i, side]] += nodes[parts + 1 + i]
    for part in range(parts):
        if nodes[part] != 0:
            for place in range(3):
                by_output[tags[place, part]] += nodes[part]
    nodes[parts] = 0


@inline
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x from `_FLOOR` to 0, as 2**k times a Taylor series. libm's is not vectorised."""
    k = np.rint(x * np.float32(1.44269504))
    rest = x - k * np.float32(0.693359375) + k * np.float32(2.12194440e-4)  # ln 2, in two parts
    series = np.float32(1 / 720)
    for factorial in 120, 24, 6, 2, 1, 1:
        series = series * rest + np.float32(1 / factorial)
    return np.float32(series * np.int32(np.int32(k) + 127 << 23).view(np.float32))


@inline
def _highest(values: Floats) -> np.float32:
    """The maximum, found on the floats' bits as integers, since only that loop is vectorised."""
    bits = values.view(np.int32)
    best = np.int32(-(2**31))
    for i in range(len(bits)):
        best = max(best, np.int32(bits[i] ^ (bits[i] >> 31 & 0x7FFFFFFF)))
    return np.int32(best ^ (best >> 31 & 0x7FFFFFFF)).view(np.float32)


@fastmath
def _sum(values: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(values)):
        total += values[i]
    return total
