"""Figures over runs and scenarios. Scores are `[runs, scenarios]`.

The interquartile mean and the chance of being better are those of Agarwal and others (2021), "Deep
Reinforcement Learning at the Edge of the Statistical Precipice", and of their library rliable.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View
from kaos_train._reports import (
    Estimate,
    least_interval,
    pooled_interval,
    runs_interval,
    share_interval,
)

Scores = NDArray[np.float64]
_RESAMPLES = 2000


def ratio(match: View, among: int = 1) -> Estimate:
    """A match's win rate over the fair share."""
    low, high = share_interval(match.wins, match.games, among)
    return match.win_rate / match.fair_share, low / match.fair_share, high / match.fair_share


def over_runs(runs: Sequence[Estimate], most: float, among: int = 1) -> Estimate:
    """One run's own estimate, or the mean of several, which lies between 0 and `most`."""
    mean, low, high = runs_interval(runs, among) if runs[1:] else runs[0]
    return mean, max(low, 0.0), min(high, most)


def scenario_ratios(runs: Sequence[Sequence[View]], among: int = 1) -> list[Estimate]:
    return [
        over_runs([ratio(match, among) for match in matches], 1 / matches[0].fair_share, among)
        for matches in zip(*runs, strict=True)
    ]


def overall(runs: Sequence[Sequence[View]]) -> Estimate:
    most = float(np.mean([1 / match.fair_share for match in runs[0]]))
    return over_runs([pooled_interval(list(map(ratio, run))) for run in runs], most)


def worst(runs: Sequence[Sequence[View]]) -> Estimate:
    return least_interval(lambda among: scenario_ratios(runs, among))


def interquartile_mean(scores: Scores) -> Estimate:
    from scipy.stats import trim_mean

    again = _resampled(scores, np.random.default_rng(0)).reshape(_RESAMPLES, -1)
    return _with_interval(trim_mean(scores, 0.25, axis=None), trim_mean(again, 0.25, axis=1))


def chance_better(scores: Scores, others: Scores) -> Estimate:
    """That a run beats one of the others in a scenario, all three drawn evenly. A tie is half."""

    def chance(ours: Scores, theirs: Scores) -> float:
        return float(np.sign(ours[:, None] - theirs).mean() + 1) / 2

    if min(len(scores), len(others)) < 2:
        return chance(scores, others), np.nan, np.nan
    rng = np.random.default_rng(0)
    again = list(map(chance, _resampled(scores, rng), _resampled(others, rng)))
    return _with_interval(chance(scores, others), again)


def _resampled(scores: Scores, rng: np.random.Generator) -> Scores:
    """The stratified bootstrap: in each draw, each scenario samples its runs by itself."""
    runs = rng.integers(len(scores), size=(_RESAMPLES, *scores.shape))
    return np.take_along_axis(scores[None], runs, axis=1)


def _with_interval(value: float, resampled: Any) -> Estimate:
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    return float(value), low, high
