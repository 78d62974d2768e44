"""Training, evaluation and analysis of policies.

Each public name is imported on first use, so PyTorch is loaded only when it is needed.
"""

import importlib
from typing import TYPE_CHECKING, Any

from kaos_env.stored import publish as _publish

if TYPE_CHECKING:
    from kaos_train._advice import advise
    from kaos_train._dump import dump_report
    from kaos_train._eval import evaluate, tournament
    from kaos_train._exploit import exploit
    from kaos_train._learn import OfferHead, train
    from kaos_train._record import Recording, record
    from kaos_train._suite import suite
    from kaos_train._sweep import sweep
    from kaos_train._vec_env import make_vec_env
    from kaos_train._watch import watch

__all__ = [
    "OfferHead",
    "Recording",
    "advise",
    "dump_report",
    "evaluate",
    "exploit",
    "make_vec_env",
    "record",
    "suite",
    "sweep",
    "tournament",
    "train",
    "watch",
]
# The private module that defines each public name.
_MODULES = {"dump_report": "_dump", "evaluate": "_eval", "tournament": "_eval", "train": "_learn"}
_MODULES |= {"exploit": "_exploit", "make_vec_env": "_vec_env", "sweep": "_sweep"}
_MODULES |= {"OfferHead": "_learn", "suite": "_suite", "advise": "_advice", "watch": "_watch"}
_MODULES |= {"Recording": "_record", "record": "_record"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    function = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    _publish(__name__, function)
    return function


def __dir__() -> list[str]:
    """List the public names, except those that need a library that is not installed.

    `help(kaos_train)` imports every listed name, and would fail on a missing library.
    """
    from kaos_agents._core import MissingLibrary, require_libraries

    try:
        require_libraries()
    except MissingLibrary:
        return [name for name in __all__ if _MODULES[name] not in ("_learn", "_vec_env")]
    return list(__all__)
