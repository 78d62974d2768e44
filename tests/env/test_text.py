"""The rules in words, and actions read from text."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from every_game import every_game, legal, started
from kaos_env import decode, describe_action, describe_rules, offer_action, parse_action

HANDS = [[2, 0, 0, 3, 1, 1, 1, 0], None, None, None]
"""Seat 0 stands on a computer."""
TWO_TEDDIES = [3, 3]


def seen_at_the_start():
    batch = started("super_kaos", num_players=4)
    batch.reset(seed=0, positions=[{"hands": HANDS, "lanes": [0, 1, 2, 3]}])
    return batch.observation[0, 0]


def at_a_bonus_choice():
    batch = started("super_kaos", num_players=4)
    hands = [[4, 0, 0, 3, 1, 0, 0, 0], None, None, None]
    position = {"hands": hands, "lanes": [0, 1, 2, 3], "ticks_left": 1, "first_mover": 0}
    batch.reset(seed=0, positions=[position])
    batch.step(np.zeros((1, 4), int))
    return batch


@every_game
def test_every_description_without_an_observation_is_read(game):
    actions = list(range(started(game).action_mask.shape[-1]))
    assert [parse_action(game, describe_action(game, a)) for a in actions] == actions


@every_game
def test_every_legal_action_is_read_as_it_is_described(game):
    batch, rng = started(game), np.random.default_rng(0)
    for _ in range(6):
        for seat in 0, 1:
            view = decode(game, batch.observation[0, seat])
            for action in np.flatnonzero(batch.action_mask[0, seat]):
                assert parse_action(game, describe_action(game, action, view), view) == action
                assert parse_action(game, describe_action(game, action), view) == action
        for _ in range(3):
            batch.step(legal(batch.action_mask, rng))


@pytest.mark.parametrize("rules", [{}, {"bonus_steps": 1, "push_steps": 0}])
def test_a_bonus_choice_is_read_and_only_a_bonus_choice(rules):
    batch = at_a_bonus_choice()
    chooser, waiter = batch.observation[0, :2]
    for action in 271, 272, 274:
        words = describe_action("super_kaos", action, chooser, **rules)
        assert parse_action("super_kaos", words, chooser, **rules) == action
    assert parse_action("super_kaos", "wait", waiter) == 0
    for words in "wait", "offer 1 teddy", "accept everyone":
        with pytest.raises(ValueError, match="this is your bonus choice"):
            parse_action("super_kaos", words, chooser)
    with pytest.raises(ValueError, match="can only wait"):
        parse_action("super_kaos", "take the bonus", waiter)


@pytest.mark.parametrize(
    "text",
    [
        "OFFER 2 TEDDY",
        "  Offer two teddies.\r\n",
        "\ufeffoffer\u00a02\tteddy",
        "offer: teddy x2",
        "offer teddy, teddy",
        "offer my 2 teddy cards because they are a set",
        "I will offer 2 teddy (to break up the set).",
        "I'll offer 2 teddy - the sand is low!",
        "'offer 2 teddy'",
        "- offer 2 teddy",
        "```\noffer 2 teddy\n```",
        "Offer 2 teddy.\nThat breaks up my set.",
        "I could offer 1 bicycle.\nOffer 3 teddy? No.\n\n**Action:** `offer 2 teddy`",
        "Action: offer 1 bicycle\nNo, wait.\nFinal answer:\noffer 2 teddy\n\nWait and see.",
        "<think>Offer 1 bicycle.</think>offer 2 teddy",
        "offer the cards in slots 3 and 4",
        "offer 2 cards: teddy and teddy",
        "offer two cards: 2 teddy",
        "offer 1 teddy (spare) and 1 teddy (spare)",
        "offer teddy (x2)",
        "offer teddy (two)",
        "Action: offer 1 teddy and\n1 teddy",
        "Offer:\r\n- 1 teddy\r\n- 1 teddy",
        "Wait... I'd offer 2 teddy to break my set.",
        "Action: offer 2 teddy\n\nAlternative action: offer 1 bicycle",
        "Action: offer 2 teddy\nReason for this action: the sand is low",
        "Offer 1 bicycle. My action is: offer 2 teddy",
        "Offer 1 bicycle.<answer>offer 2 teddy</answer>Offer 1 teddy.",
        r"$\boxed{\text{offer 2 teddy}}$",
        "> Therefore, I would offer 2 teddy",
        "\u2018offer 2 teddy\u2019",
    ],
)
def test_an_answer_is_read_as_people_and_models_write_it(text):
    seen = seen_at_the_start()
    assert parse_action("super_kaos", text, seen) == offer_action(seen, TWO_TEDDIES)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "names no action; start with one of: offer, "),
        ("3", "names no action"),
        ("I will not offer 2 teddy", "names no action"),
        ("offer", "is not a valid action"),
        ("offer 4 teddy", "4 of motif 3 .teddy., but the hand holds 3"),
        ("offer 1 glass", "but the hand holds 0"),
        ("offer 2 tedy", "did you mean 'teddy'"),
        ("offer 2 cards", "a count without a motif"),
        ("offer 0 teddy", "names no card"),
        ("offer my teddies", "say how many 'teddies'"),
        ("offer 1 bicycle and my teddy cards", "say how many 'teddy cards'"),
        ("offer teddies + 1 bicycle", "say how many 'teddies'"),
        ("offer teddy (all 3)", "'all 3' comes after the action"),
        ("offer 3 cards: teddy and bicycle", "do not add up to 3"),
        ("offer 2 teddy to rival 2", "cannot name a rival"),
        ("Offer 2 teddy? No. I'd rather keep them.", "names no action"),
        ("<think>Okay.\nOffer 1 bicycle.\nHmm but", "cut off inside a thinking block"),
        ("." * 99_999 + "x", "names no action"),
        ("offer -1 teddy", "negative or fractional count"),
        ("offer 1.5 teddy", "negative or fractional count"),
        ("offer 2 teddy or 1 bicycle", "unknown motif 'or'"),
        ("offer 2 teddy\noffer 1 bicycle", "names both 'offer 2 teddy' and 'offer 1 bicycle'"),
        ("offer slot 8", "a slot is 8"),
        ("accept only rival 4", "the rival is 4; give a whole number from 1 to 3"),
        ("accept only rival 0", "the rival is 0"),
        ("start accepting rival 1", "rival 1 is already accepted"),
        ("push rival 1", "the players are trading"),
        ("offer " + "teddy " * 200, "too long for an action"),
        (" " * 100_001, "the limit is 100,000"),
        (None, "must be a string; got None"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_unclear_or_illegal_is_refused_with_the_reason(text, reason):
    with pytest.raises(ValueError, match=reason):
        parse_action("super_kaos", text, seen_at_the_start())


def test_cards_by_motif_need_an_observation():
    with pytest.raises(ValueError, match="needs the seat's observation"):
        parse_action("kaos", "offer 2 teddy")


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("Spin gently counterclockwise", 1),
        ("spin the top clockwise, medium", 4),
        ("spin strong_ccw", 5),
        ("Action: spin wildly and anti-clockwise.", 7),
        ("I pass.", 9),
    ],
)
def test_a_spin_is_read_in_other_words(text, action):
    assert parse_action("spin_race", text) == action


def test_the_race_refuses_what_the_seat_cannot_do():
    batch = started("spin_race", num_players=2)
    batch.reset(seed=0, positions=[{"holder": 0, "passes": 1}])
    holder, waiter = batch.observation[0]
    for text, seen, reason in (
        ("pass", holder, "all the others have passed"),
        ("wait", holder, "you hold the top"),
        ("spin wild, clockwise", waiter, "a rival holds the top"),
        ("spin strong", holder, "the directions counter-clockwise and clockwise"),
    ):
        with pytest.raises(ValueError, match=reason):
            parse_action("spin_race", text, seen)


WORDS = "offer accept only rival 1 2 9 teddy computer slot and , . ( push take bonus Action: \n"


@given(st.lists(st.sampled_from(WORDS.split(" ")) | st.text(max_size=3), max_size=6))
def test_any_text_gives_a_legal_action_or_a_reason(words):
    batch = started("super_kaos")
    try:
        action = parse_action("super_kaos", " ".join(["offer", *words]), batch.observation[0, 0])
    except ValueError as error:
        action, reason = None, str(error)
    assert len(reason) < 300 if action is None else batch.action_mask[0, 0, action]


def test_an_offer_takes_names_too():
    seen = seen_at_the_start()
    expected = offer_action(seen, [3, 3, 4])
    for cards in ["teddy", "Teddy", "baby_bottle"], [3, "teddy", "baby bottle"], "2 teddy, bottle":
        assert offer_action(seen, cards) == expected
    assert offer_action(seen, {"teddy": 2, 4: 1, "glass": 0}) == expected
    for name in "tedy", "teddy glass", "":
        with pytest.raises(ValueError, match="unknown motif"):
            offer_action(seen, [name])


def test_the_rules_follow_the_settings():
    rules = {"penalty_steps": 7, "push_steps": 5, "bonus_steps": 1, "bonus_from": 3}
    rules |= {"ticks_per_round": 9, "sand_spread": 2, "redeal": "each_round", "num_players": 5}
    text = describe_rules("super_kaos", board=[["glass", "teddy", "bicycle"]] * 5, **rules)
    for words in (
        "for 5 players",
        "7 to 9 ticks",
        "dealt again after every reveal",
        "at progress 2, and home again, at 4",
        "3 or more picture cards",
        "1 bonus step more, or push a rival back 5",
        "the penalty: 7 back",
    ):
        assert words in text
    assert "penalty" not in describe_rules("super_kaos", bonus_from=1)
    assert "bonus" not in describe_rules("kaos").lower()
    race = describe_rules("spin_race", track=".G.......", dish={"scores": {2: 3, 5: 1}})
    for words in "passes square 9", "4 further: 2.", "wild, clockwise: 2: 75%, 5: 25%":
        assert words in race
    assert "Red" not in race


def test_the_rules_examples_are_read():
    offer, *others = re.findall(r"^- .*", describe_rules("super_kaos"), re.M)
    actions = [parse_action("super_kaos", example) for example in others]
    assert actions == [0, 258, 265, 265, 256, 271, 273]
    with pytest.raises(ValueError, match=r"motif 1 \(glass\), but the hand holds 0"):
        parse_action("super_kaos", offer, seen_at_the_start())
    examples = re.findall(r" '(.*?)'", describe_rules("spin_race"))
    assert [parse_action("spin_race", example) for example in examples] == [4, 9]
