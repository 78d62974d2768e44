"""The picture of the race: the dish, the track, and a row for each seat. Nothing is hidden."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kaos_env import _visual as visual
from kaos_env._core import NOBODY
from kaos_env._visual import MARGIN, Artist, Box, Canvas, History, TopActions, style

from .._physics import Paths
from .._settings import RaceSettings
from .._terms import BLACK, GREEN, JUMP, PASS, PLAIN, RED, WAIT
from .._words import DIRECTIONS, spin_of
from .bowl import RADIUS, RIM, Bowl, DishState, top_from_the_side, turning
from .course import Course

_TOP, _ROW = 64, 34
_DISH = 2 * (RADIUS + RIM)
_LEFT = MARGIN + _DISH + 8
_LONGEST_SPIN = 4.0
"""Seconds on the screen. A live spin that lasts longer is shown faster."""
_LANDINGS = {GREEN: f"green +{JUMP}", RED: f"red \N{EN DASH}{JUMP}", BLACK: "black: stays"}


@dataclass(frozen=True)
class Scene:
    squares: tuple[float, ...]
    state: DishState
    news: str
    holder: int
    notes: tuple[str, ...] = ()
    """By seat: what happened to its pawn this round."""
    bumps: tuple[tuple[int, int], ...] = ()
    """For each bumped pawn: its old and its new square."""
    caption: str = ""
    in_focus: int = NOBODY
    winner: int = NOBODY


LastSpin = Callable[..., Paths | None]
Shots = Iterator[tuple[Scene, float]]


class RaceArtist(Artist[Scene]):
    def __init__(
        self, title: str, settings: RaceSettings, last_spin: LastSpin, options: visual.ViewOptions
    ) -> None:
        super().__init__(options)
        self._title, self._track, self._players = title, settings.track, settings.num_players
        self._last_spin = last_spin
        self._bowl, self._course = Bowl(settings.dish, self._players), Course(self._track)
        self._rows_y = _TOP + max(self._course.height + 28, _DISH - _ROW * self._players)
        self.size = _LEFT + self._course.width + MARGIN, self._rows_y + _ROW * self._players + 12

    # Scenes

    def film(self, history: History) -> Shots:
        record = history[-1]
        holder, action = self._last_action(record)
        if action == WAIT:
            return
        starts = record["progress"][: self._players] - record["event_steps"][: self._players]
        news = _action_news(holder, action)
        scene = Scene(tuple(starts.tolist()), self._dish_state(record), news, holder)
        if action == PASS:
            yield scene, 0.7
            return
        yield from self._spin(record, scene, spin_of(action)[1])
        yield scene, 0.9
        yield from self._moves(record, scene)

    def outcome(self, history: History) -> Scene:
        record, scene = history[-1], self.waiting(history)[0]
        holder, action = self._last_action(record)
        if action == WAIT or scene.winner != NOBODY:
            return scene
        return replace(scene, news=f"{_action_news(holder, action)}. {scene.news}")

    def waiting(self, history: History) -> tuple[Scene, float]:
        record = history[-1]
        holder, winner = int(record["holder"]), int(record["winner"])
        duty = "must spin" if record["passes"] == self._players - 1 else "holds the top"
        squares = tuple(record["progress"][: self._players].tolist())
        scene = Scene(squares, self._dish_state(record), f"Player {holder} {duty}", holder)
        if self._last_action(record)[1] not in (WAIT, PASS):
            moves = [self._move(record, seat) for seat in range(self._players)]
            bumps = tuple(bump for _, _, bump in moves if bump)
            scene = replace(scene, notes=tuple(note for _, note, _ in moves), bumps=bumps)
        if winner != NOBODY:
            news = f"Player {winner} crosses the line and wins!"
            return replace(scene, news=news, holder=NOBODY, in_focus=winner, winner=winner), 1.0
        return replace(scene, in_focus=holder), 1.1

    def _last_action(self, record: np.void) -> tuple[int, int]:
        """In a game that has just restarted, the events are those of the game before."""
        holder = int(record["event_action"].argmax())
        action = max(int(record["event_action"][holder]), WAIT)
        return holder, action if record["step_count"] else WAIT

    def _dish_state(self, record: np.void) -> DishState:
        scores = tuple(record["last_scores"][: self._players].tolist())
        spin = max(int(record["step_count"] - record["passes"]), 0)
        if paths := self._last_spin(record, 1.0):
            last = self._bowl.along(paths, len(paths.seconds) - 1, 0)
            return DishState(last.balls, last.top, scores=scores)
        return self._bowl.drawn(scores, spin) if spin or any(scores) else self._bowl.ready()

    def _spin(self, record: np.void, scene: Scene, clockwise: bool) -> Shots:
        paths = self._last_spin(record)
        if paths is None:
            way = -1 if clockwise else 1
            for share, seconds in self.motion(0.56):
                state = self._bowl.ready()._replace(turned=way * 400 * share, direction=way)
                yield replace(scene, state=state), seconds
            return
        lasted, last = float(paths.seconds[-1]), len(paths.seconds) - 1
        for share, seconds in self.motion(min(lasted, _LONGEST_SPIN)):
            # The first second has most of the collisions, so the pace rises as the spin goes on.
            pace = max(lasted / _LONGEST_SPIN, 1)
            moment = round(last * (share / pace + (1 - 1 / pace) * share**3))
            caption = f"{paths.seconds[moment]:.1f} s into the spin"
            state = self._bowl.along(paths, moment, 10)
            yield replace(scene, state=state, caption=caption), seconds

    def _move(self, record: np.void, seat: int) -> tuple[list[int], str, tuple[int, int] | None]:
        """The squares at which a pawn's move turns, the move in words, and its bump."""
        start, end = int(record["event_moved_from"][seat]), int(record["event_moved_to"][seat])
        if start == NOBODY:
            return [], "" if record["event_score"][seat] else "in no pit", None
        track = self._track
        reached = min(start + int(record["event_score"][seat]), len(track) + 1)
        mark = track[reached - 1] if reached <= len(track) else PLAIN
        notes = [_LANDINGS[mark]] if mark != PLAIN else []
        bump = None
        if record["event_bumped"][seat] != NOBODY:
            bump = end, int(record["event_bumped_to"][seat])
            notes.append(f"bumps player {record['event_bumped'][seat]}")
        return [start, reached, end], ", ".join(notes), bump

    def _moves(self, record: np.void, scene: Scene) -> Shots:
        notes = [""] * self._players
        for seat in np.argsort(record["event_turn"][: self._players]).tolist():
            turns, notes[seat], bump = self._move(record, seat)
            if not turns:
                continue
            news = f"Player {seat} scores {record['event_score'][seat]}"
            news += f", {notes[seat]}" if notes[seat] else ""
            scene = replace(scene, news=news, in_focus=seat, notes=tuple(notes))
            legs = [(seat, *turns[:2]), (seat, *turns[1:])]
            if bump:
                legs.append((int(record["event_bumped"][seat]), *bump))
            for leg, (mover, start, end) in enumerate(legs):
                if leg == 2 and bump:
                    scene = replace(scene, bumps=(*scene.bumps, bump))
                if start != end:
                    for share, seconds in self.motion(min(0.08 * abs(end - start) + 0.08, 0.8)):
                        squares = list(scene.squares)
                        squares[mover] = start + (end - start) * visual.eased(share)
                        scene = replace(scene, squares=tuple(squares))
                        yield scene, seconds
                    yield scene, 0.3 if notes[seat] else 0.15

    # Painting

    def board(self) -> Canvas:
        height = _TOP + max(self._course.height, _DISH) + MARGIN
        canvas = Canvas((self.size[0], height))
        canvas.text(f"{self._title}: {len(self._track)} squares", (MARGIN, 32), 22)
        self._bowl.draw(canvas, (MARGIN + _DISH / 2, _TOP + _DISH / 2), None)
        self._course.draw(canvas, (_LEFT, _TOP))
        return canvas

    def paint(self, scene: Scene, top_actions: TopActions, elapsed: float | None = None) -> Canvas:
        canvas = Canvas(self.size)
        canvas.text(self._title, (MARGIN, 32), 22)
        colour = style.PAPER if scene.winner == NOBODY else style.GOLD
        canvas.text(scene.news, (_LEFT + 2, 32), 20, colour, room=self._course.width)
        centre = MARGIN + _DISH / 2, min((_TOP + self.size[1]) / 2 - 8, _TOP + _DISH)
        self._bowl.draw(canvas, centre, scene.state)
        canvas.text(scene.caption, (MARGIN, 56), 11, style.MUTED)
        self._course.draw(canvas, (_LEFT, _TOP))
        self._pawns(canvas, scene)
        for name, x in ("player", 8), ("square", 140), ("score", 194), ("top", 380):
            visual.heading(canvas, name, (_LEFT + x, self._rows_y - 11))
        if self.options.with_top_actions:
            visual.heading(canvas, "likeliest actions", (_LEFT + 414, self._rows_y - 11))
        for seat in range(self._players):
            self._row(canvas, scene, seat, top_actions)
        return canvas

    def _pawns(self, canvas: Canvas, scene: Scene) -> None:
        corner, tall = (_LEFT, _TOP), self._course.pitch * 0.86
        for seat in sorted(range(self._players), key=lambda seat: seat == scene.in_focus):
            square = scene.squares[seat]
            x, y = self._course.place(corner, square)
            huddle = max(1 - square, 0)  # the start holds any number, drawn smaller
            line, column = divmod(seat, 3)
            x += huddle * 20 * (column - (min(self._players, 3) - 1) / 2)
            y += huddle * 24 * (line - (self._players > 3) / 2)
            height = tall + huddle * (24 - tall)
            hop = 4 * abs(math.sin(math.pi * square))
            visual.pawn(canvas, seat, (x, y + height / 2 - hop), height)
        for start, end in scene.bumps:
            here, there = (self._course.place(corner, square) for square in (start, end))
            curve = []
            for share in (i / 12 for i in range(2, 11)):
                x, y = visual.between(here, there, share)
                bow = self._course.pitch * (0.2 + 0.4 * math.sin(math.pi * share))
                curve.append((x + bow, y) if here[0] == there[0] else (x, y - bow))
            canvas.arrow(curve, style.BAD, 3)

    def _row(self, canvas: Canvas, scene: Scene, seat: int, top_actions: TopActions) -> None:
        box = Box(_LEFT, self._rows_y + seat * _ROW, self._course.width, _ROW - 4)
        canvas.rect(box, style.PANEL, 8, style.SEATS[seat] if seat == scene.in_focus else None, 2)
        y = box.centre[1]
        visual.disc(canvas, seat, (box.x + 18, y), 11)
        canvas.text(self.options.names[seat], (box.x + 35, y), 14, room=100)
        canvas.text(str(round(scene.squares[seat])), (box.x + 162, y), 14, style.PAPER, "centre")
        if scene.state.scores:
            score = scene.state.scores[seat]
            colour = style.GOLD if score else style.MUTED
            canvas.text(str(score), (box.x + 210, y), 17, colour, "centre")
        if scene.notes:
            canvas.text(scene.notes[seat], (box.x + 230, y), 11, room=146)
        if seat == scene.winner:
            visual.star(canvas, (box.x + 390, y), 12)
        elif seat == scene.holder:
            canvas.stamp(top_from_the_side(), (box.x + 390, y), 24)
        for place, (action, percent) in enumerate(top_actions.get(seat, ())):
            bar = Box(box.x + 408 + 92 * place, y - 10, 90, 20)
            x = visual.probability_bar(canvas, bar, percent) - 3
            if action in (WAIT, PASS):
                canvas.text("pass" if action == PASS else "wait", (x, y), 11)
            else:
                strength, clockwise = spin_of(action)
                x += canvas.text(strength, (x, y), 10)
                turning(canvas, (x + 8, y + 0.5), 4.5, clockwise, style.PAPER, 1.5)


def _action_news(holder: int, action: int) -> str:
    if action == PASS:
        return f"Player {holder} passes"
    strength, clockwise = spin_of(action)
    return f"Player {holder} spins {strength}, {DIRECTIONS[clockwise]}"
