"""From a preset, a file or a mapping, with overrides, to a run's checked config."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any, TypeAlias

from kaos_agents._core import OWN, NetworkConfig, load_weights
from kaos_env._base import BadValue, brief, check_format, unknown, user_path
from kaos_env._core import letters

from .document import (
    Assignment,
    Document,
    Override,
    as_assignments,
    read_document,
    refuse_contradictions,
)
from .sections import PPO_FROM_A_START, FineTune
from .train_config import CONFIG_FORMAT, TrainConfig
from .yaml_text import Keys

SEATING_KEYS = "opponents", "same_table", "keep", "every"
"""The keys of `league` that say who sits in the other seats."""
_NOT_PRESETS = {"own_board"}
_PLAYERS, _LEAGUE_PLAYERS = ("game", "num_players"), ("league", "players")
_CAP, _LEAGUE_CAP = ("game", "max_cycles"), ("league", "max_cycles")
_STEPS, _HORIZON, _RATE = ("steps",), ("ppo", "schedule_steps"), ("ppo", "learning_rate")
_MAX_RATE_FROM_A_START = 3e-3
"""The highest learning rate with which a recipe of ours fine-tunes."""
_SHAPING, _START, _FINE_TUNE = ("ppo", "shaping"), ("start_from",), ("fine_tune",)

ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | TrainConfig


def presets() -> dict[str, Path]:
    files = (Path(str(file)) for file in resources.files("kaos_configs").iterdir())
    found = {file.stem: file for file in sorted(files) if file.suffix == ".yaml"}
    return {name: file for name, file in found.items() if name not in _NOT_PRESETS}


def load_config(config: ConfigSource, overrides: Iterable[Override] = ()) -> TrainConfig:
    """The config of a preset, a YAML file or a mapping, after `KEY=VALUE` overrides."""
    document = config_document(config, overrides)
    checked = checked_config(document)
    if idle := idle_overrides(document, checked):
        raise ValueError(idle[0])
    return checked


def config_document(config: ConfigSource, overrides: Iterable[Override]) -> Document:
    """The config's values, then its `fine_tune` section if it has a start, then the overrides.

    An override clears the keys that would undo it, as `--players` does `league.players`.
    """
    base, changes = _document(config), as_assignments(overrides)
    document = base.overridden(changes)
    has_a_rate = base.get(_FINE_TUNE + _RATE) or document.get(_FINE_TUNE + _RATE)
    if has_start := document.get(_START) is not None:
        refuse_contradictions([*map(_as_it_applies, changes)])
        tuned = replace(base.overridden(_fine_tuning(document)), assignments=())
        document = tuned.overridden(new for new in changes if new.keys[:1] != _FINE_TUNE)
    rivals: list[tuple[Keys, Keys]] = [
        (_PLAYERS, _LEAGUE_PLAYERS),
        (_CAP, _LEAGUE_CAP),
        (_LEAGUE_CAP, _CAP),
    ]
    if base.get(_HORIZON) == base.get(_STEPS):  # schedules that end with the run go on doing so
        rivals.append((_STEPS, _HORIZON))
    for key, rival in rivals:
        if (
            document.assignment_of(key)
            and document.get(rival)
            and not document.assignment_of(rival)
        ):
            document = document.overridden([Assignment(rival, None, "")])
    for section in _SHAPING, ("league", "settings"):
        document = _without_overruled_settings(document, section)
    if not has_start:
        return _with_defaults_for_a_start(document)
    completed = _completed_by_its_start(document)
    if base.get(_START) is None and not has_a_rate:
        _refuse_a_rate_for_new_networks(completed)
    return completed


def _as_it_applies(new: Assignment) -> Assignment:
    """With a start, `fine_tune.ppo.gamma` is a value for `ppo.gamma`."""
    return new._replace(keys=new.keys[1:]) if new.keys[:1] == _FINE_TUNE and new.keys[2:] else new


def _fine_tuning(document: Document) -> list[Assignment]:
    """The keys of `fine_tune`. The section is then emptied, so a stored run applies none twice."""
    section = document.get(_FINE_TUNE)
    try:
        values = FineTune.checked({} if section is None else section).to_mapping()
    except BadValue as error:
        raise document.blame(error, _FINE_TUNE) from None
    found: dict[Keys, Any] = {_FINE_TUNE: {}}
    for name, part in values.items():
        found |= {(name, k): part[k] for k in part} if isinstance(part, dict) else {(name,): part}
    return [
        Assignment(keys, {} if keys == ("network",) else value, document.place(_FINE_TUNE + keys))
        for keys, value in found.items()
    ]


def _without_overruled_settings(document: Document, section: tuple[str, str]) -> Document:
    """An override of a game's setting replaces the config's schedule or list of values for it."""
    if not isinstance(varied := document.get(section), Mapping):
        return document
    given = {key for key in varied if document.assignment_of(("game", key))}
    if "card_reward" in given:  # else a discount that was meant to fade with it would stay
        given.add("shaping_gamma")
    kept = {
        k: v for k, v in varied.items() if k not in given or document.assignment_of((*section, k))
    }
    outer, inner = section
    return replace(
        document, values=document.values | {outer: {**document.values[outer], inner: kept}}
    )


def _with_defaults_for_a_start(document: Document) -> Document:
    """Put them into `fine_tune`, so that a copy with every key written out means the same."""
    defaults = [
        Assignment((*_FINE_TUNE, "ppo", key), value, "")
        for key, value in PPO_FROM_A_START.items()
        if document.get(("ppo", key)) is None and document.get((*_FINE_TUNE, "ppo", key)) is None
    ]
    return replace(document.overridden(defaults), assignments=document.assignments)


def _refuse_a_rate_for_new_networks(document: Document) -> None:
    """For a start that was added to a config which states no rate for fine-tuning."""
    rate = max(checked_config(document).ppo.learning_rate)
    if rate > _MAX_RATE_FROM_A_START and not document.assignment_of(_RATE):
        cause = (
            f"ppo.learning_rate is {rate:g}, which would wreck the network of start_from; copy a "
            "preset's fine_tune section into the config, or give ppo.learning_rate as an override"
        )
        raise document.blame(BadValue(cause, _RATE))


def _completed_by_its_start(document: Document) -> Document:
    """Fill in the keys left out: `network` from the start, and `ppo` with cautious values."""
    config = checked_config(document)
    taken = {
        ("ppo", key): PPO_FROM_A_START[key]
        for key in PPO_FROM_A_START.keys() - config.ppo.model_fields_set
    }
    if left_out := NetworkConfig.model_fields.keys() - config.network.model_fields_set:
        try:
            shape = load_weights(str(config.start_from), config.game).config.model_dump(mode="json")
        except ValueError as error:
            raise document.blame(error, _START) from None
        taken |= {("network", key): shape[key] for key in left_out}
    completed = document.overridden(Assignment(k, v, "start_from") for k, v in taken.items())
    return replace(completed, assignments=document.assignments)


def idle_overrides(document: Document, config: TrainConfig) -> list[str]:
    """A message for each override that another key leaves without effect."""
    reasons: dict[Keys, str] = {}
    if not any(config.league.opponents.get("earlier", ())):
        reasons |= {("league", k): "league.opponents has no earlier" for k in ("keep", "every")}
    if not config.seats_opponents:
        reasons |= {("league", k): "league.learner_seats takes every seat" for k in SEATING_KEYS}
    if config.game.settings.max_cycles and config.league.max_cycles:
        reasons[_LEAGUE_CAP] = "game.max_cycles takes its place"
    if config.start_from is None:
        reasons[_FINE_TUNE] = "the config has no start_from"
    if config.network.kind == OWN:
        reasons["network", "layers"] = "your own module has its own layers"
    for key in config.overruled_rewards:
        reasons["game", key] = f"ppo.shaping.{key} takes its place"
    return [
        f"{new.name} does nothing: {reason}"
        for keys, reason in reasons.items()
        for new in document.assignments
        if new.keys[: len(keys)] == keys and not new.is_default
    ]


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
    is_file = os.path.isfile(user_path(name))
    for preset, file in presets().items():
        if letters(name) in (letters(preset), letters(f"{preset}_v0")):
            if is_file and isinstance(config, str):
                advice = f"give the file as ./{name}, or rename it"
                raise ValueError(f"{name!r} names both a preset and a file; {advice}")
            return read_document(name if is_file else file)
    if os.path.dirname(name) or Path(name).suffix or os.path.exists(user_path(name)):
        return read_document(name)  # which says what is wrong with the path
    raise ValueError(unknown("preset", name, presets()) + ", or give a YAML file")
