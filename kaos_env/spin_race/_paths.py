"""The paths of a live spin, for drawing. The game keeps its seed, and it is played again."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._physics import GONE, NO_PIT, SEATED, SPIN, launch, run
from ._terms import FIRST_SPIN


class Paths(NamedTuple):
    """Moments of a spin, from the launch to the last. Places are in mm from the centre, y up."""

    seconds: NDArray[np.float64]
    top: NDArray[np.float64]
    """[moment, x and y]"""
    turn_rate: NDArray[np.float64]
    """In rad/s, positive counter-clockwise; 0 once the top has fallen."""
    balls: NDArray[np.float64]
    """[moment, seat, x and y]"""
    pits: NDArray[np.int8]
    """[moment, seat]: the index in `Dish.all_pits()` of the pit that holds the ball, or -1."""
    gone: NDArray[np.bool_]
    """[moment, seat]: whether the ball has jumped the rim. Its place is then where it did."""


def trace(dish: np.void, action: int, balls: int, seed: int, interval: float) -> Paths:
    """Simulate a spin, and look at it about every `interval` seconds."""
    spins = np.zeros(1, SPIN)
    spins["rng"] = seed
    launch(spins[0], dish, action - FIRST_SPIN, balls)
    steps, kept, goes_on = max(round(interval / dish["step"]), 1), [spins.tobytes()], True
    while goes_on:
        goes_on = run(spins[0], dish, steps)
        kept.append(spins.tobytes())
    moments = np.frombuffer(b"".join(kept), SPIN)
    state, turn_rate = moments["state"][:, :balls], moments["turn_rate"]
    return Paths(
        seconds=moments["steps"] * dish["step"],
        top=1000 * np.stack([moments["top_x"], moments["top_y"]], axis=-1),
        turn_rate=np.where(turn_rate > dish["falls_at"], turn_rate * moments["direction"], 0.0),
        balls=1000 * np.stack([moments["x"], moments["y"]], axis=-1)[:, :balls],
        pits=np.where(state == SEATED, moments["pit"][:, :balls], NO_PIT),
        gone=state == GONE,
    )
