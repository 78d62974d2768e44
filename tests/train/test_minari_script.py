"""Games are recorded with the real Minari, which recovers their environment, and are cloned."""

import importlib
import re
from pathlib import Path

import minari
import numpy as np
import pytest

import kaos_agents
import kaos_train

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:`(author|code_permalink)")]


@pytest.fixture(autouse=True)
def script(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "train")
    return importlib.import_module("clone_with_minari")


class Counter:
    """Has a memory, and goes through its legal actions by it."""

    def initial_state(self, n):
        return np.zeros(n, int)

    def act(self, observation, action_mask, rng, state):
        return [np.flatnonzero(action_mask[0])[state[0] % action_mask[0].sum()]], state + 1


@pytest.mark.parametrize(
    ("game", "against", "settings"),
    [
        ("super_kaos", "timed,dump_at=2", {"penalty_steps": 5, "max_cycles": 40}),
        ("spin_race", "lookahead", {"num_players": 3}),
    ],
)
def test_the_recovered_environment_plays_the_episodes_again(script, game, against, settings):
    script.record("kaos/test-v0", Counter(), game, against, 3, **settings)
    dataset = minari.load_dataset("kaos/test-v0")
    env = dataset.recover_environment()
    seeds = [facts["seed"] for facts in dataset.storage.get_episode_metadata(range(3))]
    for episode, seed in zip(dataset.iterate_episodes(), seeds, strict=True):
        steps = [env.reset(seed=int(seed)), *map(env.step, episode.actions)]
        assert np.array_equal([step[0] for step in steps], episode.observations)
        assert np.array_equal([s[-1]["action_mask"] for s in steps], episode.infos["action_mask"])
        assert [step[1] for step in steps[1:]] == episode.rewards.tolist()
        assert steps[-1][2:4] == (episode.terminations[-1], episode.truncations[-1])
        assert any(steps[-1][2:4])
        assert len(set(episode.actions)) > 3


def test_what_a_dataset_cannot_hold_is_refused_before_any_game(script, tmp_path):
    for bad in "kaos/test", "k/test-v0", "/kaos/test-v0", "../test-v0", "kaos//test-v0", "-v0":
        with pytest.raises(ValueError, match="is not a valid Minari id"):
            script.record(bad, None, "kaos", "random", 1)
    for hidden in "data/test-v0", "kaos/data/test-v0", "kaos//old/test-v0":
        with pytest.raises(ValueError, match="give another namespace"):
            script.record(hidden, None, "kaos", "random", 1)
    with pytest.raises(ValueError, match="give the opponent as a name"):
        script.record("test-v0", None, "kaos", Counter(), 1)
    assert not any(tmp_path.iterdir())


def test_a_teacher_plays_by_the_datasets_rules_or_is_refused(script):
    def actions(name, **made_with):
        teacher, rules = kaos_agents.load("timed", "super_kaos", **made_with), {"sand_spread": 12}
        dataset = script.record(name, teacher, "super_kaos", "timed", 2, max_cycles=60, **rules)
        return [episode.actions.tolist() for episode in dataset.iterate_episodes()]

    assert actions("plain-v0") == actions("fitted-v0", sand_spread=12)
    with pytest.raises(ValueError, match="was made for kaos_v0"):
        script.record("other-v0", kaos_agents.load("champion", "kaos"), "super_kaos", "timed", 1)


def test_a_namesake_is_not_measured_as_the_teacher(script, capsys):
    teacher = Counter()
    teacher.name = "lookahead"
    script.record("own-v0", teacher, "spin_race_v0", "random", 1)
    with pytest.raises(ValueError, match="cannot list a dataset in 'own-v0'"):
        script.record("own-v0/inner-v0", teacher, "spin_race_v0", "random", 1)
    script.clone_and_compare("own-v0", epochs=1, games=2, seed=0)
    assert re.findall(r"^(\w+) in The spinning", capsys.readouterr().out, re.M) == ["clone"]


def test_a_clone_learns_from_its_teacher(script):
    dataset = script.record(
        "bot-v0", kaos_agents.load("collector", "kaos"), "kaos", "random", 40, num_players=4
    )
    untaught, taught = (script.clone(dataset, "kaos_v0", epochs) for epochs in (0, 8))
    match = {"against": "random", "games": 60, "num_players": 4}
    before, after = (kaos_train.evaluate(p, "kaos", **match)[0] for p in (untaught, taught))
    assert after.ci_low > before.ci_high


def test_the_script_compares_the_two_and_overwrites_nothing(script_output, capsys):
    record = "record", "race-v0", "--game", "spin_race", "--episodes", 3, "--teacher", "lookahead"
    assert script_output("clone_with_minari.py", *record).startswith("3 episodes")
    with pytest.raises(SystemExit):
        script_output("clone_with_minari.py", *record)
    assert "the dataset race-v0 exists" in capsys.readouterr().err
    text = script_output("clone_with_minari.py", "clone", "race-v0", "--epochs", 1, "--games", 6)
    assert re.findall(r"^(\w+) in The spinning", text, re.M) == ["clone", "lookahead"]
