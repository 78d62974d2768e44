"""Random numbers for kernels, from a SplitMix64 generator.

The generator's whole state is the `rng` field of a NumPy record, such as the record that stores a
game in progress. The functions here take that record, and advance the state in place.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import check_seed

from .decorators import Record, inline
from .packed import entry, single_entry

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
"""SplitMix64's increment. The constants in `random_bits` are also those of the algorithm."""
_FRACTION_BITS = 56
"""The number of bits that `random_bits` returns. With 56, `shuffled` cannot overflow an int64."""


def rng_states(seed: int | None, count: int) -> NDArray[np.uint64]:
    """Return initial RNG states for `count` games. State i depends only on the seed and on i."""
    return np.asarray(np.random.PCG64(check_seed(seed)).random_raw(count), np.uint64)


@inline
def random_bits(record: Record) -> int:
    """Sample an integer of 56 random bits."""
    record.rng += _GOLDEN_GAMMA
    z = record.rng
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(64 - _FRACTION_BITS))  # type: ignore


@inline
def absorb(record: Record, value: int) -> None:
    """Mix an integer into the state. Similar integers give unrelated random numbers afterwards."""
    record.rng ^= np.uint64(value)
    bits = np.uint64(random_bits(record))
    record.rng = record.rng << np.uint64(_FRACTION_BITS) ^ bits


@inline
def uniform(record: Record) -> float:
    """Sample a float uniformly from [0, 1)."""
    return (random_bits(record) >> 3) * 2.0**-53  # a float64 has 53 significant bits


@inline
def random_below(record: Record, limit: int) -> int:
    """Sample an integer uniformly from [0, limit). `limit` must be far below 2**53."""
    return int(uniform(record) * limit)


@inline
def shuffled(record: Record, count: int) -> int:
    """Sample a uniform permutation of `range(count)`, packed with one item per byte.

    `count` is at most 8. This is a Fisher-Yates shuffle that uses a single random number, read as a
    fraction in [0, 1). Each iteration multiplies the fraction by the number of choices. The integer
    part of the product is the choice, and its fractional part is used in the next iteration.
    """
    fraction, order = random_bits(record), 0
    for item in range(1, 8):  # a fixed length lets the compiler unroll the loop
        if item < count:
            fraction *= item + 1
            index = fraction >> _FRACTION_BITS
            fraction -= index << _FRACTION_BITS
            moved = entry(order, index)
            order ^= single_entry(index, moved ^ item) ^ single_entry(item, moved)
    return order
