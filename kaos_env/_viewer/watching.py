"""Export of a replay as a GIF."""

from collections.abc import Callable, Iterator
from typing import Any

from kaos_env import _visual as visual
from kaos_env._core import RENDER_HISTORY_STEPS
from kaos_env._play import Replay
from kaos_env._visual import LikeliestActions

MAX_GIF_STEPS = 1000
_GIF_FPS = 12.5
_PALETTE_SAMPLES = 24
"""The approximate number of frames that are sampled to choose a GIF's colours."""
_LAST_FRAME_SECONDS = 3.0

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
        options = visual.ViewOptions(replay.players, viewer, any(self.likeliest_actions), fps)
        self.artist = replay.get_game().artist(options)

    def _history(self, step: int) -> visual.History:
        return self.records[max(step + 1 - RENDER_HISTORY_STEPS, 0) : step + 1]

    def frames(self, step: int) -> Frames:
        """Yield the frames of `step`: its animation, and then the new position."""
        if step > self.first:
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
    steps: tuple[int, int],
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
