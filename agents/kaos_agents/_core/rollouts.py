"""Monte Carlo rollouts that evaluate a seat's actions.

Every rollout starts in a game that is sampled to match the seat's observation (a determinisation).
The real game is never read. In a sampled game, the observing seat is seat 0.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_env._core import NOBODY, Flags, Game, InnerBatch, is_reward, is_reward_weight
from kaos_env._play import Actions, Actor, JoinedBatches, Masks, Observations, Policy, RandomPolicy

from .network import Network
from .roster import roster_of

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
        game: The game and its settings.
        base: The policy that plays the seat after its first action.
        rivals: The policy that plays all other seats.
        until: Where a rollout stops: at the seat's next `turn`, or at the end of the `round` or of
            the `game`.
        critic: The network that estimates the remaining return when a rollout stops. The rollouts
            use the rewards that it was trained with. By default, `base` is the critic if it is a
            feed-forward network and `until` is not `game`. Other rollouts have no critic.
    """

    events: tuple[str, ...] = ()
    """Names of the game events to sum in `Outcomes.stats`."""

    def __init__(
        self, game: Game, base: Policy, rivals: Policy, until: Until, critic: Network | None = None
    ) -> None:
        self._base, self._rivals, self._until = base, rivals, until
        self._critic = critic or (base if isinstance(base, Network) and until != "game" else None)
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
            batch = InnerBatch(self.game, len(actions[chunk]), autoreset=False)
            batch.reset(int(rng.integers(2**63)), observations=observations[obs_index[chunk]])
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
            state: For a recurrent base policy, its state before these observations, as one array.
        """
        obs_index, batches = np.arange(len(observations)).repeat(rollouts), []
        for chunk in np.split(obs_index, range(_GAMES_PER_BATCH, len(obs_index), _GAMES_PER_BATCH)):
            chunk_state = None if state is None else state[chunk]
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
        batch = InnerBatch(self.game, len(observations), autoreset=False)
        joined, (reset_seed, rollout_seed) = (
            JoinedBatches([batch]),
            rng.integers(2**63, size=2).tolist(),
        )
        batch.reset(reset_seed, observations=observations)
        start_records, num_seats = batch.records.copy(), len(joined.actions)
        actors = [Actor(policy, num_seats, self.game) for policy in (self._base, self._rivals)]
        if state is not None:
            actors[0].load_recurrent_state([state.repeat(batch.num_players, axis=0)])
        # The candidates replace seat 0's first action. The base policy is therefore called here
        # only if it has a recurrent state to advance.
        first_actions = self._decide(
            joined, actors, np.ones(len(observations), bool), rng, actors[0].is_recurrent
        )
        actor_states = [
            [array.copy() for array in actor.recurrent_state_arrays()] for actor in actors
        ]
        stats = []
        for actions in candidates.T:
            batch.records[:], first_actions[:, 0] = start_records, actions
            for actor, actor_state in zip(actors, actor_states, strict=True):
                if actor.is_recurrent:
                    actor.load_recurrent_state(actor_state)
            stats.append(self._finish(joined, actors, first_actions, rollout_seed))
        return stats

    def _finish(
        self, joined: JoinedBatches, actors: list[Actor], actions: Actions, rollout_seed: int
    ) -> dict[str, FloatArray]:
        """Play `actions`, continue until every rollout stops, and return seat 0's statistics."""
        batch, step = joined.batches[0], 0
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
            actions = self._decide(
                joined, actors, active, np.random.default_rng([rollout_seed, step])
            )
        if self._critic:
            unfinished = np.flatnonzero(batch.records["over"] == 0)
            seat_rows = unfinished * batch.num_players
            values = self._critic.critic_value(
                joined.observations[seat_rows], joined.states(seat_rows)
            )
            stats["returns"][unfinished] += values
        return stats | {"winner": batch.records["winner"].astype(np.float64)}

    @staticmethod
    def _decide(
        joined: JoinedBatches,
        actors: list[Actor],
        active: Flags,
        rng: Generator,
        ask_seat_0: bool = True,
    ) -> Actions:
        """Return the actions `[games, seats]` for one step of the `active` games.

        A seat that has no decision gets action 0. If `ask_seat_0` is false, seat 0 gets action 0.
        """
        deciding = joined.batches[0].deciding & active[:, None]
        actions, is_seat_0 = np.zeros(deciding.shape, np.int64), np.arange(deciding.shape[1]) == 0
        for actor, seats in zip(actors, (is_seat_0 & ask_seat_0, ~is_seat_0), strict=True):
            if len(rows := np.flatnonzero(deciding & seats)):
                actions.flat[rows] = actor.act_on_rows(joined.observations, joined.masks, rows, rng)
        return actions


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

    If the policy is recurrent or has no `probabilities` method, they are estimated by sampling.
    """
    actor = Actor(policy, len(observations), game)
    if hasattr(policy, "probabilities") and not actor.is_recurrent:
        return actor.probabilities(observations, masks)
    indices, counts = np.arange(len(observations)), np.zeros(masks.shape)
    for _ in range(_PROB_SAMPLES):
        if state is None:
            actor.reset_recurrent_state(indices)
        else:
            actor.load_recurrent_state([state])
        counts[indices, actor.act(indices, observations.copy(), masks, rng)] += 1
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
