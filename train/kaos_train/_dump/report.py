"""The dump report's result: its cells, tables, JSON and raw rows."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from kaos_env._base import View, counted
from kaos_env.stored import picklable
from kaos_train._reports import (
    CsvRows,
    Figure,
    Report,
    percent,
    percent_range,
    plain_table,
    printable,
)

from .cells import MIN_DECISIONS, DumpStatistics, cards_words, variant_of
from .clock_tables import clock_table, dump_time_table
from .hands import penalty_cards
from .played import DECISION, NO_REVEAL
from .rollouts import ARMS, TRIAL

_ROWS_AT_ONCE = 10_000


@picklable
class DumpReport(DumpStatistics, Report):
    """Three parts, each a mapping from `(picture_cards, ticks_left)` to a cell.

    - `played`: the shares `dump`, `penalty` and `penalty_after_dump` in played games;
    - `positions`: the share `dump` in the fixed positions;
    - `rollouts`: `squares`, `penalty` and perhaps `won`, each with its mean after `dump` and after
      `hold`, and the `gain` of dumping with its interval.

    A share has `count`, `hits`, `rate`, `ci_low` and `ci_high`. By picture cards, `timing` and
    `position_timing` hold the shares `early` and `late`, and `crossover` the `ticks_left` from
    which a dump is worth more than a hold. `dump_time` has the `ticks_left` of the clock that fits
    the policy's decisions best. `clock_test` is None, or has the win rates `own` and `clocks`.
    """

    def to_json(self) -> dict[str, Any]:
        def part(cells: Mapping[Any, View], **summaries: Mapping[int, View]) -> dict[str, Any]:
            return {key: list(v.values()) for key, v in {**summaries, "cells": cells}.items()}

        return {
            **self.facts,
            "dump_time": list(self.dump_time.values()),
            "clock_test": self.clock_test,
            "in_played_games": part(self.played, timing=self.timing),
            "in_fixed_positions": part(self.positions, timing=self.position_timing),
            "in_rollouts": part(self.rollouts, crossover=self.crossover),
        }

    def records(self) -> CsvRows:
        """A row for each decision in a played game, and for each trial of a fixed position."""
        measured = [f"{arm}_{outcome}" for outcome in self._outcomes for arm in ARMS]
        asked = [name for name in TRIAL.names or () if not name.startswith(("dump_", "hold_"))]
        columns = list(dict.fromkeys([*(DECISION.names or ()), *asked, *measured]))

        def rows(part: str, values: Any) -> Iterator[Sequence[Any]]:
            for start in range(0, len(values), _ROWS_AT_ONCE):
                chunk = values[start : start + _ROWS_AT_ONCE]
                cells = np.full((len(chunk), 1 + len(columns)), "", object)
                cells[:, 0] = part
                for place, name in enumerate(columns, 1):
                    if name in chunk.dtype.names:
                        known = (chunk[name] != NO_REVEAL) | (name != "penalty")
                        cells[known, place] = chunk[name][known]
                yield from cells.tolist()

        both = rows("played", self._decisions), rows("position", self._trials.ravel())
        return ["part", *columns], itertools.chain(*both)

    def draw(self, figure: Figure) -> None:
        from .picture import draw

        draw(self, figure)

    def table(self) -> RenderableType:
        facts, most = self.facts, penalty_cards(variant_of(self.facts))[-1]
        title = (
            f"{facts.policy} with a bonus set and {'1-' * (most > 1)}{cards_words(most)}, "
            f"against {facts.against}; {facts.settings['num_players']} players, "
            f"seed {facts.seed}; 95% intervals"
        )
        parts = [*self._played_tables(), *self._position_tables(), *self._rollout_tables()]
        parts += [
            dump_time_table(self),
            *([clock_table(self.clock_test)] if self.clock_test else []),
        ]
        spaced = (item for part in parts for item in (Text(), part))
        notes = (Text(printable(note)) for note in self._caption())
        return Group(Text(printable(title), "bold"), *notes, *spaced)

    def _provenance(self) -> Mapping[str, Any]:
        return self.facts

    def _caption(self) -> list[str]:
        return [*self._setting_notes(), *self.sand_notes(), *self.truncation_notes()]

    def _grid(
        self,
        title: str,
        cells: Mapping[tuple[int, int], View],
        headings: Sequence[str],
        entries: Callable[[View], Sequence[str]],
        notes: Sequence[str] = (),
    ) -> RenderableType:
        """A row for each tick, and a few columns for each count of picture cards."""
        columns, counts = ["ticks"], penalty_cards(variant_of(self.facts))
        for cards in counts:
            columns += [counted(cards, "card"), *headings]
        rows = []
        for sand in reversed(self.ticks):
            found = (cells.get((cards, sand)) for cards in counts)
            groups = (entries(cell) if cell else ["-"] * (1 + len(headings)) for cell in found)
            rows.append([sand, *itertools.chain(*groups)])
        return plain_table(title, columns, rows, notes, together=1 + len(headings))

    def _played_tables(self) -> Iterator[RenderableType]:
        if not self.facts.games:
            return
        thin = any(cell.dump.count < MIN_DECISIONS for cell in self.played.values())
        note = f"* fewer than {MIN_DECISIONS:,} decisions; play more games to cite it"
        notes = [note] if thin else []
        yield self._grid(
            f"Dumps in {self.facts.games:,} played games, by ticks left and picture cards",
            self.played,
            ("95%", "of"),
            lambda cell: _share_entries(cell.dump),
            [*notes, *_timing_notes(self.timing, self.facts)],
        )
        yield self._grid(
            "Those hands that still ended in the penalty",
            self.played,
            ("95%", "dumped"),
            lambda cell: [*_share_entries(cell.penalty)[:2], percent(cell.penalty_after_dump.rate)],
            ["dumped: the same share among the hands that were dumped at that tick"],
        )

    def _position_tables(self) -> Iterator[RenderableType]:
        if self.positions:
            yield self._grid(
                f"Dumps in {self.facts.positions:,} fixed positions for each count of picture "
                f"cards (set {self.facts.positions_sha256[:8]})",
                self.positions,
                ("95%",),
                lambda cell: _share_entries(cell.dump)[:2],
                _timing_notes(self.position_timing, self.facts),
            )

    def _rollout_tables(self) -> Iterator[RenderableType]:
        if not self.rollouts:
            return
        pairs = f"{self.facts.positions * self.facts.rollouts:,} pairs of rollouts a cell"
        yield self._grid(
            f"Squares gained this round, dump minus hold; {pairs}",
            self.rollouts,
            ("95%",),
            lambda cell: _gain_entries(cell.squares, 1, 2),
            list(map(_crossover_note, self.crossover.values())),
        )
        if self.facts.win_rates:
            yield self._grid(
                f"Win rate in points, dump minus hold; {pairs}",
                self.rollouts,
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
    if variant_of(facts).sand_spread:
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
