"""A sweep's plot: a panel for each opponent and each metric, and the learning curves.

If any varied config key is numeric, each varied key gets its own panels, with that key on the x
axis. Otherwise, the panels list the combinations of values on their y axis.
"""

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

from .formatting import format_combination, format_value
from .metrics import METRICS

Combination = Mapping[str, Any]
"""One combination: the value of each varied config key."""
_MAX_ROWS = 40  # combinations on a y axis
_MAX_LINES = 10  # lines in a panel
_MAX_LABELS = 12  # labels on an x axis or in a legend
_MAX_COLUMNS = 3  # panels side by side
_LOG_AXIS_RATIO = 100
"""The x axis is logarithmic if its values are positive and span at least this ratio."""
_CURVE_LABEL = "training win rate / fair share"
_LINE_STYLES = "-", "--", ":", "-."


class _Point(NamedTuple):
    """One combination's mean, confidence interval and per-seed values in one panel."""

    mean: float
    low: float
    high: float
    by_seed: Sequence[float]
    reference: float = np.nan
    """The value of the dashed line: the fair share, or 0 for a gain. NaN draws no line."""
    truncated: int = 0


class _Panel(NamedTuple):
    """The data of one panel, which shows the win rate against one opponent, or one metric."""

    label: str
    points: dict[str, _Point]
    """The points, by the `repr` of their combination."""


def draw(
    figure: Figure, title: str, runs: Sequence[View], rows: Sequence[View], metrics: Sequence[View]
) -> None:
    """Draw a `Sweep` on an empty figure. `metrics` is `Sweep.figures`."""
    # A panel's subject is an opponent or a metric.
    panels_by_subject: dict[object, _Panel] = {}
    for row in rows:
        mean, low, high, fair_share = (
            100 * row[k] for k in ("win_rate", "ci_low", "ci_high", "fair_share")
        )
        point = _Point(
            mean, low, high, [100 * rate for rate in row.win_rates], fair_share, row.truncated
        )
        panel = _Panel(f"wins against {label(row.against, 24)}, %", {})
        panels_by_subject.setdefault(row.against, panel).points[repr(row.varied)] = point
    for row in metrics:
        info = METRICS[row.figure]
        point = _Point(row.mean, row.ci_low, row.ci_high, row.by_seed, info.reference)
        panels_by_subject.setdefault(info, _Panel(info.label, {})).points[repr(row.varied)] = point
    panels = list(panels_by_subject.values())
    combos = list({repr(run.varied): run.varied for run in runs}.values())
    lines = {key: key_lines for key in combos[0] if (key_lines := _lines_along(key, combos))}
    caption = (
        "Means and 95% confidence intervals across seeds. Each dot is one seed.\n"
        "A black dashed line marks the fair share, or a difference of zero."
    )
    if any(_is_numeric(key, combos) for key in lines):
        title_suffix = _draw_by_key(figure, panels, lines, runs)
        if any(len(key_lines) > 1 for key_lines in lines.values()):
            caption += "\nIn the learning curves, line styles mark the other keys' values."
    else:
        title_suffix = _draw_by_combination(figure, panels, combos, runs)
    figure.suptitle(title + title_suffix)
    figure.supxlabel(caption, size="medium")


def _is_numeric(key: str, combinations: Sequence[Combination]) -> bool:
    return all(type(varied[key]) in (int, float) for varied in combinations)


def _lines_along(key: str, combos: Sequence[Combination]) -> dict[str, list[Combination]]:
    """Group the combinations into plot lines, along which only `key` changes.

    Each line is named after the values that stay fixed along it, such as "ppo.gamma=0.9". Lines
    with a single point are dropped.
    """
    lines: dict[str, list[Combination]] = {}
    for varied in combos:
        others = {name: value for name, value in varied.items() if name != key}
        lines.setdefault(format_combination(others), []).append(varied)
    if _is_numeric(key, combos):
        lines = {name: sorted(line, key=lambda v: v[key]) for name, line in lines.items()}
    return {name: line for name, line in lines.items() if len(line) > 1}


def _grid(figure: Figure, count: int, **options: Any) -> list[Axes]:
    """Return `count` axes, arranged in rows of at most `_MAX_COLUMNS`."""
    num_columns = min(count, _MAX_COLUMNS)
    grid = (
        figure.subplots(-(-count // num_columns), num_columns, squeeze=False, **options)
        .ravel()
        .tolist()
    )
    for axes in grid[count:]:
        axes.remove()
    return list(grid[:count])


def _draw_by_key(
    figure: Figure,
    panels: Sequence[_Panel],
    lines: Mapping[str, Mapping[str, list[Combination]]],
    runs: Sequence[View],
) -> str:
    """Draw the panels with a varied config key on the x axis.

    With several varied keys, each key gets a column of panels. With one, its panels form a grid.
    Returns a suffix for the title that says what was left out, or "" if nothing was.
    """
    count = len(panels) + 1
    columns: Any
    if len(lines) == 1:
        figure.set_size_inches(4 * min(count, _MAX_COLUMNS), 0.9 + 2.9 * -(-count // _MAX_COLUMNS))
        columns = [_grid(figure, count)]
    else:
        figure.set_size_inches(0.6 + 3.2 * len(lines), 0.9 + 2.2 * count)
        columns = figure.subplots(count, len(lines), sharey="row", squeeze=False).T
    for number, ((key, key_lines), column) in enumerate(zip(lines.items(), columns, strict=True)):
        shown = dict(itertools.islice(key_lines.items(), _MAX_LINES))
        xs = _x_positions(key, [varied for line in shown.values() for varied in line])
        for axes, panel in zip(column, panels, strict=False):
            for colour, (title, line) in enumerate(shown.items()):
                points = [(xs[format_value(v[key])], panel.points.get(repr(v))) for v in line]
                connect = _is_numeric(key, line)
                _draw_line(axes, [(x, p) for x, p in points if p], f"C{colour}", title, connect)
            _format_x_axis(axes, key, xs)
        if len(shown) > 1 and panels:
            column[0].legend(fontsize=7)
        colours = dict(zip(xs, colormaps["viridis"](np.linspace(0, 0.85, len(xs))), strict=True))
        for index, line in enumerate(shown.values()):
            for varied in line:
                name, dashes = format_value(varied[key]), _LINE_STYLES[index % len(_LINE_STYLES)]
                style = {"color": colours[name], "linestyle": dashes}
                _draw_curve(column[-1], runs, varied, label(name, 20) * (not index), style)
        _format_curve_axes(column[-1], runs, label(key))
        for axes, y_label in zip(
            column, [*(panel.label for panel in panels), _CURVE_LABEL], strict=True
        ):
            axes.grid(color=GRID)
            axes.set_ylabel(textwrap.fill(y_label, 26) * (not number))
    has_more = any(len(key_lines) > _MAX_LINES for key_lines in lines.values())
    return f"; each panel shows at most {_MAX_LINES} lines" * has_more


def _x_positions(key: str, combinations: Sequence[Combination]) -> dict[str, float]:
    """Return the x coordinate of each value of `key`, by the formatted value."""
    if _is_numeric(key, combinations):
        return {format_value(value): value for value in sorted(v[key] for v in combinations)}
    names = dict.fromkeys(format_value(varied[key]) for varied in combinations)
    return {name: x for x, name in enumerate(names)}


def _format_x_axis(axes: Axes, key: str, xs: Mapping[str, float]) -> None:
    if 0 < min(xs.values()) * _LOG_AXIS_RATIO <= max(xs.values()):
        axes.set_xscale("log")
        axes.minorticks_off()
    ticks = list(xs.items())[:: -(-len(xs) // _MAX_LABELS)]
    axes.set_xticks([x for _, x in ticks], [label(name, 14) for name, _ in ticks])
    axes.set_xlabel(label(key))


def _draw_line(
    axes: Axes, points: Sequence[tuple[float, _Point]], colour: str, name: str, connect: bool
) -> None:
    """Draw means, intervals and per-seed dots. `connect` joins them into a line with a band."""
    xs = [x for x, _ in points]
    mean, low, high, reference = (
        [getattr(point, key) for _, point in points] for key in ("mean", "low", "high", "reference")
    )
    if connect:
        axes.fill_between(xs, low, high, color=colour, alpha=0.18, linewidth=0)
    else:
        axes.vlines(xs, low, high, colour, linewidth=2)
    axes.plot(xs, mean, "D-" if connect else "D", color=colour, ms=4, label=label(name, 56))
    axes.plot(xs, reference, "k--", linewidth=1)
    for x, point in points:
        axes.plot([x] * len(point.by_seed), point.by_seed, ".", color=colour, ms=4, alpha=0.6)
        if point.truncated:
            axes.annotate(f" {point.truncated:,} truncated", (x, point.mean), va="bottom", size=7)


def _draw_curve(
    axes: Axes, runs: Sequence[View], varied: Combination, name: str, style: dict[str, Any]
) -> None:
    """Draw one combination's mean learning curve, with a confidence band across its seeds."""
    if curves := [run.curve for run in runs if repr(run.varied) == repr(varied) and run.curve]:
        by_step = np.transpose([curve.times_fair_share for curve in curves])
        mean, low, high = np.transpose([mean_interval(ratios) for ratios in by_step])
        millions = np.divide(curves[0].steps, 1e6)
        axes.fill_between(millions, low, high, color=style["color"], alpha=0.15, lw=0)
        axes.plot(millions, mean, marker=".", markersize=3, label=name or None, **style)


def _format_curve_axes(axes: Axes, runs: Sequence[View], title: str | None) -> None:
    """Set the limits, label and legend of the learning curves' axes.

    The y limit ignores the confidence bands, because with few seeds they reach far above the data.
    """
    ratios = [value for run in runs if run.curve for value in run.curve.times_fair_share]
    axes.set_ylim(0, 1.1 * np.nanmax([1, *ratios]))
    if np.isnan(ratios).all():
        axes.text(0.5, 0.5, "no learning curves", ha="center", transform=axes.transAxes)
    axes.set_xlabel("learner decisions, millions")
    lines, names = axes.get_legend_handles_labels()
    if 0 < len(names) <= _MAX_LABELS:
        axes.legend(
            lines, names, title=title, title_fontsize=7, fontsize=7, ncols=2 if title else 1
        )


def _draw_by_combination(
    figure: Figure, panels: Sequence[_Panel], combos: Sequence[Combination], runs: Sequence[View]
) -> str:
    """Draw the panels with the combinations on the y axis. This is for non-numeric keys.

    Returns a suffix for the title that says what was left out, or "" if nothing was.
    """
    shown, panels = combos[:_MAX_ROWS], panels or [_Panel("no run was finished", {})]
    names = [
        "\n".join(label(format_combination({key: v[key]}), 56) for key in v) or "base config"
        for v in shown
    ]
    row_height = max(0.4, 0.1 + 0.18 * len(combos[0]))
    heights = -(-len(panels) // _MAX_COLUMNS) * (0.9 + row_height * len(shown)), 3
    figure.set_size_inches(3.5 + 3 * min(len(panels), _MAX_COLUMNS), 0.9 + sum(heights))
    subfigures: Any = figure.subfigures(2, height_ratios=heights)
    grid, curves = _grid(subfigures[0], len(panels), sharey=True), subfigures[1].subplots()
    for axes, (title, points) in zip(grid, panels, strict=True):
        for y, varied in enumerate(shown):
            if point := points.get(repr(varied)):
                _draw_row(axes, y, point)
        axes.set_title(textwrap.fill(title, 40), size="medium")
        axes.grid(axis="x", color=GRID)
    grid[0].set_yticks(range(len(shown)), names)
    grid[0].set_ylim(len(shown) - 0.5, -0.5)
    for colour, varied in enumerate(shown[:_MAX_LINES]):
        name = label(format_combination(varied), 56)
        _draw_curve(curves, runs, varied, name, {"color": f"C{colour}"})
    _format_curve_axes(curves, runs, None)
    curves.set_ylabel(textwrap.fill(_CURVE_LABEL, 26))
    if len(combos) > _MAX_LINES:
        curves.set_title(f"the first {_MAX_LINES} combinations", size="medium")
    return f"; showing the first {len(shown)} of {len(combos)} combinations" * (
        len(shown) < len(combos)
    )


def _draw_row(axes: Axes, y: int, point: _Point) -> None:
    axes.vlines(point.reference, y - 0.5, y + 0.5, "black", "dashed", linewidth=1)
    axes.hlines(y - 0.1, point.low, point.high, "C0", linewidth=2)
    axes.plot(point.mean, y - 0.1, "D", color="C0")
    axes.plot(point.by_seed, [y + 0.2] * len(point.by_seed), ".", color="grey")
    if point.truncated:
        transform, text = axes.get_yaxis_transform(), f"{point.truncated:,} truncated"
        axes.text(1, y - 0.45, text, transform=transform, ha="right", va="top", size=7)
