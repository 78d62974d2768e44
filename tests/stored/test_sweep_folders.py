"""A sweep finds the runs in its folder, of any release, and takes no other run for them.

`sweep_4` is from commit a6b4d1d. The run in its `sweep` began from the weights in its `start`.
"""

import shutil
from pathlib import Path

import pytest

from command_line import TINY_RUN
from every_game import FIXTURES
from kaos_train import sweep, train
from kaos_train._config import as_assignments
from kaos_train._sweep.planning import plan
from kaos_train._sweep.results import match_existing_folders

SUPER_KAOS = ["game.name=super_kaos", "game.num_players=4"]
FINE_TUNED = ["start_from=./start", "ppo.learning_rate=1e-3", "ppo.entropy=0.01"]

pytestmark = pytest.mark.usefixtures("scratch_folder")


def is_found(*overrides, config=TINY_RUN, seed=0):
    (run,) = match_existing_folders(
        plan(config, [seed], {}, as_assignments(overrides)), Path("sweep")
    )
    return Path("sweep", run.name).exists()


@pytest.mark.parametrize(
    ("change", "is_the_same"),
    [
        ("game.bonus_steps=2", True),
        ("checkpoint_seconds=5", True),
        ("ppo.schedule_steps=256", True),
        ("game.bonus_steps=0", False),
        ("game.redeal=when_stuck", False),
        ("network.memory=2", False),
        ("ppo.schedule_steps=128", False),
        ("league.opponents={latest: 0.2, bots: 0.6, earlier: 0.2}", False),
    ],
)
def test_a_run_is_found_by_all_that_decides_its_training(change, is_the_same):
    shutil.copytree(FIXTURES / "sweep_2", "sweep")
    assert is_found(*SUPER_KAOS, change) == is_the_same
    assert not is_found(*SUPER_KAOS, change, seed=1)


def test_a_released_run_is_found_while_its_start_is_unchanged():
    shutil.copytree(FIXTURES / "sweep_4", ".", dirs_exist_ok=True)
    assert is_found(*FINE_TUNED)
    (tuned,) = Path("sweep").glob("*-seed-0/weights.safetensors")
    shutil.copy(tuned, "start")
    assert not is_found(*FINE_TUNED)


def test_an_edited_config_file_does_not_make_it_another_run():
    shutil.copytree(FIXTURES / "sweep_4", ".", dirs_exist_ok=True)
    (file,) = Path("sweep").glob("*-seed-0/config.yaml")
    file.write_text(file.read_text().replace("epochs: 1", "epochs: 3"))
    assert not is_found(*FINE_TUNED, "ppo.epochs=3")


@pytest.mark.slow
def test_a_released_run_resumes_without_its_start():
    shutil.copytree(FIXTURES / "sweep_4" / "sweep", "sweep")
    (folder,) = Path("sweep").iterdir()
    train(resume=folder, steps=320, progress=False)
    assert "learning_rate: [0.001, 0.001]" in (folder / "config.yaml").read_text()


@pytest.mark.slow
def test_a_new_run_is_found_under_another_hash_while_its_start_is_unchanged():
    train(TINY_RUN, steps=64, out="start", progress=False)
    options = {"against": "collector", "games": 2, "workers": 1, "out": "sweep"}
    name = sweep(TINY_RUN, seeds=[0], overrides=FINE_TUNED, **options).runs[0].folder
    Path("sweep", name).rename(f"sweep/0123456789{name[10:]}")
    assert is_found(*FINE_TUNED)
    train(resume="start", steps=128, progress=False)
    assert not is_found(*FINE_TUNED)


@pytest.mark.slow
def test_a_sweep_of_version_0_2_keeps_its_run_when_it_is_widened():
    (stored,) = Path(shutil.copytree(FIXTURES / "sweep_2", "sweep")).glob("*/weights.safetensors")
    before, vary = stored.read_bytes(), {"game.penalty_steps": [2, 0]}
    options = {"against": "collector", "games": 10, "workers": 1, "out": "sweep"}
    result = sweep(TINY_RUN, seeds=[0], vary=vary, overrides=SUPER_KAOS, **options)
    assert (result.skipped, result.runs[0].folder) == (1, stored.parent.name)
    assert stored.read_bytes() == before
    assert result.rows[1].settings["penalty_steps"] == 0
    assert result.rows[1].settings_from["penalty_steps"] == "--vary"
