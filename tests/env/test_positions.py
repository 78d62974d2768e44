"""Snapshots and positions, in every game."""

import copy
import json

import numpy as np
import pytest

from every_game import (
    VIEWS,
    aec_env,
    every_game,
    every_table,
    gym_env,
    legal,
    legal_by_agent,
    outputs,
    parallel_env,
    play,
    same,
    started,
    waiting_position,
)

KAOS_KEYS = "hands", "lanes", "progress", "ticks_left", "first_mover"
KEYS = {
    "kaos_v0": KAOS_KEYS,
    "super_kaos_v0": KAOS_KEYS,
    "kaos_v1": KAOS_KEYS,
    "super_kaos_v1": KAOS_KEYS,
    "spin_race_v0": ("squares", "holder", "passes", "age_rank", "last_scores"),
}
"""Those that a position may give alone."""


def assert_resumes(batch):
    """A snapshot that went through JSON gives the same game, once chance is made the same."""
    positions = json.loads(json.dumps([batch.snapshot(i) for i in range(batch.num_games)]))
    resumed = started(batch.game, batch.num_games, **batch.settings)
    resumed.reset(seed=99, positions=positions)
    assert [resumed.snapshot(i) for i in range(batch.num_games)] == positions
    assert same(outputs(resumed, names=VIEWS), outputs(batch, names=VIEWS))
    resumed.load_state_dict(resumed.state_dict() | {"rng": batch.state_dict()["rng"]})
    assert same(outputs(play(resumed, 20)), outputs(play(batch, 20)))
    assert same(resumed.state(), batch.state())


@every_table
def test_a_snapshot_resumes_exactly(game, players):
    batch = started(game, 4, num_players=players)
    for _ in range(4):
        assert_resumes(batch)


@pytest.mark.parametrize("game", ["super_kaos_v0", "spin_race_v0"])
def test_so_does_one_in_which_seats_wait(game):
    batch = started(game)
    batch.reset(positions=[waiting_position(game)])
    assert batch.deciding.sum() == 1
    assert_resumes(batch)


@every_game
@pytest.mark.parametrize("make", [parallel_env, aec_env, gym_env])
def test_every_form_starts_from_a_position(game, make):
    batch = play(started(game), 20)
    env = make(game)
    env.reset(seed=1, options={"position": batch.snapshot(0), "seat": batch.deciding[0].argmax()})
    assert env.unwrapped.snapshot() == batch.snapshot(0)


@every_game
def test_a_snapshot_holds_no_random_state(game):
    position, futures = play(started(game), 20).snapshot(0), []
    for seed in 1, 1, 2:
        batch = started(game)
        batch.reset(seed=seed, positions=[position])
        futures.append(play(batch, 40).snapshot(0))
    assert futures[0] == futures[1] != futures[2]


@every_game
def test_a_key_may_be_given_alone_and_the_rest_is_as_in_a_new_game(game):
    batch, new = play(started(game, 32, seed=5), 20), started(game).snapshot(0)
    for key in KEYS[game]:
        value = next(v for v in (batch.snapshot(i)[key] for i in range(32)) if v != new[key])
        env = parallel_env(game)
        env.reset(seed=0, options={"position": {key: value}})
        assert env.snapshot() == new | {key: value}


@every_game
def test_the_step_count_restarts(game):
    batch = play(started(game, max_cycles=5), 4)
    batch.reset(positions=[batch.snapshot(0)])
    assert not play(batch, 4).truncated[0]
    assert play(batch, 1).truncated[0]


@every_game
def test_a_finished_game_is_refused(game):
    batch, rng = started(game, autoreset=False), np.random.default_rng(0)
    while not batch.terminated[0]:
        batch.step(legal(batch.action_mask, rng))
    finished = batch.snapshot(0)
    with pytest.raises(ValueError, match="finished game"):
        batch.reset(positions=[finished])
    with pytest.raises(ValueError, match="bad position"):
        batch.reset(positions=[finished | {"winner": None}])


def bad_positions(game):
    good = started(game).snapshot(0)
    yield [good], "give a dict"
    for key in KEYS[game]:
        yield {key + "z": good[key]}, f"unknown position key '{key}z'; did you mean '{key}'"
        yield {key: np.add(good[key], 256).tolist()}, rf"{key} contains \d+; its values must be"
        yield {key: np.subtract(good[key], 99).tolist()}, f"{key} contains -"
        for value in np.add(good[key], 0.5).tolist(), [good[key]], None, "0", 2**80:
            yield {key: value}, f"{key} is .*; give .*integer"


@every_game
def test_a_bad_position_is_named_and_changes_nothing(game):
    env = parallel_env(game)
    actions = legal_by_agent(env.reset(seed=0)[0], np.random.default_rng(0))
    twin = parallel_env(game)
    twin.reset(seed=0)
    for position, message in bad_positions(game):
        with pytest.raises(ValueError, match=message):
            env.reset(seed=1, options={"position": position})
    assert same(env.step(actions), twin.step(actions))
    assert same(env.reset(), twin.reset())


@every_game
def test_a_snapshot_is_the_callers_own(game):
    batch = started(game)
    position, kept = batch.snapshot(0), copy.deepcopy(batch.snapshot(0))
    batch.reset(positions=[position])
    play(batch, 20)
    assert position == kept != batch.snapshot(0)
