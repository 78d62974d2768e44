"""Observation layouts: the named fields that make up an observation vector.

A game defines its `Layout` once. The kernels, the bots, `decode` and the manual all use it.
"""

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
    """One field of an observation: `size` integers in [low, high], stored divided by `scale`.

    The bounds are valid for all settings, so each game has a single observation space. `scale` is a
    power of two, so the integers can be recovered exactly from float32. `meaning` is the field's
    description in the manual.

    The field `sand` of Kaos and Super Kaos is an exception: it holds a fraction, not an integer.
    """

    name: str
    size: int
    high: int
    scale: int
    meaning: str
    low: int = 0


class FieldLocation(NamedTuple):
    """A field's offset and scale, in a form that kernels can read. `unit` is `1 / scale`."""

    start: int
    unit: float
    scale: float


class Layout:
    """The fields of an observation vector, in the order in which they are stored."""

    def __init__(self, *fields: Field) -> None:
        self.versions = [self]
        """The layouts of all the versions of the game, in order."""
        self.fields = {field.name: field for field in fields}
        self.slices: dict[str, slice] = {}
        self.size = 0
        for field in fields:
            self.slices[field.name] = slice(self.size, self.size + field.size)
            self.size += field.size
        locations = [
            FieldLocation(self.slices[f.name].start, 1 / f.scale, float(f.scale)) for f in fields
        ]
        self.locations: Any = namedtuple("Locations", self.fields)(*locations)
        """A named tuple with the `FieldLocation` of each field, for use in kernels."""
        bounds = np.array([(f.low / f.scale, f.high / f.scale) for f in fields], np.float32)
        self._bounds = np.repeat(bounds, [field.size for field in fields], axis=0).T.copy()

    def extended(self, *fields: Field) -> "Layout":
        """Return the layout of the game's next version, which appends `fields` to this one."""
        layout = Layout(*self.fields.values(), *fields)
        layout.versions = self.versions
        self.versions.append(layout)
        return layout

    def version_with(self, shape: tuple[int, ...]) -> int | None:
        """Return the version of the game whose observations fit the last axis of `shape`."""
        sizes: list[tuple[int, ...]] = [(layout.size,) for layout in self.versions]
        return sizes.index(shape[-1:]) if shape[-1:] in sizes else None

    def _version_advice(self, shape: tuple[int, ...]) -> str:
        """Return the end of an error message, if `shape` fits another version of the game."""
        version, own = self.version_with(shape), self.versions.index(self)
        if version in (None, own):
            return ""
        return f". That size belongs to version {version} of the game, not to version {own}"

    def space(self) -> spaces.Box:
        """Return a new `Box` space for one observation."""
        return spaces.Box(self._bounds[0].copy(), self._bounds[1].copy(), dtype=np.float32)

    def integers(self, observations: NDArray[np.float32], name: str) -> NDArray[np.int64]:
        """Return one field of an array of observations as unscaled integers.

        The result has shape `(..., size)`. For a field of size 1 the last axis is dropped.
        """
        field = self.fields[name]
        values = np.rint(observations[..., self.slices[name]] * field.scale).astype(np.int64)
        return values[..., 0] if field.size == 1 else values

    def validate_observation(
        self, observation: Any, allow_later: bool = False
    ) -> NDArray[np.float32]:
        """Validate one observation, and return it as a float32 array.

        The observation may be an array, or a PettingZoo dict with the key `observation`. Its values
        must be finite, but their bounds are not checked. With `allow_later`, an observation of a
        later version is accepted, and cut to this layout's size.
        """
        if isinstance(observation, Mapping):
            observation = observation.get("observation", observation)
        try:
            array = np.asarray(observation, np.float32)
        except (TypeError, ValueError):
            expected = "an observation must be an array, or a dict with the key 'observation'"
            raise ValueError(f"{expected}, not {type(observation).__name__}") from None
        if allow_later and array.shape in [(layout.size,) for layout in self.versions]:
            array = array[: self.size]
        if array.shape != (self.size,):
            expected = f"one seat's observation of this game has shape ({self.size},)"
            expected += self._version_advice(array.shape)
            raise ValueError(f"the observation has shape {array.shape}; {expected}")
        if not np.isfinite(array).all():
            raise ValueError("the observation contains a NaN or an infinity")
        return array

    def validate_observations(self, observations: Any) -> NDArray[np.float32]:
        """Validate a batch of observations, and return it as a contiguous float32 array.

        The bounds are checked too, because kernels use observed values as array indices.
        """
        array = np.require(observations, np.float32, ("C", "A", "W"))
        if array.ndim != 2 or array.shape[1] != self.size:
            expected = f"(n, {self.size}){self._version_advice(array.shape)}"
            raise ValueError(
                f"the observations have shape {array.shape}; this game needs {expected}"
            )
        if not _all_within_bounds(array, *self._bounds):
            raise ValueError(
                "an observation is NaN or outside the game's observation space; "
                "give the raw observations from the environment, not normalised ones"
            )
        return array

    def arrays(self, observations: NDArray[np.float32]) -> View:
        """Decode observations `[..., size]` into a dict with `integers` of each field."""
        return View({name: self.integers(observations, name) for name in self.fields})

    def field_at(self, feature: int) -> str:
        """Return the name of the field that contains `observation[feature]`."""
        return next(name for name, span in self.slices.items() if feature < span.stop)

    def view(self, observation: NDArray[np.float32]) -> View:
        """Decode one observation. A field of size 1 becomes an int, and a larger one a list."""
        values = View()
        numbers = observation.tolist()
        for name, field in self.fields.items():
            entries = [round(number * field.scale) for number in numbers[self.slices[name]]]
            values[name] = entries[0] if field.size == 1 else entries
        return values


@kernel
def _all_within_bounds(
    observations: NDArray[np.float32], low: NDArray[np.float32], high: NDArray[np.float32]
) -> bool:
    within = True
    for row in range(len(observations)):
        for i in range(len(low)):
            within &= (observations[row, i] >= low[i]) & (observations[row, i] <= high[i])
    return within


@inline
def write_field(observation: NDArray[np.float32], location: FieldLocation, value: float) -> None:
    """Scale a value and write it to a field of size 1."""
    observation[location.start] = np.float32(value) * np.float32(location.unit)


@inline
def write_field_at(
    observation: NDArray[np.float32], location: FieldLocation, index: int, value: float
) -> None:
    """Scale a value and write it to entry `index` of a field."""
    observation[location.start + index] = np.float32(value) * np.float32(location.unit)


@inline
def write_packed_field(
    observation: NDArray[np.float32], location: FieldLocation, word: int
) -> None:
    """Scale the eight values packed in `word` (see `_jit/packed.py`), and write them to a field.

    This always writes eight values. If the field has fewer entries, the extra values overwrite the
    start of the next field, so write that field afterwards.
    """
    packed.store_scaled(observation, location.start, word, location.unit)


@inline
def read_field_at(observation: NDArray[np.float32], location: FieldLocation, index: int) -> int:
    """Read entry `index` of a field as an unscaled integer."""
    return int(observation[location.start + index] * np.float32(location.scale))


@inline
def read_field(observation: NDArray[np.float32], location: FieldLocation) -> int:
    """Read a field of size 1 as an unscaled integer."""
    return read_field_at(observation, location, 0)
