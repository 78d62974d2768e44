"""Validation of the seeds that `reset` accepts: one seed for all games, or one per game."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from .checks import short_repr

Seed: TypeAlias = int | Sequence[int | None] | None


def check_seeds(seed: Any, num_games: int) -> int | tuple[int | None, ...] | None:
    """Validate the `seed` argument of a batch.

    Returns:
        For a single seed, an int or None. For a list, a tuple with an int or None for each game.
        A list that contains only None is returned as None.
    """
    seeds = seed.tolist() if isinstance(seed, np.ndarray) and seed.ndim else seed
    if not isinstance(seeds, list | tuple | range):
        return check_seed(seed)
    if len(seeds) != num_games:
        advice = f"give one seed, or a list with a seed or None for each of the {num_games} games"
        raise ValueError(f"seed is {short_repr(seed)}; {advice}")
    return tuple(map(check_seed, seeds)) if any(entry is not None for entry in seeds) else None


def check_seed(seed: object) -> int | None:
    """Validate a seed and return it as a Python int. None, meaning unseeded, is returned as is."""
    if seed is None:
        return None
    if isinstance(seed, bool) or not isinstance(seed, Integral) or int(seed) < 0:
        raise ValueError(f"seed is {seed!r}; give a whole number from 0 up, or None")
    return int(seed)


def resolve_seed(seed: int | None) -> int:
    """Return the validated seed. For None, sample a seed, so that a result can record it."""
    checked = check_seed(seed)
    return int(np.random.default_rng().integers(2**32)) if checked is None else checked
