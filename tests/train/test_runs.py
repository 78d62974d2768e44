"""Training runs: their folders, exact resuming, and what survives a crash."""

import csv
import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import kaos_agents
import kaos_train
from command_line import KAOS, TINY_RUN, refusal, wait_for
from every_game import same
from kaos_train._config import load_config
from kaos_train._learn.trainer import Trainer
from kaos_train._runs import read_checkpoint
from tiny_runs import LEAGUE_RUN, state, train

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("scratch_folder")]


def steps_saved(folder):
    path = Path(folder)
    return read_checkpoint(path)[1]["steps"] if (path / "checkpoint.safetensors").exists() else 0


def start_training(*words, **options):
    command = [*KAOS, "train", *words, "--games", "0", "--set", "checkpoint_seconds=0"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def test_a_run_folder_holds_its_story():
    folder = train(LEAGUE_RUN, steps=600, seed=3, out="mina körningar/första")
    config = load_config(folder / "config.yaml")
    assert (config.steps, config.seed, config.game.name) == (600, 3, "kaos_v0")
    assert {"kaos-env", "torch", "numba"} < json.loads(
        (folder / "versions.json").read_text()
    ).keys()
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    rows = list(csv.DictReader((folder / "progress.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["steps"]) for row in rows] == list(range(64, 641, 64))
    with_ends = [row for row in rows if float(row["games/ended"])]
    assert with_ends
    for row in with_ends:
        shares = [float(row[f"league_seats/{group}"]) for group in ("bots", "latest", "earlier")]
        assert sum(shares) == pytest.approx(1)
    board = EventAccumulator(str(folder / "tensorboard")).Reload()
    rates = [event.value for event in board.Scalars("train/learning_rate")]
    assert rates == pytest.approx(np.linspace(2e-3, 1e-4, 11)[:10])
    assert kaos_agents.load(folder, "kaos").settings["ticks_per_round"] == 4


def test_runs_without_a_folder_get_new_ones_and_a_seed_gives_one_run():
    first, again, other = (train(TINY_RUN, seed=seed) for seed in (1, 1, 2))
    assert [str(f) for f in (first, again, other)] == ["runs/kaos", "runs/kaos-2", "runs/kaos-3"]
    assert same(state(first), state(again))
    assert not same(state(first)[0], state(other)[0])


@pytest.mark.parametrize(
    "changes",
    [
        [],
        ["game=super_kaos", "league.players=[4, 6]", "network.kind=offers", "ppo.exploration=0.01"],
        ["game=spin_race", "ppo.optimizer=adam", "league.opponents={random: 1, earlier: 1}"],
        ["league.learner_seats=2"],
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(changes):
    config = load_config(LEAGUE_RUN, changes)
    whole = train(config, steps=768)
    parts = train(config, steps=64)
    for steps in 320, 768:
        train(resume=parts, steps=steps)
    assert same(state(whole), state(parts))
    assert (whole / "weights.safetensors").read_bytes() == (
        parts / "weights.safetensors"
    ).read_bytes()


def test_an_extended_run_holds_its_schedules_at_their_last_values():
    folder = train(resume=train(TINY_RUN, steps=128), steps=256)
    arrays, facts = read_checkpoint(folder)
    rates = arrays["history"][:, facts["metrics"].index("train/learning_rate")]
    assert rates == pytest.approx([2e-3, 1.05e-3, 1e-4, 1e-4])


def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one():
    Path("run.yaml").write_text(json.dumps(LEAGUE_RUN | {"steps": 10**9}))
    words = ["run.yaml", "--out", "run"]
    for sent in signal.SIGKILL, signal.SIGTERM, signal.SIGKILL:
        before, process = steps_saved("run"), start_training(*words)
        try:
            wait_for(lambda: steps_saved("run") > before or process.poll(), "a checkpoint")  # noqa: B023
            assert "in use" in refusal("train", "--resume", "run")
            process.send_signal(sent)
            process.communicate()
        finally:
            process.kill()
        assert process.returncode == (-sent if sent == signal.SIGKILL else 128 + sent)
        kaos_agents.load("./run", "kaos")
        words = ["--resume", "run"]
    total = steps_saved("run") + 128
    assert same(state(train(resume="run", steps=total)), state(train(LEAGUE_RUN, steps=total)))
    assert not list(Path("run").glob(".*.partial"))


def test_a_kill_in_the_middle_of_a_write_leaves_the_last_checkpoint():
    folder = train(TINY_RUN, out="run")
    before = state(folder)
    die_in_the_write = (
        "import os, kaos_train; os.fsync = lambda file: os.fstat(file).st_size > 50_000 and "
        "(os.ftruncate(file, 1000), os.kill(os.getpid(), 9));"
        "kaos_train.train(resume='run', steps=512)"
    )
    assert subprocess.run([sys.executable, "-c", die_in_the_write]).returncode == -9
    assert [path.stat().st_size for path in folder.glob(".checkpoint*.partial")] == [1000]
    assert same(state(folder), before)
    assert steps_saved(train(resume=folder, steps=512)) == 512


def test_a_full_disk_leaves_the_last_checkpoint():
    folder = train(TINY_RUN, out="run")
    before, room = state(folder), (folder / "checkpoint.safetensors").stat().st_size // 2
    process = start_training(
        *("--resume", "run", "--steps", "512"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    message = process.communicate()[1].decode()
    assert process.returncode == 2
    assert "checkpoint.safetensors" in message
    assert "Traceback" not in message
    assert same(state(folder), before)
    assert not list(folder.glob(".*.partial"))


def test_a_new_run_never_overwrites_one():
    folder = train(TINY_RUN, out="run")
    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    assert "already contains a run" in refusal("train", "kaos", "--out", "run")
    assert {path: path.read_bytes() for path in before} == before


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(monkeypatch):
    advance = Trainer.advance

    def poisoned(trainer, callback):
        if trainer.steps == 128:
            trainer.model.policy.mlp_extractor.value[0].bias.data[:] = np.nan
        return advance(trainer, callback)

    monkeypatch.setattr(Trainer, "advance", poisoned)
    with pytest.raises(FloatingPointError, match=r"(?i)nan.*last good checkpoint, from step 128"):
        train(TINY_RUN, out="run", overrides=["checkpoint_seconds=0"])
    assert steps_saved("run") == 128
    monkeypatch.setattr(Trainer, "advance", advance)
    assert same(state(train(resume="run")), state(train(TINY_RUN)))


def test_a_bad_config_leaves_no_folder():
    with pytest.raises(ValueError, match="did you mean 'collector'"):
        train(TINY_RUN, out="run", overrides=["league.opponents.colector=1"])
    assert not os.listdir()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"seed": 1}, "keeps its config, folder and seed"),
        ({"overrides": ["ppo.gamma=0.5"]}, "not ppo"),
        ({"steps": 64}, "has already taken 256"),
        ({"opponents": kaos_agents.load("random", "kaos")}, "against its league"),
        ({"resume": "nowhere"}, "contains no run to resume"),
    ],
)
def test_a_resumed_run_refuses_to_become_another(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        train(**{"resume": train(TINY_RUN), **arguments})


def test_a_run_can_start_from_a_network():
    first = train(TINY_RUN)
    second = train(TINY_RUN, seed=9, overrides=[f"start_from={first}", "ppo.learning_rate=0"])
    assert same(*(kaos_agents.load(folder, "kaos").arrays for folder in (first, second)))
    with pytest.raises(ValueError, match="whose network is"):
        train(TINY_RUN, overrides=[f"start_from={first}", "network.layers=[4]"])


def test_the_league_keeps_the_latest_and_a_ring_of_earlier_versions():
    trainer = Trainer(load_config(LEAGUE_RUN))
    trainer.start()
    versions = {}
    for _ in range(7):
        trainer.advance()
        versions[trainer.steps] = trainer.network().arrays
    *_, latest, one, two = (getattr(p, "arrays", None) for p in trainer.league.pool.policies)
    assert same([latest, one, two], [versions[448], versions[256], versions[384]])
    assert not same(one, two)


def test_a_short_run_of_the_preset_beats_random_play_and_wins_games_against_a_bot():
    folder = train("super_kaos", steps=300_000, overrides=["threads=1"])
    result = kaos_train.evaluate(folder, against=["random", "collector"], games=600)
    assert result["random"].ci_low > 0.5
    assert result["collector"].ci_low > 0.02
