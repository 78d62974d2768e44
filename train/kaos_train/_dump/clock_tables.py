"""The dump time and the clock test, as tables and in words."""

from collections.abc import Sequence

from rich.console import RenderableType

from kaos_env._base import View, counted
from kaos_train._reports import percent, percent_range, plain_range, plain_table

from .cells import DumpStatistics, cards_words


def dump_time_words(time: View) -> str:
    return f"{time.ticks_left} ({time.ci_low} to {time.ci_high})" if time.count else "-"


def clock_words(test: View, ticks: int) -> str:
    ends = {0: " (never)", test.clocks[-1].ticks_left: " (at once)"}
    return f"{ticks}{ends.get(ticks, '')}"


def bound_words(test: View) -> str:
    first, last = test.picture_cards[0], test.picture_cards[-1]
    return f"{f'{first}-' * (first < last)}{cards_words(last)}"


def lead_entries(lead: View) -> list[str]:
    """In points."""
    return [f"{100 * lead.gain:+.1f}", plain_range(100 * lead.ci_low, 100 * lead.ci_high, "+.1f")]


def lead_words(lead: View) -> str:
    return "{} ({})".format(*lead_entries(lead))


def verdict(test: View) -> str:
    if test.learned_when:
        return "It has learned when: it beats both extremes, and no clock clearly beats it."
    extremes = {"never dumping": test.over_never, "dumping at once": test.over_at_once}
    unbeaten = [words for words, lead in extremes.items() if not lead.ci_low > 0]
    faults = [f"it does not clearly beat {' or '.join(unbeaten)}"] if unbeaten else []
    faults += ["a fixed clock beats it"] if test.over_best.ci_high < 0 else []
    faults = faults or [
        f"it {'always' if 2 * test.own.dumps > test.own.decisions else 'never'} dumps, or nearly so"
    ]
    return f"It is not shown to have learned when: {', and '.join(faults)}."


def _source(report: DumpStatistics) -> str:
    return "played games" if report.facts.games else "the fixed positions"


def dump_time_table(report: DumpStatistics) -> RenderableType:
    rows = [
        (cards, dump_time_words(time), percent(time.agreement), f"{time.count:,}")
        for cards, time in report.dump_time.items()
    ]
    return plain_table(
        f"Dump time: the clock that fits its decisions in {_source(report)} best",
        ("picture cards", "dumps from ticks left", "fits", "of decisions"),
        rows,
    )


def clock_table(test: View) -> RenderableType:
    def rate(match: View) -> list[str]:
        return [percent(match.win_rate), percent_range(match.ci_low, match.ci_high)]

    rows = [["its own choices", *rate(test.own), "", "", ""]]
    for clock in test.clocks:
        substituted = percent(clock.substituted / clock.decisions) if clock.decisions else "-"
        name = clock_words(test, clock.ticks_left)
        rows.append([name, *rate(clock), *lead_entries(clock.own_lead), substituted])
    return plain_table(
        f"Clock test: wins when it must follow a clock with {bound_words(test)}; "
        f"{counted(test.own.games, 'game')} a row",
        ("dumps from", "wins", "95%", "own lead", "95%", "substituted"),
        rows,
        [
            "own lead: its wins with its own choices minus those under the clock, in points",
            "substituted: the clock's decisions at which it played a hidden action all the same",
            f"Its lead over the best clock is {lead_words(test.over_best)}. {verdict(test)}",
        ],
        together=2,
    )


def comparison_tables(reports: Sequence[DumpStatistics]) -> list[RenderableType]:
    first = reports[0]
    times = plain_table(
        f"Dump times in {_source(first)}, by picture cards",
        ("policy", *(counted(cards, "card") for cards in first.dump_time)),
        [(r.facts.policy, *map(dump_time_words, r.dump_time.values())) for r in reports],
    )
    rows = [
        (
            report.facts.policy,
            percent(test.own.win_rate),
            *map(lead_words, (test.over_never, test.over_at_once, test.over_best)),
            "yes" if test.learned_when else "not shown",
        )
        for report in reports
        if (test := report.clock_test)
    ]
    columns = "policy", "wins", "over never", "over at once", "over the best clock", "learned when"
    title = "Clock tests: the lead of each policy's own timing, in points"
    return [times, plain_table(title, columns, rows)] if rows else [times]
