"""Train a race agent with stock MaskablePPO, and measure it:  python train/train_spin_race.py

This is the short way to bring your own SB3 code. With two players the solver then says exactly
how far the agent is from perfect play. `kaos train spin_race` adds a league, a faster learner and
checkpoints.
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
        VecMonitor(env),  # logs the mean return; success_rate is the share of games won
        n_steps=8,
        batch_size=2048,
        n_epochs=2,
        learning_rate=LinearSchedule(3e-3, 1e-4, end_fraction=1.0),
        ent_coef=0.002,
        gamma=0.98,
        gae_lambda=0.1,  # the balls' luck in later rounds says nothing about this spin
        seed=seed,
        verbose=1,
    )
    return model.learn(steps, log_interval=20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2_000_000, help="the learner's decisions")
    parser.add_argument("--games", type=int, default=20_000, help="games against each bot")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    policy = kaos_agents.from_sb3(train(arguments.steps, arguments.seed))
    bots = ["random", "lookahead"]
    print(
        kaos_train.evaluate(policy, GAME, against=bots, games=arguments.games, num_players=PLAYERS)
    )
    solver: Any = kaos_agents.load("optimal", GAME, num_players=PLAYERS)
    print(f"Against perfect play it wins exactly {solver.exact_win_rate(policy, solver):.2%}")


if __name__ == "__main__":
    main()
