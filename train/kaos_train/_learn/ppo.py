"""A faster MaskablePPO, with the same losses and gradients as the one in sb3-contrib.

It encodes each observation only once, reuses its rollout buffer, and has no Python loop over all
environments. All Python code runs on the calling thread, and only the kernels use other threads.

Each of the VecEnv's environments is one seat that the learner plays, so a game with several such
seats supplies several environments. A *decision* is one sample in the rollout buffer. The network's
*encoder* converts observations to network inputs.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from kaos_agents._core import Encoder, Floats, choose_actions
from kaos_env._jit import kernel_threads
from kaos_env._play import Indices, Observations, Table
from kaos_train._vec_env import FinalInfos, all_infos

from .buffer import Minibatch, Rollout, RolloutTensors
from .kernel_backend import KernelBackend
from .loss import METRICS, LossFunction, Objective, check_extra_term
from .policy import ActorCriticPolicy
from .shards import play_shards, read_shards, shard_slices
from .torch_backend import StepInputs, TorchBackend
from .trials import trial_advantages, trial_returns

EXTRA_LOSS = "extra_loss"
"""The name of the metric that reports the user's term."""


class FastMaskablePPO(MaskablePPO):
    """MaskablePPO for an `ActorCriticPolicy` and one of our VecEnvs.

    Args:
        extra_loss: A user's function whose result is added to the loss.
        trials: The number of actions to sample and compare at each decision (see `trials.py`).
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
    loss_sample: int | None = None
    """The most decisions of a minibatch that `extra_loss` receives, or None for all of them."""
    threads = 1
    """The number of threads for the kernels. It does not affect the result."""
    policy: ActorCriticPolicy
    rollout_buffer: Rollout

    def __init__(
        self, *args: Any, extra_loss: LossFunction | None = None, trials: int = 1, **kwargs: Any
    ) -> None:
        self.extra_loss, self.trials = extra_loss, trials
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        optimizer, network = self.policy.optimizer, self.policy.mlp_extractor
        optimizer.load_state_dict(optimizer.state_dict())  # moves the state to the device
        has_kernels = self.device.type == "cpu" and not self.policy.module_factory
        self.backend = (KernelBackend if has_kernels else TorchBackend)(network, self.extra_loss)
        self.rng = np.random.default_rng(self.seed)
        """The generator that samples the actions and shuffles the minibatches."""
        self.recurrent_state = self._initial_recurrent_state(self.n_envs)
        critic_width = network.config.critic_state_width(self._encoder)
        needs_states = critic_width > 0 or self.extra_loss is not None
        self.rollout_buffer = Rollout(
            self.n_steps,
            self.observation_space,
            self.action_space,
            self.device,
            gamma=self.gamma,
            gae_lambda=self.gae_lambda,
            n_envs=self.n_envs,
            encoder=self._encoder,
            state_width=self._encoder.game.seat_state_layout.size * needs_states,
            critic_width=critic_width,
            trials=self.trials,
        )

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "backend", "extra_loss", "recurrent_state"]

    @property
    def _encoder(self) -> Encoder:
        encoder: Encoder = self.policy.mlp_extractor.encoder
        return encoder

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
        The costly ones are made only if there are callbacks.
        """
        buffer, has_callbacks = self.rollout_buffer, bool(getattr(callback, "callbacks", True))
        if has_callbacks:  # a callback may still refer to the last rollout's arrays
            buffer.reset()
        buffer.pos, buffer.full = 0, False
        buffer.first_recurrent_state = self.recurrent_state.copy()
        with kernel_threads(self.threads):
            callback.on_rollout_start()
            for step in range(n_rollout_steps):
                if has_callbacks or not step:
                    self._prepare_to_act()
                self._store_observations(env, step, has_callbacks, use_masking)
                actions = self._act(step)
                if self.trials > 1:
                    self._play_trials(env, step)
                rewards, dones, final_infos = play_shards(env, actions, has_callbacks)
                self._handle_game_ends(step, dones, final_infos)
                self.num_timesteps += env.num_envs
                if has_callbacks:
                    new_obs, infos = read_shards(env, "observation"), all_infos(final_infos, dones)
                    callback.update_locals(locals() | self._sb3_locals(step))
                    if not callback.on_step():
                        return False
                    self._last_obs: Any = new_obs
                    # Leave partial games out of the episode statistics. They are a run's first
                    # games, which began with random moves (see `_stagger` in trainer.py).
                    complete = [i for i in final_infos.values() if not i.get("is_partial")]
                    self._update_info_buffer(complete, np.ones(len(complete), np.bool_))
                buffer.pos, buffer.full = step + 1, step + 1 == buffer.buffer_size
                buffer.rewards[step] += rewards
                self._last_episode_starts: Any = dones
            if has_callbacks:
                self._prepare_to_act()
            else:
                self._last_obs = read_shards(env, "observation")
            states = read_shards(env, "state") if buffer.critic_inputs.size else None
            last_obs = self._checked_last_obs() if has_callbacks else self._last_obs
            last_values = self._values(last_obs, states, self.recurrent_state)
            buffer.compute_returns_and_advantage(torch.from_numpy(last_values), dones)
            callback.on_rollout_end()
        return True

    def _prepare_to_act(self) -> None:
        """Undo a change of mode, and take up a change of weights, by an update or a callback."""
        if self.policy.training:
            self.policy.set_training_mode(False)
        self.backend.refresh()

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

    def _checked_last_obs(self) -> Observations:
        """Validate and return the last observations, which a callback may have changed."""
        return self._encoder.game.layout.validate_observations(self._last_obs)

    def _store_observations(
        self, env: VecEnv, step: int, has_callbacks: bool, use_masking: bool
    ) -> None:
        """Store everything that the network reads at this step, both raw and encoded."""
        buffer = self.rollout_buffer
        if has_callbacks:
            buffer.observations[step] = self._checked_last_obs()
        else:
            read_shards(env, "observation", buffer.observations[step])
        buffer.episode_starts[step] = self._last_episode_starts
        if use_masking:
            read_shards(env, "action_mask", buffer.action_masks[step])
        else:
            buffer.action_masks[step] = 1
        encoded = buffer.inputs[step], buffer.feature_ids[step]
        self._encoder.hide_and_encode(
            buffer.observations[step], None, encoded, self.recurrent_state
        )
        if buffer.states.size:
            read_shards(env, "state", buffer.states[step])
        if buffer.critic_inputs.size:
            buffer.critic_inputs[step] = self._encoder.encode_critic_state(buffer.states[step])

    def _act(self, step: int) -> Any:
        """Sample, store and return the actions of this step."""
        buffer = self.rollout_buffer
        stored = buffer.inputs[step], buffer.feature_ids[step], buffer.critic_inputs[step]
        policy, buffer.values[step], self.recurrent_state[:] = self.backend.step(
            StepInputs(*stored, self.recurrent_state), buffer.action_masks[step]
        )
        actions, log_probs = choose_actions(policy, self.rng.random((self.n_envs, self.trials)))
        buffer.sampled_actions[step], buffer.sampled_log_probs[step] = actions, log_probs
        buffer.actions[step], buffer.log_probs[step] = actions[:, :1], log_probs[:, 0]
        return actions[:, 0].copy()

    def _play_trials(self, env: VecEnv, step: int) -> None:
        """Store the one-step returns of this step's sampled actions."""
        buffer = self.rollout_buffer

        def discounted_values(table: Table, recurrent_state: Floats, games: Indices) -> Floats:
            states = table.state(games) if buffer.critic_inputs.size else None
            values = self._values(table.observation(games), states, recurrent_state[games])
            return np.float32(self.gamma) * values

        for shard, envs in shard_slices(env):
            values = partial(discounted_values, shard.table, self.recurrent_state[envs])
            actions = buffer.sampled_actions[step, envs]
            buffer.trial_returns[step, envs] = trial_returns(shard.table, actions, values)

    def _handle_game_ends(self, step: int, dones: Any, final_infos: FinalInfos) -> None:
        """Bootstrap the value of the truncated games, and reset the ended games' recurrent states.

        The buffer's reward is set to 0, or to the discounted value of a truncated game's final
        observation. The game's reward is added later, after the callbacks have seen it.
        """
        buffer, state = self.rollout_buffer, self.recurrent_state
        buffer.rewards[step] = 0
        if envs := [env for env, info in final_infos.items() if info["TimeLimit.truncated"]]:
            observations, states = (
                np.stack([final_infos[env][key] for env in envs])
                for key in ("terminal_observation", "terminal_state")
            )
            buffer.rewards[step, envs] = self.gamma * self._values(
                observations, states, state[envs]
            )
        if state.size and dones.any():
            state[dones] = self._initial_recurrent_state(int(dones.sum()))

    def _values(self, observations: Observations, states: Any, recurrent_state: Floats) -> Floats:
        """Return the values of observations. Only a centralised critic reads the `states`."""
        critic_inputs = np.empty((len(observations), 0), np.float32)
        if self.rollout_buffer.critic_inputs.size:
            critic_inputs = self._encoder.encode_critic_state(states)
        encoded = self._encoder.hide_and_encode(observations, memory=recurrent_state.copy())
        return self.backend.values(StepInputs(*encoded, critic_inputs, recurrent_state))

    def train(self) -> None:
        """Run `n_epochs` of minibatch updates on the rollout buffer, and log the metrics."""
        if self.clip_range_vf is not None or self.target_kl is not None:
            raise ValueError("clip_range_vf and target_kl need sb3-contrib's own MaskablePPO")
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        clip_range = self.clip_range(self._current_progress_remaining)  # type: ignore[operator]
        weights = self.vf_coef, self.ent_coef, self.exploration
        objective = Objective(float(clip_range), *map(float, weights))
        self._check_trained_parameters()
        buffer, rows = self.rollout_buffer, []
        tensors = RolloutTensors(buffer)
        with kernel_threads(self.threads):
            for _ in range(self.n_epochs):
                for batch in self._minibatches(tensors):
                    rows.append(self.backend.backward(batch, objective, self.max_grad_norm))
                    self.policy.optimizer.step()
                self._n_updates += 1
        metrics = torch.stack(rows).numpy(force=True)  # a GPU is waited for only here
        means = dict(zip([*METRICS, EXTRA_LOSS], metrics.mean(axis=0).tolist(), strict=False))
        check_extra_term(means.get(EXTRA_LOSS, 0))
        for name, mean in means.items():
            self.logger.record(f"train/{name}", mean)
        last_loss = np.dot(metrics[-1, :4], [1, *weights]) + metrics[-1, len(METRICS) :].sum()
        explained = explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        self.logger.record("train/explained_variance", explained)
        self.logger.record("train/loss", float(last_loss))
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/clip_range", objective.clip_range)

    def _check_trained_parameters(self) -> None:
        """Clear the gradients, and check that the optimiser has every parameter that is not frozen.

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
            parameter.grad = None

    def _minibatches(self, tensors: RolloutTensors) -> list[Minibatch]:
        """Shuffle the rollout, and split it into minibatches.

        For a recurrent network, a minibatch contains whole sequences. For a feed-forward network,
        it contains independent decisions. So it does if the memory is the encoder's, because that
        memory has no weights, and the stored inputs include it.
        """
        total, batches = self.n_steps * self.n_envs, []
        steps = self.n_steps if self.recurrent_state.size and not self._encoder.memory_size else 1
        order = self.rng.permutation(total // steps) + np.arange(steps)[:, None] * self.n_envs
        size = max((self.batch_size or total) // steps, 1)
        all_trials = self._trial_advantages() if self.trials > 1 else None
        for start in range(0, order.shape[1], size):
            indices = order[:, start : start + size].flatten()
            advantage, scale = self.rollout_buffer.advantages.take(indices), 1.0
            if self.normalize_advantage and len(indices) > 1:
                scale = advantage.std(ddof=1) + 1e-8
                advantage = (advantage - advantage.mean()) / scale
            by_trial = None if all_trials is None else all_trials[indices] / scale
            sizes = abs(advantage) if by_trial is None else abs(by_trial).sum(axis=1)
            focus_rows: Tensor | slice = slice(None)
            if skipped := min(int(len(indices) * (1 - self.focus)), len(indices) - 1):
                # Unlike `>=`, `~(... < ...)` keeps a NaN, so that it shows up in the loss.
                is_small = sizes < np.partition(sizes, skipped)[skipped]
                focus_rows = tensors.on_device(np.flatnonzero(~is_small))
            on_device = tensors.on_device(indices), tensors.on_device(advantage)
            batch = Minibatch(tensors, *on_device, steps, focus_rows, slice(self.loss_sample))
            batch.trial_advantage = None if by_trial is None else tensors.on_device(by_trial)
            batches.append(batch)
        return batches

    def _trial_advantages(self) -> Floats:
        """Return the advantages of all the rollout's sampled actions, `[decisions, trials]`."""
        buffer, decay = self.rollout_buffer, self.gamma * self.gae_lambda
        later_terms = np.zeros_like(buffer.advantages)
        later_terms[:-1] = decay * buffer.advantages[1:] * (1 - buffer.episode_starts[1:])
        return trial_advantages(buffer.flat(buffer.trial_returns), later_terms.ravel())
