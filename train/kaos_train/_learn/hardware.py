"""The threads and the torch device of a training run."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import threadpoolctl
import torch

from kaos_train._config import TrainConfig
from kaos_train._parallel import cores

Map = Callable[..., Iterator[Any]]
"""The built-in `map`, or the `map` method of a thread pool."""


def usable_threads(config: TrainConfig) -> int:
    return min(config.threads, cores())


def threads_per_shard(config: TrainConfig) -> int:
    """Return how many threads torch may use internally for the operations of one shard."""
    return max(usable_threads(config) // config.ppo.shards, 1)


def threaded_map(config: TrainConfig) -> Map:
    """Return a `map` that runs the shards in a thread pool, with no more workers than shards.

    If there would be only one worker, the built-in `map` is returned instead.

    Each worker has a separate `torch.set_num_threads` setting. All workers must get the same value,
    because it affects floating-point rounding.
    """
    if (count := min(config.ppo.shards, usable_threads(config))) == 1:
        return map
    return ThreadPoolExecutor(
        count, "shard", torch.set_num_threads, (threads_per_shard(config),)
    ).map


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Temporarily limit torch to `count` threads and BLAS to one, so that they do not compete."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpoolctl.threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(previous_count)


def _accelerators() -> list[str]:
    """Return the names of the available accelerators, such as `["cuda", "cuda:0"]`."""
    counts = {
        "cuda": torch.cuda.is_available() and torch.cuda.device_count(),
        "xpu": torch.xpu.device_count(),
        "mps": int(torch.backends.mps.is_available()),
    }
    numbered = [f"{kind}:{index}" for kind, count in counts.items() for index in range(count)]
    return [*filter(counts.get, counts), *numbered]


def checked_device(name: str) -> torch.device:
    """Return the torch device with this name, or raise `ValueError` if it is not available.

    `auto` means the first accelerator, or the CPU if there is none.
    """
    accelerators = [] if name == "cpu" else _accelerators()
    if name in ("cpu", "auto"):
        return torch.device(accelerators[0] if accelerators else "cpu")
    if name not in accelerators:
        raise ValueError(
            f"device is {name!r}, but torch {torch.__version__} finds no such device; "
            f"give one of {', '.join(['cpu', 'auto', *accelerators])}"
        )
    return torch.device(name)
