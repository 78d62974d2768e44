"""`kaos advise` and `kaos_train.advise`."""

import csv
import json
import pickle
import shlex

import pytest

import kaos_agents
import kaos_env
import kaos_train
from command_line import as_json, printed, refusal
from kaos_env.kaos import parse_cards, parse_motifs

HAND = "3 computer, 3 glass, teddy, bicycle"
CARDS = [3, 3, 0, 1, 0, 0, 1, 0]
DILEMMA = "advise", "--hand", HAND, "--on", "computer", "--progress", 8, "--rollouts", 200


def first_seat(game, position, **settings):
    batch = kaos_env.make_batch(game, **settings)
    batch.reset(0, positions=[position])
    return batch.observation[0, 0], batch.action_mask[0, 0]


@pytest.mark.parametrize(
    "text",
    [
        HAND,
        "3 Computers; 3 GLASSES; a teddy bear and one bike.",
        "3 computer 3 glass teddy bicycle",
        "3x computer + 3xglass + teddies / bicycles",
        "computer x3, glass: 3, teddy, bicycle,, ",
        "computer 3 glass 3 teddy 1 bicycle 1",
        "computer\ncomputer\r\ncomputer\tthree glass, 0 sunglasses, teddy, bicycle",
        "3\u00d7computer, 3*glass, teddy (1), bicycle",
    ],
)
def test_a_hand_as_people_type_it(text):
    assert parse_cards(text) == CARDS


def test_motifs_of_two_words():
    assert parse_cards("2 baby bottles, 3 Roller-Skates, 2 sun glasses, glass") == [
        *(0, 1, 0, 0, 2, 3, 0, 2)
    ]
    assert parse_motifs("baby_bottle  rollerskate, and Sun glasses") == [4, 5, 7]


def test_no_option_needs_quotes():
    words = "--hand 4 baby bottles 4 glass --on baby bottle --ticks-left 3 --calls 0 2 and 1"
    rivals = "--rivals-on teddy bear, glass and roller skates --rivals 3 9 5"
    result = as_json("advise", *words.split(), *rivals.split(), "--rollouts", 2)
    assert "on baby bottle" in result["situation"]
    assert "clockwise: none, 2 and 1" in result["situation"]
    assert all(0 <= row["ci_low"] <= row["ci_high"] <= 1 for row in result["rows"])


def test_choices_of_partners_do_not_crowd_out_the_offers():
    words = "--hand", "5 computer, 3 glass", "--on", "computer", "--progress", 26, "--ticks-left", 2
    rows = as_json("advise", *words, "--rollouts", 2)["rows"]
    assert sum(row["words"].startswith("offer") for row in rows) >= 4


@pytest.mark.parametrize("squares", [(5, 50), (57, 5)])
def test_in_a_decided_race_the_gaps_fit_the_worths_and_the_policy_is_followed(squares):
    result = as_json("advise", "--squares", *squares, "--rollouts", 200)
    rows = result["rows"]
    for row in rows:
        assert row["behind"] == pytest.approx(rows[0]["worth"] - row["worth"], abs=1e-9)
    assert result["action"] in (rows[0]["action"], max(rows, key=lambda r: r["chance"])["action"])


def test_the_hint_says_what_an_urgent_dump_saves():
    position = {"hands": [CARDS, *[None] * 5], "lanes": [*range(6)], "progress": [8] * 6}
    row = first_seat("super_kaos", position | {"ticks_left": 1, "calls": [0, 3, 1, 7, 0, 0]})[0]
    hint = kaos_train.advise("champion_v1", row, "super_kaos", rollouts=100).hint()
    assert "(dump): penalty risk" in hint


def test_at_the_last_tick_dumping_is_worth_more_and_escapes_the_penalty():
    result = as_json(*DILEMMA, "--ticks-left", 1, "--calls", 2, 1)
    dump, hold = (next(r for r in result["rows"] if r["dump"] is d) for d in (True, False))
    assert hold["behind_ci_low"] > 0
    assert dump["penalty_ci_high"] < 0.4 < hold["penalty_ci_low"]
    assert dump["squares"] > hold["squares"] + 1
    assert [r["dump"] for r in result["rows"] if r["action"] == result["action"]] == [True]
    assert result["policy"] == "champion_v2"
    assert all(row["ci_low"] < row["worth"] < row["ci_high"] for row in result["rows"])


@pytest.mark.usefixtures("scratch_folder")
def test_the_table_the_picture_and_the_records():
    files = "--picture", "advice.svg", "--records", "advice.csv"
    text = printed(*DILEMMA, "--ticks-left", 4, "--calls", "2,1", *files)
    assert all(words in text for words in ("Dumping now", "Holding now", "Calls heard: 2 and 1"))
    assert text == printed(*DILEMMA, "--ticks-left", 4, "--calls", 2, 1)
    with open("advice.csv", encoding="utf-8-sig") as file, open("advice.svg") as picture:
        rows, drawn = list(csv.DictReader(file)), picture.read()
    assert len(rows) >= 5
    assert all(row["words"].partition(" (")[0] in shown for row in rows for shown in (text, drawn))


def test_what_is_given_of_the_rivals_counts():
    def worth(*words):
        return as_json(*DILEMMA, "--rivals", *words)["rows"][0]["worth"]

    assert worth(0, 1, 2, 3) > worth(20, 21, 22, 23) + 0.15
    words = "--rivals", "8,8,8", "--rivals-on", "Glasses", "baby bottle,teddy"
    assert "picture motifs" not in as_json(*DILEMMA, *words)["situation"]


def test_the_worths_in_the_race_are_near_the_solvers():
    row, mask = first_seat("spin_race", {"squares": [14, 20], "holder": 0}, num_players=2)
    advice = kaos_train.advise("champion_v1", row, "spin_race", actions=9, rollouts=4000)
    exact = kaos_agents.load("optimal", "spin_race", num_players=2).action_win_chances(row[None])[0]
    probs = kaos_agents.load("champion_v1", "spin_race").probabilities(row[None], mask[None])[0]
    assert (len(advice), advice.metadata.unit, advice.dump) == (9, "win_chance", None)
    assert [r.worth for r in advice] == pytest.approx([exact[r.action] for r in advice], abs=0.04)
    assert [r.chance for r in advice] == pytest.approx([probs[r.action] for r in advice])
    assert exact[advice.action] > exact[1:].max() - 0.005
    assert str(pickle.loads(pickle.dumps(advice))) == str(advice)


def test_it_says_whether_the_gap_can_be_told():
    def advice(scores):
        rules = {"num_players": 2, "dish": {"scores": scores}}
        row = first_seat("spin_race", {"squares": [56, 54], "holder": 0}, **rules)[0]
        return kaos_train.advise("random", row, "spin_race", actions=9, rollouts=400, **rules)

    alike, one_wins = advice([1] * 7), advice([[1] * 7] * 5 + [{6: 1}] + [[1] * 7] * 2)
    assert not alike.is_clear
    assert "not statistically significant" in str(alike)
    assert (one_wins.is_clear, one_wins.action) == (True, 6)
    assert "not statistically significant" not in str(one_wins)


def test_a_policy_of_ones_own_advises_too():
    last = kaos_agents.from_function(lambda view, mask, rng: int(mask.nonzero()[0][-1]))
    row = first_seat("spin_race", {"holder": 0})[0]
    advice = kaos_train.advise(last, row, "spin_race", against="lookahead", rollouts=4)
    assert {row.action: row.chance for row in advice if row.chance} == {9: 1}


def test_kaos_has_no_penalty_to_speak_of():
    text = printed(*DILEMMA, "--game", "kaos", "--ticks-left", 3)
    assert "1. offer" in text
    assert "penalty" not in text
    assert "dump" not in text.lower()


def test_a_position_file_is_seen_from_one_seat(tmp_path):
    def advice(hands):
        position = {"hands": hands, "lanes": [0, 1, 2, 3], "progress": [8] * 4, "ticks_left": 2}
        (file := tmp_path / "position.json").write_text(json.dumps(position | {"first_mover": 0}))
        return as_json("advise", "--position", file, "--seat", 1, "--rollouts", 20)["rows"]

    own, others = [1] * 8, [CARDS, [0, 0, 3, 2, 3, 0, 0, 0], [0, 0, 0, 0, 0, 3, 2, 3]]
    assert advice([others[0], own, *others[1:]]) == advice([others[2], own, *others[:2]])
    (file := tmp_path / "race.yaml").write_text("{squares: [14, 20, 9], holder: 2}")
    assert "as seat 2 sees it" in printed("advise", "--position", file, "--rollouts", 4)
    assert "3" in refusal("advise", "--position", file, "--players", 4)
    assert "squares" in refusal("advise", "--position", file, "--game", "kaos")
    assert "nothing to decide" in refusal("advise", "--position", file, "--seat", 0)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "give your position"),
        ("--hand '8 glass'", "--hand needs --on"),
        ("--calls 2", "--calls needs --hand and --on"),
        ("--squares 1 2 --on glass", "two ways to give a position"),
        ("--squares 1 2 --game kaos", "; give --hand and --on"),
        ("--squares 1 4", "a pawn cannot rest on a coloured square"),
        ("--squares 1 2 --players 3", "2 squares for 3 players"),
        ("--squares 1 2 --set game.num_players=3", "--squares"),
        ("--squares 1 2 --position any.json", "two ways to give a position"),
        ("--seat 1", "--seat needs --position"),
        ("--on glass --hand HAND --rivals 1 2 3 --rivals-on glass teddy", "3 in all; got 2"),
        ("--on glass --hand HAND --rivals 1 2 3 --set game.num_players=6", "--rivals"),
        ("--squares 1 2 --against search", "cannot use the search policy"),
        ("--squares 1 2 --against ''", "policy"),
        ("--squares 14", "--squares: "),
        ("--on glass teddy --hand HAND", "--on names 2 motifs"),
        ("--squares 1 2 --passes 2", "--passes is 2"),
        ("--squares 1 2.5", "--squares must be whole numbers"),
        ("--squares 1 2 --rollouts 1", "rollouts is 1"),
        ("search --squares 1 2", "cannot use the search policy"),
        ("--on glass --hand '3 glass, 4 teddy'", "has 7 cards"),
        ("--on glass --hand '7 glass, teddy'", "the deck for 6 players has only 6"),
        ("--on glass --hand '4 glass, 4 tedy'", "did you mean 'teddy'"),
        ("--on glass --hand '4 glass, 4'", "a count without a motif"),
        ("--on glass --hand '4 glass teddy 4'", "a count without a motif"),
        ("--on glass --hand '-4 glass, 4 teddy'", "negative or fractional count"),
        ("--on glas --hand HAND", "did you mean 'glass'"),
        ("--on glass --hand HAND --game spin_race", "; give --squares"),
        ("--on glass --hand HAND --progress 30", "from 0 to 29"),
        ("--on glass --hand HAND --ticks-left 0", "from 1 to 15"),
        ("--on glass --hand HAND --calls 2", "no calls in the first tick"),
        ("--on glass --hand HAND --ticks-left 2 --calls 9", "from 0 to 8"),
        ("--on glass --hand HAND --ticks-left 2 --calls 1 2 3 4 5 6", "there are 5 rivals"),
        ("--on glass --hand HAND --players 6 --rivals 3", "5 in all; got 1"),
        ("--on glass --hand HAND --rivals 0 0 0 --rivals-on glass bike teddy", "in one lane"),
    ],
)
def test_bad_input_names_its_cause(words, cause):
    assert cause in refusal("advise", *shlex.split(words.replace("HAND", repr(HAND))))
