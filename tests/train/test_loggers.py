"""`logger=`: a run's metrics reach Stable-Baselines3's outputs and a stand-in for a tracker."""

import csv
import json
from pathlib import Path

import pytest
from stable_baselines3.common.logger import Logger

import kaos_train
from command_line import TINY_RUN, printed, refusal
from every_game import same
from own_objectives import Tracker, fewer_cards
from tiny_runs import metric, state, train

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("tiny_yaml", "no_curves")]


def test_every_kind_of_logger_gets_every_rollouts_metrics():
    writer, inside, made = Tracker(), Tracker(), []

    def make(folder):
        made.append(Tracker(folder))
        return Logger(None, made)

    folder = train(TINY_RUN, loss=fewer_cards, logger=[writer, Logger(None, [inside]), make])
    for tracker in writer, inside, *made:
        assert list(tracker.rows) == [64, 128, 192, 256]
        for name in "train/value_loss", "train/extra_loss", "games/ended":
            assert [row[name] for row in tracker.rows.values()] == metric(folder, name).tolist()
    assert [tracker.is_closed for tracker in (writer, inside, *made)] == [False, False, True]
    assert (folder / "tracked.json").is_file()
    assert any((folder / "tensorboard").iterdir())
    assert same(state(folder), state(train(TINY_RUN, loss=fewer_cards)))


def test_a_resumed_run_keeps_the_files_of_the_formats():
    words = "--games", 0, "--logger", "CSV", "json", "stdout"
    assert "value_loss" in printed("train", "tiny.yaml", "--steps", 128, "--out", "run", *words)
    printed("train", "--resume", "run", "--steps", 256, *words)
    files = Path("run/logs/progress.csv"), Path("run/logs/progress-128.csv")
    rows = [row for file in files for row in csv.DictReader(file.read_text().splitlines())]
    assert [row["time/total_timesteps"] for row in rows] == ["64", "128", "192", "256"]
    last = json.loads(Path("run/logs/progress-128.json").read_text().splitlines()[-1])
    assert last["train/value_loss"] == metric("run", "train/value_loss")[-1]


def test_a_bad_logger_is_refused():
    for logger, cause in [("wandb", "unknown log format"), (3, "logger must be an SB3 Logger")]:
        with pytest.raises(ValueError, match=cause):
            train(TINY_RUN, logger=logger, out="run")
    assert not Path("run").exists()
    with pytest.raises(ValueError, match="the logger function returned None"):
        train(TINY_RUN, logger=lambda folder: None)
    with pytest.raises(ValueError, match="cannot share one logger"):
        kaos_train.sweep(TINY_RUN, logger=Tracker())
    assert "or one of stdout, log, json, csv" in refusal("train", "tiny.yaml", "--logger", "wandb")
