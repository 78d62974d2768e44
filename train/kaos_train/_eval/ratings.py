"""Elo ratings from a cross-play matrix, and the cycles that ratings cannot express."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaos_train._reports import Z

ELO_SCALE = 400 / math.log(10)
"""Elo points per unit of log-strength. A lead of 400 points means ten times the strength."""


class Ratings(NamedTuple):
    points: NDArray[np.float64]
    """Each policy's Elo rating, or NaN if it has none. The mean of the ratings is 0."""
    half_width: NDArray[np.float64]
    """The half-width of each rating's 95% confidence interval."""
    expected: NDArray[np.float64]
    """The matrix of win rates that the ratings predict, counting only games with a winner."""


def fit_ratings(wins: NDArray[Any], decided: NDArray[Any], num_players: int) -> Ratings:
    """Fit Elo ratings by maximum likelihood.

    The model is that each seat wins with a probability proportional to its policy's strength.
    In the pairing (i, j), policy i had one seat and policy j had all the others. `decided[i, j]` is
    the number of those games that had a winner, and `wins[i, j]` is the number that policy i won.

    Each pairing in which any game had a winner gets one extra pseudo-game, which counts as
    `1 / num_players` of a win for policy i. This keeps the rating of an unbeaten policy finite.

    Two policies are linked if a game between them had a winner. Only the largest linked group is
    rated, because the results say nothing about how separate groups compare.
    """
    from scipy.sparse.csgraph import connected_components

    count = len(wins)
    has_games = (decided > 0) & ~np.eye(count, dtype=bool)
    _, groups = connected_components(has_games, directed=False)
    rated = np.flatnonzero(groups == np.bincount(groups).argmax())
    points, half_width = np.full((2, count), np.nan)
    expected, cells = np.full((count, count), np.nan), np.ix_(rated, rated)
    if len(rated) > 1:
        fit = _fit(wins[cells], decided[cells], has_games[cells], num_players)
        points[rated], half_width[rated], expected[cells] = fit
    return Ratings(points, half_width, np.where(has_games, expected, np.nan))


def _fit(
    wins: NDArray[Any], decided: NDArray[Any], has_games: NDArray[Any], num_players: int
) -> Ratings:
    """Fit the ratings of one linked group of policies. See `fit_ratings`."""
    from scipy.optimize import minimize
    from scipy.special import expit

    count = len(wins)
    won, games = (wins + 1 / num_players) * has_games, (decided + 1) * has_games

    def logits(log_strengths: NDArray[np.float64]) -> Any:
        return log_strengths[:, None] - log_strengths - math.log(num_players - 1)

    def loss_and_gradient(log_strengths: NDArray[np.float64]) -> tuple[float, Any]:
        """Return the negative log-likelihood and its gradient.

        Only differences between log-strengths matter, so a quadratic term fixes their sum at 0.
        """
        loss = (games * np.logaddexp(0, logits(log_strengths)) - won * logits(log_strengths)).sum()
        residuals = games * expit(logits(log_strengths)) - won
        gradient = residuals.sum(1) - residuals.sum(0) + log_strengths.sum()
        return loss + log_strengths.sum() ** 2 / 2, gradient

    def hessian(log_strengths: NDArray[np.float64]) -> Any:
        weights = games * expit(logits(log_strengths)) * expit(-logits(log_strengths))
        weights = weights + weights.T
        return np.diag(weights.sum(1)) - weights + 1

    optimum = minimize(
        loss_and_gradient, np.zeros(count), jac=True, hess=hessian, method="trust-exact"
    ).x
    # Subtracting 1 / count**2 removes the variance that the quadratic term contributes.
    variance = np.diag(np.linalg.inv(hessian(optimum))) - 1 / count**2
    points = ELO_SCALE * (optimum - optimum.mean())
    return Ratings(points, ELO_SCALE * Z * np.sqrt(variance), expit(logits(optimum)))


def find_cycles(beats: NDArray[np.bool_]) -> list[list[int]]:
    """Return the shortest cycle in each strongly connected component of a directed graph.

    `beats[i, j]` is True if policy i beats policy j. Each cycle is a list of policy indices.
    """
    from scipy.sparse.csgraph import connected_components, shortest_path

    _, groups = connected_components(beats, connection="strong")
    distance, predecessors = shortest_path(beats, unweighted=True, return_predecessors=True)
    cycles = []
    for group in dict.fromkeys(groups):
        # If b beats a, then a path from a to b closes a cycle.
        endpoints = [(a, b) for b, a in np.argwhere(beats) if groups[a] == groups[b] == group]
        if endpoints:
            first, last = min(endpoints, key=lambda ends: (distance[ends], ends))
            cycle = [int(last)]
            while cycle[0] != first:
                cycle.insert(0, int(predecessors[first, cycle[0]]))
            cycles.append(cycle)
    return cycles
