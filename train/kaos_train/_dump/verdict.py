"""The timing test's verdict, and the reason for it, from the test's figures."""

from collections.abc import Sequence

from kaos_env._base import View

LEARNED, NOT_LEARNED, NOT_SHOWN = "learned", "not learned", "not shown"
TOO_FEW_GAMES, NOT_TESTABLE = "too few games", "not testable"

MIN_RISE = 0.05
"""The dump rate must rise by more than this. Many games would make any trifle significant."""
MAX_FALL = 0.25
"""On its way the dump rate may fall by this much, or by as much as it rises in all."""
MIN_GAIN = 0.01
"""A gain in wins that is clearly below this counts as none."""
ALMOST_NONE = 0.01
"""Where a smaller share of the games is won, or lost, the wins can hardly differ."""

Verdict = tuple[str, str]
"""One of the five verdicts, and its reason in words. `LEARNED` has an empty reason."""


def verdict_of(test: View, has_memory: bool, usual_opponents: bool) -> Verdict:
    """Judge the figures of a timing test.

    A policy with memory can count the ticks for itself, so the test cannot rule its timing out.
    Against the usual opponents, a policy that wins little is weak. Others may just be too strong.
    """
    if test.early_to == 1:
        return NOT_TESTABLE, "a round has only one tick"
    failed = NOT_SHOWN if has_memory else NOT_LEARNED
    if fault := _fault_in_the_dumps(test, has_memory):
        return failed, fault
    clear_rise = test.dump_rise.ci_low > MIN_RISE
    if has_memory:  # a time that contradicts its memory may only confuse it
        clear_rise &= test.played_late.ci_low > test.played_early.ci_high
    if test.win_gain.ci_low > 0 and clear_rise:
        return LEARNED, ""
    if test.win_gain.ci_low <= 0 and (found := _without_a_gain(test, failed, usual_opponents)):
        return found
    return TOO_FEW_GAMES, f"play more than {test.games:,}"


def mostly_truncated(match: View) -> bool:
    return bool(2 * match.truncated > match.games)


def _fault_in_the_dumps(test: View, has_memory: bool) -> str | None:
    rise = test.dump_rise
    if rise.ci_high < -MIN_RISE:
        return "it dumps less as the time runs out"
    if rise.ci_high <= MIN_RISE:
        if has_memory:
            return "the time shown hardly changes its dumps, but with memory it may count the ticks"
        return "its dumps hardly rise as the time runs out"
    if _largest_fall(test.curves[test.tested]) > max(rise.ci_high, MAX_FALL):
        return "on the way to the last tick, its dumps fall by more than they rise"
    if has_memory and test.played_late.ci_high - test.played_early.ci_low <= MIN_RISE:
        return "in its own games, its dumps hardly rise as the time runs out"
    return None


def _largest_fall(curve: Sequence[View]) -> float:
    """The widest gap by which a tick's interval lies below that of an earlier tick."""
    return float(
        max(
            early.ci_low - late.ci_high
            for early in curve
            for late in curve
            if early.ticks_left > late.ticks_left
        )
    )


def _without_a_gain(test: View, failed: str, usual_opponents: bool) -> Verdict | None:
    """None if more games could show a gain."""
    match, wins = test.true_time, test.true_time.win_rate
    cut_short = mostly_truncated(match)
    losing = usual_opponents and wins < 0.5 and not cut_short
    cannot_tell = "so these games cannot tell"
    if match.ci_low > 1 - ALMOST_NONE:
        return NOT_SHOWN, f"it wins almost every game, {cannot_tell}"
    if match.ci_high < ALMOST_NONE:
        if losing:
            return failed, "it wins almost no game"
        cause = "most games are truncated" if cut_short else "it wins almost no game"
        return NOT_SHOWN, f"{cause}, {cannot_tell}"
    room = 1 if losing else 4 * wins * (1 - wins)  # a gain is small where the wins vary little
    if test.win_gain.ci_high < MIN_GAIN * room:
        return failed, "the true time does not clearly help it to win"
    return None
