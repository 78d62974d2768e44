"""Train a custom Super Kaos network with standard MaskablePPO, against bots and itself.

    python train/train_sb3_self_play.py

The pool of opponents starts with scripted bots, because pure self-play learns trading habits that
fail against other opponents. Training runs in periods called generations. After each generation, a
frozen copy of the learner is added to the pool.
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
GENERATIONS, STEPS = 10, 600_000  # STEPS is the number of decisions in each generation

# An unnormalised prior over the actions, for exploration. The first 256 actions are offers, one for
# each subset of the 8 cards in the hand. Each offer size from 0 to 4 gets the same total weight,
# so the single empty offer weighs as much as all 70 offers of four cards. Larger offers get little
# weight, and so do the 23 actions that are not offers.
OFFER_SIZES = [offer.bit_count() for offer in range(256)]
PRIOR = torch.tensor([1 / math.comb(8, n) if n <= 4 else 1e-3 for n in OFFER_SIZES] + [5e-3] * 23)


class Residual(BaseFeaturesExtractor):
    """A small residual network. Replace it with your own architecture."""

    def __init__(self, observation_space: spaces.Box, width: int = 64) -> None:
        super().__init__(observation_space, width)
        self.embed = nn.Linear(observation_space.shape[0], width)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())

    def forward(self, observation: Tensor) -> Tensor:
        features = self.embed(observation)
        return torch.add(features, self.block(features))


class ActorCritic(nn.Module):
    """A replacement for SB3's `MlpExtractor` that returns logits and values, not features."""

    def __init__(self) -> None:
        super().__init__()
        # OfferHead computes input features from an observation, and logits from the last layer.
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
    """An SB3 policy that uses the outputs of `ActorCritic` directly as logits and values."""

    action_dist: Any

    def _build(self, lr_schedule: Schedule) -> None:
        self.mlp_extractor = ActorCritic()  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), betas=(0.9, 0.99))

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Evaluate actions as SB3 does, but subtract a cross-entropy term from the entropy.

        The term pulls the policy towards `PRIOR`, so that rare offers keep being explored.
        """
        values, log_prob, entropy = super().evaluate_actions(obs, actions, action_masks)
        prior = nn.functional.normalize(
            PRIOR * (1 if action_masks is None else action_masks), 1, -1
        )
        prior_log_prob = (prior * self.action_dist.distribution.logits).sum(-1)
        return values, log_prob, entropy + 2 * prior_log_prob


def train(
    generations: int = GENERATIONS, steps: int = STEPS, seed: int = 0, out: Path | None = None
) -> kaos_agents.Pool:
    """Train for `generations` generations of `steps` decisions each, and return the pool.

    The pool's last policy is the final agent. If `out` is given, the model is saved there.
    """
    pool = kaos_agents.training_pool(GAME)

    def make_envs(card_reward: float) -> VecEnv:
        return kaos_train.make_vec_env(
            GAME,
            1024,
            pool,
            num_players=PLAYERS,
            card_reward=card_reward,
            # The card reward is potential-based shaping. With shaping_gamma equal to PPO's gamma
            # (0.99), it would not change the best policy. With 1.0, it adds a small reward for each
            # step in which the agent keeps useful cards.
            shaping_gamma=1.0,
            progress_reward=0.2,
            max_cycles=400,  # some games between bots would never end
            illegal_actions="raise",
        )

    model = MaskablePPO(
        OfferPolicy,
        make_envs(0),
        n_steps=4,
        batch_size=1024,
        n_epochs=1,
        gae_lambda=0.4,  # low, because later swaps mostly add noise to an action's advantage
        seed=seed,
        device="cpu",
    )
    for generation in range(generations):
        # The card reward, the learning rate and the entropy bonus all decay with `remaining`.
        remaining = 1 - generation / generations
        envs = make_envs(card_reward=1.6 * remaining)
        envs.seed(seed * generations + generation)
        model.set_env(envs)
        model.lr_schedule, model.ent_coef = FloatSchedule(3e-3 * remaining), 0.01 * remaining
        model.learn(steps)
        # Each bot has weight 1. A copy gets less, because a network takes far longer to run.
        pool.add(kaos_agents.from_sb3(model), weight=0.1)
        print(f"generation {generation + 1} of {generations}", flush=True)
    if out:
        with out.open("wb") as file:
            model.save(file)
    return pool


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "--steps", type=int, default=GENERATIONS * STEPS, help="number of decisions to train on"
    )
    parser.add_argument("--games", type=int, default=2000, help="evaluation games against each bot")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="save the model to this new .zip file")
    args = parser.parse_args()
    if min(args.steps, args.games) < 1 or not 0 <= args.seed < 2**28:
        parser.error("--steps and --games must be at least 1, and --seed from 0 to 2^28 - 1")
    if args.out and (args.out.exists() or not args.out.parent.is_dir()):
        parser.error(f"--out must be a new file in an existing folder; got {args.out}")
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)  # saves time

    final_pool = train(steps=math.ceil(args.steps / GENERATIONS), seed=args.seed, out=args.out)
    agent = final_pool.policies[-1]
    print(
        "The training pool includes collector and variants of timed, "
        "so the opponents below are not held out."
    )
    print(kaos_train.evaluate(agent, GAME, against=["collector", "timed"], games=args.games))
    # The timing test checks whether the agent has learned to dump as the end of the round nears.
    report = kaos_train.dump_report(agent, games=min(4 * args.games, 10_000), positions=0)
    print(f"\n{report.summary()}")
    plot_path = Path("runs", f"sb3-{args.seed}-{time.time():.0f}", "timing.png")
    report.save_picture(plot_path)
    print(f"The plot is in {plot_path}")
