"""Many games of one kind, stepped together. Every other form of the environments runs on this."""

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

from kaos_env._base import Seed, View, brief, check_seeds, checks
from kaos_env._jit import MAX_THREADS, locked, run_shared, streams
from kaos_env.stored import picklable

from . import position
from .engine import FLAG, NOBODY, OPTIONS, BatchArrays, Flags, Records, first_outside
from .game import MAX_CYCLES, Game, is_rule
from .registry import make_game
from .render import Renderer

Positions = Sequence[Mapping[str, Any] | None] | None
MAX_BYTES = 16 * 2**30
_RESULTS = "reward", "terminated", "truncated", "winner"
_VIEWS = "observation", "action_mask", "deciding", "final_observation"
_BY_SEAT = "observation", "action_mask", "deciding", "reward"
_LINKED = "_arrays", "events", "_lock"
_OWN = {*_RESULTS, *_VIEWS, *_LINKED, "num_games", "num_players", "threads", "_game", "_games"}
_OWN |= {"_all", "_options", "_raises", "_renderer", "_started"}
_batches: "weakref.WeakSet[Batch]" = weakref.WeakSet()


def make_batch(
    game: str, num_games: int = 1, *, threads: int = 1, autoreset: bool = True, **settings: Any
) -> "Batch":
    """Make many games that are stepped together. Call `reset` before `step`.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        num_games: How many games the batch holds.
        threads: How many threads share a step. It changes the speed, never a result.
        autoreset: Whether a game that ends is restarted within the same step.
        **settings: The game's settings, such as `num_players`.
    """
    return Batch(make_game(game, settings), num_games, threads=threads, autoreset=autoreset)


def reset_options(options: object, *keys: str) -> list[Any]:
    """The values that an environment's `reset` was given for these keys. Others are ignored."""
    if options is None:
        return [None] * len(keys)
    if not isinstance(options, Mapping):
        raise ValueError(f"options is {brief(options)}; give a dict or None")
    return [options.get(key) for key in keys]


def checked_positions(positions: object, count: int) -> Sequence[Any]:
    if not isinstance(positions, list | tuple) or len(positions) != count:
        advice = f"give a list with a position or None for each of the {count} games that are reset"
        raise ValueError(f"positions is {brief(positions)}; {advice}")
    return positions


def bytes_per_game(game: Game) -> int:
    return game.record.itemsize + game.num_players * (8 * game.layout.size + game.num_actions + 9)


@picklable
class Batch:
    """Many games that are stepped together. Make one with `make_batch`.

    Each step overwrites the arrays below. Calls from several threads run one after another.

    Args:
        game: The game with its checked settings.
        num_games, threads, autoreset: As for `make_batch`.

    Attributes:
        observation: float32 `[games, seats, features]`: what each seat sees.
        action_mask: int8 `[games, seats, actions]`: 1 for each legal action.
        deciding: bool `[games, seats]`: whether the seat has a choice, and need not just wait.
        reward: float64 `[games, seats]`: the last step's rewards.
        terminated: bool `[games]`: whether the last step won the game.
        truncated: bool `[games]`: whether the last step reached `max_cycles` with no winner.
        winner: int64 `[games]`: the seat that won in the last step, or -1.
        final_observation: As `observation`: the last one of a game that has just ended.
        events: What happened in the last step, as `[games, seats]` arrays by name.
    """

    _why_not_started = "no game has started"

    def __init__(
        self, game: Game, num_games: int, *, threads: int = 1, autoreset: bool = True
    ) -> None:
        most = MAX_BYTES // bytes_per_game(game)
        try:
            self.num_games = checks.whole_number("num_games", num_games, 1, most)
        except ValueError as error:
            raise ValueError(f"{error} (a batch takes at most {MAX_BYTES >> 30} GiB)") from None
        if not isinstance(autoreset, bool | np.bool_):
            raise ValueError(f"autoreset is {brief(autoreset)}; give True or False")
        self.num_players = game.num_players
        self.threads = min(checks.whole_number("threads", threads, 1, MAX_THREADS), self.num_games)
        self._game = game
        self._started = False
        self._renderer: Renderer | None = None
        self._raises = game.settings.illegal_actions == "raise"
        options = game.max_cycles, game.settings.progress_reward, *game.shaping, autoreset
        self._options = np.array([options], OPTIONS)
        try:
            self._allocate()
        except MemoryError:
            needed = self.num_games * bytes_per_game(game) / 2**30
            message = f"num_games is {num_games}, which needs {needed:.1f} GiB: more than is free"
            raise ValueError(message) from None

    def _allocate(self) -> None:
        seats, size = (self.num_games, self.num_players), self._game.layout.size
        self.observation = aligned_floats((*seats, size))
        self.action_mask = np.zeros((*seats, self._game.num_actions), np.int8)
        self.deciding = np.zeros(seats, np.bool_)
        self.final_observation = np.zeros((*seats, size), np.float32)
        self.reward = np.zeros(seats, np.float64)
        self.terminated = np.zeros(self.num_games, np.bool_)
        self.truncated = np.zeros(self.num_games, np.bool_)
        self.winner = np.full(self.num_games, NOBODY, np.int64)
        self._all = np.ones(self.num_games, np.bool_)
        self._games: Records = np.zeros(self.num_games, self._game.record)
        self._games["players"] = self.num_players
        self._link()

    def _link(self) -> None:
        """Make what a copy or a pickle leaves out: the lock, and the views of the arrays."""
        self._lock = threading.RLock()
        _batches.add(self)
        views = self.observation, self.action_mask, self.deciding, self.final_observation
        results = self.reward, self.terminated, self.truncated, self.winner
        self._arrays: BatchArrays = self._games, self._game.rules, self._options, views, results
        self.events = View()
        for name in self._game.record.names or ():
            if name.startswith("event_"):
                values = self._games[name][:, : self.num_players]
                is_flag = values.dtype == FLAG
                self.events[name.removeprefix("event_")] = values.view(bool) if is_flag else values

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    @locked
    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = memo[id(self)] = object.__new__(type(self))
        vars(other).update(copy.deepcopy(_unlinked(vars(self)), memo))
        other._link()
        return other

    @locked
    def __getstate__(self) -> dict[str, Any]:
        return {
            "game": self._game,
            "num_games": self.num_games,
            "options": {"threads": self.threads, "autoreset": self._options["autoreset"].item()},
            "max_cycles": self.max_cycles,
            "state_dict": self.state_dict() if self._started else None,
            "drawn": {name: self._games[name].copy() for name in self._game.drawn_fields},
            "renderer": self._renderer,
            "added": {name: value for name, value in vars(self).items() if name not in _OWN},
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
        """Load an old pickle: raw attributes, with records in that release's layout."""
        Batch.__init__(self, state["_game"], state["num_games"])
        for name, value in _unlinked(state).items():
            if name == "_games":
                for field in value.dtype.names:
                    self._games[field] = value[field]
            elif name in _OWN and isinstance(value, np.ndarray):
                getattr(self, name)[:] = value
            else:
                setattr(self, name, value)

    @property
    def game(self) -> str:
        """The game's name, with its version."""
        return self._game.name

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting, ready for JSON and for `make_batch`."""
        return {**self._game.dump_settings(), "max_cycles": self.max_cycles}

    @property
    def state_space(self) -> spaces.Box:
        """The space of one row of `state()`."""
        size = sum(math.prod(part.shape) for part in self._game.parts.values())
        return spaces.Box(0.0, 1.0, (size,), np.float32)

    @property
    def max_cycles(self) -> int:
        """The number of steps after which a game is truncated."""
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
        """Start new games. After an error nothing has changed.

        Args:
            seed: One for all games, or a list with a seed or None for every game, in which a seed
                deals what it deals to a single game. With None a game's random stream goes on.
            where: bool `[games]`: the games to reset. None for all.
            positions: A position or None for each game that is reset, in index order.
            observations: float32 `[games, features]`: one seat's observation for each game that is
                reset, or for every game. Seat 0 then sees exactly that, and the rest is drawn.
        """
        if positions is not None and observations is not None:
            raise ValueError("give positions or observations, not both")
        chosen = self._to_start(where)
        games = _take(self._games, np.flatnonzero(chosen))
        self._seed(games, chosen, seed, fresh=not self._started)
        if observations is None:
            self._game.kernels.deal(games, self._game.rules)
        else:
            position.place_observations(self._game, games, observations, chosen)
        if positions is not None:
            self._place(games, positions, np.flatnonzero(chosen))
        self._start(games, chosen)

    def copy_from(
        self,
        source: "Batch",
        indices: ArrayLike | None = None,
        *,
        where: ArrayLike | None = None,
        seed: Seed = None,
    ) -> None:
        """Replace games by copies of others, step counts too. After an error nothing has changed.

        Args:
            source: A batch with the same game and rules. It may be this one.
            indices: The source's game for each game that is replaced, for every game, or one for
                all. With None, each game copies the one at its own index.
            where: bool `[games]`: the games to replace. None for all.
            seed: With None a copy has the original's luck: the same actions give the same game.
                A seed, or a list as for `reset`, gives each copy new luck of its own.
        """
        if not isinstance(source, Batch):
            raise ValueError(f"source is {brief(source)}; give a batch")
        chosen = self._to_start(where)
        targets = np.flatnonzero(chosen)
        picked = targets if indices is None else _for_each_chosen(indices, chosen)
        if len(outside := picked[(picked < 0) | (picked >= source.num_games)]):
            advice = f"the source's games go from 0 to {source.num_games - 1}"
            raise ValueError(f"there is no game {outside[0]} to copy; {advice}")
        games = Batch._copies_for(source, self._game, picked)
        with self._lock:  # only now, so that batches that copy from each other cannot deadlock
            self._seed(games, chosen, seed, fresh=False)
            self._start(games, chosen)

    @locked
    def _copies_for(self, game: Game, indices: NDArray[Any]) -> Records:
        if self.game != game.name:
            raise ValueError(f"the source plays {self.game}, and this batch {game.name}")
        for (key, value), (_, needed) in zip(self._game.settings, game.settings, strict=True):
            if value != needed and is_rule(key):
                fault = f"{key} is {brief(value)} in the source, and {brief(needed)} here"
                raise ValueError(f"{fault}; copies need the same rules")
        self._require_reset()
        return _take(self._games, indices.astype(np.intp))

    def _to_start(self, where: ArrayLike | None) -> Flags:
        chosen = self._chosen("where", where)
        if not (self._started or chosen.all()):
            raise RuntimeError("reset all games once before resetting some of them")
        return chosen

    def _seed(self, games: Records, chosen: Flags, seed: Seed, fresh: bool) -> None:
        """Start the chosen games' random streams. Those with no seed go on, unless `fresh`."""
        seed = check_seeds(seed, self.num_games)
        if isinstance(seed, tuple):
            for i, index in enumerate(np.flatnonzero(chosen)):
                if seed[index] is not None or fresh:
                    games["rng"][i] = streams(seed[index], 1)[0]
        elif seed is not None or fresh:
            games["rng"] = streams(seed, self.num_games)[chosen]

    def _start(self, games: Records, chosen: Flags) -> None:
        _as_bytes(self._games)[chosen] = _as_bytes(games)
        self._started = True
        self._game.kernels.show(self._arrays, chosen)

    def _place(self, games: Records, positions: object, indices: NDArray[np.intp]) -> None:
        for i, given in enumerate(checked_positions(positions, len(games))):
            if given is not None:
                try:
                    position.place_position(self._game, games[i : i + 1], given)
                except ValueError as error:
                    which = f" for game {indices[i]}" if self.num_games > 1 else ""
                    raise ValueError(f"bad position{which}: {error}") from None
        self._game.kernels.refresh(games, self._game.rules)

    def step(self, actions: ArrayLike, active: ArrayLike | None = None) -> None:
        """Play one action for each game and seat. After an error nothing has changed.

        Args:
            actions: Integers, `[games, seats]`. Those of games that stand still are not read.
            active: bool `[games]`: the games to step; None for all. Ended games stand still too.
        """
        with self._lock:  # quicker than the decorator
            self._require_reset()
            chosen = self._chosen("active", active)
            self._play(self._check(actions, chosen), chosen)

    def _check(self, actions: ArrayLike, active: Flags | None = None) -> NDArray[np.int64]:
        """The actions as int64 for the kernels. Raises if one is out of range or refused."""
        active = self._all if active is None else active
        given = checks.integer_array("actions", actions, self.reward.shape)
        played = np.require(given, np.int64, ("C", "A", "W"))
        bad = first_outside(played, active, self._games["over"], self._game.num_actions)
        if bad >= 0:
            raise self._refusal(given, bad, f"actions go from 0 to {self._game.num_actions - 1}")
        bad = self._game.kernels.first_refused(self._games, played, active) if self._raises else -1
        if bad >= 0:
            legal = np.flatnonzero(self.action_mask[divmod(bad, self.num_players)])
            raise self._refusal(given, bad, f"it is illegal now; the mask allows {brief(legal)}")
        return played

    def _play(self, actions: NDArray[np.int64], active: Flags | None = None) -> None:
        """Step with actions that have been checked. The caller holds the lock."""
        arguments = self._arrays, actions, self._all if active is None else active
        run_shared(self._game.kernels.step, arguments, self.num_games, self.threads)

    def _refusal(self, actions: NDArray[Any], flat_index: int, cause: str) -> ValueError:
        index, seat = divmod(flat_index, self.num_players)
        which = f" in game {index}" if self.num_games > 1 else ""
        return ValueError(f"player_{seat}{which} played action {actions[index, seat]}: {cause}")

    def _chosen(self, name: str, flags: ArrayLike | None) -> Flags:
        if flags is None:
            return self._all
        chosen = checks.boolean_array(name, flags, self._all.shape)
        return chosen.copy()  # it may be one of our outputs

    def _require_reset(self) -> None:
        if not self._started:
            raise RuntimeError(f"{self._why_not_started}: call reset() first")

    def _one(self, index: int) -> Records:
        self._require_reset()
        index = checks.whole_number("the game's index", index, 0, self.num_games - 1)
        return self._games[index : index + 1]

    @locked
    def snapshot(self, index: int = 0) -> dict[str, Any]:
        """One game's position, ready for JSON and for `reset`. It holds no random state.

        Args:
            index: The game's index in the batch.
        """
        return position.snapshot(self._game, self._one(index))

    @locked
    def render(self, index: int = 0) -> Any:
        """Render one game in `render_mode`. A batch shows nothing until this is called.

        Args:
            index: The game's index in the batch.
        """
        self._one(index)
        if self._renderer is None:
            self._renderer = Renderer(self._game.settings)
        self._renderer.turn_to(index)
        return self._renderer.render(self._game, self._games, self.observation)

    @locked
    def close(self) -> None:
        """Close the window that `render` opened, if there is one."""
        if self._renderer is not None:
            self._renderer.close()

    @locked
    def state(self) -> NDArray[np.float32]:
        """Each game's global state, hidden cards included, for centralised critics."""
        self._require_reset()
        return position.global_state(self._game, self._games)

    @locked
    def state_dict(self) -> dict[str, NDArray[Any]]:
        """A checkpoint for `load_state_dict`, random state included, as new NumPy arrays."""
        self._require_reset()
        arrays = {
            "format": np.array([position.STATE_FORMAT]),
            "game": np.frombuffer(self.game.encode(), np.uint8),
            "rng": self._games["rng"],
            "final_observation": self.final_observation,
            **{f"last_{name}": getattr(self, name) for name in _RESULTS},
            **{f"event_{name}": values for name, values in self.events.items()},
        }
        for key, part in position.stored_parts(self._game).items():
            values = position.values_of(self._games, key, part)
            arrays[key] = values.astype(np.int8) if values.dtype == np.bool_ else values
        return {key: values.copy() for key, values in arrays.items()}

    @locked
    def load_state_dict(self, arrays: Mapping[str, ArrayLike]) -> None:
        """Resume exactly from a checkpoint. After an error nothing has changed.

        Args:
            arrays: The `state_dict()` of a batch with the same game, size and settings.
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
        self._game.kernels.refresh(scratch._games, self._game.rules)
        self._games[:] = scratch._games
        self._started = True
        self._game.kernels.show(self._arrays, self._all)
        self.final_observation[:] = loaded["final_observation"]
        for name in _RESULTS:
            getattr(self, name)[:] = loaded[f"last_{name}"]
        for name, values in self.events.items():
            values[:] = loaded[f"event_{name}"]


@picklable
class InnerBatch(Batch):
    """A batch with the further members that our environments and tables need. Not for users."""

    @property
    def lock(self) -> threading.RLock:
        return self._lock

    @property
    def records(self) -> Records:
        """The live game records, not a copy. After writing to them, call `observe`."""
        return self._games

    @property
    def started(self) -> bool:
        return self._started

    def get_game(self) -> Game:
        return self._game

    require_reset = Batch._require_reset
    check = Batch._check
    play = Batch._play

    @staticmethod
    def join(batches: Sequence["InnerBatch"]) -> dict[str, NDArray[Any]]:
        """Move the batches' records and outputs into one array each, and return those by name.

        What has an entry for each seat gets a row for each. A single batch stays where it is.
        """
        joined = {}
        for name in "_games", "terminated", "truncated", *_BY_SEAT:
            arrays = [getattr(batch, name) for batch in batches]
            parts = [a.reshape(-1, *a.shape[2:]) if name in _BY_SEAT else a for a in arrays]
            joined[name] = parts[0]
            if len(batches) > 1:
                edges = np.cumsum([len(part) for part in parts])
                shape, dtype = (edges[-1], *parts[0].shape[1:]), parts[0].dtype
                whole = aligned_floats(shape) if name == "observation" else np.zeros(shape, dtype)
                joined[name] = whole
                for batch, old, new in zip(batches, arrays, np.split(whole, edges), strict=False):
                    setattr(batch, name, new.reshape(old.shape))
                    getattr(batch, name)[:] = old
                    batch._link()
        return joined

    def restart(self, chosen: Flags) -> None:
        """As `reset(where=chosen)` once the batch has started, with no checks and no lock."""
        games = _take(self._games, chosen.nonzero()[0])
        self._game.kernels.deal(games, self._game.rules)
        self._start(games, chosen)

    def observe(self) -> None:
        """Write the observations and masks anew from the records."""
        self._game.kernels.show(self._arrays, self._all)

    def render_with(self, renderer: Renderer) -> Any:
        if renderer.mode is not None:
            self._require_reset()
        return renderer.render(self._game, self._games, self.observation)

    def reward_as(self, game: Game) -> None:
        """From now on, shape the rewards with the weights of another game of this kind."""
        weights = ["progress_reward", "shaping_reward", "shaping_gamma"]
        self._options[weights] = game.settings.progress_reward, *game.shaping

    def reseed(self, seed: int) -> None:
        """Restart the games' random streams. Their positions stay as they are."""
        self._games["rng"] = streams(seed, self.num_games)

    def last_info(self, index: int, seat: int) -> dict[str, Any]:
        """A seat's `info`, which is the final one if its game has ended."""
        game = self._games[index]
        return {
            "winner": int(game["winner"]),
            "progress": int(game["progress"][seat]),
            "illegal_actions": int(game["illegal_count"][seat]),
            "TimeLimit.truncated": bool(game["over"] and game["winner"] == NOBODY),
        }


def _for_each_chosen(indices: Any, chosen: Flags) -> NDArray[np.integer[Any]]:
    """Indices that are given as one, as one for every game, or as one for each chosen game."""
    count = int(chosen.sum())
    if not isinstance(indices, list | tuple | range) and np.ndim(indices) == 0:
        return np.full(count, checks.integer_array("indices", indices, ()))
    if len(indices) == len(chosen):
        return checks.integer_array("indices", indices, chosen.shape)[chosen]
    return checks.integer_array("indices", indices if len(indices) else np.arange(0), (count,))


def _as_bytes(games: Records) -> NDArray[np.uint8]:
    """A row for each record. NumPy copies these many times as fast as it copies field by field."""
    return games.view(np.uint8).reshape(len(games), games.itemsize)


def _take(games: Records, indices: NDArray[np.intp]) -> Records:
    return _as_bytes(games)[indices].reshape(-1).view(games.dtype)


def _after_fork() -> None:
    """Replace each lock that another thread held at the fork; its games may be half stepped."""
    for batch in _batches:
        if batch._lock.acquire(blocking=False):
            batch._lock.release()
        else:
            batch._lock, batch._started = threading.RLock(), False
            batch._why_not_started = "another thread was using the games when this process forked"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _unlinked(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if name not in _LINKED}


def aligned_floats(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Zeros that start on a cache line, so that a vector store need not touch two."""
    count = math.prod(shape)
    buffer = np.zeros(count + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + count].reshape(shape)
