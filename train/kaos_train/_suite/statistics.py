"""Figures over runs and scenarios. Scores are `[runs, scenarios]`.

The interquartile mean and the chance of being better are those of Agarwal and others (2021), "Deep
Reinforcement Learning at the Edge of the Statistical Precipice", and of their library rliable.
Our intervals differ from rliable's, whose bootstrap takes a run's scenarios to be independent.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View
from kaos_train._reports import (
    Estimate,
    least_interval,
    pooled_interval,
    runs_interval,
    share_interval,
    student_factor,
)

Scores = NDArray[np.float64]
MIN_RUNS = 5
"""With fewer runs, the bootstrap's intervals hold the truth too seldom."""
_RESAMPLES = 2000


def _seat_share(match: View) -> float:
    """The policy's share of the seats. Version 1 stored it as the fair share."""
    return float(match.get("seat_share", match.fair_share))


def ratio(match: View, among: int = 1) -> Estimate:
    """A match's win rate over the fair share. It is NaN if no game was decided."""
    if not match.fair_share:
        return np.nan, np.nan, np.nan
    share = _seat_share(match)
    low, high = share_interval(match.wins, round(match.games * match.fair_share / share), among)
    return match.win_rate / match.fair_share, low / share, high / share


def over_runs(runs: Sequence[Estimate], most: float, among: int = 1) -> Estimate:
    """The mean of the runs, which lies between 0 and `most`.

    All runs get the same deals, so runs that played alike tell no more than one of them.
    """
    mean, low, high = runs_interval(runs, among) if len(set(runs)) > 1 else runs[0]
    return mean, max(low, 0.0), min(high, most)


def scenario_ratios(runs: Sequence[Sequence[View]], among: int = 1) -> list[Estimate]:
    return [
        over_runs([ratio(match, among) for match in matches], 1 / _seat_share(matches[0]), among)
        for matches in zip(*runs, strict=True)
    ]


def overall(runs: Sequence[Sequence[View]]) -> Estimate:
    most = float(np.mean([1 / _seat_share(match) for match in runs[0]]))
    return over_runs([pooled_interval(list(map(ratio, run))) for run in runs], most)


def worst(runs: Sequence[Sequence[View]]) -> Estimate:
    return least_interval(lambda among: scenario_ratios(runs, among))


def interquartile_mean(scores: Scores) -> Estimate:
    from scipy.stats import trim_mean

    value, low, high = _bootstrap(lambda runs: float(trim_mean(runs.ravel(), 0.25)), scores)
    return value, max(low, 0.0), high


def chance_better(scores: Scores, others: Scores) -> Estimate:
    """That a run beats one of the others in a scenario, all three drawn evenly. A tie is half."""

    def chance(ours: Scores, theirs: Scores) -> float:
        return float(np.sign(ours[:, None] - theirs).mean() + 1) / 2

    # If one recipe won every comparison, the resamples all agree, but a further run might not.
    value, low, high = _bootstrap(chance, scores, others, least=1 / (len(scores) + len(others)))
    return value, max(low, 0.0), min(high, 1.0)


def _bootstrap(statistic: Callable[..., float], *recipes: Scores, least: float = 0) -> Estimate:
    """A statistic, and Student's interval with the standard error of resampling whole runs.

    That error is at least `least`. Too few runs, or runs that all played alike, give NaN ends.
    """
    if any(np.isnan(scores).any() for scores in recipes):
        return np.nan, np.nan, np.nan
    value, runs, rng = statistic(*recipes), min(map(len, recipes)), np.random.default_rng(0)
    if runs < MIN_RUNS or not any(np.ptp(scores, axis=0).any() for scores in recipes):
        return value, np.nan, np.nan
    draws = [rng.integers(len(scores), size=(_RESAMPLES, len(scores))) for scores in recipes]
    again = [
        statistic(*(scores[rows] for scores, rows in zip(recipes, drawn, strict=True)))
        for drawn in zip(*draws, strict=True)
    ]
    error = max(float(np.std(again) * np.sqrt(runs / (runs - 1))), least)
    return value, value - student_factor(runs) * error, value + student_factor(runs) * error
