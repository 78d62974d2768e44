"""The peers, each driven in the fastest way that its public interface offers."""

import importlib
import random
from time import perf_counter
from typing import Any

import numpy as np

from kaos_agents._core import MissingLibrary

from .pettingzoo_loops import AECSide, ParallelSide
from .timing import Side, sizes


def _load(peer: str, module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = 'for the peers, run: pip install pgx open_spiel "pettingzoo[classic]"'
        raise MissingLibrary(f"{peer} is not installed ({error}); {advice}") from None


def rps_parallel() -> Side:
    module = _load("PettingZoo classic", "pettingzoo.classic.rps.rps")
    return ParallelSide("PettingZoo rps_v2, parallel", module.parallel_env())


def leduc_aec() -> Side:
    module = _load("PettingZoo classic", "pettingzoo.classic.rlcard_envs.leduc_holdem")
    return AECSide("PettingZoo leduc_holdem_v4", module.env())


class PgxSide(Side):
    """`jit(vmap(step))` with Pgx's own automatic reset. Making its random keys is not counted."""

    name = "Pgx leduc_holdem"

    def __init__(self, games: int) -> None:
        pgx, jax = _load("Pgx", "pgx"), _load("Pgx", "jax")
        env = pgx.make("leduc_holdem")
        step = _load("Pgx", "pgx.experimental").auto_reset(env.step, env.init)

        def choose(key: Any, mask: Any) -> tuple[Any, Any, Any]:
            key, for_actions, for_games = jax.random.split(key, 3)
            actions = jax.random.categorical(for_actions, jax.numpy.where(mask, 0.0, -np.inf))
            return key, actions, jax.random.split(for_games, games)

        self.games, self._wait = games, jax.block_until_ready
        self._choose, self._step = jax.jit(choose), jax.jit(jax.vmap(step))
        self._key = jax.device_put(jax.random.PRNGKey(0), jax.devices("cpu")[0])
        self._state = jax.jit(jax.vmap(env.init))(jax.random.split(self._key, games))
        seen = self._state.observation
        self.observation = sizes(seen.size // games, seen.dtype, env.num_actions)

    def step(self) -> tuple[int, float]:
        chosen = self._choose(self._key, self._state.legal_action_mask)
        self._key, actions, keys = self._wait(chosen)
        start = perf_counter()
        self._state = self._wait(self._step(self._state, actions, keys))
        return self.games, perf_counter() - start


class OpenSpielSide(Side):
    """The C++ game through its bindings, which have no batch. Choosing cards is not counted."""

    name = "OpenSpiel leduc_poker"

    def __init__(self) -> None:
        self._game = game = _load("OpenSpiel", "pyspiel").load_game("leduc_poker")
        self._state = game.new_initial_state()
        self._random = random.Random(0)
        self.observation = sizes(
            game.observation_tensor_size(), "float", game.num_distinct_actions()
        )

    def step(self) -> tuple[int, float]:
        state = self._state
        action = self._random.choice(state.legal_actions())  # each card is as likely as another
        start = perf_counter()
        state.apply_action(action)
        player = state.current_player()
        if player >= 0:
            state.observation_tensor(player)
            state.legal_actions_mask(player)
        elif state.is_terminal():
            state.returns()
            self._state = self._game.new_initial_state()
        return int(player >= 0), perf_counter() - start
