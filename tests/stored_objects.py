"""One of each kind of object that users pickle, made with public names alone.

`write(path)` makes a fixture of them, with what each then does. Call it from another module, and
with the lowest versions of the libraries, whose pickles the later ones read.
"""

import contextlib
import functools
import gzip
import json
import pickle
import tempfile
from pathlib import Path

import gymnasium
import numpy as np

import kaos_agents
import kaos_env
import kaos_train

FIXTURES = Path(__file__).with_name("fixtures")
BOARD = [["glass", "teddy", "bicycle", "computer"]] * 4
KAOS = {"num_players": 4, "ticks_per_round": 3, "board": BOARD, "render_mode": "ansi"}
RACE = {"num_players": 2, "track": "..G....R...", "dish": {"scores": [3, 2, 1]}}
LIVE = {"physics": "live", "dish": {"drag": 0.06}, "render_mode": "rgb_array"}
RUN = {"game": "kaos", "steps": 1, "network": {"layers": [4], "value_layers": [4]}}
RUN["ppo"] = {"games": 4, "rollout_steps": 4, "minibatch": 16}


def highest(view, action_mask, rng):
    return int(np.flatnonzero(action_mask)[-1]) if view.progress else 0


class Counter:
    """A policy with memory."""

    def initial_state(self, count):
        return np.zeros(count, np.int64)

    def act(self, observation, action_mask, rng, state):
        return np.where(action_mask[:, 1], state % 2, action_mask.argmax(axis=1)), state + 1


def rivals():
    return kaos_agents.Pool([kaos_agents.load("timed", "super_kaos"), Counter()], [1, 2])


def sb3(recurrent=False, wrap=lambda envs: envs):
    from sb3_contrib import MaskablePPO, RecurrentPPO

    envs = wrap(kaos_train.make_vec_env("spin_race", 2, seed=0, **RACE))
    shape = {"net_arch": [2]} | ({"lstm_hidden_size": 2} if recurrent else {})
    kind, policy = (RecurrentPPO, "MlpLstmPolicy") if recurrent else (MaskablePPO, "MlpPolicy")
    model = kind(policy, envs, n_steps=8, batch_size=16, policy_kwargs=shape, seed=0).learn(1)
    for parameter in model.policy.parameters():  # or all actions would be about as likely
        parameter.data *= 20
    return kaos_agents.from_sb3(model)


def loaded(name, game, **settings):
    def make():
        with contextlib.chdir(FIXTURES):
            return kaos_agents.load(name, game, **settings)

    return game, settings, make


def response():
    return kaos_agents.load("optimal", "spin_race", **RACE).best_response(
        kaos_agents.load("random", "spin_race")
    )


POLICIES = {
    **{
        name: loaded(name, "super_kaos")
        for name in (
            *("random", "collector", "gambler", "cautious", "timed,dump_at=9", "miser"),
            *("planner,spite=0.5", "sniper", "spoiler"),
        )
    },
    "lookahead": loaded("lookahead,halving=2", "spin_race", **RACE),
    "optimal": loaded("optimal", "spin_race", **RACE),
    "mlp": loaded("run_1_mlp,greedy=true", "spin_race"),
    "offers": loaded("run_1_offers", "super_kaos"),
    "response": ("spin_race", RACE, response),
    "function": ("kaos", {}, lambda: kaos_agents.from_function(highest)),
    "sb3": ("spin_race", RACE, sb3),
    "sb3 recurrent": ("spin_race", RACE, functools.partial(sb3, recurrent=True)),
}
"""The game, the settings and the maker of each."""


def actions_of(name, policy):
    game, settings, _ = POLICIES[name]
    batch, rng, played = kaos_env.make_batch(game, 4, **settings), np.random.default_rng(0), []
    batch.reset(0)
    state = [policy.initial_state(batch.reward.size)] if hasattr(policy, "initial_state") else []
    for _ in range(20):
        seen = (
            rows.reshape(batch.reward.size, -1) for rows in (batch.observation, batch.action_mask)
        )
        actions = policy.act(*seen, rng, *state)
        actions, *state = actions if state else [actions]
        played.append(actions.tolist())
        batch.step(actions.reshape(batch.reward.shape))
    return played


def step_batch(batch):
    batch.step(batch.action_mask.argmax(axis=2))
    return batch.observation, batch.reward


def step_parallel(env):
    if not env.agents:
        return env.reset()[0]["player_0"]["observation"], 0
    seen, rewards, *_ = env.step({agent: env.action_space(agent).sample() for agent in env.agents})
    return seen["player_0"]["observation"], list(rewards.values())


def step_aec(env):
    if not env.agents:
        env.reset()
    seen, reward, terminated, truncated, _ = env.last()
    env.step(None if terminated or truncated else env.action_space(env.agent_selection).sample())
    return seen["observation"], reward


def step_gym(env):
    seen, reward, terminated, truncated, _ = env.step(1)
    return env.reset()[0] if terminated or truncated else seen, reward


def step_vector(envs):
    return envs.step(np.ones(envs.num_envs, np.int64))[:2]


ENVS = {
    "batch": (lambda: kaos_env.make_batch("super_kaos", 3, threads=2, **KAOS), step_batch),
    "live batch": (lambda: kaos_env.make_batch("spin_race", 2, **LIVE), step_batch),
    "parallel": (lambda: kaos_env.kaos_v0.parallel_env(**KAOS), step_parallel),
    "aec": (lambda: kaos_env.super_kaos_v0.env(**KAOS), step_aec),
    "gym": (
        lambda: gymnasium.make("kaos/SuperKaos-v0", opponents=rivals(), **KAOS).unwrapped,
        step_gym,
    ),
    "live gym": (lambda: gymnasium.make("kaos/SpinRace-v0", **LIVE).unwrapped, step_gym),
    "vector": (
        lambda: gymnasium.make_vec("kaos/SuperKaos-v0", 2, opponents=rivals(), **KAOS),
        step_vector,
    ),
    "vec_env": (
        lambda: kaos_train.make_vec_env("super_kaos", 3, rivals(), 2, seed=0, **KAOS),
        step_vector,
    ),
}
"""The maker of each, and a step that gives its observation and reward."""


def course_of(name, env, steps=30):
    step = ENVS[name][1]
    return [[np.ravel(part).tolist() for part in step(env)] for _ in range(steps)]


def in_mid_game(name):
    env = ENVS[name][0]()
    env.reset(**{} if name == "vec_env" else {"seed": 0})
    for number, agent in enumerate(getattr(env, "possible_agents", ())):
        env.action_space(agent).seed(number)
    course_of(name, env, 10)
    return env


RESULTS = {
    "evaluation": lambda _: kaos_train.evaluate("timed", "super_kaos", games=4, **KAOS),
    "tournament": lambda _: kaos_train.tournament(
        ["random", "lookahead"], "spin_race", games=8, workers=1, **RACE
    ),
    "dump_report": lambda _: kaos_train.dump_report(
        "timed", games=4, positions=2, rollouts=1, **KAOS
    ),
    "exploit": lambda out: kaos_train.exploit(
        "collector", "kaos", config=RUN, games=4, out=out, **KAOS
    ),
    "sweep": lambda out: kaos_train.sweep(
        RUN, seeds=[0], out=out, games=2, against="collector", workers=1
    ),
}


def holds(now, then):
    """Whether JSON has all that it had then."""
    if isinstance(then, dict):
        return all(key == "version" or holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def entries():
    """For each name: the object, and a function that tells what it does from here on."""
    for name, (_, _, make) in POLICIES.items():
        yield f"policy {name}", make(), functools.partial(actions_of, name)
    for name in ENVS:
        yield f"env {name}", in_mid_game(name), functools.partial(course_of, name)
    for name, make in RESULTS.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            result = make("run")
        yield f"result {name}", result, lambda r: json.loads(r.json_text())
    yield "view", kaos_env.decode("kaos", in_mid_game("batch").observation[0, 0]), dict


def write(path):
    fixture = {name: (pickle.dumps(made), does(made)) for name, made, does in entries()}
    fixture["spec"] = gymnasium.make("kaos/SuperKaos-v0", num_players=5).spec.to_json()
    Path(path).write_bytes(gzip.compress(pickle.dumps(fixture), mtime=0))
