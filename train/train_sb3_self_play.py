"""Self-play with a network of your own: stock MaskablePPO against a pool that grows.

    python train/train_sb3_self_play.py

The pool starts with the league's bots, since copies of itself alone teach a policy habits that
fail against anyone else. After each generation a frozen copy of the learner joins them.
"""

import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

import kaos_agents
import kaos_train

GAME, PLAYERS = "kaos", 4


class Residual(BaseFeaturesExtractor):
    """Your network goes here."""

    def __init__(self, observation_space: spaces.Box, width: int = 64) -> None:
        super().__init__(observation_space, width)
        self.embed = nn.Linear(observation_space.shape[0], width)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        features = self.embed(observation)
        return torch.add(features, self.block(features))


def train(generations: int = 6, steps: int = 32_768, seed: int = 0) -> kaos_agents.Pool:
    """The pool, with the latest generation last. Each learns from `steps` decisions."""
    pool = kaos_agents.training_pool(GAME)
    envs = kaos_train.make_vec_env(
        GAME, 128, pool, seed=seed, num_players=PLAYERS, card_reward=1.0, progress_reward=0.2
    )
    model = MaskablePPO(
        "MlpPolicy",
        envs,
        policy_kwargs={"features_extractor_class": Residual, "net_arch": []},
        n_steps=16,
        batch_size=512,
        n_epochs=2,
        learning_rate=3e-3,
        gae_lambda=0.2,
        seed=seed,
    )
    for _ in range(generations):
        model.learn(steps, reset_num_timesteps=False)
        pool.add(kaos_agents.from_sb3(model), weight=0.2 * sum(pool.weights))
    return pool


if __name__ == "__main__":
    print(kaos_train.evaluate(train().policies[-1], GAME, num_players=PLAYERS))
