"""The one driver that seats opponents, and advances games to the learners' next decision.

The Gymnasium forms, the VecEnv and evaluation all run on it.
"""

import copy
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kaos_env._base import Seed, check_seeds, integer_array, section, whole_number
from kaos_env._core import Flags, Game, InnerBatch, Records, checked_positions
from kaos_env._jit import locked
from kaos_env.stored import picklable

from .actor import Actor
from .policy import Actions, Masks, Observations, Policy, policy_name
from .pool import Pool
from .sampling import RandomPolicy

Opponents: TypeAlias = Policy | Sequence[Policy] | Pool | None
LEARNER = -1
_TO_DRAW = -1
_KEPT = "seated", "rows", "terminated", "truncated", "_owed"
_STREAM = 0x7AB1E
"""Keeps the table's random stream apart from that of the games with the same seed."""


def warn_of_other_rules(policies: Iterable[Policy], game: Game) -> None:
    """Give one warning for the bots whose `unreported_rules` says that they play by others."""
    names, had = [], dict[str, Any]()
    for policy in policies:
        other = policy.unreported_rules(game) if hasattr(policy, "unreported_rules") else None
        if isinstance(other, dict) and other:
            names.append(policy_name(policy))
            had = other | had
    if names:
        needed = dict(game.settings)
        who = f"{names[0]!r} and {len(names) - 1} more were" if names[1:] else f"{names[0]!r} was"
        then, now = (", ".join(f"{k}={values[k]!r}" for k in had) for values in (had, needed))
        warnings.warn(
            f"{who} made for {then}, but this game has {now}; give the game's settings also to "
            "kaos_agents.load or training_pool",
            stacklevel=2,
        )


@picklable
class Table:
    """Games in which `learner_seats` seats are the caller's and the others are opponents'.

    The batches, which may differ in their player counts, must not reset by themselves. Their
    games are numbered straight through, and so are their seats, which are called rows here. An
    ended game stays as it is until `reset`, so its last observation can still be read.
    """

    def __init__(
        self, batches: Sequence[InnerBatch], opponents: Opponents = None, learner_seats: int = 1
    ) -> None:
        self.batches = list(batches)
        sizes = [batch.num_games for batch in batches]
        self.num_games = sum(sizes)
        self.players = np.repeat([batch.num_players for batch in batches], sizes)
        self.learner_seats = whole_number("learner_seats", learner_seats, 1, self.players.min())
        self.first_row = np.cumsum(self.players) - self.players
        self._game_edges = np.cumsum([0, *sizes])
        self._row_edges = np.cumsum([0, *(batch.reward.size for batch in batches)])
        self._game_of_row = np.repeat(np.arange(self.num_games), self.players)
        self._in_seat_order = isinstance(opponents, list | tuple)
        self.pool = self._as_pool(opponents)
        warn_of_other_rules(self.pool.policies, self.game)
        self._actors: list[Actor] = []
        self.rng = np.random.default_rng(0)
        self._started = False

        self.seated = np.full(self._row_edges[-1], LEARNER)
        """For each row, the index in the pool of the policy that plays it."""
        self.rows = np.zeros((self.num_games, self.learner_seats), np.intp)
        """The learners' rows."""
        self.terminated = np.zeros(self.num_games, np.bool_)
        self.truncated = np.zeros(self.num_games, np.bool_)
        self._owed = np.zeros(self.rows.shape)
        self.watchers: dict[int, Callable[[Game, Records], None]] = {}
        """By game: what to call after it is reset and after each step, skipped ones too."""

    def _as_pool(self, opponents: Any) -> Pool:
        if isinstance(opponents, Pool):
            return opponents
        if not self._in_seat_order:
            return Pool([RandomPolicy() if opponents is None else opponents])
        for players in np.unique(self.players):
            if len(opponents) not in (players - 1, players - self.learner_seats):
                raise ValueError(
                    f"opponents lists {len(opponents)} policies, but a game of {players} needs "
                    f"{players - 1}; give that many, one policy for all seats, or a Pool"
                )
        return Pool(opponents or [RandomPolicy()])

    @property
    def _lock(self) -> threading.RLock:
        """The first batch's lock stands for all."""
        return self.batches[0].lock

    @property
    def game(self) -> Game:
        """The first batch's. The others differ only in their player counts and step limits."""
        return self.batches[0].get_game()

    @property
    def ended(self) -> Flags:
        return self.terminated | self.truncated

    @property
    def seats(self) -> NDArray[np.intp]:
        """The learners' seats, `[games, learner_seats]`."""
        return np.asarray(self.rows - self.first_row[:, None])

    def observation(self, games: ArrayLike | slice = slice(None)) -> Observations:
        """A new array of the learners' observations, ordered by game and then by learner."""
        return self._gather("observation", self.rows[games].ravel())  # type: ignore[index]

    def action_mask(self, games: ArrayLike | slice = slice(None)) -> Masks:
        return self._gather("action_mask", self.rows[games].ravel())  # type: ignore[index]

    def locate(self, game: int) -> tuple[InnerBatch, int]:
        """A game's batch, and its index there."""
        number = int(np.searchsorted(self._game_edges, game, side="right")) - 1
        return self.batches[number], int(game - self._game_edges[number])

    def last_info(self, game: int, learner: int = 0) -> dict[str, Any]:
        """A learner's final `info`, for a game that has ended."""
        batch, index = self.locate(game)
        seat = int(self.rows[game, learner] - self.first_row[game])
        return {**batch.last_info(index, seat), "seat": seat}

    def field(self, name: str) -> NDArray[Any]:
        """A field of every game's record, such as `winner`, `step_count` or `progress`."""
        return np.concatenate([batch.records[name] for batch in self.batches])

    @locked
    def reset(
        self,
        seed: Seed = None,
        *,
        where: Flags | None = None,
        seats: ArrayLike | list[list[int] | None] | None = None,
        positions: Sequence[Mapping[str, Any] | None] | None = None,
    ) -> None:
        """Start games, seat everyone, and advance to the learners' first decision.

        `seats` (`[games, learner_seats]`, random where None) and `positions` are for the games that
        are reset. The first batch gets the seed itself; a list has one for every game. A game can
        end before a learner has decided anything; its next step then only hands over the rewards.
        """
        seed = check_seeds(seed, self.num_games)
        where = np.ones(self.num_games, np.bool_) if where is None else where.copy()
        games = np.flatnonzero(where)
        if seats is not None:
            seats = self._checked_seats(seats, games)
        if positions is not None:
            checked_positions(positions, len(games))
            if len(self.batches) > 1:  # so that a bad position in a later batch changes nothing
                self._deal([copy.copy(batch) for batch in self.batches], seed, where, positions)
        self._deal(self.batches, seed, where, positions)
        own_rngs = {}
        if isinstance(seed, tuple):
            own_rngs = {i: _rng(seed[g]) for i, g in enumerate(games) if seed[g] is not None}
        if isinstance(seed, int):
            self.rng = _rng(seed)
        elif not self._started:
            self.rng = _rng(None)
        self._started = True
        self._seat(games, seats, own_rngs)
        self.terminated[games] = self.truncated[games] = False
        self._owed[games] = 0
        self._tell_watchers(where)
        self._advance(where)

    def reseed(self, seed: int) -> None:
        """Restart the random streams of the games and the opponents. The positions stay."""
        for number, batch in enumerate(self.batches):
            batch.reseed(seed + (number << 64))
        self.rng = _rng(seed)

    def _deal(
        self, batches: list[InnerBatch], seed: Any, where: Flags, positions: Sequence[Any] | None
    ) -> None:
        edges = np.searchsorted(np.flatnonzero(where), self._game_edges)
        for number, batch in enumerate(batches):
            if edges[number] < edges[number + 1]:
                games = self._games_of(number)
                batch.reset(
                    seed + (number << 64) if isinstance(seed, int) else seed and seed[games],
                    where=where[games],
                    positions=positions and positions[edges[number] : edges[number + 1]],
                )

    def _checked_seats(self, seats: Any, games: NDArray[np.intp]) -> NDArray[np.intp]:
        if isinstance(seats, list) and any(free := [row is None for row in seats]):
            filled = [[0] * self.learner_seats if row is None else row for row in seats]
            return np.where(np.array(free)[:, None], _TO_DRAW, self._checked_seats(filled, games))
        given = integer_array("seats", seats, (len(games), self.learner_seats))
        if len(outside := np.argwhere((given < 0) | (given >= self.players[games, None]))):
            game, slot = outside[0]
            whole_number("seat", given[game, slot], 0, self.players[games[game]] - 1)
        return given.astype(np.intp)

    def _seat(
        self, games: NDArray[np.intp], seats: Any, own_rngs: dict[int, np.random.Generator]
    ) -> None:
        """Seat learners and opponents. A game with its own generator is seated as if alone."""
        players = self.players[games, None]
        places = np.arange(self.players.max())
        exists = places < players
        if seats is None or (seats == _TO_DRAW).any():
            lots = self.rng.random(exists.shape)
            for i, rng in own_rngs.items():
                lots[i] = rng.random(len(places))
            by_lot = np.where(exists, lots, 2).argsort(axis=1)[:, : self.learner_seats]
            seats = by_lot if seats is None else np.where(seats == _TO_DRAW, by_lot, seats)
        self.rng = next(iter(own_rngs.values()), self.rng)
        self.rows[games] = self.first_row[games, None] + seats
        clockwise = self.first_row[games, None] + (seats[:, :1] + places) % players
        if self._in_seat_order:
            rival = exists & (clockwise[:, :, None] != self.rows[games, None, :]).all(axis=2)
            drawn = np.cumsum(rival, axis=1) - 1
        elif len(self.pool) > 1:
            drawn = self.pool.draw(len(games), len(places), self.rng)
        else:
            drawn = np.zeros(exists.shape, np.int64)
        rows = clockwise[exists]
        self.seated[rows] = drawn[exists]
        self.seated[self.rows[games]] = LEARNER
        for index, actor in enumerate(self._actors):
            actor.forget(rows[self.seated[rows] == index])

    @locked
    def step(self, actions: ArrayLike, active: Flags | None = None) -> NDArray[np.float64]:
        """Play the learners' actions, and advance to their next decision or the game's end.

        Actions and the returned rewards are `[games, learner_seats]`. The rewards include those of
        the steps in which the learners could only wait. A bad action changes nothing.
        """
        self.batches[0].require_reset()
        chosen = np.ones(self.num_games, np.bool_) if active is None else active
        playing = chosen & ~self.ended
        joint = self._learners_actions(actions, playing)
        self._play(joint, playing)
        self._advance(playing)
        rewards = np.where(chosen[:, None], self._owed, 0.0)
        self._owed[chosen] = 0
        return rewards

    def _learners_actions(self, actions: ArrayLike, playing: Flags) -> Actions:
        given = integer_array("actions", actions, self.rows.shape)
        joint = np.zeros(len(self.seated), np.int64)
        joint[self.rows] = given
        for number, batch in enumerate(self.batches):  # before any opponent samples
            part = joint[self._rows_of(number)].reshape(batch.reward.shape)
            if batch.get_game().settings.illegal_actions == "raise":
                others = (self.seated[self._rows_of(number)] != LEARNER).reshape(part.shape)
                part = np.where(others, batch.action_mask.argmax(axis=2), part)
            batch.check(part, playing[self._games_of(number)])
        return joint

    def _advance(self, playing: Flags) -> None:
        while True:
            playing = playing & ~self.ended & ~self._flat("deciding")[self.rows].any(axis=1)
            if not playing.any():
                return
            self._play(np.zeros(len(self.seated), np.int64), playing)

    def _play(self, joint: Actions, playing: Flags) -> None:
        """Fill in the opponents' actions, and step the chosen games once."""
        asked = self._flat("deciding") & playing[self._game_of_row] & (self.seated != LEARNER)
        rows = np.flatnonzero(asked)
        policies = self.seated[rows]
        for index in np.flatnonzero(np.bincount(policies)).tolist():
            own = rows[policies == index]
            seen = self._gather("observation", own), self._gather("action_mask", own)
            joint[own] = self._actor(index).act(own, *seen, self.rng)
        for number, batch in enumerate(self.batches):
            games = self._games_of(number)
            if playing[games].any():
                batch.play(joint[self._rows_of(number)].reshape(batch.reward.shape), playing[games])
                learners = self.rows[games] - self._row_edges[number]
                self._owed[games] += batch.reward.ravel()[learners]
                self.terminated[games] |= batch.terminated
                self.truncated[games] |= batch.truncated
        self._tell_watchers(playing)

    def _tell_watchers(self, changed: Flags) -> None:
        for game, watcher in self.watchers.items():
            if changed[game]:
                batch = self.locate(game)[0]
                watcher(batch.get_game(), batch.records)

    def _actor(self, index: int) -> Actor:
        """The actor of one of the pool's policies. The pool may have changed since last time."""
        for policy in self.pool.policies[len(self._actors) :]:
            self._actors.append(self._new_actor(policy))
        if self._actors[index].policy is not self.pool.policies[index]:
            self._actors[index] = self._new_actor(self.pool.policies[index])
        return self._actors[index]

    def _new_actor(self, policy: Policy) -> Actor:
        warn_of_other_rules([policy], self.game)
        return Actor(policy, len(self.seated), self.game)

    def _games_of(self, number: int) -> slice:
        return slice(self._game_edges[number], self._game_edges[number + 1])

    def _rows_of(self, number: int) -> slice:
        return slice(self._row_edges[number], self._row_edges[number + 1])

    def _flat(self, name: str) -> NDArray[Any]:
        return np.concatenate([getattr(batch, name).ravel() for batch in self.batches])

    def _gather(self, name: str, rows: NDArray[np.intp]) -> NDArray[Any]:
        """Rows of an output of the batches. The rows must come in the order of their games."""
        sources = [getattr(batch, name) for batch in self.batches]
        out = np.empty((len(rows), sources[0].shape[2]), sources[0].dtype)
        edges = np.searchsorted(self._game_of_row[rows], self._game_edges).tolist()
        for number, source in enumerate(sources):
            first, start, stop = self._row_edges[number], edges[number], edges[number + 1]
            if start < stop:
                by_row = source.reshape(-1, out.shape[1])
                by_row.take(rows[start:stop] - first, axis=0, out=out[start:stop], mode="clip")
        return out

    @locked
    def state_dict(self) -> dict[str, NDArray[Any]]:
        """The games, the seating and the opponents' hidden states as arrays, but not `rng`."""
        arrays = {name: getattr(self, name).copy() for name in _KEPT}
        for number, batch in enumerate(self.batches):
            arrays |= {f"{number}.{key}": value for key, value in batch.state_dict().items()}
        for index in range(len(self.pool)):
            memory = self._actor(index).memory_arrays()
            if all(array.dtype.kind in "biuf" for array in memory):
                arrays |= {f"memory.{index}.{n}": array.copy() for n, array in enumerate(memory)}
        return arrays

    @locked
    def load_state_dict(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        for name in _KEPT:
            if np.shape(arrays.get(name, ())) != getattr(self, name).shape:
                raise ValueError(f"the table's {name} is missing or has the wrong shape")
        self._checked_seats(arrays["rows"] - self.first_row[:, None], np.arange(self.num_games))
        if not LEARNER <= arrays["seated"].min() <= arrays["seated"].max() < len(self.pool):
            raise ValueError("the table seats an opponent that the pool does not have")
        for number, batch in enumerate(self.batches):
            batch.load_state_dict(section(arrays, f"{number}."))
        for name in _KEPT:
            getattr(self, name)[:] = arrays[name]
        for index, actor in enumerate(map(self._actor, range(len(self.pool)))):
            keys = [f"memory.{index}.{n}" for n in range(len(actor.memory_arrays()))]
            if not all(key in arrays for key in keys):
                name = policy_name(actor.policy)
                warnings.warn(f"no memory of {name} was stored, so it starts afresh", stacklevel=2)
            elif keys:
                actor.load_memory([arrays[key] for key in keys])
        self._started = True


def _rng(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else [seed, _STREAM])
