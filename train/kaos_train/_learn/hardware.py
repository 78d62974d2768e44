"""The threads and the torch device of a training run."""

from collections.abc import Iterator
from contextlib import contextmanager

import threadpoolctl
import torch

from kaos_train._config import TrainConfig
from kaos_train._parallel import cores

_MAX_DEFAULT_THREADS = 16
"""A minibatch's gradient is split into at most this many parts."""
_MIN_GAMES_PER_THREAD = 64
"""With fewer games, a further thread saves less time than it takes to share the work."""


def usable_threads(config: TrainConfig) -> int:
    """Return the number of threads for the kernels."""
    useful = min(max(config.ppo.games // _MIN_GAMES_PER_THREAD, 1), _MAX_DEFAULT_THREADS)
    return min(config.threads or useful, cores())


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Temporarily limit torch to `count` threads and BLAS to one, so that they do not compete."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(min(count, cores()))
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
