"""The `offers` network's inputs and its scoring of actions, for any torch network."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.overrides import has_torch_function

from kaos_agents._core import NetworkConfig
from kaos_agents.kaos import action_logits, offer_inputs, offer_logits
from kaos_env._base import whole_number

_ENCODER = NetworkConfig(kind="offers").encoder("super_kaos")
_LAYOUT = _ENCODER.game.layout


class OfferHead(nn.Module):
    """A last layer for Kaos and Super Kaos, which scores each offer from the cards in it.

    Observations are tensors `[..., 192]` on any device, as the game gave them: not normalised.
    It is plain tensor operations, so it can be traced, exported and used under `vmap`.

    Args:
        in_features: The width of the features that your network makes.

    Attributes:
        num_inputs: The width of what `inputs` gives.
    """

    num_inputs = _ENCODER.sizes()[0]
    parts: Tensor

    def __init__(self, in_features: int) -> None:
        super().__init__()
        in_features = whole_number("in_features", in_features, 1, 2**20)
        self.prices = nn.Linear(in_features, _ENCODER.sizes()[1])
        nn.init.orthogonal_(self.prices.weight, 0.01)
        nn.init.zeros_(self.prices.bias)
        self.register_buffer("parts", torch.from_numpy(_ENCODER.parts()), persistent=False)

    def inputs(self, observation: Tensor) -> Tensor:
        """The summaries that the `offers` network reads, as `[..., num_inputs]`.

        Args:
            observation: `[..., 192]`.
        """
        observation = self._checked(observation)
        inputs: Tensor = (_by_the_kernel(observation) or [offer_inputs(observation)])[0]
        return inputs.to(self.parts.dtype)

    def forward(self, features: Tensor, observation: Tensor) -> Tensor:
        """The logits `[..., 279]`, which are yet to be masked.

        Args:
            features: `[..., in_features]`: what your network made of each observation.
            observation: `[..., 192]`: the same observations.
        """
        if not torch.jit.is_tracing() and features.shape[:-1] != observation.shape[:-1]:
            raise ValueError(
                f"features has shape {tuple(features.shape)} and observation "
                f"{tuple(observation.shape)}; all but their last sizes must be the same"
            )
        prices, observation = self.prices(features), self._checked(observation)
        if read := _by_the_kernel(observation):
            return cast(Tensor, action_logits(prices, read[1].flatten(-2).int(), self.parts))
        return cast(Tensor, offer_logits(prices, observation, self.parts))

    def _checked(self, observation: Tensor) -> Tensor:
        if not isinstance(observation, Tensor):
            observation = torch.as_tensor(observation)
        if not torch.jit.is_tracing() and observation.shape[-1:] != (_LAYOUT.size,):
            raise ValueError(f"observation has shape {tuple(observation.shape)}, not [..., 192]")
        return observation.detach().to(self.parts.device)


def _by_the_kernel(observation: Tensor) -> list[Tensor]:
    """The inputs and the tags, several times faster, in an ordinary call on the CPU; else nothing.

    Whatever records or transforms tensor operations would take the kernel's results for constants.
    """
    is_recorded = torch.jit.is_tracing() or torch.compiler.is_compiling()
    if is_recorded or not observation.is_cpu or has_torch_function([observation]):
        return []
    try:
        rows = observation.float().numpy()
    except RuntimeError:  # under vmap, a tensor has no values of its own
        return []
    read = _ENCODER.read(_LAYOUT.checked_rows(rows.reshape(-1, _LAYOUT.size)))
    return [torch.from_numpy(a.reshape(*rows.shape[:-1], *a.shape[1:])) for a in read]
