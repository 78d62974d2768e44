"""The `kaos` command as a user types it: options, users' own policies, and bad input."""

import csv
import hashlib
import json
import shlex
import signal
import subprocess
import sys
from importlib import resources
from pathlib import Path

import pytest
from PIL import Image

import kaos_env
from command_line import KAOS, TINY_YAML, as_json, kaos, printed, refusal
from kaos_train._config.document import read_document
from kaos_train._runs import locked_folder, read_checkpoint

OWN_BOARD = resources.files("kaos_configs") / "own_board.yaml"
QUICK = "--game", "kaos", "--settings", OWN_BOARD, "--games", 8

OWN_POLICIES = """
import numpy as np
print("loading")

class Lowest:
    def act(self, observation, action_mask, rng):
        return action_mask.argmax(axis=1)

class Remembering:
    def initial_state(self, n):
        return np.zeros(n)

    def act(self, observation, action_mask, rng, state):
        return action_mask.argmax(axis=1), state + 1

def function(view, action_mask, rng):
    assert sum(view["hand"]) == 8
    return 0

def factory():
    return Lowest()

def crashing(view, action_mask, rng):
    return 1 // 0

def masked(view, action_mask, rng):
    return 271

class Misshapen:
    def act(self, observation, action_mask, rng):
        return 0

class Needy(Lowest):
    def __init__(self, size):
        pass

instance = Lowest()
number = 3
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A user's project, whose modules are forgotten after the test."""
    project = tmp_path / "mitt projekt é"
    (project / "mine").mkdir(parents=True)
    (project / "mine" / "bots.py").write_text(OWN_POLICIES)
    (project / "tiny.yaml").write_text(TINY_YAML)
    monkeypatch.chdir(project)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield project
    for name in [name for name in sys.modules if name.partition(".")[0] == "mine"]:
        del sys.modules[name]


def test_version():
    assert printed("--version") == f"kaos-env {kaos_env.__version__}\n"


@pytest.mark.slow
def test_evaluating_loads_neither_torch_nor_anything_that_draws():
    words = ["evaluate", "random", *map(str, QUICK)]
    command = [KAOS[0], "-X", "importtime", *KAOS[1:], *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "kaos_train._eval" in loaded
    assert not loaded & {"torch", "pygame", "matplotlib", "distributed"}


def test_json_is_a_list_that_records_what_was_played():
    scores = as_json("evaluate", "collector", *QUICK, "--seed", 7, "--players", 5)
    assert [score["against"] for score in scores] == ["random", "collector"]
    for score in scores:
        assert score["ci_low"] <= score["win_rate"] <= score["ci_high"]
        assert (score["games"], score["seed"], score["fair_share"]) == (8, 7, 0.2)
        assert (score["game"], score["version"]) == ("kaos_v0", kaos_env.__version__)
        assert score["settings"]["board"] == read_document(OWN_BOARD).values["game"]["board"]


@pytest.mark.parametrize(
    "words",
    [
        "random --against collector random --set game.max_cycles=9 game.num_players=2",
        "--against collector --against random --set game.max_cycles=9 random --players 2",
        "random --against=collector random --set=game.max_cycles=9 --set game.num_players=2",
    ],
)
def test_options_take_several_values_or_are_repeated(words):
    scores = as_json("evaluate", *words.split(), *QUICK)
    assert [score["against"] for score in scores] == ["collector", "random"]
    assert [scores[0]["settings"][key] for key in ("max_cycles", "num_players")] == [9, 2]


@pytest.mark.parametrize(
    "text",
    [
        "name: Super Kaos\nmax_cycles: 1e1",
        "game: super-kaos\nmax_cycles: 10",
        "game: {name: super_kaos, max_cycles: 10}\nsteps: 5\nppo: {epochs: 1}",
        "<<: {name: super_kaos, max_cycles: 10}",
    ],
)
def test_a_settings_file_is_bare_settings_or_a_config(text):
    Path("my.yaml").write_text(text, "utf-16")
    score = as_json("evaluate", "random", "--settings", "my.yaml", "--games", "1e1")[0]
    assert (score["game"], score["settings"]["max_cycles"]) == ("super_kaos_v0", 10)


@pytest.mark.slow
def test_records_and_picture():
    files = "--records", "out/a.csv", "--picture", "out/a.png"
    scores = as_json("evaluate", "collector", *QUICK, *files)
    rows = list(csv.DictReader(Path("out/a.csv").read_text().splitlines()))
    assert len(rows) == 16
    assert sum(int(row["won"]) for row in rows) == sum(score["wins"] for score in scores) > 0
    with Image.open("out/a.png") as picture:
        assert picture.convert("L").getextrema() == (0, 255)


@pytest.mark.slow
def test_every_form_of_an_own_policy_plays_the_same():
    names = [f"mine.bots:{n}" for n in ("instance", "Lowest", "Remembering", "function", "factory")]
    short = "--set", "game.max_cycles=75"
    scores = as_json("evaluate", names[0], "--against", *names, *short, *QUICK)
    assert [score["against"] for score in scores] == names
    assert len({(score["wins"], score["mean_steps"]) for score in scores}) == 1


@pytest.mark.slow
def test_an_sb3_model_is_a_policy():
    Path("mine/agent.py").write_text(
        "import gymnasium\nfrom sb3_contrib import MaskablePPO\n"
        "model = MaskablePPO('MlpPolicy', gymnasium.make('kaos_env:kaos/Kaos-v0'), seed=0)"
    )
    score = as_json("evaluate", "mine.agent:model", "--against", "collector", *QUICK)[0]
    assert (score["policy"], score["games"], score["truncated"]) == ("mine.agent:model", 8, 0)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mine.bots:crashing", "ZeroDivisionError"),
        ("mine.bots:crashing", "bots.py, line 24"),
        ("mine.bots:masked", "masked action 271"),
        ("mine.bots:Misshapen", "shape"),
        ("mine.bots:Needy", "'size'"),
        ("mine.bots:number", "not a policy"),
        ("mine.bots:lowest", "did you mean 'Lowest'"),
        ("mine/bots.py:Lowest", "as in mine.bots:Lowest"),
        ("mine.absent:bot", "No module named"),
        ("mine.broken:bot", "broken.py, line 1"),
        ("mine.leaving:bot", "SystemExit"),
    ],
)
def test_a_faulty_own_policy_is_named(name, cause):
    Path("mine/broken.py").write_text("def f(:")
    Path("mine/leaving.py").write_text("raise SystemExit(0)")
    message = refusal("evaluate", name, *QUICK, "--json")
    assert name in message
    assert cause in message


def test_the_traceback_can_be_had():
    with pytest.raises(ValueError, match="failed in act") as caught:
        kaos("--traceback", "evaluate", "mine.bots:crashing", *QUICK)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("evaluate random", "set --game"),
        ("evaluate random --game super_caos", "did you mean 'super_kaos'"),
        ("evaluate timd --game super_kaos", "did you mean 'timed'"),
        ("evaluate runs/absent --game kaos", "runs/absent"),
        ("evaluate random --game super_kaos --players 3", "--players: num_players is 3"),
        ("evaluate random --game kaos --games 1,5", "decimal comma"),
        ("evaluate random --game kaos --games many", "not a whole number"),
        ("evaluate random --game kaos --seed -1", "seed is -1"),
        ("evaluate random --game kaos --set max_cycles=5", "game.KEY=VALUE"),
        ("evaluate random --game kaos --set game.tick_per_round=5", "mean 'ticks_per_round'"),
        ("evaluate random --game kaos --settings absent.yaml", "absent.yaml: cannot read"),
        ("evaluate random --game kaos --settings bad.yaml", "bad.yaml, line 4: board: lane 1"),
        ("evaluate random --game kaos --settings empty.yaml", "contains no settings"),
        ("evaluate random --game kaos --settings new.yaml", "newer kaos-env"),
        ("evaluate mine.bots:crashing --game kaos --picture a.txt", "ends in .png"),
        ("evaluate mine.bots:crashing --game kaos --records mine", "folder"),
        ("evaluate mine.bots:crashing --game kaos --records bad.yaml/a.csv", "is not a folder"),
        ("tournament random --game kaos", "2 to 64 policies"),
        ("tournament random random --game kaos --workers 0", "workers is 0"),
        ("tournament random random --game kaos --scheduler ''", "tcp://HOST:PORT"),
        ("train", "give a preset"),
        ("train super_kaoz", "did you mean 'super_kaos'"),
        ("train tiny.yaml --settings bad.yaml", "bad.yaml, line 4: "),
        ("train tiny.yaml --steps 0", "steps is 0"),
        ("train --resume mine", "no run to resume"),
        ("sweep tiny.yaml --vary ppo.epoch=1,2", "did you mean 'epochs'"),
        ("sweep tiny.yaml --vary ppo.gamma=0,9", "decimal comma"),
        ("sweep tiny.yaml --seeds '100 200'", "one number or several"),
        ("sweep tiny.yaml --vary 'steps=128 256'", "one number or several"),
        ("sweep tiny.yaml --seeds 1 1", "would be the same"),
        ("sweep tiny.yaml --against mine.bots:crashing --json", "ZeroDivisionError"),
    ],
)
def test_bad_input_exits_2_with_its_cause(words, cause):
    Path("bad.yaml").write_text("board:\n- [glass, teddy]\n- - glass\n  - tedy\n")
    Path("empty.yaml").touch()
    Path("new.yaml").write_text("format: 99")
    assert cause in refusal(*shlex.split(words))
    assert not Path("runs").exists()


@pytest.mark.slow
def test_training_ends_with_a_table_and_the_run_brings_its_game():
    output = printed("train", "tiny.yaml", "--out", "my run", "--games", 12, "--players", 4)
    assert Path("my run/evaluation.txt").read_text().split() == output.split("\n\n")[1].split()
    saved = json.loads(Path("my run/evaluation.json").read_text())
    again = "evaluate", "my run", "--games", 12, "--seed", saved[0]["seed"], "--against"
    assert as_json(*again, "random", "collector", "champion") == saved
    weights = Path("my run/weights.safetensors").read_bytes()
    assert saved[0]["weights_sha256"] == hashlib.sha256(weights).hexdigest()
    assert (saved[0]["settings"]["ticks_per_round"], saved[0]["fair_share"]) == (4, 0.25)

    score = as_json("evaluate", "random", "--against", "my run", "--players", 2, "--games", 4)[0]
    assert (score["settings"]["ticks_per_round"], score["fair_share"]) == (4, 0.5)
    assert "trained for kaos_v0" in refusal("evaluate", "my run", "--game", "super_kaos")
    assert "already contains a run" in refusal("train", "tiny.yaml", "--out", "my run")
    with locked_folder(Path("my run")):
        assert "in use" in refusal("train", "--resume", "my run")
    assert Path("my run/weights.safetensors").read_bytes() == weights


@pytest.mark.slow
def test_a_nan_loss_exits_1(monkeypatch):
    from kaos_agents._core import NotFinite
    from kaos_train._learn.trainer import Trainer

    def diverge(self, callback):
        raise NotFinite("the loss became nan")

    monkeypatch.setattr(Trainer, "advance", diverge)
    result = kaos("train", "tiny.yaml")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "keeps the last good checkpoint" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_run_says_how_to_resume(sent, status, monkeypatch):
    from kaos_train._learn.trainer import Trainer

    advance = Trainer.advance

    def interrupt_the_second(self, callback):
        if self.steps == 64:
            signal.raise_signal(sent)
        return advance(self, callback)

    monkeypatch.setattr(Trainer, "advance", interrupt_the_second)
    stopped = kaos("train", "tiny.yaml", "--out", "it's a run")
    assert (stopped.exit_code, "stopped after 128 steps" in stopped.stderr) == (status, True)
    again = shlex.split(stopped.stderr.partition("To resume, run: kaos ")[2])
    assert "win rate" in printed(*again, "--games", 4)
    assert read_checkpoint(Path("it's a run"))[1]["steps"] == 256
