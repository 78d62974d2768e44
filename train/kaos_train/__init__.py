"""Training and evaluation. Each name is imported on first use, so only training loads torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kaos_train._dump._measure import dump_report
    from kaos_train._evaluate import evaluate
    from kaos_train._exploit import exploit
    from kaos_train._sweep import sweep
    from kaos_train._tournament import tournament
    from kaos_train._training import train
    from kaos_train._vec_env import make_vec_env

__all__ = [
    "dump_report",
    "evaluate",
    "exploit",
    "make_vec_env",
    "sweep",
    "tournament",
    "train",
]

_MODULES = {
    "exploit": "_exploit",
    "dump_report": "_dump._measure",
    "evaluate": "_evaluate",
    "make_vec_env": "_vec_env",
    "sweep": "_sweep",
    "tournament": "_tournament",
    "train": "_training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
