"""The runs of a sweep. All of them are checked before the first one starts."""

import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kaos_agents._core import OWN, WEIGHTS_FILE, names, split_name
from kaos_env._base import brief, checksum, user_path
from kaos_env._core import Batch
from kaos_train import _config
from kaos_train._config import Assignment, ConfigSource, Document, Setup, TrainConfig
from kaos_train._eval import play_match
from kaos_train._reports import warn_of_mixed_runs
from kaos_train._runs import League, Networks, starting_network

MAX_RUNS = 10_000


@dataclass(frozen=True)
class Run:
    varied: dict[str, Any]
    config: TrainConfig
    networks: Networks
    """The weights that the config names, as they were when the sweep began."""
    setup: Setup
    """The game in which it is measured."""
    inputs: list[str]
    """The hashes of the weights files that the config names."""
    name: str
    """Its folder's. Runs that would differ in any way have different names."""


def plan(
    config: ConfigSource,
    seeds: Iterable[int],
    vary: Mapping[str, Iterable[Any]],
    overrides: Sequence[Assignment],
    one_at_a_time: bool = False,
) -> list[Run]:
    if "seed" in vary:
        raise ValueError("seed cannot be varied as a setting; give the seeds")
    grid = {key: _values(key, values) for key, values in vary.items()}
    seeds = _values("seeds", seeds)
    sizes = [len(values) for values in grid.values()]
    count = len(seeds) * (1 + sum(sizes) - len(sizes) if one_at_a_time else math.prod(sizes))
    if count > MAX_RUNS:
        raise ValueError(f"the sweep has {count:,} runs; the limit is {MAX_RUNS:,}")
    one_thread = Assignment(("threads",), 1, "the sweep", is_default=True)
    first_seed = Assignment(("seed",), seeds[0], "seeds")
    runs, idle = [], []
    for varied in _combinations(grid, one_at_a_time):
        changes = [
            Assignment(tuple(k.split(".")), v, f"varied {k}", "--vary") for k, v in varied.items()
        ]
        document = _config.config_document(config, [one_thread, *overrides, *changes, first_seed])
        variant = _config.checked_config(document)
        variant.check_new_run()
        variant.check_league_names()
        idle.append(_config.idle_overrides(document, variant))
        networks, setup = _checked_networks(variant), _setup(variant, document)
        hashes = [hashlib.sha256(file.read_bytes()).hexdigest() for file in _inputs(variant)]
        for seed in seeds:
            seeded = _config.load_config(variant, [Assignment(("seed",), seed, "seeds")])
            runs.append(Run(varied, seeded, networks, setup, hashes, _name(seeded, hashes)))
    if always_idle := set(idle[0]).intersection(*idle):
        raise ValueError(min(always_idle))
    if len({run.name for run in runs}) < len(runs):
        raise ValueError("two of the runs would be the same; give each seed and each value once")
    return runs


def _combinations(grid: Mapping[str, list[Any]], one_at_a_time: bool) -> list[dict[str, Any]]:
    if not one_at_a_time:
        return [dict(zip(grid, each, strict=True)) for each in itertools.product(*grid.values())]
    first = {key: values[0] for key, values in grid.items()}
    return [first, *(first | {key: v} for key, values in grid.items() for v in values[1:])]


def _values(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise ValueError(f"{name} is {brief(values)}; give a list of values")
    some = itertools.islice(values, MAX_RUNS + 1)
    found = [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in some]
    if not found:
        raise ValueError(f"{name} has no values; give at least one")
    return found


def _checked_networks(config: TrainConfig) -> Networks:
    """Load all that training will load, and make sure that it can be seated and can play."""
    if config.network.kind == OWN:
        raise ValueError("network.kind is own, but a sweep trains only our kinds of network")
    league, games = League(config), config.training_games()
    for game, turns in Counter(games).items():
        Batch(game, max(config.ppo.games * turns // len(games), 1))
        one_step = game.with_settings({"max_cycles": 1})
        for policy in league.pool_for(game).policies:
            play_match(policy, policy, one_step, 1, 0)
    warn_of_mixed_runs(league.unshipped.values(), config.game)
    if (name := config.start_from) is None:
        return league.networks
    return {name: starting_network(config, name), **league.networks}


def _setup(config: TrainConfig, document: Document) -> Setup:
    game = config.game.with_settings({"max_cycles": None})  # which was for training
    changes = {key: document.assignment_of(("game", key)) for key in game.dump_settings()}
    return Setup(game, {key: new.origin for key, new in changes.items() if new}).for_measuring()


def _inputs(config: TrainConfig) -> list[Path]:
    given = [*config.league.opponents, *filter(None, [config.start_from])]
    paths = map(user_path, sorted({split_name(n)[0] for n in given} - set(names(config.game.name))))
    files = (path / WEIGHTS_FILE if path.is_dir() else path for path in paths)
    return [file for file in files if file.is_file()]


def recipe(config: TrainConfig) -> dict[str, Any]:
    """The keys that decide what a run trains, in one form however they were given."""
    values = config.to_mapping()
    del values["checkpoint_seconds"], values["fine_tune"]
    values["ppo"]["schedule_steps"] = config.ppo.schedule_steps or config.steps
    if not config.league.settings:  # else the league's cap differs from game to game
        values["game"]["max_cycles"] = config.training_cap(config.game)
        del values["league"]["max_cycles"]
    # The order of the opponents and of the settings decides which game gets which.
    return values | {"order": [*config.league.opponents, *config.league.settings]}


def name_ending(inputs: list[str], seed: int) -> str:
    """The end of a run's folder name, which is the only record of the files that it began with."""
    return f"-{checksum({'inputs': inputs})[:10]}" * bool(inputs) + f"-seed-{seed}"


def _name(config: TrainConfig, inputs: list[str]) -> str:
    return checksum(recipe(config) | {"seed": None})[:10] + name_ending(inputs, config.seed)
