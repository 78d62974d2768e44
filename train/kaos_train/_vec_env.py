"""Our SB3 VecEnv: batches of games, with one trajectory for each learner seat."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from kaos_env._batch import make_batch
from kaos_env._checks import integer_array, whole_number
from kaos_env._engine import Flags
from kaos_env._policy import Observations
from kaos_env._random import check_seed
from kaos_env._render import Renderer
from kaos_env._table import Opponents, Table


def make_vec_env(
    game: str,
    num_games: int,
    opponents: Opponents = None,
    learner_seats: int = 1,
    seed: int | None = None,
    **settings: Any,
) -> "TableVecEnv":
    """An SB3 VecEnv with `learner_seats` environments for each of `num_games` games.

    The other seats go to `opponents`: a policy, a list, a `Pool`, or None for random play.
    Seats are drawn anew for each game, and steps in which the learners can only wait are skipped.
    `num_players` may be a list of counts, which the games then take in turn.
    """
    counts = settings.pop("num_players", None)
    counts = list(counts) if isinstance(counts, list | tuple | range) else [counts]
    if not counts or not all(np.isscalar(count) or count is None for count in counts):
        raise ValueError(f"num_players is {counts}; give a count, or a list of counts")
    rounds, extra = divmod(whole_number("num_games", num_games, 1, 10**9), len(counts))
    sizes: Counter[Any] = Counter()
    for place, count in enumerate(counts):
        sizes[count] += rounds + (place < extra)
    batches = [
        make_batch(game, size, autoreset=False, **settings, **_players(count))
        for count, size in sizes.items()
        if size
    ]
    return TableVecEnv(Table(batches, opponents, learner_seats), seed)


def _players(count: int | None) -> Mapping[str, Any]:
    return {} if count is None else {"num_players": count}


class TableVecEnv(VecEnv):
    """Environment `i` is learner `i % learner_seats` of game `i // learner_seats`."""

    def __init__(self, table: Table, seed: int | None = None) -> None:
        self.table = table
        self.on_games_ended: Callable[[NDArray[np.intp]], None] | None = None
        """Called with the games that a step ended, while the table still shows them."""
        game = table.batches[0]._game
        self.render_mode = game.settings.render_mode
        self._renderer = Renderer(table.batches[0])
        self._actions: Any = None
        super().__init__(
            table.rows.size, game.layout.space(), gymnasium.spaces.Discrete(game.num_actions)
        )
        if seed is not None:
            self.seed(check_seed(seed))

    def reset(self) -> Observations:
        self.table.reset(self._seeds[0])
        self._reset_seeds()
        self._renderer.update()
        return self.table.observation()

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = integer_array("actions", actions, (self.num_envs,)).copy()

    def step_wait(self) -> VecEnvStepReturn:
        table = self.table
        rewards = table.step(self._actions.reshape(table.rows.shape))
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        ended = table.ended
        if ended.any():
            self._tell_of_ends(np.flatnonzero(ended), infos)
            table.reset(where=ended)
        self._renderer.update()
        dones = ended.repeat(table.learner_seats)
        return table.observation(), rewards.ravel().astype(np.float32), dones, infos

    def _tell_of_ends(self, games: NDArray[np.intp], infos: list[dict[str, Any]]) -> None:
        table = self.table
        observations = iter(table.observation(games))
        for game, seats in zip(games.tolist(), table.seats[games].tolist(), strict=True):
            batch, index = table.locate(game)
            for learner, seat in enumerate(seats):
                info = infos[game * table.learner_seats + learner] = batch._last_info(index, seat)
                info["is_success"] = info["winner"] == seat
                info["terminal_observation"] = next(observations)
        if self.on_games_ended:
            self.on_games_ended(games)

    def action_masks(self) -> Flags:
        """The legal actions of every environment."""
        return self.table.action_mask().view(np.bool_)

    def render(self, mode: str | None = None) -> Any:
        """The first game, in `render_mode`."""
        return self._renderer.render()

    def close(self) -> None:
        self._renderer.close()

    def has_attr(self, attr_name: str) -> bool:
        return hasattr(self, attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if attr_name != "max_cycles" or indices is not None:
            raise ValueError("only max_cycles can be set, and only for all environments at once")
        for batch in self.table.batches:
            batch.max_cycles = value

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"the environments have action_masks, but no {method_name!r}")
        masks = self.action_masks()
        return list(masks if indices is None else masks[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
