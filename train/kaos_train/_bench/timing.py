"""Times several sides in turns, so that a machine's changing speed falls on all of them alike."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Side(ABC):
    """One side of a comparison."""

    name: str
    games: int = 1
    """How many it steps at once."""
    observation: str
    """What one agent-step hands over."""

    @abstractmethod
    def step(self) -> tuple[int, float]:
        """Take one step. Gives the agent-steps made, and the seconds that count for them."""

    def rate(self, seconds: float) -> float:
        """Agent-steps a counted second, over about this many seconds on the wall clock."""
        made, counted, end = 0, 0.0, perf_counter() + seconds
        while not made or perf_counter() < end:
            more, spent = self.step()
            made, counted = made + more, counted + spent
        return made / counted


class Spread(NamedTuple):
    """A median, with the lower and upper quartile."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: ArrayLike) -> Self:
        return cls(*np.quantile(np.asarray(samples, float), [0.5, 0.25, 0.75]).tolist())


def in_turns(
    sides: Sequence[Side], repeats: int, seconds: float, advance: Callable[[], object]
) -> NDArray[np.float64]:
    """Rates as `[side, repeat]`, after a warm-up. Every other repeat goes in reverse order."""
    for side in sides:
        side.rate(seconds / 4)
    rates = np.zeros((len(sides), repeats))
    for repeat in range(repeats):
        for index in range(len(sides))[:: -1 if repeat % 2 else 1]:
            rates[index, repeat] = sides[index].rate(seconds)
        advance()
    return rates


def sizes(values: int, dtype: object, actions: int) -> str:
    """Describes an observation and its mask, as in `192 float32, mask of 279`."""
    mask = f", mask of {actions}" if actions else ", no mask"
    return f"{values} {dtype}{mask}"


@contextmanager
def on_cores(count: int) -> Iterator[int | None]:
    """Keep this thread, and the threads and processes that it starts, on the same few cores.

    Gives their number, or None where the system cannot do that.
    """
    if not hasattr(os, "sched_setaffinity"):
        yield None
        return
    allowed = os.sched_getaffinity(0)
    chosen = _separate_cores(sorted(allowed))[:count]
    os.sched_setaffinity(0, chosen)
    try:
        yield len(chosen)
    finally:
        os.sched_setaffinity(0, allowed)


def _separate_cores(cpus: list[int]) -> list[int]:
    """The CPUs, with those last that are a second hardware thread of an earlier one's core."""
    first: dict[str, int] = {}
    for cpu in cpus:
        try:
            with open(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") as file:
                core = file.read()
        except OSError:
            core = str(cpu)
        first.setdefault(core, cpu)
    return sorted(cpus, key=lambda cpu: cpu not in first.values())
