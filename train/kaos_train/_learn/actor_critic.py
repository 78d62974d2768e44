"""The actor-critic networks that the learner trains: built-in kinds and user-supplied modules."""

import itertools
from typing import NamedTuple

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor, nn

from kaos_agents._core import (
    ModuleFactory,
    NetworkConfig,
    call_module,
    initial_module_state,
    make_module,
)
from kaos_agents.kaos import action_logits

_GATE_BIAS_RANGE = -2.0, 1.0
"""The range of the GRU gates' initial biases. It gives memory spans of about 1 to 50 steps."""


class SequenceBatch(NamedTuple):
    """A batch of sequences. Each is a series of consecutive steps in one of the learner's seats."""

    inputs: Tensor
    """`[steps, seats, inputs]`: the encoded observations."""
    episode_starts: Tensor
    """`[steps, seats]`: whether a new game starts at this step. Ignored for the first step."""
    recurrent_state: Tensor
    """`[seats, ...]`: the recurrent state before the first step."""
    global_state: Tensor
    """`[steps, seats, width]`: the extra input of a centralised critic. Without one, width is 0."""


class ActorCritic(nn.Module):
    """The torch version of a built-in network: a policy MLP, a value MLP and an optional GRU.

    The parameters have the same names as the arrays in a weights file. `memory` is the MLP that
    computes the GRU's gates and candidate states. The GRU is a minimal one: its gates and candidate
    states depend only on the input, and not on the previous state.

    Some network kinds split an action into *parts*, such as the cards of an offer, and sum the
    parts' scores to get the action's logit. `parts` is the `[parts, actions]` matrix for that sum.
    It is empty if the policy MLP outputs the logits directly.
    """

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
            biases[: config.memory] = torch.linspace(*_GATE_BIAS_RANGE, config.memory)
        self.register_buffer("parts", torch.from_numpy(self.encoder.parts()), persistent=False)

    def initial_state(self, count: int) -> Tensor:
        """Return the recurrent state of `count` seats at the start of a game."""
        return self.parts.new_zeros(count, self.config.memory)

    def evaluate(
        self, batch: SequenceBatch, policy_rows: Tensor | slice
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Run the network over a batch of sequences.

        The results have one row for each step and seat: all seats of the first step, then all seats
        of the second step, and so on.

        Returns:
            The policy outputs for the rows that `policy_rows` selects, the values of all rows, and
            the recurrent state after the last step.
        """
        features, state = batch.inputs, batch.recurrent_state
        if self.config.memory:
            gates, candidates = _run_mlp(self.memory, features).tanh().chunk(2, dim=2)
            states = []
            for step, (gate, candidate) in enumerate(zip((gates + 1) / 2, candidates, strict=True)):
                previous = state * ~batch.episode_starts[step, :, None] if step else state
                states.append(state := previous.lerp(candidate, gate))
            features = torch.cat([features, torch.stack(states)], dim=2)
        features = features.flatten(0, 1)
        return _run_mlp(self.policy, features[policy_rows]), self._values(features, batch), state

    def _values(self, features: Tensor, batch: SequenceBatch) -> Tensor:
        """Return the value of each row. A centralised critic also reads the global state."""
        if self.config.critic == "state":
            features = torch.cat([features, batch.global_state.flatten(0, 1)], dim=1)
        return _run_mlp(self.value, features).ravel()

    def one_step(self, observation: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits, values and next recurrent state for a batch of raw observations.

        The global state is not available here, so a centralised critic gets zeros in its place.
        """
        observations = self.encoder.game.layout.validate_observations(observation.numpy(force=True))
        inputs, action_feature_ids = (
            torch.as_tensor(a, device=state.device)
            for a in self.encoder.hide_and_encode(observations)
        )
        global_state = inputs.new_zeros(
            1, len(observations), self.config.critic_state_width(self.encoder)
        )
        # A single step never reads `episode_starts`, so an empty tensor takes its place.
        batch = SequenceBatch(inputs[None], global_state[..., :0], state, global_state)
        outputs, values, state = self.evaluate(batch, slice(None))
        logits = (
            action_logits(outputs, action_feature_ids.flatten(1).long(), self.parts)
            if len(self.parts)
            else outputs
        )
        return logits, values[:, None], state

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and values. SB3 calls this as the policy's `mlp_extractor`."""
        state = self.initial_state(len(observation))
        if state.numel():
            raise ValueError(
                "this model is recurrent, and only its `predict` method carries the recurrent "
                "state between steps; to play with it, load its run folder with kaos_agents.load"
            )
        return self.one_step(observation, state)[:2]

    def forward_actor(self, observation: Tensor) -> Tensor:
        return self.forward(observation)[0]

    def forward_critic(self, observation: Tensor) -> Tensor:
        if self.config.critic == "state":
            raise ValueError(
                "this model's critic needs the global state, so it cannot compute a value from an "
                "observation alone"
            )
        return self.forward(observation)[1]


class CustomActorCritic(ActorCritic):
    """An `ActorCritic` that wraps a user-supplied torch module.

    The module normally computes both the logits and the values. With a centralised critic, a
    built-in MLP computes the values, so that the module never sees the global state.
    """

    def __init__(self, game: str, config: NetworkConfig, module_factory: ModuleFactory) -> None:
        super().__init__(game, config)
        self.module = make_module(module_factory, self.encoder.game)
        if not any(parameter.requires_grad for parameter in self.module.parameters()):
            raise ValueError("the module has no parameters to train")

    def initial_state(self, count: int) -> Tensor:
        return initial_module_state(self.module, count).to(self.parts.device)

    def evaluate(
        self, batch: SequenceBatch, policy_rows: Tensor | slice
    ) -> tuple[Tensor, Tensor, Tensor]:
        state, step_outputs = batch.recurrent_state, []
        for step, inputs in enumerate(batch.inputs):
            if step:
                starts = batch.episode_starts[step].view(-1, *[1] * (state.ndim - 1))
                state = torch.where(starts, self.initial_state(len(state)), state)
            copies = inputs.clone(), state.clone()  # the module may modify its arguments in place
            *logits_and_value, state = call_module(
                self.module, *copies, self.encoder.game.num_actions
            )
            step_outputs.append(logits_and_value)
        logits, values = map(torch.cat, zip(*step_outputs, strict=True))
        if self.config.critic == "state":
            values = self._values(batch.inputs.flatten(0, 1), batch)
        return logits[policy_rows], values, state


def _mlp(widths: tuple[int, ...], last_gain: float) -> nn.ModuleList:
    """Build linear layers with orthogonal weights. `last_gain` is the output layer's gain."""
    layers = [nn.Linear(*pair) for pair in itertools.pairwise(widths)]
    for layer in layers:
        MaskableActorCriticPolicy.init_weights(layer, last_gain if layer is layers[-1] else 2**0.5)
    return nn.ModuleList(layers)


def _run_mlp(mlp: nn.ModuleList, activations: Tensor) -> Tensor:
    """Apply the layers in order, with a ReLU after each layer except the last."""
    for index, layer in enumerate(mlp):
        activations = layer(activations.relu_() if index else activations)
    return activations
