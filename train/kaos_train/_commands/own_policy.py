"""`package.module:name`, the one way in which a user's code is imported."""

import functools
import importlib
import inspect
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle

import kaos_agents
import kaos_env
from kaos_agents._core import MakeModule, names_an_import
from kaos_env._base import brief, unknown
from kaos_env._play import Policy
from kaos_train._parallel import IS_WORKER

_NOT_THE_USERS = (
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
    *(str(Path(file).parent) for file in (kaos_env.__file__, kaos_agents.__file__)),
    str(Path(__file__).parents[1]),
    "<",
)


def _import_name(name: str, kind: str) -> Any:
    module_name, _, attributes = name.rpartition(":")
    if not all(map(str.isidentifier, module_name.split("."))) or os.path.isfile(module_name):
        dotted = ".".join(Path(module_name).with_suffix("").parts)
        raise ValueError(f"{name}: name the module and not its file, as in {dotted}:{attributes}")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # last, so that a user's `random.py` breaks no library
    with _errors_naming(name, "could not be imported", kind):
        found = _import(module_name)
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            known = [key for key in dir(found) if not key.startswith("_")]
            raise ValueError(f"{name}: {unknown('name', attribute, known[:30])}")
        found = getattr(found, attribute)
    return found


def import_network(name: str) -> MakeModule:
    """What makes a torch module of the user's own."""
    if not names_an_import(name):
        raise ValueError(f"the network is {name!r}; give module:name, as in my_nets:Net")
    found = _import_name(name, "network")
    _send_local_code_along()

    def make(*spaces: Any) -> Any:
        with _errors_naming(
            name, "could not be made from (observation_space, action_space)", "network"
        ):
            return found(*spaces)

    return make


def import_policy(name: str) -> Policy:
    """An object with `act`, a class of them, a function of a view, or an SB3 model."""
    found = _import_name(name, "policy")
    with _errors_naming(name, "could not be made"):
        policy = _as_policy(found)
    if policy is None:
        raise ValueError(
            f"{name} is {brief(found)}, which is no policy: name an object or a class with an "
            "`act` method, a function f(view, action_mask, rng), or an SB3 model"
        )
    _send_local_code_along()
    return _OwnPolicy(name, policy)


def _import_in_a_worker(name: str, cause: str) -> Policy:
    """Only a local worker is sure to find the same module under this name."""
    if not IS_WORKER.is_set():
        raise ValueError(
            f"the policy {name!r} cannot be sent to a cluster ({cause}); use local workers, "
            "or create that object inside the function that uses it"
        )
    return import_policy(name)


def _import(module_name: str) -> Any:
    """The current folder comes first for this import alone."""
    sys.path.insert(0, os.getcwd())
    try:
        importlib.invalidate_caches()
        return importlib.import_module(module_name)
    finally:
        sys.path.remove(os.getcwd())


def _as_policy(found: Any) -> Any:
    if isinstance(found, type) or _is_factory(found):
        found = found()
    if callable(getattr(found, "act", None)):
        return found
    if hasattr(found, "predict") and hasattr(found, "observation_space"):
        return kaos_agents.from_sb3(found)
    return kaos_agents.from_function(found) if callable(found) else None


def _is_factory(found: Any) -> bool:
    return inspect.isfunction(found) and not inspect.signature(found).parameters


def _send_local_code_along() -> None:
    """Workers on other machines lack the modules of the current folder, so these travel whole."""
    for name, loaded in list(sys.modules.items()):
        file = str(getattr(loaded, "__dict__", {}).get("__file__"))
        top = os.path.join(os.getcwd(), name.partition(".")[0])
        local = file.startswith((top + os.sep, top + ".py"))
        if local and not file.startswith(_NOT_THE_USERS) and loaded.__name__ == name:
            cloudpickle.register_pickle_by_value(loaded)


@contextmanager
def _errors_naming(name: str, what: str, kind: str = "policy") -> Iterator[None]:
    """Whatever goes wrong in a user's code is bad input, with the line where it happened."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)]
        place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        cause = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise ValueError(f"the {kind} {name!r} {what}: {cause}{place}") from error


class _OwnPolicy:
    """A user's policy under the name that they typed."""

    def __init__(self, name: str, policy: Any) -> None:
        self.name, self._policy = name, policy

    def __reduce__(self) -> tuple[Any, ...]:
        """A policy that cannot be pickled, such as one with a chat client, travels by its name."""
        try:
            cloudpickle.dumps(self._policy)
        except Exception as error:
            return _import_in_a_worker, (self.name, str(error))
        return type(self), (self.name, self._policy)

    def act(self, *arguments: Any, **keywords: Any) -> Any:
        return self._call("act", *arguments, **keywords)

    def __getattr__(self, attribute: str) -> Any:
        found = getattr(self._policy, attribute)
        is_method = attribute in ("initial_state", "probabilities")
        return functools.partial(self._call, attribute) if is_method else found

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        with _errors_naming(self.name, f"failed in {method}"):
            return getattr(self._policy, method)(*arguments, **keywords)
