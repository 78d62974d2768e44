"""Tries actions in games that are drawn from a seat's observation. It never sees a real game."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_env._core import Flags, Game, InnerBatch, is_reward
from kaos_env._play import Actions, Actor, Joined, Masks, Observations, Policy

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


class Outcomes(NamedTuple):
    """Arrays `[rows, actions, rollouts]`."""

    returns: Figures
    events: dict[str, Figures]
    """The seat's events that were asked for, summed over the rest of the round."""


class Rollouts:
    """Plays `base` in the seat and `rivals` in the others, and sums the seat's rewards.

    Args:
        until: Where a rollout stops: at the seat's next turn, or at the end of the round or of the
            game. A network's value then gives the rest, so the rewards are those that it learnt.
    """

    def __init__(self, game: Game, base: Policy, rivals: Policy, until: Until) -> None:
        self._base, self._rivals, self._until = base, rivals, until
        self._critic = base if isinstance(base, Network) and until != "game" else None
        rewards = {key: 0.0 for key, _ in game.settings if key.endswith("_reward")}
        if self._critic:
            rewards = {k: v for k, v in self._critic.trained_on.settings if is_reward(k)}
        elif until != "game":
            rewards["progress_reward"] = _SQUARE
        self.game, self.uses_a_value = game.with_settings(rewards), self._critic is not None
        self._round_ended: Callable[[InnerBatch], Flags] = roster_of(game.name).round_ended

    def play(
        self,
        rows: Observations,
        actions: Actions,
        rollouts: int,
        rng: Generator,
        state: Any = None,
        events: tuple[str, ...] = (),
    ) -> Outcomes:
        """Try each of a row's `actions` in the same games, and with the same luck.

        `state` is the base's memory before it saw the rows, as one array.
        """
        row_of = np.arange(len(rows)).repeat(rollouts)
        figures = np.empty((1 + len(events), actions.shape[1], len(row_of)))
        for first in range(0, len(row_of), _GAMES_AT_ONCE):
            some = row_of[first : first + _GAMES_AT_ONCE]
            memory = None if state is None else state[some]
            played = self._try(rows[some], actions[some], rng, memory, events)
            figures[..., first : first + len(some)] = played
        returns, *sums = figures.reshape(*figures.shape[:2], len(rows), -1).swapaxes(1, 2)
        return Outcomes(returns, dict(zip(events, sums, strict=True)))

    def _try(
        self,
        rows: Observations,
        tried: Actions,
        rng: Generator,
        state: Any,
        events: tuple[str, ...],
    ) -> Figures:
        """One game for each row. The rivals' first actions serve all of the actions tried."""
        batch = InnerBatch(self.game, len(rows), autoreset=False)
        live, (deal, luck) = Joined([batch]), rng.integers(2**63, size=2).tolist()
        batch.reset(deal, observations=rows)
        drawn, seats = batch.records.copy(), len(live.actions)
        actors = [Actor(policy, seats, self.game) for policy in (self._base, self._rivals)]
        if state is not None:
            actors[0].load_memory([state.repeat(batch.num_players, axis=0)])
        opening = _decide(live, actors, np.ones(len(rows), np.bool_), rng, actors[0].remembers)
        memories = [[array.copy() for array in actor.memory_arrays()] for actor in actors]
        figures = np.zeros((1 + len(events), *tried.T.shape))
        for number, actions in enumerate(tried.T):
            batch.records[:], opening[:, 0] = drawn, actions
            for actor, memory in zip(actors, memories, strict=True):
                if actor.remembers:
                    actor.load_memory(memory)
            self._finish(live, actors, opening, luck, events, figures[:, number])
        return figures

    def _finish(
        self,
        live: Joined,
        actors: list[Actor],
        actions: Actions,
        luck: int,
        events: tuple[str, ...],
        figures: Figures,
    ) -> None:
        batch, step = live.batches[0], 0
        going, in_round = np.ones((2, batch.num_games), np.bool_)
        while True:
            batch.play(actions, going)
            figures[0] += batch.reward[:, 0]
            for sums, name in zip(figures[1:], events, strict=True):
                sums += batch.events[name][:, 0] * in_round
            in_round &= ~self._round_ended(batch)
            going &= batch.records["over"] == 0
            if self._until != "game":
                may_stop = ~in_round | (self._until == "turn")
                going &= ~(may_stop & (batch.deciding[:, 0] | (self._critic is None)))
            if not going.any():
                break
            step += 1
            actions = _decide(live, actors, going, np.random.default_rng([luck, step]), True)
        if self._critic:
            games = np.flatnonzero(batch.records["over"] == 0)
            own = games * batch.num_players
            figures[0, games] += self._critic.judge(live.observations[own], live.states(own))


def _decide(live: Joined, actors: list[Actor], going: Flags, rng: Generator, own: bool) -> Actions:
    """The actions of all who decide in the games that go on; those of seat 0 only if `own`."""
    deciding = live.batches[0].deciding & going[:, None]
    actions, is_own = np.zeros(deciding.shape, np.int64), np.arange(deciding.shape[1]) == 0
    for actor, seats in zip(actors, (is_own & own, ~is_own), strict=True):
        if len(rows := np.flatnonzero(deciding & seats)):
            actions.flat[rows] = actor.act_on_rows(live.observations, live.masks, rows, rng)
    return actions


def chances(
    policy: Any, game: Game, rows: Observations, masks: Masks, rng: Generator, state: Any = None
) -> Figures:
    """`[rows, actions]`: how likely the policy is to play each action."""
    if hasattr(policy, "probabilities") and not hasattr(policy, "initial_state"):
        return np.asarray(policy.probabilities(rows, masks), np.float64)
    actor, each, counts = (
        Actor(policy, len(rows), game),
        np.arange(len(rows)),
        np.zeros(masks.shape),
    )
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
