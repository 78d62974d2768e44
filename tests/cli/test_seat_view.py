"""What one seat is shown does not tell the rivals' cards, and options that clash are refused."""

import json
from pathlib import Path

import pytest

import kaos_train
from command_line import printed, refusal
from every_game import started
from kaos_env._play import read_replay

pytestmark = pytest.mark.usefixtures("scratch_folder")
SHORT = "--set", "game.max_cycles=1"


@pytest.mark.parametrize("option", [["--seat", 0], ["--set", "game.render_seat=0"]])
def test_games_that_differ_only_in_hidden_cards_and_seed_look_alike(option):
    position = started("super_kaos", num_players=4).snapshot()

    def shown(seed, *words):
        Path("start.json").write_text(json.dumps(position))
        files = "--html", "a.html", "--gif", "a.gif", "--position", "start.json"
        said = printed("watch", "random", "--seed", seed, "--steps", 0, *files, *SHORT, *words)
        return said, Path("a.html").read_bytes(), Path("a.gif").read_bytes()

    seat, spectator = shown(1, *option), shown(1)
    position["hands"][1:3] = position["hands"][2], position["hands"][1]
    assert shown(2, *option) == seat
    assert all(new != old for new, old in zip(shown(2), spectator, strict=True))


def test_a_seats_page_in_a_notebook_does_not_name_the_seed():
    for seat in 0, None:
        page = kaos_train.watch("random", seed=918273645, seat=seat, steps=0, max_cycles=1)
        named = ["918273645" in text for text in (repr(page), page._repr_html_())]
        assert named == [seat is None] * 2


def test_a_seed_that_is_drawn_for_a_seats_view_cannot_be_searched_for():
    printed("watch", "random", "--seat", 0, "--html", "a.html", "--record", "a.json", *SHORT)
    assert read_replay(Path("a.json")).seed > 2**64


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--seat 0 --record a.json", "with every hand; remove --seat"),
        ("--steps 3 --start -5 --record a.json", "remove --start and --steps"),
        ("--board a.png --seed 0 --speed 2", "plays no game; remove --seed and --speed"),
        ("--seat 0 --set game.render_seat=1 --gif a.gif", "render_seat is 1"),
        ("--replay a.json --players 4", "remove --players"),
    ],
)
def test_options_that_contradict_each_other_are_refused(words, cause):
    assert cause in refusal("watch", *words.split())
    assert not list(Path().iterdir())
