"""The learner's rollout buffer, and the minibatches that are drawn from it."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from torch import Tensor

from kaos_agents._core import Encoder, FeatureIds, Floats
from kaos_env._play import Actions


class Rollout(MaskableRolloutBuffer):
    """SB3's rollout buffer, with int8 action masks and the further arrays that our learner needs.

    Unless stated otherwise, an array has the shape `[steps, envs, ...]`.

    Args:
        encoder: The network's encoder.
        state_width: The size of a global state, or 0 if nothing reads the states.
        critic_width: The size of a centralised critic's extra input, or 0 without such a critic.
        trials: The number of actions that are sampled for each decision.
    """

    inputs: Floats
    """The encoded observations."""
    feature_ids: FeatureIds
    """The network outputs that add up to each action's logit."""
    states: Floats
    """The global states."""
    critic_inputs: Floats
    """The global states, encoded for a centralised critic."""
    sampled_actions: Actions
    """`[steps, envs, trials]`: the actions that were sampled. The first of them was played."""
    sampled_log_probs: Floats
    trial_returns: Floats
    """The one-step return of each sampled action, if there are several."""
    first_recurrent_state: Floats
    """`[envs, ...]`: the recurrent state before the first step."""

    def __init__(
        self,
        *args: Any,
        encoder: Encoder,
        state_width: int,
        critic_width: int,
        trials: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        size = self.buffer_size, self.n_envs
        self.inputs = np.zeros((*size, encoder.sizes()[0]), np.float32)
        self.feature_ids = np.zeros((*size, 3, encoder.num_parts), np.uint8)
        self.states = np.zeros((*size, state_width), np.float32)
        self.critic_inputs = np.zeros((*size, critic_width), np.float32)
        self.sampled_actions = np.zeros((*size, trials), np.int64)
        self.sampled_log_probs, self.trial_returns = np.zeros((2, *size, trials), np.float32)
        self.first_recurrent_state = np.zeros((self.n_envs, 0), np.float32)

    def reset(self) -> None:
        """Allocate new arrays for SB3's part of the buffer."""
        super(MaskableRolloutBuffer, self).reset()  # skip the allocation of float32 masks
        self.mask_dims = self.action_space.n  # type: ignore[attr-defined]
        self.action_masks = np.zeros((self.buffer_size, self.n_envs, self.mask_dims), np.int8)

    def get(self, batch_size: int | None = None) -> Any:
        """Return SB3's minibatches, for callbacks that ask for them.

        SB3's `get` flattens the buffer's arrays, but the learner needs their original shapes. We
        therefore call it on a copy.
        """
        return MaskableRolloutBuffer.get(copy.copy(self), batch_size)

    def samples(self) -> tuple[Actions, Floats]:
        """Return the sampled actions and their log-probabilities, as `[decisions, trials]`."""
        # A callback may have changed SB3's arrays.
        self.sampled_actions[..., 0] = self.actions[..., 0]
        self.sampled_log_probs[..., 0] = self.log_probs
        return self.flat(self.sampled_actions), self.flat(self.sampled_log_probs)

    def flat(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return a view of one of the arrays, with a single axis for the steps and envs."""
        return array.reshape(self.buffer_size * self.n_envs, *array.shape[2:])


class RolloutTensors(dict[str, Tensor]):
    """The flattened arrays of a full `Rollout` by name. Each goes to the device on first use."""

    def __init__(self, rollout: Rollout) -> None:
        self.rollout = rollout

    def __missing__(self, name: str) -> Tensor:
        array = getattr(self.rollout, name)
        array = array if name == "first_recurrent_state" else self.rollout.flat(array)
        self[name] = self.on_device(array)
        return self[name]

    def on_device(self, array: NDArray[Any]) -> Tensor:
        return torch.as_tensor(array, device=self.rollout.device)


@dataclass(eq=False)
class Minibatch:
    """Some decisions of a rollout, as tensors on the learner's device with one row per decision.

    A user's loss function receives one, so docs/guides/custom_objectives.md describes the
    attributes. Most of them are copied from the rollout only when they are first read.
    """

    tensors: RolloutTensors = field(repr=False)
    indices: Tensor
    """The decisions' indices in the flattened rollout."""
    advantage: Tensor
    """Their advantages, normalised over the minibatch."""
    steps: int = 1
    """The length of the sequences. The first rows are every sequence's first step, and so on."""
    focus_rows: Tensor | slice = field(default_factory=lambda: slice(None))
    """The rows that the policy learns from."""
    sample_rows: slice = field(default_factory=lambda: slice(None))
    """The first rows, which the user's loss function receives. The rows are in random order."""
    trial_advantage: Tensor | None = None
    """`[decisions, trials]`: the advantages of the sampled actions, if there are several."""
    logits: Tensor = field(init=False, repr=False)
    value: Tensor = field(init=False, repr=False)
    extra: Any = field(default=None, init=False, repr=False)

    def take(self, name: str) -> Tensor:
        """Return these decisions' rows of one of the rollout's arrays."""
        return self.tensors[name].index_select(0, self.indices)

    def select(self, rows: Tensor | slice) -> "Minibatch":
        """Return a new minibatch with some of these decisions, and without network outputs."""
        trials = None if self.trial_advantage is None else self.trial_advantage[rows]
        advantage = self.advantage[rows].clone()
        return Minibatch(self.tensors, self.indices[rows], advantage, trial_advantage=trials)

    def samples(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the sampled actions, their old log-probabilities and their advantages.

        Each has the shape `[decisions, trials]`. Without trials, the only sample is the action that
        was played.
        """
        if self.trial_advantage is None:
            return self.action[:, None], self.old_log_prob[:, None], self.advantage[:, None]
        return self.take("sampled_actions"), self.take("sampled_log_probs"), self.trial_advantage

    @cached_property
    def observation(self) -> Tensor:
        return self.take("observations")

    @cached_property
    def action_mask(self) -> Tensor:
        return self.take("action_masks").view(torch.bool)

    @cached_property
    def action(self) -> Tensor:
        return self.take("actions").ravel().long()

    @cached_property
    def old_log_prob(self) -> Tensor:
        return self.take("log_probs")

    @cached_property
    def returns(self) -> Tensor:
        return self.take("returns")

    @cached_property
    def state(self) -> Tensor:
        return self.take("states")
