"""The policy head: from a network's outputs to action logits, probabilities and sampled actions.

`action_logits` defines the logits. The kernels are a faster way to the same probabilities on the
CPU. They compute logits only for the legal actions, which in Kaos and Super Kaos are about a fifth
of all actions. See `Encoder` for *parts* and *action features*.
"""

import functools
import threading
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from kaos_env._jit import (
    Span,
    fastmath,
    inline,
    kernel,
    packed,
    run_in_threads,
    thread_count,
    thread_range,
)
from kaos_env._play import Actions, Indices, Masks

from .mlp import BLOCK, Floats, Mlp, activations_for, forward, outputs_of, set_inputs

FeatureIds = NDArray[np.uint8]
"""Action feature indices `[n, 3, parts]`. The logit of a part is the sum of the three network
outputs at these indices. An `mlp` network has no parts.
"""

_LOGIT_FLOOR = np.float32(-60)
"""Logits are shifted to a maximum of 0 and then clipped here, to avoid slow subnormal numbers."""
_SIMD_WIDTH = 32
"""Loop lengths are padded to a multiple of this number, so that the whole loop is vectorised."""
_BYTES_TO_BITS = np.uint64(0x0102040810204080)
"""Multiplying eight bytes of 0 or 1 by this number gathers them as the bits of the highest byte."""


class Head(NamedTuple):
    """A graph of additions that computes the action logits from the logits of the parts.

    The graph's nodes are numbered in this order: one node per part, one node that is always 0, and
    one node per row of `sums`. If `terms` is empty, the network outputs are the action logits.
    """

    sums: NDArray[np.uint8] = np.zeros((0, 2), np.uint8)
    """`[sum nodes, 2]`: the indices of the two earlier nodes that each sum node adds."""
    terms: NDArray[np.uint8] = np.zeros((0, 3), np.uint8)
    """`[actions, 3]`: the indices of the three nodes that add up to each action's logit."""


def action_logits(outputs: Any, feature_ids: Any, parts: Any) -> Any:
    """Return the logits `[..., actions]` of actions that have parts, in torch, JAX or NumPy.

    Args:
        outputs: The network's score for each action feature, `[..., features]`.
        feature_ids: The three features of each part, as int32 or int64 `[..., 3 * parts]`.
        parts: The `[parts, actions]` matrix from `Encoder.parts`.
    """
    xp, num_parts = array_namespace(outputs), parts.shape[0]
    # Index by hand, because `take_along_axis` would make `torch.export` fix the batch size.
    flat_ids = xp.reshape(feature_ids, (-1, feature_ids.shape[-1]))
    starts = (
        xp.cumulative_sum(xp.ones_like(flat_ids[:, :1]), axis=0, dtype=feature_ids.dtype) - 1
    ) * outputs.shape[-1]
    picked = xp.take(xp.reshape(outputs, (-1,)), xp.reshape(flat_ids + starts, (-1,)), axis=0)
    picked = xp.reshape(picked, feature_ids.shape)
    part_logits = (
        picked[..., :num_parts]
        + picked[..., num_parts : 2 * num_parts]
        + picked[..., 2 * num_parts :]
    )
    return part_logits @ xp.astype(parts, outputs.dtype, copy=False)


class SoftmaxWorkspace(NamedTuple):
    """Scratch buffers that `softmax` fills for one observation.

    Attributes:
        legal: The legal actions, in increasing order.
        log_probs: The log-probability of each action in `legal`.
        probs: The probability of each action in `legal`.
        nodes: The value of each node of the `Head`.
    """

    legal: NDArray[np.uint16]
    log_probs: Floats
    probs: Floats
    nodes: Floats


def softmax_scratch(num_actions: int) -> Floats:
    """Return memory for a `SoftmaxWorkspace` per thread, which `workspace_in` unpacks."""
    return _cached_scratch(threading.get_ident(), thread_count(), num_actions)


@functools.lru_cache(32)
def _cached_scratch(_caller: int, threads: int, num_actions: int) -> Floats:
    # `Head` numbers its nodes with uint8, so there are at most 256. Only four rows are used. The
    # others keep the threads' buffers apart, so that no core fetches those of another.
    return np.zeros((threads, 8, max(num_actions, 256) + 2 * _SIMD_WIDTH), np.float32)


@inline
def workspace_in(scratch: Floats, thread: int) -> SoftmaxWorkspace:
    buffers = scratch[thread]
    return SoftmaxWorkspace(buffers[0].view(np.uint16), buffers[1], buffers[2], buffers[3])


class PolicyInputs(NamedTuple):
    """What the kernels need to compute a policy for n observations."""

    mlp: Mlp
    head: Head
    inputs: Floats
    """`[n, inputs]`: the MLP's inputs."""
    feature_ids: FeatureIds
    masks: Masks
    """Action masks that contain only 0 and 1. Observation i has the mask `masks[rows[i]]`."""
    rows: Indices


def action_probs(policy: PolicyInputs) -> NDArray[np.float64]:
    """Return the action probabilities, `[n, actions]`.

    An observation's probabilities contain a NaN if it has a NaN logit or no legal action.
    """
    probs = np.empty((len(policy.rows), policy.masks.shape[1]))
    _run_policy(policy, np.empty((0, 0)), probs)
    return probs


def choose_actions(policy: PolicyInputs, uniforms: NDArray[np.float64]) -> tuple[Actions, Floats]:
    """Sample actions, and return them and their log-probabilities, in the shape of `uniforms`.

    `uniforms` has random numbers in [0, 1), for inverse transform sampling. Its shape is `[n]` for
    one action per observation, or `[n, samples]` for several.
    """
    samples = uniforms if uniforms.ndim == 2 else uniforms[:, None]
    actions, log_probs = _run_policy(policy, np.ascontiguousarray(samples), np.empty((0, 0)))
    return actions.reshape(uniforms.shape), log_probs.reshape(uniforms.shape)


def _run_policy(
    policy: PolicyInputs, uniforms: NDArray[np.float64], probs: NDArray[np.float64]
) -> tuple[Actions, Floats]:
    chosen = np.empty(uniforms.shape, np.int64), np.empty(uniforms.shape, np.float32)
    scratch = activations_for(policy.mlp), softmax_scratch(policy.masks.shape[1])
    arguments = policy, uniforms, *scratch, *chosen, probs
    run_in_threads(_policy_kernel, arguments, len(policy.rows), BLOCK)
    return chosen


@kernel
def _policy_kernel(
    policy: PolicyInputs,
    uniforms: NDArray[np.float64],
    activation_scratch: Floats,
    scratch: Floats,
    actions: Actions,
    log_probs: Floats,
    probs: NDArray[np.float64],
    span: Span,
) -> None:
    """Fill `actions` and `log_probs` if there are `uniforms`, and otherwise fill `probs`."""
    mlp, head, inputs, feature_ids, masks, rows = policy
    indices = thread_range(span)
    activations, workspace = activation_scratch[span[2]], workspace_in(scratch, span[2])
    for first in range(indices.start, indices.stop, BLOCK):
        stop = min(first + BLOCK, indices.stop)
        for i in range(first, stop):
            set_inputs(mlp, inputs[i], activations[i - first])
        forward(mlp, activations, stop - first)
        for i in range(first, stop):
            packed.prefetch(masks, rows[min(i + 2, len(rows) - 1)] * masks.shape[1], masks.shape[1])
            outputs = outputs_of(mlp, activations[i - first])
            count = softmax(outputs, feature_ids[i], head, masks[rows[i]], workspace)
            for j in range(uniforms.shape[1]):
                index = _sample(workspace.probs, count, uniforms[i, j])
                actions[i, j], log_probs[i, j] = workspace.legal[index], workspace.log_probs[index]
            if not len(uniforms):
                _spread(workspace, count, probs[i])


@inline
def _sample(probs: Floats, count: int, uniform: float) -> int:
    """Return the index at which the running sum of `probs[:count]` passes `uniform`."""
    remaining, index = uniform, 0
    while index + 8 < count and remaining >= _sum_of_eight(probs[index:]):
        remaining -= _sum_of_eight(probs[index:])
        index += 8
    remaining -= probs[index]
    while remaining >= 0 and index + 1 < count:
        index += 1
        remaining -= probs[index]
    if remaining >= 0:  # rounding made the probabilities sum to less than the random number
        index = int(probs[:count].argmax())
    return index


@inline
def _sum_of_eight(values: Floats) -> float:
    total = 0.0
    for i in range(4):
        total += np.float64(values[i]) + np.float64(values[i + 4])
    return total


@inline
def _spread(workspace: SoftmaxWorkspace, count: int, probs: NDArray[np.float64]) -> None:
    """Write the probability of every action to `probs`, normalised again in float64."""
    total = 0.0
    for i in range(count):
        total += workspace.probs[i]
    for action in range(len(probs)):
        probs[action] = 0.0 if count else np.nan
    for i in range(count):
        probs[workspace.legal[i]] = workspace.probs[i] / total


@inline
def softmax(
    outputs: Floats, feature_ids: FeatureIds, head: Head, mask: Masks, workspace: SoftmaxWorkspace
) -> int:
    """Write one observation's softmax to `workspace`, and return the number of legal actions."""
    _, log_probs, probs, _ = workspace
    count = legal_logits(outputs, feature_ids, head, mask, workspace)
    padded = (count // _SIMD_WIDTH + 1) * _SIMD_WIDTH if count % _SIMD_WIDTH or not count else count
    padding = log_probs[count : count + _SIMD_WIDTH]
    for i in range(_SIMD_WIDTH):
        padding[i] = -np.inf
    max_logit = _max(log_probs[:padded])
    for i in range(padded):
        shifted = log_probs[i] - max_logit
        log_probs[i] = _LOGIT_FLOOR if shifted < _LOGIT_FLOOR else shifted
        probs[i] = _exp(log_probs[i])
    total = vector_sum(probs[:padded])
    scale, log_total = np.float32(1) / total, np.log(total)
    for i in range(padded):
        probs[i] *= scale
        log_probs[i] -= log_total
    return count


@inline
def legal_logits(
    outputs: Floats, feature_ids: FeatureIds, head: Head, mask: Masks, workspace: SoftmaxWorkspace
) -> int:
    """List the legal actions in `workspace`, and return their number.

    Their logits are written to `workspace.log_probs`.
    """
    legal, logits, _, nodes = workspace
    count, terms = np.uint64(0), head.terms
    if len(terms):
        _fill_nodes(outputs, feature_ids, head, nodes)
    for first in range(0, len(mask), 64):
        remaining = _mask_bits(mask[first : first + 64])
        while remaining:
            action = np.uint64(first + packed.lowest_bit(remaining))  # unsigned indices are quicker
            legal[count] = action
            if len(terms):
                low, high, third = terms[action, 0], terms[action, 1], terms[action, 2]
                logits[count] = nodes[low] + nodes[high] + nodes[third]
            else:
                logits[count] = outputs[action]
            count, remaining = count + np.uint64(1), packed.without_lowest_bit(remaining)
    return int(np.int64(count))


@inline
def _mask_bits(mask: Masks) -> int:
    """Convert up to 64 entries of a mask, which must be 0 or 1, to the bits of an integer."""
    bits, whole = np.uint64(0), len(mask) // 8 * 8
    for start in range(0, whole, 8):
        gathered = np.uint64(packed.load(mask[start:])) * _BYTES_TO_BITS
        bits |= gathered >> np.uint64(56) << np.uint64(start)
    for index in range(whole, len(mask)):
        bits |= np.uint64(mask[index] != 0) << np.uint64(index)
    return int(np.int64(bits))


@inline
def _fill_nodes(outputs: Floats, feature_ids: FeatureIds, head: Head, nodes: Floats) -> None:
    """Compute the value of each part node and each sum node of `head`."""
    num_parts = feature_ids.shape[1]
    for part in range(num_parts):
        nodes[part] = (
            outputs[feature_ids[0, part]]
            + outputs[feature_ids[1, part]]
            + outputs[feature_ids[2, part]]
        )
    nodes[num_parts], sums = 0, nodes[num_parts + 1 :]
    for i in range(len(head.sums)):
        sums[i] = nodes[head.sums[i, 0]] + nodes[head.sums[i, 1]]


@inline
def add_gradient(
    logit_grads: Floats,
    feature_ids: FeatureIds,
    head: Head,
    workspace: SoftmaxWorkspace,
    output_grads: Floats,
) -> None:
    """Backpropagate gradients from the legal actions' logits, and add them to `output_grads`.

    `logit_grads` has one entry per legal action, in the order that `softmax` wrote to `workspace`.
    """
    legal, nodes = workspace.legal, workspace.nodes
    if not len(head.terms):
        for i in range(len(logit_grads)):
            output_grads[legal[i]] += logit_grads[i]
        return
    num_parts = feature_ids.shape[1]
    nodes[: num_parts + 1 + len(head.sums)] = 0
    for i in range(len(logit_grads)):
        for term in range(3):
            nodes[head.terms[legal[i], term]] += logit_grads[i]
    for i in range(len(head.sums) - 1, -1, -1):
        for operand in range(2):
            nodes[head.sums[i, operand]] += nodes[num_parts + 1 + i]
    for part in range(num_parts):
        if nodes[part] != 0:
            for feature in range(3):
                output_grads[feature_ids[feature, part]] += nodes[part]


@inline
def _exp(x: np.float32) -> np.float32:
    """Return exp(x) for x in [`_LOGIT_FLOOR`, 0], as `2**k * exp(x - k * ln 2)`.

    The second factor is a Taylor series. This replaces libm's `exp`, which is not vectorised.
    """
    k = np.rint(x * np.float32(1.44269504))  # x / ln 2
    # ln 2 is written as the difference of two constants, for more precision than one float32 has.
    remainder = x - k * np.float32(0.693359375) + k * np.float32(2.12194440e-4)
    series = np.float32(1 / 720)
    for factorial in 120, 24, 6, 2, 1, 1:
        series = series * remainder + np.float32(1 / factorial)
    # Build 2**k from its float32 bits: the exponent has a bias of 127, and starts at bit 23.
    return np.float32(series * np.int32(np.int32(k) + 127 << 23).view(np.float32))


@inline
def _max(values: Floats) -> np.float32:
    """Return the maximum. The floats are compared as integers, so that the loop is vectorised.

    Flipping the lower 31 bits of each negative float makes the two orders agree.
    """
    bits = values.view(np.int32)
    best = np.int32(-(2**31))
    for i in range(len(bits)):
        best = max(best, np.int32(bits[i] ^ (bits[i] >> 31 & 0x7FFFFFFF)))
    return np.int32(best ^ (best >> 31 & 0x7FFFFFFF)).view(np.float32)


@fastmath
def vector_sum(values: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(values)):
        total += values[i]
    return total
