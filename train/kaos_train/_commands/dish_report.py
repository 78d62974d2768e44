"""The report of `kaos dish`: the score probabilities of each spin in the race."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import RenderableType

from kaos_env import __version__
from kaos_env.spin_race import SPINS, STRENGTHS
from kaos_train._reports import CsvRows, Figure, Report, percent, plain_table

_DIRECTIONS = ("counter-clockwise", "#0072b2"), ("clockwise", "#e69f00")


@dataclass(frozen=True, repr=False)
class DishReport(Report):
    """The distribution of one ball's score for each spin, in one dish."""

    dish: Mapping[str, Any]
    players: int
    probs: NDArray[np.float64]
    """The probability of each score, as `[spin, score]`."""

    @property
    def means(self) -> NDArray[np.float64]:
        return self.probs @ np.arange(self.probs.shape[1], dtype=np.float64)

    @property
    def title(self) -> str:
        return f"Probability of each score for one ball, with {self.players} balls in the dish"

    def table(self) -> RenderableType:
        scores = np.flatnonzero(self.probs.any(axis=0))
        rows = [
            [name, action, *map(percent, self.probs[action - 1, scores]), f"{mean:.2f}"]
            for action, (name, mean) in enumerate(zip(SPINS, self.means, strict=True), 1)
        ]
        return plain_table(self.title, ["spin", "action", *map(str, scores), "mean"], rows)

    def to_json(self) -> Any:
        spins = [
            {"spin": name, "action": spin + 1, "chances": self.probs[spin], "mean": mean}
            for spin, (name, mean) in enumerate(zip(SPINS, self.means, strict=True))
        ]
        return {"dish": self.dish, "players": self.players, "version": __version__, "spins": spins}

    def records(self) -> CsvRows:
        cells = np.ndenumerate(self.probs)
        return ["spin", "score", "chance"], [(SPINS[s], n, float(p)) for (s, n), p in cells]

    def draw(self, figure: Figure) -> None:
        from matplotlib.ticker import MaxNLocator, PercentFormatter

        figure.set_size_inches(9, 2.9)
        figure.suptitle(self.title)
        panels = figure.subplots(1, len(STRENGTHS), sharey=True)
        scores = np.arange(self.probs.shape[1])
        for strength, axes in enumerate(panels):
            for direction, (name, colour) in enumerate(_DIRECTIONS):
                heights = self.probs[2 * strength + direction]
                axes.bar(scores + 0.4 * direction - 0.2, heights, 0.4, color=colour, label=name)
            means = " and ".join(f"{m:.1f}" for m in self.means[2 * strength : 2 * strength + 2])
            axes.set_title(f"{STRENGTHS[strength]}: means {means}", fontsize=10)
            axes.set_xlabel("score")
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
            axes.grid(axis="y", alpha=0.3)
        panels[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        panels[-1].legend(frameon=False, fontsize=9)
