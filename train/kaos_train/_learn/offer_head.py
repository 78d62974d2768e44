"""The `offers` network's inputs and its scoring of actions, for any torch network."""

import torch
from torch import Tensor, nn

from kaos_agents._core import NetworkConfig
from kaos_env._base import whole_number

_ENCODER = NetworkConfig(kind="offers").encoder("super_kaos")


def action_logits(outputs: Tensor, tags: Tensor, parts: Tensor) -> Tensor:
    """Add up the prices of each action's tags. Without tags, the outputs are the logits."""
    if not tags.shape[-1]:
        return outputs
    prices: Tensor = outputs.gather(-1, tags.flatten(-2).long()).unflatten(-1, tags.shape[-2:])
    return prices.sum(dim=-2) @ parts.to(prices.dtype)


class OfferHead(nn.Module):
    """A last layer for Kaos and Super Kaos, which scores each offer from the cards in it.

    Observations are tensors `[..., 192]` on any device, as the game gave them: not normalised.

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
        return self._read(observation)[0].to(self.parts.dtype)

    def forward(self, features: Tensor, observation: Tensor) -> Tensor:
        """The logits `[..., 279]`, which are yet to be masked.

        Args:
            features: `[..., in_features]`: what your network made of each observation.
            observation: `[..., 192]`: the same observations.
        """
        if features.shape[:-1] != observation.shape[:-1]:
            raise ValueError(
                f"features has shape {tuple(features.shape)} and observation "
                f"{tuple(observation.shape)}; all but their last sizes must be the same"
            )
        return action_logits(self.prices(features), self._read(observation)[1], self.parts)

    def _read(self, observation: Tensor) -> list[Tensor]:
        rows = torch.as_tensor(observation).float().numpy(force=True)
        read = _ENCODER.read(_ENCODER.game.layout.checked_rows(rows.reshape(-1, rows.shape[-1])))
        shaped = (array.reshape(*rows.shape[:-1], *array.shape[1:]) for array in read)
        return [torch.as_tensor(array, device=self.parts.device) for array in shaped]
