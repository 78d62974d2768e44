"""PPO for Super Kaos with TorchRL, on a Gymnasium vector env. The agent has one seat per game.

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
GAMES, ROLLOUT_SIZE, ROLLOUTS = 1024, 4096, 1200  # a rollout has 4 decisions per parallel game
# Training runs in stages. Each stage lowers the shaping reward for collecting useful cards, so that
# progress and winning matter more.
STAGES = 10

# An unnormalised prior over the actions, for exploration. The first 256 actions are offers, one for
# each subset of the 8 cards in the hand. Each offer size from 0 to 4 gets the same total weight,
# so the single empty offer weighs as much as all 70 offers of four cards. Larger offers get little
# weight, and so do the 23 actions that are not offers.
OFFER_SIZES = [offer.bit_count() for offer in range(256)]
PRIOR = torch.tensor([1 / math.comb(8, n) if n <= 4 else 1e-3 for n in OFFER_SIZES] + [5e-3] * 23)


class ExploringCategorical(MaskedCategorical):  # type: ignore[misc]
    def entropy(self) -> Any:
        """Return the entropy, minus twice the cross-entropy from `PRIOR` to the policy.

        The entropy's gradient vanishes as an action becomes rare. The cross-entropy still has a
        gradient there, so rare offers keep being explored.
        """
        log_probs = self.logits.where(self.mask, 0)
        prior = nn.functional.normalize(PRIOR * self.mask, p=1, dim=-1)
        return ((2 * prior - self.probs) * log_probs).sum(-1)


def layer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU())


class Network(nn.Module):
    """An actor and a critic. `forward` returns the actor's logits."""

    def __init__(self, width: int = 96) -> None:
        super().__init__()
        # OfferHead computes input features from an observation, and logits from the last layer.
        self.head = kaos_train.OfferHead(width)
        self.actor = nn.Sequential(layer(self.head.num_inputs, width), layer(width, width))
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
        """Sample an action for each observation. This method makes the module a kaos-env policy."""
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
        # shaping_gamma is higher than PPO's gamma of 0.99, so the agent is rewarded for keeping
        # useful cards as well as for getting them.
        shaping_gamma=1.0,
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
        distribution_class=ExploringCategorical,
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

    for stage, rollout_ids in enumerate(torch.arange(rollouts).chunk(STAGES)):
        # The card reward, the learning rate and the entropy bonus all decay linearly. The card
        # reward changes once per stage, and the other two change after each rollout.
        remaining_fractions = (1 - rollout_ids / rollouts).tolist()
        env = make_env(card_reward=1.6 * remaining_fractions[0])
        env.set_seed(seed * STAGES + stage)
        collector = Collector(
            env,
            actor,
            frames_per_batch=ROLLOUT_SIZE,
            total_frames=-1,
            auto_register_policy_transforms=False,
        )
        for remaining, rollout in zip(remaining_fractions, collector, strict=False):
            with torch.no_grad():
                decisions = advantage(rollout).flatten()
            optimizer.param_groups[0]["lr"] = 3e-3 * remaining
            for indices in torch.randperm(ROLLOUT_SIZE).split(1024):
                terms = loss(decisions[indices])
                bonus = remaining * terms["loss_entropy"]
                optimizer.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"] + bonus).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 0.5)
                optimizer.step()
        collector.shutdown()
        print(f"{rollout_ids[-1] + 1} of {rollouts} rollouts", flush=True)
    return network


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "--steps",
        type=int,
        default=ROLLOUTS * ROLLOUT_SIZE,
        help="number of decisions to train on",
    )
    parser.add_argument("--games", type=int, default=2000, help="evaluation games against each bot")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="save the network's state_dict to this new file")
    args = parser.parse_args()
    if min(args.steps, args.games) < 1 or not 0 <= args.seed < 2**28:
        parser.error("--steps and --games must be at least 1, and --seed from 0 to 2^28 - 1")
    if args.out and (args.out.exists() or not args.out.parent.is_dir()):
        parser.error(f"--out must be a new file in an existing folder; got {args.out}")
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)  # saves time

    agent = train(math.ceil(args.steps / ROLLOUT_SIZE), args.seed)
    if args.out:
        torch.save(agent.state_dict(), args.out)
    print(
        "The training pool includes collector and variants of timed, "
        "so the opponents below are not held out."
    )
    print(kaos_train.evaluate(agent, GAME, against=["collector", "timed"], games=args.games))
    # The timing test checks whether the agent has learned to dump as the end of the round nears.
    report = kaos_train.dump_report(agent, games=min(4 * args.games, 10_000), positions=0)
    print(f"\n{report.summary()}")
    plot_path = Path("runs", f"torchrl-{args.seed}-{time.time():.0f}", "timing.png")
    report.save_picture(plot_path)
    print(f"The plot is in {plot_path}")
