"""MAPPO with TorchRL: all seats share one actor, and the critic reads `state()`.

pip install torchrl
python train/train_torchrl.py
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor
from torchrl.objectives import MAPPOLoss

import kaos_train
from kaos_env import kaos_v0

PLAYERS = 4
ROLLOUT = 256  # ticks; each is a decision of every seat

# TorchRL stacks player_0, player_1, ... in the group "player".
OBSERVATION = "player", "observation", "observation"
MASK = "player", "action_mask"
LOGITS = "player", "logits"
ACTION = "player", "action"
VALUE = "player", "state_value"


class Network(nn.Module):
    """Scores each of the 8 slots, and an offer as the sum over the slots in it.

    That learns far faster than an output for each of the 256 offers.
    """

    def __init__(self, features: int) -> None:
        super().__init__()
        self.body = MLP(features, 8 + 23, num_cells=[64])
        slots_in_offer = torch.arange(256) >> torch.arange(8)[:, None] & 1
        self.register_buffer("to_actions", torch.block_diag(slots_in_offer, torch.eye(23)))

    def forward(self, observation: torch.Tensor) -> Any:
        return self.body(observation) @ self.to_actions

    @torch.no_grad()
    def act(
        self, observation: NDArray[Any], action_mask: NDArray[Any], rng: np.random.Generator
    ) -> Any:
        """Makes the network a policy, which `kaos_train.evaluate` can seat."""
        logits = self(torch.tensor(observation)).numpy()
        return np.where(action_mask, logits + rng.gumbel(size=logits.shape), -np.inf).argmax(1)


def train(rollouts: int = 20, seed: int = 0) -> Network:
    torch.manual_seed(seed)
    game = kaos_v0.parallel_env(
        num_players=PLAYERS, card_reward=1.0, progress_reward=0.2, illegal_actions="raise"
    )
    env = PettingZooWrapper(game, return_state=True, seed=seed)

    network = Network(env.observation_spec[OBSERVATION].shape[-1])
    actor = ProbabilisticActor(
        TensorDictModule(network, in_keys=[OBSERVATION], out_keys=[LOGITS]),
        in_keys={"logits": LOGITS, "mask": MASK},
        out_keys=[ACTION],
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    values = MLP(env.observation_spec["state"].shape[-1], (PLAYERS, 1), num_cells=[64])
    loss = MAPPOLoss(actor, TensorDictModule(values, in_keys=["state"], out_keys=[VALUE]))
    loss.set_keys(
        action=ACTION,
        value=VALUE,
        reward=("player", "reward"),
        done=("player", "done"),
        terminated=("player", "terminated"),
    )
    loss.make_value_estimator(gamma=0.99, lmbda=0.2)
    optimizer = torch.optim.Adam(loss.parameters(), lr=3e-3)

    collector = Collector(
        env,
        actor,
        frames_per_batch=ROLLOUT,
        total_frames=rollouts * ROLLOUT,
        auto_register_policy_transforms=False,
    )
    for rollout in collector:
        with torch.no_grad():
            loss.value_estimator(rollout)
        for _epoch in range(3):
            for ticks in torch.randperm(ROLLOUT).split(64):
                terms = loss(rollout[ticks])
                optimizer.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
                optimizer.step()
    collector.shutdown()
    return network


if __name__ == "__main__":
    print(kaos_train.evaluate(train(), "kaos", against="random", num_players=PLAYERS))
