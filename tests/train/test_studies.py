"""Sweeps with the suite and the dump report as measures, and their pictures."""

import csv
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from command_line import TINY_RUN, as_json
from every_game import Idle
from kaos_train import dump_report, suite, sweep
from kaos_train._eval import FIRST_EVAL_SEED
from kaos_train._sweep.measures import RunEvaluator
from kaos_train._sweep.metrics import compute_metrics

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("tiny_yaml", "no_curves")]

SUPER = TINY_RUN | {
    "game": TINY_RUN["game"]
    | {"name": "super_kaos", "num_players": 6, "board": [["glass", "teddy"]] * 6}
}
QUICK = {"seeds": [0, 1], "against": "timed", "games": 8, "steps": 128, "workers": 1, "out": "out"}


def drawn(result):
    result.draw(figure := Figure())
    return figure.axes


@pytest.mark.filterwarnings("ignore:These combinations trained identical")
def test_a_study_varies_one_key_at_a_time_and_draws_numbers_on_numeric_axes():
    vary = {"game.penalty_steps": [2, 8, 0], "ppo.optimizer": ["adam", "soap"]}
    result = sweep(
        SUPER, vary=vary, one_at_a_time=True, measures=["Dump", "clock"], **QUICK | {"games": 80}
    )
    combinations = [tuple(run.varied.values()) for run in result.runs[::2]]
    assert combinations == [(2, "adam"), (8, "adam"), (0, "adam"), (2, "soap")]

    run = result.runs[3]
    alone = dump_report(
        result.folder / run.folder, games=80, positions=0, clock_games=80, seed=FIRST_EVAL_SEED + 1
    )
    assert run.figures["dump_time"] == alone.dump_time[3].ticks_left
    assert run.figures["win_gain"] == 100 * alone.timing_test.win_gain.gain
    assert run.figures["dump_rate_late"] == 100 * alone.timing_test.dump_rate_late
    assert "verdicts in the timing test: " in str(result)
    assert run.figures["over_best"] == 100 * alone.clock_test.over_best.gain
    rows = {
        r.varied["game.penalty_steps"]: r for r in result.figures[:24] if r.figure == "dump_time"
    }
    assert rows[8].by_seed == [each.figures["dump_time"] for each in result.runs[2:4]]
    assert all(0 <= row.ci_low <= row.mean <= row.ci_high <= 4 for row in rows.values())
    with Path("out/sweep.csv").open() as file:
        assert float([*csv.DictReader(file)][3]["dump_time"]) == alone.dump_time[3].ticks_left
    assert "dump_time: the dump time" in str(result)

    panels = drawn(result)
    (times,) = (axes for axes in panels if axes.get_ylabel().startswith("the dump time,"))
    assert times.lines[0].get_xydata().tolist() == [[x, rows[x].mean] for x in (0, 2, 8)]
    band = times.collections[0].get_paths()[0].vertices.tolist()
    assert [8, rows[8].ci_low] in band
    curves, by_optimizer = panels[-2:]
    assert [line.get_label() for line in curves.lines] == ["0", "2", "8"]
    assert (len(curves.collections), len(by_optimizer.lines)) == (3, 2)
    assert curves.lines[0].get_xdata().tolist() == [64e-6, 128e-6]


@pytest.mark.usefixtures("small_suite")
def test_a_measure_that_is_added_costs_no_other_work(monkeypatch):
    words = "sweep tiny.yaml --seeds 0 --against collector --games 8 --workers 1 --out out"
    plain, asked, answer = as_json(*words.split()), [], RunEvaluator.measure
    monkeypatch.setattr(
        RunEvaluator, "measure", lambda a, name: asked.append(name) or answer(a, name)
    )
    with_suite = as_json(*words.split(), "--measure", "quick-suite")
    assert as_json(*words.split()) == plain
    assert as_json(*words.split(), "--measure", "quick_suite") == with_suite
    assert asked == ["quick_suite"]
    with pytest.warns(UserWarning, match="trained with non-default"):
        alone = suite(Path("out", plain["runs"][0]["folder"]), quick=True, workers=1)
    figures = {row["figure"]: row["mean"] for row in with_suite["figures"]}
    assert figures == {"suite_score": alone.score, "suite_worst": alone.worst}


def clock_answer(leads):
    """With intervals of 2 points either way."""
    leads = [{"gain": x, "ci_low": x - 0.02, "ci_high": x + 0.02} for x in leads]
    clocks = [{"ticks_left": n, "own_lead": x} for n, x in enumerate(leads)]
    return {"clock": {"clock_test": {"clocks": clocks}}}


@pytest.mark.parametrize("seeds", [3, 10])
def test_clocks_that_are_all_as_good_do_not_seem_to_beat_the_runs(seeds):
    draws = np.random.default_rng(0).normal(0, 0.01, (40, seeds, 16))
    leads = [compute_metrics(list(map(clock_answer, runs)))["over_best"] for runs in draws]
    assert np.mean([low <= 0 <= high for _, low, high in leads]) >= 0.95
    assert -2.5 / seeds**0.5 < np.mean([lead for lead, _, _ in leads]) < 0


def test_games_cut_short_under_a_clock_are_told_and_alike_names_get_a_panel_each():
    rivals = [Idle(), Idle()]
    rivals[0].name, rivals[1].name = (f"experiments/{n}/checkpoints/of/the/final/day" for n in "ab")
    config = SUPER | {"game": SUPER["game"] | {"ticks_per_round": 1}}
    result = sweep(config, measures="clock", **QUICK | {"against": rivals, "seeds": [0]})
    test = result.runs[0].measures["clock"]["clock_test"]
    test["clocks"][0]["truncated"] += 1000
    assert "games in the extra measures were truncated" in str(result)
    assert sum("wins against" in axes.get_title() for axes in drawn(result)) == 2


def test_a_grid_gets_a_line_for_each_other_value_and_a_wide_range_a_log_axis():
    vary = {"ppo.learning_rate": [1e-5, 1e-2], "network.layers": [[4], [8]]}
    result = sweep(TINY_RUN, vary=vary, **QUICK | {"seeds": [0], "against": "random"})
    (result.folder / result.runs[0].folder / "checkpoint.safetensors").unlink()
    rates, layers, *_ = drawn(result)
    assert (rates.get_xscale(), layers.get_xscale()) == ("log", "linear")
    legend = [text.get_text() for text in rates.get_legend().get_texts()]
    assert legend == ["network.layers=[4]", "network.layers=[8]"]
    again = sweep(TINY_RUN, vary=vary, **QUICK | {"seeds": [0], "against": "random"})
    assert [run.curve is None for run in again.runs] == [True, False, False, False]


@pytest.mark.parametrize(
    ("config", "arguments", "cause"),
    [
        (TINY_RUN, {"measures": "dump"}, "Kaos has no bonus sets"),
        (SUPER, {"measures": "dump", "vary": {"game.bonus_from": [4, 1]}}, "bonus_from is 1"),
        (SUPER, {"measures": ["dump"], "games": 10**6}, "for the dump measure"),
        (SUPER, {"measures": ["suit"]}, "did you mean 'suite'"),
        (SUPER, {"measures": ["suite", "quick_suite"]}, "not both"),
        (SUPER, {"measures": 3}, "measures must be a list .*; got 3"),
    ],
)
def test_a_measure_that_cannot_be_taken_is_refused_before_the_first_run(config, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        sweep(config, **QUICK | arguments)
    assert not Path("out").exists()
