"""The timing test's summary sentences and tables.

The parameter `test` is a `DumpReport.timing_test`, and `DumpReport` documents its fields.
"""

from collections.abc import Sequence

from rich.console import RenderableType

from kaos_env._base import View, format_count
from kaos_train._reports import format_range, percent, percent_range, plain_table

from . import verdict
from .curve_tables import describe_rates
from .kinds import GOES_BACK, KIND_DESCRIPTIONS, STAYS
from .statistics import DumpStatistics

_HEADINGS = {GOES_BACK: "pawn goes back", STAYS: "pawn stays"}
_SUMMARY_HANDS = {
    GOES_BACK: "hands where the penalty would move its pawn back",
    STAYS: "hands that would cost the penalty",
}
_VERDICTS = {
    verdict.LEARNED: "{} has learned when to dump",
    verdict.NOT_LEARNED: "{} has not learned when to dump",
    verdict.NOT_SHOWN: "The test cannot tell if {} knows when to dump",
    verdict.TOO_FEW_GAMES: "Too few games to tell if {} knows when to dump",
    verdict.NOT_TESTABLE: "The timing of {} cannot be tested",
}


def gain_columns(gain: View) -> list[str]:
    """Format a difference of rates in percentage points, as two columns: value and interval."""
    low, high = 100 * gain.ci_low, 100 * gain.ci_high
    return [f"{100 * gain.gain:+z.1f}", format_range(low, high, "+z.1f")]


def format_gain(gain: View) -> str:
    """Format a difference of rates in percentage points, like "+4.0 (+2.5 to +5.5)"."""
    return "{} ({})".format(*gain_columns(gain))


def win_columns(match: View) -> list[str]:
    """Format the win rate in a series of games as two columns: value and interval."""
    return [percent(match.win_rate), percent_range(match.ci_low, match.ci_high)]


def format_verdict(test: View, policy: str) -> str:
    return _VERDICTS[test.verdict].format(policy)


def format_early_ticks(test: View) -> str:
    """Format the range of early ticks, like "8 to 15 ticks left"."""
    first = f"{test.early_from} to " * (test.early_from < test.early_to)
    return f"{first}{format_count(test.early_to, 'tick')} left"


def verdict_line(report: DumpStatistics) -> str:
    """Return the verdict as a sentence, with the reason if the policy did not pass."""
    test, policy = report.timing_test, report.facts.policy
    if test is None:
        return f"This report on {policy} has no timing test, so it gives no verdict."
    return f"{format_verdict(test, policy)}{test.reason and ': '}{test.reason}."


def summary_lines(report: DumpStatistics) -> list[str]:
    """Return the lines of the summary: the verdict, the dump rates and the win rates."""
    test, facts = report.timing_test, report.facts
    if report.is_from_replays:
        rates = describe_rates(report.early_and_late(), facts)
        return [f"For {facts.policy}, in {format_count(facts.games, 'game')}, {rates}."]
    if test is None:
        return [verdict_line(report)]
    dumps = f"It never had a hand in which {KIND_DESCRIPTIONS[test.tested]}."
    if test.decisions:
        dumps = (
            f"In {_SUMMARY_HANDS[test.tested]}, it dumps {test.dump_rate_early:.0%} of the "
            f"time when shown {format_early_ticks(test)}, and {test.dump_rate_late:.0%} when shown "
            "the last tick. Both rates are for the same hands."
        )
    gain, interval = gain_columns(test.win_gain)
    wins = (
        f"Against {facts.against}, it wins {percent(test.true_time.win_rate)} of its games when "
        f"shown the true time, and {percent(test.wrong_time.win_rate)} when shown a wrong time. "
        f"The gain is {gain} percentage points (95% confidence interval {interval})."
    )
    return [verdict_line(report), dumps, wins]


def timing_tables(test: View) -> list[RenderableType]:
    return [_evidence_table(test), _curve_table(test)]


def _evidence_table(test: View) -> RenderableType:
    """Return a table of the rise in dump rate and the gain in win rate, which set the verdict."""

    def rate_columns(name: str) -> list[str]:
        return [percent(test[name]), percent_range(test[f"{name}_ci_low"], test[f"{name}_ci_high"])]

    rows = [
        [f"dump rate when shown {format_early_ticks(test)}", *rate_columns("dump_rate_early")],
        ["dump rate when shown the last tick", *rate_columns("dump_rate_late")],
        [
            "rise in dump rate, in points",
            *(gain_columns(test.dump_rise) if test.decisions else ("-", "-")),
        ],
        ["win rate when shown the true time", *win_columns(test.true_time)],
        ["win rate when shown a wrong time", *win_columns(test.wrong_time)],
        ["gain in win rate, in points", *gain_columns(test.win_gain)],
    ]
    notes = [
        f"The dump rates are from {test.decisions:,} decisions in which "
        f"{KIND_DESCRIPTIONS[test.tested]}.",
        "The wrong time is a random number of ticks left, and is shown only in penalty hands.",
        f"To pass, the whole CI of the rise must be above {100 * verdict.MIN_RISE:.0f} points, and "
        "the whole CI of the gain must be above 0.",
    ]
    title = (
        "Timing test: only the time in the policy's observation is changed; "
        f"each win rate is from {test.games:,} games"
    )
    return plain_table(title, ("measure", "result", "95% CI"), rows, notes, group_size=2)


def _curve_table(test: View) -> RenderableType:
    """Return a table of the dump rate for each time shown and each kind of hand."""
    columns, rows = ["ticks left shown"], []
    for kind in test.curves:
        columns += [_HEADINGS[kind], "95% CI"]
    for points in zip(*test.curves.values(), strict=True):
        entries = ((percent(p.rate), percent_range(p.ci_low, p.ci_high)) for p in points)
        rows.append([points[0].ticks_left, *(entry for pair in entries for entry in pair)])
    notes = [f"{_HEADINGS[STAYS]}: hands in which {KIND_DESCRIPTIONS[STAYS]}"]
    title = "Dump rate in the same hands, by the time shown to the policy"
    return plain_table(title, columns, rows[::-1], notes, group_size=2)


def timing_comparison(reports: Sequence[DumpStatistics]) -> list[RenderableType]:
    """Return a list with one table of all the timing tests, or an empty list if there are none."""
    rows = [
        (
            report.facts.policy,
            test.verdict,
            percent(test.dump_rate_early),
            percent(test.dump_rate_late),
            percent(test.true_time.win_rate),
            format_gain(test.win_gain),
        )
        for report in reports
        if (test := report.timing_test)
    ]
    columns = "policy", "verdict", "early dump rate", "late dump rate", "win rate", "gain in points"
    title = (
        "Timing tests: dump rates when shown an early tick and the last tick. The gain is the win "
        "rate with the true time minus the win rate with a wrong time, in percentage points"
    )
    return [plain_table(title, columns, rows, num_label_columns=2)] if rows else []
