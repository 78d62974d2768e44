"""A sweep's runs, summed up across their seeds."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import RenderableType

from kaos_env import __version__
from kaos_env._base import View
from kaos_env._core import game_type
from kaos_env.stored import picklable
from kaos_train import _reports
from kaos_train._eval import answer_notes, shares_of
from kaos_train._reports import CsvRows, Figure, Report

from .figures import FIGURES, figures_of, truncated_in
from .planning import Run
from .words import combination_text, value_text

_SCORE_COLUMNS = "against", "games", "wins", "win_rate", "ci_low", "ci_high", "truncated"


@picklable
class Sweep(Report):
    """`rows` has the mean win rate of each combination against each opponent, with Student's
    interval across the seeds. `figures` has the same for each figure of the other measures.
    `runs` has each run's own results, and `failures` those that failed.

    `warnings` tell of what would make the comparison mislead.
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
                scores=[View(score, **shares_of(score)) for score in results[run.name]["scores"]],
                **_further(results[run.name]),
            )
            for run in runs
        ]
        self.failures = [run for run in self.runs if run.failure]
        self._keys = list(runs[0].varied)
        self._has_cap = any(run.config.game.settings.max_cycles for run in runs)
        self.rows, self.figures = _rows(self.runs), _figures(self.runs)
        self.warnings = [*_same_weights(runs, fingerprints)]
        for warning in self.warnings:
            warnings.warn(warning, stacklevel=3)
        if any(s.warnings for run in self.runs for s in run.scores):
            self.warnings.append(
                f"{_reports.MIXED_RUNS} than their opponents; sweep.json has the details."
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An older one lacks some attributes, and some fields of the rows and the runs."""
        lacking = {"warnings": [], "_has_cap": False, "figures": []}
        runs = [View(_further({}), **run) for run in state["runs"]]
        vars(self).update(lacking | state, runs=runs, rows=_rows(runs))

    def to_json(self) -> dict[str, Any]:
        parts = {key: getattr(self, key) for key in ("rows", "figures", "runs", "warnings")}
        return parts | {"version": __version__}

    def records(self) -> CsvRows:
        names = list(dict.fromkeys(row.figure for row in self.figures))
        provenance = "folder", "weights_sha256", "settings"
        columns = *self._keys, "seed", *_SCORE_COLUMNS, *names, *provenance
        rows = (
            (
                *(v if type(v) in (int, float) else value_text(v) for v in run.varied.values()),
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
        figures = "seeds", "win rate", "95% interval", "worst", "best", "fair share", "truncated"
        rows = [
            (
                *map(value_text, row.varied.values()),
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
        notes = ["Intervals are across the seeds, and need at least two."]
        if any(row.truncated for row in self.rows):
            notes.append(f"{_reports.UNDECIDED} They are summed over the seeds.")
        notes += self._setting_notes()
        notes += [f"The runs are in {self.folder}; {self.skipped} of them were trained before."]
        notes += [
            f"Failed, and left out: {combination_text(run.varied)}, seed {run.seed}: {run.failure}"
            for run in self.failures
        ]
        columns = *self._keys, "against", *figures
        wins = _reports.plain_table(
            self._title(), columns, rows, notes, names=len(self._keys) + 1, together=3
        )
        return _reports.spaced(wins, *self._figure_tables())

    def _figure_tables(self) -> Iterator[RenderableType]:
        for name in dict.fromkeys(row.figure for row in self.figures):
            words, form, _ = FIGURES[name]
            own = [row for row in self.figures if row.figure == name]
            rows = [
                (
                    *map(value_text, row.varied.values()),
                    _reports.plain(row.mean, form),
                    _reports.plain_range(row.ci_low, row.ci_high, form),
                    ", ".join(_reports.plain(value, form) for value in row.by_seed),
                )
                for row in own
            ]
            columns = *self._keys, "all seeds", "95% interval", "each seed"
            is_lacking = any(np.isnan(row.mean) for row in own)
            notes = ["A run with - never faced the choice, or had no decided game."] * is_lacking
            yield _reports.plain_table(
                f"{name}: {words}", columns, rows, notes, names=len(self._keys), together=3
            )

    def _title(self) -> str:
        games = dict.fromkeys(game_type(row.game).title for row in self.rows)
        return f"Sweep of {len(self.runs)} runs" + f" in {', '.join(games)}" * bool(games)

    def _setting_notes(self) -> list[str]:
        """A line for all the runs, as the table's first columns hold what is varied."""
        texts = dict.fromkeys(_reports.settings_text(row, leave_out="--vary") for row in self.rows)
        varied = [key for key in self._keys if key.partition(".")[0] == "game"]
        beside = f", beside {', '.join(varied)} (from --vary)" if varied else ""
        notes = [f"Settings{beside}: {text}." for text in texts]
        notes += self._measure_notes()
        notes += answer_notes(score.get("answers", {}) for run in self.runs for score in run.scores)
        if self._has_cap:
            notes.append("game.max_cycles capped the games in training alone.")
        return notes + self.warnings

    def _measure_notes(self) -> Iterator[str]:
        answers = [answer for run in self.runs for answer in run.measures.values()]
        if dumps := [answer for answer in answers if "against" in answer]:
            yield f"The dump figures are from games against {dumps[0]['against']}."
        if verdicts := Counter(a["timing_test"]["verdict"] for a in dumps if "timing_test" in a):
            each = ", ".join(f"{verdict} ({count})" for verdict, count in verdicts.most_common())
            yield f"The runs' verdicts in the timing test: {each}."
        if suites := [answer for answer in answers if "rows" in answer]:
            yield "The suite plays its own scenarios, whatever the settings."
            yield from (w for answer in suites for w in answer["warnings"] if "held out" in w)
        if cut := self._cut_in_measures():
            yield f"{cut:,} games of these measures were truncated, so undecided."

    def _cut_in_measures(self) -> int:
        return sum(truncated_in(run.measures) for run in self.runs)

    def _caption(self) -> list[str]:
        cut = sum(row.truncated for row in self.rows)
        if not cut and self._cut_in_measures():
            return self._setting_notes()
        return self._caption_with(f"{cut:,}, marked as cut" if cut else "")

    def draw(self, figure: Figure) -> None:
        from .picture import draw

        draw(figure, self._title(), self.runs, self.rows, self.figures)


def _further(result: Mapping[str, Any]) -> dict[str, Any]:
    """What a run has beside its win rates."""
    answers = result.get("measures", {})
    figures = {name: value for name, (value, _, _) in figures_of([answers]).items()}
    return {"figures": figures, "measures": answers, "curve": result.get("curve")}


def _figures(runs: Sequence[View]) -> list[View]:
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
        for name, (mean, low, high) in figures_of([run.measures for run in group]).items()
    ]


def _rows(runs: Sequence[View]) -> list[View]:
    groups: dict[tuple[str, int], list[tuple[View, View]]] = {}
    for run in runs:
        for place, score in enumerate(run.scores):
            groups.setdefault((repr(run.varied), place), []).append((run, score))
    return [_across_seeds(group) for group in groups.values()]


def _across_seeds(group: Sequence[tuple[View, View]]) -> View:
    runs, scores = zip(*group, strict=True)
    score, rates = scores[0], [score.win_rate for score in scores]
    mean, low, high = _reports.mean_interval(rates)
    # Seeds that agree by chance do not make the mean surer than its games allow.
    pooled = _reports.share_interval(sum(s.wins for s in scores), len(scores) * score.games)
    return View(
        varied=runs[0].varied,
        against=score.against,
        seeds=[run.seed for run in runs],
        games=score.games,
        win_rate=mean,
        ci_low=float(np.clip(low, 0, pooled[0])),
        ci_high=float(np.clip(high, pooled[1], 1)),
        win_rates=rates,
        fair_share=float(np.mean([shares_of(score)["fair_share"] for score in scores])),
        truncated=sum(score.truncated for score in scores),
        **{key: score.get(key, {}) for key in ("game", "settings", "settings_from")},
    )


def _same_weights(runs: Sequence[Run], fingerprints: Mapping[str, str]) -> Iterator[str]:
    """A warning for combinations that differ only in a key that had no effect on training."""
    alike: dict[str, list[str]] = {}
    for run in runs:
        if run.name in fingerprints:
            alike.setdefault(fingerprints[run.name], []).append(combination_text(run.varied))
    for group in dict.fromkeys(tuple(dict.fromkeys(group)) for group in alike.values()):
        if len(group) > 1:
            yield f"These trained the very same weights: {'; '.join(group)}."
