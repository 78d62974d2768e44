"""The timing picture: one panel of how often a policy dumps, by the time that it is shown."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kaos_env._base import View
from kaos_train._reports import BLUE, FAINT, GREY, GRID, INK, label, percent

from .kinds import GOES_BACK, KIND_WORDS, STAYS
from .statistics import DumpStatistics
from .timing_tables import verdict_words

_DILEMMA = "Some cards cost a penalty if the time runs out. To dump is to offer them away."
_AT_STAKE = {
    GOES_BACK: "the penalty would move its pawn back",
    STAYS: "its pawn cannot go back, so less is at stake",
}
_TITLE_LETTERS = 58


def draw(reports: Sequence[DumpStatistics], figure: Figure) -> None:
    """For one policy, a line for each kind of hand. For several, a line for each policy."""
    first: Any = reports[0]
    ticks, test, name = first.ticks, first.timing_test, label(first.facts.policy)
    title = "Who has learned when to dump?" if reports[1:] else verdict_words(test, name)
    title = textwrap.fill(title, _TITLE_LETTERS)
    figure.set_size_inches(8.4, 5.2 + 0.25 * len(reports))
    figure.suptitle(title, x=0.012, ha="left", size=16, weight="bold", color=INK)
    axes = figure.subplots()
    style_time_axis(axes, list(map(str, ticks)), size=10)
    axes.set_ylim(-0.03, 1.14)
    axes.set_yticks(np.linspace(0, 1, 5))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylabel("Dump rate, in the same hands", size=11, color=INK)
    arrow = "\N{RIGHTWARDS ARROW}"
    axes.set_xlabel(
        f"Ticks left on the hourglass shown (time runs out {arrow})", size=11, color=INK
    )
    note = _draw_policies(axes, reports) if reports[1:] else _draw_policy(axes, test, ticks)
    axes.set_title(f"{_DILEMMA}\n{note}", loc="left", size=10.5, color=FAINT, pad=10)
    # The space keeps a name that starts with an underscore in the legend.
    names = [f" {line.get_label()}" for line in axes.lines]
    figure.legend(axes.lines, names, loc="outside lower left", frameon=False, fontsize=11)


def _draw_policy(axes: Axes, test: View, ticks: Sequence[int]) -> str:
    """Returns a line for the subtitle, as `_draw_policies` does."""
    for kind, curve in test.curves.items():
        _draw_curve(axes, curve, BLUE if kind == test.tested else GREY, f"when {_AT_STAKE[kind]}")
    if test.decisions and ticks[1:]:
        first_early = sum(tick < test.early_from for tick in ticks)
        _mark_ticks(axes, first_early, len(ticks) - 1)
        _mark_ticks(axes, 0, 0)
        for place, words, side in (
            (len(ticks) - 0.7, f"{test.dump_rate_early:.0%} with much time", "left"),
            (-0.4, f"{test.dump_rate_late:.0%} at the last tick", "right"),
        ):
            axes.text(place, 1.06, words, ha=side, size=12, weight="bold", color=BLUE)
    true, wrong = (percent(test[key].win_rate) for key in ("true_time", "wrong_time"))
    return f"It wins {true} of its games, and {wrong} when shown a wrong time."


def _mark_ticks(axes: Axes, first: int, last: int) -> None:
    axes.axvspan(first - 0.45, last + 0.45, color=BLUE, alpha=0.07, linewidth=0)


def _draw_policies(axes: Axes, reports: Sequence[Any]) -> str:
    for number, report in enumerate(reports):
        test = report.timing_test
        words = verdict_words(test, label(report.facts.policy))
        _draw_curve(axes, test.curves[test.tested], f"C{number}", words)
    return f"Each line is one policy, in the hands where {KIND_WORDS[test.tested]}."


def _draw_curve(axes: Axes, curve: Sequence[View], colour: str, words: str) -> None:
    rate, low, high = ([point[key] for point in curve] for key in ("rate", "ci_low", "ci_high"))
    axes.fill_between(range(len(curve)), low, high, color=colour, alpha=0.18, linewidth=0)
    style: Any = {"linestyle": "--", "zorder": 2} if colour == GREY else {"marker": "o", "lw": 3}
    axes.plot(rate, color=colour, label=words, **style)


def style_time_axis(axes: Axes, ticks: Sequence[str], size: float = 8.5) -> None:
    """Make time run to the right."""
    axes.set_xticks(range(len(ticks)), ticks, size=size)
    axes.set_xlim(len(ticks) - 0.4, -0.6)
    axes.tick_params(length=0, colors=FAINT, labelbottom=True)
    axes.grid(axis="y", color=GRID, linewidth=0.8)
    axes.spines[:].set_visible(False)
