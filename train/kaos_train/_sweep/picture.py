"""A sweep's picture: each measure against what was varied, and the learning curves."""

import itertools
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kaos_env._base import View
from kaos_train._reports import GRID, label, mean_interval

from .figures import FIGURES
from .words import combination_text, value_text

Varied = Mapping[str, Any]
_MAX_ROWS, _MAX_LINES, _MAX_TICKS, _ACROSS = 40, 10, 12, 3
_LOG_FROM = 100
"""An axis whose largest value is this many times its smallest is logarithmic."""
_CURVES = "wins in training, times the fair share"
_DASHES = "-", "--", ":", "-."


class _Point(NamedTuple):
    mean: float
    low: float
    high: float
    by_seed: Sequence[float]
    level: float = np.nan
    """What to compare with: the fair share, or no lead."""
    truncated: int = 0


class _Panel(NamedTuple):
    words: str
    points: dict[str, _Point]
    """By the `repr` of what was varied."""


def draw(
    figure: Figure, title: str, runs: Sequence[View], rows: Sequence[View], figures: Sequence[View]
) -> None:
    named: dict[object, _Panel] = {}
    for row in rows:
        mean, low, high, fair = (
            100 * row[k] for k in ("win_rate", "ci_low", "ci_high", "fair_share")
        )
        point = _Point(mean, low, high, [100 * rate for rate in row.win_rates], fair, row.truncated)
        panel = _Panel(f"wins against {label(row.against, 24)}, %", {})
        named.setdefault(row.against, panel).points[repr(row.varied)] = point
    for row in figures:
        meaning = FIGURES[row.figure]
        point = _Point(row.mean, row.ci_low, row.ci_high, row.by_seed, meaning.level)
        named.setdefault(meaning, _Panel(meaning.words, {})).points[repr(row.varied)] = point
    panels = list(named.values())
    every = list({repr(run.varied): run.varied for run in runs}.values())
    lines = {key: found for key in every[0] if (found := _lines_along(key, every))}
    if any(_is_numeric(key, every) for key in lines):
        left_out = _draw_by_key(figure, panels, lines, runs)
    else:
        left_out = _draw_by_combination(figure, panels, every, runs)
    figure.suptitle(title + left_out)
    figure.supxlabel(
        "Means and 95% intervals across the seeds; a dot a seed; dashed, the fair share or no lead",
        size="medium",
    )


def _is_numeric(key: str, combinations: Sequence[Varied]) -> bool:
    return all(type(varied[key]) in (int, float) for varied in combinations)


def _lines_along(key: str, every: Sequence[Varied]) -> dict[str, list[Varied]]:
    """The combinations that differ in this key alone, by their other values."""
    lines: dict[str, list[Varied]] = {}
    for varied in every:
        others = {name: value for name, value in varied.items() if name != key}
        lines.setdefault(combination_text(others), []).append(varied)
    if _is_numeric(key, every):
        lines = {name: sorted(line, key=lambda v: v[key]) for name, line in lines.items()}
    return {name: line for name, line in lines.items() if len(line) > 1}


def _grid(figure: Figure, count: int, **options: Any) -> list[Axes]:
    across = min(count, _ACROSS)
    grid = figure.subplots(-(-count // across), across, squeeze=False, **options).ravel().tolist()
    for axes in grid[count:]:
        axes.remove()
    return list(grid[:count])


def _draw_by_key(
    figure: Figure,
    panels: Sequence[_Panel],
    lines: Mapping[str, Mapping[str, list[Varied]]],
    runs: Sequence[View],
) -> str:
    """A column for each key, or for a single key a grid. Returns words on what is left out."""
    count = len(panels) + 1
    columns: Any
    if len(lines) == 1:
        figure.set_size_inches(4 * min(count, _ACROSS), 0.9 + 2.9 * -(-count // _ACROSS))
        columns = [_grid(figure, count)]
    else:
        figure.set_size_inches(0.6 + 3.2 * len(lines), 0.9 + 2.2 * count)
        columns = figure.subplots(count, len(lines), sharey="row", squeeze=False).T
    for number, ((key, along), column) in enumerate(zip(lines.items(), columns, strict=True)):
        shown = dict(itertools.islice(along.items(), _MAX_LINES))
        places = _places(key, [varied for line in shown.values() for varied in line])
        for axes, panel in zip(column, panels, strict=False):
            for colour, (others, line) in enumerate(shown.items()):
                points = [(places[value_text(v[key])], panel.points.get(repr(v))) for v in line]
                joined = _is_numeric(key, line)
                _draw_line(axes, [(x, p) for x, p in points if p], f"C{colour}", others, joined)
            _mark_axis(axes, key, places)
        if len(shown) > 1 and panels:
            column[0].legend(fontsize=7)
        colours = dict(
            zip(places, colormaps["viridis"](np.linspace(0, 0.85, len(places))), strict=True)
        )
        for order, line in enumerate(shown.values()):
            for varied in line:
                name, dashes = value_text(varied[key]), _DASHES[order % len(_DASHES)]
                style = {"color": colours[name], "linestyle": dashes}
                _draw_curve(column[-1], runs, varied, label(name, 20) * (not order), style)
        _finish_curves(column[-1], runs, label(key))
        for axes, words in zip(column, [*(panel.words for panel in panels), _CURVES], strict=True):
            axes.grid(color=GRID)
            axes.set_ylabel(textwrap.fill(words, 26) * (not number))
    is_cut = any(len(along) > _MAX_LINES for along in lines.values())
    return f"; the first {_MAX_LINES} lines of a panel" * is_cut


def _places(key: str, combinations: Sequence[Varied]) -> dict[str, float]:
    """Where each value of the key lies on its axis."""
    if _is_numeric(key, combinations):
        return {value_text(value): value for value in sorted(v[key] for v in combinations)}
    names = dict.fromkeys(value_text(varied[key]) for varied in combinations)
    return {name: place for place, name in enumerate(names)}


def _mark_axis(axes: Axes, key: str, places: Mapping[str, float]) -> None:
    if 0 < min(places.values()) * _LOG_FROM <= max(places.values()):
        axes.set_xscale("log")
        axes.minorticks_off()
    ticks = list(places.items())[:: -(-len(places) // _MAX_TICKS)]
    axes.set_xticks([place for _, place in ticks], [label(name, 14) for name, _ in ticks])
    axes.set_xlabel(label(key))


def _draw_line(
    axes: Axes, points: Sequence[tuple[float, _Point]], colour: str, name: str, joined: bool
) -> None:
    places = [place for place, _ in points]
    mean, low, high, level = (
        [getattr(point, key) for _, point in points] for key in ("mean", "low", "high", "level")
    )
    if joined:
        axes.fill_between(places, low, high, color=colour, alpha=0.18, linewidth=0)
    else:
        axes.vlines(places, low, high, colour, linewidth=2)
    axes.plot(places, mean, "D-" if joined else "D", color=colour, ms=4, label=label(name, 56))
    axes.plot(places, level, "k--", linewidth=1)
    for place, point in points:
        axes.plot([place] * len(point.by_seed), point.by_seed, ".", color=colour, ms=4, alpha=0.6)
        if point.truncated:
            axes.annotate(f" {point.truncated:,} cut", (place, point.mean), va="bottom", size=7)


def _draw_curve(
    axes: Axes, runs: Sequence[View], varied: Varied, name: str, style: dict[str, Any]
) -> None:
    if curves := [run.curve for run in runs if repr(run.varied) == repr(varied) and run.curve]:
        by_step = np.transpose([curve.times_fair_share for curve in curves])
        mean, low, high = np.transpose([mean_interval(wins) for wins in by_step])
        millions = np.divide(curves[0].steps, 1e6)
        axes.fill_between(millions, low, high, color=style["color"], alpha=0.15, lw=0)
        axes.plot(millions, mean, marker=".", markersize=3, label=name or None, **style)


def _finish_curves(axes: Axes, runs: Sequence[View], title: str | None) -> None:
    """The axis fits the runs, since the bands of few seeds can be many times as high."""
    wins = [value for run in runs if run.curve for value in run.curve.times_fair_share]
    axes.set_ylim(0, 1.1 * np.nanmax([1, *wins]))
    if np.isnan(wins).all():
        axes.text(0.5, 0.5, "no learning curves", ha="center", transform=axes.transAxes)
    axes.set_xlabel("learner decisions, millions")
    lines, names = axes.get_legend_handles_labels()
    if 0 < len(names) <= _MAX_TICKS:
        axes.legend(
            lines, names, title=title, title_fontsize=7, fontsize=7, ncols=2 if title else 1
        )


def _draw_by_combination(
    figure: Figure, panels: Sequence[_Panel], every: Sequence[Varied], runs: Sequence[View]
) -> str:
    """A row for each combination, where no setting has numbers to put on an axis."""
    shown, panels = every[:_MAX_ROWS], panels or [_Panel("no run was finished", {})]
    names = [
        "\n".join(label(combination_text({key: v[key]}), 56) for key in v) or "the config"
        for v in shown
    ]
    row_height = max(0.4, 0.1 + 0.18 * len(every[0]))
    heights = -(-len(panels) // _ACROSS) * (0.9 + row_height * len(shown)), 3
    figure.set_size_inches(3.5 + 3 * min(len(panels), _ACROSS), 0.9 + sum(heights))
    parts: Any = figure.subfigures(2, height_ratios=heights)
    grid, curves = _grid(parts[0], len(panels), sharey=True), parts[1].subplots()
    for axes, (words, panel) in zip(grid, panels, strict=True):
        for place, varied in enumerate(shown):
            if point := panel.get(repr(varied)):
                _draw_row(axes, place, point)
        axes.set_title(textwrap.fill(words, 40), size="medium")
        axes.grid(axis="x", color=GRID)
    grid[0].set_yticks(range(len(shown)), names)
    grid[0].set_ylim(len(shown) - 0.5, -0.5)
    for colour, varied in enumerate(shown[:_MAX_LINES]):
        name = label(combination_text(varied), 56)
        _draw_curve(curves, runs, varied, name, {"color": f"C{colour}"})
    _finish_curves(curves, runs, None)
    curves.set_ylabel(textwrap.fill(_CURVES, 26))
    if len(every) > _MAX_LINES:
        curves.set_title(f"the first {_MAX_LINES} combinations", size="medium")
    return f"; the first {len(shown)} of {len(every)} combinations" * (len(shown) < len(every))


def _draw_row(axes: Axes, place: int, point: _Point) -> None:
    axes.vlines(point.level, place - 0.5, place + 0.5, "black", "dashed", linewidth=1)
    axes.hlines(place - 0.1, point.low, point.high, "C0", linewidth=2)
    axes.plot(point.mean, place - 0.1, "D", color="C0")
    axes.plot(point.by_seed, [place + 0.2] * len(point.by_seed), ".", color="grey")
    if point.truncated:
        beside, words = axes.get_yaxis_transform(), f"{point.truncated:,} cut"
        axes.text(1, place - 0.45, words, transform=beside, ha="right", va="top", size=7)
