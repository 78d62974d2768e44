"""The tables of the clock test.

A *clock* forces a policy to hold until a fixed number of ticks are left, and then to dump. The test
compares the win rate under each clock with the win rate in *free play*, where nothing is forced.

The parameter `test` is a `DumpReport.clock_test`. Its field `own` is the result in free play, and
a clock's `own_lead` is the win rate in free play minus the win rate under that clock.
"""

from collections.abc import Sequence

from rich.console import RenderableType

from kaos_env._base import View, format_count
from kaos_train._reports import percent, plain_table

from .cells import format_cards
from .statistics import DumpStatistics
from .timing_tables import format_gain, gain_columns, win_columns


def format_clock(test: View, ticks: int) -> str:
    """Return the label of the clock that dumps with `ticks` left, such as "4".

    Two labels have a suffix. Clock 0 never dumps, and is labelled "0 (never)". The highest clock
    dumps from the start of the round, and is labelled like "15 (at once)".
    """
    suffixes = {0: " (never)", test.clocks[-1].ticks_left: " (at once)"}
    return f"{ticks}{suffixes.get(ticks, '')}"


def format_card_range(test: View) -> str:
    """Format the numbers of picture cards that the clocks apply to, like "1-3 picture cards"."""
    first, last = test.picture_cards[0], test.picture_cards[-1]
    return f"{f'{first}-' * (first < last)}{format_cards(last)}"


def clock_table(test: View) -> RenderableType:
    """Return a table of one policy's win rates in free play and under each clock."""
    rows = [["free play", *win_columns(test.own), "", "", ""]]
    for clock in test.clocks:
        substituted = percent(clock.substituted / clock.decisions) if clock.decisions else "-"
        name = format_clock(test, clock.ticks_left)
        rows.append([name, *win_columns(clock), *gain_columns(clock.own_lead), substituted])
    return plain_table(
        f"Clock test: win rate when forced to dump at a fixed time, with "
        f"{format_card_range(test)}; {format_count(test.own.games, 'game')} per row",
        ("clock", "win rate", "95% CI", "lead", "95% CI", "substituted"),
        rows,
        [
            "clock: the policy must hold until this many ticks are left, and must then dump",
            "lead: the win rate in free play (with no clock) minus the win rate under this clock, "
            "in points",
            "substituted: the share of decisions in which the policy disobeyed the clock, so that "
            "its action had to be replaced",
            f"The lead of free play over the best clock is {format_gain(test.over_best)} points.",
        ],
        group_size=2,
    )


def clock_comparison(reports: Sequence[DumpStatistics]) -> list[RenderableType]:
    """Return a list with one table of all the clock tests, or an empty list if there are none."""
    rows = [
        (
            report.facts.policy,
            percent(test.own.win_rate),
            *map(format_gain, (test.over_never, test.over_at_once, test.over_best)),
        )
        for report in reports
        if (test := report.clock_test)
    ]
    columns = "policy", "win rate", "vs never dumping", "vs dumping at once", "vs the best clock"
    title = (
        "Clock tests: win rate in free play, and how many percentage points higher it is than "
        "with a forced dump time"
    )
    return [plain_table(title, columns, rows)] if rows else []
