"""Timing of the benchmark's workloads.

Workloads that are compared take turns, so that changes in the machine's speed affect them equally.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Workload(ABC):
    """Something to benchmark, such as a batch of games, which can be stepped and timed.

    Its speed is counted in agent-steps. An agent-step is one seat that has a decision to make and
    receives its observation and action mask.
    """

    name: str
    games: int = 1
    """The batch size: the number of games that one step advances."""
    observation_label: str
    """A description of the observation and mask of one agent-step."""

    @abstractmethod
    def step(self) -> tuple[int, float]:
        """Take one step, and return its number of agent-steps and its duration in seconds.

        The duration leaves out work that is not being measured, such as sampling random actions.
        """

    def rate(self, seconds: float) -> float:
        """Call `step` for about `seconds`, and return the speed in agent-steps per second."""
        agent_steps, timed_seconds, end = 0, 0.0, perf_counter() + seconds
        while not agent_steps or perf_counter() < end:
            new_steps, elapsed = self.step()
            agent_steps, timed_seconds = agent_steps + new_steps, timed_seconds + elapsed
        return agent_steps / timed_seconds


class Spread(NamedTuple):
    """The median and the lower and upper quartiles of some samples."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: ArrayLike) -> Self:
        return cls(*np.quantile(np.asarray(samples, float), [0.5, 0.25, 0.75]).tolist())


def time_alternately(
    workloads: Sequence[Workload], repeats: int, seconds: float, advance: Callable[[], object]
) -> NDArray[np.float64]:
    """Warm up the workloads, time them in turn, and return their speeds as `[workload, repeat]`.

    Each repeat runs every workload for `seconds`, and then calls `advance` to report progress. The
    order of the workloads is reversed after each repeat.
    """
    for workload in workloads:
        workload.rate(seconds / 4)
    rates = np.zeros((len(workloads), repeats))
    for repeat in range(repeats):
        for index in range(len(workloads))[:: -1 if repeat % 2 else 1]:
            rates[index, repeat] = workloads[index].rate(seconds)
        advance()
    return rates


def format_observation_size(size: int, dtype: object, mask_size: int) -> str:
    """Describe an observation and its mask, as in `192 float32, mask of 279`."""
    mask = f", mask of {mask_size}" if mask_size else ", no mask"
    return f"{size} {dtype}{mask}"


@contextmanager
def pinned_to_cores(count: int) -> Iterator[int | None]:
    """Pin this thread, and the threads and processes that it starts, to at most `count` cores.

    Yields the number of cores, or None if the operating system does not support pinning.
    """
    if not hasattr(os, "sched_setaffinity"):
        yield None
        return
    allowed = os.sched_getaffinity(0)
    pinned = _physical_cores_first(sorted(allowed))[:count]
    os.sched_setaffinity(0, pinned)
    try:
        yield len(pinned)
    finally:
        os.sched_setaffinity(0, allowed)


def _physical_cores_first(cpus: list[int]) -> list[int]:
    """Sort the logical CPUs so that one CPU of each physical core comes before all the others."""
    first_cpu_by_core: dict[str, int] = {}
    for cpu in cpus:
        try:
            with open(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") as file:
                core = file.read()
        except OSError:
            core = str(cpu)
        first_cpu_by_core.setdefault(core, cpu)
    return sorted(cpus, key=lambda cpu: cpu not in first_cpu_by_core.values())
