"""Says how to get the libraries that the light install leaves out."""

import sys
from importlib.util import find_spec

from kaos_env._base import listed

TRAINING_LIBRARIES = "torch", "stable-baselines3", "sb3-contrib", "tensorboard"


class MissingLibrary(ModuleNotFoundError):
    """What was asked for needs a library that is not installed."""


def require(purpose: str = "training", libraries: tuple[str, ...] = TRAINING_LIBRARIES) -> None:
    """Raise `MissingLibrary` unless all are installed. None of them is loaded."""
    if missing := [name for name in libraries if find_spec(name.replace("-", "_")) is None]:
        is_large = "torch" in missing and sys.platform == "linux"
        cuda = " (docs/install.md shows how to avoid torch's gigabytes of CUDA)" * is_large
        raise MissingLibrary(
            f"{purpose} needs {listed(missing)}, which this Python lacks{cuda}; "
            f"run: pip install {' '.join(missing)}"
        )


def require_torch() -> None:
    require("a module of your own", ("torch",))
