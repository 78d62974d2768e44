"""`DumpComparison`, the result of `dump_report` for several policies."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import RenderableType

from kaos_env.stored import picklable
from kaos_train._reports import CsvRows

from .clock_tables import clock_comparison
from .curve_tables import dump_time_comparison, early_and_late_comparison
from .report import DumpReport, DumpReportBase
from .timing_tables import timing_comparison


@picklable
class DumpComparison(DumpReportBase):
    """The result of `dump_report` for several policies, with one `DumpReport` per policy.

    Select a report by its index or by the policy's name, as in `result[0]` or `result["timed"]`.
    The result also supports `len` and iteration. All policies had the same settings and deals, and
    were tested on the same prepared game positions. The plots have one line per policy. Reports on
    the players in replays come last.
    """

    def __init__(self, reports: Sequence[DumpReport]) -> None:
        self._reports = list(reports)

    def __len__(self) -> int:
        return len(self._reports)

    def __iter__(self) -> Iterator[DumpReport]:
        return iter(self._reports)

    def __getitem__(self, key: int | str) -> DumpReport:
        if isinstance(key, str):
            return {report.facts.policy: report for report in self}[key]
        return self._reports[key]

    def to_json(self) -> list[dict[str, Any]]:
        """Return a list with the JSON form of each policy's report."""
        return [report.to_json() for report in self]

    def records(self) -> CsvRows:
        """Return the column names and the rows of all reports. The first column is `policy`."""
        tables = [(report.facts.policy, *report.records()) for report in self]
        columns = list(dict.fromkeys(column for _, own, _ in tables for column in own))

        def rows() -> Iterator[Sequence[Any]]:
            for name, own, own_rows in tables:
                places = [own.index(column) if column in own else None for column in columns]
                for row in own_rows:
                    yield name, *("" if place is None else row[place] for place in places)

        return ("policy", *columns), rows()

    def summary(self) -> str:
        """Return the summary of each policy's report, separated by empty lines."""
        return "\n\n".join(report.summary() for report in self)

    def table(self) -> RenderableType:
        """Return the summaries, the tables that compare the policies, and each policy's tables."""
        reports = self._reports
        overview = [*timing_comparison(reports), *dump_time_comparison(reports)]
        if reports[-1].is_from_replays:
            overview[:0] = early_and_late_comparison(reports)
        evidence = [part for report in reports for part in report.evidence_tables()]
        parts = [*overview, *clock_comparison(reports), *evidence]
        return self._with_summary(self.summary(), parts)

    def _statistics(self) -> Sequence[DumpReport]:
        return self._reports

    def _caption(self) -> list[str]:
        truncation_notes = (
            f"{r.facts.policy}: {note}" for r in self for note in r.truncation_notes()
        )
        return [*self._setting_notes(), *self[0].hourglass_notes(), *truncation_notes]
