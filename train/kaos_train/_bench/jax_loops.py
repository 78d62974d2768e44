"""Timing of JaxMARL environments, ours and JaxMARL's own, inside `jit(scan(vmap(step)))`."""

from time import perf_counter
from typing import Any

from kaos_agents._core import Shipped
from kaos_env._core import Game, bare_name

from .peers import import_peer
from .timing import Workload, format_observation_size

_SCAN_STEPS, _HANABI_SCAN_STEPS = 256, 16
"""The steps in one call. Either takes over 50 ms, which makes the cost of the call negligible."""
_WARM_UP_SCANS = 4
"""After this many scans, the games are at different stages, as in the batch's benchmark."""


class JaxWorkload(Workload):
    """A benchmark of a JaxMARL environment under random play, with automatic resets.

    Sampling the actions must not be timed. Each stretch of play is therefore run twice from the
    same state: once to sample the actions, and once to time the steps with those actions.

    The loop carries every agent's observation and mask, so that `jit` cannot leave them out. Our
    state contains the masks. For Hanabi, `legal_moves` is the function that computes them.
    """

    def __init__(
        self, name: str, env: Any, games: int, world_state: bool = False, legal_moves: Any = None
    ) -> None:
        jax = import_peer("JaxMARL", "jax")
        steps = _HANABI_SCAN_STEPS if legal_moves else _SCAN_STEPS
        jnp, keys_kept = jax.numpy, [*env.agents, *["world_state"] * world_state]

        def carried(observations: Any, state: Any) -> Any:
            masks = legal_moves and jax.vmap(legal_moves)(state)
            return state, {key: observations[key] for key in keys_kept}, masks

        def masks_in(carry: Any) -> Any:
            masks = carry[2] or jax.vmap(env.get_avail_actions)(carry[0])
            return jnp.stack([masks[agent] for agent in env.agents])

        def play(carry: Any, inputs: Any) -> Any:
            observations, state, *_ = jax.vmap(env.step)(inputs[0], carry[0], inputs[1])
            return carried(observations, state), None

        def sample_and_play(carry: Any, key: Any) -> Any:
            action_key, step_key = jax.random.split(key)
            counts = jax.lax.associative_scan(jnp.add, masks_in(carry).astype(jnp.int16), axis=2)
            drawn = jax.random.randint(action_key, counts.shape[:2], 0, counts[..., -1])
            actions = dict(zip(env.agents, (counts <= drawn[..., None]).sum(-1), strict=True))
            inputs = jax.random.split(step_key, games), actions
            return play(carry, inputs)[0], (inputs, (counts[..., -1] > 1).sum())

        def sample(carry: Any, key: Any) -> Any:
            keys = jax.random.split(key, 1 + steps)
            inputs, decisions = jax.lax.scan(sample_and_play, carry, keys[1:])[1]
            return keys[0], inputs, decisions.sum()

        self.name, self.games, self._wait = name, games, jax.block_until_ready
        self._sample = jax.jit(sample)
        self._play = jax.jit(lambda *arguments: jax.lax.scan(play, *arguments)[0], donate_argnums=0)
        self._key = jax.device_put(jax.random.key(0), jax.devices("cpu")[0])
        start = jax.jit(lambda keys: carried(*jax.vmap(env.reset)(keys)))
        self._carry = start(jax.random.split(self._key, games))
        observation = self._carry[1][env.agents[0]]
        self.observation_label = format_observation_size(
            observation.shape[1], observation.dtype, masks_in(self._carry).shape[2]
        )

    def step(self) -> tuple[int, float]:
        self._key, inputs, decisions = self._wait(self._sample(self._carry, self._key))
        start = perf_counter()
        self._carry = self._wait(self._play(self._carry, inputs))
        return int(decisions), perf_counter() - start


def kaos_in_jit(
    game: Game, games: int, world_state: bool = False, opponents: str | None = None
) -> Workload:
    make = import_peer("JaxMARL", "kaos_env.jaxmarl").make
    env = make(game.name, opponents=opponents and Shipped(opponents), **game.explicit_settings())
    name = f"{bare_name(game.name)} in jit" + ", with world_state" * world_state
    name += f", with {opponents} opponents" * bool(opponents)
    workload = JaxWorkload(name, env, games, world_state)
    for _ in range(_WARM_UP_SCANS):
        workload.step()
    return workload


def hanabi_in_jit(games: int) -> Workload:
    import_peer("JaxMARL", "kaos_env.jaxmarl")  # which imports JaxMARL without its printing
    env = import_peer("JaxMARL", "jaxmarl").make("hanabi")
    return JaxWorkload("JaxMARL hanabi", env, games, legal_moves=env.get_legal_moves)
