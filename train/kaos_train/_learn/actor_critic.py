"""The networks that the learner trains: ours in torch, or a module of the user's own."""

import itertools
from typing import NamedTuple

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor, nn

from kaos_agents._core import (
    MakeModule,
    NetworkConfig,
    call_module,
    initial_memory,
    make_module,
)
from kaos_agents.kaos import action_logits

_FIRST_GATES = -2.0, 1.0
"""The range of the gates' first biases, so that the memory starts with spans of 1 to 50 steps."""


class Steps(NamedTuple):
    """Some steps in a row, of several seats."""

    inputs: Tensor
    """`[steps, seats, inputs]`, from the encoder."""
    starts: Tensor
    """`[steps, seats]`: whether a game starts. That of the first step is not read."""
    memory: Tensor
    """`[seats, ...]`, before the first step."""
    truth: Tensor
    """`[steps, seats, width]`, for the critic alone. It has no columns unless that reads it."""


class ActorCritic(nn.Module):
    """Its parameters have the names of a weights file."""

    policy: nn.ModuleList
    value: nn.ModuleList
    memory: nn.ModuleList
    parts: Tensor

    def __init__(self, game: str, config: NetworkConfig) -> None:
        super().__init__()
        self.config, self.encoder = config, config.encoder(game)
        last_gains = {"policy": 0.01, "value": 0.1, "memory": 0.5}
        for name, widths in config.widths(self.encoder).items():
            self.add_module(name, _mlp(widths, last_gains[name]))
        if config.memory:
            biases = self.memory[-1].get_parameter("bias").detach()
            biases[: config.memory] = torch.linspace(*_FIRST_GATES, config.memory)
        self.register_buffer("parts", torch.from_numpy(self.encoder.parts()), persistent=False)

    def initial_state(self, count: int) -> Tensor:
        return self.parts.new_zeros(count, self.config.memory)

    def evaluate(self, steps: Steps, acting: Tensor | slice) -> tuple[Tensor, Tensor, Tensor]:
        """The policy's outputs for the rows `acting`, all rows' values, and the last memory.

        Rows count through the seats of one step, and then through those of the next.
        """
        features, memory = steps.inputs, steps.memory
        if self.config.memory:
            gates, news = _forward(self.memory, features).tanh().chunk(2, dim=2)
            memories = []
            for step, (gate, new) in enumerate(zip((gates + 1) / 2, news, strict=True)):
                kept = memory * ~steps.starts[step, :, None] if step else memory
                memories.append(memory := kept.lerp(new, gate))
            features = torch.cat([features, torch.stack(memories)], dim=2)
        features = features.flatten(0, 1)
        return _forward(self.policy, features[acting]), self._judge(features, steps), memory

    def _judge(self, features: Tensor, steps: Steps) -> Tensor:
        if self.config.critic == "state":
            features = torch.cat([features, steps.truth.flatten(0, 1)], dim=1)
        return _forward(self.value, features).ravel()

    def one_step(self, observation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits, values and the new memory. A critic of the whole truth sees zeros for it."""
        rows = self.encoder.game.layout.checked_rows(observation.numpy(force=True))
        inputs, tags = (torch.as_tensor(a, device=memory.device) for a in self.encoder.read(rows))
        truth = inputs.new_zeros(1, len(rows), self.config.truth_width(self.encoder))
        steps = Steps(inputs[None], truth[..., :0], memory, truth)
        outputs, values, memory = self.evaluate(steps, slice(None))
        logits = (
            action_logits(outputs, tags.flatten(1).long(), self.parts)
            if len(self.parts)
            else outputs
        )
        return logits, values[:, None], memory

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """As SB3's extractor."""
        memory = self.initial_state(len(observation))
        if memory.numel():
            raise ValueError(
                "this model has memory, which only its `predict` carries from step to step; "
                "to have it play, load its run folder with kaos_agents.load"
            )
        return self.one_step(observation, memory)[:2]

    def forward_actor(self, observation: Tensor) -> Tensor:
        return self.forward(observation)[0]

    def forward_critic(self, observation: Tensor) -> Tensor:
        if self.config.critic == "state":
            raise ValueError("this model's critic reads the whole truth, not an observation alone")
        return self.forward(observation)[1]


class OwnActorCritic(ActorCritic):
    """A critic of the whole truth is an MLP of ours, so that the module never sees the truth."""

    def __init__(self, game: str, config: NetworkConfig, make: MakeModule) -> None:
        super().__init__(game, config)
        self.module = make_module(make, self.encoder.game)
        if not any(parameter.requires_grad for parameter in self.module.parameters()):
            raise ValueError("the module has no parameters to train")

    def initial_state(self, count: int) -> Tensor:
        return initial_memory(self.module, count).to(self.parts.device)

    def evaluate(self, steps: Steps, acting: Tensor | slice) -> tuple[Tensor, Tensor, Tensor]:
        memory, answers = steps.memory, []
        for step, inputs in enumerate(steps.inputs):
            if step:
                starts = steps.starts[step].view(-1, *[1] * (memory.ndim - 1))
                memory = torch.where(starts, self.initial_state(len(memory)), memory)
            given = inputs.clone(), memory.clone()  # which the module may write into
            *answer, memory = call_module(self.module, *given, self.encoder.game.num_actions)
            answers.append(answer)
        logits, values = map(torch.cat, zip(*answers, strict=True))
        if self.config.critic == "state":
            values = self._judge(steps.inputs.flatten(0, 1), steps)
        return logits[acting], values, memory


def _mlp(widths: tuple[int, ...], last_gain: float) -> nn.ModuleList:
    layers = [nn.Linear(*pair) for pair in itertools.pairwise(widths)]
    for layer in layers:
        MaskableActorCriticPolicy.init_weights(layer, last_gain if layer is layers[-1] else 2**0.5)
    return nn.ModuleList(layers)


def _forward(mlp: nn.ModuleList, values: Tensor) -> Tensor:
    for number, layer in enumerate(mlp):
        values = layer(values.relu_() if number else values)
    return values
