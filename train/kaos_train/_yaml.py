"""The one reader of configs, `--settings` files and `--set` values.

ruamel.yaml parses. The values are built here from its events, so that nothing but plain data can
come out, each value keeps its line, and a limit stops the reading as soon as it is passed.
"""

import copy
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.representer import SafeRepresenter

from kaos_env._checks import BadValue, brief
from kaos_env._files import user_path
from kaos_train._typed_text import DECIMAL_COMMA, decode, plain_value

MOST_BYTES = 2 * 2**20
MOST_VALUES = 100_000
"""With each alias counted as all that it stands for. The largest board has 65,536 squares."""
MOST_DEPTH = 20

Keys = tuple[Any, ...]
_CORE = "tag:yaml.org,2002:"
_PLAIN_TAGS = {_CORE + name for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_TAB = "a tab indents this line, and its depth is in doubt; indent with spaces"
_TOO_MANY = f"too many values; the limit is {MOST_VALUES:,}, with aliases written out"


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
    """A later one may overrule it without a warning."""

    @property
    def origin(self) -> str:
        return self.source or self.place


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

    def blame(self, error: ValueError, under: Keys = ()) -> ValueError:
        """The error, led by the place of its value. Its keys start from the section `under`."""
        keys = under + (error.keys if isinstance(error, BadValue) else ())
        known = (self.places.get(keys[:length]) for length in range(len(keys), 0, -1))
        place = next(filter(None, known), self.source)
        return ValueError(f"{place}: {error}" if place else str(error))

    def overridden(self, overrides: Iterable[Override]) -> "Document":
        """The document after these overrides, which take the blame for their values."""
        values, places = copy.deepcopy(self.values), dict(self.places)
        assignments = as_assignments(overrides)
        _warn_of_overruled(assignments)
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


def _warn_of_overruled(assignments: list[Assignment]) -> None:
    for number, old in enumerate(assignments, 1):
        later = [new for new in assignments[number:] if old.keys[: len(new.keys)] == new.keys]
        if later and not old.is_default:
            new = later[-1]
            standing = Document({"": new.value}).get(("", *old.keys[len(new.keys) :]))
            if not np.array_equal(standing, old.value):
                warnings.warn(
                    f"{old.place} is overruled by {new.place or new.origin}", stacklevel=4
                )


def read_document(path: str | Path) -> Document:
    """A YAML file of keys and values, or a `ValueError` with the file, the line and the cause."""
    try:
        with user_path(path).open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{path}: cannot read it: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise ValueError(f"{path}: the file is too large; the limit is {MOST_BYTES >> 20} MiB")
    try:
        values, lines = _parse(decode(data))
    except _Fault as fault:
        raise ValueError(f"{path}, line {fault.line}: {fault}") from None
    except UnicodeError as error:
        raise ValueError(f"{path}: this is no text, or it is cut short ({error})") from None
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
    if len(text) > MOST_BYTES:
        raise ValueError(f"{place}: the value is too large; the limit is {MOST_BYTES >> 20} MiB")
    try:  # the indent keeps a track of three dots from ending the document
        return Assignment(keys, _parse(" " + value.strip().replace("\n", "\n "))[0], place, option)
    except _Fault as fault:
        raise ValueError(f"{place}: {fault}") from None


def _assign(values: dict[str, Any], new: Assignment) -> Keys:
    """Returns the keys as the document has them, where an index of a list is an integer."""
    if len(new.keys) > MOST_DEPTH:
        raise ValueError(f"{new.place}: nested too deeply; the limit is {MOST_DEPTH} levels")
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


class _Fault(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def _parse(text: str) -> tuple[Any, dict[Keys, int]]:
    """The value of a text, and the line of each value in it."""
    tabbed = _look_over(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = YAML(typ="safe", pure=True).parse(text.replace("\t", " "))
            builder = _Builder(parsed, tabbed)
            return builder.document(), builder.lines
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        if tabbed and min(tabbed) <= line:
            raise _Fault(min(tabbed), _TAB) from None
        start = error.context_mark.line + 1 if error.context_mark else line
        within = f" ({error.context} from line {start})" if start != line else ""
        raise _Fault(line, f"this is no valid YAML: {error.problem}{within}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise _Fault(line, f"the character {text[error.position]!r} is no text") from None
    except _Fault:
        raise
    except (AssertionError, OverflowError, ValueError) as error:  # `%YAML 1.9`, "\UFFFFFFFF"
        raise _Fault(builder.line, f"this is no valid YAML: {error}") from None


def _look_over(text: str) -> set[int]:
    """The lines that a tab indents. Parsing is slow, so plainly too many values are refused now."""
    tabbed, values = set(), 0
    for number, line in enumerate(text.split("\n"), 1):
        code = line.partition("#")[0].rstrip()
        if code:
            values += max(code.count(","), code.endswith(":") or ": " in code, "- " in code)
            if values > MOST_VALUES:
                raise _Fault(number, _TOO_MANY)
            if code.lstrip(" ").startswith("\t"):
                tabbed.add(number)
    return tabbed


class _Anchored(NamedTuple):
    value: Any
    size: int
    depth: int


class _Builder:
    """Turns events into dicts, lists, text and numbers."""

    def __init__(self, parsed: Iterator[Any], tabbed: set[int]) -> None:
        self.lines: dict[Keys, int] = {}
        self.line = 1
        self._parsed, self._tabbed = parsed, tabbed
        self._anchors: dict[str, _Anchored] = {}
        self._count = self._deepest = self._open_brackets = 0

    def document(self) -> Any:
        found = None
        for event in self._parsed:
            if isinstance(event, events.DocumentStartEvent):
                first = self._next()
                line, value = self.line, self._value(first, ())
                if value is not None and found is not None:
                    raise _Fault(line, "a second document starts here; remove the `---` above it")
                if value is not None:
                    found, self.lines[()] = value, line
        return found

    def _next(self) -> Any:
        event = next(self._parsed)
        self.line = event.start_mark.line + 1
        if self.line in self._tabbed and not self._open_brackets:
            raise _Fault(self.line, _TAB)
        return event

    def _items(self, start: Any) -> Iterator[Any]:
        self._open_brackets += bool(start.flow_style)
        while not isinstance(event := self._next(), events.CollectionEndEvent):
            yield event
        self._open_brackets -= bool(start.flow_style)

    def _spend(self, count: int, depth: int) -> None:
        self._count += count
        self._deepest = max(self._deepest, depth)
        if depth > MOST_DEPTH:
            raise _Fault(self.line, f"nested too deeply; the limit is {MOST_DEPTH} levels")
        if self._count > MOST_VALUES:
            raise _Fault(self.line, _TOO_MANY)

    def _value(self, event: Any, keys: Keys, in_list: bool = False) -> Any:
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, len(keys))
        if event.tag is not None and event.tag not in _PLAIN_TAGS:
            tag = brief(event.tag.replace(_CORE, "!!"))
            raise _Fault(self.line, f"the tag {tag} is not allowed; give plain values")
        before, deepest, self._deepest = self._count, self._deepest, 0
        if isinstance(event, events.ScalarEvent):
            self._spend(1 + len(event.value) // 64, len(keys))
            value = self._scalar(event, in_list)
        else:
            self._spend(1, len(keys))
            is_list = isinstance(event, events.SequenceStartEvent)
            value = self._list(event, keys) if is_list else self._mapping(event, keys)
        if event.anchor is not None:
            size = self._count - before, self._deepest - len(keys)
            self._anchors[event.anchor] = _Anchored(value, *size)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, name: str, depth: int) -> Any:
        if name not in self._anchors:
            raise _Fault(self.line, f"the alias {brief(name)} names no anchor that ends above it")
        anchored = self._anchors[name]
        self._spend(anchored.size, depth + anchored.depth)
        return copy.deepcopy(anchored.value)

    def _scalar(self, event: Any, in_list: bool) -> Any:
        if event.tag == _CORE + "str" or (event.style and event.tag is None):
            return event.value
        try:
            return plain_value(event.value, in_list)
        except ValueError as error:
            raise _Fault(self.line, str(error)) from None

    def _list(self, start: Any, keys: Keys) -> list[Any]:
        items: list[Any] = []
        firsts = []
        for event in self._items(start):
            self.lines[(*keys, len(items))] = self.line
            items.append(self._value(event, (*keys, len(items)), in_list=True))
            firsts.append(event)
        if start.flow_style:
            _check_commas(firsts)
        return items

    def _mapping(self, start: Any, keys: Keys) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        last, merges = None, False
        for event in self._items(start):
            line, key = self.line, self._value(event, (*keys, None))
            if isinstance(key, dict | list):
                raise _Fault(line, f"the key is {brief(key)}; give a name")
            if key in own:
                first = self.lines[(*keys, key)]
                raise _Fault(line, f"duplicate key {brief(key)}: it is also on line {first}")
            self.lines[(*keys, key)] = line
            merges |= key == "<<" and not getattr(event, "style", None)
            previous, last = last, self._next()
            own[key] = self._value(last, (*keys, key))
            if own[key] is None and _split_number(previous, event):
                raise _comma_fault(previous, event)
        merged = own.pop("<<") if merges else []
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise _Fault(self.lines[(*keys, "<<")], f"`<<` takes mappings, not {brief(other)}")
            own = other | own
        return own


def _split_number(left: Any, right: Any) -> bool:
    """Whether two values in brackets, and the bare comma between them, read as one number."""
    return (
        all(isinstance(side, events.ScalarEvent) and not side.style for side in (left, right))
        and right.start_mark.index == left.end_mark.index + 1
        and DECIMAL_COMMA.fullmatch(f"{left.value},{right.value}") is not None
    )


def _check_commas(items: list[Any]) -> None:
    """`[64,64]` and `[4,5,6]` are clear. `[0,5]`, `[1,05]` and `[0,9, 0,99]` are in doubt."""
    pairs = list(pairwise(items))
    spaced = any(
        right.start_mark.line == left.end_mark.line
        and right.start_mark.index > left.end_mark.index + 1
        for left, right in pairs
    )
    for left, right in pairs:
        if _split_number(left, right):
            lone_fraction = len(pairs) == 1 and left.value.lstrip("+-") == "0"
            if spaced or lone_fraction or re.match("0[0-9]", right.value):
                raise _comma_fault(left, right)


def _comma_fault(left: Any, right: Any) -> _Fault:
    whole, part = left.value[:20], right.value[:20]
    return _Fault(
        left.start_mark.line + 1,
        f"{whole},{part} may have a decimal comma; write {whole}.{part} for one number, "
        "or put a space after the comma for two",
    )


class _Representer(SafeRepresenter):
    """Mappings as blocks in their own order, and lists of plain values in brackets."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def _mapping(self, data: dict[Any, Any]) -> Any:
        self.sort_base_mapping_type_on_output = False
        return self.represent_mapping(_CORE + "map", data, flow_style=False)

    def _list(self, data: list[Any]) -> Any:
        nested = any(isinstance(item, dict | list | tuple) for item in data)
        return self.represent_sequence(_CORE + "seq", data, flow_style=not nested)

    def _text(self, data: str) -> Any:
        bare = re.fullmatch(r"[A-Za-z][\w-]*", data) and plain_value(data) == data
        return self.represent_scalar(_CORE + "str", data, style=None if bare else '"')


_Representer.add_representer(dict, _Representer._mapping)
_Representer.add_representer(list, _Representer._list)
_Representer.add_representer(tuple, _Representer._list)
_Representer.add_representer(str, _Representer._text)


def dump_yaml(values: Mapping[str, Any]) -> str:
    """Text that `read_document` reads back as these values."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.width = _Representer, 2**20
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(dict(values), text)
    # In quotes, as they all are, other spaces can be spelled out, and then stay what they are.
    return re.sub(r"[^\S \n]", lambda space: f"\\u{ord(space[0]):04x}", text.getvalue())
