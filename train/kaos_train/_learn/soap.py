"""The SOAP optimiser (Vyas et al., 2024): Adam in the eigenbasis of the gradient covariances.

The inputs of our networks are strongly correlated, which makes plain Adam converge slowly. SOAP
avoids most of that slowdown. It rotates each gradient matrix into a basis in which the rows are
uncorrelated, and so are the columns. For layers of about a hundred units, the rotation costs little
compared with computing a minibatch's gradient. Torch does not include SOAP.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_BETA1, _BETA2, _EPSILON = 0.9, 0.99, 1e-8
_BASIS_UPDATE_INTERVAL = 20


class Soap(torch.optim.Optimizer):
    """SOAP for weight matrices, and plain Adam for all other parameters.

    The constructor creates each parameter's state, which contains only tensors. `mean` and `square`
    are Adam's first and second moments. For a matrix with gradient G, `rows` and `columns` are
    running means of `G @ G.T` and `G.T @ G`. `rows_basis` and `columns_basis` are their
    eigenvectors. A matrix's `square` is stored in that eigenbasis, but its `mean` is not.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})
        for weight in self.param_groups[0]["params"]:
            state = self.state[weight]
            state |= {"step": torch.zeros(()), "mean": torch.zeros_like(weight)}
            state["square"] = torch.zeros_like(weight)
            if weight.ndim == 2:
                for side, size in zip(("rows", "columns"), weight.shape, strict=True):
                    state |= {side: torch.zeros(size, size), f"{side}_basis": torch.eye(size)}

    def step(self, closure: Any = None) -> Any:
        for weight in self.param_groups[0]["params"]:
            if weight.grad is not None:
                self._update_parameter(weight)

    @torch.no_grad()
    def _update_parameter(self, weight: Any) -> None:
        state, gradient = self.state[weight], weight.grad
        step = int(state["step"].add_(1))
        state["mean"].lerp_(gradient, 1 - _BETA1)
        state["square"].lerp_(_rotated(gradient, state).square(), 1 - _BETA2)
        denominator = (state["square"] / (1 - _BETA2**step)).sqrt_().add_(_EPSILON)
        update = _rotated(_rotated(state["mean"], state) / denominator, state, back=True)
        weight.sub_(update, alpha=self.param_groups[0]["lr"] / (1 - _BETA1**step))
        if weight.ndim == 2:
            state["rows"].addmm_(gradient, gradient.T, beta=_BETA2, alpha=1 - _BETA2)
            state["columns"].addmm_(gradient.T, gradient, beta=_BETA2, alpha=1 - _BETA2)
            if step % _BASIS_UPDATE_INTERVAL == 1 and gradient.isfinite().all():
                _update_bases(state)


def _rotated(values: Tensor, state: dict[str, Tensor], back: bool = False) -> Tensor:
    """Rotate a matrix into the eigenbasis, or out of it if `back`. A non-matrix is unchanged."""
    if values.ndim != 2:
        return values
    rows, columns = state["rows_basis"], state["columns_basis"]
    return rows @ values @ columns.T if back else rows.T @ values @ columns


def _update_bases(state: dict[str, Tensor]) -> None:
    """Recompute the eigenbases, and convert the second moments to the new bases.

    The conversion treats the second moments as the variances of independent variables.
    """
    overlaps = []
    for side in "rows", "columns":
        # Use the CPU, because not every device supports float64.
        basis = torch.linalg.eigh(state[side].cpu().double()).eigenvectors
        basis = basis.to(state[side].dtype).contiguous().to(state[side].device)
        overlaps.append((basis.T @ state[f"{side}_basis"]).square())
        state[f"{side}_basis"] = basis
    state["square"] = overlaps[0] @ state["square"] @ overlaps[1].T
