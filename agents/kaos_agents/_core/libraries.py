"""Checks for the training libraries, which the light install does not include."""

import sys
from importlib.util import find_spec

from kaos_env._base import format_list

TRAINING_LIBRARIES = "torch", "stable-baselines3", "sb3-contrib", "tensorboard"


class MissingLibrary(ModuleNotFoundError):
    """The error raised when a feature needs a library that is not installed."""


def require_libraries(
    purpose: str = "training", libraries: tuple[str, ...] = TRAINING_LIBRARIES
) -> None:
    """Raise `MissingLibrary` if any of the libraries is not installed. No library is imported."""
    if missing := [name for name in libraries if find_spec(name.replace("-", "_")) is None]:
        pulls_in_cuda = "torch" in missing and sys.platform == "linux"
        cuda_hint = (
            " (to skip torch's large CUDA download, see docs/start/install.md)" * pulls_in_cuda
        )
        raise MissingLibrary(
            f"{purpose} needs {format_list(missing)}, which this Python environment lacks"
            f"{cuda_hint}; run: pip install {' '.join(missing)}"
        )


def require_torch() -> None:
    require_libraries("a custom torch module", ("torch",))
