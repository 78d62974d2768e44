"""Our networks in torch, as an SB3 policy that any MaskablePPO can train on the CPU."""

import itertools
from collections.abc import Mapping
from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from kaos_agents._network import Design, Network
from kaos_agents._reader import Tags
from kaos_train._gradients import price_parts


class Stacks(nn.Module):
    """Observations in, logits and values out. Its parameters have the names of a weights file."""

    def __init__(self, game: str, design: Design) -> None:
        super().__init__()
        self.reader = design.reader(game)
        widths = design.widths(self.reader)
        self.policy = _stack(widths["policy"], last_gain=0.01)
        self.value = _stack(widths["value"], last_gain=0.1)
        parts = self.reader.parts()
        self.parts: Tensor
        self.register_buffer(
            "parts", None if parts is None else torch.from_numpy(parts), persistent=False
        )

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        inputs, tags = self._read(observation)
        return self._logits(inputs, tags), _through(self.value, inputs)

    def forward_actor(self, observation: Tensor) -> Tensor:
        return self._logits(*self._read(observation))

    def forward_critic(self, observation: Tensor) -> Tensor:
        return _through(self.value, self._read(observation)[0])

    def _read(self, observation: Tensor) -> tuple[Tensor, Tags]:
        inputs, tags = self.reader.read(observation.numpy())
        return torch.from_numpy(inputs), tags

    def _logits(self, inputs: Tensor, tags: Tags) -> Tensor:
        outputs = _through(self.policy, inputs)
        return outputs if tags is None else price_parts(outputs, tags) @ self.parts


def _stack(widths: tuple[int, ...], last_gain: float) -> nn.ModuleList:
    layers = [nn.Linear(*pair) for pair in itertools.pairwise(widths)]
    for layer in layers:
        MaskableActorCriticPolicy.init_weights(layer, last_gain if layer is layers[-1] else 2**0.5)
    return nn.ModuleList(layers)


def _through(stack: nn.ModuleList, values: Tensor) -> Tensor:
    for number, layer in enumerate(stack):
        values = layer(values.relu_() if number else values)
    return values


class StacksPolicy(MaskableActorCriticPolicy):
    """SB3's policy, in which `Stacks` does the work of the extractor and of both heads."""

    def __init__(self, *args: Any, game: str, design: Mapping[str, Any], **kwargs: Any) -> None:
        self.game = game
        self.design = Design.checked(design)
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.mlp_extractor: Any = Stacks(self.game, self.design)
        self.action_net = nn.Identity()
        self.value_net: Any = nn.Identity()
        options: Any = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        ours = {"game": self.game, "design": self.design.model_dump()}
        return super()._get_constructor_parameters() | ours

    def frozen(self, settings: Mapping[str, Any]) -> Network:
        """A copy of the weights as they are now, which plays in NumPy."""
        weights = self.mlp_extractor.state_dict()
        arrays = {name: tensor.numpy().copy() for name, tensor in weights.items()}
        return Network(self.game, self.design, arrays, settings)

    def take_weights(self, network: Network) -> None:
        own = self.mlp_extractor.state_dict()
        self.mlp_extractor.load_state_dict({k: torch.tensor(network.arrays[k]) for k in own})
