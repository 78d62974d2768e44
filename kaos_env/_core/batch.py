"""The `Batch` class: many games stepped together. Every other interface runs on a batch.

A batch stores each game in progress as one *record* of a NumPy structured array. Its `Game` object
describes the rules and settings that all those games share.
"""

import copy
import math
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from kaos_env._base import Seed, View, check_seeds, checks, short_repr
from kaos_env._jit import MAX_THREADS, locked, rng_states, run_in_threads, take_rows
from kaos_env.stored import picklable

from . import position
from .engine import FLAG, NOBODY, BatchArrays, Flags, Records, first_out_of_range
from .game import MAX_CYCLES, Game, is_rule
from .registry import make_game
from .render import Renderer

Positions = Sequence[Mapping[str, Any] | None] | None
MAX_BYTES = 16 * 2**30
_RESULT_ARRAYS = "reward", "terminated", "truncated", "winner"
_OBSERVATION_ARRAYS = "observation", "action_mask", "deciding", "final_observation"
_PER_SEAT_ARRAYS = "observation", "action_mask", "deciding", "reward"
_TRANSIENT_ATTRS = "_arrays", "events", "_lock"
"""The attributes that copies and pickles leave out. `_create_transient_attrs` rebuilds them."""
# The attributes that `Batch` itself sets. Any other attribute, such as one that a user sets, is
# pickled under the key "added".
_BASE_ATTRS = {
    *_RESULT_ARRAYS,
    *_OBSERVATION_ARRAYS,
    *_TRANSIENT_ATTRS,
    "num_games",
    "num_players",
    "threads",
    "_game",
    "_games",
}
_BASE_ATTRS |= {"_all", "_options", "_raises", "_renderer", "_started"}
_live_batches: "weakref.WeakSet[Batch]" = weakref.WeakSet()
"""All the batches in this process, so that `_after_fork` can repair their locks."""


def make_batch(
    game: str, num_games: int = 1, *, threads: int = 1, autoreset: bool = True, **settings: Any
) -> "Batch":
    """Create a batch of games that are stepped together.

    A batch is the fastest interface to the games. You choose the actions of every seat in every
    game, and read the results from NumPy arrays. Call `Batch.reset` before the first `Batch.step`.
    For example::

        batch = kaos_env.make_batch("super_kaos", num_games=256, num_players=6)
        batch.reset(seed=0)
        batch.step(batch.action_mask.argmax(axis=2))  # the first legal action of each seat
        print(batch.reward.shape)  # (256, 6)

    Args:
        game: The name of the game: `"kaos"`, `"super_kaos"` or `"spin_race"`. A versioned name
            such as `"super_kaos_v1"` is also accepted. A bare name means version 0.
        num_games: The number of games in the batch. A batch may use at most 16 GiB of memory.
        threads: The number of threads that run each step, from 1 to 256. It affects only the speed,
            never the results.
        autoreset: If True, a game that ends is replaced by a new game within the same step. If
            False, it stays in its final state until you reset it.
        **settings: The game's settings, such as `num_players`, `max_cycles` or `render_mode`.

    Returns:
        A `Batch` that has not been reset yet.

    Raises:
        ValueError: If the game is unknown, an argument or setting is invalid, or the batch does not
            fit in memory.
    """
    return Batch(make_game(game, settings), num_games, threads=threads, autoreset=autoreset)


def reset_options(options: object, *keys: str) -> list[Any]:
    """Return the value of each key in the `options` of a `reset` call, or None if it is absent.

    Other keys in `options` are ignored.
    """
    if options is None:
        return [None] * len(keys)
    if not isinstance(options, Mapping):
        raise ValueError(f"options is {short_repr(options)}; give a dict or None")
    return [options.get(key) for key in keys]


def validate_positions(positions: object, count: int) -> Sequence[Any]:
    """Return `positions` if it is a list or tuple of length `count`, or raise `ValueError`."""
    if not isinstance(positions, list | tuple) or len(positions) != count:
        advice = f"give a list with a position or None for each of the {count} games that are reset"
        raise ValueError(f"positions is {short_repr(positions)}; {advice}")
    return positions


def bytes_per_game(game: Game) -> int:
    """Return the memory that one game takes in a batch: its record and its per-seat outputs."""
    # Each seat has two float32 observations (8 bytes per feature), an int8 mask, and 9 bytes for
    # its float64 reward and its `deciding` flag.
    return game.record.itemsize + game.num_players * (8 * game.layout.size + game.num_actions + 9)


@picklable
class Batch:
    """A batch of games that have the same settings and are stepped together.

    Create a batch with `make_batch`, and call `reset` before the first `step`. Both methods return
    None and write their results into the arrays listed below. Each call overwrites those arrays in
    place, so copy any values that you want to keep.

    The course of a game depends only on the seed, the game's index and its actions. It does not
    depend on the number of threads or on the other games in the batch.

    Method calls from several threads are safe, and run one after another. Reading the arrays takes
    no lock, so another thread's `step` may be overwriting them. A batch can be copied and pickled,
    and the copy continues exactly as the original would.

    Attributes:
        num_games: The number of games in the batch.
        num_players: The number of seats in each game.
        threads: The number of threads that run each step. It is at most `num_games`.
        observation: Each seat's observation, as a float32 array of shape
            `(num_games, num_players, observation_size)`. After an autoreset, it is the first
            observation of the new game.
        action_mask: Each seat's legal actions, as an int8 array of shape
            `(num_games, num_players, num_actions)`. A legal action is 1 and an illegal action is 0.
        deciding: Whether each seat has a decision to make, as a bool array of shape
            `(num_games, num_players)`. Where it is False, the seat can only wait (action 0) or the
            game is over.
        reward: Each seat's reward for the last step, as a float64 array of shape
            `(num_games, num_players)`. The winner gets 1 and every other seat gets
            `-1 / (num_players - 1)`. Any shaping rewards from the settings are added.
        terminated: Whether a player won the game in the last step, as a bool array of shape
            `(num_games,)`.
        truncated: Whether the game reached `max_cycles` without a winner in the last step, as a
            bool array of shape `(num_games,)`.
        winner: The seat that won in the last step, or -1, as an int64 array of shape
            `(num_games,)`.
        final_observation: The last observations of the games that ended in the last step, with the
            same shape and dtype as `observation`. It is valid only where `terminated` or
            `truncated` is True.
        events: What happened in the last step, as a dict of arrays of shape
            `(num_games, num_players)`. `events["action"]` is the action that was played, or -1 if
            the game was not stepped. `events["illegal"]` is whether the given action was illegal
            and was replaced. The other keys depend on the game, such as `"swapped"` in Kaos and
            `"score"` in the race. The manual's page for each game lists them under "Events".
    """

    _why_not_started = "no game has started"

    def __init__(
        self, game: Game, num_games: int, *, threads: int = 1, autoreset: bool = True
    ) -> None:
        """Allocate the batch. Users call `make_batch` instead.

        Args:
            game: The object that describes the game and its validated settings.
            num_games: The number of games in the batch.
            threads: The number of threads that run each step.
            autoreset: Whether a game that ends is replaced by a new game within the same step.
        """
        max_games = MAX_BYTES // bytes_per_game(game)
        try:
            self.num_games = checks.whole_number("num_games", num_games, 1, max_games)
        except ValueError as error:
            raise ValueError(f"{error} (a batch takes at most {MAX_BYTES >> 30} GiB)") from None
        if not isinstance(autoreset, bool | np.bool_):
            raise ValueError(f"autoreset is {short_repr(autoreset)}; give True or False")
        self.num_players = game.num_players
        self.threads = min(checks.whole_number("threads", threads, 1, MAX_THREADS), self.num_games)
        self._game = game
        self._started = False
        self._renderer: Renderer | None = None
        # Whether an illegal action raises an error.
        self._raises = game.settings.illegal_actions == "raise"
        self._options = game.engine_options(autoreset)
        try:
            self._allocate()
        except MemoryError:
            gib = self.num_games * bytes_per_game(game) / 2**30
            message = f"num_games is {num_games}, which needs {gib:.1f} GiB; not enough free memory"
            raise ValueError(message) from None

    def _allocate(self) -> None:
        per_seat, size = (self.num_games, self.num_players), self._game.layout.size
        self.observation = aligned_floats((*per_seat, size))
        self.action_mask = np.zeros((*per_seat, self._game.num_actions), np.int8)
        self.deciding = np.zeros(per_seat, np.bool_)
        self.final_observation = np.zeros((*per_seat, size), np.float32)
        self.reward = np.zeros(per_seat, np.float64)
        self.terminated = np.zeros(self.num_games, np.bool_)
        self.truncated = np.zeros(self.num_games, np.bool_)
        self.winner = np.full(self.num_games, NOBODY, np.int64)
        self._all = np.ones(self.num_games, np.bool_)  # the mask that selects all games
        self._games: Records = np.zeros(self.num_games, self._game.record)
        self._games["players"] = self.num_players
        self._create_transient_attrs()

    def _create_transient_attrs(self) -> None:
        """Create the lock, the tuple of arrays for the kernels, and the array views in `events`."""
        self._lock = threading.RLock()
        _live_batches.add(self)
        outputs = self.observation, self.action_mask, self.deciding, self.final_observation
        results = self.reward, self.terminated, self.truncated, self.winner
        self._arrays: BatchArrays = self._games, self._game.rules, self._options, outputs, results
        self.events = event_views(self._games, self.num_players)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    @locked
    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = memo[id(self)] = object.__new__(type(self))
        vars(other).update(copy.deepcopy(_without_transient(vars(self)), memo))
        other._create_transient_attrs()
        return other

    @locked
    def __getstate__(self) -> dict[str, Any]:
        return {
            "game": self._game,
            "num_games": self.num_games,
            "options": {"threads": self.threads, "autoreset": self._options["autoreset"].item()},
            "max_cycles": self.max_cycles,
            "state_dict": self.state_dict() if self._started else None,
            # The record fields that are needed only to draw the games.
            "drawn": {name: self._games[name].copy() for name in self._game.render_only_fields},
            "renderer": self._renderer,
            "added": {name: value for name, value in vars(self).items() if name not in _BASE_ATTRS},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_games" in state:
            self._set_format_1_state(state)
            return
        Batch.__init__(self, state["game"], state["num_games"], **state["options"])
        vars(self).update(state["added"], _renderer=state["renderer"])
        self.max_cycles = state["max_cycles"]
        if state["state_dict"] is not None:
            self.load_state_dict(state["state_dict"])
        for name, values in state["drawn"].items():
            self._games[name] = values

    def _set_format_1_state(self, state: dict[str, Any]) -> None:
        """Load a pickle from version 0.1, which stores `vars(batch)` and an older record dtype."""
        Batch.__init__(self, state["_game"], state["num_games"])
        for name, value in _without_transient(state).items():
            if name == "_games":
                for field in value.dtype.names:
                    self._games[field] = value[field]
            elif name in _BASE_ATTRS and isinstance(value, np.ndarray):
                getattr(self, name)[:] = value
            else:
                setattr(self, name, value)

    @property
    def game(self) -> str:
        """The versioned name of the game, such as `"super_kaos_v0"`."""
        return self._game.name

    @property
    def settings(self) -> dict[str, Any]:
        """All the game's settings, including defaults, as a new JSON-serialisable dict.

        `make_batch(batch.game, **batch.settings)` creates a batch with the same settings.
        """
        return {**self._game.dump_settings(), "max_cycles": self.max_cycles}

    @property
    def state_space(self) -> spaces.Box:
        """The `Box` space of one game's global state, which is one row of `state()`."""
        size = sum(math.prod(part.shape) for part in self._game.parts.values())
        return spaces.Box(0.0, 1.0, (size,), np.float32)

    @property
    def max_cycles(self) -> int:
        """The number of steps after which a game without a winner is truncated.

        You can assign an integer from 1 to `10**15`. The new limit also applies to running games.
        """
        return int(self._options["max_cycles"][0])

    @max_cycles.setter
    @locked
    def max_cycles(self, steps: int) -> None:
        self._options["max_cycles"] = checks.whole_number("max_cycles", steps, 1, MAX_CYCLES)

    @locked
    def reset(
        self,
        seed: Seed = None,
        *,
        where: ArrayLike | None = None,
        positions: Positions = None,
        observations: ArrayLike | None = None,
    ) -> None:
        """Start new games, optionally from given positions or observations.

        For the games that are reset, this writes `observation`, `action_mask` and `deciding`, and
        clears `reward`, `terminated`, `truncated`, `winner` and `events`. If an error is raised,
        the batch is unchanged.

        Args:
            seed: A non-negative integer, a list or None.

                - An integer seeds all the games that are reset, and gives each game a different
                  random stream.
                - A list has an integer or None for every game in the batch. If entry i is the
                  integer s, game i starts as a single environment does after `reset(seed=s)`.
                - None, alone or in a list, continues a game's random stream. At the first reset,
                  it gives the game an unpredictable seed.

            where: The games to reset, as a bool array of shape `(num_games,)`. The default, None,
                resets all games. The first reset must include all games.
            positions: A list with a position or None for each game that is reset, in index order.
                A position is a dict like the one that `snapshot` returns. Keys that it leaves out
                take their values from a newly dealt game. None starts a normal new game.
            observations: One seat's observation for each game, as a float32 array of shape
                `(n, observation_size)`. Give one row for each game that is reset. Alternatively,
                give `num_games` rows, and the rows of the other games are ignored. Each game starts
                in a position in which seat 0 has exactly that observation. What the observation
                hides is sampled at random. The batch must have the settings of the game that was
                observed.

        Raises:
            ValueError: If an argument is invalid, a position or observation is impossible or
                already won, or both `positions` and `observations` are given.
            RuntimeError: If the first reset does not include all games.
        """
        if positions is not None and observations is not None:
            raise ValueError("give positions or observations, not both")
        selected = self._select_for_reset(where)
        games = _take_records(self._games, np.flatnonzero(selected))
        self._seed_games(games, selected, seed, first_reset=not self._started)
        if observations is None:
            self._game.kernels.deal(games, self._game.rules)
        else:
            position.sample_from_observations(self._game, games, observations, selected)
        if positions is not None:
            self._apply_positions(games, positions, np.flatnonzero(selected))
        self._install_games(games, selected)

    def copy_from(
        self,
        source: "Batch",
        indices: ArrayLike | None = None,
        *,
        where: ArrayLike | None = None,
        seed: Seed = None,
    ) -> None:
        """Replace games in this batch with copies of games from `source`.

        A copy includes the original's step count and hidden information. The results of its last
        step are cleared, as in `reset`. If an error is raised, the batch is unchanged.

        Args:
            source: A batch with the same game and rules, which may be this batch. Its size, reward
                settings and step limit may differ.
            indices: The indices of the games in `source` to copy.

                - None, the default, copies source game i to game i.
                - An integer copies one source game over all the games that are replaced.
                - A sequence has one index for each game that is replaced. You can also give one
                  index for every game in this batch. The entries for which `where` is False are
                  then ignored.

            where: The games to replace, as a bool array of shape `(num_games,)`. The default, None,
                replaces all games.
            seed: With None, each copy keeps the original's random state, so the same actions lead
                to the same game. An integer or a list, as in `reset`, gives the copies new random
                streams.

        Raises:
            ValueError: If the source has another game or other rules, or an argument is invalid.
            RuntimeError: If the source has never been reset, or if this batch has never been reset
                and `where` leaves out some games.
        """
        if not isinstance(source, Batch):
            raise ValueError(f"source is {short_repr(source)}; give a batch")
        selected = self._select_for_reset(where)
        targets = np.flatnonzero(selected)
        originals = targets if indices is None else _indices_for_selected(indices, selected)
        if len(invalid := originals[(originals < 0) | (originals >= source.num_games)]):
            advice = f"the source's games go from 0 to {source.num_games - 1}"
            raise ValueError(f"there is no game {invalid[0]} to copy; {advice}")
        games = Batch._copy_records(source, self._game, originals)
        # Take this lock only after the source's lock is released. Otherwise two batches that copy
        # from each other could deadlock.
        with self._lock:
            self._seed_games(games, selected, seed, first_reset=False)
            self._install_games(games, selected)

    @locked
    def _copy_records(self, target: Game, indices: NDArray[Any]) -> Records:
        """Return copies of the records at `indices`. Raise an error if `target` has other rules."""
        if self.game != target.name:
            raise ValueError(f"the source plays {self.game}, but this batch plays {target.name}")
        for (key, value), (_, target_value) in zip(
            self._game.settings, target.settings, strict=True
        ):
            if value != target_value and is_rule(key):
                raise ValueError(
                    f"{key} is {short_repr(value)} in the source, and {short_repr(target_value)} "
                    "in this batch; both batches must have the same rules"
                )
        self._require_reset()
        return _take_records(self._games, indices.astype(np.intp))

    def _select_for_reset(self, where: ArrayLike | None) -> Flags:
        """Return the mask of the games to reset. The first reset must select all of them."""
        selected = self._game_mask("where", where)
        if not (self._started or selected.all()):
            raise RuntimeError("reset all games once before resetting some of them")
        return selected

    def _seed_games(self, games: Records, selected: Flags, seed: Seed, first_reset: bool) -> None:
        """Set the RNG states in `games`, which contains the records of the selected games.

        A game without a seed keeps its RNG state, except at the first reset, when it is seeded from
        the operating system's entropy.
        """
        seed = check_seeds(seed, self.num_games)
        if isinstance(seed, tuple):
            for i, index in enumerate(np.flatnonzero(selected)):
                if seed[index] is not None or first_reset:
                    games["rng"][i] = rng_states(seed[index], 1)[0]
        elif seed is not None or first_reset:
            games["rng"] = rng_states(seed, self.num_games)[selected]

    def _install_games(self, games: Records, selected: Flags) -> None:
        """Write `games` into the selected games' records, and update their outputs."""
        as_bytes(self._games)[selected] = as_bytes(games)
        self._started = True
        self._game.kernels.observe(self._arrays, selected)

    def _apply_positions(
        self, games: Records, positions: object, indices: NDArray[np.intp]
    ) -> None:
        """Write positions over newly dealt games. `indices` are used in error messages only."""
        for i, start_position in enumerate(validate_positions(positions, len(games))):
            if start_position is not None:
                try:
                    position.apply_position(self._game, games[i : i + 1], start_position)
                except ValueError as error:
                    game_label = f" for game {indices[i]}" if self.num_games > 1 else ""
                    raise ValueError(f"bad position{game_label}: {error}") from None
        self._game.kernels.update_derived(games, self._game.rules)

    def step(self, actions: ArrayLike, active: ArrayLike | None = None) -> None:
        """Play one action for every seat in every active game.

        The results are written into the batch's arrays, such as `observation`, `reward` and
        `terminated`. A game that is inactive or already over is not stepped: its state stays the
        same, its rewards are 0, and `terminated` and `truncated` are False. If an error is raised,
        the batch is unchanged.

        By default an illegal action is replaced by the lowest-numbered legal action, and is marked
        in `events["illegal"]`. With the setting `illegal_actions="raise"` it is an error. In Kaos
        and Super Kaos, several offers can give away the same cards, and the mask allows only one of
        them. During trading, the others are played as that offer, and do not count as illegal.

        Args:
            actions: An integer array of shape `(num_games, num_players)`. A seat that has no
                decision to make plays 0. The actions of games that are not stepped are ignored.
            active: The games to step, as a bool array of shape `(num_games,)`. The default, None,
                steps all games.

        Raises:
            ValueError: If an argument has the wrong shape or dtype, an action is out of range, or
                an action is illegal and `illegal_actions` is `"raise"`.
            RuntimeError: If the batch has not been reset.
        """
        with self._lock:  # faster than the `locked` decorator
            self._require_reset()
            selected = self._game_mask("active", active)
            self._step_unchecked(self._check_actions(actions, selected), selected)

    def _check_actions(self, actions: ArrayLike, active: Flags | None = None) -> NDArray[np.int64]:
        """Validate actions, and return them as an int64 array for the kernels.

        Raise `ValueError` if an action is out of range, or is illegal and `illegal_actions` is
        `"raise"`.
        """
        active = self._all if active is None else active
        raw = checks.integer_array("actions", actions, self.reward.shape)
        checked = np.require(raw, np.int64, ("C", "A", "W"))
        bad = first_out_of_range(checked, active, self._games["over"], self._game.num_actions)
        if bad >= 0:
            raise self._action_error(raw, bad, f"actions go from 0 to {self._game.num_actions - 1}")
        bad = (
            self._game.kernels.first_illegal_action(self._games, checked, active)
            if self._raises
            else -1
        )
        if bad >= 0:
            legal = np.flatnonzero(self.action_mask[divmod(bad, self.num_players)])
            raise self._action_error(
                raw, bad, f"it is illegal now; the mask allows {short_repr(legal)}"
            )
        return checked

    def _step_unchecked(self, actions: NDArray[np.int64], active: Flags | None = None) -> None:
        """Step the games with actions that are already validated. The caller must hold the lock."""
        arguments = self._arrays, actions, self._all if active is None else active
        run_in_threads(self._game.kernels.step, arguments, self.num_games, 1, self.threads)

    def _action_error(self, actions: NDArray[Any], flat_index: int, cause: str) -> ValueError:
        index, seat = divmod(flat_index, self.num_players)
        in_game = f" in game {index}" if self.num_games > 1 else ""
        return ValueError(f"player_{seat}{in_game} played action {actions[index, seat]}: {cause}")

    def _game_mask(self, name: str, flags: ArrayLike | None) -> Flags:
        """Validate a boolean mask over the games. None selects all games."""
        if flags is None:
            return self._all
        selected = checks.boolean_array(name, flags, self._all.shape)
        return selected.copy()  # `flags` may be an array that we overwrite, such as `terminated`

    def _require_reset(self) -> None:
        if not self._started:
            raise RuntimeError(f"{self._why_not_started}: call reset() first")

    def _record_at(self, index: int) -> Records:
        """Validate the index, and return the one-element slice that contains that game's record."""
        self._require_reset()
        index = checks.whole_number("the game's index", index, 0, self.num_games - 1)
        return self._games[index : index + 1]

    @locked
    def snapshot(self, index: int = 0) -> dict[str, Any]:
        """Return the position of one game as a JSON-serialisable dict.

        Pass the position to `reset` to start a game from it. A position includes hidden information
        such as all hands, but not the random state or the step count.

        Args:
            index: The index of the game in the batch.

        Returns:
            A dict whose keys depend on the game. The key `"winner"` is the winning seat, or None
            if nobody has won.

        Raises:
            ValueError: If `index` is out of range.
            RuntimeError: If the batch has not been reset.
        """
        return position.snapshot(self._game, self._record_at(index))

    @locked
    def render(self, index: int = 0) -> Any:
        """Render one game, in the mode given by the `render_mode` setting.

        A batch never renders by itself, even in `"human"` mode. Call this after each step that you
        want to see.

        Args:
            index: The index of the game in the batch.

        Returns:
            A string in `"ansi"` mode, or a uint8 array of shape `(height, width, 3)` in
            `"rgb_array"` mode. In `"human"` mode the game is shown in a window, and the result is
            None. If `render_mode` is None, the method warns and returns None.

        Raises:
            ValueError: If `index` is out of range.
            RuntimeError: If the batch has not been reset.
        """
        self._record_at(index)
        if self._renderer is None:
            self._renderer = Renderer(self._game.settings)
        self._renderer.select_game(index)
        return self._renderer.render(self._game, self._games, self.observation)

    @locked
    def close(self) -> None:
        """Close the window that `render` opened, if there is one. The batch remains usable."""
        if self._renderer is not None:
            self._renderer.close()

    @locked
    def state(self) -> NDArray[np.float32]:
        """Return the global state of every game, for use by a centralised critic.

        The state is the whole position, including hidden cards. Per-seat values are in absolute
        seat order, not relative to any one player.

        Returns:
            A new float32 array of shape `(num_games, state_size)`, with values in [0, 1].
            `state_size` is `state_space.shape[0]`, and depends on the number of players.

        Raises:
            RuntimeError: If the batch has not been reset.
        """
        self._require_reset()
        return position.global_state(self._game, self._games)

    @locked
    def state_dict(self) -> dict[str, NDArray[Any]]:
        """Return a checkpoint of all games, which `load_state_dict` can restore.

        The checkpoint contains each game's position, step count and random state, and the results
        and events of the last step. It does not contain the settings.

        Returns:
            A dict that maps names to new NumPy arrays.

        Raises:
            RuntimeError: If the batch has not been reset.
        """
        self._require_reset()
        arrays = {
            "format": np.array([position.STATE_FORMAT]),
            "game": np.frombuffer(self.game.encode(), np.uint8),
            "rng": self._games["rng"],
            "final_observation": self.final_observation,
            **{f"last_{name}": getattr(self, name) for name in _RESULT_ARRAYS},
            **{f"event_{name}": values for name, values in self.events.items()},
        }
        for key, part in position.stored_parts(self._game).items():
            values = position.part_values(self._games, key, part)
            arrays[key] = values.astype(np.int8) if values.dtype == np.bool_ else values
        return {key: values.copy() for key, values in arrays.items()}

    @locked
    def load_state_dict(self, arrays: Mapping[str, ArrayLike]) -> None:
        """Restore all games from a checkpoint, so that they continue exactly as they would have.

        The batch does not need to be reset first. If an error is raised, the batch is unchanged.

        Args:
            arrays: The result of `state_dict()` on a batch with the same game, settings and number
                of games.

        Raises:
            ValueError: If the checkpoint is for another game, has the wrong format, keys, shapes or
                dtypes, or contains an impossible position.
        """
        scratch = Batch(self._game, self.num_games)
        scratch.reset(0)
        try:
            loaded = position.check_state_dict(scratch.state_dict(), arrays, self.game)
            for key, part in position.stored_parts(self._game).items():
                position.write_part(scratch._games, key, part, loaded[key])
            if ((loaded["winner"] != NOBODY) & (loaded["over"] == 0)).any():
                raise ValueError("a game has a winner but is not over")
            self._game.check(scratch._games)
        except ValueError as error:
            raise ValueError(f"bad state_dict: {error}") from None
        scratch._games["rng"] = loaded["rng"]
        self._game.kernels.update_derived(scratch._games, self._game.rules)
        self._games[:] = scratch._games
        self._started = True
        self._game.kernels.observe(self._arrays, self._all)
        self.final_observation[:] = loaded["final_observation"]
        for name in _RESULT_ARRAYS:
            getattr(self, name)[:] = loaded[f"last_{name}"]
        for name, values in self.events.items():
            values[:] = loaded[f"event_{name}"]


@picklable
class InnerBatch(Batch):
    """A batch with the extra methods that the environments and `Table` need. It is not public."""

    @property
    def lock(self) -> threading.RLock:
        return self._lock

    @property
    def records(self) -> Records:
        """The batch's game records, not a copy. Call `observe` after writing to them."""
        return self._games

    @property
    def started(self) -> bool:
        return self._started

    def get_game(self) -> Game:
        return self._game

    require_reset = Batch._require_reset
    check = Batch._check_actions
    """Validate actions. `check` followed by `play` does the work of `step`, without locking."""
    play = Batch._step_unchecked

    @staticmethod
    def join(batches: Sequence["InnerBatch"]) -> dict[str, NDArray[Any]]:
        """Concatenate the batches' records and outputs, and return the joined arrays by name.

        Each batch's own arrays become views of the joined arrays, so a step updates both. In a
        joined per-seat array such as `reward`, the game and seat axes are flattened into one.
        `winner` and `final_observation` are not joined. With only one batch, nothing is copied.
        """
        joined = {}
        for name in "_games", "terminated", "truncated", *_PER_SEAT_ARRAYS:
            arrays = [getattr(batch, name) for batch in batches]
            parts = [a.reshape(-1, *a.shape[2:]) if name in _PER_SEAT_ARRAYS else a for a in arrays]
            joined[name] = parts[0]
            if len(batches) > 1:
                edges = np.cumsum([len(part) for part in parts])
                shape, dtype = (edges[-1], *parts[0].shape[1:]), parts[0].dtype
                whole = aligned_floats(shape) if name == "observation" else np.zeros(shape, dtype)
                joined[name] = whole
                for batch, old, new in zip(batches, arrays, np.split(whole, edges), strict=False):
                    setattr(batch, name, new.reshape(old.shape))
                    getattr(batch, name)[:] = old
                    batch._create_transient_attrs()
        return joined

    def copy_records(self, indices: NDArray[np.intp]) -> Records:
        """Return a copy of the records at `indices`, which must be in range."""
        return take_rows(as_bytes(self._games), indices).reshape(-1).view(self._games.dtype)

    def load_records(self, records: Records) -> None:
        """Replace all games with copies of valid records, and clear results and events."""
        self._install_games(records, self._all)

    def restart(self, selected: Flags) -> None:
        """Reset the selected games like `reset(where=selected)`, but without checks or locking.

        The batch must have been reset before.
        """
        games = self.copy_records(selected.nonzero()[0])
        self._game.kernels.deal(games, self._game.rules)
        self._install_games(games, selected)

    def observe(self) -> None:
        """Recompute all observations and masks from the records, and clear results and events."""
        self._game.kernels.observe(self._arrays, self._all)

    def render_with(self, renderer: Renderer) -> Any:
        """Render a game of this batch with the caller's renderer."""
        if renderer.mode is not None:
            self._require_reset()
        return renderer.render(self._game, self._games, self.observation)

    def set_reward_weights(self, game: Game) -> None:
        """Use the reward-shaping weights and discount of `game` for all later steps."""
        weights = ["progress_reward", "shaping_reward", "shaping_gamma"]
        self._options[weights] = game.settings.progress_reward, *game.shaping

    def reseed(self, seed: int) -> None:
        """Reseed the games' random streams, without changing their positions."""
        self._games["rng"] = rng_states(seed, self.num_games)

    def last_info(self, index: int, seat: int) -> dict[str, Any]:
        """Return a seat's `info` dict as of the last step, read from game `index`'s record."""
        game = self._games[index]
        return {
            "winner": int(game["winner"]),
            "progress": int(game["progress"][seat]),
            "illegal_actions": int(game["illegal_count"][seat]),
            "TimeLimit.truncated": bool(game["over"] and game["winner"] == NOBODY),
        }


def event_views(games: Records, num_players: int) -> View:
    """Return a view `[games, seats]` of each of the records' event fields, by the event's name."""
    events = View()
    for name in games.dtype.names or ():
        if name.startswith("event_"):
            values = games[name][:, :num_players]
            is_flag = values.dtype == FLAG
            events[name.removeprefix("event_")] = values.view(bool) if is_flag else values
    return events


def _indices_for_selected(indices: Any, selected: Flags) -> NDArray[np.integer[Any]]:
    """Return one source index for each selected game.

    `indices` may take any of the forms that `Batch.copy_from` accepts, except None.
    """
    count = int(selected.sum())
    if not isinstance(indices, list | tuple | range) and np.ndim(indices) == 0:
        return np.full(count, checks.integer_array("indices", indices, ()))
    if len(indices) == len(selected):
        return checks.integer_array("indices", indices, selected.shape)[selected]
    return checks.integer_array("indices", indices if len(indices) else np.arange(0), (count,))


def as_bytes(games: Records) -> NDArray[np.uint8]:
    """View records as rows of bytes, which NumPy copies much faster than structured records."""
    return games.view(np.uint8).reshape(len(games), games.itemsize)


def _take_records(games: Records, indices: NDArray[np.intp]) -> Records:
    """Return a copy of the records at `indices`."""
    return as_bytes(games)[indices].reshape(-1).view(games.dtype)


def _after_fork() -> None:
    """In a forked child, replace each batch lock that another thread held during the fork.

    Such a batch may be in the middle of a step, so it is also marked as needing a reset.
    """
    for batch in _live_batches:
        if batch._lock.acquire(blocking=False):
            batch._lock.release()
        else:
            batch._lock, batch._started = threading.RLock(), False
            batch._why_not_started = "another thread was using the games when this process forked"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _without_transient(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if name not in _TRANSIENT_ATTRS}


def aligned_floats(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Return float32 zeros that start at a 64-byte cache line, which speeds up SIMD writes."""
    count = math.prod(shape)
    buffer = np.zeros(count + 16, np.float32)  # 16 floats are one spare cache line
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + count].reshape(shape)
