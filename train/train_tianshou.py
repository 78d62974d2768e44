"""DQN for Kaos with Tianshou, on PettingZoo's AEC interface. All seats share one network.

pip install tianshou
python train/train_tianshou.py
"""

import argparse
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tianshou.algorithm import DQN, MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.trainer import OffPolicyTrainerParams
from torch import nn

import kaos_train
from kaos_env import kaos_v0

PLAYERS = 4
GAMES = 8


class Network(nn.Module):
    """A Q-network whose Q-values are a state value plus an advantage.

    Of the 279 actions, the first 256 are offers, one for each subset of the 8 hand slots. An
    offer's advantage is the sum of its slots' scores. This learns far faster than a separate output
    for each offer. The 23 actions that are not offers get one output each.
    """

    def __init__(self, features: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(features, 64), nn.ReLU(), nn.Linear(64, 1 + 8 + 23))
        slots_in_offer = torch.arange(256) >> torch.arange(8)[:, None] & 1
        to_actions = torch.block_diag(slots_in_offer, torch.eye(23))
        self.register_buffer("to_actions", torch.cat([torch.ones(1, 279), to_actions]))

    def forward(self, observation: NDArray[Any], state: Any = None, info: Any = None) -> Any:
        return self.body(torch.tensor(observation)) @ self.to_actions, state

    @torch.no_grad()
    def act(
        self, observation: NDArray[Any], action_mask: NDArray[Any], rng: np.random.Generator
    ) -> Any:
        """Return the greedy legal actions. This method makes the network a kaos-env policy."""
        values, _ = self(observation)
        return np.where(action_mask, values.numpy(), -np.inf).argmax(axis=1)


def make_env() -> PettingZooEnv:
    return PettingZooEnv(
        kaos_v0.env(
            num_players=PLAYERS, card_reward=1.0, progress_reward=0.2, illegal_actions="raise"
        )
    )


def make_algorithm(env: PettingZooEnv) -> MultiAgentOffPolicyAlgorithm:
    network = Network(env.observation_space["observation"].shape[0])
    dqn = DQN(
        policy=DiscreteQLearningPolicy(
            model=network, action_space=env.action_space, eps_training=0.3
        ),
        optim=AdamOptimizerFactory(lr=2e-3),
        # In the AEC interface, a tick takes one step per seat, so the discount per tick is
        # 0.8 ** 4 = 0.41. Such a short horizon works because the shaping rewards are immediate.
        gamma=0.8,
        # A tick's rewards arrive with the last seat's step. An n-step return over PLAYERS steps
        # includes them for every seat, and ends at that seat's next observation.
        n_step_return_horizon=PLAYERS,
        target_update_freq=100,
    )
    return MultiAgentOffPolicyAlgorithm(algorithms=[dqn] * PLAYERS, env=env)


def train(steps: int = 20_000, seed: int = 0) -> Network:
    np.random.seed(seed)
    torch.manual_seed(seed)
    algorithm = make_algorithm(make_env())
    envs = DummyVectorEnv([make_env] * GAMES)
    envs.seed(seed)
    buffer = VectorReplayBuffer(steps, GAMES)
    algorithm.run_training(
        OffPolicyTrainerParams(
            training_collector=Collector(algorithm, envs, buffer, exploration_noise=True),
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=10 * GAMES * PLAYERS,  # a whole number of ticks
            update_step_num_gradient_steps_per_sample=0.02,
            batch_size=256,
        )
    )
    network: Network = algorithm.get_algorithm("player_0").policy.model
    return network


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__.partition("\n")[0]).parse_args()
    print(kaos_train.evaluate(train(), "kaos", against="random", num_players=PLAYERS))
