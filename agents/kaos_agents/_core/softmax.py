"""From a network's outputs to action probabilities, for playing and for training alike."""

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import fastmath, inline, kernel
from kaos_env._play import Masks

Floats = NDArray[np.float32]
_FLOOR = np.float32(-60)
"""Logits are clipped to this far below the highest, which avoids slow subnormal numbers."""


def part_logits(tag_logits: Floats, tags: NDArray[np.uint8]) -> Floats:
    """`[n, parts]`: each action part's logit, the sum of the outputs that its tags index."""
    out = np.zeros((len(tags), tags.shape[2]), np.float32)
    _add_logits(tag_logits, tags, out)
    return out


@kernel
def _add_logits(tag_logits: Floats, tags: NDArray[np.uint8], out: Floats) -> None:
    for row in range(len(tags)):
        for place in range(tags.shape[1]):
            for part in range(tags.shape[2]):
                out[row, part] += tag_logits[row, tags[row, place, part]]


def masked_softmax(logits: Floats, mask: Masks) -> tuple[Floats, Floats, Floats]:
    """The probabilities, the log-probabilities (valid where legal), and each row's entropy."""
    outputs = np.empty_like(logits), np.empty_like(logits), np.empty(len(logits), np.float32)
    _masked_softmax(logits, mask, *outputs)
    return outputs


@kernel
def _masked_softmax(
    logits: Floats, mask: Masks, probs: Floats, log_probs: Floats, entropy: Floats
) -> None:
    """Works a row at a time, so that it stays in the cache, in loops that are all vectorised."""
    actions = logits.shape[1]
    for row in range(len(logits)):
        legal, row_probs, gaps = mask[row], probs[row], log_probs[row]
        for a in range(actions):
            gaps[a] = logits[row, a] + np.float32(1 - legal[a]) * np.float32(-1e30)
        highest = _highest(gaps)
        for a in range(actions):
            gap = gaps[a] - highest
            gaps[a] = _FLOOR if gap < _FLOOR else gap
        for a in range(actions):
            row_probs[a] = _exp(gaps[a])
        total, weighted = masked_sums(legal, row_probs, gaps)
        scale, log_total = np.float32(1) / total, np.log(total)
        entropy[row] = log_total - weighted * scale
        for a in range(actions):
            row_probs[a] *= scale * np.float32(legal[a])
        for a in range(actions):
            gaps[a] -= log_total


@inline
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x from `_FLOOR` to 0, as 2**k times a Taylor series. libm's is not vectorised."""
    k = np.rint(x * np.float32(1.44269504))
    rest = x - k * np.float32(0.693359375) + k * np.float32(2.12194440e-4)  # ln 2, in two parts
    series = np.float32(1)
    for n in range(7, 0, -1):
        series = np.float32(1) + series * rest * np.float32(1 / n)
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
def masked_sums(mask: Masks, probs: Floats, log_probs: Floats) -> tuple[np.float32, np.float32]:
    total = weighted = np.float32(0)
    for action in range(len(mask)):
        legal = probs[action] * np.float32(mask[action])
        total += legal
        weighted += legal * log_probs[action]
    return total, weighted
