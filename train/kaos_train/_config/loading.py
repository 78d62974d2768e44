"""Loading a validated `TrainConfig` from a preset, a YAML file or a mapping, with overrides."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any, TypeAlias

from kaos_agents._core import CUSTOM_KIND, NetworkConfig, load_weights
from kaos_env._base import BadValue, check_format, short_repr, unknown_name_message, user_path
from kaos_env._core import GAMES, is_reward_weight, normalise_name

from .document import (
    Assignment,
    Document,
    Override,
    as_assignments,
    check_no_contradictions,
    read_document,
)
from .sections import PPO_FINE_TUNE_DEFAULTS, FineTune
from .train_config import CONFIG_FORMAT, TrainConfig
from .yaml_text import Keys

SEATING_KEYS = "opponents", "same_table", "keep", "every"
"""The keys of `league` that choose the opponents."""
_NOT_PRESETS = {"own_board"}
"""The files in `kaos_configs` that contain only game settings, and are not training configs."""
_PLAYERS, _LEAGUE_PLAYERS = ("game", "num_players"), ("league", "players")
_MAX_CYCLES, _LEAGUE_MAX_CYCLES = ("game", "max_cycles"), ("league", "max_cycles")
_STEPS, _SCHEDULE_STEPS = ("steps",), ("ppo", "schedule_steps")
_LEARNING_RATE = ("ppo", "learning_rate")
_MAX_FINE_TUNE_LEARNING_RATE = 3e-3
"""The highest learning rate that kaos-env itself uses for fine-tuning."""
_SHAPING, _START_FROM, _FINE_TUNE = ("ppo", "shaping"), ("start_from",), ("fine_tune",)

ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | TrainConfig


def presets() -> dict[str, Path]:
    """Return the YAML file of each built-in config, by preset name."""
    files = (Path(str(file)) for file in resources.files("kaos_configs").iterdir())
    yaml_files = {file.stem: file for file in sorted(files) if file.suffix == ".yaml"}
    return {name: file for name, file in yaml_files.items() if name not in _NOT_PRESETS}


def load_config(config: ConfigSource, overrides: Iterable[Override] = ()) -> TrainConfig:
    """Load a config from a preset, a YAML file or a mapping, apply overrides, and validate it.

    Raises `ValueError` if the config is invalid, or if an override would have no effect.
    """
    document = config_document(config, overrides)
    checked = checked_config(document)
    if ineffective := ineffective_overrides(document, checked):
        raise ValueError(ineffective[0])
    return checked


def config_document(config: ConfigSource, overrides: Iterable[Override]) -> Document:
    """Merge a config with its overrides, and return the result for `checked_config`.

    If the config has `start_from`, its `fine_tune` section is applied first and the overrides
    second.

    Some overrides also clear a config key that would cancel their effect. For example, overriding
    `game.num_players` clears the list `league.players`.
    """
    base, assignments = _source_document(config), as_assignments(overrides)
    document = base.overridden(assignments)
    has_fine_tune_rate = base.get(_FINE_TUNE + _LEARNING_RATE) or document.get(
        _FINE_TUNE + _LEARNING_RATE
    )
    if has_start_from := document.get(_START_FROM) is not None:
        check_no_contradictions([*map(_without_fine_tune_prefix, assignments)])
        changes, kept_rewards = _fine_tune_assignments(document)
        fine_tuned = replace(base.overridden(changes), assignments=())
        document = fine_tuned.overridden(
            override for override in assignments if override.keys[:1] != _FINE_TUNE
        )
    # In each pair, an override of the first key clears the second key.
    conflicts: list[tuple[Keys, Keys]] = [
        (_PLAYERS, _LEAGUE_PLAYERS),
        (_MAX_CYCLES, _LEAGUE_MAX_CYCLES),
        (_LEAGUE_MAX_CYCLES, _MAX_CYCLES),
    ]
    # Overriding `steps` clears an equal `schedule_steps`, so the schedules still span the run.
    if base.get(_SCHEDULE_STEPS) == base.get(_STEPS):
        conflicts.append((_STEPS, _SCHEDULE_STEPS))
    for key, conflicting_key in conflicts:
        if (
            document.assignment_of(key)
            and document.get(conflicting_key)
            and not document.assignment_of(conflicting_key)
        ):
            document = document.overridden([Assignment(conflicting_key, None, "")])
    had_discount = document.get((*_SHAPING, "shaping_gamma")) is not None
    for section in _SHAPING, ("league", "settings"):
        document = _without_overridden_settings(document, section)
    document = _without_overridden_variants(document)
    if had_discount:
        document = _with_shaping_discount(document)
    document = _without_impossible_variants(document)
    if not has_start_from:
        return _with_fine_tune_defaults(document)
    completed = _completed_for_fine_tuning(document, kept_rewards)
    if base.get(_START_FROM) is None and not has_fine_tune_rate:
        _check_fine_tune_learning_rate(completed)
    return completed


def _without_fine_tune_prefix(override: Assignment) -> Assignment:
    """Turn an override of `fine_tune.ppo.gamma` into one of `ppo.gamma`, and so on."""
    return (
        override._replace(keys=override.keys[1:])
        if override.keys[:1] == _FINE_TUNE and override.keys[2:]
        else override
    )


def _fine_tune_assignments(document: Document) -> tuple[list[Assignment], list[str]]:
    """Return the assignments that apply the `fine_tune` section, and the reward weights to keep.

    The assignments also empty the section, so that it is not applied again when the stored config
    is loaded.

    A reward weight of `null` keeps the value that the starting network was trained with. It is set
    to 0 here, and `_completed_for_fine_tuning` fills it in.
    """
    section = document.get(_FINE_TUNE)
    try:
        values = FineTune.checked({} if section is None else section).to_mapping()
    except BadValue as error:
        raise document.locate_error(error, _FINE_TUNE) from None
    by_path: dict[Keys, Any] = {_FINE_TUNE: {}}
    for name, part in values.items():
        by_path |= {(name, k): part[k] for k in part} if isinstance(part, dict) else {(name,): part}
    kept = [k for k, v in values.get("game", {}).items() if v is None and is_reward_weight(k)]
    by_path |= {("game", key): 0 for key in kept}
    return [
        Assignment(keys, {} if keys == ("network",) else value, document.place(_FINE_TUNE + keys))
        for keys, value in by_path.items()
    ], kept


def _without_overridden_settings(document: Document, section: tuple[str, str]) -> Document:
    """Remove `KEY` from `section` wherever the user has overridden `game.KEY`.

    `section` is `ppo.shaping` or `league.settings`. Both vary game settings during training, and so
    would cancel the override. An entry stays if the user has also overridden the entry itself.
    """
    if not isinstance(varied := document.get(section), Mapping):
        return document
    overridden = {key for key in varied if document.assignment_of(("game", key))}
    if "card_reward" in overridden:  # `shaping_gamma` is the discount of `card_reward`
        overridden.add("shaping_gamma")
    remaining = {
        k: v
        for k, v in varied.items()
        if k not in overridden or document.assignment_of((*section, k))
    }
    outer, inner = section
    return replace(
        document, values=document.values | {outer: {**document.values[outer], inner: remaining}}
    )


def _without_overridden_variants(document: Document) -> Document:
    """Do what `_without_overridden_settings` does, for each entry of `league.variants`."""
    keys = "league", "variants"
    if not isinstance(variants := document.get(keys), list) or document.assignment_of(keys):
        return document
    remaining = [
        {k: v for k, v in variant.items() if not document.assignment_of(("game", k))}
        if isinstance(variant, Mapping)
        else variant
        for variant in variants
    ]
    league = {**document.values["league"], "variants": remaining}
    return replace(document, values=document.values | {"league": league})


def _with_shaping_discount(document: Document) -> Document:
    """Set `game.shaping_gamma` to `ppo.gamma`, if an override has left it without any value.

    The overridden `card_reward` is then potential-based, so it does not change the optimal policy.
    """
    keys, gamma = ("game", "shaping_gamma"), document.get(("ppo", "gamma"))
    if gamma is None or any(document.get(k) is not None for k in (keys, (*_SHAPING, keys[1]))):
        return document
    discount = Assignment(keys, gamma, document.place(("ppo", "gamma")))
    return replace(document.overridden([discount]), assignments=document.assignments)


def _without_impossible_variants(document: Document) -> Document:
    """Remove the league's player counts and settings that the user's `game` overrides rule out.

    For example, the preset `super_kaos` also trains with four players, which `game.bonus_from=5`
    does not allow. A list that the user gave, or that would become empty, is left to fail later.
    """
    if not document.assignment_of(("game",)):
        return document
    try:
        game = TrainConfig.checked({"game": document.get(("game",))}).game
    except ValueError:
        return document

    def is_possible(key: str, value: Any) -> bool:
        with suppress(ValueError):
            return bool(game.with_settings({key: value}))
        return False

    lists: dict[Any, str] = {_LEAGUE_PLAYERS: "num_players"}
    if isinstance(varied := document.get(("league", "settings")), Mapping):
        lists |= {("league", "settings", key): key for key in varied}
    changes = []
    for keys, key in lists.items():
        if isinstance(values := document.get(keys), list) and not document.assignment_of(keys):
            possible = [value for value in values if is_possible(key, value)]
            if possible and len(possible) < len(values):
                changes.append(Assignment(keys, possible, document.place(keys)))
    return replace(document.overridden(changes), assignments=document.assignments)


def _with_fine_tune_defaults(document: Document) -> Document:
    """Copy `PPO_FINE_TUNE_DEFAULTS` into `fine_tune.ppo`, for a config without `start_from`.

    A key is skipped if the config sets it in `ppo` or in `fine_tune.ppo`.

    The copies matter if a user later adds `start_from` to the run's config.yaml. That file lists
    every key, including the high learning rate that suits a new network. Without the copies,
    fine-tuning would use that rate.
    """
    defaults = [
        Assignment((*_FINE_TUNE, "ppo", key), value, "")
        for key, value in PPO_FINE_TUNE_DEFAULTS.items()
        if document.get(("ppo", key)) is None and document.get((*_FINE_TUNE, "ppo", key)) is None
    ]
    return replace(document.overridden(defaults), assignments=document.assignments)


def _check_fine_tune_learning_rate(document: Document) -> None:
    """Raise `ValueError` if the config's learning rate is too high for a trained network.

    This guards against an override that adds `start_from` to a config that was written for training
    from scratch. A learning rate that is given as an override is always accepted.
    """
    rate = max(checked_config(document).ppo.learning_rate)
    if rate > _MAX_FINE_TUNE_LEARNING_RATE and not document.assignment_of(_LEARNING_RATE):
        cause = (
            f"ppo.learning_rate is {rate:g}, which is too high for fine-tuning the start_from "
            "network; copy a preset's fine_tune section into the config, or override the rate, "
            "as in --set ppo.learning_rate=3e-4"
        )
        raise document.locate_error(BadValue(cause, _LEARNING_RATE))


def _completed_for_fine_tuning(document: Document, kept_rewards: list[str]) -> Document:
    """Fill in the unset keys of a config that has `start_from`.

    The `network` keys and the reward settings named in `kept_rewards` come from the starting
    network. The `ppo` keys come from the fine-tuning defaults.
    """
    config = checked_config(document)
    defaults = {
        ("ppo", key): PPO_FINE_TUNE_DEFAULTS[key]
        for key in PPO_FINE_TUNE_DEFAULTS.keys() - config.ppo.model_fields_set
    }
    unset_keys = NetworkConfig.model_fields.keys() - config.network.model_fields_set
    unset_rewards = [
        key
        for key in kept_rewards
        if key not in config.ppo.shaping and not document.assignment_of(("game", key))
    ]
    if unset_keys or unset_rewards:
        try:
            start = load_weights(str(config.start_from), config.game)
        except ValueError as error:
            raise document.locate_error(error, _START_FROM) from None
        network, settings = start.config.model_dump(mode="json"), start.trained_on.dump_settings()
        defaults |= {("network", key): network[key] for key in unset_keys}
        defaults |= {("game", key): settings[key] for key in unset_rewards}
        if start.game_version > config.game.version:
            defaults["game", "name"] = start.game
    completed = document.overridden(Assignment(k, v, "start_from") for k, v in defaults.items())
    return replace(completed, assignments=document.assignments)


def ineffective_overrides(document: Document, config: TrainConfig) -> list[str]:
    """Return an error message for each override that has no effect because of another key.

    Assignments marked `is_default`, such as those from a `--settings` file, are not reported.
    """
    reasons: dict[Keys, str] = {}
    if not any(config.league.opponents.get("earlier", ())):
        reasons |= {
            ("league", k): "league.opponents gives 'earlier' no share" for k in ("keep", "every")
        }
    if not config.has_opponent_seats:
        reasons |= {
            ("league", k): "the learner takes every seat (see league.learner_seats)"
            for k in SEATING_KEYS
        }
    if config.game.settings.max_cycles and config.league.max_cycles:
        reasons[_LEAGUE_MAX_CYCLES] = "game.max_cycles takes precedence"
    if config.start_from is None:
        reasons[_FINE_TUNE] = "the config has no start_from"
    if config.network.kind == CUSTOM_KIND:
        reasons["network", "layers"] = "a custom module defines its own layers"
    if config.ppo.loss_sample and (config.network.kind == CUSTOM_KIND or config.network.memory):
        reasons["ppo", "loss_sample"] = "it applies only to built-in feed-forward networks"
    for key in config.ignored_reward_settings:
        reasons["game", key] = f"ppo.shaping.{key} takes precedence"
    return [
        f"{override.full_origin} does nothing: {reason}"
        for keys, reason in reasons.items()
        for override in document.assignments
        if override.keys[: len(keys)] == keys and not override.is_default
    ]


def checked_config(document: Document) -> TrainConfig:
    """Validate a document as a `TrainConfig`. An error names where the bad value was set."""
    version = document.values.get("format", CONFIG_FORMAT)
    check_format(document.source or "the config", "config", version, CONFIG_FORMAT)
    try:
        return TrainConfig.checked(document.values)
    except BadValue as error:
        raise document.locate_error(error) from None


def option_assignments(**values: object) -> list[Assignment]:
    """Return assignments for options such as `--steps`, skipping those that are None.

    Each option sets the top-level config key of the same name.
    """
    return [
        Assignment((key,), v, f"--{key} {short_repr(v)}")
        for key, v in values.items()
        if v is not None
    ]


def _versions_of(preset: str) -> list[str]:
    """Return the versions of the game that a preset is named after. Each names the preset too."""
    return [name for name in GAMES if name.rpartition("_v")[0] == preset]


def _source_document(config: ConfigSource) -> Document:
    """Read a config from any kind of source, without overrides or validation."""
    if isinstance(config, TrainConfig):
        return Document(config.to_mapping())
    if isinstance(config, Mapping):
        return Document(dict(config))
    if not isinstance(config, str | os.PathLike):
        raise ValueError(
            f"config must be a preset name, a YAML file or a mapping; got {short_repr(config)}"
        )
    name = os.fspath(config)
    is_file = os.path.isfile(user_path(name))
    for preset, file in presets().items():
        spellings = {normalise_name(n): n for n in (preset, f"{preset}_v0", *_versions_of(preset))}
        if spelling := spellings.get(normalise_name(name)):
            if is_file and isinstance(config, str):
                advice = f"give the file as ./{name}, or rename it"
                raise ValueError(f"{name!r} names both a preset and a file; {advice}")
            document = read_document(name if is_file else file)
            if not is_file and spelling in _versions_of(preset)[1:]:
                game = {**document.values["game"], "name": spelling}
                return replace(document, values=document.values | {"game": game})
            return document
    if os.path.dirname(name) or Path(name).suffix or os.path.exists(user_path(name)):
        return read_document(name)  # for a bad path, this raises the more helpful error
    raise ValueError(unknown_name_message("preset", name, presets()) + ", or give a YAML file")
