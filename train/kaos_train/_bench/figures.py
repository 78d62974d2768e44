"""What the benchmark finds: figures, each with its samples and its goal."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .timing import Side, Spread


@dataclass(frozen=True)
class Goal:
    bound: float
    at_least: bool = True

    def met_by(self, value: float) -> bool:
        return value >= self.bound if self.at_least else value <= self.bound

    def words(self, unit: str) -> str:
        return f"{'>=' if self.at_least else '<='} {self.bound:g}{unit}"


@dataclass(frozen=True)
class Speed:
    """One side's agent-steps a second, in each repeat."""

    name: str
    games: int
    observation: str
    samples: tuple[float, ...]

    @classmethod
    def of(cls, side: Side, rates: NDArray[np.float64]) -> Self:
        return cls(side.name, side.games, side.observation, tuple(rates.tolist()))

    @property
    def spread(self) -> Spread:
        return Spread.of(self.samples)

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), **self.spread._asdict(), "samples": list(self.samples)}


@dataclass(frozen=True)
class Metric:
    """A ratio or a time, in each repeat. A skipped figure has no samples, and says why."""

    row: str
    what: str
    against: str
    goal: Goal | None
    samples: tuple[float, ...] = ()
    speeds: tuple[Speed, ...] = ()
    unit: str = "x"
    skipped: str | None = None

    @property
    def spread(self) -> Spread:
        return Spread.of(self.samples)

    @property
    def met(self) -> bool | None:
        """Whether the median meets the goal; None without either."""
        return self.goal.met_by(self.spread.median) if self.goal and self.samples else None

    def to_dict(self) -> dict[str, Any]:
        spread = self.spread._asdict() if self.samples else dict.fromkeys(Spread._fields)
        return {
            "row": self.row,
            "what": self.what,
            "against": self.against,
            **spread,
            "unit": self.unit.strip(),
            "goal": self.goal and vars(self.goal),
            "met": self.met,
            "skipped": self.skipped,
            "samples": list(self.samples),
            "sides": [speed.to_dict() for speed in self.speeds],
        }


def short(value: float) -> str:
    """Three digits, as in 0.62, 36.2k and 7.70M."""
    value = float(f"{value:.3g}")
    scale, suffix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
    value /= scale
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}{suffix}"
