"""The dump report's tables of dump times, dump rates, penalty rates and rollout gains.

The *dump time* is the number of ticks left at which a policy starts to dump. A *cell* is one
combination of picture cards and ticks left. The parameter `stats` has the statistics for one kind
of penalty hand (see `kinds.py`), with the fields that `DumpReport` documents.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from kaos_env._base import View, format_count
from kaos_train._reports import percent, percent_range, plain_table

from .cells import MIN_DECISIONS, format_cards, game_from_facts
from .kinds import KIND_DESCRIPTIONS
from .statistics import DumpStatistics


def format_dump_time(time: View) -> str:
    """Format a dump time and its interval like "4 (3 to 6)", or as "-" if there is no data."""
    return f"{time.ticks_left} ({time.ci_low} to {time.ci_high})" if time.count else "-"


def data_source(*reports: DumpStatistics) -> str:
    """Return where the reports' dump times come from."""
    sources = ("played games" if r.facts.games else "the fixed positions" for r in reports)
    return " or ".join(dict.fromkeys(sources))


def dump_time_comparison(reports: Sequence[DumpStatistics]) -> Iterator[RenderableType]:
    """Yield a table of all the policies' dump times for each kind of penalty hand."""
    first = reports[0]
    for kind in first.by_kind():
        times = [(r.facts.policy, r.by_kind()[kind].dump_time.values()) for r in reports]
        yield plain_table(
            f"Dump times (ticks left when dumping starts) in {data_source(*reports)}, by number of "
            f"picture cards, for hands in which {KIND_DESCRIPTIONS[kind]}",
            ("policy", *(format_count(cards, "card") for cards in first.dump_time)),
            [(name, *map(format_dump_time, entries)) for name, entries in times],
        )


def early_and_late_comparison(reports: Sequence[DumpStatistics]) -> Iterator[RenderableType]:
    """Yield a table of everyone's early and late dump rates for each kind of penalty hand."""
    facts, played = reports[0].facts, [report for report in reports if report.facts.games]
    for kind in reports[0].by_kind():
        yield plain_table(
            f"Dump rates in played games, for hands in which {KIND_DESCRIPTIONS[kind]}",
            ("player", "games", f"with {facts.early_from} or more ticks left", _late_period(facts)),
            [
                (r.facts.policy, f"{r.facts.games:,}", *map(_format_rate, rates.values()))
                for r in played
                for rates in [r.early_and_late(kind)]
            ],
            ["n: the number of decisions. The ranges are 95% confidence intervals"],
        )


def curve_tables(report: DumpStatistics) -> Iterator[RenderableType]:
    """Yield a heading and the tables for each kind of penalty hand.

    A *curve* is a statistic, such as the dump rate, as a function of the ticks left.
    """
    if not (report.facts.games or report.facts.positions):
        return
    for kind, stats in report.by_kind().items():
        yield Text(f"== Hands in which {KIND_DESCRIPTIONS[kind]} ==", "bold")
        yield _dump_time_table(report, stats)
        yield from _played_tables(report, stats)
        yield from _position_tables(report, stats)
        yield from _rollout_tables(report, stats)


def _dump_time_table(report: DumpStatistics, stats: Any) -> RenderableType:
    rows = [
        (cards, format_dump_time(time), percent(time.agreement), f"{time.count:,}")
        for cards, time in stats.dump_time.items()
    ]
    return plain_table(
        f"Dump time: when the policy starts to dump in {data_source(report)}",
        ("picture cards", "dump time", "agreement", "decisions"),
        rows,
        [
            "dump time: the policy behaves most like the rule 'dump when this many ticks or fewer "
            "are left'",
            "agreement: the share of the decisions that follow this rule",
        ],
    )


def _cell_table(
    report: DumpStatistics,
    title: str,
    cells: Mapping[tuple[int, int], View],
    headings: Sequence[str],
    format_cell: Callable[[View], Sequence[str]],
    notes: Sequence[str] = (),
) -> RenderableType:
    """Return a table of cells, with one row for each number of ticks left.

    Each number of picture cards has a group of columns. The first is headed like "3 cards", and
    `headings` names the others. `format_cell` returns one cell's text for each column of a group.
    """
    columns, card_counts = ["ticks"], report.card_counts()
    for cards in card_counts:
        columns += [format_count(cards, "card"), *headings]
    rows = []
    for ticks_left in reversed(report.ticks):
        row_cells = (cells.get((cards, ticks_left)) for cards in card_counts)
        groups = (format_cell(cell) if cell else ["-"] * (1 + len(headings)) for cell in row_cells)
        rows.append([ticks_left, *itertools.chain(*groups)])
    return plain_table(title, columns, rows, notes, group_size=1 + len(headings))


def _played_tables(report: DumpStatistics, stats: Any) -> Iterator[RenderableType]:
    if not stats.played:
        return
    has_small_cells = any(cell.dump.count < MIN_DECISIONS for cell in stats.played.values())
    note = f"* fewer than {MIN_DECISIONS:,} decisions; play more games for a reliable rate"
    notes = [note] if has_small_cells else []
    yield _cell_table(
        report,
        f"Dump rate in {format_count(report.facts.games, 'played game')}, by ticks left and "
        "picture cards",
        stats.played,
        ("95% CI", "n"),
        lambda cell: _rate_columns(cell.dump),
        ["n: the number of decisions", *notes, *_timing_notes(stats.timing, report.facts)],
    )
    yield _cell_table(
        report,
        "Penalty rate: the share of decisions after which the round ended with a penalty hand",
        stats.played,
        ("95% CI", "if dump"),
        lambda cell: [*_rate_columns(cell.penalty)[:2], percent(cell.penalty_after_dump.rate)],
        ["if dump: the penalty rate among the decisions that were dumps"],
    )


def _position_tables(report: DumpStatistics, stats: Any) -> Iterator[RenderableType]:
    if stats.positions:
        facts = report.facts
        yield _cell_table(
            report,
            f"Dump rate in the fixed positions that have this kind of hand. The full set "
            f"has {facts.positions:,} positions for each number of picture cards (hash "
            f"{facts.positions_sha256[:8]})",
            stats.positions,
            ("95% CI",),
            lambda cell: _rate_columns(cell.dump)[:2],
            _timing_notes(stats.position_timing, facts),
        )


def _rollout_tables(report: DumpStatistics, stats: Any) -> Iterator[RenderableType]:
    if not stats.rollouts:
        return
    pairs = f"{format_count(report.facts.rollouts, 'pair')} of rollouts per position and tick"
    yield _cell_table(
        report,
        f"Gain of a dump over a hold, in squares moved this round, from {pairs}",
        stats.rollouts,
        ("95% CI",),
        lambda cell: _gain_columns(cell.squares, 1, 2),
        list(map(_crossover_note, stats.crossover.values())),
    )
    if report.facts.win_rates:
        yield _cell_table(
            report,
            f"Gain of a dump over a hold, in points of win rate, from {pairs}",
            stats.rollouts,
            ("95% CI",),
            lambda cell: _gain_columns(cell.won, 100, 1),
        )


def _rate_columns(share: View) -> list[str]:
    """Format a result of `cells.share` as three columns: rate, interval in percent, and count."""
    count = f"{share.count:,}{'*' if share.count < MIN_DECISIONS else ''}"
    interval = "-" if not share.count else f"{100 * share.ci_low:.0f}-{100 * share.ci_high:.0f}"
    return [percent(share.rate), interval, count]


def _gain_columns(outcome: View, scale: int, digits: int) -> list[str]:
    """Format the gain of a dump, multiplied by `scale`, as two columns: value and interval."""
    gain, low, high = (f"{scale * outcome[k]:+.{digits}f}" for k in ("gain", "ci_low", "ci_high"))
    return [gain, "-" if np.isnan(outcome.ci_low) else f"{low} to {high}"]


def _format_rate(share: View) -> str:
    interval = percent_range(share.ci_low, share.ci_high)
    return f"{percent(share.rate)} ({interval}, n={share.count:,})" if share.count else "unknown"


def _late_period(facts: View) -> str:
    if game_from_facts(facts).variant.sand_spread:
        return f"with {facts.late_from} or fewer ticks left"
    return f"in the last {facts.late_from} ticks" if facts.late_from > 1 else "in the last tick"


def describe_rates(rates: Mapping[str, View], facts: View) -> str:
    """Return the `late` and the `early` dump rate as part of a sentence."""
    text = f"the dump rate is {_format_rate(rates['late'])} {_late_period(facts)}"
    if facts.early_from <= facts.settings["ticks_per_round"]:
        text += f", and {_format_rate(rates['early'])} with {facts.early_from} or more left"
    return text


def _timing_notes(timing: Mapping[int, View], facts: View) -> list[str]:
    """Return a note with the late and the early dump rate for each number of picture cards."""
    return [f"{format_cards(n)}: {describe_rates(rates, facts)}" for n, rates in timing.items()]


def _crossover_note(crossover: View) -> str:
    """Return a note on the number of ticks left at which a dump becomes better than a hold."""
    ticks = crossover.ticks_left
    when = f"pays off with {ticks} or fewer ticks left" if ticks else "does not pay off"
    interval = f"95% CI: {crossover.ci_low} to {crossover.ci_high} ticks"
    return f"{format_cards(crossover.picture_cards)}: dumping {when} ({interval})"
