"""What a game gives the shared code so that it can be watched."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from .canvas import Canvas, Size

FPS = 25
Scene = TypeVar("Scene")
History: TypeAlias = Sequence[np.void]
"""A game's record after each of its latest steps, with the present one last."""
TopActions: TypeAlias = Mapping[int, Sequence[tuple[int, int]]]
"""By seat: the likeliest actions, each with its probability in percent."""


@dataclass(frozen=True)
class ViewOptions:
    """The players' names, whose view is drawn, and how."""

    names: Sequence[str]
    viewer: int | None = None
    """The seat whose view this is; None for a spectator, who sees everything."""
    with_top_actions: bool = False
    """Leave room for likeliest actions."""
    fps: float = FPS


class Artist(ABC, Generic[Scene]):
    """Turns records into scenes, which hold only what the viewer may know, and paints those."""

    size: Size

    def __init__(self, options: ViewOptions) -> None:
        self.options = options

    @abstractmethod
    def film(self, history: History) -> Iterator[tuple[Scene, float]]:
        """Animate the last step: scenes, each with its duration in seconds."""

    @abstractmethod
    def outcome(self, history: History) -> Scene:
        """The one scene that best tells what the last step did."""

    @abstractmethod
    def waiting(self, history: History) -> tuple[Scene, float]:
        """The scene in which the next actions are chosen, and the seconds it takes to read."""

    @abstractmethod
    def paint(self, scene: Scene, top_actions: TopActions, elapsed: float | None = None) -> Canvas:
        """Draw a scene. Where a clock runs, `elapsed` is the share of the step's time gone."""

    @abstractmethod
    def board(self) -> Canvas:
        """The whole board, with nothing on it."""

    def motion(self, seconds: float) -> Iterator[tuple[float, float]]:
        """For each frame of a movement: the share that is done, and the frame's duration."""
        count = max(round(seconds * self.options.fps), 1)
        return (((frame + 1) / count, seconds / count) for frame in range(count))


def eased(share: float) -> float:
    return share * share * (3 - 2 * share)
