"""The Gymnasium vector interface: the agent plays one seat in each game of a batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from kaos_env._base import Seed, checks, unknown_name_message
from kaos_env._core import MAX_CYCLES, RENDER_METADATA, Flags, InnerBatch, Renderer, reset_options
from kaos_env._jit import locked
from kaos_env._play import Masks, Observations, Opponents, Table
from kaos_env.stored import picklable

from .base import EnvBase, Options, game_from_keywords
from .sub_env import SubEnv, make_renderers, set_attribute

Infos = dict[str, Any]


@picklable
class SeatVectorEnv(EnvBase, VectorEnv[Observations, ArrayLike, NDArray[Any]]):
    """A Gymnasium vector environment in which the agent plays one seat in each of many games.

    Create it with `gymnasium.make_vec`. Each sub-environment behaves like the single Gymnasium
    environment, but all the games run in one batch. The infos have the same layout as in
    Gymnasium's `SyncVectorEnv`.

    `gymnasium.make_vec` accepts the game's settings, such as `num_players`, and these keyword
    arguments:

    - `num_envs` is the number of games that are played at once.
    - `opponents` chooses who plays the other seats, as in `SeatEnv`.
    - `autoreset_mode` is a Gymnasium `AutoresetMode`, or its string value. The modes are
      `NEXT_STEP` (the default), `SAME_STEP` and `DISABLED`, and behave as in `SyncVectorEnv`.
    - `threads` is the number of threads that step the games. It affects the speed, but never the
      results.
    - `max_episode_steps` is the number of calls of `step` after which an episode is truncated, as
      with Gymnasium's `TimeLimit` wrapper. With None or -1, the only limit is the game's setting
      `max_cycles`.

    The standard members of a Gymnasium vector environment are public too, such as `action_space`,
    `single_action_space`, `single_observation_space` and `close()`.
    """

    _table: Table
    _max_episode_steps: int | None = None
    _renderers: Sequence[Renderer] = ()  # Gymnasium 1.1 calls close() even if __init__ failed

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        opponents: Opponents = None,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        """Create an environment of the named game. See the class for the other arguments."""
        self.autoreset_mode = _checked_autoreset_mode(autoreset_mode)
        game_def = game_from_keywords(game, settings)
        self._batch = InnerBatch(game_def, num_envs, threads=threads, autoreset=False)
        self._table = Table([self._batch], opponents)
        self.num_envs = self._batch.num_games
        self._finished = np.zeros(self.num_envs, np.bool_)
        if max_episode_steps not in (None, -1):  # -1 is Gymnasium's "no limit"
            limit = checks.whole_number("max_episode_steps", max_episode_steps, 1, MAX_CYCLES)
            self._max_episode_steps = limit
            self._episode_steps = np.zeros(self.num_envs, np.int64)
        self.metadata = {**RENDER_METADATA, "autoreset_mode": self.autoreset_mode}
        self.render_mode = game_def.settings.render_mode
        self._renderers = make_renderers(self._table)
        self.single_observation_space = game_def.layout.space()
        self.single_action_space = spaces.Discrete(game_def.num_actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def seats(self) -> NDArray[np.intp]:
        """The seat that the agent plays in each game, as an integer array `[num_envs]`."""
        return self._table.seats[:, 0]

    @locked
    def reset(self, *, seed: Seed = None, options: Options = None) -> tuple[Observations, Infos]:
        """Start new episodes in all the games, or in the games that `reset_mask` selects.

        Args:
            seed: One integer that seeds all the games, or a list with a seed or None for every
                game. None continues the random streams, but the first reset of a new or copied
                environment gets a fresh seed.
            options: A dict. `reset_mask` is a boolean array `[num_envs]` that selects the games to
                reset. `seat` fixes the agent's seat, and `position` gives the position to start
                from. `seat` and `position` apply only to the episodes that this call starts. Both
                options take one value, or a list with a value for each game that is reset.

        Returns:
            The float32 observations `[num_envs, features]` and the infos of all the games.

        Raises:
            ValueError: If the seed or an option is invalid.
        """
        where, seats, positions = reset_options(options, "reset_mask", "seat", "position")
        if where is None:
            where = np.ones(self.num_envs, np.bool_)
        where = checks.boolean_array("reset_mask", where, (self.num_envs,))
        count = int(where.sum())
        if seats is not None:
            seats = [seats] * count if np.isscalar(seats) else seats
            seats = checks.integer_array("seat", seats, (count,))[:, None]
        if isinstance(positions, Mapping):
            positions = [positions] * count
        self._reset(seed, where=where, seats=seats, positions=positions)
        self._finished[where] = False
        if self._max_episode_steps:
            self._episode_steps[where] = 0
        return self._table.observation(), self._infos()

    @locked
    def step(
        self, actions: ArrayLike
    ) -> tuple[Observations, NDArray[np.float64], Flags, Flags, Infos]:
        """Play an action in each game, and advance each game to the agent's next decision.

        Args:
            actions: Integers of shape `[num_envs]`.

        Returns:
            The observations `[num_envs, features]`, the rewards, terminations and truncations (each
            `[num_envs]`), and the infos.

        Raises:
            ValueError: If the actions have the wrong shape or type, or one is out of range. With
                `illegal_actions="raise"`, also if one is illegal. The games are left unchanged.
            RuntimeError: If `reset` has not been called, or a game has ended while autoreset is
                disabled.
        """
        table, restarting = self._table, self._finished
        if self.autoreset_mode == AutoresetMode.DISABLED and restarting.any():
            raise RuntimeError(
                f"game {restarting.argmax()} has ended and autoreset is disabled: "
                "call reset(options={'reset_mask': terminations | truncations})"
            )
        action_array = checks.integer_array("actions", actions, (self.num_envs,))
        self._before_step()
        rewards = table.step(action_array[:, None], ~restarting)[:, 0]
        terminations, truncations = table.terminated & ~restarting, table.truncated & ~restarting
        if self._max_episode_steps:
            self._episode_steps += ~restarting
            truncations |= self._episode_steps >= self._max_episode_steps
            self._episode_steps[terminations | truncations] = 0
        ended = terminations | truncations
        final_infos: Infos = {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and ended.any():
            restarting, final_infos = ended, self._final_infos(ended)
        if restarting.any():
            table.reset(where=restarting)
        self._finished = ended & ~restarting
        return table.observation(), rewards, terminations, truncations, final_infos | self._infos()

    def _final_infos(self, ended: Flags) -> Infos:
        """Return the `final_obs` and `final_info` entries for the episodes that have ended."""
        observations = np.full(self.num_envs, None, object)
        # Copy each observation, because a view would keep the whole array in memory.
        copies = map(np.array, self._table.observation(ended))
        observations[ended] = np.fromiter(copies, object)
        info_arrays = self._info_arrays()
        for values in info_arrays.values():
            values[~ended] = 0
        return _with_masks(
            {"final_obs": observations, "final_info": _with_masks(info_arrays, ended)}, ended
        )

    def _infos(self) -> Infos:
        return _with_masks(self._info_arrays(), np.ones(self.num_envs, np.bool_))

    def _info_arrays(self) -> Infos:
        infos = self._table.last_infos(np.arange(self.num_envs))
        return {"action_mask": self.action_masks(), **infos}

    @locked
    def action_masks(self) -> Masks:
        """Return the agent's action mask in each game.

        Returns:
            An int8 array `[num_envs, actions]` with 1 for each legal action.
        """
        self._batch.require_reset()
        return self._table.action_mask()

    @property
    def state_space(self) -> spaces.Box:
        """The `Box` space of one environment's global state, which is one row of `state()`."""
        return self._table.game.seat_state_layout.space()

    @locked
    def state(self) -> Observations:
        """Return the global state of each game, for a centralised critic.

        The state includes hidden cards, and is arranged relative to the agent's seat. Its size does
        not depend on the number of players or on other settings. The race hides nothing, so its
        state equals the observation.

        Returns:
            A float32 array `[num_envs, state_size]`.
        """
        self._batch.require_reset()
        return self._table.state()

    def snapshot(self, index: int = 0) -> dict[str, Any]:
        """Return the current position of one game.

        Args:
            index: The game's index, from 0 to `num_envs - 1`.

        Returns:
            A JSON-serialisable dict, which you can pass to `reset` as the option `position`. It
            contains no random state.
        """
        return self._batch.snapshot(index)

    @locked
    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method, or read an attribute, of each sub-environment.

        Args:
            name: One of `action_masks`, `action_space`, `get_wrapper_attr`, `max_cycles`,
                `metadata`, `observation_space`, `render`, `render_mode`, `seat`, `snapshot`, `spec`
                and `state`.
            *args: Positional arguments for the method.
            **kwargs: Keyword arguments for the method.

        Returns:
            A tuple with the result for each sub-environment.

        Raises:
            AttributeError: If `name` is not in the list above.
        """
        envs = (SubEnv(self._table, self._renderers, i, self.spec) for i in range(self.num_envs))
        members = (getattr(env, name) for env in envs)
        return tuple(member(*args, **kwargs) if callable(member) else member for member in members)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Read an attribute of each sub-environment. This is the same as `call(name)`.

        Args:
            name: One of the names that `call` accepts.

        Returns:
            A tuple with the value for each sub-environment.
        """
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of all the sub-environments.

        Args:
            name: The attribute's name. Only `max_cycles` can be set.
            values: One value, or a list of `num_envs` values. The values must be equal, because all
                the games share the setting.

        Raises:
            ValueError: If `name` is not `max_cycles`, or the values are invalid or differ.
        """
        values_by_env = values if isinstance(values, list | tuple) else [values] * self.num_envs
        set_attribute(self._table, name, values_by_env)

    @locked
    def render(self) -> tuple[Any, ...]:
        """Render the games according to `render_mode`.

        Returns:
            A tuple with a frame for each game. In `human` mode, every frame is None, and a window
            shows game 0.
        """
        frames = tuple(self._batch.render_with(renderer) for renderer in self._renderers)
        return frames + (None,) * (self.num_envs - len(frames))

    def close_extras(self, **_: Any) -> None:
        for renderer in self._renderers:
            renderer.close()


def _with_masks(infos: Infos, where: Flags) -> Infos:
    """For each info `key`, add Gymnasium's mask `_key`, which marks the games with a value."""
    return infos | {f"_{key}": where.copy() for key in infos}


def _checked_autoreset_mode(mode: object) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        names = [member.value for member in AutoresetMode]
        raise ValueError(unknown_name_message("autoreset_mode", mode, names)) from None
