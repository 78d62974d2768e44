"""The actor-critic networks that the learner trains: built-in kinds and user-supplied modules."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor, nn

from kaos_agents._core import (
    ModuleFactory,
    NetworkConfig,
    action_logits,
    call_module,
    initial_module_state,
    make_module,
)
from kaos_env._base import short_repr

_GATE_BIAS_RANGE = -2.0, 1.0
"""The range of the GRU gates' initial biases. It gives memory spans of about 1 to 50 steps."""


class SequenceBatch(NamedTuple):
    """A batch of sequences. Each is a series of consecutive steps in one of the learner's seats."""

    inputs: Tensor
    """`[steps, seats, inputs]`: the encoded observations."""
    feature_ids: Tensor
    """`[steps, seats, 3, parts]`: the network outputs that add up to each action's logit."""
    critic_inputs: Tensor
    """`[steps, seats, width]`: the extra input of a centralised critic. Without one, width is 0."""
    episode_starts: Tensor
    """`[steps, seats]`: 1 if a new game starts at this step. Ignored for the first step."""
    recurrent_state: Tensor
    """`[seats, ...]`: the recurrent state before the first step."""

    @classmethod
    def of_one_step(
        cls, inputs: Tensor, feature_ids: Tensor, critic_inputs: Tensor, recurrent_state: Tensor
    ) -> "SequenceBatch":
        """Return sequences of length 1, from tensors that have no axis for the steps."""
        starts = inputs.new_zeros(1, len(inputs))
        return cls(inputs[None], feature_ids[None], critic_inputs[None], starts, recurrent_state)


class Outputs(NamedTuple):
    """A network's results for a `SequenceBatch`.

    They have one row for each step and seat: all seats of the first step, then all seats of the
    second step, and so on.
    """

    logits: Tensor
    """The logits of the requested rows, without the action mask."""
    values: Tensor
    recurrent_state: Tensor
    """`[seats, ...]`: the recurrent state after the last step."""
    extra: Any = None
    """A custom module's further output, a tuple if it has several, or None if it has none."""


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
        return self.parts.new_zeros(count, self.config.memory or self.encoder.memory_size)

    def evaluate(self, batch: SequenceBatch, policy_rows: Tensor | slice) -> Outputs:
        """Run the network over a batch of sequences. Only `policy_rows` get logits."""
        features, state = batch.inputs, batch.recurrent_state
        if self.config.memory:
            gates, candidates = _run_mlp(self.memory, features).tanh().chunk(2, dim=2)
            states = []
            for step, (gate, candidate) in enumerate(zip((gates + 1) / 2, candidates, strict=True)):
                previous = state * (1 - batch.episode_starts[step, :, None]) if step else state
                states.append(state := previous.lerp(candidate, gate))
            features = torch.cat([features, torch.stack(states)], dim=2)
        features = features.flatten(0, 1)
        feature_ids = batch.feature_ids.flatten(0, 1)[policy_rows].flatten(1).int()
        outputs = _run_mlp(self.policy, features[policy_rows])
        has_parts = self.encoder.num_parts > 0
        logits = action_logits(outputs, feature_ids, self.parts) if has_parts else outputs
        return Outputs(logits, self._values(features, batch), state)

    def _values(self, features: Tensor, batch: SequenceBatch) -> Tensor:
        """Return the value of each row. A centralised critic also reads the global state."""
        if self.config.critic == "state":
            features = torch.cat([features, batch.critic_inputs.flatten(0, 1)], dim=1)
        return _run_mlp(self.value, features).ravel()

    def one_step(self, observation: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits, values and next recurrent state for a batch of raw observations.

        The global state is not available here, so a centralised critic gets zeros in its place.
        """
        observations = self.encoder.game.layout.validate_observations(observation.numpy(force=True))
        memory = state.numpy(force=True).copy()
        encoded = self.encoder.hide_and_encode(observations, memory=memory)
        inputs, feature_ids, state = (
            torch.as_tensor(array, device=state.device) for array in (*encoded, memory)
        )
        critic_inputs = inputs.new_zeros(len(inputs), self.config.critic_state_width(self.encoder))
        batch = SequenceBatch.of_one_step(inputs, feature_ids, critic_inputs, state)
        logits, values, state, _ = self.evaluate(batch, slice(None))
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

    def evaluate(self, batch: SequenceBatch, policy_rows: Tensor | slice) -> Outputs:
        state, step_outputs = batch.recurrent_state, []
        for step, inputs in enumerate(batch.inputs):
            if step:
                starts = batch.episode_starts[step].view(-1, *[1] * (state.ndim - 1)) > 0
                state = torch.where(starts, self.initial_state(len(state)), state)
            copies = inputs.clone(), state.clone()  # the module may modify its arguments in place
            logits, values, state, extra = call_module(
                self.module, *copies, self.encoder.game.num_actions
            )
            step_outputs.append((logits, values, extra[0] if len(extra) == 1 else extra or None))
        logits, values, extra = _join_steps(step_outputs)
        if self.config.critic == "state":
            values = self._values(batch.inputs.flatten(0, 1), batch)
        return Outputs(logits[policy_rows], values, state, extra)


def _join_steps(steps: Sequence[Any]) -> Any:
    """Concatenate the steps' outputs, which may be nested in tuples, lists and dicts.

    A tensor without axes, such as a module's own penalty, is averaged over the steps instead.
    """
    first = steps[0]
    if len(steps) == 1 or first is None:
        return first
    if isinstance(first, Tensor):
        return torch.cat(list(steps)) if first.ndim else torch.stack(list(steps)).mean()
    if isinstance(first, dict):
        return {key: _join_steps([step[key] for step in steps]) for key in first}
    if isinstance(first, tuple | list):
        return getattr(first, "_make", type(first))(map(_join_steps, zip(*steps, strict=True)))
    raise ValueError(
        f"the recurrent module returned {short_repr(first)}; its further outputs must be tensors, "
        "or tuples, lists or dicts of tensors"
    )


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
