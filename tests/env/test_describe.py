"""Actions and observations in the games' words."""

import numpy as np
import pytest

from every_game import every_game, every_table, legal, started
from kaos_env import decode, describe_action, describe_observation, make_batch, offer_action

HANDS = [
    [2, 0, 0, 3, 1, 1, 1, 0],
    [2, 4, 0, 1, 0, 0, 0, 1],
    [0, 0, 4, 0, 3, 0, 0, 1],
    [0, 0, 0, 0, 0, 3, 3, 2],
]


def on_the_brink(game="super_kaos"):
    """Seat 0 stands on a computer, with two of them and three teddies."""
    batch = make_batch(game, num_players=4)
    position = {"hands": HANDS, "lanes": [0, 1, 2, 3], "ticks_left": 3, "first_mover": 2}
    batch.reset(seed=0, positions=[position])
    return batch


@every_game
def test_no_two_actions_have_the_same_words(game):
    count = started(game).action_mask.shape[-1]
    assert len({describe_action(game, action) for action in range(count)}) == count


@pytest.mark.slow
@every_table
def test_a_whole_game_can_be_told(game, players):
    short = {"ticks_per_round": 1} if "kaos" in game else {}
    batch = started(game, autoreset=False, num_players=players, **short)
    rng = np.random.default_rng(0)
    while not batch.terminated[0]:
        seen, actions = batch.observation[0, -1], legal(batch.action_mask, rng)
        assert describe_observation(game, seen).count("\nRival ") == players - 1
        assert describe_action(game, actions[0, -1], seen)
        batch.step(actions)
    for seen in batch.observation[0]:
        assert describe_observation(game, seen).startswith("The game is won")


@pytest.mark.parametrize(
    ("action", "alone", "in_context"),
    [
        (0, "offer nothing, or wait", "offer nothing"),
        (
            0b1100001,
            "offer the cards in slots 0, 5 and 6",
            "offer 1 computer, 1 baby bottle and 1 roller skates",
        ),
        (0b100, "offer the card in slot 2", "offer 1 teddy (a dump: it breaks up the bonus set)"),
        (256, "accept everyone", "accept everyone"),
        (263, "accept only rival 7", "accept only rival 7"),
        (264, "switch accepting rival 1 on or off", "stop accepting rival 1"),
        (271, "take the 2 bonus steps", "take the 2 bonus steps"),
        (273, "push rival 2 back 2", "push rival 2 back 2"),
    ],
)
def test_kaos_actions(action, alone, in_context):
    assert describe_action("super_kaos", action) == alone
    assert describe_action("super_kaos", action, on_the_brink().observation[0, 0]) == in_context


def test_plain_kaos_has_no_dump_and_no_penalty():
    seen = on_the_brink("kaos").observation[0, 0]
    assert describe_action("kaos", offer_action(seen, [3]), seen) == "offer 1 teddy"
    assert "It is worth 2 forward." in describe_observation("kaos", seen)


def test_a_kaos_observation_in_each_of_its_forms():
    batch = on_the_brink()
    batch.step([[0b10000000, 0b10000000, 0b11, 0]])
    seen = batch.observation[0, 0]
    words = describe_observation("super_kaos", seen)
    assert words.splitlines() == [
        "Trading, 2 ticks left; rival 2 moves first.",
        "Pawn: progress 0, 15 to the ring, 30 to home.",
        "Picture motif: computer.",
        "Ahead: glass, sunglasses, hamburger, bicycle, teddy, roller skates, baby bottle, "
        "computer.",
        "Hand: 2 computer, 3 teddy, 1 baby bottle, 1 roller skates and 1 sunglasses. "
        "It is worth 2 back, the penalty.",
        "Last swap, with rival 1 just now: gave 1 bicycle; got 1 sunglasses.",
        "Rival 1: progress 0, on glass.",
        "Rival 2: progress 0, on hamburger; calls 2.",
        "Rival 3: progress 0, on teddy.",
    ]
    for form in {"observation": seen}, decode("super_kaos", seen):
        assert describe_observation("Super Kaos", form) == words


def test_the_race():
    batch = make_batch("spin_race", num_players=2)
    position = {"squares": [1, 6], "holder": 1, "passes": 1, "age_rank": [0, 1]}
    batch.reset(seed=0, positions=[position])
    assert describe_observation("spin_race", batch.observation[0, 0]).splitlines() == [
        "Rival 1 holds the top, after 1 pass, and must spin.",
        "Pawn: square 1, 60 to the finish; place 2 of 2; age rank 0.",
        "Own scores: 3 reaches green, 4 further; 6 gets nowhere; 5 ends on a rival.",
        "Rival 1: square 6; age rank 1; 1 gets nowhere; 4 gets nowhere.",
    ]
    words = [describe_action("spin_race", action) for action in (0, 1, np.array(8), np.int8(9))]
    assert words == [
        "wait",
        "spin gentle, counter-clockwise",
        "spin wild, clockwise",
        "pass the top on",
    ]


@pytest.mark.parametrize("action", [-1, 10, 1.0, True, "1", None, np.array([1, 2])])
def test_a_bad_action_is_named(action):
    with pytest.raises(ValueError, match=r"action is .*; give a whole number from 0 to 9"):
        describe_action("spin_race", action)


@every_game
def test_a_bad_observation_is_named(game):
    seen = started(game).observation[0, 0]
    other = "spin_race" if "kaos" in game else "kaos"
    foreign = decode(other, started(other).observation[0, 0])
    for bad, cause in (seen[1:], "has shape"), (seen - 5, "normalised"), (foreign, "another game"):
        with pytest.raises(ValueError, match=cause):
            describe_observation(game, bad)
