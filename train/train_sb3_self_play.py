"""Super Kaos with a network of your own: stock MaskablePPO against a pool that grows.

    python train/train_sb3_self_play.py

The pool starts with the league's bots, since copies of itself alone teach a policy habits that
fail against anyone else. After each generation a frozen copy of the learner joins them.
"""

import argparse
import math
import time
from pathlib import Path
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import FloatSchedule
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

import kaos_agents
import kaos_train

GAME, PLAYERS = "super_kaos", 6
GENERATIONS, STEPS = 10, 600_000

# About even over offers of 0 to 4 cards, though 70 actions offer four cards and one offers none.
SIZES = [offer.bit_count() for offer in range(256)]
PRIOR = torch.tensor([1 / math.comb(8, n) if n <= 4 else 1e-3 for n in SIZES] + [5e-3] * 23)


class Residual(BaseFeaturesExtractor):
    """Your network goes here."""

    def __init__(self, observation_space: spaces.Box, width: int = 64) -> None:
        super().__init__(observation_space, width)
        self.embed = nn.Linear(observation_space.shape[0], width)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())

    def forward(self, observation: Tensor) -> Tensor:
        features = self.embed(observation)
        return torch.add(features, self.block(features))


class ActorCritic(nn.Module):
    """Gives logits and values where SB3's own extractor gives features for them."""

    def __init__(self) -> None:
        super().__init__()
        self.head = kaos_train.OfferHead(96)
        inputs = spaces.Box(-torch.inf, torch.inf, (self.head.num_inputs,))
        self.actor = Residual(inputs, 96)
        self.critic = nn.Sequential(Residual(inputs, 64), nn.Linear(64, 1))

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self.head.inputs(observation)
        return self.head(self.actor(inputs), observation), self.critic(inputs)

    def forward_actor(self, observation: Tensor) -> Tensor:
        return self.forward(observation)[0]

    def forward_critic(self, observation: Tensor) -> Tensor:
        return self.forward(observation)[1]


class OfferPolicy(MaskableActorCriticPolicy):
    action_dist: Any

    def _build(self, lr_schedule: Schedule) -> None:
        self.mlp_extractor = ActorCritic()  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), betas=(0.9, 0.99))

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Adds a pull towards `PRIOR` to the entropy, so that rare offers are still tried."""
        values, log_prob, entropy = super().evaluate_actions(obs, actions, action_masks)
        prior = nn.functional.normalize(
            PRIOR * (1 if action_masks is None else action_masks), 1, -1
        )
        pull = (prior * self.action_dist.distribution.logits).sum(-1)
        return values, log_prob, entropy + 2 * pull


def train(
    generations: int = GENERATIONS, steps: int = STEPS, seed: int = 0, out: Path | None = None
) -> kaos_agents.Pool:
    """The pool, with the latest generation last. Each learns from `steps` decisions."""
    pool = kaos_agents.training_pool(GAME)

    def make_envs(card_reward: float) -> VecEnv:
        return kaos_train.make_vec_env(
            GAME,
            1024,
            pool,
            num_players=PLAYERS,
            card_reward=card_reward,
            shaping_gamma=1.0,  # above the discount, so that holding cards pays too
            progress_reward=0.2,
            max_cycles=400,  # some tables of bots never finish
            illegal_actions="raise",
        )

    model = MaskablePPO(
        OfferPolicy,
        make_envs(0),
        n_steps=4,
        batch_size=1024,
        n_epochs=1,
        gae_lambda=0.4,  # low, as the luck of later swaps would drown the worth of this one
        seed=seed,
        device="cpu",
    )
    for generation in range(generations):
        left = 1 - generation / generations  # the card reward, the rate and the bonus all fade
        envs = make_envs(card_reward=1.6 * left)
        envs.seed(seed * generations + generation)
        model.set_env(envs)
        model.lr_schedule, model.ent_coef = FloatSchedule(3e-3 * left), 0.01 * left
        model.learn(steps)
        pool.add(kaos_agents.from_sb3(model), weight=0.1)  # a bot has 1, and plays far faster
        print(f"generation {generation + 1} of {generations}", flush=True)
    if out:
        with out.open("wb") as file:
            model.save(file)
    return pool


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=GENERATIONS * STEPS, help="decisions in all")
    parser.add_argument("--games", type=int, default=2000, help="against each bot at the end")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="a new file for the model's .zip")
    args = parser.parse_args()
    if min(args.steps, args.games) < 1 or not 0 <= args.seed < 2**28:
        parser.error("--steps and --games must be at least 1, and --seed from 0 to 2^28 - 1")
    if args.out and (args.out.exists() or not args.out.parent.is_dir()):
        parser.error(f"--out is {args.out}; give a new file in a folder that exists")
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)  # saves time

    agent = train(steps=math.ceil(args.steps / GENERATIONS), seed=args.seed, out=args.out).policies[
        -1
    ]
    print("Trained against its copies and the training pool, with collector and variants of timed.")
    print(kaos_train.evaluate(agent, GAME, against=["collector", "timed"], games=args.games))
    report = kaos_train.dump_report(agent, games=min(4 * args.games, 10_000), positions=0)
    print(f"\n{report.summary()}")
    picture = Path("runs", f"sb3-{args.seed}-{time.time():.0f}", "timing.png")
    report.save_picture(picture)
    print(f"The picture is in {picture}")
