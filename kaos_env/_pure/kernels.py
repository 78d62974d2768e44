"""Kernels that seed games from JAX's keys, and that protect states with a checksum.

The rules index arrays without checks, so they must never run on a record that they did not write.
A state that is handed to the user is therefore *sealed*: its first 8 bytes, which are the record's
field `rng`, are replaced by a checksum of the rest. Each step gets its randomness from a key, so
the state needs no random state of its own.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import NOBODY, Actions, Flags, Records
from kaos_env._jit import Record, absorb, inline, kernel, packed, uniform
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
def seed_new_games(games: Records, keys: Keys, indices: Indices, players: int) -> None:
    """Prepare each blank record `games[i]` for the deal, with the key `keys[indices[i]]`."""
    for i in range(len(games)):
        games[i].players = players
        _seed(games[i], keys[indices[i]], 0)


@kernel
def seal(states: Words, salt: Words, indices: Indices) -> None:
    """Write the checksums of the states at `indices`."""
    for index in indices:
        states[index, 0] = _checksum(states[index, 1:], salt)


@kernel
def seal_after_step(
    games: Records, states: Words, salt: Words, final: Words, restarted: Flags, autoreset: bool
) -> bool:
    """Write every state's checksum. Here and below, `games` is a view of the records in `states`.

    With `autoreset`, each game that is over is marked in `restarted`, and is copied to `final`.
    Returns whether there is such a game.
    """
    any_restarted = False
    for index in range(len(games)):
        _prefetch_later(states, index)
        states[index, 0] = _checksum(states[index, 1:], salt)
        restarted[index] = autoreset and games[index].over
        if restarted[index]:
            packed.copy_all(final[index], states[index])
            any_restarted = True
    return any_restarted


@kernel
def unseal(games: Records, states: Words, salt: Words, keys: Keys, over: Flags) -> int:
    """Check each state's checksum, seed its game from its key, and write its entry of `over`.

    The step count is part of the seed, so that a game stays random even if every step gets the same
    key. Returns the index of the first state whose checksum is wrong, or -1 if there is none.
    """
    for index in range(len(games)):
        _prefetch_later(states, index)
        if states[index, 0] != _checksum(states[index, 1:], salt):
            return index
        game = games[index]
        _seed(game, keys[index], game.step_count + 1)
        over[index] = game.over
    return NOBODY


@inline
def _prefetch_later(states: Words, index: int) -> None:
    packed.prefetch(states, (index + 4) * states.shape[1], states.shape[1])


@kernel
def copy_usual_actions(actions: NDArray[Any], out: Actions, num_actions: int, over: Flags) -> bool:
    """Copy actions to `out`. Return whether they are all in range, and no game is over."""
    usual, flat_actions, flat_out = True, actions.flat, out.flat
    for i in range(out.size):
        flat_out[i] = flat_actions[i]
        usual &= bool(np.uint64(flat_out[i]) < np.uint64(num_actions))
    for is_over in over:
        usual &= not is_over
    return usual


@kernel
def fill_uniforms(games: Records, indices: Indices, out: NDArray[np.float64]) -> None:
    """Fill each row `out[i]` with random numbers from the stream of game `indices[i]`."""
    for i in range(len(out)):
        for j in range(out.shape[1]):
            out[i, j] = uniform(games[indices[i]])
