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
from kaos_env._viewer import page
from kaos_env.kaos._cards import PUSH

STORED = FIXTURES / "replay_1_super_kaos.json"
NONE_GIVEN = "no probabilities from this player"

pytestmark = pytest.mark.usefixtures("scratch_folder")


def opened(file="game.html"):
    """The game in a page, with its steps unpacked."""
    text = Path(file).read_text("utf-8")
    game = json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])
    lines = zlib.decompress(base64.b64decode(game["steps"])).splitlines()
    return game | {"steps": list(map(json.loads, lines))}


def watched(*arguments, **keywords):
    kaos_train.watch(*arguments, **keywords).save_html("game.html")
    return opened()


def column(step, key):
    return [seat[key] for seat in step["seats"]]


@pytest.mark.slow
@every_game
def test_the_command_the_function_and_a_replay_give_one_page_of_one_game(game, monkeypatch):
    monkeypatch.setattr("kaos_env._visual.has_display", lambda: False)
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
    steps, replay = opened("a.html")["steps"], read_replay(Path("a.json"))
    assert len(steps) == 4
    assert re.fullmatch(f"Player {replay.end['winner']} .* wins!", steps[-1]["news"])
    assert column(steps[-1], "next") == [""] * 4


def test_a_tick_is_told_with_each_choice_its_result_and_the_likeliest_next():
    words = "watch champion collector --game kaos --players 2 --seed 1 --set game.max_cycles=12"
    printed(*words.split(), "--html", "game.html", "--record", "game.json")
    replay, steps = read_replay(Path("game.json")), opened()["steps"]
    batch, swaps = kaos_env.make_batch("kaos", num_players=2), 0
    batch.reset(seed=1)
    assert column(steps[0], "chose") == column(steps[0], "result") == ["", ""]

    def told(action, seat):
        said = kaos_env.describe_action("kaos", action, batch.observation[0, seat])
        return said.replace("rival 1", f"player {1 - seat}")

    for number, (actions, odds) in enumerate(zip(replay.actions, replay.odds, strict=True)):
        before, after = steps[number : number + 2]
        likeliest = [[percent, told(action, 0)] for action, percent in odds[0]]
        assert before["news"].startswith(f"{15 - number} of 15 ticks left, player ")
        assert column(before, "next") == [likeliest, NONE_GIVEN]
        assert column(after, "chose") == [told(actions[0], 0), told(actions[1], 1)]
        batch.step([actions])
        if count := batch.events["swapped"][0, 0]:
            assert column(after, "result") == [f"swapped {count} with player {s}" for s in (1, 0)]
            swaps += 1
    assert swaps
    assert [step["notice"] for step in steps[-2:]] == ["", "Out of steps, with no winner."]
    assert watched(replay="game.json", start=5, steps=0)["steps"][0]["seats"] == steps[5]["seats"]


def test_a_bonus_choice_names_the_rival_by_its_seat_while_the_others_wait():
    class Pushing:
        def act(self, observation, action_mask, rng):
            return [PUSH + 3 if action_mask[0, PUSH + 3] else 0]

    bonus = [4, 3, 1, 0, 0, 0, 0, 0]
    position = {"hands": [None, None, bonus, None], "lanes": [1, 2, 0, 3], "ticks_left": 1}
    position |= {"progress": [4, 4, 8, 4], "first_mover": 2}
    _, reveal, push = watched(Pushing(), position=position, seed=0, steps=2, max_cycles=3)["steps"]
    assert reveal["news"] == "Player 2 chooses: 2 more steps, or a push"
    assert column(reveal, "next") == ["waits", "waits", NONE_GIVEN, "waits"]
    assert column(push, "chose") == ["", "", "push player 1 back 2", ""]
    assert column(push, "result")[2] == "moved +4; pushed player 1"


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
    step = watched("champion", "kaos", seed=0, seat=1, steps=1, num_players=3)["steps"][1]
    assert list(map(bool, column(step, "chose"))) == [False, True, False]
    assert column(step, "next")[::2] == ["hidden from player 1"] * 2
    assert re.findall(r"^Player (\d): ", step["position"], re.M) == ["2", "0"]


def test_the_race_hides_no_spin_from_a_seat():
    steps = watched("random", "spin_race", seed=0, seat=0, steps=4)["steps"]
    assert [sum(map(bool, column(step, "chose"))) for step in steps] == [0, 1, 1, 1, 1]
    assert any(result.startswith("scored ") for step in steps for result in column(step, "result"))


def test_a_stall_is_told():
    blocked = {"hands": [[0, 2, 2, 2, 2, 0, 0, 0], [2, 0, 0, 0, 0, 2, 2, 2]], "lanes": [0, 1]}
    game = watched(Idle(), "kaos", position=blocked, ticks_per_round=1, start=11, steps=1)
    assert [step["notice"][:8] for step in game["steps"]] == ["", "Stalled:"]


@pytest.mark.slow
def test_a_game_that_does_not_fit_ends_early_and_says_where_to_go_on(monkeypatch):
    assert page.MAX_COMPRESSED_BYTES * 4 / 3 < 9.7e6
    monkeypatch.setattr(page, "MAX_COMPRESSED_BYTES", 150_000)
    with pytest.warns(UserWarning, match="the page ends at step") as warned:
        game = watched(replay=STORED)
    assert 1 < len(game["steps"]) < game["length"]
    assert game["cut"] == str(warned[0].message)
    assert f"--start {len(game['steps'])}," in game["cut"]
    assert Path("game.html").stat().st_size < 150_000 * 4 / 3 + 300_000


@pytest.mark.slow
def test_the_fullest_table_adds_little_with_each_step():
    """The first steps bring the most new tiles, and still 3,000 such steps would fit."""
    sizes = []
    for steps in 60, 120:
        watched("random", seed=0, steps=steps, num_players=8, max_cycles=120)
        sizes.append(Path("game.html").stat().st_size)
    assert sizes[0] + (sizes[1] - sizes[0]) / 60 * 3000 < 10e6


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


def test_the_words_have_no_drawn_lane_and_no_call_once_the_sand_is_out():
    hands = [[4, 0, 0, 3, 1, 0, 0, 0], None, None, None]
    position = {"hands": hands, "lanes": [0, 1, 2, 3], "ticks_left": 1, "first_mover": 0}
    calls = kaos_agents.from_function(lambda view, mask, rng: 1 if mask[1] else mask.argmax())
    table = [Idle(), calls, Idle()]
    step = watched(table, seed=0, position=position, steps=1, max_cycles=2)["steps"][1]
    assert column(step, "chose")[1].startswith("offer 1 ")
    assert column(step, "result") == [""] * 4
    assert (
        "player 0 is at 0 of 30 on computer, with 4 computer, 3 teddy, 1 baby bottle"
        in step["position"]
    )
