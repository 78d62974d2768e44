"""One environment of a vector form, as `get_attr`, `set_attr`, `call` and `env_method` see it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from kaos_env._base import brief
from kaos_env._core import RENDER_METADATA, Renderer, global_state
from kaos_env._play import Table


def make_renderers(table: Table) -> list[Renderer]:
    """A renderer for each game, kept up to date. There is one window at most, for game 0."""
    settings = table.game.settings
    mode = settings.render_mode
    count = 1 if mode in (None, "human") else table.num_games
    renderers = [Renderer(settings, table.locate(game)[1]) for game in range(count)]
    if mode in ("rgb_array", "human"):
        table.watchers.update(enumerate(renderer.update for renderer in renderers))
    return renderers


def set_attribute(table: Table, name: str, values: Sequence[Any]) -> None:
    """Set `max_cycles`. `values` has an entry for each environment that the caller chose."""
    if name != "max_cycles":
        raise ValueError(f"{brief(name)} cannot be set; of the settings, only max_cycles can")
    if len(values) != table.rows.size or not all(np.array_equal(v, values[0]) for v in values):
        raise ValueError("max_cycles can be set only for all environments at once, to one value")
    with table.batches[0].lock:
        for batch in table.batches:
            batch.max_cycles = values[0]


class SubEnv:
    """The members of the single-seat environment that only read the game."""

    def __init__(self, table: Table, renderers: Sequence[Renderer], index: int, spec: Any) -> None:
        self._table, self._renderers, self.spec = table, renderers, spec
        self._game, self._learner = divmod(index, table.learner_seats)
        self._batch, self._index = table.locate(self._game)

    def __getattr__(self, name: str) -> Any:
        known = ", ".join(key for key in dir(self) if not key.startswith("_"))
        raise AttributeError(
            f"the games are seeded, reset and stepped together, so a single one has no {name!r}; "
            f"it has {known}"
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
        return int(table.rows[self._game, self._learner] - table.first_row[self._game])

    def action_masks(self) -> NDArray[Any]:
        self._batch.require_reset()
        return np.array(self._batch.action_mask[self._index, self.seat])

    def snapshot(self) -> dict[str, Any]:
        return self._batch.snapshot(self._index)

    def state(self) -> NDArray[np.float32]:
        self._batch.require_reset()
        return global_state(self._batch.get_game(), self._batch.records[[self._index]]).ravel()

    def render(self) -> Any:
        shown = self._game < len(self._renderers)
        return self._batch.render_with(self._renderers[self._game]) if shown else None
