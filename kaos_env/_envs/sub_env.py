"""Access to the individual environments of a vector environment.

The Gymnasium and Stable-Baselines3 vector environments use this module for their methods
`get_attr`, `set_attr`, `call` and `env_method`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from kaos_env._base import short_repr
from kaos_env._core import RENDER_METADATA, Renderer, global_state
from kaos_env._play import Table


def make_renderers(table: Table) -> list[Renderer]:
    """Create the renderers for the games of a `Table`.

    In `ansi` and `rgb_array` mode, each game gets a renderer. In the other modes only game 0 gets
    one, so that at most one window opens.
    """
    settings = table.game.settings
    mode = settings.render_mode
    count = 1 if mode in (None, "human") else table.num_games
    renderers = [Renderer(settings, table.locate(game)[1]) for game in range(count)]
    if mode in ("rgb_array", "human"):  # the table must update these renderers after each step
        table.watchers.update(enumerate(renderer.update for renderer in renderers))
    return renderers


def set_attribute(table: Table, name: str, values: Sequence[Any]) -> None:
    """Set an attribute of all the environments. Only `max_cycles` can be set.

    Raises `ValueError` unless `values` has an entry for every environment, and all are equal.
    """
    if name != "max_cycles":
        raise ValueError(f"{short_repr(name)} cannot be set; only max_cycles can be changed")
    if len(values) != table.rows.size or not all(np.array_equal(v, values[0]) for v in values):
        raise ValueError("max_cycles must be set to the same value for all environments at once")
    with table.batches[0].lock:
        for batch in table.batches:
            batch.max_cycles = values[0]


class SubEnv:
    """A read-only view of one environment inside a vector environment.

    Its members behave like those of `SeatEnv`, the Gymnasium environment of a single game.
    """

    def __init__(
        self, table: Table, renderers: Sequence[Renderer], env_index: int, spec: Any
    ) -> None:
        self._table, self._renderers, self.spec = table, renderers, spec
        self._game_index, self._learner = divmod(env_index, table.learner_seats)
        self._batch, self._index_in_batch = table.locate(self._game_index)

    def __getattr__(self, name: str) -> Any:
        available = ", ".join(key for key in dir(self) if not key.startswith("_"))
        raise AttributeError(
            f"a sub-environment has no attribute {name!r}, because all games are seeded, reset and "
            f"stepped together; the available attributes are {available}"
        )

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)

    @property
    def observation_space(self) -> spaces.Box:
        return self._batch.get_game().layout.space()

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self._batch.get_game().num_actions)

    @property
    def metadata(self) -> dict[str, Any]:
        return dict(RENDER_METADATA)

    @property
    def render_mode(self) -> str | None:
        return self._batch.get_game().settings.render_mode

    @property
    def max_cycles(self) -> int:
        return self._batch.max_cycles

    @property
    def seat(self) -> int:
        table = self._table
        return int(table.rows[self._game_index, self._learner] - table.first_row[self._game_index])

    def action_masks(self) -> NDArray[Any]:
        self._batch.require_reset()
        return np.array(self._batch.action_mask[self._index_in_batch, self.seat])

    def snapshot(self) -> dict[str, Any]:
        return self._batch.snapshot(self._index_in_batch)

    def state(self) -> NDArray[np.float32]:
        self._batch.require_reset()
        return global_state(
            self._batch.get_game(), self._batch.records[[self._index_in_batch]]
        ).ravel()

    def render(self) -> Any:
        is_rendered = self._game_index < len(self._renderers)
        return self._batch.render_with(self._renderers[self._game_index]) if is_rendered else None
