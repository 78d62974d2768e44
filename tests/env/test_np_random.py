"""`np_random` governs the games, and copies that would deal alike say so."""

import copy
import multiprocessing
import pickle
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from every_form import FORMS, course
from every_game import every_game, gym_env, parallel_env, same, started, vector_env

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
ENVS = {name: form for name, form in FORMS.items() if name != "batch"}
every_env = pytest.mark.parametrize(("make", "step"), ENVS.values(), ids=ENVS)
GAME = "spin_race_v0"


def played(env, step, seed=None):
    env.reset(seed=seed)
    return course(env, step, 40)


@every_game
@every_env
def test_np_random_seed_replays_unseeded_games(game, make, step):
    env = make(game, max_cycles=5)
    unseeded = played(env, step)
    assert same(played(make(game, max_cycles=5), step, env.np_random_seed), unseeded)


@every_env
def test_a_seed_starts_np_random_and_draws_from_it_leave_the_games_alone(make, step):
    env, twin = make(GAME), make(GAME)
    for each in env, twin:
        each.reset(seed=7)
    assert (env.np_random_seed, env.np_random.random()) == (7, np.random.default_rng(7).random())
    assert same(played(env, step), played(twin, step))


@pytest.mark.slow
@every_game
@every_env
def test_an_assigned_generator_deals_whatever_came_before(game, make, step):
    def dealt(seed, earlier=None):
        env = make(game, max_cycles=5)
        if earlier is not None:
            played(env, step, earlier)
        env.np_random = generator = np.random.default_rng(seed)
        result = played(env, step)
        assert (env.np_random, env.np_random_seed) == (generator, -1)
        return result

    assert same([dealt(5)] * 2, [dealt(5, earlier=0), dealt(5, earlier=1)])
    assert not same(dealt(5), dealt(6))


@every_env
def test_an_assigned_generator_gives_the_luck_of_a_game_in_progress(make, step):
    env = make(GAME)
    played(env, step, 0)

    def luck(seed):
        twin = copy.deepcopy(env)
        twin.np_random = np.random.default_rng(seed)
        assert twin.unwrapped.snapshot() == env.unwrapped.snapshot()
        return course(twin, step, 40)

    assert same(luck(1), luck(1))
    assert not same(luck(1), luck(2))


@every_env
def test_an_assigned_generator_can_be_wound_back_and_a_seed_overrules_it(make, step):
    env = make(GAME)
    env.np_random = np.random.default_rng(5)
    saved, first = env.np_random.bit_generator.state, played(env, step)
    assert not same(played(env, step), first)
    env.np_random.bit_generator.state = saved
    assert same(played(env, step), first)
    env.np_random = np.random.default_rng(5)
    assert same(played(env, step, 3), played(make(GAME), step, 3))
    with pytest.raises(ValueError, match="np_random is 5; give a numpy"):
        env.np_random = 5


def test_a_list_of_seeds_deals_each_game_as_if_it_were_alone():
    batch, twin = started("kaos", 3), started("kaos", 3)
    batch.reset([4, None, 4])
    twin.reset()
    alone = started("kaos", seed=4).snapshot()
    assert [batch.snapshot(i) for i in range(3)] == [alone, twin.snapshot(1), alone]
    make, step = FORMS["vector"]
    assert same(*(played(vector_env(GAME, 1), step, seed) for seed in (9, [9])))
    envs = make(GAME)
    assert same(played(envs, step, np.arange(3)), played(make(GAME), step, envs.np_random_seed))
    for seed, message in ([1, 2], "each of the 3 games"), ([1, 2, -1], "seed is -1"):
        with pytest.raises(ValueError, match=message):
            envs.reset(seed=seed)


@every_env
@pytest.mark.parametrize("assigned", [False, True])
def test_the_second_copy_that_is_reset_without_a_seed_warns(make, step, assigned):
    env = make(GAME)
    env.reset(seed=0)
    if assigned:
        env.np_random = np.random.default_rng(0)
    first, second = (pickle.loads(pickle.dumps(env)) for _ in range(2))
    expected = played(first, step)
    with pytest.warns(UserWarning, match="deal the same games.*seed of its own"):
        assert same(played(second, step), expected)


@every_env
def test_copies_for_a_search_or_with_seeds_of_their_own_do_not_warn(make, step):
    env = make(GAME, max_cycles=3)
    for _ in range(2):
        copy.deepcopy(env).reset()
    for seed in 0, 0:
        env.reset(seed=seed)
        copy.deepcopy(env).reset()
    for _ in range(3):
        course(copy.deepcopy(env), step)  # through the end of the game, into the next
    for _ in range(3):
        copy.deepcopy(env).reset(options={"position": env.unwrapped.snapshot()})
    for seed in range(3):
        copy.deepcopy(env).reset(seed=seed)


@pytest.mark.slow
def test_a_workers_only_copy_warns():
    env, spawn = parallel_env(GAME), multiprocessing.get_context("spawn")
    strict = {"initializer": warnings.simplefilter, "initargs": ("error", UserWarning)}
    with ProcessPoolExecutor(1, spawn, **strict) as worker:
        assert list(worker.submit(env.reset).result()[0]) == env.possible_agents
        env.reset(seed=0)
        with pytest.raises(UserWarning, match="seed of its own"):
            worker.submit(env.reset).result()


def test_a_copy_that_a_fork_made_warns_too():
    env = gym_env("spin_race_v0")
    env.reset(seed=0)

    def reset_in_the_child():
        with pytest.warns(UserWarning, match="deal the same games"):
            env.reset()

    child = multiprocessing.get_context("fork").Process(target=reset_in_the_child)
    child.start()
    child.join()
    assert child.exitcode == 0
