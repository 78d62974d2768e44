"""Check the chances of `advise` against real games:  python tests/calibration.py kaos 6

One policy fills every seat. Each figure is measured for `advise`, and for a control that must fail:
the champion's value at the round's end, taken as a chance.
"""

import argparse

import numpy as np

import kaos_agents
import kaos_train
from kaos_agents._core import STRONGEST, Rollouts
from kaos_env._core import InnerBatch, make_game
from kaos_env._play import Actor, JoinedBatches, game_read_by
from kaos_train._reports import mean_interval

METHODS = "advise", "control"
LATEST_STEP = 400
"""Later positions are mostly of stalled games, which are easy to predict."""


class Games:
    """A batch, and the memory of the policy in each of its seats."""

    def __init__(self, check, count):
        self.batch = InnerBatch(check.definition, count, autoreset=False)
        self.batch.reset(check.seed())
        self.joined, self.rng = JoinedBatches([self.batch]), check.rng
        self.actor = Actor(check.policy, self.batch.reward.size, check.definition)
        self.rows = np.arange(self.batch.reward.size).reshape(self.batch.reward.shape)

    def actions(self):
        actions, who = np.zeros(self.rows.shape, int), self.batch.deciding
        actions[who] = self.actor.act_on_rows(self.joined, self.rows[who], self.rng)
        return actions

    def copy_from(self, other, sources, targets, seed=None):
        where = np.isin(np.arange(len(self.rows)), targets)
        self.batch.copy_from(other.batch, sources, where=where, seed=seed)
        if self.actor.is_recurrent:
            state = other.actor.state_of(other.rows[sources].ravel())
            self.actor.store_state(self.rows[targets].ravel(), state)

    def view(self, game, seat):
        """A seat's observation and memory."""
        return self.batch.observation[game, seat].copy(), self.actor.state_of(
            self.rows[game, [seat]]
        )


class Check:
    def __init__(self, game, players, policy=STRONGEST, rollouts=128, seed=0, **settings):
        self.players, self.rollouts = players, rollouts
        self.settings = {"num_players": players, **settings}
        self.policy = kaos_agents.load(policy, game, **self.settings)
        self.definition = game_read_by(self.policy, make_game(game, self.settings))
        self.champion = kaos_agents.load(STRONGEST, game)
        self.rng = np.random.default_rng(seed)

    def seed(self):
        return int(self.rng.integers(2**31))

    def predict(self, row, state):
        """The advice, and the chance after its first row by each of the `METHODS`."""
        options = {"rollouts": self.rollouts, "actions": 3, "seed": self.seed(), **self.settings}
        advice = kaos_train.advise(self.policy, row, self.definition.name, state=state, **options)
        control = Rollouts(self.definition, self.policy, self.policy, "round", self.champion)
        first = np.array([[advice[0].action]])
        returns = control.play(row[None], first, 32, self.rng, state).returns
        value = (returns.mean() * (self.players - 1) + 1) / self.players
        return advice, [advice[0].worth, np.clip(value, 0, 1)]

    def sums(self, deals):
        """`[deals, METHODS]`: the seats' chances added up, each at its first decision."""
        games, sums = Games(self, deals), np.zeros((deals, len(METHODS)))
        batch, asked = games.batch, np.zeros(games.rows.shape, bool)
        while not asked.all():
            for deal, seat in np.argwhere(batch.deciding & ~asked):
                sums[deal] += self.predict(*games.view(deal, seat))[1]
            asked |= batch.deciding | ~batch.deciding.any(axis=1, keepdims=True)
            batch.step(games.actions())
        return sums

    def positions(self, count):
        """One position from each of so many games, drawn evenly from its steps."""
        games, kept = Games(self, count), Games(self, count)
        for step in range(LATEST_STEP):
            if not (going := games.batch.deciding.any(axis=1)).any():
                break
            chosen = np.flatnonzero(going & (self.rng.random(count) < 1 / (step + 1)))
            kept.copy_from(games, chosen, chosen)
            games.batch.step(games.actions())
        return kept

    def results(self, positions, seats, first, count):
        """How often each seat wins after its `first` action, with the true hidden cards."""
        games, source = Games(self, len(seats) * count), np.arange(len(seats)).repeat(count)
        games.copy_from(positions, source, np.arange(len(source)), self.seed())
        batch, actions, winners = games.batch, games.actions(), np.full(len(source), -1)
        actions[np.arange(len(source)), seats[source]] = np.array(first)[source]
        while True:
            batch.step(actions)
            winners = np.maximum(winners, batch.winner)
            if not batch.deciding.any():
                break
            actions = games.actions()
        shares = (winners == seats[source]) + (winners < 0) / self.players
        return shares.reshape(-1, count).mean(axis=1), (winners < 0).reshape(-1, count).mean(axis=1)

    def measure(self, count, games):
        """Predictions and results by name, with an entry for each position."""
        positions = self.positions(count)
        deciding = positions.batch.deciding
        seats = (deciding * self.rng.random(deciding.shape)).argmax(axis=1)
        views = (positions.view(game, seat) for game, seat in enumerate(seats))
        advice, chances = zip(*(self.predict(*view) for view in views), strict=True)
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
    parser.add_argument("--policy", default=STRONGEST)
    parser.add_argument("--deals", type=int, default=16)
    parser.add_argument("--positions", type=int, default=200)
    parser.add_argument("--games", type=int, default=32, help="played out from each position")
    given = parser.parse_args()
    check = Check(given.game, given.players, given.policy, max_cycles=1000)
    report(check.sums(given.deals), check.measure(given.positions, given.games))
