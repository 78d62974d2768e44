"""The SOAP optimiser (Vyas et al., 2024): Adam in the eigenbasis of the gradient covariances.

The inputs of our networks are strongly correlated, which makes plain Adam converge slowly. SOAP
avoids most of that slowdown. It rotates each gradient matrix into a basis in which the rows are
uncorrelated, and so are the columns. For layers of about a hundred units, the rotation costs little
compared with computing a minibatch's gradient. Torch does not include SOAP.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from kaos_env._jit import thread_count

from .soap_kernel import fits_kernel, update_parameters

_BETA1, _BETA2, _EPSILON = 0.9, 0.99, 1e-8
_BASIS_UPDATE_INTERVAL = 20
_SIDES = "rows", "columns"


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
                for side, size in zip(_SIDES, weight.shape, strict=True):
                    state |= {side: torch.zeros(size, size), f"{side}_basis": torch.eye(size)}

    def step(self, closure: Any = None) -> Any:
        """Update every parameter that has a gradient, and return the result of `closure`."""
        loss = closure() if closure else None
        rate, for_kernel, needs_bases = float(self.param_groups[0]["lr"]), [], []
        for weight in self.param_groups[0]["params"]:
            if weight.grad is None:
                continue
            state = self.state[weight]
            counter = state["step"].numpy()  # NumPy adds faster than torch
            counter += 1
            step = int(counter)
            if fits_kernel(weight, state):
                for_kernel.append((weight, state, step))
            else:
                update_parameter(weight, state, step, rate)
            is_due = weight.ndim == 2 and step % _BASIS_UPDATE_INTERVAL == 1
            if is_due and weight.grad.isfinite().all():
                needs_bases.append(state)
        if for_kernel:
            update_parameters(for_kernel, rate, (_BETA1, _BETA2, _EPSILON))
        if needs_bases:
            _update_all_bases(needs_bases)
        return loss


@torch.no_grad()
def update_parameter(weight: Any, state: dict[str, Tensor], step: int, rate: float) -> None:
    """Take one step of SOAP for one parameter. `soap_kernel.py` is tested against this function."""
    gradient = weight.grad
    state["mean"].lerp_(gradient, 1 - _BETA1)
    state["square"].lerp_(_rotated(gradient, state).square(), 1 - _BETA2)
    denominator = (state["square"] / (1 - _BETA2**step)).sqrt_().add_(_EPSILON)
    update = _rotated(_rotated(state["mean"], state) / denominator, state, back=True)
    weight.sub_(update, alpha=rate / (1 - _BETA1**step))
    if weight.ndim == 2:
        state["rows"].addmm_(gradient, gradient.T, beta=_BETA2, alpha=1 - _BETA2)
        state["columns"].addmm_(gradient.T, gradient, beta=_BETA2, alpha=1 - _BETA2)


def _rotated(values: Tensor, state: dict[str, Tensor], back: bool = False) -> Tensor:
    """Rotate a matrix into the eigenbasis, or out of it if `back`. A non-matrix is unchanged."""
    if values.ndim != 2:
        return values
    rows, columns = state["rows_basis"], state["columns_basis"]
    return rows @ values @ columns.T if back else rows.T @ values @ columns


def _update_all_bases(states: list[dict[str, Tensor]]) -> None:
    """Recompute the eigenbases, and convert the second moments to the new bases.

    The conversion treats the second moments as the variances of independent variables.
    """
    # Use the CPU, because not every device supports float64.
    covariances = [state[side].cpu().double() for state in states for side in _SIDES]
    # Torch's thread count affects rounding, and each thread has its own setting.
    torch_threads = (torch.get_num_threads(),)
    with ThreadPoolExecutor(thread_count(), "soap", torch.set_num_threads, torch_threads) as pool:
        decompositions = pool.map(torch.linalg.eigh, covariances)
    for state in states:
        overlaps = []
        for side in _SIDES:
            basis = next(decompositions).eigenvectors
            basis = basis.to(state[side].dtype).contiguous().to(state[side].device)
            overlaps.append((basis.T @ state[f"{side}_basis"]).square())
            state[f"{side}_basis"] = basis
        state["square"] = overlaps[0] @ state["square"] @ overlaps[1].T
