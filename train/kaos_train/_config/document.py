"""Unvalidated config values and their overrides.

Each value remembers the file and line, or the command-line option, that set it, so that an error
message can point there. That location is called the value's *place*. A *key path* is a tuple such
as `("ppo", "gamma")`, and a *section* is a nested mapping such as `ppo`.
"""

import copy
import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kaos_env._base import BadValue, short_repr

from .yaml_text import MAX_BYTES, MAX_DEPTH, Keys, parse_yaml, read_yaml


class Assignment(NamedTuple):
    """An override of one config key, such as `--set ppo.gamma=0.9`.

    `place` says exactly where the value was set, and `source` names only the file or option. Either
    may be empty, so error messages use `full_origin`, and reports use `origin`.
    """

    keys: tuple[str, ...]
    """The key path."""
    value: Any
    place: str
    """Where the value was set, such as `--set ppo.gamma=0.9` or `my.yaml, line 3`."""
    source: str = ""
    """An optional short form of `place`, such as `--set` or `my.yaml`."""
    inner_places: Mapping[Keys, str] = {}
    """If `value` is a list or a mapping: the place of each entry, by key path within `value`."""
    is_default: bool = False
    """Whether this value is only a default.

    When several overrides are applied together, a later one may replace a default. Contradicting
    any other override is an error.
    """

    @property
    def origin(self) -> str:
        """Where the value came from, for reports: `source`, or `place` if `source` is empty."""
        return self.source or self.place

    @property
    def full_origin(self) -> str:
        """Where the value came from, for errors: `place`, or `source` if `place` is empty."""
        return self.place or self.source


Override = str | Assignment
"""An `Assignment`, or the string `KEY=VALUE` with a dotted key and a YAML value."""


@dataclass(frozen=True)
class Document:
    """Nested config values, with the file and line or the option that set each value."""

    values: dict[str, Any]
    source: str = ""
    """The file that the values were read from, if any."""
    places: Mapping[Keys, str] = field(default_factory=dict)
    """Where each value was set, by key path."""
    assignments: tuple[Assignment, ...] = ()
    """The overrides that have been applied to `values`."""

    def get(self, keys: Keys) -> Any:
        """Return the value at this key path, or None if there is none."""
        value: Any = self.values
        for key in keys:
            value = value.get(key) if isinstance(value, Mapping) else None
        return value

    def assignment_of(self, keys: Keys) -> Assignment | None:
        """Return the last override that affected this key.

        An override of `ppo.gamma` also affects `ppo`, and an override of `ppo` also affects
        `ppo.gamma`. Returns None if no override affected the key, or if its value is missing or
        None.
        """
        related = (
            override
            for override in self.assignments
            if override.keys[: len(keys)] == keys[: len(override.keys)]
        )
        return None if self.get(keys) is None else next(reversed([*related]), None)

    def place(self, keys: Keys) -> str:
        """Return where this key was set. If that is unknown, return where its section was set."""
        candidates = (self.places.get(keys[:length]) for length in range(len(keys), 0, -1))
        return next(filter(None, candidates), self.source)

    def locate_error(self, error: ValueError, section: Keys = ()) -> ValueError:
        """Return a new error, prefixed with the file and line or the option that caused it.

        `section` is the key path of the section that was being validated. The keys of a `BadValue`
        are relative to that section.
        """
        place = self.place(section + (error.keys if isinstance(error, BadValue) else ()))
        return ValueError(f"{place}: {error}" if place else str(error))

    def overridden(self, overrides: Iterable[Override]) -> "Document":
        """Return a copy with the overrides applied, and with `places` updated to point to them."""
        values, places = copy.deepcopy(self.values), dict(self.places)
        assignments = as_assignments(overrides)
        check_no_contradictions(assignments)
        for assignment in assignments:
            keys = _assign(values, assignment)
            places = {path: place for path, place in places.items() if path[: len(keys)] != keys}
            places = {keys[:n]: assignment.place for n in range(1, len(keys))} | places
            places |= {keys + inner: place for inner, place in assignment.inner_places.items()}
            places[keys] = assignment.place
        return Document(values, self.source, places, (*self.assignments, *assignments))


def as_assignments(overrides: Iterable[Override]) -> list[Assignment]:
    """Convert overrides to assignments. A single string counts as one override."""
    items = [overrides] if isinstance(overrides, str) else overrides
    return [item if isinstance(item, Assignment) else read_assignment(item) for item in items]


def check_no_contradictions(assignments: list[Assignment]) -> None:
    """Raise `ValueError` if two assignments give one key different values.

    Assigning a section replaces the whole section. So `ppo.gamma=0.9` followed by `ppo={epochs: 3}`
    is a contradiction, because it would discard `gamma`. The reverse order is allowed.
    """
    for earlier, later in itertools.combinations(assignments, 2):
        outer, inner = (earlier, later) if len(earlier.keys) < len(later.keys) else (later, earlier)
        if earlier.is_default or inner.keys[: len(outer.keys)] != outer.keys:
            continue
        value_in_outer = Document({"": outer.value}).get(("", *inner.keys[len(outer.keys) :]))
        adds_a_key = value_in_outer is None and outer is earlier
        if not adds_a_key and not np.array_equal(value_in_outer, inner.value):
            raise ValueError(
                f"{earlier.full_origin} contradicts {later.full_origin}; give only one"
            )


def read_document(path: str | Path, may_have_floats: bool = True) -> Document:
    """Read a YAML file that contains a mapping.

    A list such as `[0,5]` is normally rejected, because the user may have meant `[0.5]` and typed a
    decimal comma. To accept such lists in a file whose numbers are all integers, pass
    `may_have_floats=False`. A `ValueError` names the file, the line and the cause.
    """
    values, lines = read_yaml(path, may_have_floats)
    if not isinstance(values, dict | None):
        raise ValueError(
            f"{path}, line {lines[()]}: the file must contain `key: value` pairs; "
            f"got {short_repr(values)}"
        )
    places = {keys: f"{path}, line {line}" for keys, line in lines.items()}
    return Document(values or {}, str(path), places)


def read_assignment(text: str, option: str = "--set") -> Assignment:
    """Parse a `KEY=VALUE` string. `option` is the command-line option that errors cite."""
    place = f"{option} {text if len(text) <= 80 else text[:77] + '...'}"
    dotted, equals, value = text.partition("=")
    keys = tuple(name.strip() for name in dotted.split("."))
    if not equals or not all(keys):
        raise ValueError(f"{place}: expected KEY=VALUE, as in game.num_players=4")
    if len(text) > MAX_BYTES:
        raise ValueError(f"{place}: the value is too large; the limit is {MAX_BYTES >> 20} MiB")
    # Indent the value, because a race track can be written as three dots. Without the indent, YAML
    # would read the dots as its end-of-document marker.
    try:
        parsed, _ = parse_yaml(" " + value.strip().replace("\n", "\n "))
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    return Assignment(keys, parsed, place, option)


def _assign(values: dict[str, Any], assignment: Assignment) -> Keys:
    """Apply the assignment to `values` in place, creating any missing sections.

    Returns the assignment's key path, with list indices converted to integers.
    """
    if len(assignment.keys) > MAX_DEPTH:
        raise ValueError(f"{assignment.place}: nested too deeply; the limit is {MAX_DEPTH} levels")
    if (
        assignment.keys[0] == "game"
        and len(assignment.keys) > 1
        and isinstance(values.get("game"), str)
    ):
        values["game"] = {"name": values["game"]}
    section: Any = values
    keys: Keys = ()
    for name in assignment.keys:
        key = _key_in(section, name, f"{assignment.place}: {'.'.join(map(str, keys))}")
        keys += (key,)
        if len(keys) == len(assignment.keys):
            section[key] = copy.deepcopy(assignment.value)
        elif isinstance(section, dict) and section.get(key) is None:
            section[key] = {}
        elif isinstance(section[key], tuple):
            section[key] = list(section[key])
        section = section[key]
    return keys


def _key_in(section: object, name: str, label: str) -> int | str:
    """Convert one part of a dotted key to a key or an index of `section`.

    `label` names the section in error messages.
    """
    number = int(name) if re.fullmatch(r"[0-9]{1,9}", name) else None
    if isinstance(section, dict):
        return number if number is not None and number in section else name
    if not isinstance(section, list):
        raise ValueError(f"{label} is {short_repr(section)}, which has no keys")
    if number is None or number >= len(section):
        raise ValueError(
            f"{label} is a list of length {len(section)}, indexed from 0; it has no index {name!r}"
        )
    return number
