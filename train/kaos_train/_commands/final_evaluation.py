"""The final evaluation of `kaos train`, which is printed and saved in the run folder."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from kaos_agents._core import Shipped, roster_of
from kaos_env._base import View, write_atomically
from kaos_env._play import Policy
from kaos_train import _dump
from kaos_train._config import Setup
from kaos_train._eval import FIRST_EVAL_SEED, evaluate
from kaos_train._reports import MIXED_SETTINGS_WARNING, Report, as_text, printable
from kaos_train._runs import (
    EVALUATION_JSON,
    EVALUATION_TEXT,
    TIMING_JSON,
    TIMING_PLOT,
    warn_if_file_locked,
)

from .output import stdout_error_context

EVALUATION_GAMES = 500
"""The default number of games against each opponent."""
TIMING_GAMES_MULTIPLIER = 16
"""The timing test has at most this many times the evaluation's number of games per opponent.

The test must detect a difference in win rate of a few percentage points, which takes many games.
"""
MIN_TIMING_GAMES = 2000
"""The fewest games for the timing test, so that even a weak agent gets a clear verdict.

The upper limits in `_timing_games` take priority over this minimum.
"""
MAX_TIMING_STEPS = 1_200_000
"""The step budget of the timing test, which limits `number of games * mean steps per game`.

It keeps the test short under settings that make games long.
"""
RETEST_MULTIPLIER = 4
"""If only the gain is unclear, the timing test is repeated once with this many times the games."""


def run_final_evaluation(
    folder: Path, agent: Policy, setup: Setup, games: int, write_report: Callable[[Report], None]
) -> None:
    """Report and save the agent's win rates. If the game has a penalty, run the timing test too."""
    against = [*roster_of(setup.game.name).baselines, Shipped("champion")]
    with warnings.catch_warnings():
        # The printed table already includes this warning as a note.
        warnings.filterwarnings("ignore", MIXED_SETTINGS_WARNING)
        result = evaluate(
            agent, setup, against=against, games=games, seed=FIRST_EVAL_SEED, progress=True
        )
    write_report(result)
    _write(folder / EVALUATION_JSON, result.json_text())
    _write(folder / EVALUATION_TEXT, as_text(result.table()))
    if _dump.has_penalty_hands(setup.game):
        _run_timing_test(folder, agent, setup, _timing_games(result[_dump.AGAINST]))


def _timing_games(win_stats: View) -> int:
    """Return the number of games for the timing test, given the agent's evaluation result.

    For a win rate p, the number is proportional to the variance p(1 - p). The test then has about
    the same precision at any win rate. The number is then raised to `MIN_TIMING_GAMES` if
    necessary, and capped by the upper limits.
    """
    # Within the confidence interval, the win rate nearest to 0.5 has the highest variance.
    rate = min(max(win_stats.ci_low, 0.5), win_stats.ci_high)
    needed = math.ceil(4 * rate * (1 - rate) * TIMING_GAMES_MULTIPLIER) * win_stats.games
    limits = (
        TIMING_GAMES_MULTIPLIER * win_stats.games,
        MAX_TIMING_STEPS / win_stats.mean_steps + 1,
        _dump.GAMES,
    )
    return int(min(max(needed, MIN_TIMING_GAMES), *limits))


def _run_timing_test(folder: Path, agent: Policy, setup: Setup, games: int) -> None:
    run_test = partial(
        _dump.dump_report, agent, setup, positions=0, seed=FIRST_EVAL_SEED, progress=True
    )
    report = run_test(games=games)
    if _needs_more_games(report.timing_test):
        report = run_test(games=RETEST_MULTIPLIER * games)
    with stdout_error_context():
        print(f"\n{report.summary()}{_suggestion(report.timing_test)}", flush=True)
    _write(folder / TIMING_JSON, report.json_text())
    with warn_if_file_locked():
        report.save_picture(folder / TIMING_PLOT)
        with stdout_error_context():
            print(f"The plot is in {printable(folder / TIMING_PLOT)}", flush=True)


def _needs_more_games(test: View | None) -> bool:
    """Return whether a strong agent clearly dumps more when late, but its gain is still unclear."""
    if test is None or test.verdict != _dump.TOO_FEW_GAMES or test.games < MIN_TIMING_GAMES:
        return False
    is_strong = test.true_time.ci_low > test.true_time.fair_share
    return bool(is_strong and test.dump_rise.ci_low > _dump.MIN_RISE)


def _suggestion(test: View | None) -> str:
    """Return advice for an agent that did not pass the timing test, or "" if no advice applies."""
    if test is None or test.learned_when:
        return ""
    win_stats = test.true_time
    if win_stats.ci_high < win_stats.fair_share / 2 and not _dump.mostly_truncated(win_stats):
        return "\nThe agent has not learned to play well yet. Train it for more steps."
    if test.verdict == _dump.TOO_FEW_GAMES:
        return "\nTo test with more games, run kaos dump-report on this run folder with --games."
    return ""


def _write(path: Path, text: str) -> None:
    with warn_if_file_locked():
        write_atomically(path, f"{text}\n".encode())
