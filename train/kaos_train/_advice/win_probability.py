"""Estimation of the win probability after each action.

The result of a whole game is so noisy that comparing actions by their win rates would take too many
games. The estimate therefore has three stages:

1. Each action is rolled out to the end of the round, where the champion's value function gives the
   position a score. The value function can only score a seat that has a decision to make, so in the
   race the rollout continues until the advised seat holds the top again.
2. Further rollouts, called full games, are scored in the same way and then played to the finish.
3. A linear regression on the full games predicts the result of a game from its score. This
   regression converts the scores of stage 1 into win probabilities.
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from kaos_agents._core import (
    STRONGEST,
    AdviceRules,
    BaseNetwork,
    FloatArray,
    Rollouts,
    SimulatedSeats,
    load_policy,
)
from kaos_env._core import NOBODY, Game
from kaos_env._play import Actions, Observations, Policy, select_state

_SLOPE_PRIOR = NormalDist(1, 0.5)
"""The prior of the regression slope. A score that equals the win probability has a slope of 1."""


class WinEstimates(NamedTuple):
    """The win probabilities of the actions that were tried.

    Attributes:
        samples: An array `[3, actions, rollouts]` with an independent estimate of the win
            probability from each rollout. The slope of the regression is uncertain, so the first
            axis has three versions: for the slope's posterior median, and for the low and the high
            end of its 95% interval. With N players, a game without a winner counts as 1/N of a win.
        undecided: For each action, the probability that the game has no winner.
        num_full_games: The number of rollouts that were played to the end of the game.
        round_stats: Statistics of the rollouts to the end of the round, each `[actions, rollouts]`.
    """

    samples: FloatArray
    undecided: FloatArray
    num_full_games: int
    round_stats: dict[str, FloatArray]


class WinEstimator(Rollouts):
    """Rollouts that estimate win probabilities, with the strongest champion as the value function.

    Args:
        game: The game to play.
        base: The policy for the advised seat.
        rivals: The policy for the other seats.
        rules: The game-specific parameters of the advice.
        state: The recurrent state of `base` for one seat, or None for its initial state.
    """

    def __init__(
        self, game: Game, base: Policy, rivals: Policy, rules: AdviceRules, state: Any
    ) -> None:
        champion = load_policy(STRONGEST, game)
        assert isinstance(champion, BaseNetwork)
        super().__init__(game, base, rivals, "round", champion)
        self.events, self._stall_rounds = rules.round_events, rules.stall_rounds
        self._to_game_end, self._state = False, state

    def estimate(
        self, observations: Observations, actions: Actions, rng: Generator
    ) -> WinEstimates:
        """Estimate each action's win probability, from one rollout per observation and action."""
        count, players = len(observations), self.game.num_players
        round_stats = self._scored_rollouts(
            observations, np.tile(actions, (count, 1)), rng, to_game_end=False
        )
        # Each full game tries one action. Repeat the observations until every action gets a game.
        observations = np.tile(observations, (math.ceil(len(actions) / count), 1))
        first_actions = np.resize(actions, (len(observations), 1))
        full_games = self._scored_rollouts(observations, first_actions, rng, to_game_end=True)
        no_winner = full_games["final_winner"] == NOBODY
        results = (full_games["final_winner"] == 0) + no_winner / players
        samples, undecided_rate = np.array([round_stats["score"]] * 3), 0.0
        # A game that ended within the round has an exact score, so only the others are fitted.
        if (in_fit := full_games["over"] == 0).any():
            x, y = full_games["score"][in_fit], results[in_fit]
            slopes, undecided_rate = _fit_slope(x, y)[:, None, None], no_winner[in_fit].mean()
            predicted = y.mean() + slopes * (round_stats["score"] - x.mean())
            # Add the regression's residuals to the samples, so that the confidence intervals
            # include the error of its intercept. The residuals sum to 0, so no mean changes.
            residuals = in_fit * (results - y.mean() - slopes * (full_games["score"] - x.mean()))
            intercept_errors = residuals.reshape(3, 1, -1, count).mean(axis=2) / in_fit.mean()
            ongoing = round_stats["over"] == 0
            samples = (
                np.where(ongoing, predicted, samples)
                + ongoing.mean(1, keepdims=True) * intercept_errors
            )
        means = samples.mean(axis=2, keepdims=True)
        undecided = np.where(
            round_stats["over"], round_stats["winner"] == NOBODY, undecided_rate
        ).mean(axis=1)
        return WinEstimates(
            samples - means + means.clip(0, 1), undecided, len(observations), round_stats
        )

    def _scored_rollouts(
        self, observations: Observations, actions: Actions, rng: Generator, to_game_end: bool
    ) -> dict[str, FloatArray]:
        """Play one rollout for each action in `actions`, which has a row for each observation.

        Return a dict of arrays `[actions, observations]`. The keys `score`, `over` and `winner`
        describe the game at the moment when it is scored. With `to_game_end`, the key
        `final_winner` gives the winner of the whole game. The advised seat is seat 0.
        """
        self._to_game_end, players = to_game_end, self.game.num_players
        states = select_state(self._state, np.zeros(len(observations), np.intp))
        returns, stats = self.play(observations, actions, 1, rng, states)
        # A win returns 1, and a loss returns -1 / (players - 1). Rescale so that a loss scores 0.
        stats["score"] = (returns * (players - 1) + 1) / players
        return {name: values[..., 0].T for name, values in stats.items()}

    def _finish(self, seats: SimulatedSeats, actions: Actions, seed: int) -> dict[str, FloatArray]:
        stats, arrays = super()._finish(seats, actions, seed), seats.joined
        stats["over"] = arrays.records["over"].astype(np.float64)
        if self._to_game_end:
            self._continue_to_game_end(seats, np.random.default_rng([seed, 0]))
            stats["final_winner"] = arrays.records["winner"].astype(np.float64)
        return stats

    def _continue_to_game_end(self, seats: SimulatedSeats, rng: Generator) -> None:
        """Play until each game is over or has stalled.

        A game has stalled after `AdviceRules.stall_rounds` rounds in which no pawn moved forward.
        These rounds need not be consecutive: the count restarts only when a pawn gets further than
        it has been before.
        """
        arrays = seats.joined
        batch, progress = arrays.batches[0], arrays.records["progress"]
        previous, furthest, stuck_rounds = progress.copy(), progress.copy(), np.zeros(len(progress))
        while (active := (arrays.records["over"] == 0) & (stuck_rounds < self._stall_rounds)).any():
            batch.play(seats.decide(active, rng), active)
            if (ended := self._round_ended(batch)).any():
                stuck_rounds += ended & (progress <= previous).all(axis=1)
                stuck_rounds[(progress > furthest).any(axis=1)] = 0
                previous[ended], furthest = progress[ended], np.maximum(furthest, progress)


def _fit_slope(scores: FloatArray, results: FloatArray) -> FloatArray:
    """Regress the results on the scores, and return the slope as `[median, low, high]`.

    The three values are the posterior median and the ends of the 95% credible interval. The
    posterior is truncated at 0, because a higher score cannot lower the win probability.
    """
    x, noise = scores - scores.mean(), results.var() + 1 / len(results)
    precision = x @ x / noise + 1 / _SLOPE_PRIOR.variance
    mean = (x @ results / noise + _SLOPE_PRIOR.mean / _SLOPE_PRIOR.variance) / precision
    posterior = NormalDist(max(mean, 0), precision**-0.5)
    prob_negative = posterior.cdf(0)
    return np.array(
        [posterior.inv_cdf(prob_negative + (1 - prob_negative) * q) for q in (0.5, 0.025, 0.975)]
    )
