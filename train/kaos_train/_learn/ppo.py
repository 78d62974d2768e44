"""MaskablePPO with the same losses and gradients as the stock one, in less time.

The stock model normalises the logits several times over, copies each rollout into a new buffer
twice, and visits every environment in Python at every step. This one makes one pass over the
logits in each direction, and keeps one buffer.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from kaos_agents._core import masked_softmax
from kaos_env._play import sample_actions
from kaos_train._vec_env import TableVecEnv

from .gradients import score_actions

_LOSSES = "policy_gradient_loss", "value_loss", "entropy_loss", "cross_entropy"
METRICS = *_LOSSES, "approx_kl", "clip_fraction"


class FastMaskablePPO(MaskablePPO):
    """For a `ActorCriticPolicy` on the CPU. All its randomness comes from `rng`.

    It has one loss more, which is off by default: `exploration` times the cross-entropy from the
    network's prior. Unlike the entropy bonus, its pull on an action does not fade as that action
    becomes rare, so an action that was given up early can still be found again.
    """

    exploration = 0.0
    policy: Any
    rollout_buffer: Any

    def _setup_model(self) -> None:
        super()._setup_model()
        if self.clip_range_vf is not None or self.target_kl is not None:
            raise ValueError("clip_range_vf and target_kl need the stock MaskablePPO")
        self._prior = self.policy.mlp_extractor.encoder.prior()
        self.rng = np.random.default_rng(self.seed)
        self.rollout_buffer.action_masks = self.rollout_buffer.action_masks.astype(np.int8)

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        buffer: Any = rollout_buffer
        callback.on_rollout_start()
        for step in range(n_rollout_steps):
            buffer.observations[step] = self._last_obs
            buffer.episode_starts[step] = self._last_episode_starts
            buffer.action_masks[step] = _masks(env) if use_masking else 1
            actions = self._act(buffer, step)
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            ends = {index: infos[index] for index in np.flatnonzero(dones).tolist()}
            self._update_info_buffer(list(ends.values()), dones[dones])
            buffer.rewards[step] = rewards
            cut = [index for index, info in ends.items() if info.get("TimeLimit.truncated")]
            if cut:
                last = np.stack([ends[index]["terminal_observation"] for index in cut])
                buffer.rewards[step, cut] += self.gamma * self._values(last).numpy().ravel()
            self._last_obs: Any = new_obs
            self._last_episode_starts = dones
        buffer.compute_returns_and_advantage(self._values(self._last_obs), dones)
        callback.on_rollout_end()
        return True

    @torch.no_grad()
    def _act(self, buffer: Any, step: int) -> NDArray[np.int64]:
        logits, values = self.policy.mlp_extractor(torch.from_numpy(buffer.observations[step]))
        probs, log_probs, _ = masked_softmax(logits.numpy(), buffer.action_masks[step])
        actions = sample_actions(probs, self.rng)
        buffer.actions[step, :, 0] = actions
        buffer.log_probs[step] = log_probs[np.arange(len(actions)), actions]
        buffer.values[step] = values.numpy().ravel()
        return actions

    @torch.no_grad()
    def _values(self, observations: NDArray[np.float32]) -> Tensor:
        values: Tensor = self.policy.predict_values(torch.from_numpy(observations))
        return values

    def train(self) -> None:
        self._update_learning_rate(self.policy.optimizer)
        clip_range = self.clip_range(self._current_progress_remaining)  # type: ignore[operator]
        measured = []
        for _ in range(self.n_epochs):
            for samples in self._minibatches():
                losses = self._losses(samples, clip_range)
                loss = losses[0] + self.vf_coef * losses[1] + self.ent_coef * losses[2]
                loss = loss + self.exploration * losses[3]
                self.policy.optimizer.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(
                    self.policy.parameters(), self.max_grad_norm, foreach=True
                )
                self.policy.optimizer.step()
                measured.append([value.item() for value in losses])
            self._n_updates += 1
        for name, mean in zip(METRICS, np.mean(measured, axis=0), strict=True):
            self.logger.record(f"train/{name}", mean)
        buffer = self.rollout_buffer
        explained = explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        self.logger.record("train/explained_variance", explained)
        self.logger.record("train/loss", loss.item())

    def _minibatches(self) -> Iterator[dict[str, Any]]:
        count = self.n_steps * self.n_envs
        names = "observations", "action_masks", "actions", "log_probs", "advantages", "returns"
        columns = {name: getattr(self.rollout_buffer, name) for name in names}
        columns = {name: a.reshape(count, *a.shape[2:]) for name, a in columns.items()}
        order = self.rng.permutation(count)
        size = self.batch_size or count
        for start in range(0, count, size):
            rows = order[start : start + size]
            yield {name: torch.from_numpy(a.take(rows, axis=0)) for name, a in columns.items()}

    def _losses(self, samples: dict[str, Tensor], clip_range: float) -> tuple[Tensor, ...]:
        """In the order of `METRICS`."""
        logits, values = self.policy.mlp_extractor(samples["observations"])
        actions = samples["actions"].long().ravel()
        log_probs, entropy, cross_entropy = score_actions(
            logits, samples["action_masks"], actions, self._prior
        )
        advantages = samples["advantages"]
        if self.normalize_advantage and len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        log_ratio = log_probs - samples["log_probs"]
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
        change = ratio.detach() - 1
        return (
            -torch.min(advantages * ratio, advantages * clipped).mean(),
            torch.nn.functional.mse_loss(values.ravel(), samples["returns"]),
            -entropy.mean(),
            cross_entropy.mean(),
            (change - log_ratio.detach()).mean(),
            (change.abs() > clip_range).float().mean(),
        )


def _masks(env: VecEnv) -> NDArray[Any]:
    return env.action_masks() if isinstance(env, TableVecEnv) else get_action_masks(env)
