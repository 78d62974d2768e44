"""PPO's policy loss and its gradient with respect to the network's outputs, in a Numba kernel."""

from typing import NamedTuple

import numpy as np

from kaos_agents._core import (
    FeatureIds,
    Floats,
    Head,
    SoftmaxWorkspace,
    add_gradient,
    make_softmax_workspace,
    softmax,
)
from kaos_env._jit import fastmath, kernel
from kaos_env._play import Actions, Masks

POLICY_METRICS = (
    "policy_gradient_loss",
    "entropy_loss",
    "cross_entropy",
    "approx_kl",
    "clip_fraction",
)
_MIN_PROB = np.float32(1e-20)
"""Smaller probabilities count as 0 in the gradient, which avoids slow subnormal numbers."""


class Decisions(NamedTuple):
    """The rollout data that the policy loss needs, with one row per decision.

    `feature_ids` say which network outputs are summed to form each action's logit.
    `log_probs` are the log-probabilities of the chosen actions at the time of the rollout.
    """

    feature_ids: FeatureIds
    masks: Masks
    actions: Actions
    log_probs: Floats
    advantages: Floats


class Objective(NamedTuple):
    """The coefficients of the policy loss.

    The loss is PPO's clipped surrogate loss, minus `entropy_weight` times the entropy, plus
    `exploration` times the cross-entropy H(prior, policy). `prior` has one weight per action,
    and is normalised over the legal actions.
    """

    clip_range: float
    entropy_weight: float
    exploration: float
    prior: Floats


def policy_gradient(
    outputs: Floats, head: Head, decisions: Decisions, objective: Objective
) -> tuple[Floats, Floats]:
    """Compute the policy loss of a batch of decisions, and its gradient.

    `outputs` has the policy network's outputs, with one row per decision. `head` describes how they
    are summed into action logits.

    Returns:
        The gradient of the summed loss with respect to `outputs`, in the same shape, and the
        `POLICY_METRICS` of each decision as a `[decisions, 5]` array.
    """
    gradient, metrics = np.zeros_like(outputs), np.empty((len(outputs), 5), np.float32)
    workspace = make_softmax_workspace(decisions.masks)
    _policy_gradient_kernel(
        outputs, head, decisions, objective, workspace, workspace.probs.copy(), gradient, metrics
    )
    return gradient, metrics


@kernel
def _policy_gradient_kernel(
    outputs: Floats,
    head: Head,
    decisions: Decisions,
    objective: Objective,
    workspace: SoftmaxWorkspace,
    logit_grad: Floats,
    gradient: Floats,
    metrics: Floats,
) -> None:
    """Fill in `gradient` and `metrics`. `workspace` and `logit_grad` are scratch buffers.

    Let p be the probabilities of the legal actions, H their entropy and q the normalised prior. The
    gradients with respect to the logits are then:

    - `onehot(action) - p` for the log-probability of the chosen action,
    - `-p * (log p + H)` for the entropy,
    - `p - q` for the cross-entropy.

    `dloss_dlog_prob` and `dloss_dentropy` are the derivatives of the loss with respect to the first
    two quantities. The chain rule multiplies them by the gradients above.
    """
    legal, log_probs, probs, _ = workspace
    clip, dloss_dentropy = objective.clip_range, np.float32(-objective.entropy_weight)
    for row in range(len(outputs)):
        feature_ids, advantage = decisions.feature_ids[row], decisions.advantages[row]
        num_legal, chosen = (
            softmax(outputs[row], feature_ids, head, decisions.masks[row], workspace),
            0,
        )
        for i in range(num_legal):  # find the chosen action's index among the legal actions
            chosen += legal[i] < decisions.actions[row]
        for i in range(num_legal):  # `logit_grad` stores the prior until the gradient replaces it
            logit_grad[i] = objective.prior[legal[i]]
        entropy, cross_entropy, prior_total = _entropies(probs, log_probs, logit_grad[:num_legal])
        log_ratio = log_probs[chosen] - decisions.log_probs[row]
        # Use float64, like the clipped ratio, so that the equality test below is exact.
        ratio = np.float64(np.exp(log_ratio))
        surrogate = min(advantage * ratio, advantage * min(max(ratio, 1 - clip), 1 + clip))
        dloss_dlog_prob = -surrogate if surrogate == advantage * ratio else 0.0
        # In the total gradient, p is multiplied by `common - dloss_dentropy * log p`.
        common = np.float32(objective.exploration - dloss_dlog_prob - dloss_dentropy * entropy)
        prior_scale = np.float32(objective.exploration / prior_total)
        for i in range(num_legal):
            prob = probs[i] if probs[i] > _MIN_PROB else np.float32(0)
            logit_grad[i] = (
                prob * (common - dloss_dentropy * log_probs[i]) - prior_scale * logit_grad[i]
            )
        logit_grad[chosen] += dloss_dlog_prob
        add_gradient(logit_grad[:num_legal], feature_ids, head, workspace, gradient[row])
        metrics[row, 0], metrics[row, 1], metrics[row, 2] = -surrogate, -entropy, cross_entropy
        metrics[row, 3], metrics[row, 4] = ratio - 1 - log_ratio, abs(ratio - 1) > clip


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
