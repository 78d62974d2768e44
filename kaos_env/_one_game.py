"""What the forms that play a single game have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._batch import Batch
from kaos_env._env_base import EnvBase, game_from_keywords
from kaos_env._lock import locked
from kaos_env._render import Renderer


class OneGame(EnvBase):
    """A batch of one, which stays as it ended until it is reset."""

    def __init__(self, game: str, settings: Mapping[str, Any]) -> None:
        self._batch = Batch(game_from_keywords(game, settings), 1, autoreset=False)
        self._renderer = Renderer(self._batch)

    @property
    def render_mode(self) -> str | None:
        return self._renderer._mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        rules = self._batch._game.settings
        self._renderer._mode = rules.checked({**dict(rules), "render_mode": mode}).render_mode

    @property
    def max_cycles(self) -> int:
        """The number of the game's steps, skipped ones included, after which it is truncated."""
        return self._batch.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self._batch.max_cycles = steps

    def state(self) -> NDArray[np.float32]:
        """The whole truth, for centralised critics."""
        row: NDArray[np.float32] = self._batch.state()[0]
        return row

    def snapshot(self) -> dict[str, Any]:
        """The position, ready for JSON and for `reset(options={"position": ...})`."""
        return self._batch.snapshot(0)

    @locked
    def render(self, mode: object = None) -> Any:
        """The game in `render_mode`. The argument, which RLlib passes, is ignored."""
        return self._renderer.render()

    @locked
    def close(self) -> None:
        self._renderer.close()
