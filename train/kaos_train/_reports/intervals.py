"""95% intervals."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Z = NormalDist().inv_cdf(0.975)
_PRIOR_GROUPS = 2
"""Kish's number weighs as much as this many groups with the rarer outcome. 1 is too little."""


def share_interval(hits: ArrayLike, trials: ArrayLike) -> tuple[Any, Any]:
    """Wilson's interval for the share of independent trials that hit: 0 to 1 if there are none.

    Numbers give numbers, and arrays give arrays.
    """
    hit, total = np.asarray(hits, np.float64), np.asarray(trials, np.float64)
    spread = Z * np.sqrt(hit * (total - hit) / np.maximum(total, 1) + Z**2 / 4)
    low = np.where(hit > 0, (hit + Z**2 / 2 - spread) / (total + Z**2), 0.0)
    high = np.where(hit < total, (hit + Z**2 / 2 + spread) / (total + Z**2), 1.0)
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


def mean_interval(values: ArrayLike) -> tuple[float, float, float]:
    """The mean of independent values, and Student's interval. One value has NaN for both ends."""
    from scipy.special import stdtrit

    sample = np.asarray(values, np.float64).ravel()
    mean = float(sample.mean()) if sample.size else np.nan
    if sample.size < 2:
        return mean, np.nan, np.nan
    spread = float(stdtrit(sample.size - 1, 0.975) * sample.std(ddof=1) / np.sqrt(sample.size))
    return mean, mean - spread, mean + spread
