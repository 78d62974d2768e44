"""Text and numbers as people save and type them."""

import math
import re
from typing import Any

from charset_normalizer import from_bytes

from kaos_env._base import brief

MAX_DIGITS = 100
DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+([eE][-+]?[0-9]+)?")

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False, ".nan": math.nan}
_WORDS |= {".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf}
_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_DIGITS = "[0-9]++(?:_[0-9]++)*+"
_INTEGER = re.compile(rf"[-+]?(?:{_DIGITS}|[1-9][0-9]{{0,2}}(?:[ '{_SPACES}][0-9]{{3}})++)")
_FLOAT = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]++)?")
_WITH_COMMAS = re.compile(r"[-+]?[0-9][0-9._ ]*+(?:,[0-9][0-9.]*+)++(?:[eE][-+]?[0-9]++)?")
_MAYBE_SEVERAL = re.compile("[-+]?[1-9][0-9]{0,2}(?:[ \N{NO-BREAK SPACE}][1-9][0-9]{2})+")
_WITH_POINTS = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:\.000|(?:\.[0-9]{3}){2,})")


def decode(data: bytes) -> str:
    """A file's text, whichever editor saved it, with plain line ends and plain indents."""
    # The usual threshold is for prose, and a race track's run of dots would exceed it.
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100).best()
    if match is None:
        raise UnicodeError("this is no text, cut short, or in a rare encoding; save it as UTF-8")
    text = re.sub("\r?\r\n|\r", "\n", str(match))
    text = re.sub("(?m)^\N{ZERO WIDTH NO-BREAK SPACE}+", "", text).rstrip("\x1a")
    text = re.sub(r"(?m)^```\w* *$", "", text)  # copied from a README with its fence
    return re.sub(f"(?m)(?:^|(?<=[:,-]))[ {_SPACES}]+", lambda gap: " " * len(gap[0]), text)


def plain_value(text: str, in_list: bool = False) -> Any:
    """What text without quotes means: nothing, yes or no, a number, or itself."""
    if text == "None" or text.lower() in _WORDS:
        return _WORDS.get(text.lower())
    number = text.replace("\N{MINUS SIGN}", "-")
    if _WITH_COMMAS.fullmatch(number):
        raise ValueError(
            f"{brief(text)} may have a decimal comma; write a fraction as 0.5, a large number as "
            "1_000_000, and a list as [1, 2]"
        )
    if _WITH_POINTS.fullmatch(number):
        raise ValueError(
            f"{brief(text)} may have points between its thousands; write 1_000 for a thousand, "
            "and 1.0 for one"
        )
    if in_list and _MAYBE_SEVERAL.fullmatch(number):
        raise ValueError(
            f"{brief(text)} may be one number or several; write a list as [310, 400], "
            "and a large number as 310_400"
        )
    is_integer = _INTEGER.fullmatch(number)
    if not (is_integer or _FLOAT.fullmatch(number)):
        return text
    if len(number) > MAX_DIGITS:
        raise ValueError(f"the number {brief(text)} is too long; the limit is {MAX_DIGITS} digits")
    return int(re.sub("[^-0-9]", "", number)) if is_integer else float(number)
