"""The PettingZoo AEC interface. Agents act one by one, and the game steps after the last agent."""

import threading
from typing import Any

from pettingzoo import AECEnv

from kaos_env._base import short_repr
from kaos_env._jit import locked
from kaos_env.stored import picklable

from .base import Options, checked_action
from .parallel import ParallelGame

_SET_BY_RESET = "agents", "agent_selection", "rewards", "terminations", "truncations", "infos"


def _delegate(name: str) -> Any:
    """Return a property that forwards reads and writes of `name` to the parallel environment."""
    return property(
        lambda self: getattr(self.env, name), lambda self, value: setattr(self.env, name, value)
    )


# PettingZoo's `parallel_to_aec` is not used, because its `unwrapped` is the parallel environment.
# Wrappers such as `TerminateIllegalWrapper` expect `unwrapped` to be an AEC environment.
@picklable
class AECGame(AECEnv):  # type: ignore[misc]
    """A PettingZoo AEC environment of one game, in which the agents act one at a time.

    Create it with a game module's `env()`, such as `kaos_env.kaos_v0.env()`. The environment
    collects an action from every agent, in seat order, and then plays all the actions together. An
    agent that has nothing to decide must play action 0, which means "wait". Observations, rewards
    and infos are the same as in the parallel environment.

    The standard PettingZoo members are public too, such as `agents`, `agent_iter()`, `last()`,
    `observation_space(agent)`, `action_space(agent)` and `max_num_agents`. The members `render()`,
    `render_mode`, `max_cycles`, `np_random` and `np_random_seed` work as in `ParallelGame`.

    Attributes:
        possible_agents: The agents' names in seat order: `player_0`, `player_1` and so on.
        state_space: The `Box` space of the array that `state()` returns.
    """

    observation_spaces = _delegate("observation_spaces")
    action_spaces = _delegate("action_spaces")
    max_cycles = _delegate("max_cycles")
    """The number of cycles after which a game is truncated.

    In one cycle, every agent acts once. Assign an integer to change the limit.
    """
    render_mode = _delegate("render_mode")
    """The render mode, which you can set to `"ansi"`, `"rgb_array"`, `"human"` or None."""
    np_random = _delegate("np_random")
    """The environment's NumPy generator, which is created from `np_random_seed`.

    Sampling from this generator does not change the game, which has its own random stream. If you
    assign another generator, the game is reseeded from it.
    """
    np_random_seed = _delegate("np_random_seed")
    """The latest seed, whether given or generated. It is -1 after you assign to `np_random`."""
    observation_space = _delegate("observation_space")
    action_space = _delegate("action_space")
    state = _delegate("state")
    """The method `state()`, which returns the global state for a centralised critic.

    The state is a float32 vector in `state_space`, scaled to the range 0 to 1. It includes hidden
    cards. Its length depends on the game and the number of players.
    """
    render = _delegate("render")
    """The method `render()`, which renders the game according to `render_mode`."""
    close = _delegate("close")
    """The method `close()`, which closes the render window if one is open."""

    def __init__(self, game: str, /, **settings: Any) -> None:
        """Create the environment.

        Args:
            game: The game's name: `kaos`, `super_kaos` or `spin_race`.
            **settings: The game's settings, such as `num_players`.
        """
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
            seed: A non-negative integer that seeds the game's random stream. None continues the
                stream, but the first reset of a new or copied environment gets a fresh seed.
            options: A dict. Its key `position` gives the position to start from: the result of
                `snapshot()`, or a dict with some of its keys. Other options are ignored.

        Raises:
            ValueError: If the seed or the position is invalid.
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
        """Record the action of the selected agent, and step the game after the last agent.

        Args:
            action: An integer in the agent's action space, or None once the game has ended.

        Raises:
            ValueError: If the action is not an integer in range, or is not None after the game has
                ended. With `illegal_actions="raise"`, also if the action is illegal.
            RuntimeError: If `reset` has not been called, or no agents are left.
        """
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
                raise ValueError(f"{agent} played action {short_repr(action)}: {cause}")

    def _act(self, agent: str, action: Any) -> None:
        batch, seat = self.env._batch, self.agents.index(agent)
        game = batch.get_game()
        action_index = checked_action(agent, action, game.num_actions)
        if game.settings.illegal_actions == "raise":
            # Check the action now, so that the error is raised on this agent's turn. For the check,
            # every other seat gets its first legal action.
            actions = batch.action_mask.argmax(axis=2)
            actions[0, seat] = action_index
            batch.check(actions)
        self._actions[agent] = action_index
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
        """Return a copy of an agent's current observation.

        Args:
            agent: The agent's name, such as `player_0`.

        Returns:
            A dict with the float32 vector `observation` and the int8 vector `action_mask`. With
            `flat_observation=True`, only the observation vector.
        """
        self.env._batch.require_reset()
        obs = self._observations[agent]
        return {k: v.copy() for k, v in obs.items()} if isinstance(obs, dict) else obs.copy()

    def snapshot(self) -> dict[str, Any]:
        """Return the current position.

        It does not include actions that have been collected but not played yet.

        Returns:
            A JSON-serialisable dict, which you can pass to `reset` as the option `position`. It
            contains no random state.
        """
        return self.env.snapshot()
