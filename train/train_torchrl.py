"""PPO for Super Kaos with TorchRL, on one seat in each game of Gymnasium's vector form.

pip install torchrl
python train/train_torchrl.py
"""

import argparse
import math
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import Tensor, nn
from torchrl.collectors import Collector
from torchrl.data import Binary
from torchrl.envs import GymWrapper, default_info_dict_reader
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import kaos_agents
import kaos_train

GAME, PLAYERS = "super_kaos", 6
GAMES, ROLLOUT, ROLLOUTS = 1024, 4096, 1200  # a rollout has 4 decisions from each game
STAGES = 10  # each has a lower card reward, so that in the end the race counts most

# About even over offers of 0 to 4 cards, though 70 actions offer four cards and one offers none.
SIZES = [offer.bit_count() for offer in range(256)]
PRIOR = torch.tensor([1 / math.comb(8, n) if n <= 4 else 1e-3 for n in SIZES] + [5e-3] * 23)


class Exploring(MaskedCategorical):  # type: ignore[misc]
    def entropy(self) -> Any:
        """Adds a pull towards `PRIOR`, which does not fade as an offer grows rare."""
        log_probs = self.logits.where(self.mask, 0)
        prior = nn.functional.normalize(PRIOR * self.mask, p=1, dim=-1)
        return ((2 * prior - self.probs) * log_probs).sum(-1)


def layer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU())


class Network(nn.Module):
    """Gives the logits. `features` is the width of the actor's layers."""

    def __init__(self, features: int = 96) -> None:
        super().__init__()
        self.head = kaos_train.OfferHead(features)
        self.actor = nn.Sequential(layer(self.head.num_inputs, features), layer(features, features))
        self.critic = nn.Sequential(
            layer(self.head.num_inputs, 64), layer(64, 32), nn.Linear(32, 1)
        )

    def forward(self, observation: Tensor) -> Any:
        return self.head(self.actor(self.head.inputs(observation)), observation)

    def value(self, observation: Tensor) -> Any:
        return self.critic(self.head.inputs(observation))

    @torch.no_grad()
    def act(
        self, observation: NDArray[Any], action_mask: NDArray[Any], rng: np.random.Generator
    ) -> Any:
        """Makes the network a policy, which `kaos_train.evaluate` can seat."""
        logits = self(torch.tensor(observation)).numpy()
        return np.where(action_mask, logits + rng.gumbel(size=logits.shape), -np.inf).argmax(1)


def make_env(card_reward: float, games: int = GAMES, max_cycles: int = 400) -> Any:
    envs = gymnasium.make_vec(
        "kaos_env:kaos/SuperKaos-v0",
        games,
        opponents=kaos_agents.training_pool(GAME),
        autoreset_mode="Disabled",  # TorchRL resets the games that end
        num_players=PLAYERS,
        card_reward=card_reward,
        shaping_gamma=1.0,  # above the discount, so that holding cards pays too
        progress_reward=0.2,
        max_cycles=max_cycles,
        illegal_actions="raise",
    )
    masks = Binary(shape=(games, len(PRIOR)), dtype=torch.int8)
    reader = default_info_dict_reader(["action_mask"], spec={"action_mask": masks})
    return GymWrapper(envs, categorical_action_encoding=True).set_info_dict_reader(reader)


def train(rollouts: int = ROLLOUTS, seed: int = 0) -> Network:
    torch.manual_seed(seed)
    network = Network()
    actor = ProbabilisticActor(
        TensorDictSequential(
            TensorDictModule(network, ["observation"], ["logits"]),
            TensorDictModule(lambda mask: mask.bool(), ["action_mask"], ["mask"]),
        ),
        in_keys=["logits", "mask"],
        distribution_class=Exploring,
        return_log_prob=True,
    )
    critic = TensorDictModule(network.value, ["observation"], ["state_value"])
    advantage = GAE(gamma=0.99, lmbda=0.4, value_network=critic)
    loss = ClipPPOLoss(
        actor,
        critic,
        loss_critic_type="l2",
        critic_coeff=0.5,
        normalize_advantage=True,
        functional=False,
    )
    optimizer = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99))

    for stage, numbers in enumerate(torch.arange(rollouts).chunk(STAGES)):
        lefts = (1 - numbers / rollouts).tolist()  # the card reward, rate and bonus all fade
        env = make_env(card_reward=1.6 * lefts[0])
        env.set_seed(seed * STAGES + stage)
        collector = Collector(
            env,
            actor,
            frames_per_batch=ROLLOUT,
            total_frames=-1,
            auto_register_policy_transforms=False,
        )
        for left, rollout in zip(lefts, collector, strict=False):
            with torch.no_grad():
                decisions = advantage(rollout).flatten()
            optimizer.param_groups[0]["lr"] = 3e-3 * left
            for rows in torch.randperm(ROLLOUT).split(1024):
                terms = loss(decisions[rows])
                bonus = left * terms["loss_entropy"]
                optimizer.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"] + bonus).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 0.5)
                optimizer.step()
        collector.shutdown()
        print(f"{numbers[-1] + 1} of {rollouts} rollouts", flush=True)
    return network


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=ROLLOUTS * ROLLOUT, help="decisions in all")
    parser.add_argument("--games", type=int, default=2000, help="against each bot at the end")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="a new file for the network's state_dict")
    args = parser.parse_args()
    if min(args.steps, args.games) < 1 or not 0 <= args.seed < 2**28:
        parser.error("--steps and --games must be at least 1, and --seed from 0 to 2^28 - 1")
    if args.out and (args.out.exists() or not args.out.parent.is_dir()):
        parser.error(f"--out is {args.out}; give a new file in a folder that exists")
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)  # saves time

    agent = train(math.ceil(args.steps / ROLLOUT), args.seed)
    if args.out:
        torch.save(agent.state_dict(), args.out)
    print("Trained against the training pool, which has collector and variants of timed.")
    print(kaos_train.evaluate(agent, GAME, against=["collector", "timed"], games=args.games))
    report = kaos_train.dump_report(agent, games=min(4 * args.games, 10_000), positions=0)
    print(f"\n{report.summary()}")
    picture = Path("runs", f"torchrl-{args.seed}-{time.time():.0f}", "timing.png")
    report.save_picture(picture)
    print(f"The picture is in {picture}")
