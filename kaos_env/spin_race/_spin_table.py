"""A dish's table: how often its simulation gave each joint outcome. Built, stored and cached.

The balls of a spin depend on each other but are alike, so an outcome is a sorted row of scores.
"""

import contextlib
import functools
import hashlib
import os
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import brief, pack_arrays, read_arrays, write_atomically
from kaos_env._jit import cache_folder, source_hash
from kaos_env._version import __version__

from ._dish import MAX_PLAYERS, NUM_SPINS, Dish
from ._physics import SPIN, dish_record, play_spins

KIND, FORMAT = "dish table", 1
GAME_NAME = "spin_race_v0"
SHIPPED = Path(__file__).with_name("default_dish.safetensors")
SHIPPED_SAMPLES = 60_000
CUSTOM_SAMPLES = 10_000
PLAYER_COUNTS = range(2, MAX_PLAYERS + 1)

_CHUNK = 500


class Outcomes(NamedTuple):
    scores: NDArray[np.int8]
    """[outcome, ball]. Where there are fewer balls than players, each samples its own outcome."""
    counts: NDArray[Any]
    """[spin, outcome]"""

    @property
    def probs(self) -> NDArray[np.float64]:
        return np.asarray(self.counts / self.counts.sum(axis=1, keepdims=True))

    def score_probs(self) -> NDArray[np.float64]:
        """[spin, score]: the probability that one ball gets the score."""
        return np.asarray(self.probs @ self._balls_by_score() / self.scores.shape[1])

    def pair_probs(self) -> NDArray[np.float64]:
        """[spin, score, score]: the joint probabilities of any two balls' scores."""
        balls, single = self.scores.shape[1], self.score_probs()
        if balls == 1:
            return single[:, :, None] * single[:, None, :]
        tally = self._balls_by_score()
        pairs = np.stack([tally.T * probs @ tally for probs in self.probs])
        twice = np.einsum("so,oa->sa", self.probs, tally * (tally - 1))
        np.einsum("saa->sa", pairs)[:] = twice  # no ball pairs with itself
        return np.asarray(pairs / (balls * (balls - 1)))

    def _balls_by_score(self) -> NDArray[np.float64]:
        scores = np.arange(int(self.scores.max()) + 1)
        return np.asarray((self.scores[:, :, None] == scores).sum(axis=1), np.float64)


class SpinTable(NamedTuple):
    dish: Dish
    by_players: Mapping[int, Outcomes]


@functools.lru_cache(maxsize=64)
def outcomes_of(dish: Dish, players: int) -> Outcomes:
    """A dish's outcomes: shipped for the default dish, else simulated once and cached."""
    if dish == Dish():
        return read_table(SHIPPED).by_players[players]
    folder = cache_folder()
    if folder is None:
        return build_table(dish, [players]).by_players[players]
    import filelock  # slow to import, and the default dish does without it

    built_by = source_hash("kaos_env") or __version__
    key = hashlib.sha256(f"{built_by} {dish.model_dump_json()}".encode()).hexdigest()[:16]
    path = folder / f"dish-{key}-{players}.safetensors"
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, NotImplementedError):  # of many workers, one builds
            stack.enter_context(filelock.FileLock(path.with_suffix(".lock")))
        if os.path.exists(path):
            try:
                return _cached(path, dish, players)
            except (OSError, ValueError) as error:
                print(f"kaos-env: {error}; building it anew", file=sys.stderr)
        table = build_table(dish, [players])
        with contextlib.suppress(OSError):  # a full disk only costs the time to build it again
            write_table(path, table)
    return table.by_players[players]


def _cached(path: Path, dish: Dish, players: int) -> Outcomes:
    table = read_table(path)
    if table.dish != dish or players not in table.by_players:
        raise ValueError(f"{path}: this is the table of another dish")
    return table.by_players[players]


def build_table(dish: Dish, player_counts: Iterable[int], threads: int | None = None) -> SpinTable:
    """Simulate each kind of spin for each player count. The result is the same on any `threads`."""
    import loky
    from rich.console import Console
    from rich.progress import track

    samples = dish.samples or (SHIPPED_SAMPLES if dish == Dish() else CUSTOM_SAMPLES)
    record = dish_record(dish)
    scores = {n: np.empty((NUM_SPINS, samples, n), np.int8) for n in player_counts}

    def simulate(job: tuple[int, int, int]) -> None:
        players, kind, start = job
        spin = np.zeros(1, SPIN)
        spin["rng"] = np.random.SeedSequence(job).generate_state(1, np.uint64)
        play_spins(spin, record, kind, scores[players][kind, start : start + _CHUNK])

    starts = range(0, samples, _CHUNK)
    jobs = [(n, kind, start) for start in starts for n in scores for kind in range(NUM_SPINS)]
    with ThreadPoolExecutor(threads or min(loky.cpu_count(), 8)) as pool:
        done = pool.map(simulate, jobs)
        try:
            for _ in track(done, "Simulating the dish", len(jobs), console=Console(stderr=True)):
                pass
        finally:
            pool.shutdown(cancel_futures=True)
    return SpinTable(dish, {players: _counted(rows) for players, rows in scores.items()})


def _counted(scores: NDArray[np.int8]) -> Outcomes:
    places = np.arange(scores.shape[2], dtype=np.int64)
    keys = np.sort(scores).astype(np.int64) @ 256**places
    distinct, which = np.unique(keys, return_inverse=True)
    counts = [np.bincount(row, minlength=len(distinct)) for row in which.reshape(keys.shape)]
    rows = distinct[:, None] >> 8 * places & 0xFF
    return Outcomes(rows.astype(np.int8), np.array(counts, np.int32))


def write_table(path: Path, table: SpinTable) -> None:
    arrays = {
        f"{name}_{players}": array
        for players, outcomes in table.by_players.items()
        for name, array in outcomes._asdict().items()
    }
    metadata = {"game": GAME_NAME, "dish": table.dish.model_dump(mode="json")}
    write_atomically(path, pack_arrays(KIND, FORMAT, arrays, metadata))


def read_table(path: Path) -> SpinTable:
    """A stored table, or a `ValueError` that names the file."""
    arrays, metadata = read_arrays(path, KIND, FORMAT)
    try:
        if metadata.get("game") != GAME_NAME:
            raise ValueError(f"it is for the game {brief(metadata.get('game'))}, not {GAME_NAME}")
        dish = Dish.checked(metadata.get("dish"))
        by_players = {n: _stored(arrays, n, dish) for n in PLAYER_COUNTS if f"scores_{n}" in arrays}
        if not by_players:
            raise ValueError("it holds no outcomes")
    except ValueError as error:
        raise ValueError(f"{path}: bad {KIND}: {error}") from None
    return SpinTable(dish, by_players)


def _stored(arrays: Mapping[str, NDArray[Any]], players: int, dish: Dish) -> Outcomes:
    scores, counts = arrays[f"scores_{players}"], arrays.get(f"counts_{players}", np.empty(0))
    is_valid = (
        (scores.dtype.name, counts.dtype.name) == ("int8", "int32")
        and scores.shape[1:] == (players,)
        and counts.shape == (NUM_SPINS, len(scores))
        and ((scores >= 0) & (scores <= dish.highest_score)).all()
        and (counts >= 0).all()
        and counts.any(axis=1).all()
    )
    if not is_valid:
        raise ValueError(f"its scores or counts for {players} players are damaged")
    return Outcomes(scores, counts)
