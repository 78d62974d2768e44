"""A run uses the cores that it has, and is the same run with any number of them."""

import os
import subprocess
import sys
import threading

import pytest

import kaos_agents
import kaos_train
from every_game import same
from kaos_env._jit import threads as pool
from kaos_train._config import load_config
from kaos_train._learn.hardware import usable_threads
from own_modules import Plain
from tiny_runs import state, train

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("scratch_folder", "no_curves")]

LARGE_ENOUGH_TO_SHARE = {
    "game": {"name": "super_kaos", "max_cycles": 34},
    "steps": 2400,
    "network": {"kind": "offers", "layers": [70], "value_layers": [8]},
    "ppo": {"games": 200, "rollout_steps": 4, "minibatch": 600, "optimizer": "soap", "focus": 0.5},
    "league": {"players": [4, 6], "opponents": {"bots": 1, "champion_v1": 1, "latest": 1}},
}


@pytest.fixture
def shared_kernels(monkeypatch):
    """Pretends that there are 5 cores. Collects the names of the kernels that use several."""
    names, run = set(), pool._ThreadPool.run

    def record(self, function, *arguments):
        names.add(function.func.__name__)
        run(self, function, *arguments)

    monkeypatch.setattr("kaos_train._learn.hardware.cores", lambda: 5)
    monkeypatch.setattr(pool._ThreadPool, "run", record)
    return names


@pytest.mark.parametrize(
    ("overrides", "code"),
    [
        ([], {}),
        (["network.memory=4", "network.critic=state"], {}),
        ([], {"loss": lambda batch: batch.logits.softmax(dim=1).square().mean()}),
        ([], {"network": Plain, "reward": lambda step: step.events["steps"]}),
    ],
    ids=["plain", "memory", "loss", "module and reward"],
)
def test_the_threads_change_nothing(overrides, code, shared_kernels):
    alone = train(LARGE_ENOUGH_TO_SHARE, overrides=[*overrides, "threads=1"], **code)
    assert not shared_kernels
    first_part = [*overrides, "ppo.schedule_steps=2400"]
    shared = train(LARGE_ENOUGH_TO_SHARE, overrides=first_part, steps=800, **code)
    assert {"_step", "_encode", "_policy_kernel", "play_heuristic", "_update"} < shared_kernels
    train(resume=shared, overrides=["threads=5"], steps=2400, **code)
    assert same(state(shared), state(alone))


def test_helper_threads_round_as_the_main_one_where_no_variable_limits_them():
    script = """
from kaos_train import train
for n in 1, 2:
    train("super_kaos", steps=20_000, overrides=[f"threads={n}"], out=f"r{n}", progress=False)
"""
    unlimited = {key: value for key, value in os.environ.items() if "NUM_THREADS" not in key}
    subprocess.run([sys.executable, "-c", script], env=unlimited, check=True)
    assert same(state("r1"), state("r2"))


class Watched:
    def __init__(self, callers):
        self.callers = callers

    def act(self, observation, action_mask, rng):
        self.callers.add(threading.get_ident())
        return action_mask.argmax(axis=1)


def test_all_of_a_users_code_is_called_from_the_calling_thread(shared_kernels):
    callers = {}

    def called(name, result):
        callers.setdefault(name, set()).add(threading.get_ident())
        return result

    watched = Watched(callers.setdefault("opponent", set()))
    train(
        LARGE_ENOUGH_TO_SHARE,
        opponents=kaos_agents.Pool([watched, kaos_agents.load("champion", "super_kaos")]),
        loss=lambda batch: called("loss", batch.value.mean()),
        reward=lambda step: called("reward", step.reward),
    )
    assert {"chunk_gradients", "_step"} < shared_kernels
    assert callers == {name: {threading.get_ident()} for name in ("opponent", "loss", "reward")}


@pytest.mark.parametrize(
    ("cores", "overrides", "expected"),
    [
        (1, [], 1),
        (6, [], 6),
        (64, [], 16),
        (64, ["ppo.games=8"], 1),
        (64, ["threads=20"], 20),
        (2, ["threads=20"], 2),
    ],
)
def test_by_default_a_run_takes_the_cores_that_help(cores, overrides, expected, monkeypatch):
    monkeypatch.setattr("kaos_train._learn.hardware.cores", lambda: cores)
    assert usable_threads(load_config("super_kaos", overrides)) == expected


def test_the_threads_of_a_vec_env_run_its_opponents_and_change_nothing(shared_kernels):
    def course(threads):
        envs = kaos_train.make_vec_env("super_kaos", 150, "champion", seed=0, threads=threads)
        envs.reset()
        return [envs.step(envs.action_masks().argmax(axis=1))[:3] for _ in range(20)]

    assert same(course(1), course(3))
    assert "_policy_kernel" in shared_kernels
