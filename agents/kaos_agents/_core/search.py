"""The `search` policy, which improves on a base policy by Monte Carlo rollouts."""

from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import Field

from kaos_env._base import Schema, WholeNumber
from kaos_env._core import Game, in_version
from kaos_env._play import (
    Actions,
    Actor,
    Masks,
    Observations,
    Policy,
    check_version,
    current_game,
    fit_policy,
    flatten_policies,
    game_read_by,
    members,
    select_state,
)
from kaos_env.stored import picklable

from .encoder import checked_inputs
from .network import BaseNetwork
from .rollouts import (
    MAX_ROLLOUTS,
    Rollouts,
    Until,
    actions_by_probability,
    outcome_adjusted_returns,
    policy_probs,
    select_candidate,
)
from .simulated_seats import Rivals

_MAX_RETURNS_PER_CHUNK = 2**22
"""The largest number of returns to store at once, which bounds memory use."""


class SearchOptions(Schema):
    """The parameters of `search`, as in `search,base=timed,rollouts=16`.

    Attributes:
        base: The policy that proposes the candidate actions and plays the seat in rollouts.
        rivals: The policy that plays the other seats in rollouts, or one for each of them, as in
            `timed+miser+timed`. None means `base`.
        rollouts: The number of rollouts per candidate action. All candidates use the same games.
        width: The largest number of candidate actions per decision.
        until: Where a rollout stops: at the seat's next `turn`, or at the end of the `round` or of
            the `game`. The default is `turn` if `base` is a trained network, and `round` for any
            other policy.
        network: If `base` was trained with a custom network, the import path of that network, as
            `module:name`. The `kaos` command imports it before it loads the weights.
    """

    base: str = "champion_v1"
    rivals: str | None = None
    rollouts: Annotated[WholeNumber, Field(ge=1, le=MAX_ROLLOUTS)] = 256
    width: Annotated[WholeNumber, Field(ge=1, le=279)] = 4  # Kaos has 279 actions
    until: Until | None = None
    network: str | None = None


@picklable
class Search:
    """A policy that tests a base policy's most probable actions by rollouts.

    It plays the most probable action unless the rollouts favour another. The less probable that
    other action is, the stronger the evidence must be. The rollouts start from games that are
    sampled to match the observation, so the search uses no hidden information.
    """

    def __init__(self, game: Game, base: Policy, rivals: Rivals, options: SearchOptions) -> None:
        self.name, self.base, self.rivals, self._game = "search", base, rivals, game
        self.sha256 = getattr(base, "sha256", None)
        self._rollouts, self._width = options.rollouts, options.width
        self._until: Until = options.until or ("turn" if isinstance(base, BaseNetwork) else "round")
        if self._until == "turn" and not isinstance(base, BaseNetwork):
            raise ValueError("until=turn needs a value estimate, so base must be a trained network")

    @property
    def game_version(self) -> int:
        """The version of the game that the search was made for, or that `base` needs."""
        return max(self._game.version, game_read_by(self.base, self._game).version)

    def options(self) -> dict[str, Any]:
        """Return the options that decide how this search plays, other than its two policies."""
        return {"rollouts": self._rollouts, "width": self._width, "until": self._until}

    def act(self, observation: Observations, action_mask: Masks, rng: Generator) -> Actions:
        """Choose a legal action for each observation by running rollouts.

        Args:
            observation: A batch of observations, float32 `[n, features]`.
            action_mask: int8 `[n, actions]`, with 1 for each legal action.
            rng: The NumPy generator for the sampled games and the rollouts.

        Returns:
            The actions, an int64 array `[n]`.
        """
        return self._search(observation, action_mask, rng, None)

    def _search(
        self, observation: Observations, action_mask: Masks, rng: Generator, state: Any
    ) -> Actions:
        """Return the actions. Only observations with several legal actions get rollouts."""
        game = current_game(self, self._game)
        check_version(self, game, observation)
        observations, masks = checked_inputs(type(game), observation, action_mask)
        actions: Actions = masks.argmax(axis=1)
        choosing = np.flatnonzero(masks.sum(axis=1) > 1)
        chunk_size = max(_MAX_RETURNS_PER_CHUNK // (self._rollouts * self._width), 1)
        # Each group of observations shows the same settings, such as the number of players.
        columns = [game.layout.slices[name].start for name in game.observed_setting_names]
        shown = observations[np.ix_(choosing, columns)]
        groups = np.unique(shown, axis=0, return_inverse=True)[1].ravel()
        for group in (choosing[groups == index] for index in np.unique(groups)):
            settings = game.observed_settings(observations[group[0]]) | {"render_seat": None}
            observed_game = in_version(game.with_settings(settings), self._game.version)
            rollouts = Rollouts(observed_game, self.base, self.rivals, self._until)
            for chunk in np.split(group, range(chunk_size, len(group), chunk_size)):
                actions[chunk] = self._best_actions(
                    rollouts, observations[chunk], masks[chunk], rng, select_state(state, chunk)
                )
        return actions

    def _best_actions(
        self,
        rollouts: Rollouts,
        observations: Observations,
        masks: Masks,
        rng: Generator,
        state: Any,
    ) -> Actions:
        """Roll out each observation's candidate actions, and return the actions to play."""
        probs = policy_probs(self.base, rollouts.game, observations, masks, rng, state)
        masks, indices = rollouts.candidates(observations, masks, rng), np.arange(len(observations))
        candidates = actions_by_probability(probs, masks, rng)[
            :, : min(self._width, masks.sum(axis=1).max())
        ]
        # Observations with fewer candidates are padded with their first candidate.
        candidates = np.where(masks[indices[:, None], candidates], candidates, candidates[:, :1])
        returns = outcome_adjusted_returns(
            rollouts.play(observations, candidates, self._rollouts, rng, state)
        )
        return np.asarray(
            candidates[indices, select_candidate(probs[indices[:, None], candidates], returns)]
        )


@picklable
class RecurrentSearch(Search):
    """A search with a recurrent base policy. Its recurrent state is that of the base policy."""

    base: Any

    def initial_state(self, count: int) -> Any:
        return self.base.initial_state(count)

    def act(  # type: ignore[override]
        self, observation: Observations, action_mask: Masks, rng: Generator, state: Any
    ) -> tuple[Actions, Any]:
        """Choose actions as `Search.act` does. Return them with the base policy's next state."""
        game = in_version(current_game(self, self._game), self._game.version)
        rows = np.arange(len(observation))
        base = Actor.with_state(self.base, len(rows), game, state)
        actions = self._search(observation, action_mask, rng, state)
        size = game_read_by(self.base, game).layout.size
        observations = np.asarray(observation, np.float32)[:, :size].copy()
        base.act(rows, observations, np.asarray(action_mask), rng)
        return actions, base.state_of(rows)


def make_search(game: Game, base: Policy, rivals: Rivals, options: SearchOptions) -> Search:
    """Check the policies, and create the kind of search that suits `base`."""
    for policy in base, *flatten_policies(members(rivals) or [rivals]):
        if isinstance(policy, Search):
            raise ValueError(
                "a search inside a search would take hours per move; "
                "give another policy as base or rivals"
            )
        fit_policy(policy, game)
    search_class = RecurrentSearch if hasattr(base, "initial_state") else Search
    return search_class(game, base, rivals, options)
