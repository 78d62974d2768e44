"""The names that pickles and Gymnasium specs refer to. They stay the same when our code moves."""

import copyreg
import importlib
from typing import Any, TypeVar

__all__ = ["restore"]

FORMAT = 2
"""Of an object's state in a pickle. Format 1 names our modules; `_old_names.py` finds those."""

_HOMES = {
    "kaos_env._base.view": "View",
    "kaos_env._core.batch": "Batch InnerBatch Renderer",
    "kaos_env._play": "Actor Pool RandomPolicy Table",
    "kaos_env._envs.aec": "AECGame ParallelGame",
    "kaos_env._envs.gym": "SeatEnv",
    "kaos_env._envs.gym_vector": "SeatVectorEnv",
    "kaos_env.kaos": "Kaos SuperKaos",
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
"""Where each class that users can store is imported from. Its name here must never change."""

Class = TypeVar("Class", bound=type[Any])


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def restore(kind: str, version: int, *arguments: Any) -> Any:
    """Create the empty object that `pickle` then gives its state. Only `pickle` calls this.

    Args:
        kind: The name of the object's class.
        version: The format of the state.
        *arguments: For the class's `__new__`.
    """
    if version > FORMAT:
        raise ValueError(
            f"this {kind} was pickled by a newer kaos-env, in format {version}; this one reads "
            f"formats up to {FORMAT}, so upgrade it"
        )
    cls = __getattr__(kind)
    return cls.__new__(cls, *arguments)


def picklable(cls: Class) -> Class:
    """Have a class of `_HOMES` pickled through `restore`. A subclass of it is pickled as usual."""

    def reduce(instance: Any) -> Any:
        _, (_, *arguments), *state = instance.__reduce_ex__(2)
        return restore, (cls.__name__, FORMAT, *arguments), *state

    copyreg.pickle(cls, reduce)
    return cls


def publish(package: str, *exports: Any) -> None:
    """Have a package's public functions and classes pickled under its name, not their module's."""
    for export in filter(callable, exports):
        export.__module__ = package
