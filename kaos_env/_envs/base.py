"""Code shared by the PettingZoo and Gymnasium interfaces: input checks, locking and seeding."""

import operator
import os
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import BadValue, check_seeds, short_repr
from kaos_env._core import Flags, Game, InnerBatch, Renderer, game_type, make_game
from kaos_env._jit import locked
from kaos_env._play import Table

Options = Mapping[str, Any] | None
_UNKNOWN_SEED = -1
"""The value of `np_random_seed` after the user assigns to `np_random`, as in Gymnasium."""


class UnexpectedKeyword(BadValue, TypeError):
    """The error for an unknown setting. It is both a `ValueError` and a `TypeError`.

    TorchRL passes extra keyword arguments to an environment's constructor. If a `TypeError` says
    "got an unexpected keyword argument", TorchRL calls the constructor again without them. The
    message must therefore contain that phrase.
    """


def game_from_keywords(name: str, keywords: Mapping[str, Any]) -> Game:
    """Create a `Game` from keyword settings. An unknown setting raises `UnexpectedKeyword`."""
    setting_names = game_type(name).settings_type.model_fields
    try:
        return make_game(name, dict(keywords))
    except BadValue as error:
        if not error.keys or error.keys[0] in setting_names:
            raise
        message = f"{error} (got an unexpected keyword argument {error.keys[0]!r})"
        raise UnexpectedKeyword(message, error.keys) from None


def checked_action(agent: str, action: Any, num_actions: int) -> int:
    """Return an agent's action as an `int`. Raise `ValueError` unless it is an integer in range."""
    try:
        action_index = operator.index(action)
    except TypeError:
        action_index = -1
    if 0 <= action_index < num_actions and action is not True and action is not False:
        return action_index
    problem = "has no action" if action is None else f"played action {short_repr(action)}"
    raise ValueError(f"{agent} {problem}: give an integer from 0 to {num_actions - 1}")


def _fresh_seed() -> Any:
    return np.random.SeedSequence().entropy


class EnvBase:
    """The base class that connects Gymnasium's `np_random` to the games' own random state.

    A seed passed to `reset` seeds both `np_random` and the games. A reset without a seed normally
    continues the games' random streams.

    If the user assigns a generator to `np_random`, the games are reseeded from it at the next step
    or reset. Later resets also take their seed from that generator, until `reset` is given a seed.

    A copy of the environment keeps the random state of the games in progress. If the copy is then
    reset without a seed, it gets a fresh seed, as a new environment does.
    """

    _batch: InnerBatch
    _table: Table | None = None
    """The `Table` that plays the opponents' seats. The PettingZoo environments have none."""
    _np_random: np.random.Generator | None = None
    _np_random_seed: Any = None
    _newly_assigned = False
    """Whether any game still has to be reseeded from a generator assigned to `np_random`."""
    _process: int | None = None
    """The ID of the process that seeded this object, or None in a new or copied environment.

    A fork copies the object without calling `__setstate__`, so only this ID reveals a fork.
    """
    _needs_seed: Flags
    """For each game, True until its first reset after this object was created or copied."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _process=None)

    @property
    def _lock(self) -> threading.RLock:
        return self._batch.lock

    @property
    def np_random(self) -> np.random.Generator:
        """The environment's NumPy generator, which is created from `np_random_seed`.

        The games have their own random streams, so sampling from this generator does not change
        them, whether or not you gave `reset` a seed.

        That changes if you assign another generator to `np_random`. The games are then reseeded
        from your generator at the next step or reset. Later resets also take their seed from it,
        until you give `reset` a seed.
        """
        if self._np_random is None:  # created lazily, to keep copies cheap in a tree search
            seed = self.np_random_seed
            if isinstance(seed, tuple):
                seed = [game_seed for game_seed in seed if game_seed is not None]
            self._np_random = np.random.default_rng(None if seed == _UNKNOWN_SEED else seed)
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator | np.random.RandomState | None):
            raise ValueError(
                f"np_random must be a numpy.random.Generator; got {short_repr(generator)}"
            )
        with self._lock:
            self._init_seeding_if_needed()
            self._np_random, self._np_random_seed = generator, _UNKNOWN_SEED
            self._newly_assigned = True

    @property
    def np_random_seed(self) -> Any:
        """The latest seed, whether given or generated. It is -1 after you assign to `np_random`.

        To reproduce the games that were played since this seed was set, pass the seed to `reset`.
        The value -1 cannot be used in this way.
        """
        if self._np_random_seed is None:
            self._init_seeding_if_needed()
            self._np_random_seed = _fresh_seed()
        return self._np_random_seed

    def _reset(self, seed: Any, **options: Any) -> None:
        """Reset the games with `seed`. The `EnvBase` docstring explains what None does."""
        seed = effective_seed = check_seeds(seed, self._batch.num_games)
        self._init_seeding_if_needed()
        where = options.get("where", True)
        unseeded = self._needs_seed & where
        if seed is None and self._np_random_seed == _UNKNOWN_SEED:
            effective_seed = self._sample_seed()
        elif seed is None and unseeded.all():
            effective_seed = self.np_random_seed
        elif not isinstance(seed, int) and unseeded.any():
            pairs = zip(seed or [None] * len(unseeded), unseeded, strict=True)
            effective_seed = tuple(
                _fresh_seed() if s is None and needed else s for s, needed in pairs
            )
        (self._table or self._batch).reset(effective_seed, **options)
        self._needs_seed &= ~unseeded
        if self._newly_assigned:  # games that were not reset must still be reseeded
            self._newly_assigned = seed is None and not np.all(where)
        if seed is not None:
            self._np_random, self._np_random_seed = None, seed

    def _before_step(self) -> None:
        """If a generator was newly assigned to `np_random`, reseed the games from it."""
        if self._newly_assigned:
            self._newly_assigned = False
            (self._table or self._batch).reseed(self._sample_seed())

    def _sample_seed(self) -> int:
        return int.from_bytes(self.np_random.bytes(8))

    def _init_seeding_if_needed(self) -> None:
        """Initialise the seeding attributes on first use in a new, copied or forked environment.

        A copy or fork thereby discards the seed and generator that it shares with the original.
        """
        if self._process != os.getpid():
            self._process, self._newly_assigned = os.getpid(), False
            self._np_random = self._np_random_seed = None
            self._needs_seed = np.ones(self._batch.num_games, np.bool_)


class SingleGameEnv(EnvBase):
    """The base class of the environments with one game. They run on a batch of size 1.

    A game that has ended keeps its final state until `reset` is called.
    """

    def __init__(self, game: str, settings: Mapping[str, Any]) -> None:
        self._batch = InnerBatch(game_from_keywords(game, settings), 1, autoreset=False)
        self._renderer = Renderer(self._batch.get_game().settings)

    @property
    def render_mode(self) -> str | None:
        """The render mode, which you can set to `"ansi"`, `"rgb_array"`, `"human"` or None."""
        return self._renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        game = self._batch.get_game().with_settings({"render_mode": mode})
        self._renderer.mode = game.settings.render_mode

    @property
    def max_cycles(self) -> int:
        """The number of game steps after which a game is truncated.

        Assign an integer to change this limit.
        """
        return self._batch.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self._batch.max_cycles = steps

    def state(self) -> NDArray[np.float32]:
        """Return the global state, including hidden cards, for a centralised critic.

        Returns:
            A float32 vector with values from 0 to 1. It lists the players in seat order. Its length
            depends on the game and the number of players.
        """
        return self._batch.state().ravel()

    def snapshot(self) -> dict[str, Any]:
        """Return the current position.

        Returns:
            A JSON-serialisable dict, which you can pass to `reset` as the option `position`. It
            contains no random state.
        """
        return self._batch.snapshot(0)

    @locked
    def render(self, mode: object = None) -> Any:
        """Render the game according to `render_mode`.

        Args:
            mode: Ignored. It is accepted because RLlib passes it.

        Returns:
            A string in `ansi` mode, or a uint8 image `[height, width, 3]` in `rgb_array` mode. The
            other modes return None.
        """
        return self._batch.render_with(self._renderer)

    @locked
    def close(self) -> None:
        """Close the render window, if one is open."""
        self._renderer.close()
