"""The definition of the learner's loss. `gradient_kernels.py` is tested against it."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from kaos_agents._core import NotFinite
from kaos_env._base import short_repr

from .buffer import Minibatch

LossFunction: TypeAlias = Callable[[Minibatch], Tensor]
METRICS = (
    "policy_gradient_loss",
    "value_loss",
    "entropy_loss",
    "cross_entropy",
    "approx_kl",
    "clip_fraction",
)
MASKED_LOGIT = -1e8
"""The logit of an illegal action. It is finite, so that `probs * log_probs` is 0 and not NaN."""


class Objective(NamedTuple):
    """The coefficients of the loss."""

    clip_range: float
    value_weight: float
    entropy_weight: float
    exploration: float
    """The weight of the cross-entropy between the encoder's prior and the policy."""


def ppo_loss(
    batch: Minibatch, focus: Minibatch, prior: Tensor, objective: Objective
) -> tuple[Tensor, Tensor]:
    """Return PPO's loss and the `METRICS`.

    The critic learns from all of `batch`. The policy learns only from `focus`, which is the part of
    `batch` with the largest absolute advantages. `prior` has a weight for each action.
    """
    log_probs, clip = focus.logits.log_softmax(dim=1), objective.clip_range
    action, old_log_prob, advantage = focus.samples()  # one column, unless `ppo.trials` is set
    log_ratio = log_probs.gather(1, action) - old_log_prob
    ratio = log_ratio.exp()
    clipped_ratio = ratio.clamp(1 - clip, 1 + clip)
    surrogate = torch.min(advantage * ratio, advantage * clipped_ratio).mean(dim=1)
    entropy = -(focus.logits.softmax(dim=1) * log_probs).sum(dim=1)
    legal_prior = prior * focus.action_mask
    cross_entropy = -(legal_prior * log_probs).sum(dim=1) / legal_prior.sum(dim=1)
    policy_loss = -surrogate - objective.entropy_weight * entropy
    if objective.exploration:
        policy_loss = policy_loss + objective.exploration * cross_entropy
    value_loss = (batch.value - batch.returns).square()
    loss = policy_loss.sum() / len(value_loss) + objective.value_weight * value_loss.mean()

    with torch.no_grad():
        approx_kl, is_clipped = ratio - 1 - log_ratio, (ratio != clipped_ratio).float()
        metrics = -surrogate, value_loss, -entropy, cross_entropy, approx_kl, is_clipped
        return loss, torch.stack([metric.mean() for metric in metrics])


def extra_term(function: LossFunction, batch: Minibatch) -> Tensor:
    """Call a user's loss function, and check that it returns one number."""
    term = function(batch)
    if not isinstance(term, Tensor) or term.numel() != 1:
        got = f"shape {tuple(term.shape)}" if isinstance(term, Tensor) else short_repr(term)
        raise ValueError(
            f"the loss function returned {got}; it must return a tensor with one number, such as "
            "the mean over the batch"
        )
    return term.reshape(())


def check_extra_term(mean: float) -> None:
    """Raise `NotFinite` if the mean of the user's term over an update is NaN or infinite."""
    if not abs(mean) < float("inf"):
        raise NotFinite(f"your loss function returned {mean}, or had a gradient that is not finite")
