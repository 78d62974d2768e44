"""Reading a set of replays that were all played under the same rules, for analysis."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kaos_env._base import AnyPath, format_count, format_list, short_repr, user_path
from kaos_env._core import Game, bare_name, default_game, is_rule, versioned_name
from kaos_env._play import Replay, read_replay

from .document import Assignment
from .setup import Setup, choose_setup

ReplayPaths = AnyPath | Sequence[AnyPath]


@dataclass(frozen=True)
class ReplaySet:
    """Replays with the same rules.

    Attributes:
        setup: Their game and rules, with any other settings that the user gave.
        replays: The replays by file, in the order given. A folder's files are in name order.
        notes: Sentences on the files that were left out.
    """

    setup: Setup
    replays: dict[Path, Replay]
    notes: list[str]

    def game_of(self, replay: Replay) -> Game:
        """Return the game of `setup` with the step limit that a replay was played with."""
        return self.setup.game.with_settings({"max_cycles": replay.get_game().max_cycles})


def load_replays(
    paths: ReplayPaths, game: str | None, assignments: Sequence[Assignment]
) -> ReplaySet:
    """Read the replays in some files and folders.

    `game` and the rules among `assignments` select replays. Raises `ValueError` if a file is not a
    valid replay, if none is selected, or if the selected replays differ in their rules.
    """
    found = {file: read_replay(file) for file in _files(paths)}
    unique: dict[str, Path] = {}
    for file, replay in found.items():
        if replay.actions:
            unique.setdefault(json.dumps([replay.game, replay.seed, replay.actions]), file)
    games = {file: found[file].get_game() for file in unique.values()}
    if not games:
        raise ValueError("the replays have no steps, so there is nothing to analyse")
    names = sorted({bare_name(each.name) for each in games.values()})
    if game is None and names[1:]:
        raise ValueError(f"the replays are of {format_list(names)}; name the game to use")
    name = versioned_name(game or next(iter(games.values())).name)
    setups = {
        file: _setup(name, each, assignments)
        for file, each in games.items()
        if name in each.versions
    }
    if not setups:
        raise ValueError(f"the replays are of {format_list(names)}, not of {bare_name(name)}")
    chosen = [file for file in setups if _rules(setups[file].game) == _rules(games[file])]
    if not chosen:
        file = next(iter(setups))
        key, played, wanted = _first_difference(games[file], setups[file].game)
        raise ValueError(f"no replay has these settings: {key} is {played} in {file}, not {wanted}")
    for file in chosen:
        if _rules(games[file]) != _rules(games[chosen[0]]):
            key, first, other = _first_difference(games[chosen[0]], games[file])
            raise ValueError(
                f"the replays differ in their rules: {key} is {first} in {chosen[0]}, and {other} "
                f"in {file}. To use only some of them, give the setting {key}"
            )
    left_out = {
        "empty or a copy of another": len(found) - len(games),
        "of another game or with other settings": len(games) - len(chosen),
    }
    notes = [
        f"Left out: {format_count(count, 'replay')}, {reason}."
        for reason, count in left_out.items()
        if count
    ]
    return ReplaySet(setups[chosen[0]].for_evaluation(), {f: found[f] for f in chosen}, notes)


def _files(paths: ReplayPaths) -> Iterable[Path]:
    entries = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not (isinstance(entries, Iterable) and (entries := list(entries))):
        raise ValueError(f"replays must be a file, a folder or a list of them; got {paths!r}")
    for entry in entries:
        if not isinstance(entry, str | os.PathLike):
            raise ValueError(f"a replay must be given by its path; got {short_repr(entry)}")
        if not (path := user_path(entry)).is_dir():
            yield path
            continue
        visible = (file for file in path.iterdir() if not file.name.startswith("."))
        if not (files := sorted(file for file in visible if file.suffix.lower() == ".json")):
            raise ValueError(f"{path}: this folder has no replays, which are .json files")
        yield from files


def _rules(game: Game) -> dict[str, Any]:
    return {key: value for key, value in game.dump_settings().items() if is_rule(key)}


def _setup(name: str, played: Game, assignments: Sequence[Assignment]) -> Setup:
    """Return the rules that a replay was played with, overridden by the user's settings."""
    defaults, given = _rules(default_game(name)), {entry.keys[1:2] for entry in assignments}
    own = [
        Assignment(("game", key), value, "", "the replays")
        for key, value in _rules(played).items()
        if value != defaults[key] and (key,) not in given
    ]
    return choose_setup(name, (), [*own, *assignments])


def _first_difference(one: Game, other: Game) -> tuple[str, str, str]:
    """Return the name of a rule in which two games differ, and its two values as text."""
    first, second = _rules(one), _rules(other)
    key = next(key for key in first if first[key] != second[key])
    return key, short_repr(first[key]), short_repr(second[key])
