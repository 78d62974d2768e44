"""The Gymnasium interface: the agent plays one seat of one game, and opponents play the others."""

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

from .base import Options, SingleGameEnv, checked_action


@picklable
class SeatEnv(SingleGameEnv, gymnasium.Env[NDArray[Any], Any]):
    """A Gymnasium environment in which the agent plays one seat against opponents.

    Create it with `gymnasium.make`, for example with the ID `kaos_env:kaos/Kaos-v0`. That function
    accepts the game's settings, such as `num_players`, as keyword arguments. The keyword argument
    `opponents` chooses who plays the other seats:

    - None, the default, means random play.
    - A single policy, or its name, plays all the other seats.
    - A list needs `num_players - 1` entries, which are seated clockwise from the agent.
    - With a `Pool`, a policy is sampled for each seat in each game.

    The agent's seat is sampled for each episode. After each action, the game continues until the
    agent has another decision to make, and `step` returns the total reward over that period. The
    step limit `max_cycles` counts every game step, including the steps in which the agent could
    only wait. The returned arrays are copies, so you can keep or modify them.

    Every info dict has the keys `action_mask`, `seat`, `progress`, `illegal_actions`, `winner` (-1
    until a player has won) and `TimeLimit.truncated`.

    The standard Gymnasium members are public too, such as `observation_space`, `action_space` and
    `close()`.
    """

    metadata = RENDER_METADATA
    _table: Table

    def __init__(self, game: str, opponents: Opponents = None, **settings: Any) -> None:
        """Create an environment of the named game. See the class for the other arguments."""
        super().__init__(game, settings)
        self._table = Table([self._batch], opponents)
        self._table.watchers[0] = self._renderer.update
        self._finished = False
        game_def = self._batch.get_game()
        self.metadata = dict(RENDER_METADATA)
        self.observation_space = game_def.layout.space()
        self.action_space = spaces.Discrete(game_def.num_actions)

    @property
    def seat(self) -> int:
        """The seat that the agent plays in the current episode, from 0 to `num_players - 1`."""
        return int(self._table.rows[0, 0])

    @locked
    def reset(
        self, *, seed: int | None = None, options: Options = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Start an episode, and advance to the agent's first decision.

        Args:
            seed: A non-negative integer that seeds the game, the seating and the opponents. None
                continues their random streams, but the first reset of a new or copied environment
                gets a fresh seed.
            options: A dict of options for this episode only. `seat` fixes the agent's seat.
                `position` gives the position to start from: the result of `snapshot()`, or a dict
                with some of its keys.

        Returns:
            The float32 observation `[features]` and the info dict.

        Raises:
            ValueError: If the seed, the seat or the position is invalid.
        """
        seat, position = reset_options(options, "seat", "position")
        if seat is not None:
            seat = [[whole_number("seat", seat, 0, self._batch.num_players - 1)]]
        positions = None if position is None else [position]
        self._reset(check_seed(seed), seats=seat, positions=positions)
        self._np_random = self.np_random  # Gymnasium's `check_env` reads `_np_random`
        self._finished = False
        return self._observation(), self._info()

    @locked
    def step(self, action: Any) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        """Play an action, and advance to the agent's next decision or the end of the game.

        Args:
            action: An integer in the action space.

        Returns:
            The observation, the reward, `terminated`, `truncated` and the info dict.

        Raises:
            ValueError: If the action is not an integer in range. With `illegal_actions="raise"`,
                also if the action is illegal. The game is left unchanged.
            RuntimeError: If `reset` has not been called, or the episode has ended.
        """
        self._batch.require_reset()
        if self._finished:
            raise RuntimeError("the game has ended: call reset() to start another")
        table = self._table
        self._before_step()
        action_index = checked_action(
            f"player_{self.seat}", action, self._batch.get_game().num_actions
        )
        reward = table.step([[action_index]]).item()
        terminated, truncated = table.terminated.item(), table.truncated.item()
        self._finished = terminated or truncated
        return self._observation(), reward, terminated, truncated, self._info()

    def _info(self) -> dict[str, Any]:
        """Return the info dict. Its keys never vary, so that dataset tools can stack the infos."""
        seat = self.seat
        return {"action_mask": self._mask(), **self._batch.last_info(0, seat), "seat": seat}

    def _observation(self) -> Observations:
        return np.array(self._batch.observation[0, self.seat])

    @locked
    def action_masks(self) -> Masks:
        """Return the agent's action mask. `MaskablePPO` looks for a method with this name.

        Returns:
            An int8 array `[actions]` with 1 for each legal action.
        """
        self._batch.require_reset()
        return self._mask()

    def _mask(self) -> Masks:
        return np.array(self._batch.action_mask[0, self.seat])
