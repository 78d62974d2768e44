"""The player of `kaos watch --html` and of notebooks, in a real Chromium."""

import base64
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kaos_train
from command_line import printed
from every_game import Idle, every_v0_game, same
from kaos_env._play import read_replay
from kaos_env._viewer.watching import ReplayView

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is in the dev extra")
expect = playwright.expect
expect.set_options(timeout=30_000)

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
QUIET += " --disable-component-update --disable-sync"
NAMES = [
    "</script><b>x",
    "\"'><img src=x onerror=console.error(1)> &amp; \u2028 <!--<script>",
    "{{game}} \\u003c \N{SNOWMAN} " + "w" * 150,
]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH"),
    pytest.mark.usefixtures("scratch_folder"),
]


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET.split())


@pytest.fixture
def tab(browser):
    """A tab that must ask for nothing but the file that it opens, and log nothing."""
    tab, asked, logged = browser.new_page(offline=True), set(), []
    tab.on("request", lambda request: asked.add(request.url))
    tab.on("console", lambda message: logged.append(message.text))
    tab.on("pageerror", logged.append)
    yield tab
    tab.close()
    assert (asked, logged) == ({Path("game.html").resolve().as_uri()}, [])


@pytest.fixture(scope="module")
def made():
    """Steps 2 to 8 of a game of 12, between players with awkward names."""
    policies = [type("Named", (Idle,), {"name": name})() for name in NAMES]
    return kaos_train.watch(["champion", *policies], seed=0, start=2, steps=6, max_cycles=12)


def load(tab, page=None):
    if page:
        page.save_html("game.html")
    tab.goto(Path("game.html").resolve().as_uri())
    expect(tab.locator("#counter")).not_to_be_empty()


def is_at(player, step):
    expect(player.locator("#counter")).to_have_text(f"Step {step} of 12")
    expect(player.get_by_role("slider", name="Step")).to_have_value(str(step))
    expect(player.locator("#news")).to_contain_text(f"{15 - step} of 15 ticks left")


def button(player, name):
    return player.get_by_role("button", name=name, exact=True)


@every_v0_game
def test_the_picture_is_the_one_that_we_draw_and_the_odds_are_the_policys(tab, game):
    words = f"watch champion --game {game} --players 5 --seed 1 --steps 17"
    printed(*words.split(), "--html", "game.html", "--record", "game.json")
    replay = read_replay(Path("game.json"))
    view = ReplayView(replay, None, 0, 17)
    load(tab)
    for step in 1, 17, 15, 16, 4, 0:
        tab.get_by_role("slider").fill(str(step))
        png = tab.locator("canvas").evaluate("canvas => canvas.toDataURL()").partition(",")[2]
        shown = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
        assert same(np.array(shown), view.artist.paint(*view.summary_frame(step)).pixels())
        percents = [f"{percent}%" for odds in replay.odds[step].values() for _, percent in odds]
        assert tab.locator(".probs b").all_inner_texts() == percents != []


def test_the_buttons_and_the_slider(tab, made):
    load(tab, made)
    for name, step in ("Step back", 2), ("Step forward", 3), ("Step forward", 4), ("Step back", 3):
        button(tab, name).click()
        is_at(tab, step)
    slider = tab.get_by_role("slider")
    slider.click(position={"x": slider.bounding_box()["width"] - 2, "y": 18})
    is_at(tab, 8)
    expect(slider).to_have_attribute("aria-valuetext", "Step 8 of 12")
    tab.get_by_text("The position in words").click()
    expect(tab.locator("pre")).to_contain_text("player 5 is at 0 of 30", use_inner_text=True)


def test_it_plays_at_its_speed_pauses_and_stops_at_the_end(tab, made):
    tab.clock.install(time=0)
    load(tab, made)
    tab.clock.pause_at(3600)
    button(tab, "Play").click()
    tab.clock.run_for(2500)
    is_at(tab, 4)
    button(tab, "Pause").click()
    tab.clock.run_for(5000)
    is_at(tab, 4)
    tab.get_by_label("Speed").select_option("4")
    button(tab, "Play").click()
    tab.clock.run_for(800)
    is_at(tab, 7)
    tab.clock.run_for(5000)
    is_at(tab, 8)
    button(tab, "Play").click()
    is_at(tab, 2)
    button(tab, "Step forward").click()
    tab.clock.run_for(5000)
    is_at(tab, 3)


def test_the_keyboard_does_it_all_and_the_focus_shows(tab, made):
    load(tab, made)
    for key, step in ("ArrowRight", 3), ("End", 8), ("ArrowLeft", 7), ("Home", 2), ("+", 2):
        tab.keyboard.press(key)
        is_at(tab, step)
    expect(tab.get_by_label("Speed")).to_have_value("2")
    for key in "+", "+", "+", "+", "-", "Space":
        tab.keyboard.press(key)
    expect(tab.get_by_label("Speed")).to_have_value("8")
    is_at(tab, 8)
    presses = {"back": ("Space", 7), "forward": ("Enter", 8), "slider": ("ArrowLeft", 7)}
    for name in "back", "play", "forward", "speed", "slider", "frame":
        tab.keyboard.press("Tab")
        expect(tab.locator(f"#{name}")).to_be_focused()
        expect(tab.locator(f"#{name}")).to_have_css("outline-style", "solid")
        if name in presses:
            tab.keyboard.press(presses[name][0])
            is_at(tab, presses[name][1])


def test_names_stay_text_and_a_phone_needs_no_sideways_scrolling(tab, made):
    tab.set_viewport_size({"width": 320, "height": 640})
    load(tab, made)
    assert tab.locator("bdi").all_text_contents() == ["champion", *NAMES, NAMES[2], NAMES[2]]
    assert tab.locator("img, th b").count() == 0
    tab.get_by_text("The position in words").click()
    assert tab.evaluate("document.documentElement.scrollWidth") == 320
    assert tab.locator("canvas").bounding_box()["width"] < 320
    button(tab, "Zoom").click()
    assert tab.evaluate("document.documentElement.scrollWidth") == 320
    assert tab.locator("canvas").bounding_box()["width"] > 900
    tab.locator("#frame").press("End")
    assert tab.locator("#slider").input_value() == tab.locator("#slider").get_attribute("max")
    tab.set_viewport_size({"width": 1400, "height": 640})
    tab.locator("#frame:not(.zoomed)").press("ArrowLeft")
    assert tab.locator("#slider").input_value() != tab.locator("#slider").get_attribute("max")


def test_inline_players_fit_and_leave_each_other_and_the_notebook_alone(tab, made):
    listener = "<script>keys = []; onkeydown = (event) => keys.push(event.key)</script>"
    notebook = f'<!doctype html><meta charset="utf-8">{listener}{made._repr_html_() * 2}'
    Path("game.html").write_text(notebook, "utf-8")
    tab.goto(Path("game.html").resolve().as_uri())
    one, other = (tab.locator("iframe").nth(place).content_frame for place in (0, 1))
    is_at(one, 2)
    is_at(other, 2)
    tab.keyboard.press("ArrowLeft")
    one.locator("canvas").click()
    tab.keyboard.press("ArrowRight")
    is_at(one, 3)
    is_at(other, 2)
    assert tab.evaluate("keys") == ["ArrowLeft"]
    assert one.locator("bdi").all_text_contents()[1:4] == NAMES
    for width in 375, 1000:
        tab.set_viewport_size({"width": width, "height": 700})
        tab.wait_for_function(
            """() => {
                const frame = document.querySelector("iframe");
                return Math.abs(frame.clientHeight - frame.contentDocument.body.offsetHeight) <= 1;
            }"""
        )
