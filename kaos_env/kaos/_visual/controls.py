"""The human player's controls in Kaos and Super Kaos: offers, partners and the bonus choice."""

from functools import partial

from kaos_env._base import View
from kaos_env._visual import MARGIN, Box, Button, Canvas, Controls, button, disc, heading, style

from .._cards import (
    ACCEPT_ALL,
    ACCEPT_ONLY,
    HOURGLASS_SECONDS,
    PUSH,
    TAKE_BONUS,
    TOGGLE_ACCEPT,
    Variant,
)
from .._text import MOTIF_NAMES, describe_action, describe_score, score_cards
from .sprites import card

_CARD_KEYS = "asdfghjk"
_PARTNERS_X = 440


class KaosControls(Controls):
    """Controls with which a human player selects cards to offer and rivals to accept.

    A seat has only one action per tick. Changing the accepted rivals and then making the offer can
    therefore take several ticks.
    """

    def __init__(self, seat: int, ticks_per_round: int, variant: Variant, timed: bool) -> None:
        super().__init__(seat)
        self._ticks_per_round, self._variant, self._timed = ticks_per_round, variant, timed
        # `_offer` is a bitmask of the selected slots, which is also the action that offers them.
        self._offer, self._trading_started = 0, False
        self._accepted: set[int] = set()
        """The rivals that the player has chosen to accept. Rival k sits k seats clockwise."""

    def set_view(self, view: View) -> None:
        super().set_view(view)
        self._rivals = range(1, view.num_players)
        if view.ticks_left in (0, self._ticks_per_round) or not self._trading_started:
            current_call = sum(on << slot for slot, on in enumerate(view.own_call))
            self._offer, self._trading_started = current_call if view.trading else 0, False
            self._accepted = {k for k in self._rivals if view.accepts[k - 1]}
        elif view.swap_partner and view.swap_age == 0:
            self._offer = 0
        self._choose_action()

    @property
    def time_limit(self) -> float | None:
        return (
            HOURGLASS_SECONDS / self._ticks_per_round
            if self._timed and self._trading_started
            else None
        )

    @property
    def accepts_input_early(self) -> bool:
        return self._trading_started

    def _choose_action(self) -> None:
        """Set `action` for the next tick, from the cards and rivals that the player has selected.

        The accepted rivals are changed before the offer is made. An action that changes them also
        offers the cards of the current call again. If the player has since selected other cards,
        the old ones could be swapped, so the call is withdrawn first.
        """
        view = self.view
        mismatched = [k for k in self._rivals if view.accepts[k - 1] != (k in self._accepted)]
        called = sorted(m for m, on in zip(view.slot_motifs, view.own_call, strict=True) if on)
        selected = sorted(m for slot, m in enumerate(view.slot_motifs) if self._offer >> slot & 1)
        if not mismatched:
            self.action = self._offer
        elif called and called != selected:
            self.action = 0
        elif len(self._accepted) == len(self._rivals):
            self.action = ACCEPT_ALL
        elif len(self._accepted) == 1:
            self.action = ACCEPT_ONLY + min(self._accepted)
        else:
            self.action = TOGGLE_ACCEPT + min(mismatched, key=lambda k: k in self._accepted)

    def _set_offer(self, offer: int) -> None:
        self._offer = offer
        self._choose_action()

    def _set_accepted(self, rivals: set[int]) -> None:
        self._accepted = rivals
        self._choose_action()

    def _start_or_play_tick(self) -> None:
        """Start the hourglass in a timed game, or play one tick in an untimed game."""
        self._trading_started, self.decided = True, not self._timed

    def _seat_of_rival(self, k: int) -> int:
        return int((self.seat + k) % self.view.num_players)

    def draw(self, canvas: Canvas) -> list[Button]:
        if self.view.choosing:
            return self._draw_bonus_choice(canvas)
        buttons = [*self._draw_cards(canvas), *self._draw_partners(canvas)]
        left, clear_offer = canvas.size[0] - MARGIN - 124, partial(self._set_offer, 0)
        buttons.append(button(canvas, Box(left, 84, 124, 38), "Offer nothing", "n", clear_offer))
        if self.time_limit is None:
            name = "Start trading" if self._timed else "Play the tick"
            buttons.append(
                button(
                    canvas, Box(left, 36, 124, 42), name, "space", self._start_or_play_tick, True
                )
            )
        canvas.text(
            f"This tick: {self._describe_next_action()}",
            (MARGIN, 137),
            12,
            style.PAPER,
            max_width=590,
        )
        return buttons

    def _describe_next_action(self) -> str:
        if self.action < ACCEPT_ALL:
            description = describe_action(self.action, self.view, self._variant)
            return (
                description
                if self.action == self._offer
                else "take the call back, to change partners"
            )
        return "change partners, and repeat any unmatched offer"

    def _draw_cards(self, canvas: Canvas) -> list[Button]:
        """Draw the hand and its score, and return a button for each card."""
        view, buttons = self.view, []
        score = score_cards(view.slot_motifs, view.picture_motif, self._variant)
        heading(canvas, "click cards to offer them", (MARGIN, 14))
        for slot, motif in enumerate(view.slot_motifs):
            selected = self._offer >> slot & 1
            click_area = Box(MARGIN + 51 * slot, 26, 47, 84)
            top, edge = (28, style.GOLD) if selected else (42, None)
            card(canvas, motif, Box(click_area.x, top, 47, 64), edge)
            canvas.text(
                _CARD_KEYS[slot].upper(), (click_area.centre[0], 116), 10, style.MUTED, "centre"
            )
            toggle = partial(self._set_offer, self._offer ^ 1 << slot)
            buttons.append(Button(f"card {slot}", click_area, _CARD_KEYS[slot], toggle))
        score_text = describe_score(score, self._variant)
        label = f"Collect: {MOTIF_NAMES[view.picture_motif]}. Your hand: {score_text}"
        colour = style.BAD if score.penalty else style.GOOD if score.bonus else style.GOLD
        canvas.text(label, (canvas.size[0] - MARGIN, 137), 12, colour, "right")
        return buttons

    def _draw_partners(self, canvas: Canvas) -> list[Button]:
        """Draw the choice of partners, and return its buttons."""
        heading(canvas, "partners: click, or press the number", (_PARTNERS_X, 14))
        everyone = partial(self._set_accepted, set(self._rivals))
        buttons = [button(canvas, Box(_PARTNERS_X, 36, 48, 86), "All", "e", everyone)]
        for column, k in enumerate(sorted(self._rivals, key=self._seat_of_rival)):
            seat, accepted = self._seat_of_rival(k), k in self._accepted
            box = Box(_PARTNERS_X + 54 + 47 * column, 36, 43, 58)
            canvas.rect(box, style.RAISED if accepted else style.TABLE, 8, style.FAINT)
            disc(canvas, seat, (box.centre[0], 56), 13)
            label, colour = ("yes", style.GOOD) if accepted else ("no", style.BAD)
            canvas.text(label, (box.centre[0], 82), 12, colour, "centre")
            switch = partial(self._set_accepted, self._accepted ^ {k})
            only = button(
                canvas, Box(box.x, 98, 43, 24), "only", "", partial(self._set_accepted, {k})
            )
            buttons.append(Button(f"partner {seat}", box, str(seat), switch))
            buttons.append(only._replace(name=f"only {seat}"))
        return buttons

    def _draw_bonus_choice(self, canvas: Canvas) -> list[Button]:
        """Draw the choice between extra squares and a push, and return its buttons."""
        variant = self._variant
        steps = score_cards(self.view.slot_motifs, self.view.picture_motif, variant).steps
        with_bonus = f"move {steps + variant.bonus_steps}"
        with_push = f"move {steps} and push a rival {variant.push_steps} back"
        canvas.text(f"Your bonus: {with_bonus}, or {with_push}", (MARGIN, 36), 18)
        take = partial(self.play, TAKE_BONUS)
        buttons = [button(canvas, Box(MARGIN, 70, 150, 52), "Take the bonus", "b", take, True)]
        for column, k in enumerate(sorted(self._rivals, key=self._seat_of_rival)):
            seat, box = self._seat_of_rival(k), Box(MARGIN + 166 + 104 * column, 70, 96, 52)
            push = partial(self.play, PUSH + k)
            buttons.append(button(canvas, box, f"Push {seat}", str(seat), push))
            disc(canvas, seat, (box.right - 6, box.y + 4), 10)
        return buttons
