"""Stable names for the classes that pickles and Gymnasium specs refer to.

A pickle refers to this module instead of the module that defines its class, so it still loads
after the class has moved.
"""

import copyreg
import importlib
from typing import Any, TypeVar

__all__ = ["restore"]

FORMAT = 2
"""The format version of pickled state.

Pickles in format 1 refer to internal modules directly. `_old_names.py` keeps their old
names importable.
"""

_CLASSES_BY_MODULE = {
    "kaos_env._base.view": "View",
    "kaos_env._core.batch": "Batch InnerBatch Renderer",
    "kaos_env._play": "Actor Pool RandomPolicy Table",
    "kaos_env._envs.aec": "AECGame ParallelGame",
    "kaos_env._envs.gym": "SeatEnv",
    "kaos_env._envs.gym_vector": "SeatVectorEnv",
    "kaos_env.kaos": "Kaos SuperKaos KaosV1 SuperKaosV1",
    "kaos_env.spin_race": "SpinRace",
    "kaos_agents._core": "Network RecurrentNetwork OwnNetwork OwnRecurrentNetwork",
    "kaos_agents._core.search": "Search RecurrentSearch",
    "kaos_agents._wrappers.function": "FunctionPolicy",
    "kaos_agents._wrappers.text": "TextPolicy",
    "kaos_agents._wrappers.sb3": "SB3Policy StackedSB3Policy RecurrentSB3Policy",
    "kaos_agents._wrappers.sb3_inputs": "Normalize Stack",
    "kaos_agents.kaos._roster": "Collector Gambler Cautious Timed Miser Planner Sniper Spoiler",
    "kaos_agents.spin_race._lookahead": "Lookahead",
    "kaos_agents.spin_race._optimal": "Optimal BestResponse",
    "kaos_train._vec_env": "TableVecEnv",
    "kaos_train._eval.evaluation": "Evaluation",
    "kaos_train._eval.cross_play": "Tournament",
    "kaos_train._dump.report": "DumpReport",
    "kaos_train._dump.comparison": "DumpComparison",
    "kaos_train._advice.report": "Advice",
    "kaos_train._exploit.report": "Exploit",
    "kaos_train._suite.report": "Suite",
    "kaos_train._sweep.summary": "Sweep",
}
"""For each module, its picklable classes, separated by spaces. Class names must never change."""

ClassT = TypeVar("ClassT", bound=type[Any])


def __getattr__(name: str) -> Any:
    """Import and return the picklable class with this name."""
    for module, names in _CLASSES_BY_MODULE.items():
        if name in names.split():
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def restore(kind: str, version: int, *arguments: Any) -> Any:
    """Create an empty instance of a pickled class, whose state `pickle` then fills in.

    Only `pickle` calls this function. You do not need to call it yourself.

    Args:
        kind: The name of the object's class, such as `"Batch"`.
        version: The format version of the pickled state.
        *arguments: Further arguments for the `__new__` method of the class.

    Returns:
        An uninitialised instance of the class.

    Raises:
        ValueError: If the pickle is in a newer format than the installed kaos-env can read.
    """
    if version > FORMAT:
        raise ValueError(
            f"this {kind} was pickled by a newer kaos-env, in format {version}; the installed "
            f"version reads formats up to {FORMAT}, so upgrade kaos-env"
        )
    cls = __getattr__(kind)
    return cls.__new__(cls, *arguments)


def picklable(cls: ClassT) -> ClassT:
    """Make instances of a class pickle through `restore`. Use this as a class decorator.

    The class must be listed in `_CLASSES_BY_MODULE`. The decorator does not affect subclasses.
    """

    def reduce(instance: Any) -> Any:
        _, (_, *arguments), *state = instance.__reduce_ex__(2)
        return restore, (cls.__name__, FORMAT, *arguments), *state

    copyreg.pickle(cls, reduce)
    return cls


def publish(package: str, *exports: Any) -> None:
    """Set `__module__` of a package's public functions and classes to the package's name.

    Pickles then refer to the public package instead of an internal module.
    """
    for export in filter(callable, exports):
        export.__module__ = package
