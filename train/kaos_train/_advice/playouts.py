"""The chance to win after each action, from games that are played to their end.

Whole games alone are too slow and too noisy to tell actions apart. So each action is played to the
round's end, where the champion's value scores the standing. Further games, spread over the actions,
are played out, and a linear regression of their results on the score turns scores into chances.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from kaos_agents._core import Figures, Network, Rollouts, Shipped, load_policy
from kaos_env._core import NOBODY, Game
from kaos_env._play import Actions, Actor, Joined, Observations, Policy
from kaos_env.kaos import STUCK_ROUNDS, Kaos

_SLOPE_PRIOR = NormalDist(1, 0.5)
"""At a slope of 1, a point more of the score is a point more of the chance to win."""


class WinChances(NamedTuple):
    worths: Figures
    """`[slopes, actions, rollouts]`: independent values whose mean is the chance to win, if lots
    are drawn for an undecided game. The slopes are the estimate and the ends of its interval."""
    undecided: Figures
    playouts: int
    figures: dict[str, Figures]
    """`[actions, rollouts]`: the rollouts at the round's end."""


class Playouts(Rollouts):
    def __init__(self, game: Game, base: Policy, rivals: Policy, events: tuple[str, ...]) -> None:
        champion = load_policy(Shipped("champion_v1"), game)
        assert isinstance(champion, Network)
        super().__init__(game, base, rivals, "round", champion)
        self.events, self._plays_out = events, False

    def win_chances(self, rows: Observations, tried: Actions, rng: Generator) -> WinChances:
        """Try the actions in one game for each row."""
        count, players = len(rows), self.game.num_players
        rounds = self._each(rows, np.tile(tried, (count, 1)), rng, plays_out=False)
        rows = np.tile(rows, (math.ceil(len(tried) / count), 1))  # one for each action at least
        ends = self._each(rows, np.resize(tried, (len(rows), 1)), rng, plays_out=True)
        unwon = ends["result"] == NOBODY
        results = (ends["result"] == 0) + unwon / players
        worths, stalls = np.array([rounds["score"]] * 3), 0.0
        if (fitted := ends["over"] == 0).any():
            x, y = ends["score"][fitted], results[fitted]
            slopes, stalls = _slopes(x, y)[:, None, None], unwon[fitted].mean()
            predicted = y.mean() + slopes * (rounds["score"] - x.mean())
            # The residuals add nothing to a mean, and give it the error of the level.
            residuals = fitted * (results - y.mean() - slopes * (ends["score"] - x.mean()))
            errors = residuals.reshape(3, 1, -1, count).mean(axis=2) / fitted.mean()
            is_open = rounds["over"] == 0
            worths = np.where(is_open, predicted, worths) + is_open.mean(1, keepdims=True) * errors
        means = worths.mean(axis=2, keepdims=True)
        undecided = np.where(rounds["over"], rounds["winner"] == NOBODY, stalls).mean(axis=1)
        return WinChances(worths - means + means.clip(0, 1), undecided, len(rows), rounds)

    def _each(
        self, rows: Observations, actions: Actions, rng: Generator, plays_out: bool
    ) -> dict[str, Figures]:
        self._plays_out, players = plays_out, self.game.num_players
        returns, figures = self.play(rows, actions, 1, rng)
        figures["score"] = (returns * (players - 1) + 1) / players  # 1 for a win, and 0 for a loss
        return {name: values[..., 0].T for name, values in figures.items()}

    def _finish(
        self, live: Joined, actors: list[Actor], actions: Actions, luck: int
    ) -> dict[str, Figures]:
        figures = super()._finish(live, actors, actions, luck)
        figures["over"] = live.records["over"].astype(np.float64)
        if self._plays_out:
            self._play_out(live, actors, np.random.default_rng([luck, 0]))
            figures["result"] = live.records["winner"].astype(np.float64)
        return figures

    def _play_out(self, live: Joined, actors: list[Actor], rng: Generator) -> None:
        """Play until each game is over, or has stalled by the rule of `StallDetector`."""
        batch, progress = live.batches[0], live.records["progress"]
        before, furthest, stuck = progress.copy(), progress.copy(), np.zeros(len(progress))
        while (going := (live.records["over"] == 0) & (stuck < STUCK_ROUNDS)).any():
            batch.play(self._decide(live, actors, going, rng), going)
            if isinstance(self.game, Kaos) and (ended := self._round_ended(batch)).any():
                stuck += ended & (progress <= before).all(axis=1)
                stuck[(progress > furthest).any(axis=1)] = 0
                before[ended], furthest = progress[ended], np.maximum(furthest, progress)


def _slopes(scores: Figures, results: Figures) -> Figures:
    """The posterior median of the slope, and its 95% interval. The slope is taken as positive."""
    x, noise = scores - scores.mean(), results.var() + 1 / len(results)
    precision = x @ x / noise + 1 / _SLOPE_PRIOR.variance
    mean = (x @ results / noise + _SLOPE_PRIOR.mean / _SLOPE_PRIOR.variance) / precision
    posterior = NormalDist(max(mean, 0), precision**-0.5)
    below = posterior.cdf(0)
    return np.array([posterior.inv_cdf(below + (1 - below) * q) for q in (0.5, 0.025, 0.975)])
