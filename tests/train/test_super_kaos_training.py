"""`kaos train` of Super Kaos ends with the timing test, and its preset learns when to dump."""

import json
from pathlib import Path

import pytest
from PIL import Image

import kaos_train
from command_line import kaos, printed
from kaos_env._base import View
from kaos_train._commands import final_evaluation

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
    *lines, advice, picture = ending.splitlines()
    assert "win rate" in table
    assert lines[0].startswith("run has not learned when to dump")
    assert advice.endswith("Train it for more steps.")
    assert picture == f"The plot is in {Path('run/timing.png')}"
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


@pytest.mark.parametrize(
    ("wins", "steps", "games", "expected"),
    [
        ((0.36, 0.45), 120, 500, 8000),
        ((0.10, 0.15), 120, 500, 4500),
        ((0.85, 0.90), 120, 500, 4500),
        ((0.00, 0.01), 120, 500, 2000),
        ((0.36, 0.45), 480, 500, 2501),
        ((0.40, 0.43), 100, 5000, 10_000),
    ],
)
def test_the_games_follow_the_win_rate_and_their_length(wins, steps, games, expected):
    match = View(ci_low=wins[0], ci_high=wins[1], mean_steps=steps, games=games)
    assert final_evaluation._timing_games(match) == expected


@pytest.mark.parametrize(
    ("policy", "games", "played"),
    [("champion_v1", 60, [60, 240]), ("champion_v1", 30, [30]), ("cautious", 60, [60])],
)
def test_only_an_unclear_gain_is_tested_again_with_more_games(policy, games, played, monkeypatch):
    monkeypatch.setattr(final_evaluation, "MIN_TIMING_GAMES", 50)
    sizes, measure = [], final_evaluation._dump.dump_report
    monkeypatch.setattr(
        final_evaluation._dump,
        "dump_report",
        lambda *given, **more: sizes.append(more["games"]) or measure(*given, **more),
    )
    final_evaluation._run_timing_test(Path(), policy, "super_kaos", games)
    assert sizes == played
    assert json.loads(Path("timing.json").read_text())["games"] == played[-1]


@pytest.mark.parametrize("words", [(), (*SUPER_KAOS, "game.bonus_from=1")])
def test_a_game_with_no_penalty_gets_no_timing_test(words):
    assert "dump" not in printed(*TINY, "--games", 2, *words)
    assert not list(Path("run").glob("timing.*"))
