"""Each rule of Kaos and Super Kaos as a short game. Cards are digits: "003" is two of motif 0."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare, hypergeom

import kaos_env
from every_game import legal, same, started
from kaos_env.kaos._cards import MOTIFS
from plain.kaos import BOARD, counts
from short_game import (
    ACCEPT_ALL,
    BONUS,
    HOME,
    ONE_MOTIF_A_LANE,
    ONLY,
    PUSH,
    RING,
    TOGGLE_ACCEPT,
    Game,
    digits,
    reveal,
)


def is_uniform(draws, outcomes):
    tally = Counter(draws)
    return len(tally) == outcomes and chisquare(list(tally.values())).pvalue > 0.001


# The rulebook's examples, on the default board. Square 8 of lane l shows motif l.


def example(motif, hand):
    lanes = [MOTIFS.index(motif)]
    return reveal(hand, lanes=lanes, progress=[8, 8], settings={"board": None})


@pytest.mark.parametrize(
    ("motif", "hand", "cards"), [("bicycle", "66666111", 5), ("teddy", "33332225", 4)]
)
def test_the_examples_with_a_bonus(motif, hand, cards):
    assert example(motif, hand).step(BONUS).event("steps")[0] == cards + 2
    rivals_move = example(motif, hand).step(BONUS).event("steps")[1]
    assert example(motif, hand).step(PUSH + 1).event("steps")[:2] == [cards, rivals_move - 2]


def test_the_example_with_the_penalty():
    assert example("computer", "00044412")["progress"][0] == 8 - 2


def test_the_example_without_a_set():
    assert example("sunglasses", "77112345")["progress"][0] == 8 + 2


# The deal and the board


def test_the_player_counts():
    for game, players in ("kaos", 1), ("kaos", 9), ("super_kaos", 3), ("super_kaos", 9):
        with pytest.raises(ValueError, match=f"takes {2 if game == 'kaos' else 4} to 8"):
            kaos_env.make_batch(game, num_players=players)


def test_the_deal_is_a_uniform_shuffle_of_the_deck():
    hands = started("kaos", 5000, num_players=3).state_dict()["hands"]
    expected = 5000 * hypergeom(24, 3, 8).pmf(range(4))
    for seat, motif in itertools.product(range(3), range(8)):
        assert chisquare(np.bincount(hands[:, seat, motif]), expected).pvalue > 0.001 / 24
    pairs = hands[:, 2, 0] + hands[:, 2, 1]
    expected = 5000 * np.diff([0, *hypergeom(24, 6, 8).cdf(range(4)), 1])
    assert chisquare(np.bincount(pairs.clip(max=4)), expected).pvalue > 0.001


def test_different_lanes_and_the_first_mover_are_drawn_uniformly():
    arrays = started("kaos", 10_000, num_players=3).state_dict()
    assert is_uniform(map(tuple, arrays["lanes"].tolist()), 8 * 7 * 6)
    assert is_uniform(zip(arrays["first_mover"], arrays["lanes"][:, 2], strict=True), 3 * 8)


def test_the_picture_motif_is_under_the_pawn_on_the_way_out_and_back():
    for progress in range(HOME):
        game = Game(players=8, progress=[progress] * 8, settings={"board": None})
        square = min(progress, HOME - progress)
        assert [game.view(s).picture_motif for s in range(8)] == [lane[square] for lane in BOARD]
        assert (game.view().to_ring == 0) == (progress >= RING)


@pytest.mark.parametrize(
    ("board", "message"),
    [
        (ONE_MOTIF_A_LANE[:5], "a lane for each of the 6 players; got 5 lanes"),
        ([*ONE_MOTIF_A_LANE, ["teddy"] * 3], "lane 8 has 3 squares and lane 0 has 16"),
        ([["teddy"]] * 6, "lane 0 must have 2 to 1024 squares; got 1"),
        ([["teddy", "tedy"]] * 6, "square 1: unknown motif 'tedy'; did you mean 'teddy'"),
        ("teddy", "must be a list of lanes"),
    ],
)
def test_a_bad_board_is_refused_with_its_cause(board, message):
    with pytest.raises(ValueError, match=message):
        kaos_env.make_batch("kaos", board=board)


@pytest.mark.parametrize(
    ("position", "message"),
    [
        ({"hands": [[2] * 8, *[[1] * 8] * 3]}, "in hands, seat 0 has 16 cards"),
        ({"hands": [[2, 0, *[1] * 6]] * 4}, "contains 8 cards of computer"),
        ({"lanes": [0, 1, 2, 1]}, "lane 1 to two seats"),
        ({"progress": [0, HOME, 0, 0]}, "30 is home"),
        ({"ticks_left": 0}, "must have every key that snapshot"),
        ({"ticks_left": 16}, "from 0 to 15"),
    ],
)
def test_an_impossible_position_is_refused_with_its_cause(position, message):
    with pytest.raises(ValueError, match=message):
        started("super_kaos", num_players=4).reset(positions=[position])


# Trading

A, B, C = "00123456", "11234567", "22013457"


def test_a_round_is_15_ticks_and_hands_carry_over():
    game = Game(A, B)
    for left in range(15, 0, -1):
        assert (game.view().ticks_left, game.view().progress) == (left, 0)
        assert game.batch.observation[0, 0, kaos_env.layout("kaos")["sand"]] == np.float32(
            left / 15
        )
        game.step()
    assert (game.view().ticks_left, game.view().progress, game.hand()) == (15, 2, A)


def test_equal_counts_of_any_cards_swap():
    game = Game(A, B).step("056", "117")
    assert (game.hand(0), game.hand(1)) == ("01112347", "02345566")
    assert game.event("partner")[:3] == [1, 0, -1]
    view = game.view(1)
    assert (view.swap_partner, view.swap_gave, view.swap_got) == (
        5,
        counts([1, 1, 7]),
        counts([0, 5, 6]),
    )
    assert game.view(2).calls == [0] * 5


def test_a_whole_hand_can_be_swapped_and_swapped_back():
    game = Game(A, B).step(255, 255)
    assert (game.hand(), game.step(255, 255).hand()) == (B, A)


def test_an_offer_without_a_match_is_a_call_that_everyone_hears():
    game = Game(A, B).step("56", "7")
    assert (game.hand(0), game.hand(1)) == (A, B)
    assert (game.view(1).calls, game.view(5).calls) == ([0, 0, 0, 0, 2], [2, 1, 0, 0, 0])
    assert game.view().own_call == [0, 0, 0, 0, 0, 0, 1, 1]


def test_a_call_binds_no_one_and_the_next_action_replaces_it():
    game = Game(A, B).step("56").step(0, "67")
    assert (game.hand(), game.view(5).calls[:2]) == (A, [0, 2])


def test_a_partner_action_repeats_the_call_under_the_new_choice():
    assert Game(A, B).step("56").step(ONLY + 1, "67").hand() == "00123467"
    assert Game(A, B).step("56").step(ONLY + 2, "67").view(5).calls[:2] == [2, 2]
    assert Game(A, B).step(ACCEPT_ALL, "7").view(5).calls[:2] == [0, 1]
    assert Game(A, B).step("6", "7").step(ACCEPT_ALL, "6").event("partner")[0] == -1


def test_both_must_accept():
    for refusal in (TOGGLE_ACCEPT + 1, 0), (0, TOGGLE_ACCEPT + 5):
        game = Game(A, B).step(*refusal)
        assert game.step("6", "7").hand() == A
        assert game.step(*(action or ACCEPT_ALL for action in refusal)).hand() == "00123457"


def test_the_partner_actions():
    game = Game(A)
    assert game.step(ONLY + 2).view().accepts == [0, 1, 0, 0, 0]
    assert game.step(TOGGLE_ACCEPT + 5).view().accepts == [0, 1, 0, 0, 1]
    assert game.step(TOGGLE_ACCEPT + 2).view().accepts == [0, 0, 0, 0, 1]
    assert game.step("6").view().accepts == [0, 0, 0, 0, 1]
    assert game.step(ACCEPT_ALL).view().accepts == [1] * 5


def test_each_round_starts_with_no_calls_and_everyone_accepted():
    view = Game(A, B, ticks_left=1).step(ONLY + 2, "7").view()
    assert (view.calls, view.accepts) == ([0] * 5, [1] * 5)


def test_the_players_are_shuffled_uniformly_and_each_takes_the_first_later_match():
    batch = started("kaos", 4000, num_players=5)
    batch.step(np.ones((4000, 5), int))
    queue, partner = batch.events["queue"], batch.events["partner"]
    assert is_uniform(map(tuple, queue.tolist()), 120)
    in_order = np.take_along_axis(partner, queue.astype(int), axis=1)
    assert same(in_order[:, :4], queue[:, [1, 0, 3, 2]])
    assert (in_order[:, 4] == -1).all()


def test_a_swap_in_the_last_tick_counts():
    assert Game(A, B, ticks_left=1).step("1", "7")["progress"][:2] == [2, 3]


# Slots and the mask


def test_slots_hold_picture_cards_then_most_cards_then_the_lower_motif():
    assert Game("01133775", lanes=[5]).view().slot_motifs == digits("51133770")
    view = Game("01133777", lanes=[5]).view()
    assert (view.slot_motifs, view.motif_order) == (digits("77711330"), digits("57130246"))


def test_the_mask_shows_one_of_each_offers_twins_and_the_others_are_played_as_it():
    hand = "00011234"
    shown = [action for action in Game(hand).legal() if action < 256]
    assert len(shown) == 4 * 3 * 2 * 2 * 2
    for action in range(0, 256, 5):
        cards = [int(card) for slot, card in enumerate(hand) if action >> slot & 1]
        game = Game(hand)
        lowest = kaos_env.offer_action(game.batch.observation[0, 0], cards[::-1])
        twins = [a for a in range(256) if [int(hand[s]) for s in range(8) if a >> s & 1] == cards]
        assert game.step(action).event("action")[0] == lowest == min(twins)
        assert lowest in shown


@pytest.mark.parametrize(
    ("cards", "message"),
    [([0, 0, 0], "3 of motif 0 .* holds 2"), ([8], "from 0 to 7"), (3, "must be a list")],
)
def test_offer_action_refuses_cards_that_are_not_held(cards, message):
    with pytest.raises(ValueError, match=message):
        kaos_env.offer_action(Game(A).batch.observation[0, 0], cards)


@pytest.mark.parametrize("players", [4, 5, 8])
def test_only_other_phases_and_missing_rivals_are_illegal(players):
    game = Game("00001112", players=players, ticks_left=1, settings={"illegal_actions": "replace"})
    rivals = range(1, players)
    trading = [*range(257), *(ONLY + k for k in rivals), *(TOGGLE_ACCEPT + k for k in rivals)]
    assert [action for action in game.legal() if action >= 256] == trading[256:]
    before, during = game.batch.snapshot(0), game.step().batch.snapshot(0)
    choosing = [BONUS, *(PUSH + k for k in rivals)]
    assert (game.legal(0), game.legal(1)) == (choosing, [0])
    batch = kaos_env.make_batch("super_kaos", 279, **game.batch.settings)
    for position, seat, allowed in (before, 0, trading), (during, 0, choosing), (during, 1, [0]):
        batch.reset(positions=[position] * 279)
        batch.step(np.arange(279)[:, None].repeat(players, axis=1))
        illegal = batch.events["illegal"][:, seat]
        assert np.flatnonzero(~illegal).tolist() == allowed
        assert (batch.events["action"][illegal, seat] == allowed[0]).all()


# The reveal


@pytest.mark.parametrize(
    ("hand", "kaos", "super_kaos"),
    [
        ("11223344", 0, 0),
        ("11123456", 0, 0),
        ("01223344", 1, 1),
        ("01112345", 1, -2),
        ("00111222", 2, -2),
        ("00012345", 3, 3),
        ("00011112", 3, -2),
        ("00001122", 4, 4),
        ("00000123", 5, 5),
        ("00000012", 6, 5),
        ("00000000", 8, 5),
    ],
)
def test_what_a_hand_moves(hand, kaos, super_kaos):
    for name, steps in ("kaos", kaos), ("super_kaos", super_kaos):
        game = reveal(hand, game=name, players=8, progress=[5])
        assert (game["progress"][0], game["ticks_left"]) == (5 + steps, 15)
        assert game.event("penalty")[0] == (steps < 0)


def test_kaos_has_no_bonus():
    game = reveal("00000111", game="kaos")
    assert (game["progress"][0], game["ticks_left"], game.view().bonus_rules) == (5, 15, 0)


def test_four_alike_are_one_set():
    assert reveal("00001111").step(BONUS)["progress"][0] == 6


def test_all_hands_are_shown_and_remembered():
    game = reveal(A, B, C).step("6", "7")
    assert game.view(1).revealed[0] == counts(digits(C))
    assert game.view(1).revealed[-1] == counts(digits(A))


def test_the_first_mover_moves_one_seat_clockwise_each_round():
    game = Game(first_mover=4, settings={"ticks_per_round": 1})
    assert [game.step()["first_mover"] for _ in range(3)] == [5, 0, 1]


@pytest.mark.parametrize(
    ("before", "after"), [(0, 0), (1, 0), (RING - 1, RING - 3), (RING, RING), (16, RING), (18, 16)]
)
def test_a_pawn_moved_back_stops_at_the_start_or_with_its_ring_at_the_far_end(before, after):
    assert reveal("01112345", progress=[before])["progress"][0] == after
    pushed = reveal("00001112", "23344556", progress=[0, before]).step(PUSH + 1)
    assert pushed["progress"][:2] == [4, after]


def test_neither_the_turn_nor_the_finish_needs_an_exact_count():
    assert reveal("00000123", progress=[RING - 1])["progress"][0] == RING + 4
    game = reveal("00000123", progress=[HOME - 1])
    assert (game["progress"][0], game["winner"]) == (HOME, 0)


@pytest.mark.parametrize(("first_mover", "winner"), [(0, 0), (1, 1), (2, 0)])
def test_the_first_one_home_wins_before_later_movers_move(first_mover, winner):
    game = reveal(A, B, progress=[HOME - 1] * 2, first_mover=first_mover)
    assert (game["winner"], game["progress"][1 - winner]) == (winner, HOME - 1)
    assert game.batch.reward[0].tolist() == [1 if seat == winner else -0.2 for seat in range(6)]


def test_each_choice_is_a_step_that_makes_the_moves_up_to_the_next():
    game = reveal(A, "11113334", "00567677", "22225554", lanes=[0, 1, 7, 2], players=8)
    assert (game["progress"][:4], game.view(1).choosing) == ([2, 0, 0, 0], 1)
    assert game.view(1).rival_progress[-1] == 2
    assert game.batch.deciding[0].tolist() == [seat == 1 for seat in range(8)]
    assert (game.step(0, PUSH + 7)["progress"][:4], game["ticks_left"]) == ([0, 4, 3, 0], 0)
    assert (game.step(0, 0, 0, BONUS)["progress"][:4], game["ticks_left"]) == ([0, 4, 3, 6], 15)


def test_a_mover_chooses_even_when_the_cards_alone_would_win():
    game = reveal("00001112", progress=[HOME - 1, 5])
    assert (game["winner"], game.view().choosing) == (None, 1)
    assert (game.step(PUSH + 1)["winner"], game["progress"][1]) == (0, 3)


def test_a_pushed_pawn_keeps_its_slots_and_scores_the_picture_motif_it_had():
    game = reveal("00002223", "11114445", progress=[0, 8], settings={"board": None}).step(PUSH + 1)
    view = game.view(1)
    assert (view.progress, view.picture_motif, view.slot_motifs) == (6, 1, digits("11114445"))
    assert BOARD[1][6] != 1
    assert game.step(0, BONUS)["progress"][1] == 6 + 6


# Shaping


@pytest.mark.parametrize(
    ("game", "hand", "cards"),
    [
        ("kaos", "00000012", 6),
        ("kaos", "00011123", 3),
        ("super_kaos", "00000012", 5 + 1),
        ("super_kaos", "00011123", 3 + 3),
        ("super_kaos", "00001111", 4 + 3),
    ],
)
def test_the_card_reward_counts_the_cards_collected(game, hand, cards):
    played = Game(hand, game=game, settings={"card_reward": 0.5, "shaping_gamma": 0.9}).step()
    assert played.batch.reward[0, 0] == pytest.approx(0.5 * (0.9 * cards - cards))


def test_the_card_reward_is_the_discounted_change_in_those_cards():
    settings = {"card_reward": 0.5, "shaping_gamma": 0.9}
    reward = Game(A, B, game="kaos", settings=settings).step("1", "7").batch.reward[0, :2]
    assert reward == pytest.approx([0.5 * (0.9 * 2 - 2), 0.5 * (0.9 * 3 - 2)])


def test_the_card_reward_changes_a_discounted_return_by_a_constant_of_the_start():
    plain, shaped = started("super_kaos"), started("super_kaos", card_reward=0.5)
    views = [kaos_env.decode("super_kaos", seen) for seen in plain.observation[0]]
    rng, added, discount = np.random.default_rng(0), 0, 1
    while not plain.terminated[0]:
        actions = legal(plain.action_mask, rng)
        plain.step(actions)
        shaped.step(actions)
        added += discount * (shaped.reward[0] - plain.reward[0])
        discount *= 0.99
    hands = [[view.hand[motif] for motif in view.motif_order] for view in views]
    assert added == pytest.approx([-0.5 * (hand[0] + min(hand[1], 3)) for hand in hands])


@pytest.mark.parametrize("squares", [64, 65, 1024])
def test_the_rivals_progress_is_seen_whole_on_lanes_of_any_length(squares):
    """Up to 64 squares it is packed in bytes."""
    last = 2 * squares - 3
    progress = [0, last, squares, last - 1]
    batch = kaos_env.make_batch("kaos", num_players=4, board=[["glass"] * squares] * 4)
    batch.reset(0, positions=[{"progress": progress}])
    for seat, row in enumerate(batch.observation[0]):
        view = kaos_env.decode("kaos", row)
        assert [view.progress, *view.rival_progress] == progress[seat:] + progress[:seat]
        assert not row[kaos_env.layout("kaos")["rival_progress"]][3:].any()
