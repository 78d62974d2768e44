"""PettingZoo's parallel form: a batch of one game."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from kaos_env._batch import reset_options
from kaos_env._checks import brief
from kaos_env._lock import locked
from kaos_env._one_game import OneGame
from kaos_env._random import check_seed
from kaos_env._render import RENDER_METADATA

ByAgent = dict[str, Any]


class ParallelGame(OneGame, ParallelEnv):  # type: ignore[misc]
    """One game in which all agents act at once. Everything that it returns is fresh."""

    def __init__(self, game: str, /, **settings: Any) -> None:
        super().__init__(game, settings)
        rules = self._batch._game
        self._flat = rules.settings.flat_observation
        self._actions = np.zeros((1, rules.num_players), np.int64)
        self.metadata = {"name": rules.name, "is_parallelizable": True, **RENDER_METADATA}
        self.possible_agents = [f"player_{seat}" for seat in range(rules.num_players)]
        self.agents: list[str] = []
        self.state_space = self._batch.state_space
        self.action_spaces = {a: spaces.Discrete(rules.num_actions) for a in self.possible_agents}
        self.observation_spaces = {a: self._new_space() for a in self.possible_agents}

    def _new_space(self) -> spaces.Space[Any]:
        rules = self._batch._game
        if self._flat:
            return rules.layout.space()
        mask = spaces.Box(0, 1, (rules.num_actions,), np.int8)
        return spaces.Dict({"observation": rules.layout.space(), "action_mask": mask})

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    @locked
    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Start a new game, or the one in `options["position"]`. Other options are ignored."""
        (position,) = reset_options(options, "position")
        self._reset(check_seed(seed), positions=None if position is None else [position])
        self.agents = list(self.possible_agents)
        self._renderer.update()
        return self._views()

    @locked
    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play an action for every agent. After an error nothing has changed."""
        batch, agents = self._batch, self.possible_agents
        if not self.agents:
            batch._require_reset()
            if not actions:  # SuperSuit and PettingZoo's own wrappers step an ended game so
                return {}, {}, {}, {}, {}
            raise RuntimeError("the game has ended: call reset() to start another")
        if not isinstance(actions, Mapping):
            raise ValueError(f"actions is {brief(actions)}; give a dict with each agent's action")
        self._actions[0] = [batch._in_range(agent, actions.get(agent)) for agent in agents]
        if len(actions) > len(agents):
            stranger = next(agent for agent in actions if agent not in agents)
            raise ValueError(f"{brief(stranger)} is no agent; they are {', '.join(agents)}")
        if batch._raises:
            batch._check(self._actions, batch._all)
        self._before_step()
        batch._play(self._actions, batch._all)

        observations, infos = self._views()
        terminated, truncated = batch.terminated.item(), batch.truncated.item()
        if terminated or truncated:
            self.agents = []
            for seat, agent in enumerate(agents):
                infos[agent].update(batch._last_info(0, seat))
        self._renderer.update()
        return (
            observations,
            dict(zip(agents, batch.reward[0].tolist(), strict=True)),
            dict.fromkeys(agents, terminated),
            dict.fromkeys(agents, truncated),
            infos,
        )

    def _check_alone(self, agent: str, action: Any) -> None:
        """Raise what `step` would raise for this agent's action."""
        number = self._batch._in_range(agent, action)
        if self._batch._raises:
            actions = self._batch.action_mask.argmax(axis=2)
            actions[0, self.possible_agents.index(agent)] = number
            self._batch._check(actions, self._batch._all)

    def _views(self) -> tuple[ByAgent, ByAgent]:
        rows, masks = self._batch.observation[0].copy(), self._batch.action_mask[0].copy()
        seats = enumerate(self.possible_agents)
        if self._flat:
            infos = {agent: {"action_mask": masks[seat]} for seat, agent in seats}
            return dict(zip(self.possible_agents, rows, strict=True)), infos
        views = {a: {"observation": rows[seat], "action_mask": masks[seat]} for seat, a in seats}
        return views, {agent: {} for agent in self.possible_agents}
