"""The one driver that seats opponents, and advances games to the learners' next decision.

The Gymnasium forms, the VecEnv and evaluation all run on it.
"""

import itertools
import operator
import pkgutil
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kaos_env._base import Seed, check_seeds, integer_array, section, whole_number
from kaos_env._core import Flags, Game, InnerBatch, Records, checked_positions
from kaos_env._jit import locked
from kaos_env.stored import picklable

from .actor import Actor
from .fitting import fit_policy
from .joined import Joined
from .policy import Masks, Observations, Policy, policy_name, reads_in_place
from .pool import Pool
from .sampling import RandomPolicy
from .turns import LEARNER, TO_DRAW, seat_games, settle, sort_asked

Opponents: TypeAlias = Policy | str | Sequence[Policy | str] | Pool | None
_KEPT = "seated", "rows", "terminated", "truncated", "_owed"
_REBUILT = "joined", "_asked", "_squads", "_in_squads"
_NOT_IN_THE_POOL = "the table seats an opponent that the pool does not have"
_STREAM = 0x7AB1E
"""Keeps the table's random stream apart from that of the games with the same seed."""


@picklable
class Table:
    """Games in which `learner_seats` seats are the caller's and the others are opponents'.

    The batches, which may differ in their player counts, must not reset by themselves. Their
    games are numbered straight through, and so are their seats, which are called rows here. An
    ended game stays as it is until `reset`, so its last observation can still be read.
    A batch belongs to one table.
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
        self._link()
        self._in_seat_order = isinstance(opponents, list | tuple)
        self.pool = self._as_pool(opponents)
        for policy in self.pool.policies:  # so that one for another game is refused at once
            fit_policy(policy, self.game)
        self._actors: list[Actor] = []
        self.rng = np.random.default_rng(0)
        self._started = False

        self.seated = np.full(self.players.sum(), LEARNER)
        """For each row, the index in the pool of the policy that plays it."""
        self.rows = np.zeros((self.num_games, self.learner_seats), np.intp)
        """The learners' rows."""
        self.terminated = np.zeros(self.num_games, np.bool_)
        self.truncated = np.zeros(self.num_games, np.bool_)
        self._owed = np.zeros(self.rows.shape)
        self.watchers: dict[int, Callable[[Game, Records], None]] = {}
        """By game: what to call after it is reset and after each step, skipped ones too."""

    def _link(self) -> None:
        """Make what a copy or a pickle leaves out."""
        self.joined = Joined(self.batches)
        self._asked = np.zeros(self.players.sum(), np.intp)
        self._squads: list[tuple[int, int, Any]] = []
        self._in_squads: list[Policy] = []

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _REBUILT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._link()
        for actor in self._actors:
            actor.sit_at(self.game)

    def _as_pool(self, opponents: Any) -> Pool:
        if isinstance(opponents, Pool):
            return opponents
        if not self._in_seat_order:
            return Pool([RandomPolicy() if opponents is None else self._loaded(opponents)])
        for players in np.unique(self.players):
            if len(opponents) not in (players - 1, players - self.learner_seats):
                raise ValueError(
                    f"opponents lists {len(opponents)} policies, but a game of {players} needs "
                    f"{players - 1}; give that many, one policy for all seats, or a Pool"
                )
        return Pool(list(map(self._loaded, opponents)) or [RandomPolicy()])

    def _loaded(self, opponent: Any) -> Any:
        """A name, unlike a policy, can stand in the JSON of a Gymnasium spec."""
        if isinstance(opponent, str):
            return pkgutil.resolve_name("kaos_agents._core:load_policy")(opponent, self.game)
        return opponent

    @property
    def _lock(self) -> threading.RLock:
        """The first batch's lock stands for all."""
        return self.batches[0].lock

    @property
    def game(self) -> Game:
        """The first batch's. The others differ only in their player counts and step limits."""
        return self.batches[0].get_game()

    @property
    def actors(self) -> Sequence[Actor]:
        """Those of the opponents that have played so far."""
        return self._actors

    @property
    def ended(self) -> Flags:
        return self.terminated | self.truncated

    @property
    def seats(self) -> NDArray[np.intp]:
        """The learners' seats, `[games, learner_seats]`."""
        return np.asarray(self.rows - self.first_row[:, None])

    def observation(self, games: ArrayLike | slice = slice(None)) -> Observations:
        """A new array of the learners' observations, ordered by game and then by learner."""
        return self.joined.observations.take(self.rows[games].ravel(), 0)  # type: ignore[index]

    def action_mask(self, games: ArrayLike | slice = slice(None)) -> Masks:
        return self.joined.masks.take(self.rows[games].ravel(), 0)  # type: ignore[index]

    def state(self, games: ArrayLike | slice = slice(None)) -> Observations:
        """As `observation`, but the whole truth from each learner's seat: `seat_state_layout`."""
        return self.joined.states(self.rows[games].ravel())  # type: ignore[index]

    def locate(self, game: int) -> tuple[InnerBatch, int]:
        """A game's batch, and its index there."""
        number = self.joined.batch_of[game]
        return self.batches[number], int(game - self.joined.first_games[number])

    def last_infos(self, games: ArrayLike) -> dict[str, NDArray[Any]]:
        """The learners' infos by key, ordered as `observation`. They are final in ended games."""
        each, records = np.repeat(games, self.learner_seats), self.joined.records
        seats = self.rows[np.asarray(games)].ravel() - self.first_row[each]
        return {
            "winner": records["winner"][each].astype(np.int64),
            "progress": records["progress"][each, seats].astype(np.int64),
            "illegal_actions": records["illegal_count"][each, seats],
            "TimeLimit.truncated": self.truncated[each],
            "seat": seats,
        }

    def field(self, name: str) -> NDArray[Any]:
        """A field of every game's record, such as `winner`, `step_count` or `progress`."""
        return self.joined.records[name].copy()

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
        games = where.nonzero()[0]
        if seats is not None:
            seats = self._checked_seats(seats, games)
        if positions is not None:
            checked_positions(positions, len(games))
        self.joined.reset(seed, where, positions)
        own_rngs = {}
        if isinstance(seed, tuple):
            own_rngs = {i: _rng(seed[g]) for i, g in enumerate(games) if seed[g] is not None}
        if isinstance(seed, int):
            self.rng = _rng(seed)
        elif not self._started:
            self.rng = _rng(None)
        self._started = True
        self._seat(games, seats, own_rngs)
        self._owed[games] = 0
        self._advance(self._settle())

    def reseed(self, seed: int) -> None:
        """Restart the random streams of the games and the opponents. The positions stay."""
        for number, batch in enumerate(self.batches):
            batch.reseed(seed + (number << 64))
        self.rng = _rng(seed)

    def _checked_seats(self, seats: Any, games: NDArray[np.intp]) -> NDArray[np.intp]:
        if isinstance(seats, list) and any(free := [row is None for row in seats]):
            filled = [[0] * self.learner_seats if row is None else row for row in seats]
            return np.where(np.array(free)[:, None], TO_DRAW, self._checked_seats(filled, games))
        given = integer_array("seats", seats, (len(games), self.learner_seats))
        if len(outside := np.argwhere((given < 0) | (given >= self.players[games, None]))):
            game, slot = outside[0]
            whole_number("seat", given[game, slot], 0, self.players[games[game]] - 1)
        return given.astype(np.intp)

    def _seat(
        self, games: NDArray[np.intp], seats: Any, own_rngs: dict[int, np.random.Generator]
    ) -> None:
        """Seat learners and opponents. A game with its own generator is seated as if alone."""
        shape = len(games), self.players.max()
        seats = np.full((len(games), self.learner_seats), TO_DRAW) if seats is None else seats
        lots = self.rng.random(shape) if TO_DRAW in seats else np.zeros(shape)
        if own_rngs and TO_DRAW in seats:
            lots[list(own_rngs)] = [rng.random(shape[1]) for rng in own_rngs.values()]
        self.rng = next(iter(own_rngs.values()), self.rng)
        drawn = np.zeros(shape, np.intp)
        if len(self.pool) > 1 and not self._in_seat_order:
            drawn[:] = self.pool.draw(*shape, self.rng)
        edges, in_order = self.joined.edges, self._in_seat_order
        seat_games(games, edges, seats, lots, drawn, in_order, self.rows, self.seated)
        if any(actor.remembers for actor in self._actors):
            places, players = np.arange(shape[1]), self.players[games, None]
            clockwise = self.first_row[games, None] + (self.seats[games, :1] + places) % players
            rows = clockwise[places < players]
            for index, actor in enumerate(self._actors):
                actor.forget(rows[self.seated[rows] == index])

    @locked
    def step(self, actions: ArrayLike, active: Flags | None = None) -> NDArray[np.float64]:
        """Play the learners' actions, and advance to their next decision or the game's end.

        Actions and the returned rewards are `[games, learner_seats]`. The rewards include those of
        the steps in which the learners could only wait. A bad action changes nothing.
        """
        self.batches[0].require_reset()
        given, playing = integer_array("actions", actions, self.rows.shape), self.joined.playing
        np.logical_not(self.ended, out=playing)
        if active is not None:
            playing &= active
        self.joined.give(self.rows, given)  # before any opponent samples
        self._advance(bool(playing.any()))
        rewards = self._owed.copy() if active is None else np.where(active[:, None], self._owed, 0)
        self._owed -= rewards
        return rewards

    def _advance(self, goes_on: bool) -> None:
        """Step the playing games until each has ended, or a learner has to decide in it."""
        while goes_on:
            self._ask_opponents()
            self.joined.play()
            goes_on = self._settle()

    def _ask_opponents(self) -> None:
        """Fill in the opponents' actions, policy by policy in the order of the pool."""
        joined, ends = self.joined, np.empty(len(self.pool), np.intp)
        games = joined.playing, joined.edges, joined.deciding
        if not sort_asked(*games, self.seated, self._asked, ends):
            raise ValueError(_NOT_IN_THE_POOL)
        starts = [0, *ends.tolist()]
        for first, stop, squad in self._current_squads():
            if starts[first] < starts[stop]:
                rows = self._asked[starts[first] : starts[stop]]
                if squad:
                    actions = squad(joined.observations, rows, self.seated[rows] - first, self.rng)
                else:
                    seen = joined.observations, joined.masks
                    actions = self._actor(first).act_on_rows(*seen, rows, self.rng)
                joined.actions[rows] = actions

    def _current_squads(self) -> list[tuple[int, int, Any]]:
        """The pool in ranges of policies that act in one call, or of one policy with None.

        Trusted neighbours with the same `squad_key` act together. Their `squad(policies)` gives a
        function of `(observations, rows, which policy by row, rng)` that plays as they do in turn.
        """
        policies: list[Any] = self.pool.policies
        known = self._in_squads
        if len(known) != len(policies) or not all(map(operator.is_, known, policies)):
            keys = [
                getattr(policy, "squad_key", index) if reads_in_place(policy) else index
                for index, policy in enumerate(policies)
            ]
            squads = []
            for _, group in itertools.groupby(range(len(keys)), keys.__getitem__):
                first, *others = indices = list(group)
                members = [self._actor(index).player for index in indices] if others else None
                squads.append((first, first + len(indices), members and members[0].squad(members)))
            self._squads, self._in_squads = squads, list(policies)
        return self._squads

    def _settle(self) -> bool:
        """Book what the playing games have just done, and say whether any of them goes on."""
        playing = self.joined.playing
        changed = [game for game in self.watchers if playing[game]]
        results = self._owed, self.terminated, self.truncated
        goes_on = settle(playing, self.rows, self.joined.outputs, *results)
        for game in changed:
            batch = self.locate(game)[0]
            self.watchers[game](batch.get_game(), batch.records)
        return goes_on

    def _actor(self, index: int) -> Actor:
        """The actor of one of the pool's policies. The pool may have changed since last time."""
        for policy in self.pool.policies[len(self._actors) :]:
            self._actors.append(Actor(policy, len(self.seated), self.game))
        if self._actors[index].policy is not self.pool.policies[index]:
            self._actors[index] = Actor(self.pool.policies[index], len(self.seated), self.game)
        return self._actors[index]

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
            raise ValueError(_NOT_IN_THE_POOL)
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
