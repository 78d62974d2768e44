"""Gymnasium's vector form: one seat in each game of one batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from kaos_env._base import Seed, checks, unknown
from kaos_env._core import MAX_CYCLES, RENDER_METADATA, Flags, InnerBatch, Renderer, reset_options
from kaos_env._jit import locked
from kaos_env._play import Masks, Observations, Opponents, Table
from kaos_env.stored import picklable

from .base import EnvBase, Options, game_from_keywords
from .sub_env import SubEnv, make_renderers, set_attribute

Infos = dict[str, Any]


@picklable
class SeatVectorEnv(EnvBase, VectorEnv[Observations, ArrayLike, NDArray[Any]]):
    """Many episodes of the single-seat environment, stepped together.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        num_envs: How many games are played at once.
        opponents: A policy or its name, a list of N - 1 from the next seat on, a `Pool`, or None
            for random play.
        autoreset_mode: One of Gymnasium's three. They and the infos are as in `SyncVectorEnv`.
        threads: How many threads share a step. It changes the speed, never a result.
        max_episode_steps: Limits the caller's steps in an episode, as `TimeLimit` does.
        **settings: The game's settings, such as `num_players`.
    """

    _table: Table
    _max_episode_steps: int | None = None
    _renderers: Sequence[Renderer] = ()  # Gymnasium 1.1 closes even one that failed to be made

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
        self.autoreset_mode = _checked_mode(autoreset_mode)
        rules = game_from_keywords(game, settings)
        self._batch = InnerBatch(rules, num_envs, threads=threads, autoreset=False)
        self._table = Table([self._batch], opponents)
        self.num_envs = self._batch.num_games
        self._finished = np.zeros(self.num_envs, np.bool_)
        if max_episode_steps not in (None, -1):  # -1 is Gymnasium's "no limit"
            limit = checks.whole_number("max_episode_steps", max_episode_steps, 1, MAX_CYCLES)
            self._max_episode_steps = limit
            self._episode_steps = np.zeros(self.num_envs, np.int64)
        self.metadata = {**RENDER_METADATA, "autoreset_mode": self.autoreset_mode}
        self.render_mode = rules.settings.render_mode
        self._renderers = make_renderers(self._table)
        self.single_observation_space = rules.layout.space()
        self.single_action_space = spaces.Discrete(rules.num_actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def seats(self) -> NDArray[np.intp]:
        """The seat that the caller plays in each game."""
        return self._table.seats[:, 0]

    @locked
    def reset(self, *, seed: Seed = None, options: Options = None) -> tuple[Observations, Infos]:
        """Start episodes, and return the observations and infos of all games.

        Args:
            seed: One for all games, or a list with a seed or None for every game.
            options: `reset_mask` marks the games to reset. `seat` and `position` hold for these
                episodes alone; each is one value for all, or a list with one for each game reset.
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
        """Play an action in each game. A bad action changes nothing."""
        table, restarting = self._table, self._finished
        if self.autoreset_mode == AutoresetMode.DISABLED and restarting.any():
            raise RuntimeError(
                f"game {restarting.argmax()} has ended and autoreset is disabled: "
                "call reset(options={'reset_mask': terminations | truncations})"
            )
        given = checks.integer_array("actions", actions, (self.num_envs,))
        self._before_step()
        rewards = table.step(given[:, None], ~restarting)[:, 0]
        terminations, truncations = table.terminated & ~restarting, table.truncated & ~restarting
        if self._max_episode_steps:
            self._episode_steps += ~restarting
            truncations |= self._episode_steps >= self._max_episode_steps
            self._episode_steps[terminations | truncations] = 0
        ended = terminations | truncations
        final: Infos = {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and ended.any():
            restarting, final = ended, self._final(ended)
        if restarting.any():
            table.reset(where=restarting)
        self._finished = ended & ~restarting
        return table.observation(), rewards, terminations, truncations, final | self._infos()

    def _final(self, ended: Flags) -> Infos:
        """The last observations and infos of the episodes that are about to be restarted."""
        observations = np.full(self.num_envs, None, object)
        rows = map(np.array, self._table.observation(ended))  # a view would keep all alive
        observations[ended] = np.fromiter(rows, object)
        columns = self._columns()
        for values in columns.values():
            values[~ended] = 0
        return _masked({"final_obs": observations, "final_info": _masked(columns, ended)}, ended)

    def _infos(self) -> Infos:
        return _masked(self._columns(), np.ones(self.num_envs, np.bool_))

    def _columns(self) -> Infos:
        results = self._table.last_infos(np.arange(self.num_envs))
        return {"action_mask": self.action_masks(), **results}

    @locked
    def action_masks(self) -> Masks:
        """`[games, actions]`: 1 for each legal action."""
        self._batch.require_reset()
        return self._table.action_mask()

    @property
    def state_space(self) -> spaces.Box:
        """The space of one row of `state()`."""
        return self._table.game.seat_state_layout.space()

    @locked
    def state(self) -> Observations:
        """`[games, width]`: the whole truth from the caller's seat, for centralised critics."""
        self._batch.require_reset()
        return self._table.state()

    def snapshot(self, index: int = 0) -> dict[str, Any]:
        """One game's position, ready for JSON and for `reset`.

        Args:
            index: The game's index, below `num_envs`.
        """
        return self._batch.snapshot(index)

    @locked
    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each game's attribute `name`, which is called with `args` and `kwargs` if a method."""
        envs = (SubEnv(self._table, self._renderers, i, self.spec) for i in range(self.num_envs))
        members = (getattr(env, name) for env in envs)
        return tuple(member(*args, **kwargs) if callable(member) else member for member in members)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of all the games.

        Args:
            name: Only `max_cycles` can be set.
            values: One value, or a list that repeats it for every game.
        """
        each = values if isinstance(values, list | tuple) else [values] * self.num_envs
        set_attribute(self._table, name, each)

    @locked
    def render(self) -> tuple[Any, ...]:
        """A frame for each game. In `human` mode the window shows game 0."""
        frames = tuple(self._batch.render_with(renderer) for renderer in self._renderers)
        return frames + (None,) * (self.num_envs - len(frames))

    def close_extras(self, **_: Any) -> None:
        for renderer in self._renderers:
            renderer.close()


def _masked(infos: Infos, where: Flags) -> Infos:
    """Gymnasium's layout: beside each key, `_key` marks the games that have a value."""
    return infos | {f"_{key}": where.copy() for key in infos}


def _checked_mode(mode: object) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        names = [known.value for known in AutoresetMode]
        raise ValueError(unknown("autoreset_mode", mode, names)) from None
