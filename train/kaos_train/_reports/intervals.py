"""The 95% confidence intervals used in all reports.

Several functions take `comparisons`, the number of intervals that must all be correct at once.
A value above 1 widens the interval by the Bonferroni correction.
"""

from collections.abc import Callable, Sequence
from math import hypot
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Estimate: TypeAlias = tuple[float, float, float]
"""A point estimate with the bounds of its confidence interval, as `(value, low, high)`."""
_TAIL = 0.025
Z = NormalDist().inv_cdf(1 - _TAIL)
"""The critical value of the normal distribution for a 95% interval, about 1.96."""
_PRIOR_CLUSTERS = 2
"""How strongly `clustered_interval` shrinks its effective sample size towards Kish's.

The function takes a weighted harmonic mean of two effective sample sizes. Kish's size has this
constant as its weight. The cluster-robust size has the weight `kish_size * rate * (1 - rate)`. That
is roughly the number of clusters that would contain the rarer outcome (hit or miss) if each cluster
had only hits or only misses. If this constant were 1, the intervals would miss the true proportion
too often.
"""


def wilson_interval(hits: ArrayLike, trials: ArrayLike, comparisons: int = 1) -> tuple[Any, Any]:
    """Return the Wilson interval `(low, high)` for a proportion of `hits` in independent `trials`.

    Unlike the normal approximation, the Wilson interval stays reliable for small samples and for
    proportions near 0 or 1. With no trials it is (0, 1). The bounds are floats for scalar inputs,
    and arrays for array inputs.
    """
    successes, total = np.asarray(hits, np.float64), np.asarray(trials, np.float64)
    z = NormalDist().inv_cdf(1 - _TAIL / comparisons)
    margin = z * np.sqrt(successes * (total - successes) / np.maximum(total, 1) + z**2 / 4)
    low = np.where(successes > 0, (successes + z**2 / 2 - margin) / (total + z**2), 0.0)
    high = np.where(successes < total, (successes + z**2 / 2 + margin) / (total + z**2), 1.0)
    return (low, high) if low.ndim else (float(low), float(high))


def clustered_interval(hits: ArrayLike, trials: ArrayLike) -> tuple[float, float]:
    """Return the interval `(low, high)` for a proportion whose trials come in correlated clusters.

    `hits` and `trials` have one count per cluster. For example, a cluster may be all the decisions
    in one game. The result is a Wilson interval with an effective sample size, which is estimated
    from the cluster-robust variance of the proportion.

    That estimate is unreliable when few clusters contain a hit, or few contain a miss. It is
    therefore shrunk towards Kish's effective sample size, `sum(trials)**2 / sum(trials**2)`, which
    is valid even if the trials within each cluster are perfectly correlated.
    """
    cluster_hits, sizes = np.asarray(hits, np.float64), np.asarray(trials, np.float64)
    total, rate = sizes.sum(), cluster_hits.sum() / sizes.sum()
    effective_size = kish_size = total**2 / (sizes**2).sum()
    if variance := rate * (1 - rate):
        inverse_size = np.clip(
            ((cluster_hits - rate * sizes) ** 2).sum() / total**2 / variance,
            1 / total,
            1 / kish_size,
        )
        effective_size = 1 / np.average(
            [inverse_size, 1 / kish_size], weights=[kish_size * variance, _PRIOR_CLUSTERS]
        )
    return wilson_interval(rate * effective_size, effective_size)


def t_critical_value(count: int, comparisons: int = 1) -> float:
    """Return the two-sided critical t value for the mean of `count` values."""
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, 1 - _TAIL / comparisons))


def mean_interval(values: ArrayLike, comparisons: int = 1) -> Estimate:
    """Return the mean of independent values with its t interval.

    With fewer than two values, both bounds are NaN.
    """
    sample = np.asarray(values, np.float64).ravel()
    mean = float(sample.mean()) if sample.size else np.nan
    if sample.size < 2:
        return mean, np.nan, np.nan
    standard_error = sample.std(ddof=1) / np.sqrt(sample.size)
    margin = t_critical_value(sample.size, comparisons) * float(standard_error)
    return mean, mean - margin, mean + margin


def paired_interval(differences: ArrayLike, comparisons: int = 1) -> Estimate:
    """Return the mean of paired differences between two proportions, with an adjusted t interval.

    The pairs must be independent, and the bounds are clipped to [-1, 1]. The interval is computed
    after adding two pseudo-observations, +1 and -1 (the Bonett-Price adjustment). Without them, a
    small sample of equal differences would give an interval of zero width.
    """
    sample = np.asarray(differences, np.float64)
    _, low, high = mean_interval(np.append(sample, [1, -1]), comparisons)
    return float(sample.mean()), max(low, -1.0), min(high, 1.0)


def pooled_interval(estimates: Sequence[Estimate]) -> Estimate:
    """Return the mean of independent estimates, with an interval propagated from their intervals.

    The lower margins and the upper margins are each added in quadrature. The interval covers only
    the sampling error of each estimate, and not the variation between the estimates.
    """
    values, lows, highs = np.transpose(estimates)
    mean, below, above = float(values.mean()), hypot(*(values - lows)), hypot(*(highs - values))
    return mean, mean - below / len(estimates), mean + above / len(estimates)


def across_runs_interval(runs: Sequence[Estimate], comparisons: int = 1) -> Estimate:
    """Return the mean of one estimate per training run, with a t interval across the runs.

    A few runs can agree by chance, so the interval is widened until it contains the
    `pooled_interval` of the runs. With a single run, both bounds are NaN.
    """
    mean, low, high = mean_interval([value for value, _, _ in runs], comparisons)
    _, pooled_low, pooled_high = pooled_interval(runs)
    return mean, float(np.minimum(low, pooled_low)), float(np.maximum(high, pooled_high))


def minimum_interval(estimates: Callable[[int], Sequence[Estimate]]) -> Estimate:
    """Return the minimum of several estimates, with a confidence interval for the true minimum.

    `estimates` is a function that takes `comparisons` and returns all the estimates.

    Picking the smallest estimate biases it downwards, so the upper bound has a Bonferroni
    correction. The lower bound needs none: it can be too high only if one particular interval
    misses, namely the interval of the quantity that is truly the smallest.
    """
    values, lows, _ = np.transpose(estimates(1))
    highs = np.transpose(estimates(len(values)))[2]
    return float(values.min()), float(lows.min()), float(highs.min())
