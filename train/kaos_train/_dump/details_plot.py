"""The details plot, which shows dump rates, the gain of a dump over a hold, and the clock test.

Each kind of penalty hand (see `kinds.py`) is plotted separately. A *cell* is one combination of
picture cards and ticks left. `DumpReport` documents the statistics that are plotted.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from kaos_env._base import View, format_count
from kaos_train._reports import BLUE, FAINT, GREY, INK, ORANGE, label

from .cells import MIN_DECISIONS, format_cards, game_from_facts
from .clock_tables import format_card_range, format_clock
from .curve_tables import data_source, format_dump_time
from .kinds import KIND_DESCRIPTIONS
from .statistics import DumpStatistics
from .timing_plot import style_time_axis

_PLAYED_COLOUR, _FIXED_COLOUR, _PENALTY_COLOUR = BLUE, "#9ccbee", ORANGE
_DUMP_COLOUR, _HOLD_COLOUR, _SHADE_COLOUR = BLUE, GREY, "#fbf1d8"
_LINE_STYLES: dict[str, dict[str, Any]] = {
    "dump rate in played games": {
        "color": _PLAYED_COLOUR,
        "linewidth": 2,
        "marker": "o",
        "zorder": 5,
    },
    "dump rate in fixed positions": {"color": _FIXED_COLOUR, "linewidth": 4.5, "zorder": 4},
    "round ends in a penalty": {
        "color": _PENALTY_COLOUR,
        "linewidth": 1.4,
        "linestyle": (0, (3, 1.5)),
    },
}

Cells = Mapping[tuple[int, int], View]


def draw(reports: Sequence[DumpStatistics], figure: Figure) -> None:
    """Draw the details plot on an empty figure. There is one report per policy."""
    if reports[1:]:
        _draw_several(reports, figure)
    else:
        _draw_one(reports[0], figure)


def _draw_one(report: DumpStatistics, figure: Figure) -> None:
    """Draw one policy's rates and gains, and shade the ticks at which a dump beats a hold.

    The shading covers the ticks up to the lower confidence bound of `cells.crossovers`.
    """
    verb = "do" if report.is_from_replays and report.facts.policy.startswith("people") else "does"
    panels = _Panels(figure, report, f"When {verb} {label(report.facts.policy)} dump?")
    for (kind, cards), (rate_axes, *gain_axes) in panels.columns.items():
        stats = report.by_kind()[kind]
        _draw_rates(rate_axes, report.ticks, stats, cards)
        if (time := stats.dump_time[cards]).count:
            text = f"best-fit dump time: {format_dump_time(time)} ticks left"
            rate_axes.text(
                0.03, 0.97, text, transform=rate_axes.transAxes, va="top", color=INK, size=9
            )
        for axes, (outcome, scale, _) in zip(gain_axes, panels.gain_specs, strict=True):
            _draw_gains(axes, scale * _series(report.ticks, stats.rollouts, cards, outcome, "gain"))
        if cards in stats.crossover and (ticks := stats.crossover[cards].ci_low):
            for axes in rate_axes, *gain_axes:
                axes.axvspan(
                    -0.6, report.ticks.index(ticks) + 0.5, color=_SHADE_COLOUR, zorder=0, lw=0
                )
    _draw_legend(panels.legend, _legend_entries(report))
    if test := report.clock_test:
        _draw_clocks(panels.clock_axes, test, BLUE)


def _draw_several(reports: Sequence[DumpStatistics], figure: Figure) -> None:
    """Draw a line per policy. If no games were played, the rates are from the fixed positions."""
    title = f"When does each {'player' if reports[-1].is_from_replays else 'policy'} dump?"
    panels = _Panels(figure, reports[0], title, f"Dump rate in {data_source(*reports)}")
    entries = []
    for number, report in enumerate(reports):
        colour, by_kind = f"C{number}", report.by_kind()
        for (kind, cards), (rate_axes, *gain_axes) in panels.columns.items():
            cells = by_kind[kind].played if report.facts.games else by_kind[kind].positions
            _draw_band(rate_axes, _series(report.ticks, cells, cards, "dump", "rate"), colour)
            for axes, (outcome, scale, _) in zip(gain_axes, panels.gain_specs, strict=True):
                gain = _series(report.ticks, by_kind[kind].rollouts, cards, outcome, "gain")
                _draw_band(axes, scale * gain, colour)
        if report.clock_test:
            _draw_clocks(panels.clock_axes, report.clock_test, colour)
        cards, time = max(report.dump_time.items())
        result = f"dump time {format_dump_time(time)}" if time.count else "no decisions"
        text = f"{label(report.facts.policy)}: {result} with {format_cards(cards)}"
        if report.is_from_replays:
            text += f", in {format_count(report.facts.games, 'replay')}"
        entries.append((text, Line2D([], [], color=colour, linewidth=2)))
    _draw_legend(panels.legend, entries, ncols=2)


class _Panels:
    """The empty axes of the plot: a block for each kind of hand, and the clock test below them.

    A block has a column of panels for each number of picture cards. A column's first panel shows
    rates, and the panels below it show what a dump gains over a hold.

    Attributes:
        columns: The axes of each column, from top to bottom, keyed by `(kind, picture cards)`.
        gain_specs: `(outcome, scale, axis label)` for each panel that shows a gain.
        legend: The subfigure that the legend goes in.
        clock_axes: The axes of the clock test. The attribute exists only if that test was run.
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
        won = "won", 100, "Win rate (% points),\ndump minus hold"
        self.gain_specs = (
            [squares, won] if facts.win_rates else [squares] if report.rollouts else []
        )
        self._time_label = "ticks left" + ", at most" * bool(
            game_from_facts(facts).variant.sand_spread
        )
        block_height = 3.6 + 2.1 * len(self.gain_specs)
        heights = [0.72, *[block_height] * len(kinds), *[3.2] * bool(report.clock_test)]
        figure.set_size_inches(max(11, 3.4 * len(report.card_counts())), sum(heights))
        subfigures: Any = figure.subfigures(len(heights), height_ratios=heights)
        heading, *parts = subfigures
        heading.text(0.006, 0.62, title, size=17, weight="bold")
        heading.text(0.006, 0.2, _format_subtitle(facts), size=10, color=FAINT)
        self.legend = parts[len(kinds) - 1]
        self.columns: dict[tuple[str, int], Any] = {}
        for kind, part in zip(kinds, parts, strict=False):
            self._add_block(part, report, kind, rates_label)
        if test := report.clock_test:
            self.clock_axes = parts[-1].subplots()
            title = f"The clock test, with {format_card_range(test)}: forced dump times (dots) "
            self.clock_axes.set_title(f"{title}and free play (dashed)", size=11.5, weight="bold")
            ticks = [format_clock(test, clock.ticks_left) for clock in test.clocks]
            style_time_axis(self.clock_axes, [text.replace(" ", "\n", 1) for text in ticks])
            self.clock_axes.set_xlabel(
                f"time from which the policy is forced to dump ({self._time_label})", color=FAINT
            )
            self.clock_axes.set_ylabel(
                f"Win rate in {format_count(test.own.games, 'game')} (%)", color=INK
            )

    def _add_block(self, part: Any, report: DumpStatistics, kind: str, rates_label: str) -> None:
        part.suptitle(
            f"Hands in which {KIND_DESCRIPTIONS[kind]}", x=0.006, ha="left", size=13, color=BLUE
        )
        grid = part.subplots(
            1 + len(self.gain_specs),
            len(report.card_counts()),
            sharex=True,
            sharey="row",
            squeeze=False,
            gridspec_kw={"wspace": 0.06, "hspace": 0.06},
            height_ratios=[1.3] + [1] * len(self.gain_specs),
        )
        for cards, column in zip(report.card_counts(), grid.T, strict=True):
            self.columns[kind, cards] = column
            column[0].set_title(f"A bonus set and {format_cards(cards)}", size=11.5, weight="bold")
            column[0].set_ylim(-0.03, 1.14)
            column[0].yaxis.set_major_formatter(PercentFormatter(1))
            for axes in column:
                style_time_axis(axes, list(map(str, report.ticks)))
            for axes in column[1:]:
                axes.axhline(0, color=INK, linewidth=0.8)
            column[-1].set_xlabel(self._time_label, color=FAINT)
        names = [rates_label, *(gain[2] for gain in self.gain_specs)]
        for axes, text in zip(grid[:, 0], names, strict=True):
            axes.set_ylabel(text, color=INK)


def _format_subtitle(facts: View) -> str:
    counts = [format_count(facts.games, "game")] if facts.games else []
    if facts.positions:
        counts.append(f"{facts.positions:,} fixed positions per number of picture cards")
    match = f"Super Kaos, {facts.settings['num_players']} players, against {label(facts.against)}"
    return f"{match}. {'; '.join(counts) or 'Clock test only'}. 95% confidence intervals."


def _series(ticks: Sequence[int], cells: Cells, cards: int, name: str, *keys: str) -> Any:
    """Return the values of the statistic `name` at each tick, for one number of picture cards.

    The result has a row for each field in `keys`, then rows for `ci_low` and `ci_high`. It has a
    column for each tick, with NaN for missing cells. For example, `name="dump"` with the key "rate"
    gives the dump rate and its interval.
    """
    keys += "ci_low", "ci_high"
    column = [cells.get((cards, tick)) for tick in ticks]
    return np.array([[cell[name][key] if cell else np.nan for cell in column] for key in keys])


def _draw_rates(axes: Axes, ticks: Sequence[int], stats: Any, cards: int) -> None:
    """Draw the dump and penalty rates. Hollow dots mark the cells with few decisions."""
    x = np.arange(len(ticks))
    sources = (stats.played, "dump"), (stats.positions, "dump"), (stats.played, "penalty")
    for style, (cells, name) in zip(_LINE_STYLES.values(), sources, strict=True):
        rate, count, low, high = _series(ticks, cells, cards, name, "rate", "count")
        axes.fill_between(x, low, high, color=style["color"], alpha=0.16, linewidth=0)
        axes.plot(x, rate, markersize=4.5, **style)
        if "marker" in style:
            is_small = count < MIN_DECISIONS
            axes.plot(x[is_small], rate[is_small], "o", color="white", markersize=2.6, zorder=6)


def _draw_band(axes: Axes, series: Any, colour: str) -> None:
    """Draw a line with its confidence band, from `series = (values, low, high)`."""
    values, low, high = series
    axes.fill_between(range(len(values)), low, high, color=colour, alpha=0.16, linewidth=0)
    axes.plot(values, color=colour, linewidth=2, marker="o", markersize=3.5)


def _draw_clocks(axes: Axes, test: View, colour: str) -> None:
    """Draw the win rate under each clock, and a dashed line for the win rate with no clock."""
    keys = "win_rate", "ci_low", "ci_high"
    _draw_band(axes, [[100 * clock[key] for clock in test.clocks] for key in keys], colour)
    free_rate, low, high = (100 * test.own[key] for key in keys)
    axes.axhspan(low, high, color=colour, alpha=0.08, linewidth=0)
    axes.axhline(free_rate, color=colour, linestyle="--", linewidth=1.5)


def _draw_gains(axes: Axes, series: Any) -> None:
    """Draw the gain of a dump over a hold as a bar at each tick, with confidence intervals."""
    gain, low, high = series
    x = np.arange(len(gain))
    axes.bar(x, gain, 0.72, color=np.where(gain > 0, _DUMP_COLOUR, _HOLD_COLOUR).tolist())
    axes.vlines(x, low, high, color=INK, linewidth=1)
    axes.margins(y=0.14)
    for text, height, alignment, colour in (
        ("dumping is better", 0.97, "top", _DUMP_COLOUR),
        ("holding is better", 0.02, "bottom", FAINT),
    ):
        axes.text(0.03, height, text, transform=axes.transAxes, va=alignment, color=colour, size=9)
    axes.use_sticky_edges = False


def _legend_entries(report: DumpStatistics) -> list[tuple[str, Line2D]]:
    has_data = bool(report.played), bool(report.positions), bool(report.played)
    entries = {
        text: Line2D([], [], markersize=4.5, **style)
        for (text, style), present in zip(_LINE_STYLES.items(), has_data, strict=True)
        if present
    }
    cells = (cell for stats in report.by_kind().values() for cell in stats.played.values())
    if any(cell.dump.count < MIN_DECISIONS for cell in cells):
        hollow: Any = {"color": _PLAYED_COLOUR, "marker": "o", "markerfacecolor": "white", "ls": ""}
        entries[f"under {MIN_DECISIONS:,} decisions"] = Line2D([], [], markersize=4.5, **hollow)
    if report.crossover:
        entries["dumping clearly gains squares"] = Line2D(
            [], [], color=_SHADE_COLOUR, linewidth=10, solid_capstyle="butt"
        )
    return list(entries.items())


def _draw_legend(figure: Any, entries: list[tuple[str, Line2D]], ncols: int = 5) -> None:
    labels, lines = [text for text, _ in entries], [line for _, line in entries]
    figure.legend(lines, labels, loc="outside lower center", ncols=ncols, frameon=False, fontsize=9)
