"""The player of `kaos watch --html` and of notebooks, in a real Chromium."""

import re
from pathlib import Path

import pytest

import kaos_train
from browsers import PHONE, button, chromium, expect, fits_its_width, needs_chromium, open_tab
from command_line import printed
from every_game import Idle, every_v0_game
from kaos_env._play import read_replay

NAMES = [
    "</script><b>x",
    "\"'><img src=x onerror=console.error(1)> &amp; \u2028 <!--<script>",
    "{{game}} \\u003c \N{SNOWMAN} " + "w" * 150,
]

pytestmark = [pytest.mark.slow, needs_chromium, pytest.mark.usefixtures("scratch_folder")]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    """A tab without a network, which must ask for nothing but the file that it opens."""
    with open_tab(browser, offline=True) as tab:
        yield tab
        assert tab.asked == {Path("game.html").resolve().as_uri()}


@pytest.fixture(scope="module")
def made():
    """Steps 2 to 8 of a game of 12, between players with awkward names."""
    policies = [type("Named", (Idle,), {"name": name})() for name in NAMES]
    return kaos_train.watch(["champion", *policies], seed=0, start=2, steps=6, max_cycles=12)


def load(tab, page=None, address=""):
    if page:
        page.save_html("game.html")
    tab.goto(Path("game.html").resolve().as_uri() + address)
    expect(tab.locator(".place")).not_to_be_empty()


def is_at(player, step):
    expect(player.locator(".place")).to_have_text(f"Step {step} of 12")
    expect(player.get_by_role("slider")).to_have_attribute(
        "aria-valuetext", f"Round 1, step {step}"
    )
    expect(player.locator(".titles")).to_contain_text(f"{15 - step} ticks left")


def recorded(words):
    printed("watch", *words.split(), "--seed", 1, "--html", "game.html", "--record", "game.json")
    return read_replay(Path("game.json"))


@every_v0_game
def test_the_page_shows_the_engines_position_and_the_policys_odds(tab, game):
    replay = recorded(f"champion --game {game} --players 5 --steps 19")
    records = list(replay.records())
    for step in 1, 19, 15, 4, 0:
        load(tab, address=f"#step={step}.9")
        expect(tab.locator(".place")).to_contain_text(f"Step {step} of")
        shown = [int(re.search(r"\d+", t)[0]) for t in tab.locator(".progress").all_inner_texts()]
        assert shown == records[step]["progress"][:5].tolist()
        percents = [f"{percent}%" for odds in replay.odds[step].values() for _, percent in odds]
        assert tab.locator(".odds b").all_inner_texts() == percents != []


@pytest.mark.parametrize(
    ("game", "name", "field"),
    [("super_kaos", "Penalties", "penalty"), ("spin_race", "Bumps", "bumped")],
)
def test_an_event_is_found_by_kind_and_seat_and_its_step_is_in_the_address(tab, game, name, field):
    replay = recorded(f"random --game {game} --players 5 --set game.max_cycles=150")
    happened = [record[f"event_{field}"][:5] for record in replay.records()]
    if game == "spin_race":
        steps = [
            n for n, by in enumerate(happened) for s in range(5) if 2 in (s, by[s]) and by[s] >= 0
        ]
    else:
        steps = [n for n, by_seat in enumerate(happened) if by_seat[2]]
    load(tab)
    for other in (
        tab.locator(".filters").first.get_by_role("button", pressed=True).element_handles()
    ):
        if name not in other.inner_text():
            other.click()
    button(tab, "Only seat 2").click()
    expect(tab.locator(".filters").first).to_contain_text(f"{name}: {len(steps)}")
    found = tab.locator(".found button")
    assert [int(re.search(r"step (\d+)", t)[1]) for t in found.all_inner_texts()] == steps != []
    expect(tab.locator(".event-marks span")).to_have_count(len(set(steps)))
    expect(tab.locator(".round-marks span").nth(2)).to_have_attribute("title", "Round 3")
    found.last.click()
    text = tab.locator(".event.picked").inner_text()
    expect(tab).to_have_url(re.compile(rf"#step={steps[-1]}(\.1)?$"))
    tab.reload()
    expect(tab.locator(".events")).to_contain_text(text, use_inner_text=True)


def test_a_push_is_the_pushers_bonus_and_a_seats_view_does_not_count_rivals_dumps(tab):
    replay = recorded("champion_v2 --seat 2")
    assert any((record["event_pushed"][:6] >= 0).any() for record in replay.records())
    load(tab)
    filters, counts = tab.locator(".filters").first, []
    for name in "All seats", *(f"Only seat {seat}" for seat in range(6)):
        button(tab, name).click()
        counts.append(int(re.search(r"Bonuses: (\d+)", filters.inner_text())[1]))
        assert ("Dumps: hidden" in filters.inner_text()) == (name[-1] not in "s2")
    assert counts[0] == sum(counts[1:])


def test_the_keys_still_work_after_each_control_is_clicked(tab, made):
    load(tab, made)
    controls = tab.locator(".screen :is(button, input):visible").element_handles()
    for control in controls:
        control.click()
        tab.keyboard.press("Escape")
        expect(tab.locator("dialog")).to_be_hidden()
        for key, step in ("End", 8), ("ArrowLeft", 7), ("Home", 2), ("ArrowRight", 3):
            tab.keyboard.press(key)
            is_at(tab, step)
        tab.keyboard.press("Space")
        expect(button(tab, "Pause")).to_be_visible()
        tab.keyboard.press("Home")
    assert len(controls) > 20


def test_it_plays_at_its_speed_pauses_and_stops_at_the_end(tab, made):
    tab.clock.install(time=0)
    load(tab, made)
    tab.clock.pause_at(3600)
    button(tab, "Play").click()
    tab.clock.run_for(1500)
    is_at(tab, 4)
    button(tab, "Pause").click()
    tab.clock.run_for(5000)
    is_at(tab, 4)
    for _ in range(2):
        tab.keyboard.press("+")
    button(tab, "Play").click()
    tab.clock.run_for(600)
    is_at(tab, 7)
    tab.clock.run_for(5000)
    is_at(tab, 8)
    button(tab, "Play").click()
    is_at(tab, 2)


@pytest.mark.parametrize("preference", ["no-preference", "reduce"])
def test_nothing_moves_for_someone_who_prefers_reduced_motion(tab, preference):
    tab.emulate_media(reduced_motion=preference)
    load(tab, kaos_train.watch("timed", seed=0, start=14, steps=1, speed=2))
    tab.evaluate(
        "moved = 0; {const real = Element.prototype.animate;"
        "Element.prototype.animate = function (...a) { moved++; return real.apply(this, a) }} moved"
    )
    button(tab, "Play").click()
    expect(tab.locator(".move.tag").first).to_be_visible()
    assert (tab.evaluate("moved") > 0) == (preference != "reduce")


def test_names_stay_text_and_a_phone_can_read_the_cards(tab, made):
    tab.set_viewport_size(PHONE["viewport"])
    load(tab, made)
    assert tab.locator(".name bdi").all_text_contents() == ["champion", *NAMES, NAMES[2], NAMES[2]]
    assert tab.locator("img, bdi *").count() == 0
    assert fits_its_width(tab)
    cards = tab.locator(".hand .card").all()
    assert min(card.bounding_box()["width"] for card in cards) > 40
    assert all(card.get_attribute("aria-label") for card in cards)


def test_inline_players_fit_and_leave_each_other_and_the_notebook_alone(tab, made):
    listener = "<script>keys = []; onkeydown = (event) => keys.push(event.key)</script>"
    notebook = f'<!doctype html><meta charset="utf-8">{listener}{made._repr_html_() * 2}'
    Path("game.html").write_text(notebook, "utf-8")
    tab.set_viewport_size({"width": 800, "height": 700})
    tab.goto(Path("game.html").resolve().as_uri())
    one, other = (tab.locator("iframe").nth(place).content_frame for place in (0, 1))
    is_at(one, 2)
    is_at(other, 2)
    tab.keyboard.press("ArrowLeft")
    one.locator(".titles").click()
    tab.keyboard.press("ArrowRight")
    is_at(one, 3)
    is_at(other, 2)
    assert tab.evaluate("keys") == ["ArrowLeft"]
    assert one.locator(".name bdi").all_text_contents()[1:4] == NAMES
    tab.wait_for_function(
        """() => {
            const frame = document.querySelector("iframe");
            return frame.clientHeight >= frame.contentDocument.body.offsetHeight;
        }"""
    )
