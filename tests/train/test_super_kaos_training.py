"""`kaos train` of Super Kaos ends with the timing test, and its preset learns when to dump."""

import json
from pathlib import Path

import pytest
from PIL import Image

import kaos_train
from command_line import kaos, printed

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("tiny_yaml", "no_curves")]

TINY = "train", "tiny.yaml", "--out", "run"
SUPER_KAOS = "--set", "game.name=super_kaos", "game.num_players=4"


def test_a_short_run_of_the_preset_beats_timed_and_learns_when_to_dump():
    output = printed("train", "super_kaos", "--steps", "6e6", "--out", "run", "--set", "threads=1")
    scores = {s["against"]: s for s in json.loads(Path("run/evaluation.json").read_text())}
    assert scores["timed"]["ci_low"] > scores["timed"]["fair_share"]
    assert output.splitlines()[-4] == "run has learned when to dump."


def test_an_untrained_agent_is_told_so_after_the_win_table():
    output = printed(*TINY, "--games", 30, *SUPER_KAOS)
    _, table, ending = output.split("\n\n")
    *lines, picture = ending.splitlines()
    assert "win rate" in table
    assert lines[0].startswith("run has not learned when to dump")
    assert picture == f"The picture is in {Path('run/timing.png')}"
    assert Image.open("run/timing.png").convert("L").entropy() > 0.5

    saved = json.loads(Path("run/timing.json").read_text())
    again = kaos_train.dump_report("run", games=saved["games"], positions=0, seed=saved["seed"])
    assert again.summary().splitlines() == lines
    assert (saved["games"], saved["settings"]["ticks_per_round"]) == (480, 4)

    printed("train", "--resume", "run", "--steps", 512, "--games", 0)
    assert not list(Path("run").glob("timing.*"))


def test_with_json_the_lines_go_to_standard_error():
    result = kaos(*TINY, "--games", 2, "--json", *SUPER_KAOS)
    assert json.loads(result.stdout) == json.loads(Path("run/evaluation.json").read_text())
    assert "timing.png" in result.stderr


def test_long_games_get_fewer_of_them(monkeypatch):
    monkeypatch.setattr("kaos_train._commands.closing.MAX_TIMING_STEPS", 100)
    printed(*TINY, "--games", 30, *SUPER_KAOS)
    assert 1 < json.loads(Path("run/timing.json").read_text())["games"] < 30


@pytest.mark.parametrize("words", [(), (*SUPER_KAOS, "game.bonus_from=1")])
def test_a_game_with_no_penalty_gets_no_timing_test(words):
    assert "dump" not in printed(*TINY, "--games", 2, *words)
    assert not list(Path("run").glob("timing.*"))
