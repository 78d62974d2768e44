"""Games with seated opponents, as a framework's learner meets them."""

from time import perf_counter

import numpy as np

from kaos_agents._core import Shipped, load_policy
from kaos_env._core import Game
from kaos_env._play import sample_actions
from kaos_train._vec_env import make_vec_env

from .timing import Side, sizes

_SETTLING_STEPS = 128


class SeatedSide(Side):
    """The VecEnv's `action_masks` and `step`. Only the learner's decisions count."""

    def __init__(self, game: Game, games: int, opponent: str) -> None:
        self.name, self.games = f"VecEnv against {opponent}", games
        self.observation = sizes(game.layout.size, "float32", game.num_actions)
        seated = load_policy(Shipped(opponent), game)
        self.env = make_vec_env(game.name, games, seated, seed=0, **game.given_settings())
        self.env.reset()
        self._rng = np.random.default_rng(0)
        for _ in range(_SETTLING_STEPS):
            self.step()

    def step(self) -> tuple[int, float]:
        start = perf_counter()
        masks = self.env.action_masks()
        spent = perf_counter() - start
        actions = sample_actions(masks.view(np.int8), self._rng)
        start = perf_counter()
        self.env.step(actions)
        return self.games, spent + perf_counter() - start
