"""A person's controls in Kaos and Super Kaos: cards to offer, partners, and the bonus choice."""

from functools import partial

from kaos_env._base import View
from kaos_env._visual import MARGIN, Box, Button, Canvas, Controls, button, disc, heading, style

from .._cards import ACCEPT_ALL, ACCEPT_ONLY, PUSH, SAND_SECONDS, SWITCH, TAKE_BONUS, Variant
from .._words import MOTIF_NAMES, describe_action, describe_score, score_cards
from .sprites import card

_CARD_KEYS = "asdfghjk"
_PARTNERS_X = 440


class KaosControls(Controls):
    """The person marks an offer and partners. Each tick plays one action towards those marks."""

    def __init__(self, seat: int, ticks_per_round: int, variant: Variant, timed: bool) -> None:
        super().__init__(seat)
        self._ticks, self._variant, self._timed = ticks_per_round, variant, timed
        self._offer, self._running = 0, False
        self._wanted: set[int] = set()
        """Rivals, by their number k."""

    def see(self, view: View) -> None:
        super().see(view)
        self._rivals = range(1, view.num_players)
        if view.ticks_left in (0, self._ticks) or not self._running:
            standing_call = sum(on << slot for slot, on in enumerate(view.own_call))
            self._offer, self._running = standing_call if view.trading else 0, False
            self._wanted = {k for k in self._rivals if view.accepts[k - 1]}
        elif view.swap_partner and view.swap_age == 0:
            self._offer = 0
        self._plan()

    @property
    def seconds(self) -> float | None:
        return SAND_SECONDS / self._ticks if self._timed and self._running else None

    @property
    def urgent(self) -> bool:
        return self._running

    def _plan(self) -> None:
        """Choose the next action. A partner action repeats the call, so drop a stale one first."""
        view = self.view
        wrong = [k for k in self._rivals if view.accepts[k - 1] != (k in self._wanted)]
        called = sorted(m for m, on in zip(view.slot_motifs, view.own_call, strict=True) if on)
        marked = sorted(m for slot, m in enumerate(view.slot_motifs) if self._offer >> slot & 1)
        if not wrong:
            self.action = self._offer
        elif called and called != marked:
            self.action = 0
        elif len(self._wanted) == len(self._rivals):
            self.action = ACCEPT_ALL
        elif len(self._wanted) == 1:
            self.action = ACCEPT_ONLY + min(self._wanted)
        else:
            self.action = SWITCH + min(wrong, key=lambda k: k in self._wanted)

    def _mark(self, offer: int) -> None:
        self._offer = offer
        self._plan()

    def _accept(self, rivals: set[int]) -> None:
        self._wanted = rivals
        self._plan()

    def _go(self) -> None:
        self._running, self.decided = True, not self._timed

    def _seat_of(self, k: int) -> int:
        return int((self.seat + k) % self.view.num_players)

    def draw(self, canvas: Canvas) -> list[Button]:
        if self.view.choosing:
            return self._choice(canvas)
        buttons = [*self._cards(canvas), *self._partners(canvas)]
        left, unmark = canvas.size[0] - MARGIN - 124, partial(self._mark, 0)
        buttons.append(button(canvas, Box(left, 84, 124, 38), "Offer nothing", "n", unmark))
        if self.seconds is None:
            name = "Start the sand" if self._timed else "Play the tick"
            buttons.append(button(canvas, Box(left, 36, 124, 42), name, "space", self._go, True))
        canvas.text(f"This tick: {self._intent()}", (MARGIN, 137), 12, style.PAPER, room=590)
        return buttons

    def _intent(self) -> str:
        if self.action < ACCEPT_ALL:
            words = describe_action(self.action, self.view, self._variant)
            return words if self.action == self._offer else "take the call back, to change partners"
        return "change partners, and repeat any standing call"

    def _cards(self, canvas: Canvas) -> list[Button]:
        view, buttons = self.view, []
        score = score_cards(view.slot_motifs, view.picture_motif, self._variant)
        heading(canvas, "click cards to offer them", (MARGIN, 14))
        for slot, motif in enumerate(view.slot_motifs):
            marked = self._offer >> slot & 1
            place = Box(MARGIN + 51 * slot, 26, 47, 84)
            top, edge = (28, style.GOLD) if marked else (42, None)
            card(canvas, motif, Box(place.x, top, 47, 64), edge)
            canvas.text(_CARD_KEYS[slot].upper(), (place.centre[0], 116), 10, style.MUTED, "centre")
            mark = partial(self._mark, self._offer ^ 1 << slot)
            buttons.append(Button(f"card {slot}", place, _CARD_KEYS[slot], mark))
        worth = describe_score(score, self._variant)
        words = f"Collect: {MOTIF_NAMES[view.picture_motif]}. Your hand: {worth}"
        colour = style.BAD if score.penalty else style.GOOD if score.bonus else style.GOLD
        canvas.text(words, (canvas.size[0] - MARGIN, 137), 12, colour, "right")
        return buttons

    def _partners(self, canvas: Canvas) -> list[Button]:
        heading(canvas, "partners: click, or press the number", (_PARTNERS_X, 14))
        everyone = partial(self._accept, set(self._rivals))
        buttons = [button(canvas, Box(_PARTNERS_X, 36, 48, 86), "All", "e", everyone)]
        for place, k in enumerate(sorted(self._rivals, key=self._seat_of)):
            seat, wanted = self._seat_of(k), k in self._wanted
            box = Box(_PARTNERS_X + 54 + 47 * place, 36, 43, 58)
            canvas.rect(box, style.RAISED if wanted else style.TABLE, 8, style.FAINT)
            disc(canvas, seat, (box.centre[0], 56), 13)
            words, colour = ("yes", style.GOOD) if wanted else ("no", style.BAD)
            canvas.text(words, (box.centre[0], 82), 12, colour, "centre")
            switch = partial(self._accept, self._wanted ^ {k})
            only = button(canvas, Box(box.x, 98, 43, 24), "only", "", partial(self._accept, {k}))
            buttons.append(Button(f"partner {seat}", box, str(seat), switch))
            buttons.append(only._replace(name=f"only {seat}"))
        return buttons

    def _choice(self, canvas: Canvas) -> list[Button]:
        variant = self._variant
        steps = score_cards(self.view.slot_motifs, self.view.picture_motif, variant).steps
        with_bonus = f"move {steps + variant.bonus_steps}"
        with_push = f"move {steps} and push a rival {variant.push_steps} back"
        canvas.text(f"Your bonus: {with_bonus}, or {with_push}", (MARGIN, 36), 18)
        take = partial(self.play, TAKE_BONUS)
        buttons = [button(canvas, Box(MARGIN, 70, 150, 52), "Take the bonus", "b", take, True)]
        for place, k in enumerate(sorted(self._rivals, key=self._seat_of)):
            seat, box = self._seat_of(k), Box(MARGIN + 166 + 104 * place, 70, 96, 52)
            push = partial(self.play, PUSH + k)
            buttons.append(button(canvas, box, f"Push {seat}", str(seat), push))
            disc(canvas, seat, (box.right - 6, box.y + 4), 10)
        return buttons
