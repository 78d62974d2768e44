"""What `kaos watch --html` and `kaos_train.watch` put into a page. No browser is needed."""

import base64
import json
import re
import zlib
from pathlib import Path

import pytest

import kaos_agents
import kaos_env
import kaos_train
from command_line import printed, refusal
from every_game import FIXTURES, Idle, every_game, run_python
from kaos_env._play import read_replay

STORED = FIXTURES / "replay_1_super_kaos.json"

pytestmark = pytest.mark.usefixtures("scratch_folder")


def opened(file="game.html"):
    """The game in a page, with its frames unpacked."""
    text = Path(file).read_text("utf-8")
    game = json.loads(re.search(r'id="data">(.*?)</script>', text)[1])
    lines = zlib.decompress(base64.b64decode(game["frames"])).splitlines()
    return game | {"frames": list(map(json.loads, lines))}


def watched(*arguments, **keywords):
    kaos_train.watch(*arguments, **keywords).save_html("game.html")
    return opened()


@pytest.mark.slow
@every_game
def test_the_command_the_function_and_a_replay_give_one_page_of_one_game(game):
    words = f"watch champion random --game {game} --players 4 --seed 3".split()
    part = ["--start", -3, "--speed", 16]
    said = printed(*words, "--record", "alone.json")
    assert printed(*words, *part, "--html", "a.html", "--record", "a.json") == said
    assert (
        printed("watch", "--replay", "a.json", *part, "--html", "b.html", "--gif", "b.gif") == said
    )
    policies = [kaos_agents.load("champion", game, num_players=4), "random"]
    made = kaos_train.watch(policies, game, seed=3, start=-3, speed=16, num_players=4)
    made.save_html("c.html")
    kaos_train.watch(replay="a.json", start=-3, speed=16).save_html("d.html")
    assert Path("alone.json").read_bytes() == Path("a.json").read_bytes()
    assert len({Path(f"{name}.html").read_bytes() for name in "abcd"}) == 1
    assert Path("b.gif").exists()
    assert repr(made) == said.strip()
    frames, replay = opened("a.html")["frames"], read_replay(Path("a.json"))
    assert len({frame["step"] for frame in frames}) == 4
    assert frames[-1]["events"][-1]["kind"] == "win"
    assert frames[-1]["events"][-1]["seat"] == replay.end["winner"]


def test_each_step_has_the_likeliest_next_actions_and_a_part_is_told_as_in_the_whole():
    words = "watch champion collector --game kaos --players 2 --seed 1 --set game.max_cycles=12"
    printed(*words.split(), "--html", "game.html", "--record", "game.json")
    replay, frames = read_replay(Path("game.json")), opened()["frames"]
    for frame, odds, batch in zip(frames, replay.odds, replay.steps(), strict=False):
        texts = (kaos_env.describe_action("kaos", a, batch.observation[0, 0]) for a, _ in odds[0])
        likeliest = [
            [p, t.replace("rival 1", "{1}")] for (_, p), t in zip(odds[0], texts, strict=True)
        ]
        assert frame["next"] == {"0": likeliest}
    assert "step limit, with no winner" in frames[-1]["events"][-1]["text"]
    assert watched(replay="game.json", start=5, steps=0)["frames"] == frames[5:6]


def test_the_page_says_which_seats_were_people_and_when_they_were_away():
    game = watched(replay=FIXTURES / "replay_3_people.json")
    assert (game["people"], game["hinted"]) == ([0, 1], [1])
    away = [f["step"] for f in game["frames"] for e in f["events"] if e["kind"] == "default"]
    assert away == [4]


def test_one_seats_page_holds_nothing_that_the_seat_cannot_know():
    hands = [[1] * 8, [2, 2, 2, 2, 0, 0, 0, 0], [0, 0, 0, 0, 2, 2, 2, 2]]

    def shown(order, seat):
        position = {"hands": [hands[place] for place in order]}
        policies = [Idle(), "champion"]
        return watched(
            policies, "kaos", position=position, seed=0, seat=seat, steps=0, max_cycles=1
        )

    assert shown([0, 1, 2], None) != shown([0, 2, 1], None)
    assert shown([0, 1, 2], 0) == shown([0, 2, 1], 0)
    game = watched("champion", "kaos", seed=0, seat=1, steps=1, num_players=3)
    assert [list(frame["next"]) for frame in game["frames"]] == [["1"], ["1"]]


def test_a_stall_is_told():
    blocked = {"hands": [[0, 2, 2, 2, 2, 0, 0, 0], [2, 0, 0, 0, 0, 2, 2, 2]], "lanes": [0, 1]}
    game = watched(Idle(), "kaos", position=blocked, ticks_per_round=1, start=11, steps=1)
    notices = {frame["step"]: frame["notice"] for frame in game["frames"]}
    assert (notices[11], notices[12][:8]) == ("", "Stalled:")


@pytest.mark.slow
def test_the_fullest_table_adds_little_with_each_step():
    sizes = []
    for steps in 100, 200:
        watched("random", seed=0, steps=steps, num_players=8, max_cycles=200)
        sizes.append(Path("game.html").stat().st_size)
    assert sizes[0] + (sizes[1] - sizes[0]) / 100 * 3000 < 3e6


@pytest.mark.slow
def test_watching_loads_no_torch():
    code = "import sys, kaos_train; kaos_train.watch(steps=0); print('torch' in sys.modules)"
    assert run_python("-c", code).stdout == "False\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--html game.gif", "game.gif: give a name that ends in .html"),
        ("--html file/game.html", "file is not a folder"),
        ("--html a.html --board a.png", "--board plays no game"),
    ],
)
def test_a_bad_path_is_refused_before_the_game_is_played(monkeypatch, words, cause):
    monkeypatch.delattr("kaos_train._watch.Recorder")
    Path("file").touch()
    assert cause in refusal("watch", *words.split())
    assert list(Path().iterdir()) == [Path("file")]


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"policies": []}, "policies is empty"),
        ({"policies": 3}, "3 is not a policy"),
        ({"policies": ["random"] * 7}, "7 policies were given for only 6 seats; .* num_players"),
        ({"game": "chess"}, "unknown game 'chess'"),
        ({"players": 4}, "unknown setting 'players'"),
        ({"seed": -1}, "^seed is -1"),
        ({"seat": 6}, "^seat is 6"),
        ({"speed": "fast"}, "^speed must be .*; got 'fast'"),
        ({"steps": 1.5}, "^steps must be .*; got 1.5"),
        ({"start": None}, "^start must be .*; got None"),
        ({"start": 3, "max_cycles": 2}, "^start is 3, but the game has only 2 steps"),
        ({"replay": STORED, "seed": 0}, "the replay file already defines the game"),
        ({"replay": STORED, "game": "kaos"}, "not of kaos_v0"),
        ({"replay": 3}, "^replay must be .*; got 3"),
    ],
)
def test_bad_arguments_are_named(keywords, cause):
    with pytest.raises(ValueError, match=cause):
        kaos_train.watch(**keywords)
