"""Whole games of `kaos play` in a real Chromium."""

import json
import re
from pathlib import Path

import pytest

from browsers import (
    PHONE,
    button,
    chromium,
    expect,
    fits_its_width,
    needs_chromium,
    open_tab,
    play_to_the_end,
)
from every_game import Idle
from live_table import BONUS, kaos_play, saved_replays, serving
from plain.kaos import counts
from short_game import ONE_MOTIF_A_LANE, PUSH, digits

pytestmark = [pytest.mark.slow, needs_chromium, pytest.mark.usefixtures("scratch_folder")]
MARKUP = "<img src=x>{1}</script>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def desktop(browser):
    with open_tab(browser) as tab:
        yield tab


@pytest.fixture
def phone(browser):
    with open_tab(browser, **PHONE) as tab:
        yield tab


def start(tab, link):
    tab.goto(link)
    button(tab, "Start").click()


def offered(tab):
    cards = tab.locator(".slot[aria-pressed=true] .card")
    return [card.get_attribute("aria-label").split(",")[0] for card in cards.all()]


@pytest.mark.parametrize(
    ("game", "position"),
    [("kaos", {"progress": [25] * 4}), ("spin_race", {"squares": [50, 51, 53, 54]})],
)
def test_a_person_plays_a_game_to_its_end_and_is_offered_another(phone, game, position):
    Path("start").write_text(json.dumps(position))
    with kaos_play("--game", game, "--position", "start", "--untimed", "--seed", 1) as command:
        phone.goto(link := command.links[0])
        expect(phone.locator(".welcome")).to_contain_text("pawn")
        assert ("redeal=when_stuck" in phone.locator(".welcome").inner_text()) == (game == "kaos")
        button(phone, "Start").tap()
        play_to_the_end(phone)
        [replay] = saved_replays("replays")
        winner = replay.end["winner"]
        expect(phone.locator(".result h2")).to_contain_text(f"{winner} " if winner else "You win")
        expect(phone.locator(f".row.seat-{winner}")).to_contain_text("wins!")
        with phone.context.expect_page() as opened:
            phone.get_by_role("link", name="Study this game").tap()
        expect(opened.value.locator(".place")).to_have_text(f"Step 0 of {len(replay.actions)}")
        button(phone, "Play again").tap()
        expect(phone.locator(".lobby")).to_be_hidden()
        expect(phone.get_by_text("wins!")).to_have_count(0)
    expect(phone.get_by_role("alert")).to_have_text("The table was closed.")
    assert phone.asked == {link}
    assert any(actions[0] for actions in replay.actions)


def test_several_people_play_against_the_clock_with_a_reload_and_a_break(desktop, phone):
    players, position = [None, None, "timed", "timed"], {"progress": [24] * 4}
    rules = {"redeal": "when_stuck"}  # as the command chooses for a small table
    with serving("super_kaos", players, rules, position=position, timed=True, speed=4) as server:
        sockets = []
        phone.route_web_socket(
            re.compile("socket"), lambda s: sockets.append((s, s.connect_to_server()))
        )
        desktop.goto(server.invitations)
        expect(desktop.get_by_role("img", name="QR code")).to_have_count(2)
        links = [link.get_attribute("href") for link in desktop.get_by_role("link").all()]
        desktop.goto(links[0])
        phone.goto(links[1])
        phone.get_by_label("Your name").fill(MARKUP)
        button(phone, "I am ready").tap()
        expect(desktop.locator(".people")).to_contain_text(f"{MARKUP}ready")
        desktop.keyboard.press("Enter")
        expect(phone.locator(".titles")).to_contain_text("ticks left")
        phone.goto("about:blank")
        expect(desktop.locator(".row.seat-1")).to_contain_text("away")
        expect(desktop.locator(".events")).to_contain_text(f"{MARKUP} is away")
        phone.goto(links[1])
        expect(phone.locator(".row.own .name")).to_contain_text(MARKUP)
        for end in sockets[-1]:
            end.close()
        expect(phone.get_by_role("alert")).to_contain_text("Connecting again")
        expect(phone.get_by_role("alert")).to_be_hidden()
        play_to_the_end(desktop, phone)
        assert desktop.locator("img").count() == 0
    [replay] = saved_replays()
    assert (replay.players[1], replay.people, list(replay.defaults)) == (MARKUP, [0, 1], [1])
    assert replay.end["winner"] is not None


class CallingThree(Idle):
    def act(self, observation, action_mask, rng):
        return [0b111 if action_mask[0, 0b111] else 0]


@pytest.mark.parametrize(
    ("hand", "outlook", "spare"),
    [
        ("00445567", "Now: 2 forward", ["roller skates", "bicycle", "sunglasses"]),
        ("00444556", "Now: penalty, 2 back", ["roller skates", "roller skates", "bicycle"]),
        ("00044456", "Now: penalty, 2 back", []),
        ("00004445", "Now: 6 forward, or 4 forward and a push", []),
    ],
)
def test_a_tap_on_a_call_selects_spare_cards_which_can_be_changed(phone, hand, outlook, spare):
    position = BONUS | {"hands": [counts(digits(hand)), None, None, None], "ticks_left": 9}
    players, board = [None, CallingThree(), Idle(), Idle()], {"board": ONE_MOTIF_A_LANE}
    with serving("super_kaos", players, board, position=position) as server:
        start(phone, server.links[0])
        button(phone, "Send").tap()
        expect(phone.locator("p.outlook")).to_contain_text(outlook)
        phone.get_by_role("button", name="Answer the call of 3").tap()
        assert offered(phone) == spare
        if not spare:
            expect(phone.get_by_role("status")).to_contain_text("you can spare")
            return
        phone.locator(".slot").last.tap()
        phone.locator(".slot").first.tap()
        phone.reload()
        expect(phone.locator(".slot[aria-pressed=true]")).to_have_count(3)
        assert offered(phone) == ["computer", *spare[:2]]
        button(phone, "Send").tap()
        expect(phone.locator(".events")).to_contain_text("gives 1 computer")


def test_the_keys_play_everything_also_after_a_click(desktop):
    players, position = [None, Idle(), Idle(), Idle()], BONUS | {"ticks_left": 2}
    with serving("super_kaos", players, position=position) as server:
        desktop.goto(server.links[0])
        expect(button(desktop, "Start")).to_be_visible()
        desktop.keyboard.press("Enter")
        button(desktop, "Partners").click()
        for key in "Shift+Digit3", "a", "n", "k", "Space":
            expect(desktop.get_by_text("A new offer waits")).to_be_visible(visible="+" not in key)
            desktop.keyboard.press(key)
        expect(desktop.locator(".titles")).to_contain_text("1 tick left")
        expect(desktop.get_by_text("A new offer waits")).to_be_hidden()
        desktop.keyboard.press("Space")
        expect(desktop.get_by_role("button", name="Take the bonus")).to_be_visible()
        desktop.keyboard.press("2")
        expect(desktop.locator(".row.seat-2")).to_contain_text("pushed: 8 → 6")
    assert [actions[0] for actions in saved_replays()[0].actions] == [266, 128, PUSH + 2]


def test_a_full_table_suits_a_thumb_and_a_hint_can_be_followed(phone):
    with serving("super_kaos", [None, *["timed"] * 7], timed=True, hints=True) as server:
        start(phone, server.links[0])
        button(phone, "Hint").tap()
        expect(phone.locator(".instruction").first).to_have_text("The hourglass is stopped.")
        expect(button(phone, "Use it")).to_be_visible(timeout=300_000)
        count = sum(map(int, re.findall(r"(\d) [a-z]", phone.locator(".hint").inner_text())))
        button(phone, "Use it").tap()
        assert len(offered(phone)) == count
        boxes = [each.bounding_box() for each in phone.locator(".dock button:visible").all()]
        assert min(min(box["width"], box["height"]) for box in boxes) >= 43
        assert all(375 < box["y"] < 750 - box["height"] for box in boxes)
        assert fits_its_width(phone)


def test_a_laptop_shows_six_seats_and_reading_the_rules_stops_an_uncertain_hourglass(desktop):
    players = [None, *["timed"] * 5]
    with serving("super_kaos", players, {"sand_spread": 10}, timed=True) as server:
        start(desktop, server.links[0])
        button(desktop, "Rules").click()
        expect(desktop.locator(".instruction").first).to_have_text("The hourglass is stopped.")
        least, most = map(int, re.findall(r"\d+", desktop.get_by_role("timer").inner_text()))
        assert most - least == 20
        row, dock = (desktop.locator(name).last.bounding_box() for name in (".row", ".dock"))
        assert row["y"] + row["height"] <= dock["y"]
