"""A learner at its tables: everything that changes in training, one rollout at a time."""

import math
import time
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from kaos_agents._core import BaseNetwork, MakeModule, NotFinite
from kaos_env._base import Arrays, section
from kaos_env._core import Game
from kaos_env._play import Opponents, Pool, RandomPolicy, Table
from kaos_train import _runs
from kaos_train._config import TrainConfig, scheduled
from kaos_train._parallel import thread_safe
from kaos_train._runs import GameMonitor, League, Networks
from kaos_train._vec_env import TableVecEnv, batches_of

from .hardware import checked_device, threaded_map
from .policy import ActorCriticPolicy, stored_array
from .ppo import METRICS, FastMaskablePPO
from .shards import ShardedVecEnv
from .soap import Soap

_STAGGER_STEPS = 32
_LOGGED = *METRICS, "explained_variance", "learning_rate"
_OPTIMIZERS = {"adam": torch.optim.Adam, "soap": Soap}


class Trainer:
    """Call `start` or `restore`, and then `advance` again and again.

    `opponents` take the league's place. With `stock`, SB3's own MaskablePPO does the learning.
    `networks` stand in for what the config names. `make` makes a network of the kind `own`.
    """

    def __init__(
        self,
        config: TrainConfig,
        opponents: Opponents = None,
        stock: bool = False,
        networks: Networks | None = None,
        make: MakeModule | None = None,
    ) -> None:
        self.config, self._networks = config, networks or {}
        self.league = League(config, networks) if opponents is None else None
        # Before the model seeds the global generators, from which a trial might draw.
        self.opponents = _runs.describe_opponents(self.league or opponents, config)
        self.tables = _tables(config, self.league, opponents)
        self._named_tables = {f"table{n or ''}": table for n, table in enumerate(self.tables)}
        groups = self.league.groups if self.league else ()
        self._monitors = [GameMonitor(table, groups) for table in self.tables]
        shards = [TableVecEnv(table) for table in self.tables]
        for shard, monitor in zip(shards, self._monitors, strict=True):
            shard.on_step = monitor.step
        self.env = ShardedVecEnv(shards) if shards[1:] else shards[0]
        learner: Any = MaskablePPO if stock else FastMaskablePPO
        self.model: Any = learner(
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
                "make": make,
                "optimizer_class": _OPTIMIZERS[config.ppo.optimizer],
            },
            seed=config.seed,
            device=checked_device(config.device),
        )
        self.model.set_logger(Logger(None, []))
        self.model.focus = config.ppo.focus
        if not stock and make is None:
            self._share_the_work(pool_may_grow=isinstance(opponents, Pool))
        self.history: list[dict[str, float]] = []
        """The metrics of each rollout."""
        self._scheduled: dict[str, Any] = {}

    def _share_the_work(self, pool_may_grow: bool) -> None:
        """Torch's `mps` backend aborts the process when two threads call it."""
        threads, device = threaded_map(self.config), self.model.device.type
        seated = (policy for table in self.tables for policy in table.pool.policies)
        if device != "mps" and not pool_may_grow and thread_safe(seated):
            self.model.map_games = threads
        if device == "cpu":
            self.model.map_update, self.model.pieces = threads, self.config.ppo.shards

    @property
    def steps(self) -> int:
        return int(self.model.num_timesteps)

    def network(self) -> BaseNetwork:
        frozen: BaseNetwork = self.model.policy.frozen(self.config.game)
        return frozen

    def start(self) -> None:
        if (name := self.config.start_from) is not None:
            first = self._networks.get(name) or _runs.starting_network(self.config, name)
            self.model.policy.take_weights(self.config.game, first.arrays)
        if self.league:
            self.league.refresh(self.network(), 0, 0)
        self._schedule()
        self.env.reset()
        for table in self.tables:
            _stagger(table)
        self._sync_observations()
        self._try_the_module()  # now, so that a faulty one leaves no run behind

    def _try_the_module(self) -> None:
        if self.model.policy.make:
            self.model.policy.check_loading(self.config.game, self.model._last_obs[:16])

    def _sync_observations(self) -> None:
        """Hand SB3 the current observations, so that it does not reset the games."""
        self.model._last_obs = np.concatenate([table.observation() for table in self.tables])
        self.model._last_episode_starts = np.zeros(self.env.num_envs, np.bool_)  # GAE skips them
        self.model._setup_learn(self.config.total - self.steps, reset_num_timesteps=False)

    def _schedule(self) -> dict[str, float]:
        """Move the schedules on, except where a callback has taken over. Returns the shaping."""
        ppo, model = self.config.ppo, self.model
        done = min(self.steps / (ppo.schedule_steps or self.config.steps), 1.0)
        schedules = ppo.learning_rate, ppo.entropy, ppo.exploration
        rate, entropy, exploration = (scheduled(ends, done) for ends in schedules)
        due = {
            "lr_schedule": ConstantSchedule(rate),
            "ent_coef": entropy,
            "exploration": exploration,
        }
        for name, value in due.items():
            if name not in self._scheduled or getattr(model, name) is self._scheduled[name]:
                setattr(model, name, value)
                self._scheduled[name] = value
        model._update_current_progress_remaining(self.steps, self.config.total)
        if self.league:
            self.league.schedule(done)
        if shaping := {key: scheduled(ends, done) for key, ends in ppo.shaping.items()}:
            rewarded = self.config.game.with_settings(shaping)
            for batch in (batch for table in self.tables for batch in table.batches):
                batch.reward_as(rewarded)
        return shaping

    def advance(self, callback: BaseCallback | None = None) -> dict[str, float]:
        """Play one rollout and learn from it. Returns its metrics."""
        model, before, started = self.model, self.steps, time.perf_counter()
        shaping = self._schedule()
        if model.policy.make:  # a module may draw random numbers while it plays
            torch.manual_seed(np.random.default_rng([self.config.seed, before]).integers(2**63))
        if callback is None:
            (callback := CallbackList([])).init_callback(model)
        model.collect_rollouts(self.env, callback, model.rollout_buffer, model.n_steps)
        model.train()
        logged = model.logger.name_to_value
        if not math.isfinite(logged["train/loss"]):
            raise NotFinite(f"the loss became {logged['train/loss']}")
        network = self.network()
        if not before:
            self._try_the_module()
        if self.league:
            self.league.refresh(network, before, self.steps)
        seconds = time.perf_counter() - started + (self.history[-1]["seconds"] if before else 0)
        games = _runs.game_metrics(self._monitors, sum(row["games/ended"] for row in self.history))
        metrics = {"steps": self.steps, "seconds": seconds, **games}
        metrics |= {f"train/{name}": float(logged[f"train/{name}"]) for name in _LOGGED}
        for name, value in {"entropy_weight": model.ent_coef, **shaping}.items():
            metrics[f"train/{name}"] = float(value)
        # An older checkpoint has the columns in another order.
        self.history.append(self.history[-1] | metrics if self.history else metrics)
        self._record_time()
        return self.history[-1]

    def _record_time(self) -> None:
        """As SB3's `dump_logs` does, whose `rollout/` means would favour short games."""
        model, record = self.model, self.model.logger.record
        seconds = max(time.time_ns() - model.start_time, 1) / 1e9
        record("time/fps", int((self.steps - model._num_timesteps_at_start) / seconds))
        record("time/iterations", len(self.history), exclude="tensorboard")
        record("time/time_elapsed", int(seconds), exclude="tensorboard")
        record("time/total_timesteps", self.steps, exclude="tensorboard")

    def state(self) -> tuple[Arrays, dict[str, Any]]:
        """All that `restore` needs, between two rollouts: arrays, and metadata for JSON."""
        states = self.model.policy.optimizer.state_dict()["state"]
        weights, entries = _runs.pack_networks(self.league.networks if self.league else {})
        sections = {
            "network": self.network().arrays,
            "optimizer": {
                f"{i}.{key}": stored_array(key, t) for i in states for key, t in states[i].items()
            },
            "league": self.league.state_dict() if self.league else {},
            "opponents": weights,
            **{name: table.state_dict() for name, table in self._named_tables.items()},
            **{f"monitor{n}": monitor.state_dict() for n, monitor in enumerate(self._monitors)},
        }
        arrays = {f"{s}/{key}": a for s, part in sections.items() for key, a in part.items()}
        arrays["history"] = np.array([list(row.values()) for row in self.history], np.float64)
        if self.model.memory.size:
            arrays["memory"] = self.model.memory
        return arrays, {
            "steps": self.steps,
            "metrics": list(self.history[0]) if self.history else [],
            "opponents": self.opponents,
            "league_networks": entries,
            "learner_rng": self.model.rng.bit_generator.state,
            **{f"{name}_rng": t.rng.bit_generator.state for name, t in self._named_tables.items()},
        }

    def restore(self, arrays: Arrays, metadata: Mapping[str, Any]) -> None:
        self.model.policy.take_weights(self.config.game, section(arrays, "network/"))
        self._restore_optimizer(section(arrays, "optimizer/"))
        if self.league:
            self.league.load_state_dict(section(arrays, "league/"), self.network())
        for name, table in self._named_tables.items():
            table.load_state_dict(section(arrays, f"{name}/"))
            table.rng.bit_generator.state = metadata[f"{name}_rng"]
        if self.model.memory.size:
            self.model.memory[:] = arrays["memory"]
        self.model.rng.bit_generator.state = metadata["learner_rng"]
        self.model.num_timesteps = int(metadata["steps"])
        self.history = _runs.history_of(arrays, metadata)
        self.model._n_updates = len(self.history) * self.model.n_epochs
        for number, monitor in enumerate(self._monitors):
            monitor.restore(section(arrays, f"monitor{number}/"), self.steps // self.env.num_envs)
        self._sync_observations()

    def _restore_optimizer(self, arrays: Arrays) -> None:
        """Adam has no state before its first step. Making one shows what the state must hold."""
        policy = self.model.policy
        for i, parameter in enumerate(policy.optimizer.param_groups[0]["params"]):
            if section(arrays, f"{i}."):  # else a callback has kept it frozen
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


def _tables(config: TrainConfig, league: League | None, opponents: Opponents) -> list[Table]:
    """A table for each shard, and in it for each pool of the league.

    A user's policy may ask its table for the rules, so then no table mixes two sets of them.
    """
    games, count, shards = config.training_games(), config.ppo.games, config.ppo.shards
    dealt: dict[Hashable, list[Game]] = {}
    for number in range(count):
        game = games[number % len(games)]
        rules: Hashable = tuple(getattr(game.settings, key) for key in config.league.settings)
        if league and not league.objects:
            rules = league.rules_of(game)
        dealt.setdefault((number * shards // count, rules), []).append(game)
    return [
        Table(
            batches_of(own, len(own)),
            league.pool_for(own[0]) if league else opponents,
            config.league.learner_seats,
        )
        for own in dealt.values()
    ]


def _stagger(table: Table) -> None:
    """Play different numbers of random moves, so that the games are out of phase."""
    lengths = table.rng.integers(_STAGGER_STEPS, size=table.num_games)
    for step in range(_STAGGER_STEPS):
        actions = RandomPolicy().act(table.observation(), table.action_mask(), table.rng)
        table.step(actions.reshape(table.rows.shape), active=step < lengths)
        table.reset(where=table.ended)
