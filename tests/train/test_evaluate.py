"""`evaluate`: the fixed set of games, the figures, and the forms of its report."""

import csv
import json
import os

import numpy as np
import pytest
from scipy import stats

import kaos_agents
import kaos_env
from every_game import Idle, rows_of
from kaos_train import evaluate
from kaos_train._eval import match
from kaos_train._reports import mean_interval, wilson_interval

SHORT = {"board": [["glass", "teddy", "bicycle", "computer"]] * 8, "ticks_per_round": 4}


def test_the_games_are_those_that_the_batch_plays_to_their_end():
    settings = {"num_players": 3, "max_cycles": 16, **SHORT}
    batch = kaos_env.make_batch("kaos", 90, autoreset=False, **settings)
    batch.reset(seed=5)
    winners, steps = np.full(90, -1), np.full(90, 16)
    for step in range(1, 17):
        batch.step(np.zeros((90, 3), int))
        winners[batch.terminated], steps[batch.terminated] = batch.winner[batch.terminated], step
    result = evaluate(Idle(), "kaos", against=Idle(), games=90, seed=5, **settings)
    assert [(row["winner"], row["steps"]) for row in rows_of(result)] == [
        *zip(winners, steps, strict=True)
    ]
    assert result[0].wins == (winners == np.arange(90) % 3).sum()
    assert 0 < result[0].truncated == (winners < 0).sum() < 90
    assert result[0].win_rate == result[0].wins / 90
    assert "Truncated games have no winner" in str(result)


@pytest.mark.slow
def test_seats_rotate_across_chunks_and_no_chunk_repeats_another(monkeypatch):
    monkeypatch.setattr(match, "GAMES_PER_BATCH", 50)
    rows = rows_of(evaluate(Idle(), "kaos", against=Idle(), games=130, num_players=4, **SHORT))
    assert [(row["game"], row["seat"]) for row in rows] == [(i, i % 4) for i in range(130)]
    assert [row["winner"] for row in rows[:50]] != [row["winner"] for row in rows[50:100]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "bot"), [("kaos", "collector"), ("super_kaos", "timed"), ("spin_race", "lookahead")]
)
def test_a_bot_ties_with_itself_and_beats_random_play(game, bot):
    result = evaluate(bot, game, against=[bot, "random"], games=400, num_players=4)
    assert result[bot].ci_low < result[bot].fair_share == 0.25 < result[bot].ci_high
    assert result["random"].ci_low > 0.25


def test_one_seed_gives_one_result_and_a_drawn_seed_is_recorded():
    def run(seed):
        return evaluate("random", "kaos", against="collector", games=40, seed=seed, **SHORT)

    drawn = run(None)
    assert rows_of(drawn) == rows_of(run(drawn[0].seed))
    assert rows_of(run(1)) != rows_of(run(2))


def test_mixed_tables_and_pools():
    pool = kaos_agents.training_pool("kaos")
    result = evaluate(
        "collector", "kaos", against=[["random", Idle()], pool], games=30, num_players=3, **SHORT
    )
    assert [score.against for score in result] == ["random + Idle", f"pool of {len(pool)}"]


@pytest.mark.slow
def test_memory_is_kept_for_each_game_and_seat():
    class Counting:
        """Knows the ticks left from its memory alone."""

        calls = 0

        def initial_state(self, count):
            return np.zeros(count, int)

        def act(self, observation, action_mask, rng, state):
            ticks = [kaos_env.decode("kaos", row)["ticks_left"] for row in observation]
            assert ticks == list(4 - state % 4)
            Counting.calls += 1
            return np.zeros(len(state), int), state + 1

    evaluate(Counting(), "kaos", against=Counting(), games=6, num_players=2, **SHORT)
    assert Counting.calls > 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"games": 0}, "games is 0"),
        ({"games": 2.5}, "games is 2.5"),
        ({"seed": -1}, "seed is -1"),
        ({"against": []}, "against is empty"),
        ({"against": "colector"}, "did you mean 'collector'"),
        ({"against": [["random"] * 2]}, "needs 5"),
        ({"against": "os:getcwd"}, "unknown kaos policy"),
        ({"num_player": 4}, "did you mean 'num_players'"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate("random", "kaos", **arguments)


@pytest.mark.parametrize(("hits", "trials"), [(0, 10), (3, 10), (10, 10), (1667, 10_000)])
def test_the_interval_of_a_share_is_wilsons(hits, trials):
    expected = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    assert wilson_interval(hits, trials) == pytest.approx(tuple(expected))


def test_the_interval_of_a_mean_is_students():
    values = [0.2, 0.25, 0.4]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval(values) == pytest.approx((np.mean(values), *expected))
    assert np.isnan(mean_interval([0.2])[1:]).all()


@pytest.mark.slow
def test_names_stay_text_in_every_form(tmp_path):
    policy = Idle()
    policy.name = "=1+[/bold]:smile: $\\x$\x1b[2J"
    shown = policy.name.replace("\x1b", "\\x1b")
    result = evaluate(policy, "kaos", against=policy, games=4, **SHORT)
    assert str(result).count(shown) == 2
    result.save_picture(tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text().count(shown) == 2
    result.save_records(tmp_path / "a.csv")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert {(row["policy"], row["against"]) for row in rows} == {(f"'{shown}", f"'{shown}")}
    assert rows[0]["winner"].lstrip("-").isdigit()
    result.save_json(tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text())[0]["policy"] == policy.name


def test_a_failed_write_keeps_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    result = evaluate(Idle(), "kaos", against=Idle(), games=4, **SHORT)
    (tmp_path / "a.csv").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*a\.csv"):
        result.save_records(tmp_path / "a.csv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
