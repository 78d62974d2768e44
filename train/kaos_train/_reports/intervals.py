"""95% intervals."""

from collections.abc import Callable, Sequence
from math import hypot
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Estimate: TypeAlias = tuple[float, float, float]
"""A value, and the ends of its interval."""
_TAIL = 0.025
Z = NormalDist().inv_cdf(1 - _TAIL)
_PRIOR_GROUPS = 2
"""Kish's number weighs as much as this many groups with the rarer outcome. 1 is too little."""


def share_interval(hits: ArrayLike, trials: ArrayLike, among: int = 1) -> tuple[Any, Any]:
    """Wilson's interval for the share of independent trials that hit: 0 to 1 if there are none.

    Numbers give numbers, and arrays give arrays. `among` such intervals hold all at once.
    """
    hit, total = np.asarray(hits, np.float64), np.asarray(trials, np.float64)
    z = NormalDist().inv_cdf(1 - _TAIL / among)
    spread = z * np.sqrt(hit * (total - hit) / np.maximum(total, 1) + z**2 / 4)
    low = np.where(hit > 0, (hit + z**2 / 2 - spread) / (total + z**2), 0.0)
    high = np.where(hit < total, (hit + z**2 / 2 + spread) / (total + z**2), 1.0)
    return (low, high) if low.ndim else (float(low), float(high))


def clustered_interval(hits: ArrayLike, trials: ArrayLike) -> tuple[float, float]:
    """The interval of a share whose trials come in groups; give each group's two counts.

    It is Wilson's, for the number of independent trials that would vary as much as the groups do.
    That variation is known only from groups with the rarer outcome. Where those are few, the
    number is drawn towards Kish's, which holds even if all trials of a group are alike.
    """
    hit, size = np.asarray(hits, np.float64), np.asarray(trials, np.float64)
    count, rate = size.sum(), hit.sum() / size.sum()
    effective = kish = count**2 / (size**2).sum()
    if spread := rate * (1 - rate):
        measured = np.clip(
            ((hit - rate * size) ** 2).sum() / count**2 / spread, 1 / count, 1 / kish
        )
        effective = 1 / np.average([measured, 1 / kish], weights=[kish * spread, _PRIOR_GROUPS])
    return share_interval(rate * effective, effective)


def student_factor(count: int, among: int = 1) -> float:
    """Half the width of Student's interval for `count` values, in standard errors."""
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, 1 - _TAIL / among))


def mean_interval(values: ArrayLike, among: int = 1) -> Estimate:
    """The mean of independent values, and Student's interval. One value has NaN for both ends."""
    sample = np.asarray(values, np.float64).ravel()
    mean = float(sample.mean()) if sample.size else np.nan
    if sample.size < 2:
        return mean, np.nan, np.nan
    error = sample.std(ddof=1) / np.sqrt(sample.size)
    spread = student_factor(sample.size, among) * float(error)
    return mean, mean - spread, mean + spread


def paired_interval(differences: ArrayLike, among: int = 1) -> Estimate:
    """The mean of independent differences between two shares, and Student's interval.

    One difference is added each way (Bonett and Price), so that a few that agree prove nothing.
    """
    sample = np.asarray(differences, np.float64)
    _, low, high = mean_interval(np.append(sample, [1, -1]), among)
    return float(sample.mean()), max(low, -1.0), min(high, 1.0)


def pooled_interval(parts: Sequence[Estimate]) -> Estimate:
    """The mean of independent estimates, with the interval that their own errors give it."""
    values, lows, highs = np.transpose(parts)
    mean, below, above = float(values.mean()), hypot(*(values - lows)), hypot(*(highs - values))
    return mean, mean - below / len(parts), mean + above / len(parts)


def runs_interval(runs: Sequence[Estimate], among: int = 1) -> Estimate:
    """The mean of runs, with Student's interval across them. One run has NaN for both ends.

    Runs that agree by chance do not make the mean surer than their own intervals allow.
    """
    mean, low, high = mean_interval([value for value, _, _ in runs], among)
    _, pooled_low, pooled_high = pooled_interval(runs)
    return mean, float(np.minimum(low, pooled_low)), float(np.maximum(high, pooled_high))


def least_interval(estimates: Callable[[int], Sequence[Estimate]]) -> Estimate:
    """The least of several values, of which `estimates(among)` gives the intervals.

    The least estimate is partly bad luck, so the upper end comes from intervals that hold all at
    once. The lower end needs only that of the truly least value to hold.
    """
    values, lows, _ = np.transpose(estimates(1))
    highs = np.transpose(estimates(len(values)))[2]
    return float(values.min()), float(lows.min()), float(highs.min())
