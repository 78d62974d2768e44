"""The interface that a game implements so that a human can play it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from kaos_env._base import View

from .canvas import Box, Canvas
from .style import FAINT, GOLD, INK, MUTED, PAPER, RAISED, blend

PANEL_HEIGHT = 150
"""The height in pixels of the panel that the controls are drawn on."""


class Button(NamedTuple):
    """A clickable area of the control panel. A click or the shortcut key calls `press`."""

    name: str
    box: Box
    key: str
    """The pygame name of the shortcut key, such as `a` or `space`. Empty if there is none."""
    press: Callable[[], object]


class Controls(ABC):
    """A game's control panel, which turns a human player's clicks and key presses into actions.

    It has access only to the observation of the player's seat.
    """

    view: View
    """The seat's current observation, decoded."""
    action: int
    """The action that the seat will play if the step is taken now."""
    decided = False
    """Whether the player has confirmed `action`, so that the step can be taken immediately."""

    def __init__(self, seat: int) -> None:
        self.seat = seat

    def set_view(self, view: View) -> None:
        """Store the seat's new observation. Call this method at the start and after each step."""
        self.view, self.action, self.decided = view, 0, False

    def play(self, action: int) -> None:
        """Choose an action and confirm it."""
        self.action, self.decided = action, True

    @property
    def time_limit(self) -> float | None:
        """The time limit of the current step in seconds, or None if there is no limit."""
        return None

    @property
    def accepts_input_early(self) -> bool:
        """Whether the player may act while the previous step is still being animated."""
        return False

    @abstractmethod
    def draw(self, canvas: Canvas) -> list[Button]:
        """Draw the controls for the seat's decision on the panel, and return their buttons."""


def button(
    canvas: Canvas,
    box: Box,
    name: str,
    key: str,
    press: Callable[[], object],
    highlighted: bool = False,
) -> Button:
    """Draw a button labelled with its name and key, and return it."""
    canvas.rect(box, GOLD if highlighted else RAISED, 8, None if highlighted else FAINT)
    x, y = box.centre
    size = 14 if box.height >= 36 else 11
    canvas.text(
        name, (x, y - 7 * bool(key)), size, INK if highlighted else PAPER, "centre", box.width - 6
    )
    key_colour = blend(INK, GOLD, 0.3) if highlighted else MUTED
    canvas.text(key.capitalize(), (x, y + 10), 10, key_colour, "centre")
    return Button(name, box, key, press)
