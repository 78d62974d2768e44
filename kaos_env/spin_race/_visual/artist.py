"""Rendering of the race: the dish, the track and a row of information for each seat."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kaos_env import _visual as visual
from kaos_env._core import NOBODY, Frame
from kaos_env._visual import MARGIN, Artist, Box, Canvas, History, LikeliestActions, style

from .._constants import PASS, WAIT
from .._dish_layout import DishLayout, DishState, animation_seconds
from .._narrator import RaceNarrator, RaceView, SpinTracer
from .._settings import RaceSettings
from .._text import decode_spin
from .dish import RADIUS, RIM, DishView, draw_spin_arrow, top_from_the_side
from .track import TrackView

_HEADER_HEIGHT, _ROW_HEIGHT = 64, 34
_DISH_SIZE = 2 * (RADIUS + RIM)
_TRACK_X = MARGIN + _DISH_SIZE + 8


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
    in_focus: int = NOBODY
    """The seat that is highlighted."""
    winner: int = NOBODY


TimedScenes = Iterator[tuple[Scene, float]]
"""Scenes, each with the number of seconds for which it is shown."""


class RaceArtist(Artist[Scene]):
    """The race's `Artist`, which turns the narrator's frames into scenes and draws them."""

    def __init__(
        self,
        title: str,
        settings: RaceSettings,
        narrator: RaceNarrator,
        trace_spin: SpinTracer,
        options: visual.ViewOptions,
    ) -> None:
        super().__init__(options)
        self._title, self._track, self._players = title, settings.track, settings.num_players
        self._narrator, self._trace_spin = narrator, trace_spin
        self._layout = DishLayout(settings.dish, self._players)
        self._dish_view, self._track_view = DishView(self._layout), TrackView(self._track)
        self._rows_y = _HEADER_HEIGHT + max(
            self._track_view.height + 28, _DISH_SIZE - _ROW_HEIGHT * self._players
        )
        self.size = (
            _TRACK_X + self._track_view.width + MARGIN,
            self._rows_y + _ROW_HEIGHT * self._players + 12,
        )

    # Scenes

    def animate_step(self, history: History) -> TimedScenes:
        [frame] = self._narrator.tell(history[-1])
        for told, event in enumerate(frame.events, 1):
            scene = self._scene(frame, told)
            if event.kind == "spin":
                yield from self._animate_spin(history[-1], scene, frame.position.direction)
            for start, end in pairwise(event.path):
                if start != end:
                    squares = list(scene.squares)
                    duration = min(0.08 * abs(end - start) + 0.08, 0.8)
                    for fraction, seconds in self.motion_frames(duration):
                        squares[event.pawn] = start + (end - start) * visual.smoothstep(fraction)
                        yield replace(scene, squares=tuple(squares)), seconds
            if event.kind not in ("turn", "win"):
                yield scene, event.seconds / 2

    def summary_scene(self, history: History) -> Scene:
        [frame] = self._narrator.tell(history[-1])
        scene = self._scene(frame, len(frame.events))
        if len(frame.events) < 2 or scene.winner != NOBODY:
            return scene
        return replace(scene, headline=f"{frame.events[0].words()} {scene.headline}")

    def position_scene(self, history: History) -> tuple[Scene, float]:
        [frame] = self._narrator.tell(history[-1])
        return self._scene(frame, len(frame.events)), 1.1

    def _scene(self, frame: Frame[RaceView], told: int) -> Scene:
        """Return the scene after the first `told` events of a frame."""
        race, events = frame.position, frame.events[:told]
        squares = list(race.squares)
        for event in reversed(frame.events[told:]):
            if event.path:
                squares[event.pawn] = event.path[0]
        notes = tuple(
            ", ".join(event.note for event in events if event.pawn == seat and event.note)
            for seat in range(self._players)
        )
        bumps = tuple((e.path[0], e.path[-1]) for e in events if e.kind == "bump")
        state = DishState(race.dish[1:], race.dish[0], scores=race.scores)
        headline = events[-1].words() if events else ""
        if told < len(frame.events):
            holder, in_focus = frame.events[0].seat, events[-1].seat
            return Scene(tuple(squares), state, headline, holder, notes, bumps, in_focus)
        holder = race.holder if race.winner == NOBODY else NOBODY
        in_focus = max(holder, race.winner)
        return Scene(race.squares, state, headline, holder, notes, bumps, in_focus, race.winner)

    def _animate_spin(self, record: np.void, scene: Scene, direction: int) -> TimedScenes:
        """Yield the scenes of a spin.

        If `physics` is not "live", the balls' paths are unknown, so only the top is animated.
        """
        paths = self._trace_spin(record)
        for fraction, seconds in self.motion_frames(animation_seconds(paths) if paths else 0.56):
            if paths:
                state = self._layout.state_at(paths, fraction, trail=10)
            else:
                state = self._layout.initial_state()._replace(
                    rotation=direction * 400 * fraction, direction=direction
                )
            yield replace(scene, state=state), seconds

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

    def paint(self, scene: Scene, likeliest_actions: LikeliestActions) -> Canvas:
        canvas = Canvas(self.size)
        canvas.text(self._title, (MARGIN, 32), 22)
        colour = style.PAPER if scene.winner == NOBODY else style.GOLD
        size = 20 if len(scene.headline) < 64 else 14 if len(scene.headline) < 96 else 10
        canvas.text(
            scene.headline, (_TRACK_X + 2, 32), size, colour, "left", self._track_view.width
        )
        centre = (
            MARGIN + _DISH_SIZE / 2,
            min((_HEADER_HEIGHT + self.size[1]) / 2 - 8, _HEADER_HEIGHT + _DISH_SIZE),
        )
        self._dish_view.draw(canvas, centre, scene.state)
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
