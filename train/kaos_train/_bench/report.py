"""The benchmark's result as tables, JSON, raw samples and a picture."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from kaos_env._base import counted
from kaos_train._reports import CsvRows, Figure, Report, plain_table

from .figures import Metric, short

_QUIET_LOAD = 1.0
_VERDICTS = {True: "met", False: "missed", None: ""}


class Benchmark(Report):
    def __init__(self, metadata: Mapping[str, Any], figures: Sequence[Metric]) -> None:
        self.metadata, self.figures = dict(metadata), list(figures)

    @property
    def machine(self) -> str:
        cores = self.metadata["cores"]
        which = "any cores" if cores is None else counted(cores, "core")
        return f"{which} of {self.metadata['processor']}"

    def to_json(self) -> dict[str, Any]:
        return {**self.metadata, "figures": [figure.to_dict() for figure in self.figures]}

    def records(self) -> CsvRows:
        def rows() -> Iterator[Sequence[Any]]:
            for figure in self.figures:
                series = [(figure.what, "", figure.unit.strip(), figure.samples)]
                series += [
                    (s.name, str(s.games), "agent-steps/s", s.samples) for s in figure.speeds
                ]
                for what, games, unit, samples in series:
                    for repeat, value in enumerate(samples):
                        yield figure.row, what, games, repeat, value, unit

        return ("row", "what", "games", "repeat", "value", "unit"), rows()

    def table(self) -> RenderableType:
        rows = []
        for figure in self.figures:
            goal = figure.goal.words(figure.unit) if figure.goal else ""
            found = ["skipped", ""]
            if figure.samples:
                median, low, high = map(short, figure.spread)
                found = [median + figure.unit, f"{low}-{high}" * (len(figure.samples) > 1)]
            rows.append([figure.what, figure.against, *found, goal, _VERDICTS[figure.met]])
        skipped = dict.fromkeys(figure.skipped for figure in self.figures if figure.skipped)
        notes = [f"Skipped: {reason}" for reason in skipped]
        if not self.metadata["default_settings"]:
            notes.append("The goals are for the default settings.")
        if (self.metadata["load_before"] or 0) > _QUIET_LOAD:
            load = f"{self.metadata['load_before']:.1f}"
            notes.append(f"The load was {load} before the run; other work slows threads the most.")
        title = f"kaos-env {self.metadata['version']} on {self.machine}"
        title += f": medians of {self.metadata['repeats']}"
        columns = "what", "against", "median", "quartiles", "goal", ""
        return Group(plain_table(title, columns, rows, notes, names=2), *self._speeds())

    def _speeds(self) -> list[RenderableType]:
        rows = {}
        for figure in self.figures:
            for speed in figure.speeds:
                median, low, high = map(short, speed.spread)
                named = figure.row, speed.name, speed.observation, f"{speed.games:,}"
                rows[named] = median, f"{low}-{high}"
        notes = []
        for name, rates in self.metadata["rates_by_batch_size"].items():
            tried = "; ".join(f"{games:,}: {short(rate)}" for games, rate in rates.items())
            notes.append(f"{name}, by batch size. {tried}")
        if memory := self.metadata["bytes_a_game"]:
            held = "; ".join(f"{games:,}: {size:,.0f}" for games, size in memory.items())
            notes.append(f"Bytes a game by batch size. {held}")
        columns = "row", "side", "observation", "games", "median", "quartiles"
        lines = [named + found for named, found in rows.items()]
        table = plain_table("Agent-steps a second", columns, lines, notes, names=3)
        return [Text(), table] if rows else []

    def draw(self, figure: Figure) -> None:
        from .picture import draw

        medians = f"medians of {self.metadata['repeats']}, with quartiles"
        draw(self.figures, f"kaos bench on {self.machine}: {medians}", figure)
