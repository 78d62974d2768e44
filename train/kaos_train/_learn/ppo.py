"""MaskablePPO with the same losses and gradients as the stock one, in less time.

It encodes each observation once, scores only the legal actions, keeps one buffer, visits no
environment in Python, and shares the games and each minibatch among threads.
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

from kaos_agents._core import Floats, Tags, choose_actions
from kaos_train._vec_env import TableVecEnv

from .actor_critic import Steps
from .gradients import POLICY_METRICS, Decisions, Objective, policy_gradient
from .hardware import Map
from .shards import joined, shards_of
from .soap import Soap

METRICS = POLICY_METRICS[0], "value_loss", *POLICY_METRICS[1:]
Rows = NDArray[np.intp]
"""`[steps, seats]`: decisions, by their places in the flattened buffer."""


class _Buffer(MaskableRolloutBuffer):
    def get(self, batch_size: int | None = None) -> Any:
        """For callbacks. SB3's flattens the arrays, which the learner needs as they are."""
        return MaskableRolloutBuffer.get(copy.copy(self), batch_size)


class FastMaskablePPO(MaskablePPO):
    """For an `ActorCriticPolicy`. All its randomness comes from `rng`, none from its threads.

    It has a `focus`, and one loss more, both off by default: `exploration` times the
    cross-entropy from the network's prior. Unlike the entropy bonus, its pull on an action does
    not fade as that action becomes rare, so one that was given up early can still be found again.
    """

    exploration = 0.0
    focus = 1.0
    """The share of each minibatch, with the largest advantages, that the policy learns from."""
    pieces = 1
    """The number of chunks per minibatch."""
    map_games: Map = map
    map_update: Map = map
    policy: Any
    rollout_buffer: Any

    def _setup_model(self) -> None:
        self.rollout_buffer_class = _Buffer
        super()._setup_model()
        optimizer, network = self.policy.optimizer, self.policy.mlp_extractor
        optimizer.load_state_dict(optimizer.state_dict())  # which moves it to the device
        self.rng = np.random.default_rng(self.seed)
        self.memory = self._new_memory(self.n_envs)
        buffer, encoder, size = self.rollout_buffer, network.encoder, (self.n_steps, self.n_envs)
        self._renew_buffer()
        buffer.inputs = np.zeros((*size, encoder.sizes()[0]), np.float32)
        buffer.tags = np.zeros((*size, 3, encoder.num_parts), np.uint8)
        buffer.truth = np.zeros((*size, network.config.truth_width(encoder)), np.float32)

    def _renew_buffer(self) -> None:
        self.rollout_buffer.reset()
        self.rollout_buffer.action_masks = self.rollout_buffer.action_masks.astype(np.int8)

    def _excluded_save_params(self) -> list[str]:
        ours = "map_games", "map_update", "memory", "rollout_buffer_class"
        return [*super()._excluded_save_params(), *ours]

    def _new_memory(self, count: int) -> Floats:
        return np.array(self.policy.mlp_extractor.initial_state(count).numpy(force=True))

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        buffer, shards = self.rollout_buffer, shards_of(env)
        if getattr(callback, "callbacks", True):  # a callback may keep the last rollout's arrays
            self._renew_buffer()
        buffer.pos, buffer.full, buffer.first_memory = 0, False, self.memory.copy()
        callback.on_rollout_start()
        for step in range(n_rollout_steps):
            if self.policy.training:  # also after a callback
                self.policy.set_training_mode(False)
            play = functools.partial(self._play, step, self.rng.random(env.num_envs), use_masking)
            actions, new_obs, rewards, dones, infos = joined([*self.map_games(play, shards)])
            self.num_timesteps += env.num_envs
            callback.update_locals(locals() | self._stock_locals(step))
            if not callback.on_step():
                return False
            ends = [infos[index] for index in np.flatnonzero(dones).tolist()]
            whole = [info for info in ends if not info.get("is_partial")]
            self._update_info_buffer(whole, np.ones(len(whole), np.bool_))
            buffer.pos, buffer.full = step + 1, step + 1 == buffer.buffer_size
            buffer.rewards[step] += rewards
            self._last_obs: Any = new_obs
            self._last_episode_starts: Any = dones
        last_values = np.concatenate([*self.map_games(self._last_values, shards)])
        buffer.compute_returns_and_advantage(torch.from_numpy(last_values), dones)
        callback.on_rollout_end()
        return True

    def _stock_locals(self, step: int) -> dict[str, Any]:
        """What else callbacks find in the stock `collect_rollouts`."""
        buffer = self.rollout_buffer
        return {
            "n_steps": step,
            "obs_tensor": torch.from_numpy(buffer.observations[step]),
            "action_masks": buffer.action_masks[step].view(np.bool_),
            "values": torch.from_numpy(buffer.values[step, :, None]),
            "log_probs": torch.from_numpy(buffer.log_probs[step]),
        }

    def _play(self, step: int, lots: Any, use_masking: bool, shard: tuple[Any, slice]) -> Any:
        """One step of one shard. The buffer's reward is left as the value of a truncated game."""
        (env, envs), buffer = shard, self.rollout_buffer
        at, memory = (step, envs), self.memory[envs]
        buffer.observations[at] = self._last_obs[envs]
        buffer.episode_starts[at] = self._last_episode_starts[envs]
        buffer.action_masks[at] = _masks(env) if use_masking else 1
        buffer.truth[at] = self._truth(env)
        buffer.inputs[at], buffer.tags[at] = self._read(buffer.observations[at])
        outputs, buffer.values[at], memory[:] = self._look(
            buffer.inputs[at], memory, buffer.truth[at]
        )
        head, masks = self.policy.mlp_extractor.encoder.head, buffer.action_masks[at]
        actions, buffer.log_probs[at] = choose_actions(
            outputs, buffer.tags[at], head, masks, lots[envs]
        )
        buffer.actions[at] = actions[:, None]
        new_obs, rewards, dones, infos = env.step(actions)
        buffer.rewards[at] = 0
        if cut := [
            i for i in np.flatnonzero(dones).tolist() if infos[i].get("TimeLimit.truncated")
        ]:
            inputs = self._read(np.stack([infos[i]["terminal_observation"] for i in cut]))[0]
            truth = buffer.truth[at][cut]
            if truth.size:
                truth = self._read_truth(np.stack([infos[i]["terminal_state"] for i in cut]))
            buffer.rewards[at][cut] = self.gamma * self._look(inputs, memory[cut], truth, 0)[1]
        if memory.size and dones.any():
            memory[dones] = self._new_memory(int(dones.sum()))
        return actions, new_obs, rewards, dones, infos

    def _last_values(self, shard: tuple[Any, slice]) -> Floats:
        env, envs = shard
        inputs = self._read(self._last_obs[envs])[0]
        return self._look(inputs, self.memory[envs], self._truth(env), 0)[1]

    def _read(self, observations: Floats) -> tuple[Floats, Tags]:
        encoder = self.policy.mlp_extractor.encoder
        read: tuple[Floats, Tags] = encoder.read(encoder.game.layout.checked_rows(observations))
        return read

    def _truth(self, env: Any) -> Floats:
        if self.rollout_buffer.truth.size:
            return self._read_truth(env.state())
        return np.empty((env.num_envs, 0), np.float32)

    def _read_truth(self, states: Floats) -> Floats:
        truth: Floats = self.policy.mlp_extractor.encoder.read_truth(states)
        return truth

    @torch.no_grad()
    def _look(
        self, inputs: Floats, memory: Floats, truth: Floats, acting: int | None = None
    ) -> list[Floats]:
        """For one step: the outputs of the first `acting` seats, the values and the new memory."""
        steps = self._on_device(inputs[None], np.empty(0, np.bool_), memory, truth[None])
        answer = self.policy.mlp_extractor.evaluate(Steps(*steps), slice(acting))
        return [tensor.contiguous().numpy(force=True) for tensor in answer]

    def _on_device(self, *arrays: NDArray[Any]) -> list[Tensor]:
        return [torch.as_tensor(array, device=self.device) for array in arrays]

    def train(self) -> None:
        if self.clip_range_vf is not None or self.target_kl is not None:
            raise ValueError("clip_range_vf and target_kl need the stock MaskablePPO")
        self.policy.set_training_mode(True)
        if self.policy.make:  # for any dropout
            torch.manual_seed(self.rng.integers(2**63))
        self._update_learning_rate(self.policy.optimizer)
        clip_range = float(self.clip_range(self._current_progress_remaining))  # type: ignore[operator]
        prior = self.policy.mlp_extractor.encoder.prior()
        objective = Objective(clip_range, float(self.ent_coef), float(self.exploration), prior)
        measured, parameters = [], self._trained_parameters()
        for _ in range(self.n_epochs):
            measured += [self._learn_from(r, objective, parameters) for r in self._minibatches()]
            self._n_updates += 1
        for name, mean in zip(METRICS, np.mean(measured, axis=0), strict=True):
            self.logger.record(f"train/{name}", mean)
        buffer, weights = self.rollout_buffer, (1, self.vf_coef, self.ent_coef, self.exploration)
        explained = explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        self.logger.record("train/explained_variance", explained)
        self.logger.record("train/loss", float(np.dot(measured[-1][:4], weights)))
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/clip_range", clip_range)

    def _trained_parameters(self) -> list[Tensor]:
        """A callback may freeze parameters, and thaw them again."""
        known = set(self.policy.optimizer.param_groups[0]["params"])
        for name, parameter in self.policy.mlp_extractor.named_parameters():
            if parameter.requires_grad and parameter not in known:
                raise ValueError(
                    f"{name} was frozen or missing when the module was made, so the optimiser does "
                    "not have it; make it trainable, and let your callback freeze it at the start"
                )
        self.policy.optimizer.zero_grad()
        trained: list[Tensor] = self.policy.trained_parameters()
        return trained

    def _minibatches(self) -> Iterator[Rows]:
        """With memory a minibatch has all steps of some seats, and else any decisions."""
        rows = np.arange(self.n_steps * self.n_envs).reshape(
            self.n_steps if self.memory.size else 1, -1
        )
        order = self.rng.permutation(rows.shape[1])
        size = max((self.batch_size or rows.size) // len(rows), 1)
        return (rows[:, order[start : start + size]] for start in range(0, len(order), size))

    def _learn_from(
        self, rows: Rows, objective: Objective, parameters: list[Tensor]
    ) -> NDArray[np.float64]:
        """Make one step of the optimiser. Returns the minibatch's `METRICS`."""
        advantages = self.rollout_buffer.advantages.take(rows)
        if self.normalize_advantage and rows.size > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)
        left_out = min(int(rows.size * (1 - self.focus)), rows.size - 1)
        least = np.partition(abs(advantages).ravel(), left_out)[left_out] if left_out else 0.0
        count = min(self.pieces, rows.shape[1])
        pieces = [(rows[:, n::count], advantages[:, n::count].ravel()) for n in range(count)]
        work = functools.partial(self._gradients, objective, parameters, rows.size, least)
        gradients, metrics = zip(*self.map_update(work, pieces), strict=True)
        for parameter, *parts in zip(parameters, *gradients, strict=True):
            parameter.grad = sum(part.to_dense() for part in parts)
        torch.nn.utils.clip_grad_norm_(parameters, self.max_grad_norm)
        if isinstance(optimizer := self.policy.optimizer, Soap):
            optimizer.step(each=self.map_update)
        else:
            optimizer.step()
        return np.asarray(np.mean(metrics, axis=0))

    def _gradients(
        self,
        objective: Objective,
        parameters: list[Tensor],
        total: int,
        least: float,
        piece: tuple[Rows, Floats],
    ) -> tuple[tuple[Tensor, ...], NDArray[np.float64]]:
        """A piece's part of the gradient of a minibatch of `total` decisions, and its `METRICS`.

        The policy's losses leave out the decisions whose advantage is smaller than `least`.
        """
        (rows, advantages), buffer, network = piece, self.rollout_buffer, self.policy.mlp_extractor

        def take(name: str, chosen: Rows) -> NDArray[Any]:
            array = getattr(buffer, name)
            return np.take(array.reshape(buffer.values.size, *array.shape[2:]), chosen, axis=0)

        acting = np.flatnonzero(~(abs(advantages) < least))  # a NaN stays in, and is reported
        memory = buffer.first_memory[rows[0] % self.n_envs]
        arrays = take("inputs", rows), take("episode_starts", rows) > 0, memory, take("truth", rows)
        steps = Steps(*self._on_device(*arrays))
        chosen = slice(None) if len(acting) == rows.size else self._on_device(acting)[0]
        outputs, values, _ = network.evaluate(steps, chosen)
        tags, masks, actions, log_probs = (
            take(name, rows.ravel()[acting])
            for name in ("tags", "action_masks", "actions", "log_probs")
        )
        decisions = Decisions(
            tags, masks, actions.ravel().astype(np.int64), log_probs, advantages[acting]
        )
        seen = outputs.contiguous().numpy(force=True)
        by_output, metrics = policy_gradient(seen, network.encoder.head, decisions, objective)
        by_output /= total
        errors = values.numpy(force=True) - take("returns", rows).ravel()
        by_value = errors * np.float32(2 * self.vf_coef / total)
        by_answer = zip((outputs, values), self._on_device(by_output, by_value), strict=True)
        answers, slopes = zip(*(pair for pair in by_answer if pair[0].requires_grad), strict=True)
        gradients = torch.autograd.grad(answers, parameters, slopes, materialize_grads=True)
        return gradients, np.insert(
            metrics.sum(axis=0) / max(len(acting), 1), 1, np.mean(errors**2)
        )


def _masks(env: VecEnv) -> NDArray[Any]:
    return env.action_masks() if isinstance(env, TableVecEnv) else get_action_masks(env)
