"""A sweep from start to end: train what is not trained, measure what is not measured, sum up."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import kaos_agents
from kaos_agents._network import WEIGHTS_FILE
from kaos_agents._roster import Bot, roster
from kaos_env import __version__
from kaos_env._files import check_format, write_atomically
from kaos_env._policy import RandomPolicy, policy_name, weights_hash
from kaos_env._registry import bare_name
from kaos_train._config import ConfigSource
from kaos_train._evaluate import UNTRAINED_SEED, Opponent, evaluate, listed, seated
from kaos_train._match import check_games
from kaos_train._report import AnyPath, progress_bar
from kaos_train._run_folder import locked
from kaos_train._sweep import _jobs
from kaos_train._sweep._plan import Run, plan
from kaos_train._sweep._summary import Sweep
from kaos_train._workers import Workers
from kaos_train._yaml import Assignment, Override

GAMES = 1000
SEEDS = (0, 1, 2)
RESULT_FILE = "result.json"
"""In a run's folder. It is written last, so it marks the run as finished."""
RESULT_FORMAT = 1


def sweep(
    config: ConfigSource,
    *,
    seeds: Iterable[int] = SEEDS,
    vary: Mapping[str, Iterable[Any]] | None = None,
    steps: int | None = None,
    out: AnyPath | None = None,
    overrides: Iterable[Override] = (),
    against: Opponent | Sequence[Opponent] | None = None,
    games: int = GAMES,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Sweep:
    """Train a run for each seed and each combination of `vary`, and evaluate it.

    `vary` maps dotted keys of the config to their values. Each run has one thread unless
    `overrides` say otherwise. The runs go to `workers` local processes, by default as many as the
    cores allow, or to the Dask cluster at `scheduler`. Either way their folders and the summary
    end up in `out`, and a later sweep in that folder skips what is finished.
    """
    games, entries = check_games(games), listed(against)
    changes = [overrides] if isinstance(overrides, str) else list(overrides)
    changes += [] if steps is None else [Assignment(("steps",), steps, "steps")]
    runs = plan(config, seeds, vary or {}, changes)
    opponents = _opponents(runs, entries)
    folder = Path(out or Path("runs", f"{bare_name(runs[0].config.game.name)}-sweep")).absolute()
    pool = Workers(workers, scheduler, max(run.config.threads for run in runs))
    with pool, locked(folder):
        results = {run.name: _read_result(folder / run.name) for run in runs}
        untrained = [run for run in runs if not results[run.name]]
        results |= _train(untrained, folder, pool, progress)
        results |= _measure(runs, results, opponents, games, folder, pool, progress)
        summary = Sweep(runs, results, folder, skipped=len(runs) - len(untrained))
        summary.save_json(folder / "sweep.json")
        summary.save_records(folder / "sweep.csv")
        summary.save_picture(folder / "sweep.png")
    return summary


def _opponents(runs: Sequence[Run], entries: Sequence[Opponent]) -> dict[str, list[Any]]:
    """For each run. They play a few steps now, so that a fault in one costs no training."""
    by_game: dict[str, list[Any]] = {}
    for game in (run.config.game for run in runs):
        if repr(game) not in by_game:
            given = entries or roster(game.name).yardsticks
            tables = by_game[repr(game)] = [seated(e, game.name, game.settings) for e in given]
            short: dict[str, Any] = game.settings | {"max_cycles": 20}
            evaluate("random", game.name, against=tables, games=2, **short)
    return {run.name: by_game[repr(run.config.game)] for run in runs}


def _train(runs: Sequence[Run], folder: Path, pool: Workers, progress: bool) -> dict[str, Any]:
    jobs = [
        partial(_jobs.train_in, run.config.to_mapping(), folder / run.name)
        if pool.share_our_disk
        else partial(_jobs.train_elsewhere, run.config.to_mapping(), inputs)
        for run, inputs in zip(runs, _input_bytes(runs, pool), strict=True)
    ]
    results = {}
    with progress_bar("Training", len(jobs), progress) as advance:
        for index, (failure, files) in pool.run(jobs, need_a_process=True):
            home = folder / runs[index].name
            for name, data in files.items():
                (home / name).parent.mkdir(parents=True, exist_ok=True)
                write_atomically(home / name, data)
            results[home.name] = _write_result(home, {"failure": failure, "scores": []})
            advance(1)
    return results


def _input_bytes(runs: Sequence[Run], pool: Workers) -> list[dict[str, bytes]]:
    files = set() if pool.share_our_disk else {f for run in runs for f in run.inputs.values()}
    read = {file: file.read_bytes() for file in files}
    return [{path: read[file] for path, file in run.inputs.items() if file in read} for run in runs]


def _measure(
    runs: Sequence[Run],
    results: Mapping[str, Any],
    opponents: Mapping[str, list[Any]],
    games: int,
    folder: Path,
    pool: Workers,
    progress: bool,
) -> dict[str, Any]:
    jobs, pending = [], []
    for run in (run for run in runs if not results[run.name]["failure"]):
        game, against = run.config.game, opponents[run.name]
        network: Any = kaos_agents.load(folder / run.name, game.name, **game.settings)
        network.name = run.name
        question = _question([network, *against], games)
        if question is None or question != results[run.name].get("question"):
            seed = UNTRAINED_SEED + run.config.seed  # so that the intervals hold the deals' luck
            arguments = network, game.name, against, games, seed, game.settings
            jobs.append(partial(_jobs.measure, *arguments))
            pending.append((run.name, {"failure": None, "question": question}))
    measured = {}
    with progress_bar("Evaluating", len(jobs), progress) as advance:
        for index, scores in pool.run(jobs):
            name, result = pending[index]
            measured[name] = _write_result(folder / name, result | {"scores": scores})
            advance(1)
    return measured


def _question(policies: Sequence[Any], games: int) -> list[Any] | None:
    """What scores depend on. None if a user's code plays, since that may have changed."""
    if not all(isinstance(p, Bot | RandomPolicy) or weights_hash(p) for p in policies):
        return None
    return [__version__, games, *([policy_name(p), weights_hash(p)] for p in policies)]


def _write_result(home: Path, result: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps({"format": RESULT_FORMAT, **result}, indent=2)
    write_atomically(home / RESULT_FILE, f"{text}\n".encode())
    return result


def _read_result(home: Path) -> dict[str, Any] | None:
    """None unless the run is finished. Without its result, it goes on from its checkpoint."""
    try:
        result = dict(json.loads((home / RESULT_FILE).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError, RecursionError):
        return None
    check_format(home / RESULT_FILE, "sweep result", result.get("format"), RESULT_FORMAT)
    whole = {"failure", "scores"} <= result.keys()
    return result if whole and (result["failure"] or (home / WEIGHTS_FILE).is_file()) else None
