"""The benchmark suite's statistics.

A run is one trained policy, and it plays one match (a set of games) in each scenario. `runs[i][j]`
is the result of run i's match in scenario j. `Scores` is an array of the same shape, with each
match's win rate divided by its fair share.

An `Estimate` is a tuple of a value and the bounds of its 95% confidence interval. The argument
`comparisons` applies a Bonferroni correction for that many intervals. Its default of 1 means no
correction.

The interquartile mean and the probability of improvement follow Agarwal et al. (2021), "Deep
Reinforcement Learning at the Edge of the Statistical Precipice", and their library rliable. Our
bootstrap resamples whole runs, whereas rliable resamples each scenario independently.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View
from kaos_train._reports import (
    Estimate,
    across_runs_interval,
    minimum_interval,
    pooled_interval,
    t_critical_value,
    wilson_interval,
)

Scores = NDArray[np.float64]
MIN_RUNS = 5
"""The minimum number of runs for a bootstrap interval. With fewer, its coverage is too low."""
_RESAMPLES = 2000


def _seat_share(match: View) -> float:
    """Return the policy's fraction of the seats. Suite version 1 stored it as `fair_share`."""
    return float(match.get("seat_share", match.fair_share))


def ratio(match: View, comparisons: int = 1) -> Estimate:
    """Return a match's win rate divided by its fair share, or NaNs if no game had a winner."""
    if not match.fair_share:
        return np.nan, np.nan, np.nan
    share = _seat_share(match)
    # `fair_share` is `share` times the fraction of games that had a winner, so the second argument
    # is the number of those games.
    low, high = wilson_interval(
        match.wins, round(match.games * match.fair_share / share), comparisons
    )
    return match.win_rate / match.fair_share, low / share, high / share


def _mean_over_runs(runs: Sequence[Estimate], upper_limit: float, comparisons: int = 1) -> Estimate:
    """Return the mean of the runs' estimates, with its interval clipped to [0, `upper_limit`].

    If all the estimates are identical, the interval is that of a single run. The runs play the same
    deals, so repeating a result adds no information.
    """
    mean, low, high = across_runs_interval(runs, comparisons) if len(set(runs)) > 1 else runs[0]
    return mean, max(low, 0.0), min(high, upper_limit)


def scenario_ratios(runs: Sequence[Sequence[View]], comparisons: int = 1) -> list[Estimate]:
    """Return each scenario's ratio, averaged over the runs."""
    return [
        _mean_over_runs(
            [ratio(match, comparisons) for match in matches],
            1 / _seat_share(matches[0]),
            comparisons,
        )
        for matches in zip(*runs, strict=True)
    ]


def overall(runs: Sequence[Sequence[View]]) -> Estimate:
    """Return the suite's score: the mean ratio over all scenarios and runs."""
    upper_limit = float(np.mean([1 / _seat_share(match) for match in runs[0]]))
    return _mean_over_runs([pooled_interval(list(map(ratio, run))) for run in runs], upper_limit)


def worst(runs: Sequence[Sequence[View]]) -> Estimate:
    """Return the lowest of the scenarios' ratios, after averaging over the runs."""
    return minimum_interval(lambda comparisons: scenario_ratios(runs, comparisons))


def interquartile_mean(scores: Scores) -> Estimate:
    """Return the mean of the middle half of all scores, with its confidence interval."""
    from scipy.stats import trim_mean

    value, low, high = _bootstrap(lambda runs: float(trim_mean(runs.ravel(), 0.25)), scores)
    return value, max(low, 0.0), high


def probability_of_improvement(scores: Scores, others: Scores) -> Estimate:
    """Return the probability that a run in `scores` beats a run in `others` in a scenario.

    The two runs and the scenario are chosen uniformly at random. A tie counts half.
    """

    def win_probability(first: Scores, second: Scores) -> float:
        return float(np.sign(first[:, None] - second).mean() + 1) / 2

    # If one training method won every comparison, the bootstrap's standard error would be 0. That
    # method's next run could still lose, so `min_error` keeps the interval from having zero width.
    value, low, high = _bootstrap(
        win_probability, scores, others, min_error=1 / (len(scores) + len(others))
    )
    return value, max(low, 0.0), min(high, 1.0)


def _bootstrap(statistic: Callable[..., float], *methods: Scores, min_error: float = 0) -> Estimate:
    """Return a statistic and its t interval, with a bootstrap standard error.

    `methods` has one array for each training method. The bootstrap resamples whole runs, and the
    standard error is at least `min_error`. The bounds are NaN if a method has fewer than `MIN_RUNS`
    runs, or if no method has any variation between its runs.
    """
    if any(np.isnan(scores).any() for scores in methods):
        return np.nan, np.nan, np.nan
    value, num_runs, rng = statistic(*methods), min(map(len, methods)), np.random.default_rng(0)
    if num_runs < MIN_RUNS or not any(np.ptp(scores, axis=0).any() for scores in methods):
        return value, np.nan, np.nan
    indices = [rng.integers(len(scores), size=(_RESAMPLES, len(scores))) for scores in methods]
    resampled = [
        statistic(*(scores[rows] for scores, rows in zip(methods, sample, strict=True)))
        for sample in zip(*indices, strict=True)
    ]
    error = max(float(np.std(resampled) * np.sqrt(num_runs / (num_runs - 1))), min_error)
    return (
        value,
        value - t_critical_value(num_runs) * error,
        value + t_critical_value(num_runs) * error,
    )
