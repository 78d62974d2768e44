"""The dump report's result: its answer, tables, pictures, JSON and raw rows."""

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from kaos_env._base import AnyPath, View
from kaos_env.stored import picklable
from kaos_train._reports import CsvRows, Figure, Report, label, printable, spaced, write_picture

from .cells import cards_words
from .clock_tables import clock_table
from .curve_tables import curve_tables
from .played import NO_REVEAL
from .rollouts import ARMS
from .statistics import DumpStatistics
from .timing_tables import answer_lines, timing_tables, verdict_line

_ROWS_AT_ONCE = 10_000


class DumpPictures(Report):
    """The two pictures of a report on one policy or on several."""

    @abstractmethod
    def _statistics(self) -> Sequence[DumpStatistics]:
        """The figures of each policy."""

    def draw(self, figure: Figure) -> None:
        """Draw the timing test on an empty Matplotlib figure, or without that test the details."""
        from . import timing_picture

        if self._statistics()[0].timing_test:
            timing_picture.draw(self._statistics(), figure)
        else:
            self._draw_details(figure)

    def save_picture(self, path: AnyPath) -> None:
        """Draw the result to `path`, as PNG, SVG or PDF by its ending."""
        first, notes = self._statistics()[0], self._caption()
        if first.timing_test:  # the details name the table in their subtitle
            against = label(first.facts.against)
            notes = [f"{self._headline()}, against {against}. Lines have 95% bands.", *notes]
        write_picture(path, self.draw, notes)

    def save_details_picture(self, path: AnyPath) -> None:
        """Draw the curves by picture cards, the rollouts and any clock test to `path`."""
        write_picture(path, self._draw_details, self._caption())

    def _with_the_answer(self, summary: str, evidence: Iterable[RenderableType]) -> RenderableType:
        """The verdicts also come last, since in a terminal the start scrolls out of sight."""
        lines = [printable(verdict_line(r)) for r in self._statistics() if r.timing_test]
        verdicts = [Text("\n".join(lines), "bold")] if lines else []
        return spaced(Text(summary, "bold"), *evidence, *verdicts)

    def _provenance(self) -> Mapping[str, Any]:
        return self._statistics()[0].facts

    def _draw_details(self, figure: Figure) -> None:
        from . import details_picture

        details_picture.draw(self._statistics(), figure)


@picklable
class DumpReport(DumpStatistics, DumpPictures):
    """Whether a policy has learned when to dump, and how it dumps.

    `timing_test` has the verdict and its evidence, and `summary()` gives them in three lines.

    Three further parts are each a mapping from `(picture_cards, ticks_left)` to a cell.

    - `played`: the shares `dump`, `penalty` and `penalty_after_dump` in played games;
    - `positions`: the share `dump` in the fixed positions;
    - `rollouts`: `squares`, `penalty` and perhaps `won`, each with its mean after `dump` and after
      `hold`, and the `gain` of dumping with its interval.

    A share has `count`, `hits`, `rate`, `ci_low` and `ci_high`. By picture cards, `timing` and
    `position_timing` hold the shares `early` and `late`, and `crossover` the `ticks_left` from
    which a dump is worth more than a hold.

    Those count all penalty hands. `goes_back` has the same attributes for the hands in which the
    pawn would go back, and `stays` for the others. Both also have `dump_time`: the `ticks_left` of
    the clock that fits the decisions best. The report's own `dump_time` is that of the hands that
    the timing test uses. `clock_test` is None, or has the win rates `own` and `clocks`.
    """

    def summary(self) -> str:
        """The verdict and the two measurements behind it, as three lines of text."""
        return "\n".join(map(printable, answer_lines(self)))

    def to_json(self) -> dict[str, Any]:
        return {
            **self.facts,
            "timing_test": self.timing_test,
            "clock_test": self.clock_test,
            **_curves_json(self),
            "goes_back": self.goes_back and _curves_json(self.goes_back),
            "stays": self.stays and _curves_json(self.stays),
        }

    def records(self) -> CsvRows:
        """A row for each decision in a played game, and for each trial of a fixed position."""
        measured = [f"{arm}_{outcome}" for outcome in self._outcomes for arm in ARMS]
        in_trials = self._trials.dtype.names or ()
        asked = [name for name in in_trials if not name.startswith(("dump_", "hold_"))]
        columns = list(dict.fromkeys([*(self._decisions.dtype.names or ()), *asked, *measured]))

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

    def table(self) -> RenderableType:
        return self._with_the_answer(self.summary(), self.evidence_tables())

    def evidence_tables(self) -> list[RenderableType]:
        """What is printed below the summary."""
        facts, most = self.facts, self.card_counts()[-1]
        title = (
            f"{facts.policy} with a bonus set and {'1-' * (most > 1)}{cards_words(most)}, "
            f"against {facts.against}; {facts.settings['num_players']} players, "
            f"seed {facts.seed}; 95% intervals"
        )
        notes = (Text(printable(note)) for note in self._caption())
        heading = Group(Text(printable(title)), *notes)
        tests = timing_tables(self.timing_test) if self.timing_test else []
        clocks = [clock_table(self.clock_test)] if self.clock_test else []
        return [heading, *tests, *clocks, *curve_tables(self)]

    def _statistics(self) -> Sequence[DumpStatistics]:
        return [self]

    def _caption(self) -> list[str]:
        return [*self._setting_notes(), *self.sand_notes(), *self.truncation_notes()]


def _curves_json(curves: Any) -> dict[str, Any]:
    def part(cells: Mapping[Any, View], **summaries: Mapping[int, View]) -> dict[str, Any]:
        return {key: list(v.values()) for key, v in {**summaries, "cells": cells}.items()}

    return {
        "dump_time": list(curves.dump_time.values()),
        "in_played_games": part(curves.played, timing=curves.timing),
        "in_fixed_positions": part(curves.positions, timing=curves.position_timing),
        "in_rollouts": part(curves.rollouts, crossover=curves.crossover),
    }
