"""The dump picture: what the policy does as the sand runs out, above what a dump gains."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from kaos_env._base import View
from kaos_train._reports import BLUE, FAINT, GREY, GRID, INK, ORANGE, label

from .cells import MIN_DECISIONS, DumpStatistics, cards_words, variant_of
from .hands import penalty_cards

_PLAYED, _FIXED, _PENALTY = BLUE, "#9ccbee", ORANGE
_DUMP, _HOLD, _SAND = BLUE, GREY, "#fbf1d8"
_SERIES: dict[str, dict[str, Any]] = {
    "dumps in played games": {"color": _PLAYED, "linewidth": 2, "marker": "o", "zorder": 5},
    "dumps in the fixed positions": {"color": _FIXED, "linewidth": 4.5, "zorder": 4},
    "still ends in the penalty": {"color": _PENALTY, "linewidth": 1.4, "linestyle": (0, (3, 1.5))},
}

Cells = Mapping[tuple[int, int], View]


def draw(report: DumpStatistics, figure: Figure) -> None:
    facts, variant = report.facts, variant_of(report.facts)
    columns = penalty_cards(variant)
    squares = "squares", 1, "Squares gained this round,\ndump minus hold"
    won = "won", 100, "Win rate in points,\ndump minus hold"
    gains = [squares, won] if facts.win_rates else [squares] if report.rollouts else []
    figure.set_size_inches(max(11, 3.4 * len(columns)), 4.5 + 2.3 * len(gains))
    parts: Any = figure.subfigures(2, height_ratios=[0.72, 3.78 + 2.3 * len(gains)])
    heading, body = parts
    heading.text(0.006, 0.62, f"When does {label(facts.policy)} dump?", size=17, weight="bold")
    heading.text(0.006, 0.2, _subtitle(facts), size=10, color=FAINT)
    grid = body.subplots(
        1 + len(gains),
        len(columns),
        sharex=True,
        sharey="row",
        squeeze=False,
        gridspec_kw={"wspace": 0.06, "hspace": 0.06},
        height_ratios=[1.3] + [1] * len(gains),
    )
    for cards, column in zip(columns, grid.T, strict=True):
        column[0].set_title(f"A bonus set and {cards_words(cards)}", size=11.5, weight="bold")
        _draw_rates(column[0], report, cards)
        for axes, (outcome, scale, _) in zip(column[1:], gains, strict=True):
            _draw_gains(axes, report, cards, outcome, scale)
        for axes in column:
            _style_axes(axes, report, cards)
        column[-1].set_xlabel("ticks left" + ", at most" * bool(variant.sand_spread), color=FAINT)
    for axes, words in zip(grid[:, 0], ["Share of decisions", *(g[2] for g in gains)], strict=True):
        axes.set_ylabel(words, color=INK)
    _draw_legend(body, report)


def _subtitle(facts: View) -> str:
    counts = [f"{facts.games:,} games"] if facts.games else []
    counts += [f"{facts.positions:,} fixed positions a column"] if facts.positions else []
    table = f"Super Kaos, {facts.settings['num_players']} players, against {label(facts.against)}"
    return f"{table}. {' and '.join(counts)}, with 95% intervals."


def _series(report: DumpStatistics, cells: Cells, cards: int, name: str, *keys: str) -> Any:
    """An array over the ticks for each key and each end of the interval. Missing cells are NaN."""
    keys += "ci_low", "ci_high"
    found = [cells.get((cards, sand)) for sand in report.ticks]
    return np.array([[cell[name][key] if cell else np.nan for cell in found] for key in keys])


def _draw_rates(axes: Axes, report: DumpStatistics, cards: int) -> None:
    places = np.arange(len(report.ticks))
    sources = (report.played, "dump"), (report.positions, "dump"), (report.played, "penalty")
    for style, (cells, name) in zip(_SERIES.values(), sources, strict=True):
        rate, count, low, high = _series(report, cells, cards, name, "rate", "count")
        axes.fill_between(places, low, high, color=style["color"], alpha=0.16, linewidth=0)
        axes.plot(places, rate, markersize=4.5, **style)
        if "marker" in style:
            thin = count < MIN_DECISIONS
            axes.plot(places[thin], rate[thin], "o", color="white", markersize=2.6, zorder=6)
    axes.set_ylim(-0.03, 1.04)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_gains(axes: Axes, report: DumpStatistics, cards: int, outcome: str, scale: int) -> None:
    gain, low, high = scale * _series(report, report.rollouts, cards, outcome, "gain")
    places = np.arange(len(gain))
    axes.bar(places, gain, 0.72, color=np.where(gain > 0, _DUMP, _HOLD).tolist())
    axes.vlines(places, low, high, color=INK, linewidth=1)
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.margins(y=0.14)
    for words, height, side, colour in (
        ("dumping is better", 0.97, "top", _DUMP),
        ("holding is better", 0.02, "bottom", FAINT),
    ):
        axes.text(0.03, height, words, transform=axes.transAxes, va=side, color=colour, size=9)
    axes.use_sticky_edges = False


def _style_axes(axes: Axes, report: DumpStatistics, cards: int) -> None:
    """Make time run to the right, and shade the ticks at which dumping clearly pays."""
    count = len(report.ticks)
    axes.set_xticks(range(count), map(str, report.ticks), size=8.5)
    axes.set_xlim(count - 0.4, -0.6)
    axes.tick_params(length=0, colors=FAINT, labelbottom=True)
    axes.grid(axis="y", color=GRID, linewidth=0.8)
    axes.spines[:].set_visible(False)
    if report.crossover and (ticks := report.crossover[cards].ci_low):
        axes.axvspan(-0.6, report.ticks.index(ticks) + 0.5, color=_SAND, zorder=0, linewidth=0)


def _draw_legend(figure: Any, report: DumpStatistics) -> None:
    shown = bool(report.played), bool(report.positions), bool(report.played)
    entries = {
        words: Line2D([], [], markersize=4.5, **style)
        for (words, style), present in zip(_SERIES.items(), shown, strict=True)
        if present
    }
    if any(cell.dump.count < MIN_DECISIONS for cell in report.played.values()):
        hollow: Any = {"color": _PLAYED, "marker": "o", "markerfacecolor": "white", "ls": ""}
        entries[f"under {MIN_DECISIONS:,} decisions"] = Line2D([], [], markersize=4.5, **hollow)
    if report.crossover:
        entries["dumping clearly pays"] = Line2D(
            [], [], color=_SAND, linewidth=10, solid_capstyle="butt"
        )
    figure.legend(
        entries.values(),
        entries.keys(),
        loc="outside lower center",
        ncols=max(len(entries), 1),
        frameon=False,
        fontsize=9,
    )
