"""The timing test, in words and as tables."""

from collections.abc import Sequence

from rich.console import RenderableType

from kaos_env._base import View, counted
from kaos_train._reports import percent, percent_range, plain_range, plain_table

from . import verdict
from .kinds import GOES_BACK, KIND_WORDS, STAYS
from .statistics import DumpStatistics

_HEADINGS = {GOES_BACK: "pawn goes back", STAYS: "pawn stays"}
_WHICH = {GOES_BACK: "where its pawn would go back, ", STAYS: ""}
_VERDICTS = {
    verdict.LEARNED: "{} has learned when to dump",
    verdict.NOT_LEARNED: "{} has not learned when to dump",
    verdict.NOT_SHOWN: "{} is not shown to have learned when to dump",
    verdict.TOO_FEW_GAMES: "Too few games to tell if {} knows when to dump",
    verdict.NOT_TESTABLE: "{} cannot time its dumps",
}


def gain_entries(gain: View) -> list[str]:
    """In points."""
    low, high = 100 * gain.ci_low, 100 * gain.ci_high
    return [f"{100 * gain.gain:+z.1f}", plain_range(low, high, "+z.1f")]


def gain_words(gain: View) -> str:
    return "{} ({})".format(*gain_entries(gain))


def win_entries(match: View) -> list[str]:
    return [percent(match.win_rate), percent_range(match.ci_low, match.ci_high)]


def verdict_words(test: View, policy: str) -> str:
    return _VERDICTS[test.verdict].format(policy)


def early_words(test: View) -> str:
    first = f"{test.early_from} to " * (test.early_from < test.early_to)
    return f"{first}{counted(test.early_to, 'tick')} left"


def verdict_line(report: DumpStatistics) -> str:
    test, policy = report.timing_test, report.facts.policy
    if test is None:
        return f"This report on {policy} has no timing test, so it gives no verdict."
    return f"{verdict_words(test, policy)}{test.reason and ': '}{test.reason}."


def answer_lines(report: DumpStatistics) -> list[str]:
    """The verdict, and the two measurements that it rests on."""
    test, facts = report.timing_test, report.facts
    if test is None:
        return [verdict_line(report)]
    dumps = f"It never held a penalty hand in which {KIND_WORDS[test.tested]}."
    if test.decisions:
        dumps = (
            f"In the same hands, {_WHICH[test.tested]}it dumps {test.dump_rate_early:.0%} of the "
            f"time when shown {early_words(test)}, and {test.dump_rate_late:.0%} when shown the "
            "last tick."
        )
    gain, interval = gain_entries(test.win_gain)
    wins = (
        f"Against {facts.against} it wins {percent(test.true_time.win_rate)} of its games, and "
        f"{percent(test.wrong_time.win_rate)} when shown a wrong time. The gain is {gain} points "
        f"(95% interval {interval})."
    )
    return [verdict_line(report), dumps, wins]


def timing_tables(test: View) -> list[RenderableType]:
    return [_evidence_table(test), _curve_table(test)]


def _evidence_table(test: View) -> RenderableType:
    def dumps(name: str) -> list[str]:
        return [percent(test[name]), percent_range(test[f"{name}_ci_low"], test[f"{name}_ci_high"])]

    rows = [
        [f"dumps when shown {early_words(test)}", *dumps("dump_rate_early")],
        ["dumps when shown the last tick", *dumps("dump_rate_late")],
        ["rise, in points", *(gain_entries(test.dump_rise) if test.decisions else "--")],
        ["wins when shown the true time", *win_entries(test.true_time)],
        ["wins when shown a wrong time in penalty hands", *win_entries(test.wrong_time)],
        ["gain, in points", *gain_entries(test.win_gain)],
    ]
    notes = [
        f"The dumps are from {test.decisions:,} decisions in which {KIND_WORDS[test.tested]}.",
        f"To pass, the rise's interval must lie above {100 * verdict.MIN_RISE:.0f} points, and the "
        "gain's above 0.",
    ]
    title = f"Timing test: only the time shown is changed; {test.games:,} games each way"
    return plain_table(title, ("measure", "result", "95%"), rows, notes, together=2)


def _curve_table(test: View) -> RenderableType:
    columns, rows = ["ticks shown"], []
    for kind in test.curves:
        columns += [_HEADINGS[kind], "95%"]
    for points in zip(*test.curves.values(), strict=True):
        entries = ((percent(p.rate), percent_range(p.ci_low, p.ci_high)) for p in points)
        rows.append([points[0].ticks_left, *(entry for pair in entries for entry in pair)])
    notes = [f"{_HEADINGS[STAYS]}: hands in which {KIND_WORDS[STAYS]}"]
    title = "Dumps in the same hands, by the time shown"
    return plain_table(title, columns, rows[::-1], notes, together=2)


def timing_comparison(reports: Sequence[DumpStatistics]) -> list[RenderableType]:
    rows = [
        (
            report.facts.policy,
            test.verdict,
            percent(test.dump_rate_early),
            percent(test.dump_rate_late),
            percent(test.true_time.win_rate),
            gain_words(test.win_gain),
        )
        for report in reports
        if (test := report.timing_test)
    ]
    columns = "policy", "verdict", "early dumps", "late dumps", "wins", "gain in points"
    title = "Timing tests: who has learned when to dump?"
    return [plain_table(title, columns, rows, names=2)] if rows else []
