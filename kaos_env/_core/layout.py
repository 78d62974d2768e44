"""Observation layouts: one table of named fields serves the kernels, the bots and the manual."""

from collections import namedtuple
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from kaos_env._base import View
from kaos_env._jit import inline, kernel, packed


@dataclass(frozen=True)
class Field:
    """`size` numbers from `low` to `high`, stored divided by `scale`.

    The bounds hold for every setting, so a game has one observation space. A scale is a power of
    two, so the integers come back exactly.
    """

    name: str
    size: int
    high: int
    scale: int
    meaning: str
    low: int = 0


class Place(NamedTuple):
    """A field's offset and scale, for kernels. `unit` is 1 / `scale`."""

    start: int
    unit: float
    scale: float


class Layout:
    """The fields of an observation, one after another."""

    def __init__(self, *fields: Field) -> None:
        self.fields = {field.name: field for field in fields}
        self.slices: dict[str, slice] = {}
        self.size = 0
        for field in fields:
            self.slices[field.name] = slice(self.size, self.size + field.size)
            self.size += field.size
        places = [Place(self.slices[f.name].start, 1 / f.scale, float(f.scale)) for f in fields]
        self.places: Any = namedtuple("Places", self.fields)(*places)
        """For kernels: a `Place` for each field, by name."""
        bounds = np.array([(f.low / f.scale, f.high / f.scale) for f in fields], np.float32)
        self._bounds = np.repeat(bounds, [field.size for field in fields], axis=0).T.copy()

    def space(self) -> spaces.Box:
        return spaces.Box(self._bounds[0].copy(), self._bounds[1].copy(), dtype=np.float32)

    def integers(self, observations: NDArray[np.float32], name: str) -> NDArray[np.int64]:
        """One field of any number of observations, unscaled. A field of size 1 loses its axis."""
        field = self.fields[name]
        values = np.rint(observations[..., self.slices[name]] * field.scale).astype(np.int64)
        return values[..., 0] if field.size == 1 else values

    def checked(self, observation: Any) -> NDArray[np.float32]:
        """Check one observation, given as the Dict or the Box, and return it as the Box."""
        if isinstance(observation, Mapping):
            observation = observation.get("observation", observation)
        try:
            row = np.asarray(observation, np.float32)
        except (TypeError, ValueError):
            needed = "an observation is an array, or a dict with the key 'observation'"
            raise ValueError(f"{needed}, not {type(observation).__name__}") from None
        if row.shape != (self.size,):
            needed = f"one seat's observation of this game has shape ({self.size},)"
            raise ValueError(f"the observation has shape {row.shape}; {needed}")
        if not np.isfinite(row).all():
            raise ValueError("the observation holds a NaN or an infinity")
        return row

    def checked_rows(self, observations: Any) -> NDArray[np.float32]:
        """Check a policy's input, bounds too, as kernels use its values as array indices."""
        rows = np.require(observations, np.float32, ("C", "A", "W"))
        if rows.ndim != 2 or rows.shape[1] != self.size:
            needed = f"(n, {self.size})"
            raise ValueError(f"the observations have shape {rows.shape}; this game's have {needed}")
        if not _within(rows, *self._bounds):
            raise ValueError(
                "an observation is NaN or outside the game's observation space; "
                "give observations as the game gives them, not normalised"
            )
        return rows

    def field_at(self, feature: int) -> str:
        """The name of the field that holds a feature."""
        return next(name for name, place in self.slices.items() if feature < place.stop)

    def view(self, row: NDArray[np.float32]) -> View:
        """Every field of one observation, as an integer or a list of them."""
        values = View()
        numbers = row.tolist()
        for name, field in self.fields.items():
            entries = [round(number * field.scale) for number in numbers[self.slices[name]]]
            values[name] = entries[0] if field.size == 1 else entries
        return values


@kernel
def _within(rows: NDArray[np.float32], low: NDArray[np.float32], high: NDArray[np.float32]) -> bool:
    within = True
    for row in range(len(rows)):
        for i in range(len(low)):
            within &= (rows[row, i] >= low[i]) & (rows[row, i] <= high[i])
    return within


@inline
def put(row: NDArray[np.float32], place: Place, value: float) -> None:
    row[place.start] = np.float32(value) * np.float32(place.unit)


@inline
def put_at(row: NDArray[np.float32], place: Place, index: int, value: float) -> None:
    row[place.start + index] = np.float32(value) * np.float32(place.unit)


@inline
def put_word(row: NDArray[np.float32], place: Place, word: int) -> None:
    """Write a packed word. Its last entry spills into the next field if this one has only 7."""
    packed.store_scaled(row, place.start, word, place.unit)


@inline
def get_at(row: NDArray[np.float32], place: Place, index: int) -> int:
    return int(row[place.start + index] * np.float32(place.scale))


@inline
def get(row: NDArray[np.float32], place: Place) -> int:
    return get_at(row, place, 0)
