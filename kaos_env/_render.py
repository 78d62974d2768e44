"""The render modes, for every form of the environments. pygame is loaded when a picture is."""

from collections import deque
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from kaos_env._engine import MOST_SEATS

if TYPE_CHECKING:
    from kaos_env._batch import Batch
    from kaos_env._visual._artist import Artist
    from kaos_env._visual._window import Window

RENDER_METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 2}
STEPS_REMEMBERED = MOST_SEATS + 1
"""A picture may tell of a step and of one more by each seat."""


class Renderer:
    """Shows one game of a batch in the batch's `render_mode`. It only reads the game."""

    def __init__(self, batch: "Batch", index: int = 0) -> None:
        self._batch, self._index = batch, index
        self._mode = batch._game.settings.render_mode
        self._seat = batch._game.settings.render_seat
        self._history: deque[np.void] = deque(maxlen=STEPS_REMEMBERED)
        self._artist: Artist[Any] | None = None
        self._window: Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_artist": None, "_window": None}

    def turn_to(self, index: int) -> None:
        """Show another game from now on."""
        if index != self._index:
            self._index = index
            self._history.clear()

    def update(self) -> None:
        """Call after each reset and step."""
        if self._mode in ("rgb_array", "human") and self._look() and self._mode == "human":
            self._show(moving=True)

    def render(self) -> Any:
        batch, game = self._batch, self._batch._game
        if self._mode is None:
            gymnasium.logger.warn("render() shows nothing, as render_mode is None")
            return None
        record = batch._one(self._index)[0]
        if self._mode == "ansi" and self._seat is None:
            return game.text(record)
        if self._mode == "ansi":
            return game.describe_observation(
                game.decode(batch.observation[self._index, self._seat])
            )
        changed = self._look()
        if self._mode == "human":
            self._show(moving=changed)
            return None
        artist = self._get_artist()
        return artist.paint(artist.outcome(self._history), {}).pixels()

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window is not None:
            self._window.close()
        self._window = None

    def _look(self) -> bool:
        """Bring the history up to date. Returns whether the game has changed."""
        record = self._batch._one(self._index)[0].copy()
        if self._history and _same_but_for_events(self._history[-1], record):
            return False
        if self._history and self._history[-1]["step_count"] + 1 != record["step_count"]:
            self._history.clear()
        self._history.append(record)
        return True

    def _get_artist(self) -> "Artist[Any]":
        if self._artist is None:
            from kaos_env._visual._artist import Cast

            names = [f"player_{seat}" for seat in range(self._batch.num_players)]
            self._artist = self._batch._game.artist(Cast(names, self._seat))
        return self._artist

    def _show(self, moving: bool) -> None:
        from kaos_env._visual._window import Window, has_display

        artist = self._get_artist()
        if self._window is None:
            if not has_display():
                gymnasium.logger.warn("there is no display to show the game on; use rgb_array")
                return
            self._window = Window(self._batch._game.title, artist.size)
        scene, seconds = artist.waiting(self._history)
        shots = [*artist.film(self._history), (scene, seconds)] if moving else [(scene, 0.0)]
        self._window.play(artist, shots)


def _same_but_for_events(one: np.void, other: np.void) -> bool:
    """A game loses its events when it stands still while others of its batch are stepped."""
    names = (name for name in one.dtype.names or () if not name.startswith("event_"))
    return all(np.array_equal(one[name], other[name]) for name in names)
