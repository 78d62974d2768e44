"""A torch module of the user's own, as a network. Torch is loaded only when there is one."""

import copy
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from gymnasium import spaces

from kaos_env._base import Arrays, brief, section
from kaos_env._core import Game
from kaos_env._play import Observations
from kaos_env.stored import picklable

from .head import Floats, Tags
from .libraries import require_torch
from .network import BaseNetwork, Network, RecurrentNetwork
from .network_config import NetworkConfig

if TYPE_CHECKING:
    from torch import Tensor, nn

MakeModule: TypeAlias = Callable[[spaces.Box, "spaces.Discrete[Any]"], "nn.Module"]


def make_module(make: MakeModule, game: type[Game]) -> "nn.Module":
    require_torch()
    import torch
    from torch import nn

    advice = "give a class or function f(observation_space, action_space) that makes a torch module"
    arguments: Any = game.layout.space(), spaces.Discrete(game.num_actions)
    if isinstance(make, nn.Module):
        raise ValueError(f"network is a {type(make).__name__} that is made already; {advice}")
    try:
        inspect.signature(make).bind(*arguments)
    except TypeError:
        raise ValueError(f"network is {brief(make)}; {advice}") from None
    if not isinstance(module := make(*arguments), nn.Module):
        raise ValueError(f"network made {brief(module)}; {advice}")
    if _lazy_names(module):  # lazy layers take their sizes from the first call
        with torch.no_grad():
            module.eval()
            first = torch.zeros(2, game.layout.size), initial_memory(module, 2)
            call_module(module, *first, game.num_actions)
    if unsized := _lazy_names(module):
        raise ValueError(f"the module never calls the lazy layer of {unsized[0]}; give it a size")
    return module


def _lazy_names(module: "nn.Module") -> list[str]:
    from torch.nn.parameter import is_lazy

    tensors = *module.named_parameters(), *module.named_buffers()
    return [name for name, tensor in tensors if is_lazy(tensor)]


def _copy_of(module: "nn.Module") -> "nn.Module":
    """Torch refuses to copy a tensor that is part of a graph, as `weight_norm` keeps one."""
    import torch

    class Detached(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            if func is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
                return args[0].detach().clone()
            return func(*args, **kwargs or {})

    try:
        with Detached(), torch.no_grad():  # else a scripted module's copy hangs on the original
            return copy.deepcopy(module)
    except (TypeError, RuntimeError) as error:
        raise ValueError(f"copies of the module play, but copy.deepcopy fails: {error}") from None


def initial_memory(module: Any, count: int) -> "Tensor":
    """`[count, ...]`, which holds no numbers for a module without memory."""
    import torch

    memory = module.initial_state(count) if has_memory(module) else torch.zeros(count, 0)
    if not isinstance(memory, torch.Tensor) or memory.shape[:1] != (count,):
        raise ValueError(
            f"the module's initial_state({count}) gave {_shapes(memory)}; "
            "give one tensor with a row for each seat"
        )
    return memory.float()


def has_memory(module: object) -> bool:
    return callable(getattr(module, "initial_state", None))


def call_module(
    module: Any, observation: "Tensor", memory: "Tensor", actions: int
) -> tuple["Tensor", "Tensor", "Tensor"]:
    """The module's logits, values and new memory, with their shapes checked."""
    count, remembers = len(observation), has_memory(module)
    answer = module(observation, memory) if remembers else module(observation)
    after = [tuple(memory.shape)] * remembers
    values = [(count,), (count, 1)] + [()] * (count == 1)  # as `squeeze` leaves a single value
    allowed = [[(count, actions), value, *after] for value in values]
    if _shapes(answer) not in allowed:
        names = "(logits, value, state)" if remembers else "(logits, value)"
        raise ValueError(
            f"the module returned {_shapes(answer)}; it must return {names} of shapes {allowed[0]}"
        )
    return answer[0].float(), answer[1].float().ravel(), answer[2].float() if remembers else memory


def _shapes(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_shapes(part) for part in value]
    return tuple(value.shape) if hasattr(value, "detach") else brief(value)


class OwnBase(BaseNetwork):
    """Plays a copy of a module on the CPU, with the weights among the arrays."""

    def __init__(self, game: Game, config: NetworkConfig, arrays: Arrays, module: Any) -> None:
        import torch

        super().__init__(game, config, arrays)
        buffers = {f"module.{name}" for name, _ in module.named_buffers(remove_duplicate=False)}
        for name in sorted(arrays.keys() - buffers):  # an attention mask holds infinities
            self._require_finite(name)
        self.module = _copy_of(module).cpu()
        for parameter in self.module.parameters():  # a scripted module has no `requires_grad_`
            parameter.requires_grad_(False)
        self.module.eval()
        self.module.zero_grad()
        weights = {name: torch.tensor(a) for name, a in section(arrays, "module.").items()}
        try:
            self.module.load_state_dict(weights)
        except RuntimeError as error:
            cause = " ".join(str(error).split()[:60])
            raise ValueError(f"the weights are those of another module: {cause}") from None

    def _call(self, rows: Observations, memory: Floats) -> tuple[Floats, Tags, Floats, Floats]:
        """The logits, the tags, the new memory and the values."""
        import torch

        inputs, tags = self._encoder.read(rows)
        with torch.no_grad():
            tensors = torch.tensor(inputs), torch.tensor(memory)
            answer = call_module(self.module, *tensors, self._encoder.game.num_actions)
        logits, values, after = (tensor.contiguous().numpy() for tensor in answer)
        return logits, tags, after, values


@picklable
class OwnNetwork(OwnBase, Network):
    def _outputs(self, rows: Observations) -> tuple[Floats, Tags]:
        return self._call(rows, np.zeros((len(rows), 0), np.float32))[:2]

    def judge(self, rows: Observations, states: Floats) -> Floats:
        if self.config.critic == "state":
            return super().judge(rows, states)
        return self._finite(self._call(rows, np.zeros((len(rows), 0), np.float32))[3])


@picklable
class OwnRecurrentNetwork(OwnBase, RecurrentNetwork):
    def initial_state(self, count: int) -> Floats:
        return initial_memory(self.module, count).numpy(force=True).copy()

    def _outputs(self, rows: Observations, memory: Floats) -> tuple[Floats, Tags, Floats]:
        return self._call(rows, memory)[:3]
