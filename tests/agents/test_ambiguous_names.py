"""A name that could mean a shipped policy or the user's own weights is refused."""

import json
import shutil
from pathlib import Path

import pytest

import kaos_agents
import kaos_train
from command_line import as_json, printed, refusal
from every_game import FIXTURES

pytestmark = pytest.mark.usefixtures("scratch_folder")
RUN, GAME = FIXTURES / "run_1_offers", "super_kaos"


def run_named(*names):
    for name in names:
        shutil.copytree(RUN, name)
    return kaos_agents.load(RUN, GAME).sha256


@pytest.mark.parametrize(
    "words",
    [
        "evaluate champion",
        "evaluate champion,greedy=true --game super_kaos",
        "evaluate timed --against champion --game super_kaos",
        "evaluate search,base=champion --game super_kaos",
        "evaluate search,rivals=champion --game super_kaos",
        "tournament timed champion --game super_kaos",
        "suite champion --game super_kaos",
        "dump-report champion",
        "watch champion --record game.json",
    ],
)
def test_every_command_refuses_it(words):
    run_named("champion")
    assert "write ./champion to use the weights" in refusal(*words.split())


@pytest.mark.parametrize("name", ["timed", "Timed", "timed,dump_at=4"])
def test_a_folder_named_as_a_bot_is_refused_but_loads_as_a_path(name):
    weights = run_named(name)
    with pytest.raises(ValueError, match="both a built-in policy and weights"):
        kaos_agents.load(name, GAME)
    for path in f"./{name}", Path(name):
        assert kaos_train.evaluate(path, against="random", games=1)[0].weights_sha256 == weights


def test_a_weights_file_is_ambiguous_too_and_other_files_are_not():
    shutil.copy(RUN / "weights.safetensors", "miser")
    Path("random").write_text("notes")
    Path("timed").mkdir()
    with pytest.raises(ValueError, match="both a built-in policy and weights"):
        kaos_agents.load("miser", GAME)
    for name in "random", "timed":
        assert kaos_agents.load(name, GAME).name == name


def test_our_own_defaults_mean_the_shipped_policies():
    shipped, newest = (kaos_agents.load(f"champion_v{n}", GAME).sha256 for n in (1, 2))
    run_named("champion_v1", "champion_v2", "timed")
    printed("watch", "--set", "game.max_cycles=1", "--record", "game.json")
    assert set(json.loads(Path("game.json").read_text())["weights"]) == {newest}
    assert kaos_agents.load("search", GAME).sha256 == shipped
    scores = kaos_train.evaluate("random", GAME, games=1, max_cycles=1)
    assert scores["timed"].against_sha256 is None


def test_a_path_that_is_also_a_policy_in_a_module_is_refused():
    weights = run_named("mine:bot")
    words = "--against", "random", "--games", 1
    assert as_json("evaluate", "mine:bot", *words)[0]["weights_sha256"] == weights
    Path("mine.py").write_text("bot = None")
    assert "to use the path, write ./mine:bot" in refusal("evaluate", "mine:bot", *words)


@pytest.mark.slow
@pytest.mark.usefixtures("tiny_yaml", "no_curves")
def test_a_run_named_champion_is_measured_against_the_shipped_one():
    shipped = kaos_agents.load("champion", "kaos").sha256
    last = as_json("train", "tiny.yaml", "--out", "champion", "--games", 2)[-1]
    trained = kaos_agents.load("./champion", "kaos").sha256
    assert (last["policy"], last["weights_sha256"]) == ("./champion", trained)
    assert (last["against"], last["against_sha256"]) == ("champion", shipped)
