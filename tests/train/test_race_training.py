"""The race's training script runs, and its preset learns."""

import pytest

import kaos_agents
import kaos_train

pytestmark = pytest.mark.slow


def test_the_script_trains_and_rates_its_agent(script_output):
    text = script_output("train_spin_race.py", "--steps", 1, "--games", 10)
    assert "Against perfect play it wins exactly" in text


def test_a_short_run_of_the_preset_learns_to_beat_random_play(tmp_path):
    overrides = ["game.num_players=2", "threads=1", "ppo.games=1024"]
    run = kaos_train.train(
        "spin_race", steps=200_000, out=tmp_path / "run", overrides=overrides, progress=False
    )
    optimal, learner, random = (
        kaos_agents.load(name, "spin_race", num_players=2) for name in ("optimal", run, "random")
    )
    assert optimal.exact_win_rate(learner, random) > 0.6
