"""A replacement for the simulated dish: scores that the user has counted on a real toy."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pydantic

from kaos_env._base import BadValue, Schema, short_repr, unknown_name_message

from ._dish import MAX_SCORE, NUM_SPINS, SPINS, STRENGTHS
from ._dish_table import Outcomes

MAX_COUNT = 10**12
Tally = tuple[int | float, ...]

_COLLECTIONS = Mapping, list, tuple, np.ndarray
_SPINS_BY_KEY: dict[object, list[int]] = {
    **{name: [spin] for spin, name in enumerate(SPINS)},
    **{name: [2 * strength, 2 * strength + 1] for strength, name in enumerate(STRENGTHS)},
}


class Tallies(Schema):
    """A dish that is described by tallies of scores instead of physical parameters.

    A tally counts how often a ball scored 0, 1, 2 and so on. For example, `(5, 0, 3)` means five
    scores of 0, none of 1, and three of 2. Tallies do not record how the balls affect each other,
    so each ball's score is sampled independently.
    """

    scores: tuple[Tally, ...]
    """A tally for each spin, in the order of `SPINS`."""

    @pydantic.field_validator("scores", mode="before")
    @classmethod
    def _parse_scores(cls, scores: Any) -> tuple[Tally, ...]:
        """Accept a single tally for all spins, or a list or mapping with a tally for each spin."""
        scores = scores.tolist() if isinstance(scores, np.ndarray) else scores
        if not isinstance(scores, _COLLECTIONS) or len(scores) == 0:
            raise ValueError(
                "give counts of the scores 0, 1, 2 and so on, as one list for all spins or as a "
                "list for each spin"
            )
        first = next(iter(scores.values() if isinstance(scores, Mapping) else scores))
        if not isinstance(first, _COLLECTIONS):
            return (_parse_tally("the tally", scores),) * NUM_SPINS
        if isinstance(scores, Mapping):
            scores = _in_spin_order(scores)
        if len(scores) != NUM_SPINS:
            advice = f"give one tally for all spins, or {NUM_SPINS} in the order {', '.join(SPINS)}"
            raise BadValue(f"there are {len(scores):,} tallies; {advice}")
        return tuple(
            _parse_tally(f"the tally of {n}", t) for n, t in zip(SPINS, scores, strict=True)
        )

    @property
    def highest_score(self) -> int:
        return int(self.outcomes().scores.max())

    def outcomes(self) -> Outcomes:
        """Return the tallies as outcomes of a single ball."""
        counts = np.zeros((NUM_SPINS, MAX_SCORE + 1))
        for spin, tally in enumerate(self.scores):
            counts[spin, : len(tally)] = tally
        observed = np.flatnonzero(counts.any(axis=0))
        return Outcomes(observed[:, None].astype(np.int8), counts[:, observed])


def _in_spin_order(by_name: Mapping[Any, Any]) -> list[Any]:
    """Convert a mapping of tallies into a list in the order of `SPINS`.

    A key is a spin's name (`gentle_cw`) or its action number. A strength (`gentle`) is also a key,
    and stands for both directions.
    """
    tallies: dict[int, Any] = {}
    for key, tally in by_name.items():
        action = _key_as_int(key)
        if key not in _SPINS_BY_KEY and not 1 <= action <= NUM_SPINS:
            raise BadValue(unknown_name_message("spin", key, [*STRENGTHS, *SPINS]), (key,))
        for spin in _SPINS_BY_KEY.get(key, [action - 1]):
            if spin in tallies:
                raise BadValue(f"{SPINS[spin]} has two tallies", (key,))
            tallies[spin] = tally
    if missing := [name for spin, name in enumerate(SPINS) if spin not in tallies]:
        raise BadValue(f"there is no tally for {', '.join(missing)}")
    return [tallies[spin] for spin in range(NUM_SPINS)]


def _parse_tally(name: str, tally: Any) -> Tally:
    """Check a list or mapping of counts, and return it as a tuple indexed by score.

    `name` identifies the tally in error messages.
    """
    tally = tally.tolist() if isinstance(tally, np.ndarray) else tally
    if not isinstance(tally, Mapping | list | tuple):
        raise BadValue(
            f"{name} must be a list or mapping of counts by score; got {short_repr(tally)}"
        )
    if len(tally) > MAX_SCORE + 1:
        raise BadValue(f"{name} has {len(tally):,} counts; scores must be from 0 to {MAX_SCORE}")
    counts: dict[int, int | float] = {}
    for key, count in tally.items() if isinstance(tally, Mapping) else enumerate(tally):
        score = _key_as_int(key)
        if not 0 <= score <= MAX_SCORE:
            raise BadValue(
                f"{name} counts the score {short_repr(key)}; scores must be from 0 to {MAX_SCORE}"
            )
        if score in counts:
            raise BadValue(f"{name} counts the score {score} twice")
        if not _is_count(count):
            problem = f"{name} has the count {short_repr(count)} for the score {score}"
            raise BadValue(f"{problem}; give a count from 0 to {MAX_COUNT:,}")
        counts[score] = int(float(count)) if count % 1 == 0 else float(count)
    if not any(counts.values()):
        raise BadValue(f"{name} is empty or all zeros; give at least one count above 0")
    return tuple(counts.get(score, 0) for score in range(max(counts) + 1))


def _is_count(count: Any) -> bool:
    is_number = isinstance(count, Real) and not isinstance(count, bool)
    return bool(is_number and 0 <= count <= MAX_COUNT)


def _key_as_int(key: object) -> int:
    """Convert a key such as 3 or "3" to an integer. Return -1 for any other kind of key."""
    if isinstance(key, str):
        return int(key) if key.isdecimal() and len(key) < 10 else -1
    return int(key) if isinstance(key, Integral) and not isinstance(key, bool) else -1
