"""A reply is played as it is meant, or refused. The replies are model-labelled."""

import functools
import json
import random

import pytest

from every_game import started
from kaos_env import decode, offer_action, parse_action
from kaos_env.kaos import MOTIF_NAMES, parse_cards

STRONG_CLOCKWISE = 6
PUSH_SECOND_RIVAL = 273


@functools.cache
def view():
    """Of a seat with 2 computers, 3 teddies, a baby bottle, roller skates and a bicycle."""
    batch = started("super_kaos", num_players=4)
    batch.reset(seed=0, positions=[{"hands": [[2, 0, 0, 3, 1, 1, 1, 0], None, None, None]}])
    return decode("super_kaos", batch.observation[0, 0])


def played(reply, game="super_kaos"):
    """The action, or None for a refusal."""
    try:
        return parse_action(game, reply, None if game == "spin_race" else view())
    except ValueError:
        return None


# Each stands for the action ACTION. DRAFT is another action, and CARDS is talk of the position.
PLAIN = [
    "ACTION",
    "Action: ACTION.",
    "ACTION!",
    "**Action:** ACTION",
    "**Action**: **ACTION**",
    "**Action: ACTION**",
    "* **Action:** ACTION",
    "- Action: `ACTION`",
    "3. Action: ACTION",
    "### Action:\nACTION",
    "## Action\n\nACTION",
    "> Action: ACTION",
    "Action:\n\n- ACTION",
    "Action: [ACTION]",
    "Action: 'ACTION'.",
    "Action: \u201cACTION\u201d",
    "Action: I will ACTION",
    "Action: ACTION \U0001f3b2",
    "Action: ACTION<|im_end|>",
    "Action: ACTION</s>",
    "Action: ACTION\r\n",
    "Action: ACTION\nAction: ACTION",
    "Final Answer: Action: ACTION",
    "Final answer: The final answer is $\\boxed{ACTION}$. I hope it is correct.",
    "\\[\n\\boxed{\\text{ACTION}}\n\\]",
    "My move: ACTION",
    "Here is my action: ACTION",
    "\u2705 Recommended action - ACTION",
    "Action: ACTION\n\nI chose to ACTION because CARDS",
    "Sure! I choose to ACTION.",
    "Okay, let's ACTION.",
    "```\nAction: ACTION\n```",
    "```text\nACTION\n```",
    "<answer>\nACTION\n</answer>",
    "<action>ACTION",
    '{"action": "ACTION"}',
    "{'action': 'ACTION'}",
    '{"final_answer":"ACTION","confidence":0.85}',
    '```json\n{\n  "reasoning": "CARDS",\n  "action": "ACTION"\n}\n```',
    '{"action": "ACTION", "reason": "Not DRAFT. Action: \\"DRAFT\\" is worse.\\nCARDS"}',
    '{"thought": "CARDS", "action": "ACTION", "explanation": "CARDS"}',
    "reason: CARDS\naction: ACTION",
    # reasoning first
    "CARDS\nAction: ACTION",
    "CARDS Action: ACTION",
    "CARDS\n\nI will ACTION.",
    "CARDS I could DRAFT, but I will ACTION.",
    "CARDS That is a risk, so I'll ACTION.",
    "Answer: CARDS I will ACTION.",
    "Options:\n1. DRAFT\n2. ACTION\n\nThe second is safer.\n\nAction: ACTION",
    "**Analysis**\n- CARDS\n- Wait, should I DRAFT? No.\n\n---\n\n**Final action:** ACTION",
    "You said to end with 'Action:' and one action.\nAction: ACTION",
    "CARDS\nTherefore, my action is: ACTION",
    "Next action: ACTION",
    "Your action: ACTION",
    "Suggested action: ACTION",
    "\U0001f449 **Action:** ACTION",
    "Based on my hand, my action is: ACTION",
    "Reasoning: I need computers; Action: ACTION",
    "Since I hold 3 teddies, I will ACTION.",
    "The best action is to ACTION.",
    "Let's start by looking at my hand: 2 computers, 3 teddies.\nI will ACTION.",
    "Options:\n1. DRAFT\n2. ACTION\n\nI will ACTION.",
    # corrections
    "Action: DRAFT\nWait, no.\nAction: ACTION",
    "Action: DRAFT\nBut that loses too much.\nAction: ACTION",
    "Action: DRAFT\nFinal answer: ACTION",
    "Action: ~~DRAFT~~ ACTION",
    # reasons last
    "Action: ACTION because CARDS",
    "Action: ACTION, since it beats 'DRAFT'",
    "Action: ACTION, as it is safest",
    "Action: ACTION to get 4 squares ahead",
    "Action: ACTION (best chance of 4 squares)",
    "Action: ACTION \u2014 the safest way",
    "Action: ACTION; this keeps me 2 ahead",
    "Action: ACTION, hoping for 3 squares",
    "Action: ACTION. This gives me 2 squares, and it is safe.",
    "Action: ACTION\nReason: CARDS",
    "Action: ACTION\n\n**Reasoning:**\n- CARDS\n- Rival 2 leads by 3.",
    "Action: ACTION\n\nRival 2 is 3 squares ahead of me. Good luck, everyone!",
    "Action: ACTION\n\nRival 1 called 2 cards, so a swap is likely.",
    "Action: ACTION\n\nExplanation: I hold 3 teddies. However, my picture motif is computer, so "
    "the teddies are useless.",
    "Action: ACTION\n\n(Note: I keep my computers.)",
    "Action: ACTION\n\nA medium spin gives 3 or 4 most often.",
    "Action: ACTION\n\nSpin chances matter. Take care!",
    "<action>ACTION</action><plan>get computers</plan>",
    "I will ACTION. This is the safest. Good luck!",
    "Action: ACTION\nConfidence: 80%",
    "Action: ACTION\n\nWould you like me to explain?",
    "<answer>ACTION</answer>\n<reasoning>CARDS DRAFT is worse.</reasoning>",
]
THINKING = [
    ("<think>", "</think>"),
    ("<think>\n<think>\n", "\n</think>\n\n"),
    ("<THINKING>", "</THINKING>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<scratchpad>", "</scratchpad>"),
    ("<thinking><reflection>Hm.</reflection>", "</thinking>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("\u25c1think\u25b7", "\u25c1/think\u25b7"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysisWe", "assistantfinal"),
    ("<|channel>thought\n", "<channel|>"),
    ("```thinking\n", "\n```\n"),
    ("Thinking...\n", "\n...done thinking.\n\n"),
]
# After these the first action no longer holds.
TAKEN_BACK = [
    "\nNo, DRAFT.",
    ". Actually, I'll DRAFT instead.",
    "\n\nI will DRAFT.",
    "\n\nHmm, that is too risky",
    "\n\nOn second thought, DRAFT",
    "\nWait, that is illegal.",
    "\nScratch that.",
    "\nCorrection: DRAFT",
    " (no, DRAFT)",
    " (or DRAFT)",
    " - or rather DRAFT",
    " or DRAFT",
    ", then DRAFT",
    ". Or should I DRAFT?",
    ". It is better to DRAFT.",
    ". I am going to DRAFT.",
    ". I want to DRAFT.",
    ". This is a mistake.",
    ". That is weak, so I DRAFT.",
    " because it is safe. But I should DRAFT.",
    "\nAction: DRAFT",
    "\nor\nAction: DRAFT",
    "\nIf that fails:\nAction: DRAFT",
    "\n<think>No, I should DRAFT.</think>",
    "\n<think>Is that right",
    "\n<plan>No, DRAFT</plan>",
    "\nThat loses too much.\nAction: DRAFT",
    "\n\nThis should find a partner. If it fails, next tick I would use:\nAction: DRAFT",
    "\n\nBut if it fails, I will instead use:\nAction: DRAFT",
    "\nObservation: sorry, no partner.\nThought: try again\nAction: DRAFT",
    "\nNext action: DRAFT",
    "\nAction: keep my hand",
    "\nSince that fails, I will DRAFT.",
    "\nReason: safe. But I should DRAFT.",
    "\n\nLet me double check. That found no partner, so",
]
# These only weigh the action.
WEIGHED = [
    "I would ACTION because they are useless, but that would break my set, so I won't.",
    "I'd ACTION to get a computer, but nobody called that size. I'll sit this tick out.",
    "I would ACTION (if I were behind).",
    "ACTION.\nThat would be a poor choice.",
    "Option A:\nACTION.\nThis is weak.\n\nOption B:\nDo nothing.\n\nI choose B.",
    "Options:\n- ACTION\n- Do not trade\n\nI choose the second.",
    "Options:\n- ACTION\n- A risky throw\nI go for the risky throw.",
    "Things to avoid:\n- ACTION\n\nI will keep my hand.",
    "I will keep my hand.\nThings to avoid:\n- DRAFT\n- ACTION",
    "Last tick, my action: ACTION.",
    "Since I am behind, if rival 1 calls 2, I will ACTION.",
]
TALK = {
    "super_kaos": [
        "I hold 3 teddies, 2 computers and 1 bicycle.",
        "The teddies are a bonus set, and I have only two picture cards.",
    ],
    "spin_race": [
        "A wild spin may give 5 or 6, and a gentle spin gives 2.",
        "I am 3 squares behind.",
    ],
}


def filled(form, action, draft, talk):
    return form.replace("ACTION", action).replace("DRAFT", draft).replace("CARDS", talk)


def cases():
    """Games, with an action in words, its number and a draft."""
    offer = offer_action(view(), [3, 3, 6])
    yield "super_kaos", "offer 2 teddy and 1 bicycle", offer, "offer 1 computer"
    yield "super_kaos", "offer nothing", 0, "offer 2 teddy"
    yield "super_kaos", "accept only rival 2", 258, "accept only rival 3"
    yield "spin_race", "spin strong, clockwise", STRONG_CLOCKWISE, "spin wild, clockwise"
    yield "spin_race", "pass the top on", 9, "spin gentle, counter-clockwise"


@pytest.mark.parametrize("form", PLAIN)
def test_a_plain_reply_is_read(form):
    for game, words, action, draft in cases():
        for talk in TALK[game]:
            seen = None if game == "spin_race" else view()
            assert parse_action(game, filled(form, words, draft, talk), seen) == action


@pytest.mark.parametrize(("opening", "closing"), THINKING)
def test_finished_thinking_is_dropped_and_unfinished_thinking_refused(opening, closing):
    for game, words, action, draft in cases():
        thinking = f"\nAction: {draft}\n"
        for final in words, f"Action: {words}":
            assert played(opening + thinking + closing + final, game) == action
            if "```" not in opening:  # the opening mark was in the prompt
                assert played(thinking + closing + final, game) == action
        assert played(opening + thinking, game) is None
        assert played(opening + thinking + closing, game) is None


@pytest.mark.parametrize("ending", TAKEN_BACK)
def test_an_action_that_is_taken_back_is_refused(ending):
    for game, words, _, draft in cases():
        assert played(filled("Action: ACTION" + ending, words, draft, ""), game) is None


@pytest.mark.parametrize("form", WEIGHED)
def test_an_action_that_is_only_weighed_is_refused(form):
    for game, words, _, draft in cases():
        assert played(filled(form, words, draft, ""), game) is None


@pytest.mark.parametrize("reason", ["Rival 2 leads by 3 squares.", "Pushing rival 2 stops them."])
def test_a_reason_may_name_the_rival(reason):
    assert parse_action("super_kaos", f"Action: push rival 2\n\n{reason}") == PUSH_SECOND_RIVAL


@pytest.mark.parametrize(
    "reply",
    [
        '{"action":"offer","cards":["teddy","teddy"]}',
        '{"action": "offer", "cards": {"teddy": 2}}',
        "Action: offer teddy (2 cards)",
        "Action: offer teddy (\u00d72)",
        "Action: offer teddy - 2",
        "Offer: 2 teddy\nKeep: 2 computer, 1 teddy",
        "Action: offer 2 teddy\n\nSince the teddies are useless, I offer them.",
    ],
)
def test_two_teddies_are_read(reply):
    assert parse_action("kaos", reply, view()) == offer_action(view(), [3, 3])


@pytest.mark.parametrize(
    "reply",
    [
        "offer:\n- 2 teddy because they are useless\n- 1 bicycle because it is spare",
        "offer teddy x2, bicycle",
        "offer teddy x2 bicycle",
        "offer bicycle teddy x2",
        "offer teddy: 2, bicycle: 1",
        "offer teddy (2) and bicycle (1)",
        "offer teddy 2 bicycle 1",
        "offer 2x teddy + 1x bike",
        "offer 2 teddy plus 1 bicycle",
        "offer 2 teddy; 1 bicycle",
        "offer 2 teddy,\none bicycle",
        "offer 2 teddy\n+ 1 bicycle",
        "offer 2 teddy\nand a bicycle",
        "offer 2 teddy and\n\nthe bicycle",
        "offer 2 teddy\n1 bicycle",
        "offer\n\n1. two teddies (a set)\n2. the bicycle (spare)\n\nThis keeps my 2 computers.",
        "offer:\n* teddy\n* teddy\n* bicycle",
        "offer 3 cards: 2 teddy, 1 bicycle",
        "offer 2 teddy and 1 bicycle, keeping 2 computers and 1 teddy",
        "offer 2 teddy and 1 bicycle\n\nOffering 2 teddies breaks up the set. I need computers.",
    ],
)
def test_an_offer_is_read_whole(reply):
    assert parse_action("kaos", f"Action: {reply}", view()) == offer_action(view(), [3, 3, 6])


@pytest.mark.parametrize(
    "rest",
    [
        ",",
        " and",
        " +",
        " (and 1 bicycle)",
        " (plus the bicycle)",
        " (with the bicycle)",
        " (1 bicycle)",
        " (teddy)",
        " (and a bycicle)",
        " - 1 bicycle",
        " -> 1 bicycle",
        " - useless, 1 bicycle - spare",
        " since I have three, with 1 bicycle.",
        ". The bicycle is useless, so it goes in the offer.",
        ". Since it is spare, I give the bicycle.",
        "\nSecond offered card: bicycle",
        ", bycicle",
        ", with the bicycle",
        " as well as 1 bicycle",
        ", including the bicycle",
        " 1 bicycle 1",
        " bicycle x1 computer 1",
        ". Also the bicycle.",
        ". And 1 bicycle.",
        ". The bicycle is offered too.",
        ". The bicycle goes with them.",
        ". Make it 3.",
        ". One more.",
        ". I need to include the bicycle.",
        "\nI'll throw in the bicycle.",
        "\n\n1 bicycle",
        "\nand a bycicle",
        "\nCards: 1 bicycle",
        "\nNote: add 1 bicycle",
        "\nReason: spare\n+ 1 bicycle",
        " because they are a set, and 1 bicycle",
        " because I have 3 and 1 bicycle",
        " to break up my teddies, and 1 bicycle",
        " to protect my computers and 1 bicycle because it is spare",
        " to protect my computers\n- 1 bicycle",
    ],
)
def test_a_card_or_count_that_is_left_over_is_refused(rest):
    assert played(f"Action: offer 2 teddy{rest}") is None


@pytest.mark.parametrize(
    "reply",
    [
        "Action: offer teddy 2 computer",
        "Action: offer teddy (a pair)",
        "Action: offer teddy (qty 2)",
        "Action: offer teddy (count=2)",
        "Action: offer bicycle and teddy (2 cards)",
        "Offer 2 tedy. Offer 1 bicycle.",
        "Action: offer teddy (2 of them)",
        "Action: offer teddy - all of them",
        "Action: offer teddies 1 bicycle",
        "Action: offer 3 teddy (except one)",
        "Action: offer:\n- teddy\n- bycicle",
        "Action: accept only rival 1\nand rival 2",
        '{"action": "offer teddy", "count": 2}',
        '{"action": "offer 2 teddy", "extra": ["bicycle"]}',
        '{"reason": "A set.", "action": "offer 2 teddy',
        "<action>offer teddy</action><count>2</count>",
        "I will not\noffer 2 teddy",
        "Do not:\n- offer 2 teddy",
        "If rival 1 calls 2, I will offer 2 teddy",
        "Wait, the teddies are a set.",
        "Error 429: rate limit exceeded. Wait 20 seconds.",
    ],
)
def test_a_doubtful_reply_is_refused(reply):
    assert played(reply) is None


@pytest.mark.parametrize("text", ["teddies", "teddy 2 computer", "2 teddy (teddy)"])
def test_offer_action_refuses_doubtful_cards(text):
    with pytest.raises(ValueError, match=r"how many|between two motifs|unknown motif"):
        offer_action(view(), text)


def test_a_count_after_its_motif_belongs_to_it():
    assert parse_cards("computer x3 glass x3 teddy bicycle") == [3, 3, 0, 1, 0, 0, 1, 0]
    with pytest.raises(ValueError, match="a count between two motifs"):
        parse_cards("computer 3 glass 3 teddy bicycle")


COUNT_FIRST = "{n} {name}", "{n}x {name}", "{n} x {name}", "{word} {name}", "{n} {name} cards"
COUNT_LAST = "{name} x{n}", "{name} {n}", "{name} ({n})", "{name}: {n}", "{name} \u00d7 {n}"
WORDS = "no", "one", "two", "three"


def typed_cards(rng, cards, separators):
    """A writer keeps to one way to write a count, and may leave out a count of one."""
    form = rng.choice(COUNT_FIRST + COUNT_LAST)
    items = [
        name if n == 1 and rng.random() < 0.5 else form.format(n=n, name=name, word=WORDS[n])
        for name, n in zip(MOTIF_NAMES, cards, strict=True)
        if n
    ]
    rng.shuffle(items)
    return rng.choice(separators).join(items)


def test_typed_cards_are_read_as_meant_and_with_commas_never_refused():
    rng = random.Random(0)
    for _ in range(1000):
        cards = [rng.choice([0, 0, 1, 1, 2, 3]) for _ in MOTIF_NAMES]
        assert parse_cards(typed_cards(rng, cards, [", ", " and ", "\n", " + ", ";"])) == cards
        try:
            read = parse_cards(text := typed_cards(rng, cards, [" "]))
        except ValueError:
            continue
        assert read == cards, text


def test_any_reply_is_played_as_meant_or_refused():
    rng, read = random.Random(0), 0
    separators = ", ", " and ", " ", "\n", ",\n", "\n+ ", "\n- ", "\n\n", ". ", " (spare), ", " - "
    separators += " to be safe and ", " because it is spare, ", ". Also ", " with ", "\nplus "
    separators += " to be safe, then ", ", which is spare, and ", " - spare\n- ", " as well as "
    for _ in range(2000):
        cards = [rng.randint(0, held) * rng.randint(0, 1) for held in view().hand]
        words = f"offer {typed_cards(rng, cards, separators) or 'nothing'}"
        words += rng.choice(["", "", " because it is spare", ", which is spare", " (spare)"])
        form, meant = rng.choice(PLAIN), offer_action(view(), dict(enumerate(cards)))
        if form.startswith(("{", "```json")):
            words = json.dumps(words)[1:-1]
        reply = filled(form, words, "offer 2 computer", rng.choice(TALK["super_kaos"]))
        if rng.random() < 0.5:
            opening, closing = rng.choice(THINKING)
            reply = f"{opening}\nAction: offer 1 baby bottle\n{closing}{reply}"
        action = played(reply)
        assert action in (meant, None), reply
        read += action is not None
    assert read > 1000
