"""Signals, lost workers and lost memory: what stops does so in order, and loses no checkpoint."""

import contextlib
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import filelock
import loky
import psutil
import pytest

import kaos_agents
from command_line import KAOS, TINY_RUN, kaos, refusal, wait_for
from dask_cluster import start_scheduler, start_worker
from every_game import run_python, same
from kaos_train import tournament, train
from kaos_train._learn.trainer import Trainer
from kaos_train._parallel import Stopped, Workers, stop_signals, stopping
from kaos_train._parallel.workers import MAX_TRIES
from kaos_train._runs import read_checkpoint

SWEEP = "sweep tiny.yaml --against collector --games 4 --out sweep"

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("tiny_yaml")]


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


def start(stack, words):
    """In a process group of its own, as a shell would start it."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen([*KAOS, *words.split()], process_group=0, **options)
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def saved_steps(pattern="sweep/*"):
    files = sorted(Path().glob(f"{pattern}/checkpoint.safetensors"))
    return [read_checkpoint(file.parent)[1]["steps"] for file in files]


def is_training(count, root="sweep"):
    """The first two events of a run's log take about 120 bytes."""
    return sum(log.stat().st_size > 200 for log in Path(root).glob("**/tensorboard/*")) >= count


def signal_in_the_second_rollout(monkeypatch, *numbers):
    advance, said = Trainer.advance, []

    def interrupted(self, callback):
        for number in numbers if self.steps == 64 else ():
            signal.raise_signal(number)
            said.append(sys.stderr.buffer.getvalue().decode())
        return advance(self, callback)

    monkeypatch.setattr(Trainer, "advance", interrupted)
    return said


def test_the_first_ctrl_c_is_answered_at_once_and_the_second_stops(monkeypatch):
    said = signal_in_the_second_rollout(monkeypatch, signal.SIGINT, signal.SIGINT)
    result = kaos("train", "tiny.yaml", "--out", "run", "--set", "checkpoint_seconds=0")
    assert len(said) == 1
    assert "Ctrl-C again stops at once" in said[0]
    assert (result.exit_code, "stopped after 64 steps" in result.stderr) == (130, True)
    assert saved_steps("run") == [64]


def test_a_repeated_sigterm_still_gets_its_checkpoint(monkeypatch):
    signal_in_the_second_rollout(monkeypatch, signal.SIGTERM, signal.SIGTERM)
    assert kaos("train", "tiny.yaml", "--out", "run").exit_code == 143
    assert saved_steps("run") == [128]


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGTERM, os.kill), (signal.SIGTERM, os.killpg), (2, os.killpg)]
)
def test_a_signal_stops_a_sweep_of_two_workers_in_order(stack, number, send):
    process = start(stack, f"{SWEEP} --seeds 0 1 2 --steps 1e9 --workers 2")
    wait_for(lambda: is_training(2), "both runs")
    send(process.pid, number)
    said = process.communicate(timeout=300)[1]
    assert process.returncode == 128 + number
    assert [line[:18] for line in said.splitlines()] == ["kaos: stopping aft", "kaos: the sweep wa"]
    assert len(saved_steps()) == 2
    assert min(saved_steps()) > 0


def test_a_second_ctrl_c_ends_workers_that_are_in_a_long_rollout(stack):
    slow = "--set ppo.epochs=1000 ppo.minibatch=2 ppo.rollout_steps=512"
    process = start(stack, f"{SWEEP} --seeds 0 1 --workers 2 {slow}")
    wait_for(lambda: len([*Path("sweep").glob("*/tensorboard/*")]) == 2, "both runs")
    process.send_signal(signal.SIGINT)
    assert any("Ctrl-C again" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert process.wait(120) == 130
    assert saved_steps() == [0, 0]
    first, second = Path("sweep").glob("*-seed-*")
    for run in first, second:
        with filelock.FileLock(run / ".lock", timeout=0):
            pass


def first_rows():
    """They hold the clock's time, so a run that began again would have others."""
    return [
        file.read_text().splitlines()[1] for file in sorted(Path("sweep").glob("*/progress.csv"))
    ]


def assert_it_went_on(process, before):
    assert process.wait(600) == 0, process.stderr.read()
    assert first_rows() == before
    run = json.loads(Path("sweep/sweep.json").read_text())["runs"][0]
    unbroken = train(TINY_RUN, steps=run["steps"], progress=False)
    assert same(
        *(kaos_agents.load(f, "kaos").arrays for f in (unbroken, Path("sweep", run["folder"])))
    )


def test_a_run_whose_process_is_killed_goes_on_from_its_checkpoint(stack):
    process = start(
        stack, f"{SWEEP} --seeds 0 1 --steps 1280 --workers 2 --set checkpoint_seconds=0"
    )
    before = wait_for(lambda: len(rows := first_rows()) == 2 and rows, "checkpoints")
    children = psutil.Process(process.pid).children()
    workers = [child for child in children if "--process-name" in child.cmdline()]
    assert len(workers) == 2
    for worker in workers:
        worker.kill()
    assert min(saved_steps()) < 1280
    assert_it_went_on(process, before)


def test_a_run_whose_dask_worker_is_lost_goes_on_from_its_checkpoint(stack, tmp_path):
    address = start_scheduler(stack, tmp_path / "s")
    doomed = start_worker(stack, tmp_path / "a", address, "--no-nanny")
    words = f"{SWEEP} --seeds 0 --steps 640 --set checkpoint_seconds=0 --scheduler {address}"
    process = start(stack, words)
    before = wait_for(first_rows, "a checkpoint")
    doomed.kill()
    (steps,) = saved_steps()
    assert steps < 640
    start_worker(stack, tmp_path / "b", address)
    assert_it_went_on(process, before)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_sweep_leaves_nothing_running_on_a_cluster(stack, tmp_path, number):
    address = start_scheduler(stack, tmp_path / "s")
    worker = psutil.Process(start_worker(stack, tmp_path / "a", address, "--no-nanny").pid)
    words = f"{SWEEP} --seeds 0 1 --steps 1e9 --set checkpoint_seconds=1e6 --scheduler {address}"
    process = start(stack, words)
    wait_for(lambda: is_training(1, tmp_path / "a"), "a run")
    process.send_signal(number)
    process.communicate(timeout=300)
    if number == signal.SIGINT:
        (steps,) = saved_steps()
        assert (process.returncode, steps > 0) == (130, True)
    wait_for(lambda: not [*tmp_path.glob("a/kaos-*")], "the run to end")
    results = {}
    with Workers(None, address) as pool:  # its one thread is free, and it trains for others
        pool.run([os.getpid], results.__setitem__, last_saved=int)
    assert results == {0: worker.pid}


@pytest.fixture
def train_until_stopped():
    def job():  # local, so that its code is sent: a worker cannot import this file
        with stop_signals("stopping", defer=True) as asked_to_stop:
            Path(f"begun {os.getpid()}").touch()
            deadline = time.monotonic() + 300
            while not asked_to_stop() and time.monotonic() < deadline:
                time.sleep(0.01)
            return bool(asked_to_stop())

    return job


def test_a_signal_that_wakes_no_wait_still_gets_the_checkpoints(train_until_stopped):
    """The system may hand a signal to any thread. The main one then sees it between two waits."""

    def interrupt():
        wait_for(lambda: len([*Path().glob("begun *")]) == 2, "both jobs")
        signal.raise_signal(signal.SIGINT)

    results = {}
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(Stopped), stop_signals("stopping", defer=False), Workers(2, None) as pool:
        pool.run([train_until_stopped] * 2, results.__setitem__, last_saved=int)
    assert results == {0: True, 1: True}


def test_a_signal_while_a_checkpoint_is_fetched_does_not_lose_it(stack, tmp_path):
    address = start_scheduler(stack, tmp_path / "s")
    start_worker(stack, tmp_path / "a", address, "--no-nanny")
    signals, results = [KeyboardInterrupt()], {}

    def take(index, result):
        if signals:
            raise signals.pop()
        results[index] = result

    with pytest.raises(KeyboardInterrupt), Workers(None, address) as pool:
        pool.run([partial(str, "saved")], take, last_saved=int)
    assert results == {0: "saved"}


def test_a_dask_worker_with_two_threads_trains_one_run_at_a_time(stack, tmp_path, caplog):
    def job():
        Path("training").touch(exist_ok=False)
        time.sleep(0.3)
        Path("training").unlink()

    address, results = start_scheduler(stack, tmp_path / "s"), {}
    start_worker(stack, tmp_path / "a", address, "--no-nanny", "--nthreads", "2")
    with Workers(None, address) as pool, pytest.raises(FileExistsError):
        pool.run([job] * 4, results.__setitem__)  # other jobs do overlap
    wait_for(lambda: not (tmp_path / "a" / "training").exists(), "those jobs")
    with Workers(None, address) as pool:
        pool.run([job] * 3, results.__setitem__, last_saved=int)
    assert results.keys() >= {0, 1, 2}
    assert caplog.text.count("--nthreads 1") == 1


def test_a_scheduler_that_is_lost_is_named(stack, tmp_path):
    address = start_scheduler(stack, tmp_path / "s")
    (scheduler,) = [p for p in psutil.Process().children() if "scheduler" in p.cmdline()]
    start_worker(stack, tmp_path / "a", address, "--no-nanny")

    def take(index, result):
        scheduler.terminate()
        return int

    with (
        Workers(None, address) as pool,
        pytest.raises(ConnectionError, match="lost the connection"),
    ):
        pool.run([int], take)


def test_a_run_that_keeps_crashing_costs_the_others_nothing(train_until_stopped):
    def crash():
        while not [*Path().glob("begun *")]:
            time.sleep(0.01)
        os._exit(9)

    results = {}
    with pytest.raises(ChildProcessError), Workers(2, None) as pool:
        pool.run([crash, train_until_stopped], results.__setitem__, last_saved=int)
    assert results == {1: True}
    assert len([*Path().glob("begun *")]) == 1


class CtrlCWhenFreed:
    """Python swallows an exception in a finalizer, also that of a signal."""

    def __del__(self):
        signal.raise_signal(signal.SIGINT)


def during_the_notice(monkeypatch):
    def print_slowly(*_, **__):
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(stopping, "print", print_slowly, raising=False)
    signal.raise_signal(signal.SIGINT)


def while_the_first_is_raised(_):
    try:
        signal.raise_signal(signal.SIGINT)
    finally:
        signal.raise_signal(signal.SIGINT)


def both_in_finalizers(_):
    CtrlCWhenFreed()
    CtrlCWhenFreed()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "press", [during_the_notice, while_the_first_is_raised, both_in_finalizers]
)
def test_a_second_ctrl_c_is_not_lost_wherever_it_lands(monkeypatch, press):
    def long_rollout():
        time.sleep(30)
        Path("waited for").touch()

    def take(index, result):
        if presses:
            presses.pop()(monkeypatch)

    presses, before = [press], set(multiprocessing.active_children())
    with pytest.raises(Stopped), stop_signals("stopping", defer=False), Workers(2, None) as pool:
        pool.run([int, long_rollout], take, last_saved=int)
    assert not Path("waited for").exists()
    assert set(multiprocessing.active_children()) <= before


def test_a_second_ctrl_c_while_workers_are_ended_leaves_none(monkeypatch):
    def end_and_interrupt(executor, **options):
        shutdown(executor, **options)
        raise KeyboardInterrupt

    shutdown, before = loky.ProcessPoolExecutor.shutdown, set(multiprocessing.active_children())
    monkeypatch.setattr(loky.ProcessPoolExecutor, "shutdown", end_and_interrupt)
    with pytest.raises(KeyboardInterrupt), Workers(2, None) as pool:
        pool.run([int, int], lambda *_: None)
    assert set(multiprocessing.active_children()) <= before


def test_a_signal_after_a_runs_last_check_still_stops_what_follows():
    with pytest.raises(Stopped), stop_signals("stopping", defer=True):
        signal.raise_signal(signal.SIGTERM)
    with stop_signals("stopping", defer=True) as asked_to_stop:
        assert asked_to_stop() is None


def test_workers_neither_run_the_users_script_again_nor_import_its_neighbours():
    Path("project").mkdir()
    Path("project/script.py").write_text(
        "import kaos_train\n"
        "names = ['random', 'lookahead']\n"
        "print(kaos_train.tournament(names, 'spin_race', games=4, workers=2).names)"
    )
    Path("random.py").write_text("raise SystemExit('shadowed')")
    done = subprocess.run([sys.executable, "project/script.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "['random', 'lookahead']\n")
    assert "shadowed" not in done.stderr


def test_an_error_that_cannot_be_sent_back_is_told_all_the_same():
    class Odd(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    class Failing:
        def act(self, observation, action_mask, rng):
            raise Odd("this", "that")

    with pytest.raises(RuntimeError, match="Odd: this and that"):
        tournament([Failing(), "random"], "spin_race", games=2, workers=2)


def test_no_memory_in_torch_is_one_line_with_the_folder(monkeypatch):
    import torch

    monkeypatch.setattr(Trainer, "advance", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    said = refusal("train", "tiny.yaml", "--out", "my run").splitlines()[-1]
    assert said.startswith("kaos: there is not enough memory")
    assert said.endswith("my run keeps the checkpoint from step 0")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_tensorboard_is_one_line_with_the_path(monkeypatch):
    advance = Trainer.advance

    def fill_the_disk(self, callback):
        (log,) = Path("run/tensorboard").iterdir()
        log.unlink()
        log.symlink_to("/dev/full")
        return advance(self, callback)

    monkeypatch.setattr(Trainer, "advance", fill_the_disk)
    said = refusal("train", "tiny.yaml", "--out", "run").splitlines()[-1]
    assert said.startswith("kaos: run/tensorboard")
    assert said.endswith(": No space left on device")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_tournament_stops_in_one_line_even_while_its_workers_start(stack, number):
    process = start(stack, "tournament random lookahead --game spin_race --games 1e7 --workers 2")
    children = psutil.Process(process.pid).children
    wait_for(lambda: len(children()) == 4 and children()[-1].cpu_times().user > 0.05, "workers")
    os.killpg(process.pid, number)
    said = process.communicate(timeout=300)[1]
    assert (process.returncode, said) == (
        128 + number,
        "kaos: stopping; Ctrl-C again stops at once\n",
    )


def test_a_daemon_plays_the_jobs_itself():
    script = """
import multiprocessing, kaos_train
def names(_):
    return kaos_train.tournament(["random", "lookahead"], "spin_race", games=4, workers=2).names
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(names, [0]))
"""
    assert run_python("-c", script).stdout == "[['random', 'lookahead']]\n"


def test_only_losses_with_no_checkpoint_between_count_against_a_job():
    def die_until_saved(times):
        with open("saves", "a") as saves:
            saves.write("x")
        return times if os.path.getsize("saves") > times else os._exit(9)

    jobs, results = [partial(die_until_saved, MAX_TRIES + 1), int], {}
    with Workers(2, None) as pool:
        pool.run(jobs, results.__setitem__, last_saved=lambda _: os.path.getsize("saves"))
    assert results == {0: MAX_TRIES + 1, 1: 0}
    os.remove("saves")
    with Workers(2, None) as pool, pytest.raises(ChildProcessError, match="status 9"):
        pool.run(jobs, results.__setitem__, last_saved=lambda _: 0)
    assert os.path.getsize("saves") == MAX_TRIES
