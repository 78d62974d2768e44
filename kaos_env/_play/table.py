"""`Table`, which plays the opponents' seats and advances games to the learners' next decision.

The Gymnasium interfaces, the SB3 `VecEnv` and evaluation all run on it.
"""

import contextlib
import itertools
import operator
import pkgutil
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kaos_env._base import Seed, arrays_with_prefix, check_seeds, integer_array, whole_number
from kaos_env._core import Flags, Game, InnerBatch, Records, validate_positions
from kaos_env._jit import locked, take_rows
from kaos_env.stored import picklable

from .actor import Actor
from .fitting import fit_policy
from .joined import JoinedBatches
from .policy import Actions, Masks, Observations, Policy, can_act_on_rows, policy_name
from .pool import Pool
from .rewards import RewardFunction
from .sampling import RandomPolicy
from .table_kernels import (
    LEARNER,
    RANDOM_SEAT,
    Indices,
    assign_seats,
    collect_results,
    group_rows_by_policy,
)

Opponents: TypeAlias = Policy | str | Sequence[Policy | str] | Pool | None
Games: TypeAlias = NDArray[Any] | list[int] | slice
_SAVED_ARRAYS = "seated", "rows", "terminated", "truncated", "_owed"
_DERIVED_ATTRIBUTES = "joined", "_deciding_rows", "_groups", "_grouped_policies"
_NOT_IN_THE_POOL = "a seat is assigned to an opponent that is not in the pool"
_STREAM = 0x7AB1E
"""A constant mixed into the table's seed, so that its random stream differs from the games'."""


@picklable
class Table:
    """A set of games in which the caller plays some seats and opponents play the others.

    The caller's seats are called learners. The games are numbered consecutively across the batches.
    The seats of all the games are also numbered consecutively, and these numbers are called rows.
    With 4 players in each game, game 1 has the rows 4 to 7.

    A game that has ended keeps its final state until `reset`, so its last observation can still be
    read.

    Args:
        batches: Batches that all play the same game. Their player counts and other settings may
            differ. They must have `autoreset=False`, and must not belong to another table.
        opponents: One policy for all the other seats, a list of policies (seated clockwise from the
            first learner), a `Pool`, or None for random play. A name can stand for a policy.
        learner_seats: The number of learners in each game.
    """

    reward_function: RewardFunction | None = None
    """A user's function whose results replace the game's rewards after every engine step."""

    _drawn: Actions | None = None
    """The opponents' actions for the next engine step, if `trials` has already chosen them."""

    def __init__(
        self, batches: Sequence[InnerBatch], opponents: Opponents = None, learner_seats: int = 1
    ) -> None:
        self.batches = list(batches)
        sizes = [batch.num_games for batch in batches]
        self.num_games = sum(sizes)
        self.players = np.repeat([batch.num_players for batch in batches], sizes)
        """The number of players in each game."""
        self.learner_seats = whole_number("learner_seats", learner_seats, 1, self.players.min())
        self.first_row = np.cumsum(self.players) - self.players
        """The row of seat 0 in each game."""
        self._build_derived()
        self._in_seat_order = isinstance(opponents, list | tuple)
        """Whether the pool's policies are seated in order, instead of being sampled."""
        self.pool = self._as_pool(opponents)
        for policy in self.pool.policies:  # fail early if a policy was made for another game
            fit_policy(policy, self.game)
        self._actors: list[Actor] = []
        self.rng = np.random.default_rng(0)
        self._started = False

        self.seated = np.full(self.players.sum(), LEARNER)
        """For each row, the pool index of the policy that plays it, or `LEARNER`."""
        self.rows = np.zeros((self.num_games, self.learner_seats), np.intp)
        """The learners' rows, `[games, learner_seats]`."""
        self.terminated = np.zeros(self.num_games, np.bool_)
        self.truncated = np.zeros(self.num_games, np.bool_)
        self._owed = np.zeros(self.rows.shape)
        """The learners' accumulated rewards that `step` has not returned yet."""
        self.watchers: dict[int, Callable[[Game, Records], None]] = {}
        """Callbacks by game index. Each is called after every reset and engine step of its game."""

    def _build_derived(self) -> None:
        """Create the attributes that are left out of copies and pickles."""
        self.joined = JoinedBatches(self.batches)
        self._deciding_rows = np.zeros(self.players.sum(), np.intp)
        """A buffer for the rows in which an opponent has to decide, sorted by policy."""
        self._groups: list[tuple[int, int, Any]] = []
        """The cached result of `_policy_groups`."""
        self._grouped_policies: list[Policy] = []
        """The policies for which `_groups` was computed."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in _DERIVED_ATTRIBUTES
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._build_derived()
        for actor in self._actors:
            actor.set_game(self.game)

    def _as_pool(self, opponents: Any) -> Pool:
        if isinstance(opponents, Pool):
            return opponents
        if not self._in_seat_order:
            return Pool([RandomPolicy() if opponents is None else self._load_if_named(opponents)])
        for players in np.unique(self.players):
            if len(opponents) not in (players - 1, players - self.learner_seats):
                raise ValueError(
                    f"opponents lists {len(opponents)} policies, but a game with {players} players "
                    f"needs {players - self.learner_seats}; give a list of that length, a single "
                    "policy, or a Pool"
                )
        return Pool(list(map(self._load_if_named, opponents)) or [RandomPolicy()])

    def _load_if_named(self, opponent: Any) -> Any:
        """Load an opponent that is given by name, and return any other opponent unchanged.

        Names are accepted because a Gymnasium spec can store a name as JSON, but not a policy.
        """
        if isinstance(opponent, str):
            return pkgutil.resolve_name("kaos_agents._core:load_policy")(opponent, self.game)
        return opponent

    @property
    def _lock(self) -> threading.RLock:
        """The first batch's lock, which guards all the batches."""
        return self.batches[0].lock

    @property
    def game(self) -> Game:
        """The first batch's `Game`.

        Other batches may have different settings, but the opponents are adapted only to this game.
        """
        return self.batches[0].get_game()

    @property
    def actors(self) -> Sequence[Actor]:
        """The `Actor` that runs each of the pool's policies. Actors are created on first use."""
        return self._actors

    @property
    def ended(self) -> Flags:
        return self.terminated | self.truncated

    @property
    def seats(self) -> NDArray[np.intp]:
        """The learners' seats, `[games, learner_seats]`."""
        return np.asarray(self.rows - self.first_row[:, None])

    def observation(self, games: Games = slice(None), out: Any = None) -> Observations:
        """Return a copy of the learners' observations, ordered by game and then by learner.

        The copy is written to `out` if that is given, here and in the next two methods.
        """
        return take_rows(self.joined.observations, self.rows[games].ravel(), out)

    def observation_for(self, actor: Actor, games: Games = slice(None)) -> Observations:
        """Return what `observation` does, in the version of the game that the actor reads."""
        return self.joined.observe(self.rows[games].ravel(), actor.game)

    def action_mask(self, games: Games = slice(None), out: Any = None) -> Masks:
        """Return a copy of the learners' action masks, in the order of `observation`."""
        return take_rows(self.joined.masks, self.rows[games].ravel(), out)

    def state(self, games: Games = slice(None), out: Any = None) -> Observations:
        """Return the learners' global states, in the order of `observation`.

        Each state is relative to the learner's seat, and follows the game's `seat_state_layout`.
        """
        return self.joined.states(self.rows[games].ravel(), out)

    def locate(self, game: int) -> tuple[InnerBatch, int]:
        """Return the batch that contains a game, and the game's index in that batch."""
        batch_index = self.joined.batch_of[game]
        return self.batches[batch_index], int(game - self.joined.first_games[batch_index])

    def last_infos(self, games: ArrayLike) -> dict[str, NDArray[Any]]:
        """Return the learners' infos as one array for each key, in the order of `observation`.

        For a game that has ended, these are the final values.
        """
        game_indices, records = np.repeat(games, self.learner_seats), self.joined.records
        seats = self.rows[np.asarray(games)].ravel() - self.first_row[game_indices]
        return {
            "winner": records["winner"][game_indices].astype(np.int64),
            "progress": records["progress"][game_indices, seats].astype(np.int64),
            "illegal_actions": records["illegal_count"][game_indices, seats],
            "TimeLimit.truncated": self.truncated[game_indices],
            "seat": seats,
        }

    def field(self, name: str) -> NDArray[Any]:
        """Return a copy of one record field for every game, such as `winner` or `progress`."""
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
        """Start new games, assign the seats, and advance to the learners' first decision.

        A game can end before any learner has made a decision. The next `step` then plays no action
        in that game, but returns its rewards.

        Args:
            seed: One integer, or a list with a seed or None for every game. With an integer, the
                first batch is seeded with that integer, and each later batch is seeded with that
                integer plus a different offset.
            where: A boolean mask of the games to reset. None resets all games.
            seats: The learners' seats in each game that is reset, `[games, learner_seats]`. None
                chooses random seats in all games. An entry of None does so in one game.
            positions: A start position or None for each game that is reset.
        """
        seed = check_seeds(seed, self.num_games)
        where = np.ones(self.num_games, np.bool_) if where is None else where.copy()
        games = where.nonzero()[0]
        if seats is not None:
            seats = self._checked_seats(seats, games)
        if positions is not None:
            validate_positions(positions, len(games))
        self.joined.reset(seed, where, positions)
        game_rngs = {}
        if isinstance(seed, tuple):
            game_rngs = {i: _table_rng(seed[g]) for i, g in enumerate(games) if seed[g] is not None}
        if isinstance(seed, int):
            self.rng = _table_rng(seed)
        elif not self._started:
            self.rng = _table_rng(None)
        self._started = True
        self._assign_seats(games, seats, game_rngs)
        self._owed[games] = 0
        self._advance(self._collect_results())

    def reseed(self, seed: int) -> None:
        """Reseed the games and the opponents, without changing the positions."""
        for index, batch in enumerate(self.batches):
            batch.reseed(seed + (index << 64))  # a different seed for each batch
        self.rng = _table_rng(seed)

    def _checked_seats(self, seats: Any, games: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return `seats` as a checked array, with `RANDOM_SEAT` for games whose entry is None."""
        if isinstance(seats, list) and any(is_random := [row is None for row in seats]):
            filled = [[0] * self.learner_seats if row is None else row for row in seats]
            return np.where(
                np.array(is_random)[:, None], RANDOM_SEAT, self._checked_seats(filled, games)
            )
        seat_array = integer_array("seats", seats, (len(games), self.learner_seats))
        if len(
            out_of_range := np.argwhere(
                (seat_array < 0) | (seat_array >= self.players[games, None])
            )
        ):
            game, learner = out_of_range[0]
            # This call always raises, with the standard message for a value that is out of range.
            whole_number("seat", seat_array[game, learner], 0, self.players[games[game]] - 1)
        return seat_array.astype(np.intp)

    def _assign_seats(
        self, games: NDArray[np.intp], seats: Any, game_rngs: dict[int, np.random.Generator]
    ) -> None:
        """Seat the learners and opponents of `games`, and reset the opponents' recurrent states.

        `game_rngs[i]` is the generator of `games[i]`, and exists only if that game was given its
        own seed. The learners of such a game get the same seats as in a single environment with
        that seed. The first of these generators then replaces `self.rng`.
        """
        shape = len(games), self.players.max()
        seats = np.full((len(games), self.learner_seats), RANDOM_SEAT) if seats is None else seats
        uniforms = self.rng.random(shape) if RANDOM_SEAT in seats else np.zeros(shape)
        if game_rngs and RANDOM_SEAT in seats:
            uniforms[list(game_rngs)] = [rng.random(shape[1]) for rng in game_rngs.values()]
        self.rng = next(iter(game_rngs.values()), self.rng)
        sampled = np.zeros(shape, np.intp)
        if len(self.pool) > 1 and not self._in_seat_order:
            sampled[:] = self.pool.draw(*shape, self.rng)
        edges, in_order = self.joined.edges, self._in_seat_order
        assign_seats(games, edges, seats, uniforms, sampled, in_order, self.rows, self.seated)
        if any(actor.is_recurrent for actor in self._actors):
            offsets, players = np.arange(shape[1]), self.players[games, None]
            clockwise = self.first_row[games, None] + (self.seats[games, :1] + offsets) % players
            rows = clockwise[offsets < players]
            for index, actor in enumerate(self._actors):
                actor.reset_recurrent_state(rows[self.seated[rows] == index])

    @locked
    def step(self, actions: ArrayLike, active: Flags | None = None) -> NDArray[np.float64]:
        """Play the learners' actions, and advance each game to a learner's decision or its end.

        Args:
            actions: Integers `[games, learner_seats]`. An invalid action raises `ValueError`, and
                leaves the games unchanged.
            active: A boolean mask of the games to step. None steps all games that have not ended.

        Returns:
            The rewards `[games, learner_seats]`. Steps in which the learners can only wait are
            played automatically, and their rewards are included.
        """
        self.batches[0].require_reset()
        action_array, playing = (
            integer_array("actions", actions, self.rows.shape),
            self.joined.playing,
        )
        np.logical_not(self.ended, out=playing)
        if active is not None:
            playing &= active
        # `set_actions` checks the actions, so any error is raised before an opponent uses `rng`.
        self.joined.set_actions(self.rows, action_array)
        self._advance(bool(playing.any()))
        rewards = self._owed.copy() if active is None else np.where(active[:, None], self._owed, 0)
        self._owed -= rewards
        return rewards

    @contextlib.contextmanager
    def trials(self) -> Iterator[Callable[[Actions, Flags], NDArray[np.float64]]]:
        """Return a context in which actions can be tried out. Call `step` next, for all games.

        The context's value is a function like `step`, which needs legal actions. Each call starts
        from the games as they were on entry, with the same random state and the same first actions
        of the opponents. The next real `step` uses those actions too.
        """
        joined, ends = self.joined, (self.terminated.copy(), self.truncated.copy())
        records = joined.records.view(np.uint8).reshape(self.num_games, -1)
        start, owed, changed = records.copy(), self._owed.copy(), np.zeros(self.num_games, np.bool_)
        np.logical_not(self.ended, out=joined.playing)
        self._choose_opponent_actions()
        drawn = joined.actions.copy()

        def undo() -> None:
            records[changed], self._owed[:] = start[changed], owed
            self.terminated[:], self.truncated[:] = ends

        def play_trial(actions: Actions, active: Flags) -> NDArray[np.float64]:
            undo()
            joined.playing[:] = changed[:] = active
            joined.actions[self.rows], self._drawn = actions, drawn
            self._advance(bool(active.any()), is_trial=True)
            return self._owed - owed

        try:
            yield play_trial
        finally:
            undo()
            for batch in self.batches:
                batch.observe()
            self._drawn = drawn

    def _advance(self, any_playing: bool, is_trial: bool = False) -> None:
        """Step the games in `joined.playing` until each has ended or needs a learner's decision."""
        while any_playing:
            if self._drawn is None:
                self._choose_opponent_actions(update_state=not is_trial)
            else:
                np.copyto(self.joined.actions, self._drawn, where=self.seated != LEARNER)
                self._drawn = None
            self.joined.play()
            try:
                if self.reward_function is not None:
                    self.joined.replace_rewards(self.reward_function, self.seated == LEARNER)
            finally:  # even after an error, the table must know which games have ended
                any_playing = self._collect_results()

    def _choose_opponent_actions(self, update_state: bool = True) -> None:
        """Write the opponents' actions into `joined.actions`, calling policies in pool order."""
        joined, ends = self.joined, np.empty(len(self.pool), np.intp)
        joined_arrays = joined.playing, joined.edges, joined.deciding
        if not group_rows_by_policy(*joined_arrays, self.seated, self._deciding_rows, ends):
            raise ValueError(_NOT_IN_THE_POOL)
        starts = [0, *ends.tolist()]  # the index in `_deciding_rows` of each policy's first row
        for first_policy, stop_policy, group_act in self._policy_groups():
            if starts[first_policy] < starts[stop_policy]:
                rows = self._deciding_rows[starts[first_policy] : starts[stop_policy]]
                joined.actions[rows] = self._act(first_policy, group_act, rows, update_state)

    def _act(self, first_policy: int, group_act: Any, rows: Indices, update_state: bool) -> Any:
        """Return the actions of one of the `_policy_groups` in the rows that it plays."""
        if group_act:
            policy_indices = self.seated[rows] - first_policy
            return group_act(self.joined.observations, rows, policy_indices, self.rng)
        actor = self._actor(first_policy)
        return actor.act_on_rows(self.joined, rows, self.rng, update_state=update_state)

    def _policy_groups(self) -> list[tuple[int, int, Any]]:
        """Split the pool into groups of consecutive policies that can act in a single call.

        Consecutive policies form a group if they pass `can_act_on_rows` and have the same
        `batching_key`. Such policies have a method `batched_act(policies)`, which returns a
        function `(observations, rows, policy_indices, rng)` for the whole group. That function
        gives the same actions as calling the policies one by one.

        Returns:
            A tuple `(start, stop, function)` for each group, where `start:stop` is its range in the
            pool. `function` is None for a group of one policy.
        """
        policies: list[Any] = self.pool.policies
        cached = self._grouped_policies
        if len(cached) != len(policies) or not all(map(operator.is_, cached, policies)):
            keys = [
                getattr(policy, "batching_key", index) if can_act_on_rows(policy) else index
                for index, policy in enumerate(policies)
            ]
            groups = []
            for _, group in itertools.groupby(range(len(keys)), keys.__getitem__):
                first, *others = indices = list(group)
                members = [self._actor(index).player for index in indices] if others else None
                groups.append(
                    (first, first + len(indices), members and members[0].batched_act(members))
                )
            self._groups, self._grouped_policies = groups, list(policies)
        return self._groups

    def _collect_results(self) -> bool:
        """Collect the last step's rewards and end flags, and call `watchers`.

        Returns whether any game needs another step.
        """
        playing = self.joined.playing
        watched = [game for game in self.watchers if playing[game]]
        results = self._owed, self.terminated, self.truncated
        any_playing = collect_results(playing, self.rows, self.joined.outputs, *results)
        for game in watched:
            batch = self.locate(game)[0]
            self.watchers[game](batch.get_game(), batch.records)
        return any_playing

    def _actor(self, index: int) -> Actor:
        """Return the `Actor` of a policy in the pool, creating it if the policy is new."""
        for policy in self.pool.policies[len(self._actors) :]:
            self._actors.append(Actor(policy, len(self.seated), self.game))
        if self._actors[index].policy is not self.pool.policies[index]:
            self._actors[index] = Actor(self.pool.policies[index], len(self.seated), self.game)
        return self._actors[index]

    @locked
    def state_dict(self) -> dict[str, NDArray[Any]]:
        """Return the games, the seating and the opponents' recurrent states as arrays.

        The result leaves out `rng` and any recurrent state that is not numeric.
        """
        arrays = {name: getattr(self, name).copy() for name in _SAVED_ARRAYS}
        for batch_index, batch in enumerate(self.batches):
            arrays |= {f"{batch_index}.{key}": value for key, value in batch.state_dict().items()}
        for index in range(len(self.pool)):
            state = self._actor(index).recurrent_state_arrays()
            if all(array.dtype.kind in "biuf" for array in state):
                arrays |= {f"memory.{index}.{n}": array.copy() for n, array in enumerate(state)}
        return arrays

    @locked
    def load_state_dict(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Restore the table from the result of `state_dict`."""
        for name in _SAVED_ARRAYS:
            if np.shape(arrays.get(name, ())) != getattr(self, name).shape:
                raise ValueError(f"the saved table state lacks {name!r}, or it has the wrong shape")
        self._checked_seats(arrays["rows"] - self.first_row[:, None], np.arange(self.num_games))
        if not LEARNER <= arrays["seated"].min() <= arrays["seated"].max() < len(self.pool):
            raise ValueError(_NOT_IN_THE_POOL)
        for batch_index, batch in enumerate(self.batches):
            batch.load_state_dict(arrays_with_prefix(arrays, f"{batch_index}."))
        for name in _SAVED_ARRAYS:
            getattr(self, name)[:] = arrays[name]
        for index, actor in enumerate(map(self._actor, range(len(self.pool)))):
            keys = [f"memory.{index}.{n}" for n in range(len(actor.recurrent_state_arrays()))]
            if not all(key in arrays for key in keys):
                name = policy_name(actor.policy)
                warnings.warn(
                    f"the recurrent state of {name} was not stored, so it is reset", stacklevel=2
                )
            elif keys:
                actor.load_recurrent_state([arrays[key] for key in keys])
        self._started = True


def _table_rng(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else [seed, _STREAM])
