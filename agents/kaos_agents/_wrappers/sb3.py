"""A frozen copy of a Stable-Baselines3 model, as a policy."""

import copy
import functools
import hashlib
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_env._base import brief
from kaos_env._play import Actions, Masks, Observations, Policy, check_policy, sample_actions
from kaos_env.stored import picklable

from .sb3_inputs import BOX, Frames, Step, initial_frames, input_steps, preprocess


def from_sb3(model: Any) -> Policy:
    """Make a policy from a frozen copy of a Stable-Baselines3 model.

    Actor-critic models sample among the legal actions, also those that know nothing of masks.
    Q-learning models play the legal action of the highest value.

    Args:
        model: A model or its policy. Its `VecNormalize`, `VecFrameStack` and LSTM are copied too.
    """
    network = getattr(model, "policy", model)
    if not hasattr(network, "obs_to_tensor") or not hasattr(network.action_space, "n"):
        raise ValueError(f"{brief(model)} is no Stable-Baselines3 model with discrete actions")
    steps = input_steps(model, network)
    kind: type[_SB3Copy] = StackedSB3Policy if initial_frames(steps, 1) else SB3Policy
    if hasattr(network, "lstm_actor"):
        kind = RecurrentSB3Policy
    return check_policy(kind(type(model).__name__, network, steps))


class _SB3Copy:
    _steps: Sequence[Step] = ()

    def __init__(self, name: str, network: Any, steps: Sequence[Step]) -> None:
        self.name = name
        # The last distribution holds tensors of a graph, which cannot be copied.
        last = vars(network.action_dist).values() if hasattr(network, "action_dist") else ()
        left_out = [value for value in last if hasattr(value, "log_prob")] + [network.optimizer]
        self._network = copy.deepcopy(network, dict.fromkeys(map(id, left_out))).to("cpu")
        self._network.requires_grad_(False).set_training_mode(False)
        self._steps = steps

    @functools.cached_property
    def sha256(self) -> str:
        """A digest of the weights, the normalisation and the stacking."""
        weights = [(key, t.double().numpy()) for key, t in self._network.state_dict().items()]
        digest = hashlib.sha256()
        for value in itertools.chain(*weights, *self._steps):
            array = np.asarray(value, None if isinstance(value, str) else "<f8")
            digest.update(f"{array.shape}".encode() + array.tobytes())
        return digest.hexdigest()

    def _tensor(
        self, observation: Observations, action_mask: Masks, frames: Frames
    ) -> tuple[Any, Frames]:
        space, rows = self._network.observation_space, np.asarray(observation)
        try:
            inputs: dict[str, Any] = {BOX: rows, "action_mask": np.asarray(action_mask)}
            inputs, frames = preprocess(self._steps, inputs, frames)
            fits = space.shape in (None, inputs[BOX].shape[1:])
        except (KeyError, ValueError):
            fits = False
        if not fits or self._network.action_space.n != len(action_mask[0]):
            shape = space.shape or {key: part.shape for key, part in space.items()}
            raise ValueError(
                f"the model {self.name} takes observations of shape {shape}, and this game's "
                f"have {rows.shape[1:]}; was it trained on another game, or behind a wrapper that "
                "stacks or reshapes them and is not SB3's VecFrameStack?"
            )
        return self._network.obs_to_tensor(inputs[BOX] if space.shape else inputs)[0], frames

    def _probabilities(self, inputs: Any, action_mask: Masks) -> NDArray[np.float64]:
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
    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        return self._probabilities(self._tensor(observation, action_mask, {})[0], action_mask)

    def act(self, observation: Observations, action_mask: Masks, rng: Generator) -> Actions:
        return sample_actions(self.probabilities(observation, action_mask), rng)


@picklable
class StackedSB3Policy(_SB3Copy):
    """A model behind `VecFrameStack`. Its hidden state is each seat's earlier frames."""

    def initial_state(self, count: int) -> Frames:
        return initial_frames(self._steps, count)

    def act(
        self, observation: Observations, action_mask: Masks, rng: Generator, state: Frames
    ) -> tuple[Actions, Frames]:
        inputs, state = self._tensor(observation, action_mask, state)
        return sample_actions(self._probabilities(inputs, action_mask), rng), state


@picklable
class RecurrentSB3Policy(_SB3Copy):
    """An LSTM model. Its hidden state has the seats first, where torch has the layers first.

    With frame stacking the state is a pair: the LSTM's, and the earlier frames.
    """

    def initial_state(self, count: int) -> Any:
        layers, _, width = self._network.lstm_hidden_state_shape
        lstm = np.zeros((count, 2, layers, width), np.float32)
        frames = initial_frames(self._steps, count)
        return (lstm, frames) if frames else lstm

    def act(
        self, observation: Observations, action_mask: Masks, rng: Generator, state: Any
    ) -> tuple[Actions, Any]:
        import torch

        lstm, frames = state if isinstance(state, tuple) else (state, {})
        inputs, frames = self._tensor(observation, action_mask, frames)
        memory = torch.as_tensor(lstm).permute(1, 2, 0, 3).contiguous()
        episode_starts = torch.zeros(len(lstm))
        distribution, memory = self._network.get_distribution(inputs, tuple(memory), episode_starts)
        probs = self._softmax(distribution.distribution.logits, action_mask)
        lstm = torch.stack(list(memory)).permute(2, 0, 1, 3).numpy()
        return sample_actions(probs, rng), (lstm, frames) if frames else lstm
