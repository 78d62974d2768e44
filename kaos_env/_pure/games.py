"""`PureGames`, which resets, steps and observes any number of states without keeping any."""

import functools
import hashlib
import threading
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import whole_number
from kaos_env._core import (
    MAX_SEATS,
    BatchArrays,
    Flags,
    Game,
    InnerBatch,
    Records,
    as_bytes,
    engine,
    is_rule,
)
from kaos_env._jit import MAX_THREADS, rng_states, run_in_threads
from kaos_env._play import Indices, Opponents

from .kernels import Keys, Words, copy_usual_actions, seal, seal_after_step, seed_new_games, unseal

States = NDArray[np.uint8]
"""One sealed state for each game, as bytes `[games, state_type.itemsize]`."""


class Buffers(TypedDict, total=False):
    """The arrays that a method of `PureGames` fills. Each has one row for each game."""

    state: States
    restarted: Flags
    """Whether a step ended the game and replaced it."""
    final_state: States
    """The state of the game that was replaced. It is written only where `restarted` is True."""
    observation: Sequence[NDArray[np.float32]]
    """One array for each agent."""
    action_mask: Sequence[Flags]
    """One array for each agent."""
    reward: NDArray[np.float32]
    """`[games, agents]`."""
    world_state: NDArray[np.float32]
    """`[games, agents, size]`."""


class PureGames:
    """A game in which every seat is an agent.

    A game's results depend only on its own state, key and actions. The methods write them into
    `out`, and may be called from several threads at once.

    Attributes:
        num_agents: The number of seats that the caller plays.
        state_type: The structured dtype of a state. Its first field, `game`, is the game's record.
    """

    opponents: Opponents = None
    _num_policies = 0
    """The number of opponent policies to which a state can refer."""

    def __init__(self, game: Game, threads: int = 1) -> None:
        self.game, self.num_agents = game, game.num_players
        self.threads = whole_number("threads", threads, 1, MAX_THREADS)
        self.state_type = np.dtype([("game", game.record)])
        self._options = game.engine_options(autoreset=False)

    def reset(self, out: Buffers, keys: Keys, position: Mapping[str, Any] | None = None) -> None:
        """Start new games, and write their `state`, `observation` and `action_mask`."""
        (records, words), where = self._views(out["state"]), np.ones(len(keys), np.bool_)
        self._start(self._arrays(records, out), words, keys, where, position)

    def step(self, out: Buffers, keys: Keys, actions: NDArray[Any], autoreset: bool) -> None:
        """Play `actions`, which are `[games, agents]`, in the games of `out["state"]`.

        This updates `state`, and writes all the other outputs but `world_state`. With `autoreset`,
        a game that has ended is replaced by what `reset` gives for its key.
        """
        # Each NumPy call here takes about 1% of a step of 1,024 games, so there are few.
        game, over = self.game, out["restarted"]
        records, words = views = self._views(out["state"])
        self._unseal(views, keys, over)
        arrays = self._arrays(records, out)
        *_, checked, active = _workspace(threading.get_ident(), *actions.shape)
        if not copy_usual_actions(actions, checked, game.num_actions, over):
            if engine.first_out_of_range(checked, active, over, game.num_actions) >= 0:
                self._as_batch(records).check(actions)  # this raises the error, with its cause
            game.kernels.observe(arrays, over)  # a step does not write these games' outputs
        raises = game.settings.illegal_actions == "raise"
        if raises and game.kernels.first_illegal_action(records, checked, active) >= 0:
            self._as_batch(records).check(actions)
        run_in_threads(game.kernels.step, (arrays, checked, active), len(records), 1, self.threads)
        out["reward"][:] = arrays[4][0]
        if self._seal_after_step(views, out, autoreset):
            self._start(arrays, words, keys, out["restarted"], None)

    def observe(self, out: Buffers, states: States) -> None:
        """Write the `observation` and `action_mask` of states."""
        arrays = self._arrays(self._checked_records(states), out)
        self.game.kernels.observe(arrays, np.ones(len(states), np.bool_))

    def world_states(self, out: Buffers, states: States) -> None:
        """Write the `world_state` of states. The game must hide information."""
        records, seats = self._checked_records(states), self._seats(states)
        indices = np.repeat(np.arange(len(records)), self.num_agents)
        rules_of, rows = np.zeros(len(records), np.intp), out["world_state"].reshape(seats.size, -1)
        arguments = records, self.game.rules, rules_of, indices, seats.ravel(), rows
        assert self.game.kernels.seat_states is not None
        run_in_threads(self.game.kernels.seat_states, arguments, len(rows), 1, self.threads)

    def batch_of(self, states: States) -> InnerBatch:
        """Return a new batch with copies of the games in `states`."""
        return self._as_batch(self._checked_records(states))

    def _as_batch(self, records: Records) -> InnerBatch:
        batch = InnerBatch(self.game, len(records), autoreset=False)
        batch.load_records(records)
        return batch

    def _seats(self, states: States) -> Indices:
        """Return the agents' seats, `[games, agents]`."""
        return np.tile(np.arange(self.num_agents), (len(states), 1))

    def _start(
        self, arrays: BatchArrays, words: Words, keys: Keys, where: Flags, position: Any
    ) -> None:
        """Replace the selected games by new ones, and write their outputs."""
        games = where.nonzero()[0]
        records = self._blank_records(keys, games)
        self.game.kernels.deal(records, self.game.rules)
        if position is not None:
            batch = self._as_batch(records)
            batch.reset(positions=[position] * len(records))
            records = batch.records
        words[games] = as_bytes(records).view(np.uint64)
        self.game.kernels.observe(arrays, where)
        seal(words, self._salt, games)

    def _blank_records(self, keys: Keys, games: Indices) -> Records:
        """Return records for some games that are seeded, but have not been dealt."""
        records = np.frombuffer(bytearray(len(games) * self.game.record.itemsize), self.game.record)
        seed_new_games(records, keys, games, self.game.num_players)
        return records

    def _arrays(self, records: Records, out: Buffers) -> BatchArrays:
        """Return the arguments with which the engine writes straight into `out`."""
        deciding, results, *_ = _workspace(threading.get_ident(), len(records), self.num_agents)
        masks = [mask.view(np.int8) for mask in out["action_mask"]]
        outputs: Any = _for_all_seats(out["observation"]), _for_all_seats(masks), deciding, None
        return records, self.game.rules, self._options, outputs, results

    def _views(self, states: States) -> tuple[Records, Words]:
        """Return views of the records in states, and of the states as words."""
        return np.frombuffer(states, self.state_type)["game"], states.view(np.uint64)

    def _records_of(self, states: States) -> Records:
        """Return the states' game records as a contiguous array, which may be a view."""
        record = self.game.record
        return np.frombuffer(np.ascontiguousarray(states[:, : record.itemsize]), record)

    def _checked_records(self, states: States) -> Records:
        """Check states that are not going to be stepped, and return a copy of their records."""
        states, no_keys = states.copy(), np.empty((len(states), 0), np.uint32)
        self._unseal(self._views(states), no_keys, np.empty(len(states), np.bool_))
        return self._records_of(states)

    def _seal_after_step(self, views: tuple[Records, Words], out: Buffers, autoreset: bool) -> bool:
        final = out["final_state"].view(np.uint64)
        return seal_after_step(*views, self._salt, final, out["restarted"], autoreset)

    def _unseal(self, views: tuple[Records, Words], keys: Keys, over: Flags) -> None:
        if (index := unseal(*views, self._salt, keys, over)) >= 0:
            raise ValueError(
                f"the state{f' of game {index}' * (len(keys) > 1)} did not come from this "
                "environment, or it has been modified; pass a state that reset or step returned, "
                f"in an environment of {self.game.name} with the same rules and kind of opponents"
            )

    @functools.cached_property
    def _salt(self) -> Words:
        """The key of the checksum. It differs between environments that cannot share states."""
        rules = {key: value for key, value in self.game.dump_settings().items() if is_rule(key)}
        identity = self.game.name, rules, self.state_type, self._num_policies
        digest = hashlib.sha256(repr(identity).encode())
        return rng_states(int(digest.hexdigest(), 16), self.state_type.itemsize // 8)


def _for_all_seats(arrays: Sequence[NDArray[Any]]) -> tuple[NDArray[Any], ...]:
    """Pad the seats' arrays to `MAX_SEATS`, so that one kernel serves all player counts."""
    return (*arrays, *[arrays[0]] * (MAX_SEATS - len(arrays)))


@functools.lru_cache(32)
def _workspace(_thread: int, games: int, players: int) -> tuple[Any, ...]:
    """Return arrays for `deciding`, the results and the actions, and a mask of all games."""
    per_seat, (terminated, truncated, active) = (games, players), np.ones((3, games), np.bool_)
    results = np.empty(per_seat), terminated, truncated, np.empty(games, np.int64)
    return np.empty(per_seat, np.bool_), results, np.empty(per_seat, np.int64), active
