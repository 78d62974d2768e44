"""The render modes of all environment interfaces. Only graphical modes import pygame.

A *record* is the element of a batch's NumPy structured array that stores one game in progress.
"""

from collections import deque
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from kaos_env.stored import picklable

from .engine import MAX_SEATS, Records
from .game import Game, Settings

if TYPE_CHECKING:
    from kaos_env._visual import Artist, Window

RENDER_METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 2}
RENDER_HISTORY_STEPS = MAX_SEATS + 1
"""The number of recent steps that are kept for drawing.

One frame of Super Kaos may show a reveal, followed by one step per seat for choosing a bonus.
"""


@picklable
class Renderer:
    """The renderer of one game of a batch. It reads the batch's records and never changes them."""

    def __init__(self, settings: Settings, index: int = 0) -> None:
        self.mode, self._seat, self._index = settings.render_mode, settings.render_seat, index
        self._history: deque[np.void] = deque(maxlen=RENDER_HISTORY_STEPS)
        self._artist: Artist[Any] | None = None
        self._window: Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_artist": None, "_window": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if vars(self).pop("_batch", None):  # a format 1 pickle
            self.mode = vars(self).pop("_mode")

    def select_game(self, index: int) -> None:
        """Switch to rendering the game at another index of the batch."""
        if index != self._index:
            self._index = index
            self._history.clear()

    def update(self, game: Game, records: Records) -> None:
        """Remember the game's new state for drawing. In `human` mode, also animate the last step.

        Call this after each reset and each step.
        """
        if (
            self.mode in ("rgb_array", "human")
            and self._update_history(records)
            and self.mode == "human"
        ):
            self._show_in_window(game, animate=True)

    def render(self, game: Game, records: Records, observations: NDArray[np.float32]) -> Any:
        """Render the game. Return text for `ansi`, an image for `rgb_array`, and otherwise None."""
        if self.mode is None:
            gymnasium.logger.warn("render() shows nothing, because render_mode is None")
            return None
        if self.mode == "ansi" and self._seat is None:
            return game.text(records[self._index])
        if self.mode == "ansi":
            return game.describe_observation(game.decode(observations[self._index, self._seat]))
        changed = self._update_history(records)
        if self.mode == "human":
            self._show_in_window(game, animate=changed)
            return None
        artist = self._get_artist(game)
        return artist.paint(artist.summary_scene(self._history), {}).pixels()

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window is not None:
            self._window.close()
        self._window = None

    def _update_history(self, records: Records) -> bool:
        """Add the game's record to the history if it has changed, and return whether it has.

        The history starts again if the record is not from the very next step, as after a reset.
        """
        record = records[self._index].copy()
        if self._history and _equal_ignoring_events(self._history[-1], record):
            return False
        if self._history and self._history[-1]["step_count"] + 1 != record["step_count"]:
            self._history.clear()
        self._history.append(record)
        return True

    def _get_artist(self, game: Game) -> "Artist[Any]":
        if self._artist is None:
            from kaos_env._visual import ViewOptions

            names = [f"player_{seat}" for seat in range(game.num_players)]
            self._artist = game.artist(ViewOptions(names, self._seat))
        return self._artist

    def _show_in_window(self, game: Game, animate: bool) -> None:
        """Show the game in a window. If `animate` is true, animate the last step first."""
        from kaos_env._visual import Window, has_display

        artist = self._get_artist(game)
        if self._window is None:
            if not has_display():
                gymnasium.logger.warn("there is no display to show the game on; use rgb_array")
                return
            self._window = Window(game.title, artist.size)
        scene, seconds = artist.position_scene(self._history)
        timed_scenes = (
            [*artist.animate_step(self._history), (scene, seconds)] if animate else [(scene, 0.0)]
        )
        self._window.play(artist, timed_scenes)


def _equal_ignoring_events(record: np.void, other: np.void) -> bool:
    """Return whether two records are equal, ignoring their `event_*` fields.

    Those fields can differ although nothing was played: `Batch.step` clears them in inactive games.
    """
    names = (name for name in record.dtype.names or () if not name.startswith("event_"))
    return all(np.array_equal(record[name], other[name]) for name in names)
