"""PettingZoo's AEC form: the agents hand in their actions one by one, and then all are played."""

import threading
from typing import Any

from pettingzoo import AECEnv

from kaos_env._base import brief
from kaos_env._jit import locked
from kaos_env.stored import picklable

from .base import Options, checked_action
from .parallel import ParallelGame

_SET_BY_RESET = "agents", "agent_selection", "rewards", "terminations", "truncations", "infos"


def _shared(name: str) -> Any:
    """A property that reads and writes the parallel environment's attribute or method."""
    return property(
        lambda self: getattr(self.env, name), lambda self, value: setattr(self.env, name, value)
    )


@picklable
class AECGame(AECEnv):  # type: ignore[misc]
    """The parallel environment, stepped one agent at a time.

    PettingZoo's converter would give the parallel form as `unwrapped`, where wrappers such as
    `TerminateIllegalWrapper` expect an AEC game.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        **settings: The game's settings, such as `num_players`.
    """

    observation_spaces = _shared("observation_spaces")
    action_spaces = _shared("action_spaces")
    max_cycles = _shared("max_cycles")
    render_mode = _shared("render_mode")
    np_random = _shared("np_random")
    np_random_seed = _shared("np_random_seed")
    observation_space = _shared("observation_space")
    action_space = _shared("action_space")
    state = _shared("state")
    render = _shared("render")
    close = _shared("close")

    def __init__(self, game: str, /, **settings: Any) -> None:
        self.env = ParallelGame(game, **settings)
        self.metadata = dict(self.env.metadata)
        self.possible_agents = self.env.possible_agents
        self.state_space = self.env.state_space

    def __getattr__(self, name: str) -> Any:
        if name in (*_SET_BY_RESET, "num_agents"):
            raise AttributeError(f"{name} cannot be read before reset()")
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    @property
    def _lock(self) -> threading.RLock:
        return self.env._batch.lock

    @locked
    def reset(self, seed: int | None = None, options: Options = None) -> None:
        """Start a new game.

        Args:
            seed: Starts the game's random stream. With None the stream goes on.
            options: `position` starts from a `snapshot()`, or a part of one. Others are ignored.
        """
        self._observations, self.infos = self.env.reset(seed, options)
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[0]
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self._actions: dict[str, int] = {}

    def step(self, action: Any) -> None:
        """Record the selected agent's `action`. After the last agent's, the game is stepped."""
        with (batch := self.env._batch).lock:
            batch.require_reset()
            if not self.agents:
                raise RuntimeError("the game has ended: call reset() to start another")
            agent = self.agent_selection
            if not (self.terminations[agent] or self.truncations[agent]):
                self._act(agent, action)
            elif action is None:
                self._was_dead_step(action)
            else:
                cause = "the game has ended, so the only action is None"
                raise ValueError(f"{agent} played action {brief(action)}: {cause}")

    def _act(self, agent: str, action: Any) -> None:
        batch, seat = self.env._batch, self.agents.index(agent)
        game = batch.get_game()
        number = checked_action(agent, action, game.num_actions)
        if game.settings.illegal_actions == "raise":  # now, and not at the last seat's turn
            actions = batch.action_mask.argmax(axis=2)
            actions[0, seat] = number
            batch.check(actions)
        self._actions[agent] = number
        if seat + 1 < len(self.agents):
            if seat == 0:
                self._clear_rewards()
            self._cumulative_rewards[agent] = 0
            self.agent_selection = self.agents[seat + 1]
            return
        results = self.env.step(self._actions)
        self._observations, self.rewards, self.terminations, self.truncations, self.infos = results
        self._cumulative_rewards = dict(self.rewards)
        self.agent_selection = self.agents[0]
        self._deads_step_first()

    def observe(self, agent: str) -> Any:
        self.env._batch.require_reset()
        seen = self._observations[agent]
        return {k: v.copy() for k, v in seen.items()} if isinstance(seen, dict) else seen.copy()

    def snapshot(self) -> dict[str, Any]:
        """The position before this cycle's actions."""
        return self.env.snapshot()
