"""A config's values, the file and line or option that gave each, and overrides of them."""

import copy
import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kaos_env._base import BadValue, brief

from .yaml_text import MAX_BYTES, MAX_DEPTH, Keys, parse_yaml, read_yaml


class Assignment(NamedTuple):
    """A value for a key, from outside the document."""

    keys: tuple[str, ...]
    value: Any
    place: str
    """For messages: the option as it was typed, or a file and a line."""
    source: str = ""
    """The option or the file alone, where `place` has more."""
    inner_places: Mapping[Keys, str] = {}
    is_default: bool = False
    """A later one may overrule it. Otherwise the two contradict each other."""

    @property
    def origin(self) -> str:
        return self.source or self.place

    @property
    def name(self) -> str:
        return self.place or self.source


Override = str | Assignment
"""As text, it is `KEY=VALUE` with a dotted key and a YAML value."""


@dataclass(frozen=True)
class Document:
    """Values, and where each came from."""

    values: dict[str, Any]
    source: str = ""
    places: Mapping[Keys, str] = field(default_factory=dict)
    assignments: tuple[Assignment, ...] = ()
    """The overrides that are in the values."""

    def get(self, keys: Keys) -> Any:
        """The value under these keys, or None."""
        value: Any = self.values
        for key in keys:
            value = value.get(key) if isinstance(value, Mapping) else None
        return value

    def assignment_of(self, keys: Keys) -> Assignment | None:
        """The last override that gave this value, a part of it or a section that holds it."""
        related = (
            new for new in self.assignments if new.keys[: len(keys)] == keys[: len(new.keys)]
        )
        return None if self.get(keys) is None else next(reversed([*related]), None)

    def place(self, keys: Keys) -> str:
        """The file and line or the option that gave this value, or else the section around it."""
        known = (self.places.get(keys[:length]) for length in range(len(keys), 0, -1))
        return next(filter(None, known), self.source)

    def blame(self, error: ValueError, under: Keys = ()) -> ValueError:
        """The error, prefixed with the file and line or the option that gave its value.

        The error's keys start from the section `under`.
        """
        place = self.place(under + (error.keys if isinstance(error, BadValue) else ()))
        return ValueError(f"{place}: {error}" if place else str(error))

    def overridden(self, overrides: Iterable[Override]) -> "Document":
        """A copy with the overrides applied, in which errors in their values name them."""
        values, places = copy.deepcopy(self.values), dict(self.places)
        assignments = as_assignments(overrides)
        refuse_contradictions(assignments)
        for new in assignments:
            keys = _assign(values, new)
            places = {old: at for old, at in places.items() if old[: len(keys)] != keys}
            places = {keys[:n]: new.place for n in range(1, len(keys))} | places
            places |= {keys + inner: at for inner, at in new.inner_places.items()}
            places[keys] = new.place
        return Document(values, self.source, places, (*self.assignments, *assignments))


def as_assignments(overrides: Iterable[Override]) -> list[Assignment]:
    several = [overrides] if isinstance(overrides, str) else overrides
    return [new if isinstance(new, Assignment) else read_assignment(new) for new in several]


def refuse_contradictions(assignments: list[Assignment]) -> None:
    """Refuse two values for one key. A later section replaces the whole of an earlier one."""
    for old, new in itertools.combinations(assignments, 2):
        outer, inner = (old, new) if len(old.keys) < len(new.keys) else (new, old)
        if old.is_default or inner.keys[: len(outer.keys)] != outer.keys:
            continue
        stated = Document({"": outer.value}).get(("", *inner.keys[len(outer.keys) :]))
        adds_a_key = stated is None and outer is old
        if not adds_a_key and not np.array_equal(stated, inner.value):
            raise ValueError(f"{old.name} contradicts {new.name}; give only one")


def read_document(path: str | Path, fractions: bool = True) -> Document:
    """A YAML file of keys and values, or a `ValueError` with the file, the line and the cause."""
    values, lines = read_yaml(path, fractions)
    if not isinstance(values, dict | None):
        raise ValueError(f"{path}, line {lines[()]}: it holds {brief(values)}; give `key: value`s")
    places = {keys: f"{path}, line {line}" for keys, line in lines.items()}
    return Document(values or {}, str(path), places)


def read_assignment(text: str, option: str = "--set") -> Assignment:
    """`KEY=VALUE` as it is typed on the command line."""
    place = f"{option} {text if len(text) <= 80 else text[:77] + '...'}"
    dotted, equals, value = text.partition("=")
    keys = tuple(name.strip() for name in dotted.split("."))
    if not equals or not all(keys):
        raise ValueError(f"{place}: give KEY=VALUE, as in game.num_players=4")
    if len(text) > MAX_BYTES:
        raise ValueError(f"{place}: the value is too large; the limit is {MAX_BYTES >> 20} MiB")
    try:  # the indent keeps a track of three dots from ending the document
        parsed, _ = parse_yaml(" " + value.strip().replace("\n", "\n "))
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    return Assignment(keys, parsed, place, option)


def _assign(values: dict[str, Any], new: Assignment) -> Keys:
    """Returns the keys as the document has them, where an index of a list is an integer."""
    if len(new.keys) > MAX_DEPTH:
        raise ValueError(f"{new.place}: nested too deeply; the limit is {MAX_DEPTH} levels")
    if new.keys[0] == "game" and len(new.keys) > 1 and isinstance(values.get("game"), str):
        values["game"] = {"name": values["game"]}
    section: Any = values
    keys: Keys = ()
    for name in new.keys:
        key = _key_in(section, name, f"{new.place}: {'.'.join(map(str, keys))}")
        keys += (key,)
        if len(keys) == len(new.keys):
            section[key] = copy.deepcopy(new.value)
        elif isinstance(section, dict) and section.get(key) is None:
            section[key] = {}
        elif isinstance(section[key], tuple):
            section[key] = list(section[key])
        section = section[key]
    return keys


def _key_in(section: object, name: str, what: str) -> int | str:
    number = int(name) if re.fullmatch(r"[0-9]{1,9}", name) else None
    if isinstance(section, dict):
        return number if number is not None and number in section else name
    if not isinstance(section, list):
        raise ValueError(f"{what} is {brief(section)}, which has no keys")
    if number is None or number >= len(section):
        raise ValueError(f"{what} is a list of {len(section)}, counted from 0; it has no {name!r}")
    return number
