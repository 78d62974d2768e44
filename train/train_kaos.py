"""Train and evaluate a Super Kaos agent with standard MaskablePPO:  python train/train_kaos.py

Copy this script as a starting point for your own Stable-Baselines3 code. The command
`kaos train super_kaos` does more: it adds a league of opponents, a faster PPO implementation, a
network designed for offers, and checkpoints.
"""

import argparse
import time
from pathlib import Path

from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecMonitor

import kaos_agents
import kaos_train

GAME = "super_kaos"
GAMMA = 0.98


def train(steps: int, seed: int) -> MaskablePPO:
    env = kaos_train.make_vec_env(
        GAME,
        num_games=512,
        # Train against a pool of varied scripted bots.
        opponents=kaos_agents.training_pool(GAME),
        max_cycles=400,
        progress_reward=0.2,
        card_reward=0.2,
        shaping_gamma=GAMMA,
    )
    model = MaskablePPO(
        "MlpPolicy",
        VecMonitor(env),  # logs the mean return, and the win rate as success_rate
        n_steps=32,
        batch_size=1024,
        n_epochs=2,
        learning_rate=LinearSchedule(2e-3, 1e-4, end_fraction=1.0),
        ent_coef=0.01,
        gamma=GAMMA,
        gae_lambda=0.5,
        policy_kwargs={"net_arch": [128, 128]},
        seed=seed,
        verbose=1,
    )
    return model.learn(steps, log_interval=20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--steps", type=int, default=3_000_000, help="number of decisions to train on"
    )
    parser.add_argument("--games", type=int, default=1000, help="evaluation games against each bot")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    policy = kaos_agents.from_sb3(train(args.steps, args.seed))
    against = ["random", "collector", "timed"]
    print(kaos_train.evaluate(policy, GAME, against=against, games=args.games))
    # The timing test checks whether the agent has learned to dump as the end of the round nears.
    report = kaos_train.dump_report(policy, games=min(8 * args.games, 10_000), positions=0)
    print(f"\n{report.summary()}")
    plot_path = Path("runs", f"stock-sb3-{args.seed}-{time.time():.0f}", "timing.png")
    report.save_picture(plot_path)
    print(f"The plot is in {plot_path}")


if __name__ == "__main__":
    main()
