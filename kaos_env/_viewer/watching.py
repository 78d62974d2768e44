"""Playback of a replay in a window, and export of a replay as a GIF."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pygame

from kaos_env import _visual as visual
from kaos_env._core import NOBODY, RENDER_HISTORY_STEPS
from kaos_env._play import Replay
from kaos_env._visual import MARGIN, Animation, Box, Canvas, LikeliestActions, style

MAX_GIF_STEPS = 1000
SLOWEST, FASTEST = 1 / 8, 16
"""The limits of the playback speed, where 1 is normal."""
_GIF_FPS = 12.5
_PALETTE_SAMPLES = 24
"""The approximate number of frames that are sampled to choose a GIF's colours."""
_LAST_FRAME_SECONDS = 3.0
_STATUS_BAR_HEIGHT = 30
_KEY_HELP = "Space: pause     Left, Right: a step     Up, Down: speed     Home: start     Esc: quit"

StepRange = tuple[int, int]
"""The first and the last step to show."""
Frames = Iterator[tuple[tuple[Any, LikeliestActions], float]]
"""Animation frames. Each is `((scene, most probable actions), seconds to show it)`.

A scene is the data that the game's `Artist` draws in one frame.
"""


class ReplayView:
    """The steps `first` to `last` of a replay, as seen by the seat `viewer`.

    If `viewer` is None, the replay is shown to a spectator, who sees everything.
    """

    def __init__(
        self, replay: Replay, viewer: int | None, first: int, last: int, fps: float = visual.FPS
    ) -> None:
        self.first, self.last = first, last
        self.records = list(replay.records())
        self.likeliest_actions = [
            {seat: actions for seat, actions in likeliest_actions.items() if viewer in (None, seat)}
            for likeliest_actions in [*replay.odds, {}]
        ]
        """For each step, the most probable next actions by seat.

        A spectator sees those of all seats. Any other viewer sees only its own.
        """
        self.game = replay.get_game()
        self.stalls = list(map(self.game.stall_detector(), self.records))
        """For each step, the stall notice, or an empty string if the game is not stalled."""
        options = visual.ViewOptions(replay.players, viewer, any(self.likeliest_actions), fps)
        self.artist = self.game.artist(options)

    def _history(self, step: int) -> visual.History:
        return self.records[max(step + 1 - RENDER_HISTORY_STEPS, 0) : step + 1]

    def summary_frame(self, step: int) -> tuple[Any, LikeliestActions]:
        """Return the single scene that summarises `step`, and the most probable next actions."""
        return self.artist.summary_scene(self._history(step)), self.likeliest_actions[step]

    def frames(self, step: int, animate: bool = True) -> Frames:
        """Yield the frames of `step`: its animation if `animate` is true, then the new position."""
        if animate and step > self.first:
            for scene, seconds in self.artist.animate_step(self._history(step)):
                yield (scene, self.likeliest_actions[step - 1]), seconds
        scene, seconds = self.artist.position_scene(self._history(step))
        yield (
            (scene, self.likeliest_actions[step]),
            _LAST_FRAME_SECONDS if step == self.last else seconds,
        )


def render_gif(
    replay: Replay,
    viewer: int | None,
    steps: StepRange,
    speed: float,
    on_progress: Callable[[float], None],
) -> bytes:
    """Return a replay as an animated GIF.

    Args:
        replay: The game to show.
        viewer: The seat whose view is shown, or None for a spectator's view.
        steps: The first and the last step to show.
        speed: The playback speed, where 1 is normal.
        on_progress: A progress callback, which is called with 1 after each step.

    Raises:
        ValueError: If more than `MAX_GIF_STEPS` steps are selected.
    """
    first, last = steps
    if last - first > MAX_GIF_STEPS:
        problem = f"a GIF can show at most {MAX_GIF_STEPS:,} steps; got {last - first:,}"
        advice = "Select a part of the game with --start and --steps"
        raise ValueError(f"{problem}. {advice}\n{replay.last_stall_notice()}".strip())
    view = ReplayView(replay, viewer, first, last, _GIF_FPS / speed)

    def images() -> Iterator[tuple[visual.Pixels, float]]:
        for step in range(first, last + 1):
            for frame, seconds in view.frames(step):
                yield view.artist.paint(*frame).pixels(), seconds / speed
            on_progress(1)

    sampled = {first + (last - first) * i // _PALETTE_SAMPLES for i in range(_PALETTE_SAMPLES + 1)}
    candidates = [frame for step in sorted(sampled) for frame, _ in view.frames(step)]
    samples = candidates[:: -max(len(candidates) // _PALETTE_SAMPLES, 1)]
    return visual.encode_gif(images(), (view.artist.paint(*frame).pixels() for frame in samples))


class Playback:
    """The playback state of a replay, which the user can pause, step through and speed up."""

    def __init__(self, view: ReplayView, speed: float) -> None:
        self._view, self.speed, self.paused = view, speed, False
        self.size = view.artist.size[0], view.artist.size[1] + _STATUS_BAR_HEIGHT
        self._seek(view.first, animate=False)

    def _seek(self, step: int, animate: bool) -> None:
        """Jump to `step`, clipped to the range of steps that are shown."""
        self.step = min(max(step, self._view.first), self._view.last)
        self._animation = Animation(self._view.frames(self.step, animate))

    def press(self, key: int) -> None:
        """Handle a key press, given as a pygame key code."""
        if key == pygame.K_SPACE:
            self.paused = not self.paused
        elif key in (pygame.K_LEFT, pygame.K_RIGHT):
            self.paused = True
            self._seek(self.step + (1 if key == pygame.K_RIGHT else -1), animate=False)
        elif key in (pygame.K_UP, pygame.K_DOWN):
            self.speed = min(max(self.speed * (2 if key == pygame.K_UP else 0.5), SLOWEST), FASTEST)
        elif key == pygame.K_HOME:
            self._seek(self._view.first, animate=False)

    def advance(self, seconds: float) -> None:
        """Advance the playback by `seconds` of real time, unless it is paused."""
        if not self.paused:
            self._animation.advance(seconds * self.speed)
            if self._animation.ended and self.step < self._view.last:
                self._seek(self.step + 1, animate=True)

    @property
    def finished(self) -> bool:
        return self._animation.ended and self.step == self._view.last

    @property
    def draw_state(self) -> tuple[Any, ...]:
        """The values that determine the image. The window is redrawn when they change."""
        return self._animation.frame, self.step, self.speed, self.paused

    def draw(self) -> Canvas:
        """Draw the current frame with a status bar below it."""
        canvas, (width, height) = Canvas(self.size), self.size
        canvas.paste(self._view.artist.paint(*self._animation.frame))
        visual.notice(canvas, self._view.stalls[self.step])
        canvas.rect(Box(0, height - _STATUS_BAR_HEIGHT, width, _STATUS_BAR_HEIGHT), style.PANEL)
        canvas.text(_KEY_HELP, (MARGIN, height - _STATUS_BAR_HEIGHT / 2), 12, style.MUTED)
        record = self._view.records[self.step]
        state = "paused" if self.paused else f"speed {self.speed:g}"
        if record["over"] and record["winner"] == NOBODY:
            state = "step limit reached, with no winner"
        status = f"step {self.step} of {len(self._view.records) - 1}, {state}"
        canvas.text(
            status, (width - MARGIN, height - _STATUS_BAR_HEIGHT / 2), 12, style.GOLD, "right"
        )
        return canvas


def play_in_window(replay: Replay, viewer: int | None, steps: StepRange, speed: float) -> None:
    """Play a replay in a window until the user closes it.

    If the video driver shows no window, as with `SDL_VIDEODRIVER=dummy`, the playback runs to the
    end without waiting, and the function returns.
    """
    view = ReplayView(replay, viewer, *steps)
    playback, drawn_state = Playback(view, speed), None
    with closing(visual.Window(view.game.title, playback.size)) as window:
        for seconds in window.frame_times():
            playback.advance(seconds if window.is_visible else math.inf)
            if playback.draw_state != drawn_state:
                drawn_state = playback.draw_state
                window.show(playback.draw())
            if playback.finished and not window.is_visible:
                return
            for event in window.events():
                if event.type == pygame.KEYDOWN:
                    playback.press(event.key)
