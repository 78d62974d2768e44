"""A learner at its tables: everything that changes in training, one rollout at a time."""

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from kaos_agents._core import Network, NotFinite
from kaos_env._base import Arrays, section
from kaos_env._play import Opponents, RandomPolicy, Table
from kaos_train import _runs
from kaos_train._config import TrainConfig
from kaos_train._runs import GameStats, League, Networks
from kaos_train._vec_env import TableVecEnv, batches_of

from .actor_critic import ActorCriticPolicy
from .ppo import METRICS, FastMaskablePPO
from .soap import Soap

_STAGGER_STEPS = 32
_LOGGED = *METRICS, "explained_variance"
_OPTIMIZERS = {"adam": torch.optim.Adam, "soap": Soap}


class Trainer:
    """Call `start` or `restore`, and then `advance` again and again.

    `opponents` take the league's place. With `stock`, SB3's own MaskablePPO does the learning.
    `networks` stand in for the files that the config names.
    """

    def __init__(
        self,
        config: TrainConfig,
        opponents: Opponents = None,
        stock: bool = False,
        networks: Networks | None = None,
    ) -> None:
        self.config, self._networks = config, networks or {}
        self.league = League(config, networks) if opponents is None else None
        # Before the model seeds the global generators, from which a trial might draw.
        self.opponents = _runs.describe_opponents(self.league or opponents, config)
        cap = {"max_cycles": config.training_cap()}
        games = [config.game_at(count).with_settings(cap) for count in config.player_counts]
        seated = self.league.pool if self.league else opponents
        table = Table(batches_of(games, config.ppo.games), seated, config.league.learner_seats)
        self.env = TableVecEnv(table)
        self.model: Any = (MaskablePPO if stock else FastMaskablePPO)(
            ActorCriticPolicy,
            self.env,
            learning_rate=config.ppo.learning_rate[0],
            n_steps=config.ppo.rollout_steps,
            batch_size=config.ppo.minibatch,
            n_epochs=config.ppo.epochs,
            gamma=config.ppo.gamma,
            gae_lambda=config.ppo.gae_lambda,
            clip_range=config.ppo.clip_range,
            ent_coef=config.ppo.entropy[0],
            vf_coef=config.ppo.value_weight,
            max_grad_norm=config.ppo.max_grad_norm,
            policy_kwargs={
                "game": config.game.name,
                "network": config.network.model_dump(),
                "optimizer_class": _OPTIMIZERS[config.ppo.optimizer],
            },
            seed=config.seed,
            device="cpu",
        )
        self.model.set_logger(Logger(None, []))
        self._stats = GameStats(self.env.table, self.league.groups if self.league else ())
        self.env.on_games_ended = self._stats.count
        self.history: list[dict[str, float]] = []
        """The metrics of each rollout."""

    @property
    def steps(self) -> int:
        return int(self.model.num_timesteps)

    def network(self) -> Network:
        frozen: Network = self.model.policy.frozen(self.config.game)
        return frozen

    def start(self) -> None:
        if (name := self.config.start_from) is not None:
            first = self._networks.get(name) or _runs.starting_network(self.config, name)
            self.model.policy.take_weights(first)
        if self.league:
            self.league.refresh(self.network(), 0, 0)
        self.env.reset()
        _stagger(self.env.table)
        self._sync_observations()

    def _sync_observations(self) -> None:
        """Hand SB3 the current observations, so that `learn` does not reset the games."""
        self.model._last_obs = self.env.table.observation()
        self.model._last_episode_starts = np.zeros(self.env.num_envs, np.bool_)  # GAE skips them

    def advance(self) -> dict[str, float]:
        """Play one rollout and learn from it. Returns its metrics."""
        ppo, before, started = self.config.ppo, self.steps, time.perf_counter()
        done = min(before / (ppo.schedule_steps or self.config.steps), 1.0)
        schedules = ppo.learning_rate, ppo.entropy, ppo.exploration
        rate, entropy, self.model.exploration = (a + (b - a) * done for a, b in schedules)
        self.model.lr_schedule, self.model.ent_coef = ConstantSchedule(rate), entropy
        self.model.learn(self.config.rollout, reset_num_timesteps=False, log_interval=None)
        logged = self.model.logger.name_to_value
        if not math.isfinite(logged["train/loss"]):
            raise NotFinite(f"the loss became {logged['train/loss']}")
        network = self.network()
        if self.league:
            self.league.refresh(network, before, self.steps)
        seconds = time.perf_counter() - started + (self.history[-1]["seconds"] if before else 0)
        metrics = {"steps": self.steps, "seconds": seconds, **self._stats.take()}
        metrics |= {f"train/{name}": float(logged[f"train/{name}"]) for name in _LOGGED}
        metrics |= {"train/learning_rate": rate, "train/entropy_weight": entropy}
        self.history.append(metrics)
        return metrics

    def state(self) -> tuple[Arrays, dict[str, Any]]:
        """All that `restore` needs, between two rollouts: arrays, and metadata for JSON."""
        states = self.model.policy.optimizer.state_dict()["state"]
        weights, entries = _runs.pack_networks(self.league.networks if self.league else {})
        sections = {
            "network": self.network().arrays,
            "optimizer": {f"{i}.{key}": t.numpy() for i in states for key, t in states[i].items()},
            "table": self.env.table.state_dict(),
            "league": self.league.state_dict() if self.league else {},
            "opponents": weights,
        }
        arrays = {f"{s}/{key}": a for s, part in sections.items() for key, a in part.items()}
        arrays["history"] = np.array([list(row.values()) for row in self.history], np.float64)
        return arrays, {
            "steps": self.steps,
            "metrics": list(self.history[0]) if self.history else [],
            "opponents": self.opponents,
            "league_networks": entries,
            "learner_rng": self.model.rng.bit_generator.state,
            "table_rng": self.env.table.rng.bit_generator.state,
        }

    def restore(self, arrays: Arrays, metadata: Mapping[str, Any]) -> None:
        config, policy = self.config, self.model.policy
        network = Network(config.game, config.network, section(arrays, "network/"))
        policy.take_weights(network)
        self._restore_optimizer(section(arrays, "optimizer/"))
        if self.league:
            self.league.load_state_dict(section(arrays, "league/"), network)
        self.env.table.load_state_dict(section(arrays, "table/"))
        self.env.table.rng.bit_generator.state = metadata["table_rng"]
        self.model.rng.bit_generator.state = metadata["learner_rng"]
        self.model.num_timesteps = int(metadata["steps"])
        self.history = _runs.history_of(arrays, metadata)
        self._sync_observations()

    def _restore_optimizer(self, arrays: Arrays) -> None:
        """Adam has no state before its first step. Making one shows what the state must hold."""
        policy = self.model.policy
        if not arrays and not policy.optimizer.state:
            return
        for parameter in policy.parameters():
            parameter.grad = torch.zeros_like(parameter)
        policy.optimizer.step()  # which moves nothing
        for i, state in policy.optimizer.state_dict()["state"].items():
            for key, tensor in state.items():
                if arrays[f"{i}.{key}"].shape != tensor.shape:
                    raise ValueError("the optimiser's state does not fit the network")
                tensor.copy_(torch.from_numpy(arrays[f"{i}.{key}"]))


def stored_networks(config: TrainConfig, arrays: Arrays, metadata: Mapping[str, Any]) -> Networks:
    """The league's networks in a trainer's state. That of version 0.1 holds none."""
    entries = metadata.get("league_networks", [])
    return _runs.unpack_networks(config.game.name, section(arrays, "opponents/"), entries)


def _stagger(table: Table) -> None:
    """Play different numbers of random moves, so that the games are out of phase."""
    lengths = table.rng.integers(_STAGGER_STEPS, size=table.num_games)
    for step in range(_STAGGER_STEPS):
        actions = RandomPolicy().act(table.observation(), table.action_mask(), table.rng)
        table.step(actions.reshape(table.rows.shape), active=step < lengths)
        table.reset(where=table.ended)
