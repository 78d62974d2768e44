"""Each public member of the classes that we subclass, beside the library's own reference.

A probe uses one member, and gives what must be equal in ours and in the reference. A member that
a new release of a library adds has no probe, and so fails `test_every_member_has_a_probe`.
"""

import functools
import warnings

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from pettingzoo.classic.rps import rps
from stable_baselines3.common import env_util
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

import kaos_env
from every_game import Idle, aec_env, gym_env, parallel_env, same, ticks_left, vector_env
from kaos_train import make_vec_env

GAME, NAME = "spin_race_v0", "kaos/SpinRace-v0"
SHORT = {"num_players": 2, "max_cycles": 3, "render_mode": "rgb_array"}
# Opponents that play at random share a generator in a batch, and so play otherwise than alone.
SEATED = {"opponents": Idle(), "render_mode": "rgb_array"}


def kind(value):
    """A value without its numbers: types, shapes and keys."""
    if isinstance(value, dict):
        return {key: kind(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value).__name__, [kind(part) for part in value]
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape
    return type(value).__name__


def reads(*names):
    return {name: lambda env, name=name: getattr(env, name) for name in names}


def picture(image):
    return image.dtype.name, image.ndim, image.shape[-1]


def outcome(function, *arguments, **keywords):
    """A call's result, or the type of its error, and whether it warned."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return kind(function(*arguments, **keywords)), bool(caught)
        except Exception as error:
            return type(error).__name__


def late_render_mode(env):
    env.unwrapped.render_mode = None
    silent = outcome(env.render)
    env.unwrapped.render_mode = "rgb_array"
    return silent, picture(env.render())


# Gymnasium's Env, beside CartPole


def replayed(env):
    first = env.reset(seed=5)[0]
    return env.np_random_seed, same(env.reset(seed=env.np_random_seed)[0], first)


def assigned(env):
    starts = []
    for seed in 1, 1, 2:
        env.np_random = np.random.default_rng(seed)
        starts.append([env.reset()[0].copy() for _ in range(4)])
    return type(env.np_random), env.np_random_seed, same(*starts[:2]), same(*starts[1:])


ENV = {
    "action_space": lambda env: type(env.action_space),
    "observation_space": lambda env: env.reset()[0] in env.observation_space,
    "close": lambda env: (env.close(), env.close()),
    "get_wrapper_attr": lambda env: [outcome(env.get_wrapper_attr, n) for n in ("spec", "no")],
    "has_wrapper_attr": lambda env: [env.has_wrapper_attr(n) for n in ("np_random", "no")],
    "set_wrapper_attr": lambda env: (env.set_wrapper_attr("tag", 3), env.tag),
    "metadata": lambda env: (sorted(env.metadata), "rgb_array" in env.metadata["render_modes"]),
    "np_random": assigned,
    "np_random_seed": replayed,
    "render": lambda env: picture(env.render()),
    "render_mode": late_render_mode,
    "reset": lambda env: [type(part) for part in env.reset(options={"other": 1})],
    "spec": lambda env: type(gymnasium.make(env.spec).unwrapped) is type(env),
    "step": lambda env: [type(part) for part in env.step(env.action_space.sample())],
    "unwrapped": lambda env: env.unwrapped is env,
}


# Gymnasium's VectorEnv, beside SyncVectorEnv over our single-seat form


def limited(envs):
    envs.set_attr("max_cycles", 1)
    envs.reset(seed=[1, 2, 3])
    wrong_length = outcome(envs.set_attr, "max_cycles", [1, 1])
    return envs.get_attr("max_cycles"), envs.step([0] * 3)[3].tolist(), wrong_length


VECTOR_ENV = {
    **reads("action_space", "observation_space", "single_action_space"),
    **reads("single_observation_space", "autoreset_mode", "closed", "num_envs", "render_mode"),
    "metadata": lambda envs: envs.metadata,
    "call": lambda envs: (
        envs.call("snapshot"),
        [array.tolist() for name in ("action_masks", "state") for array in envs.call(name)],
        outcome(envs.call, "no"),
    ),
    "get_attr": lambda envs: [envs.get_attr(name) for name in ("seat", "action_space")],
    "set_attr": limited,
    "close": lambda envs: (envs.close(), envs.closed, envs.close()),
    "close_extras": lambda envs: envs.close_extras(),
    # SyncVectorEnv has a generator for each game. Ours has one, as VectorEnv declares.
    "np_random": lambda envs: {type(each) for each in np.ravel(envs.np_random)},
    "np_random_seed": lambda envs: envs.np_random_seed,
    "render": lambda envs: (kind(envs.render()), envs.render()[2].tobytes()),
    "reset": lambda envs: (
        envs.reset(seed=[4, 9, 4])[0].tolist(),
        kind(envs.reset(seed=[None, 1, None])),
    ),
    "spec": lambda envs: (envs.spec.id, gymnasium.make_vec(envs.spec).num_envs),
    "step": lambda envs: kind(envs.step(envs.action_space.sample())),
    "unwrapped": lambda envs: envs.unwrapped is envs,
}


# SB3's VecEnv, beside DummyVecEnv over our single-seat form


def with_options(envs):
    found = []
    each = [{"seat": i, "position": {"ticks_left": 2 + i}} for i in range(3)]
    for options in {"seat": 1}, each:
        envs.set_options(options)
        found += [ticks_left(envs.reset()), envs.get_attr("seat")]
    return found, ticks_left(envs.reset())


def seeded(envs):
    seeds, first = envs.seed(7), envs.reset()
    envs.seed(7)
    return seeds, first[0].tolist(), same(envs.reset(), first), kind(envs.seed())


RESULT_KEYS = "winner", "progress", "illegal_actions", "seat"


def stepped(envs):
    """Ours gives the masks by `action_masks` alone, and the result only in the last info."""
    envs.set_attr("max_cycles", 50)
    steps = [envs.step(np.zeros(3, int))]
    envs.set_attr("max_cycles", 1)
    steps.append(envs.step(np.zeros(3, int)))
    for info in steps[0][3] + steps[1][3]:
        for key in "action_mask", "is_success", "terminal_state":
            info.pop(key, None)
    for info in steps[0][3]:
        for key in RESULT_KEYS:
            info.pop(key, None)
    return kind(steps), [[info["TimeLimit.truncated"] for info in step[3]] for step in steps]


def reset_masks(envs):
    envs.set_attr("max_cycles", 1)
    found = []
    for restart in envs.reset, lambda: envs.step(np.zeros(3, int)):
        envs.reset_infos = [{}, {}, {}]
        restart()
        masks = [info["action_mask"] for info in envs.reset_infos]
        found.append((kind(masks), same(masks, envs.env_method("action_masks"))))
    return found


def in_two_halves(envs):
    return envs.step_async(np.zeros(3, int)), kind(envs.step_wait()[:3])


VEC_ENV = {
    **reads("action_space", "observation_space", "metadata", "num_envs", "render_mode"),
    "close": lambda envs: (envs.close(), envs.close()),
    "env_is_wrapped": lambda envs: [envs.env_is_wrapped(Monitor, i) for i in (None, 1, [0, 2])],
    "env_method": lambda envs: (
        [kind(envs.env_method("state", indices=i)) for i in (None, -1, [2, 0])],
        envs.env_method("get_wrapper_attr", "max_cycles"),
        [outcome(envs.env_method, name, indices=3) for name in ("action_masks", "snapshot")],
        outcome(envs.env_method, "no"),
    ),
    "get_attr": lambda envs: (
        [envs.get_attr(name, [0, -1]) for name in ("max_cycles", "metadata", "action_space")],
        np.shape(envs.get_attr("action_masks", 1)[0]()),
        (outcome(envs.get_attr, "no"), outcome(envs.get_attr, "seat", 3)),
    ),
    "get_images": lambda envs: (kind(envs.get_images()), envs.get_images()[0].tobytes()),
    "getattr_depth_check": lambda envs: envs.getattr_depth_check("num_envs", False),
    "has_attr": lambda envs: [envs.has_attr(n) for n in ("action_masks", "seat", "spec", "no")],
    "render": lambda envs: [outcome(envs.render, mode) for mode in (None, "rgb_array", "ansi")],
    "reset": lambda envs: kind(envs.reset()),
    "reset_infos": reset_masks,
    "seed": seeded,
    "set_attr": lambda envs: (
        envs.set_attr("max_cycles", 9, range(3)),
        envs.get_attr("max_cycles"),
    ),
    "set_options": with_options,
    "step": stepped,
    "step_async": in_two_halves,
    "step_wait": in_two_halves,
    "unwrapped": lambda envs: envs.unwrapped is envs,
}


# PettingZoo's two forms, beside Rock Paper Scissors


def spaces_by_agent(method):
    def probe(env):
        space = getattr(env, method)
        with warnings.catch_warnings(action="ignore"):  # the reference's dicts are deprecated
            return {a: each is space(a) for a, each in getattr(env, f"{method}s").items()}

    return {method: probe, f"{method}s": probe}


def turns(env):
    found = []
    for agent in env.agent_iter():
        _, _, terminated, truncated, _ = env.last()
        env.step(None if terminated or truncated else 0)
        found.append((agent, terminated, truncated, list(env.agents), list(env.rewards)))
    return found


def cycles(env):
    found = []
    while env.agents:
        step = env.step(dict.fromkeys(env.agents, 0))
        found.append(([list(part) for part in step], step[2:4], list(env.agents)))
    return found


BOTH_FORMS = {
    **reads("agents", "possible_agents", "num_agents", "max_num_agents"),
    **spaces_by_agent("action_space"),
    **spaces_by_agent("observation_space"),
    "close": lambda env: env.close(),
    "metadata": lambda env: (sorted(env.metadata), str(env.unwrapped) == env.metadata["name"]),
    "render": lambda env: picture(env.render()),
    "render_mode": late_render_mode,
    # The reference has none, and raises NotImplementedError.
    "state": lambda env: not hasattr(env, "state_space") or env.state() in env.state_space,
}
AEC_ENV = {
    **BOTH_FORMS,
    **reads("agent_selection", "infos", "rewards", "terminations", "truncations"),
    "agent_iter": lambda env: list(env.unwrapped.agent_iter(2)),
    "last": lambda env: env.last(observe=False),
    "observe": lambda env: env.observe("player_1") in env.observation_space("player_1"),
    "reset": lambda env: (env.step(0), env.reset(options={"other": 1}), env.agent_selection),
    "step": turns,
    "unwrapped": lambda env: isinstance(env.unwrapped, pettingzoo.AECEnv),
}
PARALLEL_ENV = {
    **BOTH_FORMS,
    "reset": lambda env: (list(env.reset(options={"other": 1})[0]), env.reset()[1]),
    "step": cycles,
    "unwrapped": lambda env: env.unwrapped.unwrapped is env.unwrapped,
}


def with_seed(make, seed=0):
    def started():
        env = make()
        env.reset(seed=seed)
        return env

    return started


def sb3_with_seed(make):
    def started():
        envs = make()
        envs.seed(0)
        envs.reset()
        return envs

    return started


def cart_pole():
    return gymnasium.make("CartPole-v1", render_mode="rgb_array").unwrapped


RPS = {"max_cycles": 3, "render_mode": "rgb_array"}
# The classes that declare the members, the probes, ours, and the reference.
CONTRACTS = {
    "Env": (
        [gymnasium.Env],
        ENV,
        with_seed(lambda: gym_env(GAME, render_mode="rgb_array").unwrapped),
        with_seed(cart_pole),
    ),
    "VectorEnv": (
        [VectorEnv, SyncVectorEnv],
        VECTOR_ENV,
        with_seed(lambda: vector_env(GAME, 3, **SEATED), [1, 2, 3]),
        with_seed(lambda: vector_env(GAME, 3, vectorization_mode="sync", **SEATED), [1, 2, 3]),
    ),
    "VecEnv": (
        [VecEnv],
        VEC_ENV,
        sb3_with_seed(lambda: make_vec_env("kaos", 3, **SEATED)),
        sb3_with_seed(lambda: DummyVecEnv([lambda: gym_env("kaos_v0", **SEATED).unwrapped] * 3)),
    ),
    "AECEnv": (
        [pettingzoo.AECEnv],
        AEC_ENV,
        with_seed(lambda: aec_env(GAME, **SHORT)),
        with_seed(lambda: rps.env(**RPS)),
    ),
    "ParallelEnv": (
        [pettingzoo.ParallelEnv],
        PARALLEL_ENV,
        with_seed(lambda: parallel_env(GAME, **SHORT)),
        with_seed(lambda: rps.parallel_env(**RPS)),
    ),
}


@pytest.mark.parametrize("contract", CONTRACTS)
def test_every_member_has_a_probe(contract):
    classes, probes, *_ = CONTRACTS[contract]
    members = {*classes[0].__annotations__, *(name for each in classes for name in dir(each))}
    assert {name for name in members if not name.startswith("_")} <= probes.keys()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("contract", "member"), [(name, member) for name in CONTRACTS for member in CONTRACTS[name][1]]
)
def test_a_member_works_as_in_the_reference(contract, member):
    _, probes, ours, reference = CONTRACTS[contract]
    assert probes[member](ours()) == probes[member](reference())


@pytest.mark.parametrize("name", ["reset", "step", "np_random_seed"])
def test_what_a_single_game_of_a_batch_cannot_do_is_refused_with_the_reason(name):
    for call in vector_env(GAME, 2).call, make_vec_env(GAME, 2).env_method:
        with pytest.raises(AttributeError, match=f"has no attribute '{name}', because all games"):
            call(name)


def test_only_max_cycles_can_be_set_and_only_for_all():
    gyms, sb3s = vector_env(GAME, 2), make_vec_env(GAME, 2)
    for misuse, message in [
        (lambda: gyms.set_attr("seat", 1), "only max_cycles"),
        (lambda: sb3s.set_attr("seat", 1), "only max_cycles"),
        (lambda: gyms.set_attr("max_cycles", [5, 6]), "all environments at once"),
        (lambda: sb3s.set_attr("max_cycles", 5, [0, 0]), "all environments at once"),
        (lambda: gyms.set_attr("max_cycles", 0), "max_cycles is 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            misuse()
    assert [*gyms.get_attr("max_cycles"), *sb3s.get_attr("max_cycles")] == [3000] * 4


# The keywords of the libraries' makers

MAKERS = {
    "make": functools.partial(gymnasium.make, NAME),
    "make_vec": functools.partial(gymnasium.make_vec, NAME),
    "aec": kaos_env.spin_race_v0.env,
    "parallel": kaos_env.spin_race_v0.parallel_env,
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_stray_keyword_is_a_value_error_and_pythons_usual_type_error(make):
    with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'") as caught:
        make(frameskip=1)
    assert isinstance(caught.value, ValueError)
    with pytest.raises(ValueError, match="num_players is 1") as caught:
        make(num_players=1)
    assert not isinstance(caught.value, TypeError)


@pytest.mark.slow
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(("limit", "max_cycles"), [(3, None), (4, 8), (1, 1), (-1, 8), (None, 8)])
def test_max_episode_steps_is_gymnasiums_time_limit(mode, limit, max_cycles):
    settings = {"max_episode_steps": limit, "max_cycles": max_cycles}
    ours = vector_env(GAME, 1, autoreset_mode=mode, **settings)
    theirs = vector_env(
        GAME, 1, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **settings
    )
    for envs in ours, theirs:
        envs.reset(seed=1)
        envs.step([0])
        envs.reset(seed=0)
    ends = 0
    for _ in range(30):
        step, expected = ours.step([0]), theirs.step([0])
        for infos in step[4], expected[4]:
            infos["final_obs"] = list(infos.get("final_obs", ()))
        assert same(step, expected)
        ends += step[3][0]
        if step[3][0] and mode == AutoresetMode.DISABLED:
            assert same(ours.reset(), theirs.reset())
    assert ends >= 3


@pytest.mark.slow
def test_sb3s_maker_passes_its_keywords():
    envs = env_util.make_vec_env(NAME, 2, seed=3, env_kwargs={"max_episode_steps": 1})
    assert same(envs.reset(), [gym_env(GAME).reset(seed=seed)[0] for seed in (3, 4)])
    assert picture(envs.render()) == ("uint8", 3, 3)
    assert [info["episode"]["l"] for info in envs.step(np.zeros(2, int))[3]] == [1, 1]
