"""Timing of the SB3 VecEnv, in which opponents play all seats but the learner's."""

from time import perf_counter

import numpy as np

from kaos_agents._core import Shipped, load_policy
from kaos_env._core import Game
from kaos_env._play import sample_actions
from kaos_train._vec_env import make_vec_env

from .timing import Workload, format_observation_size

_WARM_UP_STEPS = 128


class VecEnvWorkload(Workload):
    """A benchmark of the VecEnv's `action_masks` and `step`.

    Only the learner's decisions count as agent-steps.
    """

    def __init__(self, game: Game, games: int, opponent: str) -> None:
        self.name, self.games = f"VecEnv with {opponent} opponents", games
        self.observation_label = format_observation_size(
            game.layout.size, "float32", game.num_actions
        )
        opponent_policy = load_policy(Shipped(opponent), game)
        self.env = make_vec_env(
            game.name, games, opponent_policy, seed=0, **game.explicit_settings()
        )
        self.env.reset()
        self._rng = np.random.default_rng(0)
        for _ in range(_WARM_UP_STEPS):
            self.step()

    def step(self) -> tuple[int, float]:
        start = perf_counter()
        masks = self.env.action_masks()
        mask_seconds = perf_counter() - start
        actions = sample_actions(masks.view(np.int8), self._rng)
        start = perf_counter()
        self.env.step(actions)
        return self.games, mask_seconds + perf_counter() - start
