"""The benchmark's result, as tables, JSON, CSV rows and a plot."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from kaos_env._base import format_count
from kaos_train._reports import CsvRows, Figure, Report, plain_table

from .metrics import Metric, format_compact

_MAX_QUIET_LOAD = 1.0
"""The load average above which the report warns that the machine was busy."""


class Benchmark(Report):
    """The metrics of one benchmark run, with a description of the machine and the settings."""

    def __init__(self, metadata: Mapping[str, Any], metrics: Sequence[Metric]) -> None:
        self.metadata, self.metrics = dict(metadata), list(metrics)

    @property
    def machine(self) -> str:
        cores = self.metadata["cores"]
        cores_text = "unpinned cores" if cores is None else format_count(cores, "core")
        return f"{cores_text} of {self.metadata['processor']}"

    def to_json(self) -> dict[str, Any]:
        return {**self.metadata, "figures": [metric.to_dict() for metric in self.metrics]}

    def records(self) -> CsvRows:
        def rows() -> Iterator[Sequence[Any]]:
            for metric in self.metrics:
                series = [(metric.label, "", metric.unit.strip(), metric.samples)]
                series += [
                    (s.name, str(s.games), "agent-steps/s", s.samples) for s in metric.speeds
                ]
                for label, games, unit, samples in series:
                    for repeat, value in enumerate(samples):
                        yield metric.row, label, games, repeat, value, unit

        return ("row", "what", "games", "repeat", "value", "unit"), rows()

    def table(self) -> RenderableType:
        rows = []
        for metric in self.metrics:
            cells = ["skipped", ""]
            if metric.samples:
                median, low, high = map(format_compact, metric.spread)
                cells = [median + metric.unit, f"{low}-{high}" * (len(metric.samples) > 1)]
            rows.append([metric.label, metric.baseline, *cells])
        notes = ["Lower is better for measurements of time or memory. The others are speed ratios."]
        reasons = dict.fromkeys(metric.skipped for metric in self.metrics if metric.skipped)
        notes += [f"Skipped: {reason}" for reason in reasons]
        if not self.metadata["default_settings"]:
            notes.append("This run used custom game settings.")
        if (self.metadata["load_before"] or 0) > _MAX_QUIET_LOAD:
            notes.append(
                f"The load average was {self.metadata['load_before']:.1f} before the run. "
                "Other processes lower these speeds, especially the speeds with 2 threads."
            )
        title = f"kaos-env {self.metadata['version']} on {self.machine}"
        title += f": medians of {format_count(self.metadata['repeats'], 'repeat')}"
        columns = "measurement", "relative to", "median", "quartiles"
        return Group(
            plain_table(title, columns, rows, notes, num_label_columns=2), *self._speed_table()
        )

    def _speed_table(self) -> list[RenderableType]:
        """Return a blank line and the table of absolute speeds, or [] if there are no speeds."""
        cells_by_workload = {}
        for metric in self.metrics:
            for speed in metric.speeds:
                median, low, high = map(format_compact, speed.spread)
                key = metric.row, speed.name, speed.observation, f"{speed.games:,}"
                cells_by_workload[key] = median, f"{low}-{high}"
        notes = []
        for name, rates in self.metadata["rates_by_batch_size"].items():
            entries = "; ".join(
                f"{format_compact(rate)} at {games:,}" for games, rate in rates.items()
            )
            notes.append(f"Agent-steps per second by batch size, for {name}: {entries}.")
        if memory := self.metadata["bytes_a_game"]:
            entries = "; ".join(f"{size:,.0f} at {games:,}" for games, size in memory.items())
            notes.append(f"Bytes per game by batch size: {entries}.")
        columns = "row", "what was timed", "observation", "batch size", "median", "quartiles"
        rows = [key + cells for key, cells in cells_by_workload.items()]
        table = plain_table("Agent-steps per second", columns, rows, notes, num_label_columns=3)
        return [Text(), table] if cells_by_workload else []

    def draw(self, figure: Figure) -> None:
        from .plot import draw

        medians = f"medians and quartiles of {format_count(self.metadata['repeats'], 'repeat')}"
        draw(self.metrics, f"kaos bench on {self.machine}: {medians}", figure)
