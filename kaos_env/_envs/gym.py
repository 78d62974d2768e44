"""Gymnasium's form: one seat of one game, against opponents."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from kaos_env._base import check_seed, whole_number
from kaos_env._core import RENDER_METADATA, reset_options
from kaos_env._jit import locked
from kaos_env._play import Masks, Observations, Opponents, Table
from kaos_env.stored import picklable

from .base import OneGame, Options, checked_action


@picklable
class SeatEnv(OneGame, gymnasium.Env[NDArray[Any], Any]):
    """One seat of one game. It returns copies, which are the caller's to keep.

    Steps in which the seat can only wait are skipped, and their rewards added to the step before.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        opponents: A policy or its name, a list of N - 1 from the next seat on, a `Pool`, or None
            for random play.
        **settings: The game's settings, such as `num_players`.
    """

    metadata = RENDER_METADATA
    _table: Table

    def __init__(self, game: str, opponents: Opponents = None, **settings: Any) -> None:
        super().__init__(game, settings)
        self._table = Table([self._batch], opponents)
        self._table.watchers[0] = self._renderer.update
        self._finished = False
        rules = self._batch.get_game()
        self.metadata = dict(RENDER_METADATA)
        self.observation_space = rules.layout.space()
        self.action_space = spaces.Discrete(rules.num_actions)

    @property
    def seat(self) -> int:
        """The seat that the caller plays in this episode."""
        return int(self._table.rows[0, 0])

    @locked
    def reset(
        self, *, seed: int | None = None, options: Options = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Start an episode, and return the first observation and info.

        Args:
            seed: Seeds the game, the seating and the opponents. With None their streams go on.
            options: `seat` and `position` set the caller's seat and the start, for this episode.
        """
        seat, position = reset_options(options, "seat", "position")
        if seat is not None:
            seat = [[whole_number("seat", seat, 0, self._batch.num_players - 1)]]
        positions = None if position is None else [position]
        self._reset(check_seed(seed), seats=seat, positions=positions)
        self._np_random = self.np_random  # Gymnasium's checker looks for it here
        self._finished = False
        return self._observation(), self._info()

    @locked
    def step(self, action: Any) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        """Play an action, and go on to the seat's next decision. A bad action changes nothing."""
        self._batch.require_reset()
        if self._finished:
            raise RuntimeError("the game has ended: call reset() to start another")
        table = self._table
        self._before_step()
        number = checked_action(f"player_{self.seat}", action, self._batch.get_game().num_actions)
        reward = table.step([[number]]).item()
        terminated, truncated = table.terminated.item(), table.truncated.item()
        self._finished = terminated or truncated
        return self._observation(), reward, terminated, truncated, self._info()

    def _info(self) -> dict[str, Any]:
        """Every info has the same keys, so that a recorder can stack those of an episode."""
        seat = self.seat
        return {"action_mask": self._mask(), **self._batch.last_info(0, seat), "seat": seat}

    def _observation(self) -> Observations:
        return np.array(self._batch.observation[0, self.seat])

    @locked
    def action_masks(self) -> Masks:
        """1 for each legal action, under the name that MaskablePPO looks for."""
        self._batch.require_reset()
        return self._mask()

    def _mask(self) -> Masks:
        return np.array(self._batch.action_mask[0, self.seat])
