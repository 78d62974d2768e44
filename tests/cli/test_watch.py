"""`kaos watch`: GIFs, the browser, and replays."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

from command_line import printed, refusal
from every_game import FIXTURES, every_v0_game, same
from kaos_env._core import make_game
from kaos_env._play import RandomPolicy, Recorder, read_replay
from kaos_env._viewer.watching import ReplayView

STORED = FIXTURES / "replay_1_super_kaos.json"

pytestmark = pytest.mark.usefixtures("scratch_folder")


def watch(words, *more):
    return printed("watch", *words.split(), *more)


def refused(words, *more):
    return refusal("watch", *words.split(), *more)


class Leaning:
    """Plays at random, and claims chances that fall with the action's number."""

    name, sha256 = "leaning", "abc"
    act = RandomPolicy.act

    def probabilities(self, observation, action_mask):
        return action_mask * 0.5 ** action_mask.cumsum(axis=1)


def recorded(policies, steps=2):
    recorder = Recorder(make_game("kaos", {"num_players": len(policies)}), policies, seed=0)
    for _ in range(steps):
        recorder.step()
    return recorder.replay()


@pytest.mark.slow
@every_v0_game
def test_a_replay_gives_the_very_gif_of_the_game_it_recorded(game):
    part = "--start -1 --speed 8"
    said = watch(f"random --game {game} --players 4 --seed 0 --record game.json --gif a.gif {part}")
    assert watch(f"--replay game.json --gif b.gif {part}") == said
    assert Path("a.gif").read_bytes() == Path("b.gif").read_bytes()
    assert f"Player {read_replay(Path('game.json')).end['winner']} (random) won" in said


@pytest.mark.slow
def test_a_game_under_other_rules_is_recorded_and_drawn():
    rules = {"bonus_from": 3, "penalty_steps": 0, "sand_spread": 9, "redeal": "each_round"}
    Path("rules.yaml").write_text(json.dumps(rules))
    said = watch("gambler --players 3 --settings rules.yaml --seed 1 --record game.json")
    assert read_replay(Path("game.json")).settings.items() >= rules.items()
    assert watch("--replay game.json --gif a.gif --steps 15 --speed 16") == said


def test_one_seed_gives_one_game_and_the_policies_sit_in_order():
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        watch(f"gambler --against random timed --players 4 --seed {seed} --record {name}.json")
    a, b, c = (read_replay(Path(f"{name}.json")) for name in "abc")
    assert a == b
    assert a.actions != c.actions
    assert a.players == ["gambler", "random", "timed", "timed"]


@pytest.mark.slow
def test_the_gif_holds_the_pictures_and_their_times():
    watch("--gif game.gif --start 3 --steps 1 --speed 2 --replay", STORED)
    showing = ReplayView(read_replay(STORED), None, 3, 4, fps=6.25)
    shots = [*showing.frames(3), *showing.frames(4)]
    with Image.open("game.gif") as gif:
        assert gif.info["loop"] == 0
        frames = [
            (np.array(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(gif)
        ]
    assert len(frames) == len(shots) > 3
    for (frame, milliseconds), (shot, seconds) in zip(frames, shots, strict=True):
        error = np.abs(frame.astype(int) - showing.artist.paint(*shot).pixels())
        assert error.mean() < 2
        assert error.max() < 80
        assert milliseconds == pytest.approx(500 * seconds, abs=5)


def test_likeliest_actions_are_kept_and_shown_to_whoever_may_know_them():
    replay = recorded([Leaning(), RandomPolicy()])
    assert replay.odds[0] == {0: [(0, 50), (1, 25), (replay.odds[0][0][2][0], 12)]}
    assert replay.weights == ["abc", None]
    other = replay.model_copy(update={"odds": [{0: [(256, 99)]}] * 2})

    def picture(shown, viewer):
        showing = ReplayView(shown, viewer, 0, 2)
        return showing.artist.paint(*next(showing.frames(0))[0]).pixels()

    for viewer, sees in (None, True), (0, True), (1, False):
        assert same(picture(replay, viewer), picture(other, viewer)) != sees


def test_a_policy_with_bad_probabilities_is_named():
    broken = Leaning()
    broken.probabilities = lambda observation, mask: mask * np.nan
    with pytest.raises(ValueError, match="the policy 'leaning' gave the probabilities"):
        recorded([broken, broken])


def test_without_a_file_it_writes_a_new_page_and_opens_it(monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", lambda address: opened.append(address) or True)
    for more in [], [], ["--html", "a.html"]:
        assert "won after" in watch("--steps 2 --replay", STORED, *more)
    pages = list(Path("replays").resolve().iterdir())
    assert sorted(opened) == sorted(page.as_uri() for page in pages)
    assert [page.read_bytes() for page in pages] == [Path("a.html").read_bytes()] * 2


@pytest.mark.parametrize(
    ("game", "text", "squares"),
    [
        ("kaos", "board: [[glass, teddy], [teddy, glass], [glass, {}]]", ["glass", "teddy"]),
        ("spin_race", "track: ......{}......", [".", "B"]),
    ],
)
def test_a_users_board_is_drawn_whole(game, text, squares):
    pictures = []
    for square in squares:
        Path("own.yaml").write_text(text.format(square))
        watch(f"--game {game} --players 2 --settings own.yaml --board own.png")
        with Image.open("own.png") as picture:
            pictures.append(np.array(picture))
    assert pictures[0].shape == pictures[1].shape
    assert not same(*pictures)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("random --gif game.png", "ends in .gif"),
        ("random --seat 6 --gif a.gif", "--seat is 6"),
        ("random --speed nan --gif a.gif", "--speed must be .*; got nan"),
        ("random --start 99999 --gif a.gif", "--start is 99999"),
        ("random --steps -1 --gif a.gif", "--steps must be .*; got -1"),
        ("random random random --game kaos --players 2 --gif a.gif", "3 policies .* 2 seats"),
        ("timd --gif a.gif", "did you mean 'timed'"),
        ("random --set game.ticks_per_round=500 --gif a.gif --seed 0", "at most 1,000 steps"),
        ("--board a.png --gif a.gif", "--board plays no game"),
        ("--replay a.json --seed 0", "the replay file already defines the game"),
        ("--replay a.json", "a.json: there is no such replay file"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(monkeypatch, words, cause):
    monkeypatch.setattr("kaos_env._play.replay.MAX_STEPS", 1001)
    assert re.search(cause, refused(words))
    assert not list(Path().iterdir())


@pytest.mark.parametrize("game", ["super_kaos", "spin_race"])
def test_the_first_formats_replays_still_play_to_their_end(game):
    replay = read_replay(FIXTURES / f"replay_1_{game}.json", game)
    *_, last = replay.records()
    assert (replay.format, last["winner"]) == (1, replay.end["winner"])
    assert last["over"]


def edited(**changes):
    return json.dumps(json.loads(STORED.read_text()) | changes)


def lengthened(values):
    return edited(actions=[*values["actions"], [0] * 4], odds=[*values["odds"], {}])


BAD_REPLAYS = {
    "format 4 comes from a newer kaos-env": lambda _: edited(format=4, actions="anything"),
    "format must be a positive integer": lambda _: edited(format="1"),
    "truncated": lambda _: STORED.read_text()[:-40],
    "damaged": lambda _: "[" * 100_000,
    "this is not a replay": lambda _: "[]",
    "the limit is 16 MiB": lambda _: " " * (16 * 2**20 + 1),
    "the limit is 20,000": lambda _: edited(actions=[[]] * 20_001),
    "unknown game 'this:s'": lambda _: edited(game="this:s"),
    "unknown setting 'num_games'": lambda _: edited(settings={"num_games": 10**9}),
    "bad position: progress contains 99": lambda _: edited(position={"progress": [99] * 4}),
    "seed is -1": lambda _: edited(seed=-1),
    "names 1 players for 4 seats": lambda _: edited(players=["a"]),
    "'odds' list has 0 entries": lambda _: edited(odds=[]),
    "unknown seat or action": lambda v: edited(odds=[{"0": [[279, 5]]}] * len(v["odds"])),
    "in step 0, player_0 played action 279": lambda _: edited(actions=[[279] * 4], odds=[{}]),
    "do not lead to the recorded final position": lambda v: edited(
        actions=v["actions"][:3], odds=v["odds"][:3]
    ),
    "the game ends after": lengthened,
    "only they can have 'hints'": lambda _: edited(format=3, people=[0], hints={"1": [0]}),
}


@pytest.mark.parametrize("cause", BAD_REPLAYS)
def test_a_bad_replay_is_refused_by_name(cause):
    Path("my game.json").write_text(BAD_REPLAYS[cause](json.loads(STORED.read_text())))
    said = refused("--gif a.gif --replay", "my game.json")
    assert said.startswith("kaos: my game.json: ")
    assert cause in said


def test_a_replay_of_another_game_is_refused():
    said = refused("--game kaos --gif a.gif --replay", STORED)
    assert "it is a game of super_kaos_v0, not of kaos_v0" in said


def test_a_replay_imports_nothing():
    Path("planted.py").write_text("open('ran', 'w').close()")
    Path("game.json").write_text(edited(players=["planted:policy"] * 4))
    assert "(planted:policy) won" in watch("--replay game.json --gif a.gif --steps 0")
    assert "planted" not in sys.modules
    assert not Path("ran").exists()
