import contextlib

import numpy as np
import pytest
import supersuit

from kaos_env import kaos_v0, spin_race_v0, super_kaos_v0, super_kaos_v1

every_game = pytest.mark.parametrize("game", [kaos_v0, super_kaos_v0, super_kaos_v1, spin_race_v0])
WRAPPERS = {
    "black_death_v3": (),
    "clip_reward_v0": (),
    "dtype_v0": (np.float64,),
    "flatten_v0": (),
    "frame_stack_v1": (3,),
    "normalize_obs_v0": (),
    "pad_action_space_v0": (),
    "pad_observations_v0": (),
}


def legal_actions(masks, rng):
    return np.argmax(np.asarray(masks) * (1 + rng.random(np.shape(masks))), axis=-1)


def play(env):
    """Plays a game by the masks in the infos. Were all observations inside their spaces?"""
    rng, inside = np.random.default_rng(0), True
    _, infos = env.reset(seed=0)
    while env.agents:
        actions = {agent: legal_actions(infos[agent]["action_mask"], rng) for agent in env.agents}
        observations, *_, infos = env.step(actions)
        inside &= all(env.observation_space(a).contains(seen) for a, seen in observations.items())
    return inside


def test_maskable_ppo_beats_random(run_script):
    assert run_script("train_supersuit.py") > 0.5  # the fair share is 0.25


def test_the_scripts_vec_env_takes_a_seed(load_script):
    envs = load_script("train_supersuit.py")["make_vec_env"]()
    starts = []
    for seed in (1, 1, 2):
        envs.seed(seed)
        starts.append(envs.reset().tolist())
    assert starts[0] == starts[1] != starts[2]


@every_game
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_masks_come_through_a_wrapper_in_the_infos(game, wrapper):
    env = game.parallel_env(flat_observation=True, max_cycles=20, illegal_actions="raise")
    assert play(getattr(supersuit, wrapper)(env, *WRAPPERS[wrapper]))


def test_the_wrappers_that_the_manual_warns_of_still_fail():
    def wrapped(wrapper, *arguments):
        env = spin_race_v0.parallel_env(flat_observation=True, illegal_actions="raise")
        return wrapper(env, *arguments)

    with pytest.raises(ValueError, match="player_"):
        play(wrapped(supersuit.sticky_actions_v0, 0.9))
    with pytest.raises(ValueError, match="player_"):
        play(wrapped(supersuit.frame_skip_v0, 4))
    assert not play(wrapped(supersuit.agent_indicator_v0))


def test_seeded_processes_repeat_each_others_games():
    seats = supersuit.pettingzoo_env_to_vec_env_v1(kaos_v0.parallel_env(flat_observation=True))
    for processes, different_games in (0, 4), (2, 3):
        with contextlib.closing(supersuit.concat_vec_envs_v1(seats, 4, processes)) as envs:
            games = envs.reset(seed=0)[0].reshape(4, -1)
        assert len(np.unique(games, axis=0)) == different_games


@every_game
@pytest.mark.parametrize("processes", [0, 2])
def test_vectorised_copies_differ_and_keep_their_masks_over_a_restart(game, processes):
    env = game.parallel_env(num_players=4, max_cycles=10, illegal_actions="raise")
    envs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 2, processes)
    rng, ends = np.random.default_rng(0), 0
    with contextlib.closing(envs):
        seen, _ = envs.reset(seed=0)
        course = []
        for _ in range(25):
            seen, _, terminated, truncated, infos = envs.step(
                legal_actions(seen["action_mask"], rng)
            )
            course.append(seen["observation"])
            ended = np.flatnonzero(terminated | truncated)
            assert all("terminal_observation" in infos[row] for row in ended)
            ends += len(ended)
    first, second = np.split(np.array(course), 2, axis=1)
    assert not np.array_equal(first, second)
    assert ends == 2 * 2 * 4


@every_game
def test_a_ranged_frame_skip_repeats_with_the_seed(game):
    def steps_until_truncation(seed):
        env = supersuit.frame_skip_v0(game.parallel_env(max_cycles=40), (1, 9))
        env.reset(seed=seed)
        steps = 0
        while env.agents:
            env.step(dict.fromkeys(env.agents, 0))
            steps += 1
        return steps

    counts = [steps_until_truncation(seed) for seed in range(6)]
    assert counts == [steps_until_truncation(seed) for seed in range(6)]
    assert 5 <= min(counts) < max(counts) < 20


@every_game
def test_frame_skip_plays_the_aec_form_to_the_end(game):
    env = supersuit.frame_skip_v0(game.env(num_players=4, max_cycles=6), 3)
    env.reset(seed=0)
    decisions = 0
    for _ in env.agent_iter(100):
        done = env.last()[3]
        env.step(None if done else 0)
        decisions += not done
    assert (decisions, env.agents) == (2 * 4, [])


@pytest.mark.parametrize("processes", [0, 2])
def test_copies_of_a_game_that_was_reset_deal_games_of_their_own(processes):
    game = kaos_v0.parallel_env(num_players=4, flat_observation=True)
    game.reset(seed=0)
    seats = supersuit.pettingzoo_env_to_vec_env_v1(game)
    with contextlib.closing(supersuit.concat_vec_envs_v1(seats, 8, processes)) as envs:
        assert len(np.unique(envs.reset()[0].reshape(8, -1), axis=0)) == 8
