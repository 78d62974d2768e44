"""MaskablePPO for Kaos with SuperSuit's wrappers and vectorisers. One network plays all seats.

pip install supersuit
python train/train_supersuit.py

`kaos_train.make_vec_env` gives a faster VecEnv. Use this script if you need SuperSuit's wrappers.
"""

import argparse
from typing import Any

import supersuit
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv
from supersuit.vector.sb3_vector_wrapper import SB3VecEnvWrapper

import kaos_agents
import kaos_train
from kaos_env import Policy, kaos_v0

PLAYERS = 4
GAMES = 8


class MaskedVecEnv(SB3VecEnvWrapper):
    """SuperSuit's VecEnv, extended with seeding and with action masks taken from the infos."""

    first_seed: int | None = None

    def seed(self, seed: int | None = None) -> list[int | None]:
        self.first_seed = seed
        return [seed] * self.num_envs

    def reset(self) -> Any:
        observations, self.infos = self.venv.reset(seed=self.first_seed)
        self.first_seed = None
        return observations

    def step_wait(self) -> Any:
        observations, rewards, dones, self.infos = super().step_wait()
        return observations, rewards, dones, self.infos

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == "action_masks"

    def env_method(self, method_name: str) -> list[Any]:
        if not self.has_attr(method_name):
            raise AttributeError(method_name)
        return [info["action_mask"] for info in self.infos]


def make_vec_env() -> VecEnv:
    env = kaos_v0.parallel_env(
        num_players=PLAYERS,
        card_reward=1.0,
        progress_reward=0.2,
        flat_observation=True,  # most wrappers accept only a Box observation space
        illegal_actions="raise",
    )
    env = supersuit.clip_reward_v0(env, lower_bound=-3, upper_bound=3)
    vec_env = supersuit.pettingzoo_env_to_vec_env_v1(env)
    return MaskedVecEnv(supersuit.concat_vec_envs_v1(vec_env, GAMES))


def train(steps: int = 40_000, seed: int = 0) -> Policy:
    model = MaskablePPO(
        "MlpPolicy",
        make_vec_env(),
        n_steps=64,
        batch_size=256,
        n_epochs=3,
        learning_rate=3e-3,
        gae_lambda=0.2,
        seed=seed,
    )
    return kaos_agents.from_sb3(model.learn(steps))


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__.partition("\n")[0]).parse_args()
    print(kaos_train.evaluate(train(), "kaos", against="random", num_players=PLAYERS))
