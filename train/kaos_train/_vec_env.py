"""The Stable-Baselines3 (SB3) `VecEnv`.

A learner is a seat that the user's model plays. Each learner in each game is one environment.
"""

# ruff: noqa: E402
import os
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from numpy.typing import NDArray

from kaos_agents._core import require_libraries

require_libraries("a VecEnv", ("torch", "stable-baselines3"))

from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from kaos_env._base import check_function, check_seed, integer_array, short_repr, whole_number
from kaos_env._core import (
    MAX_SEATS,
    RENDER_METADATA,
    Flags,
    Game,
    InnerBatch,
    make_game,
    reset_options,
)
from kaos_env._envs import SubEnv, make_renderers, set_attribute
from kaos_env._jit import kernel_threads, locked
from kaos_env._play import Observations, Opponents, RewardFunction, Table
from kaos_env.stored import picklable

FinalInfos: TypeAlias = dict[int, dict[str, Any]]
"""The last infos of the episodes that ended in one step, by the environment's index."""
_ONGOING_INFO: dict[str, Any] = {"TimeLimit.truncated": False}


def make_vec_env(
    game: str,
    num_games: int,
    opponents: Opponents = None,
    learner_seats: int = 1,
    seed: int | None = None,
    *,
    reward: RewardFunction | None = None,
    **settings: Any,
) -> "TableVecEnv":
    """Create a Stable-Baselines3 `VecEnv` in which learners play against opponents.

    A learner is a seat that your model plays. Each learner is one environment, so `num_envs` is
    `num_games * learner_seats`. After each step, a game continues until one of its learners has a
    decision to make. `step` returns each learner's total reward over that period.

    Args:
        game: The game's name: `kaos`, `super_kaos` or `spin_race`.
        num_games: The number of games that are played at once.
        opponents: The policies that play the other seats. A single policy, or its name, plays all
            of them. A list has a policy or name for each of those seats, clockwise from the first
            learner. With a `Pool`, a policy is sampled for each seat in each game. None means
            random play.
        learner_seats: The number of learners in each game, from 1 to the number of players. Their
            seats are sampled again for each episode.
        seed: The seed for the first reset. None means a fresh seed.
        reward: A function `reward(step)` that returns an array `[games, seats]` to replace the
            game's rewards, as in `train`. None keeps the game's rewards.
        **settings: The game's settings. `num_players` may also be a list: with `[4, 6]`, half of
            the games have 4 players and half have 6. `threads` sets the number of threads that step
            the games and run the built-in opponents (default 1).

    Returns:
        A `VecEnv` that also has `action_masks()`, `state()` and `state_space`.

    Raises:
        ValueError: If a setting or another argument is invalid.
    """
    counts, threads = settings.pop("num_players", None), settings.pop("threads", 1)
    counts = list(counts) if isinstance(counts, list | tuple | range) else [counts]
    if not counts or not all(np.isscalar(count) or count is None for count in counts):
        raise ValueError(
            f"num_players must be an integer or a non-empty list of integers; got {counts}"
        )
    variants = [
        make_game(game, settings | ({} if n is None else {"num_players": n})) for n in counts
    ]
    table = Table(split_into_batches(variants, num_games, threads), opponents, learner_seats)
    table.reward_function = check_function("reward", reward, "step")
    return TableVecEnv(table, seed)


def all_infos(final_infos: FinalInfos, dones: Flags) -> list[dict[str, Any]]:
    """Return SB3's list of infos, which also has one for each episode that goes on."""
    infos = list(map(dict.copy, [_ONGOING_INFO] * len(dones)))
    for env, info in final_infos.items():
        infos[env] = info
    return infos


def split_into_batches(
    variants: Sequence[Game], num_games: int, threads: int = 1
) -> list[InnerBatch]:
    """Create batches that divide `num_games` games equally between the variants.

    A variant is a `Game` with a particular player count and settings. Identical variants share one
    batch.
    """
    per_variant, remainder = divmod(whole_number("num_games", num_games, 1, 10**9), len(variants))
    sizes: Counter[Game] = Counter()
    for index, variant in enumerate(variants):
        sizes[variant] += per_variant + (index < remainder)
    return [InnerBatch(game, n, threads=threads, autoreset=False) for game, n in sizes.items() if n]


@picklable
class TableVecEnv(VecEnv):
    """The Stable-Baselines3 `VecEnv` that `make_vec_env` returns.

    Environment `i` is learner `i % learner_seats` of game `i // learner_seats`. A game that ends is
    reset in the same step. The last info of an episode has the keys `winner`, `progress`,
    `illegal_actions`, `seat`, `is_success`, `terminal_observation`, `terminal_state` and
    `TimeLimit.truncated`. Other infos have only `TimeLimit.truncated`.
    """

    on_step: Callable[[NDArray[np.float64], FinalInfos], None] | None = None
    """A callback for each step's rewards and final infos. It runs before any game is reset."""

    def __init__(self, table: Table, seed: int | None = None) -> None:
        """Create the environment. Users call `make_vec_env` instead.

        Args:
            table: The `Table` that runs the games and plays the opponents' seats.
            seed: The seed for the first reset. None means a fresh seed.
        """
        self.table = table
        self._process: int | None = os.getpid()
        """The ID of the process that created or last reset this object, or None in a copy."""
        game = table.game
        self._renderers = make_renderers(table)
        self._actions: Any = None
        super().__init__(  # `table.rows` has one entry for each learner in each game
            table.rows.size, game.layout.space(), gymnasium.spaces.Discrete(game.num_actions)
        )
        self.metadata = dict(RENDER_METADATA)
        if seed is not None:
            self.seed(seed)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _process=None)
        if "_renderers" not in state:  # pickle format 1 stores a renderer for game 0 only
            self._renderers = make_renderers(self.table)

    @property
    def _lock(self) -> threading.RLock:
        return self.table.batches[0].lock

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Set the seed for the next reset.

        Args:
            seed: A non-negative integer, or None for a random seed.

        Returns:
            SB3's list `[seed, seed + 1, ...]`. Only its first entry is used, and it seeds all the
            games.
        """
        return super().seed(check_seed(seed))

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """Set the options for the next reset.

        Args:
            options: One dict for all the environments, or a list with a dict for each. `seat` fixes
                a learner's seat, and `position` gives the position to start from. None clears the
                options.

        Raises:
            ValueError: If the list has the wrong length, or the options of one game's learners
                conflict. Their seats must be all different or all unset, and they cannot start from
                different positions.
        """
        options_by_env = options if isinstance(options, list | tuple) else [options] * self.num_envs
        if len(options_by_env) != self.num_envs:
            raise ValueError(
                f"options must be one dict, or a list with one for each of the {self.num_envs} "
                f"environments; got a list of {len(options_by_env)}"
            )
        _options_by_game(options_by_env, self.table.learner_seats)
        super().set_options([dict(env_options or {}) for env_options in options_by_env])

    @locked
    def reset(self) -> Observations:
        seats, positions = _options_by_game(self._options, self.table.learner_seats)
        seed: Any = self._seeds[0]
        if seed is None and self._process != os.getpid():  # a copy or fork gets a fresh seed
            seed = np.random.SeedSequence().entropy
        self.table.reset(seed, seats=seats, positions=positions)
        self._process = os.getpid()
        self._reset_seeds()
        self._reset_options()
        self._fill_reset_infos(np.arange(self.table.num_games))
        return self.table.observation()

    @locked
    def step(self, actions: NDArray[Any]) -> VecEnvStepReturn:
        return super().step(actions)

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = integer_array("actions", actions, (self.num_envs,)).copy()

    @locked
    def step_wait(self) -> VecEnvStepReturn:
        with kernel_threads(self.table.batches[0].threads):
            rewards, dones, final_infos = self.play(self._actions)
            return self.table.observation(), rewards, dones, all_infos(final_infos, dones)

    @locked
    def play(
        self, actions: NDArray[Any], all_ends: bool = True
    ) -> tuple[NDArray[np.float32], Flags, FinalInfos]:
        """Do the work of `step`, without copying the observations.

        Args:
            actions: An action for each environment.
            all_ends: If False, only truncated games get a final info, and `reset_infos` is not
                updated.

        Returns:
            The rewards, the flags `dones`, and the last info of each episode that ended, by the
            environment's index.
        """
        table = self.table
        rewards = table.step(actions.reshape(table.rows.shape))
        ended = table.ended
        games = np.flatnonzero(ended if all_ends else table.truncated)
        final_infos = self._final_infos(games) if len(games) else {}
        if self.on_step:
            self.on_step(rewards, final_infos)
        if ended.any():
            table.reset(where=ended)
            if all_ends:
                self._fill_reset_infos(games)
        return rewards.ravel().astype(np.float32), ended.repeat(table.learner_seats), final_infos

    def _final_infos(self, games: NDArray[np.intp]) -> FinalInfos:
        """Return the end-of-episode info of each learner in `games`."""
        table = self.table
        final_infos = table.last_infos(games)
        final_infos["is_success"] = final_infos["winner"] == final_infos["seat"]
        columns = {key: values.tolist() for key, values in final_infos.items()}
        columns["terminal_observation"] = table.observation(games)
        columns["terminal_state"] = table.state(games)
        rows = zip(self._env_indices(games), *columns.values(), strict=True)
        return {env: dict(zip(columns, values, strict=True)) for env, *values in rows}

    def _env_indices(self, games: NDArray[np.intp]) -> list[int]:
        """Return the environment indices of all the learners in `games`."""
        learners = range(self.table.learner_seats)
        return [game * len(learners) + learner for game in games.tolist() for learner in learners]

    def _fill_reset_infos(self, games: NDArray[np.intp]) -> None:
        for env, mask in zip(self._env_indices(games), self.table.action_mask(games), strict=True):
            # Copy the mask, because a view would keep the whole array in memory.
            self.reset_infos[env] = {"action_mask": mask.copy()}

    @locked
    def action_masks(self) -> Flags:
        """Return the action mask of each environment, as `MaskablePPO` needs it.

        Returns:
            A boolean array `[num_envs, actions]` that is True for each legal action.
        """
        self.table.batches[0].require_reset()
        return self.table.action_mask().view(np.bool_)

    @property
    def state_space(self) -> gymnasium.spaces.Box:
        """The `Box` space of one environment's global state, which is one row of `state()`."""
        return self.table.game.seat_state_layout.space()

    @locked
    def state(self) -> Observations:
        """Return the global state of each environment, for a centralised critic.

        The state includes hidden cards, and is arranged relative to the learner's seat. Its size
        does not depend on the number of players or on other settings. The race hides nothing, so
        its state equals the observation.

        Returns:
            A float32 array `[num_envs, state_size]`.
        """
        self.table.batches[0].require_reset()
        return self.table.state()

    def get_images(self) -> Sequence[NDArray[Any] | None]:
        if self.render_mode == "rgb_array":
            return self.env_method("render")
        warnings.warn(
            f"get_images needs render_mode 'rgb_array'; got {self.render_mode!r}", stacklevel=2
        )
        return [None] * self.num_envs

    @locked
    def render(self, mode: str | None = None) -> Any:
        """Render the games according to `render_mode`.

        Args:
            mode: SB3's `mode` argument. None means `render_mode`.

        Returns:
            One image with a tile for each environment in `rgb_array` mode, or the text of the first
            game in `ansi` mode. The `human` mode shows the first game in a window and returns None.
        """
        if self.render_mode in ("ansi", "human") and mode in (None, self.render_mode):
            return self.table.batches[0].render_with(self._renderers[0])
        return super().render(mode)

    @locked
    def close(self) -> None:
        for renderer in self._renderers:
            renderer.close()

    @locked
    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Read an attribute of each selected environment.

        Args:
            attr_name: The attribute's name, such as `seat` or `max_cycles`. If the individual
                environments lack the attribute, it is read from this `VecEnv` instead.
            indices: An environment's index, or several indices. None selects all environments.

        Returns:
            A list with the value for each selected environment.
        """
        envs = self._sub_envs(indices)
        if not hasattr(SubEnv, attr_name) and hasattr(self, attr_name):
            return [getattr(self, attr_name) for _ in envs]
        return [getattr(env, attr_name) for env in envs]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set an attribute of all the environments.

        Args:
            attr_name: The attribute's name. Only `max_cycles` can be set.
            value: The new value.
            indices: None, or the indices of all the environments.

        Raises:
            ValueError: If `attr_name` is not `max_cycles`, the value is invalid, or `indices`
                leaves out an environment.
        """
        set_attribute(self.table, attr_name, [value for _ in set(self._indices(indices))])

    @locked
    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "action_masks":  # a fast path, because MaskablePPO calls it every step
            masks = self.action_masks()
            return list(masks if indices is None else masks[self._indices(indices)])
        return [getattr(env, method_name)(*args, **kwargs) for env in self._sub_envs(indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._indices(indices)]

    def _indices(self, indices: VecEnvIndices) -> list[int]:
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]

    def _sub_envs(self, indices: VecEnvIndices) -> list[SubEnv]:
        return [SubEnv(self.table, self._renderers, i, None) for i in self._indices(indices)]


def _options_by_game(options: Sequence[object], learner_seats: int) -> tuple[Any, Any]:
    """Convert each environment's options into the `seats` and `positions` of `Table.reset`."""
    parsed = [reset_options(env_options, "seat", "position") for env_options in options]
    seats_by_game, positions_by_game = [], []
    for first in range(0, len(parsed), learner_seats):
        seats, positions = map(list, zip(*parsed[first : first + learner_seats], strict=True))
        same_game = f"environments {first} to {first + learner_seats - 1} play in the same game"
        taken_seats = {whole_number("seat", s, 0, MAX_SEATS - 1) for s in seats if s is not None}
        if len(taken_seats) not in (0, learner_seats):
            raise ValueError(
                f"{same_game}, so their seats must be all different or all None; "
                f"got {short_repr(seats)}"
            )
        positions = [position for position in positions if position is not None]
        if not all(data_equivalence(p, positions[0], exact=True) for p in positions[1:]):
            raise ValueError(f"{same_game}, so they cannot start from different positions")
        seats_by_game.append(seats if taken_seats else None)
        positions_by_game.append(positions[0] if positions else None)
    return _none_if_all_none(seats_by_game), _none_if_all_none(positions_by_game)


def _none_if_all_none(values: list[Any]) -> list[Any] | None:
    return values if any(value is not None for value in values) else None
