"""Wins that the fallback made are not credited to a text policy."""

import itertools

import numpy as np
import pytest

import kaos_agents
import kaos_env
import kaos_train
from kaos_env._core import make_game
from kaos_train._dump.positions import fixed_positions
from kaos_train._dump.rollouts import run_trials

pytestmark = pytest.mark.filterwarnings("ignore:.* gave no readable answer")
FALLBACK = "Action: spin gentle, counter-clockwise"
"""The fallback, so that a model plays the same games whether it fails or not."""
RACE = {"game": "spin_race", "games": 40, "num_players": 3}


def model(fails, **options):
    """`fails` takes the number of the reply."""
    replies = itertools.count(1)

    def model(prompt):
        return None if fails(next(replies)) else FALLBACK

    return kaos_agents.from_text(model, "spin_race", **options)


def winners(result):
    columns, rows = result.records()
    return np.array([(row[columns.index("winner")], row[columns.index("won")]) for row in rows]).T


@pytest.fixture(scope="module")
def fluent():
    result = kaos_train.evaluate(model(lambda _: False), against="random", **RACE)
    assert result[0].wins > 5
    return result


def test_a_model_that_never_answers_wins_nothing_and_its_rivals_win_instead(fluent):
    result = kaos_train.evaluate(model(lambda _: True), against="random", **RACE)
    assert (result[0].wins, result[0].truncated) == (0, 0)
    assert result[0].answers["model"]["forfeited"] == fluent[0].wins
    assert f"That cost it {fluent[0].wins} wins" in " ".join(str(result).split())
    (before, won), (after, _) = winners(fluent), winners(result)
    assert np.array_equal(before != after, won == 1)


@pytest.mark.parametrize("fails", [lambda n: n == 10, lambda n: n % 2], ids=["once", "half"])
def test_a_reply_that_is_put_right_costs_nothing(fluent, fails):
    result = kaos_train.evaluate(model(fails), against="random", **RACE)
    assert np.array_equal(winners(result), winners(fluent))
    assert result[0].answers["model"]["retried"] > 0


def test_only_the_games_with_an_unreadable_decision_are_forfeited(fluent):
    first_games = model(lambda reply: reply <= 20, retries=0)  # the first reply in each of them
    result = kaos_train.evaluate(first_games, against="random", **RACE)
    before, after = winners(fluent)[1], winners(result)[1]
    assert before[:20].any()
    assert after.tolist() == [0] * 20 + before[20:].tolist()


def test_an_opponent_forfeits_too_and_nobody_wins_if_all_do():
    assert kaos_train.evaluate("random", against=model(lambda _: True), **RACE)[0].win_rate == 1
    mute = model(lambda _: True)
    score = kaos_train.evaluate(mute, against=mute, **RACE)[0]
    assert (score.wins, score.truncated) == (0, 40)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_tournament_withholds_them_also_in_workers(workers):
    players = {"mute": kaos_agents.from_text(lambda _: "?", "spin_race"), "random": "random"}
    result = kaos_train.tournament(players, workers=workers, **RACE)
    columns, rows = result.records()
    won = {(row[0], row[columns.index("won")]) for row in rows}
    assert won == {("mute", 0), ("random", 1)}


@pytest.mark.slow
@pytest.mark.usefixtures("small_suite")
def test_the_suite_withholds_them():
    result = kaos_train.suite(model(lambda _: True, retries=0), "spin_race", quick=True, workers=1)
    assert "That cost it" in " ".join(result.warnings)
    assert '"wins": 0' in result.json_text()
    assert not any(f'"wins": {digit}' in result.json_text() for digit in range(1, 10))


@pytest.mark.slow
def test_a_dump_report_counts_a_stray_failure_and_stops_at_many():
    def report(fails):
        replies = itertools.count(1)

        def model(prompt):
            answer = "take the bonus steps" if "Do you take" in prompt else "offer nothing"
            return "?" if fails(next(replies)) else answer

        policy = kaos_agents.from_text(model, "super_kaos", retries=0)
        return kaos_train.dump_report(policy, games=0, positions=2, rollouts=0, ticks_per_round=4)

    assert "no readable answer in 1 of" in report(lambda reply: reply == 3).json_text()
    with pytest.raises(ValueError, match=r"in 3 of 5 decisions, so the result would depend on"):
        report(lambda reply: reply % 2)


def test_a_dump_report_counts_an_opponents_failure():
    replies = itertools.count(1)

    def model(prompt):
        answer = "take the bonus steps" if "Do you take" in prompt else "offer nothing"
        return "?" if next(replies) == 3 else answer

    opponent = kaos_agents.from_text(model, "super_kaos", retries=0)
    sizes = {"games": 0, "positions": 2, "rollouts": 1, "ticks_per_round": 4}
    report = kaos_train.dump_report("timed", against=opponent, **sizes)
    assert "model gave no readable answer in 1 of" in report.json_text()


def test_an_opponent_forfeits_the_rollout_in_which_it_failed_and_no_other():
    class Opponent:
        forfeited = 0

        def __init__(self, failures):
            self.failures = failures

        def act(self, observation, action_mask, rng):
            self.fell_back = list(range(len(observation))) if self.failures > 0 else []
            self.failures -= 1
            return timed.act(observation, action_mask, rng)

    game, timed = make_game("super_kaos", {}), kaos_agents.load("timed", "super_kaos")
    positions = fixed_positions(game, 10)
    fluent, failing = (
        run_trials(timed, game, Opponent(failures), positions, [3], 1, True, 0, lambda _: None)
        for failures in (0, 1)
    )
    assert fluent["dump_won"].mean() < 0.5
    assert failing["dump_won"].all()  # the first rollout starts with a dump
    assert np.array_equal(failing["hold_won"], fluent["hold_won"])


def test_advice_from_a_model_that_never_answers_is_refused():
    batch = kaos_env.make_batch("spin_race")
    batch.reset(0, positions=[{"holder": 0}])
    with pytest.raises(ValueError, match="would depend on fallback actions"):
        kaos_train.advise(model(lambda _: True), batch.observation[0, 0], "spin_race", rollouts=4)


def test_a_wrapper_cannot_hide_the_fallback():
    class Wrapper:
        def __init__(self, policy):
            self.act = policy.act

    assert kaos_train.evaluate(Wrapper(model(lambda n: n == 5)), against="random", **RACE)[0].wins
    with pytest.raises(ValueError, match="would depend on fallback actions"):
        kaos_train.evaluate(Wrapper(model(lambda _: True)), against="random", **RACE)


@pytest.mark.slow
@pytest.mark.usefixtures("scratch_folder")
def test_no_response_is_trained_against_the_fallback():
    silent = kaos_agents.from_text(lambda _: None, "spin_race", retries=0)
    with pytest.raises(ValueError, match="would depend on fallback actions"):
        kaos_train.exploit(silent, "spin_race", steps=256, overrides=["ppo.games=8"], games=4)
