"""The suite stays frozen, counts what it says, and its statistics hold."""

import csv
import json
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import trim_mean

import kaos_agents
import kaos_env
from command_line import TINY_RUN, as_json, printed, refusal
from every_game import every_v0_game
from kaos_agents._core import names, split_name
from kaos_env._base import View, checksum
from kaos_env._core import default_game
from kaos_train import _suite, evaluate, suite, train
from kaos_train._config import load_config
from kaos_train._config.loading import presets
from kaos_train._suite import measure, statistics
from kaos_train._suite.scenarios import HELD_OUT, ITSELF, SUITES, Scenario, held_out, load_rival

YARDSTICKS = {"super_kaos_v0": "timed", "kaos_v0": "collector", "spin_race_v0": "lookahead"}
FROZEN = {
    "super_kaos_v0": ("13ece75f38a14148", [12, 1, 10, 12, 12, 7, 6, 17, 34]),
    "kaos_v0": ("e1bda841efe40bf5", [11, 27, 17, 10, 8, 10, 2, 27]),
    "spin_race_v0": ("03bedfa503be7ec4", [12, 18, 6, 23, 16, 35]),
}
"""Never change these: a hash of the scenarios, and the yardstick's wins in its tables of bots."""
QUICK = {"quick": True, "workers": 1}
slow = pytest.mark.slow


def described(game):
    version = SUITES[game]
    seated = {name for each in version.scenarios for name in each.rivals} - {ITSELF, "optimal"}
    weights = {n: getattr(load_rival(n, default_game(game)), "sha256", None) for n in seated}
    return checksum({"version": version, "weights": weights})[:16]


def wins_among_bots(game):
    wins, networks = [], {"champion", *HELD_OUT[game]}
    for number, scenario in enumerate(SUITES[game].scenarios):
        if not networks & set(scenario.rivals):
            player = load_rival(YARDSTICKS[game], scenario.game(game))
            wins.append(
                measure._play(player, scenario, game, 60, measure._scenario_seed(0, number)).wins
            )
    return wins


@slow
@every_v0_game
def test_the_scenarios_never_change(game):
    assert (described(game), wins_among_bots(game)) == FROZEN[game]


@slow
@every_v0_game
def test_each_held_out_network_holds_its_share_and_chooses_unlike_the_others(game):
    is_race = game == "spin_race_v0"
    networks = [held_out(game, name) for name in HELD_OUT[game]]
    games, settings = (30_000, {"num_players": 3}) if is_race else (700, {})
    for network in networks:
        score = evaluate(network, game, against=YARDSTICKS[game], games=games, **settings)[0]
        assert score.ci_low > score.fair_share
    batch, rng = dealt(game), np.random.default_rng(0)
    for _ in range(8):
        seen, masks = (a.reshape(-1, a.shape[2]) for a in (batch.observation, batch.action_mask))
        batch.step(networks[0].act(seen, masks, rng).reshape(batch.reward.shape))
    seen, masks = batch.observation[batch.deciding], batch.action_mask[batch.deciding]
    probs = [network.probabilities(seen, masks) for network in networks]
    apart = [abs(a - b).sum(1).mean() / 2 for n, a in enumerate(probs) for b in probs[:n]]
    assert min(apart) > (0.15 if is_race else 0.25)


def dealt(game):
    batch = kaos_env.make_batch(game, 200)
    batch.reset(0)
    return batch


@pytest.mark.parametrize("preset", presets())
def test_no_preset_names_a_file_and_no_name_loads_a_held_out_network(preset):
    config = load_config(preset)
    shipped = {*names(config.game.name), "bots", "latest", "earlier"}
    named = [*config.league.opponents, *filter(None, [config.start_from])]
    assert {split_name(name)[0] for name in named} <= shipped
    assert not shipped & set(HELD_OUT[config.game.name])


@slow
def test_a_half_table_counts_the_wins_of_all_its_own_seats():
    def wins(player, *rivals):
        scenario = Scenario("half", rivals, {"max_cycles": 400})
        match = measure._play(kaos_agents.load(player, "kaos"), scenario, "kaos_v0", 200, 0)
        return match.win_rate, match.seat_share

    assert wins("collector", "random", ITSELF, "random") == (pytest.approx(1, abs=0.02), 0.5)
    assert wins("random", "collector", ITSELF, "collector") == (pytest.approx(0, abs=0.02), 0.5)
    assert wins("collector", *[ITSELF] * 3) == (1, 1)


@slow
@every_v0_game
@pytest.mark.usefixtures("small_suite")
def test_the_figures_come_from_the_rows_and_a_bot_is_fitted_to_each_scenario(game, recwarn):
    result = suite(YARDSTICKS[game], game, **QUICK)
    ratios = [row.wins / row.games / row.fair_share for row in result.rows]
    assert [row.scenario for row in result.rows] == [s.name for s in SUITES[game].scenarios]
    assert (result.score, result.worst) == pytest.approx((np.mean(ratios), min(ratios)))
    assert result.score_ci_low < result.score < result.score_ci_high
    assert result.worst_ci_low <= result.worst < result.worst_ci_high
    assert (result.iqm, result.versus, result.chance_better) == (None, None, None)
    as_object = suite(kaos_agents.load(YARDSTICKS[game], game), game, **QUICK)
    assert pickle.loads(pickle.dumps(as_object)).json_text() == result.json_text()
    assert not recwarn


@slow
@pytest.mark.usefixtures("small_suite")
def test_the_command_compares_two_recipes_alike_on_any_workers(tmp_path):
    words = "suite", "champion", "collector", "--game", "kaos", "--quick", "--versus", "random"
    words += ("collector,favourite=8",)
    result = as_json(*words, "--workers", 2)
    files = "--picture", tmp_path / "s.svg", "--records", tmp_path / "s.csv"
    table = printed(*words, "--workers", 1, *files)
    with (tmp_path / "s.csv").open() as file:
        rows = [(r["recipe"], r["policy"], int(r["wins"])) for r in csv.DictReader(file)]
    assert rows == [
        (side, run["policy"], row["wins"])
        for side, recipe in (("policy", result), ("versus", result["versus"]))
        for run in recipe["runs"]
        for row in run["rows"]
    ]
    assert result["score"] == pytest.approx(np.mean([run["score"] for run in result["runs"]]))
    assert result["iqm_ci_low"] is result["chance_better_ci_high"] is None
    assert result["chance_better"] > 0.5
    assert f"a run of random and 1 more in a scenario: {result['chance_better']:.2f}" in table
    assert "half_with_networks" in (tmp_path / "s.svg").read_text()


@slow
@pytest.mark.usefixtures("small_suite")
def test_a_seed_gives_other_games_and_runs_that_play_alike_narrow_no_interval():
    bot = kaos_agents.load("random", "spin_race")
    alike = suite([SimpleNamespace(act=bot.act) for _ in range(5)], "spin_race", **QUICK)
    one, other = alike.runs[0], suite("random", "spin_race", seed=1, **QUICK)
    assert one.rows == alike.runs[1].rows != other.rows
    assert (alike.score_ci_low, alike.score_ci_high) == (one.score_ci_low, one.score_ci_high)
    assert alike.iqm_ci_low is None


@slow
@pytest.mark.usefixtures("small_suite", "scratch_folder", "no_curves")
def test_a_run_plays_the_frozen_rules_and_is_told_if_it_met_a_held_out_network():
    file = Path(_suite.__file__).parent / "held_out" / "spin_race_v0_wrecker.safetensors"
    game = {"name": "spin_race", "track": "." * 20}
    config = TINY_RUN | {"game": game, "league": {"opponents": {str(file): 1}}}
    with pytest.warns(UserWarning, match="different settings"):
        run = train(config, progress=False)
    with pytest.warns(UserWarning, match="with non-default track|wrecker, which is held out"):
        result, itself = suite(run, **QUICK), suite(file, **QUICK)
    assert (len(result.warnings), len(itself.warnings)) == (2, 1)
    assert "track" not in result.rows[0].settings
    assert json.loads(result.json_text())["runs"][0]["weights_sha256"]


def test_the_interquartile_mean_and_the_chance_of_being_better_by_hand():
    scores = np.array([[1.0, 2, 3, 100], [0, 4, 5, 6]])
    others = np.array([[0.5, 2, 9, 0], [0.5, 3, 9, 0], [7, 3, 9, 0]])
    no_interval = [np.nan, np.nan]
    assert statistics.interquartile_mean(scores) == pytest.approx([3.5, *no_interval], nan_ok=True)
    chance = pytest.approx([(2 / 6 + 3.5 / 6 + 0 + 1) / 4, *no_interval], nan_ok=True)
    assert statistics.probability_of_improvement(scores, others) == chance
    assert statistics.probability_of_improvement(scores, scores)[0] == 0.5


def simulated_runs(rng, runs, lead=0.0):
    """Scores in 12 scenarios. A run is better or worse in all of them, as trained agents are."""
    skill = 1 + lead + rng.normal(0, 0.1, (runs, 1))
    return np.linspace(1.2, 4, 12) * skill + rng.normal(0, 0.08, (runs, 12))


@pytest.mark.parametrize("runs", [statistics.MIN_RUNS, 10])
def test_the_bootstrap_intervals_hold_the_truth_where_a_stratified_one_fails(runs, monkeypatch):
    monkeypatch.setattr(statistics, "_RESAMPLES", 60)
    rng, held = np.random.default_rng(0), []
    many = simulated_runs(rng, 20_000)
    iqm, chance = trim_mean(many, 0.25, axis=None), (simulated_runs(rng, 20_000, 0.2) > many).mean()
    for _ in range(200):
        scores, better = simulated_runs(rng, runs), simulated_runs(rng, runs, 0.2)
        apart = np.take_along_axis(scores[None], rng.integers(runs, size=(60, runs, 12)), axis=1)
        control = np.quantile(trim_mean(apart.reshape(60, -1), 0.25, axis=1), [0.025, 0.975])
        ends = (
            statistics.interquartile_mean(scores),
            statistics.probability_of_improvement(better, scores),
        )
        checks = zip((*ends, control), (iqm, chance, iqm), strict=True)
        held.append([found[-2] <= truth <= found[-1] for found, truth in checks])
    of_iqm, of_chance, of_control = np.mean(held, axis=0)
    assert 0.91 <= of_iqm <= 0.99
    assert of_chance >= 0.91
    assert of_control < 0.6


@pytest.mark.parametrize("runs", [1, 3])
def test_the_score_and_the_worst_of_equal_scenarios_lie_in_their_intervals(runs):
    """Equal scenarios are the hardest case for the worst. A run is better or worse in all."""
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        rates = 0.25 + rng.normal(0, 0.03 * (runs > 1), (runs, 1))
        played = [
            [View(wins=w, games=400, win_rate=w / 400, fair_share=0.25) for w in run]
            for run in rng.binomial(400, rates, (runs, 8)).tolist()
        ]
        both = statistics.overall(played), statistics.worst(played)
        held.append([low <= 1 <= high for _, low, high in both])
    assert (np.mean(held, axis=0) >= 0.92).all()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["timed"], "no game is given"),
        (["timid", "--game", "super_kaos"], "did you mean 'timed'"),
        (["optimal", "--game", "spin_race"], "players"),
        (["random", "--game", "kaos", "--version", 1], "no version 1; this release has 2"),
        (["random", "random", "--game", "kaos"], "random and random are the same policy"),
        (["champion", "champion_v0", "--game", "kaos"], "are the same policy"),
        (["random", "--game", "kaos", "--seed", -1], "seed is -1"),
        (["random", "--game", "kaos", "--players", 3], "No such option"),
        (["random"] * 101 + ["--game", "kaos"], "1 to 100 runs; got 101"),
    ],
)
def test_bad_input_is_named(words, cause):
    assert cause in refusal("suite", *words)


def test_the_manual_lists_every_scenario():
    page = (Path(__file__).parents[2] / "docs/reference/suite.md").read_text("utf-8")
    for game, plan in SUITES.items():
        for scenario in plan.scenarios:
            assert f"| `{scenario.name}` | {scenario.game(game).num_players} |" in page
