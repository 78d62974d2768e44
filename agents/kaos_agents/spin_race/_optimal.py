"""The two-player race, solved: perfect play, and exact answers about any other policy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_agents.spin_race._bot import RaceBot
from kaos_agents.spin_race._duel import BEST, Habits, Table, solve
from kaos_agents.spin_race._habits import habits_of
from kaos_env._policy import Observations, Policy, policy_name
from kaos_env.spin_race._observation import LAYOUT
from kaos_env.spin_race._terms import FIRST_SPIN, NUM_ACTIONS, PASS, WAIT


class Solved(RaceBot):
    """The best play against a rival with given habits.

    Chances ignore `max_cycles`, and count a game that never ends as half a win.
    """

    def __init__(self, game: Any, parameters: Any, rival: Habits = BEST) -> None:
        super().__init__(game, parameters)
        _require_two(game.num_players)
        self._worth, self._choices = solve(game, BEST, rival)

    def win_chances(self, observation: Observations) -> NDArray[np.float64]:
        """For rows of observations, of either seat: the chance that this seat wins."""
        return np.asarray(np.nanmax(self.action_win_chances(observation), axis=1))

    def action_win_chances(self, observation: Observations) -> NDArray[np.float64]:
        """[row, action]: the chance to win after the action, or NaN where it is illegal."""
        return (1 + self._worths(self._checked(observation))) / 2

    def _worths(self, observation: Observations) -> NDArray[np.float64]:
        players, holder, passes, age, own, theirs = (
            LAYOUT.integers(observation, name)
            for name in ("num_players", "holder", "passes", "age_rank", "square", "rival_squares")
        )
        for count in players[players != 2][:1]:
            _require_two(count)
        other, holds = theirs[:, 0], holder == 0
        worths = np.full((len(observation), NUM_ACTIONS), np.nan)
        choices = self._choices[0, age, own, other]
        worths[holds, FIRST_SPIN:] = choices[holds]
        worths[passes == 1, PASS] = np.nan
        waiting = np.where(passes == 1, choices[:, -1], self._worth[1, age, own, other])
        worths[~holds, WAIT] = waiting[~holds]
        ended = np.maximum(own, other) > len(self._game.track)
        worths[ended] = np.where(np.isnan(worths[ended]), np.nan, np.sign(own - other)[ended, None])
        return worths


class BestResponse(Solved):
    @property
    def win_rate(self) -> float:
        """The share of games that it wins against the policy that it answers."""
        return _from_the_start(self._worth)


class Optimal(Solved):
    """Perfect play for two, found by value iteration for the game's track and dish."""

    def exact_win_rate(self, policy: Policy, against: Policy) -> float:
        """The share of games that one policy wins against another, computed and not sampled."""
        habits = habits_of(policy, self._game, 0), habits_of(against, self._game, 1)
        return _from_the_start(solve(self._game, *habits)[0])

    def best_response(self, policy: Policy) -> BestResponse:
        """The policy that wins most against this one."""
        response = BestResponse(self._game, self.parameters, habits_of(policy, self._game, 1))
        response.name = f"best response to {policy_name(policy)}"
        return response


def _from_the_start(worth: Table) -> float:
    """The first holder and the ages are drawn."""
    return float(1 + worth[:, :, 0, 0].mean()) / 2


def _require_two(players: int) -> None:
    if players != 2:
        raise ValueError(
            f"optimal plays only with two players, not {players}: with more, one player's loss is "
            "not the other's gain, so a position has no single value to solve for. "
            "Set num_players to 2, or use lookahead"
        )
