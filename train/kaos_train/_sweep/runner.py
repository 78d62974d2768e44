"""A sweep from start to end: train what is not trained, measure what is not measured, sum up."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from kaos_agents._core import WEIGHTS_FILE, Bot, read_network, roster_of
from kaos_env._base import AnyPath, checksum, user_path, write_atomically
from kaos_env._core import Game, bare_name
from kaos_env._play import RandomPolicy, policies_at, policy_name, weights_hash
from kaos_train._config import (
    ConfigSource,
    Override,
    Setup,
    as_assignments,
    from_options,
    lasting_settings,
)
from kaos_train._eval import UNTRAINED_SEED, Opponent, as_list, check_games, play_match, seated
from kaos_train._parallel import Job, Workers, stop_signals
from kaos_train._reports import check_output, progress_bar, provenance, warn_of_mixed_runs
from kaos_train._runs import CHECKPOINT_FILE, locked_folder, unless_held_open

from .jobs import Trained, measure, train_elsewhere, train_in
from .planning import Run, plan
from .results import earlier_result, write_result
from .summary import Sweep

GAMES = 1000
SEEDS = (0, 1, 2)
_TRIAL_STEPS = 20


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
    """Train and evaluate a run for each seed and each combination of `vary`.

    Args:
        config: A preset's name, a YAML file or a mapping.
        seeds: The runs' seeds.
        vary: The values to try, by dotted key of the config.
        steps: Each run's total of learner decisions.
        out: The folder for the runs and the summary. A later sweep there skips finished runs.
        overrides: `KEY=VALUE` texts for all runs. A run has one thread unless these say otherwise.
        against: The opponents in the evaluation, as for `evaluate`.
        games: Games of each run against each opponent.
        workers: Local processes, by default as many as the cores allow.
        scheduler: The address of a Dask cluster to work on instead. The result is the same.
        progress: Whether to show a progress bar.
    """
    games, entries = check_games(games), as_list(against)
    runs = plan(config, seeds, vary or {}, [*as_assignments(overrides), *from_options(steps=steps)])
    opponents = _opponents(runs, entries)
    usual = Path("runs", f"{bare_name(runs[0].config.game.name)}-sweep")
    folder = user_path(out or usual).absolute()
    pool = Workers(workers, scheduler, max(run.config.threads for run in runs))
    with stop_signals("stopping, once the runs have their checkpoints", defer=False), pool:
        pool.check(list(opponents.values()), len(runs))
        paths = [check_output(folder / f"sweep.{ending}") for ending in ("json", "csv", "png")]
        with locked_folder(folder):
            results: dict[str, Any] = {r.name: earlier_result(r, folder / r.name) for r in runs}
            untrained = [run for run in runs if not results[run.name]]
            results |= _train(untrained, folder, pool, progress)
            finished = [name for name, result in results.items() if not result["failure"]]
            trained = {name: read_network(folder / name) for name in finished}
            results |= _measure(runs, trained, results, opponents, games, folder, pool, progress)
            fingerprints = {name: network.fingerprint() for name, network in trained.items()}
            summary = Sweep(runs, results, fingerprints, folder, len(runs) - len(untrained))
            savers = summary.save_json, summary.save_records, summary.save_picture
            for save, path in zip(savers, paths, strict=True):
                with unless_held_open():
                    save(path)
    return summary


def _opponents(runs: Sequence[Run], entries: Sequence[Opponent]) -> dict[str, list[Any]]:
    """Each run's opponents. They play a few steps now, so that an error costs no training."""
    by_game: dict[Game, list[Any]] = {}
    for run in runs:
        if run.config.game not in by_game:
            given = entries or roster_of(run.setup.game.name).baselines
            tables = by_game[run.config.game] = [seated(e, run.setup.game) for e in given]
            warn_of_mixed_runs(policies_at(tables), run.config.game)
            short = run.setup.game.with_settings({"max_cycles": _TRIAL_STEPS})
            for table in tables:
                play_match(RandomPolicy(), table, short, 2, 0)
    return {run.name: by_game[run.config.game] for run in runs}


def _train(runs: Sequence[Run], folder: Path, pool: Workers, progress: bool) -> dict[str, Any]:
    results = {}

    def job(run: Run) -> Job[Trained]:
        config, checkpoint = run.config.to_mapping(), folder / run.name / CHECKPOINT_FILE
        if pool.are_local:
            return partial(train_in, config, run.networks, folder / run.name)
        so_far = checkpoint.read_bytes() if checkpoint.exists() else b""
        return partial(train_elsewhere, config, run.networks, so_far)

    def take(index: int, trained: Trained) -> Job[Trained] | None:
        home = folder / runs[index].name
        for name, data in trained.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            is_needed = name in (CHECKPOINT_FILE, WEIGHTS_FILE)
            with nullcontext() if is_needed else unless_held_open():
                write_atomically(home / name, data)
        if not trained.is_finished:
            return job(runs[index])
        results[home.name] = write_result(home, {"failure": trained.failure, "scores": []})
        advance(1)
        return None

    def last_saved(index: int) -> int:
        checkpoint = folder / runs[index].name / CHECKPOINT_FILE
        return checkpoint.stat().st_mtime_ns if checkpoint.exists() else 0

    with progress_bar("Training", len(runs), progress) as advance:
        pool.run([job(run) for run in runs], take, last_saved=last_saved)
    return results


def _measure(
    runs: Sequence[Run],
    trained: Mapping[str, Any],
    results: Mapping[str, Any],
    opponents: Mapping[str, list[Any]],
    games: int,
    folder: Path,
    pool: Workers,
    progress: bool,
) -> dict[str, Any]:
    jobs, pending, measured = [], [], {}
    for run in (run for run in runs if run.name in trained):
        network, against = trained[run.name], opponents[run.name]
        network.name = run.name
        seed = UNTRAINED_SEED + run.config.seed  # so that the intervals hold the deals' luck
        question = _evaluation_key([network, *against], games, run.setup, seed)
        if question is None or question != results[run.name].get("question"):
            jobs.append(partial(measure, network, run.setup, against, games, seed))
            pending.append((run.name, {"failure": None, "question": question}))

    def take(index: int, scores: list[dict[str, Any]]) -> None:
        name, result = pending[index]
        measured[name] = write_result(folder / name, result | {"scores": scores})
        advance(1)

    with progress_bar("Evaluating", len(jobs), progress) as advance:
        pool.run(jobs, take)
    return measured


def _evaluation_key(policies: Sequence[Any], games: int, setup: Setup, seed: int) -> str | None:
    """A hash of all that scores depend on. None if a user's code plays, which may have changed."""
    if not all(isinstance(p, Bot | RandomPolicy) or weights_hash(p) for p in policies):
        return None
    players = [[policy_name(p), weights_hash(p), getattr(p, "greedy", None)] for p in policies]
    settings = lasting_settings(setup.game) | {"max_cycles": setup.game.max_cycles}
    return checksum(
        {**provenance(setup, seed), "settings": settings, "games": games, "players": players}
    )
