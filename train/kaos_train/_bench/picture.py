"""The benchmark's picture: each ratio against its goal, and the limits that are kept."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from kaos_train._reports import BLUE, GREY, GRID, INK, ORANGE, Figure

from .figures import Metric, short

_COLOURS = {True: BLUE, False: ORANGE, None: GREY}
_WORDS = {True: "goal met", False: "goal missed", None: "no goal"}


def draw(metrics: Sequence[Metric], title: str, canvas: Figure) -> None:
    limits = [f for f in metrics if f.goal and not f.goal.at_least]
    speeds = [f for f in metrics if f not in limits]
    panels = [
        (figures, words)
        for figures, words in ((speeds, "times as fast"), (limits, "lower is better"))
        if figures
    ]
    canvas.set_size_inches(9.5, 1 + 0.6 * len(panels) + 0.46 * len(metrics))
    heights = [len(figures) for figures, _ in panels]
    grid = canvas.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, (figures, words) in zip(grid[:, 0], panels, strict=True):
        _draw_bars(axes, figures, log=figures is speeds)
        axes.set_xlabel(words)
    verdicts = dict.fromkeys(figure.met for figure in metrics if figure.samples)
    goal = Line2D([], [], color=INK, marker="D", markerfacecolor="white", linestyle="")
    canvas.legend(
        [*(Patch(color=_COLOURS[met]) for met in verdicts), goal],
        [*(_WORDS[met] for met in verdicts), "the goal"],
        loc="outside lower center",
        ncols=4,
        frameon=False,
    )
    canvas.suptitle(title)


def _draw_bars(axes: Axes, figures: Sequence[Metric], log: bool) -> None:
    marks = [1.0, *(f.goal.bound for f in figures if f.goal)]
    marks += [value for f in figures if f.samples for value in f.spread]
    left = min(marks) / 2 if log else 0.0
    if log:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    for place, figure in enumerate(figures):
        words = "skipped"
        if figure.samples:
            median, low, high = figure.spread
            axes.barh(place, median - left, 0.6, left, color=_COLOURS[figure.met])
            axes.hlines(place, low, high, color=INK, linewidth=1.4)
            words = short(median) + figure.unit
        if figure.goal:
            axes.plot(figure.goal.bound, place, "D", color=INK, markerfacecolor="white")
        axes.text(1.01, place, words, transform=axes.get_yaxis_transform(), va="center")
    names = [f.what + (f"\nagainst {f.against}" if f.against else "") for f in figures]
    axes.set_yticks(range(len(figures)), names, size=9)
    axes.set(xlim=(left, 1.15 * max(marks)), ylim=(len(figures) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color=GRID)
