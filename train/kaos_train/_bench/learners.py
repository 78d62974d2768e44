"""Training speed: whole rollouts with their updates, by the Super Kaos preset."""

from time import perf_counter
from typing import Any

from kaos_env._core import Game
from kaos_train._config import load_config
from kaos_train._learn import build_model, threads_a_shard, torch_threads

from .timing import Side, sizes

PRESET = "super_kaos"


class LearnerSide(Side):
    """The model of `kaos train`, or stock MaskablePPO with the same network, settings and games.

    Both have the preset's threads. The stock one knows no shards, so it leaves them to torch.
    """

    def __init__(self, stock: bool, game: Game) -> None:
        self.name = "stock MaskablePPO" if stock else "kaos train"
        preset = load_config(PRESET).to_mapping()
        preset["game"] |= game.given_settings()
        self._config = load_config(preset, ["ppo.shards=1"] * stock)
        self._model = build_model(self._config, stock=stock)
        self.games = self._model.n_envs
        self.observation = sizes(game.layout.size, "float32", game.num_actions)

    def step(self) -> tuple[int, float]:
        model: Any = self._model
        with torch_threads(threads_a_shard(self._config)):
            before, start = model.num_timesteps, perf_counter()
            model.learn(self._config.rollout, reset_num_timesteps=False, log_interval=None)
            return model.num_timesteps - before, perf_counter() - start
