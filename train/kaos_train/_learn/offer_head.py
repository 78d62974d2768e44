"""`OfferHead`: the input encoding and the action scoring of the `offers` network, in torch."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.overrides import has_torch_function

from kaos_agents._core import NetworkConfig, action_logits
from kaos_agents.kaos import check_observation_shape, offer_inputs, offer_logits
from kaos_env._base import whole_number

_ENCODER = NetworkConfig(kind="offers").encoder("super_kaos")
_LAYOUT = _ENCODER.game.layout


class OfferHead(nn.Module):
    """An output layer for Kaos and Super Kaos that scores each offer from the cards in it.

    A plain linear layer has to learn each of the 256 offers separately. This layer instead outputs
    scores for properties of cards, such as "a rival wants this motif", and for the offer's size. An
    offer's logit is the sum of the scores that apply to it. An action that names a rival, such as a
    push, is scored in the same way from properties of that rival.

    Pass observations exactly as the game returned them, without normalisation. They are tensors of
    shape `[..., 192]`, on any device. The longer observations of version 1 are accepted too, and
    the layer ignores their further fields. It can be traced, exported and used under `torch.vmap`.

    Args:
        in_features: The size of the feature vector that your network passes to this layer.

    Attributes:
        num_inputs: The size of the last dimension of the tensor that `inputs` returns.
    """

    num_inputs = _ENCODER.sizes()[0]
    parts: Tensor

    def __init__(self, in_features: int) -> None:
        super().__init__()
        in_features = whole_number("in_features", in_features, 1, 2**20)
        # This layer outputs the scores. Its name, `prices`, is a key in saved weights.
        self.prices = nn.Linear(in_features, _ENCODER.sizes()[1])
        nn.init.orthogonal_(self.prices.weight, 0.01)
        nn.init.zeros_(self.prices.bias)
        self.register_buffer("parts", torch.from_numpy(_ENCODER.parts()), persistent=False)

    def inputs(self, observation: Tensor) -> Tensor:
        """Encode observations as the inputs that the built-in `offers` network reads.

        Using this encoding is optional: your network may read the raw observations instead.

        Args:
            observation: Unnormalised observations, of shape `[..., 192]`.

        Returns:
            A tensor of shape `[..., num_inputs]`, on the layer's device.

        Raises:
            ValueError: If `observation` has the wrong shape. In eager mode on the CPU, it is also
                raised for values outside the game's observation space.
        """
        observation = self._checked(observation)
        inputs: Tensor = (_encode_with_kernel(observation) or [offer_inputs(observation)])[0]
        return inputs.to(self.parts.dtype)

    def forward(self, features: Tensor, observation: Tensor) -> Tensor:
        """Compute the logits of all actions.

        Args:
            features: Your network's features for each observation, of shape `[..., in_features]`.
            observation: The same observations, unnormalised, of shape `[..., 192]`.

        Returns:
            Logits of shape `[..., 279]`. The action mask has not been applied to them.

        Raises:
            ValueError: If the shapes do not match. In eager mode on the CPU, it is also raised for
                values outside the game's observation space.
        """
        if not torch.jit.is_tracing() and features.shape[:-1] != observation.shape[:-1]:
            raise ValueError(
                f"features has shape {tuple(features.shape)} and observation "
                f"{tuple(observation.shape)}; all dimensions except the last must match"
            )
        scores, observation = self.prices(features), self._checked(observation)
        if encoded := _encode_with_kernel(observation):
            return cast(Tensor, action_logits(scores, encoded[1].flatten(-2).int(), self.parts))
        return cast(Tensor, offer_logits(scores, observation, self.parts))

    def _checked(self, observation: Tensor) -> Tensor:
        """Check the observation's shape, and return it as a tensor on the layer's device."""
        if not isinstance(observation, Tensor):
            observation = torch.as_tensor(observation)
        if not torch.jit.is_tracing():
            check_observation_shape(tuple(observation.shape))
        return observation[..., : _LAYOUT.size].detach().to(self.parts.device)


def _encode_with_kernel(observation: Tensor) -> list[Tensor]:
    """Encode observations with the Numba kernel, which is several times faster than torch.

    Returns `[inputs, feature_ids]`, where `feature_ids` say which scores apply to each action.
    Returns an empty list unless torch is in eager mode on the CPU. Tracing and compiling would
    treat the kernel's results as constants, and under `vmap` the kernel cannot read the tensor.
    """
    is_traced = torch.jit.is_tracing() or torch.compiler.is_compiling()
    if is_traced or not observation.is_cpu or has_torch_function([observation]):
        return []
    try:
        rows = observation.float().numpy()
    except RuntimeError:  # under vmap, a tensor cannot be converted to NumPy
        return []
    encoded = _ENCODER.hide_and_encode(
        _LAYOUT.validate_observations(rows.reshape(-1, _LAYOUT.size))
    )
    return [torch.from_numpy(a.reshape(*rows.shape[:-1], *a.shape[1:])) for a in encoded]
