"""Building, storing and caching dish tables.

The holder can choose from eight spins: four strengths in two directions. A dish table records how
often each outcome occurred in many simulations of each spin.

An outcome lists the scores of all the balls, such as (0, 2, 5). The balls collide, so their scores
are not independent and must be counted together. The balls are interchangeable, so each list is
sorted.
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

from kaos_env._base import pack_arrays, read_arrays, short_repr, write_atomically
from kaos_env._jit import cache_folder, source_hash
from kaos_env._version import __version__

from ._dish import MAX_PLAYERS, NUM_SPINS, Dish
from ._physics import SPIN, dish_record, simulate_spins

FILE_KIND, FILE_FORMAT = "dish table", 1
GAME_NAME = "spin_race_v0"
DEFAULT_TABLE_PATH = Path(__file__).with_name("default_dish.safetensors")
DEFAULT_DISH_SAMPLES = 60_000
CUSTOM_DISH_SAMPLES = 10_000
PLAYER_COUNTS = range(2, MAX_PLAYERS + 1)

_SPINS_PER_JOB = 500


class Outcomes(NamedTuple):
    """The distribution of outcomes for each of the eight spins."""

    scores: NDArray[np.int8]
    """The scores in each outcome, `[outcome, ball]`.

    A dish that is given as counts of scores (`Tallies`) describes only a single ball's score. This
    array then has one column, and each player's score is sampled from it independently.
    """
    counts: NDArray[Any]
    """How often each spin gave each outcome, `[spin, outcome]`."""

    @property
    def probs(self) -> NDArray[np.float64]:
        return np.asarray(self.counts / self.counts.sum(axis=1, keepdims=True))

    def score_probs(self) -> NDArray[np.float64]:
        """Return the distribution of one ball's score, `[spin, score]`."""
        return np.asarray(self.probs @ self._score_histograms() / self.scores.shape[1])

    def pair_probs(self) -> NDArray[np.float64]:
        """Return the joint distribution of two different balls' scores, `[spin, score, score]`."""
        num_balls, marginal = self.scores.shape[1], self.score_probs()
        if num_balls == 1:
            return marginal[:, :, None] * marginal[:, None, :]
        histograms = self._score_histograms()
        pairs = np.stack([histograms.T * probs @ histograms for probs in self.probs])
        same_score = np.einsum("so,oa->sa", self.probs, histograms * (histograms - 1))
        np.einsum("saa->sa", pairs)[:] = same_score  # do not count a ball paired with itself
        return np.asarray(pairs / (num_balls * (num_balls - 1)))

    def _score_histograms(self) -> NDArray[np.float64]:
        """Return how many balls have each score, as an array `[outcome, score]`."""
        scores = np.arange(int(self.scores.max()) + 1)
        return np.asarray((self.scores[:, :, None] == scores).sum(axis=1), np.float64)


class DishTable(NamedTuple):
    """A dish, and its simulated outcomes for each player count."""

    dish: Dish
    by_players: Mapping[int, Outcomes]


@functools.lru_cache(maxsize=64)
def dish_outcomes(dish: Dish, players: int) -> Outcomes:
    """Return a dish's outcomes for a player count.

    The default dish uses the built-in table. Any other dish is simulated, and its table is cached
    on disk if there is a cache folder.
    """
    if dish == Dish():
        return read_table(DEFAULT_TABLE_PATH).by_players[players]
    folder = cache_folder()
    if folder is None:
        return build_table(dish, [players]).by_players[players]
    import filelock  # the import is slow, and the default dish does not need it

    code_version = source_hash("kaos_env") or __version__
    key = hashlib.sha256(f"{code_version} {dish.model_dump_json()}".encode()).hexdigest()[:16]
    path = folder / f"dish-{key}-{players}.safetensors"
    with contextlib.ExitStack() as stack:
        # The lock makes sure that only one of several workers builds the table.
        with contextlib.suppress(OSError, NotImplementedError):
            stack.enter_context(filelock.FileLock(path.with_suffix(".lock")))
        if os.path.exists(path):
            try:
                return _read_cached(path, dish, players)
            except (OSError, ValueError) as error:
                print(f"kaos-env: {error}; rebuilding the table", file=sys.stderr)
        table = build_table(dish, [players])
        with contextlib.suppress(OSError):  # if the disk is full, the table is rebuilt next time
            write_table(path, table)
    return table.by_players[players]


def _read_cached(path: Path, dish: Dish, players: int) -> Outcomes:
    table = read_table(path)
    if table.dish != dish or players not in table.by_players:
        raise ValueError(f"{path}: this is the table of a different dish or player count")
    return table.by_players[players]


def build_table(dish: Dish, player_counts: Iterable[int], threads: int | None = None) -> DishTable:
    """Simulate each spin for each player count. The result does not depend on `threads`."""
    import loky
    from rich.console import Console
    from rich.progress import track

    samples = dish.samples or (DEFAULT_DISH_SAMPLES if dish == Dish() else CUSTOM_DISH_SAMPLES)
    record = dish_record(dish)
    scores = {n: np.empty((NUM_SPINS, samples, n), np.int8) for n in player_counts}

    def simulate(job: tuple[int, int, int]) -> None:
        players, spin_index, start = job
        state = np.zeros(1, SPIN)
        state["rng"] = np.random.SeedSequence(job).generate_state(1, np.uint64)
        simulate_spins(
            state, record, spin_index, scores[players][spin_index, start : start + _SPINS_PER_JOB]
        )

    starts = range(0, samples, _SPINS_PER_JOB)
    jobs = [
        (n, spin_index, start)
        for start in starts
        for n in scores
        for spin_index in range(NUM_SPINS)
    ]
    with ThreadPoolExecutor(threads or min(loky.cpu_count(), 8)) as pool:
        results = pool.map(simulate, jobs)
        try:
            for _ in track(results, "Simulating the dish", len(jobs), console=Console(stderr=True)):
                pass
        finally:
            pool.shutdown(cancel_futures=True)
    return DishTable(dish, {players: _count_outcomes(rows) for players, rows in scores.items()})


def _count_outcomes(scores: NDArray[np.int8]) -> Outcomes:
    """Count the distinct outcomes in simulated scores of shape `[spin, sample, ball]`."""
    ball_indices = np.arange(scores.shape[2], dtype=np.int64)
    # Encode each sorted outcome as one integer, with a byte for each ball.
    keys = np.sort(scores).astype(np.int64) @ 256**ball_indices
    distinct, outcome_indices = np.unique(keys, return_inverse=True)
    counts = [
        np.bincount(row, minlength=len(distinct)) for row in outcome_indices.reshape(keys.shape)
    ]
    rows = distinct[:, None] >> 8 * ball_indices & 0xFF
    return Outcomes(rows.astype(np.int8), np.array(counts, np.int32))


def write_table(path: Path, table: DishTable) -> None:
    arrays = {
        f"{name}_{players}": array
        for players, outcomes in table.by_players.items()
        for name, array in outcomes._asdict().items()
    }
    metadata = {"game": GAME_NAME, "dish": table.dish.model_dump(mode="json")}
    write_atomically(path, pack_arrays(FILE_KIND, FILE_FORMAT, arrays, metadata))


def read_table(path: Path) -> DishTable:
    """Read a dish table from a file. If it is invalid, raise a `ValueError` that names the file."""
    arrays, metadata = read_arrays(path, FILE_KIND, FILE_FORMAT)
    try:
        if metadata.get("game") != GAME_NAME:
            raise ValueError(
                f"it is for the game {short_repr(metadata.get('game'))}, not {GAME_NAME}"
            )
        dish = Dish.checked(metadata.get("dish"))
        by_players = {
            n: _checked_outcomes(arrays, n, dish) for n in PLAYER_COUNTS if f"scores_{n}" in arrays
        }
        if not by_players:
            raise ValueError("it contains no outcomes")
    except ValueError as error:
        raise ValueError(f"{path}: bad {FILE_KIND}: {error}") from None
    return DishTable(dish, by_players)


def _checked_outcomes(arrays: Mapping[str, NDArray[Any]], players: int, dish: Dish) -> Outcomes:
    """Return the outcomes for one player count from a file's arrays, after checking them."""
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
