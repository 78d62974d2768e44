"""The policy `search`, which looks ahead from its own observation."""

from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import Field

from kaos_env._base import Schema, Whole
from kaos_env._core import Game
from kaos_env._play import Actions, Masks, Observations, Policy, table_game
from kaos_env.stored import picklable

from .encoder import checked_inputs
from .network import Network
from .rollouts import MAX_ROLLOUTS, Rollouts, Until, chances, choose, likeliest, results_first

_RETURNS_AT_ONCE = 2**22
"""Bounds the memory."""


class SearchOptions(Schema):
    base: str = "champion_v1"
    rivals: str | None = None
    rollouts: Annotated[Whole, Field(ge=1, le=MAX_ROLLOUTS)] = 256
    width: Annotated[Whole, Field(ge=1, le=279)] = 4
    until: Until | None = None
    network: str | None = None
    """The base's module, which the command line has imported by this name."""


@picklable
class Search:
    """Tries the base's likeliest actions, and plays another than the first only on evidence."""

    def __init__(self, game: Game, base: Policy, rivals: Policy, options: SearchOptions) -> None:
        self.name, self.base, self.rivals, self._game = "search", base, rivals, game
        self.sha256 = getattr(base, "sha256", None)
        self._rollouts, self._width = options.rollouts, options.width
        self._until: Until = options.until or ("turn" if isinstance(base, Network) else "round")
        if self._until == "turn" and not isinstance(base, Network):
            raise ValueError("until=turn needs the value of a network without memory as the base")

    def act(self, observation: Observations, action_mask: Masks, rng: Generator) -> Actions:
        """One action for each row, as in `Policy.act`."""
        return self._search(observation, action_mask, rng, None)

    def _search(
        self, observation: Observations, action_mask: Masks, rng: Generator, state: Any
    ) -> Actions:
        game = table_game(self, self._game)
        rows, masks = checked_inputs(type(game), observation, action_mask)
        actions: Actions = masks.argmax(axis=1)
        counts = game.layout.integers(rows, "num_players")
        has_a_choice = masks.sum(axis=1) > 1
        at_once = max(_RETURNS_AT_ONCE // (self._rollouts * self._width), 1)
        for players in np.unique(counts[has_a_choice]).tolist():
            table = game.with_settings({"num_players": players, "render_seat": None})
            rollouts = Rollouts(table, self.base, self.rivals, self._until)
            group = np.flatnonzero(has_a_choice & (counts == players))
            for some in np.split(group, range(at_once, len(group), at_once)):
                memory = None if state is None else state[some]
                actions[some] = self._best(rollouts, rows[some], masks[some], rng, memory)
        return actions

    def _best(
        self, rollouts: Rollouts, rows: Observations, masks: Masks, rng: Generator, state: Any
    ) -> Actions:
        probs = chances(self.base, rollouts.game, rows, masks, rng, state)
        masks, each = rollouts.candidates(rows, masks, rng), np.arange(len(rows))
        tried = likeliest(probs, masks, rng)[:, : min(self._width, masks.sum(axis=1).max())]
        tried = np.where(masks[each[:, None], tried], tried, tried[:, :1])
        returns = results_first(rollouts.play(rows, tried, self._rollouts, rng, state))
        return np.asarray(tried[each, choose(probs[each[:, None], tried], returns)])


@picklable
class RecurrentSearch(Search):
    """For a base with memory, which is the search's state."""

    base: Any

    def initial_state(self, count: int) -> Any:
        return self.base.initial_state(count)

    def act(  # type: ignore[override]
        self, observation: Observations, action_mask: Masks, rng: Generator, state: Any
    ) -> tuple[Actions, Any]:
        """One action for each row, and the new state, as in `Policy.act`."""
        after = self.base.act(observation, action_mask, rng, state)[1]
        return self._search(observation, action_mask, rng, np.asarray(state)), after
