"""Planning of a sweep's runs. Every run is checked before the first one starts."""

import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kaos_agents._core import WEIGHTS_FILE, names, split_name
from kaos_env._base import checksum, short_repr, user_path
from kaos_env._core import Batch
from kaos_train import _config
from kaos_train._config import Assignment, ConfigSource, Document, Setup, TrainConfig
from kaos_train._eval import play_match
from kaos_train._reports import warn_if_rules_differ
from kaos_train._runs import League, Networks, UserCode, starting_network

MAX_RUNS = 10_000


@dataclass(frozen=True)
class Run:
    """One planned training run of a sweep."""

    varied: dict[str, Any]
    """This run's value of each config key that the sweep varies."""
    config: TrainConfig
    networks: Networks
    """The networks that the config names, loaded once when the sweep starts."""
    eval_setup: Setup
    """The game and settings with which the run is evaluated."""
    weights_hashes: list[str]
    """The hashes of the weights files that the config names as opponents or as `start_from`."""
    name: str
    """The name of the run folder. Runs that would train differently have different names."""


def plan(
    config: ConfigSource,
    seeds: Iterable[int],
    vary: Mapping[str, Iterable[Any]],
    overrides: Sequence[Assignment],
    one_at_a_time: bool = False,
    code: UserCode | None = None,
) -> list[Run]:
    """Return a `Run` for each seed and each combination of the values in `vary`.

    Raises `ValueError` if a config is invalid, if an override affects none of the runs, or if two
    runs would be identical.
    """
    if "seed" in vary:
        raise ValueError("seed cannot be a varied key; list the seeds with --seeds or seeds=")
    grid = {key: _as_value_list(key, values) for key, values in vary.items()}
    seeds = _as_value_list("seeds", seeds)
    sizes = [len(values) for values in grid.values()]
    count = len(seeds) * (1 + sum(sizes) - len(sizes) if one_at_a_time else math.prod(sizes))
    if count > MAX_RUNS:
        raise ValueError(f"the sweep has {count:,} runs; the limit is {MAX_RUNS:,}")
    one_thread = Assignment(("threads",), 1, "the sweep", is_default=True)
    first_seed = Assignment(("seed",), seeds[0], "seeds")
    code = code or UserCode()
    overrides = [*overrides, *code.assignments()]
    runs, no_effect_messages = [], []
    for varied in _combinations(grid, one_at_a_time):
        changes = [
            Assignment(tuple(k.split(".")), v, f"varied {k}", "--vary") for k, v in varied.items()
        ]
        document = _config.config_document(config, [one_thread, *overrides, *changes, first_seed])
        variant = _config.checked_config(document)
        code.check_given(variant)
        variant.check_new_run()
        variant.check_league_names()
        no_effect_messages.append(_config.ineffective_overrides(document, variant))
        networks, setup = _checked_networks(variant), _evaluation_setup(variant, document)
        hashes = [hashlib.sha256(file.read_bytes()).hexdigest() for file in _weights_files(variant)]
        for seed in seeds:
            seeded = _config.load_config(variant, [Assignment(("seed",), seed, "seeds")])
            runs.append(Run(varied, seeded, networks, setup, hashes, _folder_name(seeded, hashes)))
    if never_effective := set(no_effect_messages[0]).intersection(*no_effect_messages):
        raise ValueError(min(never_effective))
    if len({run.name for run in runs}) < len(runs):
        raise ValueError("two of the runs would be the same; give each seed and each value once")
    return runs


def _combinations(grid: Mapping[str, list[Any]], one_at_a_time: bool) -> list[dict[str, Any]]:
    """Return the combinations of values to train. By default, these are all the combinations.

    With `one_at_a_time`, the baseline has each key's first value. Every other combination differs
    from the baseline in exactly one key.
    """
    if not one_at_a_time:
        return [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
    first = {key: values[0] for key, values in grid.items()}
    return [first, *(first | {key: v} for key, values in grid.items() for v in values[1:])]


def _as_value_list(name: str, values: Any) -> list[Any]:
    """Return an iterable as a non-empty list, with NumPy values converted to Python values."""
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a list of values; got {short_repr(values)}")
    limited = itertools.islice(values, MAX_RUNS + 1)
    result = [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in limited]
    if not result:
        raise ValueError(f"{name} has no values; give at least one")
    return result


def _checked_networks(config: TrainConfig) -> Networks:
    """Load every network that training will load, and check that each opponent can play."""
    league, games = League(config), config.training_games()
    for game, repeats in Counter(games).items():
        # Making the batch checks that its size is within the memory limit.
        Batch(game, max(config.ppo.games * repeats // len(games), 1))
        one_step = game.with_settings({"max_cycles": 1})
        for policy in league.pool_for(game).policies:
            play_match(policy, policy, one_step, 1, 0)
    warn_if_rules_differ(league.user_networks.values(), config.game)
    if (name := config.start_from) is None:
        return league.networks
    return {name: starting_network(config, name), **league.networks}


def _evaluation_setup(config: TrainConfig, document: Document) -> Setup:
    """Return the game in which a run is evaluated, with the source of each overridden setting."""
    game = config.game.with_settings({"max_cycles": None})  # drop the training step limit
    changes = {key: document.assignment_of(("game", key)) for key in game.dump_settings()}
    return Setup(game, {key: new.origin for key, new in changes.items() if new}).for_evaluation()


def _weights_files(config: TrainConfig) -> list[Path]:
    """Return the weights files that the config names as opponents or as `start_from`."""
    specs = [*config.league.opponents, *filter(None, [config.start_from])]
    paths = map(user_path, sorted({split_name(n)[0] for n in specs} - set(names(config.game.name))))
    files = (path / WEIGHTS_FILE if path.is_dir() else path for path in paths)
    return [file for file in files if file.is_file()]


def canonical_config(config: TrainConfig) -> dict[str, Any]:
    """Return the config values that determine a run's result, in a canonical form for hashing."""
    values = config.to_mapping()
    del values["checkpoint_seconds"], values["fine_tune"]
    values["ppo"]["schedule_steps"] = config.ppo.schedule_steps or config.steps
    if not config.league.settings:  # with league.settings, each game has its own step limit
        values["game"]["max_cycles"] = config.training_step_limit(config.game)
        del values["league"]["max_cycles"]
    # The order of the league's keys decides which opponents and settings each training game gets.
    return values | {"order": [*config.league.opponents, *config.league.settings]}


def folder_name_suffix(weights_hashes: list[str], seed: int) -> str:
    """Return the end of a run folder's name, such as "-seed-0" or "-3fa85f6457-seed-0".

    The hash appears only if the config names weights files. It identifies what those files
    contained when the run started. For the `start_from` file, the run keeps no other such record.
    """
    return f"-{checksum({'inputs': weights_hashes})[:10]}" * bool(weights_hashes) + f"-seed-{seed}"


def _folder_name(config: TrainConfig, weights_hashes: list[str]) -> str:
    return checksum(canonical_config(config) | {"seed": None})[:10] + folder_name_suffix(
        weights_hashes, config.seed
    )
