"""PPO for Kaos with RLlib, in a single process. All seats share one network.

pip install "ray[rllib]"
python train/train_rllib.py
"""

import argparse
import os
from typing import Any

# Stop RLlib from starting Ray. This variable must be set before ray is imported.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"

import numpy as np
import torch
from numpy.typing import NDArray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from torch import nn

import kaos_train
from kaos_env import kaos_v0

PLAYERS = 4
ROLLOUT_TICKS = 256  # in each tick, every seat makes one decision


class KaosEnv(ParallelPettingZooEnv):
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__(kaos_v0.parallel_env(**settings))


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    """An actor-critic module that reads the Dict observation and masks illegal actions.

    The first 256 actions are offers, one for each subset of the 8 hand slots. The actor scores each
    slot, and an offer's logit is the sum of its slots' scores. This learns far faster than a
    separate output for each offer. The 23 actions that are not offers get one output each.
    """

    def setup(self) -> None:
        features = self.observation_space["observation"].shape[0]
        self.actor = nn.Sequential(nn.Linear(features, 64), nn.Tanh(), nn.Linear(64, 8 + 23))
        self.critic = nn.Sequential(nn.Linear(features, 64), nn.Tanh(), nn.Linear(64, 1))
        slots_in_offer = torch.arange(256) >> torch.arange(8)[:, None] & 1
        self.register_buffer("to_actions", torch.block_diag(slots_in_offer, torch.eye(23)))

    def logits(self, observation: torch.Tensor, action_mask: torch.Tensor) -> Any:
        return (self.actor(observation) @ self.to_actions).masked_fill(action_mask == 0, -1e9)

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, Any]:
        return {Columns.ACTION_DIST_INPUTS: self.logits(**batch[Columns.OBS])}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        return self.critic(batch[Columns.OBS]["observation"]).squeeze(-1)

    @torch.no_grad()
    def act(
        self, observation: NDArray[Any], action_mask: NDArray[Any], rng: np.random.Generator
    ) -> Any:
        """Sample an action for each observation. This method makes the module a kaos-env policy."""
        logits = self.logits(torch.tensor(observation), torch.tensor(action_mask)).numpy()
        return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def train(rollouts: int = 20, seed: int = 0) -> MaskedModule:
    settings = {
        "num_players": PLAYERS,
        "card_reward": 1.0,
        "progress_reward": 0.2,
        "illegal_actions": "raise",
    }
    config = (
        PPOConfig()
        # RLlib's environment check ignores the action mask, so it would play an illegal action.
        .environment(KaosEnv, env_config=settings, disable_env_checking=True)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=8)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(module_class=MaskedModule))
        .training(lr=3e-3, gamma=0.99, lambda_=0.2, entropy_coeff=0.01, use_kl_loss=False)
        .debugging(seed=seed)
    )
    runner = MultiAgentEnvRunner(config)
    learner = config.build_learner(spaces=runner.get_spaces())

    for _ in range(rollouts):
        runner.module.set_state(learner.module.get_state())
        episodes = runner.sample(num_timesteps=ROLLOUT_TICKS)
        learner.update(
            episodes=episodes, num_epochs=3, minibatch_size=256, shuffle_batch_per_epoch=True
        )
        runner.get_metrics()  # the runner keeps every episode in memory until this is called
    runner.stop()
    module: MaskedModule = learner.module["shared"]
    return module


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__.partition("\n")[0]).parse_args()
    print(kaos_train.evaluate(train(), "kaos", against="random", num_players=PLAYERS))
