"""The details picture: dumps by picture cards, what a dump gains, and any clock test."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from kaos_env._base import View, counted
from kaos_train._reports import BLUE, FAINT, GREY, INK, ORANGE, label

from .cells import MIN_DECISIONS, cards_words, game_of
from .clock_tables import bound_words, clock_words
from .curve_tables import dump_time_words
from .kinds import KIND_WORDS
from .statistics import DumpStatistics
from .timing_picture import style_time_axis

_PLAYED, _FIXED, _PENALTY = BLUE, "#9ccbee", ORANGE
_DUMP, _HOLD, _SAND = BLUE, GREY, "#fbf1d8"
_SERIES: dict[str, dict[str, Any]] = {
    "dumps in played games": {"color": _PLAYED, "linewidth": 2, "marker": "o", "zorder": 5},
    "dumps in the fixed positions": {"color": _FIXED, "linewidth": 4.5, "zorder": 4},
    "still ends in the penalty": {"color": _PENALTY, "linewidth": 1.4, "linestyle": (0, (3, 1.5))},
}

Cells = Mapping[tuple[int, int], View]


def draw(reports: Sequence[DumpStatistics], figure: Figure) -> None:
    if reports[1:]:
        _draw_several(reports, figure)
    else:
        _draw_one(reports[0], figure)


def _draw_one(report: DumpStatistics, figure: Figure) -> None:
    panels = _Panels(figure, report, f"When does {label(report.facts.policy)} dump?")
    for (kind, cards), (rates, *gains) in panels.columns.items():
        curves = report.by_kind()[kind]
        _draw_rates(rates, report.ticks, curves, cards)
        if (time := curves.dump_time[cards]).count:
            words = f"dump time {dump_time_words(time)}"
            rates.text(0.03, 0.97, words, transform=rates.transAxes, va="top", color=INK, size=9)
        for axes, (outcome, scale, _) in zip(gains, panels.gains, strict=True):
            _draw_gains(
                axes, scale * _series(report.ticks, curves.rollouts, cards, outcome, "gain")
            )
        if cards in curves.crossover and (ticks := curves.crossover[cards].ci_low):
            for axes in rates, *gains:
                axes.axvspan(-0.6, report.ticks.index(ticks) + 0.5, color=_SAND, zorder=0, lw=0)
    _draw_legend(panels.legend, _legend_entries(report))
    if test := report.clock_test:
        _draw_clocks(panels.clocks, test, BLUE)


def _draw_several(reports: Sequence[DumpStatistics], figure: Figure) -> None:
    """A line for each policy: its dumps in played games, or else in the fixed positions."""
    where = "played games" if reports[0].facts.games else "fixed positions"
    panels, entries = _Panels(figure, reports[0], "When do they dump?", f"Dumps in {where}"), []
    for number, report in enumerate(reports):
        colour, by_kind = f"C{number}", report.by_kind()
        for (kind, cards), (rates, *gains) in panels.columns.items():
            cells = by_kind[kind].played if report.facts.games else by_kind[kind].positions
            _draw_band(rates, _series(report.ticks, cells, cards, "dump", "rate"), colour)
            for axes, (outcome, scale, _) in zip(gains, panels.gains, strict=True):
                gain = _series(report.ticks, by_kind[kind].rollouts, cards, outcome, "gain")
                _draw_band(axes, scale * gain, colour)
        if report.clock_test:
            _draw_clocks(panels.clocks, report.clock_test, colour)
        cards, time = max(report.dump_time.items())
        words = (
            f"{label(report.facts.policy)}: dump time {dump_time_words(time)}, {cards_words(cards)}"
        )
        entries.append((words, Line2D([], [], color=colour, linewidth=2)))
    _draw_legend(panels.legend, entries, across=2)


class _Panels:
    """The empty axes: a block for each kind of hand, and below them the clock test.

    A block has a column for each count of picture cards.
    """

    def __init__(
        self,
        figure: Figure,
        report: DumpStatistics,
        title: str,
        rates_label: str = "Share of decisions",
    ) -> None:
        facts, kinds = report.facts, list(report.by_kind())
        squares = "squares", 1, "Squares gained this round,\ndump minus hold"
        won = "won", 100, "Win rate in points,\ndump minus hold"
        self.gains = [squares, won] if facts.win_rates else [squares] if report.rollouts else []
        self._sand = "ticks left" + ", at most" * bool(game_of(facts).variant.sand_spread)
        block = 3.6 + 2.1 * len(self.gains)
        heights = [0.72, *[block] * len(kinds), *[3.2] * bool(report.clock_test)]
        figure.set_size_inches(max(11, 3.4 * len(report.card_counts())), sum(heights))
        subfigures: Any = figure.subfigures(len(heights), height_ratios=heights)
        heading, *parts = subfigures
        heading.text(0.006, 0.62, title, size=17, weight="bold")
        heading.text(0.006, 0.2, _subtitle(facts), size=10, color=FAINT)
        self.legend = parts[len(kinds) - 1]
        self.columns: dict[tuple[str, int], Any] = {}
        for kind, part in zip(kinds, parts, strict=False):
            self._add_block(part, report, kind, rates_label)
        if test := report.clock_test:
            self.clocks = parts[-1].subplots()
            title = f"The clock test, with {bound_words(test)}: fixed clocks (dots) "
            self.clocks.set_title(f"{title}and own choices (dashed)", size=11.5, weight="bold")
            ticks = [clock_words(test, clock.ticks_left) for clock in test.clocks]
            style_time_axis(self.clocks, [words.replace(" ", "\n", 1) for words in ticks])
            self.clocks.set_xlabel(f"dumps from this many {self._sand}", color=FAINT)
            self.clocks.set_ylabel(f"Wins, % of {counted(test.own.games, 'game')}", color=INK)

    def _add_block(self, part: Any, report: DumpStatistics, kind: str, rates_label: str) -> None:
        part.suptitle(f"Hands in which {KIND_WORDS[kind]}", x=0.006, ha="left", size=13, color=BLUE)
        grid = part.subplots(
            1 + len(self.gains),
            len(report.card_counts()),
            sharex=True,
            sharey="row",
            squeeze=False,
            gridspec_kw={"wspace": 0.06, "hspace": 0.06},
            height_ratios=[1.3] + [1] * len(self.gains),
        )
        for cards, column in zip(report.card_counts(), grid.T, strict=True):
            self.columns[kind, cards] = column
            column[0].set_title(f"A bonus set and {cards_words(cards)}", size=11.5, weight="bold")
            column[0].set_ylim(-0.03, 1.14)
            column[0].yaxis.set_major_formatter(PercentFormatter(1))
            for axes in column:
                style_time_axis(axes, list(map(str, report.ticks)))
            for axes in column[1:]:
                axes.axhline(0, color=INK, linewidth=0.8)
            column[-1].set_xlabel(self._sand, color=FAINT)
        names = [rates_label, *(gain[2] for gain in self.gains)]
        for axes, words in zip(grid[:, 0], names, strict=True):
            axes.set_ylabel(words, color=INK)


def _subtitle(facts: View) -> str:
    counts = [f"{facts.games:,} games"] if facts.games else []
    if facts.positions:
        counts.append(f"{facts.positions:,} fixed positions for each count of cards")
    table = f"Super Kaos, {facts.settings['num_players']} players, against {label(facts.against)}"
    return f"{table}. {' and '.join(counts) or 'The clock test'}, with 95% intervals."


def _series(ticks: Sequence[int], cells: Cells, cards: int, name: str, *keys: str) -> Any:
    """An array over the ticks for each key and each end of the interval. Missing cells are NaN."""
    keys += "ci_low", "ci_high"
    found = [cells.get((cards, sand)) for sand in ticks]
    return np.array([[cell[name][key] if cell else np.nan for cell in found] for key in keys])


def _draw_rates(axes: Axes, ticks: Sequence[int], curves: Any, cards: int) -> None:
    places = np.arange(len(ticks))
    sources = (curves.played, "dump"), (curves.positions, "dump"), (curves.played, "penalty")
    for style, (cells, name) in zip(_SERIES.values(), sources, strict=True):
        rate, count, low, high = _series(ticks, cells, cards, name, "rate", "count")
        axes.fill_between(places, low, high, color=style["color"], alpha=0.16, linewidth=0)
        axes.plot(places, rate, markersize=4.5, **style)
        if "marker" in style:
            thin = count < MIN_DECISIONS
            axes.plot(places[thin], rate[thin], "o", color="white", markersize=2.6, zorder=6)


def _draw_band(axes: Axes, series: Any, colour: str) -> None:
    values, low, high = series
    axes.fill_between(range(len(values)), low, high, color=colour, alpha=0.16, linewidth=0)
    axes.plot(values, color=colour, linewidth=2, marker="o", markersize=3.5)


def _draw_clocks(axes: Axes, test: View, colour: str) -> None:
    keys = "win_rate", "ci_low", "ci_high"
    _draw_band(axes, [[100 * clock[key] for clock in test.clocks] for key in keys], colour)
    own, low, high = (100 * test.own[key] for key in keys)
    axes.axhspan(low, high, color=colour, alpha=0.08, linewidth=0)
    axes.axhline(own, color=colour, linestyle="--", linewidth=1.5)


def _draw_gains(axes: Axes, series: Any) -> None:
    gain, low, high = series
    places = np.arange(len(gain))
    axes.bar(places, gain, 0.72, color=np.where(gain > 0, _DUMP, _HOLD).tolist())
    axes.vlines(places, low, high, color=INK, linewidth=1)
    axes.margins(y=0.14)
    for words, height, side, colour in (
        ("dumping is better", 0.97, "top", _DUMP),
        ("holding is better", 0.02, "bottom", FAINT),
    ):
        axes.text(0.03, height, words, transform=axes.transAxes, va=side, color=colour, size=9)
    axes.use_sticky_edges = False


def _legend_entries(report: DumpStatistics) -> list[tuple[str, Line2D]]:
    shown = bool(report.played), bool(report.positions), bool(report.played)
    entries = {
        words: Line2D([], [], markersize=4.5, **style)
        for (words, style), present in zip(_SERIES.items(), shown, strict=True)
        if present
    }
    cells = (cell for curves in report.by_kind().values() for cell in curves.played.values())
    if any(cell.dump.count < MIN_DECISIONS for cell in cells):
        hollow: Any = {"color": _PLAYED, "marker": "o", "markerfacecolor": "white", "ls": ""}
        entries[f"under {MIN_DECISIONS:,} decisions"] = Line2D([], [], markersize=4.5, **hollow)
    if report.crossover:
        entries["dumping clearly pays in this round"] = Line2D(
            [], [], color=_SAND, linewidth=10, solid_capstyle="butt"
        )
    return list(entries.items())


def _draw_legend(figure: Any, entries: list[tuple[str, Line2D]], across: int = 5) -> None:
    words, lines = [words for words, _ in entries], [line for _, line in entries]
    figure.legend(lines, words, loc="outside lower center", ncols=across, frameon=False, fontsize=9)
