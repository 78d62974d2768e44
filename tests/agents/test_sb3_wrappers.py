"""A model from behind SB3's VecEnv wrappers gets the inputs that it was trained on."""

import contextlib
import pickle

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecCheckNan,
    VecExtractDictObs,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)

import kaos_agents
import kaos_train
from command_line import printed
from every_game import gym_env, legal, run_python, same
from kaos_env._play import Actor

pytestmark = pytest.mark.slow

GAME = "spin_race_v0"
WRAPPERS = {
    "stack": lambda envs: VecFrameStack(envs, 3),
    "stack_first": lambda envs: VecFrameStack(envs, 2, channels_order="first"),
    "stack_of_one": lambda envs: VecFrameStack(envs, 1),
    "normalize": lambda envs: VecNormalize(envs, clip_obs=2.0),
    "normalize_reward": lambda envs: VecNormalize(envs, norm_obs=False),
    "monitor": VecMonitor,
    "check_nan": VecCheckNan,
    "extract": lambda envs: VecExtractDictObs(envs, "observation"),
}


class WithMask(gymnasium.ObservationWrapper):
    """The Dict observation of the PettingZoo forms."""

    def __init__(self, env):
        super().__init__(env)
        mask = spaces.Box(0, 1, (env.action_space.n,), np.int8)
        self.observation_space = spaces.Dict(observation=env.observation_space, action_mask=mask)

    def observation(self, observation):
        return {"observation": observation, "action_mask": self.unwrapped.action_masks()}


def trained(layers, algorithm=PPO, game=GAME):
    """`layers` names the wrappers from the inside out, after "dict" for a Dict observation."""
    layers = layers.split()
    if layers[:1] == ["dict"]:
        envs = DummyVecEnv([lambda: WithMask(gym_env(game, max_cycles=20))] * 2)
    else:
        envs = kaos_train.make_vec_env(game, 2, max_cycles=20)
    for layer in layers:
        envs = envs if layer == "dict" else WRAPPERS[layer](envs)
    kind = "MultiInput" if isinstance(envs.observation_space, spaces.Dict) else "Mlp"
    kind += "LstmPolicy" if algorithm is RecurrentPPO else "Policy"
    options = {"buffer_size": 100} if algorithm is DQN else {"n_steps": 16, "batch_size": 32}
    return algorithm(kind, envs, seed=0, policy_kwargs={"net_arch": [8]}, **options).learn(32)


@pytest.fixture
def got(monkeypatch):
    """The inputs that SB3's networks are given, the latest last."""
    inputs, to_tensor = [], BasePolicy.obs_to_tensor

    def noted(network, observation):
        inputs.append(observation)
        return to_tensor(network, observation)

    monkeypatch.setattr(BasePolicy, "obs_to_tensor", noted)
    return inputs


def assert_same_inputs(policy, envs, got):
    """Over several games, the policy's network gets what the wrappers give."""
    layer, ends = envs, 0
    while hasattr(layer, "venv"):
        vars(layer)["training"], layer = False, layer.venv
    actor, rng, expected = Actor(policy, 2), np.random.default_rng(0), envs.reset()
    for _ in range(25):
        if isinstance(layer, DummyVecEnv):
            raw = layer.buf_obs["observation"].copy()
        else:
            raw = layer.table.observation()
        masks = np.array(envs.env_method("action_masks"), np.int8)
        got.clear()
        actor.act(np.arange(2), raw, masks, rng)
        assert same(got[-1], dict(expected) if isinstance(expected, dict) else expected)
        expected, _, dones, _ = envs.step(legal(masks, rng))
        actor.reset_recurrent_state(np.flatnonzero(dones))
        ends += dones.sum()
    assert ends >= 2


@pytest.mark.parametrize(
    "layers",
    [
        "stack",
        "stack_of_one normalize_reward",
        "normalize",
        "stack normalize",
        "normalize stack",
        "monitor normalize check_nan stack_first normalize stack",
        "dict",
        "dict normalize stack",
        "dict stack normalize",
        "dict extract stack normalize",
        "dict stack normalize extract",
        "dict normalize extract stack",
    ],
)
def test_the_network_gets_what_the_wrappers_would_give_it(layers, got):
    model = trained(layers)
    assert_same_inputs(pickle.loads(pickle.dumps(kaos_agents.from_sb3(model))), model.env, got)


@pytest.mark.parametrize("algorithm", [MaskablePPO, DQN, RecurrentPPO])
def test_so_does_that_of_any_kind_of_model(algorithm, got):
    model = trained("stack normalize", algorithm)
    assert_same_inputs(kaos_agents.from_sb3(model), model.env, got)


@pytest.mark.parametrize("layers", ["monitor", "stack normalize_reward", "dict stack"])
def test_a_zip_without_its_env_keeps_its_stacking(layers, tmp_path, got):
    model = trained(layers)
    model.save(tmp_path / "model.zip")
    policy = kaos_agents.from_sb3(PPO.load(tmp_path / "model.zip"))
    assert policy.sha256 == kaos_agents.from_sb3(model).sha256
    assert_same_inputs(policy, model.env, got)


def test_a_zip_needs_its_normalisation_back(tmp_path):
    model, zipped, statistics = trained("stack normalize"), tmp_path / "m.zip", tmp_path / "s.pkl"
    model.save(zipped)
    model.env.save(statistics)
    with pytest.raises(ValueError, match=r"normalised observations.*VecNormalize\.load"):
        kaos_agents.from_sb3(PPO.load(zipped))
    envs = VecNormalize.load(statistics, WRAPPERS["stack"](kaos_train.make_vec_env(GAME, 1)))
    assert kaos_agents.from_sb3(PPO.load(zipped, envs)).sha256 == kaos_agents.from_sb3(model).sha256


def test_wrappers_that_do_not_come_along_are_refused():
    def behind(wrapper, *arguments):
        env = wrapper(gym_env(GAME), *arguments)
        return kaos_agents.from_sb3(PPO("MlpPolicy", env, n_steps=64, seed=0).learn(1))

    with pytest.raises(ValueError, match="only VecNormalize and VecFrameStack"):
        behind(gymnasium.wrappers.NormalizeObservation)
    for policy, game in [
        (behind(gymnasium.wrappers.FrameStackObservation, 2), GAME),
        (kaos_agents.from_sb3(trained("normalize stack")), "kaos"),
    ]:
        with pytest.raises(ValueError, match=r"another game, or with a wrapper that stacks"):
            kaos_train.evaluate(policy, game, against="random", games=2)


def test_a_model_with_another_number_of_actions_is_refused():
    env = gymnasium.Wrapper(gym_env(GAME))
    env.action_space = spaces.Discrete(3)
    policy = kaos_agents.from_sb3(PPO("MlpPolicy", env, seed=0))
    with pytest.raises(ValueError, match="has 3 actions, but this game has 10"):
        kaos_train.evaluate(policy, GAME, against="random", games=2)


def test_the_digest_tells_weights_and_statistics_apart_in_any_process(tmp_path):
    model = trained("normalize stack")
    policy = kaos_agents.from_sb3(model)
    (tmp_path / "policy").write_bytes(pickle.dumps(policy))
    code = "import pickle; print(pickle.load(open('policy', 'rb')).sha256)"
    digests = [run_python("-c", code, cwd=tmp_path).stdout.strip()]
    model.env.venv.obs_rms.mean[0] += 1
    digests.append(kaos_agents.from_sb3(model).sha256)
    with torch.no_grad():
        model.policy.action_net.bias[0] += 1
    digests.append(kaos_agents.from_sb3(model).sha256)
    assert digests[0] == policy.sha256
    assert [len(digest) for digest in set(digests)] == [64] * 3


@pytest.fixture(scope="module")
def model():
    return trained("monitor normalize stack", MaskablePPO, "super_kaos_v0")


def test_workers_play_it_as_this_process_does(model):
    policies = [kaos_agents.from_sb3(model), "random"]
    settings = {"games": 8, "seed": 0, "num_players": 4, "ticks_per_round": 2}
    here, there = (
        kaos_train.tournament(policies, "super_kaos", workers=n, **settings) for n in (1, 2)
    )
    assert list(here.records()[1]) == list(there.records()[1])


def test_every_other_tool_takes_it(model, tmp_path, monkeypatch):
    policy, game = kaos_agents.from_sb3(model), "super_kaos"
    pool = kaos_agents.Pool([policy, kaos_agents.load("random", game)])
    result = kaos_train.evaluate(policy, game, against=[pool], games=6, max_cycles=30)
    assert result[0].games == 6
    report = kaos_train.dump_report(policy, game, games=4, positions=2, rollouts=1, max_cycles=30)
    report.save_json(tmp_path / "dump.json")
    assert policy.sha256 in (tmp_path / "dump.json").read_text()
    small = ["ppo.games=16", "ppo.rollout_steps=4", "ppo.minibatch=64"]
    response = kaos_train.exploit(
        policy, game, steps=1, games=4, overrides=small, out=tmp_path / "run", max_cycles=30
    )
    response.save_json(tmp_path / "exploit.json")
    assert policy.sha256 in (tmp_path / "exploit.json").read_text()

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "holds_a_model.py").write_text("")
    __import__("holds_a_model").model = model
    with contextlib.chdir(tmp_path):
        printed(
            "watch", "holds_a_model:model", "--set", "game.max_cycles=9", "--record", "game.json"
        )
    assert policy.sha256 in (tmp_path / "game.json").read_text()
