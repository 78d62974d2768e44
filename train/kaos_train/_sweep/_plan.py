"""The runs of a sweep. All of them are checked before the first one starts."""

import hashlib
import itertools
import json
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kaos_agents._load import _split, names
from kaos_agents._network import WEIGHTS_FILE
from kaos_env._checks import brief
from kaos_train._config import ConfigSource, TrainConfig, load_config
from kaos_train._yaml import Assignment, Override

MOST_RUNS = 10_000


@dataclass(frozen=True)
class Run:
    varied: dict[str, Any]
    config: TrainConfig
    inputs: dict[str, Path]
    """The weights files that the config's policies stand for, by the path that it gives."""
    name: str
    """Its folder's. Runs that would differ in any way have different names."""


def plan(
    config: ConfigSource,
    seeds: Iterable[int],
    vary: Mapping[str, Iterable[Any]],
    overrides: Iterable[Override],
) -> list[Run]:
    if "seed" in vary:
        raise ValueError("seed cannot be varied as a setting; give the seeds")
    grid = {key: _values(key, values) for key, values in vary.items()}
    seeds = _values("seeds", seeds)
    count = len(seeds) * math.prod(map(len, grid.values()))
    if count > MOST_RUNS:
        raise ValueError(f"the sweep has {count:,} runs; the limit is {MOST_RUNS:,}")
    fixed = ["threads=1", *overrides]
    runs = []
    for values in itertools.product(*grid.values()):
        varied = dict(zip(grid, values, strict=True))
        changes = [Assignment(tuple(k.split(".")), v, f"varied {k}") for k, v in varied.items()]
        variant = load_config(config, [*fixed, *changes])
        inputs = _inputs(variant)
        hashes = [hashlib.sha256(file.read_bytes()).hexdigest() for file in inputs.values()]
        for seed in seeds:
            seeded = load_config(variant, [Assignment(("seed",), seed, "seeds")])
            runs.append(Run(varied, seeded, inputs, _name(seeded, hashes)))
    if len({run.name for run in runs}) < len(runs):
        raise ValueError("two of the runs would be the same; give each seed and each value once")
    return runs


def _values(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise ValueError(f"{name} is {brief(values)}; give a list of values")
    some = itertools.islice(values, MOST_RUNS + 1)
    found = [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in some]
    if not found:
        raise ValueError(f"{name} has no values; give at least one")
    return found


def _inputs(config: TrainConfig) -> dict[str, Path]:
    given = [*config.league.opponents, *filter(None, [config.start_from])]
    paths = {_split(name)[0] for name in given} - set(names(config.game.name))
    files = {
        path: Path(path, WEIGHTS_FILE) if os.path.isdir(path) else Path(path) for path in paths
    }
    return {path: file for path, file in sorted(files.items()) if file.is_file()}


def _name(config: TrainConfig, input_hashes: list[str]) -> str:
    """It does not depend on what else is varied, so a wider sweep finds the earlier runs."""
    essence = config.model_dump(mode="json", exclude={"seed", "checkpoint_seconds"})
    digest = hashlib.sha256(json.dumps([essence, input_hashes]).encode()).hexdigest()
    return f"{digest[:10]}-seed-{config.seed}"
