"""The benchmark's measurements."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .timing import Spread, Workload


@dataclass(frozen=True)
class Speed:
    """A workload's agent-steps per second in each repeat.

    `games` is the batch size, and `observation` describes the size of the observation and mask. The
    field names are also used as keys in the JSON output.
    """

    name: str
    games: int
    observation: str
    samples: tuple[float, ...]

    @classmethod
    def of(cls, workload: Workload, rates: NDArray[np.float64]) -> Self:
        return cls(workload.name, workload.games, workload.observation_label, tuple(rates.tolist()))

    @property
    def spread(self) -> Spread:
        return Spread.of(self.samples)

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), **self.spread._asdict(), "samples": list(self.samples)}


@dataclass(frozen=True)
class Metric:
    """One line of the benchmark's main table: a ratio or a time.

    Attributes:
        row: The name of the benchmark that produced this metric (a key of `rows.ROWS`). One
            benchmark can produce several metrics.
        label: What was measured.
        baseline: What the measurement was divided by. Empty for a time.
        samples: The value in each repeat, or a single value for memory. Empty if the metric was
            skipped.
        speeds: The speeds from which the ratio was computed.
        unit: The suffix that is printed after a value.
        lower_is_better: True for a cost (time or memory), and False for a ratio of speeds.
        skipped: The reason why the metric was skipped, or None if it was measured.
    """

    row: str
    label: str
    baseline: str
    samples: tuple[float, ...] = ()
    speeds: tuple[Speed, ...] = ()
    unit: str = "x"
    lower_is_better: bool = False
    skipped: str | None = None

    @property
    def spread(self) -> Spread:
        return Spread.of(self.samples)

    def to_dict(self) -> dict[str, Any]:
        spread = self.spread._asdict() if self.samples else dict.fromkeys(Spread._fields)
        return {
            "row": self.row,
            "what": self.label,
            "against": self.baseline,
            **spread,
            "unit": self.unit.strip(),
            "skipped": self.skipped,
            "samples": list(self.samples),
            # The speeds in the ratio's numerator and denominator.
            "sides": [speed.to_dict() for speed in self.speeds],
        }


def format_compact(value: float) -> str:
    """Format a number with three digits and a suffix if needed, as in 0.62, 36.2k and 7.70M."""
    value = float(f"{value:.3g}")
    scale, suffix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
    value /= scale
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}{suffix}"
