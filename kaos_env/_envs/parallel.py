"""PettingZoo's parallel form: a batch of one game."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from kaos_env._base import brief, check_seed
from kaos_env._core import RENDER_METADATA, reset_options
from kaos_env._jit import locked
from kaos_env.stored import picklable

from .base import OneGame, Options, checked_action

ByAgent = dict[str, Any]


@picklable
class ParallelGame(OneGame, ParallelEnv):  # type: ignore[misc]
    """One game in which all agents act at once. It returns copies, which are the caller's to keep.

    Args:
        name: `kaos`, `super_kaos` or `spin_race`.
        **settings: The game's settings, such as `num_players`.
    """

    def __init__(self, name: str, /, **settings: Any) -> None:
        super().__init__(name, settings)
        game = self._batch.get_game()
        self._flat = game.settings.flat_observation
        self._actions = np.zeros((1, game.num_players), np.int64)
        self.metadata = {"name": game.name, "is_parallelizable": True, **RENDER_METADATA}
        self.possible_agents = [f"player_{seat}" for seat in range(game.num_players)]
        self.agents: list[str] = []
        self.state_space = self._batch.state_space
        self.action_spaces = {a: spaces.Discrete(game.num_actions) for a in self.possible_agents}
        self.observation_spaces = {a: self._new_space() for a in self.possible_agents}

    def _new_space(self) -> spaces.Space[Any]:
        game = self._batch.get_game()
        if self._flat:
            return game.layout.space()
        mask = spaces.Box(0, 1, (game.num_actions,), np.int8)
        return spaces.Dict({"observation": game.layout.space(), "action_mask": mask})

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    @locked
    def reset(self, seed: int | None = None, options: Options = None) -> tuple[ByAgent, ByAgent]:
        """Start a new game, and return the observations and infos by agent.

        Args:
            seed: Starts the game's random stream. With None the stream goes on.
            options: `position` starts from a `snapshot()`, or a part of one. Others are ignored.
        """
        (position,) = reset_options(options, "position")
        self._reset(check_seed(seed), positions=None if position is None else [position])
        self.agents = list(self.possible_agents)
        self._renderer.update(self._batch.get_game(), self._batch.records)
        return self._views()

    @locked
    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play an action for every agent. After an error nothing has changed."""
        batch, game, agents = self._batch, self._batch.get_game(), self.possible_agents
        if not self.agents:
            batch.require_reset()
            if not actions:  # SuperSuit and PettingZoo's own wrappers step an ended game so
                return {}, {}, {}, {}, {}
            raise RuntimeError("the game has ended: call reset() to start another")
        if not isinstance(actions, Mapping):
            raise ValueError(f"actions is {brief(actions)}; give a dict with each agent's action")
        self._actions[0] = [checked_action(a, actions.get(a), game.num_actions) for a in agents]
        if len(actions) > len(agents):
            stranger = next(agent for agent in actions if agent not in agents)
            raise ValueError(f"{brief(stranger)} is no agent; they are {', '.join(agents)}")
        if game.settings.illegal_actions == "raise":
            batch.check(self._actions)
        self._before_step()
        batch.play(self._actions)

        observations, infos = self._views()
        terminated, truncated = batch.terminated.item(), batch.truncated.item()
        if terminated or truncated:
            self.agents = []
            for seat, agent in enumerate(agents):
                infos[agent].update(batch.last_info(0, seat))
        self._renderer.update(game, batch.records)
        rewards = dict(zip(agents, batch.reward[0].tolist(), strict=True))
        terminations = dict.fromkeys(agents, terminated)
        truncations = dict.fromkeys(agents, truncated)
        return observations, rewards, terminations, truncations, infos

    def _views(self) -> tuple[ByAgent, ByAgent]:
        rows, masks = self._batch.observation[0].copy(), self._batch.action_mask[0].copy()
        seats = enumerate(self.possible_agents)
        if self._flat:
            infos = {agent: {"action_mask": masks[seat]} for seat, agent in seats}
            return dict(zip(self.possible_agents, rows, strict=True)), infos
        views = {a: {"observation": rows[seat], "action_mask": masks[seat]} for seat, a in seats}
        return views, {agent: {} for agent in self.possible_agents}
