"""The result of `advise`, with its table, notes and plot."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from kaos_env._base import View, format_list
from kaos_env.stored import picklable
from kaos_train import _reports
from kaos_train._reports import BLUE, GREY, INK, ORANGE, CsvRows, Figure, Report, percent

_INTERVALS_NOTE = "Ranges are 95% confidence intervals."
_LEGACY_UNITS = {
    "win_chance": "the value network's estimate of the win probability, which can be far too high",
    "squares": (
        "the expected lead in squares over the average rival, "
        "with extra squares added for a win and subtracted for a loss"
    ),
    "reward": "the expected return",
}
"""The meaning of `worth` in an `Advice` that an older release pickled, keyed by `metadata.unit`."""


@picklable
class Advice(Report):
    """The result of `advise`: a row for each action that was tried, best first.

    Index or iterate over the result to get its rows, and print it to get a table. A row has these
    fields, which can be read as attributes or as keys:

    - `action`: The index of the action.
    - `words`: A description of the action.
    - `chance`: The probability that the policy plays the action. The table calls it "probability".
    - `worth`: The seat's win probability after the action, from 0 to 1. The table calls it "value".
      A game without a winner counts as 1/N of a win for each of the N players.
    - `ci_low`, `ci_high`: The 95% confidence interval of `worth`.
    - `behind`: The `worth` of the first row minus the `worth` of this row.
    - `behind_ci_low`, `behind_ci_high`: The 95% confidence interval of `behind`. Use it to
      compare actions. All actions are tried in the same sampled games, so `behind` is more precise
      than `worth`.
    - `outright`: The same as `worth`, but with no credit for games without a winner.
    - `undecided`: The probability that nobody wins, because the game stalls or is truncated.
    - `squares`: The mean number of squares that the seat's pawn gains in the current round.
    - `dump`: Whether the action dumps the bonus set, or None if the hand is not a penalty hand.
    - `penalty`, `penalty_ci_low`, `penalty_ci_high`: The probability that the seat takes the
      penalty in this round, and its 95% confidence interval. Only Super Kaos has these fields.

    Attributes:
        rows: The list of rows, sorted by `worth` from highest to lowest.
        action: The recommended action. It is the policy's most probable action, unless the
            rollouts give enough evidence that another action is better. It is therefore not always
            the action in the first row. An action that is certain to win is always preferred, and
            an action that is certain to lose is avoided. The `search` policy chooses by the same
            rule.
        is_clear: Whether the first row is significantly better than every other row.
        dump: The best row that dumps the bonus set, or None if the hand is not a penalty hand.
        hold: The best row that holds the bonus set, or None if the hand is not a penalty hand.
        metadata: How the advice was computed, including `policy`, `against`, `game`, `settings`,
            `seed` and `rollouts`. Its `situation` describes the position. Its `unit` is
            `"win_chance"`, unless the result was pickled by an older release of kaos-env.
    """

    def __init__(self, rows: Sequence[View], metadata: Mapping[str, Any]) -> None:
        self.rows, self.metadata, self.action = list(rows), View(metadata), metadata["action"]
        self.is_clear = not self._rows_tied_with_first()
        self.dump, self.hold = (next((r for r in rows if r.dump is d), None) for d in (True, False))

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[View]:
        return iter(self.rows)

    def __getitem__(self, index: int) -> View:
        return self.rows[index]

    def _rows_tied_with_first(self) -> list[int]:
        """Return the 1-based numbers of the other rows that are not significantly behind row 1."""
        return [n for n, row in enumerate(self.rows[1:], 2) if not row.behind_ci_low > 0]

    def to_json(self) -> dict[str, Any]:
        return {**self.metadata, "is_clear": self.is_clear, "rows": [dict(row) for row in self]}

    def records(self) -> CsvRows:
        return list(self[0]), (list(row.values()) for row in self)

    def _provenance(self) -> Mapping[str, Any]:
        return self.metadata

    @property
    def _scale(self) -> int:
        """The factor by which `worth` is multiplied for display."""
        return 100 if self.metadata.unit == "win_chance" else 1

    @property
    def _has_undecided(self) -> bool:
        return any(row.get("undecided") for row in self)

    def _format_value(self, value: float) -> str:
        return f"{self._scale * value:z.{1 if self._scale > 1 else 2}f}"

    def _format_range(self, low: float, high: float) -> str:
        return f"{self._format_value(low)} to {self._format_value(high)}"

    def _title(self) -> str:
        return f"Advice from {_reports.label(self.metadata.policy)} in {self._headline()}"

    def hint(self) -> str:
        """Return the recommended action as one sentence, as `kaos play` shows it.

        Returns:
            The action's description, which may be followed by one remark. For a dump that clearly
            lowers the penalty risk, the remark compares the risks of dumping and of holding. For
            any other action that is not clearly the best, it is "others may be as good".
        """
        row = next(row for row in self if row.action == self.action)
        is_sure = self.is_clear and row is self[0]
        text, suffix = _action_label(row), "" if is_sure else "; others may be as good"
        if row.dump and self.hold and self.hold.penalty_ci_low > row.penalty_ci_high:
            suffix = f": penalty risk {row.penalty:.0%}, or {self.hold.penalty:.0%} if you hold"
        return f"{text[0].upper()}{text[1:]}{suffix}."

    def _recommendation(self) -> list[str]:
        """Return the sentences that recommend an action and say how certain that is."""
        number = [row.action for row in self].index(self.action) + 1
        lines = [f"The recommended action is row {number}: {self[number - 1].words}."]
        if tied := self._rows_tied_with_first():
            rows = format_list(f"row {n}" for n in tied)
            lines.append(f"The lead of row 1 over {rows} is not statistically significant.")
        elif len(self) > 1:
            lines.append("Row 1 is significantly better than the other rows.")
        if number > 1:
            lines.append("The evidence for row 1 is too weak to override the policy's preference.")
        if self._has_undecided:
            lines.append(
                f"{percent(self[number - 1].undecided)} of the games end without a winner, because "
                f"they stall or reach max_cycles. You win {percent(self[number - 1].outright)} "
                "outright. The value column counts a game without a winner as a win shared by all "
                "players."
            )
        if self.dump and self.hold:
            for kind, row in ("Dumping", self.dump), ("Holding", self.hold):
                risk = _reports.percent_range(row.penalty_ci_low, row.penalty_ci_high)
                lines.append(
                    f"{kind} now (row {self.rows.index(row) + 1}) has a value of "
                    f"{self._format_value(row.worth)} "
                    f"({self._format_range(row.ci_low, row.ci_high)}), and a penalty risk of "
                    f"{percent(row.penalty)} ({risk}) in this round."
                )
        return lines

    def _setting_notes(self) -> list[str]:
        metadata, notes = self.metadata, super()._setting_notes()
        # `playouts` is the number of games played to the finish. Older releases did not play any.
        if "playouts" not in metadata:
            return [f"Value is {_LEGACY_UNITS[metadata.unit]}. {_INTERVALS_NOTE}", *notes]
        return [
            f"Value is your win probability against {_reports.label(metadata.against)}, in "
            f"percent. {_INTERVALS_NOTE}",
            f"Each action was tried in the same {metadata.rollouts:,} rollouts to the end of the "
            "round. The resulting positions were converted into win probabilities using "
            f"{metadata.playouts:,} games played to the finish.",
            *notes,
        ]

    def _caption(self) -> list[str]:
        return [
            *self.metadata.situation.splitlines()[:5],
            *self._recommendation(),
            *self._setting_notes(),
        ]

    def table(self) -> RenderableType:
        rate_fields = ["outright", "undecided"] * self._has_undecided
        rate_fields += ["penalty"] * ("penalty" in self[0])
        columns = ["action", "probability", "value", "95% CI", "behind", "95% CI"]
        columns += [*rate_fields, "squares"]
        rows = [
            [
                f"{number}. {_action_label(row)}",
                percent(row.chance),
                self._format_value(row.worth),
                self._format_range(row.ci_low, row.ci_high),
                self._format_value(row.behind) if number > 1 else "",
                self._format_range(row.behind_ci_low, row.behind_ci_high) if number > 1 else "",
                *(percent(row[name]) for name in rate_fields),
                f"{row.squares:+.1f}",
            ]
            for number, row in enumerate(self, 1)
        ]
        legend = (
            "Probability is how often the policy plays the action. Behind is the gap in value to "
            "row 1. Squares is how far your pawn moves in this round, on average."
        )
        notes = [*self._recommendation(), "", legend, *self._setting_notes()]
        situation = map(_reports.printable, self.metadata.situation.splitlines())
        table = _reports.plain_table(self._title(), columns, rows, notes, group_size=2)
        return Group(*map(Text, situation), Text(), table)

    def draw(self, figure: Figure) -> None:
        figure.set_size_inches(10, 1.6 + 0.5 * len(self))
        (left, right), ys = figure.subplots(1, 2, sharey=True), np.arange(len(self))
        colours = [ORANGE if row.dump else BLUE for row in self]
        bars = left.barh(ys, [100 * row.chance for row in self], 0.6, color=colours)
        left.bar_label(bars, [percent(row.chance) for row in self], padding=3)
        left.set(
            xlim=(0, 118),
            xticks=range(0, 101, 25),
            xlabel="probability that the policy plays it, %",
        )
        left.set_yticks(ys, [f"{n}. {_action_label(row)}" for n, row in enumerate(self, 1)])
        left.invert_yaxis()
        right.axvline(self._scale * self[0].worth, color=GREY, linewidth=1)
        for y, row, colour in zip(ys, self, colours, strict=True):
            error_bars = [[row.behind_ci_high - row.behind], [row.behind - row.behind_ci_low]]
            value, spread = self._scale * row.worth, self._scale * np.array(error_bars)
            right.errorbar(value, y, xerr=spread, fmt="o", color=colour, capsize=3)
            annotation = self._format_value(row.worth), (value, y), (0, 6)
            right.annotate(*annotation, textcoords="offset points", ha="center", color=INK)
        unit = self.metadata.unit.replace("win_chance", "win probability, %")
        right.set_xlabel(f"value ({unit}),\nwith the 95% CI of the gap to row 1")
        figure.suptitle(self._title())


def _action_label(row: View) -> str:
    """Return the action's description without its bracketed details. A dump gets "(dump)"."""
    return f"{row.words.partition(' (')[0]}{' (dump)' if row.dump else ''}"
