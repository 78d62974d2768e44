"""Check the chances of `advise` against real games:  python tests/calibration.py kaos 6

One policy fills every seat. Each figure is measured for `advise`, and for a control that must fail:
the champion's value at the round's end, taken as a chance.
"""

import argparse

import numpy as np

import kaos_agents
import kaos_env
import kaos_train
from kaos_agents._core import Rollouts
from kaos_train._reports import mean_interval

METHODS = "advise", "control"
LATEST_STEP = 400
"""Later positions are mostly of stalled games, which are easy to predict."""


class Check:
    def __init__(self, game, players, policy="champion_v1", rollouts=128, seed=0, **settings):
        self.game, self.players, self.rollouts = game, players, rollouts
        self.settings = {"num_players": players, **settings}
        self.policy = kaos_agents.load(policy, game, **self.settings)
        self.champion = kaos_agents.load("champion_v1", game)
        self.rng = np.random.default_rng(seed)

    def seed(self):
        return int(self.rng.integers(2**31))

    def batch(self, games):
        batch = kaos_env.make_batch(self.game, games, autoreset=False, **self.settings)
        batch.reset(self.seed())
        return batch

    def actions(self, batch):
        actions, who = np.zeros(batch.deciding.shape, int), batch.deciding
        actions[who] = self.policy.act(batch.observation[who], batch.action_mask[who], self.rng)
        return actions

    def predict(self, row):
        """The advice, and the chance after its first row by each of the `METHODS`."""
        options = {"rollouts": self.rollouts, "actions": 3, "seed": self.seed(), **self.settings}
        advice = kaos_train.advise(self.policy, row, self.game, **options)
        game = kaos_env._core.make_game(self.game, self.settings)
        control = Rollouts(game, self.policy, self.policy, "round", self.champion)
        returns = control.play(row[None], np.array([[advice[0].action]]), 32, self.rng).returns
        value = (returns.mean() * (self.players - 1) + 1) / self.players
        return advice, [advice[0].worth, np.clip(value, 0, 1)]

    def sums(self, deals):
        """`[deals, METHODS]`: the seats' chances added up, each at its first decision."""
        batch, sums = self.batch(deals), np.zeros((deals, len(METHODS)))
        asked = np.zeros_like(batch.deciding)
        while not asked.all():
            for deal, seat in np.argwhere(batch.deciding & ~asked):
                sums[deal] += self.predict(batch.observation[deal, seat].copy())[1]
            asked |= batch.deciding | ~batch.deciding.any(axis=1, keepdims=True)
            batch.step(self.actions(batch))
        return sums

    def positions(self, count):
        """A batch with one position from each of so many games, drawn evenly from its steps."""
        games, kept = self.batch(count), self.batch(count)
        for step in range(LATEST_STEP):
            if not (going := games.deciding.any(axis=1)).any():
                break
            kept.copy_from(games, where=going & (self.rng.random(count) < 1 / (step + 1)))
            games.step(self.actions(games))
        return kept

    def results(self, positions, seats, first, games):
        """How often each seat wins after its `first` action, with the true hidden cards."""
        batch, source = self.batch(len(seats) * games), np.arange(len(seats)).repeat(games)
        batch.copy_from(positions, source, seed=self.seed())
        actions, winners = self.actions(batch), np.full(len(source), -1)
        actions[np.arange(len(source)), seats[source]] = np.array(first)[source]
        while True:
            batch.step(actions)
            winners = np.maximum(winners, batch.winner)
            if not batch.deciding.any():
                break
            actions = self.actions(batch)
        shares = (winners == seats[source]) + (winners < 0) / self.players
        return shares.reshape(-1, games).mean(axis=1), (winners < 0).reshape(-1, games).mean(axis=1)

    def measure(self, count, games):
        """Predictions and results by name, with an entry for each position."""
        positions = self.positions(count)
        seats = (positions.deciding * self.rng.random(positions.deciding.shape)).argmax(axis=1)
        rows = positions.observation[np.arange(count), seats]
        advice, chances = zip(*map(self.predict, rows), strict=True)
        won, undecided = self.results(positions, seats, [a[0].action for a in advice], games)
        last, _ = self.results(positions, seats, [a[-1].action for a in advice], games)
        return {
            **dict(zip(METHODS, np.transpose(chances), strict=True)),
            "won": won,
            "undecided": undecided,
            "undecided predicted": np.array([a[0].undecided for a in advice]),
            "gap": won - last,
            "gap predicted": np.array([a[-1].behind for a in advice]),
        }


def errors_by_tenth(predicted, results):
    """`[10, 3]`: the mean of prediction less result with its interval, from the lowest tenth up."""
    tenths = np.array_split((predicted - results)[np.argsort(predicted)], 10)
    return np.array([mean_interval(tenth) for tenth in tenths])


def report(sums, found):
    def points(estimate):
        return f"{100 * estimate[0]:.1f} +- {100 * (estimate[2] - estimate[0]):.1f}"

    for method, total in zip(METHODS, sums.T, strict=True):
        errors = errors_by_tenth(found[method], found["won"])
        worst = errors[np.abs(errors[:, 0]).argmax()]
        print(f"{method}: sum {points(mean_interval(total))}, worst tenth {points(worst)}")
    for name in "undecided", "undecided predicted", "gap", "gap predicted":
        print(f"{name}: {points(mean_interval(found[name]))}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game")
    parser.add_argument("players", type=int)
    parser.add_argument("--policy", default="champion_v1")
    parser.add_argument("--deals", type=int, default=16)
    parser.add_argument("--positions", type=int, default=200)
    parser.add_argument("--games", type=int, default=32, help="played out from each position")
    given = parser.parse_args()
    check = Check(given.game, given.players, given.policy, max_cycles=1000)
    report(check.sums(given.deals), check.measure(given.positions, given.games))
