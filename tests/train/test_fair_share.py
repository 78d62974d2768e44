"""The fair share is what equal players win of the games that were decided."""

import json

import numpy as np
import pytest

from command_line import TINY_RUN
from kaos_env._base import View
from kaos_train import evaluate, sweep, tournament
from kaos_train._eval import fair_share_stats
from kaos_train._eval.cross_play import Tournament
from kaos_train._eval.match import OUTCOME
from kaos_train._suite import measure, statistics
from kaos_train._suite.report import Suite
from kaos_train._suite.scenarios import ITSELF, Scenario, load_rival

CAPPED = {"num_players": 4, "max_cycles": 22}
"""Most races are longer than this."""


def test_a_policy_among_its_copies_wins_its_share_though_most_games_are_truncated():
    result = evaluate("random", "spin_race", against="random", games=4000, **CAPPED)
    score = result[0]
    assert 2000 < score.truncated < 3900
    assert score.win_rate == score.wins / 4000
    assert score.fair_share == pytest.approx((4000 - score.truncated) / 4000 / 4)
    assert score.ratio == pytest.approx(score.win_rate / score.fair_share)
    assert score.ratio == pytest.approx(1, abs=0.15)  # three standard errors
    assert score.ratio_ci_high - score.ratio_ci_low == pytest.approx(0.18, abs=0.02)
    assert f"{score.ratio:.2f}x {score.truncated:,}" in " ".join(str(result).split())


def test_with_no_decided_game_there_is_no_ratio(tmp_path):
    result = evaluate("random", "spin_race", against="random", games=5, max_cycles=1)
    assert (result[0].fair_share, result[0].ratio, result[0].ratio_ci_high) == (0, None, None)
    assert "0.0% - 5" in " ".join(str(result).split())
    result.save_picture(tmp_path / "a.png")


def test_each_pairing_of_a_tournament_has_its_own_share():
    result = tournament(["random", "lookahead"], "spin_race", games=200, workers=1, **CAPPED)
    stored = json.loads(result.json_text())
    assert stored["fair_share"] is None
    for pairing in stored["pairings"]:
        assert pairing["fair_share"] == pytest.approx((200 - pairing["truncated"]) / 200 / 4)
        assert f"fair {pairing['fair_share']:.1%}" in str(result)


def test_stalls_alone_make_no_circle():
    """Equal players, but each one's table stalls when the next one visits."""

    def games(truncated):
        outcomes = np.zeros(1000, OUTCOME)
        outcomes["winner"] = np.where(np.arange(1000) < truncated, -1, np.arange(1000) % 2)
        return outcomes

    played = {(i, j): games(800 * (j == (i + 1) % 3)) for i in range(3) for j in range(3) if i != j}
    assert (
        Tournament(list("abc"), [None] * 3, played, {"settings": {"num_players": 2}}).circles == []
    )


@pytest.mark.slow
@pytest.mark.usefixtures("scratch_folder", "no_curves")
def test_a_sweep_averages_its_seeds_shares(monkeypatch):
    monkeypatch.setattr("kaos_env.spin_race._game.SpinRace.default_max_cycles", 22)
    config = TINY_RUN | {"game": "spin_race"}
    (row,) = sweep(config, seeds=[0, 1], against="random", games=20, workers=1).rows
    assert row.truncated
    assert row.fair_share == pytest.approx((40 - row.truncated) / 40 / 4)


def test_the_suite_counts_decided_games_at_a_half_table_too():
    scenario = Scenario("half", ("random", ITSELF, "random"), {"max_cycles": 22})
    player = load_rival("random", scenario.game("spin_race_v0"))
    match = measure._play(player, scenario, "spin_race_v0", 2000, 0)
    ratio, low, high = statistics.ratio(match)
    assert match.win_rate < 0.25
    assert ratio == pytest.approx(2 * match.wins / (2000 - match.truncated))
    assert low < 1 < high


def test_a_scenario_with_no_decided_game_gives_no_score(tmp_path):
    def run(name, truncated):
        rows = [
            View(scenario=scenario, settings={"num_players": 2}, games=9, wins=wins, truncated=cut)
            for scenario, wins, cut in (("open", 4, 0), ("stalled", 0, truncated))
        ]
        for row in rows:
            share = fair_share_stats(row.wins, 9, row.truncated, 0.5)["fair_share"]
            row.update(win_rate=row.wins / 9, seat_share=0.5, fair_share=share)
        return View(policy=name, weights_sha256=None, rows=rows)

    facts = View(game="kaos_v0", suite_version=2, quick=False, games=9, seed=0, warnings=[])
    result = Suite(facts, [run("a", 9), run("b", 3)], [run("c", 0)])
    assert (result.score, result.worst, result.iqm, result.chance_better) == (None,) * 4
    assert result.runs[1].score == pytest.approx(4 / 9)
    assert "no score, because none of its games in stalled" in str(result)
    assert "nan" not in str(result)
    result.save_picture(tmp_path / "a.svg")
    assert "stalled (12 and 0 truncated)" in (tmp_path / "a.svg").read_text()
