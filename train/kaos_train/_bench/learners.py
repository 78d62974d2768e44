"""Timing of training with the Super Kaos preset: whole rollouts and their PPO updates."""

from time import perf_counter
from typing import Any

from kaos_env._core import Game
from kaos_train._config import load_config
from kaos_train._learn import build_model, torch_threads

from .timing import Workload, format_observation_size

PRESET = "super_kaos"


class LearnerWorkload(Workload):
    """A benchmark of the `kaos train` learner or, if `stock`, of SB3's unmodified MaskablePPO.

    Both learners use the preset's network, settings and number of games, on two threads. The stock
    learner gives these threads to torch.
    """

    def __init__(self, stock: bool, game: Game) -> None:
        self.name = "stock MaskablePPO" if stock else "kaos train"
        preset = load_config(PRESET).to_mapping()
        preset["game"] |= game.explicit_settings()
        self._config = load_config(preset, ["threads=2", *["torch_threads=2"] * stock])
        self._model = build_model(self._config, stock=stock)
        self.games = self._model.n_envs
        self.observation_label = format_observation_size(
            game.layout.size, "float32", game.num_actions
        )

    def step(self) -> tuple[int, float]:
        model: Any = self._model
        with torch_threads(self._config.torch_threads):
            steps_before, start = model.num_timesteps, perf_counter()
            # Without a list of callbacks, SB3 would add one of its own.
            model.learn(self._config.rollout_size, [], log_interval=None, reset_num_timesteps=False)
            return model.num_timesteps - steps_before, perf_counter() - start
