"""The chances of `advise` against the results of real games."""

import pickle

import numpy as np
import pytest

import kaos_env
import kaos_train
from calibration import Check, Games, errors_by_tenth
from kaos_env._base import View
from kaos_train._advice.report import Advice


def first_seat(game, position=None, **settings):
    batch = kaos_env.make_batch(game, **settings)
    batch.reset(0, positions=[position])
    return batch.observation[0, 0]


@pytest.mark.slow
def test_the_seats_of_a_deal_add_up_to_one():
    """Three deals give the mean a standard error of about 4 points."""
    ours, control = Check("kaos", 6, rollouts=128).sums(3).mean(axis=0)
    assert ours == pytest.approx(1, abs=0.1)
    assert control > 1.2


@pytest.mark.slow
def test_each_tenth_of_the_predictions_matches_the_results():
    """The race is cheap enough to measure this in seconds. No champion has met these rules."""
    rules = {"track": "." * 20, "dish": {"scores": {1: 3, 2: 1}}}
    found = Check("spin_race", 3, "random", rollouts=512, **rules).measure(100, 256)
    ours, control = (errors_by_tenth(found[name], found["won"]) for name in ("advise", "control"))
    assert np.abs(ours[:, 0]).max() < 0.05 < np.abs(control[:, 0]).max()


@pytest.mark.slow
def test_games_that_stall_are_shown_and_shared():
    row = first_seat("kaos", num_players=3)
    advice = kaos_train.advise("champion_v1", row, "kaos", rollouts=64, actions=1)
    [found] = advice
    assert found.undecided > 0.75
    assert found.worth == pytest.approx(found.outright + found.undecided / 3)
    assert found.worth == pytest.approx(1 / 3, abs=0.1)
    assert f"{found.undecided:.1%} of the games end without" in " ".join(str(advice).split())


def test_a_game_that_is_always_cut_off_is_never_won():
    row = first_seat("spin_race", {"holder": 0}, num_players=4)
    advice = kaos_train.advise("lookahead", row, "spin_race", rollouts=8, max_cycles=3)
    assert {(row.worth, row.outright, row.undecided) for row in advice} == {(0.25, 0, 1)}


@pytest.mark.parametrize("policy", ["champion", "lookahead", "random"])
def test_every_policy_gets_the_chances_of_its_own_table(policy):
    check = Check("spin_race", 3, policy, rollouts=2000)
    start = Games(check, 1)
    start.batch.reset(0, positions=[{"squares": [30, 20, 26], "holder": 0}])
    advice, _ = check.predict(*start.view(0, 0))
    assert advice.metadata.unit == "win_chance"
    for row in advice:
        [won], _ = check.results(start, np.array([0]), [row.action], 4000)
        assert row.worth == pytest.approx(won, abs=0.04)


def test_weaker_rivals_raise_the_chance():
    row = first_seat("super_kaos")
    weak, equal = (
        kaos_train.advise("timed", row, "super_kaos", against=rivals, rollouts=100)[0]
        for rivals in ("random", "timed")
    )
    assert weak.ci_low > 0.5 > equal.ci_high


def test_the_best_rows_interval_holds_the_truth_among_equal_actions():
    """All spins are alike, so the first row is first by luck alone."""
    rules = {"dish": {"scores": [1] * 7}}
    check = Check("spin_race", 2, "lookahead", **rules)
    start = Games(check, 1)
    start.batch.reset(0, positions=[{"squares": [44, 47], "holder": 0}])
    [truth], _ = check.results(start, np.array([0]), [1], 20_000)
    rows = [check.predict(*start.view(0, 0))[0][0] for _ in range(40)]
    assert np.mean([row.worth for row in rows]) == pytest.approx(truth, abs=0.025)
    assert np.mean([row.ci_low <= truth <= row.ci_high for row in rows]) >= 0.9


@pytest.mark.parametrize("unit", ["win_chance", "squares", "reward"])
def test_stored_advice_without_playouts_opens_and_says_what_it_holds(unit, tmp_path):
    row = first_seat("spin_race", {"holder": 0})
    new = kaos_train.advise("champion", row, "spin_race", rollouts=4)
    rows = [View({k: v for k, v in r.items() if k not in ("outright", "undecided")}) for r in new]
    metadata = {key: value for key, value in new.metadata.items() if key != "playouts"}
    old = pickle.loads(pickle.dumps(Advice(rows, metadata | {"unit": unit, "uses_a_value": True})))
    assert "your win probability" in str(new)
    assert "your win probability" not in str(old)
    assert old.to_json()["rows"] == rows
    assert old.hint()
