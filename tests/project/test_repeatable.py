"""A test that gives no seed still plays the same games in every run."""

import random

import numpy as np

import kaos_train
from kaos_env import kaos_v0
from repeatable import fix_randomness


def unseeded_draws():
    env = kaos_v0.parallel_env()
    return [
        env.reset()[0]["player_0"]["observation"].tobytes(),
        tuple(env.action_space("player_0").sample() for _ in range(8)),
        kaos_train.evaluate("random", "kaos", against="random", games=1, seed=None).json_text(),
        random.random(),
        np.random.random(),
    ]


def test_unseeded_draws_depend_only_on_the_name_of_the_test(request):
    first, second = unseeded_draws(), unseeded_draws()
    fix_randomness(request.node.nodeid)
    assert unseeded_draws() == first
    fix_randomness("another test")
    assert all(len(set(draws)) == 3 for draws in zip(first, second, unseeded_draws(), strict=True))
