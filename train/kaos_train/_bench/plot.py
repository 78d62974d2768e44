"""The benchmark's plot: a bar for each metric, with speed ratios and costs in separate panels."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from kaos_train._reports import BLUE, GRID, INK, Figure

from .metrics import Metric, format_compact


def draw(metrics: Sequence[Metric], title: str, figure: Figure) -> None:
    speeds = [metric for metric in metrics if not metric.lower_is_better]
    costs = [metric for metric in metrics if metric.lower_is_better]
    panels = [
        (group, label)
        for group, label in ((speeds, "times as fast"), (costs, "lower is better"))
        if group
    ]
    figure.set_size_inches(9.5, 1 + 0.6 * len(panels) + 0.46 * len(metrics))
    heights = [len(group) for group, _ in panels]
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, (group, label) in zip(grid[:, 0], panels, strict=True):
        _draw_bars(axes, group, log_scale=group is speeds)
        axes.set_xlabel(label)
    figure.suptitle(title)


def _draw_bars(axes: Axes, metrics: Sequence[Metric], log_scale: bool) -> None:
    """Draw each metric's median as a bar, and its quartiles as a line."""
    values = [1.0, *(value for metric in metrics if metric.samples for value in metric.spread)]
    left = min(values) / 2 if log_scale else 0.0
    if log_scale:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    for y, metric in enumerate(metrics):
        text = "skipped"
        if metric.samples:
            median, low, high = metric.spread
            axes.barh(y, median - left, 0.6, left, color=BLUE)
            axes.hlines(y, low, high, color=INK, linewidth=1.4)
            text = format_compact(median) + metric.unit
        axes.text(1.01, y, text, transform=axes.get_yaxis_transform(), va="center")
    labels = [m.label + (f"\nrelative to {m.baseline}" if m.baseline else "") for m in metrics]
    axes.set_yticks(range(len(metrics)), labels, size=9)
    axes.set(xlim=(left, 1.15 * max(values)), ylim=(len(metrics) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color=GRID)
