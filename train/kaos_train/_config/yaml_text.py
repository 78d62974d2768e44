"""Reads and writes the YAML of configs, `--settings` files and `--set` values.

ruamel.yaml parses the text into its tree of nodes, which know their lines. One walk over that tree
makes the values, within the limits, and reads numbers as people type them.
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

from kaos_env._base import brief, decode_text, user_path

MAX_BYTES = 2 * 2**20
MAX_VALUES = 100_000
"""With each alias counted as all that it stands for. The largest board has 65,536 squares."""
MAX_DEPTH = 20
MAX_DIGITS = 100

Keys = tuple[Any, ...]
Lines = dict[Keys, int]
"""The line of each value, by the keys and list indices that lead to it."""

_CORE = "tag:yaml.org,2002:"
_PLAIN_TAGS = re.compile(_CORE + "(str|int|float|bool|null|seq|map|merge|timestamp|value|yaml)")
_TOO_MANY = f"too many values; the limit is {MAX_VALUES:,}, with aliases written out"
_TOO_DEEP = f"nested too deeply; the limit is {MAX_DEPTH} levels, with aliases written out"

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False, ".nan": math.nan}
_WORDS |= {".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf}
_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_DIGITS = "[0-9]++(?:_[0-9]++)*+"
_INTEGER = rf"[-+]?(?:{_DIGITS}|[1-9][0-9]{{0,2}}(?:[ '{_SPACES}][0-9]{{3}})++)"
_FLOAT = rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]++)?"
_DECIMAL_COMMA = re.compile(r"([-+]?[0-9]+),([0-9]+(?:[eE][-+]?[0-9]+)?)")
_DOUBTS = {
    r"[-+]?[0-9][0-9._ ]*+(?:,[0-9][0-9.]*+)++(?:[eE][-+]?[0-9]++)?": "have a decimal comma; "
    "write a fraction as 0.5, a large number as 1_000_000, and a list as [1, 2]",
    r"[-+]?[1-9][0-9]{0,2}(?:\.000|(?:\.[0-9]{3}){2,})": "have points between its thousands; "
    "write 1_000 for a thousand, and 1.0 for one",
}
_DOUBTS_IN_LISTS = _DOUBTS | {
    "[-+]?[1-9][0-9]{0,2}(?:[ \N{NO-BREAK SPACE}][1-9][0-9]{2})+": "be one number or several; "
    "write a list as [310, 400], and a large number as 310_400"
}


class _YamlError(ValueError):
    def __init__(self, cause: str, line: int | None = None) -> None:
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
        return parse_yaml(_tidied(decode_text(data)), fractions)
    except ValueError as error:
        line = f", line {error.line}" if isinstance(error, _YamlError) and error.line else ""
        raise ValueError(f"{path}{line}: {error}") from None


def _tidied(text: str) -> str:
    """Undo what editors and web pages add: line ends, inner marks, fences and no-break spaces."""
    text = re.sub("\r?\r\n|\r", "\n", text).rstrip("\x1a")
    text = re.sub("(?m)^\N{ZERO WIDTH NO-BREAK SPACE}+", "", text)
    text = re.sub(r"(?m)^```\w* *$", "", text)
    return re.sub(f"(?m)(?:^|(?<=[:,-]))[ {_SPACES}]+", lambda gap: " " * len(gap[0]), text)


def parse_yaml(text: str, fractions: bool = True) -> tuple[Any, Lines]:
    """A text's value, which is None if it is empty, and lines. A `ValueError` names the cause.

    Where the values cannot be `fractions`, `[0,5]` is two numbers beyond doubt.
    """
    if len(re.findall(r"[,\]}]|[-:?]\s", text)) > MAX_VALUES:  # before the slow parser
        raise _YamlError(_TOO_MANY)
    # ruamel.yaml refuses every tab outside brackets, but only one in an indent leaves any doubt.
    text = re.sub(r"(?m)(^[ \t]++(?=[^\s#]))|\t", lambda gap: gap[1] or " ", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            roots = list(YAML(typ="safe", pure=True).compose_all(text))
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        start = error.context_mark.line + 1 if error.context_mark else line
        within = f" ({error.context} from line {start})" if start != line else ""
        if text.startswith("\t", error.problem_mark.index):
            raise _YamlError("a tab indents this line; indent with spaces", line) from None
        raise _YamlError(f"this is no valid YAML: {error.problem}{within}", line) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise _YamlError(f"the character {text[error.position]!r} is no text", line) from None
    except RecursionError:
        raise _YamlError(_TOO_DEEP) from None
    except (AssertionError, OverflowError, ValueError) as error:  # `%YAML 1.9`, "\UFFFFFFFF"
        raise _YamlError(f"this is no valid YAML: {error}") from None
    roots = [root for root in roots if root.value != "" or root.style]  # as after a last `---`
    if roots[1:]:
        raise _YamlError("a second document starts here; remove the `---`", _line(roots[1]))
    walk = _Walk(fractions)
    return walk.value(roots[0], (), _line(roots[0])) if roots else None, walk.lines


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


class _Walk:
    """Makes plain values of a tree. An alias is a shared node there, and becomes a copy here."""

    def __init__(self, fractions: bool) -> None:
        self.lines: Lines = {}
        self._fractions, self._count = fractions, 0

    def value(self, node: Node, keys: Keys, line: int) -> Any:
        self.lines[keys] = line
        self._count += 1 + len(node.value) // 64  # a long text counts as several
        if self._count > MAX_VALUES or len(keys) > MAX_DEPTH:
            raise _YamlError(_TOO_MANY if self._count > MAX_VALUES else _TOO_DEEP, line)
        if not _PLAIN_TAGS.fullmatch(str(node.tag)):
            tag = brief(str(node.tag).replace(_CORE, "!!"))
            raise _YamlError(f"the tag {tag} is not allowed; give plain values", line)
        if isinstance(node, ScalarNode):
            if node.style or node.start_mark.buffer.startswith("!!str", node.start_mark.index):
                return node.value
            try:
                return plain_value(node.value, in_list=bool(keys) and type(keys[-1]) is int)
            except ValueError as error:
                raise _YamlError(str(error), line) from None
        if isinstance(node, CollectionNode) and node.flow_style and self._fractions:
            _check_commas(node)
        if isinstance(node, MappingNode):
            return self._mapping(node, keys)
        return [self.value(item, (*keys, n), _line(item)) for n, item in enumerate(node.value)]

    def _mapping(self, node: MappingNode, keys: Keys) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        for key_node, item in node.value:
            line = _line(key_node)
            if not isinstance(key_node, ScalarNode):
                raise _YamlError("the key is a list or a mapping; give a name", line)
            key = self.value(key_node, (*keys, ...), line)
            if key in own:
                first = self.lines[(*keys, key)]
                raise _YamlError(f"duplicate key {brief(key)}: it is also on line {first}", line)
            value = self.value(item, (*keys, key), line)
            if key_node.tag != _CORE + "merge":
                own[key] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise _YamlError("`<<` takes a mapping, or a list of mappings", line)
                merged = other | merged
        return merged | own


def plain_value(text: str, in_list: bool = False) -> Any:
    """What text without quotes means: nothing, yes or no, a number, or itself."""
    if text == "None" or text.lower() in _WORDS:
        return _WORDS.get(text.lower())
    number = text.replace("\N{MINUS SIGN}", "-")
    for pattern, doubt in (_DOUBTS_IN_LISTS if in_list else _DOUBTS).items():
        if re.fullmatch(pattern, number):
            raise ValueError(f"{brief(text)} may {doubt}")
    is_integer = re.fullmatch(_INTEGER, number)
    if not (is_integer or re.fullmatch(_FLOAT, number)):
        return text
    if len(number) > MAX_DIGITS:
        raise ValueError(f"the number {brief(text)} is too long; the limit is {MAX_DIGITS} digits")
    return int(re.sub("[^-0-9]", "", number)) if is_integer else float(number)


def _check_commas(node: Node) -> None:
    """Refuses `[0,5]`, `[1,05]`, `[0,9, 0,99]` and `{a: 1,5}`, but not `[64,64]` or `[4,5,6]`."""
    if isinstance(node, MappingNode):
        pairs = [(a, b) for (_, a), (b, value) in pairwise(node.value) if value.value == ""]
    else:
        pairs = list(pairwise(node.value))
    in_doubt = isinstance(node, MappingNode) or any(
        b.start_mark.line == a.end_mark.line and b.start_mark.index > a.end_mark.index + 1
        for a, b in pairs
    )
    for left, right in pairs:
        start = left.start_mark
        if number := _DECIMAL_COMMA.fullmatch(start.buffer, start.index, right.end_mark.index):
            whole, part = (digits[:20] for digits in number.groups())
            lone_fraction = len(pairs) == 1 and whole.lstrip("+-") == "0"
            if in_doubt or lone_fraction or re.match("0[0-9]", part):
                raise _YamlError(
                    f"{whole},{part} may have a decimal comma; write {whole}.{part} for one "
                    "number, or put a space after the comma for two",
                    _line(left),
                )


class _Representer(SafeRepresenter):
    """Mappings as blocks, lists of plain values in brackets, and doubtful text in quotes."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> Any:
        if isinstance(data, dict):
            return self.represent_mapping(_CORE + "map", list(data.items()), flow_style=False)
        if isinstance(data, str):
            bare = re.fullmatch(r"[A-Za-z][\w-]*", data) and plain_value(data) == data
            return self.represent_scalar(_CORE + "str", data, style=None if bare else '"')
        return super().represent_data(data)


def dump_yaml(values: Mapping[str, Any]) -> str:
    """Text that `read_yaml` reads back as these values."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.width = _Representer, 2**20
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(dict(values), text)
    # In quotes, as they all are, other spaces can be spelled out, and then stay what they are.
    return re.sub(r"[^\S \n]", lambda space: f"\\u{ord(space[0]):04x}", text.getvalue())
