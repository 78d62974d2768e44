"""The dump reports of several policies, side by side."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import RenderableType

from kaos_env.stored import picklable
from kaos_train._reports import CsvRows

from .clock_tables import clock_comparison
from .curve_tables import dump_time_comparison
from .report import DumpPictures, DumpReport
from .timing_tables import timing_comparison


@picklable
class DumpComparison(DumpPictures):
    """A report for each policy, by place or by name: `result[0]`, `result["timed"].dump_time`."""

    def __init__(self, reports: Sequence[DumpReport]) -> None:
        self._reports = list(reports)

    def __len__(self) -> int:
        return len(self._reports)

    def __iter__(self) -> Iterator[DumpReport]:
        return iter(self._reports)

    def __getitem__(self, which: int | str) -> DumpReport:
        if isinstance(which, str):
            return {report.facts.policy: report for report in self}[which]
        return self._reports[which]

    def to_json(self) -> list[dict[str, Any]]:
        return [report.to_json() for report in self]

    def records(self) -> CsvRows:
        rows = ((report.facts.policy, *row) for report in self for row in report.records()[1])
        return ("policy", *self[0].records()[0]), rows

    def summary(self) -> str:
        """Each policy's verdict and the two measurements behind it."""
        return "\n\n".join(report.summary() for report in self)

    def table(self) -> RenderableType:
        reports = self._reports
        overview = [*timing_comparison(reports), *dump_time_comparison(reports)]
        evidence = [part for report in reports for part in report.evidence_tables()]
        parts = [*overview, *clock_comparison(reports), *evidence]
        return self._with_the_answer(self.summary(), parts)

    def _statistics(self) -> Sequence[DumpReport]:
        return self._reports

    def _caption(self) -> list[str]:
        cut = (f"{r.facts.policy}: {note}" for r in self for note in r.truncation_notes())
        return [*self._setting_notes(), *self[0].sand_notes(), *cut]
