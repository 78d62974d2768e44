"""A sweep's metrics other than the win rates, for one run or across several seeds.

A measure is a test of a trained run: `suite` (the benchmark suite), `dump` (the timing test) or
`clock` (the clock test). A metric is one number that is computed from a measure's output. An
`Estimate` is a tuple of a value and the bounds of its 95% confidence interval.

A clock is the fixed rule "dump when d or fewer ticks are left". A policy's dump time is the d for
which this rule best predicts the policy's decisions.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kaos_env._base import View
from kaos_train import _suite
from kaos_train._reports import Estimate, across_runs_interval, minimum_interval

MeasureOutputs = Mapping[str, Any]
"""The output of each measure for one run, by the measure's name."""


class MetricInfo(NamedTuple):
    """How a metric is shown in tables and plots."""

    label: str
    format_spec: str
    reference: float = np.nan
    """The value at which the plot draws a dashed reference line, or NaN for no line."""


METRICS = {
    "suite_score": MetricInfo("suite score, as a multiple of the fair share", ".2f", 1),
    "suite_worst": MetricInfo("worst suite scenario, as a multiple of the fair share", ".2f", 1),
    "dump_rate_early": MetricInfo("dump rate when the observation shows an early tick, %", ".1f"),
    "dump_rate_late": MetricInfo("dump rate when the observation shows the last tick, %", ".1f"),
    "win_gain": MetricInfo("win rate gain from seeing the true time, percentage points", "+.1f", 0),
    "dump_time": MetricInfo("the dump time, in ticks left", ".1f"),
    "dump_fits": MetricInfo("decisions that agree with the dump time, %", ".1f"),
    "over_never": MetricInfo("win rate gain over never dumping, percentage points", "+.1f", 0),
    "over_at_once": MetricInfo("win rate gain over dumping at once, percentage points", "+.1f", 0),
    "over_best": MetricInfo("win rate gain over the best clock, percentage points", "+.1f", 0),
}


def compute_metrics(runs: Sequence[MeasureOutputs]) -> dict[str, Estimate]:
    """Return each metric's estimate over the given runs. A single run gets NaN bounds.

    The suite's worst scenario and the best clock are chosen after averaging over the runs. Choosing
    them separately for each run would cause a selection bias that more runs would not reduce.
    """
    estimates: dict[str, Estimate] = {}
    for measure in runs[0]:
        outputs = [run[measure] for run in runs]
        compute = {"dump": _dump_metrics, "clock": _clock_metrics}.get(measure, _suite_metrics)
        estimates |= compute(outputs)
    return {
        name: estimate if runs[1:] else (estimate[0], np.nan, np.nan)
        for name, estimate in estimates.items()
    }


def count_truncated(outputs: MeasureOutputs) -> int:
    """Return the number of truncated games in all of one run's measures."""
    matches = [row for output in outputs.values() for row in output.get("rows", ())]
    for output in outputs.values():
        if test := output.get("timing_test"):
            matches += [test["true_time"], test["wrong_time"]]
        if test := output.get("clock_test"):
            matches += [test["own"], *test["clocks"]]
    return sum(match["truncated"] for match in matches)


def _suite_metrics(outputs: Sequence[Any]) -> dict[str, Estimate]:
    rows_by_run = [list(map(View, output["rows"])) for output in outputs]
    return {"suite_score": _suite.overall(rows_by_run), "suite_worst": _suite.worst(rows_by_run)}


def _mean_over_runs(runs: Sequence[Any], *keys: str, comparisons: int = 1) -> Estimate:
    """Average an estimate over runs. `keys` name its value, lower bound and upper bound."""
    # The conversion to float turns None into NaN.
    estimates = np.array([[run[key] for key in keys] for run in runs], np.float64)
    return across_runs_interval(estimates.tolist(), comparisons)


def _dump_metrics(outputs: Sequence[Any]) -> dict[str, Estimate]:
    tests = [output["timing_test"] for output in outputs]
    # `dump_time` has an entry for each number of picture cards in a penalty hand. The last entry is
    # for the hands that are one picture card short of the bonus.
    times = [output["dump_time"][-1] for output in outputs]
    rates = {
        name: _clip_and_scale(
            _mean_over_runs(tests, name, f"{name}_ci_low", f"{name}_ci_high"), 0, 1, 100
        )
        for name in ("dump_rate_early", "dump_rate_late")
    }
    gain = _mean_over_runs([test["win_gain"] for test in tests], "gain", "ci_low", "ci_high")
    time = _mean_over_runs(times, "ticks_left", "ci_low", "ci_high")
    return rates | {
        "win_gain": _clip_and_scale(gain, -1, 1, 100),
        "dump_time": _clip_and_scale(time, 0, tests[0]["early_to"]),
        # A run's `agreement` has no confidence interval, so its value is used for both bounds.
        "dump_fits": _clip_and_scale(_mean_over_runs(times, *["agreement"] * 3), 0, 1, 100),
    }


def _clock_metrics(outputs: Sequence[Any]) -> dict[str, Estimate]:
    """Return the policy's own win rate minus its win rate when it is forced to follow a clock.

    The first clock never dumps, and the last clock dumps at once.
    """

    def gains_over_clocks(comparisons: int) -> list[Estimate]:
        by_clock = zip(*(output["clock_test"]["clocks"] for output in outputs), strict=True)
        return [
            _mean_over_runs(
                [run["own_lead"] for run in runs],
                "gain",
                "ci_low",
                "ci_high",
                comparisons=comparisons,
            )
            for runs in by_clock
        ]

    return {
        "over_never": _clip_and_scale(gains_over_clocks(1)[0], -1, 1, 100),
        "over_at_once": _clip_and_scale(gains_over_clocks(1)[-1], -1, 1, 100),
        "over_best": _clip_and_scale(minimum_interval(gains_over_clocks), -1, 1, 100),
    }


def _clip_and_scale(estimate: Estimate, minimum: float, maximum: float, scale: int = 1) -> Estimate:
    value, low, high = (scale * np.clip(estimate, minimum, maximum)).tolist()
    return value, low, high
