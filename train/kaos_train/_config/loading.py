"""From a preset, a file or a mapping, with overrides, to a run's checked config."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any, TypeAlias

from kaos_agents._core import FIRST_NETWORK_KEYS, load_weights
from kaos_env._base import BadValue, brief, check_format, unknown, user_path
from kaos_env._core import letters

from .document import Assignment, Document, Override, read_document
from .train_config import CONFIG_FORMAT, TrainConfig

_NOT_PRESETS = {"own_board"}
_PLAYERS, _LEAGUE_PLAYERS = ("game", "num_players"), ("league", "players")
_CAP, _LEAGUE_CAP = ("game", "max_cycles"), ("league", "max_cycles")
_SHAPING, _HORIZON = ("ppo", "shaping"), ("ppo", "schedule_steps")

ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | TrainConfig


def presets() -> dict[str, Path]:
    files = (Path(str(file)) for file in resources.files("kaos_configs").iterdir())
    found = {file.stem: file for file in sorted(files) if file.suffix == ".yaml"}
    return {name: file for name, file in found.items() if name not in _NOT_PRESETS}


def load_config(config: ConfigSource, overrides: Iterable[Override] = ()) -> TrainConfig:
    """The config of a preset, a YAML file or a mapping, after `KEY=VALUE` overrides."""
    return checked_config(config_document(config, overrides))


def config_document(config: ConfigSource, overrides: Iterable[Override]) -> Document:
    """Apply overrides, and clear keys that would undo them: `league.players` for `--players`."""
    base = _document(config)
    document = base.overridden(overrides)
    for key, rival in (_PLAYERS, _LEAGUE_PLAYERS), (_CAP, _LEAGUE_CAP), (_LEAGUE_CAP, _CAP):
        if (
            document.assignment_of(key)
            and document.get(rival)
            and not document.assignment_of(rival)
        ):
            document = document.overridden([Assignment(rival, None, "")])
    players, counts = document.assignment_of(_PLAYERS), document.assignment_of(_LEAGUE_PLAYERS)
    if players and counts and counts.value != [document.get(_PLAYERS)]:
        warnings.warn(
            f"{counts.place} decides the tables in training; {players.place} only the one at which "
            "the run is measured",
            stacklevel=3,
        )
    shares = document.get(("league", "opponents"))
    if isinstance(shares, dict) and not shares.get("earlier"):
        for new in document.assignments:
            if new.keys in (("league", "keep"), ("league", "every")):
                warnings.warn(
                    f"{new.place} does nothing: league.opponents has no earlier", stacklevel=3
                )
    horizon, steps = base.get(_HORIZON), document.assignment_of(("steps",))
    is_resolved = base.source and horizon and horizon == base.get(("steps",))  # a run's config.yaml
    if steps and is_resolved and document.get(_HORIZON) == horizon != steps.value:
        warnings.warn(
            f"the schedules end at ppo.schedule_steps, {horizon}, and not at "
            f"{steps.place}; set it to null to have them follow",
            stacklevel=3,
        )
    is_preset = Path(base.source) in presets().values()
    return _without_overruled_shaping(_fitted_to_its_start(document, is_preset))


def _without_overruled_shaping(document: Document) -> Document:
    """An override of a reward setting takes the place of the config's schedule for it."""
    if not isinstance(shaping := document.get(_SHAPING), Mapping):
        return document
    given = {key for key in shaping if document.assignment_of(("game", key))}
    if "card_reward" in given:  # else a discount that was meant to fade with it would stay
        given.add("shaping_gamma")
    kept = {
        key: ends
        for key, ends in shaping.items()
        if key not in given or document.assignment_of((*_SHAPING, key))
    }
    ppo = {**document.values["ppo"], "shaping": kept}
    return replace(document, values=document.values | {"ppo": ppo})


def _fitted_to_its_start(document: Document, is_preset: bool) -> Document:
    """Take from `start_from` each key of `network` that the user left out. A preset gives none.

    Nor does a preset give its fading card reward, which would make a trained network worse.
    """
    name, values = document.get(("start_from",)), document.get(("network",)) or {}
    if not isinstance(name, str) or not isinstance(values, Mapping):
        return document
    is_resolved = isinstance(ppo := document.get(("ppo",)), Mapping) and "schedule_steps" in ppo
    given = {key for key in values if not is_preset or document.assignment_of(("network", key))}
    if given >= FIRST_NETWORK_KEYS and is_resolved:  # as in a stored run, whose start may be gone
        return document
    config = checked_config(document)
    try:
        start = load_weights(name, config.game)
    except ValueError as error:
        raise document.blame(BadValue(str(error), ("start_from",))) from None
    shape = start.config.model_dump(mode="json")
    taken = {("network", key): shape[key] for key in shape.keys() - given}
    fixed, fading = ("game", "card_reward"), (*_SHAPING, "card_reward")
    if is_preset and document.get(fading) and not any(map(document.assignment_of, [fixed, fading])):
        taken[fixed] = start.settings["card_reward"]
    return document.overridden(Assignment(k, value, "start_from") for k, value in taken.items())


def checked_config(document: Document) -> TrainConfig:
    version = document.values.get("format", CONFIG_FORMAT)
    check_format(document.source or "the config", "config", version, CONFIG_FORMAT)
    try:
        return TrainConfig.checked(document.values)
    except BadValue as error:
        raise document.blame(error) from None


def from_options(**values: object) -> list[Assignment]:
    """Assignments for the top-level keys whose own option, such as `--steps`, is given."""
    return [
        Assignment((key,), v, f"--{key} {brief(v)}") for key, v in values.items() if v is not None
    ]


def _document(config: ConfigSource) -> Document:
    if isinstance(config, TrainConfig):
        return Document(config.to_mapping())
    if isinstance(config, Mapping):
        return Document(dict(config))
    if not isinstance(config, str | os.PathLike):
        raise ValueError(f"the config is {brief(config)}; give a preset, a YAML file or a mapping")
    name = os.fspath(config)
    if os.path.isfile(user_path(name)):
        return read_document(name)
    for preset, file in presets().items():
        if letters(name) in (letters(preset), letters(f"{preset}_v0")):
            return read_document(file)
    if os.path.dirname(name) or Path(name).suffix or os.path.exists(name):
        return read_document(name)  # which says what is wrong with the path
    raise ValueError(unknown("preset", name, presets()) + ", or give a YAML file")
