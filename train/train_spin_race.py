"""Train and evaluate a race agent with standard MaskablePPO:  python train/train_spin_race.py

Copy this script as a starting point for your own Stable-Baselines3 code. The command
`kaos train spin_race` does more: it adds a league of opponents, a faster PPO implementation and
checkpoints.

The script uses two players, because the two-player race can be solved exactly. It ends by computing
the agent's exact win rate against perfect play.
"""

import argparse
from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecMonitor

import kaos_agents
import kaos_train

GAME = "spin_race"
PLAYERS = 2


def train(steps: int, seed: int) -> MaskablePPO:
    env = kaos_train.make_vec_env(
        GAME,
        num_games=2048,
        opponents=kaos_agents.training_pool(GAME, num_players=PLAYERS),
        num_players=PLAYERS,
        progress_reward=0.02,
    )
    model = MaskablePPO(
        "MlpPolicy",
        VecMonitor(env),  # logs the mean return, and the win rate as success_rate
        n_steps=8,
        batch_size=2048,
        n_epochs=2,
        learning_rate=LinearSchedule(3e-3, 1e-4, end_fraction=1.0),
        ent_coef=0.002,
        gamma=0.98,
        gae_lambda=0.1,  # low, because later spins only add noise to an action's advantage
        seed=seed,
        verbose=1,
    )
    return model.learn(steps, log_interval=20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--steps", type=int, default=2_000_000, help="number of decisions to train on"
    )
    parser.add_argument(
        "--games", type=int, default=20_000, help="evaluation games against each bot"
    )
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    policy = kaos_agents.from_sb3(train(args.steps, args.seed))
    bots = ["random", "lookahead"]
    print(kaos_train.evaluate(policy, GAME, against=bots, games=args.games, num_players=PLAYERS))
    solver: Any = kaos_agents.load("optimal", GAME, num_players=PLAYERS)
    print(f"Against perfect play it wins exactly {solver.exact_win_rate(policy, solver):.2%}")


if __name__ == "__main__":
    main()
