"""Each sentence of the race's rules, as a short game. The dish has tests of its own."""

import itertools
from collections import Counter

import numpy as np
import pytest

import kaos_env
from kaos_env import spin_race_v0

SPIN, PASS = 1, 9
GREEN, BLACK, RED = 16, 19, 22


def start(players=3, seed=0, dish=None, settings=None, **position):
    env = spin_race_v0.parallel_env(num_players=players, dish=dish, **settings or {})
    env.reset(seed=seed, options={"position": {"holder": 0, **position}})
    return env


def hold(env, action):
    """The holder acts, and the others wait."""
    holder = f"player_{env.snapshot()['holder']}"
    return env.step({agent: action * (agent == holder) for agent in env.agents})


def legal(observations):
    return [np.flatnonzero(seen["action_mask"]).tolist() for seen in observations.values()]


def round_of(squares, scores, age_rank=None, **settings):
    """Spin from one position in many games, and return one in which the balls scored so."""
    players, games = len(squares), 12 * len(set(scores)) ** len(squares)
    dish = {"scores": dict.fromkeys(scores, 1)}
    batch = kaos_env.make_batch(
        "spin_race", games, autoreset=False, num_players=players, dish=dish, **settings
    )
    position = {"squares": squares, "holder": 0, "age_rank": age_rank or list(range(players))}
    batch.reset(seed=0, positions=[position] * games)
    batch.step(batch.action_mask.argmax(axis=2))
    game = np.flatnonzero((batch.events["score"] == scores).all(axis=1))[0]
    events = {name: values[game].tolist() for name, values in batch.events.items()}
    return {**batch.snapshot(game), **events, "reward": batch.reward[game].tolist()}


def after(squares, scores, *others, **settings):
    return round_of(squares, scores, *others, **settings)["squares"]


# The table


@pytest.mark.parametrize("players", range(2, 7))
def test_two_to_six_pawns_begin_on_the_start(players):
    assert start(players).snapshot()["squares"] == [0] * players


@pytest.mark.parametrize("players", [1, 7])
def test_other_counts_are_refused(players):
    with pytest.raises(ValueError, match="takes 2 to 6"):
        spin_race_v0.parallel_env(num_players=players)


def test_the_defaults():
    settings = kaos_env.make_batch("spin_race").settings
    assert (settings["num_players"], settings["max_cycles"]) == (4, 3000)
    assert settings["physics"] == "table"
    squares = {c: [s for s, m in enumerate(settings["track"], 1) if m == c] for c in "GBR."}
    assert squares["G"] == [4, 16, 28, 40, 52]
    assert squares["B"] == [7, 19, 31, 43, 55]
    assert squares["R"] == [10, 22, 34, 46, 58]
    assert len(squares["."]) == 45


def test_the_first_holder_and_the_ages_are_drawn_uniformly_and_apart():
    batch = kaos_env.make_batch("spin_race", 3600, num_players=3)
    batch.reset(seed=0)
    arrays = batch.state_dict()
    drawn = Counter(zip(arrays["holder"], map(tuple, arrays["age_rank"]), strict=True))
    assert set(drawn) == set(itertools.product(range(3), itertools.permutations(range(3))))
    assert 150 < min(drawn.values()) <= max(drawn.values()) < 250


def test_the_ages_are_drawn_anew_for_a_game_that_restarts_by_itself():
    batch = kaos_env.make_batch("spin_race", num_players=6, max_cycles=1)
    batch.reset(seed=0)
    ages = set()
    for _ in range(5):
        batch.step(batch.action_mask.argmax(axis=2))
        ages.add(tuple(batch.snapshot(0)["age_rank"]))
    assert len(ages) == 5


# The top


def test_the_holder_spins_or_passes_and_the_others_wait():
    env = spin_race_v0.parallel_env(num_players=3)
    observations, _ = env.reset(options={"position": {"holder": 1}})
    assert legal(observations) == [[0], list(range(1, 10)), [0]]


@pytest.mark.parametrize("action", range(1, 9))
def test_each_of_the_eight_spins_plays_a_whole_round_for_every_ball(action):
    env = start(dish={"scores": [{spin: 1} for spin in range(1, 9)]}, squares=[0, 11, 23])
    hold(env, action)
    assert env.snapshot()["last_scores"] == [action] * 3


def test_a_pass_hands_the_top_on_and_changes_nothing_else():
    env = start(squares=[1, 2, 3], last_scores=[1, 2, 3], holder=2)
    before = env.snapshot()
    _, rewards, *_ = hold(env, PASS)
    assert env.snapshot() == {**before, "holder": 0, "passes": 1}
    assert not any(rewards.values())


@pytest.mark.parametrize("players", range(2, 7))
def test_after_all_the_others_have_passed_the_holder_must_spin(players):
    env = start(players, settings={"illegal_actions": "raise"})
    for passes in range(1, players):
        observations, *_ = hold(env, PASS)
        assert (PASS in legal(observations)[passes]) == (passes < players - 1)
    with pytest.raises(ValueError, match=f"player_{players - 1} played action 9"):
        hold(env, PASS)


@pytest.mark.parametrize(("passes", "action"), [(2, PASS), (0, 0)])
def test_a_holder_who_may_not_pass_or_waits_plays_the_first_spin(passes, action):
    env = start(dish={"scores": [{1: 1}] + [{2: 1}] * 7}, passes=passes)
    hold(env, action)
    assert env.snapshot()["last_scores"] == [1, 1, 1]


@pytest.mark.parametrize(("passes", "holder"), [(0, 1), (1, 2), (2, 0)])
def test_the_next_holder_is_the_seat_after_the_one_that_spun(passes, holder):
    env = start()
    for action in [PASS] * passes + [SPIN]:
        hold(env, action)
    assert (env.snapshot()["holder"], env.snapshot()["passes"]) == (holder, 0)


# The order


def test_the_highest_score_moves_first():
    assert round_of([30, 20, 0], [1, 3, 2])["turn"] == [2, 0, 1]
    assert after([2, 0], [1, 3]) == [3, 2]  # the later mover bumps the earlier


def test_on_equal_scores_the_pawn_nearest_the_finish_goes_first():
    assert round_of([11, 13, 12], [1, 1, 1])["turn"] == [2, 0, 1]
    assert after([11, 12], [1, 1]) == [12, 13]


@pytest.mark.parametrize("ages", list(itertools.permutations(range(3))))
def test_in_the_first_round_the_oldest_goes_first(ages):
    assert round_of([0, 0, 0], [3, 3, 3], list(ages))["turn"] == list(ages)


def test_age_settles_a_tie_in_a_later_round_too():
    assert after([0, 0, 30], [2, 2, 2], [2, 1, 0]) == [2, 1, 32]
    assert after([0, 0, 30], [2, 2, 2], [1, 2, 0]) == [1, 2, 32]


def test_the_order_is_fixed_when_the_balls_stop():
    """Seat 1 is bumped to behind seat 2, and still moves before it."""
    played = round_of([9, 14, 13], [5, 3, 3])
    assert (played["moved_from"], played["turn"]) == ([9, 12, 13], [0, 1, 2])


def test_a_pawn_bumped_before_its_move_moves_from_where_it_now_stands():
    assert after([9, 13], [4, 2]) == [13, 14]


# A move


def test_a_pawn_moves_its_score_and_a_ball_without_a_pit_does_not_move_its_pawn():
    assert after([11, 23], [3, 0]) == [14, 23]


def test_occupied_squares_count():
    assert after([11, 12, 13], [3, 0, 0]) == [14, 12, 13]


def test_coloured_squares_on_the_way_do_nothing():
    assert after([15, 0], [5, 0]) == [20, 0]


def test_green_goes_four_further():
    assert after([GREEN - 2, 0], [2, 0]) == [GREEN + 4, 0]


def test_red_goes_four_back():
    assert after([RED - 1, 0], [1, 0]) == [RED - 4, 0]


def test_red_can_lead_back_to_the_pawns_own_square():
    played = round_of([RED - 4, 0], [4, 0])
    assert (played["squares"], played["bumped"]) == ([RED - 4, 0], [-1, -1])


def test_on_black_a_pawn_stays_where_it_was_and_bumps_no_one():
    assert after([BLACK - 4, BLACK - 1], [4, 0]) == [BLACK - 4, BLACK - 1]


def test_the_last_square_is_no_win():
    played = round_of([57, 0], [3, 0])
    assert (played["squares"], played["winner"]) == ([60, 0], None)


@pytest.mark.parametrize("score", [1, 6])
def test_beyond_the_last_square_wins_on_square_61(score):
    played = round_of([0, 60, 1], [0, score, 0])
    assert (played["squares"], played["winner"]) == ([0, 61, 1], 1)
    assert played["reward"] == [-0.5, 1.0, -0.5]


def test_a_win_ends_the_game_before_the_later_movers_move():
    played = round_of([60, 56, 20], [4, 5, 4])
    assert (played["squares"], played["winner"]) == ([60, 61, 20], 1)


def test_a_bump_can_take_a_win_away():
    played = round_of([57, 60], [3, 1])
    assert (played["squares"], played["winner"]) == ([59, 60], None)


# Bumping


def test_a_pawn_on_the_square_where_you_end_is_bumped_back():
    played = round_of([11, 14], [3, 0])
    assert played["squares"] == [14, 13]
    assert (played["bumped"], played["bumped_to"], played["steps"]) == ([1, -1], [13, -1], [3, -1])


@pytest.mark.parametrize("colour", [GREEN, BLACK, RED])
def test_a_bumped_pawn_skips_a_coloured_square(colour):
    assert after([colour - 4, colour + 1], [5, 0]) == [colour + 1, colour - 1]


def test_a_bumped_pawn_skips_occupied_squares_and_bumps_no_one():
    assert after([9, 14, 13, 12], [5, 0, 0, 0]) == [14, 11, 13, 12]


def test_a_jump_bumps_where_it_ends():
    assert after([GREEN - 1, GREEN + 4], [1, 0]) == [GREEN + 4, GREEN + 2]
    assert after([RED - 1, RED - 4], [1, 0]) == [RED - 4, RED - 5]


def test_the_square_that_the_mover_left_is_free():
    assert after([13, 14], [1, 0]) == [14, 13]


def test_the_start_holds_any_number_and_takes_a_pawn_when_no_square_is_free():
    assert after([0, 1, 0, 0], [1, 0, 0, 0]) == [1, 0, 0, 0]
    assert after([0, 3, 2, 1], [3, 0, 0, 0]) == [3, 0, 2, 1]


def test_another_track():
    assert after([0, 6], [2, 0], track=".G..B.") == [6, 4]
    assert after([0, 6], [0, 3], track=".G..B.") == [0, 7]


def test_the_progress_reward_counts_jumps_and_bumps():
    assert round_of([15, 20], [1, 0], progress_reward=0.5)["reward"] == [3.5, -3.5]


def test_a_race_that_cannot_end_is_truncated():
    env = start(2, dish={"scores": {0: 1}}, settings={"max_cycles": 3})
    assert [all(hold(env, SPIN)[3].values()) for _ in range(3)] == [False, False, True]


def test_the_text_shows_the_track_and_the_round():
    settings = {"render_mode": "ansi", "track": ".G..B."}
    env = start(2, dish={"scores": {2: 1}}, settings=settings, age_rank=[0, 1])
    hold(env, 8)
    assert env.render().splitlines() == [
        "The spinning-top race: player_0 spun wild_cw; player_1 holds the top",
        "[.G.0B1]",
        "player_0 4/7; scored 2; moved +4",
        "player_1 6/7; scored 2; moved +6; bumped player_0 to 4",
    ]
