"""The timing plot, which shows a policy's dump rate against the time in its observation."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kaos_env._base import View
from kaos_train._reports import BLUE, FAINT, GREY, GRID, INK, label, percent

from .kinds import GOES_BACK, KIND_DESCRIPTIONS, STAYS
from .statistics import DumpStatistics
from .timing_tables import format_verdict

_PENALTY_EXPLANATION = (
    "A bonus set with too few picture cards costs a penalty when the time runs out.\n"
    "To dump is to offer cards so that the set is broken up."
)
_KIND_LABELS = {
    GOES_BACK: "the penalty would move its pawn back",
    STAYS: "its pawn cannot move back, so less is at stake",
}
_TITLE_WIDTH = 58


def draw(reports: Sequence[DumpStatistics], figure: Figure) -> None:
    """Draw the timing plot on an empty figure. There is one report per policy.

    A single policy gets a line for each kind of penalty hand (see `kinds.py`). Several policies
    get one line each.
    """
    first: Any = reports[0]
    ticks, test, name = first.ticks, first.timing_test, label(first.facts.policy)
    title = (
        "Which policies have learned when to dump?" if reports[1:] else format_verdict(test, name)
    )
    title = textwrap.fill(title, _TITLE_WIDTH)
    figure.set_size_inches(8.4, 5.2 + 0.25 * len(reports))
    figure.suptitle(title, x=0.012, ha="left", size=16, weight="bold", color=INK)
    axes = figure.subplots()
    style_time_axis(axes, list(map(str, ticks)), size=10)
    axes.set_ylim(-0.03, 1.14)
    axes.set_yticks(np.linspace(0, 1, 5))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylabel("Dump rate (same hands at every tick)", size=11, color=INK)
    arrow = "\N{RIGHTWARDS ARROW}"
    axes.set_xlabel(
        f"Ticks left, as shown to the policy (time runs out {arrow})", size=11, color=INK
    )
    note = _draw_policies(axes, reports) if reports[1:] else _draw_policy(axes, test, ticks)
    axes.set_title(f"{_PENALTY_EXPLANATION}\n{note}", loc="left", size=10.5, color=FAINT, pad=10)
    # Matplotlib hides legend labels that start with an underscore, so prefix a space.
    names = [f" {line.get_label()}" for line in axes.lines]
    figure.legend(axes.lines, names, loc="outside lower left", frameon=False, fontsize=11)


def _draw_policy(axes: Axes, test: View, ticks: Sequence[int]) -> str:
    """Draw one policy's curves and its early and late rates. Return a line for the subtitle."""
    for kind, curve in test.curves.items():
        _draw_curve(
            axes, curve, BLUE if kind == test.tested else GREY, f"when {_KIND_LABELS[kind]}"
        )
    if test.decisions and ticks[1:]:
        first_early = sum(tick < test.early_from for tick in ticks)
        _shade_ticks(axes, first_early, len(ticks) - 1)
        _shade_ticks(axes, 0, 0)
        for x, text, alignment in (
            (len(ticks) - 0.7, f"{test.dump_rate_early:.0%} with much time left", "left"),
            (-0.4, f"{test.dump_rate_late:.0%} at the last tick", "right"),
        ):
            axes.text(x, 1.06, text, ha=alignment, size=12, weight="bold", color=BLUE)
    true, wrong = (percent(test[key].win_rate) for key in ("true_time", "wrong_time"))
    return f"Win rate: {true} when shown the true time, and {wrong} when shown a wrong time."


def _shade_ticks(axes: Axes, first: int, last: int) -> None:
    """Shade the ticks with the indices `first` to `last`, inclusive."""
    axes.axvspan(first - 0.45, last + 0.45, color=BLUE, alpha=0.07, linewidth=0)


def _draw_policies(axes: Axes, reports: Sequence[Any]) -> str:
    """Draw each policy's curve, labelled with its verdict. Return a line for the subtitle."""
    for number, report in enumerate(reports):
        test = report.timing_test
        text = format_verdict(test, label(report.facts.policy))
        _draw_curve(axes, test.curves[test.tested], f"C{number}", text)
    return f"Each line is one policy, in hands where {KIND_DESCRIPTIONS[test.tested]}."


def _draw_curve(axes: Axes, curve: Sequence[View], colour: str, text: str) -> None:
    rate, low, high = ([point[key] for point in curve] for key in ("rate", "ci_low", "ci_high"))
    axes.fill_between(range(len(curve)), low, high, color=colour, alpha=0.18, linewidth=0)
    style: Any = {"linestyle": "--", "zorder": 2} if colour == GREY else {"marker": "o", "lw": 3}
    axes.plot(rate, color=colour, label=text, **style)


def style_time_axis(axes: Axes, ticks: Sequence[str], size: float = 8.5) -> None:
    """Label the x axis with `ticks`, reversed so that the time runs out towards the right."""
    axes.set_xticks(range(len(ticks)), ticks, size=size)
    axes.set_xlim(len(ticks) - 0.4, -0.6)
    axes.tick_params(length=0, colors=FAINT, labelbottom=True)
    axes.grid(axis="y", color=GRID, linewidth=0.8)
    axes.spines[:].set_visible(False)
