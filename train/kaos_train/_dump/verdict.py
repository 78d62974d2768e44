"""The rules that turn the timing test's statistics into a verdict and a reason.

The test changes the time in the policy's observation, and measures two effects:

- The *rise* is the dump rate when the policy is shown the last tick, minus the rate when it is
  shown an early tick.
- The *gain* is the win rate when the policy is shown the true time, minus the win rate when it is
  shown a wrong time.

`NOT_LEARNED` means that the policy clearly fails. `NOT_SHOWN` means that it did not pass, but that
the test cannot rule out that it knows when to dump.
"""

from collections.abc import Sequence

from kaos_env._base import View

LEARNED, NOT_LEARNED, NOT_SHOWN = "learned", "not learned", "not shown"
TOO_FEW_GAMES, NOT_TESTABLE = "too few games", "not testable"

MIN_RISE = 0.05
"""To pass, the whole confidence interval of the rise must be above this value.

Without a minimum effect size, enough games would make even a trivial rise significant.
"""
MAX_FALL = 0.25
"""The dump rate may always fall by this much from any tick to a later one.

A larger fall fails the test if it also exceeds the upper bound of the rise's confidence interval.
"""
MIN_GAIN = 0.01
"""The gain is considered negligible if its whole confidence interval is below this value.

`_verdict_without_gain` lowers this threshold for win rates near 0 or 1.
"""
WIN_RATE_MARGIN = 0.01
"""A win rate that is closer than this to 0 or 1 leaves no room to detect a gain."""

Verdict = tuple[str, str]
"""One of the five verdicts, and the reason to print. The reason for `LEARNED` is empty."""


def decide_verdict(test: View, is_recurrent: bool, default_opponents: bool) -> Verdict:
    """Return the verdict and the reason for the statistics of a timing test.

    Args:
        test: The statistics from `timing_test`.
        is_recurrent: Whether the policy is recurrent. Such a policy can count the ticks itself and
            ignore the time shown, so a failure gives `NOT_SHOWN` instead of `NOT_LEARNED`.
        default_opponents: Whether the opponents are the default `timed` bots. This matters for a
            policy that shows no gain and loses most of its games. If it wins almost no games
            against the default bots, it fails, unless most games were truncated. Against other
            opponents it gets `NOT_SHOWN`, because they may be too strong for any timing to help.
            `_verdict_without_gain` also lowers `MIN_GAIN` for a policy that loses to such
            opponents, but not for one that loses to the default bots.
    """
    if test.early_to == 1:
        return NOT_TESTABLE, "a round has only one tick"
    fail_verdict = NOT_SHOWN if is_recurrent else NOT_LEARNED
    if reason := _dump_rate_failure(test, is_recurrent):
        return fail_verdict, reason
    clear_rise = test.dump_rise.ci_low > MIN_RISE
    if is_recurrent:
        # A time that contradicts the recurrent state may merely confuse the policy. The dump rate
        # must therefore also rise during rounds in which the policy sees the true time.
        clear_rise &= test.played_late.ci_low > test.played_early.ci_high
    if test.win_gain.ci_low > 0 and clear_rise:
        return LEARNED, ""
    if test.win_gain.ci_low <= 0 and (
        verdict := _verdict_without_gain(test, fail_verdict, default_opponents)
    ):
        return verdict
    return TOO_FEW_GAMES, f"play more than {test.games:,} games"


def mostly_truncated(match: View) -> bool:
    """Return whether more than half of a series of games were truncated."""
    return bool(2 * match.truncated > match.games)


def _dump_rate_failure(test: View, is_recurrent: bool) -> str | None:
    """Return the reason why the dump rates clearly fail the test, or None if they do not."""
    rise = test.dump_rise
    if rise.ci_high < -MIN_RISE:
        return "it dumps less as the time runs out"
    if rise.ci_high <= MIN_RISE:
        if is_recurrent:
            return (
                "the time shown hardly changes its dump rate, but a recurrent policy may count the "
                "ticks itself"
            )
        return "its dump rate hardly rises as the time runs out"
    if _largest_fall(test.curves[test.tested]) > max(rise.ci_high, MAX_FALL):
        return "during the round, its dump rate falls by more than it rises overall"
    if is_recurrent and test.played_late.ci_high - test.played_early.ci_low <= MIN_RISE:
        return "in normal play, its dump rate hardly rises as the time runs out"
    return None


def _largest_fall(curve: Sequence[View]) -> float:
    """Return the largest fall in the dump rate from any tick to a later one.

    To discount noise, a fall is measured from the earlier lower bound to the later upper bound.
    """
    return float(
        max(
            early.ci_low - late.ci_high
            for early in curve
            for late in curve
            if early.ticks_left > late.ticks_left
        )
    )


def _verdict_without_gain(test: View, fail_verdict: str, default_opponents: bool) -> Verdict | None:
    """Return the verdict when the gain in win rate is not significantly above 0.

    Return None if more games could still show a gain.
    """
    match, win_rate = test.true_time, test.true_time.win_rate
    is_truncated = mostly_truncated(match)
    loses_to_default_bots = default_opponents and win_rate < 0.5 and not is_truncated
    consequence = "so a wrong time can hardly change its win rate"
    if match.ci_low > 1 - WIN_RATE_MARGIN:
        return NOT_SHOWN, f"it wins almost every game, {consequence}"
    if match.ci_high < WIN_RATE_MARGIN:
        if loses_to_default_bots:
            return fail_verdict, "it wins almost no games"
        cause = "most games are truncated" if is_truncated else "it wins almost no games"
        return NOT_SHOWN, f"{cause}, {consequence}"
    # Gains are smaller at a win rate p near 0 or 1, so scale the threshold by 4p(1 - p), which is 1
    # at p = 0.5. A lower threshold makes the test harder to fail, so a policy that loses most games
    # to the default bots keeps the full threshold.
    scale = 1 if loses_to_default_bots else 4 * win_rate * (1 - win_rate)
    if test.win_gain.ci_high < MIN_GAIN * scale:
        return fail_verdict, "seeing the true time does not clearly help it to win"
    return None
