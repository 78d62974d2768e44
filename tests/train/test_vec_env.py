"""Our SB3 VecEnv."""

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

import kaos_agents
import kaos_env
from every_game import every_game, legal, same, ticks_left
from kaos_train import make_vec_env

SHORT_KAOS = {"num_players": 4, "ticks_per_round": 2, "board": [["glass", "teddy"]] * 4}


def trajectory(env, steps, seed=0):
    rng, seen = np.random.default_rng(seed), [env.reset()]
    for _ in range(steps):
        seen.append(env.step(legal(get_action_masks(env), rng)))
    return seen


@every_game
def test_one_seed_gives_one_trajectory(game):
    first, again, other = (trajectory(make_vec_env(game, 4, seed=s), 40) for s in (1, 1, 2))
    assert same(first, again)
    assert not same(first, other)


@every_game
def test_a_lone_learner_is_never_asked_to_wait_and_arrays_are_fresh(game):
    env, rng = make_vec_env(game, 16, seed=0, illegal_actions="raise"), np.random.default_rng(0)
    observation = env.reset()
    for _ in range(150):
        masks, kept = env.action_masks(), observation.copy()
        assert (masks.sum(axis=1) > 1).all()
        following, rewards, dones, _ = env.step(legal(masks, rng))
        assert (observation == kept).all()
        assert (rewards.dtype, dones.dtype) == (np.float32, np.bool_)
        observation = following


def test_each_learner_seat_gets_its_own_end_reward():
    env, ends = make_vec_env("kaos", 8, learner_seats=4, seed=0, **SHORT_KAOS), 0
    for _, rewards, dones, infos in trajectory(env, 40)[1:]:
        for game in np.flatnonzero(dones[::4]):
            own = slice(4 * game, 4 * game + 4)
            assert sorted(rewards[own]) == pytest.approx([-1 / 3] * 3 + [1])
            assert [info["is_success"] for info in infos[own]] == list(rewards[own] == 1)
            assert not any(info["TimeLimit.truncated"] for info in infos[own])
            ends += 1
    assert ends > 20


def test_truncation_brings_the_last_observation_and_the_next_games_first():
    observation, rewards, dones, infos = trajectory(make_vec_env("kaos", 3, max_cycles=4), 4)[-1]
    assert dones.all()
    assert not rewards.any()
    for first, info in zip(observation, infos, strict=True):
        assert info["TimeLimit.truncated"] is True
        assert kaos_env.decode("kaos", info["terminal_observation"]).ticks_left == 11
        assert kaos_env.decode("kaos", first).ticks_left == 15


def test_games_take_the_player_counts_in_turn():
    observations = make_vec_env("super_kaos", 9, num_players=[4, 6, 6, 8]).reset()
    counts = [kaos_env.decode("super_kaos", row).num_players for row in observations]
    assert counts == [4, 4, 4, 6, 6, 6, 6, 8, 8]


@pytest.mark.slow
def test_stock_maskable_ppo_trains_behind_wrappers_against_a_growing_pool():
    pool = kaos_agents.training_pool("kaos")
    env = VecNormalize(VecMonitor(make_vec_env("kaos", 8, pool, **SHORT_KAOS)))
    assert is_masking_supported(env)
    model = MaskablePPO("MlpPolicy", env, n_steps=16, batch_size=64, n_epochs=1, seed=0).learn(128)
    pool.add(kaos_agents.from_sb3(model), weight=1e9)
    model.learn(256)
    assert len(model.ep_info_buffer) > 0
    assert (env.unwrapped.table.seated == len(pool) - 1).any()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"num_games": 0}, "num_games is 0"),
        ({"learner_seats": 7}, "learner_seats is 7"),
        ({"num_players": []}, "num_players must be"),
        ({"num_players": [4, 9]}, "num_players is 9"),
        ({"seed": -1}, "seed is -1"),
        ({"opponents": 3}, "is not a policy"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        make_vec_env("super_kaos", **{"num_games": 4, **arguments})


def test_options_may_be_for_some_environments_and_hold_for_one_reset():
    env, plain = make_vec_env("kaos", 3, seed=0), make_vec_env("kaos", 3, seed=0)
    plain.reset()
    seats = plain.get_attr("seat")
    seats[0] = (seats[0] + 1) % 6
    env.set_options([{"seat": seats[0]}, {"position": {"ticks_left": 2}}, {}])
    assert ticks_left(env.reset()) == [15, 2, 15]
    assert env.get_attr("seat") == seats
    assert ticks_left(env.reset()) == [15, 15, 15]


def test_the_learners_of_a_game_share_a_position_and_not_a_seat():
    env = make_vec_env("kaos", 2, learner_seats=2, num_players=[4, 5], seed=0)
    env.set_options([{"seat": 3}, {"seat": 0}, {}, {"position": {"ticks_left": 2}}])
    assert ticks_left(env.reset()) == [15, 15, 2, 2]
    assert env.get_attr("seat", [0, 1]) == [3, 0]
    before = env.table.state_dict()
    for options, message in [
        ({"seat": 1}, "0 to 1 play in the same game, so their seats must be all different"),
        ([{"seat": 1}, {}, {}, {}], "all different or all None"),
        ([{"seat": 1}, {"seat": 4}, {}, {}], "seat is 4"),
        ([{"position": {"ticks_left": n}} for n in (1, 1, 2, 3)], "different positions"),
        ([{}, {}, {}, {"position": {"x": 1}}], "bad position"),
        ([{}], "one for each of the 4"),
        ("seat", "give a dict"),
    ]:
        with pytest.raises(ValueError, match=message):
            (env.set_options(options), env.reset())
    assert same(env.table.state_dict(), before)


def test_text_shows_the_first_game_and_images_need_their_mode():
    env = make_vec_env("kaos", 2, seed=0, render_mode="ansi")
    with pytest.raises(RuntimeError, match="call reset"):
        env.action_masks()
    env.reset()
    first, second = env.env_method("render")
    assert env.render() == first != second
    with pytest.warns(UserWarning, match="get_images needs render_mode 'rgb_array'"):
        assert env.get_images() == [None, None]
