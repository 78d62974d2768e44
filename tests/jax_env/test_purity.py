"""A game's results depend only on its key, state and actions, under every transformation."""

import functools
import pickle
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import kaos_agents
from jax_games import equal, index, keys, random_actions, rollout
from kaos_agents._core.loading import names
from kaos_env import jaxmarl

SHORT = {"num_players": 4, "ticks_per_round": 3, "max_cycles": 7}


class Counter:
    """A user's policy with nested memory, which uses its generator in several ways."""

    def initial_state(self, n):
        return {"count": np.zeros(n, np.int16), "pair": (np.ones((n, 3), bool), np.zeros((n, 1)))}

    def act(self, observation, action_mask, rng, state):
        state["count"] += rng.integers(1, 3)
        legal = map(np.flatnonzero, action_mask)
        return [rng.permutation(a)[n % len(a)] for a, n in zip(legal, state["count"])], state  # noqa: B905


def everyone(game, **settings):
    """A pool of all the built-in policies but the slow search, and of a user's."""
    built_in = [name for name in names(game) if name not in ("search", "champion_v0")]
    return kaos_agents.Pool([*(kaos_agents.load(n, game, **settings) for n in built_in), Counter()])


@pytest.fixture(scope="module", params=["all seats", "kaos opponents", "race opponents"])
def env(request):
    if request.param == "race opponents":
        settings = {"num_players": 2, "track": "." * 12}
        return jaxmarl.make("spin_race", opponents=everyone("spin_race_v0", **settings), **settings)
    opponents = None if request.param == "all seats" else everyone("super_kaos_v0")
    return jaxmarl.make("super_kaos", opponents=opponents, **SHORT)


@functools.cache
def player(env):
    return jax.jit(jax.vmap(lambda key: rollout(env, key, 20)))


def test_a_game_is_the_same_alone_and_in_nested_vmaps(env):
    nested = jax.vmap(player(env))(keys(0, 3, 8))
    assert nested[3]["__all__"].any(axis=-1).all()
    assert not equal(index(nested, (0, 0)), index(nested, (0, 1)))
    alone = jax.jit(lambda key: rollout(env, key, 20))
    for place in (0, 0), (1, 5), (2, 7):
        assert equal(alone(keys(0, 3, 8)[place]), index(nested, place))


def test_threads_get_what_one_thread_gets(env):
    inputs = [keys(seed, 64) for seed in range(8)]
    expected = list(map(player(env), inputs))
    with ThreadPoolExecutor(4) as pool:
        assert equal(list(pool.map(player(env), inputs)), expected)


def test_an_old_state_can_be_stepped_again_and_only_the_key_changes_the_result(env):
    key = jax.random.key(0)
    state = env.reset(key)[1]
    before, actions = index(state, ...), random_actions(env, key, state)
    first = env.step(key, state, actions)
    env.step(key, first[1], actions)
    assert equal(state, before)
    assert equal(env.step(key, state, actions), first)
    assert equal(env.step(jax.random.key_data(key), before, actions), first)
    states = jax.vmap(env.reset)(keys(0, 64))[1]
    offers = dict.fromkeys(env.agents, np.ones(64, int))
    outcomes = [jax.vmap(env.step)(keys(seed, 64), states, offers)[0] for seed in (1, 2)]
    assert not equal(*outcomes)


def test_step_is_step_env_followed_by_a_reset(env):
    observations, states, *_ = index(player(env)(keys(0, 64)), (slice(None), 5))
    assert equal(jax.vmap(env.get_obs)(states), observations)
    arguments = keys(1, 64), states, dict.fromkeys(env.agents, np.ones(64, int))
    stepped, plain = jax.vmap(env.step)(*arguments), jax.vmap(env.step_env)(*arguments)
    done, fresh = np.asarray(plain[1].done), jax.vmap(env.reset)(keys(1, 64))
    assert done.any()
    assert equal(stepped[2:], plain[2:])
    assert equal(jax.vmap(env.get_final_obs)(stepped[1]), plain[0])
    for where, expected in (done, fresh), (~done, plain):
        assert equal(
            index((stepped[0], stepped[1].data), where),
            index((expected[0], expected[1].data), where),
        )

    start = env.reset(jax.random.key(9))
    restarted = jax.vmap(env.step, (0, 0, 0, None))(*arguments, start[1])
    assert equal(index(restarted[0], done.argmax()), start[0])
    assert equal(index(restarted[:2], ~done), index(plain[:2], ~done))
    assert equal(jax.vmap(env.get_final_obs)(restarted[1]), plain[0])

    again = jax.vmap(env.step_env)(arguments[0], plain[1], arguments[2])
    assert equal(index((again[0], *again[3:]), done), index((plain[0], *plain[3:]), done))
    assert not again[2]["agent_0"][done].any()
    assert not jax.vmap(env.step)(arguments[0], plain[1], arguments[2])[1].step[done].max() > 2


def test_the_path_for_other_devices_gives_the_same_results(env, monkeypatch):
    expected = player(env)(keys(0, 64))
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *args, cpu, default: default(*args))
    copy = (
        pickle.loads(pickle.dumps(env))
        if env.num_agents > 1
        else jaxmarl.make(env.game, opponents=env._games.opponents, **env.settings)
    )
    traced = player(copy).trace(keys(0, 64))
    assert "pure_callback" in str(traced.jaxpr)
    assert equal(player(copy)(keys(0, 64)), expected)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_only_the_cpu_gets_the_callback_that_writes_in_place(platform, monkeypatch):
    """The real `pure_callback` can be lowered only for a device that is present."""

    def stand_in(function, shapes, *inputs, vmap_method):
        return [jax.numpy.zeros(shape.shape, shape.dtype) for shape in shapes]

    monkeypatch.setattr(jax, "pure_callback", stand_in)
    traced = jax.jit(jax.vmap(jaxmarl.make("kaos").reset)).trace(keys(0, 2))
    assert "buffer_python" in traced.lower().as_text()
    assert "buffer_python" not in traced.lower(lowering_platforms=(platform,)).as_text()


def test_a_network_that_acts_in_chunks_and_engine_threads_change_nothing():
    def first_step(step_keys, **options):
        env = jaxmarl.make("super_kaos", opponents="champion", **options)
        return jax.vmap(lambda key: env.step(key, env.reset(key)[1], {"agent_0": 1}))(step_keys)

    many = first_step(keys(0, 1000))
    assert equal(index(many, slice(990, None)), first_step(keys(0, 1000)[990:]))
    assert equal(many, first_step(keys(0, 1000), threads=2))


def test_a_constant_key_does_not_freeze_the_randomness():
    env, key = jaxmarl.make("spin_race", track="." * 200), jax.random.key(0)
    state, scores = env.reset(key)[1], set()
    for _ in range(8):
        state = env.step(key, state, dict.fromkeys(env.agents, 8))[1]
        scores.add(tuple(env.snapshot(state)["last_scores"]))
    assert len(scores) > 4


def test_changing_a_pool_does_not_change_the_environment():
    pool = kaos_agents.training_pool("super_kaos")
    env, untouched = (jaxmarl.make("super_kaos", opponents=pool, **SHORT) for _ in range(2))
    expected = player(untouched)(keys(0, 8))
    pool.add(Counter(), 100)
    assert equal(player(env)(keys(0, 8)), expected)


def test_other_key_types_64_bit_mode_and_no_games():
    env = jaxmarl.make("super_kaos", **SHORT)
    expected = env.reset(jax.random.key(3))
    assert not equal(*(env.reset(jax.random.key(seed, impl="rbg")) for seed in (0, 1)))
    jax.config.update("jax_enable_x64", True)
    try:
        assert equal(env.reset(jax.random.key(3)), expected)
        assert rollout(env, jax.random.key(0), 8)[3]["__all__"].sum() == 1
    finally:
        jax.config.update("jax_enable_x64", False)
    assert jax.vmap(env.reset)(keys(0, 0))[0]["agent_0"].shape == (0, 192)
