"""A faster MaskablePPO, with the same losses and gradients as the one in sb3-contrib.

It encodes each observation only once, computes logits only for legal actions, reuses its rollout
buffer, and has no Python loop over all environments. It can also split the games and each minibatch
across threads.

Each of the VecEnv's environments is one seat that the learner plays, so a game with several such
seats supplies several environments. A *decision* is one sample in the rollout buffer. The network's
*encoder* converts observations to network inputs.
"""

import copy
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from kaos_agents._core import FeatureIds, Floats, choose_actions
from kaos_train._vec_env import TableVecEnv

from .actor_critic import SequenceBatch
from .gradients import POLICY_METRICS, Decisions, Objective, policy_gradient
from .hardware import Map
from .shards import join_results, shard_slices
from .soap import Soap

METRICS = POLICY_METRICS[0], "value_loss", *POLICY_METRICS[1:]
Indices = NDArray[np.intp]
"""Indices into the flattened rollout buffer. `FastMaskablePPO._minibatches` gives their shape."""


class _Buffer(MaskableRolloutBuffer):
    def get(self, batch_size: int | None = None) -> Any:
        """Return minibatches, for callbacks that ask for them.

        SB3's `get` flattens the buffer's arrays, but `FastMaskablePPO` needs their original shapes.
        We therefore call it on a copy.
        """
        return MaskableRolloutBuffer.get(copy.copy(self), batch_size)


class FastMaskablePPO(MaskablePPO):
    """MaskablePPO for an `ActorCriticPolicy`.

    It samples actions and shuffles minibatches with `rng`, so these do not depend on how threads
    are scheduled.

    This class adds two options, `focus` and `exploration`, which are both off by default.
    """

    exploration = 0.0
    """The weight of an extra loss: the cross-entropy H(prior, policy).

    The prior is a fixed distribution over actions. Unlike the entropy bonus, this loss has a
    gradient that does not vanish as an action becomes rare. An action that the policy abandoned
    early can therefore be rediscovered.
    """
    focus = 1.0
    """The fraction of each minibatch that the policy learns from.

    The policy uses the decisions with the largest absolute advantages. The critic uses them all.
    """
    num_chunks = 1
    """The number of chunks into which a minibatch is split, to compute gradients in parallel."""
    map_shards: Map = map
    """The `map` that steps the shards during a rollout."""
    map_update: Map = map
    """The `map` that computes the chunks' gradients and SOAP's parameter updates."""
    policy: Any
    rollout_buffer: Any

    def _setup_model(self) -> None:
        self.rollout_buffer_class = _Buffer
        super()._setup_model()
        optimizer, network = self.policy.optimizer, self.policy.mlp_extractor
        optimizer.load_state_dict(optimizer.state_dict())  # moves the state to the device
        self.rng = np.random.default_rng(self.seed)
        self.recurrent_state = self._initial_recurrent_state(self.n_envs)
        buffer, encoder, size = self.rollout_buffer, network.encoder, (self.n_steps, self.n_envs)
        self._reset_buffer()
        # Extra buffer arrays: the encoded observations, and a centralised critic's global states.
        buffer.inputs = np.zeros((*size, encoder.sizes()[0]), np.float32)
        buffer.feature_ids = np.zeros((*size, 3, encoder.num_parts), np.uint8)
        buffer.global_states = np.zeros(
            (*size, network.config.critic_state_width(encoder)), np.float32
        )

    def _reset_buffer(self) -> None:
        """Allocate new arrays for SB3's part of the rollout buffer, with int8 action masks."""
        self.rollout_buffer.reset()
        self.rollout_buffer.action_masks = self.rollout_buffer.action_masks.astype(np.int8)

    def _excluded_save_params(self) -> list[str]:
        extra = "map_shards", "map_update", "recurrent_state", "rollout_buffer_class"
        return [*super()._excluded_save_params(), *extra]

    def _initial_recurrent_state(self, count: int) -> Floats:
        return np.array(self.policy.mlp_extractor.initial_state(count).numpy(force=True))

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        """Fill the rollout buffer, and compute the returns and advantages.

        Returns False if a callback stopped the rollout. Callbacks read this method's local
        variables by name, so do not rename those that SB3's version also has, such as `new_obs`.
        """
        buffer, shards = self.rollout_buffer, shard_slices(env)
        # A callback may still refer to the last rollout's arrays, so allocate new ones if there are
        # any callbacks. Otherwise, the arrays are overwritten.
        if getattr(callback, "callbacks", True):
            self._reset_buffer()
        buffer.pos, buffer.full, buffer.first_recurrent_state = (
            0,
            False,
            self.recurrent_state.copy(),
        )
        callback.on_rollout_start()
        for step in range(n_rollout_steps):
            if self.policy.training:  # a callback may have switched the mode
                self.policy.set_training_mode(False)
            step_shard = functools.partial(
                self._step_shard, step, self.rng.random(env.num_envs), use_masking
            )
            actions, new_obs, rewards, dones, infos = join_results(
                [*self.map_shards(step_shard, shards)]
            )
            self.num_timesteps += env.num_envs
            callback.update_locals(locals() | self._sb3_locals(step))
            if not callback.on_step():
                return False
            final_infos = [infos[index] for index in np.flatnonzero(dones).tolist()]
            # Leave partial games out of the episode statistics. They are a run's first games, which
            # began with random moves (see `_stagger` in trainer.py).
            complete_infos = [info for info in final_infos if not info.get("is_partial")]
            self._update_info_buffer(complete_infos, np.ones(len(complete_infos), np.bool_))
            buffer.pos, buffer.full = step + 1, step + 1 == buffer.buffer_size
            buffer.rewards[step] += rewards
            self._last_obs: Any = new_obs
            self._last_episode_starts: Any = dones
        last_values = np.concatenate([*self.map_shards(self._last_values, shards)])
        buffer.compute_returns_and_advantage(torch.from_numpy(last_values), dones)
        callback.on_rollout_end()
        return True

    def _sb3_locals(self, step: int) -> dict[str, Any]:
        """Return the other locals of SB3's `collect_rollouts` that callbacks may read."""
        buffer = self.rollout_buffer
        return {
            "n_steps": step,
            "obs_tensor": torch.from_numpy(buffer.observations[step]),
            "action_masks": buffer.action_masks[step].view(np.bool_),
            "values": torch.from_numpy(buffer.values[step, :, None]),
            "log_probs": torch.from_numpy(buffer.log_probs[step]),
        }

    def _step_shard(
        self, step: int, uniforms: Any, use_masking: bool, shard: tuple[Any, slice]
    ) -> Any:
        """Sample actions for one shard, step its games, and store the step in the buffer.

        `uniforms` has one random number in [0, 1) per environment, and covers all the shards.

        This method does not store the games' rewards. The caller adds them after the callbacks have
        seen them. Until then, the buffer's reward is 0, except that a truncated game gets the
        discounted value of its final observation.

        Returns the actions, followed by the results of `env.step`.
        """
        (env, env_slice), buffer = shard, self.rollout_buffer
        index, state = (step, env_slice), self.recurrent_state[env_slice]
        buffer.observations[index] = self._last_obs[env_slice]
        buffer.episode_starts[index] = self._last_episode_starts[env_slice]
        buffer.action_masks[index] = _action_masks(env) if use_masking else 1
        buffer.global_states[index] = self._global_state(env)
        buffer.inputs[index], buffer.feature_ids[index] = self._encode(buffer.observations[index])
        outputs, buffer.values[index], state[:] = self._forward(
            buffer.inputs[index], state, buffer.global_states[index]
        )
        head, masks = self.policy.mlp_extractor.encoder.head, buffer.action_masks[index]
        actions, buffer.log_probs[index] = choose_actions(
            outputs, buffer.feature_ids[index], head, masks, uniforms[env_slice]
        )
        buffer.actions[index] = actions[:, None]
        new_obs, rewards, dones, infos = env.step(actions)
        buffer.rewards[index] = 0
        if truncated := [
            i for i in np.flatnonzero(dones).tolist() if infos[i].get("TimeLimit.truncated")
        ]:
            final_obs = np.stack([infos[i]["terminal_observation"] for i in truncated])
            inputs = self._encode(final_obs)[0]
            global_state = buffer.global_states[index][truncated]
            if global_state.size:
                global_state = self._encode_global_state(
                    np.stack([infos[i]["terminal_state"] for i in truncated])
                )
            buffer.rewards[index][truncated] = (
                self.gamma
                * self._forward(inputs, state[truncated], global_state, num_policy_rows=0)[1]
            )
        if state.size and dones.any():
            state[dones] = self._initial_recurrent_state(int(dones.sum()))
        return actions, new_obs, rewards, dones, infos

    def _last_values(self, shard: tuple[Any, slice]) -> Floats:
        """Return the values of a shard's observations after the last step, for bootstrapping."""
        env, env_slice = shard
        inputs = self._encode(self._last_obs[env_slice])[0]
        return self._forward(
            inputs, self.recurrent_state[env_slice], self._global_state(env), num_policy_rows=0
        )[1]

    def _encode(self, observations: Floats) -> tuple[Floats, FeatureIds]:
        """Return the network inputs and the feature ids.

        In some network kinds, an action's logit is a sum of several network outputs. The feature
        ids are the indices of those outputs.
        """
        encoder = self.policy.mlp_extractor.encoder
        encoded: tuple[Floats, FeatureIds] = encoder.hide_and_encode(
            encoder.game.layout.validate_observations(observations)
        )
        return encoded

    def _global_state(self, env: Any) -> Floats:
        """Return a shard's encoded global states, with width 0 if the critic does not use them."""
        if self.rollout_buffer.global_states.size:
            return self._encode_global_state(env.state())
        return np.empty((env.num_envs, 0), np.float32)

    def _encode_global_state(self, states: Floats) -> Floats:
        encoded: Floats = self.policy.mlp_extractor.encoder.encode_critic_state(states)
        return encoded

    @torch.no_grad()
    def _forward(
        self,
        inputs: Floats,
        state: Floats,
        global_state: Floats,
        num_policy_rows: int | None = None,
    ) -> list[Floats]:
        """Run the network for one step, and return its policy outputs, values and next state.

        Policy outputs are computed for the first `num_policy_rows` rows of the batch only. None
        means all rows, and 0 skips the policy.
        """
        # A single step never reads `episode_starts`, so an empty array takes its place.
        tensors = self._on_device(inputs[None], np.empty(0, np.bool_), state, global_state[None])
        results = self.policy.mlp_extractor.evaluate(
            SequenceBatch(*tensors), slice(num_policy_rows)
        )
        return [tensor.contiguous().numpy(force=True) for tensor in results]

    def _on_device(self, *arrays: NDArray[Any]) -> list[Tensor]:
        return [torch.as_tensor(array, device=self.device) for array in arrays]

    def train(self) -> None:
        """Run `n_epochs` of minibatch updates on the rollout buffer, and log the metrics."""
        if self.clip_range_vf is not None or self.target_kl is not None:
            raise ValueError("clip_range_vf and target_kl need sb3-contrib's own MaskablePPO")
        self.policy.set_training_mode(True)
        if self.policy.module_factory:  # a custom module may use dropout
            torch.manual_seed(self.rng.integers(2**63))
        self._update_learning_rate(self.policy.optimizer)
        clip_range = float(self.clip_range(self._current_progress_remaining))  # type: ignore[operator]
        prior = self.policy.mlp_extractor.encoder.prior()
        objective = Objective(clip_range, float(self.ent_coef), float(self.exploration), prior)
        metrics, parameters = [], self._trained_parameters()
        for _ in range(self.n_epochs):
            metrics += [
                self._train_minibatch(indices, objective, parameters)
                for indices in self._minibatches()
            ]
            self._n_updates += 1
        for name, mean in zip(METRICS, np.mean(metrics, axis=0), strict=True):
            self.logger.record(f"train/{name}", mean)
        buffer = self.rollout_buffer
        loss_weights = 1, self.vf_coef, self.ent_coef, self.exploration
        explained = explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        self.logger.record("train/explained_variance", explained)
        self.logger.record("train/loss", float(np.dot(metrics[-1][:4], loss_weights)))
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/clip_range", clip_range)

    def _trained_parameters(self) -> list[Tensor]:
        """Clear the gradients, and return the parameters that are not frozen.

        `train` calls this after every rollout, because a callback may have frozen or unfrozen
        parameters.
        """
        in_optimizer = set(self.policy.optimizer.param_groups[0]["params"])
        for name, parameter in self.policy.mlp_extractor.named_parameters():
            if parameter.requires_grad and parameter not in in_optimizer:
                raise ValueError(
                    f"{name} was frozen or missing when the module was created, so the optimiser "
                    "cannot train it. To train it later in a run, create it as trainable, and let "
                    "your callback freeze it when training starts"
                )
        self.policy.optimizer.zero_grad()
        trained: list[Tensor] = self.policy.trained_parameters()
        return trained

    def _minibatches(self) -> Iterator[Indices]:
        """Shuffle the rollout, and return the buffer indices of each minibatch.

        For a recurrent network, a minibatch contains whole sequences, as `[steps, envs]`. For a
        feed-forward network, it contains independent decisions, as `[1, decisions]`.
        """
        indices = np.arange(self.n_steps * self.n_envs).reshape(
            self.n_steps if self.recurrent_state.size else 1, -1
        )
        order = self.rng.permutation(indices.shape[1])
        size = max((self.batch_size or indices.size) // len(indices), 1)
        return (indices[:, order[start : start + size]] for start in range(0, len(order), size))

    def _train_minibatch(
        self, indices: Indices, objective: Objective, parameters: list[Tensor]
    ) -> NDArray[np.float64]:
        """Take one optimiser step on a minibatch, and return the minibatch's `METRICS`."""
        advantages = self.rollout_buffer.advantages.take(indices)
        if self.normalize_advantage and indices.size > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)
        num_skipped = min(int(indices.size * (1 - self.focus)), indices.size - 1)
        min_advantage = (
            np.partition(abs(advantages).ravel(), num_skipped)[num_skipped] if num_skipped else 0.0
        )
        num_chunks = min(self.num_chunks, indices.shape[1])
        chunks = [
            (indices[:, n::num_chunks], advantages[:, n::num_chunks].ravel())
            for n in range(num_chunks)
        ]
        compute = functools.partial(
            self._chunk_gradients, objective, parameters, indices.size, min_advantage
        )
        gradients, metrics = zip(*self.map_update(compute, chunks), strict=True)
        for parameter, *chunk_grads in zip(parameters, *gradients, strict=True):
            parameter.grad = sum(grad.to_dense() for grad in chunk_grads)
        torch.nn.utils.clip_grad_norm_(parameters, self.max_grad_norm)
        if isinstance(optimizer := self.policy.optimizer, Soap):
            optimizer.step(map_fn=self.map_update)
        else:
            optimizer.step()
        return np.asarray(np.mean(metrics, axis=0))

    def _chunk_gradients(
        self,
        objective: Objective,
        parameters: list[Tensor],
        minibatch_size: int,
        min_advantage: float,
        chunk: tuple[Indices, Floats],
    ) -> tuple[tuple[Tensor, ...], NDArray[np.float64]]:
        """Return one chunk's contribution to the minibatch gradient, and the chunk's `METRICS`.

        `chunk` contains buffer indices and their advantages. The policy loss skips the decisions
        whose absolute advantage is below `min_advantage`.

        The gradient of the loss with respect to the network's outputs is computed without autograd.
        Autograd then backpropagates it to the parameters.
        """
        indices, advantages = chunk
        buffer, network = self.rollout_buffer, self.policy.mlp_extractor

        def take(name: str, selection: Indices) -> NDArray[Any]:
            array = getattr(buffer, name)
            return np.take(array.reshape(buffer.values.size, *array.shape[2:]), selection, axis=0)

        # Unlike `>=`, `~(... < ...)` keeps NaN advantages, so that they show up in the loss.
        policy_rows = np.flatnonzero(~(abs(advantages) < min_advantage))
        state = buffer.first_recurrent_state[indices[0] % self.n_envs]
        arrays = (
            take("inputs", indices),
            take("episode_starts", indices) > 0,
            state,
            take("global_states", indices),
        )
        batch = SequenceBatch(*self._on_device(*arrays))
        selection = (
            slice(None) if len(policy_rows) == indices.size else self._on_device(policy_rows)[0]
        )
        outputs, values, _ = network.evaluate(batch, selection)
        feature_ids, masks, actions, log_probs = (
            take(name, indices.ravel()[policy_rows])
            for name in ("feature_ids", "action_masks", "actions", "log_probs")
        )
        decisions = Decisions(
            feature_ids, masks, actions.ravel().astype(np.int64), log_probs, advantages[policy_rows]
        )
        output_array = outputs.contiguous().numpy(force=True)
        output_grad, metrics = policy_gradient(
            output_array, network.encoder.head, decisions, objective
        )
        output_grad /= minibatch_size
        value_errors = values.numpy(force=True) - take("returns", indices).ravel()
        value_grad = value_errors * np.float32(2 * self.vf_coef / minibatch_size)
        with_grads = zip((outputs, values), self._on_device(output_grad, value_grad), strict=True)
        tensors, tensor_grads = zip(
            *(pair for pair in with_grads if pair[0].requires_grad), strict=True
        )
        gradients = torch.autograd.grad(tensors, parameters, tensor_grads, materialize_grads=True)
        return gradients, np.insert(
            metrics.sum(axis=0) / max(len(policy_rows), 1), 1, np.mean(value_errors**2)
        )


def _action_masks(env: VecEnv) -> NDArray[Any]:
    return env.action_masks() if isinstance(env, TableVecEnv) else get_action_masks(env)
