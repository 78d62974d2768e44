"""Timing of other libraries (the peers), each used in the fastest way that its API allows."""

import importlib
import random
from time import perf_counter
from typing import Any

import numpy as np

from kaos_agents._core import MissingLibrary

from .pettingzoo_loops import AECWorkload, ParallelWorkload
from .timing import Workload, format_observation_size


def import_peer(peer: str, module: str) -> Any:
    """Import a module of the library named `peer`, or raise `MissingLibrary`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        libraries = 'jaxmarl pgx open_spiel "pettingzoo[classic]"'
        fix = f"to compare with other libraries, run: pip install {libraries}"
        raise MissingLibrary(f"{peer} is not installed ({error}); {fix}") from None


def rps_parallel() -> Workload:
    module = import_peer("PettingZoo classic", "pettingzoo.classic.rps.rps")
    return ParallelWorkload("PettingZoo rps_v2, parallel", module.parallel_env())


def leduc_aec() -> Workload:
    module = import_peer("PettingZoo classic", "pettingzoo.classic.rlcard_envs.leduc_holdem")
    return AECWorkload("PettingZoo leduc_holdem_v4", module.env())


class PgxWorkload(Workload):
    """A benchmark of Pgx's `jit(vmap(step))`, with automatic resets.

    Creating the random keys is not timed.
    """

    name = "Pgx leduc_holdem"

    def __init__(self, games: int) -> None:
        pgx, jax = import_peer("Pgx", "pgx"), import_peer("Pgx", "jax")
        env = pgx.make("leduc_holdem")
        step = import_peer("Pgx", "pgx.experimental").auto_reset(env.step, env.init)

        def sample(key: Any, mask: Any) -> tuple[Any, Any, Any]:
            key, action_key, step_key = jax.random.split(key, 3)
            actions = jax.random.categorical(action_key, jax.numpy.where(mask, 0.0, -np.inf))
            return key, actions, jax.random.split(step_key, games)

        self.games, self._wait = games, jax.block_until_ready
        self._sample, self._step = jax.jit(sample), jax.jit(jax.vmap(step))
        self._key = jax.device_put(jax.random.PRNGKey(0), jax.devices("cpu")[0])
        self._state = jax.jit(jax.vmap(env.init))(jax.random.split(self._key, games))
        observation = self._state.observation
        self.observation_label = format_observation_size(
            observation.size // games, observation.dtype, env.num_actions
        )

    def step(self) -> tuple[int, float]:
        sampled = self._sample(self._key, self._state.legal_action_mask)
        self._key, actions, keys = self._wait(sampled)
        start = perf_counter()
        self._state = self._wait(self._step(self._state, actions, keys))
        return self.games, perf_counter() - start


class OpenSpielWorkload(Workload):
    """A benchmark of OpenSpiel's C++ Leduc poker, called through its Python bindings.

    The bindings have no batching. Sampling the actions and the dealt cards is not timed.
    """

    name = "OpenSpiel leduc_poker"

    def __init__(self) -> None:
        self._game = game = import_peer("OpenSpiel", "pyspiel").load_game("leduc_poker")
        self._state = game.new_initial_state()
        self._random = random.Random(0)
        self.observation_label = format_observation_size(
            game.observation_tensor_size(), "float", game.num_distinct_actions()
        )

    def step(self) -> tuple[int, float]:
        state = self._state
        # Uniform sampling is also right at chance nodes, because all cards are equally likely.
        action = self._random.choice(state.legal_actions())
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
