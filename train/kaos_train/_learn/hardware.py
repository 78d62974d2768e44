"""The threads and the device that a run uses."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import threadpoolctl
import torch

from kaos_train._config import TrainConfig
from kaos_train._parallel import cores

Map = Callable[..., Iterator[Any]]
"""`map`, or that of an executor."""


def usable_threads(config: TrainConfig) -> int:
    return min(config.threads, cores())


def threads_a_shard(config: TrainConfig) -> int:
    """What the shards leave to torch."""
    return max(usable_threads(config) // config.ppo.shards, 1)


def threaded_map(config: TrainConfig) -> Map:
    """A thread a shard. Torch counts its threads for each of them, and rounds by that count."""
    if (count := min(config.ppo.shards, usable_threads(config))) == 1:
        return map
    return ThreadPoolExecutor(count, "shard", torch.set_num_threads, (threads_a_shard(config),)).map


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Give torch `count` threads, and BLAS one, so that the two do not compete."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpoolctl.threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(before)


def _accelerators() -> list[str]:
    counts = {
        "cuda": torch.cuda.is_available() and torch.cuda.device_count(),
        "xpu": torch.xpu.device_count(),
        "mps": int(torch.backends.mps.is_available()),
    }
    numbered = [f"{kind}:{index}" for kind, count in counts.items() for index in range(count)]
    return [*filter(counts.get, counts), *numbered]


def checked_device(name: str) -> torch.device:
    """`auto` is the accelerator if there is one. Any other that is missing is an error."""
    usable = [] if name == "cpu" else _accelerators()
    if name in ("cpu", "auto"):
        return torch.device(usable[0] if usable else "cpu")
    if name not in usable:
        raise ValueError(
            f"device is {name!r}, which this torch ({torch.__version__}) does not find here; "
            f"give one of {', '.join(['cpu', 'auto', *usable])}"
        )
    return torch.device(name)
