"""The `sweep` function, which trains, evaluates and summarises a set of runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from kaos_agents._core import (
    WEIGHTS_FILE,
    ModuleFactory,
    read_network,
    require_libraries,
    roster_of,
)
from kaos_env._base import AnyPath, user_path, write_atomically
from kaos_env._core import Game, bare_name
from kaos_env._play import RandomPolicy, RewardFunction, flatten_policies
from kaos_train._config import ConfigSource, Override, as_assignments, option_assignments
from kaos_train._eval import Opponent, as_list, check_games, load_opponent, play_match
from kaos_train._parallel import Job, Workers, cores, stop_signals
from kaos_train._reports import check_output, progress_bar, warn_if_rules_differ
from kaos_train._runs import (
    CHECKPOINT_FILE,
    UserCode,
    as_outputs,
    locked_folder,
    warn_if_file_locked,
)

from .jobs import TrainingResult, train_locally, train_remotely
from .measures import WIN_RATES, RunEvaluator, checked_measures
from .planning import Run, plan
from .results import match_existing_folders, read_curve, stored_result, write_result
from .summary import Sweep

GAMES = 1000
SEEDS = (0, 1, 2)
_TRIAL_STEPS = 20
"""The length of the short games that check each evaluation opponent before training."""


def sweep(
    config: ConfigSource,
    *,
    seeds: Iterable[int] = SEEDS,
    vary: Mapping[str, Iterable[Any]] | None = None,
    one_at_a_time: bool = False,
    steps: int | None = None,
    out: AnyPath | None = None,
    overrides: Iterable[Override] = (),
    network: ModuleFactory | None = None,
    loss: Callable[[Any], Any] | None = None,
    reward: RewardFunction | None = None,
    logger: Any = None,
    against: Opponent | Sequence[Opponent] | None = None,
    games: int = GAMES,
    measures: str | Iterable[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Sweep:
    """Train and evaluate a run for each seed and each combination of config values.

    All configs and opponents are checked before the first run starts. The runs are evaluated on
    deals that training never uses. A second sweep in the same folder skips the finished runs and
    resumes the unfinished ones.

    Args:
        config: The base training config: a preset's name, the path of a YAML file, or a mapping.
        seeds: The training seeds. Each combination is trained once with each seed.
        vary: A mapping from dotted config keys to the values to try, such as
            `{"ppo.epochs": [1, 2]}`. Several keys form a grid. If None, only the seed varies.
        one_at_a_time: If True, vary each key separately instead of forming a grid. The other keys
            keep their first values.
        steps: The number of decisions that each run trains on. If None, the config's value is
            used.
        out: The folder for the run folders and for `sweep.json`, `sweep.csv` and `sweep.png`. The
            default is `runs/GAME-sweep`.
        overrides: Config overrides for all runs, as `"KEY=VALUE"` strings. Each run uses one thread
            unless you override `threads`.
        network: A custom torch module to train in every run, as in `train`.
        loss: A function whose result is added to PPO's loss, as in `train`.
        reward: A function that replaces the game's rewards in training, as in `train`. If you
            change `network`, `loss` or `reward`, a second sweep trains new runs.
        logger: Further outputs for each run's metrics. It is a format or a function of the run
            folder, as in `train`, or a list of these.
        against: The opponents in the evaluation, as in `evaluate`. If None, the game's baseline
            bots are used.
        games: The number of evaluation games for each run and opponent. The `dump` and `clock`
            measures use this number too.
        measures: An extra test for each trained run, or a list of such tests. `"suite"` and
            `"quick_suite"` run the benchmark suite. In Super Kaos, `"dump"` runs the timing test of
            `dump_report`, and `"clock"` runs its clock test.
        workers: The number of local worker processes. If None, it is chosen from the available
            cores.
        scheduler: The address of a Dask scheduler. If given, the work runs on that cluster instead
            of in local processes, with the same result. It cannot be combined with `workers`.
        progress: Whether to show a progress bar on standard error, if that is a terminal.

    Returns:
        A `Sweep` with each run's results and their means across the seeds. A run whose loss or
        weights became NaN or infinite is listed in `failures` and left out of the means.

    Raises:
        ValueError: If a config, opponent, measure or output path is invalid, or if the sweep has
            more than 10,000 runs.
    """
    if scheduler is None:
        require_libraries()
    games, entries = check_games(games), as_list(against)
    changes = [*as_assignments(overrides), *option_assignments(steps=steps)]
    code = UserCode(network, loss, reward, logger)
    if not all(isinstance(output, str) or callable(output) for output in as_outputs(logger)):
        raise ValueError(
            "the runs of a sweep cannot share one logger; give a function f(folder) that creates "
            "a logger for each run"
        )
    runs = plan(config, seeds, vary or {}, changes, one_at_a_time, code)
    measures = checked_measures(measures, [run.eval_setup.game for run in runs], games)
    default_out = Path("runs", f"{bare_name(runs[0].config.game.name)}-sweep")
    folder = user_path(out or default_out).absolute()
    runs = match_existing_folders(runs, folder)
    opponents = _load_opponents(runs, entries)
    threads = (max(run.config.threads or cores(), run.config.torch_threads) for run in runs)
    pool = Workers(workers, scheduler, max(threads))
    with stop_signals("stopping after the runs have written their checkpoints", defer=False), pool:
        pool.check([code, *opponents.values()], len(runs))
        paths = [check_output(folder / f"sweep.{suffix}") for suffix in ("json", "csv", "png")]
        with locked_folder(folder):
            results: dict[str, Any] = {r.name: stored_result(r, folder / r.name) for r in runs}
            untrained = [run for run in runs if not results[run.name]]
            results |= _train(untrained, code, folder, pool, progress)
            finished = [run for run in runs if not results[run.name]["failure"]]
            trained = {run.name: read_network(folder / run.name, network) for run in finished}
            evaluators = {
                r.name: RunEvaluator(trained[r.name], r, opponents[r.name], games) for r in finished
            }
            _measure(evaluators, measures, results, folder, pool, progress)
            for name in trained:
                stored = results[name].get("measures", {})
                outputs = {measure: stored[measure]["answer"] for measure in measures}
                results[name] |= {"measures": outputs, "curve": read_curve(folder / name)}
            fingerprints = {name: policy.fingerprint() for name, policy in trained.items()}
            summary = Sweep(runs, results, fingerprints, folder, len(runs) - len(untrained))
            savers = summary.save_json, summary.save_records, summary.save_picture
            for save, path in zip(savers, paths, strict=True):
                with warn_if_file_locked():
                    save(path)
    return summary


def _load_opponents(runs: Sequence[Run], entries: Sequence[Opponent]) -> dict[str, list[Any]]:
    """Return each run's evaluation opponents, by the run's name.

    Each opponent plays a few steps here, so that a faulty opponent fails before any training.
    """
    by_game: dict[Game, list[Any]] = {}
    for run in runs:
        if run.config.game not in by_game:
            specs = entries or roster_of(run.eval_setup.game.name).baselines
            loaded = by_game[run.config.game] = [
                load_opponent(e, run.eval_setup.game) for e in specs
            ]
            warn_if_rules_differ(flatten_policies(loaded), run.config.game)
            short_game = run.eval_setup.game.with_settings({"max_cycles": _TRIAL_STEPS})
            for opponent in loaded:
                play_match(RandomPolicy(), opponent, short_game, 2, 0)
    return {run.name: by_game[run.config.game] for run in runs}


def _train(
    runs: Sequence[Run], code: UserCode, folder: Path, pool: Workers, progress: bool
) -> dict[str, Any]:
    """Train the runs to their end, write their result files, and return the results by name."""
    results = {}

    def job(run: Run) -> Job[TrainingResult]:
        config, checkpoint = run.config.to_mapping(), folder / run.name / CHECKPOINT_FILE
        if pool.are_local:
            return partial(train_locally, config, run.networks, code, folder / run.name)
        saved = checkpoint.read_bytes() if checkpoint.exists() else b""
        return partial(train_remotely, config, run.networks, code, saved)

    def on_result(index: int, outcome: TrainingResult) -> Job[TrainingResult] | None:
        """Store a job's files. Return the run's next job, or None if the run is finished."""
        run_dir = folder / runs[index].name
        for name, data in outcome.files.items():
            (run_dir / name).parent.mkdir(parents=True, exist_ok=True)
            is_essential = name in (CHECKPOINT_FILE, WEIGHTS_FILE)
            with nullcontext() if is_essential else warn_if_file_locked():
                write_atomically(run_dir / name, data)
        if not outcome.is_finished:
            return job(runs[index])
        results[run_dir.name] = write_result(run_dir, {"failure": outcome.failure, "scores": []})
        advance(1)
        return None

    def last_saved(index: int) -> int:
        checkpoint = folder / runs[index].name / CHECKPOINT_FILE
        return checkpoint.stat().st_mtime_ns if checkpoint.exists() else 0

    with progress_bar("Training", len(runs), progress) as advance:
        pool.run([job(run) for run in runs], on_result, last_saved=last_saved)
    return results


def _measure(
    evaluators: Mapping[str, RunEvaluator],
    measures: Sequence[str],
    results: dict[str, Any],
    folder: Path,
    pool: Workers,
    progress: bool,
) -> None:
    """Compute each run's win rates and extra `measures`. Update `results` and the result files.

    A stored output is reused if its cache key is unchanged. The result file stores the cache key as
    "question". It stores the win rates as "scores", and an extra measure's output as "answer".
    """
    pending = []
    for name, evaluator in evaluators.items():
        for measure in WIN_RATES, *measures:
            result, key = results[name], evaluator.cache_key(measure)
            stored = result if measure == WIN_RATES else result.get("measures", {}).get(measure, {})
            if key is None or key != stored.get("question"):
                pending.append((name, measure, key))

    def on_result(index: int, output: Any) -> None:
        name, measure, key = pending[index]
        if measure == WIN_RATES:
            update = {"question": key, "scores": output}
        else:
            others = results[name].get("measures", {})
            update = {"measures": others | {measure: {"question": key, "answer": output}}}
        results[name] = write_result(folder / name, results[name] | update)
        advance(1)

    with progress_bar("Evaluating", len(pending), progress) as advance:
        pool.run(
            [partial(evaluators[name].measure, measure) for name, measure, _ in pending], on_result
        )
