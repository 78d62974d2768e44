"""`kaos watch` and `kaos play` notice a stalled game, and name the setting that helps."""

import json
from pathlib import Path

import pytest

from command_line import printed, refusal
from every_game import Idle
from kaos_env._core import make_game
from kaos_env._play import Recorder
from kaos_env.kaos._stall import STUCK_ROUNDS
from live_table import Client, kaos_play, with_our_modules

ADVICE = "--set game.redeal=when_stuck"
BLOCKED = {"hands": [[0, 2, 2, 2, 2, 0, 0, 0], [2, 0, 0, 0, 0, 2, 2, 2]], "lanes": [0, 1]}
"""Each seat holds the other's picture cards."""
IDLE = "every_game:Idle --game kaos --position blocked.json --set game.ticks_per_round=2"


@pytest.fixture(autouse=True)
def _blocked(scratch_folder):
    Path("blocked.json").write_text(json.dumps(BLOCKED))


def test_watch_tells_of_a_stall_in_every_form(monkeypatch):
    said = printed("watch", *IDLE.split(), "--record", "game.json")
    assert "for 200 rounds no pawn got further than before" in said
    assert ADVICE in said
    assert printed("watch", "--replay", "game.json", "--steps", 0) == said
    monkeypatch.setattr("kaos_env._viewer.watching.MAX_GIF_STEPS", 399)
    assert ADVICE in refusal("watch", "--replay", "game.json", "--gif", "game.gif")


def test_the_notice_goes_when_a_pawn_gets_further():
    game = make_game("kaos", {"num_players": 2, "ticks_per_round": 1})
    recorder = Recorder(game, [None, None], 0, BLOCKED)
    for action in [0] * STUCK_ROUNDS + [255]:
        recorder.step({0: action, 1: action})
    notices = list(map(game.stall_detector(), recorder.replay().records()))
    assert list(map(bool, notices[-3:])) == [False, True, False]


@pytest.mark.parametrize("redeal", ["never", "when_stuck", "each_round"])
def test_the_advice_is_only_for_a_game_without_redeals(redeal):
    game = make_game("kaos", {"num_players": 2, "ticks_per_round": 1})
    recorder = Recorder(game, [Idle(), Idle()], 0, BLOCKED)
    while not recorder.over:
        recorder.step()
    detector = game.with_settings({"redeal": redeal}).stall_detector()
    assert any(map(detector, recorder.replay().records())) == (redeal == "never")


@pytest.mark.slow
@pytest.mark.parametrize(
    "game", ["timed", "random --players 6", "collector --game kaos", "random --game spin_race"]
)
def test_a_healthy_game_gets_no_advice(game):
    for seed in range(3):
        said = printed("watch", *game.split(), "--seed", seed, "--record", "game.json")
        assert (" won after " in said, "redeal" in said) == (True, False)


@pytest.mark.slow
def test_play_tells_of_it_while_it_happens_and_at_the_end():
    words = "--untimed --no-hints --game kaos --position blocked.json --against every_game:Idle"
    rules = "--set", "game.ticks_per_round=1", "game.redeal=never"
    with kaos_play(*words.split(), *rules, env=with_our_modules()) as command:
        client = Client(command.links[0])
        for _ in range(1 + STUCK_ROUNDS):
            assert not any(frame["notice"] for frame in client.frames)
            client.skip_to("confirm")
    assert ADVICE in client.frames[-1]["notice"]
    assert ADVICE in command.said
