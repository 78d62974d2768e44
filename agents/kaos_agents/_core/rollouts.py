"""Tries actions in games that are drawn from a seat's observation. It never sees a real game."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_env._core import NOBODY, Flags, Game, InnerBatch, is_reward
from kaos_env._play import Actions, Actor, Joined, Masks, Observations, Policy, RandomPolicy

from .network import Network
from .roster import roster_of

Until: TypeAlias = Literal["turn", "round", "game"]
Figures: TypeAlias = NDArray[np.float64]

MAX_ROLLOUTS = 100_000
_GAMES_AT_ONCE = 1024
_SAMPLES = 64
"""From so many choices the probabilities are estimated, where a policy does not give them."""
_NEVER = 0.01
"""The probability of an action that is never played, so that evidence can overrule a fixed rule."""
_SQUARE = 0.05
"""Where no value is at hand, the reward for a square gained on the rivals. A win gives 1."""
_TRIALS = 8, 64, 512
"""An action that ended a game is tried again in these stages, to see if its result is certain."""


class Outcomes(NamedTuple):
    """Arrays `[rows, actions, rollouts]`."""

    returns: Figures
    figures: dict[str, Figures]
    """The `winner` at the stop, and the seat's events, summed over the rest of the round."""


class Rollouts:
    """Plays `base` in the seat and `rivals` in the others, and sums the seat's rewards.

    Args:
        until: Where a rollout stops: at the seat's next turn, or at the end of the round or of the
            game. A network's value then gives the rest, so the rewards are those that it learnt.
        critic: The network that gives the value. By default the base, if it has one.
    """

    events: tuple[str, ...] = ()

    def __init__(
        self, game: Game, base: Policy, rivals: Policy, until: Until, critic: Network | None = None
    ) -> None:
        self._base, self._rivals, self._until = base, rivals, until
        self._critic = critic or (base if isinstance(base, Network) and until != "game" else None)
        rewards = {key: 0.0 for key, _ in game.settings if key.endswith("_reward")}
        if self._critic:
            rewards = {k: v for k, v in self._critic.trained_on.settings if is_reward(k)}
        elif until != "game":
            rewards["progress_reward"] = _SQUARE
        self.game = game.with_settings(rewards)
        self._round_ended: Callable[[InnerBatch], Flags] = roster_of(game.name).round_ended

    def candidates(self, rows: Observations, masks: Masks, rng: Generator) -> Masks:
        """Narrow each mask to the actions that are certain to win at once, or, if it has none, to
        those that are not certain to lose at once. Where all lose, all stay.
        """
        _, mid_round = self._step(rows, np.arange(len(rows)), masks.argmax(axis=1), rng)
        row_of, actions = (masks * (1 - mid_round[:, None])).nonzero()
        results = self._step(rows, row_of, actions, rng)[0]
        for trials in _TRIALS:
            ended = np.flatnonzero(results)
            each = ended.repeat(trials)
            again = self._step(rows, row_of[each], actions[each], rng)[0]
            results[ended] *= (again.reshape(-1, trials) == results[ended, None]).all(axis=1)
        ranks = np.where(masks, 0, -2)
        ranks[row_of, actions] = results
        return np.asarray(ranks == ranks.max(axis=1, keepdims=True), np.int8)

    def _step(
        self, rows: Observations, row_of: Actions, actions: Actions, rng: Generator
    ) -> Actions:
        """One step in a drawn game for each action, among random rivals. Returns the results (1 for
        a win, -1 for a loss, else 0), and whether all play on in the round, so no game could end.
        """
        found = np.zeros((2, len(actions)), np.int64)
        for first in range(0, len(actions), _GAMES_AT_ONCE):
            some = slice(first, first + _GAMES_AT_ONCE)
            batch = InnerBatch(self.game, len(actions[some]), autoreset=False)
            batch.reset(int(rng.integers(2**63)), observations=rows[row_of[some]])
            live = Joined([batch])
            played = RandomPolicy().act(live.observations, live.masks, rng)
            played[:: batch.num_players] = actions[some]
            batch.play(played.reshape(batch.num_games, -1))
            found[0, some] = np.select([batch.winner == 0, batch.winner > 0], [1, -1])
            found[1, some] = batch.deciding.all(axis=1) & ~self._round_ended(batch)
        return found

    def play(
        self, rows: Observations, actions: Actions, rollouts: int, rng: Generator, state: Any = None
    ) -> Outcomes:
        """Try each of a row's `actions` in the same games, and with the same luck.

        `state` is the base's memory before it saw the rows, as one array.
        """
        row_of, parts = np.arange(len(rows)).repeat(rollouts), []
        for some in np.split(row_of, range(_GAMES_AT_ONCE, len(row_of), _GAMES_AT_ONCE)):
            memory = None if state is None else state[some]
            parts.append(self._try(rows[some], actions[some], rng, memory))
        figures = {
            name: np.hstack([[each[name] for each in part] for part in parts])
            .reshape(actions.shape[1], len(rows), rollouts)
            .swapaxes(0, 1)
            for name in parts[0][0]
        }
        return Outcomes(figures.pop("returns"), figures)

    def _try(
        self, rows: Observations, tried: Actions, rng: Generator, state: Any
    ) -> list[dict[str, Figures]]:
        """One game for each row. The rivals' first actions serve all of the actions tried."""
        batch = InnerBatch(self.game, len(rows), autoreset=False)
        live, (deal, luck) = Joined([batch]), rng.integers(2**63, size=2).tolist()
        batch.reset(deal, observations=rows)
        drawn, seats = batch.records.copy(), len(live.actions)
        actors = [Actor(policy, seats, self.game) for policy in (self._base, self._rivals)]
        if state is not None:
            actors[0].load_memory([state.repeat(batch.num_players, axis=0)])
        opening = self._decide(live, actors, np.ones(len(rows), bool), rng, actors[0].remembers)
        memories = [[array.copy() for array in actor.memory_arrays()] for actor in actors]
        figures = []
        for actions in tried.T:
            batch.records[:], opening[:, 0] = drawn, actions
            for actor, memory in zip(actors, memories, strict=True):
                if actor.remembers:
                    actor.load_memory(memory)
            figures.append(self._finish(live, actors, opening, luck))
        return figures

    def _finish(
        self, live: Joined, actors: list[Actor], actions: Actions, luck: int
    ) -> dict[str, Figures]:
        batch, step = live.batches[0], 0
        going, in_round = np.ones((2, batch.num_games), np.bool_)
        figures = {name: np.zeros(batch.num_games) for name in ("returns", *self.events)}
        while True:
            batch.play(actions, going)
            figures["returns"] += batch.reward[:, 0]
            for name in self.events:
                figures[name] += batch.events[name][:, 0] * in_round
            in_round &= ~self._round_ended(batch)
            going &= batch.records["over"] == 0
            if self._until != "game":
                may_stop = ~in_round | (self._until == "turn")
                going &= ~(may_stop & (batch.deciding[:, 0] | (self._critic is None)))
            if not going.any():
                break
            step += 1
            actions = self._decide(live, actors, going, np.random.default_rng([luck, step]))
        if self._critic:
            games = np.flatnonzero(batch.records["over"] == 0)
            own = games * batch.num_players
            values = self._critic.judge(live.observations[own], live.states(own))
            figures["returns"][games] += values
        return figures | {"winner": batch.records["winner"].astype(np.float64)}

    @staticmethod
    def _decide(
        live: Joined, actors: list[Actor], going: Flags, rng: Generator, own: bool = True
    ) -> Actions:
        """The actions of all who decide in the games that go on; those of seat 0 only if `own`."""
        deciding = live.batches[0].deciding & going[:, None]
        actions, is_own = np.zeros(deciding.shape, np.int64), np.arange(deciding.shape[1]) == 0
        for actor, seats in zip(actors, (is_own & own, ~is_own), strict=True):
            if len(rows := np.flatnonzero(deciding & seats)):
                actions.flat[rows] = actor.act_on_rows(live.observations, live.masks, rows, rng)
        return actions


def results_first(outcomes: Outcomes) -> Figures:
    """The returns, with a win above and a loss below those of all other actions in the same game.

    A value can exceed a win's reward, by its error or because playing on earns shaped rewards.
    """
    returns, winner = outcomes.returns, outcomes.figures["winner"]
    won, lost = winner == 0, (winner != 0) & (winner != NOBODY)
    top = (returns + _SQUARE * ~won).max(axis=1, keepdims=True)
    bottom = (returns - _SQUARE * ~lost).min(axis=1, keepdims=True)
    return np.asarray(np.select([won, lost], [top, bottom], returns))


def chances(
    policy: Any, game: Game, rows: Observations, masks: Masks, rng: Generator, state: Any = None
) -> Figures:
    """`[rows, actions]`: how likely the policy is to play each action."""
    actor = Actor(policy, len(rows), game)
    if hasattr(policy, "probabilities") and not actor.remembers:
        return actor.probabilities(rows, masks)
    each, counts = np.arange(len(rows)), np.zeros(masks.shape)
    for _ in range(_SAMPLES):
        if state is None:
            actor.forget(each)
        else:
            actor.load_memory([state])
        counts[each, actor.act(each, rows.copy(), masks, rng)] += 1
    return counts / _SAMPLES


def likeliest(probs: Figures, masks: Masks, rng: Generator) -> Actions:
    """Each row's actions from the likeliest down, equals in random order, and the illegal last."""
    return np.lexsort((rng.random(probs.shape), -probs, masks == 0))


def choose(probs: Figures, returns: Figures) -> Actions:
    """For each row, which of the actions tried to play. The first is the base's likeliest.

    Another needs a lead over that one, in standard errors, above the log of the odds against it.
    Of those that have it, the one with the highest mean return is played.
    """
    gaps = returns - returns[:, :1]
    errors = np.sqrt((gaps**2).sum(axis=2))  # about 0, so that a few equal gaps prove little
    evidence = gaps.sum(axis=2) / np.where(errors > 0, errors, 1)
    odds = np.maximum(probs[:, :1] / np.where(probs > 0, probs, _NEVER), 1)
    return np.asarray(np.where(evidence > np.log(odds), gaps.mean(axis=2), 0).argmax(axis=1))
