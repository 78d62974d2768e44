"""`DumpReport`, the result of `dump_report`, with its tables, plots, JSON and CSV rows."""

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from kaos_env._base import AnyPath, View
from kaos_env.stored import picklable
from kaos_train._reports import (
    CsvRows,
    Figure,
    Report,
    label,
    printable,
    stack_with_gaps,
    write_plot,
)

from .cells import format_cards
from .clock_tables import clock_table
from .curve_tables import curve_tables
from .played import NO_REVEAL
from .rollouts import ARMS
from .statistics import DumpStatistics
from .timing_tables import summary_lines, timing_tables, verdict_line

_ROWS_PER_CHUNK = 10_000
_DEFINITIONS = (
    "A penalty hand has a bonus set and some picture cards, but too few for the bonus. A decision "
    "is a tick with such a hand.",
    "To dump is to make an offer that leaves no bonus set. To hold is to keep the set.",
    "CI means 95% confidence interval. Ranges in brackets are CIs too. Points are percentage "
    "points.",
)


class DumpReportBase(Report):
    """The plots and the printed layout that `DumpReport` and `DumpComparison` share."""

    @abstractmethod
    def _statistics(self) -> Sequence[DumpStatistics]:
        """Return the statistics of each policy in the result."""

    def draw(self, figure: Figure) -> None:
        """Plot the timing test on a Matplotlib figure.

        Without a timing test, or with replays, draw the plot of `save_details_picture` instead.

        Args:
            figure: An empty `matplotlib.figure.Figure`.
        """
        from . import timing_plot

        if self._statistics()[-1].timing_test:
            timing_plot.draw(self._statistics(), figure)
        else:
            self._draw_details(figure)

    def save_picture(self, path: AnyPath) -> None:
        """Save a plot of the timing test.

        It shows how the dump rate depends on the number of ticks left in the policy's observation.
        Without a timing test, or with replays, save the plot of `save_details_picture` instead.

        Args:
            path: The file to write, as a string or a path. Its suffix chooses the format, and
                must be `.png`, `.svg` or `.pdf`.

        Raises:
            ValueError: If the suffix is not supported, or the file cannot be written.
        """
        first, notes = self._statistics()[0], self._caption()
        # The timing plot does not name the opponents, so its caption must.
        if self._statistics()[-1].timing_test:
            against = label(first.facts.against)
            notes = [
                f"{self._headline()}, against {against}. Bands are 95% confidence intervals.",
                *notes,
            ]
        write_plot(path, self.draw, notes)

    def save_details_picture(self, path: AnyPath) -> None:
        """Save a plot of everything in the result except the timing test.

        For each number of picture cards, it shows the dump rates and what a dump gains over a hold.
        It also shows the clock test, if that was run.

        Args:
            path: The file to write, as a string or a path. Its suffix chooses the format, and
                must be `.png`, `.svg` or `.pdf`.

        Raises:
            ValueError: If the suffix is not supported, or the file cannot be written.
        """
        write_plot(path, self._draw_details, self._caption())

    def _with_summary(self, summary: str, evidence: Iterable[RenderableType]) -> RenderableType:
        """Return the summary, then the tables in `evidence`, and then each verdict again.

        The verdicts are repeated because the start of a long report scrolls out of a terminal.
        """
        lines = [printable(verdict_line(r)) for r in self._statistics() if r.timing_test]
        verdicts = [Text("\n".join(lines), "bold")] if lines else []
        return stack_with_gaps(Text(summary, "bold"), *evidence, *verdicts)

    def _provenance(self) -> Mapping[str, Any]:
        return self._statistics()[0].facts

    def _draw_details(self, figure: Figure) -> None:
        from . import details_plot

        details_plot.draw(self._statistics(), figure)


@picklable
class DumpReport(DumpStatistics, DumpReportBase):
    """The result of `dump_report`: whether a policy has learned when to dump, and how it dumps.

    `summary()` gives the verdict in three lines, and printing the report shows all its tables.
    `dump_report` explains the measurements. A *decision* is a tick at which the policy has a
    penalty hand. The *fixed positions* are prepared positions with a penalty hand, which are the
    same for every policy.

    You can read the fields of a nested result by key or as attributes. `ci_low` and `ci_high` are
    always the bounds of a 95% confidence interval. Rates are fractions, so 0.01 is one percentage
    point. Three structures occur in many places:

    - A *proportion* has the fields `count`, `hits`, `rate` (which is `hits / count`), `ci_low` and
      `ci_high`.
    - A *difference* has the fields `gain`, `ci_low` and `ci_high`.
    - A *match* is the result of a series of games. It has the fields `games`, `wins`, `win_rate`,
      `ci_low`, `ci_high` and `truncated`.

    Attributes:
        timing_test: The result of the timing test, or None if the test was skipped. For example,
            `report.timing_test.win_gain.ci_low` is the lower bound of the gain in win rate.

            The outcome of the test:

            - `verdict` is one of five strings:

              - `"learned"`: The policy passed.
              - `"not learned"`: The policy clearly failed.
              - `"not shown"`: Learning was not demonstrated, but the test cannot judge this policy.
                Either it is recurrent and may count the ticks itself, or it wins almost all or
                almost none of its games.
              - `"too few games"`: The confidence intervals are too wide to decide.
              - `"not testable"`: A round has only one tick.

            - `learned_when` says whether the policy has learned when to dump. It is True only for
              `"learned"`. `reason` explains any other verdict.

            The dump rates:

            - `tested` names the penalty hands that the rates count. It is normally `"goes_back"`:
              the hands in which the penalty would move the pawn back. If the rules never move a
              pawn back, it is `"stays"`: the hands in which the pawn only loses its forward move.
            - `decisions` is the number of decisions with the tested hands.
            - `dump_rate_early` is the dump rate when the observation shows between `early_from`
              and `early_to` ticks left. Its confidence interval is `dump_rate_early_ci_low` to
              `dump_rate_early_ci_high`.
            - `dump_rate_late` is the dump rate in the same hands when the observation shows the
              last tick. Its confidence interval is `dump_rate_late_ci_low` to
              `dump_rate_late_ci_high`.
            - `dump_rise` is the difference between those two rates, late minus early.
            - `played_early` and `played_late` are the proportions of dumps early and late in the
              round, in normal play with the true time.
            - `curves["goes_back"]` and `curves["stays"]` are lists of dump rates. A list has one
              proportion for each number of ticks left that was shown to the policy, and the field
              `ticks_left` gives that number. The last tick comes first, so
              `curves["stays"][0].ticks_left` is 1. A key is absent if that kind of hand cannot
              occur.

            The win rates:

            - `true_time` is the match in which the observation showed the true time, and
              `wrong_time` is the match in which it showed a wrong time.
            - `games` is the number of games in each match.
            - `win_gain` is the difference between their win rates, true minus wrong.

        played: The statistics of the played games, as a dict with the keys
            `(picture_cards, ticks_left)`. For example, `report.played[3, 1].dump.rate` is the dump
            rate with 3 picture cards and 1 tick left. An entry has three proportions:

            - `dump` is the share of the decisions that were dumps.
            - `penalty` is the share of the decisions after which the policy ended the round with a
              penalty hand.
            - `penalty_after_dump` is like `penalty`, but counts only the decisions that were dumps.

        positions: The dump rates in the fixed positions, as a dict with the same keys as `played`.
            An entry has the proportion `dump`, as in `report.positions[3, 1].dump.rate`.
        rollouts: The outcomes of the rollouts, as a dict with the same keys as `played`. Rollouts
            are played in pairs from a fixed position. One rollout starts with a dump, and the other
            with a hold. For example, `report.rollouts[3, 1].squares.gain` is how many more squares
            the pawn gains after a dump than after a hold. An entry has these fields:

            - `pairs` is the number of pairs.
            - `squares` compares the number of squares that the pawn gains in the round.
            - `penalty` compares the probability of the penalty.
            - `won` compares the win rate. It is present only with `win_rates=True`.

            `squares`, `penalty` and `won` are differences, dump minus hold. Each also has the two
            means, in the fields `dump` and `hold`.
        timing: The early and late dump rates in the played games, as a dict keyed by the number of
            picture cards. They are not part of the timing test. For example,
            `report.timing[3].late.rate` is the late dump rate with 3 picture cards. An entry has
            two proportions:

            - `early` counts the decisions with at least `facts.early_from` ticks left.
            - `late` counts the decisions with at most `facts.late_from` ticks left.

        position_timing: The same rates as in `timing`, but in the fixed positions, as in
            `report.position_timing[3].late.rate`.
        crossover: The time at which dumping starts to pay, as a dict keyed by the number of picture
            cards. An entry has the fields `ticks_left`, `ci_low` and `ci_high`. For example, if
            `report.crossover[3].ticks_left` is 4, the best rule with 3 picture cards is to dump
            with 4 or fewer ticks left. The best rule is the one with the largest sum of the
            rollouts' `squares.gain` over the ticks at which the rule dumps.
        dump_time: The time at which the policy starts to dump, as a dict keyed by the number of
            picture cards. For example, if `report.dump_time[3].ticks_left` is 4, the rule "dump
            with 4 or fewer ticks left" best fits the decisions with 3 picture cards. An entry has
            these fields:

            - `ticks_left`, `ci_low` and `ci_high` are that time and its confidence interval.
            - `count` is the number of decisions. They come from the played games, or from the fixed
              positions if no games were played.
            - `agreement` is the share of those decisions that follow the rule.

            `dump_time` counts only the hands in which the penalty would move the pawn back. If the
            rules never move a pawn back, it counts all penalty hands.
        goes_back: The statistics of only the hands in which the penalty would move the pawn back.
            It has the fields `played`, `positions`, `rollouts`, `timing`, `position_timing`,
            `crossover` and `dump_time`, as in `report.goes_back.played[3, 1].dump.rate`. By
            contrast, the top-level attributes of the same names, such as `report.played`, count all
            penalty hands. The exception is `report.dump_time`.
        stays: The statistics of the other penalty hands, in which the pawn cannot move back and
            only loses its forward move. It has the same fields as `goes_back`, as in
            `report.stays.timing[3].late.rate`.
        clock_test: The result of the clock test, or None if the test was skipped. *Clock d* forces
            the policy to hold until d ticks are left, and then to dump. In *free play*, nothing is
            forced. For example, `report.clock_test.clocks[0].win_rate` is the win rate under clock
            0, which never dumps. The result has these fields:

            - `picture_cards` lists the numbers of picture cards to which the clocks applied.
            - `own` is the match in free play, in which the policy makes its own choices.
            - `clocks` lists the match that was played under each clock, in rising order of d. Each
              match has four more fields:

              - `ticks_left` is the clock's d.
              - `own_lead` is the difference in win rate, free play minus this clock.
              - `decisions` counts the decisions to which the clock applied.
              - `substituted` counts the decisions in which the policy chose an action that the
                clock forbids. That action was then replaced.

            - `best_clock` is the d of the clock with the most wins.
            - `over_never` is the difference in win rate, free play minus the clock that never
              dumps.
            - `over_at_once` and `over_best` compare free play in the same way with the clock that
              dumps at once, and with the best clock.

        ticks: The numbers of ticks left at which the policy was queried, as a list in rising order.
            For example, `report.ticks[-1]` is the length of a round.
        facts: The metadata of the report, as in `report.facts.seed`. It includes these fields:

            - `policy`, `against`, `settings` and `seed` say what was measured.
            - `games`, `positions`, `rollouts` and `clock_games` are the requested counts.
            - `early_from` and `late_from` are the thresholds of `timing`, in ticks left. They are 8
              and 2 in a round of 15 ticks, under the default rules.
            - `truncated` is the number of played games that were truncated.
            - `positions_sha256` is the hash of the fixed positions.
            - `replays` lists the files, in a report on players in replays. The column `game` of its
              CSV rows is an index into this list.
    """

    def summary(self) -> str:
        """Return three lines of text with the verdict, the dump rates and the win rates.

        A report without a timing test returns one line. It says that there is no verdict, or, for
        players in replays, gives their late and early dump rates.
        """
        return "\n".join(map(printable, summary_lines(self)))

    def to_json(self) -> dict[str, Any]:
        """Return the metadata and all the statistics as nested dicts and lists."""
        return {
            **self.facts,
            "timing_test": self.timing_test,
            "clock_test": self.clock_test,
            **_stats_json(self),
            "goes_back": self.goes_back and _stats_json(self.goes_back),
            "stays": self.stays and _stats_json(self.stays),
        }

    def records(self) -> CsvRows:
        """Return the column names and the raw rows.

        The column `part` tells two kinds of row apart. A `played` row is a decision in a played
        game. A `position` row has the policy's action in a fixed position, and the outcomes of one
        pair of rollouts. A column that does not apply to a row is empty.
        """
        outcome_fields = [f"{arm}_{outcome}" for outcome in self._outcomes for arm in ARMS]
        # `_trials` has the `position` rows: one for each fixed position, tick and pair of rollouts.
        all_fields = self._trials.dtype.names or ()
        position_fields = [name for name in all_fields if not name.startswith(("dump_", "hold_"))]
        columns = list(
            dict.fromkeys([*(self._decisions.dtype.names or ()), *position_fields, *outcome_fields])
        )

        def rows(part: str, values: Any) -> Iterator[Sequence[Any]]:
            for start in range(0, len(values), _ROWS_PER_CHUNK):
                chunk = values[start : start + _ROWS_PER_CHUNK]
                cells = np.full((len(chunk), 1 + len(columns)), "", object)
                cells[:, 0] = part
                for index, name in enumerate(columns, 1):
                    if name in chunk.dtype.names:
                        # Leave `penalty` empty if the game was truncated before the reveal.
                        has_value = (chunk[name] != NO_REVEAL) | (name != "penalty")
                        cells[has_value, index] = chunk[name][has_value]
                yield from cells.tolist()

        row_groups = rows("played", self._decisions), rows("position", self._trials.ravel())
        return ["part", *columns], itertools.chain(*row_groups)

    def table(self) -> RenderableType:
        """Return the summary and all the tables in a form that the Rich library can print."""
        return self._with_summary(self.summary(), self.evidence_tables())

    def evidence_tables(self) -> list[RenderableType]:
        """Return the heading and the tables that are printed below the summary."""
        facts, max_cards = self.facts, self.card_counts()[-1]
        title = (
            f"Evidence for {facts.policy}, in hands with a bonus set and "
            f"{'1-' * (max_cards > 1)}{format_cards(max_cards)}, "
            f"against {facts.against}; {facts.settings['num_players']} players"
        )
        title += "" if self.is_from_replays else f", seed {facts.seed}"
        notes = (Text(printable(note)) for note in (*_DEFINITIONS, *self._caption()))
        heading = Group(Text(printable(title)), *notes)
        tests = timing_tables(self.timing_test) if self.timing_test else []
        clocks = [clock_table(self.clock_test)] if self.clock_test else []
        return [heading, *tests, *clocks, *curve_tables(self)]

    def _statistics(self) -> Sequence[DumpStatistics]:
        return [self]

    def _caption(self) -> list[str]:
        return [*self._setting_notes(), *self.hourglass_notes(), *self.truncation_notes()]


def _stats_json(stats: Any) -> dict[str, Any]:
    """Return the statistics of a report, or of one kind of hand, in the layout of the JSON file."""

    def section(cells: Mapping[Any, View], **summaries: Mapping[int, View]) -> dict[str, Any]:
        return {key: list(v.values()) for key, v in {**summaries, "cells": cells}.items()}

    return {
        "dump_time": list(stats.dump_time.values()),
        "in_played_games": section(stats.played, timing=stats.timing),
        "in_fixed_positions": section(stats.positions, timing=stats.position_timing),
        "in_rollouts": section(stats.rollouts, crossover=stats.crossover),
    }
