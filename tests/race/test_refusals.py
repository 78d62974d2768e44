"""Impossible tracks, dishes, tallies and positions are refused with their cause."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kaos_env
from every_game import play, started, started_inner
from kaos_env._core import make_game
from kaos_env.spin_race import SPINS, Dish

PIT = {"distance": 60, "angle": 0, "value": 1}


def refusal(**settings):
    with pytest.raises(ValueError, match=r"track|dish|physics") as caught:
        kaos_env.make_batch("spin_race", **settings)
    assert len(str(caught.value)) < 700
    return str(caught.value)


@pytest.mark.parametrize(
    ("track", "cause"),
    [
        ("G...B.", "green square 1 ends on square 5, which is coloured (black)"),
        ("G...R.", "green square 1 ends on square 5, which is coloured (red)"),
        ("B...R.", "red square 5 ends on square 1, which is coloured (black)"),
        ("..G...", "green square 3 ends on square 7, outside squares 1 to 6"),
        ("...R..", "red square 4 ends on square 0, outside squares 1 to 6"),
        ("..x", "square 3 is 'x'"),
        ("..BBBBBB..", "past square 2, so no one can win"),
        ("....RRRRBB..", "past square 4, so no one can win"),
        ("", "it has 0 squares"),
        ("." * 501, "give 1 to 500"),
        pytest.param("." * 10**7, "it has 10,000,000 squares", id="huge"),
        (list("..."), "give a string"),
        (60, "give a string"),
    ],
)
def test_an_impossible_track(track, cause):
    assert cause in refusal(track=track)


def test_higher_scores_cross_a_longer_run_of_black():
    long_run = {"track": "..BBBBBB..", "dish": {"scores": {1: 1, 7: 1}}}
    batch = started("spin_race", autoreset=False, **long_run)
    assert play(batch, 50).snapshot()["winner"] is not None


@pytest.mark.parametrize(
    ("dish", "cause"),
    [
        ("big", "give a mapping"),
        ({"radious": 90}, "did you mean 'radius'"),
        ({"score": [1]}, "did you mean 'scores'"),
        ({"radius": -1}, "radius is -1"),
        ({"radius": 0.1}, "radius is 0.1"),
        ({"radius": float("nan")}, "radius is nan"),
        ({"radius": "100"}, "give a number"),
        ({"radius": 30}, "leaves no room for a top"),
        ({"radius": 90}, "pit 4 reaches past the dish's radius"),
        ({"depth": 60}, "too steep"),
        ({"ball_radius": 20}, "six players fit around the top"),
        ({"ball_restitution": 1.5}, "ball_restitution is 1.5"),
        ({"rolling_resistance": 0}, "rolling_resistance is 0"),
        ({"step_ms": 1e-9}, "step_ms is 1e-09"),
        ({"kick": 1.0}, "would skip pits and balls"),
        ({"spin_drag": 0, "spin_friction": 0}, "stays up for over 120 s"),
        ({"spin_drag": 0, "spin_friction": 1}, "stays up for over 120 s"),
        ({"strengths": [85, 125]}, "give a list of 4"),
        ({"strengths": [40, 125, 185, 250]}, "above falls_at"),
        ({"rim_speeds": [0.8, 0.4]}, "first speed must be below the second"),
        ({"pits": []}, "give a list of 1 to 128"),
        ({"pits": [PIT] * 10**6}, "give a list of 1 to 128"),
        ({"pit_repeats": 30}, "there are 180 pits; the limit is 128"),
        ({"pits": [PIT, {**PIT, "angle": 5}]}, "pits 0 and 1 overlap"),
        ({"pits": [PIT], "pit_repeats": 40}, "pit 0 overlaps a repeated copy of pit 0"),
        ({"pits": [{**PIT, "distance": 20}]}, "lies under the top"),
        ({"pits": [{**PIT, "value": 101}]}, "value is 101"),
        ({"pits": [{"distance": 60}]}, "angle is missing"),
        ({"samples": 10**9}, "samples is 1000000000"),
        ({"scores": [1, 1], "kick": 0.1}, "leave out 'kick'"),
    ],
)
def test_an_impossible_dish(dish, cause):
    assert cause in refusal(dish=dish)


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        ([], "give counts"),
        (None, "give counts"),
        ("123", "give counts"),
        ([0, 0, 0], "is empty or all zeros"),
        ([1, -1], "has the count -1 for the score 1"),
        ([1, float("nan")], "has the count nan for the score 1"),
        ([1, 10**400], "for the score 1"),
        ([1, True], "has the count True for the score 1"),
        ([1, [2]], "has the count [2] for the score 1"),
        ([1] * 102, "scores must be from 0 to 100"),
        ({101: 1}, "counts the score 101"),
        ({-1: 1}, "counts the score -1"),
        ({1.5: 1}, "counts the score 1.5"),
        ({1: 1, "1": 2}, "counts the score 1 twice"),
        ([[1, 1]] * 7, "there are 7 tallies"),
        ([[1, 1]] * 10**6, "there are 1,000,000 tallies"),
        ([[1, 1]] * 7 + [[0]], "wild_cw is empty or all zeros"),
        ([[1, 1]] * 7 + [3], "wild_cw must be a list or mapping of counts by score; got 3"),
        ({"gentel": [1]}, "did you mean 'gentle'"),
        ({"gentle": [1], "medium": [1], "strong": [1]}, "no tally for wild_ccw, wild_cw"),
        ({"gentle": [1], "gentle_cw": [1]}, "gentle_cw has two tallies"),
    ],
)
def test_impossible_tallies(scores, cause):
    assert cause in refusal(dish={"scores": scores})


def test_tallies_cannot_be_played_live():
    assert "cannot be simulated" in refusal(dish={"scores": [1, 1]}, physics="live")
    assert "'table' or 'live'" in refusal(physics="real")


@pytest.mark.parametrize(
    "scores",
    [
        [1, 0, 3.0],
        np.array([1, 0, 3]),
        {2: 3, 0: 1},
        {"0": 1, "2": 3},
        [[1, 0, 3]] * 8,
        np.array([[1, 0, 3]] * 8),
        {name: {0: 1, 2: 3} for name in SPINS},
        {name: [1, 0, 3] for name in ("gentle", "medium", "strong", "wild")},
        {action: [1, 0, 3] for action in range(1, 9)},
    ],
)
def test_every_way_to_write_a_tally_means_the_same(scores):
    batch = kaos_env.make_batch("spin_race", dish={"scores": scores})
    assert batch.settings["dish"] == {"scores": [[1, 0, 3]] * 8}


@pytest.mark.parametrize(
    "given", [{}, {"dish": {"scores": [1, 2]}}, {"dish": {"pits": [PIT]}, "physics": "live"}]
)
def test_settings_come_back_through_json(given):
    first = kaos_env.make_batch("spin_race", **given)
    again = json.loads(json.dumps(first.settings))
    assert make_game("spin_race", again).dish == make_game("spin_race", given).dish
    assert kaos_env.make_batch("spin_race", **again).settings == first.settings


@pytest.mark.parametrize(
    ("position", "cause"),
    [
        ({"squares": [1, 4, 0]}, "seat 1 on square 4, which is green"),
        ({"squares": [7, 0, 0]}, "which is black"),
        ({"squares": [0, 0, 10]}, "which is red"),
        ({"squares": [5, 0, 5]}, "two pawns on square 5"),
        ({"squares": [61, 0, 0]}, "61 is past the finish line"),
        ({"squares": [62, 0, 0]}, "squares contains 62"),
        ({"squares": [-1, 0, 0]}, "squares contains -1"),
        ({"squares": [0, 0]}, "shape"),
        ({"holder": 3}, "holder contains 3"),
        ({"passes": 3}, "passes contains 3"),
        ({"age_rank": [0, 0, 1]}, "each of 0 to 2 once"),
        ({"last_scores": [0, 7, 0]}, "last_scores contains 7"),
        ({"square": [0, 0, 0]}, "did you mean 'squares'"),
    ],
)
def test_an_impossible_position(position, cause):
    batch = kaos_env.make_batch("spin_race", num_players=3)
    batch.reset(seed=0)
    before = batch.snapshot(0)
    with pytest.raises(ValueError, match=cause):
        batch.reset(positions=[position])
    assert batch.snapshot(0) == before


NUMBERS = [name for name, value in Dish() if isinstance(value, float)]
EXTREMES = st.sampled_from([0, 1e-300, 0.001, 0.5, 1, 2, 10, 100, 1000])


@pytest.mark.slow
def test_any_dish_is_refused_or_plays_finite_spins():
    played, refused = [], []

    @settings(max_examples=150)
    @given(st.dictionaries(st.sampled_from(NUMBERS), EXTREMES, min_size=1, max_size=2))
    def attempt(dish):
        try:
            make_game("spin_race", {"num_players": 6, "dish": dish, "physics": "live"})
        except ValueError as error:
            refused.append(str(error))
            return
        batch = started_inner("spin_race", num_players=6, dish=dish, physics="live")
        batch.step(8 * batch.deciding)
        assert 0 <= batch.events["score"].min() <= batch.events["score"].max() <= 6
        paths = batch.get_game().last_spin(batch.records[0], interval=10)
        assert np.isfinite([np.abs(paths.balls).max(), np.abs(paths.top).max()]).all()
        played.append(dish)

    attempt()
    assert min(len(played), len(refused)) >= 20
    assert [message for message in refused if not message.startswith("dish")] == []
