"""A sweep's runs, summed up across their seeds."""

import json
import warnings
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
from kaos_train._reports import CsvRows, Figure, Report

from .planning import Run

_SCORE_COLUMNS = "against", "games", "wins", "win_rate", "ci_low", "ci_high", "truncated"
_MAX_DRAWN = 40
_PANELS_IN_A_ROW = 3


@picklable
class Sweep(Report):
    """`rows` has the mean win rate of each combination against each opponent, with Student's
    interval across the seeds. `runs` has each run's own scores, and `failures` those that failed.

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
                scores=[View(score) for score in results[run.name]["scores"]],
            )
            for run in runs
        ]
        self.failures = [run for run in self.runs if run.failure]
        self._keys = list(runs[0].varied)
        self._has_cap = any(run.config.game.settings.max_cycles for run in runs)
        self.rows = _rows(self.runs)
        self.warnings = [*_same_weights(runs, fingerprints)]
        for warning in self.warnings:
            warnings.warn(warning, stacklevel=3)
        if any(s.warnings for run in self.runs for s in run.scores):
            self.warnings.append(
                f"{_reports.MIXED_RUNS} than their opponents; sweep.json has the details."
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Format 1 lacks two attributes, and some fields of the rows."""
        vars(self).update({"warnings": [], "_has_cap": False, **state}, rows=_rows(state["runs"]))

    def to_json(self) -> dict[str, Any]:
        return {k: getattr(self, k) for k in ("rows", "runs", "warnings")} | {
            "version": __version__
        }

    def records(self) -> CsvRows:
        columns = *self._keys, "seed", *_SCORE_COLUMNS, "folder", "weights_sha256", "settings"
        rows = (
            (
                *(v if type(v) in (int, float) else _text(v) for v in run.varied.values()),
                run.seed,
                *(score[column] for column in _SCORE_COLUMNS),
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
                *map(_text, row.varied.values()),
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
            notes.append("Truncated games are summed over the seeds, and count as not won.")
        notes += self._setting_notes()
        notes += [f"The runs are in {self.folder}; {self.skipped} of them were trained before."]
        notes += [
            f"Failed, and left out: {_combination(run.varied)}, seed {run.seed}: {run.failure}"
            for run in self.failures
        ]
        columns = *self._keys, "against", *figures
        return _reports.plain_table(
            self._title(), columns, rows, notes, names=len(self._keys) + 1, together=3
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
        if self._has_cap:
            notes.append("game.max_cycles capped the games in training alone.")
        return notes + self.warnings

    def _caption(self) -> list[str]:
        cut = sum(row.truncated for row in self.rows)
        return self._caption_with(f"{cut:,}, marked as cut" if cut else "")

    def draw(self, figure: Figure) -> None:
        every = list({repr(run.varied): run.varied for run in self.runs}.values())
        shown = every[:_MAX_DRAWN]
        opponents = list(dict.fromkeys(row.against for row in self.rows)) or ["nobody"]
        across = min(len(opponents), _PANELS_IN_A_ROW)
        down = -(-len(opponents) // across)
        labels = [
            "\n".join(_reports.label(_combination({k: v[k]}), 56) for k in v) or "the config"
            for v in shown
        ]
        row_height = max(0.4, 0.1 + 0.18 * len(self._keys))
        figure.set_size_inches(3.5 + 3 * across, 0.9 + down * (0.9 + row_height * len(shown)))
        panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
        for axes in panels[len(opponents) :]:
            axes.remove()
        for axes, opponent in zip(panels, opponents, strict=False):
            for row in self.rows:
                if row.against == opponent and row.varied in shown:
                    _draw_row(axes, shown.index(row.varied), row)
            axes.set_title(f"against {_reports.label(opponent, 24)}", size="medium")
            axes.grid(axis="x", alpha=0.4)
        panels[0].set_yticks(range(len(shown)), labels)
        panels[0].set_ylim(len(shown) - 0.5, -0.5)
        some = f"; the first {len(shown)} of {len(every)} combinations" if shown != every else ""
        figure.suptitle(f"{self._title()}{some}")
        figure.supxlabel(
            "wins, %: mean and 95% interval; a dot a seed; dashed, the fair share", size="medium"
        )


def _rows(runs: Sequence[View]) -> list[View]:
    groups: dict[tuple[str, int], list[tuple[View, View]]] = {}
    for run in runs:
        for place, score in enumerate(run.scores):
            groups.setdefault((repr(run.varied), place), []).append((run, score))
    return [_across_seeds(group) for group in groups.values()]


def _across_seeds(group: Sequence[tuple[View, View]]) -> View:
    (run, score), rates = group[0], [score.win_rate for _, score in group]
    mean, low, high = _reports.mean_interval(rates)
    # Seeds that agree by chance do not make the mean surer than its games allow.
    pooled = _reports.share_interval(
        sum(score.wins for _, score in group), len(group) * score.games
    )
    return View(
        varied=run.varied,
        against=score.against,
        seeds=[run.seed for run, _ in group],
        games=score.games,
        win_rate=mean,
        ci_low=float(np.clip(low, 0, pooled[0])),
        ci_high=float(np.clip(high, pooled[1], 1)),
        win_rates=rates,
        fair_share=score.fair_share,
        truncated=sum(score.truncated for _, score in group),
        **{key: score.get(key, {}) for key in ("game", "settings", "settings_from")},
    )


def _same_weights(runs: Sequence[Run], fingerprints: Mapping[str, str]) -> Iterator[str]:
    """A warning for combinations that differ only in a key that had no effect on training."""
    alike: dict[str, list[str]] = {}
    for run in runs:
        if run.name in fingerprints:
            alike.setdefault(fingerprints[run.name], []).append(_combination(run.varied))
    for group in dict.fromkeys(tuple(dict.fromkeys(group)) for group in alike.values()):
        if len(group) > 1:
            yield f"These trained the very same weights: {'; '.join(group)}."


def _draw_row(axes: Any, place: int, row: View) -> None:
    axes.vlines(100 * row.fair_share, place - 0.5, place + 0.5, "black", "dashed", linewidth=1)
    axes.hlines(place - 0.1, 100 * row.ci_low, 100 * row.ci_high, "C0", linewidth=2)
    axes.plot(100 * row.win_rate, place - 0.1, "D", color="C0")
    axes.plot(np.multiply(row.win_rates, 100), [place + 0.2] * len(row.seeds), ".", color="grey")
    if row.truncated:
        beside = axes.get_yaxis_transform()
        words = f"{row.truncated:,} cut"
        axes.text(1, place - 0.45, words, transform=beside, ha="right", va="top", size=7)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _combination(varied: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={_text(value)}" for key, value in varied.items()) or "the config"
