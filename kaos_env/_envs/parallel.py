"""The PettingZoo parallel interface, which runs on a batch of one game."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from kaos_env._base import check_seed, short_repr
from kaos_env._core import RENDER_METADATA, reset_options
from kaos_env._jit import locked
from kaos_env.stored import picklable

from .base import Options, SingleGameEnv, checked_action

ByAgent = dict[str, Any]


@picklable
class ParallelGame(SingleGameEnv, ParallelEnv):  # type: ignore[misc]
    """A PettingZoo parallel environment of one game, in which all agents act at once.

    Create it with a game module's `parallel_env()`, such as `kaos_env.kaos_v0.parallel_env()`.
    Every agent acts in every step until the game ends. An agent that has nothing to decide must
    play action 0, which means "wait". The returned arrays are copies, so you can keep or modify
    them.

    An observation is a dict with the float32 vector `observation` and the int8 vector
    `action_mask`. With `flat_observation=True`, the observation is just the vector, and the mask is
    in `info["action_mask"]`.

    The standard PettingZoo members are public too, such as `observation_space(agent)`,
    `action_space(agent)`, `max_num_agents` and `close()`.

    Attributes:
        possible_agents: The agents' names in seat order: `player_0`, `player_1` and so on.
        agents: All the agents during a game. Empty before the first reset and after a game ends.
        state_space: The `Box` space of the array that `state()` returns.
    """

    def __init__(self, name: str, /, **settings: Any) -> None:
        """Create the environment.

        Args:
            name: The game's name: `kaos`, `super_kaos` or `spin_race`.
            **settings: The game's settings, such as `num_players`.
        """
        super().__init__(name, settings)
        game = self._batch.get_game()
        self._flat = game.settings.flat_observation
        self._actions = np.zeros((1, game.num_players), np.int64)
        self.metadata = {"name": game.name, "is_parallelizable": True, **RENDER_METADATA}
        self.possible_agents = [f"player_{seat}" for seat in range(game.num_players)]
        self.agents: list[str] = []
        self.state_space = self._batch.state_space
        self.action_spaces = {a: spaces.Discrete(game.num_actions) for a in self.possible_agents}
        self.observation_spaces = {a: self._new_observation_space() for a in self.possible_agents}

    def _new_observation_space(self) -> spaces.Space[Any]:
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
        """Start a new game.

        Args:
            seed: A non-negative integer that seeds the game's random stream. None continues the
                stream, but the first reset of a new or copied environment gets a fresh seed.
            options: A dict. Its key `position` gives the position to start from: the result of
                `snapshot()`, or a dict with some of its keys. Other options are ignored.

        Returns:
            The observations and the infos, as two dicts keyed by agent.

        Raises:
            ValueError: If the seed or the position is invalid.
        """
        (position,) = reset_options(options, "position")
        self._reset(check_seed(seed), positions=None if position is None else [position])
        self.agents = list(self.possible_agents)
        self._renderer.update(self._batch.get_game(), self._batch.records)
        return self._observations_and_infos()

    @locked
    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play one action for every agent.

        Args:
            actions: A dict that maps each agent's name to an integer in its action space.

        Returns:
            The observations, rewards, terminations, truncations and infos, as five dicts keyed by
            agent. In the last step of a game, each info also has the keys `winner` (a seat, or -1
            if nobody won), `progress`, `illegal_actions` and `TimeLimit.truncated`.

        Raises:
            ValueError: If an agent is unknown, or an action is missing or not an integer in range.
                With `illegal_actions="raise"`, also if an action is illegal. The game is left
                unchanged.
            RuntimeError: If `reset` has not been called, or actions are given after the game has
                ended.
        """
        batch, game, agents = self._batch, self._batch.get_game(), self.possible_agents
        if not self.agents:
            batch.require_reset()
            if not actions:  # SuperSuit's and PettingZoo's wrappers call step({}) after the end
                return {}, {}, {}, {}, {}
            raise RuntimeError("the game has ended: call reset() to start another")
        if not isinstance(actions, Mapping):
            raise ValueError(
                f"actions must be a dict with an action for each agent; got {short_repr(actions)}"
            )
        self._actions[0] = [checked_action(a, actions.get(a), game.num_actions) for a in agents]
        if len(actions) > len(agents):
            unknown_agent = next(agent for agent in actions if agent not in agents)
            raise ValueError(
                f"{short_repr(unknown_agent)} is not an agent; the agents are {', '.join(agents)}"
            )
        if game.settings.illegal_actions == "raise":
            batch.check(self._actions)
        self._before_step()
        batch.play(self._actions)

        observations, infos = self._observations_and_infos()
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

    def _observations_and_infos(self) -> tuple[ByAgent, ByAgent]:
        obs, masks = self._batch.observation[0].copy(), self._batch.action_mask[0].copy()
        seats = enumerate(self.possible_agents)
        if self._flat:
            infos = {agent: {"action_mask": masks[seat]} for seat, agent in seats}
            return dict(zip(self.possible_agents, obs, strict=True)), infos
        obs_by_agent = {
            a: {"observation": obs[seat], "action_mask": masks[seat]} for seat, a in seats
        }
        return obs_by_agent, {agent: {} for agent in self.possible_agents}
