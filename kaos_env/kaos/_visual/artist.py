"""Drawing of Kaos and Super Kaos: a header with the hourglass, and a row for each seat."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kaos_env import _visual as visual
from kaos_env._base import format_count
from kaos_env._core import NOBODY, Frame
from kaos_env._visual import MARGIN, Artist, Box, Canvas, Colour, History, LikeliestActions, style

from .. import _cards as constants
from .._cards import HAND_SIZE, Variant
from .._events import Cards
from .._narrator import KaosNarrator, SeatRow, TableView
from .._text import bonus_sets, is_dump, offered_slots, score_cards
from .lanes import Lanes, legend
from .scene import MoveLabel, Scene, offers_scene, reveal_scene, trading_scene
from .sprites import card, hourglass, square

# Sizes in pixels. A row shows one seat.
_HEADER_HEIGHT, _ROW_HEIGHT, _FOOTER_HEIGHT = 104, 72, 40
_NAME_WIDTH, _SLOT_WIDTH, _CALL_WIDTH, _ACTIONS_WIDTH = 136, 32, 92, 160
_SWAP_COLOURS = style.SKY, style.GOLD, style.VIOLET, style.GOOD
_FIXED_CAPTIONS = {0: "no offer", constants.ACCEPT_ALL: "accept all"}
_MAX_MOVE_SECONDS = 2.4
"""The longest time that the animation of a move takes. Longer moves are played faster."""


class KaosArtist(Artist[Scene]):
    """The artist of Kaos and Super Kaos. See `Artist` for the meaning of its public methods."""

    def __init__(
        self, title: str, rules: np.void, variant: Variant, options: visual.ViewOptions
    ) -> None:
        super().__init__(options)
        self._title, self._rules, self._variant = title, rules, variant
        self._lanes = Lanes(rules)
        self._hand_x = MARGIN + _NAME_WIDTH + self._lanes.width + 16
        self._call_x = self._hand_x + HAND_SIZE * _SLOT_WIDTH + 8
        self._likeliest_actions_x = self._call_x + _CALL_WIDTH
        width = max(
            self._likeliest_actions_x + _ACTIONS_WIDTH * options.with_likeliest_actions + MARGIN,
            976,
        )
        self.size = (
            width + width % 2,
            _HEADER_HEIGHT + _ROW_HEIGHT * len(options.names) + _FOOTER_HEIGHT,
        )

    def _frames(self, history: History) -> list[Frame[TableView]]:
        """Return the frames of the last step. Steps before the last trading tick do not matter."""
        first = max((i for i in range(len(history) - 1) if history[i]["ticks_left"]), default=0)
        narrator = KaosNarrator(self._rules, self._variant, self.options.viewer)
        return [narrator.tell(record) for record in list(history)[first:]][-1]

    def animate_step(self, history: History) -> Iterator[tuple[Scene, float]]:
        frames = self._frames(history)
        if (offers := offers_scene(frames[0])).swaps:
            yield offers, 0.24
            for fraction, seconds in self.motion_frames(0.4):
                yield replace(offers, swap_fraction=visual.smoothstep(fraction)), seconds
        for frame in (frame for frame in frames if frame.position.revealed):
            yield from self._animate_reveal(frame)
            if (redeal := next(iter(frames[-1].events), None)) and redeal.kind == "redeal":
                scene = reveal_scene(frame)
                rows = tuple(replace(row, cards=None) for row in scene.rows)
                yield replace(scene, rows=rows, headline=redeal.words()), 1.4

    def _animate_reveal(self, frame: Frame[TableView]) -> Iterator[tuple[Scene, float]]:
        for told, event in enumerate(frame.events, 1):
            scene = reveal_scene(frame, told)
            if event.kind == "reveal":
                yield scene, 1.6
            elif event.path:
                start, end = event.path
                duration = min(0.12 * abs(end - start), _MAX_MOVE_SECONDS)
                for fraction, seconds in self.motion_frames(duration):
                    yield scene.with_pawn(event.pawn, start + (end - start) * fraction), seconds
                yield scene, 0.6

    def summary_scene(self, history: History) -> Scene:
        frames = self._frames(history)
        reveal = next((frame for frame in frames if frame.position.revealed), None)
        return reveal_scene(reveal) if reveal else trading_scene(frames[-1])

    def position_scene(self, history: History) -> tuple[Scene, float]:
        frame = self._frames(history)[-1]
        if frame.position.revealed:
            return reveal_scene(frame), 1.4
        starts_round = any(event.kind == "round" for event in frame.events)
        return trading_scene(frame), 1.2 if starts_round else 0.56

    def board(self) -> Canvas:
        return self._lanes.draw_board(self._title)

    def paint(self, scene: Scene, likeliest_actions: LikeliestActions) -> Canvas:
        canvas = Canvas(self.size)
        self._draw_header(canvas, scene)
        swapping = {seat for swap in scene.swaps for seat in swap[:2]}
        for seat, row in enumerate(scene.rows):
            top = _HEADER_HEIGHT + seat * _ROW_HEIGHT
            panel = Box(MARGIN, top, self.size[0] - 2 * MARGIN, _ROW_HEIGHT - 4)
            outline = style.SEATS[seat] if seat == scene.in_focus else None
            canvas.rect(panel, style.PANEL, 10, outline, 2)
            self._draw_player(canvas, scene, seat)
            self._lanes.draw(canvas, (MARGIN + _NAME_WIDTH, top), seat, row.lane, row.progress)
            self._draw_hand(
                canvas, row, seat, in_flight=seat in swapping and scene.swap_fraction > 0
            )
            if scene.move_labels:
                self._draw_move_label(canvas, scene.move_labels[seat], top)
            elif row.offered and seat not in swapping:
                self._draw_call(canvas, len(row.offered), top)
            if not scene.move_labels or scene.in_focus == seat:
                self._draw_likeliest_actions(canvas, scene, seat, likeliest_actions)
        self._draw_swaps(canvas, scene)
        self._draw_footer(canvas)
        return canvas

    def _draw_header(self, canvas: Canvas, scene: Scene) -> None:
        """Draw the title, the hourglass, the headline, the time bar and the column headings."""
        ticks = int(self._rules["ticks_per_round"])
        time_left = scene.ticks_left / ticks
        # With the setting `sand_spread`, a round may end early by up to this fraction of a round.
        uncertain_time = max(min(self._variant.sand_spread, scene.ticks_left - 1), 0) / ticks
        canvas.text(self._title, (MARGIN, 34), 22 if " " in self._title else 30)
        viewer = self.options.viewer
        view = "spectator's view" if viewer is None else f"player {viewer}'s view"
        canvas.text(view, (MARGIN, 58), 11, style.MUTED)
        x = MARGIN + _NAME_WIDTH + 28
        canvas.stamp(hourglass(round(time_left, 2), round(uncertain_time, 2)), (x, 44), 54)
        colour = style.PAPER if scene.winner == NOBODY else style.GOLD
        size = 20 if len(scene.headline) < 70 else 13 if len(scene.headline) < 115 else 10.5
        canvas.text(scene.headline, (x + 42, 34), size, colour, "left", self.size[0] - x - 50)
        bar = Box(x + 42, 55, self.size[0] - MARGIN - x - 42, 7)
        canvas.rect(bar, style.RAISED, 3.5)
        if time_left:
            colour = style.GOLD if time_left > 0.2 else style.BAD
            canvas.rect(bar._replace(width=bar.width * time_left), colour, 3.5)
        if uncertain_time:
            _draw_uncertain_time(canvas, bar._replace(width=bar.width * uncertain_time))
        visual.heading(canvas, "player", (MARGIN + 10, _HEADER_HEIGHT - 11))
        visual.heading(
            canvas,
            "lane: out to the ring and back",
            (MARGIN + _NAME_WIDTH + 2, _HEADER_HEIGHT - 11),
        )
        visual.heading(canvas, "hand", (self._hand_x + 2, _HEADER_HEIGHT - 11))
        call_heading = "move" if scene.move_labels else "call, swap"
        visual.heading(canvas, call_heading, (self._call_x + 4, _HEADER_HEIGHT - 11))
        if self.options.with_likeliest_actions:
            visual.heading(
                canvas, "likeliest actions", (self._likeliest_actions_x + 2, _HEADER_HEIGHT - 11)
            )

    def _draw_footer(self, canvas: Canvas) -> None:
        y = self.size[1] - 22
        x = legend(canvas, y) + 8
        canvas.circle((x, y), 4.5, style.SKY, style.INK)
        canvas.text("just received", (x + 9, y), 11, style.MUTED)

    def _draw_player(self, canvas: Canvas, scene: Scene, seat: int) -> None:
        """Draw a seat's name, its progress and the rivals that it accepts.

        A star marks the winner, and "1st" marks the seat that moves first at the reveal.
        """
        row, top, x = scene.rows[seat], _HEADER_HEIGHT + seat * _ROW_HEIGHT, MARGIN + 38
        visual.disc(canvas, seat, (MARGIN + 20, top + 20), 12)
        canvas.text(self.options.names[seat], (x, top + 20), 13, max_width=_NAME_WIDTH - 42)
        progress = f"{round(row.progress)} of {self._rules['home']}"
        canvas.text(progress, (x, top + 39), 11, style.MUTED)
        if seat == scene.winner:
            visual.star(canvas, (MARGIN + 20, top + 49), 13)
        elif seat == scene.first_mover:
            visual.tag(canvas, "1st", (MARGIN + 20, top + 42), style.PAPER, 9)
        if row.refused:
            accepted = [s for s in range(len(scene.rows)) if s not in (seat, *row.refused)]
            accepts_few = len(accepted) < len(row.refused)
            prefix, seats = ("only", accepted) if accepts_few else ("not", row.refused)
            label = f"{prefix} with {', '.join(map(str, seats))}" if seats else "with no one"
            canvas.text(label, (x, top + 55), 10, style.VIOLET)

    def _card_box(self, seat: int, slot: int, raised: bool) -> Box:
        top = _HEADER_HEIGHT + seat * _ROW_HEIGHT + (3 if raised else 12)
        return Box(self._hand_x + slot * _SLOT_WIDTH + 1, top, _SLOT_WIDTH - 3, 38)

    def _draw_hand(self, canvas: Canvas, row: SeatRow, seat: int, in_flight: bool) -> None:
        """Draw a seat's cards, with labels under its picture cards and bonus sets.

        If `in_flight` is true, the offered cards are left out, because they are drawn moving to the
        swap partner.
        """
        for slot in range(HAND_SIZE):
            box = self._card_box(seat, slot, slot in row.offered)
            if in_flight and slot in row.offered:
                continue
            card(canvas, _motif(row, slot), box)
            if slot in row.received:
                canvas.circle((box.centre[0], box.y - 1), 4.5, style.SKY, style.INK)
        if row.cards is None:
            return
        score = score_cards(row.cards, row.picture, self._variant)
        if held := row.cards.count(row.picture):
            label = f"{held} pictures" if held > 1 else "1"
            if held > score.cards:
                label += f", only {score.cards} count"
            self._draw_group_label(canvas, seat, row.cards, row.picture, label, style.GOLD)
        if not self._variant.bonus_rules:
            return
        for motif in bonus_sets(row.cards, row.picture):
            colour = style.BAD if score.penalty else style.GOOD if score.bonus else style.VIOLET
            label = "set: penalty" if score.penalty else "set: bonus" if score.bonus else "set"
            self._draw_group_label(canvas, seat, row.cards, motif, label, colour)

    def _draw_group_label(
        self, canvas: Canvas, seat: int, cards: Cards, motif: int, label: str, colour: Colour
    ) -> None:
        """Draw a labelled bar under the cards of one motif, which are in adjacent slots."""
        first = self._card_box(seat, cards.index(motif), False)
        bar = Box(first.x, first.bottom + 2, cards.count(motif) * _SLOT_WIDTH - 3, 13)
        canvas.rect(bar, colour, 4)
        canvas.text(label, bar.centre, 10, style.INK, "centre")

    def _draw_call(self, canvas: Canvas, count: int, top: float) -> None:
        """Draw a speech bubble with the number of cards called."""
        x, y = self._call_x + 22, top + 31
        canvas.polygon([(x - 22, y + 12), (x - 10, y - 2), (x - 4, y + 10)], style.PAPER)
        canvas.rect(Box.around((x, y), 32, 28), style.PAPER, 10)
        canvas.text(f"{count}!", (x, y + 1), 17, style.INK, "centre")

    def _draw_move_label(self, canvas: Canvas, move: MoveLabel, top: float) -> None:
        if not move.squares:  # the pawn has not had its turn
            return
        colour = style.GOOD if "bonus" in move.notes else style.GOLD
        colour = style.BAD if {"penalty", "pushed"} & {*move.notes} else colour
        x, y = self._call_x + _CALL_WIDTH / 2 - 4, top + (26 if move.notes else 34)
        label = " ".join(f"{squares:+}" for squares in move.squares if squares)
        size = 28 if len(label) < 4 else 20 if len(label) < 7 else 13
        size, ink = (size, colour) if label else (16, style.MUTED)
        canvas.text(label.replace("-", "\N{EN DASH}") or "stays", (x, y), size, ink, "centre")
        notes = ", ".join(dict.fromkeys(move.notes))
        canvas.text(notes, (x, top + 51), 11, colour, "centre", _CALL_WIDTH)

    def _draw_swaps(self, canvas: Canvas, scene: Scene) -> None:
        """Draw a two-headed arrow for each swap, and any cards that are moving between hands."""
        # Arrows between distant seats reach further right, so that they go around shorter arrows.
        by_distance = sorted(scene.swaps, key=lambda swap: swap[1] - swap[0])
        for depth, (seat_a, seat_b, count) in enumerate(by_distance):
            tip_x, bend_x, colour = (
                self._call_x + 4,
                self._call_x + 50 + 10 * depth,
                _SWAP_COLOURS[depth],
            )
            upper, lower = (_HEADER_HEIGHT + seat * _ROW_HEIGHT + 31 for seat in (seat_a, seat_b))
            middle = bend_x, (upper + lower) / 2
            for y in upper, lower:
                turn = math.copysign(8, middle[1] - y)
                canvas.arrow([middle, (bend_x, y + turn), (bend_x - 8, y), (tip_x, y)], colour, 2.5)
                visual.tag(canvas, str(count), (self._call_x + 26, y), colour, 13)
        if scene.swap_fraction:
            for colour, (seat_a, seat_b, _) in zip(_SWAP_COLOURS, by_distance, strict=False):
                self._draw_moving_cards(canvas, scene, seat_a, seat_b, colour)
                self._draw_moving_cards(canvas, scene, seat_b, seat_a, colour)

    def _draw_moving_cards(
        self, canvas: Canvas, scene: Scene, seat: int, partner: int, edge: Colour
    ) -> None:
        """Draw the seat's offered cards on their way to the partner's hand."""
        row = scene.rows[seat]
        for slot, target_slot in zip(row.offered, scene.rows[partner].offered, strict=True):
            start, end = (
                self._card_box(seat, slot, True),
                self._card_box(partner, target_slot, True),
            )
            x, y = visual.between(start.centre, end.centre, scene.swap_fraction)
            swerve = math.copysign(22, partner - seat) * math.sin(math.pi * scene.swap_fraction)
            box = Box.around((x + swerve, y), start.width, start.height)
            card(canvas, _motif(row, slot), box, edge)

    def _draw_likeliest_actions(
        self, canvas: Canvas, scene: Scene, seat: int, by_seat: LikeliestActions
    ) -> None:
        """Draw the seat's most probable actions, unless its hand is hidden.

        Trading actions are drawn only during trading. The actions of the bonus choice are drawn
        only at the reveal.
        """
        row, top = scene.rows[seat], _HEADER_HEIGHT + seat * _ROW_HEIGHT
        for line, (action, percent) in enumerate(by_seat.get(seat, ())):
            if row.cards is None or (action >= constants.TAKE_BONUS) != bool(scene.move_labels):
                return
            box = Box(self._likeliest_actions_x, top + 5 + 20 * line, _ACTIONS_WIDTH - 8, 18)
            x, y = visual.probability_bar(canvas, box, percent), box.centre[1]
            if not 0 < action < constants.NUM_OFFERS:
                canvas.text(_action_caption(action, seat, scene, self._variant), (x, y), 11)
                continue
            slots = offered_slots(action)
            dumps = is_dump(row.cards, row.picture, action, self._variant)
            spacing = min(18, (box.right - x - 16 - 40 * dumps) / max(len(slots) - 1, 1))
            for index, slot in enumerate(slots):
                square(canvas, row.cards[slot], (x + 8 + index * spacing, y), 17)
            if dumps:
                visual.tag(canvas, "dump", (box.right - 18, y), style.BAD, 10)


def _motif(row: SeatRow, slot: int) -> int | None:
    return None if row.cards is None else row.cards[slot]


def _draw_uncertain_time(canvas: Canvas, bar: Box) -> None:
    """Draw dashes over the part of the time bar in which the round may end early."""
    for x in range(5, int(bar.width), 9):
        canvas.rect(bar._replace(x=bar.x + x, width=min(4, bar.width - x)), style.RAISED)
    canvas.text("dashed: the round may end early", (bar.x, bar.bottom + 9), 10, style.MUTED)


def _action_caption(action: int, seat: int, scene: Scene, variant: Variant) -> str:
    """Return the caption of an action that offers no cards, such as `push player 3`."""
    if action == constants.TAKE_BONUS:
        return format_count(variant.bonus_steps, "more step")
    if action in _FIXED_CAPTIONS:
        return _FIXED_CAPTIONS[action]
    # Each remaining action is a constant plus k, and names the rival who is k seats clockwise.
    kind_offset = max(
        offset
        for offset in (constants.ACCEPT_ONLY, constants.TOGGLE_ACCEPT, constants.PUSH)
        if offset < action
    )
    rival = (seat + action - kind_offset) % len(scene.rows)
    switch = "accept" if rival in scene.rows[seat].refused else "refuse"
    verb = {
        constants.PUSH: "push",
        constants.TOGGLE_ACCEPT: switch,
        constants.ACCEPT_ONLY: "only with",
    }[kind_offset]
    return f"{verb} player {rival}"
