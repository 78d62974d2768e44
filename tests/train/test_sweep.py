"""Sweeps on this machine and on a real Dask cluster, all of it on 127.0.0.1."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import filelock
import numpy as np
import pytest

import kaos_agents
from command_line import KAOS, TINY_RUN, as_json, kaos, wait_for
from dask_cluster import start_scheduler, start_worker
from every_game import FIXTURES, Idle
from kaos_agents._core import NotFinite
from kaos_train import sweep, tournament, train
from kaos_train._config.document import read_document
from kaos_train._learn.trainer import Trainer
from kaos_train._parallel import cluster
from kaos_train._reports import mean_interval
from kaos_train._runs import read_checkpoint

pytestmark = pytest.mark.slow

QUICK = {"against": "collector", "games": 60, "workers": 1, "out": "sweep"}


@pytest.fixture(autouse=True)
def _keep_the_import_path(tiny_yaml, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def files_of_runs():
    """Each with the time when it was written."""
    paths = (path for path in Path("sweep").glob("*/[!.]*") if path.is_file())
    return {(path, path.stat().st_mtime_ns) for path in paths}


def test_each_seed_and_setting_is_a_run_and_the_rows_sum_them_up():
    words = "tiny.yaml --seeds 3 4 --vary network.layers=[8],[4,4] --against collector --workers 1"
    result = as_json("sweep", *words.split(), "--games", 60, "--steps", 128)
    folder = Path("runs/kaos-sweep")
    assert json.loads((folder / "sweep.json").read_text()) == result
    assert len((folder / "sweep.csv").read_text().splitlines()) == 5
    assert (folder / "sweep.png").read_bytes().startswith(b"\x89PNG")
    configs = [read_document(folder / r["folder"] / "config.yaml").values for r in result["runs"]]
    made = [(config["network"]["layers"], config["seed"], config["steps"]) for config in configs]
    assert made == [([8], 3, 128), ([8], 4, 128), ([4, 4], 3, 128), ([4, 4], 4, 128)]
    for row, runs in zip(result["rows"], [result["runs"][:2], result["runs"][2:]], strict=True):
        mean, low, high = mean_interval([run["scores"][0]["win_rate"] for run in runs])
        assert (row["varied"], row["win_rate"]) == (runs[0]["varied"], mean)
        assert 0 <= row["ci_low"] <= max(low, 0) < min(high, 1) + 1e-9
        assert min(high, 1) <= row["ci_high"] > row["ci_low"]
    alone = train(TINY_RUN, seed=3, steps=128, progress=False)
    hashed = result["runs"][0]["scores"][0]["weights_sha256"]
    assert kaos_agents.load(alone, "kaos").sha256 == hashed


def test_a_sweep_that_is_started_again_does_only_what_is_new():
    first = sweep(TINY_RUN, seeds=[0], **QUICK)
    assert np.isnan(first.rows[0].ci_low)
    before = files_of_runs()
    assert sweep(TINY_RUN, seeds=[0], **QUICK).json_text() == first.json_text()
    assert files_of_runs() == before
    assert sweep(TINY_RUN, seeds=[0], **QUICK | {"games": 30}).rows[0].games == 30
    assert [path.name for path, _ in files_of_runs() - before] == ["result.json"]
    wider = sweep(TINY_RUN, seeds=[0], vary={"ppo.epochs": [1, 2]}, **QUICK)
    trained = [path for path, _ in files_of_runs() - before if path.name == "weights.safetensors"]
    assert trained == [Path("sweep", wider.runs[1].folder, "weights.safetensors")]
    assert wider.skipped == 1


def test_a_run_that_diverges_is_reported_and_the_others_go_on(monkeypatch):
    advance = Trainer.advance

    def diverge_on_seed_0(self, callback):
        if self.config.seed == 0:
            raise NotFinite("the loss became nan")
        return advance(self, callback)

    monkeypatch.setattr(Trainer, "advance", diverge_on_seed_0)
    result = kaos("sweep", "tiny.yaml", "--seeds", 0, 1, "--workers", 1, "--games", 10, "--json")
    assert result.exit_code == 1
    summary = json.loads(result.stdout)
    assert "the loss became nan" in summary["runs"][0]["failure"]
    assert [row["seeds"] for row in summary["rows"]] == [[1], [1]]


def test_an_interrupted_run_of_a_sweep_goes_on_from_its_checkpoint(monkeypatch):
    whole = sweep(TINY_RUN, seeds=[0], **QUICK | {"out": "whole"})
    advance, rollouts = Trainer.advance, []

    def interrupt_the_second(self, callback):
        rollouts.append(self.steps)
        if len(rollouts) == 2:
            signal.raise_signal(signal.SIGINT)
        return advance(self, callback)

    monkeypatch.setattr(Trainer, "advance", interrupt_the_second)
    words = "sweep tiny.yaml --seeds 0 --against collector --games 60 --out sweep"
    stopped = kaos(*words.split())
    assert (stopped.exit_code, "same command" in stopped.stderr) == (130, True)
    assert as_json(*words.split()) == json.loads(whole.json_text())
    assert rollouts == [0, 64, 128, 192]


def test_the_workers_of_a_killed_sweep_write_their_checkpoints_and_stop():
    words = "sweep tiny.yaml --seeds 0 1 --steps 1e5 --workers 2 --out sweep"
    with subprocess.Popen([*KAOS, *words.split()]) as process:
        try:
            wait_for(lambda: len([*Path("sweep").glob("*/tensorboard/*")]) == 2, "both runs")
        finally:
            process.kill()
    first, second = Path("sweep").glob("*-seed-*")
    for run in first, second:
        with filelock.FileLock(run / ".lock", timeout=300):
            assert read_checkpoint(run)[1]["steps"] < 100_000
        assert not (run / "result.json").exists()


@pytest.mark.usefixtures("small_suite")
def test_a_cluster_that_loses_a_worker_gives_the_local_results(tmp_path):
    distributed = pytest.importorskip("distributed")
    train(TINY_RUN, seed=9, out="earlier/run", progress=False)
    Path("only_here.py").write_text(
        "def bot(view, action_mask, rng):\n    return action_mask.argmax()\n"
    )
    swept = "sweep tiny.yaml --seeds 0 1 --steps 1024 --games 60 --set start_from=earlier/run"
    played = "tournament earlier/run only_here:bot collector --games 30"
    scored = "suite only_here:bot champion --game spin_race --quick"
    with ExitStack() as stack:
        address = start_scheduler(stack, tmp_path / "s")
        start_worker(stack, tmp_path / "a", address)
        doomed = start_worker(stack, tmp_path / "b", address, "--no-nanny")
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=300)

        command = [*KAOS, *swept.split(), "--out", "remote", "--scheduler", address, "--json"]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(process.kill)
        wait_for(lambda: [*tmp_path.glob("b/kaos-*/run/checkpoint.safetensors")], "a run on it")
        doomed.kill()
        remote = json.loads(process.communicate(timeout=600)[0])
        assert len(client.nthreads()) == 1
        events = [event for _, event in client.get_events("all")]
        assert any(event.get("processing-tasks") for event in events), "no run was lost"
        remote_tournament = as_json(*played.split(), "--scheduler", address)
        remote_suite = as_json(*scored.split(), "--scheduler", address)

    assert remote == as_json(*swept.split(), "--out", "local", "--workers", 2)
    assert remote_tournament == as_json(*played.split(), "--workers", 1)
    assert remote_suite == as_json(*scored.split(), "--workers", 1)
    assert len(remote["runs"]) == 2
    for run in (run["folder"] for run in remote["runs"]):
        for name in "weights.safetensors", "config.yaml":
            assert Path("remote", run, name).read_bytes() == Path("local", run, name).read_bytes()
        assert [*Path("remote", run, "tensorboard").iterdir()]
    del sys.modules["only_here"]


def test_a_scheduler_that_does_not_answer(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ValueError, match=f"no Dask scheduler answered at {address}"):
            tournament(["random", "collector"], "kaos", scheduler=address)


class Locked(Idle):
    def __init__(self):
        self.lock = threading.Lock()


RACE = TINY_RUN | {"game": {"name": "spin_race", "num_players": 2}}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"vary": {"league.opponents": [{"bots": 1}, {"colector": 1}]}}, "mean 'collector'"),
        ({"vary": {"start_from": [None, "nowhere/run"]}}, "no such weights file"),
        ({"vary": {"start_from": [None, "champion"]}}, "whose network is"),
        ({"vary": {"start_from": [None, "collector"]}}, "not a network"),
        ({"vary": {"game.num_players": [3, 2]}, "against": [["random"] * 2]}, "needs 1"),
        (
            {
                "config": RACE | {"league": {"opponents": {"optimal": 1}}},
                "vary": {"game.num_players": [2, 3]},
                "against": "random",
            },
            "optimal",
        ),
        (
            {
                "config": TINY_RUN | {"game": "kaos", "ppo": {"rollout_steps": 2}},
                "vary": {"ppo.games": [8, 2_000_000]},
            },
            "at most 16 GiB",
        ),
        ({"against": Locked(), "workers": 2}, "cannot be sent to another process"),
        ({"out": "blocked"}, r"sweep\.png: this is a folder"),
    ],
)
def test_a_fault_is_found_before_the_first_run(arguments, cause):
    Path("blocked/sweep.png").mkdir(parents=True)
    with pytest.raises(ValueError, match=cause):
        sweep(**{"config": TINY_RUN, "seeds": [0, 1], **QUICK, **arguments})
    assert not [*Path().rglob("*.safetensors")]


def test_a_run_that_was_trained_on_or_damaged_is_found_before_the_first_run():
    first = sweep(TINY_RUN, seeds=[1], **QUICK)
    home = first.folder / first.runs[0].folder
    train(resume=home, steps=512, progress=False)
    assert not (home / "result.json").exists()
    with pytest.raises(ValueError, match=r"trained for 512 steps.*sweep asks for 256"):
        sweep(TINY_RUN, seeds=[0, 1], **QUICK)
    (home / "checkpoint.safetensors").write_bytes(b"")
    with pytest.raises(ValueError, match="the file is incomplete"):
        sweep(TINY_RUN, seeds=[0, 1], **QUICK)
    assert len([*first.folder.glob("*-seed-*")]) == 1


def test_a_damaged_result_is_measured_again():
    first = sweep(TINY_RUN, seeds=[0], **QUICK)
    path = first.folder / first.runs[0].folder / "result.json"
    sound = path.read_text()
    assert '"win_rate": 0.' in sound
    path.write_text(sound.replace('"win_rate": 0.', '"win_rate": 0.9'))
    assert sweep(TINY_RUN, seeds=[0], **QUICK).json_text() == first.json_text()
    assert path.read_text() == sound


def test_a_released_sweep_keeps_its_runs_and_loses_the_scores_made_under_a_cap():
    shutil.copytree(FIXTURES / "sweep_1", "sweep")
    small = ["ppo.games=32", "network.layers=[4]", "network.value_layers=[4]"]
    preset = FIXTURES / "kaos_preset_1.yaml"
    result = sweep(preset, seeds=[0], steps=256, overrides=small, **QUICK | {"games": 10})
    assert (result.skipped, result.runs[0].folder) == (1, "fad02177c7-seed-0")
    assert result.runs[0].scores[0].settings["max_cycles"] == 3000
