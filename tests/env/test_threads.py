"""Threads that share a batch or an environment take turns."""

import copy
import multiprocessing
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from every_game import (
    aec_env,
    every_game,
    gym_env,
    parallel_env,
    play,
    same,
    started,
    started_inner,
    vector_env,
)
from kaos_train import make_vec_env

GAME = "spin_race_v0"
ENDLESS = {"ticks_per_round": 1000, "num_players": 4}


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def at_once(*jobs):
    barrier = threading.Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: (barrier.wait(), job())[1], jobs))


def repeated(function, times):
    return lambda: [function() for _ in range(times)]


@pytest.mark.slow
@every_game
@pytest.mark.parametrize("threads", [1, 2])
def test_two_threads_step_a_batch_as_one_would(game, threads):
    shared, alone = started(game, 256, threads=threads), started(game, 256)
    actions = np.random.default_rng(0).integers(
        shared.action_mask.shape[2], size=shared.reward.shape
    )
    at_once(*[repeated(lambda: shared.step(actions), 200)] * 2)
    repeated(lambda: alone.step(actions), 400)()
    assert same(shared.state_dict(), alone.state_dict())


READERS = {
    "state_dict": lambda batch: batch.state_dict(),
    "deepcopy": lambda batch: copy.deepcopy(batch).state_dict(),
    "pickle": lambda batch: pickle.loads(pickle.dumps(batch)).state_dict(),
}


@pytest.mark.slow
@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_a_reader_never_sees_half_a_step_a_reset_or_a_load(read):
    batch = started("kaos", 2000, **ENDLESS)
    waits, start = np.zeros(batch.reward.shape, int), batch.state_dict()

    def write():
        for restart in [batch.reset, lambda: batch.load_state_dict(start)] * 5:
            repeated(lambda: batch.step(waits), 20)()
            restart()

    _, seen = at_once(write, repeated(lambda: np.ptp(read(batch)["step_count"]), 40))
    assert seen == [0] * 40


@pytest.mark.parametrize("method", ["state", "snapshot", "render", "close", "reset", "state_dict"])
def test_a_method_waits_for_its_turn(method):
    batch = started_inner(GAME, render_mode="ansi")
    with ThreadPoolExecutor(1) as pool, batch.lock:
        called = pool.submit(getattr(batch, method))
        with pytest.raises(TimeoutError):
            called.result(0.05)
    assert called.exception() is None


SHARED = {
    "parallel": (parallel_env, lambda env: env.step(dict.fromkeys(env.agents, 1))),
    "aec": (aec_env, lambda env: env.step(1)),
    "gym": (lambda *a, **k: gym_env(*a, **k).unwrapped, lambda env: env.step(1)),
    "vector": (lambda game, **k: vector_env(game, 32, **k), lambda env: env.step([1] * 32)),
    "sb3": (lambda game, **k: make_vec_env(game, 32, seed=0, **k), lambda env: env.step([1] * 32)),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", SHARED)
def test_two_threads_step_an_environment_as_one_would(form):
    make, step = SHARED[form]
    shared, alone = make("kaos_v0", **ENDLESS), make("kaos_v0", **ENDLESS)
    for env in shared, alone:
        env.reset(**{} if form == "sb3" else {"seed": 0})
    at_once(*[repeated(lambda: step(shared), 300)] * 2)
    repeated(lambda: step(alone), 600)()
    assert same(*(e.last() if form == "aec" else step(e) for e in (shared, alone)))
    if form != "sb3":
        assert shared.snapshot() == alone.snapshot()


@pytest.mark.slow
def test_two_batches_with_threads_are_stepped_side_by_side():
    one, other = started("kaos", 300, threads=3), started(GAME, 200, threads=2)
    at_once(lambda: play(one, 100), lambda: play(other, 100))
    assert same(one.state_dict(), play(started("kaos", 300), 100).state_dict())
    assert same(other.state_dict(), play(started(GAME, 200), 100).state_dict())


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_in_the_middle_of_another_threads_step_asks_for_a_reset():
    batch, context = play(started_inner(GAME, 4), 1), multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def in_the_child():
        with pytest.raises(RuntimeError, match=r"forked: call reset\(\)"):
            batch.state()
        batch.reset(0)
        sender.send(play(batch, 1).state())

    child = context.Process(target=in_the_child, daemon=True)
    with ThreadPoolExecutor(1) as other_thread:
        other_thread.submit(batch.lock.acquire).result()
        child.start()
        other_thread.submit(batch.lock.release).result()
    try:
        assert receiver.poll(120), "the child hangs"
        assert same(receiver.recv(), batch.state())
    finally:
        child.kill()
        child.join()
