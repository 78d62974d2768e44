"""Monte Carlo rollouts that evaluate a seat's actions.

Every rollout starts in a game that is sampled to match the seat's observation (a determinisation).
The real game is never read. In a sampled game, the observing seat is seat 0.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_env._core import (
    NOBODY,
    Flags,
    Game,
    InnerBatch,
    is_reward,
    is_reward_weight,
    version_observed,
)
from kaos_env._play import (
    Actions,
    Actor,
    JoinedBatches,
    Masks,
    Observations,
    Policy,
    RandomPolicy,
    game_read_by,
    select_state,
)

from .network import BaseNetwork
from .roster import roster_of
from .simulated_seats import Rivals, SimulatedSeats

Until: TypeAlias = Literal["turn", "round", "game"]
FloatArray: TypeAlias = NDArray[np.float64]

MAX_ROLLOUTS = 100_000
_GAMES_PER_BATCH = 1024
_PROB_SAMPLES = 64
"""Number of actions to sample from a policy when its probabilities must be estimated."""
_UNPLAYED_PROB = 0.01
"""The probability assumed for an action that the base policy never plays. It is above 0 so that
strong evidence can override a deterministic bot.
"""
_PROGRESS_REWARD = 0.05
"""The `progress_reward` of rollouts that stop early and have no critic. A win is worth 1.

It is also the margin by which `outcome_adjusted_returns` separates wins and losses from the rest.
"""
_REPEAT_TRIALS = 8, 64, 512
"""The number of trials in each stage of the test for a certain win or loss.

An action that ended the game in one step is played again in newly sampled games. It passes a stage
only if every trial repeats its first result.
"""


class Outcomes(NamedTuple):
    """The results of rollouts. Every array has the shape `[observations, actions, rollouts]`."""

    returns: FloatArray
    """The seat's total reward, plus the critic's value (if any) of an unfinished game."""
    stats: dict[str, FloatArray]
    """The entry `winner` is the winning seat, or `NOBODY`. There is also an entry for each name in
    `Rollouts.events`. It sums that event for seat 0, from the start of the rollout to the end of
    the current round.
    """


class Rollouts:
    """A simulator that estimates the return of a seat's actions by rollouts.

    Args:
        game: The game and its settings. The observations may belong to any version of it.
        base: The policy that plays the seat after its first action.
        rivals: The policies that play the other seats.
        until: Where a rollout stops: at the seat's next `turn`, or at the end of the `round` or of
            the `game`.
        critic: The network that estimates the remaining return when a rollout stops. The rollouts
            use the rewards that it was trained with. By default, `base` is the critic if it is a
            trained network and `until` is not `game`. Other rollouts have no critic.
    """

    events: tuple[str, ...] = ()
    """Names of the game events to sum in `Outcomes.stats`."""

    def __init__(
        self,
        game: Game,
        base: Policy,
        rivals: Rivals,
        until: Until,
        critic: BaseNetwork | None = None,
    ) -> None:
        self._base, self._rivals, self._until = base, rivals, until
        self._critic = critic or (
            base if isinstance(base, BaseNetwork) and until != "game" else None
        )
        rewards = {key: 0.0 for key, _ in game.settings if is_reward_weight(key)}
        if self._critic:
            rewards = {k: v for k, v in self._critic.trained_on.settings if is_reward(k)}
        elif until != "game":
            rewards["progress_reward"] = _PROGRESS_REWARD
        self.game = game.with_settings(rewards)
        self._round_ended: Callable[[InnerBatch], Flags] = roster_of(game.name).round_ended

    def candidates(self, observations: Observations, masks: Masks, rng: Generator) -> Masks:
        """Return the masks narrowed to the actions that are worth a rollout.

        If some actions are certain to win on this step, only those remain. Otherwise, the actions
        that are certain to lose on this step are removed, unless all legal actions lose.
        """
        # The game cannot end in the middle of a round, so mid-round observations need no test. To
        # find these observations, play one step with any legal action.
        _, mid_round = self._one_step_results(
            observations, np.arange(len(observations)), masks.argmax(axis=1), rng
        )
        obs_index, actions = (masks * (1 - mid_round[:, None])).nonzero()
        results = self._one_step_results(observations, obs_index, actions, rng)[0]
        for trials in _REPEAT_TRIALS:
            ended = np.flatnonzero(results)
            repeated = ended.repeat(trials)
            repeats = self._one_step_results(
                observations, obs_index[repeated], actions[repeated], rng
            )[0]
            results[ended] *= (repeats.reshape(-1, trials) == results[ended, None]).all(axis=1)
        scores = np.where(masks, 0, -2)  # an illegal action scores below a loss, which is -1
        scores[obs_index, actions] = results
        return np.asarray(scores == scores.max(axis=1, keepdims=True), np.int8)

    def _one_step_results(
        self, observations: Observations, obs_index: Actions, actions: Actions, rng: Generator
    ) -> Actions:
        """Play each action for one step in its own sampled game, against random rivals.

        The game of `actions[i]` is sampled from `observations[obs_index[i]]`.

        Returns:
            The arrays `results` and `mid_round`, stacked as `[2, len(actions)]`. A result is 1 for
            a win, -1 for a loss, and otherwise 0. `mid_round` is 1 if, after the step, the same
            round continues and every seat has a decision. Pawns do not move in such a step, so no
            other action could have ended the game either.
        """
        results = np.zeros((2, len(actions)), np.int64)
        for first in range(0, len(actions), _GAMES_PER_BATCH):
            chunk = slice(first, first + _GAMES_PER_BATCH)
            batch = self._new_batch(starts := observations[obs_index[chunk]])
            batch.reset(int(rng.integers(2**63)), observations=starts)
            joined = JoinedBatches([batch])
            all_actions = RandomPolicy().act(joined.observations, joined.masks, rng)
            all_actions[:: batch.num_players] = actions[chunk]
            batch.play(all_actions.reshape(batch.num_games, -1))
            results[0, chunk] = np.select([batch.winner == 0, batch.winner > 0], [1, -1])
            results[1, chunk] = batch.deciding.all(axis=1) & ~self._round_ended(batch)
        return results

    def play(
        self,
        observations: Observations,
        actions: Actions,
        rollouts: int,
        rng: Generator,
        state: Any = None,
    ) -> Outcomes:
        """Roll out each observation's candidate actions in many sampled games.

        All actions of an observation are played in the same sampled games and with the same random
        numbers, which reduces the variance of their differences.

        Args:
            observations: `[n, features]`.
            actions: The candidate actions, `[n, candidates]`.
            rollouts: The number of games to sample per observation.
            rng: The source of all randomness.
            state: For a recurrent base policy, its state before these observations.
        """
        obs_index, batches = np.arange(len(observations)).repeat(rollouts), []
        for chunk in np.split(obs_index, range(_GAMES_PER_BATCH, len(obs_index), _GAMES_PER_BATCH)):
            chunk_state = select_state(state, chunk)
            batches.append(self._play_batch(observations[chunk], actions[chunk], rng, chunk_state))
        stats = {
            name: np.hstack([[column[name] for column in batch] for batch in batches])
            .reshape(actions.shape[1], len(observations), rollouts)
            .swapaxes(0, 1)
            for name in batches[0][0]
        }
        return Outcomes(stats.pop("returns"), stats)

    def _play_batch(
        self, observations: Observations, candidates: Actions, rng: Generator, state: Any
    ) -> list[dict[str, FloatArray]]:
        """Sample one game per observation, and roll out each column of `candidates` in it.

        The rivals' first actions are sampled once and reused for every candidate. The result has
        one dict of statistics per column.
        """
        batch = self._new_batch(observations)
        joined, (reset_seed, rollout_seed) = (
            JoinedBatches([batch]),
            rng.integers(2**63, size=2).tolist(),
        )
        batch.reset(reset_seed, observations=observations)
        seats = SimulatedSeats(
            joined, self.game, self._base, self._rivals, self._critic, state, rng
        )
        # The candidates replace seat 0's first action.
        first_actions = seats.decide(np.ones(len(observations), bool), rng, ask_seat_0=False)
        start_records, start_states, stats = batch.records.copy(), seats.save(), []
        for actions in candidates.T:
            batch.records[:], first_actions[:, 0] = start_records, actions
            seats.restore(start_states)
            stats.append(self._finish(seats, first_actions, rollout_seed))
        return stats

    def _new_batch(self, observations: Observations) -> InnerBatch:
        """Return a batch with a game for each observation, in the observations' version."""
        game = version_observed(self.game, observations)
        return InnerBatch(game, len(observations), autoreset=False)

    def _finish(
        self, seats: SimulatedSeats, actions: Actions, rollout_seed: int
    ) -> dict[str, FloatArray]:
        """Play `actions`, continue until every rollout stops, and return seat 0's statistics."""
        batch, step = seats.joined.batches[0], 0
        active, in_round = np.ones((2, batch.num_games), np.bool_)
        stats = {name: np.zeros(batch.num_games) for name in ("returns", *self.events)}
        while True:
            batch.play(actions, active)
            stats["returns"] += batch.reward[:, 0]
            for name in self.events:
                stats[name] += batch.events[name][:, 0] * in_round
            in_round &= ~self._round_ended(batch)
            active &= batch.records["over"] == 0
            if self._until != "game":
                may_stop = ~in_round | (self._until == "turn")
                # A critic can evaluate only a seat that has a decision, so wait for one.
                active &= ~(may_stop & (batch.deciding[:, 0] | (self._critic is None)))
            if not active.any():
                break
            step += 1
            actions = seats.decide(active, np.random.default_rng([rollout_seed, step]))
        if self._critic:
            unfinished = batch.records["over"] == 0
            stats["returns"][unfinished] += seats.values(unfinished)
        return stats | {"winner": batch.records["winner"].astype(np.float64)}


def outcome_adjusted_returns(outcomes: Outcomes) -> FloatArray:
    """Adjust the rollouts' returns so that a win always scores highest and a loss lowest.

    The comparison is among the actions that were tried in the same sampled game. Without this
    adjustment, an unfinished rollout could outscore a win, because of an error in the critic's
    value or because playing on earns more shaped reward.
    """
    returns, winner = outcomes.returns, outcomes.stats["winner"]
    won, lost = winner == 0, (winner != 0) & (winner != NOBODY)
    win_return = (returns + _PROGRESS_REWARD * ~won).max(axis=1, keepdims=True)
    loss_return = (returns - _PROGRESS_REWARD * ~lost).min(axis=1, keepdims=True)
    return np.asarray(np.select([won, lost], [win_return, loss_return], returns))


def policy_probs(
    policy: Any,
    game: Game,
    observations: Observations,
    masks: Masks,
    rng: Generator,
    state: Any = None,
) -> FloatArray:
    """Return a policy's action probabilities, `[observations, actions]`.

    If the policy has no `probabilities` method, they are estimated by sampling. The observations
    must belong to the version of the game that the policy reads, or to a later one.
    """
    actor, indices = Actor(policy, len(observations), game), np.arange(len(observations))
    observations = np.ascontiguousarray(observations[:, : game_read_by(policy, game).layout.size])
    if state is not None:
        actor.store_state(indices, state)
    if actor.has_probabilities:
        return actor.probabilities(observations, masks)
    counts = np.zeros(masks.shape)
    for _ in range(_PROB_SAMPLES):
        if state is None:
            actor.reset_recurrent_state(indices)
        is_query = state is not None  # a given state must stay as it is
        actions = actor.act(indices, observations.copy(), masks, rng, update_state=not is_query)
        counts[indices, actions] += 1
    return counts / _PROB_SAMPLES


def actions_by_probability(probs: FloatArray, masks: Masks, rng: Generator) -> Actions:
    """Return each observation's actions, sorted from the most probable to the least.

    Ties are in random order, and illegal actions come last.
    """
    return np.lexsort((rng.random(probs.shape), -probs, masks == 0))


def select_candidate(probs: FloatArray, returns: FloatArray) -> Actions:
    """Return, for each observation, the index of the candidate action to play.

    Candidate 0, the base policy's most probable action, is the default. Another candidate qualifies
    if its mean gain over candidate 0, measured in standard errors, exceeds `log(p0 / p)`. Here `p0`
    and `p` are the base policy's probabilities of the two actions. The qualifying candidate with
    the highest mean return is played.

    Args:
        probs: The base policy's probabilities, `[observations, candidates]`.
        returns: The rollout returns, `[observations, candidates, rollouts]`.
    """
    gains = returns - returns[:, :1]
    # The standard error assumes a mean gain of 0. With the sample mean instead, a few identical
    # gains would have a standard error of 0, and would look like a certain improvement.
    errors = np.sqrt((gains**2).sum(axis=2))
    z_scores = gains.sum(axis=2) / np.where(errors > 0, errors, 1)
    prob_ratios = np.maximum(probs[:, :1] / np.where(probs > 0, probs, _UNPLAYED_PROB), 1)
    return np.asarray(
        np.where(z_scores > np.log(prob_ratios), gains.mean(axis=2), 0).argmax(axis=1)
    )
