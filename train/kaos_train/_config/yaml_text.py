"""Reads and writes the YAML of configs, `--settings` files and `--set` values.

ruamel.yaml builds the tree. A hook in its composer adds the limits, the line of each value, and
the checks for what people mistype.
"""

import copy
import io
import re
import warnings
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, AliasEvent, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.representer import SafeRepresenter

from kaos_env._base import brief, user_path

from .typed_text import DECIMAL_COMMA, decode, plain_value

MAX_BYTES = 2 * 2**20
MAX_VALUES = 100_000
"""With each alias counted as all that it stands for. The largest board has 65,536 squares."""
MAX_DEPTH = 20

Lines = dict[tuple[Any, ...], int]
"""The line of each value, by the keys and list indices that lead to it."""

_CORE = "tag:yaml.org,2002:"
_PLAIN_TAGS = {_CORE + name for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_TAB = "a tab indents this line, and its depth is in doubt; indent with spaces"
_TOO_MANY = f"too many values; the limit is {MAX_VALUES:,}, with aliases written out"


class _LineError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def read_yaml(path: str | Path, fractions: bool = True) -> tuple[Any, Lines]:
    """A file's value and lines. A `ValueError` names the file, the line and the cause."""
    try:
        with user_path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{path}: cannot read it: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ValueError(f"{path}: the file is too large; the limit is {MAX_BYTES >> 20} MiB")
    try:
        return parse_yaml(decode(data), fractions)
    except _LineError as error:
        raise ValueError(f"{path}, line {error.line}: {error}") from None
    except UnicodeError as error:
        raise ValueError(f"{path}: {error}") from None


def parse_yaml(text: str, fractions: bool = True) -> tuple[Any, Lines]:
    """A text's value, which is None if it is empty, and lines. A `ValueError` names the cause.

    Where the values cannot be `fractions`, `[0,5]` is two numbers beyond doubt.
    """
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _Composer
    yaml.composer.fractions = fractions
    yaml.composer.tabbed = tabbed = _scan_lines(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            loaded = yaml.load_all(text.replace("\t", " "))
            documents = [(value, yaml.composer.lines) for value in loaded if value is not None]
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        if tabbed and min(tabbed) <= line:
            raise _LineError(min(tabbed), _TAB) from None
        start = error.context_mark.line + 1 if error.context_mark else line
        within = f" ({error.context} from line {start})" if start != line else ""
        raise _LineError(line, f"this is no valid YAML: {error.problem}{within}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise _LineError(line, f"the character {text[error.position]!r} is no text") from None
    except _LineError:
        raise
    except (AssertionError, OverflowError, ValueError) as error:  # `%YAML 1.9`, "\UFFFFFFFF"
        raise _LineError(yaml.composer.line, f"this is no valid YAML: {error}") from None
    if len(documents) > 1:
        line = documents[1][1][()]
        raise _LineError(line, "a second document starts here; remove the `---` above it")
    return documents[0] if documents else (None, {})


def _scan_lines(text: str) -> set[int]:
    """The lines that a tab indents. Also refuses far too many values, before the slow parser."""
    tabbed, values = set(), 0
    for number, line in enumerate(text.split("\n"), 1):
        code = line.partition("#")[0].rstrip()
        if code:
            values += max(code.count(","), code.endswith(":") or ": " in code, "- " in code)
            if values > MAX_VALUES:
                raise _LineError(number, _TOO_MANY)
            if code.lstrip(" ").startswith("\t"):
                tabbed.add(number)
    return tabbed


class _Composer(Composer):
    """Checks each node as it is read, so that the reading stops as soon as a limit is passed."""

    fractions: bool
    tabbed: set[int]
    lines: Lines
    line = 1
    _keys: tuple[Any, ...] = ()
    _values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        """`index` is a position in a list, the node of a value's key, or None for a key."""
        event, outer = self.parser.peek_event(), self._keys
        self.line = event.start_mark.line + 1
        if self.line in self.tabbed and not (parent and parent.flow_style):
            raise _LineError(self.line, _TAB)
        self._enter(parent, index)
        if isinstance(event, AliasEvent):
            node = self._expand(super().compose_node(parent, index), event, len(self._keys))
        elif event.tag is not None and event.tag not in _PLAIN_TAGS:
            tag = brief(event.tag.replace(_CORE, "!!"))
            raise _LineError(self.line, f"the tag {tag} is not allowed; give plain values")
        else:
            self._count(event, len(self._keys))
            node = super().compose_node(parent, index)
            if isinstance(node, ScalarNode):
                self._set_value(node, event.tag, index)
            elif node.flow_style and self.fractions:
                _check_commas(node)
        self._keys = outer
        return node

    def _enter(self, parent: Any, index: Any) -> None:
        """Extends the keys to the node that comes next, and records its line."""
        if parent is None:
            self.lines = {(): self.line}
        elif isinstance(index, Node):
            self._keys, line = (*self._keys, index.value), index.start_mark.line + 1
            if not isinstance(index, ScalarNode):
                raise _LineError(line, "the key is a list or a mapping; give a name")
            if first := self.lines.get(self._keys):  # ruamel.yaml misses those beside a `<<`
                cause = f"duplicate key {brief(index.value)}: it is also on line {first}"
                raise _LineError(line, cause)
            self.lines[self._keys] = line
        else:
            self._keys += (index,)
            if index is not None:
                self.lines[self._keys] = self.line

    def _set_value(self, node: ScalarNode, tag: str | None, index: Any) -> None:
        """Applies `plain_value`. The constructor leaves a value that is tagged `str` as it is."""
        if tag != _CORE + "str" and (tag or not node.style):
            try:
                node.value = plain_value(node.value, in_list=isinstance(index, int))
            except ValueError as error:
                raise _LineError(self.line, str(error)) from None
        if index is not None or node.tag != _CORE + "merge":
            node.tag = _CORE + "str"

    def _expand(self, anchored: Any, alias: AliasEvent, depth: int) -> Any:
        """A deep copy of the node that an alias names, counted and placed where the alias is."""
        if anchored.end_mark is None:
            raise _LineError(self.line, f"the alias {brief(alias.anchor)} is inside its own anchor")
        self._count(anchored, depth)
        node = copy.copy(anchored)
        node.start_mark, node.end_mark = alias.start_mark, alias.end_mark
        if isinstance(node, SequenceNode):
            node.value = [self._expand(item, alias, depth + 1) for item in node.value]
        elif isinstance(node, MappingNode):
            node.value = [[self._expand(n, alias, depth + 1) for n in pair] for pair in node.value]
        return node

    def _count(self, node_or_event: Any, depth: int) -> None:
        """Counts one value against the limits. A long text counts as several."""
        text = getattr(node_or_event, "value", None)
        self._values += 1 + (len(text) // 64 if isinstance(text, str) else 0)
        if depth > MAX_DEPTH:
            raise _LineError(self.line, f"nested too deeply; the limit is {MAX_DEPTH} levels")
        if self._values > MAX_VALUES:
            raise _LineError(self.line, _TOO_MANY)


def _check_commas(node: Node) -> None:
    """Refuses `[0,5]`, `[1,05]`, `[0,9, 0,99]` and `{a: 1,5}`, but not `[64,64]` or `[4,5,6]`."""
    if isinstance(node, MappingNode):
        pairs = [(a, b) for (_, a), (b, value) in pairwise(node.value) if value.value is None]
    else:
        pairs = list(pairwise(node.value))
    in_doubt = isinstance(node, MappingNode) or any(
        b.start_mark.line == a.end_mark.line and b.start_mark.index > a.end_mark.index + 1
        for a, b in pairs
    )
    for left, right in pairs:
        start = left.start_mark
        if number := DECIMAL_COMMA.fullmatch(start.buffer, start.index, right.end_mark.index):
            whole, part = (digits[:20] for digits in number[0].split(","))
            lone_fraction = len(pairs) == 1 and whole.lstrip("+-") == "0"
            if in_doubt or lone_fraction or re.match("0[0-9]", part):
                raise _LineError(
                    start.line + 1,
                    f"{whole},{part} may have a decimal comma; write {whole}.{part} for one "
                    "number, or put a space after the comma for two",
                )


class _Representer(SafeRepresenter):
    """Mappings as blocks in their own order, and lists of plain values in brackets."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def as_block(self, data: dict[Any, Any]) -> Any:
        self.sort_base_mapping_type_on_output = False
        return self.represent_mapping(_CORE + "map", data, flow_style=False)

    def as_list(self, data: list[Any]) -> Any:
        nested = any(isinstance(item, dict | list | tuple) for item in data)
        return self.represent_sequence(_CORE + "seq", data, flow_style=not nested)

    def as_text(self, data: str) -> Any:
        bare = re.fullmatch(r"[A-Za-z][\w-]*", data) and plain_value(data) == data
        return self.represent_scalar(_CORE + "str", data, style=None if bare else '"')


_Representer.add_representer(dict, _Representer.as_block)
_Representer.add_representer(list, _Representer.as_list)
_Representer.add_representer(tuple, _Representer.as_list)
_Representer.add_representer(str, _Representer.as_text)


def dump_yaml(values: Mapping[str, Any]) -> str:
    """Text that `read_yaml` reads back as these values."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.width = _Representer, 2**20
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(dict(values), text)
    # In quotes, as they all are, other spaces can be spelled out, and then stay what they are.
    return re.sub(r"[^\S \n]", lambda space: f"\\u{ord(space[0]):04x}", text.getvalue())
