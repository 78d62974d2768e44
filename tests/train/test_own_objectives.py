"""`loss=` and `reward=`: what they receive, what they change, and how a run remembers them."""

import functools
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback

import kaos_agents
import kaos_train
from command_line import TINY_RULES, TINY_RUN, as_json, printed, refusal
from every_game import same
from kaos_train._config import load_config
from kaos_train._runs import read_checkpoint
from kaos_train._runs.code_hash import code_hash
from own_modules import Plain, Remembering
from own_objectives import Guessing, by_progress, fewer_cards, guess_hands
from tiny_runs import metric, resumes_exactly, state, train

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("tiny_yaml", "no_curves")]

LOSS, REWARD = "own_objectives:fewer_cards", "own_objectives:by_progress"
every_network = pytest.mark.parametrize(
    ("overrides", "network"),
    [(["network.kind=offers"], None), (["network.memory=4"], None), ([], Plain), ([], Remembering)],
    ids=["kernels", "memory", "module", "module with memory"],
)


def weights(folder):
    return {key: array for key, array in state(folder)[0].items() if key.startswith("network/")}


class Buffer(BaseCallback):
    def _on_step(self):
        return True

    def flat(self, name):
        buffer = self.model.rollout_buffer
        return torch.tensor(buffer.flat(getattr(buffer, name)))


@every_network
def test_a_loss_receives_matching_rows_of_the_rollout_and_the_networks_outputs(overrides, network):
    batches, buffer = [], Buffer()
    overrides = [*overrides, "ppo.focus=0.3", "ppo.minibatch=32", "ppo.learning_rate=0"]

    def loss(batch):
        names = "observation", "action_mask", "action", "old_log_prob", "returns", "state"
        batches.append((batch, {name: getattr(batch, name) for name in names}))
        return batch.value.mean()

    train(TINY_RUN, steps=64, overrides=overrides, network=network, loss=loss, callback=buffer)
    assert sorted(torch.cat([batch.indices for batch, _ in batches]).tolist()) == list(range(64))
    for batch, _ in batches:
        assert batch.logits.requires_grad
        assert batch.value.requires_grad
        assert batch.extra is None
        assert torch.equal(batch.observation, buffer.flat("observations")[batch.indices])
        assert torch.equal(batch.returns, buffer.flat("returns")[batch.indices])
        assert torch.equal(batch.logits.softmax(dim=1) > 0, batch.action_mask)
        assert (batch.advantage.mean(), batch.advantage.std()) == pytest.approx((0, 1), abs=1e-4)
        # The state begins with the seat's own hand, in the same order as in its observation.
        assert torch.equal(batch.state[:, :8], batch.observation[:, 24:32])
        if network is None:  # the modules have dropout
            log_probs = batch.logits.log_softmax(dim=1)[torch.arange(32), batch.action]
            torch.testing.assert_close(log_probs, batch.old_log_prob, atol=1e-4, rtol=0)
            torch.testing.assert_close(batch.value, buffer.flat("values")[batch.indices])


@every_network
def test_only_a_built_in_feed_forward_network_gives_a_loss_a_sample(overrides, network):
    sizes, config = set(), TINY_RUN | {"ppo": TINY_RUN["ppo"] | {"loss_sample": 10}}

    def loss(batch):
        sizes.update(map(len, (batch.logits, batch.value, batch.state, batch.advantage)))
        return fewer_cards(batch)

    train(config, overrides=overrides, network=network, loss=loss)
    assert sizes == {10 if overrides == ["network.kind=offers"] else 64}


@every_network
def test_a_term_of_zero_changes_nothing_even_if_it_overwrites_its_batch(overrides, network):
    def vandal(batch):
        for name in "observation", "action", "advantage", "returns", "logits", "value":
            getattr(batch, name).zero_()
        return torch.zeros(())

    plain, with_term = (
        weights(train(TINY_RUN, overrides=overrides, network=network, loss=loss))
        for loss in (None, vandal)
    )
    torch.testing.assert_close(plain, with_term, atol=1e-6, rtol=0)


@every_network
def test_a_term_is_minimised_and_logged(overrides, network):
    overrides = [*overrides, "ppo.learning_rate=0.03", "steps=640"]

    def logged(weight):
        def loss(batch):
            term = fewer_cards(batch)
            return weight * term + (1 - weight) * term.detach()

        return metric(train(TINY_RUN, overrides=overrides, network=network, loss=loss), NAME)

    NAME = "train/extra_loss"
    pulled, watched = logged(1), logged(0)
    assert pulled[0] == pytest.approx(watched[0])
    assert pulled[-1] < watched[-1] - 0.5


@every_network
def test_a_term_may_read_the_weights_through_a_callback(overrides, network):
    def size(weight):
        spy = Buffer()

        def decay(_):
            return weight * sum(p.square().sum() for p in spy.model.policy.parameters())

        faster = [*overrides, "ppo.learning_rate=0.01"]
        folder = train(TINY_RUN, overrides=faster, network=network, loss=decay, callback=spy)
        return sum(np.square(array).sum() for array in weights(folder).values())

    assert size(10) < size(0) - 1


def test_a_further_output_of_a_module_learns_from_the_global_state():
    overrides = ["ppo.learning_rate=0.02", "steps=1280"]
    folder = train(TINY_RUN, overrides=overrides, network=Guessing, loss=guess_hands)
    errors = metric(folder, "train/extra_loss")
    assert errors[-1] < errors[0] / 2
    policy = kaos_agents.load(folder, "kaos", network=Guessing)
    assert (
        kaos_train.evaluate(policy, "kaos", against="random", games=4, **TINY_RULES)[0].games == 4
    )


def test_the_further_outputs_of_a_recurrent_module_are_joined_over_the_steps():
    class Telling(Remembering):
        def forward(self, observation, state):
            return *super().forward(observation, state), {"seen": observation}, torch.ones(())

    def loss(batch):
        assert torch.equal(batch.extra[0]["seen"], batch.observation)
        return batch.extra[1]

    assert set(metric(train(TINY_RUN, network=Telling, loss=loss), "train/extra_loss")) == {1}


@pytest.mark.parametrize("game", ["super_kaos", "spin_race"])
def test_a_reward_function_sees_every_engine_step_and_replaces_its_rewards(game):
    steps, options = [], {"num_players": [4, 5], "seed": 0, "progress_reward": 0.1}

    def reward(step):
        steps.append(step)
        return 2 * step.reward + step.is_learner * step.terminated[:, None]

    opponents = "timed" if game == "super_kaos" else "random"
    plain = kaos_train.make_vec_env(game, 8, opponents, **options)
    ours = kaos_train.make_vec_env(game, 8, opponents, reward=reward, **options)
    assert same(plain.reset(), ours.reset())
    ends = 0
    for _ in range(250):
        actions = plain.action_masks().argmax(axis=1)
        (_, expected, dones, _), rewards = plain.step(actions), ours.step(actions)[1]
        np.testing.assert_allclose(rewards, 2 * expected + dones, atol=1e-5)
        ends += dones.sum()
    assert sum(step.terminated.sum() for step in steps) >= ends > 4
    assert {step.reward.shape[1] for step in steps} == {4, 5}
    for step in steps:
        assert step.reward.shape == step.progress.shape == step.events["action"].shape
        assert (step.events.action >= 0).all()
        assert (step.is_learner.sum(axis=1) == 1).all()
        assert same(step.winner >= 0, step.terminated)
        winners = step.progress[step.terminated, step.winner[step.terminated]]
        assert same(winners, step.progress[step.terminated].max(axis=1))


def test_a_vec_env_keeps_its_reward_function_in_a_pickle():
    envs = kaos_train.make_vec_env("spin_race", 4, seed=0, reward=by_progress)
    envs.reset()
    copy = pickle.loads(pickle.dumps(envs))
    rewards = [copy.step(copy.action_masks().argmax(axis=1))[1] for _ in range(60)]
    assert np.min(rewards) == 0 < np.max(rewards)


def test_a_run_learns_from_its_reward():
    def for_waiting(step):
        return step.events["action"] == 0

    overrides = ["ppo.learning_rate=0.03", "ppo.gamma=0", "steps=1280"]
    buffer = Buffer()
    folder = train(TINY_RUN, overrides=overrides, reward=for_waiting, callback=buffer)
    assert (buffer.flat("actions") == 0).float().mean() > 0.5
    assert same(weights(train(TINY_RUN, reward=lambda s: s.reward)), weights(train(TINY_RUN)))
    assert load_config(folder / "config.yaml").code["reward"].name.endswith("for_waiting")


@pytest.mark.parametrize("network", [None, Remembering])
def test_it_resumes_exactly(network):
    def noisy(batch):
        return fewer_cards(batch) * torch.rand(())

    resumes_exactly(network=network, loss=noisy, reward=by_progress)


def scaled(weight):
    return lambda batch: weight * fewer_cards(batch)


def test_a_run_resumes_only_with_the_same_functions():
    folder = train(TINY_RUN, steps=64, loss=scaled(0.1), reward=by_progress)
    before = state(folder)
    for code, cause in [
        ({"reward": by_progress}, "has the loss function .*scaled.*, but none was given"),
        ({"loss": scaled(0.1)}, "--reward module:name"),
        ({"loss": scaled(0.2), "reward": by_progress}, "the loss function differs"),
        ({"loss": scaled(0.1), "reward": lambda s: s.reward}, "the reward function differs"),
    ]:
        with pytest.raises(ValueError, match=cause):
            train(resume=folder, steps=128, **code)
    assert same(state(folder), before)
    with pytest.raises(ValueError, match="but none was given"):
        train(folder / "config.yaml")
    with pytest.raises(ValueError, match="started without a loss function"):
        train(resume=train(TINY_RUN, steps=64), loss=fewer_cards)
    edited = scaled(0.2)
    edited.fingerprint = load_config(folder / "config.yaml").code["loss"].fingerprint
    train(resume=folder, steps=128, loss=edited, reward=by_progress)
    train(resume=folder, steps=192, loss=scaled(0.1), reward=by_progress)


def test_a_function_may_fill_a_cache_of_its_own():
    class Lazy:
        weight = None

        def __call__(self, batch):
            self.weight = self.weight or 0.5
            return self.weight * fewer_cards(batch)

    folder = train(TINY_RUN, steps=64, loss=(used := Lazy()))
    train(resume=folder, steps=128, loss=used)
    train(resume=folder, steps=192, loss=Lazy())


SOURCE = """
import numpy as np, torch, kaos_agents
WEIGHT, TEAMS, OPTIONS = 0.1, np.array([0, 1]), {"names": {"a", "b", "c"}}
teacher = kaos_agents.load("champion", "kaos")
torch.manual_seed(0)
layer = torch.nn.Linear(2, 2)
def helper(x, power=2):
    return x ** power + helper.__name__.count("h")
helper.scale = 3
class Term:
    pool, prior = kaos_agents.Pool([teacher], [1]), torch.distributions.Normal(0, 1)
    shift = 1
    squash = torch.tanh
    def __call__(self, batch):
        return WEIGHT * helper(batch) + self.shift, TEAMS, OPTIONS, teacher, layer
loss = Term()
"""


def hash_of(source):
    exec(source, names := {"__name__": "__main__"})
    return code_hash(names["loss"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.1", "0.2"),
        ("[0, 1]", "[1, 0]"),
        ('"c"', '"d"'),
        ('"champion"', '"champion_v1"'),
        ("seed(0)", "seed(1)"),
        ("power=2", "power=3"),
        ("x ** power", "x * power"),
        ("shift = 1", "shift = 2"),
        ("torch.tanh", "torch.relu"),
        ("helper.scale = 3", "helper.scale = 4"),
        ("[teacher], [1]", "[teacher], [2]"),
        ("Normal(0, 1)", "Normal(0, 2)"),
        ("loss = Term()", "loss = Term(); loss.shift = 2"),
    ],
)
def test_the_hash_notices_whatever_a_function_uses(old, new):
    assert hash_of(SOURCE) != hash_of(SOURCE.replace(old, new))


def test_the_hash_reaches_the_end_of_a_long_chain_of_functions_that_all_call_each_other():
    calls = " + ".join(f"f{n}()" for n in range(40))
    source = "".join(f"def f{n}(): return {calls} + {n}.5\n" for n in range(40)) + "loss = f0"
    assert hash_of(source) != hash_of(source.replace("39.5", "39.6"))


def test_the_hash_follows_an_import_inside_a_function(monkeypatch):
    Path("imported_inside.py").write_text("WEIGHT = 1")
    monkeypatch.syspath_prepend(Path.cwd())
    source = "def loss(batch):\n    import imported_inside\n    return imported_inside.WEIGHT"
    before = hash_of(source)
    assert hash_of(source) == before
    sys.modules["imported_inside"].WEIGHT = 2
    assert hash_of(source) != before


def test_a_run_resumes_only_with_the_same_module():
    class Doubled(Guessing):
        def forward(self, observation):
            return super().forward(2 * observation)

    folder = train(TINY_RUN, steps=64, network=Guessing)
    with pytest.raises(ValueError, match="the module differs from the one"):
        train(resume=folder, steps=128, network=Doubled)


def test_a_mistake_in_the_first_rollout_leaves_the_folder_free_but_a_later_one_keeps_the_run():
    with pytest.raises(RuntimeError, match="size"):
        train(TINY_RUN, out="run", loss=lambda batch: (batch.logits + batch.state).mean())
    results = iter([torch.zeros(())])
    with pytest.raises(ValueError, match="returned None"):
        train(TINY_RUN, out="run", loss=lambda _: next(results, None))
    assert Path("run/checkpoint.safetensors").is_file()


def test_the_hash_ignores_comments_and_is_the_same_in_another_process():
    edited = SOURCE.replace("def helper", "# a remark\n\nUNUSED = 1\ndef helper")
    script = f"{edited}\nfrom kaos_train._runs.code_hash import code_hash\nprint(code_hash(loss))"
    other = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert other.stdout.strip() == hash_of(SOURCE)
    assert len({code_hash(functools.partial(scaled, weight)) for weight in (1, 1, 2)}) == 2


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ({"loss": "kl"}, r"loss must be a function f\(batch\); got 'kl'"),
        ({"reward": 1.0}, r"reward must be a function f\(step\)"),
        ({"loss": lambda batch: 0.0}, "the loss function returned 0.0; it must return a tensor"),
        ({"loss": lambda batch: batch.value}, r"the loss function returned shape \(64,\)"),
        ({"reward": lambda step: None}, "the reward function returned None"),
        ({"reward": lambda step: step.terminated}, r"returned shape \(\d,\); .*\[games, seats\]"),
        ({"reward": lambda step: step.reward + np.inf}, "a NaN or an infinity"),
    ],
)
def test_a_bad_function_is_refused_with_its_cause(code, cause):
    with pytest.raises(ValueError, match=cause):
        train(TINY_RUN, **code)


def test_a_term_that_is_not_finite_stops_the_run_and_is_named():
    with pytest.raises(FloatingPointError, match="your loss function returned nan"):
        train(TINY_RUN, loss=lambda batch: batch.value.mean() * torch.nan, out="run")
    assert read_checkpoint(Path("run"))[1]["steps"] == 0


def test_the_command_line_trains_and_resumes_the_run_that_python_does():
    words = "--loss", LOSS, "--reward", REWARD, "--games", 0
    printed("train", "tiny.yaml", "--set", "ppo.schedule_steps=256", "--steps", 64, *words)
    assert "--loss module:name" in refusal("train", "--resume", "runs/kaos")
    printed("train", "--resume", "runs/kaos", "--steps", 256, *words)
    assert same(state("runs/kaos"), state(train(TINY_RUN, loss=fewer_cards, reward=by_progress)))
    assert LOSS in Path("runs/kaos/config.yaml").read_text()


@pytest.mark.parametrize("kind", ["loss", "reward"])
def test_the_command_line_names_the_line_of_an_error(kind):
    cause = refusal("train", "tiny.yaml", f"--{kind}", "own_objectives:broken")
    assert f"the {kind} 'own_objectives:broken' failed: ZeroDivisionError" in cause
    assert "own_objectives.py, line" in cause
    assert f"the {kind} must be module:name" in refusal("train", "tiny.yaml", f"--{kind}", "kl")


def test_a_sweep_trains_the_users_code_on_workers_as_train_does():
    Path("my_ideas.py").write_text((Path(__file__).parents[1] / "own_objectives.py").read_text())
    words = "--network", "my_ideas:Guessing", "--loss", "my_ideas:guess_hands"
    words += "--reward", "my_ideas:by_progress", "--logger", "my_ideas:Tracker", "csv"
    options = "--seeds", 0, 1, "--games", 4, "--against", "random", "--out", "sweep"
    printed("sweep", "tiny.yaml", *options, "--workers", 2, *words)
    (run,) = Path("sweep").glob("*-seed-0")
    expected = train(TINY_RUN, network=Guessing, loss=guess_hands, reward=by_progress)
    assert same(state(run)[0], state(expected)[0])
    assert list(json.loads((run / "tracked.json").read_text())) == ["64", "128", "192", "256"]
    assert (run / "logs/progress.csv").is_file()


def test_a_sweep_reuses_runs_only_for_the_same_code():
    def folders(**code):
        kaos_train.sweep(TINY_RUN, seeds=[0], against="random", games=2, out="sweep", **code)
        return len(list(Path("sweep").glob("*-seed-0")))

    codes = [{}, {"loss": scaled(1)}, {"loss": scaled(1)}, {"loss": scaled(2)}, {}]
    codes += [{"reward": by_progress}, {"network": Plain}, {"network": Guessing}]
    assert [folders(**code) for code in codes] == [1, 2, 2, 3, 3, 4, 5, 6]


def test_exploit_trains_and_resumes_the_users_code():
    words = "random", "--game", "spin_race", "--games", 4, "--network", "own_modules:Plain"
    words += "--loss", LOSS, "--reward", REWARD
    small = "--set", "ppo.games=8", "ppo.schedule_steps=128"
    whole = as_json("exploit", *words, *small, "--steps", 128, "--out", "whole")
    as_json("exploit", *words, *small, "--steps", 64, "--out", "parts")
    parts = as_json("exploit", *words, "--steps", 128, "--resume", "parts")
    assert whole["response_sha256"] == parts["response_sha256"]
    assert [entry["name"] for entry in whole["config"]["code"].values()] == list(words[6::2])
