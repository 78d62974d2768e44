"""A sweep's result: its runs, and their statistics across the seeds."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import RenderableType

from kaos_env import __version__
from kaos_env._base import View, format_count
from kaos_env._core import game_type
from kaos_env.stored import picklable
from kaos_train import _reports
from kaos_train._eval import answer_notes, fair_share_stats_of_row
from kaos_train._reports import CsvRows, Figure, Report

from .formatting import format_combination, format_value
from .metrics import METRICS, compute_metrics, count_truncated
from .planning import Run

_SCORE_COLUMNS = "against", "games", "wins", "win_rate", "ci_low", "ci_high", "truncated"


@picklable
class Sweep(Report):
    """The result of `sweep`.

    A combination is one choice of value for each varied config key. `sweep(measures=...)` runs
    extra tests, called measures, on each trained run: the benchmark suite, `dump` or `clock`. Each
    measure gives a few numbers, called metrics.

    Confidence intervals are 95% t intervals across the seeds. A few seeds can agree by chance,
    which would make an interval too narrow. Each interval is therefore widened, if necessary, to
    cover the sampling error of the evaluation games. With a single seed, the bounds are NaN.

    Print the result to see its tables. Save it with `save_json`, `save_records` (a CSV file with
    one row per run and opponent) or `save_picture`.

    Attributes:
        rows: A list with one row per combination and opponent. A row has the fields `varied` (the
            combination, as a dict), `against`, `seeds`, `games` (per seed), `win_rate` (the mean
            over the seeds), `ci_low`, `ci_high`, `win_rates` (one per seed), `fair_share`,
            `truncated` (summed over the seeds), `game`, `settings` and `settings_from`.
        figures: The metrics (numbers, not plots), as a list with one row per combination and
            metric. A row has the fields `varied`, `figure` (the metric's name), `seeds`, `mean`,
            `ci_low`, `ci_high` and `by_seed`. Rates are in percent, and gains are in percentage
            points.

            - The suite gives `suite_score` and `suite_worst`, which are `Suite.score` and
              `Suite.worst`.
            - The `dump` measure gives `dump_rate_early`, `dump_rate_late` and `win_gain`, as in
              `DumpReport.timing_test`. It also gives `dump_time` and `dump_fits`. `dump_time` is
              the d for which the rule "dump with d or fewer ticks left" best predicts the policy.
              `dump_fits` is the percentage of decisions that follow that rule. Both come from
              `DumpReport.dump_time`, for the hands that are one picture card short of the bonus.
            - The `clock` measure gives `over_never`, `over_at_once` and `over_best`, as in
              `DumpReport.clock_test`. Each is the policy's win rate minus its win rate when it is
              forced to follow a rule. The three rules are never to dump, to dump at once, and to
              dump at the best fixed time.

        runs: A list with one entry per run. An entry has the fields `folder` (the run folder's
            name), `varied`, `seed`, `steps`, `failure` (an error message, or None), `scores` (one
            row per opponent, as in `evaluate`), `figures` (the run's metrics, by name), `measures`
            (the full output of each extra measure) and `curve` (the learning curve, or None).
        failures: The entries of `runs` whose training failed. `rows` and `figures` leave them out.
        warnings: A list of reasons why the comparison could be misleading.
        folder: The path of the sweep's folder.
        skipped: The number of runs that were not trained because the folder already had a result
            for them.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        results: Mapping[str, Any],
        fingerprints: Mapping[str, str],
        folder: Path,
        skipped: int,
    ) -> None:
        self.folder, self.skipped = folder, skipped
        self.runs = [
            View(
                folder=run.name,
                varied=run.varied,
                seed=run.config.seed,
                steps=run.config.steps,
                failure=results[run.name]["failure"],
                scores=[
                    View(score, **fair_share_stats_of_row(score))
                    for score in results[run.name]["scores"]
                ],
                **_extra_fields(results[run.name]),
            )
            for run in runs
        ]
        self.failures = [run for run in self.runs if run.failure]
        self._keys = list(runs[0].varied)
        # Whether any run's config sets `game.max_cycles`. The name is fixed, as pickles store it.
        self._has_cap = any(run.config.game.settings.max_cycles for run in runs)
        self.rows, self.figures = _win_rate_rows(self.runs), _metric_rows(self.runs)
        self.warnings = [*_same_weights_warnings(runs, fingerprints)]
        for warning in self.warnings:
            warnings.warn(warning, stacklevel=3)
        if any(s.warnings for run in self.runs for s in run.scores):
            self.warnings.append(
                f"{_reports.MIXED_SETTINGS_WARNING} than their opponents; "
                "sweep.json has the details."
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle, adding the attributes and fields that older releases did not store."""
        defaults = {"warnings": [], "_has_cap": False, "figures": []}
        runs = [View(_extra_fields({}), **run) for run in state["runs"]]
        vars(self).update(defaults | state, runs=runs, rows=_win_rate_rows(runs))

    def to_json(self) -> dict[str, Any]:
        """Return a dict with the keys `rows`, `figures`, `runs`, `warnings` and `version`."""
        parts = {key: getattr(self, key) for key in ("rows", "figures", "runs", "warnings")}
        return parts | {"version": __version__}

    def records(self) -> CsvRows:
        """Return the column names and the CSV rows, with one row per run and opponent."""
        names = list(dict.fromkeys(row.figure for row in self.figures))
        provenance = "folder", "weights_sha256", "settings"
        columns = *self._keys, "seed", *_SCORE_COLUMNS, *names, *provenance
        rows = (
            (
                *(v if type(v) in (int, float) else format_value(v) for v in run.varied.values()),
                run.seed,
                *(score[column] for column in _SCORE_COLUMNS),
                *("" if np.isnan(value := run.figures[name]) else value for name in names),
                run.folder,
                score.weights_sha256,
                _reports.settings_text(score),
            )
            for run in self.runs
            for score in run.scores
        )
        return columns, rows

    def table(self) -> RenderableType:
        stat_columns = (
            "seeds",
            "win rate",
            "95% interval",
            "worst",
            "best",
            "fair share",
            "truncated",
        )
        rows = [
            (
                *map(format_value, row.varied.values()),
                row.against,
                len(row.seeds),
                _reports.percent(row.win_rate),
                _reports.percent_range(row.ci_low, row.ci_high),
                _reports.percent(min(row.win_rates)),
                _reports.percent(max(row.win_rates)),
                _reports.percent(row.fair_share),
                f"{row.truncated:,}",
            )
            for row in self.rows
        ]
        notes = [
            "Confidence intervals are across the seeds, and need at least two seeds. "
            "'worst' and 'best' are the lowest and highest win rates among the seeds."
        ]
        if any(row.truncated for row in self.rows):
            notes.append(f"{_reports.TRUNCATION_NOTE} Truncated games are summed over the seeds.")
        notes += self._setting_notes()
        notes.append(f"The runs are in {self.folder}.")
        if self.skipped:
            were = "was" if self.skipped == 1 else "were"
            notes.append(f"{self.skipped} of them {were} reused from an earlier sweep.")
        notes += [
            f"Failed and left out: {format_combination(run.varied)}, seed {run.seed}: {run.failure}"
            for run in self.failures
        ]
        columns = *self._keys, "against", *stat_columns
        win_table = _reports.plain_table(
            self._title(), columns, rows, notes, num_label_columns=len(self._keys) + 1, group_size=3
        )
        return _reports.stack_with_gaps(win_table, *self._metric_tables())

    def _metric_tables(self) -> Iterator[RenderableType]:
        """Yield a table for each metric of the extra measures."""
        for name in dict.fromkeys(row.figure for row in self.figures):
            label, spec, _ = METRICS[name]
            metric_rows = [row for row in self.figures if row.figure == name]
            rows = [
                (
                    *map(format_value, row.varied.values()),
                    _reports.format_number(row.mean, spec),
                    _reports.format_range(row.ci_low, row.ci_high, spec),
                    ", ".join(_reports.format_number(value, spec) for value in row.by_seed),
                )
                for row in metric_rows
            ]
            columns = *self._keys, "over all seeds", "95% interval", "each seed"
            has_nan = any(np.isnan(row.mean) for row in metric_rows)
            notes = [
                "A dash means that the metric could not be computed, because a run never held a "
                "penalty hand or because none of its games had a winner."
            ] * has_nan
            yield _reports.plain_table(
                f"{name}: {label}",
                columns,
                rows,
                notes,
                num_label_columns=len(self._keys),
                group_size=3,
            )

    def _title(self) -> str:
        games = dict.fromkeys(game_type(row.game).title for row in self.rows)
        runs = format_count(len(self.runs), "run")
        return f"Sweep of {runs}" + f" in {', '.join(games)}" * bool(games)

    def _setting_notes(self) -> list[str]:
        """Return the notes below the table and the plot.

        The notes on settings omit the varied keys, which the table's first columns already show.
        """
        texts = dict.fromkeys(
            _reports.settings_text(row, skip_origin="--vary") for row in self.rows
        )
        varied = [key for key in self._keys if key.partition(".")[0] == "game"]
        exception = f", apart from {', '.join(varied)} (from --vary)" if varied else ""
        notes = [f"Settings{exception}: {text}." for text in texts]
        notes += self._measure_notes()
        notes += answer_notes(score.get("answers", {}) for run in self.runs for score in run.scores)
        if self._has_cap:
            notes.append("game.max_cycles limited only the training games, not the evaluation.")
        return notes + self.warnings

    def _measure_notes(self) -> Iterator[str]:
        outputs = [output for run in self.runs for output in run.measures.values()]
        if dumps := [output for output in outputs if "against" in output]:
            yield f"The dump metrics are from games against {dumps[0]['against']}."
        if verdicts := Counter(a["timing_test"]["verdict"] for a in dumps if "timing_test" in a):
            counts = ", ".join(f"{verdict} ({count})" for verdict, count in verdicts.most_common())
            yield f"The runs' verdicts in the timing test: {counts}."
        if suites := [output for output in outputs if "rows" in output]:
            yield "The suite uses its own settings, not those of the runs."
            yield from (w for output in suites for w in output["warnings"] if "held out" in w)
        if truncated := self._truncated_in_measures():
            games, were = ("game", "was") if truncated == 1 else ("games", "were")
            yield f"{truncated:,} {games} in the extra measures {were} truncated without a winner."

    def _truncated_in_measures(self) -> int:
        return sum(count_truncated(run.measures) for run in self.runs)

    def _caption(self) -> list[str]:
        truncated = sum(row.truncated for row in self.rows)
        if not truncated and self._truncated_in_measures():
            return self._setting_notes()
        return self._caption_with_truncations(
            f"{truncated:,}, as marked in the panels" if truncated else ""
        )

    def draw(self, figure: Figure) -> None:
        """Plot the win rates and metrics for each combination, and the learning curves.

        Args:
            figure: An empty Matplotlib figure. This method sets its size.
        """
        from .plot import draw

        draw(figure, self._title(), self.runs, self.rows, self.figures)


def _extra_fields(result: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields `figures`, `measures` and `curve` of an entry of `Sweep.runs`."""
    outputs = result.get("measures", {})
    metrics = {name: value for name, (value, _, _) in compute_metrics([outputs]).items()}
    return {"figures": metrics, "measures": outputs, "curve": result.get("curve")}


def _metric_rows(runs: Sequence[View]) -> list[View]:
    """Return `Sweep.figures`: one row per combination and metric."""
    groups: dict[str, list[View]] = {}
    for run in (run for run in runs if run.measures):
        groups.setdefault(repr(run.varied), []).append(run)
    return [
        View(
            varied=group[0].varied,
            figure=name,
            seeds=[run.seed for run in group],
            mean=mean,
            ci_low=low,
            ci_high=high,
            by_seed=[run.figures[name] for run in group],
        )
        for group in groups.values()
        for name, (mean, low, high) in compute_metrics([run.measures for run in group]).items()
    ]


def _win_rate_rows(runs: Sequence[View]) -> list[View]:
    """Return `Sweep.rows`: one row per combination and opponent."""
    groups: dict[tuple[str, int], list[tuple[View, View]]] = {}
    for run in runs:
        for index, score in enumerate(run.scores):
            groups.setdefault((repr(run.varied), index), []).append((run, score))
    return [_across_seeds(group) for group in groups.values()]


def _across_seeds(group: Sequence[tuple[View, View]]) -> View:
    """Return one row of `Sweep.rows`. `group` has each seed's run and its evaluation result."""
    runs, scores = zip(*group, strict=True)
    score, rates = scores[0], [score.win_rate for score in scores]
    mean, low, high = _reports.mean_interval(rates)
    # The seeds may agree by chance, so the t interval is widened to include the Wilson interval of
    # all their games together.
    pooled = _reports.wilson_interval(sum(s.wins for s in scores), len(scores) * score.games)
    return View(
        varied=runs[0].varied,
        against=score.against,
        seeds=[run.seed for run in runs],
        games=score.games,
        win_rate=mean,
        ci_low=float(np.clip(low, 0, pooled[0])),
        ci_high=float(np.clip(high, pooled[1], 1)),
        win_rates=rates,
        fair_share=float(
            np.mean([fair_share_stats_of_row(score)["fair_share"] for score in scores])
        ),
        truncated=sum(score.truncated for score in scores),
        **{key: score.get(key, {}) for key in ("game", "settings", "settings_from")},
    )


def _same_weights_warnings(runs: Sequence[Run], fingerprints: Mapping[str, str]) -> Iterator[str]:
    """Yield a warning for each group of combinations whose runs ended with identical weights.

    This means that the config keys in which they differ had no effect on training.
    """
    by_weights: dict[str, list[str]] = {}
    for run in runs:
        if run.name in fingerprints:
            by_weights.setdefault(fingerprints[run.name], []).append(format_combination(run.varied))
    for group in dict.fromkeys(tuple(dict.fromkeys(group)) for group in by_weights.values()):
        if len(group) > 1:
            yield f"These combinations trained identical weights: {'; '.join(group)}."
