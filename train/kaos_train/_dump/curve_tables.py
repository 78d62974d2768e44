"""The dump times, and the tables with a cell for each tick and count of picture cards."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from kaos_env._base import View, counted
from kaos_train._reports import percent, percent_range, plain_table

from .cells import MIN_DECISIONS, cards_words, game_of
from .kinds import KIND_WORDS
from .statistics import DumpStatistics


def dump_time_words(time: View) -> str:
    return f"{time.ticks_left} ({time.ci_low} to {time.ci_high})" if time.count else "-"


def _source(report: DumpStatistics) -> str:
    return "played games" if report.facts.games else "the fixed positions"


def dump_time_comparison(reports: Sequence[DumpStatistics]) -> Iterator[RenderableType]:
    first = reports[0]
    for kind in first.by_kind():
        times = [(r.facts.policy, r.by_kind()[kind].dump_time.values()) for r in reports]
        yield plain_table(
            f"Dump times in {_source(first)}, where {KIND_WORDS[kind]}",
            ("policy", *(counted(cards, "card") for cards in first.dump_time)),
            [(name, *map(dump_time_words, found)) for name, found in times],
        )


def curve_tables(report: DumpStatistics) -> Iterator[RenderableType]:
    """A section for each kind of penalty hand."""
    if not (report.facts.games or report.facts.positions):
        return
    for kind, curves in report.by_kind().items():
        yield Text(f"== Hands in which {KIND_WORDS[kind]} ==", "bold")
        yield _dump_time_table(report, curves)
        yield from _played_tables(report, curves)
        yield from _position_tables(report, curves)
        yield from _rollout_tables(report, curves)


def _dump_time_table(report: DumpStatistics, curves: Any) -> RenderableType:
    rows = [
        (cards, dump_time_words(time), percent(time.agreement), f"{time.count:,}")
        for cards, time in curves.dump_time.items()
    ]
    return plain_table(
        f"Dump time: the clock that fits its decisions in {_source(report)} best",
        ("picture cards", "dumps from ticks left", "fits", "of decisions"),
        rows,
    )


def _grid(
    report: DumpStatistics,
    title: str,
    cells: Mapping[tuple[int, int], View],
    headings: Sequence[str],
    entries: Callable[[View], Sequence[str]],
    notes: Sequence[str] = (),
) -> RenderableType:
    """A row for each tick, and a few columns for each count of picture cards."""
    columns, counts = ["ticks"], report.card_counts()
    for cards in counts:
        columns += [counted(cards, "card"), *headings]
    rows = []
    for sand in reversed(report.ticks):
        found = (cells.get((cards, sand)) for cards in counts)
        groups = (entries(cell) if cell else ["-"] * (1 + len(headings)) for cell in found)
        rows.append([sand, *itertools.chain(*groups)])
    return plain_table(title, columns, rows, notes, together=1 + len(headings))


def _played_tables(report: DumpStatistics, curves: Any) -> Iterator[RenderableType]:
    if not curves.played:
        return
    thin = any(cell.dump.count < MIN_DECISIONS for cell in curves.played.values())
    note = f"* fewer than {MIN_DECISIONS:,} decisions; play more games to cite it"
    notes = [note] if thin else []
    yield _grid(
        report,
        f"Dumps in {report.facts.games:,} played games, by ticks left and picture cards",
        curves.played,
        ("95%", "of"),
        lambda cell: _share_entries(cell.dump),
        [*notes, *_timing_notes(curves.timing, report.facts)],
    )
    yield _grid(
        report,
        "Those hands that still ended in the penalty",
        curves.played,
        ("95%", "dumped"),
        lambda cell: [*_share_entries(cell.penalty)[:2], percent(cell.penalty_after_dump.rate)],
        ["dumped: the same share among the hands that were dumped at that tick"],
    )


def _position_tables(report: DumpStatistics, curves: Any) -> Iterator[RenderableType]:
    if curves.positions:
        facts = report.facts
        yield _grid(
            report,
            f"Dumps in such hands among the {facts.positions:,} fixed positions for each count of "
            f"picture cards (set {facts.positions_sha256[:8]})",
            curves.positions,
            ("95%",),
            lambda cell: _share_entries(cell.dump)[:2],
            _timing_notes(curves.position_timing, facts),
        )


def _rollout_tables(report: DumpStatistics, curves: Any) -> Iterator[RenderableType]:
    if not curves.rollouts:
        return
    pairs = f"{counted(report.facts.rollouts, 'pair')} of rollouts from each position and tick"
    yield _grid(
        report,
        f"Squares gained this round, dump minus hold; {pairs}",
        curves.rollouts,
        ("95%",),
        lambda cell: _gain_entries(cell.squares, 1, 2),
        list(map(_crossover_note, curves.crossover.values())),
    )
    if report.facts.win_rates:
        yield _grid(
            report,
            f"Win rate in points, dump minus hold; {pairs}",
            curves.rollouts,
            ("95%",),
            lambda cell: _gain_entries(cell.won, 100, 1),
        )


def _share_entries(share: View) -> list[str]:
    count = f"{share.count:,}{'*' if share.count < MIN_DECISIONS else ''}"
    interval = "-" if not share.count else f"{100 * share.ci_low:.0f}-{100 * share.ci_high:.0f}"
    return [percent(share.rate), interval, count]


def _gain_entries(outcome: View, scale: int, digits: int) -> list[str]:
    gain, low, high = (f"{scale * outcome[k]:+.{digits}f}" for k in ("gain", "ci_low", "ci_high"))
    return [gain, "-" if np.isnan(outcome.ci_low) else f"{low} to {high}"]


def _timing_notes(timing: Mapping[int, View], facts: View) -> list[str]:
    def words(share: View) -> str:
        interval = percent_range(share.ci_low, share.ci_high)
        return f"{percent(share.rate)} ({interval}) of {share.count:,}" if share.count else "none"

    late = f"in the last {facts.late_from} ticks" if facts.late_from > 1 else "in the last tick"
    if game_of(facts).variant.sand_spread:
        late = f"with {facts.late_from} or fewer ticks left"
    has_early = facts.early_from <= facts.settings["ticks_per_round"]
    return [
        f"{cards_words(cards)}: {words(ends.late)} {late}"
        + f", {words(ends.early)} with {facts.early_from} or more left" * has_early
        for cards, ends in timing.items()
    ]


def _crossover_note(crossover: View) -> str:
    ticks = crossover.ticks_left
    when = f"with {ticks} or fewer ticks left" if ticks else "at no tick"
    interval = f"{crossover.ci_low} to {crossover.ci_high}"
    return f"{cards_words(crossover.picture_cards)}: dumping pays {when} ({interval})"
