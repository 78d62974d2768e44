"""A hash of a user's function or class, which changes when its code or its values change.

The hash covers everything that the code reaches by name: its defaults, the variables that it closes
over, and the globals and modules that it uses. It does not cover comments, line numbers or file
names. A library's function, class or object counts only by its name, unless it is plain data, a
network, a policy, a pool or a torch distribution.
"""

import argparse
import dis
import functools
import hashlib
import importlib.util
import inspect
import numbers
import os
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from kaos_env._play import Pool, policy_name, weights_hash

_LIBRARY_FOLDERS = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
_KNOWN_LIBRARIES = {
    "kaos_env",
    "kaos_agents",
    "kaos_train",
    "numpy",
    "torch",
    *sys.stdlib_module_names,
}
_CONTAINERS = tuple, list, dict, set, frozenset, types.CodeType, types.ModuleType
_METHOD_WRAPPERS = staticmethod, classmethod, property, functools.cached_property


def code_name(code: Any) -> str:
    """Return `module:name` for a function or a class, or for the class of any other callable."""
    code = _unwrapped(code)
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"


def code_hash(code: Any) -> str:
    """Return a short hash that is the same in every process with this version of Python."""
    package = code_name(code).partition(":")[0].partition(".")[0]
    return _Describer(package).describe([code])[:10]


def _unwrapped(code: Any) -> Any:
    code = inspect.unwrap(code)
    return _unwrapped(code.func) if isinstance(code, functools.partial) else code


class _Describer:
    """A converter of values to text: a simple value's `repr`, or else a hash of its parts.

    `package` is that of the hashed code. It counts as the user's even if it is installed.
    """

    def __init__(self, package: str) -> None:
        self._package = package
        self._open: set[int] = set()
        """The containers that are being described."""
        self._visited: dict[int, tuple[int, Any]] = {}
        """Other objects by id, with their numbers. Keeping an object stops its id being reused."""

    def describe(self, value: Any, names: frozenset[str] = frozenset()) -> str:
        """Describe a value. Of a user's module, only the attributes in `names` count."""
        if isinstance(value, numbers.Number | str | bytes | range | slice | os.PathLike | None):
            return repr(value)
        if id(value) in self._visited:
            return f"object {self._visited[id(value)][0]}"
        if id(value) in self._open:
            return "a cycle"
        # Whether equal containers are one object varies between processes, so these get no number.
        if not isinstance(value, _CONTAINERS):
            self._visited[id(value)] = len(self._visited), value
        self._open.add(id(value))
        try:
            parts = [self.describe(part, names) for part in self._parts(value, names)]
            return hashlib.sha256(repr(parts).encode()).hexdigest()
        except Exception:  # code that cannot be inspected must still be able to train
            return type(value).__qualname__
        finally:
            self._open.remove(id(value))

    def _parts(self, value: Any, names: frozenset[str]) -> Iterator[Any]:
        """Yield the values that make up a value."""
        if isinstance(value, Mapping):
            yield from value.items()
        elif isinstance(value, set | frozenset):
            yield from sorted(_Describer(self._package).describe(item) for item in value)
        elif isinstance(value, tuple | list):
            yield from value
        elif isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            yield from (str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest())
        elif hasattr(type(value), "detach") and hasattr(type(value), "to_dense"):  # a torch tensor
            yield value.detach().to_dense().cpu().double().numpy()
        elif isinstance(value, types.CodeType):
            yield from (value.co_code, value.co_consts, value.co_names)
        elif isinstance(value, functools.partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, types.MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, _METHOD_WRAPPERS):
            yield from (getattr(value, name, None) for name in ("__func__", "fget", "func"))
        elif isinstance(value, types.ModuleType):
            used = [] if self._is_library(value.__name__) else sorted(names & vars(value).keys())
            yield from (getattr(value, name) for name in used)
        elif isinstance(value, types.FunctionType):
            yield from self._function_parts(value)
        elif isinstance(value, type):
            yield from self._class_parts(value)
        else:
            yield from self._object_parts(value)

    def _function_parts(self, function: types.FunctionType) -> Iterator[Any]:
        if self._is_library(function.__globals__.get("__name__", "")):
            wrapped = getattr(function, "__wrapped__", None)
            yield from self._parts(wrapped, frozenset()) if wrapped else [function.__qualname__]
            return
        yield from (
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            vars(function),
        )
        names = _names_in(function.__code__)
        used = [function.__globals__[name] for name in sorted(names & function.__globals__.keys())]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the variable has no value yet
                used.append(cell.cell_contents)
        used += map(importlib.import_module, filter(self._is_users, _imports_in(function.__code__)))
        yield self.describe(used, names)

    def _class_parts(self, cls: type) -> Iterator[Any]:
        if self._is_library(cls.__module__):
            yield cls.__qualname__
            return
        yield cls.__bases__
        for name, member in sorted(vars(cls).items()):
            if not name.startswith("__") or inspect.isfunction(member):
                yield name, member

    def _object_parts(self, value: Any) -> Iterator[Any]:
        attributes = getattr(value, "__dict__", {})
        if "__wrapped__" in attributes:  # such as a function with `functools.cache`
            yield attributes["__wrapped__"]
            return
        yield type(value)
        is_plain = isinstance(value, types.SimpleNamespace | argparse.Namespace | Pool)
        is_plain |= type(value).__module__.startswith("torch.distributions")
        if hasattr(type(value), "named_parameters"):  # a torch module
            settings = {name: v for name, v in attributes.items() if not name.startswith("_")}
            yield from (settings, value.state_dict(), list(value.children()))
        elif is_plain or not self._is_library(type(value).__module__):
            yield object.__getstate__(value)
        elif hasattr(type(value), "act"):
            yield from (weights_hash(value) or policy_name(value), getattr(value, "greedy", None))
        elif callable(value):  # such as `torch.tanh` or a NumPy ufunc
            yield getattr(value, "__name__", None)

    def _is_users(self, module_name: str) -> bool:
        """Return whether a module, which may not have been imported yet, is the user's own."""
        package = module_name.partition(".")[0]
        if not package or package in _KNOWN_LIBRARIES or package == "__main__":
            return False
        spec = importlib.util.find_spec(package)
        return spec is not None and not (spec.origin or "").startswith(_LIBRARY_FOLDERS)

    def _is_library(self, module_name: str) -> bool:
        package = module_name.partition(".")[0]
        if package in (self._package, "__main__"):
            return package in _KNOWN_LIBRARIES
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package in _KNOWN_LIBRARIES or file.startswith(_LIBRARY_FOLDERS)


def _names_in(code: types.CodeType) -> frozenset[str]:
    """Return the names of the globals and attributes in some code and the functions inside it."""
    inner = (_names_in(const) for const in code.co_consts if isinstance(const, types.CodeType))
    return frozenset(code.co_names).union(*inner)


def _imports_in(code: types.CodeType) -> list[str]:
    """Return the modules that a function imports in its body."""
    return [step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"]
