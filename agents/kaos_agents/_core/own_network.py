"""Custom torch modules as network policies. Torch is imported only when such a module is used."""

import copy
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from gymnasium import spaces

from kaos_env._base import Arrays, arrays_with_prefix, short_repr
from kaos_env._core import Game
from kaos_env._play import Indices, Observations
from kaos_env.stored import picklable

from .head import FeatureIds
from .libraries import require_torch
from .mlp import Floats
from .network import BaseNetwork, Network, RecurrentNetwork
from .network_config import NetworkConfig

if TYPE_CHECKING:
    from torch import Tensor, nn

ModuleFactory: TypeAlias = Callable[[spaces.Box, "spaces.Discrete[Any]"], "nn.Module"]
"""A class or function that builds a user's torch module from the observation and action spaces."""


def make_module(factory: ModuleFactory, game: type[Game]) -> "nn.Module":
    """Build a custom module for a game by calling `factory`, and initialise its lazy layers."""
    require_torch()
    import torch
    from torch import nn

    hint = "give a class or function f(observation_space, action_space) that returns a torch module"
    arguments: Any = game.layout.space(), spaces.Discrete(game.num_actions)
    if isinstance(factory, nn.Module):
        raise ValueError(f"network is already an instance of {type(factory).__name__}; {hint}")
    try:
        inspect.signature(factory).bind(*arguments)
    except TypeError:
        raise ValueError(f"network is {short_repr(factory)}; {hint}") from None
    if not isinstance(module := factory(*arguments), nn.Module):
        raise ValueError(f"network returned {short_repr(module)}; {hint}")
    if _uninitialised_names(module):  # lazy layers take their sizes from the first call
        with torch.no_grad():
            module.eval()
            dummy_inputs = torch.zeros(2, game.layout.size), initial_module_state(module, 2)
            call_module(module, *dummy_inputs, game.num_actions)
    if uninitialised := _uninitialised_names(module):
        raise ValueError(
            f"the size of {uninitialised[0]} is unknown, because it belongs to a lazy layer that "
            "the module never calls; use a layer with an explicit size"
        )
    return module


def _uninitialised_names(module: "nn.Module") -> list[str]:
    """Return the names of the lazy parameters and buffers that have no size yet."""
    from torch.nn.parameter import is_lazy

    tensors = *module.named_parameters(), *module.named_buffers()
    return [name for name, tensor in tensors if is_lazy(tensor)]


def _copy_module(module: "nn.Module") -> "nn.Module":
    """Deep-copy a module, detaching any tensors that are part of an autograd graph.

    Torch cannot deep-copy such non-leaf tensors, and layers with `weight_norm` store one.
    """
    import torch

    class DetachOnCopy(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            if func is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
                return args[0].detach().clone()
            return func(*args, **kwargs or {})

    try:
        # Without no_grad, the copy of a TorchScript module stays in the original's autograd graph.
        with DetachOnCopy(), torch.no_grad():
            return copy.deepcopy(module)
    except (TypeError, RuntimeError) as error:
        raise ValueError(
            f"the module must be copied to play games, but copy.deepcopy fails: {error}"
        ) from None


def initial_module_state(module: Any, count: int) -> "Tensor":
    """Return a module's initial recurrent state `[count, ...]`, or `[count, 0]` if it has none."""
    import torch

    state = module.initial_state(count) if is_recurrent(module) else torch.zeros(count, 0)
    if not isinstance(state, torch.Tensor) or state.shape[:1] != (count,):
        raise ValueError(
            f"the module's initial_state({count}) returned {_shapes(state)}; "
            "it must return one tensor with a row for each seat"
        )
    return state.float()


def is_recurrent(module: object) -> bool:
    return callable(getattr(module, "initial_state", None))


def call_module(
    module: Any, observation: "Tensor", state: "Tensor", num_actions: int
) -> tuple["Tensor", "Tensor", "Tensor", tuple[Any, ...]]:
    """Call a custom module, and check the shapes of its outputs.

    Returns:
        The logits, the values, the next state, and a tuple of any further outputs. For a
        feed-forward module, `state` is returned unchanged.
    """
    count, recurrent = len(observation), is_recurrent(module)
    outputs = module(observation, state) if recurrent else module(observation)
    state_shapes = [tuple(state.shape)] * recurrent
    # For a batch of one, a module that calls `squeeze()` returns its value as a scalar.
    value_shapes = [(count,), (count, 1)] + [()] * (count == 1)
    allowed = [[(count, num_actions), value_shape, *state_shapes] for value_shape in value_shapes]
    if not isinstance(outputs, tuple | list) or _shapes(outputs[: 2 + recurrent]) not in allowed:
        names = "(logits, value, state)" if recurrent else "(logits, value)"
        raise ValueError(
            f"the module returned {_shapes(outputs)}; it must return {names} of shapes {allowed[0]}"
        )
    state = outputs[2].float() if recurrent else state
    return outputs[0].float(), outputs[1].float().ravel(), state, tuple(outputs[2 + recurrent :])


def _shapes(value: Any) -> Any:
    """Replace each tensor in a nested value by its shape, and anything else by a short repr."""
    if isinstance(value, tuple | list):
        return [_shapes(part) for part in value]
    return tuple(value.shape) if hasattr(value, "detach") else short_repr(value)


class CustomModuleBase(BaseNetwork):
    """Base class of the policies that run a custom torch module.

    It runs a copy of the module on the CPU. The copy gets its weights from the entries of `arrays`
    whose names start with `module.`.
    """

    def __init__(self, game: Game, config: NetworkConfig, arrays: Arrays, module: Any) -> None:
        import torch

        super().__init__(game, config, arrays)
        buffers = {f"module.{name}" for name, _ in module.named_buffers(remove_duplicate=False)}
        # Buffers are not checked, because an attention mask may contain infinities.
        for name in sorted(arrays.keys() - buffers):
            self._check_array_finite(name)
        self.module = _copy_module(module).cpu()
        for parameter in self.module.parameters():  # TorchScript modules lack `requires_grad_`
            parameter.requires_grad_(False)
        self.module.eval()
        self.module.zero_grad()
        weights = {
            name: torch.tensor(a) for name, a in arrays_with_prefix(arrays, "module.").items()
        }
        try:
            self.module.load_state_dict(weights)
        except RuntimeError as error:
            cause = " ".join(str(error).split()[:60])
            raise ValueError(f"the weights belong to another module: {cause}") from None

    def _forward(
        self, observations: Observations, state: Floats
    ) -> tuple[Floats, FeatureIds, Floats, Floats]:
        """Return the logits, the (empty) action feature indices, the next state and the values."""
        import torch

        inputs, feature_ids = self._encoder.hide_and_encode(observations)
        with torch.no_grad():
            tensors = torch.tensor(inputs), torch.tensor(state)
            outputs = call_module(self.module, *tensors, self._encoder.game.num_actions)
        logits, values, next_state = (tensor.contiguous().numpy() for tensor in outputs[:3])
        return logits, feature_ids, next_state, values

    def critic_value(self, observations: Observations, global_states: Floats, state: Any) -> Floats:
        if self.config.critic == "state":
            return self._run_critic(self._encoder.hide_and_encode(observations)[0], global_states)
        state = np.zeros((len(observations), 0), np.float32) if state is None else state
        return self._check_no_nan(self._forward(observations, state)[3])


@picklable
class OwnNetwork(CustomModuleBase, Network):
    """A feed-forward network policy that runs a custom torch module."""

    def _features(
        self, observations: Observations, rows: Indices | None = None
    ) -> tuple[Floats, FeatureIds]:
        observations = observations if rows is None else observations[rows]
        return self._forward(observations, np.zeros((len(observations), 0), np.float32))[:2]


@picklable
class OwnRecurrentNetwork(CustomModuleBase, RecurrentNetwork):
    """A recurrent network policy that runs a custom torch module."""

    def initial_state(self, count: int) -> Floats:
        """Return the module's `initial_state(count)` as a float32 NumPy array."""
        return initial_module_state(self.module, count).numpy(force=True).copy()

    def _features(
        self, observations: Observations, state: Floats
    ) -> tuple[Floats, FeatureIds, Floats]:
        return self._forward(observations, state)[:3]
