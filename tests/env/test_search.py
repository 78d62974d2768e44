"""What a search needs, in every game: games from one seat's observation, and copies of games."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kaos_env
from any_rules import any_settings
from every_game import VIEWS, every_game, legal, outputs, play, same, started, waiting_position


def assert_rows_come_back(batch, seat, seed):
    """Also that each position is one that `reset` takes, and that it is played on as that one."""
    goes_on = batch.state_dict()["winner"] < 0
    drawn = started(batch.game, batch.num_games, **batch.settings)
    drawn.reset(seed, where=goes_on, observations=batch.observation[:, seat])
    for name in VIEWS[:2]:
        assert same(getattr(drawn, name)[goes_on, 0], getattr(batch, name)[goes_on, seat])
    loaded = started(batch.game, batch.num_games, **batch.settings)
    loaded.load_state_dict(drawn.state_dict())
    assert same(outputs(play(loaded, 2)), outputs(play(drawn, 2)))


def collecting(batch, rng):
    """Random play, in which Kaos seats mostly offer their last two slots, and so reach bonuses."""
    actions = legal(batch.action_mask, rng)
    trades = batch.action_mask[..., 256:257].any(axis=-1)
    return np.where(trades & (rng.random(actions.shape) < 0.7), 0b11000000, actions)


@pytest.mark.slow
@every_game
def test_a_seats_observation_and_mask_come_back_exactly_under_any_rules(game):
    waited = []

    @settings(max_examples=40)
    @given(any_settings(game), st.integers(0, 99))
    def come_back(rules, seed):
        batch, rng = started(game, 24, seed, **rules), np.random.default_rng(seed)
        for step in range(40):
            if step % 3 == seed % 3:
                assert_rows_come_back(batch, rng.integers(batch.num_players), step)
                waited.append(not batch.deciding.all())
            batch.step(collecting(batch, rng))

    come_back()
    assert any(waited) == (not game.startswith("kaos"))


@pytest.mark.parametrize("game", ["super_kaos_v0", "spin_race_v0"])
def test_so_do_those_of_seats_that_wait(game):
    batch = started(game, 8)
    batch.reset(positions=[waiting_position(game)] * 8)
    for seat in range(batch.num_players):
        assert_rows_come_back(batch, seat, seat)


@every_game
def test_the_draw_depends_on_the_row_and_the_seed_alone(game):
    rows = play(started(game, 8), 20).observation[:, 2].copy()
    used, new = play(started(game, 8, seed=7), 33), kaos_env.make_batch(game, 8)
    for batch in used, new:
        batch.reset(3, observations=rows.tolist())
    assert same(used.state(), new.state())
    assert not used.state_dict()["step_count"].any()
    assert same(outputs(play(used, 30)), outputs(play(new, 30)))
    new.reset(4, observations=rows)
    assert not same(outputs(play(new, 30)), outputs(used))


@every_game
def test_with_where_the_rows_are_for_the_chosen_games_or_for_all(game):
    rows, where = play(started(game, 4), 20).observation[:, 1].copy(), np.arange(4) % 2 == 1
    rows[~where] = np.nan
    one, other = started(game, 4, seed=5), started(game, 4, seed=5)
    untouched = one.state()[~where]
    one.reset(1, where=where, observations=rows)
    other.reset(1, where=where, observations=rows[where])
    assert same(one.observation[where, 0], rows[where])
    assert same(one.state_dict(), other.state_dict())
    assert same(one.state()[~where], untouched)


@every_game
def test_a_batchs_own_observations_may_be_given(game):
    batch = play(started(game, 4), 20)
    rows = batch.observation[:, 1].copy()
    batch.reset(observations=batch.observation[:, 1])
    assert same(batch.observation[:, 0], rows)


def bad_rows(game):
    good = play(started(game, 2), 20).observation[:, 0]
    yield good[0], r"has shape \(\d+,\); give one observation for each game"
    yield {"observation": good}, "observations is .*; give one observation"
    yield good * np.nan, "NaN or outside"
    yield (
        [good[0], started(game, num_players=5).observation[0, 0]],
        r"game 1: its field num_players \(5\)",
    )
    yield [good[0], good[1] * 0.99], "game 1: its .* is impossible in this batch"
    won, rng = started(game, autoreset=False), np.random.default_rng(0)
    while not won.terminated[0]:
        won.step(legal(won.action_mask, rng))
    for row in won.observation[0]:
        yield [good[0], row], "game 1: it shows a game that is already won"


@every_game
def test_a_bad_observation_is_named_and_changes_nothing(game):
    batch = play(started(game, 2), 5)
    before = batch.state_dict(), outputs(batch)
    for rows, message in bad_rows(game):
        with pytest.raises(ValueError, match=message):
            batch.reset(1, observations=rows)
    with pytest.raises(ValueError, match="not both"):
        batch.reset(positions=[None, None], observations=batch.observation[:, 0])
    assert same((batch.state_dict(), outputs(batch)), before)


# Copies


def play_alike(batch, steps):
    """Every game gets the actions that its masks give from the same random numbers."""
    rng = np.random.default_rng(0)
    for _ in range(steps):
        batch.step((batch.action_mask * (1 + rng.random(batch.action_mask.shape[1:]))).argmax(-1))
    return batch.state()


@every_game
def test_a_copy_has_the_same_luck_unless_it_gets_a_seed(game):
    source, copies = play(started(game, 3), 20), kaos_env.make_batch(game, 4)
    copies.copy_from(source, [2, 2, 0, 1])
    assert same(outputs(copies, names=VIEWS), outputs(source, [2, 2, 0, 1], VIEWS))
    assert copies.state_dict()["step_count"].tolist() == [20] * 4
    lucky = kaos_env.make_batch(game, 4)
    lucky.copy_from(source, 2, seed=1)
    assert same(lucky.state(), source.state()[[2] * 4])
    futures = play_alike(source, 40)
    assert same(play_alike(copies, 40), futures[[2, 2, 0, 1]])
    assert len(np.unique([*play_alike(lucky, 40), futures[2]], axis=0)) == 5


@every_game
def test_games_are_copied_within_a_batch_as_if_all_at_once(game):
    batch = play(started(game, 4), 20)
    before = batch.state()
    batch.copy_from(batch, [1, 0, 0], where=np.array([True, True, False, True]))
    assert same(batch.state(), before[[1, 0, 2, 0]])
    for indices in [3, 2, 1, 0], np.array([3, 1]):
        other = started(game, 4)
        other.copy_from(batch, indices, where=np.arange(4) % 2 == 0)
        assert same(other.state()[::2], batch.state()[[3, 1]])
    other.copy_from(batch, np.array(2))
    other.copy_from(batch, [], where=np.zeros(4, bool))
    other.reset(observations=[], where=np.zeros(4, bool))
    assert same(other.state(), batch.state()[[2] * 4])
    other = started(game, 4, seed=9, max_cycles=50, progress_reward=1)
    other.copy_from(batch)
    assert same(other.state(), batch.state())


def test_the_copy_of_an_ended_game_stands_still():
    ended, batch = play(started("kaos", autoreset=False, max_cycles=2), 2), started("kaos", 2)
    batch.copy_from(ended, 0)
    assert not batch.deciding.any()
    assert same(play(batch, 1).state(), ended.state()[[0, 0]])


def test_a_bad_copy_is_named_and_changes_nothing():
    batch, source = started("super_kaos", 2), started("super_kaos", 3, seed=1)
    before = batch.state_dict()
    for arguments, message in [
        ((source, [0, 3]), "no game 3 to copy; the source's games go from 0 to 2"),
        ((source, -1), "no game -1"),
        ((source, [0]), r"indices is \[0\].* shape \(2,\)"),
        ((source, True), "indices is True"),
        ((started("super_kaos"),), "no game 1"),
        ((started("kaos", 2),), "the source plays kaos_v0"),
        ((started("super_kaos", 2, penalty_steps=3),), "penalty_steps is 3 in the source, and 2"),
        ((None,), "source is None; give a batch"),
    ]:
        with pytest.raises(ValueError, match=message):
            batch.copy_from(*arguments)
    with pytest.raises(ValueError, match="seed is -1"):
        batch.copy_from(source, seed=-1)
    with pytest.raises(RuntimeError, match="call reset"):
        batch.copy_from(kaos_env.make_batch("super_kaos", 2))
    assert same(batch.state_dict(), before)
