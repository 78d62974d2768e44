"""The benchmark suite's result, with its tables, CSV rows and plot.

In this module, *method* means a training method, and a method's *runs* are the policies that it
produced. A result covers one method, or two with `versus`. A single policy counts as a method with
one run.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from rich.console import RenderableType

from kaos_env._base import View
from kaos_env._core import game_type
from kaos_env.stored import picklable
from kaos_train._reports import (
    BLUE,
    GRID,
    ORANGE,
    TRUNCATION_NOTE,
    CsvRows,
    Estimate,
    Figure,
    Report,
    format_number,
    format_range,
    format_truncated,
    label,
    percent,
    plain_table,
    stack_with_gaps,
)

from . import statistics

_SUFFIXES = "", "_ci_low", "_ci_high"
_RATIO_KEYS = "ratio", "ci_low", "ci_high"
_VERSION_1_NOTE = (
    "Version 1 counted truncated games as lost, and its bootstrap intervals were too narrow. "
    "Run the suite again."
)
_MATCH_COLUMNS = "scenario", "games", "wins", "truncated", "win_rate", "fair_share", *_RATIO_KEYS


def _to_fields(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    """Return an estimate as the fields NAME, NAME_ci_low and NAME_ci_high, with None for NaN."""
    values = zip(_SUFFIXES, estimate or [np.nan] * 3, strict=True)
    return {name + suffix: None if np.isnan(value) else value for suffix, value in values}


def _from_fields(fields: View, name: str) -> Any:
    """Undo `_to_fields`: return the array `[value, low, high]`, with NaN for None."""
    return np.array([fields[name + suffix] for suffix in _SUFFIXES], np.float64)


def _summary(runs: Sequence[Sequence[View]]) -> View:
    """Return the score, the worst scenario and the scenario rows, over one or more runs."""
    rows = []
    by_scenario = zip(*runs, strict=True)
    for matches, estimate in zip(by_scenario, statistics.scenario_ratios(runs), strict=True):
        row = View(matches[0], **dict(zip(_RATIO_KEYS, estimate, strict=True)))
        row.update({key: sum(m[key] for m in matches) for key in ("games", "wins", "truncated")})
        fair_share = sum(match.fair_share for match in matches) / len(matches)
        rows.append(View(row, win_rate=row.wins / row.games, fair_share=fair_share))
    return View(
        **_to_fields("score", statistics.overall(runs)),
        **_to_fields("worst", statistics.worst(runs)),
        worst_scenario=rows[np.argmin([row.ratio for row in rows])].scenario,
        rows=rows,
    )


def _method_summary(raw_runs: Sequence[View]) -> View:
    """Return a method's summary. Its field `runs` has a separate summary for each run."""
    runs = [View(run, **_summary([run.rows])) for run in raw_runs]
    iqm = statistics.interquartile_mean(_ratio_matrix(runs)) if runs[1:] else None
    return View(_summary([run.rows for run in raw_runs]), **_to_fields("iqm", iqm), runs=runs)


def _ratio_matrix(runs: Sequence[View]) -> Any:
    """Return the runs' ratios as an array of shape `[runs, scenarios]`."""
    return np.array([[row.ratio for row in run.rows] for run in runs])


@picklable
class Suite(Report):
    """The result of `suite`.

    Scores are ratios: the win rate divided by the fair share, so an average player scores 1. Each
    policy that you give to `suite` counts as one run of a training method. With several runs, the
    scores are means over the runs, and the confidence intervals reflect how much the runs differ.
    A statistic that does not apply or cannot be computed is None.

    Print the result to see its tables. Save it with `save_json`, `save_records` (a CSV file with
    one row per run and scenario) or `save_picture`.

    Attributes:
        score: The mean ratio over the scenarios. It is None if a run played a whole scenario in
            which no game had a winner.
        score_ci_low: The lower bound of the 95% confidence interval of `score`.
        score_ci_high: The upper bound of that interval.
        worst: The lowest ratio of any scenario.
        worst_ci_low: The lower bound of the 95% confidence interval of `worst`.
        worst_ci_high: The upper bound of that interval. It has a Bonferroni correction, because the
            minimum of many noisy ratios tends to be too low.
        worst_scenario: The name of the scenario with the lowest ratio.
        rows: A list with one row per scenario. A row has the fields `scenario` (its name),
            `rivals`, `settings`, `games`, `wins`, `truncated`, `win_rate`, `seat_share` (the
            fraction of the seats that the policy plays), `fair_share`, `ratio`, and `ci_low` and
            `ci_high` (the ratio's 95% confidence interval). The counts are summed over the runs.
            The ratio is NaN if none of a run's games in the scenario had a winner.
        runs: A list with one entry per run. An entry has the fields `policy` (its name) and
            `weights_sha256`. It also has the attributes from `score` to `rows`, for that run alone.
        iqm: The interquartile mean of all runs' ratios in all scenarios. It needs two or more runs.
        iqm_ci_low: The lower bound of the 95% confidence interval of `iqm`. It needs five or more
            runs.
        iqm_ci_high: The upper bound of that interval.
        versus: The second training method's results, with all the attributes above. It is None if
            there is no second method.
        chance_better: The probability of improvement. It is the probability that, in a random
            scenario, a random run of the first method has a higher ratio than a random run of the
            second method. A tie counts half.
        chance_better_ci_low: The lower bound of the 95% confidence interval of `chance_better`. It
            needs five or more runs of each method.
        chance_better_ci_high: The upper bound of that interval.
        game: The game's name with its version, such as `"kaos_v0"`.
        suite_version: The version of the suite. Cite it together with `seed`.
        seed: The random seed.
        quick: Whether only a tenth of the games were played.
        games: The number of games that each run played in each scenario.
        warnings: A list of reasons why the score could be misleading.
        version: The version of kaos-env.
    """

    def __init__(self, metadata: View, runs: Sequence[View], versus_runs: Sequence[View]) -> None:
        # `facts` is the metadata, and `_figures` has the first method's statistics. Pickles store
        # these names, so they cannot change.
        self.facts, summary = metadata, _method_summary(runs)
        self.versus = _method_summary(versus_runs) if versus_runs else None
        improvement = None
        if self.versus:
            improvement = statistics.probability_of_improvement(
                _ratio_matrix(summary.runs), _ratio_matrix(self.versus.runs)
            )
        self._figures = View(summary, **_to_fields("chance_better", improvement))

    def __getattr__(self, name: str) -> Any:
        for fields in (vars(self).get(part, {}) for part in ("_figures", "facts")):
            if name in fields:
                return fields[name]
        raise AttributeError(f"the suite's result has no {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._figures, *self.facts]

    def _methods(self) -> list[tuple[str, View]]:
        """Return the display name and the summary of each method."""
        summaries = [self._figures, *filter(None, [self.versus])]
        return [
            (r.runs[0].policy + f" and {len(r.runs) - 1} more" * bool(r.runs[1:]), r)
            for r in summaries
        ]

    def to_json(self) -> dict[str, Any]:
        """Return a dict with the attributes that the class docstring lists."""
        return {**self.facts, **self._figures, "versus": self.versus}

    def records(self) -> CsvRows:
        """Return the column names and the CSV rows, with one row per run and scenario.

        The column `recipe` names the run's training method: "policy" or "versus".
        """
        metadata_keys = "game", "suite_version", "seed"
        metadata = [self.facts[key] for key in metadata_keys]
        rows = (
            (role, run.policy, *(row[key] for key in _MATCH_COLUMNS), run.weights_sha256, *metadata)
            for role, (_, method) in zip(("policy", "versus"), self._methods(), strict=False)
            for run in method.runs
            for row in run.rows
        )
        return ("recipe", "policy", *_MATCH_COLUMNS, "weights_sha256", *metadata_keys), rows

    def _title(self) -> str:
        metadata = self.facts
        suite_name = f"{'quick ' * metadata.quick}suite, version {metadata.suite_version}"
        return f"{game_type(metadata.game).title}: {suite_name}, seed {metadata.seed}"

    def _caption(self) -> list[str]:
        metadata, methods = self.facts, [method for _, method in self._methods()]
        notes = [
            f"Each run played {metadata.games:,} games per scenario. All intervals are 95% "
            "confidence intervals."
        ]
        notes += ["To report a score, run the full suite, not the quick one."] * metadata.quick
        if metadata.suite_version > 1 and any(method.runs[1:] for method in methods):
            notes.append(
                "The confidence intervals reflect how much the runs differ. The interquartile mean "
                f"and the probability of improvement need at least {statistics.MIN_RUNS} runs to "
                "get an interval."
            )
        rows = [row for method in methods for row in method.rows]
        if metadata.suite_version == 1:
            notes.append(_VERSION_1_NOTE)
        elif truncated := sum(row.truncated for row in rows):
            notes.append(f"{format_truncated(truncated)}. {TRUNCATION_NOTE}")
        if no_winner := dict.fromkeys(row.scenario for row in rows if np.isnan(row.ratio)):
            notes.append(
                "At least one run has no score, because none of its games in "
                f"{', '.join(no_winner)} had a winner."
            )
        return [*notes, *metadata.warnings]

    def table(self) -> RenderableType:
        parts = [_scenario_table(name, method) for name, method in self._methods()]
        rows = [row for method in self._methods() for row in _summary_rows(*method)]
        notes = self._caption()
        if self.versus:
            (first, _), (second, _) = self._methods()
            prob, low, high = _from_fields(self._figures, "chance_better")
            interval = "no interval" if np.isnan(low) else format_range(low, high)
            notes.insert(
                0,
                f"Probability that a run of {first} beats a run of {second} in a scenario: "
                f"{format_number(prob)} ({interval}).",
            )
        columns = "policy", "statistic", "times the fair share", "95% interval"
        summary_table = plain_table(
            self._title(), columns, rows, notes, num_label_columns=2, group_size=2
        )
        return stack_with_gaps(*parts, summary_table)

    def draw(self, figure: Figure) -> None:
        """Draw each scenario's ratio and the overall score, with confidence intervals.

        Args:
            figure: An empty Matplotlib figure. This method sets its size.
        """
        names = [row.scenario for row in self.rows]
        figure.set_size_inches(8, 2.2 + 0.3 * len(names))
        axes, methods, handles = figure.subplots(), self._methods(), []
        for number, (_, method) in enumerate(methods):
            y = np.append(np.arange(len(names)), len(names) + 0.5)
            y += 0.3 * number - 0.15 * (len(methods) - 1)
            colour, score = (BLUE, ORANGE)[number], _from_fields(method, "score")
            ratio, low, high = np.transpose(
                [*([r[k] for k in _RATIO_KEYS] for r in method.rows), score]
            )
            axes.hlines(y, low, high, colour, linewidth=2)
            handles += axes.plot(ratio, y, "D", color=colour, markersize=4.5)
            for run in method.runs if method.runs[1:] else ():
                run_ratios = [*(row.ratio for row in run.rows), _from_fields(run, "score")[0]]
                axes.plot(run_ratios, y, "|", color=colour, markersize=6)
        axes.axvline(1, color="black", linestyle="--", linewidth=1)
        by_scenario = zip(*(method.rows for _, method in methods), strict=True)
        labels = [*map(_scenario_label, by_scenario), "SCORE"]
        axes.set_yticks([*range(len(names)), len(names) + 0.5], labels)
        axes.invert_yaxis()
        axes.grid(axis="x", color=GRID)
        axes.set_xlabel("win rate / fair share")
        # The leading space stops Matplotlib from hiding a label that starts with an underscore.
        legend_labels = [f" {label(name)}" for name, _ in methods]
        figure.legend(handles, legend_labels, loc="outside lower center", ncols=2, frameon=False)
        figure.suptitle(self._title())


def _scenario_label(rows: Sequence[View]) -> str:
    """Return a scenario's label, such as "timed" or "timed (3 and 0 truncated)".

    `rows` has the scenario's result for each method.
    """
    counts = " and ".join(f"{row.truncated:,}" for row in rows)
    return f"{rows[0].scenario}" + f" ({counts} truncated)" * any(row.truncated for row in rows)


def _scenario_table(name: str, method: View) -> RenderableType:
    columns = "scenario", "players", "win rate", "fair share", "ratio", "95% interval", "truncated"
    rows = [
        (
            row.scenario,
            row.settings["num_players"],
            percent(row.win_rate),
            percent(row.fair_share),
            format_number(row.ratio),
            format_range(row.ci_low, row.ci_high),
            f"{row.truncated:,}",
        )
        for row in method.rows
    ]
    return plain_table(f"{name} in each scenario", columns, rows, group_size=3)


def _summary_rows(name: str, method: View) -> Iterator[tuple[str, ...]]:
    """Yield one method's rows of the summary table."""

    def row(policy: str, statistic: str, fields: View, key: str) -> tuple[str, ...]:
        value, low, high = _from_fields(fields, key)
        return policy, statistic, format_number(value, ".3f"), format_range(low, high, ".3f")

    if method.runs[1:]:
        yield from (row(run.policy, "score", run, "score") for run in method.runs)
        yield row(name, "interquartile mean", method, "iqm")
    yield row(name, "score", method, "score")
    yield row(name, f"worst: {method.worst_scenario}", method, "worst")
