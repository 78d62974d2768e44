"""Random numbers for kernels: SplitMix64, with its whole state in the record's field `rng`."""

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import check_seed

from .decorators import Record, inline
from .packed import entry, only

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FRACTION_BITS = 56


def streams(seed: int | None, count: int) -> NDArray[np.uint64]:
    """Starting states for `count` games. Each depends on the seed and its own index alone."""
    return np.asarray(np.random.PCG64(check_seed(seed)).random_raw(count), np.uint64)


@inline
def random_bits(owner: Record) -> int:
    """56 random bits."""
    owner.rng += _GOLDEN
    z = owner.rng
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(64 - _FRACTION_BITS))  # type: ignore


@inline
def uniform(owner: Record) -> float:
    """A number in [0, 1)."""
    return (random_bits(owner) >> 3) * 2.0**-53


@inline
def below(owner: Record, limit: int) -> int:
    """An integer in [0, limit), for a limit far under 2**53."""
    return int(uniform(owner) * limit)


@inline
def shuffled(owner: Record, count: int) -> int:
    """A uniformly random permutation of 0 to count - 1, packed, for a count of at most 8.

    One sample is read as a fraction, and each choice takes its next digit in a growing base.
    """
    fraction, order = random_bits(owner), 0
    for item in range(1, 8):  # a fixed length, so that it is unrolled
        if item < count:
            fraction *= item + 1
            place = fraction >> _FRACTION_BITS
            fraction -= place << _FRACTION_BITS
            moved = entry(order, place)
            order ^= only(place, moved ^ item) ^ only(item, moved)
    return order
