"""Our networks in torch, as an SB3 policy that any MaskablePPO can train on the CPU."""

import itertools
from collections.abc import Mapping
from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from kaos_agents._core import Network, NetworkConfig, Tags
from kaos_env._core import Game

from .gradients import torch_part_logits


class ActorCritic(nn.Module):
    """Observations in, logits and values out. Its parameters have the names of a weights file."""

    def __init__(self, game: str, config: NetworkConfig) -> None:
        super().__init__()
        self.encoder = config.encoder(game)
        widths = config.widths(self.encoder)
        self.policy = _mlp(widths["policy"], last_gain=0.01)
        self.value = _mlp(widths["value"], last_gain=0.1)
        parts = self.encoder.parts()
        self.parts: Tensor
        self.register_buffer(
            "parts", None if parts is None else torch.from_numpy(parts), persistent=False
        )

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        inputs, tags = self._read(observation)
        return self._logits(inputs, tags), _forward(self.value, inputs)

    def forward_actor(self, observation: Tensor) -> Tensor:
        return self._logits(*self._read(observation))

    def forward_critic(self, observation: Tensor) -> Tensor:
        return _forward(self.value, self._read(observation)[0])

    def _read(self, observation: Tensor) -> tuple[Tensor, Tags]:
        inputs, tags = self.encoder.read(observation.numpy())
        return torch.from_numpy(inputs), tags

    def _logits(self, inputs: Tensor, tags: Tags) -> Tensor:
        outputs = _forward(self.policy, inputs)
        return outputs if tags is None else torch_part_logits(outputs, tags) @ self.parts


def _mlp(widths: tuple[int, ...], last_gain: float) -> nn.ModuleList:
    layers = [nn.Linear(*pair) for pair in itertools.pairwise(widths)]
    for layer in layers:
        MaskableActorCriticPolicy.init_weights(layer, last_gain if layer is layers[-1] else 2**0.5)
    return nn.ModuleList(layers)


def _forward(mlp: nn.ModuleList, values: Tensor) -> Tensor:
    for number, layer in enumerate(mlp):
        values = layer(values.relu_() if number else values)
    return values


class ActorCriticPolicy(MaskableActorCriticPolicy):
    """SB3's policy, in which `ActorCritic` does the work of the extractor and of both heads."""

    def __init__(self, *args: Any, game: str, network: Mapping[str, Any], **kwargs: Any) -> None:
        self.game = game
        self.config = NetworkConfig.checked(network)
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.mlp_extractor: Any = ActorCritic(self.game, self.config)
        self.action_net = nn.Identity()
        self.value_net: Any = nn.Identity()
        options: Any = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        ours = {"game": self.game, "network": self.config.model_dump()}
        return super()._get_constructor_parameters() | ours

    def frozen(self, game: Game) -> Network:
        """A copy of the weights as they are now, which plays in NumPy."""
        weights = self.mlp_extractor.state_dict()
        arrays = {name: tensor.numpy().copy() for name, tensor in weights.items()}
        return Network(game, self.config, arrays)

    def take_weights(self, network: Network) -> None:
        own = self.mlp_extractor.state_dict()
        self.mlp_extractor.load_state_dict({k: torch.tensor(network.arrays[k]) for k in own})
