"""The dish: each part of the simulation, and the table against the simulation."""

import math

import numpy as np
import pytest
from scipy import stats

import kaos_env
from every_game import started_inner
from kaos_env.spin_race import Dish
from kaos_env.spin_race._dish_table import Outcomes, dish_outcomes
from kaos_env.spin_race._physics import (
    IN_PIT,
    NO_PIT,
    OUT_OF_DISH,
    ROLLING,
    SPIN,
    dish_record,
    launch,
    run,
)
from kaos_env.spin_race._scores import alias_table

FLAT = {"depth": 0, "rolling_resistance": 0.001, "drag": 0}
TWO_PITS = {
    "pits": [{"distance": 50, "angle": 0, "value": 1}, {"distance": 70, "angle": 0, "value": 5}],
    "pit_repeats": 1,
}


class Scene:
    """Balls that a test has placed, as (x, y) in mm and (vx, vy) in m/s. The top lies down."""

    def __init__(self, *balls, seed=0, **dish):
        self.dish = dish_record(Dish(**dish))[0]
        self.spin = np.zeros(1, SPIN)[0]
        self.spin["rng"], self.spin["balls"], self.spin["pit"] = seed, len(balls), NO_PIT
        for name, values in zip(("x", "y", "vx", "vy"), np.transpose(balls), strict=True):
            self.spin[name][: len(balls)] = values / (1000 if name in "xy" else 1)

    def seat(self, ball, pit):
        self.spin["state"][ball], self.spin["pit"][ball] = IN_PIT, pit
        return self

    def run(self, seconds=60):
        run(self.spin, self.dish, round(seconds / self.dish["step"]))
        return self

    def __getitem__(self, name):
        return self.spin[name]

    @property
    def scores(self):
        values = self.dish["pit_values"][self["pit"]] * (self["state"] == IN_PIT)
        return values[: self["balls"]].tolist()


def launched(action, balls=2, seed=0, **dish):
    scene = Scene(*[(0, 0, 0, 0)] * balls, seed=seed, **dish)
    launch(scene.spin, scene.dish, action - 1, balls)
    return scene


def test_the_pits_repeat_every_quarter_turn():
    pits = [
        (round(math.hypot(x, y)), round(math.degrees(math.atan2(y, x)) % 360, 1), value)
        for x, y, value in Dish().all_pits()
    ]
    pattern = (48, 0, 1), (48, 16, 2), (68, 17, 3), (68, 28.5, 4), (88, 34, 5), (88, 43, 6)
    assert pits == [(r, a + turn, v) for turn in (0, 90, 180, 270) for r, a, v in pattern]


def test_a_ball_swings_through_the_bowl_with_the_period_of_a_paraboloid():
    half_period = math.pi / math.sqrt(5 / 7 * 9.81 * 2 * 0.008 / 0.1**2)
    scene = Scene((0, 30, 0, 0), rolling_resistance=0.001, drag=0).run(half_period)
    assert scene["y"][0] == pytest.approx(-0.030 + 2 * 0.001 / 1.6, abs=1e-4)


def test_rolling_resistance_and_drag_slow_a_ball():
    plain = Scene((0, 0, 0.1, 0), depth=0, drag=0).run(0.2)
    assert plain["vx"][0] == pytest.approx(0.1 - 5 / 7 * 9.81 * 0.01 * 0.2)
    dragged = Scene((0, 0, 0.1, 0), depth=0).run(0.2)
    assert plain["vx"][0] - dragged["vx"][0] == pytest.approx(0.05 * 0.093 * 0.2, rel=0.03)


def test_a_ball_that_rests_in_no_pit_scores_nothing():
    scene = Scene((0, 30, 0, 0)).run()
    assert (scene["state"][0], scene["vy"][0], scene.scores) == (ROLLING, 0, [0])
    assert scene["steps"] < 5000


@pytest.mark.parametrize(
    ("offset", "speed", "falls_in"),
    [(0, 0.205, True), (0, 0.215, False), (4.8, 0.121, True), (4.8, 0.131, False)],
)
def test_a_pit_captures_below_a_speed_that_falls_with_the_offset(offset, speed, falls_in):
    scene = Scene((43, offset, speed, 0), **FLAT, **TWO_PITS).run(0.08)
    assert scene.scores == [1 if falls_in else 0]
    assert scene["vx"][0] == pytest.approx(0 if falls_in else 0.88 * speed, abs=1e-3)


def test_two_balls_collide_with_their_restitution():
    scene = Scene((-15, 0, 0.2, 0), (0, 0, 0, 0), **FLAT).run(0.03)
    assert scene["vx"][:2] == pytest.approx([0.02, 0.18], abs=1e-3)


def test_a_seated_ball_stays_unless_it_is_handed_enough_and_a_pit_holds_one():
    scene = Scene((37, 0, 0.195, 0), (50, 0, 0, 0), **FLAT, **TWO_PITS).seat(1, 0).run(0.1)
    assert scene.scores == [0, 1]
    assert scene["vx"][0] == pytest.approx(-0.8 * 0.195, abs=1e-3)


def test_a_ball_knocked_into_another_pit_scores_only_the_last():
    scene = Scene((37, 0, 0.205, 0), (50, 0, 0, 0), **FLAT, **TWO_PITS).seat(1, 0).run()
    assert scene.scores == [1, 5]


def test_a_ball_knocked_out_that_finds_no_other_pit_scores_nothing():
    scene = Scene((50, -13, 0, 0.205), (50, 0, 0, 0), **FLAT, **TWO_PITS).seat(1, 0).run()
    assert scene.scores == [1, 0]


@pytest.mark.parametrize(
    ("speed", "chance"), [(0.41, 0), (0.5075, 0.25), (0.6825, 0.75), (0.78, 1)]
)
def test_the_chance_to_jump_the_rim_rises_with_the_radial_speed(speed, chance):
    scenes = [Scene((93.9, 0, speed, 0.1), seed=s, **FLAT).run(0.004) for s in range(400)]
    gone = [scene["state"][0] == OUT_OF_DISH for scene in scenes]
    assert np.mean(gone) == pytest.approx(chance, abs=0.06 if 0 < chance < 1 else 0)
    for scene, has_left in zip(scenes[:20], gone, strict=False):
        assert scene.scores == [0]
        assert has_left or scene["vx"][0] == pytest.approx(-0.45 * speed, abs=2e-3)


def test_the_balls_are_placed_round_the_top_in_a_random_order():
    orders = set()
    for seed in range(60):
        scene = launched(1, 4, seed)
        x, y = scene["x"][:4], scene["y"][:4]
        assert np.hypot(x, y) == pytest.approx(0.025)
        angles = np.arctan2(y, x)
        orders.add(tuple(np.argsort((angles - angles[0]) % math.tau)))
    assert len(orders) == 6


@pytest.mark.parametrize(("action", "rate"), [(1, 85), (4, 125), (5, 185), (8, 250)])
def test_a_spin_has_its_strength_with_the_hands_noise(action, rate):
    logs = np.log([launched(action, seed=seed)["turn_rate"] / rate for seed in range(300)])
    assert (logs.mean(), logs.std()) == pytest.approx((0, 0.08), abs=0.015)


def test_the_top_wanders_slows_and_falls():
    scene = launched(1, hand_noise=0, kick=0, top_wander=0.01).run(5)
    assert scene["turn_rate"] == pytest.approx(135 * math.exp(-0.2) - 50, abs=0.01)
    assert scene["top_x"] != 0
    assert scene.run()["turn_rate"] == pytest.approx(50, abs=0.01)


@pytest.mark.parametrize(("action", "sign"), [(3, 1), (4, -1)])
def test_the_top_kicks_a_ball_its_own_way_round(action, sign):
    shares = []
    for seed in range(100):
        scene = launched(action, seed=seed, hand_noise=0, top_wander=0, **FLAT)
        scene["x"][:2], scene["y"][:2], scene["vx"][0] = (0.0241, -0.03), 0, -0.1
        scene.run(0.002)
        along = sign * scene["vy"][0]
        shares.append(along / (0.14 * 125 * 0.018))
        assert scene["vx"][0] == pytest.approx(0.1 * (1.5 * 14 / 15 - 1) + 0.15 * along, abs=1e-4)
        assert scene["top_vy"] == pytest.approx(-scene["vy"][0] / 14)
    assert (min(shares), max(shares)) == pytest.approx((0.7, 1), abs=0.02)


# Whole spins


def spin_scores(spins, players, seed=0, **settings):
    """[action - 1, spin, seat], through the environment."""
    batch = kaos_env.make_batch("spin_race", 8 * spins, num_players=players, **settings)
    batch.reset(seed=seed)
    batch.step(batch.deciding * np.arange(1, 9).repeat(spins)[:, None])
    return batch.events["score"].reshape(8, spins, players).astype(int)


def chance_of_fit(scores, chances):
    """The p-value that the first two balls of these spins have these joint chances."""
    statistic = freedom = 0
    for rows, joint in zip(scores, chances, strict=True):
        seen = np.bincount(7 * rows[:, 0] + rows[:, 1], minlength=49)
        expected = joint.ravel() * len(rows)
        rare = expected < 5
        seen, expected = (np.append(n[~rare], n[rare].sum()) for n in (seen, expected))
        statistic += ((seen - expected) ** 2 / np.maximum(expected, 1)).sum()
        freedom += len(seen) - 1
    return stats.chi2.sf(statistic, freedom)


def table_chances(players):
    return dish_outcomes(Dish(), players).pair_probs()


@pytest.mark.slow
@pytest.mark.parametrize(("players", "spins"), [(2, 2000), (3, 500), (4, 400), (5, 300), (6, 300)])
def test_live_physics_and_the_shipped_table_agree(players, spins):
    live = spin_scores(spins, players, physics="live")
    assert chance_of_fit(live, table_chances(players)) > 0.001


@pytest.mark.slow
@pytest.mark.parametrize("change", [{"kick": 0.147}, {"depth": 9}, {"capture_speed": 0.19}])
def test_they_disagree_when_the_dish_is_changed_a_little(change):
    live = spin_scores(2000, 2, physics="live", dish=change)
    assert chance_of_fit(live, table_chances(2)) < 1e-4


@pytest.mark.parametrize("players", [2, 4, 6])
def test_the_table_is_drawn_from_with_its_joint_chances_at_every_seat(players):
    drawn = spin_scores(4000, players)
    for seats in [0, 1], [players - 1, 0]:
        assert chance_of_fit(drawn[:, :, seats], table_chances(players)) > 0.001


def test_balls_in_one_dish_depend_on_each_other():
    alone = dish_outcomes(Dish(), 2).score_probs()
    assert chance_of_fit(spin_scores(4000, 2), alone[:, :, None] * alone[:, None, :]) < 1e-6


def test_tallies_are_drawn_ball_by_ball_and_spin_by_spin():
    tallies = np.random.default_rng(0).integers(0, 20, (8, 7))
    alone = tallies / tallies.sum(axis=1, keepdims=True)
    drawn = spin_scores(3000, 3, dish={"scores": tallies})
    assert chance_of_fit(drawn[:, :, 1:], alone[:, :, None] * alone[:, None, :]) > 0.001
    assert all(tallies[spin, drawn[spin]].all() for spin in range(8))


def test_the_alias_table_has_exactly_the_chances_of_the_counts():
    counts = np.random.default_rng(0).integers(0, 4, (8, 90)) ** 5
    outcomes = Outcomes(np.arange(90, dtype=np.int8)[:, None], counts)
    for row, chances in zip(alias_table(outcomes), outcomes.probs, strict=True):
        shares = np.stack([row["threshold"], 1 - row["threshold"]], axis=1)
        found = np.bincount(row["scores"].ravel(), shares.ravel(), 90) / 90
        assert found == pytest.approx(chances, abs=1e-12)
        assert not found[chances == 0].any()


def test_a_live_game_keeps_the_paths_of_its_last_spin():
    batch = started_inner("spin_race", 40, num_players=6, physics="live")
    game, pits = batch.get_game(), np.array(Dish().all_pits())
    assert game.last_spin(batch.records[0]) is None
    batch.step(7 * batch.deciding)
    batch.step(9 * batch.deciding)
    knocked_out = left = 0
    for index in range(batch.num_games):
        paths = game.last_spin(batch.records[index])
        last, seated = paths.pits[-1], paths.pits[-1] >= 0
        assert (pits[last, 2] * seated).tolist() == batch.snapshot(index)["last_scores"]
        assert paths.balls[-1, seated] == pytest.approx(pits[last[seated], :2])
        assert np.hypot(*paths.balls.T).max() < 100
        knocked_out += ((paths.pits >= 0) & (paths.pits != last)).any()
        left += paths.gone[-1].sum()
    assert knocked_out > 0
    assert left > 0
