"""The race's training script runs, and its preset learns."""

import runpy
import sys
from pathlib import Path

import pytest

import kaos_agents
import kaos_train

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "train" / "train_spin_race.py"


def test_the_script_trains_and_rates_its_agent(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [SCRIPT.name, "--steps", "1", "--games", "10"])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    assert "Against perfect play it wins exactly" in capsys.readouterr().out


def test_a_short_run_of_the_preset_learns_to_beat_random_play(tmp_path):
    overrides = ["game.num_players=2", "threads=1", "ppo.games=1024"]
    run = kaos_train.train(
        "spin_race", steps=200_000, out=tmp_path / "run", overrides=overrides, progress=False
    )
    optimal, learner, random = (
        kaos_agents.load(name, "spin_race", num_players=2) for name in ("optimal", run, "random")
    )
    assert optimal.exact_win_rate(learner, random) > 0.6
