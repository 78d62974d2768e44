"""The interface that a game implements so that it can be drawn and animated."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from .canvas import Canvas, Size

FPS = 25
Scene = TypeVar("Scene")
History: TypeAlias = Sequence[np.void]
"""A game's state, as a NumPy record, after each of its recent steps. The current state is last."""
LikeliestActions: TypeAlias = Mapping[int, Sequence[tuple[int, int]]]
"""Each seat's most probable actions, as `(action, probability in percent)` pairs."""


@dataclass(frozen=True)
class ViewOptions:
    """The options for drawing a game."""

    names: Sequence[str]
    """The name of the player in each seat."""
    viewer: int | None = None
    """The seat whose view is drawn, or None for a spectator, who sees everything."""
    with_likeliest_actions: bool = False
    """Whether to reserve space for each seat's most probable actions."""
    fps: float = FPS
    """The frame rate of animations."""


class Artist(ABC, Generic[Scene]):
    """A game's renderer, which builds scenes from its `Narrator`'s frames and paints them.

    A scene is the data for one image. It contains only what the viewer is allowed to know.
    """

    size: Size
    """The width and height of a painted scene, in pixels."""

    def __init__(self, options: ViewOptions) -> None:
        self.options = options

    @abstractmethod
    def animate_step(self, history: History) -> Iterator[tuple[Scene, float]]:
        """Yield the scenes that animate the last step, each with its duration in seconds."""

    @abstractmethod
    def summary_scene(self, history: History) -> Scene:
        """Return one scene that shows what happened in the last step, for use as a still image."""

    @abstractmethod
    def position_scene(self, history: History) -> tuple[Scene, float]:
        """Return the scene of the position after the last step, and its duration in seconds.

        This scene follows the step's animation, and is shown while the players decide.
        """

    @abstractmethod
    def paint(self, scene: Scene, likeliest_actions: LikeliestActions) -> Canvas:
        """Draw a scene."""

    @abstractmethod
    def board(self) -> Canvas:
        """Draw the whole board, without pawns or other pieces."""

    def motion_frames(self, seconds: float) -> Iterator[tuple[float, float]]:
        """Split a movement into frames. Return `(fraction completed, seconds)` for each frame."""
        count = max(round(seconds * self.options.fps), 1)
        return (((frame + 1) / count, seconds / count) for frame in range(count))


def smoothstep(fraction: float) -> float:
    """Apply smoothstep easing to a fraction from 0 to 1."""
    return fraction * fraction * (3 - 2 * fraction)
