"""Policies that run a frozen copy of a Stable-Baselines3 model."""

import copy
import functools
import hashlib
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_env._base import short_repr
from kaos_env._core import default_game
from kaos_env._play import (
    Actions,
    Masks,
    Observations,
    Policy,
    check_policy,
    check_version,
    sample_actions,
)
from kaos_env.stored import picklable

from .sb3_inputs import OBS_KEY, Frames, Step, initial_frames, input_steps, match_game, preprocess


def from_sb3(model: Any) -> Policy:
    """Create a policy from a frozen copy of a Stable-Baselines3 model.

    The copy runs on the CPU, and further training of the model does not change it. An actor-critic
    model samples among the legal actions, even if it was trained without action masks. A Q-learning
    model plays the legal action with the highest Q-value.

    Args:
        model: An SB3 model with discrete actions, or its `policy` attribute. If the model's
            environment uses `VecNormalize` or `VecFrameStack`, the policy applies the same
            preprocessing. With `VecNormalize`, pass the whole model, because its `policy` attribute
            does not have the normalisation statistics.

    Returns:
        The policy. If the model uses an LSTM or frame stacking, the policy is recurrent and has an
        `initial_state` method. For any other model, it has a `probabilities` method.

    Raises:
        ValueError: If `model` is not an SB3 model with discrete actions, or if it was trained with
            preprocessing that this function cannot reproduce. Such preprocessing is detected only
            if the model's last training observations are outside the game's observation space, and
            no `VecNormalize` wrapper explains that. If it is not detected, the policy gets the
            wrong inputs without an error.
    """
    network = getattr(model, "policy", model)
    if not hasattr(network, "obs_to_tensor") or not hasattr(network.action_space, "n"):
        raise ValueError(
            f"{short_repr(model)} is not a Stable-Baselines3 model with discrete actions"
        )
    steps = input_steps(model, network)
    policy_class: type[_SB3Copy] = StackedSB3Policy if initial_frames(steps, 1) else SB3Policy
    if hasattr(network, "lstm_actor"):
        policy_class = RecurrentSB3Policy
    return check_policy(policy_class(type(model).__name__, network, steps))


class _SB3Copy:
    """Base class of the SB3 policies: a frozen copy of a network, and its preprocessing steps."""

    _steps: Sequence[Step] = ()

    def __init__(self, name: str, network: Any, steps: Sequence[Step]) -> None:
        self.name = name
        # SB3 caches its last action distribution, whose tensors are part of an autograd graph and
        # cannot be deep-copied. The `memo` argument of deepcopy replaces that distribution and the
        # optimiser with None.
        cached = vars(network.action_dist).values() if hasattr(network, "action_dist") else ()
        excluded = [value for value in cached if hasattr(value, "log_prob")] + [network.optimizer]
        self._network = copy.deepcopy(network, dict.fromkeys(map(id, excluded))).to("cpu")
        self._network.requires_grad_(False).set_training_mode(False)
        self._steps = steps

    @functools.cached_property
    def sha256(self) -> str:
        """The SHA-256 of the weights, the normalisation statistics and the frame stacking."""
        weights = [(key, t.double().numpy()) for key, t in self._network.state_dict().items()]
        digest = hashlib.sha256()
        for value in itertools.chain(*weights, *self._steps):
            array = np.asarray(value, None if isinstance(value, str) else "<f8")
            digest.update(f"{array.shape}".encode() + array.tobytes())
        return digest.hexdigest()

    @functools.cached_property
    def game_version(self) -> int | None:
        """The version of the game whose observations fit the model, if there is one."""
        match = match_game(self._network.observation_space)
        return match and match[0].versions.index(match[0].name)

    def _to_tensor(
        self, observation: Observations, action_mask: Masks, frames: Frames
    ) -> tuple[Any, Frames]:
        """Preprocess the observations. Return the network's input and the updated frame history."""
        space, observations = self._network.observation_space, np.asarray(observation)
        try:
            inputs: dict[str, Any] = {OBS_KEY: observations, "action_mask": np.asarray(action_mask)}
            inputs, frames = preprocess(self._steps, inputs, frames)
            fits = space.shape in (None, inputs[OBS_KEY].shape[1:])
        except (KeyError, ValueError):
            fits = False
        if not fits:
            if match := match_game(space):
                check_version(self, default_game(match[0].name), observations)
            shape = space.shape or {key: part.shape for key, part in space.items()}
            raise ValueError(
                f"the model {self.name} takes observations of shape {shape}, but this game's "
                f"observations have shape {observations.shape[1:]}. The model may have been "
                "trained on another game, or with a wrapper that stacks or reshapes observations. "
                "The only such wrapper that from_sb3 supports is VecFrameStack"
            )
        if self._network.action_space.n != len(action_mask[0]):
            raise ValueError(
                f"the model {self.name} has {self._network.action_space.n} actions, but this game "
                f"has {len(action_mask[0])}. The model may have been trained on another game"
            )
        return self._network.obs_to_tensor(inputs[OBS_KEY] if space.shape else inputs)[0], frames

    def _probabilities(self, inputs: Any, action_mask: Masks) -> NDArray[np.float64]:
        """Return the masked action probabilities. For a Q-learning model they are one-hot."""
        if hasattr(self._network, "get_distribution"):
            logits = self._network.get_distribution(inputs).distribution.logits
            return self._softmax(logits, action_mask)
        if hasattr(self._network, "quantile_net"):
            values = self._network.quantile_net(inputs).mean(dim=1)
        else:
            values = self._network.q_net(inputs)
        best = self._softmax(values, action_mask).argmax(axis=1)
        return np.asarray(np.eye(values.shape[1])[best])

    def _softmax(self, scores: Any, action_mask: Masks) -> NDArray[np.float64]:
        logits = np.where(action_mask, scores.double().numpy(), -np.inf)
        if np.isnan(logits).any():
            raise ValueError(f"the model {self.name} computed a NaN")
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@picklable
class SB3Policy(_SB3Copy):
    """A feed-forward SB3 model without frame stacking, as a policy."""

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        return self._probabilities(self._to_tensor(observation, action_mask, {})[0], action_mask)

    def act(self, observation: Observations, action_mask: Masks, rng: Generator) -> Actions:
        return sample_actions(self.probabilities(observation, action_mask), rng)


@picklable
class StackedSB3Policy(_SB3Copy):
    """A model trained with `VecFrameStack`. The recurrent state is each seat's earlier frames."""

    def initial_state(self, count: int) -> Frames:
        return initial_frames(self._steps, count)

    def probabilities(
        self, observation: Observations, action_mask: Masks, state: Frames
    ) -> NDArray[np.float64]:
        return self._probabilities(self._to_tensor(observation, action_mask, state)[0], action_mask)

    def act(
        self, observation: Observations, action_mask: Masks, rng: Generator, state: Frames
    ) -> tuple[Actions, Frames]:
        inputs, state = self._to_tensor(observation, action_mask, state)
        return sample_actions(self._probabilities(inputs, action_mask), rng), state


@picklable
class RecurrentSB3Policy(_SB3Copy):
    """An SB3 model with an LSTM, as a policy.

    The LSTM state has the shape `[seats, 2, layers, width]`, whereas torch puts the layers before
    the seats. With frame stacking, the recurrent state is the pair `(LSTM state, earlier frames)`.
    """

    def initial_state(self, count: int) -> Any:
        layers, _, width = self._network.lstm_hidden_state_shape
        lstm = np.zeros((count, 2, layers, width), np.float32)
        frames = initial_frames(self._steps, count)
        return (lstm, frames) if frames else lstm

    def probabilities(
        self, observation: Observations, action_mask: Masks, state: Any
    ) -> NDArray[np.float64]:
        return self._step(observation, action_mask, state)[0]

    def act(
        self, observation: Observations, action_mask: Masks, rng: Generator, state: Any
    ) -> tuple[Actions, Any]:
        probs, state = self._step(observation, action_mask, state)
        return sample_actions(probs, rng), state

    def _step(
        self, observation: Observations, action_mask: Masks, state: Any
    ) -> tuple[NDArray[np.float64], Any]:
        """Return the action probabilities and the next state."""
        import torch

        lstm, frames = state if isinstance(state, tuple) else (state, {})
        inputs, frames = self._to_tensor(observation, action_mask, frames)
        torch_state = torch.as_tensor(lstm).permute(1, 2, 0, 3).contiguous()
        episode_starts = torch.zeros(len(lstm))
        distribution, torch_state = self._network.get_distribution(
            inputs, tuple(torch_state), episode_starts
        )
        probs = self._softmax(distribution.distribution.logits, action_mask)
        lstm = torch.stack(list(torch_state)).permute(2, 0, 1, 3).numpy()
        return probs, (lstm, frames) if frames else lstm
