"""Reading and writing the YAML of configs, `--settings` files and `--set` values.

ruamel.yaml parses the text into a tree of nodes that know their line numbers. This module converts
that tree to Python values and enforces the size limits. It accepts numbers as people type them
(`3e-4`, `1_000`, `1 000`), and rejects ambiguous ones such as `0,5`.
"""

import io
import math
import re
import warnings
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, CollectionNode, MappingNode, Node, ScalarNode
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.representer import SafeRepresenter

from kaos_env._base import decode_text, short_repr, user_path

MAX_BYTES = 2 * 2**20
MAX_VALUES = 100_000
"""The maximum number of values in a document, after expanding YAML aliases.

It leaves room for the largest board, which has 65,536 squares.
"""
MAX_DEPTH = 20
MAX_DIGITS = 100

Keys = tuple[Any, ...]
"""A key path: the mapping keys and list indices that lead to a value."""
Lines = dict[Keys, int]
"""The line number of each value, by key path."""

_TAG_PREFIX = "tag:yaml.org,2002:"
_ALLOWED_TAGS = re.compile(
    _TAG_PREFIX + "(str|int|float|bool|null|seq|map|merge|timestamp|value|yaml)"
)
_TOO_MANY = f"too many values; the limit is {MAX_VALUES:,}, with aliases expanded"
_TOO_DEEP = f"nested too deeply; the limit is {MAX_DEPTH} levels, with aliases expanded"

_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False, ".nan": math.nan}
_CONSTANTS |= {".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf}
_UNICODE_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_DIGITS = "[0-9]++(?:_[0-9]++)*+"
_INTEGER = rf"[-+]?(?:{_DIGITS}|[1-9][0-9]{{0,2}}(?:[ '{_UNICODE_SPACES}][0-9]{{3}})++)"
_FLOAT = rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]++)?"
_DECIMAL_COMMA = re.compile(r"([-+]?[0-9]+),([0-9]+(?:[eE][-+]?[0-9]+)?)")
_AMBIGUOUS = {
    r"[-+]?[0-9][0-9._ ]*+(?:,[0-9][0-9.]*+)++(?:[eE][-+]?[0-9]++)?": "have a decimal comma; "
    "write a fraction as 0.5, a large number as 1_000_000, and a list as [1, 2]",
    r"[-+]?[1-9][0-9]{0,2}(?:\.000|(?:\.[0-9]{3}){2,})": "use dots as thousands separators; "
    "write 1_000 for a thousand, and 1.0 for one",
}
"""Patterns of ambiguous numbers. Each maps to the end of the error message "NUMBER may ..."."""
_AMBIGUOUS_IN_LISTS = _AMBIGUOUS | {
    "[-+]?[1-9][0-9]{0,2}(?:[ \N{NO-BREAK SPACE}][1-9][0-9]{2})+": "be one number or several; "
    "write a list as [310, 400], and a large number as 310_400"
}


class _YamlError(ValueError):
    """An error in a YAML text, with its line number if that is known."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def read_yaml(path: str | Path, may_have_floats: bool = True) -> tuple[Any, Lines]:
    """Read a YAML file, and return its value and the line numbers, as `parse_yaml` does.

    A `ValueError` names the file, the line and the cause.
    """
    try:
        with user_path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{path}: cannot read it: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ValueError(f"{path}: the file is too large; the limit is {MAX_BYTES >> 20} MiB")
    try:
        return parse_yaml(_normalised(decode_text(data)), may_have_floats)
    except ValueError as error:
        line = f", line {error.line}" if isinstance(error, _YamlError) and error.line else ""
        raise ValueError(f"{path}{line}: {error}") from None


def _normalised(text: str) -> str:
    """Remove the artefacts that editors and web pages add to a text.

    These are Windows and old Mac line endings, a final Ctrl-Z, byte-order marks at the start of a
    line, Markdown code fences, and no-break spaces in an indent or after punctuation.
    """
    text = re.sub("\r?\r\n|\r", "\n", text).rstrip("\x1a")
    text = re.sub("(?m)^\N{ZERO WIDTH NO-BREAK SPACE}+", "", text)
    text = re.sub(r"(?m)^```\w* *$", "", text)
    return re.sub(f"(?m)(?:^|(?<=[:,-]))[ {_UNICODE_SPACES}]+", lambda gap: " " * len(gap[0]), text)


def parse_yaml(text: str, may_have_floats: bool = True) -> tuple[Any, Lines]:
    """Parse a YAML text, and return its value (None if empty) and each value's line number.

    `[0,5]` is normally rejected, because it may mean 0.5. To accept it in a text whose numbers are
    all integers, pass `may_have_floats=False`. Invalid text raises `ValueError`.
    """
    # Parsing is slow, so first estimate the number of values from the punctuation.
    if len(re.findall(r"[,\]}]|[-:?]\s", text)) > MAX_VALUES:
        raise _YamlError(_TOO_MANY)
    # ruamel.yaml rejects every tab outside brackets. Replace tabs with spaces, except in an indent.
    # There a tab's width would decide the nesting, so it stays and is reported as an error.
    text = re.sub(r"(?m)(^[ \t]++(?=[^\s#]))|\t", lambda gap: gap[1] or " ", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            roots = list(YAML(typ="safe", pure=True).compose_all(text))
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        start = error.context_mark.line + 1 if error.context_mark else line
        context = f" ({error.context} from line {start})" if start != line else ""
        if text.startswith("\t", error.problem_mark.index):
            raise _YamlError("a tab indents this line; indent with spaces", line) from None
        raise _YamlError(f"invalid YAML: {error.problem}{context}", line) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise _YamlError(
            f"the character {text[error.position]!r} is not allowed in YAML", line
        ) from None
    except RecursionError:
        raise _YamlError(_TOO_DEEP) from None
    except (AssertionError, OverflowError, ValueError) as error:
        # ruamel.yaml raises these for an unknown version (`%YAML 1.9`) or escape ("\UFFFFFFFF").
        raise _YamlError(f"invalid YAML: {error}") from None
    # Drop empty documents, such as the one after a final `---`.
    roots = [root for root in roots if root.value != "" or root.style]
    if roots[1:]:
        raise _YamlError("a second document starts here; remove the `---`", _line(roots[1]))
    reader = _TreeReader(may_have_floats)
    return reader.value(roots[0], (), _line(roots[0])) if roots else None, reader.lines


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


class _TreeReader:
    """A converter from YAML nodes to plain Python values. Each alias becomes a separate copy."""

    def __init__(self, may_have_floats: bool) -> None:
        self.lines: Lines = {}
        self._may_have_floats, self._count = may_have_floats, 0

    def value(self, node: Node, keys: Keys, line: int) -> Any:
        """Convert the node at the key path `keys`, and record its line in `lines`."""
        self.lines[keys] = line
        self._count += 1 + len(node.value) // 64  # a long string counts as several values
        if self._count > MAX_VALUES or len(keys) > MAX_DEPTH:
            raise _YamlError(_TOO_MANY if self._count > MAX_VALUES else _TOO_DEEP, line)
        if not _ALLOWED_TAGS.fullmatch(str(node.tag)):
            tag = short_repr(str(node.tag).replace(_TAG_PREFIX, "!!"))
            raise _YamlError(f"the tag {tag} is not allowed; give plain values", line)
        if isinstance(node, ScalarNode):
            if node.style or node.start_mark.buffer.startswith("!!str", node.start_mark.index):
                return node.value
            try:
                return plain_value(node.value, in_list=bool(keys) and type(keys[-1]) is int)
            except ValueError as error:
                raise _YamlError(str(error), line) from None
        if isinstance(node, CollectionNode) and node.flow_style and self._may_have_floats:
            _check_decimal_commas(node)
        if isinstance(node, MappingNode):
            return self._mapping(node, keys)
        return [self.value(item, (*keys, n), _line(item)) for n, item in enumerate(node.value)]

    def _mapping(self, node: MappingNode, keys: Keys) -> dict[Any, Any]:
        explicit: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        for key_node, item in node.value:
            line = _line(key_node)
            if not isinstance(key_node, ScalarNode):
                raise _YamlError("a key must be a name, not a list or a mapping", line)
            key = self.value(key_node, (*keys, ...), line)
            if key in explicit:
                first = self.lines[(*keys, key)]
                raise _YamlError(
                    f"duplicate key {short_repr(key)}: it is also on line {first}", line
                )
            value = self.value(item, (*keys, key), line)
            if key_node.tag != _TAG_PREFIX + "merge":
                explicit[key] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise _YamlError("`<<` takes a mapping, or a list of mappings", line)
                merged = other | merged
        return merged | explicit


def plain_value(text: str, in_list: bool = False) -> Any:
    """Convert an unquoted YAML scalar to None, a bool or a number. Any other text stays a string.

    Raises `ValueError` for an ambiguous number. With `in_list`, `310 400` is ambiguous too, because
    it may be two items with a missing comma.
    """
    if text == "None" or text.lower() in _CONSTANTS:
        return _CONSTANTS.get(text.lower())
    number = text.replace("\N{MINUS SIGN}", "-")
    for pattern, explanation in (_AMBIGUOUS_IN_LISTS if in_list else _AMBIGUOUS).items():
        if re.fullmatch(pattern, number):
            raise ValueError(f"{short_repr(text)} may {explanation}")
    is_integer = re.fullmatch(_INTEGER, number)
    if not (is_integer or re.fullmatch(_FLOAT, number)):
        return text
    if len(number) > MAX_DIGITS:
        raise ValueError(
            f"the number {short_repr(text)} is too long; the limit is {MAX_DIGITS} digits"
        )
    return int(re.sub("[^-0-9]", "", number)) if is_integer else float(number)


def _check_decimal_commas(node: Node) -> None:
    """Raise an error if a comma in a bracketed list or mapping may be a decimal comma.

    This rejects `[0,5]`, `[1,05]`, `[0,9, 0,99]` and `{a: 1,5}`, but accepts `[64,64]` and
    `[4,5,6]`.
    """
    if isinstance(node, MappingNode):
        pairs = [(a, b) for (_, a), (b, value) in pairwise(node.value) if value.value == ""]
    else:
        pairs = list(pairwise(node.value))
    # If other commas in a list are followed by a space, a comma without one may be a decimal comma.
    is_ambiguous = isinstance(node, MappingNode) or any(
        b.start_mark.line == a.end_mark.line and b.start_mark.index > a.end_mark.index + 1
        for a, b in pairs
    )
    for left, right in pairs:
        start = left.start_mark
        if number := _DECIMAL_COMMA.fullmatch(start.buffer, start.index, right.end_mark.index):
            whole, decimals = (digits[:20] for digits in number.groups())
            lone_fraction = len(pairs) == 1 and whole.lstrip("+-") == "0"
            if is_ambiguous or lone_fraction or re.match("0[0-9]", decimals):
                raise _YamlError(
                    f"{whole},{decimals} may have a decimal comma; write {whole}.{decimals} for "
                    "one number, or put a space after the comma for two",
                    _line(left),
                )


class _Representer(SafeRepresenter):
    """The output style: mappings as blocks, and lists of scalars in brackets.

    A string is quoted unless it is a single word that would be read back as the same string.
    """

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> Any:
        if isinstance(data, dict):
            return self.represent_mapping(_TAG_PREFIX + "map", list(data.items()), flow_style=False)
        if isinstance(data, str):
            bare = re.fullmatch(r"[A-Za-z][\w-]*", data) and plain_value(data) == data
            return self.represent_scalar(_TAG_PREFIX + "str", data, style=None if bare else '"')
        return super().represent_data(data)


def dump_yaml(values: Mapping[str, Any]) -> str:
    """Return YAML text that `read_yaml` reads back as the same values."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.width = _Representer, 2**20
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(dict(values), text)
    # Escape unusual whitespace, which `read_yaml` might turn into plain spaces. Escapes are valid
    # here, because such characters occur only inside double quotes.
    return re.sub(r"[^\S \n]", lambda space: f"\\u{ord(space[0]):04x}", text.getvalue())
