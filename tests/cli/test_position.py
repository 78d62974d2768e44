"""`--position` in `watch`, `play` and `evaluate`, and the replays that start from one."""

import csv
import json
import re
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from command_line import as_json, printed, refusal
from every_game import FIXTURES, Idle, every_game, rows_of, started
from kaos_env._play import read_replay
from kaos_train import evaluate
from kaos_train._config import dump_yaml

pytestmark = pytest.mark.usefixtures("scratch_folder")

AHEAD = {"progress": [0, 0, 29]}


def written(position, name="start.json"):
    Path(name).write_text(json.dumps(position, separators=(",", ":")))
    return name


def recorded(*words):
    printed(*words, "--record", "game.json")
    return read_replay(Path("game.json"))


@every_game
@pytest.mark.parametrize("dump", [json.dumps, dump_yaml])
def test_watch_starts_from_a_snapshot_and_its_replay_does_too(game, dump):
    position = started(game, seed=7, num_players=5).snapshot()
    Path("start").write_text(dump(position))
    words = f"watch random --game {game} --position start --set game.max_cycles=40"
    replay = recorded(*words.split())
    batch = started(game, num_players=5, autoreset=False)
    batch.reset(replay.seed, positions=[position])
    for actions in replay.actions:
        batch.step([actions])
    assert (replay.format, replay.position, replay.end) == (3, position, batch.snapshot())
    assert "after" in printed("watch", "--replay", "game.json", "--gif", "a.gif", "--steps", 0)


def test_play_starts_from_a_position(monkeypatch):
    monkeypatch.setattr(
        "kaos_train._commands.play.stop_signals", lambda *_, **__: nullcontext(lambda: True)
    )
    file = written({"progress": [0, 5]})
    replay = recorded(
        "play", "--against", "random", "--game", "kaos", "--position", file, "--no-hints"
    )
    assert replay.position == {"progress": replay.end["progress"]} == {"progress": [0, 5]}


def test_a_positions_keys_name_the_game_where_nothing_else_does():
    Path("race.yaml").write_text("squares: [1, 2, 5]")
    printed("watch", "random", "--position", "race.yaml", "--record", "game.json")
    assert read_replay(Path("game.json")).game == "spin_race_v0"


@pytest.mark.parametrize("name", ["super_kaos", "hands_left_out"])
def test_the_second_formats_replay_still_plays_to_its_end(name):
    replay = read_replay(FIXTURES / f"replay_2_{name}.json")
    first, *_, last = replay.records()
    assert first["progress"][:3].tolist() == replay.position["progress"]
    assert (replay.format, last["winner"]) == (2, replay.end["winner"])


@pytest.mark.parametrize("command", ["watch --record a.json", "evaluate --records a.csv", "play"])
@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (None, "", "cannot read it"),
        ("", "", "contains no position"),
        ("[1, 2]", "", "line 1: the file must contain"),
        ('{"progress": [1,', "", "invalid YAML"),
        ("#" * 2**21 + "#", "", "the limit is 2 MiB"),
        ("progres: [0, 0]", "", "did you mean 'progress'"),
        ("progress: [0, 31]", "", "progress contains 31"),
        ("progress: [0]", "", "'progress' has length 1.* takes 2 to 8"),
        ("progress: [0, 0]", "--players 3", r"shape \(3,\) \(Kaos, 3 players\)"),
        ("winner: 1", "", "a finished game"),
    ],
    ids=range(10),
)
def test_a_bad_position_is_named_with_its_file_before_any_work(command, text, options, cause):
    if text is not None:
        Path("start.yaml").write_text(text)
    policy = "--against random" if command == "play" else "random"
    said = refusal(*f"{command} {policy} --game kaos --position start.yaml {options}".split())
    assert re.match(f"kaos: start.yaml.*{cause}", said)
    assert not list(Path().glob("a.*"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("watch --replay a.json --position start.json", "the replay file already defines the game"),
        ("watch --board a.png --position start.json", "--board plays no game"),
        ("evaluate random --game kaos --seat 1", "a seat needs a position"),
        ("evaluate random --game kaos --seat 3 --position start.json", "seat is 3"),
        ("evaluate random --game kaos --settings four.yaml --position start.json", "4 players"),
    ],
)
def test_options_that_do_not_fit_are_refused(words, cause):
    written(AHEAD)
    Path("four.yaml").write_text("num_players: 4")
    assert cause in refusal(*words.split())


def test_the_positions_player_count_overrules_that_of_a_run():
    run, file = FIXTURES / "run_1_offers", written({"progress": [29] * 7})
    (score,) = as_json("evaluate", run, "--against", "random", "--games", 1, "--position", file)
    assert (score["settings"]["num_players"], score["settings_from"]["num_players"]) == (7, file)


def test_the_policy_keeps_its_seat_and_the_rest_is_drawn_for_each_game():
    def result(**seat):
        position = {"progress": np.array(AHEAD["progress"])}
        return evaluate(Idle(), "kaos", against=Idle(), games=40, position=position, **seat)

    first, last = result(max_cycles=15), result(seat=2, max_cycles=15)
    assert [{row["seat"] for row in rows_of(each)} for each in (first, last)] == [{0}, {2}]
    assert first[0].wins == 0 < last[0].wins < 40
    assert (last[0].position, last[0].position_from) == (AHEAD, None)


@pytest.mark.slow
def test_every_form_of_the_result_names_the_start_and_no_fair_share():
    file = written(AHEAD, "=start.json")
    words = [
        "evaluate",
        "collector",
        "--game",
        "kaos",
        "--games",
        4,
        "--position",
        file,
        "--seat",
        2,
    ]
    score = as_json(*words)[0]
    told = {"position": AHEAD, "position_from": file, "seat": 2, "fair_share": None}
    assert {key: score[key] for key in told} == told
    table = printed(*words, "--picture", "a.svg", "--records", "a.csv")
    for text in table, Path("a.svg").read_text():
        assert f"starts from the position in {file}, with the policy in seat 2" in text
        assert not re.search(r"fair share|\bratio\b", text)
    rows = csv.DictReader(Path("a.csv").read_text().splitlines())
    assert {(row["start"], row["seat"]) for row in rows} == {(f"the position in {file}", "2")}


def test_evaluate_takes_a_file_and_refuses_what_is_no_position():
    file = Path(written({"squares": [3, 5]}))
    score = evaluate("random", "spin_race", against="random", games=2, position=file)[0]
    assert (score.position, score.settings["num_players"]) == ({"squares": [3, 5]}, 2)
    with pytest.raises(ValueError, match=r"position must be a dict .*; got 3"):
        evaluate("random", "kaos", position=3)


@pytest.mark.slow
def test_a_game_may_start_in_a_bonus_choice():
    batch = started("super_kaos", num_players=4)
    hands = [
        [0, 0, 4, 3, 1, 0, 0, 0],
        [4, 0, 0, 1, 3, 0, 0, 0],
        [0, 4, 0, 0, 0, 2, 1, 1],
        [0, 0, 0, 0, 0, 2, 3, 3],
    ]
    batch.reset(0, positions=[{"hands": hands, "lanes": [1, 0, 2, 3], "ticks_left": 1}])
    batch.step([[0] * 4])
    position = batch.snapshot()
    words = f"watch timed --position {written(position)} --set game.redeal=each_round"
    replay = recorded(*words.split(), "--gif", "a.gif", "--steps", 1, "--speed", 16)
    assert np.flatnonzero(replay.actions[0]).tolist() == [position["chooser"]] == [1]
