"""`Trainer`: the model, games and league of a run, advanced one rollout at a time."""

import math
import time
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from kaos_agents._core import BaseNetwork, NotFinite, grown_weights
from kaos_env._base import Arrays, arrays_with_prefix
from kaos_env._core import Game, is_reward_weight
from kaos_env._play import Opponents, RandomPolicy, Table
from kaos_train import _runs
from kaos_train._config import TrainConfig, schedule_value
from kaos_train._runs import GameMonitor, League, Networks, UserCode
from kaos_train._vec_env import TableVecEnv, split_into_batches

from .hardware import checked_device, usable_threads
from .loss import METRICS
from .policy import ActorCriticPolicy, to_stored_array
from .ppo import EXTRA_LOSS, FastMaskablePPO
from .shards import ShardedVecEnv
from .soap import Soap

_STAGGER_STEPS = 32
"""Each of a run's first games begins with 0 to `_STAGGER_STEPS - 1` random moves."""
_LOGGED_METRICS = *METRICS, "explained_variance", "learning_rate"
_OPTIMIZERS = {"adam": torch.optim.Adam, "soap": Soap}


class Trainer:
    """Everything that changes during training: the model, the games, the league and the metrics.

    Call `start` or `restore` once, and then call `advance` for each rollout. The games are in
    `tables`. A `Table` steps a set of games, and plays the opponents' seats in them.

    Args:
        config: The run's config.
        opponents: Opponents that replace the config's league, or None to use the league.
        stock: Whether to use sb3-contrib's MaskablePPO instead of `FastMaskablePPO`.
        networks: Policies that are already loaded, by the names that the config uses for them.
        shards: The number of groups into which the games are split. It is above 1 only for a
            checkpoint from kaos-env 0.2, which stores each group as separate tables.
        code: The user's module, loss function and reward function, if there are any.
    """

    def __init__(
        self,
        config: TrainConfig,
        opponents: Opponents = None,
        stock: bool = False,
        networks: Networks | None = None,
        code: UserCode | None = None,
        shards: int = 1,
    ) -> None:
        self.config, self._networks = config, networks or {}
        self.code, threads = code or UserCode(), usable_threads(config)
        self.league = League(config, networks) if opponents is None else None
        # `describe_opponents` plays trial games, in which an opponent may use the global random
        # generators. It must therefore run before the model seeds those generators.
        self.opponents_record = _runs.describe_opponents(self.league or opponents, config)
        """The description of the opponents that is stored in `opponents.json`."""
        self.tables = _make_tables(config, self.league, opponents, threads, shards)
        self._shards = shards
        for table in self.tables:
            table.reward_function = self.code.reward
        self._named_tables = {f"table{n or ''}": table for n, table in enumerate(self.tables)}
        """The tables by their names in a checkpoint: `table`, `table1`, `table2` and so on."""
        groups = self.league.groups if self.league else ()
        self._monitors = [GameMonitor(table, groups) for table in self.tables]
        envs = [TableVecEnv(table) for table in self.tables]
        for env, monitor in zip(envs, self._monitors, strict=True):
            env.on_step = monitor.step
        self.env = ShardedVecEnv(envs) if envs[1:] else envs[0]
        fast = partial(FastMaskablePPO, extra_loss=self.code.loss, trials=config.ppo.trials)
        algorithm: Any = MaskablePPO if stock else fast
        self.model: Any = algorithm(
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
                "make": self.code.network,
                "optimizer_class": _OPTIMIZERS[config.ppo.optimizer],
            },
            seed=config.seed,
            device=checked_device(config.device),
        )
        self.model.set_logger(Logger(None, []))
        self.model.focus, self.model.threads = config.ppo.focus, threads
        if self.code.network is None and not config.network.memory:
            self.model.loss_sample = config.ppo.loss_sample
        self.history: list[dict[str, float]] = []
        """The metrics of each rollout so far."""
        self._scheduled_values: dict[str, Any] = {}
        """The last scheduled value of each model attribute, to detect changes by callbacks."""

    @property
    def steps(self) -> int:
        """The number of learner decisions so far."""
        return int(self.model.num_timesteps)

    def network(self) -> BaseNetwork:
        """Return a frozen copy of the current network, as a policy."""
        frozen: BaseNetwork = self.model.policy.frozen(self.config.game)
        return frozen

    def weights_file(self) -> bytes:
        """Return the contents of the run's weights file.

        The file stores the current value of each scheduled reward weight, because fine-tuning and
        `search` need the rewards that the critic has learned to predict.
        """
        rewards = {k: v for k, v in self._current_shaping().items() if is_reward_weight(k)}
        network: BaseNetwork = self.model.policy.frozen(self.config.game.with_settings(rewards))
        return network.to_bytes(steps=self.steps, seed=self.config.seed)

    @property
    def _schedule_progress(self) -> float:
        """The fraction of the schedules that has passed, from 0 to 1."""
        return min(self.steps / (self.config.ppo.schedule_steps or self.config.steps), 1.0)

    def _current_shaping(self) -> dict[str, float]:
        """Return the current value of each setting in `ppo.shaping`."""
        schedules, progress = self.config.ppo.shaping, self._schedule_progress
        return {key: schedule_value(schedule, progress) for key, schedule in schedules.items()}

    def start(self) -> None:
        """Begin a new run: load any `start_from` weights, fill the league and start the games."""
        if (name := self.config.start_from) is not None:
            initial = self._networks.get(name) or _runs.starting_network(self.config, name)
            config, arrays = self.config, initial.arrays
            if (initial.config, initial.game) != (config.network, config.game.name):
                arrays = grown_weights(initial, config.network, config.game, self.network().arrays)
            self.model.policy.load_weights(config.game, arrays)
        if self.league:
            self.league.refresh(self.network(), 0, 0)
        self._apply_schedules()
        self.env.reset()
        for table in self.tables:
            _stagger(table)
        self._sync_observations()
        self._check_custom_module()  # fail before the run folder is created

    def _check_custom_module(self) -> None:
        """Raise `ValueError` if a user-supplied module cannot be rebuilt from its weights."""
        if self.model.policy.module_factory:
            self.model.policy.check_reloadable(self.config.game, self.model._last_obs[:16])

    def _sync_observations(self) -> None:
        """Give SB3 the current observations, so that it does not reset the games."""
        self.model._last_obs = np.concatenate([table.observation() for table in self.tables])
        # Zeros are safe, because GAE never reads `episode_starts` for a rollout's first step.
        self.model._last_episode_starts = np.zeros(self.env.num_envs, np.bool_)
        self.model._setup_learn(self.config.total_steps - self.steps, reset_num_timesteps=False)

    def _apply_schedules(self) -> dict[str, float]:
        """Set every scheduled value for the current step, and return the reward shaping settings.

        The schedules cover the learning rate, the entropy and exploration weights, the opponents'
        shares and the reward shaping. A model attribute that a callback has changed is left alone.
        """
        ppo, model, progress = self.config.ppo, self.model, self._schedule_progress
        schedules = ppo.learning_rate, ppo.entropy, ppo.exploration
        rate, entropy, exploration = (schedule_value(schedule, progress) for schedule in schedules)
        values = {
            "lr_schedule": ConstantSchedule(rate),
            "ent_coef": entropy,
            "exploration": exploration,
        }
        for name, value in values.items():
            if (
                name not in self._scheduled_values
                or getattr(model, name) is self._scheduled_values[name]
            ):
                setattr(model, name, value)
                self._scheduled_values[name] = value
        model._update_current_progress_remaining(self.steps, self.config.total_steps)
        if self.league:
            self.league.schedule(progress)
        if shaping := self._current_shaping():
            shaped_game = self.config.game.with_settings(shaping)
            for batch in (batch for table in self.tables for batch in table.batches):
                batch.set_reward_weights(shaped_game)
        return shaping

    def advance(self, callback: BaseCallback | None = None) -> dict[str, float]:
        """Collect one rollout, update the network and the league, and return the metrics.

        Raises `NotFinite` if the loss or the weights become NaN or infinite.
        """
        model, steps_before, started = self.model, self.steps, time.perf_counter()
        shaping = self._apply_schedules()
        if self.code.network is not None or self.code.loss is not None:  # these may use dropout
            torch.manual_seed(
                np.random.default_rng([self.config.seed, steps_before]).integers(2**63)
            )
        if callback is None:
            (callback := CallbackList([])).init_callback(model)
        model.collect_rollouts(self.env, callback, model.rollout_buffer, model.n_steps)
        model.train()
        logged = model.logger.name_to_value
        if not math.isfinite(logged["train/loss"]):
            raise NotFinite(f"the loss became {logged['train/loss']}")
        if not steps_before:
            self._check_custom_module()
        if self.league and self.league.has_self_play:
            self.league.refresh(self.network(), steps_before, self.steps)
        seconds = (
            time.perf_counter() - started + (self.history[-1]["seconds"] if steps_before else 0)
        )
        game_metrics = _runs.game_metrics(
            self._monitors, sum(row["games/ended"] for row in self.history)
        )
        metrics = {"steps": self.steps, "seconds": seconds, **game_metrics}
        names = [*_LOGGED_METRICS, *[EXTRA_LOSS] * (self.code.loss is not None)]
        metrics |= {f"train/{name}": float(logged[f"train/{name}"]) for name in names}
        for name, value in {"entropy_weight": model.ent_coef, **shaping}.items():
            metrics[f"train/{name}"] = float(value)
        # Keep the key order of the earlier rollouts, which may come from an older release.
        self.history.append(self.history[-1] | metrics if self.history else metrics)
        self._record_time()
        return self.history[-1]

    def _record_time(self) -> None:
        """Log the `time/` metrics, as SB3's `dump_logs` does.

        `dump_logs` itself is not used, because its `rollout/` means are biased towards short games.
        """
        model, record = self.model, self.model.logger.record
        seconds = max(time.time_ns() - model.start_time, 1) / 1e9
        record("time/fps", int((self.steps - model._num_timesteps_at_start) / seconds))
        record("time/iterations", len(self.history), exclude="tensorboard")
        record("time/time_elapsed", int(seconds), exclude="tensorboard")
        record("time/total_timesteps", self.steps, exclude="tensorboard")

    def state(self) -> tuple[Arrays, dict[str, Any]]:
        """Return the arrays and JSON metadata that `restore` needs. Call it between rollouts."""
        states = self.model.policy.optimizer.state_dict()["state"]
        weights, entries = _runs.pack_networks(self.league.networks if self.league else {})
        sections = {
            "network": self.network().arrays,
            "optimizer": {
                f"{i}.{key}": to_stored_array(key, t)
                for i in states
                for key, t in states[i].items()
            },
            "league": self.league.state_dict() if self.league else {},
            "opponents": weights,
            **{name: table.state_dict() for name, table in self._named_tables.items()},
            **{f"monitor{n}": monitor.state_dict() for n, monitor in enumerate(self._monitors)},
        }
        arrays = {f"{s}/{key}": a for s, part in sections.items() for key, a in part.items()}
        arrays["history"] = np.array([list(row.values()) for row in self.history], np.float64)
        if self.model.recurrent_state.size:
            arrays["memory"] = self.model.recurrent_state
        return arrays, {
            "steps": self.steps,
            "metrics": list(self.history[0]) if self.history else [],
            "opponents": self.opponents_record,
            "league_networks": entries,
            "shards": self._shards,
            "code": self.code.record(),
            "learner_rng": self.model.rng.bit_generator.state,
            **{f"{name}_rng": t.rng.bit_generator.state for name, t in self._named_tables.items()},
        }

    def restore(self, arrays: Arrays, metadata: Mapping[str, Any]) -> None:
        """Resume from the arrays and metadata that `state` returned."""
        self.model.policy.load_weights(self.config.game, arrays_with_prefix(arrays, "network/"))
        self._restore_optimizer(arrays_with_prefix(arrays, "optimizer/"))
        if self.league:
            self.league.load_state_dict(arrays_with_prefix(arrays, "league/"), self.network())
        for name, table in self._named_tables.items():
            table.load_state_dict(arrays_with_prefix(arrays, f"{name}/"))
            table.rng.bit_generator.state = metadata[f"{name}_rng"]
        if self.model.recurrent_state.size:
            self.model.recurrent_state[:] = arrays["memory"]
        self.model.rng.bit_generator.state = metadata["learner_rng"]
        self.model.num_timesteps = int(metadata["steps"])
        self.history = _runs.read_history(arrays, metadata)
        self.model._n_updates = len(self.history) * self.model.n_epochs
        for index, monitor in enumerate(self._monitors):
            monitor.restore(
                arrays_with_prefix(arrays, f"monitor{index}/"), self.steps // self.env.num_envs
            )
        self._sync_observations()

    def _restore_optimizer(self, arrays: Arrays) -> None:
        """Load the optimiser's state from a checkpoint.

        Adam has no state tensors before its first update. This method therefore runs one update
        with zero gradients, and then copies the stored arrays into the new tensors.
        """
        policy = self.model.policy
        for i, parameter in enumerate(policy.optimizer.param_groups[0]["params"]):
            # A parameter that was always frozen has no state.
            if arrays_with_prefix(arrays, f"{i}."):
                parameter.grad = torch.zeros_like(parameter)
        policy.optimizer.step()  # zero gradients leave the weights unchanged
        for i, state in policy.optimizer.state_dict()["state"].items():
            for key, tensor in state.items():
                if arrays[f"{i}.{key}"].shape != tensor.shape:
                    raise ValueError("the optimiser's state does not fit the network")
                tensor.copy_(torch.from_numpy(arrays[f"{i}.{key}"]))


def stored_networks(config: TrainConfig, arrays: Arrays, metadata: Mapping[str, Any]) -> Networks:
    """Return the opponent networks stored in a checkpoint. kaos-env 0.1 did not store any."""
    entries = metadata.get("league_networks", [])
    return _runs.unpack_networks(
        config.game.name, arrays_with_prefix(arrays, "opponents/"), entries
    )


def _make_tables(
    config: TrainConfig, league: League | None, opponents: Opponents, threads: int, num_shards: int
) -> list[Table]:
    """Create the training games, grouped into tables. Each `Table` becomes one shard of the VecEnv.

    Games that need different pools of opponents go to different tables.

    A user-supplied opponent may read the rules from its `Table`. If the run has such an opponent,
    the games are therefore also grouped by the settings that the league varies.
    """
    variants, num_games = config.training_games(), config.ppo.games
    games_by_table: dict[Hashable, list[Game]] = {}
    for index in range(num_games):
        game = variants[index % len(variants)]
        rules_key: Hashable = tuple(getattr(game.settings, key) for key in config.league.varied)
        if league and not league.custom_policies:
            rules_key = league.pool_key(game)
        games_by_table.setdefault((index * num_shards // num_games, rules_key), []).append(game)
    return [
        Table(
            split_into_batches(table_games, len(table_games), threads),
            league.pool_for(table_games[0]) if league else opponents,
            config.league.learner_seats,
        )
        for table_games in games_by_table.values()
    ]


def _stagger(table: Table) -> None:
    """Advance each game by a random number of random moves, so that the games are out of sync."""
    lengths = table.rng.integers(_STAGGER_STEPS, size=table.num_games)
    for step in range(_STAGGER_STEPS):
        actions = RandomPolicy().act(table.observation(), table.action_mask(), table.rng)
        table.step(actions.reshape(table.rows.shape), active=step < lengths)
        table.reset(where=table.ended)
