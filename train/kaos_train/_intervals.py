"""95% intervals."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Z = NormalDist().inv_cdf(0.975)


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
    Few groups tell that variation badly, so the number is lowered by Student's t, as Korn and
    Graubard do. It stays between the trials' count and Kish's, which holds where the trials of a
    group are all alike.
    """
    from scipy.special import stdtrit

    hit, size = np.asarray(hits, np.float64), np.asarray(trials, np.float64)
    count, rate = size.sum(), hit.sum() / size.sum()
    effective = groups = count**2 / (size**2).sum()
    variance = ((hit - rate * size) ** 2).sum() / count**2
    if variance > 1e-18:
        freedom = max(groups - 1, 0.5)
        independent = min(count, rate * (1 - rate) / variance * freedom / (freedom + 1))
        effective = max(groups, independent * (Z / stdtrit(freedom, 0.975)) ** 2)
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
