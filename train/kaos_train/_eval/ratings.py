"""Ratings from a cross-play table, and the circles that no rating can express."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaos_train._reports import Z

POINTS = 400 / math.log(10)
"""Elo's scale: 400 points more are ten times the strength."""


class Ratings(NamedTuple):
    points: NDArray[np.float64]
    """Their mean is 0. NaN for a policy that has no rating."""
    spread: NDArray[np.float64]
    """Half of the 95% interval."""
    expected: NDArray[np.float64]
    """The table of win rates that the ratings stand for."""


def fit_ratings(wins: NDArray[Any], decided: NDArray[Any], players: int) -> Ratings:
    """The likeliest strengths, if each seat wins in proportion to its policy's strength.

    In cell `[i, j]`, policy i sat alone among policies j. Each cell gets one more game, won at the
    fair share, so that a policy which never lost has a finite rating. A cell with no decided game
    says nothing, so only the largest group of policies that decided games link is rated.
    """
    from scipy.sparse.csgraph import connected_components

    count = len(wins)
    played = (decided > 0) & ~np.eye(count, dtype=bool)
    _, groups = connected_components(played, directed=False)
    rated = np.flatnonzero(groups == np.bincount(groups).argmax())
    points, spread = np.full((2, count), np.nan)
    expected, cells = np.full((count, count), np.nan), np.ix_(rated, rated)
    if len(rated) > 1:
        fit = _fit(wins[cells], decided[cells], played[cells], players)
        points[rated], spread[rated], expected[cells] = fit
    return Ratings(points, spread, np.where(played, expected, np.nan))


def _fit(wins: NDArray[Any], decided: NDArray[Any], played: NDArray[Any], players: int) -> Ratings:
    from scipy.optimize import minimize
    from scipy.special import expit

    count = len(wins)
    won, games = (wins + 1 / players) * played, (decided + 1) * played

    def logits(strengths: NDArray[np.float64]) -> Any:
        return strengths[:, None] - strengths - math.log(players - 1)

    def loss_and_gradient(strengths: NDArray[np.float64]) -> tuple[float, Any]:
        """The negative log-likelihood and its slope. The last terms hold the mean at 0."""
        loss = (games * np.logaddexp(0, logits(strengths)) - won * logits(strengths)).sum()
        excess = games * expit(logits(strengths)) - won
        return loss + strengths.sum() ** 2 / 2, excess.sum(1) - excess.sum(0) + strengths.sum()

    def hessian(strengths: NDArray[np.float64]) -> Any:
        weights = games * expit(logits(strengths)) * expit(-logits(strengths))
        weights = weights + weights.T
        return np.diag(weights.sum(1)) - weights + 1

    best = minimize(
        loss_and_gradient, np.zeros(count), jac=True, hess=hessian, method="trust-exact"
    ).x
    variance = np.diag(np.linalg.inv(hessian(best))) - 1 / count**2
    points = POINTS * (best - best.mean())
    return Ratings(points, POINTS * Z * np.sqrt(variance), expit(logits(best)))


def circles(beats: NDArray[np.bool_]) -> list[list[int]]:
    """The shortest cycle in each strongly connected part of the graph of who beats whom."""
    from scipy.sparse.csgraph import connected_components, shortest_path

    _, groups = connected_components(beats, connection="strong")
    distance, before = shortest_path(beats, unweighted=True, return_predecessors=True)
    found = []
    for group in dict.fromkeys(groups):
        closing = [(a, b) for b, a in np.argwhere(beats) if groups[a] == groups[b] == group]
        if closing:
            first, last = min(closing, key=lambda ends: (distance[ends], ends))
            circle = [int(last)]
            while circle[0] != first:
                circle.insert(0, int(before[first, circle[0]]))
            found.append(circle)
    return found
