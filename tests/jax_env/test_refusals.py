"""Bad input gives an error that names the cause, and the environment keeps working."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.errors import JaxRuntimeError
from jaxmarl.wrappers.baselines import LogWrapper

from every_game import Idle, run_python
from jax_games import equal, index, keys
from kaos_env import jaxmarl

KEY = jax.random.key(0)
FOREIGN = "did not come from this environment"


@pytest.fixture(scope="module", params=[None, "champion_v2"])
def env(request):
    return jaxmarl.make("super_kaos", opponents=request.param, num_players=4)


def step(env, state, action=0, key=KEY):
    return jax.block_until_ready(env.step(key, state, dict.fromkeys(env.agents, action)))


def refused(cause):
    """JAX raises either of these for an error in a callback."""
    return pytest.raises((JaxRuntimeError, ValueError), match=cause)


@pytest.mark.parametrize("action", [-1, 279, 2**31 - 1, np.uint32(2**32 - 1)])
def test_an_action_out_of_range(env, action):
    state = env.reset(KEY)[1]
    expected = step(env, state)
    with refused(f"played action {action}: actions go from 0 to 278"):
        step(env, state, action)
    assert equal(step(env, state), expected)


def test_the_error_names_the_game_inside_scan_and_vmap(env):
    def play(key, actions):
        def advance(state, action):
            return env.step(key, state, dict.fromkeys(env.agents, action))[1], None

        return jax.lax.scan(advance, env.reset(key)[1], actions)[0]

    with refused("in game 5 played action 300"):
        actions = jnp.zeros((600, 4), int).at[5, 2].set(300)
        jax.block_until_ready(jax.jit(jax.vmap(play))(keys(0, 600), actions))


@pytest.mark.parametrize("opponents", [None, "timed"])
def test_an_illegal_action_is_counted_or_refused(opponents):
    env = jaxmarl.make("super_kaos", opponents=opponents)
    state = env.reset(KEY)[1]
    assert (step(env, state, 271)[4]["illegal_actions"] == 1).all()
    strict = jaxmarl.make("super_kaos", opponents=opponents, illegal_actions="raise")
    with refused("played action 271: it is illegal now"):
        step(strict, state, 271)


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ([0, 0], r"must be a dict with the keys \['agent_0', 'agent_1'\]; got list"),
        ({"agent_0": 0}, r"got \['agent_0'\]"),
        ({"agent_0": 0, "agent_1": 0, "player_0": 0}, "player_0"),
        ({"agent_0": 0, "agent_1": 1.0}, "agent_1 must be a single integer; got float32"),
        ({"agent_0": True, "agent_1": 1}, "agent_0 must be a single integer; got bool"),
        ({"agent_0": np.zeros(3, int), "agent_1": 1}, r"of shape \(3,\)"),
    ],
)
def test_actions_of_the_wrong_form(actions, cause):
    env = jaxmarl.make("kaos", num_players=2)
    with pytest.raises(ValueError, match=cause):
        env.step(KEY, env.reset(KEY)[1], actions)


def test_every_changed_byte_and_random_bytes_are_refused(env):
    state, rng = index(env.reset(KEY)[1], ...), np.random.default_rng(0)
    size, games = len(state.data), env._games
    for byte in range(size):
        damaged = state.data.copy()
        damaged[byte] ^= 1 << byte % 8
        with pytest.raises(ValueError, match=FOREIGN):
            games.batch_of(damaged[None])
    other = np.asarray(env.reset(jax.random.key(1))[1].data)
    noise = rng.integers(256, size=size, dtype=np.uint8)
    for data in 0 * other, noise, other // 2 + state.data // 2, other[:-8], other.astype(float):
        for use in (lambda s: step(env, s)), env.get_obs, env.get_final_obs, env.snapshot:
            with refused(FOREIGN):
                jax.block_until_ready(use(state.replace(data=data)))
    with refused(FOREIGN):
        step(env, state.replace(final_data=other[:8]))


@pytest.mark.parametrize(
    "other",
    [
        {"game": "kaos"},
        {"game": "spin_race"},
        {"num_players": 5},
        {"ticks_per_round": 7},
        {"opponents": "timed"},
    ],
)
def test_a_state_of_another_environment(env, other):
    options = {"game": "super_kaos", "num_players": 4, "opponents": env._games.opponents} | other
    if options["game"] != "super_kaos":
        options["opponents"] = None
    with refused(FOREIGN):
        step(env, jaxmarl.make(**options).reset(KEY)[1])


def test_a_state_of_more_players_gives_no_masks_and_is_no_reset_state():
    env, state = jaxmarl.make("kaos", num_players=4), jaxmarl.make("kaos").reset(KEY)[1]
    with refused(FOREIGN):
        env.get_avail_actions(state)
    with refused(FOREIGN):
        env.step(KEY, env.reset(KEY)[1], dict.fromkeys(env.agents, 0), state)


def test_the_environment_cannot_be_subclassed():
    with pytest.raises(TypeError, match="use a JaxMARLWrapper"):
        type("Mine", (jaxmarl.Env,), {})


def test_several_devices_play_the_same_games_and_print_the_cause_of_an_error():
    code = """
import contextlib, jax, numpy as np, kaos_env.jaxmarl
env, keys = kaos_env.jaxmarl.make("kaos"), jax.random.split(jax.random.key(0), 2)
def play(key, action):
    return env.step(key, env.reset(key)[1], dict.fromkeys(env.agents, action))[0]["agent_0"]
actions = np.array([1, 3])
assert np.array_equal(jax.pmap(play)(keys, actions), jax.vmap(play)(keys, actions))
with contextlib.suppress(Exception):
    jax.pmap(play)(keys, np.array([0, 999])).block_until_ready()
"""
    done = run_python("-c", code, XLA_FLAGS="--xla_force_host_platform_device_count=2")
    assert "kaos_env.jaxmarl: player_0 played action 999" in done.stderr


def test_a_state_carries_over_to_other_rewards_and_opponents_of_the_same_kind():
    state = jaxmarl.make("kaos", opponents="random").reset(KEY)[1]
    assert step(jaxmarl.make("kaos", opponents="collector", card_reward=1), state)[1].step == 1


def test_states_and_keys_of_the_wrong_form(env):
    state = env.reset(KEY)[1]
    for wrong, cause in [
        ({}, "state is a dict, not a kaos-env State(?!;)"),
        (LogWrapper(env).reset(KEY)[1], "pass its env_state"),
        (jax.vmap(env.reset)(keys(0, 3))[1], r"contains \(3,\) games; use jax.vmap"),
    ]:
        for use in (lambda s: step(env, s)), env.get_avail_actions, env.render:
            with pytest.raises(ValueError, match=cause):
                use(wrong)
    for key, cause in (0, "key must come from jax.random.key"), (keys(0, 3), "use jax.vmap"):
        with pytest.raises(ValueError, match=cause):
            step(env, state, key=key)


class Remembering(Idle):
    def __init__(self, first, then):
        self.first, self.then = first, then

    def initial_state(self, n):
        return np.full(n, self.first)

    def act(self, observation, action_mask, rng, state):
        return super().act(observation, action_mask, rng), np.full(len(state), self.then)


class Greedy(Idle):
    draws_by_row = True

    def act(self, observation, action_mask, rng):
        return rng.random(100)


class Careless(Idle):
    draws_by_row = True

    def act(self, observation, action_mask, rng):
        return rng.integers(1, size=len(observation))


class InJax:
    def __init__(self, choose):
        self.choose = choose
        choose(np.ones((5, 279), np.int8))  # the second call of a function takes a faster path

    def act(self, observation, action_mask, rng):
        return self.choose(action_mask)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"game": "chess"}, "unknown game 'chess'"),
        ({"num_players": 9}, "this game takes 2 to 8"),
        ({"threads": 0}, "threads is 0"),
        ({"opponents": "timid"}, "unknown kaos policy 'timid'"),
        ({"opponents": ["random"]}, "needs 5"),
        ({"opponents": Remembering(None, None)}, "must consist of numeric arrays"),
        ({"opponents": Remembering(0, 0.5)}, "returned a state of float64, but its initial_state"),
        ({"opponents": InJax(jax.jit(lambda mask: mask.argmax(1)))}, "must not use JAX"),
        ({"opponents": InJax(lambda mask: jnp.asarray(mask).argmax(1))}, "must not use JAX"),
        ({"opponents": Careless()}, "draws_by_row used rng.integers"),
        ({"opponents": Greedy()}, r"asked for random numbers of shape \(100,\)"),
    ],
)
def test_bad_arguments_and_opponents(options, cause):
    def play():
        env = jaxmarl.make(**{"game": "kaos"} | options)
        step(env, env.reset(KEY)[1])

    with refused(cause):
        play()
