"""The batch interface of every game."""

import io
import multiprocessing
import tracemalloc

import numpy as np
import pytest

import kaos_env
from every_game import (
    RESULTS,
    VIEWS,
    every_game,
    every_table,
    legal,
    outputs,
    play,
    same,
    started,
    waiting_position,
)
from kaos_env._core import make_game
from kaos_env._core.batch import bytes_per_game


@pytest.mark.parametrize("name", ["super_kaos", "super_kaos_v0", "Super Kaos", "super-kaos"])
def test_a_game_may_be_named_in_several_ways(name):
    assert kaos_env.make_batch(name).game == "super_kaos_v0"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game": "super_chaos"}, "unknown game 'super_chaos'; did you mean 'super_kaos'"),
        ({"game": "kaos_v2"}, "unknown game 'kaos_v2'"),
        ({"num_games": 0}, "num_games is 0"),
        ({"num_games": 2.5}, "num_games is 2.5"),
        ({"threads": 0}, "threads is 0"),
        ({"autoreset": "no"}, "autoreset is 'no'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        kaos_env.make_batch(**{"game": "kaos"} | arguments)


@every_table
def test_the_outputs_have_their_shapes_and_are_overwritten(game, players):
    batch = started(game, 3, num_players=players)
    arrays = {name: getattr(batch, name) for name in (*VIEWS, *RESULTS, "final_observation")}
    first = batch.observation.copy()
    play(batch, 5)
    assert all(getattr(batch, name) is array for name, array in arrays.items())
    assert not same(first, batch.observation)
    assert batch.final_observation.shape == batch.observation.shape
    assert batch.observation.shape[:2] == batch.action_mask.shape[:2] == (3, players)
    by_seat = batch.reward, batch.deciding, *batch.events.values()
    assert {array.shape for array in by_seat} == {(3, players)}
    assert batch.terminated.shape == batch.truncated.shape == batch.winner.shape == (3,)
    assert batch.state().shape == (3, *batch.state_space.shape)
    assert batch.state() is not batch.state()


@pytest.mark.slow
@every_game
@pytest.mark.parametrize("max_cycles", [8, None])
def test_an_ended_game_restarts_at_once_and_keeps_its_final_observation(game, max_cycles):
    batch = started(game, 8, max_cycles=max_cycles)
    by_hand = started(game, 8, max_cycles=max_cycles, autoreset=False)
    rng, ends = np.random.default_rng(0), 0
    while ends < 10:
        actions = legal(batch.action_mask, rng)
        batch.step(actions)
        by_hand.step(actions)
        assert same(outputs(batch, names=RESULTS), outputs(by_hand, names=RESULTS))
        assert same(batch.events, by_hand.events)
        assert same(batch.winner >= 0, batch.terminated)
        assert not (batch.terminated & batch.truncated).any()
        ended = batch.terminated | batch.truncated
        assert same(batch.final_observation[ended], by_hand.observation[ended])
        by_hand.reset(where=ended)
        assert same(outputs(batch, names=VIEWS), outputs(by_hand, names=VIEWS))
        ends += ended.sum()


@every_game
def test_without_autoreset_an_ended_game_stays_as_it_ended(game):
    batch, rng = started(game, autoreset=False, progress_reward=1.0), np.random.default_rng(0)
    while not batch.terminated[0]:
        batch.step(legal(batch.action_mask, rng))
    assert batch.reward[0].argmax() == batch.winner[0] == batch.snapshot(0)["winner"]
    end = batch.snapshot(0), batch.observation.copy()
    for _ in range(2):
        batch.step(np.full(batch.reward.shape, -7))
        assert same((batch.snapshot(0), batch.observation), end)
        assert not any(a.any() for a in (batch.reward, batch.terminated, batch.truncated))
        assert (batch.winner[0], batch.deciding.any()) == (-1, False)


@every_game
def test_games_that_are_not_active_stand_still_and_keep_their_chance(game):
    settings = {"progress_reward": 1.0, "max_cycles": 30}
    steady, halting = started(game, 4, **settings), started(game, 4, **settings)
    rng = np.random.default_rng(0)
    for _ in range(50):
        actions, first = legal(steady.action_mask, rng), rng.random(4) < 0.5
        steady.step(actions)
        for active in first, ~first:
            before = outputs(halting, ~active, VIEWS)
            halting.step(np.where(active[:, None], actions, -1), active=active)
            assert same(outputs(halting, active), outputs(steady, active))
            assert same(outputs(halting, ~active, VIEWS), before)
            assert not halting.reward[~active].any()
            assert not halting.truncated[~active].any()


@every_game
def test_resetting_some_games_leaves_the_others_alone(game):
    batch, twin = play(started(game, 5), 10), play(started(game, 5), 10)
    where, position = np.array([0, 1, 0, 1, 1], bool), twin.snapshot(0)
    batch.reset(seed=3, where=where, positions=[None, position, None])
    fresh = started(game, 5, seed=3)
    assert [batch.snapshot(i) for i in (1, 3, 4)] == [
        fresh.snapshot(1),
        position,
        fresh.snapshot(4),
    ]
    assert same(outputs(play(batch, 40), ~where), outputs(play(twin, 40), ~where))


@every_game
def test_a_games_course_depends_on_neither_threads_nor_the_number_of_games(game):
    sizes = [(7, 1), (7, 2), (7, 3), (7, 64), (3, 2), (1, 1)]
    first, *others = (started(game, n, threads=t, max_cycles=25) for n, t in sizes)
    rng = np.random.default_rng(0)
    for _ in range(60):
        actions = legal(first.action_mask, rng)
        first.step(actions)
        for other in others:
            other.step(actions[: other.num_games])
            assert same(outputs(other), outputs(first, slice(other.num_games)))


@every_game
def test_no_two_seeds_or_indices_share_a_game(game):
    states = [play(started(game, 16, seed=seed), 12).state() for seed in (0, 1, 2**32, 2**64)]
    assert len(np.unique(np.concatenate(states), axis=0)) == 64


@every_game
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_survive_a_fork(game):
    batch, context = play(started(game, 8, threads=2), 3), multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(play(batch, 20).state()), daemon=True)
    child.start()
    try:
        assert receiver.poll(120), "the child hangs"
        assert same(receiver.recv(), play(batch, 20).state())
    finally:
        child.kill()
        child.join()


@every_game
def test_a_seat_is_deciding_unless_it_can_only_wait(game):
    batch = started(game, 2)
    batch.reset(positions=[waiting_position(game), None])
    assert batch.deciding.all() == game.startswith("kaos")
    for step in range(5):
        assert same(batch.deciding, batch.action_mask[..., 1:].any(axis=2))
        assert batch.action_mask[~batch.deciding, 0].all()
        play(batch, 1, seed=step)


@every_game
def test_actions_may_be_any_array_of_integers(game):
    actions = legal(started(game, 3).action_mask, np.random.default_rng(0))
    frozen = actions.copy()
    frozen.flags.writeable = False
    kinds = frozen, actions.tolist(), actions.astype(np.uint16), np.asfortranarray(actions)
    for given in kinds:
        batch = started(game, 3)
        batch.step(given)
        assert same(batch.events["action"], actions)


@every_game
def test_bad_input_is_named_and_changes_nothing(game):
    batch = play(started(game, 3, illegal_actions="raise"), 5)
    good, before = batch.action_mask.argmax(axis=2), batch.state_dict()
    too_high, illegal = good.copy(), good.copy()
    too_high[2, 1] = 2**32
    illegal[2, 1] = np.flatnonzero(batch.action_mask[2, 1] == 0)[-1]
    for misuse, message in [
        (lambda: batch.step(too_high), "player_1 in game 2 played action 4294967296"),
        (lambda: batch.step(illegal), "player_1 in game 2 .* illegal"),
        (lambda: batch.step(good + 0.0), "give integers"),
        (lambda: batch.step(good[:2]), r"give integers of shape \(3, \d\)"),
        (lambda: batch.step(good, active=[0, 1, 2]), "active is .* give booleans"),
        (lambda: batch.reset(where=[True]), r"where is .* shape \(3,\)"),
        (lambda: batch.reset(seed=-1), "seed is -1"),
        (lambda: batch.reset(positions=[None]), "for each of the 3 games"),
        (lambda: batch.reset(seed=1, positions=[None, {}, {"x": 1}]), "position for game 2"),
        (lambda: batch.snapshot(3), "index is 3; give a whole number from 0 to 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            misuse()
        assert same(batch.state_dict(), before)


@every_table
@pytest.mark.parametrize("autoreset", [True, False])
def test_a_state_dict_holds_everything_and_needs_no_pickle(game, players, autoreset):
    settings = {"num_players": players, "max_cycles": 18, "progress_reward": 1.0}
    batch = play(started(game, 4, autoreset=autoreset, **settings), 7)
    batch.reset(where=np.arange(4) < 2)
    file = io.BytesIO()
    np.savez(file, **play(batch, 11).state_dict())
    file.seek(0)
    loaded = kaos_env.make_batch(game, 4, autoreset=autoreset, **settings)
    loaded.load_state_dict(np.load(file, allow_pickle=False))
    assert loaded.truncated.any()
    for steps in 0, 7, 20:
        play(batch, steps)
        play(loaded, steps)
        assert same(outputs(loaded), outputs(batch))
        assert same(loaded.events, batch.events)
        assert same(loaded.state_dict(), batch.state_dict())


@every_game
def test_a_state_dict_of_a_won_game_loads(game):
    batch, rng = started(game, autoreset=False), np.random.default_rng(0)
    while not batch.terminated[0]:
        batch.step(legal(batch.action_mask, rng))
    loaded = kaos_env.make_batch(game, autoreset=False)
    loaded.load_state_dict(batch.state_dict())
    assert same(outputs(loaded), outputs(batch))


@every_game
def test_a_bad_state_dict_is_named_and_changes_nothing(game):
    batch = play(started(game, 2), 5)
    before, good = batch.state_dict(), started(game, 2, seed=1).state_dict()
    other_game = "kaos" if game != "kaos_v0" else "super_kaos"
    for arrays, message in [
        (started(other_game, 2).state_dict(), "another game"),
        (started(game, 3).state_dict(), "this batch needs"),
        (started(game, 2, num_players=5).state_dict(), "this batch needs"),
        (good | {"format": np.array([2])}, "its format is"),
        (good | {"extra": np.zeros(1)}, "unknown key 'extra'"),
        (good | {"winner": np.array([0, 50])}, "winner contains 50"),
        ({key: array for key, array in good.items() if key != "rng"}, "rng is missing"),
        (None, "give a mapping"),
    ]:
        with pytest.raises(ValueError, match=f"bad state_dict: .*{message}"):
            batch.load_state_dict(arrays)
        assert same(batch.state_dict(), before)


@every_game
def test_memory_a_game_stays_flat_and_is_what_the_limit_assumes(game):
    def peak_per_game(count):
        tracemalloc.start()
        try:
            batch = kaos_env.make_batch(game, count)
            batch.reset(seed=0)
            batch.step(np.zeros(batch.reward.shape, np.int64))
            return tracemalloc.get_traced_memory()[1] / count
        finally:
            tracemalloc.stop()

    play(started(game, 2), 1)  # loading the kernels takes memory too
    assumed = bytes_per_game(make_game(game, {}))
    assert assumed <= peak_per_game(10_000) <= peak_per_game(1000) < 1.25 * assumed
