"""The seeds that `reset` takes: one for all games, or a list with one for each."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from kaos_env._checks import brief
from kaos_env._random import check_seed

Seed: TypeAlias = int | Sequence[int | None] | None


def check_seeds(seed: Any, count: int) -> int | tuple[int | None, ...] | None:
    """One seed, or a tuple with a seed or None for each of `count` games. All None is None."""
    seeds = seed.tolist() if isinstance(seed, np.ndarray) and seed.ndim else seed
    if not isinstance(seeds, list | tuple | range):
        return check_seed(seed)
    if len(seeds) != count:
        raise ValueError(
            f"seed is {brief(seed)}; give one seed, or a list with a seed or None for each of "
            f"the {count} games"
        )
    return tuple(map(check_seed, seeds)) if any(each is not None for each in seeds) else None
