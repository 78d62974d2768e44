"""Rendering of the race: the dish, the track and a row of information for each seat."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kaos_env import _visual as visual
from kaos_env._core import NOBODY
from kaos_env._visual import MARGIN, Artist, Box, Canvas, History, LikeliestActions, style

from .._constants import BLACK, GREEN, JUMP, PASS, PLAIN, RED, WAIT
from .._physics import SpinPaths
from .._settings import RaceSettings
from .._text import DIRECTIONS, decode_spin
from .dish import RADIUS, RIM, DishState, DishView, draw_spin_arrow, top_from_the_side
from .track import TrackView

_HEADER_HEIGHT, _ROW_HEIGHT = 64, 34
_DISH_SIZE = 2 * (RADIUS + RIM)
_TRACK_X = MARGIN + _DISH_SIZE + 8
_MAX_ANIMATION_SECONDS = 4.0
"""The longest time for which a spin is shown. A longer simulated spin is sped up."""
_SQUARE_NOTES = {GREEN: f"green +{JUMP}", RED: f"red \N{EN DASH}{JUMP}", BLACK: "black: stays"}


@dataclass(frozen=True)
class Scene:
    """Everything that is needed to draw one frame of the race."""

    squares: tuple[float, ...]
    """The square of each pawn. It is fractional while the pawn is moving."""
    state: DishState
    headline: str
    """The headline above the track."""
    holder: int
    notes: tuple[str, ...] = ()
    """For each seat, a short description of what happened to its pawn after the latest spin."""
    bumps: tuple[tuple[int, int], ...] = ()
    """The old and the new square of each bumped pawn."""
    caption: str = ""
    """A small line of text above the dish."""
    in_focus: int = NOBODY
    """The seat that is highlighted."""
    winner: int = NOBODY


SpinTracer = Callable[..., SpinPaths | None]
"""A function `(record, interval)` that returns the paths of the top and balls in the latest spin.

The paths have a point about every `interval` seconds. It returns None if no spin was simulated.
"""
TimedScenes = Iterator[tuple[Scene, float]]
"""Scenes, each with the number of seconds for which it is shown."""


class RaceArtist(Artist[Scene]):
    """The race's `Artist`, which turns game records into scenes and draws them."""

    def __init__(
        self,
        title: str,
        settings: RaceSettings,
        trace_spin: SpinTracer,
        options: visual.ViewOptions,
    ) -> None:
        super().__init__(options)
        self._title, self._track, self._players = title, settings.track, settings.num_players
        self._trace_spin = trace_spin
        self._dish_view, self._track_view = (
            DishView(settings.dish, self._players),
            TrackView(self._track),
        )
        self._rows_y = _HEADER_HEIGHT + max(
            self._track_view.height + 28, _DISH_SIZE - _ROW_HEIGHT * self._players
        )
        self.size = (
            _TRACK_X + self._track_view.width + MARGIN,
            self._rows_y + _ROW_HEIGHT * self._players + 12,
        )

    # Scenes

    def animate_step(self, history: History) -> TimedScenes:
        record = history[-1]
        holder, action = self._last_action(record)
        if action == WAIT:
            return
        starts = record["progress"][: self._players] - record["event_steps"][: self._players]
        headline = _action_headline(holder, action)
        scene = Scene(tuple(starts.tolist()), self._dish_state(record), headline, holder)
        if action == PASS:
            yield scene, 0.7
            return
        yield from self._animate_spin(record, scene, decode_spin(action)[1])
        yield scene, 0.9
        yield from self._animate_moves(record, scene)

    def summary_scene(self, history: History) -> Scene:
        record, scene = history[-1], self.position_scene(history)[0]
        holder, action = self._last_action(record)
        if action == WAIT or scene.winner != NOBODY:
            return scene
        return replace(scene, headline=f"{_action_headline(holder, action)}. {scene.headline}")

    def position_scene(self, history: History) -> tuple[Scene, float]:
        record = history[-1]
        holder, winner = int(record["holder"]), int(record["winner"])
        status = "must spin" if record["passes"] == self._players - 1 else "holds the top"
        squares = tuple(record["progress"][: self._players].tolist())
        scene = Scene(squares, self._dish_state(record), f"Player {holder} {status}", holder)
        if self._last_action(record)[1] not in (WAIT, PASS):
            moves = [self._describe_move(record, seat) for seat in range(self._players)]
            bumps = tuple(bump for _, _, bump in moves if bump)
            scene = replace(scene, notes=tuple(note for _, note, _ in moves), bumps=bumps)
        if winner != NOBODY:
            headline = f"Player {winner} crosses the line and wins!"
            return replace(
                scene, headline=headline, holder=NOBODY, in_focus=winner, winner=winner
            ), 1.0
        return replace(scene, in_focus=holder), 1.1

    def _last_action(self, record: np.void) -> tuple[int, int]:
        """Return `(seat, action)` for the last step. In a new game, the action is `WAIT`.

        After an automatic reset, the record still has the previous game's events. A new game is
        therefore recognised by its step count.
        """
        holder = int(record["event_action"].argmax())
        action = max(int(record["event_action"][holder]), WAIT)
        return holder, action if record["step_count"] else WAIT

    def _dish_state(self, record: np.void) -> DishState:
        """Return the dish as the latest spin left it, or its initial state before any spin."""
        scores = tuple(record["last_scores"][: self._players].tolist())
        step_of_last_spin = max(int(record["step_count"] - record["passes"]), 0)
        if paths := self._trace_spin(record, interval=1.0):  # only the last frame is needed
            last = self._dish_view.state_at_frame(paths, len(paths.seconds) - 1, trail_frames=0)
            return DishState(last.balls, last.top, scores=scores)
        return (
            self._dish_view.state_from_scores(scores, step_of_last_spin)
            if step_of_last_spin or any(scores)
            else self._dish_view.initial_state()
        )

    def _animate_spin(self, record: np.void, scene: Scene, clockwise: bool) -> TimedScenes:
        """Yield the scenes of a spin.

        If `physics` is not "live", the balls' paths are unknown, so only the top is animated.
        """
        paths = self._trace_spin(record)
        if paths is None:
            direction = -1 if clockwise else 1
            for fraction, seconds in self.motion_frames(0.56):
                state = self._dish_view.initial_state()._replace(
                    rotation=direction * 400 * fraction, direction=direction
                )
                yield replace(scene, state=state), seconds
            return
        duration, last_frame = float(paths.seconds[-1]), len(paths.seconds) - 1
        for fraction, seconds in self.motion_frames(min(duration, _MAX_ANIMATION_SECONDS)):
            # Most collisions happen in the first second, so the playback of a long spin starts in
            # real time and then speeds up.
            speed_up = max(duration / _MAX_ANIMATION_SECONDS, 1)
            frame = round(last_frame * (fraction / speed_up + (1 - 1 / speed_up) * fraction**3))
            caption = f"{paths.seconds[frame]:.1f} s into the spin"
            state = self._dish_view.state_at_frame(paths, frame, trail_frames=10)
            yield replace(scene, state=state, caption=caption), seconds

    def _describe_move(
        self, record: np.void, seat: int
    ) -> tuple[list[int], str, tuple[int, int] | None]:
        """Return the waypoints of a pawn's move, a short description, and the bump it caused.

        The three waypoints are the pawn's old square, the square that it lands on, and its square
        after a green, red or black square has taken effect. There are no waypoints if the seat
        scored 0, or if a rival won before its turn. The bump is the bumped pawn's old and new
        square, or None.
        """
        start, end = int(record["event_moved_from"][seat]), int(record["event_moved_to"][seat])
        if start == NOBODY:
            return [], "" if record["event_score"][seat] else "in no pit", None
        track = self._track
        reached = min(start + int(record["event_score"][seat]), len(track) + 1)
        kind = track[reached - 1] if reached <= len(track) else PLAIN
        notes = [_SQUARE_NOTES[kind]] if kind != PLAIN else []
        bump = None
        if record["event_bumped"][seat] != NOBODY:
            bump = end, int(record["event_bumped_to"][seat])
            notes.append(f"bumps player {record['event_bumped'][seat]}")
        return [start, reached, end], ", ".join(notes), bump

    def _animate_moves(self, record: np.void, scene: Scene) -> TimedScenes:
        """Yield the scenes in which the pawns move, one pawn after another."""
        notes = [""] * self._players
        for seat in np.argsort(record["event_turn"][: self._players]).tolist():
            waypoints, notes[seat], bump = self._describe_move(record, seat)
            if not waypoints:
                continue
            headline = f"Player {seat} scores {record['event_score'][seat]}"
            headline += f", {notes[seat]}" if notes[seat] else ""
            scene = replace(scene, headline=headline, in_focus=seat, notes=tuple(notes))
            legs = [(seat, *waypoints[:2]), (seat, *waypoints[1:])]
            if bump:
                legs.append((int(record["event_bumped"][seat]), *bump))
            for leg, (mover, start, end) in enumerate(legs):
                if leg == 2 and bump:
                    scene = replace(scene, bumps=(*scene.bumps, bump))
                if start != end:
                    for fraction, seconds in self.motion_frames(
                        min(0.08 * abs(end - start) + 0.08, 0.8)
                    ):
                        squares = list(scene.squares)
                        squares[mover] = start + (end - start) * visual.smoothstep(fraction)
                        scene = replace(scene, squares=tuple(squares))
                        yield scene, seconds
                    yield scene, 0.3 if notes[seat] else 0.15

    # Painting

    def board(self) -> Canvas:
        height = _HEADER_HEIGHT + max(self._track_view.height, _DISH_SIZE) + MARGIN
        canvas = Canvas((self.size[0], height))
        canvas.text(f"{self._title}: {len(self._track)} squares", (MARGIN, 32), 22)
        self._dish_view.draw(
            canvas, (MARGIN + _DISH_SIZE / 2, _HEADER_HEIGHT + _DISH_SIZE / 2), None
        )
        self._track_view.draw(canvas, (_TRACK_X, _HEADER_HEIGHT))
        return canvas

    def paint(
        self, scene: Scene, likeliest_actions: LikeliestActions, elapsed: float | None = None
    ) -> Canvas:
        canvas = Canvas(self.size)
        canvas.text(self._title, (MARGIN, 32), 22)
        colour = style.PAPER if scene.winner == NOBODY else style.GOLD
        canvas.text(
            scene.headline, (_TRACK_X + 2, 32), 20, colour, max_width=self._track_view.width
        )
        centre = (
            MARGIN + _DISH_SIZE / 2,
            min((_HEADER_HEIGHT + self.size[1]) / 2 - 8, _HEADER_HEIGHT + _DISH_SIZE),
        )
        self._dish_view.draw(canvas, centre, scene.state)
        canvas.text(scene.caption, (MARGIN, 56), 11, style.MUTED)
        self._track_view.draw(canvas, (_TRACK_X, _HEADER_HEIGHT))
        self._draw_pawns(canvas, scene)
        for name, x in ("player", 8), ("square", 140), ("score", 194), ("top", 380):
            visual.heading(canvas, name, (_TRACK_X + x, self._rows_y - 11))
        if self.options.with_likeliest_actions:
            visual.heading(canvas, "likeliest actions", (_TRACK_X + 414, self._rows_y - 11))
        for seat in range(self._players):
            self._draw_seat_row(canvas, scene, seat, likeliest_actions)
        return canvas

    def _draw_pawns(self, canvas: Canvas, scene: Scene) -> None:
        """Draw the pawns on the track, and an arrow for each bump."""
        corner, full_height = (_TRACK_X, _HEADER_HEIGHT), self._track_view.square_size * 0.86
        for seat in sorted(range(self._players), key=lambda seat: seat == scene.in_focus):
            square = scene.squares[seat]
            x, y = self._track_view.square_centre(corner, square)
            # Pawns can share the start square, so there they are drawn smaller and in a grid.
            on_start = max(1 - square, 0)
            row, column = divmod(seat, 3)
            x += on_start * 20 * (column - (min(self._players, 3) - 1) / 2)
            y += on_start * 24 * (row - (self._players > 3) / 2)
            height = full_height + on_start * (24 - full_height)
            hop = 4 * abs(math.sin(math.pi * square))
            visual.pawn(canvas, seat, (x, y + height / 2 - hop), height)
        for start, end in scene.bumps:
            origin, target = (
                self._track_view.square_centre(corner, square) for square in (start, end)
            )
            curve = []
            for fraction in (i / 12 for i in range(2, 11)):
                x, y = visual.between(origin, target, fraction)
                bulge = self._track_view.square_size * (0.2 + 0.4 * math.sin(math.pi * fraction))
                curve.append((x + bulge, y) if origin[0] == target[0] else (x, y - bulge))
            canvas.arrow(curve, style.BAD, 3)

    def _draw_seat_row(
        self, canvas: Canvas, scene: Scene, seat: int, likeliest_actions: LikeliestActions
    ) -> None:
        """Draw a seat's row: its name, square, score, note and most probable actions."""
        box = Box(
            _TRACK_X, self._rows_y + seat * _ROW_HEIGHT, self._track_view.width, _ROW_HEIGHT - 4
        )
        canvas.rect(box, style.PANEL, 8, style.SEATS[seat] if seat == scene.in_focus else None, 2)
        y = box.centre[1]
        visual.disc(canvas, seat, (box.x + 18, y), 11)
        canvas.text(self.options.names[seat], (box.x + 35, y), 14, max_width=100)
        canvas.text(str(round(scene.squares[seat])), (box.x + 162, y), 14, style.PAPER, "centre")
        if scene.state.scores:
            score = scene.state.scores[seat]
            colour = style.GOLD if score else style.MUTED
            canvas.text(str(score), (box.x + 210, y), 17, colour, "centre")
        if scene.notes:
            canvas.text(scene.notes[seat], (box.x + 230, y), 11, max_width=146)
        if seat == scene.winner:
            visual.star(canvas, (box.x + 390, y), 12)
        elif seat == scene.holder:
            canvas.stamp(top_from_the_side(), (box.x + 390, y), 24)
        for index, (action, percent) in enumerate(likeliest_actions.get(seat, ())):
            bar = Box(box.x + 408 + 92 * index, y - 10, 90, 20)
            x = visual.probability_bar(canvas, bar, percent) - 3
            if action in (WAIT, PASS):
                canvas.text("pass" if action == PASS else "wait", (x, y), 11)
            else:
                strength, clockwise = decode_spin(action)
                x += canvas.text(strength, (x, y), 10)
                draw_spin_arrow(canvas, (x + 8, y + 0.5), 4.5, clockwise, style.PAPER, 1.5)


def _action_headline(holder: int, action: int) -> str:
    if action == PASS:
        return f"Player {holder} passes"
    strength, clockwise = decode_spin(action)
    return f"Player {holder} spins {strength}, {DIRECTIONS[clockwise]}"
