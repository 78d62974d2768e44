"""Training speed: whole rollouts with their updates, by the Super Kaos preset."""

from collections.abc import Mapping
from time import perf_counter
from typing import Any

from kaos_env._registry import game_type
from kaos_train._bench._timing import Side, sizes
from kaos_train._config import load_config
from kaos_train._training import _threads, build_model

PRESET = "super_kaos"


class LearnerSide(Side):
    """The model of `kaos train`, or stock MaskablePPO with the same network, settings and games."""

    def __init__(self, stock: bool, settings: Mapping[str, Any]) -> None:
        self.name = "stock MaskablePPO" if stock else "kaos train"
        preset = load_config(PRESET).to_mapping()
        self._config = load_config(preset | {"game": {**preset["game"], **settings}})
        self._model = build_model(self._config, stock=stock)
        self.games = self._model.n_envs
        game = game_type(self._config.game.name)
        self.observation = sizes(game.layout.size, "float32", game.num_actions)

    def step(self) -> tuple[int, float]:
        model: Any = self._model
        with _threads(self._config.threads):
            before, start = model.num_timesteps, perf_counter()
            model.learn(self._config.rollout, reset_num_timesteps=False, log_interval=None)
            return model.num_timesteps - before, perf_counter() - start
