"""Scores that were counted on a real toy, in place of a simulated dish."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pydantic

from kaos_env._base import BadValue, Schema, brief, unknown

from ._dish import MAX_SCORE, NUM_SPINS, SPINS, STRENGTHS
from ._spin_table import Outcomes

MAX_COUNT = 10**12
Tally = tuple[int | float, ...]

_COLLECTIONS = Mapping, list, tuple, np.ndarray
_SPINS_BY_KEY: dict[object, list[int]] = {
    **{name: [spin] for spin, name in enumerate(SPINS)},
    **{name: [2 * strength, 2 * strength + 1] for strength, name in enumerate(STRENGTHS)},
}


class Tallies(Schema):
    """How often a ball scored 0, 1, 2 and so on. They say nothing of how balls hinder each other,
    so each ball is sampled independently."""

    scores: tuple[Tally, ...]
    """One for each spin."""

    @pydantic.field_validator("scores", mode="before")
    @classmethod
    def _one_for_each_spin(cls, scores: Any) -> tuple[Tally, ...]:
        scores = scores.tolist() if isinstance(scores, np.ndarray) else scores
        if not isinstance(scores, _COLLECTIONS) or len(scores) == 0:
            raise ValueError("give counts of the scores 0, 1, 2 ..., for all spins or for each")
        first = next(iter(scores.values() if isinstance(scores, Mapping) else scores))
        if not isinstance(first, _COLLECTIONS):
            return (_tally("the tally", scores),) * NUM_SPINS
        if isinstance(scores, Mapping):
            scores = _in_spin_order(scores)
        if len(scores) != NUM_SPINS:
            advice = f"give one for all spins, or {NUM_SPINS} in the order {', '.join(SPINS)}"
            raise BadValue(f"there are {len(scores):,} tallies; {advice}")
        return tuple(_tally(f"the tally of {n}", t) for n, t in zip(SPINS, scores, strict=True))

    @property
    def highest_score(self) -> int:
        return int(self.outcomes().scores.max())

    def outcomes(self) -> Outcomes:
        counts = np.zeros((NUM_SPINS, MAX_SCORE + 1))
        for spin, tally in enumerate(self.scores):
            counts[spin, : len(tally)] = tally
        seen = np.flatnonzero(counts.any(axis=0))
        return Outcomes(seen[:, None].astype(np.int8), counts[:, seen])


def _in_spin_order(by_name: Mapping[Any, Any]) -> list[Any]:
    tallies: dict[int, Any] = {}
    for key, tally in by_name.items():
        action = _as_whole(key)
        if key not in _SPINS_BY_KEY and not 1 <= action <= NUM_SPINS:
            raise BadValue(unknown("spin", key, [*STRENGTHS, *SPINS]), (key,))
        for spin in _SPINS_BY_KEY.get(key, [action - 1]):
            if spin in tallies:
                raise BadValue(f"{SPINS[spin]} has two tallies", (key,))
            tallies[spin] = tally
    if missing := [name for spin, name in enumerate(SPINS) if spin not in tallies]:
        raise BadValue(f"there is no tally for {', '.join(missing)}")
    return [tallies[spin] for spin in range(NUM_SPINS)]


def _tally(name: str, given: Any) -> Tally:
    given = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(given, Mapping | list | tuple):
        raise BadValue(f"{name} is {brief(given)}; give counts of the scores 0, 1, 2 ...")
    if len(given) > MAX_SCORE + 1:
        raise BadValue(f"{name} has {len(given):,} counts; scores go from 0 to {MAX_SCORE}")
    counts: dict[int, int | float] = {}
    for key, count in given.items() if isinstance(given, Mapping) else enumerate(given):
        score = _as_whole(key)
        if not 0 <= score <= MAX_SCORE:
            raise BadValue(f"{name} counts the score {brief(key)}; give 0 to {MAX_SCORE}")
        if score in counts:
            raise BadValue(f"{name} counts the score {score} twice")
        if not _is_count(count):
            fault = f"{name} has {brief(count)} for the score {score}"
            raise BadValue(f"{fault}; give a count from 0 to {MAX_COUNT:,}")
        counts[score] = int(float(count)) if count % 1 == 0 else float(count)
    if not any(counts.values()):
        raise BadValue(f"{name} counts no ball at all; give at least one count above 0")
    return tuple(counts.get(score, 0) for score in range(max(counts) + 1))


def _is_count(count: Any) -> bool:
    is_number = isinstance(count, Real) and not isinstance(count, bool)
    return bool(is_number and 0 <= count <= MAX_COUNT)


def _as_whole(key: object) -> int:
    """A key as an integer, also where JSON has made it a string. -1 if it is none."""
    if isinstance(key, str):
        return int(key) if key.isdecimal() and len(key) < 10 else -1
    return int(key) if isinstance(key, Integral) and not isinstance(key, bool) else -1
