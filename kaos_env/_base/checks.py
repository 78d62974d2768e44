"""Errors that name the bad value and what is allowed."""

import difflib
import math
import reprlib
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Annotated, Any, Self

import numpy as np
import pydantic
from numpy.typing import NDArray

_BRIEF = reprlib.Repr()
_BRIEF.maxlevel, _BRIEF.maxlist, _BRIEF.maxstring = 2, 8, 80
_MAX_TO_DESCRIBE = 100_000


def brief(value: object) -> str:
    """A value's repr, shortened to fit in an error message."""
    if isinstance(value, np.generic | np.ndarray):
        if value.size > _MAX_TO_DESCRIBE:
            return "a large array"
        value = value.tolist()
    try:
        return _BRIEF.repr(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return "a huge number"


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that is not among the known ones, with the nearest of them."""
    names = list(known)
    close = difflib.get_close_matches(name[:100], names, n=1) if isinstance(name, str) else []
    hint = f"; did you mean {close[0]!r}?" if close else "."
    return f"unknown {kind} {brief(name)}{hint} Choose from: {', '.join(names) or 'none'}"


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} is {brief(value)}; give a whole number from {low} to {high:,}")
    return int(value)


def integer_array(name: str, value: object, shape: tuple[int, ...]) -> NDArray[np.integer[Any]]:
    return _array(name, value, shape, "iu", "integers")


def boolean_array(name: str, value: object, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    return _array(name, value, shape, "b", "booleans")


def _array(name: str, value: Any, shape: tuple[int, ...], kinds: str, words: str) -> NDArray[Any]:
    details = ""
    try:
        if not (isinstance(value, list | tuple) and _is_far_larger(value, shape)):
            array = np.asarray(value)
            if array.dtype.kind in kinds and array.shape == shape:
                return array
            details = f", of shape {array.shape} and type {array.dtype}"
    except (TypeError, ValueError):
        pass
    wanted = f"{words} of shape {shape}" if shape else f"a single one of the {words}"
    raise ValueError(f"{name} is {brief(value)}{details}; give {wanted}")


def _is_far_larger(lists: Any, shape: tuple[int, ...]) -> bool:
    """Guards `np.asarray`: a few nested lists that repeat each other could fill the memory."""
    size = 1
    for _ in range(len(shape) + 2):
        if not (isinstance(lists, list | tuple) and lists):
            return size > math.prod(shape) + _MAX_TO_DESCRIBE
        size, lists = size * len(lists), lists[0]
    return True


def _number(value: object) -> object:
    if isinstance(value, bool | np.bool_) or not isinstance(value, Real):
        raise ValueError("give a number")
    return value.item() if isinstance(value, np.generic) else value


Whole = Annotated[int, pydantic.BeforeValidator(_number)]
"""An integer, NumPy's too, or a float without a fraction such as 1e6. No bool and no text."""

Number = Annotated[float, pydantic.BeforeValidator(_number), pydantic.Field(allow_inf_nan=False)]


class BadValue(ValueError):
    """A value that a schema refuses. `keys` is its path, by which a config can name the line."""

    def __init__(self, message: str, keys: tuple[int | str, ...] = ()) -> None:
        super().__init__(message)
        self.keys = keys


class Schema(pydantic.BaseModel):
    """A frozen pydantic model of a user's input, in which an unknown key is an error."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if isinstance(values, dict) and (keys := [k for k in values if k not in cls.model_fields]):
            raise BadValue(unknown("setting", keys[0], cls.model_fields), (keys[0],))
        return values

    @classmethod
    def checked(cls, values: object) -> Self:
        """The model of these values, or a `BadValue` that describes the first fault."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            raise _describe(error.errors()[0]) from None


def _describe(fault: Any) -> BadValue:
    keys, cause = tuple(fault["loc"]), fault.get("ctx", {}).get("error")
    name = ".".join(map(str, keys))
    if isinstance(cause, BadValue):  # it names its own value
        return BadValue(f"{name}: {cause}" if name else str(cause), keys + cause.keys)
    if fault["type"] == "missing":
        return BadValue(f"{name} is missing", keys)
    problem = str(cause) if cause else fault["msg"].replace("Input should", "it should")
    if fault["type"] == "model_type":
        problem = "give a mapping of keys to values"
    if cause and not name:
        return BadValue(problem)
    return BadValue(f"{name or 'the input'} is {brief(fault['input'])}: {problem}", keys)
