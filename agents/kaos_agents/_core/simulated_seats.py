"""The policies that play the seats of a batch of sampled games, with their recurrent states."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

from kaos_env._core import Flags, Game
from kaos_env._play import (
    Actions,
    Actor,
    JoinedBatches,
    Policy,
    Pool,
    draw_seats,
    flatten_policies,
    select_state,
)

from .network import BaseNetwork, RecurrentNetwork

Rivals: TypeAlias = Policy | Pool | Sequence[Policy | Pool]
"""A model of the rivals: one policy for all, a pool to sample from, or either for each rival."""


def check_rival_count(rivals: Rivals, players: int) -> None:
    """Raise `ValueError` if `rivals` is a list that does not have a policy for each rival."""
    if isinstance(rivals, list | tuple) and len(rivals) != players - 1:
        raise ValueError(
            f"rivals lists {len(rivals)} policies, but a game with {players} players needs "
            f"{players - 1}; give a list of that length, a single policy, or a Pool"
        )


def is_same_network(first: object, second: object) -> bool:
    """Return whether two policies are networks with the same weights, and so the same memory."""
    if not (isinstance(first, BaseNetwork) and isinstance(second, BaseNetwork)):
        return False
    return first is second or (first.sha256 is not None and first.sha256 == second.sha256)


class SimulatedSeats:
    """The players of a batch of sampled games. Seat 0 is the seat that the games were sampled for.

    Args:
        joined: The batch of games.
        game: The game, in the version that a policy reads unless it has a `game_version`.
        base: The policy of seat 0.
        rivals: The policies of the other seats. A pool is sampled once for each game.
        critic: The network that will evaluate seat 0's positions, if any.
        state: The recurrent state of `base` in each game, or None for its initial state.
        rng: The generator that samples from a pool.
    """

    def __init__(
        self,
        joined: JoinedBatches,
        game: Game,
        base: Policy,
        rivals: Rivals,
        critic: BaseNetwork | None,
        state: Any,
        rng: Generator,
    ) -> None:
        self.joined, shape = joined, joined.batches[0].reward.shape
        check_rival_count(rivals, shape[1])
        lineup: Any = rivals if isinstance(rivals, list | tuple) else [rivals] * (shape[1] - 1)
        distinct = list({id(policy): policy for policy in flatten_policies(lineup)}.values())
        self._seated = np.zeros(shape, np.intp)
        """For each seat of each game, the index of its actor."""
        self._seated[:, 1:] = 1 + draw_seats(lineup, distinct, shape[0], rng)
        self._actors = [Actor(p, self._seated.size, game) for p in (base, *distinct)]
        self._critic = self._actors[0]
        """The actor whose recurrent state is the critic's."""
        if critic is not None and not is_same_network(critic, base):
            self._critic = Actor(critic, self._seated.size, game)  # type: ignore[arg-type]
        if state is not None:
            self._load_state(base, state)

    def _load_state(self, base: Policy, state: Any) -> None:
        """Give seat 0 its state. A rival who is the same network gets a guess based on it."""
        games, players = self._seated.shape
        rows = np.arange(games * players)
        self._actors[0].store_state(rows[::players], state)
        for actor in self._actors[1:]:
            if isinstance(base, RecurrentNetwork) and is_same_network(actor.policy, base):
                actor.store_state(rows, select_state(base.state_of_rivals(state), rows // players))

    def _recurrent_actors(self) -> list[Actor]:
        return [a for a in dict.fromkeys([*self._actors, self._critic]) if a.is_recurrent]

    def save(self) -> list[Any]:
        """Return a copy of all the recurrent states, for `restore`."""
        return [actor.state_of(np.arange(self._seated.size)) for actor in self._recurrent_actors()]

    def restore(self, states: list[Any]) -> None:
        for actor, state in zip(self._recurrent_actors(), states, strict=True):
            actor.store_state(np.arange(self._seated.size), state)

    def decide(self, active: Flags, rng: Generator, ask_seat_0: bool = True) -> Actions:
        """Return the actions `[games, seats]` for one step of the `active` games.

        A seat that has no decision gets action 0. If `ask_seat_0` is false, seat 0's action is
        meaningless, and its policy is called only if it has a recurrent state to advance.
        """
        deciding = self.joined.batches[0].deciding & active[:, None]
        actions = np.zeros(deciding.shape, np.int64)
        for index, actor in enumerate(self._actors):
            rows = np.flatnonzero(deciding & (self._seated == index))
            if len(rows) and (index or ask_seat_0 or actor.is_recurrent):
                actions.flat[rows] = actor.act_on_rows(self.joined, rows, rng)
            if len(rows) and not index and self._critic is not actor and self._critic.is_recurrent:
                self._critic.act_on_rows(self.joined, rows, rng)  # only to advance its memory
        return actions

    def values(self, games: Flags) -> Any:
        """Return the critic's value of seat 0's position in each of the selected games."""
        rows, critic = np.flatnonzero(games) * self._seated.shape[1], self._critic
        inputs = self.joined.observe(rows, critic.game), self.joined.states(rows)
        return critic.policy.critic_value(*inputs, critic.state_of(rows))
