"""An import hook for the module names of version 0.1.

Pickles and Gymnasium specs written by that version refer to modules that have since moved.
"""

import importlib
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED_MODULES = {
    "kaos_env._actor": "kaos_env._play",
    "kaos_env._aec": "kaos_env._envs",
    "kaos_env._batch": "kaos_env._core",
    "kaos_env._checks": "kaos_env._base",
    "kaos_env._gym": "kaos_env._envs.gym",
    "kaos_env._gym_vector": "kaos_env._envs.gym_vector",
    "kaos_env._layout": "kaos_env._base",
    "kaos_env._parallel": "kaos_env._envs",
    "kaos_env._policy": "kaos_env._play",
    "kaos_env._render": "kaos_env._core",
    "kaos_env._table": "kaos_env._play",
    "kaos_env.kaos._reading": "kaos_env.kaos",
    "kaos_agents._adapters": "kaos_agents._wrappers.function kaos_agents._wrappers.sb3",
    "kaos_agents._load": "kaos_agents._core",
    "kaos_agents._network": "kaos_agents._core",
    "kaos_agents._reader": "kaos_agents._core",
    "kaos_agents.kaos._offers": "kaos_agents.kaos._encoder",
    "kaos_train._dump._measure": "kaos_train._dump",
    "kaos_train._dump._report": "kaos_train._dump.report",
    "kaos_train._evaluate": "kaos_train._eval.evaluation",
    "kaos_train._exploit_report": "kaos_train._exploit.report",
    "kaos_train._sweep._course": "kaos_train._sweep",
    "kaos_train._sweep._summary": "kaos_train._sweep.summary",
    "kaos_train._tournament": "kaos_train._eval.cross_play",
    "kaos_train._training": "kaos_train._learn",
}
"""For each old module, the modules that replace it, separated by spaces."""

RENAMED_CLASSES = {
    "Batch": "InnerBatch",
    "Model": "Schema",
    "Design": "NetworkConfig",
    "Reader": "Encoder",
    "OfferReader": "OfferEncoder",
    "_FunctionPolicy": "FunctionPolicy",
    "_SB3Policy": "SB3Policy",
    "_RecurrentSB3Policy": "RecurrentSB3Policy",
}
"""The current name of each class that had another name in version 0.1."""


class OldModules(MetaPathFinder, Loader):
    """An importer for the old modules in `MOVED_MODULES`.

    It creates an empty module, and copies in the public names of the modules that replaced the old
    one. It also adds each renamed class under its old name.
    """

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MOVED_MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        namespace = vars(module)
        for new_module in map(importlib.import_module, MOVED_MODULES[module.__name__].split()):
            namespace |= {name: value for name, value in vars(new_module).items() if name[0] != "_"}
        namespace |= {
            old: namespace[new] for old, new in RENAMED_CLASSES.items() if new in namespace
        }
