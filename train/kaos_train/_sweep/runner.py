"""A sweep from start to end: train what is not trained, measure what is not measured, sum up."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from kaos_agents._core import WEIGHTS_FILE, read_network, require, roster_of
from kaos_env._base import AnyPath, user_path, write_atomically
from kaos_env._core import Game, bare_name
from kaos_env._play import RandomPolicy, policies_at
from kaos_train._config import ConfigSource, Override, as_assignments, from_options
from kaos_train._eval import Opponent, as_list, check_games, play_match, seated
from kaos_train._parallel import Job, Workers, stop_signals
from kaos_train._reports import check_output, progress_bar, warn_of_mixed_runs
from kaos_train._runs import CHECKPOINT_FILE, locked_folder, unless_held_open

from .jobs import Trained, train_elsewhere, train_in
from .measures import WIN_RATES, Asked, checked_measures
from .planning import Run, plan
from .results import curve_of, earlier_result, in_their_folders, write_result
from .summary import Sweep

GAMES = 1000
SEEDS = (0, 1, 2)
_TRIAL_STEPS = 20


def sweep(
    config: ConfigSource,
    *,
    seeds: Iterable[int] = SEEDS,
    vary: Mapping[str, Iterable[Any]] | None = None,
    one_at_a_time: bool = False,
    steps: int | None = None,
    out: AnyPath | None = None,
    overrides: Iterable[Override] = (),
    against: Opponent | Sequence[Opponent] | None = None,
    games: int = GAMES,
    measures: str | Iterable[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Sweep:
    """Train and evaluate a run for each seed and each combination of `vary`.

    Args:
        config: A preset's name, a YAML file or a mapping.
        seeds: The runs' seeds.
        vary: The values to try, by dotted key of the config.
        one_at_a_time: Whether to vary each key alone, with the others at their first values.
        steps: Each run's total of learner decisions.
        out: The folder for the runs and the summary. A later sweep there skips finished runs.
        overrides: `KEY=VALUE` texts for all runs. A run has one thread unless these say otherwise.
        against: The opponents in the evaluation, as for `evaluate`.
        games: Games of each run against each opponent.
        measures: What else to measure: `suite` or `quick_suite`, `dump`, and `clock`.
        workers: Local processes, by default as many as the cores allow.
        scheduler: The address of a Dask cluster to work on instead. The result is the same.
        progress: Whether to show a progress bar.
    """
    if scheduler is None:
        require()
    games, entries = check_games(games), as_list(against)
    changes = [*as_assignments(overrides), *from_options(steps=steps)]
    runs = plan(config, seeds, vary or {}, changes, one_at_a_time)
    measures = checked_measures(measures, [run.setup.game for run in runs], games)
    usual = Path("runs", f"{bare_name(runs[0].config.game.name)}-sweep")
    folder = user_path(out or usual).absolute()
    runs = in_their_folders(runs, folder)
    opponents = _opponents(runs, entries)
    pool = Workers(workers, scheduler, max(run.config.threads for run in runs))
    with stop_signals("stopping, once the runs have their checkpoints", defer=False), pool:
        pool.check(list(opponents.values()), len(runs))
        paths = [check_output(folder / f"sweep.{ending}") for ending in ("json", "csv", "png")]
        with locked_folder(folder):
            results: dict[str, Any] = {r.name: earlier_result(r, folder / r.name) for r in runs}
            untrained = [run for run in runs if not results[run.name]]
            results |= _train(untrained, folder, pool, progress)
            finished = [run for run in runs if not results[run.name]["failure"]]
            trained = {run.name: read_network(folder / run.name) for run in finished}
            asked = {r.name: Asked(trained[r.name], r, opponents[r.name], games) for r in finished}
            _measure(asked, measures, results, folder, pool, progress)
            for name in trained:
                stored = results[name].get("measures", {})
                answers = {measure: stored[measure]["answer"] for measure in measures}
                results[name] |= {"measures": answers, "curve": curve_of(folder / name)}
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
    asked: Mapping[str, Asked],
    measures: Sequence[str],
    results: dict[str, Any],
    folder: Path,
    pool: Workers,
    progress: bool,
) -> None:
    """Bring `results` and their files up to date. An answer is kept while its question stays."""
    pending = []
    for name, run in asked.items():
        for measure in WIN_RATES, *measures:
            result, question = results[name], run.question(measure)
            stored = result if measure == WIN_RATES else result.get("measures", {}).get(measure, {})
            if question is None or question != stored.get("question"):
                pending.append((name, measure, question))

    def take(index: int, answer: Any) -> None:
        name, measure, question = pending[index]
        if measure == WIN_RATES:
            new = {"question": question, "scores": answer}
        else:
            others = results[name].get("measures", {})
            new = {"measures": others | {measure: {"question": question, "answer": answer}}}
        results[name] = write_result(folder / name, results[name] | new)
        advance(1)

    with progress_bar("Evaluating", len(pending), progress) as advance:
        pool.run([partial(asked[name].answer, measure) for name, measure, _ in pending], take)
