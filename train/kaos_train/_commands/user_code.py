"""Import of a user's policy, network, function or logger from `package.module:name`.

This is the only way in which kaos-env imports a user's code.
"""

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
from kaos_agents._core import is_import_path
from kaos_env._base import short_repr, unknown_name_message
from kaos_env._play import Policy
from kaos_train._parallel import IS_WORKER
from kaos_train._runs import LOG_FORMATS

_LIBRARY_PATHS = (
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
    *(str(Path(file).parent) for file in (kaos_env.__file__, kaos_agents.__file__)),
    str(Path(__file__).parents[1]),
    "<",
)
"""Prefixes of file names that are not user code. "<" matches names such as `<frozen ...>`."""
_EXAMPLES = {
    "network": "my_nets:Net",
    "loss": "my_ideas:kl_to_champion",
    "reward": "my_ideas:by_rank",
    "logger": f"my_logs:make_writer, or one of {', '.join(LOG_FORMATS)}",
}


def _import_object(name: str, kind: str) -> Any:
    """Return the object that `module:name` refers to.

    `kind` is the word for the object in error messages, such as "policy".
    """
    module_name, _, attributes = name.rpartition(":")
    if not all(map(str.isidentifier, module_name.split("."))) or os.path.isfile(module_name):
        dotted = ".".join(Path(module_name).with_suffix("").parts)
        raise ValueError(
            f"{name}: give the module's name instead of its file path, as in {dotted}:{attributes}"
        )
    if os.getcwd() not in sys.path:
        # The user's code may import more modules later, so the current folder stays on the path.
        # It goes last, so that a user's `random.py` cannot shadow the module that a library needs.
        sys.path.append(os.getcwd())
    with _wrap_user_errors(name, "could not be imported", kind):
        imported = _import_module(module_name)
    for attribute in attributes.split("."):
        if not hasattr(imported, attribute):
            known = [key for key in dir(imported) if not key.startswith("_")]
            raise ValueError(f"{name}: {unknown_name_message('name', attribute, known[:30])}")
        imported = getattr(imported, attribute)
    return imported


def import_callable(name: str, kind: str) -> Any:
    """Import a user's `network`, `loss`, `reward` or `logger`.

    Anything that is not callable is returned as it is, for the function that receives it to check.
    """
    if not is_import_path(name):
        raise ValueError(f"the {kind} must be module:name, as in {_EXAMPLES[kind]}; got {name!r}")
    imported = _import_object(name, kind)
    _pickle_local_modules_by_value()
    is_callable = callable(imported) and not (
        kind in ("loss", "reward") and inspect.isclass(imported)
    )
    return _ImportedCallable(name, kind, imported) if is_callable else imported


def import_policy(name: str) -> Policy:
    """Import a user's policy.

    The name may refer to an object with an `act` method, a function `f(view, action_mask, rng)` or
    an SB3 model. If it refers to a class or to a function without parameters, that is called first
    to create the policy.
    """
    imported = _import_object(name, "policy")
    with _wrap_user_errors(name, "could not be created"):
        policy = _as_policy(imported)
    if policy is None:
        raise ValueError(
            f"{name} is {short_repr(imported)}, which is not a policy; name an object or class "
            "with an `act` method, a function f(view, action_mask, rng), or an SB3 model"
        )
    _pickle_local_modules_by_value()
    return _ImportedPolicy(name, policy)


def _import_in_worker(name: str, cause: str) -> Policy:
    """Import a policy again in a worker process, because pickling it failed with the error `cause`.

    Only a local worker may do so. A cluster's workers may not have the same module under this name.
    """
    if not IS_WORKER.is_set():
        raise ValueError(
            f"the policy {name!r} cannot be sent to a cluster ({cause}); use local workers, "
            "or create the unpicklable object inside the function that uses it"
        )
    return import_policy(name)


def _import_module(module_name: str) -> Any:
    """Import a module, with the current folder first on `sys.path` for this import only."""
    sys.path.insert(0, os.getcwd())
    try:
        importlib.invalidate_caches()
        return importlib.import_module(module_name)
    finally:
        sys.path.remove(os.getcwd())


def _as_policy(imported: Any) -> Any:
    """Convert an imported object to a policy, or return None if that is not possible."""
    if isinstance(imported, type) or _is_factory(imported):
        imported = imported()
    if callable(getattr(imported, "act", None)):
        return imported
    if hasattr(imported, "predict") and hasattr(imported, "observation_space"):
        return kaos_agents.from_sb3(imported)
    return kaos_agents.from_function(imported) if callable(imported) else None


def _is_factory(imported: Any) -> bool:
    return inspect.isfunction(imported) and not inspect.signature(imported).parameters


def _pickle_local_modules_by_value() -> None:
    """Make cloudpickle serialise the modules of the current folder by value.

    Workers on other machines do not have these modules, so they could not import them by name.
    """
    for name, module in list(sys.modules.items()):
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        local_path = os.path.join(os.getcwd(), name.partition(".")[0])
        is_local = file.startswith((local_path + os.sep, local_path + ".py"))
        if is_local and not file.startswith(_LIBRARY_PATHS) and module.__name__ == name:
            cloudpickle.register_pickle_by_value(module)


@contextmanager
def _wrap_user_errors(name: str, failure: str, kind: str = "policy") -> Iterator[None]:
    """Re-raise any error from a user's code as a `ValueError` that gives its file and line.

    The message starts with `kind`, `name` and `failure`, as in "the policy 'my:Bot' failed in act".
    """
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        user_frames = [frame for frame in frames if not frame.filename.startswith(_LIBRARY_PATHS)]
        where = (
            f" ({user_frames[-1].filename}, line {user_frames[-1].lineno})" if user_frames else ""
        )
        cause = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise ValueError(f"the {kind} {name!r} {failure}: {cause}{where}") from error


class _ImportedCallable:
    """A wrapper that reports an error in a user's code with its name, file and line."""

    def __init__(self, name: str, kind: str, imported: Any) -> None:
        self._name, self._kind, self.imported_code = name, kind, imported

    def __call__(self, *arguments: Any) -> Any:
        is_network = self._kind == "network"
        failure = "could not be created from (observation_space, action_space)"
        with _wrap_user_errors(self._name, failure if is_network else "failed", self._kind):
            return self.imported_code(*arguments)


class _ImportedPolicy:
    """A wrapper that gives a user's policy its command-line name.

    An error that the policy raises is reported with that name, and with its file and line.
    """

    def __init__(self, name: str, policy: Any) -> None:
        self.name, self._policy = name, policy

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the policy, or only its name if the policy cannot be pickled.

        For example, a policy that contains an API client often cannot be pickled.
        """
        try:
            cloudpickle.dumps(self._policy)
        except Exception as error:
            return _import_in_worker, (self.name, str(error))
        return type(self), (self.name, self._policy)

    def act(self, *arguments: Any, **keywords: Any) -> Any:
        return self._call("act", *arguments, **keywords)

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(self._policy, attribute)
        needs_wrapping = attribute in ("initial_state", "probabilities")
        return (
            functools.wraps(value)(functools.partial(self._call, attribute))
            if needs_wrapping
            else value
        )

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        with _wrap_user_errors(self.name, f"failed in {method}"):
            return getattr(self._policy, method)(*arguments, **keywords)
