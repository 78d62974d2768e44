"""Torch functions for the network's head, with explicit gradients made in one pass."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kaos_agents._core import Floats, masked_softmax, masked_sums, part_logits
from kaos_env._jit import kernel
from kaos_env._play import Actions, Masks

_NEGLIGIBLE = np.float32(1e-20)
"""Lower probabilities get no gradient, which would make subnormal numbers too."""


def torch_part_logits(tag_logits: Tensor, tags: NDArray[np.uint8]) -> Tensor:
    """`part_logits` with a gradient."""
    parts: Tensor = _PartLogits.apply(tag_logits, tags)  # type: ignore[no-untyped-call]
    return parts


class _PartLogits(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tag_logits: Tensor, tags: NDArray[np.uint8]) -> Tensor:
        ctx.tags, ctx.shape = tags, tag_logits.shape
        return torch.from_numpy(part_logits(tag_logits.detach().numpy(), tags))

    @staticmethod
    def backward(ctx: Any, *by_output: Tensor) -> tuple[Tensor, None]:
        gradient = np.zeros(ctx.shape, np.float32)
        _spread(by_output[0].contiguous().numpy(), ctx.tags, gradient)
        return torch.from_numpy(gradient), None


@kernel
def _spread(by_part: Floats, tags: NDArray[np.uint8], out: Floats) -> None:
    for row in range(len(tags)):
        for part in range(tags.shape[2]):
            if by_part[row, part] != 0:
                for place in range(tags.shape[1]):
                    out[row, tags[row, place, part]] += by_part[row, part]


def score_actions(
    logits: Tensor, mask: Tensor, actions: Tensor, prior: Floats
) -> tuple[Tensor, Tensor, Tensor]:
    """For each row: its action's log-probability, its entropy, and its cross-entropy.

    The last is the mean of -log p over the legal actions, weighted by `prior`.
    """
    scores = _Scores.apply(logits, mask, actions, prior)  # type: ignore[no-untyped-call]
    return scores[0], scores[1], scores[2]


class _Scores(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, mask: Tensor, actions: Tensor, prior: Floats
    ) -> tuple[Tensor, ...]:
        probs, log_probs, entropy = masked_softmax(logits.detach().numpy(), mask.numpy())
        legal_prior, cross_entropy = np.empty_like(entropy), np.empty_like(entropy)
        _cross_entropy(mask.numpy(), prior, log_probs, legal_prior, cross_entropy)
        ctx.softmax = probs, log_probs, entropy, actions.numpy()
        ctx.prior = mask.numpy(), prior, legal_prior
        chosen = log_probs[np.arange(len(actions)), actions.numpy()]
        return tuple(map(torch.tensor, (chosen, entropy, cross_entropy)))

    @staticmethod
    def backward(ctx: Any, *by_output: Tensor) -> tuple[Tensor, None, None, None]:
        gradient = np.empty_like(ctx.softmax[0])
        _gradient(ctx.softmax, ctx.prior, torch.stack(by_output, dim=1).numpy(), gradient)
        return torch.from_numpy(gradient), None, None, None


@kernel
def _cross_entropy(
    mask: Masks, prior: Floats, log_probs: Floats, legal_prior: Floats, out: Floats
) -> None:
    for row in range(len(mask)):
        legal_prior[row], weighted = masked_sums(mask[row], prior, log_probs[row])
        out[row] = -weighted / legal_prior[row]


@kernel
def _gradient(
    softmax: tuple[Floats, Floats, Floats, Actions],
    priors: tuple[Masks, Floats, Floats],
    by_output: Floats,
    out: Floats,
) -> None:
    """The gradients of the three scores by the logits: onehot - p, -p (log p + H), and p - q."""
    probs, log_probs, entropy, actions = softmax
    mask, prior, legal_prior = priors
    for row in range(len(out)):
        by_log_prob, by_entropy, by_cross = by_output[row, 0], by_output[row, 1], by_output[row, 2]
        offset = by_cross - by_log_prob - by_entropy * entropy[row]
        pull = by_cross / legal_prior[row]
        for a in range(out.shape[1]):
            prob = probs[row, a] if probs[row, a] > _NEGLIGIBLE else np.float32(0)
            out[row, a] = prob * (offset - by_entropy * log_probs[row, a])
            out[row, a] -= pull * prior[a] * np.float32(mask[row, a])
        out[row, actions[row]] += by_log_prob
