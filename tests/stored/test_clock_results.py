"""Results from before the timing test open whole, and give no verdict.

Commit a6b4d1d made the fixtures, the first under NumPy 1.25 so that every later NumPy reads it.
Each of its entries is a pickle and the result's JSON.
"""

import gzip
import json
import pickle
import shutil

import pytest

from command_line import TINY_RUN
from every_game import FIXTURES
from kaos_train import sweep
from stored_objects import holds

pytestmark = pytest.mark.slow


def stored(name):
    fixture = gzip.decompress((FIXTURES / "clock_results_2.pkl.gz").read_bytes())
    data, figures = pickle.loads(fixture)[name]
    return pickle.loads(data), figures


@pytest.mark.parametrize("name", ["report", "comparison", "sweep"])
def test_a_result_keeps_its_clock_test_and_loses_its_verdict(name, tmp_path):
    result, figures = stored(name)
    assert holds(json.loads(result.json_text()), figures)
    assert "best clock" in str(result)
    assert "learned" not in str(result)
    assert "passed" not in str(result)
    result.save_records(tmp_path / "rows.csv")
    result.save_picture(tmp_path / "result.svg")
    assert "clock" in (tmp_path / "result.svg").read_text()


def test_a_report_says_that_it_has_no_timing_test():
    report = stored("report")[0]
    assert (report.timing_test, report.goes_back, report.stays) == (None, None, None)
    assert "has no timing test" in report.summary()
    assert report.dump_time[3].ticks_left == 2


@pytest.mark.usefixtures("scratch_folder")
def test_a_sweep_folder_keeps_its_clock_test_and_gains_the_timing_test():
    shutil.copytree(FIXTURES / "sweep_3", "out")
    options = {"seeds": [0], "against": "timed", "games": 10, "workers": 1, "out": "out"}
    options["overrides"] = ["game.name=super_kaos", "game.num_players=4"]
    result = sweep(TINY_RUN, measures="dump", **options)
    assert (result.skipped, "win_gain" in result.runs[0].figures) == (1, True)
    kept = json.loads((result.folder / result.runs[0].folder / "result.json").read_text())
    assert kept["measures"]["clock"]["answer"] == stored("sweep")[0].runs[0].measures["dump"]
