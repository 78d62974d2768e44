"""What was stored before a setting existed is found again, and nothing in it is done twice."""

import shutil
from pathlib import Path

import pytest

from command_line import TINY_RUN
from every_game import FIXTURES
from kaos_env._base import read_arrays
from kaos_train import sweep, train
from kaos_train._sweep.planning import plan

SUPER_KAOS = ["game.name=super_kaos", "game.num_players=4"]


@pytest.mark.parametrize(
    ("game", "name"),
    [("kaos", "a9ff8113f4"), ("super_kaos", "0d6736c97f"), ("spin_race", "c80f50cc16")],
)
def test_a_sweeps_run_has_the_name_that_version_0_2_gave_it(game, name):
    assert plan({"game": game}, [0], {}, [])[0].name == f"{name}-seed-0"


@pytest.mark.parametrize(
    ("setting", "values"),
    [
        ("bonus_steps", [2, 0]),
        ("push_steps", [2, 0]),
        ("penalty_steps", [2, 0]),
        ("bonus_from", [4, 3]),
        ("sand_spread", [0, 3]),
        ("redeal", ["never", "when_stuck"]),
    ],
)
def test_a_newer_setting_changes_the_name_unless_it_has_its_default(setting, values):
    usual, other = plan({"game": "super_kaos"}, [0], {f"game.{setting}": values}, [])
    assert usual.name == "0d6736c97f-seed-0" != other.name


@pytest.mark.slow
@pytest.mark.usefixtures("scratch_folder")
def test_a_sweep_of_version_0_2_keeps_its_run_and_its_scores_when_it_is_widened(monkeypatch):
    monkeypatch.setattr("kaos_train._reports.metadata.__version__", "0.2.0")
    (stored,) = Path(shutil.copytree(FIXTURES / "sweep_2", "sweep")).glob("*/result.json")
    before, vary = stored.read_bytes(), {"game.penalty_steps": [2, 0]}
    options = {"against": "collector", "games": 10, "workers": 1, "out": "sweep"}
    result = sweep(TINY_RUN, seeds=[0], vary=vary, overrides=SUPER_KAOS, **options)
    assert (result.skipped, result.runs[0].folder) == (1, stored.parent.name)
    assert stored.read_bytes() == before
    assert result.rows[1].settings["penalty_steps"] == 0
    assert result.rows[1].settings_from["penalty_steps"] == "--vary"


@pytest.mark.slow
def test_weights_have_the_header_of_version_0_2_so_that_their_hash_stays(tmp_path):
    folder = train(TINY_RUN, overrides=SUPER_KAOS, out=tmp_path / "run", progress=False)
    now, then = (
        read_arrays(run / "weights.safetensors", "weights", 1)[1] | {"version": None}
        for run in (folder, *(FIXTURES / "sweep_2").iterdir())
    )
    assert now == then
