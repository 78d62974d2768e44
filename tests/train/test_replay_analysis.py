"""`dump_report` and `record` on replays."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import kaos_env
import kaos_train
from command_line import as_json, printed, refusal
from every_game import FIXTURES, rows_of, same
from kaos_agents.kaos import dumping_actions, is_trading_with_penalty_hand, ticks_left
from kaos_env.kaos import RULEBOOK
from live_table import replay_with_people

TABLE = [None, None, "timed", "timed"]
AWAY = range(20, 70)


def dump_with_three_ticks_left(observation, mask):
    rows = observation[None]
    if is_trading_with_penalty_hand(rows, RULEBOOK)[0] and ticks_left(rows)[0] <= 3:
        return (dumping_actions(rows)[0] & (mask == 1)).argmax()
    return mask.argmax()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replays")
    options = {"away": AWAY, "hints": [1], "max_cycles": 90, "redeal": "each_round"}
    choose = dump_with_three_ticks_left
    return folder, [
        replay_with_people(folder / f"{seed}.json", seed, TABLE, choose, **options)
        for seed in range(8)
    ]


@pytest.fixture
def replays(saved, scratch_folder):
    shutil.copytree(saved[0], "replays")
    return saved[1]


def test_untimed_games_are_reported_apart(replays):
    replays[0].model_copy(update={"untimed": True}).save(Path("replays/0.json"))
    games = {r.facts.policy: r.facts.games for r in kaos_train.dump_report(replays="replays")}
    assert (games["people"], games["people (untimed)"]) == (7, 1)
    assert games["people with hints (untimed)"] == 1


def test_the_report_finds_when_the_people_dump_and_skips_their_defaults(replays):
    result = kaos_train.dump_report(replays="replays")
    names = [report.facts.policy for report in result]
    assert names == ["people", "people with hints", "timed in the replays"]
    for name in names[:2]:
        rates = result[name].early_and_late()
        assert (rates["early"].rate, rates["late"].rate) == (0, 1)
        assert {t.ticks_left for t in result[name].stays.dump_time.values() if t.count} == {3}
    recording = kaos_train.record(replays="replays")
    for name, seats in zip(names, [[0], [1], [2, 3]], strict=True):
        observations = recording.observation[:, seats][recording.deciding[:, seats]]
        count = is_trading_with_penalty_hand(observations, RULEBOOK).sum()
        assert len(rows_of(result[name])) == count > 20
    while_away = recording.observation[recording.defaulted]
    assert is_trading_with_penalty_hand(while_away, RULEBOOK).any()


def test_a_round_that_a_person_left_has_no_known_outcome(replays):
    rows = rows_of(kaos_train.dump_report(replays="replays"))
    second_round = [row for row in rows if row["round"] == 2]
    assert {row["penalty"] == "" for row in second_round if row["seat"] == 0} == {True}
    assert {row["penalty"] for row in second_round if row["seat"] != 0} == {0, 1}


@pytest.mark.slow
def test_the_command_puts_people_beside_a_policy_that_plays_by_their_rules(replays):
    words = "dump-report", "timed", "--replays", "replays", "--games", 20, "--positions", 2
    said = printed(*words, "--picture", "a.png", "--records", "a.csv")
    assert "For people, in 8 games, the dump rate is 100.0%" in said
    assert "Dump rates in played games" in said
    assert Path("a.png").stat().st_size
    assert len(set(map(len, csv.reader(Path("a.csv").read_text().splitlines())))) == 1
    policy, people, *_ = as_json(*words)
    assert policy["settings"] == people["settings"]
    assert (policy["settings"]["redeal"], len(people["replays"])) == ("each_round", 8)
    assert as_json("dump-report", "replays/0.json", "replays/1.json")[0]["games"] == 2


def test_a_recording_has_the_games_of_the_replays(replays):
    recording = kaos_train.record(replays="replays", game="super_kaos_v1", out="arrays")
    assert recording.policies == ["person", "timed"]
    for game, replay in zip(kaos_train.Recording("arrays"), replays, strict=True):
        batch = kaos_env.make_batch("super_kaos_v1", autoreset=False, **replay.settings)
        batch.reset(seed=replay.seed)
        assert game.action.tolist() == replay.actions
        for step, actions in enumerate(replay.actions):
            assert same(game.observation[step], batch.observation[0])
            assert same(game.deciding[step], batch.deciding[0] & ~game.defaulted[step])
            batch.step([actions])
            assert same(game.reward[step], batch.reward[0])
        assert np.flatnonzero(game.defaulted[:, 0]).tolist() == replay.defaults[0]
        assert np.argwhere(game.hinted).tolist() == [[0, 1]]
        assert game.is_person.tolist() == [True, True, False, False]


def test_a_recording_without_replays_has_no_people():
    game = kaos_train.Recording(FIXTURES / "recording_format_1")[0]
    assert game.defaulted.tolist() == game.hinted.tolist() == [[False] * 2] * 2
    assert game.is_person.tolist() == [False] * 2


def test_mixed_replays_are_selected_by_game_and_rules_and_copies_count_once(replays):
    shutil.copy(FIXTURES / "replay_1_spin_race.json", "replays")
    shutil.copy("replays/0.json", "replays/COPY.JSON")
    with pytest.raises(ValueError, match="are of spin_race and super_kaos; name the game"):
        kaos_train.record(replays="replays")
    assert len(kaos_train.record(game="spin_race", replays="replays")) == 1
    shutil.copy(FIXTURES / "replay_1_super_kaos.json", "replays")
    assert "give the setting redeal" in refusal("dump-report", "--replays", "replays")
    people, *_ = as_json("dump-report", "--replays", "replays", "--set", "game.redeal=each_round")
    assert people["games"] == 8
    assert people["warnings"] == [
        "Left out: 1 replay, empty or a copy of another.",
        "Left out: 2 replays, of another game or with other settings.",
    ]


def test_the_person_in_a_replay_of_an_earlier_format_is_found(scratch_folder):
    values = json.loads((FIXTURES / "replay_1_super_kaos.json").read_text())
    values["players"][2] = "you"
    values.pop("checksum", None)
    Path("old.json").write_text(json.dumps(values))
    assert kaos_train.record(replays="old.json").is_person.tolist() == [[0, 0, 1, 0]]


def test_the_third_format_keeps_its_people():
    game = kaos_train.record(replays=FIXTURES / "replay_3_people.json")[0]
    assert np.argwhere(game.defaulted).tolist() == [[3, 0], [4, 0]]
    assert (game.hinted.sum(), game.is_person.sum(), game.length) == (1, 2, 20)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "give a policy or replays"),
        ("--replays missing", "missing: there is no such replay file"),
        ("--replays .", "this folder has no replays"),
        ("--replays replays --players 5", "no replay has these settings: num_players is 4"),
        ("--replays replays --game kaos", "are of super_kaos, not of kaos"),
    ],
)
def test_bad_options_are_named(replays, words, cause):
    assert cause in refusal("dump-report", *words.split())


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({}, "give policies or replays"),
        ({"replays": "replays", "policies": "timed"}, "already define the games"),
        ({"replays": []}, "must be a file, a folder or a list"),
        ({"replays": [3]}, "given by its path; got 3"),
    ],
)
def test_bad_arguments_are_named(replays, keywords, cause):
    with pytest.raises(ValueError, match=cause):
        kaos_train.record(**keywords)
