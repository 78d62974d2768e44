"""The single-seat and vector forms of every game."""

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from sb3_contrib import MaskablePPO
from stable_baselines3.common import env_checker

from every_game import (
    every_game,
    every_table,
    gym_env,
    legal,
    parallel_env,
    same,
    started,
    vector_env,
    waiting_position,
)

warnings_are_errors = pytest.mark.filterwarnings("error::UserWarning")


class Highest:
    def act(self, observation, action_mask, rng):
        return (action_mask * np.arange(action_mask.shape[-1])).argmax(axis=-1)


def episode(env, seed=None, **options):
    rng, (_, info), done = np.random.default_rng(0), env.reset(seed=seed, options=options), False
    while not done:
        step = env.step(legal(info["action_mask"], rng))
        done, info = step[2] or step[3], step[4]
        yield step


@pytest.mark.parametrize(
    ("name", "game"),
    [("Kaos-v0", "kaos_v0"), ("SuperKaos-v0", "super_kaos_v0"), ("SpinRace-v0", "spin_race_v0")],
)
def test_the_registered_names(name, game):
    env = gymnasium.make(f"kaos_env:kaos/{name}")
    env.reset(seed=0, options={"seat": started(game).deciding[0].argmax()})
    assert env.unwrapped.snapshot() == started(game).snapshot(0)
    assert env.observation_space == parallel_env(game).observation_space("player_0")["observation"]


@every_table
@warnings_are_errors
def test_gymnasiums_checker_passes(game, players):
    check_env(gym_env(game, num_players=players).unwrapped, skip_render_check=True)


@every_game
@warnings_are_errors
def test_it_passes_in_every_render_mode(game):
    check_env(gym_env(game, render_mode="ansi").unwrapped)


@pytest.mark.slow
@every_game
@warnings_are_errors
def test_sb3s_checker_passes_and_stock_maskable_ppo_trains_with_no_glue(game):
    env_checker.check_env(gym_env(game))
    env = gym_env(game, illegal_actions="raise", max_cycles=30, progress_reward=1.0)
    model = MaskablePPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0, device="cpu")
    before = model.policy.parameters_to_vector()
    model.learn(128)
    assert len(model.ep_info_buffer) >= 4
    assert not same(model.policy.parameters_to_vector(), before)


@pytest.mark.slow
@every_game
def test_an_episode_has_only_decisions_and_loses_no_reward(game):
    env = gym_env(game, progress_reward=0.5, illegal_actions="raise")
    *earlier, last = episode(env, seed=0)
    assert earlier
    for observation, reward, terminated, truncated, info in earlier:
        assert (type(reward), terminated, truncated) == (float, False, False)
        assert (info["winner"], info["TimeLimit.truncated"]) == (-1, False)
        assert info["action_mask"][1:].any()
        assert observation.dtype == np.float32
    info, position, seat = last[4], env.unwrapped.snapshot(), env.unwrapped.seat
    assert last[2:4] == (True, False)
    assert (info["seat"], info["winner"]) == (seat, position["winner"])
    assert info["TimeLimit.truncated"] is False
    squares = position.get("progress") or position["squares"]
    lead = squares[seat] - np.delete(squares, seat).mean()
    end = 1 if seat == position["winner"] else -1 / (len(squares) - 1)
    assert sum(step[1] for step in [*earlier, last]) == pytest.approx(0.5 * lead + end)
    with pytest.raises(RuntimeError, match="has ended"):
        env.step(0)


@pytest.mark.parametrize("game", ["super_kaos_v0", "spin_race_v0"])
def test_a_game_that_ends_before_the_seats_first_decision_takes_one_step(game):
    batch, position = started(game), waiting_position(game)
    batch.reset(positions=[position])
    options = {"position": position, "seat": batch.deciding[0].argmin()}
    assert [step[2:4] for step in episode(gym_env(game, max_cycles=1), **options)] == [(0, 1)]
    envs = vector_env(game, 2, max_cycles=1)
    envs.reset(options=options)
    assert [envs.step([0, 0])[3].tolist() for _ in range(2)] == [[True, True], [False, False]]


@pytest.mark.slow
@every_game
def test_the_seat_is_drawn_for_each_episode_apart_from_the_game(game):
    env, seats = gym_env(game, num_players=4).unwrapped, []
    env.reset(seed=0, options={"seat": 3})
    assert env.seat == 3
    for _ in range(200):
        env.reset()
        seats.append(env.seat)
    assert np.bincount(seats) == pytest.approx([50] * 4, abs=18)

    env = gym_env(game, opponents=Highest())
    drawn = list(episode(env, seed=1))
    assert same(list(episode(env, seed=1, seat=env.unwrapped.seat)), drawn)


@every_game
def test_bad_input_changes_nothing(game):
    env = gym_env(game, illegal_actions="raise").unwrapped
    with pytest.raises(RuntimeError, match="call reset"):
        env.step(0)
    mask = env.reset(seed=0)[1]["action_mask"]
    twin = gym_env(game, illegal_actions="raise").unwrapped
    twin.reset(seed=0)
    for action in -1, len(mask), 0.5, None, [0], np.flatnonzero(mask == 0)[-1]:
        with pytest.raises(ValueError, match=f"^player_{env.seat} "):
            env.step(action)
    for options in {"seat": 8}, {"seat": -1}, {"seat": "0"}, {"position": {"x": 1}}:
        with pytest.raises(ValueError, match=next(iter(options))):
            env.reset(seed=1, options=options)
    assert same(env.step(np.array(mask.argmax())), twin.step(mask.argmax()))
    assert same(env.reset(options={"anything": 1}), twin.reset())


@every_game
@warnings_are_errors
def test_the_standard_wrappers_work(game):
    env = gym_env(game, max_episode_steps=3, illegal_actions="raise", render_mode="ansi_list")
    env = wrappers.FrameStackObservation(wrappers.NormalizeObservation(env), 2)
    env = wrappers.RecordEpisodeStatistics(wrappers.NormalizeReward(env))
    for *_, info in episode(env, seed=0):
        assert same(env.get_wrapper_attr("action_masks")(), info["action_mask"])
    assert info["episode"]["l"] == 3
    assert len(env.render()) == 4


@pytest.mark.slow
@every_game
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("max_cycles", [20, None])
def test_the_vector_form_does_what_gymnasiums_own_vectoriser_does(game, mode, max_cycles):
    settings = {"max_cycles": max_cycles, "progress_reward": 1.0, "illegal_actions": "raise"}
    ours = vector_env(game, 1, autoreset_mode=mode, **settings)
    theirs = vector_env(
        game, 1, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **settings
    )
    assert ours.metadata["autoreset_mode"] == mode
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    assert same(ours.reset(seed=0), theirs.reset(seed=0))
    rng, ends = np.random.default_rng(0), []
    while len(ends) < 25 or not any(ends[:-3]):
        actions = legal(ours.action_masks(), rng)
        step, expected = ours.step(actions), theirs.step(actions)
        for infos in step[4], expected[4]:
            infos["final_obs"] = list(infos.get("final_obs", ()))
        assert same(step, expected)
        ends.append(step[2][0] or step[3][0])
        if ends[-1] and mode == AutoresetMode.DISABLED:
            with pytest.raises(RuntimeError, match="reset_mask"):
                ours.step(actions)
            assert same(
                *(e.reset(options={"reset_mask": np.ones(1, bool)}) for e in (ours, theirs))
            )


@pytest.mark.slow
@every_game
@warnings_are_errors
def test_vector_games_end_one_by_one_behind_the_standard_wrappers(game):
    envs = vector_env(game, 6, illegal_actions="raise", threads=2, num_players=4)
    assert envs.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP
    wrapped = wrappers.vector.RecordEpisodeStatistics(wrappers.vector.NormalizeObservation(envs))
    (_, infos), rng = wrapped.reset(seed=0), np.random.default_rng(0)
    ended, ends = np.zeros(6, bool), []
    while len(ends) < 4:
        actions = np.where(ended, -1, legal(infos["action_mask"], rng))
        _, rewards, terminations, truncations, infos = wrapped.step(actions)
        assert not any(a.any() for a in (rewards[ended], terminations[ended], truncations))
        ended = terminations
        if ended.any():
            assert same(infos["winner"] >= 0, ended)
            won = infos["winner"] == envs.seats
            assert same(infos["episode"]["r"][ended], np.where(won, 1, -1 / 3)[ended])
            ends.append(ended.sum())
    assert max(ends) < 6


@every_game
def test_the_vector_form_resets_chosen_games_with_seats_and_positions(game):
    envs, source = vector_env(game, 3, render_mode="ansi"), started(game, seed=7)
    first, _ = envs.reset(seed=0, options={"seat": [0, 1, 2]})
    assert envs.seats.tolist() == [0, 1, 2]
    seat = source.deciding[0].argmax()
    options = {"reset_mask": np.arange(3) == 1, "seat": seat, "position": source.snapshot(0)}
    observations, _ = envs.reset(options=options)
    assert same(observations, [first[0], source.observation[0, seat], first[2]])
    assert envs.snapshot(1) == source.snapshot(0)
    assert len(set(envs.render())) == 3
    for misuse, message in [
        (lambda: envs.step([0, 0]), r"shape \(3,\)"),
        (lambda: envs.step([0, 0, 999]), "player_2 in game 2 played action 999"),
        (lambda: envs.reset(options={"seat": 9}), "seat is 9"),
        (lambda: envs.reset(options={"reset_mask": [1, 0, 0]}), "reset_mask is"),
        (lambda: envs.reset(options={"position": 5}), "positions is 5"),
        (lambda: envs.reset(options={"position": [None] * 4}), "each of the 3 games"),
        (lambda: vector_env(game, 2, autoreset_mode="next_step"), "did you mean 'NextStep'"),
    ]:
        with pytest.raises(ValueError, match=message):
            misuse()
    assert envs.snapshot(1) == source.snapshot(0)
    envs.close()
