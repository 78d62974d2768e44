"""The input encoding and the action scoring of the `offers` network, for JAX, NumPy and torch.

This is the tensor code of `kaos_train.OfferHead`, without its linear layer and without torch. The
functions work under `jit`, `vmap` and `grad`. Pass the observations of Kaos or Super Kaos exactly
as the game returned them. A normalised observation gives NaN.
"""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from kaos_agents._core import NetworkConfig
from kaos_agents.kaos import check_observation_shape, offer_inputs, offer_logits

__all__ = ["NUM_INPUTS", "NUM_SCORES", "inputs", "logits"]

_ENCODER = NetworkConfig(kind="offers").encoder("super_kaos")
_LAYOUT, _PARTS = _ENCODER.game.layout, _ENCODER.parts()
NUM_INPUTS: int = _ENCODER.sizes()[0]
"""The size of the last axis of what `inputs` returns."""
NUM_SCORES: int = _ENCODER.sizes()[1]
"""The number of scores that your network must output for `logits`."""


def inputs(observation: Any) -> Any:
    """Encode observations as the inputs that the built-in `offers` network reads.

    Args:
        observation: An array of shape `[..., 192]`. The longer observations of version 1 are
            accepted too, and their further fields are ignored.

    Returns:
        A float32 array of shape `[..., NUM_INPUTS]`.

    Raises:
        ValueError: If `observation` has the wrong shape.
    """
    return offer_inputs(_version_0_fields(observation))


def logits(scores: Any, observation: Any) -> Any:
    """Compute each action's logit, as the sum of the scores that apply to it.

    Args:
        scores: Your network's outputs, of shape `[..., NUM_SCORES]`. Each one scores a property of
            a card, an offer or a rival, such as "a rival wants this motif".
        observation: The observations, as in `inputs`.

    Returns:
        Logits of shape `[..., 279]`. The action mask has not been applied to them.

    Raises:
        ValueError: If the shapes do not match.
    """
    observation = _version_0_fields(observation)
    if (shape := tuple(np.shape(scores))) != (expected := (*observation.shape[:-1], NUM_SCORES)):
        raise ValueError(f"scores must have shape {expected}; got {shape}")
    parts = array_namespace(scores).asarray(_PARTS, device=device(scores))
    return offer_logits(scores, observation, parts)


def _version_0_fields(observation: Any) -> Any:
    check_observation_shape(np.shape(observation))
    return observation[..., : _LAYOUT.size]
