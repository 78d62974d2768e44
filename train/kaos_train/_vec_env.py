"""Our SB3 VecEnv: batches of games, with one trajectory for each learner seat."""

# ruff: noqa: E402
import os
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from numpy.typing import NDArray

from kaos_agents._core import require

require("a VecEnv", ("torch", "stable-baselines3"))

from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from kaos_env._base import brief, check_seed, integer_array, whole_number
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
from kaos_env._jit import locked
from kaos_env._play import Observations, Opponents, Table
from kaos_env.stored import picklable

_RUNNING: dict[str, Any] = {"TimeLimit.truncated": False}


def make_vec_env(
    game: str,
    num_games: int,
    opponents: Opponents = None,
    learner_seats: int = 1,
    seed: int | None = None,
    **settings: Any,
) -> "TableVecEnv":
    """Make an SB3 VecEnv. Steps in which the learners can only wait are skipped.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        num_games: How many games are played at once.
        opponents: For the other seats: a policy or its name, a list, a `Pool`, or None for random.
        learner_seats: The environments in each game. Their seats are drawn anew for each game.
        seed: For the first reset.
        **settings: The game's. `num_players` may be a list of counts, which games take in turn.
    """
    counts, threads = settings.pop("num_players", None), settings.pop("threads", 1)
    counts = list(counts) if isinstance(counts, list | tuple | range) else [counts]
    if not counts or not all(np.isscalar(count) or count is None for count in counts):
        raise ValueError(f"num_players is {counts}; give a count, or a list of counts")
    games = [make_game(game, settings | ({} if n is None else {"num_players": n})) for n in counts]
    return TableVecEnv(Table(batches_of(games, num_games, threads), opponents, learner_seats), seed)


def batches_of(games: Sequence[Game], num_games: int, threads: int = 1) -> list[InnerBatch]:
    """A batch for each distinct game, with `num_games` dealt out to `games` in turn."""
    rounds, extra = divmod(whole_number("num_games", num_games, 1, 10**9), len(games))
    sizes: Counter[Game] = Counter()
    for place, game in enumerate(games):
        sizes[game] += rounds + (place < extra)
    return [InnerBatch(game, n, threads=threads, autoreset=False) for game, n in sizes.items() if n]


@picklable
class TableVecEnv(VecEnv):
    """Environment `i` is learner `i % learner_seats` of game `i // learner_seats`."""

    on_step: Callable[[NDArray[np.float64], list[dict[str, Any]]], None] | None = None
    """Called with each step's rewards and infos, while the table still shows the ended games."""

    def __init__(self, table: Table, seed: int | None = None) -> None:
        self.table = table
        self._process: int | None = os.getpid()
        """The process that made or last reset this object. A copy or a fork has another."""
        game = table.game
        self._renderers = make_renderers(table)
        self._actions: Any = None
        super().__init__(
            table.rows.size, game.layout.space(), gymnasium.spaces.Discrete(game.num_actions)
        )
        self.metadata = dict(RENDER_METADATA)
        if seed is not None:
            self.seed(seed)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _process=None)
        if "_renderers" not in state:  # format 1 has a renderer for game 0 alone
            self._renderers = make_renderers(self.table)

    @property
    def _lock(self) -> threading.RLock:
        return self.table.batches[0].lock

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seed the next reset. The first of the seeds that SB3 counts up serves all games."""
        return super().seed(check_seed(seed))

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """Give `seat` and `position` to the next reset: in one dict, or in one for each env."""
        each = options if isinstance(options, list | tuple) else [options] * self.num_envs
        if len(each) != self.num_envs:
            raise ValueError(
                f"options lists {len(each)} dicts; give one for each of the {self.num_envs} "
                "environments, or one dict for all"
            )
        _options_by_game(each, self.table.learner_seats)
        super().set_options([dict(given or {}) for given in each])

    @locked
    def reset(self) -> Observations:
        seats, positions = _options_by_game(self._options, self.table.learner_seats)
        seed: Any = self._seeds[0]
        if seed is None and self._process != os.getpid():  # a copy deals games of its own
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
        table = self.table
        rewards = table.step(self._actions.reshape(table.rows.shape))
        infos = list(map(dict.copy, [_RUNNING] * self.num_envs))
        ended = table.ended
        if len(games := np.flatnonzero(ended)):
            self._fill_final_infos(games, infos)
        if self.on_step:
            self.on_step(rewards, infos)
        if len(games):
            table.reset(where=ended)
            self._fill_reset_infos(games)
        dones = ended.repeat(table.learner_seats)
        return table.observation(), rewards.ravel().astype(np.float32), dones, infos

    def _fill_final_infos(self, games: NDArray[np.intp], infos: list[dict[str, Any]]) -> None:
        table = self.table
        last = table.last_infos(games)
        last["is_success"] = last["winner"] == last["seat"]
        columns = {key: values.tolist() for key, values in last.items()}
        columns["terminal_observation"] = table.observation(games)
        columns["terminal_state"] = table.state(games)
        for env, *values in zip(self._envs_of(games), *columns.values(), strict=True):
            infos[env] = dict(zip(columns, values, strict=True))

    def _envs_of(self, games: NDArray[np.intp]) -> list[int]:
        learners = range(self.table.learner_seats)
        return [game * len(learners) + learner for game in games.tolist() for learner in learners]

    def _fill_reset_infos(self, games: NDArray[np.intp]) -> None:
        for env, mask in zip(self._envs_of(games), self.table.action_mask(games), strict=True):
            self.reset_infos[env] = {"action_mask": mask.copy()}  # a view would keep all alive

    @locked
    def action_masks(self) -> Flags:
        """The legal actions of every environment."""
        self.table.batches[0].require_reset()
        return self.table.action_mask().view(np.bool_)

    @property
    def state_space(self) -> gymnasium.spaces.Box:
        """The space of one row of `state()`."""
        return self.table.game.seat_state_layout.space()

    @locked
    def state(self) -> Observations:
        """`[num_envs, width]`: the whole truth from each learner's seat, for critics."""
        self.table.batches[0].require_reset()
        return self.table.state()

    def get_images(self) -> Sequence[NDArray[Any] | None]:
        if self.render_mode == "rgb_array":
            return self.env_method("render")
        warnings.warn(f"render_mode is {self.render_mode!r}; images need 'rgb_array'", stacklevel=2)
        return [None] * self.num_envs

    @locked
    def render(self, mode: str | None = None) -> Any:
        """All pictures side by side, as in SB3. Text and the window show the first game."""
        if self.render_mode in ("ansi", "human") and mode in (None, self.render_mode):
            return self.table.batches[0].render_with(self._renderers[0])
        return super().render(mode)

    @locked
    def close(self) -> None:
        for renderer in self._renderers:
            renderer.close()

    @locked
    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """A member of each single environment, or else of the whole."""
        envs = self._sub_envs(indices)
        if not hasattr(SubEnv, attr_name) and hasattr(self, attr_name):
            return [getattr(self, attr_name) for _ in envs]
        return [getattr(env, attr_name) for env in envs]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Only `max_cycles` can be set, for all environments at once."""
        set_attribute(self.table, attr_name, [value for _ in set(self._indices(indices))])

    @locked
    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "action_masks":  # MaskablePPO asks at every step
            masks = self.action_masks()
            return list(masks if indices is None else masks[self._indices(indices)])
        return [getattr(env, method_name)(*args, **kwargs) for env in self._sub_envs(indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._indices(indices)]

    def _indices(self, indices: VecEnvIndices) -> list[int]:
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]

    def _sub_envs(self, indices: VecEnvIndices) -> list[SubEnv]:
        return [SubEnv(self.table, self._renderers, i, None) for i in self._indices(indices)]


def _options_by_game(options: Sequence[object], learners: int) -> tuple[Any, Any]:
    """Seats and positions as `Table.reset` takes them, from the options of each environment."""
    given = [reset_options(each, "seat", "position") for each in options]
    seats_by_game, positions_by_game = [], []
    for first in range(0, len(given), learners):
        seats, positions = map(list, zip(*given[first : first + learners], strict=True))
        which = f"environments {first} to {first + learners - 1} play in one game"
        taken = {whole_number("seat", s, 0, MAX_SEATS - 1) for s in seats if s is not None}
        if len(taken) not in (0, learners):
            raise ValueError(f"{which}: give each a seat of its own, or none; not {brief(seats)}")
        positions = [position for position in positions if position is not None]
        if not all(data_equivalence(p, positions[0], exact=True) for p in positions[1:]):
            raise ValueError(f"{which}, so they cannot start from different positions")
        seats_by_game.append(seats if taken else None)
        positions_by_game.append(positions[0] if positions else None)
    return _unless_all_none(seats_by_game), _unless_all_none(positions_by_game)


def _unless_all_none(values: list[Any]) -> list[Any] | None:
    return values if any(value is not None for value in values) else None
