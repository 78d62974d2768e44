"""`kaos play`, through mouse and key events on SDL's dummy driver."""

import json
import re

import pygame
import pytest

import kaos_agents
from command_line import printed, refusal
from kaos_env._core import make_game
from kaos_env._play import Recorder, read_replay
from kaos_env._viewer import HumanGame
from kaos_env._visual import PANEL_HEIGHT, Window
from kaos_env.kaos._cards import MOTIFS

SHORT_BOARD = [[MOTIFS[(lane + square) % 8] for square in range(4)] for lane in range(4)]
BONUS_HANDS = [
    [0, 0, 4, 3, 1, 0, 0, 0],
    [4, 0, 0, 1, 3, 0, 0, 0],
    [0, 4, 0, 0, 0, 2, 1, 1],
    [0, 0, 0, 0, 0, 2, 3, 3],
]


def post_key(name):
    pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.key.key_code(name)))


class Person:
    """Sits at seat 1, and reaches the game through events alone."""

    def __init__(self, game, against, timed=False, position=None, **settings):
        policies = [kaos_agents.load(against, game, **settings)] * settings["num_players"]
        policies[1] = None
        self.recorder = Recorder(make_game(game, settings), policies, 4, position)
        self.batch = self.recorder.batch
        self.match = HumanGame(self.recorder, 1, timed, lambda seen, _: f"A hint {seen.shape}")
        self.match.run_frame(0)
        self.canvas = pygame.display.get_surface().get_rect()

    @property
    def buttons(self):
        return {button.name: button for button in self.match.buttons}

    @property
    def played(self):
        return [actions[1] for actions in self.recorder.replay().actions]

    def click(self, name):
        """Where the button is in the window, whatever size that has."""
        area = self.canvas.fit(pygame.display.get_surface().get_rect())
        scale, (x, y) = area.width / self.canvas.width, self.buttons[name].box.centre
        position = area.x + x * scale, area.y + (self.canvas.height - PANEL_HEIGHT + y) * scale
        pygame.event.post(pygame.event.Event(pygame.MOUSEBUTTONDOWN, button=1, pos=position))
        self.match.run_frame(0)

    def press(self, *keys):
        for key in keys:
            post_key(key)
        self.match.run_frame(0)


@pytest.fixture(autouse=True)
def _close_the_window():
    yield
    pygame.display.quit()


@pytest.mark.slow
@pytest.mark.parametrize(("game", "against"), [("kaos", "collector"), ("super_kaos", "timed")])
def test_a_whole_game_of_kaos(game, against):
    person = Person(game, against, num_players=4, board=SHORT_BOARD, ticks_per_round=3)
    swaps = 0
    while "Close" not in person.buttons:
        if "Play the tick" in person.buttons:
            person.press("n", "j", "k")
            person.click("Play the tick")
            assert person.played[-1] == 0b11000000
            swaps += person.batch.events.partner[0, 1] >= 0
        else:
            person.click(next(iter(person.buttons)))
    assert swaps
    assert person.batch.snapshot()["winner"] is not None
    assert not person.batch.records["illegal_count"].any()
    person.click("Close")
    assert person.match.window.closed


@pytest.mark.slow
def test_a_whole_race():
    person = Person("spin_race", "lookahead", num_players=2, track="...G..B..R.." * 3)
    wanted = []
    while "Close" not in person.buttons:
        if "Skip" in person.buttons:
            person.press("return")
        elif "Pass" in person.buttons and 9 not in wanted:
            wanted.append(9)
            person.press("p")
        elif len(wanted) % 2:
            wanted.append(6)
            person.click("Strong, clockwise")
        else:
            wanted.append(3)
            person.press("3")
    assert {3, 6, 9} == set(wanted)
    assert [action for action in person.played if action] == wanted
    assert person.batch.snapshot()["winner"] is not None


def test_a_holder_who_must_spin_cannot_pass():
    person = Person("spin_race", "random", position={"holder": 1, "passes": 1}, num_players=2)
    person.press("p", "9")
    assert "Pass" not in person.buttons
    assert person.played == []


@pytest.mark.slow
@pytest.mark.parametrize("ticks", [15, 4, 480])
def test_the_sand_runs_for_30_seconds_once_it_is_started(ticks):
    person = Person("kaos", "random", timed=True, num_players=2, ticks_per_round=ticks)
    person.match.run_frame(100)
    assert person.played == []
    person.press("space")
    for seconds in 15, 14.99:
        person.match.run_frame(seconds)
    assert len(person.played) == ticks - 1
    person.match.run_frame(0.02)
    assert len(person.played) == ticks
    person.match.run_frame(100)
    assert len(person.played) == ticks
    assert "Start trading" in person.buttons


def test_sand_that_runs_out_early_stops_the_clock_and_shows_the_reveal():
    person = Person("kaos", "random", timed=True, num_players=2, sand_spread=14)
    person.press("space")
    person.match.run_frame(2)
    while not person.batch.events.moved.any():
        person.match.run_frame(2)
    ticks = len(person.played)
    assert (ticks < 15, list(person.buttons)) == (True, ["Skip"])
    person.match.run_frame(100)
    assert (len(person.played), "Start trading" in person.buttons) == (ticks, True)


def test_the_standing_call_of_a_position_stays_on_offer():
    person = Person("kaos", "random", position={"calls": [0, 255]}, num_players=2)
    person.press("space")
    assert person.played == [255]


def test_untimed_play_waits_at_each_tick():
    person = Person("kaos", "random", num_players=2)
    person.press("space")
    person.match.run_frame(1000)
    assert person.played == [0]


def test_marked_cards_stay_on_offer_until_they_are_swapped():
    person = Person("kaos", "collector", timed=True, num_players=4)
    for name in "card 5", "card 0", "card 7", "card 0", "Start trading":
        person.click(name)
    while not person.played or person.batch.events.partner[0, 1] < 0:
        person.match.run_frame(2)
    person.match.run_frame(2)
    *offers, after = person.played
    assert set(offers) == {0b10100000}
    assert after == 0


@pytest.mark.slow
def test_partners_are_chosen_by_seat_and_no_unwanted_call_is_repeated():
    person = Person("kaos", "collector", num_players=4)
    person.press("0", "space")
    assert person.batch.snapshot()["accepts"][1] == [0, 1, 1, 1]
    person.click("only 3")
    person.press("space", *"asdfghjk", "space")
    assert person.batch.snapshot()["accepts"][1] == [0, 1, 0, 1]
    person.press("n", "e", "space", "space")
    assert person.played == [263 + 3, 256 + 2, 255, 0, 256]


@pytest.mark.parametrize(("key", "progress"), [("b", [8, 6]), ("0", [6, 4])])
def test_the_bonus_or_a_push(key, progress):
    position = {"hands": BONUS_HANDS, "lanes": [1, 0, 2, 3], "progress": [8, 0, 0, 0]}
    position |= {"ticks_left": 1, "first_mover": 1}
    person = Person("super_kaos", "timed", position=position, num_players=4)
    person.press("space", "return", key)
    assert person.batch.snapshot()["progress"][:2] == progress


def test_clicks_find_their_buttons_in_a_window_of_another_size():
    person = Person("kaos", "random", num_players=2)
    pygame.display.set_mode((500, 700), pygame.RESIZABLE)
    pygame.event.post(pygame.event.Event(pygame.WINDOWSIZECHANGED))
    person.match.run_frame(0)
    assert pygame.display.get_surface().get_width() == 500 < person.canvas.width
    person.click("card 7")
    person.click("Play the tick")
    assert person.played == [0b10000000]


def test_the_command_seats_the_person_and_records_the_game(monkeypatch, tmp_path):
    def frame_times(window):
        yield 0
        for key in "k", "space", "space", "escape":
            post_key(key)
            yield 0
        assert window.closed

    monkeypatch.setattr(Window, "frame_times", frame_times)
    words = "play --players 4 --seat 2 --against gambler timed --untimed --seed 1 --record"
    said = printed(*words.split(), tmp_path / "game.json")
    assert said == "No one has won after 2 steps, with seed 1.\n"
    replay = read_replay(tmp_path / "game.json", "super_kaos")
    assert replay.players == ["timed", "timed", "you", "gambler"]
    assert replay.actions[0][2] == 0b10000000


@pytest.mark.parametrize("driver", [None, "none"])
@pytest.mark.parametrize("command", ["play --against", "watch"])
def test_with_no_display_it_says_so_and_points_to_the_gif(monkeypatch, command, driver):
    monkeypatch.setenv("SDL_VIDEODRIVER", driver or "dummy")
    if driver is None:  # as when SDL has fallen back on a driver that shows nothing
        pygame.display.init()
        monkeypatch.delenv("SDL_VIDEODRIVER")
    said = refusal(*command.split(), "random")
    assert "no display" in said
    assert "kaos watch --gif" in said


def test_the_sand_stands_still_while_a_hint_is_shown(words):
    person = Person("kaos", "collector", timed=True, num_players=4)
    person.press("space", "t", "k")
    person.match.run_frame(60)
    assert "A hint (192,)" in words
    assert person.played == []
    person.click("Hint")
    person.match.run_frame(2)
    assert (person.played, person.match.hint) == ([0b10000000], "")


@pytest.mark.parametrize(
    ("position", "keys", "hint"),
    [
        ({"squares": [14, 20], "holder": 1}, ["t"], r"Spin \w+, [\w-]+"),
        (
            {"hands": BONUS_HANDS, "lanes": [1, 0, 2, 3], "progress": [27, 0, 0, 0]}
            | {"ticks_left": 1, "first_mover": 1},
            ["space", "return", "t"],
            "Push player 0 back 2",
        ),
    ],
)
def test_the_hint_is_the_champions_and_leaves_the_game_as_it_is(
    monkeypatch, tmp_path, words, position, keys, hint
):
    def frame_times(window):
        yield 0
        for key in *keys, "escape":
            post_key(key)
            yield 0

    monkeypatch.setattr(Window, "frame_times", frame_times)
    (file := tmp_path / "start.json").write_text(json.dumps(position))
    said = printed("play", "--position", file, "--seat", 1, "--untimed", "--seed", 1)
    assert any(re.match(hint, line) for line in words)
    assert f"after {keys.count('space')} step" in said
