"""`np_random` governs the games, and a copy of an environment deals games of its own."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import kaos_train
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
    with pytest.raises(ValueError, match=r"np_random must be a numpy.*; got 5"):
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


def pickled(env):
    return pickle.loads(pickle.dumps(env))


def deal(env, **keywords):
    """The hands after a reset."""
    env.reset(**keywords)
    return str(env.unwrapped.snapshot()["hands"])


HISTORIES = {
    "new": lambda env: None,
    "asked for its seed": lambda env: env.np_random_seed,
    "reset": lambda env: env.reset(),
    "seeded": lambda env: env.reset(seed=0),
    "assigned": lambda env: setattr(env, "np_random", np.random.default_rng(0)),
}


@every_env
@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize("options", [None, {"position": {"ticks_left": 3}}])
def test_each_copy_deals_games_of_its_own(make, step, history, options):
    env = make("kaos_v0")
    HISTORIES[history](env)
    envs = [copy.deepcopy(env), copy.deepcopy(env), pickled(env), pickled(env), env]
    assert len({deal(each, options=options) for each in envs}) == 5


@every_env
@pytest.mark.parametrize("copier", [copy.deepcopy, pickled])
def test_a_copy_plays_on_exactly_and_differs_only_after_a_reset(make, step, copier):
    env = make("kaos_v0")
    played(env, step, 0)
    twin = copier(env)
    assert same(course(twin, step), course(env, step))
    assert deal(twin) != deal(env)


@every_env
def test_a_copy_is_reproducible_by_a_seed_and_leaves_the_original_alone(make, step):
    env, untouched = make(GAME, max_cycles=5), make(GAME, max_cycles=5)
    for each in env, untouched:
        each.reset(seed=0)
    expected = played(make(GAME, max_cycles=5), step, 3)
    assert same(played(pickled(env), step, 3), expected)
    twin = pickled(env)
    own = played(twin, step)
    assert same(played(make(GAME, max_cycles=5), step, twin.np_random_seed), own)
    assert same(played(env, step), played(untouched, step))


def test_a_copied_vector_deals_anew_each_game_that_is_reset_without_a_seed():
    envs = vector_env("kaos_v0", 3)
    envs.reset(seed=0)

    def hands():
        twin = pickled(envs)
        twin.reset(options={"reset_mask": np.array([True, False, False])})
        assert twin.snapshot(1) == envs.snapshot(1)
        twin.reset(seed=[None, 4, None])
        return [twin.snapshot(game)["hands"] for game in range(3)]

    assert [a == b for a, b in zip(hands(), hands(), strict=True)] == [False, True, False]


@pytest.mark.slow
def test_a_copied_vec_env_deals_games_of_its_own():
    envs = kaos_train.make_vec_env("kaos", 2, seed=0)
    assert same(pickled(envs).reset(), envs.reset())
    assert not same(pickled(envs).reset(), pickled(envs).reset())


@pytest.mark.slow
def test_copies_in_a_spawned_worker_deal_games_of_their_own():
    env = parallel_env("kaos_v0")
    env.reset(seed=0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        assert not same(*(worker.submit(env.reset).result() for _ in range(2)))


def test_copies_that_a_fork_made_deal_games_of_their_own():
    env, fork = gym_env("kaos_v0"), multiprocessing.get_context("fork")
    env.reset(seed=0)
    deals = fork.SimpleQueue()
    for _ in range(2):
        child = fork.Process(target=lambda: deals.put(deal(env)))
        child.start()
        child.join()
        assert child.exitcode == 0
    assert len({deals.get(), deals.get(), deal(env)}) == 3
