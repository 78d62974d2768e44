"""What a game gives the shared code so that a person can play it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from kaos_env._base import View

from .canvas import Box, Canvas
from .style import FAINT, GOLD, INK, MUTED, PAPER, RAISED, blend

PANEL_HEIGHT = 150
"""The height in pixels of the panel that the controls are drawn on."""


class Button(NamedTuple):
    name: str
    box: Box
    key: str
    """As pygame names it, such as `a` or `space`; empty for none."""
    press: Callable[[], object]


class Controls(ABC):
    """Turns a person's clicks and keys into actions. It knows the seat's observation alone."""

    view: View
    action: int
    """What the seat plays if the step is made now."""
    decided = False
    """Set to have the step made at once."""

    def __init__(self, seat: int) -> None:
        self.seat = seat

    def see(self, view: View) -> None:
        """Called at the start, and after each step."""
        self.view, self.action, self.decided = view, 0, False

    def play(self, action: int) -> None:
        self.action, self.decided = action, True

    @property
    def seconds(self) -> float | None:
        """The time after which this step is made anyway, while a clock runs."""
        return None

    @property
    def urgent(self) -> bool:
        """Whether the person may act while the last step is still being shown."""
        return False

    @abstractmethod
    def draw(self, canvas: Canvas) -> list[Button]:
        """Draw the seat's decision on the panel."""


def button(
    canvas: Canvas, box: Box, name: str, key: str, press: Callable[[], object], main: bool = False
) -> Button:
    """Draw a button with its name and its key."""
    canvas.rect(box, GOLD if main else RAISED, 8, None if main else FAINT)
    x, y = box.centre
    size = 14 if box.height >= 36 else 11
    canvas.text(name, (x, y - 7 * bool(key)), size, INK if main else PAPER, "centre", box.width - 6)
    hint = blend(INK, GOLD, 0.3) if main else MUTED
    canvas.text(key.capitalize(), (x, y + 10), 10, hint, "centre")
    return Button(name, box, key, press)
