"""The measurements with which `kaos train` ends. They are printed, and kept in the run's folder."""

import math
import warnings
from collections.abc import Callable
from pathlib import Path

from kaos_agents._core import Shipped, roster_of
from kaos_env._base import View, write_atomically
from kaos_env._play import Policy
from kaos_train import _dump
from kaos_train._config import Setup
from kaos_train._eval import UNTRAINED_SEED, evaluate
from kaos_train._reports import MIXED_RUNS, Report, as_text, printable
from kaos_train._runs import (
    EVALUATION_JSON,
    EVALUATION_TEXT,
    TIMING_JSON,
    TIMING_PICTURE,
    unless_held_open,
)

from .output import printing

GAMES = 500
TIMING_GAMES_PER_GAME = 16
"""At a win rate of one half. The test must resolve a few points, which takes many games."""
MIN_TIMING_GAMES = 2000
"""A low win rate leads to no fewer than these, so that a weak agent gets a clear answer."""
MAX_TIMING_STEPS = 1_200_000
"""Of the games with the true time. It keeps the test short where games are long."""


def close_run(
    folder: Path, agent: Policy, setup: Setup, games: int, deliver: Callable[[Report], None]
) -> None:
    """Give the agent's win rates, and its timing test if the game has a penalty to time."""
    against = [*roster_of(setup.game.name).baselines, Shipped("champion")]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", MIXED_RUNS)  # the table has it as a note
        result = evaluate(
            agent, setup, against=against, games=games, seed=UNTRAINED_SEED, progress=True
        )
    deliver(result)
    _write(folder / EVALUATION_JSON, result.json_text())
    _write(folder / EVALUATION_TEXT, as_text(result.table()))
    if _dump.has_a_dilemma(setup.game):
        _test_timing(folder, agent, setup, _timing_games(result[_dump.AGAINST]))


def _timing_games(match: View) -> int:
    """Games in proportion to the variance of a win, so that all gains get about one precision."""
    rate = min(max(match.ci_low, 0.5), match.ci_high)  # the plausible rate that varies most
    needed = math.ceil(4 * rate * (1 - rate) * TIMING_GAMES_PER_GAME) * match.games
    most = TIMING_GAMES_PER_GAME * match.games, MAX_TIMING_STEPS / match.mean_steps + 1, _dump.GAMES
    return int(min(max(needed, MIN_TIMING_GAMES), *most))


def _test_timing(folder: Path, agent: Policy, setup: Setup, games: int) -> None:
    report = _dump.dump_report(
        agent, setup, games=games, positions=0, seed=UNTRAINED_SEED, progress=True
    )
    with printing():
        print(f"\n{report.summary()}{_next_step(report.timing_test)}", flush=True)
    _write(folder / TIMING_JSON, report.json_text())
    with unless_held_open():
        report.save_picture(folder / TIMING_PICTURE)
        with printing():
            print(f"The picture is in {printable(folder / TIMING_PICTURE)}", flush=True)


def _next_step(test: View | None) -> str:
    """A further line for a run that got no pass, if there is an obvious thing to try."""
    if test is None or test.learned_when:
        return ""
    match = test.true_time
    if match.ci_high < match.fair_share / 2 and not _dump.mostly_truncated(match):
        return "\nIt has not learned to play well yet. Train it for more steps."
    if test.verdict == _dump.TOO_FEW_GAMES:
        return "\nTo play more games, give this run to kaos dump-report with --games."
    return ""


def _write(path: Path, text: str) -> None:
    with unless_held_open():
        write_atomically(path, f"{text}\n".encode())
