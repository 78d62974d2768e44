"""The user's own code in a run: recording it in the config, and checking it on a resume."""

import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kaos_agents._core import CUSTOM_KIND, ModuleFactory
from kaos_env._base import check_function, short_repr, unknown_name_message
from kaos_env._play import RewardFunction
from kaos_train._config import Assignment, TrainConfig

from .code_hash import code_hash, code_name

_PYTHON = f"py{sys.version_info.major}.{sys.version_info.minor}-"
"""The start of a fingerprint. The hash after it depends on the version of Python."""
_FUNCTIONS = "loss", "reward"
LOG_FORMATS = "stdout", "log", "json", "csv"
"""SB3's output formats, except for TensorBoard, which every run writes."""


@dataclass(frozen=True)
class UserCode:
    """The arguments `network`, `loss`, `reward` and `logger` of `train`."""

    network: ModuleFactory | None = None
    loss: Callable[[Any], Any] | None = None
    reward: RewardFunction | None = None
    logger: Any = None
    """It does not affect training, so it is not recorded."""

    def __post_init__(self) -> None:
        check_function("loss", self.loss, "batch")
        check_function("reward", self.reward, "step")
        as_outputs(self.logger)

    def record(self) -> dict[str, dict[str, str]]:
        """Return the config's `code` section for the code in its current state."""
        given = {kind: getattr(self, kind) for kind in ("network", *_FUNCTIONS)}
        # The command line wraps what it imports. The record must be the same as from Python.
        given = {kind: getattr(code, "imported_code", code) for kind, code in given.items()}
        return {
            kind: {"name": code_name(code), "fingerprint": _fingerprint(code)}
            for kind, code in given.items()
            if code is not None
        }

    def assignments(self) -> list[Assignment]:
        """Return the config overrides that record this code."""
        kind = [Assignment(("network", "kind"), CUSTOM_KIND, "the custom module")]
        entries = [Assignment(("code", k), v, f"the given {k}") for k, v in self.record().items()]
        return kind * (self.network is not None) + entries

    def check_given(self, config: TrainConfig) -> None:
        """Raise `ValueError` unless this is the kind of code that the config's run needs."""
        if (config.network.kind == CUSTOM_KIND) != (self.network is not None):
            raise ValueError(
                f"network.kind is {config.network.kind}, so a custom module cannot be used"
                if self.network is not None
                else "network.kind is 'own', which needs your torch module, but none was given. "
                "Because code is never imported from a config or a checkpoint, you must pass the "
                "module: train(..., network=MyNet) in Python, or kaos train --network module:name"
            )
        entries = {str(kind): entry for kind, entry in config.code.items()}
        for kind in _FUNCTIONS:
            if kind in entries and getattr(self, kind) is None:
                raise ValueError(
                    f"the run's config has the {kind} function {entries[kind].name}, but none was "
                    "given. Because code is never imported from a config or a checkpoint, you must "
                    f"pass it: {kind}=function in Python, or --{kind} module:name"
                )
            if kind not in entries and getattr(self, kind) is not None:
                raise ValueError(
                    f"the run was started without a {kind} function, so it cannot be resumed with "
                    "one; to continue from its weights, set start_from in a new run"
                )

    def check_unchanged(self, config: TrainConfig, last: Mapping[str, Any], folder: Path) -> None:
        """Raise `ValueError` if the module, the loss or the reward differs from that of a run.

        A function may change its own variables, for example to fill a cache. It is therefore
        compared both with the config and with `last`, the `record` at the run's last checkpoint.
        """
        current = self.record()
        for kind, entry in config.code.items():
            if kind not in current:
                continue
            what = "module" if kind == "network" else f"{kind} function"
            known = entry.fingerprint, last.get(kind, {}).get("fingerprint")
            if (fingerprint := current[kind]["fingerprint"]) in known:
                continue
            if fingerprint.startswith(_PYTHON) and not entry.fingerprint.startswith(_PYTHON):
                warnings.warn(
                    f"{folder} was started with another version of Python, so kaos-env cannot "
                    f"check that the {what} is unchanged",
                    stacklevel=2,
                )
                continue
            raise ValueError(
                f"the {what} differs from the one that {folder} was trained with "
                f"({entry.name}), in its code or in the values that it uses. If the change does "
                "not affect training, confirm that by setting its attribute "
                f"`fingerprint = {entry.fingerprint!r}`"
            )


def as_outputs(logger: Any) -> list[Any]:
    """Return the argument `logger` of `train` as a checked list, with formats in lower case."""
    items = logger if isinstance(logger, list | tuple) else [] if logger is None else [logger]
    for item in items:
        if isinstance(item, str):
            if item.lower() == "tensorboard":
                raise ValueError("every run writes a TensorBoard log, so leave it out of logger")
            if item.lower() not in LOG_FORMATS:
                raise ValueError(unknown_name_message("log format", item, LOG_FORMATS))
        elif not callable(item):
            from stable_baselines3.common.logger import KVWriter, Logger

            if not isinstance(item, KVWriter | Logger):
                raise ValueError(
                    "logger must be an SB3 Logger, a KVWriter, a function f(folder) that returns "
                    f"one, the name of a format, or a list of these; got {short_repr(item)}"
                )
    return [item.lower() if isinstance(item, str) else item for item in items]


def _fingerprint(code: Any) -> str:
    """Return the code's `fingerprint` attribute if it has one, and otherwise its hash."""
    chosen = getattr(code, "fingerprint", None)
    return chosen if isinstance(chosen, str) else _PYTHON + code_hash(code)
