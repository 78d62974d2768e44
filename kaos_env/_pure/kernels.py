"""Kernels that seed games from JAX's keys, and that protect states with a checksum.

The rules index arrays without checks, so they must never run on a record that they did not write.
A state that is handed to the user is therefore *sealed*: its first 8 bytes, which are the record's
field `rng`, are replaced by a checksum of the rest. Each step gets its randomness from a key, so
the state needs no random state of its own.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import NOBODY, Flags, Records
from kaos_env._jit import Record, absorb, inline, kernel, uniform
from kaos_env._play import Indices

Words = NDArray[np.uint64]
Keys = NDArray[np.uint32]
"""The data of one JAX key for each game, `[games, words]`."""

_HALF, _LOW_HALF = np.uint64(32), np.uint64(2**32 - 1)


@inline
def _checksum(words: Words, salt: Words) -> np.uint64:
    """Return the NH hash (Black et al., 1999) of the words, with `salt` as its key."""
    total = np.uint64(0)
    for i in range(len(words)):
        salted = words[i] + salt[i]
        total += (salted & _LOW_HALF) * (salted >> _HALF)
    return total


@inline
def _seed(game: Record, key: Keys, stream: int) -> None:
    game.rng = 0
    absorb(game, stream)
    for word in key:
        absorb(game, word)


@kernel
def seed_new_games(games: Records, keys: Keys, players: int) -> None:
    """Prepare blank records for the deal."""
    for index in range(len(games)):
        games[index].players = players
        _seed(games[index], keys[index], 0)


@kernel
def seal(games: Records, words: Words, salt: Words, over: Flags) -> bool:
    """Write each state's checksum, and its entry of `over`. Return whether any game is over.

    Here and below, `words` are the states, and `games` is a view of the records in them.
    """
    any_over = False
    for index in range(len(games)):
        words[index, 0] = _checksum(words[index, 1:], salt)
        over[index] = games[index].over
        any_over |= over[index]
    return any_over


@kernel
def unseal(games: Records, words: Words, salt: Words, keys: Keys, over: Flags) -> int:
    """Check each state's checksum, seed its game from its key, and write its entry of `over`.

    The step count is part of the seed, so that a game stays random even if every step gets the same
    key. Returns the index of the first state whose checksum is wrong, or -1 if there is none.
    """
    for index in range(len(games)):
        if words[index, 0] != _checksum(words[index, 1:], salt):
            return index
        game = games[index]
        _seed(game, keys[index], game.step_count + 1)
        over[index] = game.over
    return NOBODY


@kernel
def fill_uniforms(games: Records, indices: Indices, out: NDArray[np.float64]) -> None:
    """Fill each row `out[i]` with random numbers from the stream of game `indices[i]`."""
    for i in range(len(out)):
        for j in range(out.shape[1]):
            out[i, j] = uniform(games[indices[i]])
