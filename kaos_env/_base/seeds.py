"""The seeds that `reset` takes: one for all games, or a list with one for each."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from .checks import brief

Seed: TypeAlias = int | Sequence[int | None] | None


def check_seeds(seed: Any, count: int) -> int | tuple[int | None, ...] | None:
    """One seed, or a tuple with a seed or None for each game. A list of only None gives None."""
    seeds = seed.tolist() if isinstance(seed, np.ndarray) and seed.ndim else seed
    if not isinstance(seeds, list | tuple | range):
        return check_seed(seed)
    if len(seeds) != count:
        advice = f"give one seed, or a list with a seed or None for each of the {count} games"
        raise ValueError(f"seed is {brief(seed)}; {advice}")
    return tuple(map(check_seed, seeds)) if any(each is not None for each in seeds) else None


def check_seed(seed: object) -> int | None:
    """The seed as a Python integer, or None for fresh entropy."""
    if seed is None:
        return None
    if isinstance(seed, bool) or not isinstance(seed, Integral) or int(seed) < 0:
        raise ValueError(f"seed is {seed!r}; give a whole number from 0 up, or None")
    return int(seed)


def fixed_seed(seed: int | None) -> int:
    """The seed, or for None a fresh one that a result can record."""
    checked = check_seed(seed)
    return int(np.random.default_rng().integers(2**32)) if checked is None else checked
