"""PPO's losses on the policy, with their gradient by the network's outputs, in one pass."""

from typing import NamedTuple

import numpy as np

from kaos_agents._core import Floats, Head, Room, Tags, add_gradient, room_for, softmax
from kaos_env._jit import fastmath, kernel
from kaos_env._play import Actions, Masks

POLICY_METRICS = (
    "policy_gradient_loss",
    "entropy_loss",
    "cross_entropy",
    "approx_kl",
    "clip_fraction",
)
_NEGLIGIBLE = np.float32(1e-20)
"""Lower probabilities get no gradient, which would make subnormal numbers too."""


class Decisions(NamedTuple):
    """What a rollout has of some decisions."""

    tags: Tags
    masks: Masks
    actions: Actions
    log_probs: Floats
    advantages: Floats


class Objective(NamedTuple):
    """The loss is the clipped surrogate, minus the entropy, plus the cross-entropy from `prior`."""

    clip_range: float
    entropy_weight: float
    exploration: float
    prior: Floats


def policy_gradient(
    outputs: Floats, head: Head, decisions: Decisions, objective: Objective
) -> tuple[Floats, Floats]:
    """The gradient of the rows' summed loss, and each row's `POLICY_METRICS`."""
    gradient, metrics = np.zeros_like(outputs), np.empty((len(outputs), 5), np.float32)
    room = room_for(decisions.masks)
    _gradient(outputs, head, decisions, objective, room, room.probs.copy(), gradient, metrics)
    return gradient, metrics


@kernel
def _gradient(
    outputs: Floats,
    head: Head,
    decisions: Decisions,
    objective: Objective,
    room: Room,
    by_logit: Floats,
    gradient: Floats,
    metrics: Floats,
) -> None:
    """By the logits, the three terms' gradients are onehot - p, -p (log p + H), and p - q."""
    legal, log_probs, probs, _ = room
    clip, by_entropy = objective.clip_range, np.float32(-objective.entropy_weight)
    for row in range(len(outputs)):
        tags, advantage = decisions.tags[row], decisions.advantages[row]
        count, chosen = softmax(outputs[row], tags, head, decisions.masks[row], room), 0
        for i in range(count):
            chosen += legal[i] < decisions.actions[row]
        for i in range(count):
            by_logit[i] = objective.prior[legal[i]]
        entropy, cross_entropy, prior_total = _entropies(probs, log_probs, by_logit[:count])
        log_ratio = log_probs[chosen] - decisions.log_probs[row]
        ratio = np.float64(np.exp(log_ratio))  # as the clipped one is, so that they can be equal
        surrogate = min(advantage * ratio, advantage * min(max(ratio, 1 - clip), 1 + clip))
        by_log_prob = -surrogate if surrogate == advantage * ratio else 0.0
        offset = np.float32(objective.exploration - by_log_prob - by_entropy * entropy)
        pull = np.float32(objective.exploration / prior_total)
        for i in range(count):
            prob = probs[i] if probs[i] > _NEGLIGIBLE else np.float32(0)
            by_logit[i] = prob * (offset - by_entropy * log_probs[i]) - pull * by_logit[i]
        by_logit[chosen] += by_log_prob
        add_gradient(by_logit[:count], tags, head, room, gradient[row])
        metrics[row, 0], metrics[row, 1], metrics[row, 2] = -surrogate, -entropy, cross_entropy
        metrics[row, 3], metrics[row, 4] = ratio - 1 - log_ratio, abs(ratio - 1) > clip


@fastmath
def _entropies(
    probs: Floats, log_probs: Floats, prior: Floats
) -> tuple[np.float32, np.float32, np.float32]:
    """The entropy, the cross-entropy from the prior, and the prior's total before it is scaled."""
    entropy = cross_entropy = total = np.float32(0)
    for i in range(len(prior)):
        entropy -= probs[i] * log_probs[i]
        cross_entropy -= prior[i] * log_probs[i]
        total += prior[i]
    return entropy, cross_entropy / total, total
