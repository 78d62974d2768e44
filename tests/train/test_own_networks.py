"""Users' torch modules, memory, the critic of the whole truth, and `OfferHead`."""

import json
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import kaos_agents
import kaos_train
from command_line import TINY_RULES, TINY_RUN, as_json, printed, refusal
from every_game import play, same, started
from kaos_agents._core import run_mlp
from kaos_agents._core.head import action_probs
from kaos_env._play import read_replay
from kaos_train._config import load_config
from kaos_train._learn.actor_critic import SequenceBatch
from kaos_train._learn.trainer import Trainer
from kaos_train._runs import UserCode
from live_table import Client, kaos_play, with_our_modules
from own_modules import Plain, Remembering
from tiny_runs import resumes_exactly, state, train

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("scratch_folder", "no_curves")]

SUPER_KAOS = ["game.name=super_kaos", "game.num_players=4"]
MEMORY = ["network.kind=offers", "network.memory=4"]
TRUTH = ["network.critic=state"]
with_memory = pytest.mark.parametrize(
    ("overrides", "make"), [(MEMORY, None), ([], Remembering)], ids=["ours", "own"]
)


def trainer(overrides, make=None):
    """Its games are cut short at different steps, and its policy is far from uniform."""
    own = ["network.kind=own"] * bool(make)
    made = Trainer(
        load_config(TINY_RUN, ["game.max_cycles=11", *overrides, *own]), code=UserCode(make)
    )
    with torch.no_grad():
        for parameter in made.model.policy.parameters():
            parameter.add_(0.3 * torch.randn_like(parameter))
    made.start()
    return made


def seen(game="kaos", steps=7):
    batch = play(started(game, 40), steps)
    return batch.observation[batch.deciding], batch.action_mask[batch.deciding]


@pytest.mark.parametrize(
    ("overrides", "make"),
    [
        ([], Plain),
        (["ppo.optimizer=adam", "game=spin_race", "league.players=[2, 4]", *TRUTH], Plain),
        ([], Remembering),
        ([*MEMORY, *TRUTH, "league.learner_seats=2"], None),
    ],
)
def test_it_resumes_exactly(overrides, make):
    resumes_exactly(*overrides, network=make)


@pytest.fixture(scope="module", params=["Plain", "Remembering", None], ids=str)
def name(request, tmp_path_factory):
    """A run of `kaos train`, as the command line names it. Without a module it has memory."""
    folder, module = tmp_path_factory.mktemp("own"), f"own_modules:{request.param}"
    (folder / "tiny.json").write_text(json.dumps(TINY_RUN))
    words = ["--network", module] if request.param else ["--set", *MEMORY]
    run = folder / "run"
    text = printed(
        "train", folder / "tiny.json", "--out", run, "--games", 2, *words, "--set", *SUPER_KAOS
    )
    name = f"{run},network={module}" if request.param else str(run)
    assert f"kaos watch {name}\n" in text
    assert "timed" in (run / "evaluation.txt").read_text("utf-8")
    return name


def test_the_measurements_play_it(name):
    (row,) = as_json("evaluate", name, "--against", f"{name},greedy=true", "--games", 4)
    assert (row["games"], row["settings"]["ticks_per_round"]) == (4, 4)
    assert row["weights_sha256"] == row["against_sha256"] is not None
    report = as_json("dump-report", name, "--games", 8, "--positions", 2, "--rollouts", 1)
    assert report["weights_sha256"] == row["weights_sha256"]
    options = "--config", "tiny.yaml", "--set", "steps=64", "--games", 4
    Path("tiny.yaml").write_text(json.dumps(TINY_RUN | {"game": "super_kaos"}))
    assert as_json("exploit", name, *options)["weights_sha256"] == row["weights_sha256"]


def test_it_can_be_watched_and_played_against(name):
    printed("watch", name, "--gif", "game.gif", "--steps", 1, "--seed", 0, "--record", "seen.json")
    assert read_replay(Path("seen.json")).players == [name] * 4
    words = "--against", name, "--untimed", "--no-hints", "--record", "played.json"
    with kaos_play(*words, env=with_our_modules()) as command:
        client = Client(command.links[0])
        for _ in range(4):
            client.skip_to("confirm")
    played = read_replay(Path("played.json"))
    assert (played.players[1:], len(played.actions)) == ([name] * 3, 3)


def test_it_sits_in_a_league_that_resumes_exactly(name, tiny_yaml):
    words = "--games", 0, "--opponents", "latest", name
    new = "tiny.yaml", "--set", *SUPER_KAOS, "ppo.schedule_steps=128", *words
    printed("train", *new, "--steps", 128, "--out", "whole")
    printed("train", *new, "--steps", 64, "--out", "parts")
    if "network=" in name:
        assert f"--opponents {name}" in refusal("train", "--resume", "parts", "--steps", 128)
    printed("train", "--resume", "parts", "--steps", 128, *words)
    assert same(state("whole"), state("parts"))


def test_workers_play_a_module_as_this_process_does():
    Path("local_nets.py").write_text((Path(__file__).parents[1] / "own_modules.py").read_text())
    name = f"{train(TINY_RUN, steps=64, network=Remembering)},network=local_nets:Remembering"
    here, there = (
        as_json("tournament", name, "random", "--games", 9, "--workers", n) for n in (1, 2)
    )
    assert here == there


@pytest.mark.parametrize(("overrides", "make"), [([], Plain), ([], Remembering), (MEMORY, None)])
def test_it_is_an_opponent_in_a_vec_env_that_can_be_pickled(overrides, make):
    folder = train(TINY_RUN, steps=64, overrides=overrides, network=make)
    policy = kaos_agents.load(folder, "kaos", network=make)
    envs = kaos_train.make_vec_env("kaos", 4, policy, seed=0, **TINY_RULES)

    def course(envs):
        return [envs.step(envs.action_masks().argmax(axis=1))[0] for _ in range(6)]

    envs.reset()
    course(envs)
    assert same(course(pickle.loads(pickle.dumps(envs))), course(envs))


def test_a_loaded_module_plays_by_its_trained_weights():
    learner, (observation, mask) = trainer([], Plain), seen()
    learner.advance()
    Path("weights").write_bytes(learner.network().to_bytes())
    logits = learner.model.policy.mlp_extractor.module.eval()(torch.tensor(observation))[0]
    expected = logits.masked_fill(torch.tensor(mask) == 0, -torch.inf).softmax(dim=1).detach()
    loaded = kaos_agents.load("weights", "kaos", network=Plain)
    np.testing.assert_allclose(loaded.probabilities(observation, mask), expected, atol=1e-5)


def test_a_module_must_be_named_again_and_be_the_same(tiny_yaml):
    own = train(TINY_RUN, steps=64, network=Plain)
    assert load_config(own / "config.yaml").code["network"].name == "own_modules:Plain"
    assert f"{own},network=module:name" in refusal("evaluate", own)
    assert "--network module:name" in refusal("train", "--resume", own)
    assert "another module" in refusal("evaluate", f"{own},network=own_modules:Remembering")
    cause = refusal("train", "--resume", own, "--network", "own_modules:Remembering")
    assert "another module" in cause
    assert "damaged" not in cause
    assert "--network module:name" in refusal("sweep", own / "config.yaml")
    assert "--network module" in refusal("exploit", "random", "--game", "kaos", "--start-from", own)
    for other in "champion", "collector":
        with pytest.raises(ValueError, match="without network="):
            kaos_agents.load(other, "kaos", network=Plain)
    with pytest.raises(ValueError, match="a custom module cannot be used"):
        train(resume=train(TINY_RUN, steps=64), network=Plain)
    further = train(TINY_RUN, steps=64, network=Plain, seed=1, overrides=[f"start_from={own}"])
    assert same(*(state(run)[0]["network/module.fixed.weight"] for run in (own, further)))


class Short(Plain):
    def forward(self, observation):
        return super().forward(observation)[0]


class Stateless(Remembering):
    def initial_state(self, count):
        return None


@pytest.mark.parametrize(
    ("make", "overrides", "cause"),
    [
        ("own_modules:Plain", [], "give a class or function"),
        (torch.nn.Linear(1, 1), [], "already an instance of Linear"),
        (lambda *spaces: 3, [], "network returned 3"),
        (lambda *spaces: torch.nn.Tanh(), [], "no parameters"),
        (Short, [], r"must return \(logits, value\) of shapes \[\(2, 279\), \(2,\)\]"),
        (Stateless, [], "initial_state"),
        (Plain, ["network.memory=4"], "network.memory must be 0"),
    ],
)
def test_a_bad_module_is_refused_before_there_is_a_run(make, overrides, cause):
    with pytest.raises(ValueError, match=cause):
        train(TINY_RUN, network=make, overrides=overrides, out="run")
    assert not Path("run").exists()


def test_a_module_runs_on_one_thread_only(monkeypatch):
    monkeypatch.setattr("kaos_train._learn.hardware.cores", lambda: 2)
    threads, shared = set(), ["threads=2"]

    class Watched(Plain):
        def forward(self, observation):
            threads.add(threading.get_ident())
            return super().forward(observation)

    own = kaos_agents.load(
        train(TINY_RUN, overrides=shared, network=Watched), "kaos", network=Watched
    )
    train(TINY_RUN, overrides=shared, opponents=own)
    assert threads == {threading.get_ident()}


@with_memory
def test_playing_and_learning_have_the_memory_of_the_rollout(overrides, make):
    learner = trainer([*overrides, "ppo.learning_rate=0", "ppo.minibatch=16"], make)
    buffer, network = learner.model.rollout_buffer, learner.network()
    learner.advance()
    assert abs(learner.advance()["train/approx_kl"]) < 1e-6
    assert buffer.episode_starts[1:].any()
    memory, fresh = buffer.first_recurrent_state, network.initial_state(8)
    assert not same(memory, fresh)
    for step, starts in enumerate(buffer.episode_starts > 0):
        memory = np.where(starts, fresh.T, memory.T).T
        features, tags, memory = network._features(buffer.observations[step], memory)
        probs = action_probs(network._policy_inputs(features, tags, buffer.action_masks[step]))
        played = probs[np.arange(8), buffer.actions[step, :, 0].astype(int)]
        np.testing.assert_allclose(np.log(played), buffer.log_probs[step], atol=1e-3)


@with_memory
def test_the_gradient_goes_back_in_time_until_the_games_start(overrides, make):
    network = trainer(overrides, make).model.policy.mlp_extractor
    encoded = network.encoder.hide_and_encode(seen()[0][:6])
    inputs, tags = (torch.tensor(array).unflatten(0, (3, 2)) for array in encoded)
    memory = network.initial_state(2).requires_grad_()
    starts = torch.tensor([[0.0, 0], [0, 1], [0, 0]])
    batch = SequenceBatch(inputs, tags, inputs[..., :0], starts, memory)
    outputs = network.evaluate(batch, slice(4, 6)).logits
    outputs.square().sum().backward()
    assert memory.grad.flatten(1).any(dim=1).tolist() == [True, False]


@with_memory
def test_sb3s_predict_carries_the_memory(overrides, make):
    learner = trainer(overrides, make)
    network, rng, hidden = learner.network(), np.random.default_rng(0), None
    network.greedy, memory = True, network.initial_state(40)
    for step in range(3):
        observation, mask = (array[:40] for array in seen(steps=step))
        starts = np.arange(40) < 10
        memory[starts] = network.initial_state(10)
        actions, memory = network.act(observation, mask, rng, memory)
        predicted, hidden = learner.model.predict(observation, hidden, starts, True, mask)
        np.testing.assert_allclose(hidden[0], memory, atol=1e-5)
        assert (predicted == actions).mean() > 0.9  # equal logits may be rounded apart


def test_the_latest_version_keeps_its_memory_through_an_update():
    learner = trainer([*MEMORY, "league.opponents={latest: 1, earlier: 1}", "league.keep=1"])
    latest, earlier = learner.league.pool.policies
    learner.advance()
    assert learner.tables[0].state_dict()["memory.0.0"].any()
    assert same(latest.arrays, learner.network().arrays)
    assert not same(latest.arrays, earlier.arrays)
    now = learner.network()
    observation = seen()[0]
    zeros = now.initial_state(len(observation))
    assert same(*(network._features(observation, zeros) for network in (latest, now)))


@pytest.mark.parametrize(("overrides", "make"), [([], None), (MEMORY, None), ([], Remembering)])
def test_the_critic_reads_the_truth_and_the_actor_never_does(overrides, make):
    def rollout(noise):
        learner = trainer([*overrides, *TRUTH], make)
        model, truth = learner.model, learner.tables[0].state

        def state(*games, out=None):
            return np.add(truth(*games), noise * np.linspace(0, 1, 381, dtype=np.float32), out)

        learner.tables[0].state, first = state, truth()
        model.train = lambda: None
        model.learn(64, reset_num_timesteps=False)
        return model.rollout_buffer, first

    (true, first), (false, _) = rollout(0), rollout(1)
    assert same(true.critic_inputs[0], first)
    assert (true.values != false.values).mean() > 0.9
    assert same([true.actions, true.log_probs], [false.actions, false.log_probs])


def test_a_truncated_game_is_valued_by_its_last_truth():
    learner = trainer([*TRUTH, "ppo.rollout_steps=12"])
    model, steps, step = learner.model, [], learner.env.play
    learner.env.play = lambda *given: steps.append(step(*given)) or steps[-1]
    model.train = lambda: None
    model.learn(96, reset_num_timesteps=False)
    cut = [
        (model.rollout_buffer.rewards[t, env] - rewards[env], info)
        for t, (rewards, _, infos) in enumerate(steps)
        for env, info in infos.items()
        if info["TimeLimit.truncated"]
    ]
    assert cut
    for added, info in cut:
        both = np.hstack([info["terminal_observation"], info["terminal_state"]])
        value = run_mlp(learner.network()._mlps["value"], both[None])[0, 0]
        assert added == pytest.approx(model.gamma * value, abs=1e-3)


@pytest.mark.parametrize("game", ["kaos", "super_kaos"])
def test_an_offer_head_with_a_champions_weights_plays_as_it(game):
    champion, (observation, mask) = kaos_agents.load("champion", game), seen(game, 15)
    layers = range(len(champion.config.layers) + 1)
    *body, last = (
        {key: torch.tensor(champion.arrays[f"policy.{n}.{key}"]) for key in ("weight", "bias")}
        for n in layers
    )
    head, rows = kaos_train.OfferHead(champion.config.layers[-1]), torch.tensor(observation)
    head.prices.load_state_dict(last)
    features = head.inputs(rows)
    for layer in body:
        features = torch.nn.functional.linear(features, **layer).relu()
    logits = head(features, rows).detach()
    probs = logits.masked_fill(torch.tensor(mask) == 0, -torch.inf).softmax(dim=1)
    np.testing.assert_allclose(probs, champion.probabilities(observation, mask), atol=1e-4)
    torch.testing.assert_close(head(features[None, :5], rows[None, :5])[0], logits[:5])
    torch.testing.assert_close(head(features[0], rows[0]), logits[0], atol=1e-4, rtol=0)
    with pytest.raises(ValueError, match="all dimensions except the last"):
        head(features[:2], rows)
    with pytest.raises(ValueError, match="192"):
        head(features, rows[:, :121])
