"""The solved two-player race: optimal play, best responses and exact win rates.

Each player has an *age rank*, which breaks ties in the move order. The older player has rank 0.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_env._core import Game, InnerBatch
from kaos_env._play import Actions, Actor, Indices, Masks, Observations, Policy, policy_name
from kaos_env.spin_race import FIRST_SPIN, LAYOUT, NUM_ACTIONS, PASS, WAIT, SpinRace

from ._bot import TIE_TOLERANCE, RaceBot
from ._solver import NUM_CHOICES, OPTIMAL_PLAY, TabularPolicy, ValueArray, resting_squares, solve

_STATES_PER_CALL = 8192


class Solved(RaceBot):
    """A two-player race bot that plays the exact best response to a given rival.

    `rival` has the rival's action probabilities in every state (see `tabulate`). By default the
    rival plays optimally. Win probabilities ignore the step limit `max_cycles`, and a game that
    never ends counts as half a win.
    """

    def __init__(self, game: Any, parameters: Any, rival: TabularPolicy = OPTIMAL_PLAY) -> None:
        super().__init__(game, parameters)
        _require_two_players(game.num_players)
        # `_values` has the state values and `_choices` the action values, with this bot in seat 0.
        self._values, self._choices = solve(game, OPTIMAL_PLAY, rival)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_worth" in state:  # the attribute's name in pickle format 1
            state["_values"] = state.pop("_worth")
        super().__setstate__(state)

    def win_chances(self, observation: Observations) -> NDArray[np.float64]:
        """Return the exact probability that the observing seat wins the game.

        The seat is assumed to play as this bot does. For `optimal`, its rival plays optimally too.
        For a best response, its rival plays the policy that the response was computed against.

        Args:
            observation: A batch of observations from two-player races, float32 `[n, features]`. The
                observing seat need not hold the top.

        Returns:
            A float64 array `[n]`.

        Raises:
            ValueError: If an observation is invalid, or comes from a game with more than two
                players or with a track of another length.
        """
        return np.asarray(np.nanmax(self.action_win_chances(observation), axis=1))

    def action_win_chances(self, observation: Observations) -> NDArray[np.float64]:
        """Return the exact probability that the observing seat wins after taking each action.

        After that action, the seat is assumed to play as this bot does. For `optimal`, its rival
        plays optimally too. For a best response, its rival plays the policy that the response was
        computed against.

        Args:
            observation: A batch of observations from two-player races, float32 `[n, features]`. The
                observing seat need not hold the top.

        Returns:
            A float64 array `[n, actions]`, with NaN for each illegal action.

        Raises:
            ValueError: If an observation is invalid, or comes from a game with more than two
                players or with a track of another length.
        """
        return (1 + self._action_values(self._checked_observations(observation))) / 2

    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: Indices, rng: Generator
    ) -> Actions:
        values = self._action_values(self._checked_observations(observations[rows]))
        values = np.where(masks[rows], values, -np.inf)
        return np.asarray(
            (values >= values.max(axis=1, keepdims=True) - TIE_TOLERANCE).argmax(axis=1)
        )

    def _action_values(self, observation: Observations) -> NDArray[np.float64]:
        """Return each action's value in [-1, 1] as `[n, actions]`, with NaN for illegal actions."""
        keys = "num_players", "holder", "passes", "age_rank", "square", "rival_squares"
        players, holder, passes, age, own_square, rival_squares = (
            LAYOUT.integers(observation, k) for k in keys
        )
        if len(wrong_counts := players[players != 2]):
            _require_two_players(wrong_counts[0])
        rival_square, is_holder = rival_squares[:, 0], holder == 0
        action_values = np.full((len(observation), NUM_ACTIONS), np.nan)
        holder_values = self._choices[0, age, own_square, rival_square]  # the Q-values as holder
        action_values[is_holder, FIRST_SPIN:] = holder_values[is_holder]
        action_values[passes == 1, PASS] = np.nan
        # A seat waits while the rival holds the top. `_values` covers only the states in which
        # nobody has passed. After this seat's pass, the state's value equals the seat's Q-value for
        # passing, which is the last column of `holder_values`.
        wait_values = np.where(
            passes == 1, holder_values[:, -1], self._values[1, age, own_square, rival_square]
        )
        action_values[~is_holder, WAIT] = wait_values[~is_holder]
        ended = np.maximum(own_square, rival_square) > len(self._game.track)
        result = np.sign(own_square - rival_square)[ended, None]
        action_values[ended] = np.where(np.isnan(action_values[ended]), np.nan, result)
        return action_values


class BestResponse(Solved):
    """The exact best response to one policy, as returned by `Optimal.best_response`.

    It is a policy with the methods `act`, `probabilities`, `win_chances` and `action_win_chances`.
    It is valid only for the track and dish that it was solved for. Running it in a game with other
    rules raises `ValueError`.
    """

    def refit(self, game: Game) -> None:
        raise ValueError(
            f"the policy {self.name!r} was solved for another game, track or dish; load optimal "
            "with this game's settings, and call its best_response method"
        )

    @property
    def win_rate(self) -> float:
        """The exact win rate against the policy that this response was computed against."""
        return _start_win_prob(self._values)


class Optimal(Solved):
    """The `optimal` bot, which plays the two-player spinning-top race perfectly.

    Create it with `kaos_agents.load("optimal", "spin_race", num_players=2)`. Loading solves the
    game by value iteration, for the track and dish in the settings.

    The bot can also evaluate other policies exactly, without playing games. All its win
    probabilities ignore the step limit `max_cycles`, and count a game that never ends as half a
    win.
    """

    def exact_win_rate(self, policy: Policy, against: Policy) -> float:
        """Compute the exact win rate of one policy against another, without sampling games.

        Args:
            policy: The policy to evaluate. It must not be recurrent, and it must either be
                deterministic or have a `probabilities` method.
            against: The opponent, which must meet the same conditions.

        Returns:
            The probability that `policy` wins a new game. Each player is equally likely to hold the
            top first, and to be the older player (which breaks ties in the move order).

        Raises:
            ValueError: If either policy does not meet the conditions.
        """
        tabular = tabulate(policy, self._game, 0), tabulate(against, self._game, 1)
        return _start_win_prob(solve(self._game, *tabular)[0])

    def best_response(self, policy: Policy) -> BestResponse:
        """Compute the policy with the highest possible win rate against a given policy.

        Args:
            policy: The policy to exploit. It must not be recurrent, and it must either be
                deterministic or have a `probabilities` method.

        Returns:
            The best response, as a policy. Its `win_rate` attribute is its exact win rate against
            `policy`.

        Raises:
            ValueError: If `policy` does not meet the conditions.
        """
        response = BestResponse(self._game, self.parameters, tabulate(policy, self._game, 1))
        response.name = f"best response to {policy_name(policy)}"
        return response


def _start_win_prob(values: ValueArray) -> float:
    """Return seat 0's win probability in a new game, with a random holder and random age ranks."""
    return float(1 + values[:, :, 0, 0].mean()) / 2


def _require_two_players(players: int) -> None:
    if players != 2:
        raise ValueError(
            f"optimal plays only with two players, not {players}: with more players the game is "
            "not zero-sum between two sides, so a position has no single value to solve for. "
            "Set num_players to 2, or use the lookahead bot"
        )


def tabulate(policy: Any, game: SpinRace, seat: int) -> TabularPolicy:
    """Return a policy's action probabilities in every state in which `seat` holds the top."""
    actor = Actor(policy, _STATES_PER_CALL, game)
    if actor.is_recurrent:
        raise _no_exact_value_error(
            policy, "is recurrent, so the position alone does not determine its action"
        )
    squares, size = resting_squares(game), len(game.track) + 2
    states = np.stack(np.meshgrid([0, 1], squares, squares, [0, 1]), axis=-1).reshape(-1, 4)
    # Two pawns can share only the start square.
    states = states[(states[:, 1] != states[:, 2]) | (states[:, 1] == 0)]
    tabular = np.zeros((2, size, size, 2, NUM_CHOICES))
    for start in range(0, len(states), _STATES_PER_CALL):
        chunk = states[start : start + _STATES_PER_CALL]
        tabular[tuple(chunk.T)] = _action_probs(actor, *_holder_observations(game, chunk, seat))[
            :, FIRST_SPIN:
        ]
    return tabular


def _holder_observations(
    game: SpinRace, states: NDArray[Any], seat: int
) -> tuple[Observations, Masks]:
    """Return the observations and action masks of `seat` as the holder in each state.

    A state is (seat 0's age rank, seat 0's square, seat 1's square, passes so far). The states are
    written directly to the game records, which is much faster than `reset`.
    """
    batch = InnerBatch(game, len(states))
    batch.reset(0)
    games, age = batch.records, states[:, 0]
    games["age_rank"][:, 0], games["age_rank"][:, 1] = age, 1 - age
    games["progress"][:, :2], games["passes"] = states[:, 1:3], states[:, 3]
    games["holder"] = seat
    batch.observe()
    return batch.observation[:, seat].copy(), batch.action_mask[:, seat].copy()


def _action_probs(actor: Actor, observation: Observations, mask: Masks) -> NDArray[np.float64]:
    """Return a policy's validated action probabilities, `[n, actions]`.

    A policy without `probabilities` must be deterministic. It is called three times to check that.
    """
    if not hasattr(policy := actor.policy, "probabilities"):
        rows, rng = np.arange(len(mask)), np.random.default_rng(0)
        first, *others = (actor.act(rows, observation.copy(), mask, rng) for _ in range(3))
        if (first != others).any():
            raise _no_exact_value_error(
                policy, "is stochastic, so it needs a `probabilities` method"
            )
        return np.eye(NUM_ACTIONS)[first]
    probs = actor.probabilities(observation, mask.copy())
    if probs.shape != mask.shape:
        raise _no_exact_value_error(
            policy, f"returned probabilities of shape {probs.shape}, not {mask.shape}"
        )
    legal_probs = probs * mask
    if not ((probs >= 0).all() and np.allclose(legal_probs.sum(axis=1), 1, atol=1e-3)):
        raise _no_exact_value_error(
            policy,
            "returned probabilities that are negative, or do not sum to 1 over the legal actions",
        )
    return np.asarray(legal_probs / legal_probs.sum(axis=1, keepdims=True))


def _no_exact_value_error(policy: object, problem: str) -> ValueError:
    return ValueError(
        f"cannot compute an exact value: the policy {policy_name(policy)!r} {problem}"
    )
