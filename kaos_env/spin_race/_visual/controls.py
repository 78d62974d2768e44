"""A person's controls in the race: one of the eight spins, or a pass."""

from functools import partial

from kaos_env._visual import MARGIN, Box, Button, Canvas, Controls, button, style

from .._terms import FIRST_SPIN, PASS
from .._words import DIRECTIONS, spin_of
from .bowl import turning


class RaceControls(Controls):
    def draw(self, canvas: Canvas) -> list[Button]:
        duty = "spin it, or pass it on" if self.view.may_pass else "the others passed, so spin it"
        canvas.text(f"You hold the top: {duty}", (MARGIN, 22), 16)
        buttons = []
        for action in range(FIRST_SPIN, PASS):
            strength, clockwise = spin_of(action)
            box = Box(MARGIN + 226 * ((action - FIRST_SPIN) // 2), 44 + 50 * clockwise, 218, 44)
            name = f"{strength.capitalize()}, {DIRECTIONS[clockwise]}"
            buttons.append(button(canvas, box, name, str(action), partial(self.play, action)))
            turning(canvas, (box.x + 16, box.y + 32), 6, clockwise, style.GOLD, 2)
        if self.view.may_pass:
            box = Box(MARGIN + 912, 44, 132, 94)
            buttons.append(button(canvas, box, "Pass", "p", partial(self.play, PASS)))
        return buttons
