"""`PureTable`, in which one agent plays against opponents whose memory is part of the state."""

import contextlib
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import MAX_SEATS, Flags, Game, InnerBatch, Records, as_bytes, event_views
from kaos_env._jit import kernel_threads
from kaos_env._play import Indices, Opponents, Pool, Table, draws_by_row, policy_name

from .games import Buffers, PureGames, States
from .kernels import Keys, fill_uniforms, seal

_IDLE_TABLES = 8
"""The number of tables that are kept for reuse."""


class _GameStreams:
    """A stand-in for a NumPy generator, which takes each row's numbers from that row's game.

    Row i belongs to game `games[i]`. A caller may ask for the rows in consecutive chunks.
    """

    def __init__(self, records: Records, games: Indices) -> None:
        self._records, self._games = records, games

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a policy with draws_by_row used rng.{name}; it may use only rng.random(n) and "
            "rng.random((n, k))"
        )

    def random(self, size: int | tuple[int, ...]) -> NDArray[np.float64]:
        out = np.empty(size)
        if not 0 < len(out) <= len(self._games):
            raise ValueError(
                f"a policy with draws_by_row asked for random numbers of shape {out.shape}; the "
                f"first axis must be the number of observations, which is {len(self._games)}"
            )
        fill_uniforms(self._records, self._games, out.reshape(len(out), -1))
        if len(out) < len(self._games):
            self._games = np.roll(self._games, -len(out))
        return out


class _IndependentTable(Table):
    """A table with one learner, in which all of a game's random numbers come from its own record.

    A game's course therefore does not depend on the other games.
    """

    rng: Any

    def __init__(self, game: Game, games: int, opponents: Opponents, threads: int = 1) -> None:
        super().__init__([InnerBatch(game, games, threads=threads, autoreset=False)], opponents)
        self.batches[0].reset(0)
        self._players = game.num_players
        self._actor(len(self.pool) - 1)  # this creates all the actors

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return views of all that the table knows about its games, apart from their records."""
        shape = self.num_games, self._players
        columns = {"owed": self._owed[:, 0], "seated": self.seated.reshape(shape)}
        for index, actor in enumerate(self.actors):
            for part, array in enumerate(actor.recurrent_state_arrays()):
                columns[f"memory.{index}.{part}"] = array.reshape(*shape, *array.shape[1:])
        return columns

    def load(self, records: Records, fields: Records) -> None:
        """Continue the games with these records and the `columns` in `fields`."""
        self.batches[0].load_records(records)
        for name, column in self.columns().items():
            column[:] = fields[name]
        self.rows[:, 0] = self.first_row + fields["seat"]
        self.terminated[:], self.truncated[:] = records["over"], False  # only `ended` is read

    def _assign_seats(self, games: Indices, seats: Any, game_rngs: Any) -> None:
        self.rng = _GameStreams(self.joined.records, games)
        super()._assign_seats(games, seats, game_rngs)
        # Also reset the rows that a policy does not play, so that no earlier call leaves a trace.
        rows = (self.first_row[games, None] + np.arange(self._players)).ravel()
        for actor in self.actors:
            actor.reset_recurrent_state(rows)

    def _act(self, first_policy: int, group_act: Any, rows: Indices, update_state: bool) -> Any:
        games, records = rows // self._players, self.joined.records
        if draws_by_row(self.pool.policies[first_policy]):
            self.rng = _GameStreams(records, games)
            return super()._act(first_policy, group_act, rows, update_state)
        # Any other policy may use its generator in any way, so it is called once for each game.
        games, starts = np.unique(games, return_index=True)
        seeds, actions = _GameStreams(records, games).random(len(games)).view(np.uint64), []
        for seed, game_rows in zip(seeds.tolist(), np.split(rows, starts[1:]), strict=True):
            self.rng = np.random.default_rng(seed)
            actions.append(super()._act(first_policy, group_act, game_rows, update_state))
        return np.concatenate(actions)


class PureTable(PureGames):
    """A game in which one agent plays a random seat, and opponents play the others.

    Beside the record, a state has the agent's `seat` and the table's `columns`.
    """

    def __init__(self, game: Game, opponents: Opponents, threads: int = 1) -> None:
        super().__init__(game, threads)
        self.num_agents = 1
        table = _IndependentTable(game, 1, opponents)
        pool = table.pool
        self.opponents = (  # a copy, because later changes would break purity
            tuple(pool.policies)
            if isinstance(opponents, list | tuple)
            else Pool(pool.policies, pool.weights, same_table=pool.same_table)
        )
        for actor in table.actors:
            if any(a.dtype.kind not in "biuf" for a in actor.recurrent_state_arrays()):
                raise ValueError(
                    f"the recurrent state of the policy {policy_name(actor.policy)!r} must consist "
                    "of numeric arrays, because it is stored in the JAX state"
                )
        columns = [(name, a.dtype, a.shape[1:]) for name, a in table.columns().items()]
        self.state_type = np.dtype([("game", game.record), ("seat", "i4"), *columns], align=True)
        self._num_policies = len(pool)
        # A state leaves out the events. Stepping a game clears those of the games that wait, so
        # they would depend on the other games.
        kept = np.full(game.record.itemsize, 0xFF, np.uint8)
        for events in event_views(kept.view(game.record), MAX_SEATS).values():
            events[:] = 0
        self._all_but_events = kept
        self._idle: deque[_IndependentTable] = deque(maxlen=_IDLE_TABLES)

    def reset(self, out: Buffers, keys: Keys, position: Mapping[str, Any] | None = None) -> None:
        with self._table(len(keys)) as table:
            self._start_at(table, out, keys, np.ones(len(keys), np.bool_), position)

    def step(self, out: Buffers, keys: Keys, actions: NDArray[Any], autoreset: bool) -> None:
        states = out["state"]
        self._unseal(views := self._views(states), keys, out["restarted"])
        with self._table(len(states)) as table:
            table.load(self._records_of(states), np.frombuffer(states, self.state_type))
            out["reward"][:] = table.step(actions)
            self._write_states(states, table, slice(None))
            self._write_observations(out, table, slice(None))
            if self._seal_after_step(views, out, autoreset):
                self._start_at(table, out, keys, out["restarted"], None)

    def observe(self, out: Buffers, states: States) -> None:
        with self._table(len(states)) as table:
            table.load(self._checked_records(states), np.frombuffer(states, self.state_type))
            self._write_observations(out, table, slice(None))

    def _seats(self, states: States) -> Indices:
        return np.frombuffer(states, self.state_type)["seat"].astype(np.intp)[:, None]

    def _start_at(
        self, table: _IndependentTable, out: Buffers, keys: Keys, where: Flags, position: Any
    ) -> None:
        """Replace the selected games by new ones, and write their outputs."""
        games = where.nonzero()[0]
        as_bytes(table.joined.records)[games] = as_bytes(self._blank_records(keys, games))
        table.reset(where=where, positions=None if position is None else [position] * len(games))
        states = np.zeros((len(games), self.state_type.itemsize), np.uint8)
        self._write_states(states, table, games)
        out["state"][games] = states
        seal(out["state"].view(np.uint64), self._salt, games)
        self._write_observations(out, table, games)

    def _write_states(self, out: States, table: _IndependentTable, games: Indices | slice) -> None:
        """Copy some of a table's games to `out`, which has a row for each of them."""
        records = as_bytes(table.joined.records)[games]
        np.bitwise_and(records, self._all_but_events, out=out[:, : self.game.record.itemsize])
        fields = np.frombuffer(out, self.state_type)
        fields["seat"] = table.seats[games, 0]
        for name, column in table.columns().items():
            if column.dtype != fields[name].dtype:
                raise ValueError(
                    f"an opponent's act returned a state of {column.dtype}, but its initial_state "
                    f"is {fields[name].dtype}; give both the same type"
                )
            fields[name] = column[games]

    def _write_observations(self, out: Buffers, table: Table, games: Indices | slice) -> None:
        out["observation"][0][games] = table.observation(games)
        out["action_mask"][0].view(np.int8)[games] = table.action_mask(games)

    @contextlib.contextmanager
    def _table(self, games: int) -> Iterator[_IndependentTable]:
        """Borrow a table of this size. It is only a workspace, and no other thread uses it."""
        table = None
        for idle in tuple(self._idle):
            if idle.num_games == games:
                with contextlib.suppress(ValueError):  # another thread was quicker
                    self._idle.remove(idle)
                    table = idle
                    break
        table = table or _IndependentTable(self.game, games, self.opponents, self.threads)
        with kernel_threads(self.threads):
            yield table
        self._idle.append(table)
