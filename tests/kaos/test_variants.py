"""The rules that users can vary: their values, the hourglass, redealing, and the words."""

import pickle

import numpy as np
import pytest
from scipy.stats import chisquare, hypergeom

import kaos_env
from every_game import play, same, started
from kaos_env.kaos._cards import MOTIFS
from short_game import BONUS, PUSH, Game, reveal

DEFAULTS = {"bonus_steps": 2, "push_steps": 2, "penalty_steps": 2, "bonus_from": 4}
DEFAULTS |= {"sand_spread": 0, "redeal": "never"}


def test_the_defaults():
    assert DEFAULTS.items() <= kaos_env.make_batch("super_kaos").settings.items()


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("kaos", {"penalty_steps": 3}, "penalty_steps is a setting of Super Kaos"),
        ("spin_race", {"redeal": "never"}, "unknown setting 'redeal'"),
        ("super_kaos", {"push_steps": -1}, "push_steps is -1: .* greater than or equal to 0"),
        ("super_kaos", {"bonus_steps": 61}, "bonus_steps is 61: .* less than or equal to 60"),
        ("super_kaos", {"penalty_steps": 1.5}, "penalty_steps is 1.5"),
        ("super_kaos", {"bonus_from": 0}, "bonus_from is 0"),
        ("super_kaos", {"bonus_from": 6}, "bonus_from is 6"),
        ("super_kaos", {"bonus_from": 5, "num_players": 4}, "takes 5 to 8.* 5 picture cards"),
        ("super_kaos", {"bonus_from": 1, "num_players": 2}, "takes 3 to 8.* set needs 3 cards"),
        ("kaos", {"sand_spread": 15}, "0 to 14, because ticks_per_round is 15 .*; got 15"),
        ("kaos", {"sand_spread": -1}, "sand_spread must be from 0 to 14, .*; got -1"),
        ("kaos", {"sand_spread": True}, "sand_spread is True: give a number"),
        ("kaos", {"redeal": "Often"}, "redeal is 'Often': .*'never', 'when_stuck' or 'each_round'"),
        ("kaos", {"redeal": True}, "redeal is True"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(game, settings, message):
    with pytest.raises(ValueError, match=message):
        kaos_env.make_batch(game, **settings)


def test_redeal_may_be_typed_in_another_way():
    assert kaos_env.make_batch("kaos", redeal="When stuck").settings["redeal"] == "when_stuck"


# The bonus, the push and the penalty


def test_the_three_lengths_are_apart():
    settings = {"bonus_steps": 1, "push_steps": 3, "penalty_steps": 5}

    def table():
        return reveal("00002223", "11144456", progress=[10, 10], settings=settings)

    assert table().step(BONUS).event("steps")[:2] == [4 + 1, -5]
    assert table().step(PUSH + 1).event("steps")[:2] == [4, -3 - 5]


def test_a_penalty_of_0_still_voids_the_picture_cards():
    game = reveal("00011123", progress=[5], settings={"penalty_steps": 0})
    assert (game["progress"][0], game.event("penalty")[0]) == (5, True)


def test_the_longest_push_and_penalty_together_fit_the_events():
    board = [[motif] * 200 for motif in MOTIFS]
    settings = {"push_steps": 60, "penalty_steps": 60, "board": board}
    game = reveal("00002223", "11144456", progress=[0, 150], settings=settings)
    assert game.step(PUSH + 1).event("steps")[1] == -120


@pytest.mark.parametrize("bonus_from", range(1, 6))
def test_a_set_is_the_penalty_below_bonus_from_and_a_bonus_from_there(bonus_from):
    for cards in range(6):
        hand = ("0" * cards + "11123456")[:8]
        game = reveal(hand, settings={"bonus_from": bonus_from})
        assert (game["chooser"] == 0) == (cards >= bonus_from)
        assert game.event("penalty")[0] == (0 < cards < bonus_from)


# The hourglass


def round_lengths(batch):
    """Of the first round of each game in which no one trades."""
    lengths, idle = np.zeros(batch.num_games, int), np.zeros(batch.reward.shape, int)
    running = np.ones(batch.num_games, bool)
    while running.any():
        batch.step(idle, active=running)
        lengths += running
        running &= ~batch.events["moved"].any(axis=1)
    return lengths


@pytest.mark.parametrize(("ticks", "spread"), [(15, 1), (15, 5), (6, 5)])
def test_each_length_of_a_round_is_as_likely(ticks, spread):
    lengths = round_lengths(started("kaos", 3000, ticks_per_round=ticks, sand_spread=spread))
    found, counts = np.unique(lengths, return_counts=True)
    assert found.tolist() == list(range(ticks - spread, ticks + 1))
    assert chisquare(counts).pvalue > 0.001


def test_nothing_that_a_game_shows_tells_when_the_sand_will_run_out():
    position = started("kaos").snapshot(0)
    batch = started("kaos", 200, sand_spread=10)
    batch.reset(1, positions=[position] * 200)
    running = np.ones(200, bool)
    for _ in range(14):
        batch.step(np.zeros((200, 6), int), active=running)
        running &= ~batch.events["moved"].any(axis=1)
        for shown in batch.observation[running], batch.state()[running]:
            assert (shown == shown[0]).all()
        assert len({str(batch.snapshot(i)) for i in np.flatnonzero(running)}) == 1
    assert 0 < running.sum() < 50


# Redealing

STUCK = "11223344", "00556677"


@pytest.mark.parametrize(
    ("redeal", "hands", "is_redealt"),
    [
        ("never", STUCK, False),
        ("when_stuck", STUCK, True),
        ("when_stuck", ("01223344", "01556677"), False),
        ("each_round", ("01223344", "01556677"), True),
    ],
)
def test_when_the_cards_are_dealt_again(redeal, hands, is_redealt):
    game = Game(*hands, game="kaos", players=2, settings={"redeal": redeal}, ticks_left=2)
    dealt = game.step("2", "5").step()
    view = dealt.view()
    assert (view.swap_partner == 0) == (not any(view.revealed[0])) == is_redealt
    assert (dealt["revealed_pictures"] == [-1, -1]) == is_redealt
    assert (dealt["hands"] != dealt["revealed_hands"]) == is_redealt
    assert (dealt["lanes"], dealt["first_mover"], dealt["ticks_left"]) == ([0, 1], 1, 15)


def test_a_table_at_which_pawns_only_go_back_is_stuck():
    settings = {"bonus_from": 3, "redeal": "when_stuck"}
    game = reveal("01112223", "00334455", players=3, progress=[5, 5], settings=settings)
    assert game["progress"] == [3, 5, 0]
    assert game["revealed_pictures"] == [-1] * 3


def test_the_redeal_waits_for_the_last_bonus_choice():
    game = reveal("00002223", settings={"redeal": "each_round"})
    assert game["revealed_hands"] == game["hands"]
    assert not np.any(game.step(BONUS)["revealed_hands"])


def test_a_redeal_is_a_uniform_shuffle_of_the_deck():
    batch = started("kaos", 5000, num_players=3, ticks_per_round=1, redeal="each_round")
    before = batch.state_dict()["hands"]
    hands = play(batch, 1).state_dict()["hands"]
    expected = 5000 * hypergeom(24, 3, 8).pmf(range(4))
    for seat in range(3):
        assert chisquare(np.bincount(hands[:, seat, seat]), expected).pvalue > 0.001
    assert abs(np.corrcoef(before.ravel(), hands.ravel())[0, 1]) < 0.02


# Views and words


def test_a_view_has_the_rules_beside_its_keys():
    row = started("super_kaos").observation[0, 0]
    plain, varied = (
        kaos_env.decode("super_kaos", row),
        kaos_env.decode("super_kaos", row, bonus_from=2),
    )
    assert plain == varied
    assert plain.rules == DEFAULTS | {"ticks_per_round": 15}
    assert pickle.loads(pickle.dumps(varied)).rules.bonus_from == 2
    assert "bonus_from" not in kaos_env.decode("kaos", started("kaos").observation[0, 0]).rules
    with pytest.raises(ValueError, match="bonus_from is 9"):
        kaos_env.decode("super_kaos", row, bonus_from=9)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "worth 2 back, the penalty"),
        ({"penalty_steps": 7}, "worth 7 back, the penalty"),
        ({"penalty_steps": 0}, "worth no move, the penalty"),
        ({"bonus_from": 3, "bonus_steps": 4}, "worth 7 forward, or 3 and a push"),
        ({"sand_spread": 4}, "Trading, 2 to 6 ticks left"),
        ({"sand_spread": 9}, "Trading, 1 to 6 ticks left"),
        ({"redeal": "when_stuck"}, "dealt again after a reveal at which no pawn goes forward"),
    ],
)
def test_an_observation_in_words_follows_the_settings(settings, words):
    batch = Game(
        "00011123", ticks_left=6, settings=settings | {"render_mode": "ansi", "render_seat": 0}
    ).batch
    row = batch.observation[0, 0]
    assert words in kaos_env.describe_observation("super_kaos", row, **settings)
    assert words in kaos_env.describe_observation(
        "super_kaos", kaos_env.decode("super_kaos", row, **settings)
    )
    assert words in batch.render()


def test_an_action_in_words_follows_the_settings():
    def words(action, observation=None, **settings):
        return kaos_env.describe_action("super_kaos", action, observation, **settings)

    assert words(BONUS, bonus_steps=1) == "take the 1 bonus step"
    assert words(PUSH + 2, push_steps=5) == "push rival 2 back 5"
    row = Game("00011123").batch.observation[0, 0]
    dump = kaos_env.offer_action(row, [1])
    assert "a dump" in words(dump, row)
    assert "a dump" not in words(dump, row, bonus_from=3)


def test_the_tables_text_tells_of_the_spread_and_of_a_redeal():
    settings = {"redeal": "each_round", "sand_spread": 3, "render_mode": "ansi"}
    game = reveal("01234567", settings=settings)
    assert "12 to 15 of 15 ticks left" in game.batch.render()
    assert "dealt again" in game.batch.render()
    assert "dealt again" not in game.step().batch.render()
    restarted = play(started("kaos", render_mode="ansi", max_cycles=15), 15)
    assert "dealt again" not in restarted.render()


# Hands that are left out

MINE = [3, 3, 1, 1, 0, 0, 0, 0]


def test_a_hand_that_is_none_is_dealt_evenly_from_what_is_left():
    batch, position = started("kaos", 1500, num_players=4), {"hands": [None, MINE, None, None]}
    batch.reset(1, positions=[position] * 1500)
    hands = batch.state_dict()["hands"]
    assert (hands[:, 1] == MINE).all()
    for seat in 0, 2, 3:
        expected = 1500 * hypergeom(24, 3, 8).pmf(range(4))
        assert chisquare(np.bincount(hands[:, seat, 2]), expected).pvalue > 0.001
    batch.reset(1, positions=[position] * 1500)
    assert same(batch.state_dict()["hands"], hands)
    assert position == {"hands": [None, MINE, None, None]}


def test_at_a_bonus_choice_it_is_the_hand_that_was_shown():
    batch = reveal("00002223").batch
    whole = batch.snapshot(0)
    batch.reset(positions=[whole | {"hands": [None] * 6}])
    assert batch.snapshot(0) == whole


@pytest.mark.parametrize(
    ("hands", "message"),
    [
        ([MINE, None], "hands must have an entry for each of the 4 seats; got 2"),
        ([MINE, MINE, None, None], "hands contains 6 cards of computer; with 4 players"),
        ([None, [1, 1, 1, 0, 0, 0, 0, 0], None, None], "hand of seat 1 must .* total of 8"),
        ([None, [9, -1, 0, 0, 0, 0, 0, 0], None, None], "hand of seat 1 must .* total of 8"),
        ([[3, 3, 2], None, None, None], r"the hand of seat 0 is .* shape \(8,\)"),
    ],
)
def test_hands_that_leave_no_deal_are_refused(hands, message):
    with pytest.raises(ValueError, match=message):
        started("kaos", num_players=4).reset(positions=[{"hands": hands}])
