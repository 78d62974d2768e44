"""Cross-play, its ratings and circles, and the local processes that play it."""

import os
import threading

import numpy as np
import pytest

from command_line import as_json
from kaos_env._core import make_game
from kaos_train import tournament
from kaos_train._config import Setup
from kaos_train._eval.cross_play import Tournament
from kaos_train._eval.match import OUTCOME
from kaos_train._eval.ratings import ELO_SCALE, find_cycles, fit_ratings
from kaos_train._reports import provenance

SHORT = {"num_players": 4, "board": [["glass", "teddy", "bicycle", "computer"] * 2] * 4}


def with_wins(table, games):
    """A two-player tournament in which the row's policy won that many games."""
    outcomes = {}
    for (row, column), wins in np.ndenumerate(table):
        if row != column:
            outcomes[row, column] = np.zeros(games, OUTCOME)
            outcomes[row, column]["winner"][wins:] = 1
    facts = provenance(Setup(make_game("kaos", {"num_players": 2})), 0)
    return Tournament(["rock", "scissors", "paper"], [None] * 3, outcomes, facts)


def test_a_circle_is_told_only_when_the_games_prove_it():
    table = np.array([[0, 7, 3], [3, 0, 7], [7, 3, 0]])
    proven = with_wins(table * 100, 1000)
    assert proven.circles == [["rock", "scissors", "paper"]]
    assert "rock beats scissors, which beats paper, which beats rock" in str(proven)
    assert proven.to_json()["largest_misfit"] == pytest.approx(0.2)
    assert with_wins(table, 10).circles == []
    assert with_wins(np.array([[0, 700, 800], [300, 0, 700], [200, 300, 0]]), 1000).circles == []


def test_each_group_gets_its_shortest_circle():
    beats = np.zeros((8, 8), bool)
    for a, b in (0, 1), (1, 2), (2, 3), (3, 0), (1, 3), (3, 4), (4, 5), (5, 6), (6, 4), (6, 7):
        beats[a, b] = True
    assert find_cycles(beats) == [[0, 1, 3], [4, 5, 6]]


@pytest.mark.slow
@pytest.mark.parametrize("players", [2, 6])
def test_the_ratings_intervals_hold_the_true_strengths_95_times_in_100(players):
    points = np.array([-150.0, -20, 50, 120])
    strength = np.exp(points / ELO_SCALE)[:, None]
    chance = strength / (strength + (players - 1) * strength.T)
    rng, games = np.random.default_rng(0), np.full((4, 4), 500)
    fits = [fit_ratings(rng.binomial(games, chance), games, players) for _ in range(300)]
    assert 0.93 < np.mean([abs(fit.points - points) < fit.half_width for fit in fits]) < 0.97


def test_a_policy_that_never_lost_has_a_finite_rating():
    fit = fit_ratings(np.array([[0, 10**6], [0, 0]]), np.full((2, 2), 10**6), 6)
    assert 500 < fit.points[0] == pytest.approx(-fit.points[1])
    assert fit.half_width[0] < fit.points[0] < 3000


@pytest.mark.slow
def test_processes_give_what_one_process_gives(tmp_path):
    names = ["random", "timed", "collector"]
    alone = tournament(names, "super_kaos", games=100, workers=1, **SHORT)
    shared = tournament(names, "super_kaos", games=100, workers=2, **SHORT)
    assert shared.to_json() == alone.to_json()
    assert list(shared.records()[1]) == list(alone.records()[1])
    assert alone.ratings[-1].policy == "random"
    assert alone.ci_low[1, 0] > 0.25 > alone.ci_high[0, 1]
    assert len(list(alone.records()[1])) == 6 * 100
    alone.save_picture(tmp_path / "a.svg")
    assert f"{alone.win_rate[1, 0]:.1%}" in (tmp_path / "a.svg").read_text()


def test_the_command_tells_two_of_a_name_apart():
    words = "tournament collector collector --game kaos --games 20 --workers 1 --seed 3"
    result = as_json(*words.split())
    assert result["policies"] == ["collector", "collector (2)"]
    assert (len(result["pairings"]), result["seed"], result["game"]) == (2, 3, "kaos_v0")


@pytest.mark.slow
def test_what_goes_wrong_in_a_worker_is_told():
    class Misshapen:
        def act(self, observation, action_mask, rng):
            print("this must not get among the answers")
            return 0

    class Dying:
        def act(self, observation, action_mask, rng):
            os._exit(9)

    def play(policy):
        tournament([policy, "random"], "kaos", games=4, workers=2)

    with pytest.raises(ValueError, match=r"'Misshapen' returned .* shape"):
        play(Misshapen())
    with pytest.raises(ChildProcessError, match="ended with status 9"):
        play(Dying())
    locked = Dying()
    locked.lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot be sent to another process"):
        play(locked)
