"""The clock test, as tables and in words."""

from collections.abc import Sequence

from rich.console import RenderableType

from kaos_env._base import View, counted
from kaos_train._reports import percent, plain_table

from .cells import cards_words
from .statistics import DumpStatistics
from .timing_tables import gain_entries, gain_words, win_entries


def clock_words(test: View, ticks: int) -> str:
    ends = {0: " (never)", test.clocks[-1].ticks_left: " (at once)"}
    return f"{ticks}{ends.get(ticks, '')}"


def bound_words(test: View) -> str:
    first, last = test.picture_cards[0], test.picture_cards[-1]
    return f"{f'{first}-' * (first < last)}{cards_words(last)}"


def clock_table(test: View) -> RenderableType:
    rows = [["its own choices", *win_entries(test.own), "", "", ""]]
    for clock in test.clocks:
        substituted = percent(clock.substituted / clock.decisions) if clock.decisions else "-"
        name = clock_words(test, clock.ticks_left)
        rows.append([name, *win_entries(clock), *gain_entries(clock.own_lead), substituted])
    return plain_table(
        f"Clock test: wins when it must follow a clock with {bound_words(test)}; "
        f"{counted(test.own.games, 'game')} a row",
        ("dumps from", "wins", "95%", "own lead", "95%", "substituted"),
        rows,
        [
            "own lead: its wins with its own choices minus those under the clock, in points",
            "substituted: the clock's decisions at which it played a hidden action all the same",
            f"Its lead over the best clock is {gain_words(test.over_best)}.",
        ],
        together=2,
    )


def clock_comparison(reports: Sequence[DumpStatistics]) -> list[RenderableType]:
    rows = [
        (
            report.facts.policy,
            percent(test.own.win_rate),
            *map(gain_words, (test.over_never, test.over_at_once, test.over_best)),
        )
        for report in reports
        if (test := report.clock_test)
    ]
    columns = "policy", "wins", "over never", "over at once", "over the best clock"
    title = "Clock tests: the lead of each policy's own choices, in points"
    return [plain_table(title, columns, rows)] if rows else []
