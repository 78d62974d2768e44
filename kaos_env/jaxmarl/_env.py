"""The JaxMARL environment and its state."""

import functools
import pickle
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array, ShapeDtypeStruct
from jaxmarl.environments import multi_agent_env, spaces

from kaos_env._base import short_repr
from kaos_env._core import NOBODY, Game, InnerBatch, Renderer, make_game
from kaos_env._play import Opponents
from kaos_env._pure import PureGames, PureTable

from ._callback import call_on_cpu, without_jax

ByAgent = dict[str, Array]
Transition = tuple[ByAgent, "State", ByAgent, ByAgent, dict[str, Array]]


def make(game: str, *, opponents: Opponents = None, threads: int = 1, **settings: Any) -> "Env":
    """Create a JaxMARL environment.

    Args:
        game: `"kaos"`, `"super_kaos"` or `"spin_race"`, or a version such as `"super_kaos_v1"`. A
            bare name means version 0.
        opponents: With None, every seat is an agent. Otherwise there is one agent, whose seat is
            sampled for each game, and the opponents play the other seats. Give a policy or its name
            (such as `"random"`), a list of `num_players - 1` of them, or a `Pool`. Later changes to
            the pool have no effect.
        threads: The number of threads that run the games and the opponents. It affects only the
            speed, never the results.
        **settings: The game's settings, such as `num_players` or `max_cycles`.

    Returns:
        The environment.

    Raises:
        ValueError: If the game is unknown, or an argument or setting is invalid.
    """
    return Env(make_game(game, settings), opponents, threads)


@struct.dataclass
class State(multi_agent_env.State):
    """The state of one game, as a pytree.

    Pass a state on unchanged. You can stack, index and select whole states, but not edit one.

    Attributes:
        done: Whether the game has ended.
        step: The number of steps that the game has taken.
    """

    action_mask: ByAgent
    data: Array
    """The engine's record of the game and the opponents' memory, as bytes with a checksum."""
    restarted: Array
    """Whether the last step ended a game and started this one."""
    final_data: Array
    """If `restarted` is True, the `data` of the game that ended."""


class Env(multi_agent_env.MultiAgentEnv):
    """A JaxMARL `MultiAgentEnv`, as returned by `make`.

    The methods are pure functions for one game, and work under `jit`, `vmap` and `scan`. A game's
    results depend only on its own key, state and actions.

    An observation is a dict with a float32 vector for each agent. Its entry `world_state`, of shape
    `(num_agents, world_state_size())`, is the global state as seen from each agent's seat.

    Each entry of `info` has the shape `(num_agents,)`, and describes the game before any autoreset.
    The keys are `terminated`, `truncated`, `winner` (a seat, or -1), `seat`, `progress` and
    `illegal_actions`.

    A wrong type or shape raises `ValueError` when a method is traced. An action that is out of
    range or a damaged state is found when the game runs. JAX then raises `JaxRuntimeError` or
    `ValueError`, whose last line gives the cause. Messages and pictures call seat i `player_i`.

    To change the environment, wrap it. It cannot be subclassed, because `step` is a single call of
    the engine, and would ignore another `step_env` or `reset`.

    Attributes:
        agents: The agents' names. Without opponents, `agent_i` plays seat i.
        num_agents: The number of agents.
        game: The versioned name of the game, such as `"super_kaos_v0"`.
        settings: All the game's settings, including defaults.
    """

    def __init__(self, game: Game, opponents: Opponents, threads: int) -> None:
        self._games = games = (
            PureGames(game, threads) if opponents is None else PureTable(game, opponents, threads)
        )
        super().__init__(games.num_agents)
        self.game, self.settings = game.name, game.dump_settings()
        self._renderer = Renderer(game.settings)
        box = game.layout.space()
        for agent in self.agents:
            self.observation_spaces[agent] = spaces.Box(box.low, box.high, box.shape)
            self.action_spaces[agent] = spaces.Discrete(game.num_actions)
        state = ShapeDtypeStruct((games.state_type.itemsize,), np.uint8)
        self._shapes: dict[str, Any] = {
            "state": state,
            "final_state": state,
            "restarted": ShapeDtypeStruct((), np.bool_),
            "observation": [ShapeDtypeStruct(box.shape, np.float32)] * self.num_agents,
            "action_mask": [ShapeDtypeStruct((game.num_actions,), np.bool_)] * self.num_agents,
            "reward": ShapeDtypeStruct((self.num_agents,), np.float32),
            "world_state": ShapeDtypeStruct((self.num_agents, self.world_state_size()), np.float32),
        }

    def __init_subclass__(cls) -> None:
        raise TypeError("kaos_env.jaxmarl.Env cannot be subclassed; use a JaxMARLWrapper instead")

    def __reduce__(self) -> tuple[Any, ...]:
        games = self._games
        options: Any = {"opponents": games.opponents, "threads": games.threads}
        return functools.partial(make, **options, **games.game.explicit_settings()), (self.game,)

    @property
    def name(self) -> str:
        """The versioned name of the game."""
        return self.game

    @property
    def agent_classes(self) -> dict[str, list[str]]:
        """The agents by role. All have the same role, so they can share a policy."""
        return {"players": list(self.agents)}

    def world_state_size(self) -> int:
        """Return the size of one agent's row of `world_state`."""
        return self._games.game.seat_state_layout.size

    def reset(  # type: ignore[override]
        self, key: Array, position: Mapping[str, Any] | None = None
    ) -> tuple[ByAgent, State]:
        """Start a game. With opponents, advance it to the agent's first decision.

        Args:
            key: A JAX random key.
            position: The position to start from: the result of `snapshot`, or a dict with some of
                its keys. It must consist of Python or NumPy values, not traced arrays. Each new
                position is compiled, so for many positions, keep their states instead.

        Returns:
            The observation and the state.
        """
        if position is not None:  # try it now, so that an invalid position raises `ValueError`
            InnerBatch(self._games.game, 1).reset(0, positions=[position])
        # The position is a static argument, so it must be hashable. Pickling also copies it.
        return self._reset(key, pickle.dumps(position))  # type: ignore[no-any-return]

    @functools.partial(jax.jit, static_argnums=(0, 2))
    def _reset(self, key: Array, pickled_position: bytes) -> tuple[ByAgent, State]:
        position = pickle.loads(pickled_position)
        reset = functools.partial(self._games.reset, position=position)
        out = self._call(reset, ("state", "observation", "action_mask"), _key_data(key))
        no_final = {"restarted": jnp.zeros((), bool), "final_state": jnp.zeros_like(out["state"])}
        return self._observation_and_state(out | no_final)

    @functools.partial(jax.jit, static_argnums=0)
    def step(
        self, key: Array, state: State, actions: ByAgent, reset_state: "State | None" = None
    ) -> Transition:
        """Play one action for each agent. If the game ends, start a new one in the same step.

        With opponents, the game continues until the agent's next decision, and the reward is the
        total over that period.

        Args:
            key: A JAX random key, for the rules, the opponents and any new game.
            state: The state to continue from.
            actions: An integer for each agent. An agent that can only wait plays 0.
            reset_state: The state to continue with if the game ends. None deals a new game.

        Returns:
            The observation, the state, the rewards, the done flags and `info`. The done flags
            include the key `__all__`, and are True after termination and after truncation.
        """
        transition = self._step(key, state, actions, autoreset=reset_state is None)
        observation, state = transition[:2]
        if reset_state is not None:
            restart = replace(
                self._checked(reset_state), restarted=state.done, final_data=state.data
            )
            observation, state = jax.tree.map(
                functools.partial(jnp.where, state.done),
                (self.get_obs(restart), restart),
                (observation, state),
            )
        return observation, state, *transition[2:]

    @functools.partial(jax.jit, static_argnums=0)
    def step_env(self, key: Array, state: State, actions: ByAgent) -> Transition:
        """Do what `step` does, but never start a new game.

        A game that has ended stays as it is. Its rewards are then 0, and its done flags stay True.

        Args:
            key: A JAX random key, for the rules and the opponents.
            state: The state to continue from.
            actions: An integer for each agent.
        """
        return self._step(key, state, actions, autoreset=False)

    def _step(self, key: Array, state: State, actions: ByAgent, autoreset: bool) -> Transition:
        out = self._call(
            functools.partial(self._games.step, autoreset=autoreset),
            ("restarted", "observation", "action_mask", "reward"),
            _key_data(key),
            self._stacked(actions),
            state=self._checked(state).data,
            final_state=state.final_data,
        )
        observation, state = self._observation_and_state(out)
        read = functools.partial(self._read, _before_autoreset(state))
        done, winner = read("game", "over") != 0, read("game", "winner")
        seats = jnp.arange(self.num_agents) if self._games.opponents is None else read("seat")[None]
        info = {
            "terminated": winner != NOBODY,
            "truncated": done & (winner == NOBODY),
            "winner": winner,
            "seat": seats,
            "progress": read("game", "progress")[seats],
            "illegal_actions": read("game", "illegal_count")[seats],
        }
        return (
            observation,
            state,
            self._by_agent(out["reward"]),
            dict.fromkeys([*self.agents, "__all__"], done),
            {name: jnp.broadcast_to(value, self.num_agents) for name, value in info.items()},
        )

    def get_avail_actions(self, state: State) -> ByAgent:  # type: ignore[override]
        """Return each agent's action mask, a bool vector with True for each legal action.

        Args:
            state: A state. For a wrapped environment, this is the wrapper's `state.env_state`.
        """
        return dict(self._checked(state).action_mask)

    @functools.partial(jax.jit, static_argnums=0)
    def get_obs(self, state: State) -> ByAgent:
        """Return the observation that came with a state.

        Args:
            state: A state.
        """
        data = self._checked(state).data
        out = self._call(self._games.observe, ("observation", "action_mask"), data)
        return self._observation(out["observation"], data)

    def get_final_obs(self, state: State) -> ByAgent:
        """Return the observation from before the last step's autoreset, for bootstrapping.

        If the last step did not end the game, this is the same as `get_obs(state)`.

        Args:
            state: The state that `step` returned.
        """
        final_state = replace(self._checked(state), data=_before_autoreset(state))
        return self.get_obs(final_state)  # type: ignore[no-any-return]

    def snapshot(self, state: State) -> dict[str, Any]:
        """Return a game's position as a JSON-serialisable dict. Call this outside `jit`.

        Args:
            state: The state of one game.
        """
        return self._batch_of(state).snapshot()

    def render(self, state: State) -> Any:
        """Render a game as `Batch.render` does. Call this outside `jit`.

        Args:
            state: The state of one game.
        """
        return self._batch_of(state).render_with(self._renderer)

    def close(self) -> None:
        """Close the window that `render` opened, if there is one."""
        self._renderer.close()

    def _batch_of(self, state: State) -> InnerBatch:
        return self._games.batch_of(np.array(self._checked(state).data)[None])

    def _checked(self, state: Any) -> State:
        """Return `state`. Raise `ValueError` unless it has the form of one game's state."""
        if not isinstance(state, State):
            wrapped = "; pass its env_state" * hasattr(state, "env_state")
            raise ValueError(f"state is a {type(state).__name__}, not a kaos-env State{wrapped}")
        if len(shape := np.shape(state.data)) > 1:
            raise ValueError(f"state contains {shape[:-1]} games; use jax.vmap, or index the state")
        forms = {(np.shape(data), jnp.result_type(data)) for data in (state.data, state.final_data)}
        expected = self._shapes["state"].shape, np.dtype(np.uint8)
        if forms != {expected} or set(state.action_mask) != set(self.agents):
            raise ValueError("the state did not come from this environment, or has been modified")
        return state

    def _stacked(self, actions: Any) -> Array:
        """Return the actions as a vector. Raise `ValueError` unless each agent has one integer."""
        if not isinstance(actions, Mapping) or set(actions) != set(self.agents):
            given = list(actions) if isinstance(actions, Mapping) else type(actions).__name__
            raise ValueError(f"actions must be a dict with the keys {self.agents}; got {given}")
        arrays = [jnp.asarray(actions[agent]) for agent in self.agents]
        for agent, action in zip(self.agents, arrays, strict=True):
            if action.size != 1 or not jnp.issubdtype(action.dtype, jnp.integer):
                given = f"{action.dtype} of shape {action.shape}"
                raise ValueError(f"the action of {agent} must be a single integer; got {given}")
        return jnp.stack([action.reshape(()) for action in arrays])

    def _observation_and_state(self, out: Mapping[str, Any]) -> tuple[ByAgent, State]:
        data = out["state"]
        return self._observation(out["observation"], data), State(
            done=self._read(data, "game", "over") != 0,
            step=self._read(data, "game", "step_count"),
            action_mask=self._by_agent(out["action_mask"]),
            data=data,
            restarted=out["restarted"],
            final_data=out["final_state"],
        )

    def _observation(self, observations: list[Array], data: Array) -> ByAgent:
        """Add `world_state`. It has its own callback, which `jit` drops if the result is unused."""
        if self._games.game.hides_information:
            world = self._call(self._games.world_states, ("world_state",), data)["world_state"]
        else:
            world = jnp.stack(observations)
        return {**self._by_agent(observations), "world_state": world}

    def _by_agent(self, values: Any) -> ByAgent:
        return dict(zip(self.agents, values, strict=True))

    def _read(self, data: Array, *path: str) -> Array:
        """Return an integer field of a state's bytes as int32. `path` names the nested field."""
        field, start = self._games.state_type, 0
        for name in path:
            field, start = field[name], start + field.fields[name][1]  # type: ignore[index]
        size = field.base.itemsize
        items = data[start : start + field.itemsize].reshape(*field.shape, size)
        if size == 1:
            return items[..., 0].astype(jnp.int8).astype(jnp.int32)
        # Without `jax_enable_x64`, JAX has no int64, so only the low half of a counter is read.
        low = jax.lax.bitcast_convert_type(items[..., :4], jnp.int16 if size == 2 else jnp.int32)
        return low.astype(jnp.int32)

    def _call(
        self,
        method: Callable[..., None],
        outputs: tuple[str, ...],
        *inputs: Array,
        **updated: Array,
    ) -> Any:
        shapes = {name: self._shapes[name] for name in (*updated, *outputs)}
        method = method if self._games.opponents is None else without_jax(method)
        return call_on_cpu(method, shapes, inputs, list(updated.values()))


def _before_autoreset(state: State) -> Array:
    return jnp.where(state.restarted, state.final_data, state.data)


def _key_data(key: Any) -> Array:
    """Return the words of a single random key, which may be typed or raw."""
    try:
        words = jax.random.key_data(key)
    except TypeError:
        raise ValueError(f"key must come from jax.random.key; got {short_repr(key)}") from None
    if words.ndim != 1:
        raise ValueError(f"key contains {words.shape[:-1]} keys; use jax.vmap, or give one key")
    return words
