"""The picture of Kaos and Super Kaos: a row for each seat, under the hourglass."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kaos_env import _visual as visual
from kaos_env._base import counted
from kaos_env._core import NOBODY
from kaos_env._visual import MARGIN, Artist, Box, Canvas, Colour, History, TopActions, style

from .. import _cards as terms
from .._cards import HAND_SIZE, SAND_SECONDS, Variant
from .._words import bonus_sets, describe_ticks, is_dump, offered_slots, score_cards
from .lanes import Lanes, legend
from .scene import PENALTY, Cards, Row, Scene, Step, Verdict, more_steps
from .sprites import card, hourglass, square

_TOP, _ROW, _FOOT = 104, 72, 40
_NAMES, _SLOT, _CALLS, _TOP_ACTIONS = 136, 32, 92, 160
"""The widths of the columns, and of a card's place in a hand."""
_SWAPS = style.SKY, style.GOLD, style.VIOLET, style.GOOD
_PLAIN_CAPTIONS = {0: "no offer", terms.ACCEPT_ALL: "accept all"}
_LONGEST_WALK = 2.4
"""Seconds. A pawn with a longer way walks faster."""


class KaosArtist(Artist[Scene]):
    def __init__(
        self, title: str, rules: np.void, variant: Variant, options: visual.ViewOptions
    ) -> None:
        super().__init__(options)
        self._title, self._rules, self._variant = title, rules, variant
        self._lanes = Lanes(rules)
        self._hand_x = MARGIN + _NAMES + self._lanes.width + 16
        self._call_x = self._hand_x + HAND_SIZE * _SLOT + 8
        self._top_actions_x = self._call_x + _CALLS
        width = max(self._top_actions_x + _TOP_ACTIONS * options.with_top_actions + MARGIN, 976)
        self.size = width + width % 2, _TOP + _ROW * len(options.names) + _FOOT

    def _step(self, history: History) -> Step:
        return Step(history, int(self._rules["ring"]), self._variant, self.options.viewer)

    def film(self, history: History) -> Iterator[tuple[Scene, float]]:
        step = self._step(history)
        if step.swaps:
            offers = step.offers()
            yield offers, 0.24
            for share, seconds in self.motion(0.4):
                yield replace(offers, flight=visual.eased(share)), seconds
        if not step.revealed:
            return
        scene = step.reveal(moved=False)
        if step.traded:
            yield scene, 1.6
        for seat, start, end, news in step.moves():
            scene = replace(scene, news=news, in_focus=seat)
            for share, seconds in self.motion(min(0.12 * abs(end - start), _LONGEST_WALK)):
                yield scene.with_pawn(seat, start + (end - start) * share), seconds
            scene = scene.with_pawn(seat, end)
            yield scene, 0.6
        if step.redealt:
            yield step.shuffling(), 1.4

    def outcome(self, history: History) -> Scene:
        step = self._step(history)
        return step.reveal(moved=True) if step.revealed else step.trading()

    def waiting(self, history: History) -> tuple[Scene, float]:
        step = self._step(history)
        if step.sand_out:
            return step.reveal(moved=True), 1.4
        return step.trading(), 0.56 if step.traded and not step.revealed else 1.2

    def board(self) -> Canvas:
        return self._lanes.whole(self._title)

    def paint(self, scene: Scene, top_actions: TopActions, elapsed: float | None = None) -> Canvas:
        canvas = Canvas(self.size)
        self._header(canvas, scene, elapsed)
        swapping = {seat for swap in scene.swaps for seat in swap[:2]}
        for seat, row in enumerate(scene.rows):
            top = _TOP + seat * _ROW
            panel = Box(MARGIN, top, self.size[0] - 2 * MARGIN, _ROW - 4)
            outline = style.SEATS[seat] if seat == scene.in_focus else None
            canvas.rect(panel, style.PANEL, 10, outline, 2)
            self._name(canvas, scene, seat)
            self._lanes.draw(canvas, (MARGIN + _NAMES, top), seat, row.lane, row.progress)
            self._hand(canvas, row, seat, in_flight=seat in swapping and scene.flight > 0)
            if row.verdict:
                self._verdict(canvas, row.verdict, top)
            elif row.offered and seat not in swapping:
                self._call(canvas, len(row.offered), top)
            if not row.verdict or scene.in_focus == seat:
                self._top_actions(canvas, scene, seat, top_actions)
        self._swaps(canvas, scene)
        self._footer(canvas)
        return canvas

    def _header(self, canvas: Canvas, scene: Scene, elapsed: float | None) -> None:
        ticks = int(self._rules["ticks_per_round"])
        sand = max(scene.ticks_left - (elapsed or 0), 0) / ticks
        in_doubt = max(min(self._variant.sand_spread, scene.ticks_left - 1), 0) / ticks
        canvas.text(self._title, (MARGIN, 34), 22 if " " in self._title else 30)
        viewer = self.options.viewer
        view = "spectator's view" if viewer is None else f"player {viewer}'s view"
        canvas.text(view, (MARGIN, 58), 11, style.MUTED)
        x = MARGIN + _NAMES + 28
        canvas.stamp(hourglass(round(sand, 2), round(in_doubt, 2)), (x, 44), 54)
        if scene.ticks_left == 0:
            news = scene.news
        elif elapsed is None:
            news = f"Trading: {describe_ticks(scene.ticks_left, self._variant)} left"
        else:
            news = f"Trading: {_seconds(sand - in_doubt, sand)} left"
        if scene.redealt:
            news = f"The cards were dealt again. {news}"
        canvas.text(news, (x + 42, 34), 20, style.PAPER if scene.winner == NOBODY else style.GOLD)
        bar = Box(x + 42, 55, self.size[0] - MARGIN - x - 42, 7)
        canvas.rect(bar, style.RAISED, 3.5)
        if sand:
            colour = style.GOLD if sand > 0.2 else style.BAD
            canvas.rect(bar._replace(width=bar.width * sand), colour, 3.5)
        if in_doubt:
            _doubtful(canvas, bar._replace(width=bar.width * in_doubt))
        visual.heading(canvas, "player", (MARGIN + 10, _TOP - 11))
        visual.heading(canvas, "lane: out to the ring and back", (MARGIN + _NAMES + 2, _TOP - 11))
        visual.heading(canvas, "hand", (self._hand_x + 2, _TOP - 11))
        second = "move" if scene.rows[0].verdict else "call, swap"
        visual.heading(canvas, second, (self._call_x + 4, _TOP - 11))
        if self.options.with_top_actions:
            visual.heading(canvas, "likeliest actions", (self._top_actions_x + 2, _TOP - 11))

    def _footer(self, canvas: Canvas) -> None:
        y = self.size[1] - 22
        x = legend(canvas, y) + 8
        canvas.circle((x, y), 4.5, style.SKY, style.INK)
        canvas.text("just received", (x + 9, y), 11, style.MUTED)

    def _name(self, canvas: Canvas, scene: Scene, seat: int) -> None:
        row, top, x = scene.rows[seat], _TOP + seat * _ROW, MARGIN + 38
        visual.disc(canvas, seat, (MARGIN + 20, top + 20), 12)
        canvas.text(self.options.names[seat], (x, top + 20), 13, room=_NAMES - 42)
        progress = f"{round(row.progress)} of {self._rules['home']}"
        canvas.text(progress, (x, top + 39), 11, style.MUTED)
        if seat == scene.winner:
            visual.star(canvas, (MARGIN + 20, top + 49), 13)
        elif seat == scene.first_mover:
            visual.tag(canvas, "1st", (MARGIN + 20, top + 42), style.PAPER, 9)
        if row.refused:
            accepted = [s for s in range(len(scene.rows)) if s not in (seat, *row.refused)]
            accepts_few = len(accepted) < len(row.refused)
            word, seats = ("only", accepted) if accepts_few else ("not", row.refused)
            words = f"{word} with {', '.join(map(str, seats))}" if seats else "with no one"
            canvas.text(words, (x, top + 55), 10, style.VIOLET)

    def _card_box(self, seat: int, slot: int, raised: bool) -> Box:
        top = _TOP + seat * _ROW + (3 if raised else 12)
        return Box(self._hand_x + slot * _SLOT + 1, top, _SLOT - 3, 38)

    def _hand(self, canvas: Canvas, row: Row, seat: int, in_flight: bool) -> None:
        for slot in range(HAND_SIZE):
            box = self._card_box(seat, slot, slot in row.offered)
            if in_flight and slot in row.offered:
                continue
            card(canvas, row.motif(slot), box)
            if slot in row.new:
                canvas.circle((box.centre[0], box.y - 1), 4.5, style.SKY, style.INK)
        if row.cards is None:
            return
        score = score_cards(row.cards, row.picture, self._variant)
        if row.picture in row.cards:
            words = f"{score.cards} pictures" if score.cards > 1 else "1"
            self._brace(canvas, seat, row.cards, row.picture, words, style.GOLD)
        if not self._variant.bonus_rules:
            return
        for motif in bonus_sets(row.cards, row.picture):
            colour = style.BAD if score.penalty else style.GOOD if score.bonus else style.VIOLET
            words = "set: penalty" if score.penalty else "set: bonus" if score.bonus else "set"
            self._brace(canvas, seat, row.cards, motif, words, colour)

    def _brace(
        self, canvas: Canvas, seat: int, cards: Cards, motif: int, words: str, colour: Colour
    ) -> None:
        """Mark the cards of one motif, which lie side by side."""
        first = self._card_box(seat, cards.index(motif), False)
        bar = Box(first.x, first.bottom + 2, cards.count(motif) * _SLOT - 3, 13)
        canvas.rect(bar, colour, 4)
        canvas.text(words, bar.centre, 10, style.INK, "centre")

    def _call(self, canvas: Canvas, count: int, top: float) -> None:
        x, y = self._call_x + 22, top + 31
        canvas.polygon([(x - 22, y + 12), (x - 10, y - 2), (x - 4, y + 10)], style.PAPER)
        canvas.rect(Box.around((x, y), 32, 28), style.PAPER, 10)
        canvas.text(f"{count}!", (x, y + 1), 17, style.INK, "centre")

    def _verdict(self, canvas: Canvas, verdict: Verdict, top: float) -> None:
        colour = {PENALTY: style.BAD, "": style.GOLD}.get(verdict.note, style.GOOD)
        x, y = self._call_x + _CALLS / 2 - 4, top + (26 if verdict.note else 34)
        words = f"{verdict.steps:+}".replace("-", "\N{EN DASH}") if verdict.steps else "stays"
        size, ink = (28, colour) if verdict.steps else (16, style.MUTED)
        canvas.text(words, (x, y), size, ink, "centre")
        canvas.text(verdict.note, (x, top + 51), 11, colour, "centre")

    def _swaps(self, canvas: Canvas, scene: Scene) -> None:
        """A two-headed arrow for each swap, and the cards on their way."""
        nested = sorted(scene.swaps, key=lambda swap: swap[1] - swap[0])
        for depth, (one, other, count) in enumerate(nested):
            near, far, colour = self._call_x + 4, self._call_x + 50 + 10 * depth, _SWAPS[depth]
            upper, lower = (_TOP + seat * _ROW + 31 for seat in (one, other))
            middle = far, (upper + lower) / 2
            for y in upper, lower:
                turn = math.copysign(8, middle[1] - y)
                canvas.arrow([middle, (far, y + turn), (far - 8, y), (near, y)], colour, 2.5)
                visual.tag(canvas, str(count), (self._call_x + 26, y), colour, 13)
        if scene.flight:
            for colour, (one, other, _) in zip(_SWAPS, nested, strict=False):
                self._flying(canvas, scene, one, other, colour)
                self._flying(canvas, scene, other, one, colour)

    def _flying(self, canvas: Canvas, scene: Scene, seat: int, partner: int, edge: Colour) -> None:
        row = scene.rows[seat]
        for slot, gap in zip(row.offered, scene.rows[partner].offered, strict=True):
            start, end = self._card_box(seat, slot, True), self._card_box(partner, gap, True)
            x, y = visual.between(start.centre, end.centre, scene.flight)
            swerve = math.copysign(22, partner - seat) * math.sin(math.pi * scene.flight)
            box = Box.around((x + swerve, y), start.width, start.height)
            card(canvas, row.motif(slot), box, edge)

    def _top_actions(self, canvas: Canvas, scene: Scene, seat: int, by_seat: TopActions) -> None:
        row, top = scene.rows[seat], _TOP + seat * _ROW
        for place, (action, percent) in enumerate(by_seat.get(seat, ())):
            if row.cards is None or (action >= terms.TAKE_BONUS) != bool(row.verdict):
                return
            box = Box(self._top_actions_x, top + 5 + 20 * place, _TOP_ACTIONS - 8, 18)
            x, y = visual.probability_bar(canvas, box, percent), box.centre[1]
            if not 0 < action < terms.NUM_OFFERS:
                canvas.text(_caption(action, seat, scene, self._variant), (x, y), 11)
                continue
            slots = offered_slots(action)
            dumps = is_dump(row.cards, row.picture, action, self._variant)
            pitch = min(18, (box.right - x - 16 - 40 * dumps) / max(len(slots) - 1, 1))
            for index, slot in enumerate(slots):
                square(canvas, row.cards[slot], (x + 8 + index * pitch, y), 17)
            if dumps:
                visual.tag(canvas, "dump", (box.right - 18, y), style.BAD, 10)


def _seconds(least: float, most: float) -> str:
    """The time that is left, from two shares of a full hourglass."""
    low, high = max(math.ceil(least * SAND_SECONDS - 1e-9), 1), math.ceil(most * SAND_SECONDS)
    is_range = least < most and low < high
    return f"{low} to {high} seconds" if is_range else counted(high, "second")


def _doubtful(canvas: Canvas, bar: Box) -> None:
    """Break up the part of the sand's bar in which the round may end."""
    for x in range(5, int(bar.width), 9):
        canvas.rect(bar._replace(x=bar.x + x, width=min(4, bar.width - x)), style.RAISED)
    canvas.text("dashed: the sand may run out", (bar.x, bar.bottom + 9), 10, style.MUTED)


def _caption(action: int, seat: int, scene: Scene, variant: Variant) -> str:
    """An action that offers no card, with a rival named by seat."""
    if action == terms.TAKE_BONUS:
        return more_steps(variant)
    if action in _PLAIN_CAPTIONS:
        return _PLAIN_CAPTIONS[action]
    base = max(first for first in (terms.ACCEPT_ONLY, terms.SWITCH, terms.PUSH) if first < action)
    rival = (seat + action - base) % len(scene.rows)
    switch = "accept" if rival in scene.rows[seat].refused else "refuse"
    verb = {terms.PUSH: "push", terms.SWITCH: switch, terms.ACCEPT_ONLY: "only with"}[base]
    return f"{verb} player {rival}"
