"""The `offers` network's inputs and its scoring of actions, for any torch network."""

from contextlib import suppress

import torch
from torch import Tensor, nn

from kaos_agents._core import NetworkConfig
from kaos_agents.kaos import offer_inputs, offer_logits
from kaos_env._base import whole_number

_ENCODER = NetworkConfig(kind="offers").encoder("super_kaos")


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
        inputs: Tensor = offer_inputs(self._checked(observation))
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
        logits: Tensor = offer_logits(self.prices(features), self._checked(observation), self.parts)
        return logits

    def _checked(self, observation: Tensor) -> Tensor:
        """Values are checked where they can be read at no cost. Elsewhere bad ones give NaN."""
        if not isinstance(observation, Tensor):
            observation = torch.as_tensor(observation)
        if not torch.jit.is_tracing():
            layout = _ENCODER.game.layout
            if observation.shape[-1:] != (layout.size,):
                raise ValueError(
                    f"observation has shape {tuple(observation.shape)}, not [..., 192]"
                )
            if observation.is_cpu and not torch.compiler.is_compiling():
                with suppress(RuntimeError):  # under vmap, a tensor has no values of its own
                    layout.checked_rows(
                        observation.float().numpy(force=True).reshape(-1, layout.size)
                    )
        return observation.detach().to(self.parts.device)
