"""The race's controls for a human player: a button for each of the eight spins, and one to pass."""

from functools import partial

from kaos_env._visual import MARGIN, Box, Button, Canvas, Controls, button, style

from .._constants import FIRST_SPIN, PASS
from .._text import DIRECTIONS, decode_spin
from .dish import draw_spin_arrow


class RaceControls(Controls):
    def draw(self, canvas: Canvas) -> list[Button]:
        instruction = (
            "spin it, or pass it on" if self.view.may_pass else "the others passed, so spin it"
        )
        canvas.text(f"You hold the top: {instruction}", (MARGIN, 22), 16)
        buttons = []
        for action in range(FIRST_SPIN, PASS):
            strength, clockwise = decode_spin(action)
            box = Box(MARGIN + 226 * ((action - FIRST_SPIN) // 2), 44 + 50 * clockwise, 218, 44)
            name = f"{strength.capitalize()}, {DIRECTIONS[clockwise]}"
            buttons.append(button(canvas, box, name, str(action), partial(self.play, action)))
            draw_spin_arrow(canvas, (box.x + 16, box.y + 32), 6, clockwise, style.GOLD, 2)
        if self.view.may_pass:
            box = Box(MARGIN + 912, 44, 132, 94)
            buttons.append(button(canvas, box, "Pass", "p", partial(self.play, PASS)))
        return buttons
