"""The suite's result: its figures, tables, rows and picture."""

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
    UNDECIDED,
    CsvRows,
    Estimate,
    Figure,
    Report,
    label,
    percent,
    plain,
    plain_range,
    plain_table,
    spaced,
)

from . import statistics

_ENDS = "", "_ci_low", "_ci_high"
_RATIO = "ratio", "ci_low", "ci_high"
_VERSION_1 = (
    "Version 1 counted truncated games as lost, and its bootstrap intervals were too narrow. "
    "Run the suite again."
)
_MATCH = "scenario", "games", "wins", "truncated", "win_rate", "fair_share", *_RATIO


def _fields(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    values = zip(_ENDS, estimate or [np.nan] * 3, strict=True)
    return {name + end: None if np.isnan(value) else value for end, value in values}


def _estimate(figures: View, name: str) -> Any:
    """The three `_fields`, with NaN for None."""
    return np.array([figures[name + end] for end in _ENDS], np.float64)


def _summary(runs: Sequence[Sequence[View]]) -> View:
    """The score, the worst scenario and the rows, for one run or over several."""
    rows = []
    by_scenario = zip(*runs, strict=True)
    for matches, estimate in zip(by_scenario, statistics.scenario_ratios(runs), strict=True):
        row = View(matches[0], **dict(zip(_RATIO, estimate, strict=True)))
        row.update({key: sum(m[key] for m in matches) for key in ("games", "wins", "truncated")})
        fair_share = sum(match.fair_share for match in matches) / len(matches)
        rows.append(View(row, win_rate=row.wins / row.games, fair_share=fair_share))
    return View(
        **_fields("score", statistics.overall(runs)),
        **_fields("worst", statistics.worst(runs)),
        worst_scenario=rows[np.argmin([row.ratio for row in rows])].scenario,
        rows=rows,
    )


def _recipe(played: Sequence[View]) -> View:
    runs = [View(run, **_summary([run.rows])) for run in played]
    iqm = statistics.interquartile_mean(_scores(runs)) if runs[1:] else None
    return View(_summary([run.rows for run in played]), **_fields("iqm", iqm), runs=runs)


def _scores(runs: Sequence[View]) -> Any:
    return np.array([[row.ratio for row in run.rows] for run in runs])


@picklable
class Suite(Report):
    """Figures in times the fair share, each with the fields `NAME_ci_low` and `NAME_ci_high`.

    `score` is the mean over the scenarios, and `worst` that of `worst_scenario`. `rows` has each
    scenario's `ratio`, `ci_low` and `ci_high`. With several runs these are means over the `runs`,
    and `iqm` is their interquartile mean. `versus` has all this for the other recipe, and
    `chance_better` compares the two. What does not apply is None. `game`, `suite_version`, `seed`,
    `quick` and `warnings` tell what was played.
    """

    def __init__(self, facts: View, runs: Sequence[View], others: Sequence[View]) -> None:
        self.facts, ours = facts, _recipe(runs)
        self.versus = _recipe(others) if others else None
        better = None
        if self.versus:
            better = statistics.chance_better(_scores(ours.runs), _scores(self.versus.runs))
        self._figures = View(ours, **_fields("chance_better", better))

    def __getattr__(self, name: str) -> Any:
        for fields in (vars(self).get(part, {}) for part in ("_figures", "facts")):
            if name in fields:
                return fields[name]
        raise AttributeError(f"the suite's result has no {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._figures, *self.facts]

    def _recipes(self) -> list[tuple[str, View]]:
        """Each with a name."""
        both = [self._figures, *filter(None, [self.versus])]
        return [
            (r.runs[0].policy + f" and {len(r.runs) - 1} more" * bool(r.runs[1:]), r) for r in both
        ]

    def to_json(self) -> dict[str, Any]:
        return {**self.facts, **self._figures, "versus": self.versus}

    def records(self) -> CsvRows:
        """A row for each run and scenario."""
        shared = "game", "suite_version", "seed"
        facts = [self.facts[key] for key in shared]
        rows = (
            (side, run.policy, *(row[key] for key in _MATCH), run.weights_sha256, *facts)
            for side, (_, recipe) in zip(("policy", "versus"), self._recipes(), strict=False)
            for run in recipe.runs
            for row in run.rows
        )
        return ("recipe", "policy", *_MATCH, "weights_sha256", *shared), rows

    def _title(self) -> str:
        facts = self.facts
        form = f"{'quick ' * facts.quick}suite, version {facts.suite_version}"
        return f"{game_type(facts.game).title}: {form}, seed {facts.seed}"

    def _caption(self) -> list[str]:
        facts, recipes = self.facts, [recipe for _, recipe in self._recipes()]
        notes = [f"Each run played {facts.games:,} games a scenario. Intervals are 95%."]
        notes += ["Cite the full suite, not the quick one."] * facts.quick
        if facts.suite_version > 1 and any(recipe.runs[1:] for recipe in recipes):
            notes.append(
                "The intervals are across the runs. Those of the interquartile mean and of the "
                f"chance to be better need {statistics.MIN_RUNS} runs."
            )
        rows = [row for recipe in recipes for row in recipe.rows]
        if facts.suite_version == 1:
            notes.append(_VERSION_1)
        elif cut := sum(row.truncated for row in rows):
            notes.append(f"{cut:,} games were truncated. {UNDECIDED}")
        if stalled := dict.fromkeys(row.scenario for row in rows if np.isnan(row.ratio)):
            notes.append(f"A run had no decided game in {', '.join(stalled)}, so it has no score.")
        return [*notes, *facts.warnings]

    def table(self) -> RenderableType:
        parts = [_scenario_table(name, recipe) for name, recipe in self._recipes()]
        rows = [row for recipe in self._recipes() for row in _figure_rows(*recipe)]
        notes = self._caption()
        if self.versus:
            (ours, _), (theirs, _) = self._recipes()
            chance, low, high = _estimate(self._figures, "chance_better")
            interval = "no interval" if np.isnan(low) else plain_range(low, high)
            notes.insert(
                0,
                f"The chance that a run of {ours} beats one of {theirs} in a scenario: "
                f"{plain(chance)} ({interval}).",
            )
        columns = "policy", "figure", "times the fair share", "95% interval"
        last = plain_table(self._title(), columns, rows, notes, names=2, together=2)
        return spaced(*parts, last)

    def draw(self, figure: Figure) -> None:
        names = [row.scenario for row in self.rows]
        figure.set_size_inches(8, 2.2 + 0.3 * len(names))
        axes, recipes, marks = figure.subplots(), self._recipes(), []
        for number, (_, recipe) in enumerate(recipes):
            places = np.append(np.arange(len(names)), len(names) + 0.5)
            places += 0.3 * number - 0.15 * (len(recipes) - 1)
            colour, score = (BLUE, ORANGE)[number], _estimate(recipe, "score")
            ratio, low, high = np.transpose([*([r[k] for k in _RATIO] for r in recipe.rows), score])
            axes.hlines(places, low, high, colour, linewidth=2)
            marks += axes.plot(ratio, places, "D", color=colour, markersize=4.5)
            for run in recipe.runs if recipe.runs[1:] else ():
                own = [*(row.ratio for row in run.rows), _estimate(run, "score")[0]]
                axes.plot(own, places, "|", color=colour, markersize=6)
        axes.axvline(1, color="black", linestyle="--", linewidth=1)
        by_scenario = zip(*(recipe.rows for _, recipe in recipes), strict=True)
        labels = [*map(_scenario_label, by_scenario), "SCORE"]
        axes.set_yticks([*range(len(names)), len(names) + 0.5], labels)
        axes.invert_yaxis()
        axes.grid(axis="x", color=GRID)
        axes.set_xlabel("wins, times the fair share")
        called = [f" {label(name)}" for name, _ in recipes]  # Matplotlib drops a name like _run
        figure.legend(marks, called, loc="outside lower center", ncols=2, frameon=False)
        figure.suptitle(self._title())


def _scenario_label(rows: Sequence[View]) -> str:
    """The scenario's name, and each recipe's truncated games if there are any."""
    cut = " and ".join(f"{row.truncated:,}" for row in rows)
    return f"{rows[0].scenario}" + f" ({cut} truncated)" * any(row.truncated for row in rows)


def _scenario_table(name: str, recipe: View) -> RenderableType:
    columns = "scenario", "players", "win rate", "fair share", "ratio", "95% interval", "truncated"
    rows = [
        (
            row.scenario,
            row.settings["num_players"],
            percent(row.win_rate),
            percent(row.fair_share),
            plain(row.ratio),
            plain_range(row.ci_low, row.ci_high),
            f"{row.truncated:,}",
        )
        for row in recipe.rows
    ]
    return plain_table(f"{name} in each scenario", columns, rows, together=3)


def _figure_rows(name: str, recipe: View) -> Iterator[tuple[str, ...]]:
    def row(who: str, words: str, figures: View, key: str) -> tuple[str, ...]:
        value, low, high = _estimate(figures, key)
        return who, words, plain(value, ".3f"), plain_range(low, high, ".3f")

    if recipe.runs[1:]:
        yield from (row(run.policy, "score", run, "score") for run in recipe.runs)
        yield row(name, "interquartile mean", recipe, "iqm")
    yield row(name, "score", recipe, "score")
    yield row(name, f"worst: {recipe.worst_scenario}", recipe, "worst")
