"""A `~` means home in every path."""

import os
from pathlib import Path

import pytest

import kaos_agents
from command_line import TINY_YAML, as_json, printed
from every_game import FIXTURES, run_python
from kaos_train import evaluate, exploit, sweep, train

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def home(tmp_path, scratch_folder, monkeypatch):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "tiny.yaml").write_text(TINY_YAML)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def test_in_python(home):
    assert train("~/tiny.yaml", out="~/run", progress=False) == home / "run"
    assert train(resume=Path("~/run"), steps=320, progress=False) == home / "run"
    assert kaos_agents.load("~/run,greedy=true", "kaos").greedy
    evaluate("~/run", games=2).save_json("~/scores.json")
    exploit("~/run", config="~/tiny.yaml", start_from="~/run", out="~/response", games=2)
    changes = ["start_from=~/run", "league.opponents={~/run: 1}"]
    options = {"seeds": [0], "overrides": changes, "against": "~/run", "games": 2, "out": "~/sweep"}
    first = sweep("~/tiny.yaml", **options)
    train(resume="~/run", steps=512, progress=False)
    assert sweep("~/tiny.yaml", **options).runs[0].folder != first.runs[0].folder
    assert set(os.listdir(home)) >= {"run", "scores.json", "response", "sweep"}
    assert os.listdir() == []


def test_on_the_command_line(home):
    (home / "rules.yaml").write_text("sand_spread: 1")
    printed("train", "~/tiny.yaml", "--out=~/run", "--games", 2, "--settings=~/rules.yaml")
    printed("watch", "~/run", "--record=~/game.json")
    printed("watch", "--replay=~/game.json", "--gif=~/game.gif", "--steps", 0)
    table = FIXTURES / "dish_table_1.safetensors"
    (home / "dish.safetensors").write_bytes(table.read_bytes())
    assert as_json("dish", "--table=~/dish.safetensors", "--players", 2, "--records=~/dish.csv")
    assert set(os.listdir(home)) >= {"run", "game.json", "game.gif", "dish.csv"}
    assert {"progress.csv", "evaluation.json"} < set(os.listdir(home / "run"))
    assert os.listdir() == []


def test_a_folder_that_is_really_named_so_can_still_be_given(home):
    printed("train", "~/tiny.yaml", "--out=./~/run", "--games", 2)
    assert {"progress.csv", "weights.safetensors"} < set(os.listdir("~/run"))
    assert as_json("evaluate", "./~/run", "--games", 2)
    assert not (home / "run").exists()


def test_in_the_caches_variable(home):
    script = "from kaos_env._jit import cache_folder; print(cache_folder())"
    assert run_python("-c", script, KAOS_CACHE_DIR="~/cache").stdout.strip() == str(home / "cache")
    assert os.listdir() == []
