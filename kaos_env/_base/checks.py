"""Input validation, with error messages that name the bad value and say what is allowed."""

import difflib
import math
import reprlib
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Annotated, Any, Self

import numpy as np
import pydantic
from numpy.typing import NDArray

_SHORT_REPR = reprlib.Repr()
_SHORT_REPR.maxlevel, _SHORT_REPR.maxlist, _SHORT_REPR.maxstring = 2, 8, 80
_LARGE_ARRAY_SIZE = 100_000
"""The number of elements above which a bad value is too costly to convert for an error message."""


def short_repr(value: object) -> str:
    """Return the repr of a value, shortened to fit in an error message."""
    if isinstance(value, np.generic | np.ndarray):
        if value.size > _LARGE_ARRAY_SIZE:
            return "a large array"
        value = value.tolist()
    try:
        return _SHORT_REPR.repr(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return "a huge number"


def unknown_name_message(kind: str, name: object, valid_names: Iterable[str]) -> str:
    """Return the error message for an unknown name, suggesting the closest valid name."""
    names = list(valid_names)
    closest = difflib.get_close_matches(name[:100], names, n=1) if isinstance(name, str) else []
    hint = f"; did you mean {closest[0]!r}?" if closest else "."
    return f"unknown {kind} {short_repr(name)}{hint} Choose from: {', '.join(names) or 'none'}"


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """Return `value` as an int. Raise `ValueError` unless it is an integer in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(
            f"{name} is {short_repr(value)}; give a whole number from {low} to {high:,}"
        )
    return int(value)


def integer_array(name: str, value: object, shape: tuple[int, ...]) -> NDArray[np.integer[Any]]:
    """Return `value` as an integer array of this shape, or raise `ValueError`."""
    return _check_array(name, value, shape, "iu", "integer")


def boolean_array(name: str, value: object, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return `value` as a boolean array of this shape, or raise `ValueError`."""
    return _check_array(name, value, shape, "b", "boolean")


def _check_array(
    name: str, value: Any, shape: tuple[int, ...], dtype_kinds: str, type_name: str
) -> NDArray[Any]:
    """Convert `value` to an array, and check its shape and its `dtype.kind`."""
    details = ""
    try:
        if not (isinstance(value, list | tuple) and _is_far_too_large(value, shape)):
            array = np.asarray(value)
            if array.dtype.kind in dtype_kinds and array.shape == shape:
                return array
            details = f", of shape {array.shape} and type {array.dtype}"
    except (TypeError, ValueError):
        pass
    expected = f"{type_name}s of shape {shape}" if shape else f"a single {type_name}"
    raise ValueError(f"{name} is {short_repr(value)}{details}; give {expected}")


def _is_far_too_large(lists: Any, shape: tuple[int, ...]) -> bool:
    """Return whether nested lists would make an array far larger than `shape`.

    Call this before `np.asarray`, which could run out of memory: `[[0] * 10**5] * 10**5` takes 2 MB
    as lists, but 80 GB as an array. Lists with two or more extra dimensions also return True.
    """
    size = 1
    for _ in range(len(shape) + 2):
        if not (isinstance(lists, list | tuple) and lists):
            return size > math.prod(shape) + _LARGE_ARRAY_SIZE
        size, lists = size * len(lists), lists[0]
    return True


def _check_number(value: object) -> object:
    if isinstance(value, bool | np.bool_) or not isinstance(value, Real):
        raise ValueError("give a number")
    return value.item() if isinstance(value, np.generic) else value


WholeNumber = Annotated[int, pydantic.BeforeValidator(_check_number)]
"""An integer field. It accepts NumPy integers and whole floats (1e6), but not bools or strings."""

Number = Annotated[
    float, pydantic.BeforeValidator(_check_number), pydantic.Field(allow_inf_nan=False)
]
"""A finite float field. It accepts any real number, but not bools or strings."""


class BadValue(ValueError):
    """The error raised when a `Schema` rejects a value.

    Attributes:
        keys: The path of keys that leads to the value. The config loader uses it to find the
            value's line in the file.
    """

    def __init__(self, message: str, keys: tuple[int | str, ...] = ()) -> None:
        super().__init__(message)
        self.keys = keys


def check_function(name: str, function: Any, parameter: str) -> Any:
    """Return an argument unchanged. Raise `ValueError` unless it is None or a function."""
    if function is not None and (not callable(function) or isinstance(function, type)):
        raise ValueError(f"{name} must be a function f({parameter}); got {short_repr(function)}")
    return function


class Schema(pydantic.BaseModel):
    """A frozen pydantic model for user input. An unknown key is an error."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict) and (keys := [k for k in values if k not in cls.model_fields]):
            raise BadValue(unknown_name_message("setting", keys[0], cls.model_fields), (keys[0],))
        return values

    @classmethod
    def checked(cls, values: object) -> Self:
        """Validate `values` and return the model. Raise `BadValue` for the first error."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            raise _to_bad_value(error.errors()[0]) from None


def _to_bad_value(error: Any) -> BadValue:
    """Convert one entry of `ValidationError.errors()` to a readable `BadValue`."""
    keys, cause = tuple(error["loc"]), error.get("ctx", {}).get("error")
    name = ".".join(map(str, keys))
    if isinstance(cause, BadValue):  # its message already cites the value
        return BadValue(f"{name}: {cause}" if name else str(cause), keys + cause.keys)
    if error["type"] == "missing":
        return BadValue(f"{name} is missing", keys)
    problem = str(cause) if cause else error["msg"].replace("Input should", "it should")
    if error["type"] == "model_type":
        problem = "give a mapping of keys to values"
    if cause and not name:
        return BadValue(problem)
    return BadValue(f"{name or 'the input'} is {short_repr(error['input'])}: {problem}", keys)
