"""The two-player race, solved: perfect play, and exact answers about any other policy."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_env._core import Game, InnerBatch
from kaos_env._play import Actions, Actor, Indices, Masks, Observations, Policy, policy_name
from kaos_env.spin_race import FIRST_SPIN, LAYOUT, NUM_ACTIONS, PASS, WAIT, SpinRace

from ._bot import TIE, RaceBot
from ._solver import BEST, CHOICES, Table, TabularPolicy, resting_squares, solve

_POSITIONS_PER_CALL = 8192


class Solved(RaceBot):
    """The best response to a rival's tabular policy, by default to perfect play.

    Win probabilities ignore `max_cycles`, and count a game that never ends as half a win.
    """

    def __init__(self, game: Any, parameters: Any, rival: TabularPolicy = BEST) -> None:
        super().__init__(game, parameters)
        _require_two(game.num_players)
        self._values, self._choices = solve(game, BEST, rival)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_worth" in state:  # format 1
            state["_values"] = state.pop("_worth")
        super().__setstate__(state)

    def win_chances(self, observation: Observations) -> NDArray[np.float64]:
        """The probability that the observing seat wins, as `[n]`.

        Args:
            observation: float32 `[n, features]`, of either seat.
        """
        return np.asarray(np.nanmax(self.action_win_chances(observation), axis=1))

    def action_win_chances(self, observation: Observations) -> NDArray[np.float64]:
        """The probability of winning after each action, as `[n, actions]`; NaN if illegal.

        Args:
            observation: float32 `[n, features]`, of either seat.
        """
        return (1 + self._action_values(self._checked(observation))) / 2

    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: Indices, rng: Generator
    ) -> Actions:
        values = self._action_values(self._checked(observations[rows]))
        values = np.where(masks[rows], values, -np.inf)
        return np.asarray((values >= values.max(axis=1, keepdims=True) - TIE).argmax(axis=1))

    def _action_values(self, observation: Observations) -> NDArray[np.float64]:
        keys = "num_players", "holder", "passes", "age_rank", "square", "rival_squares"
        players, holder, passes, age, own, theirs = (LAYOUT.integers(observation, k) for k in keys)
        if len(found := players[players != 2]):
            _require_two(found[0])
        other, holds = theirs[:, 0], holder == 0
        action_values = np.full((len(observation), NUM_ACTIONS), np.nan)
        choices = self._choices[0, age, own, other]
        action_values[holds, FIRST_SPIN:] = choices[holds]
        action_values[passes == 1, PASS] = np.nan
        waiting = np.where(passes == 1, choices[:, -1], self._values[1, age, own, other])
        action_values[~holds, WAIT] = waiting[~holds]
        ended = np.maximum(own, other) > len(self._game.track)
        result = np.sign(own - other)[ended, None]
        action_values[ended] = np.where(np.isnan(action_values[ended]), np.nan, result)
        return action_values


class BestResponse(Solved):
    def refit(self, game: Game) -> None:
        raise ValueError(
            f"the policy {self.name!r} was solved for another game, track or dish; load optimal "
            "with this game's settings, and ask it for the best response"
        )

    @property
    def win_rate(self) -> float:
        """The share of games that it wins against the policy that it answers."""
        return _from_the_start(self._values)


class Optimal(Solved):
    """Perfect play for two, found by value iteration for the game's track and dish."""

    def exact_win_rate(self, policy: Policy, against: Policy) -> float:
        """The share of games that one policy wins against another, computed and not sampled.

        Args:
            policy: Has no hidden state, and is deterministic or has `probabilities`.
            against: Its opponent, with the same limits.
        """
        tabular = tabulate(policy, self._game, 0), tabulate(against, self._game, 1)
        return _from_the_start(solve(self._game, *tabular)[0])

    def best_response(self, policy: Policy) -> BestResponse:
        """The policy that wins most against the given one. Its `win_rate` says how often.

        Args:
            policy: Has no hidden state, and is deterministic or has `probabilities`.
        """
        response = BestResponse(self._game, self.parameters, tabulate(policy, self._game, 1))
        response.name = f"best response to {policy_name(policy)}"
        return response


def _from_the_start(values: Table) -> float:
    """Seat 0's win probability in a new game, averaged over the first holder and the ages."""
    return float(1 + values[:, :, 0, 0].mean()) / 2


def _require_two(players: int) -> None:
    if players != 2:
        raise ValueError(
            f"optimal plays only with two players, not {players}: with more, one player's loss is "
            "not the other's gain, so a position has no single value to solve for. "
            "Set num_players to 2, or use lookahead"
        )


def tabulate(policy: Any, game: SpinRace, seat: int) -> TabularPolicy:
    """A policy's action probabilities in every position, as the solver needs them."""
    actor = Actor(policy, _POSITIONS_PER_CALL, game)
    if actor.remembers:
        raise _error(policy, "has a memory, so the position alone does not say what it does")
    squares, size = resting_squares(game), len(game.track) + 2
    positions = np.stack(np.meshgrid([0, 1], squares, squares, [0, 1]), axis=-1).reshape(-1, 4)
    positions = positions[(positions[:, 1] != positions[:, 2]) | (positions[:, 1] == 0)]
    tabular = np.zeros((2, size, size, 2, CHOICES))
    for start in range(0, len(positions), _POSITIONS_PER_CALL):
        some = positions[start : start + _POSITIONS_PER_CALL]
        tabular[tuple(some.T)] = _probs(actor, *_views(game, some, seat))[:, FIRST_SPIN:]
    return tabular


def _views(game: SpinRace, positions: NDArray[Any], seat: int) -> tuple[Observations, Masks]:
    """What the seat sees as the holder. Writing the records is far quicker than `reset`."""
    batch = InnerBatch(game, len(positions))
    batch.reset(0)
    games, age = batch.records, positions[:, 0]
    games["age_rank"][:, 0], games["age_rank"][:, 1] = age, 1 - age
    games["progress"][:, :2], games["passes"] = positions[:, 1:3], positions[:, 3]
    games["holder"] = seat
    batch.observe()
    return batch.observation[:, seat].copy(), batch.action_mask[:, seat].copy()


def _probs(actor: Actor, observation: Observations, mask: Masks) -> NDArray[np.float64]:
    if not hasattr(policy := actor.policy, "probabilities"):
        rows, rng = np.arange(len(mask)), np.random.default_rng(0)
        first, *others = (actor.act(rows, observation.copy(), mask, rng) for _ in range(3))
        if (first != others).any():
            raise _error(policy, "plays at random, so it needs a `probabilities` method")
        return np.eye(NUM_ACTIONS)[first]
    probs = actor.probabilities(observation, mask.copy())
    if probs.shape != mask.shape:
        raise _error(policy, f"gave probabilities of shape {probs.shape}, not {mask.shape}")
    legal = probs * mask
    if not ((probs >= 0).all() and np.allclose(legal.sum(axis=1), 1, atol=1e-3)):
        raise _error(policy, "gave probabilities that do not sum to 1 over the legal actions")
    return np.asarray(legal / legal.sum(axis=1, keepdims=True))


def _error(policy: object, what: str) -> ValueError:
    return ValueError(f"no exact value: the policy {policy_name(policy)!r} {what}")
