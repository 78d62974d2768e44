"""Kernels that compute the gradient of `ppo_loss` for a pair of MLPs, on several threads.

A minibatch is split into *chunks*. Each chunk's gradient goes to its own array, and these arrays
are then summed in order. The result therefore does not depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaos_agents._core import (
    BLOCK,
    FeatureIds,
    Floats,
    Head,
    Mlp,
    SoftmaxWorkspace,
    add_gradient,
    add_product,
    forward,
    legal_logits,
    outputs_of,
    set_inputs,
    softmax,
    vector_sum,
    workspace_in,
)
from kaos_env._core import Flags
from kaos_env._jit import Span, fastmath, inline, kernel, packed, thread_range
from kaos_env._play import Actions, Indices, Masks

from .loss import MASKED_LOGIT, Objective

_MIN_PROB = np.float32(1e-20)
"""Smaller probabilities count as 0 in the gradient, which avoids slow subnormal numbers."""


class Decisions(NamedTuple):
    """A flattened rollout, and a minibatch of it. A *position* is an index into the minibatch."""

    feature_ids: FeatureIds
    masks: Masks
    actions: Actions
    """`[decisions, trials]`: the sampled actions. `log_probs` has the same shape."""
    log_probs: Floats
    returns: Floats
    indices: Indices
    """For each position, the decision's index into the arrays above."""
    advantages: Floats
    """The advantages of the sampled actions at each position."""
    in_focus: Flags
    """For each position, whether the policy loss includes it."""
    logit_grads: Floats
    """The gradient of a user's term with respect to the logits of the first few positions."""
    value_grads: Floats
    """The same for the values."""


class MlpTask(NamedTuple):
    """One MLP's part of a minibatch gradient."""

    mlp: Mlp
    transposed: Floats
    """Row u has the weights to unit u from the units of the previous layer."""
    inputs: Floats
    """The MLP's inputs for the whole rollout."""
    positions: Indices
    """The positions in the minibatch that contribute to the gradient."""
    gradients: Floats
    """Each chunk's gradient, in the layout of `transposed`. The last column is for the biases."""
    scratch: Floats
    """`[threads, 3, BLOCK, units]`."""


@kernel
def chunk_gradients(
    tasks: tuple[MlpTask, MlpTask],
    decisions: Decisions,
    head: Head,
    prior: Floats,
    objective: Objective,
    softmax_scratch: Floats,
    metrics: NDArray[np.float64],
    span: Span,
) -> None:
    """Compute the chunks' gradients for the policy task and the value task.

    Index `2 * c` is the policy's chunk c, and `2 * c + 1` is the value's. The same row of `metrics`
    receives the sums of the chunk's `METRICS`.
    """
    for index in thread_range(span):
        chunk, is_value = divmod(index, 2)
        task, workspace = tasks[is_value], workspace_in(softmax_scratch, span[2])
        mlp, gradient, scratch = task.mlp, task.gradients[chunk], task.scratch[span[2]]
        activations, deltas = scratch[0], scratch[1]
        for unit in range(mlp.starts[1], len(gradient)):
            _clear(gradient[unit])
        count, chunks = len(task.positions), len(task.gradients)
        stop = count * (chunk + 1) // chunks
        for first in range(count * chunk // chunks, stop, BLOCK):
            positions = task.positions[first : min(first + BLOCK, stop)]
            for row in range(len(positions)):
                upcoming = decisions.indices[task.positions[min(first + row + 4, count - 1)]]
                packed.prefetch(task.inputs, upcoming * task.inputs.shape[1], task.inputs.shape[1])
                set_inputs(mlp, task.inputs[decisions.indices[positions[row]]], activations[row])
                _clear(deltas[row])
            forward(mlp, activations, len(positions))
            for row in range(len(positions)):
                outputs, grads = outputs_of(mlp, activations[row]), outputs_of(mlp, deltas[row])
                position, sums = positions[row], metrics[index]
                if is_value:
                    grads[0] = _value_gradient(outputs[0], decisions, position, objective, sums)
                    continue
                _prefetch(decisions, positions[min(row + 2, len(positions) - 1)])
                decision = decisions.indices[position]
                ids = decisions.feature_ids[decision]
                num_legal = softmax(outputs, ids, head, decisions.masks[decision], workspace)
                _logit_gradient(workspace, num_legal, decisions, position, prior, objective, sums)
                add_gradient(workspace.probs[:num_legal], ids, head, workspace, grads)
            _backward(task, activations, deltas, scratch[2], len(positions), gradient)


@inline
def _prefetch(decisions: Decisions, position: int) -> None:
    decision, masks, ids = decisions.indices[position], decisions.masks, decisions.feature_ids
    packed.prefetch(masks, decision * masks.shape[1], masks.shape[1])
    packed.prefetch(ids, decision * 3 * ids.shape[2], 3 * ids.shape[2])


@inline
def _value_gradient(
    value: float,
    decisions: Decisions,
    position: int,
    objective: Objective,
    sums: NDArray[np.float64],
) -> float:
    """Return the loss's derivative with respect to one decision's value."""
    error = value - decisions.returns[decisions.indices[position]]
    sums[1] += error * error
    extra = decisions.value_grads[position] if position < len(decisions.value_grads) else 0.0
    return float(2 * objective.value_weight * error / len(decisions.indices) + extra)


@inline
def _logit_gradient(
    workspace: SoftmaxWorkspace,
    num_legal: int,
    decisions: Decisions,
    position: int,
    prior: Floats,
    objective: Objective,
    sums: NDArray[np.float64],
) -> None:
    """Replace `workspace.probs` with the loss's gradient with respect to the legal logits.

    Let p be the probabilities of the legal actions, H their entropy and q the normalised prior. The
    gradients with respect to the logits are then:

    - `onehot(action) - p` for the log-probability of the chosen action,
    - `-p * (log p + H)` for the entropy,
    - `p - q` for the cross-entropy.

    The chain rule multiplies these gradients by the loss's derivatives with respect to the three
    quantities. The first applies once for each sampled action.
    """
    legal, log_probs, probs, legal_prior = workspace
    if decisions.in_focus[position]:
        decision, trials = decisions.indices[position], decisions.actions.shape[1]
        scale, total = 1 / len(decisions.indices), 0.0
        for trial in range(trials):
            chosen = _index_of(decisions.actions[decision, trial], legal, num_legal)
            total += _surrogate_gradient(
                log_probs[chosen], decisions, position, trial, objective, sums, 1 / trials
            )
        for i in range(num_legal):
            legal_prior[i] = prior[legal[i]]
        entropy, cross_entropy, prior_total = _entropies(probs, log_probs, legal_prior[:num_legal])
        dloss_dentropy = np.float32(-scale * objective.entropy_weight)
        exploration = scale * objective.exploration
        # In the total gradient, p is multiplied by `common - dloss_dentropy * log p`.
        common = np.float32(exploration - total - dloss_dentropy * entropy)
        prior_scale = np.float32(exploration / prior_total)
        for i in range(num_legal):
            prob = probs[i] if probs[i] > _MIN_PROB else np.float32(0)
            probs[i] = prob * (common - dloss_dentropy * log_probs[i])
            probs[i] -= prior_scale * legal_prior[i]
        for trial in range(trials):
            chosen = _index_of(decisions.actions[decision, trial], legal, num_legal)
            probs[chosen] += _surrogate_gradient(
                log_probs[chosen], decisions, position, trial, objective, sums, 0.0
            )
        sums[2] -= entropy
        sums[3] += cross_entropy
    else:
        _clear(probs[:num_legal])
    if position < len(decisions.logit_grads):
        for i in range(num_legal):
            extra = decisions.logit_grads[position, legal[i]]
            probs[i] += np.float32(0) if abs(extra) < _MIN_PROB else extra


@inline
def _index_of(action: int, legal: NDArray[np.uint16], num_legal: int) -> int:
    """Return an action's index among the legal actions, which are sorted."""
    index = 0
    for i in range(num_legal):
        index += legal[i] < action
    return index


@inline
def _surrogate_gradient(
    log_prob: float,
    decisions: Decisions,
    position: int,
    trial: int,
    objective: Objective,
    sums: NDArray[np.float64],
    metric_weight: float,
) -> float:
    """Return the loss's derivative with respect to one sampled action's log-probability.

    The action's metrics are multiplied by `metric_weight` and added to `sums`.
    """
    advantage, clip = decisions.advantages[position, trial], objective.clip_range
    log_ratio = log_prob - decisions.log_probs[decisions.indices[position], trial]
    # Use float64, like the clipped ratio, so that the equality test below is exact.
    ratio = np.float64(np.exp(log_ratio))
    surrogate = min(advantage * ratio, advantage * min(max(ratio, 1 - clip), 1 + clip))
    sums[0] -= metric_weight * surrogate
    sums[4] += metric_weight * (ratio - 1 - log_ratio)
    sums[5] += metric_weight * (abs(ratio - 1) > clip)
    scale = 1 / decisions.advantages.size
    return float(-scale * surrogate) if surrogate == advantage * ratio else 0.0


@inline
def _backward(
    task: MlpTask,
    activations: Floats,
    deltas: Floats,
    unit_deltas: Floats,
    count: int,
    gradient: Floats,
) -> None:
    """Backpropagate `count` rows through an MLP, and add the result to `gradient`.

    `deltas` is the loss's gradient with respect to each unit. It must be 0 except in the output
    layer. `unit_deltas` is a scratch buffer for a transposed block of `deltas`.
    """
    starts = task.mlp.starts
    for layer in range(len(starts) - 2, 0, -1):
        below, first = starts[layer - 1], starts[layer]
        stop = first + task.mlp.num_outputs if layer == len(starts) - 2 else starts[layer + 1]
        for unit in range(first, stop, BLOCK):
            size = min(BLOCK, stop - unit)
            block = deltas.reshape(-1)[unit:]
            for i in range(size):
                target = unit_deltas[i, :BLOCK]
                for row in range(count):
                    target[row] = block[np.uint64(row * deltas.shape[1] + i)]
                _clear(target[count:])
                gradient[unit + i, -1] += vector_sum(target)
            inputs, width = (activations, 0, below), first - below
            add_product((gradient, unit, 0), (unit_deltas, 0, 0), inputs, size, width)
            if layer > 1:
                weights = task.transposed, unit, 0
                add_product((deltas, 0, below), (deltas, 0, unit), weights, count, width)
        for row in range(count if layer > 1 else 0):
            hidden, hidden_deltas = activations[row, below:first], deltas[row, below:first]
            for i in range(len(hidden)):
                hidden_deltas[i] = hidden_deltas[i] if hidden[i] != 0 else np.float32(0)


@kernel
def sum_chunks(
    gradients: Floats, starts: Indices, shapes: Indices, out: Floats, span: Span
) -> None:
    """Sum the chunks' gradients into `out`, which has each layer's weight and then its bias.

    `shapes` are those of the weights. Index i stands for row i of every weight that has such a row.
    """
    for row in thread_range(span):
        offset = 0
        for layer in range(len(shapes)):
            height, width = shapes[layer, 0], shapes[layer, 1]
            if row < height:
                total, bias = out[offset + row * width :][:width], np.float32(0)
                _clear(total)
                for chunk in range(len(gradients)):
                    part = gradients[chunk, starts[layer + 1] + row]
                    for i in range(len(total)):
                        total[i] += part[i]
                    bias += part[-1]
                out[offset + height * width + row] = bias
            offset += height * (width + 1)


@kernel
def masked_logits(
    outputs: Floats,
    head: Head,
    feature_ids: FeatureIds,
    masks: Masks,
    indices: Indices,
    softmax_scratch: Floats,
    logits: Floats,
    span: Span,
) -> None:
    """Fill `logits` for a minibatch, from its policy `outputs` and its `indices` in the rollout."""
    for i in thread_range(span):
        workspace, row, decision = workspace_in(softmax_scratch, span[2]), logits[i], indices[i]
        count = legal_logits(outputs[i], feature_ids[decision], head, masks[decision], workspace)
        for action in range(len(row)):
            row[action] = MASKED_LOGIT
        for n in range(count):
            row[workspace.legal[n]] = workspace.log_probs[n]


@inline
def _clear(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = 0


@fastmath
def _entropies(
    probs: Floats, log_probs: Floats, prior: Floats
) -> tuple[np.float32, np.float32, np.float32]:
    """Return the entropy, the cross-entropy H(normalised prior, policy), and the prior's sum."""
    entropy = cross_entropy = total = np.float32(0)
    for i in range(len(prior)):
        entropy -= probs[i] * log_probs[i]
        cross_entropy -= prior[i] * log_probs[i]
        total += prior[i]
    return entropy, cross_entropy / total, total
