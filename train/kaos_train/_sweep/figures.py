"""The figures of a sweep's further measures, for one run and across the seeds."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kaos_env._base import View
from kaos_train import _suite
from kaos_train._reports import Estimate, least_interval, runs_interval

Answers = Mapping[str, Any]
"""One run's, by measure."""


class Meaning(NamedTuple):
    words: str
    form: str
    level: float = np.nan
    """What to compare the figure with."""


FIGURES = {
    "suite_score": Meaning("the suite's score, times the fair share", ".2f", 1),
    "suite_worst": Meaning("the suite's worst scenario, times the fair share", ".2f", 1),
    "dump_rate_early": Meaning("dumps when shown much time, %", ".1f"),
    "dump_rate_late": Meaning("dumps when shown the last tick, %", ".1f"),
    "win_gain": Meaning("wins gained by the true time, in points", "+.1f", 0),
    "dump_time": Meaning("the dump time, in ticks left", ".1f"),
    "dump_fits": Meaning("decisions that the dump time fits, %", ".1f"),
    "over_never": Meaning("lead over never dumping, in points", "+.1f", 0),
    "over_at_once": Meaning("lead over dumping at once, in points", "+.1f", 0),
    "over_best": Meaning("lead over the best clock, in points", "+.1f", 0),
}


def figures_of(runs: Sequence[Answers]) -> dict[str, Estimate]:
    """The `FIGURES` of these runs together. The intervals need at least two.

    A worst scenario or a best clock is chosen after the runs are averaged. The mean of each run's
    own choice would keep each one's bad luck, however many runs there were.
    """
    found: dict[str, Estimate] = {}
    for measure in runs[0]:
        answers = [run[measure] for run in runs]
        figures = {"dump": _dump_figures, "clock": _clock_figures}.get(measure, _suite_figures)
        found |= figures(answers)
    return {name: ends if runs[1:] else (ends[0], np.nan, np.nan) for name, ends in found.items()}


def truncated_in(answers: Answers) -> int:
    matches = [row for answer in answers.values() for row in answer.get("rows", ())]
    for answer in answers.values():
        if test := answer.get("timing_test"):
            matches += [test["true_time"], test["wrong_time"]]
        if test := answer.get("clock_test"):
            matches += [test["own"], *test["clocks"]]
    return sum(match["truncated"] for match in matches)


def _suite_figures(answers: Sequence[Any]) -> dict[str, Estimate]:
    played = [list(map(View, answer["rows"])) for answer in answers]
    return {"suite_score": _suite.overall(played), "suite_worst": _suite.worst(played)}


def _mean(runs: Sequence[Any], *keys: str, among: int = 1) -> Estimate:
    """Across runs, of the value and the interval that each has under these keys."""
    ends = np.array([[run[key] for key in keys] for run in runs], np.float64)  # None is NaN
    return runs_interval(ends.tolist(), among)


def _dump_figures(answers: Sequence[Any]) -> dict[str, Estimate]:
    tests = [answer["timing_test"] for answer in answers]
    times = [answer["dump_time"][-1] for answer in answers]
    rates = {
        name: _within(_mean(tests, name, f"{name}_ci_low", f"{name}_ci_high"), 0, 1, 100)
        for name in ("dump_rate_early", "dump_rate_late")
    }
    gain = _mean([test["win_gain"] for test in tests], "gain", "ci_low", "ci_high")
    time = _mean(times, "ticks_left", "ci_low", "ci_high")
    return rates | {
        "win_gain": _within(gain, -1, 1, 100),
        "dump_time": _within(time, 0, tests[0]["early_to"]),
        "dump_fits": _within(_mean(times, *["agreement"] * 3), 0, 1, 100),
    }


def _clock_figures(answers: Sequence[Any]) -> dict[str, Estimate]:
    def leads(among: int) -> list[Estimate]:
        by_clock = zip(*(answer["clock_test"]["clocks"] for answer in answers), strict=True)
        return [
            _mean([run["own_lead"] for run in runs], "gain", "ci_low", "ci_high", among=among)
            for runs in by_clock
        ]

    return {
        "over_never": _within(leads(1)[0], -1, 1, 100),
        "over_at_once": _within(leads(1)[-1], -1, 1, 100),
        "over_best": _within(least_interval(leads), -1, 1, 100),
    }


def _within(estimate: Estimate, least: float, most: float, scale: int = 1) -> Estimate:
    value, low, high = (scale * np.clip(estimate, least, most)).tolist()
    return value, low, high
