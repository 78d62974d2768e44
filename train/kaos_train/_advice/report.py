"""The result of `advise`: its table, its words and its picture."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from kaos_env._base import View, listed
from kaos_env.stored import picklable
from kaos_train import _reports
from kaos_train._reports import BLUE, GREY, INK, ORANGE, CsvRows, Figure, Report, percent

_STORED_UNITS = {
    "win_chance": "the network's value as a chance to win, which can be far too high",
    "squares": "the squares to be gained on the rivals' mean, with a win or a loss as some more",
    "reward": "the reward to come",
}
"""What worth means in stored advice that has no playouts."""


@picklable
class Advice(Report):
    """A row for each action tried, from the highest worth down.

    Attributes:
        rows: Also given by index and by iterating.
        action: The one that the search would play.
        is_clear: Whether the first row is ahead of all others by more than chance.
        dump, hold: The best row of each kind, or None unless the hand would bring the penalty.
        metadata: The policies, the settings, the seed, and the `unit` of worth.
    """

    def __init__(self, rows: Sequence[View], metadata: Mapping[str, Any]) -> None:
        self.rows, self.metadata, self.action = list(rows), View(metadata), metadata["action"]
        self.is_clear = not self._close_behind()
        self.dump, self.hold = (next((r for r in rows if r.dump is d), None) for d in (True, False))

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[View]:
        return iter(self.rows)

    def __getitem__(self, place: int) -> View:
        return self.rows[place]

    def _close_behind(self) -> list[int]:
        """The numbers, from 1, of the rows that cannot be told from the first."""
        return [n for n, row in enumerate(self.rows[1:], 2) if not row.behind_ci_low > 0]

    def to_json(self) -> dict[str, Any]:
        return {**self.metadata, "is_clear": self.is_clear, "rows": [dict(row) for row in self]}

    def records(self) -> CsvRows:
        return list(self[0]), (list(row.values()) for row in self)

    def _provenance(self) -> Mapping[str, Any]:
        return self.metadata

    @property
    def _scale(self) -> int:
        return 100 if self.metadata.unit == "win_chance" else 1

    @property
    def _has_undecided(self) -> bool:
        return any(row.get("undecided") for row in self)

    def _figure(self, worth: float) -> str:
        return f"{self._scale * worth:z.{1 if self._scale > 1 else 2}f}"

    def _range(self, low: float, high: float) -> str:
        return f"{self._figure(low)} to {self._figure(high)}"

    def _title(self) -> str:
        return f"The advice of {_reports.label(self.metadata.policy)} in {self._headline()}"

    def hint(self) -> str:
        """One line."""
        chosen = next(row for row in self if row.action == self.action)
        is_sure = self.is_clear and chosen is self[0]
        words, more = _short(chosen), "" if is_sure else "; others may be as good"
        if chosen.dump and self.hold and self.hold.penalty_ci_low > chosen.penalty_ci_high:
            more = f": the penalty in {chosen.penalty:.0%}, and {self.hold.penalty:.0%} if you hold"
        return f"{words[0].upper()}{words[1:]}{more}."

    def _verdict(self) -> list[str]:
        number = [row.action for row in self].index(self.action) + 1
        lines = [f"The search plays row {number}: {self[number - 1].words}."]
        if close := self._close_behind():
            rows = listed(f"row {n}" for n in close)
            lines.append(f"The gap from row 1 to {rows} is too small to tell.")
        elif len(self) > 1:
            lines.append("Row 1 is clearly the best of these.")
        if number > 1:
            lines.append("The evidence for row 1 does not outweigh the policy's own preference.")
        if self._has_undecided:
            lines.append(
                f"Nobody wins {percent(self[number - 1].undecided)} of the games, which stall or "
                f"reach max_cycles. You win {percent(self[number - 1].outright)} outright. "
                "Worth assumes that lots are drawn for a game that nobody wins."
            )
        if self.dump and self.hold:
            for kind, row in ("Dumping", self.dump), ("Holding", self.hold):
                risk = _reports.percent_range(row.penalty_ci_low, row.penalty_ci_high)
                lines.append(
                    f"{kind} now (row {self.rows.index(row) + 1}) is worth "
                    f"{self._figure(row.worth)} ({self._range(row.ci_low, row.ci_high)}), and the "
                    f"round then ends with the penalty in {percent(row.penalty)} ({risk})."
                )
        return lines

    def _setting_notes(self) -> list[str]:
        metadata, notes = self.metadata, super()._setting_notes()
        if "playouts" not in metadata:
            return [f"Worth is {_STORED_UNITS[metadata.unit]}. Intervals are 95%.", *notes]
        return [
            f"Worth is your chance to win among {_reports.label(metadata.against)}, in percent. "
            "Intervals are 95%.",
            f"Each action had the same {metadata.rollouts:,} rollouts to the round's end, and "
            f"{metadata.playouts:,} games were played out to learn how often such a standing wins.",
            *notes,
        ]

    def _caption(self) -> list[str]:
        return [*self.metadata.situation.splitlines()[:5], *self._verdict(), *self._setting_notes()]

    def table(self) -> RenderableType:
        shares = ["outright", "undecided"] * self._has_undecided
        shares += ["penalty"] * ("penalty" in self[0])
        columns = ["action", "chance", "worth", "interval", "behind", "interval"]
        columns += [*shares, "squares"]
        rows = [
            [
                f"{number}. {_short(row)}",
                percent(row.chance),
                self._figure(row.worth),
                self._range(row.ci_low, row.ci_high),
                self._figure(row.behind) if number > 1 else "",
                self._range(row.behind_ci_low, row.behind_ci_high) if number > 1 else "",
                *(percent(row[name]) for name in shares),
                f"{row.squares:+.1f}",
            ]
            for number, row in enumerate(self, 1)
        ]
        legend = "Chance is the policy's of playing it. Squares are those that you move this round."
        notes = [*self._verdict(), "", legend, *self._setting_notes()]
        situation = map(_reports.printable, self.metadata.situation.splitlines())
        table = _reports.plain_table(self._title(), columns, rows, notes, together=2)
        return Group(*map(Text, situation), Text(), table)

    def draw(self, figure: Figure) -> None:
        figure.set_size_inches(10, 1.6 + 0.5 * len(self))
        (left, right), places = figure.subplots(1, 2, sharey=True), np.arange(len(self))
        colours = [ORANGE if row.dump else BLUE for row in self]
        bars = left.barh(places, [100 * row.chance for row in self], 0.6, color=colours)
        left.bar_label(bars, [percent(row.chance) for row in self], padding=3)
        left.set(xlim=(0, 118), xticks=range(0, 101, 25), xlabel="the chance of playing it, %")
        left.set_yticks(places, [f"{n}. {_short(row)}" for n, row in enumerate(self, 1)])
        left.invert_yaxis()
        right.axvline(self._scale * self[0].worth, color=GREY, linewidth=1)
        for place, row, colour in zip(places, self, colours, strict=True):
            sides = [[row.behind_ci_high - row.behind], [row.behind - row.behind_ci_low]]
            worth, spread = self._scale * row.worth, self._scale * np.array(sides)
            right.errorbar(worth, place, xerr=spread, fmt="o", color=colour, capsize=3)
            words = self._figure(row.worth), (worth, place), (0, 6)
            right.annotate(*words, textcoords="offset points", ha="center", color=INK)
        unit = self.metadata.unit.replace("win_chance", "chance to win, %")
        right.set_xlabel(f"worth ({unit}),\nwith the interval of its gap to row 1")
        figure.suptitle(self._title())


def _short(row: View) -> str:
    return f"{row.words.partition(' (')[0]}{' (dump)' if row.dump else ''}"
