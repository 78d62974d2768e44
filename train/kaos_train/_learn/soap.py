"""SOAP (Vyas and others, 2024): Adam, run in the eigenbasis of each weight matrix's gradients.

Inputs that go together, as ours do, make plain Adam crawl along narrow valleys. Turning each
gradient into the basis in which its rows and columns are uncorrelated removes most of that, and
for layers of about a hundred units it costs little beside a minibatch. Torch has no such optimiser.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .hardware import Map

_MOMENTUM, _MEMORY, _EPSILON = 0.9, 0.99, 1e-8
_STEPS_A_BASIS = 20


class Soap(torch.optim.Optimizer):
    """Its whole state is tensors, which exist from the start."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})
        for weight in self.param_groups[0]["params"]:
            state = self.state[weight]
            state |= {"step": torch.zeros(()), "mean": torch.zeros_like(weight)}
            state["square"] = torch.zeros_like(weight)
            if weight.ndim == 2:
                for side, size in zip(("rows", "columns"), weight.shape, strict=True):
                    state |= {side: torch.zeros(size, size), f"{side}_basis": torch.eye(size)}

    def step(self, closure: Any = None, each: Map = map) -> Any:
        weights = [weight for weight in self.param_groups[0]["params"] if weight.grad is not None]
        list(each(self._move, sorted(weights, key=Tensor.numel, reverse=True)))

    @torch.no_grad()
    def _move(self, weight: Any) -> None:
        state, gradient = self.state[weight], weight.grad
        step = int(state["step"].add_(1))
        state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        state["square"].lerp_(_rotated(gradient, state).square(), 1 - _MEMORY)
        spread = (state["square"] / (1 - _MEMORY**step)).sqrt_().add_(_EPSILON)
        move = _rotated(_rotated(state["mean"], state) / spread, state, back=True)
        weight.sub_(move, alpha=self.param_groups[0]["lr"] / (1 - _MOMENTUM**step))
        if weight.ndim == 2:
            state["rows"].addmm_(gradient, gradient.T, beta=_MEMORY, alpha=1 - _MEMORY)
            state["columns"].addmm_(gradient.T, gradient, beta=_MEMORY, alpha=1 - _MEMORY)
            if step % _STEPS_A_BASIS == 1 and gradient.isfinite().all():
                _renew_bases(state)


def _rotated(values: Tensor, state: dict[str, Tensor], back: bool = False) -> Tensor:
    if values.ndim != 2:
        return values
    rows, columns = state["rows_basis"], state["columns_basis"]
    return rows @ values @ columns.T if back else rows.T @ values @ columns


def _renew_bases(state: dict[str, Tensor]) -> None:
    """Recompute the eigenbases, and carry the second moments over as independent variances."""
    overlaps = []
    for side in "rows", "columns":
        # On the CPU, since not every device has doubles.
        basis = torch.linalg.eigh(state[side].cpu().double()).eigenvectors
        basis = basis.to(state[side].dtype).contiguous().to(state[side].device)
        overlaps.append((basis.T @ state[f"{side}_basis"]).square())
        state[f"{side}_basis"] = basis
    state["square"] = overlaps[0] @ state["square"] @ overlaps[1].T
