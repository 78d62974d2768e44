"""The render modes, for every form of the environments. Only pictures load pygame."""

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
STEPS_REMEMBERED = MAX_SEATS + 1
"""The history that a picture may need: a reveal, and then a bonus choice by each seat."""


@picklable
class Renderer:
    """Shows the game at one index of a batch's records, which it only reads."""

    def __init__(self, settings: Settings, index: int = 0) -> None:
        self.mode, self._seat, self._index = settings.render_mode, settings.render_seat, index
        self._history: deque[np.void] = deque(maxlen=STEPS_REMEMBERED)
        self._artist: Artist[Any] | None = None
        self._window: Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_artist": None, "_window": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if vars(self).pop("_batch", None):  # format 1
            self.mode = vars(self).pop("_mode")

    def turn_to(self, index: int) -> None:
        """Show another game from now on."""
        if index != self._index:
            self._index = index
            self._history.clear()

    def update(self, game: Game, records: Records) -> None:
        """Call after each reset and step."""
        if self.mode in ("rgb_array", "human") and self._remember(records) and self.mode == "human":
            self._show(game, moving=True)

    def render(self, game: Game, records: Records, observations: NDArray[np.float32]) -> Any:
        if self.mode is None:
            gymnasium.logger.warn("render() shows nothing, as render_mode is None")
            return None
        if self.mode == "ansi" and self._seat is None:
            return game.text(records[self._index])
        if self.mode == "ansi":
            return game.describe_observation(game.decode(observations[self._index, self._seat]))
        changed = self._remember(records)
        if self.mode == "human":
            self._show(game, moving=changed)
            return None
        artist = self._get_artist(game)
        return artist.paint(artist.outcome(self._history), {}).pixels()

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window is not None:
            self._window.close()
        self._window = None

    def _remember(self, records: Records) -> bool:
        """Bring the history up to date. Returns whether the game has changed."""
        record = records[self._index].copy()
        if self._history and _same_but_for_events(self._history[-1], record):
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

    def _show(self, game: Game, moving: bool) -> None:
        from kaos_env._visual import Window, has_display

        artist = self._get_artist(game)
        if self._window is None:
            if not has_display():
                gymnasium.logger.warn("there is no display to show the game on; use rgb_array")
                return
            self._window = Window(game.title, artist.size)
        scene, seconds = artist.waiting(self._history)
        shots = [*artist.film(self._history), (scene, seconds)] if moving else [(scene, 0.0)]
        self._window.play(artist, shots)


def _same_but_for_events(one: np.void, other: np.void) -> bool:
    """Compare records without their events, which a game loses if it sits out a batch's step."""
    names = (name for name in one.dtype.names or () if not name.startswith("event_"))
    return all(np.array_equal(one[name], other[name]) for name in names)
