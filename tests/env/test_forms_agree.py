"""Every form plays the same game, and none has the faults that are common in environments."""

import copy
import pickle

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import playthrough
from every_form import FORMS, as_the_original, course, step_vector
from every_game import (
    aec_env,
    every_game,
    every_table,
    gym_env,
    legal,
    outputs,
    parallel_env,
    same,
    started,
    vector_env,
)


class Script:
    """Plays one seat's decisions from a list."""

    def __init__(self, actions):
        self.actions = iter(actions)

    def act(self, observation, action_mask, rng):
        return [next(self.actions)]


def by_seat(by_agent):
    return list(by_agent.values())


def assert_forms_agree(game, seed, settings, actions=None):
    """The batch plays the actions, or a random game, and the other forms must follow it."""
    batch, rng = started(game, 2, seed, autoreset=False, **settings), np.random.default_rng(0)
    steps, played = [outputs(batch, 0)], []
    while not (batch.terminated[0] or batch.truncated[0]):
        played.append(actions[len(played)] if actions else legal(batch.action_mask[0], rng))
        batch.step([played[-1], batch.action_mask[1].argmax(axis=1)])
        steps.append(outputs(batch, 0))

    settings = settings | {"flat_observation": True}
    parallel, aec = parallel_env(game, **settings), aec_env(game, **settings)
    assert same(by_seat(parallel.reset(seed=seed)[0]), steps[0]["observation"])
    aec.reset(seed=seed)
    for joint, step in zip(played, steps[1:], strict=True):
        result = parallel.step(dict(zip(parallel.agents, joint, strict=True)))
        assert same(by_seat(result[0]), step["observation"])
        assert same(by_seat(result[1]), step["reward"])
        assert (result[2]["player_1"], result[3]["player_1"]) == (
            step["terminated"],
            step["truncated"],
        )
        assert same([info["action_mask"] for info in by_seat(result[4])], step["action_mask"])
        for action in joint:
            aec.step(action)
        observations = {agent: aec.observe(agent) for agent in aec.agents}
        assert same(
            (observations, aec.rewards, aec.terminations, aec.truncations, aec.infos), result
        )
    assert same([parallel.state(), aec.state()], batch.state()[[0, 0]])
    for seat in 0, batch.num_players - 1:
        assert_a_seat_agrees(game, seed, settings, seat, steps, played)


def assert_a_seat_agrees(game, seed, settings, seat, steps, played):
    players, end = len(played[0]), len(played)
    turns = [[t for t in range(end) if steps[t]["deciding"][s]] for s in range(players)]
    rivals = [(seat + k) % players for k in range(1, players)]
    opponents = [Script([played[t][rival] for t in turns[rival]]) for rival in rivals]
    envs = vector_env(game, 1, opponents=copy.deepcopy(opponents), **settings)
    env = gym_env(game, opponents=opponents, **settings)
    observation, _ = env.reset(seed=seed, options={"seat": seat})
    assert same(envs.reset(seed=seed, options={"seat": seat})[0], [observation])
    paid = 0
    for now, then in zip(turns[seat], [*turns[seat][1:], end], strict=True):
        assert same(observation, steps[now]["observation"][seat])
        observation, reward, terminated, truncated, info = env.step(played[now][seat])
        assert reward == sum(step["reward"][seat] for step in steps[paid + 1 : then + 1])
        assert (terminated, truncated) == (steps[then]["terminated"], steps[then]["truncated"])
        assert same(info["action_mask"], steps[then]["action_mask"][seat])
        step = [array[0] for array in envs.step([played[now][seat]])[:4]]
        assert same(step, [observation, reward, terminated, truncated])
        paid = then
    assert same(observation, steps[end]["observation"][seat])


@every_game
def test_the_committed_playthrough_is_unchanged(game):
    committed = (playthrough.FOLDER / f"{game}.txt").read_text()
    assert playthrough.transcript(game, *playthrough.read(game)) == committed, playthrough.__doc__


@every_game
def test_all_forms_agree_on_the_playthrough(game):
    assert_forms_agree(game, *playthrough.read(game))


def test_all_forms_agree_under_other_rules():
    settings = {"num_players": 3, "bonus_from": 2, "bonus_steps": 1, "push_steps": 3}
    settings |= {"penalty_steps": 4, "sand_spread": 12, "redeal": "when_stuck", "max_cycles": 60}
    assert_forms_agree("super_kaos_v0", 0, settings | {"progress_reward": 0.5})


@pytest.mark.slow
@every_table
def test_all_forms_agree_at_every_player_count(game, players):
    settings = {"num_players": players, "max_cycles": 32, "progress_reward": 0.5}
    assert_forms_agree(game, players, settings)


every_form = pytest.mark.parametrize(("make", "step"), FORMS.values(), ids=FORMS)
every_copier = pytest.mark.parametrize(
    "copier", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"]
)


@pytest.mark.slow
@every_game
@every_form
@every_copier
def test_a_copy_in_mid_game_keeps_the_whole_state(game, make, step, copier):
    env = make(game, max_cycles=7, progress_reward=1.0)
    env.reset(seed=0)
    course(env, step, 9)
    twin = as_the_original(copier(env))
    assert same(course(env, step), course(twin, step))


@pytest.mark.slow
@every_game
@every_form
@every_copier
def test_unseeded_copies_of_a_new_environment_play_different_games(game, make, step, copier):
    env = make(game)
    twin = copier(env)
    env.reset()
    twin.reset()
    assert not same(course(env, step), course(twin, step))


@pytest.mark.slow
@every_game
@every_form
def test_a_reset_without_a_seed_continues_the_stream(game, make, step):
    env, runs = make(game), []
    for seed in 1, None, None, 1, None:
        env.reset(seed=seed)
        runs.append(course(env, step, 40))
    assert same(runs[:2], runs[3:])
    assert not any(same(runs[a], runs[b]) for a, b in [(0, 1), (0, 2), (1, 2)])


def scribble(value):
    if isinstance(value, np.ndarray):
        value[...] = 1
    elif isinstance(value, dict | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            scribble(part)
        if isinstance(value, dict):
            value.clear()


@pytest.mark.slow
@every_game
@pytest.mark.parametrize("form", ["parallel", "aec", "gym", "vector"])
def test_what_was_returned_never_changes_and_may_be_written_to(game, form):
    make, step = FORMS[form]
    env, vandalised = make(game, max_cycles=5), make(game, max_cycles=5)
    returned = [env.reset(seed=0) or ()]
    scribble(vandalised.reset(seed=0))
    copies = copy.deepcopy(returned)
    for _ in range(40):
        returned.append(step(env))
        copies.append(copy.deepcopy(returned[-1]))
        other = step(vandalised)
        assert same(other, copies[-1])
        scribble(other)
    assert same(returned, copies)


@every_game
def test_the_final_observation_survives_a_reset_in_the_same_step(game):
    envs = [vector_env(game, 3, max_cycles=20, autoreset_mode=mode) for mode in AutoresetMode]
    for env in envs:
        env.reset(seed=0)
    while not (steps := [step_vector(env) for env in envs])[0][3].any():
        pass
    next_step, same_step, _ = steps
    ended = next_step[3]
    assert not any(step[2].any() for step in steps)
    assert same(list(same_step[4]["final_obs"][ended]), next_step[0][ended])
    assert same(same_step[4]["final_info"]["TimeLimit.truncated"], ended)
    assert not same(same_step[0][ended], next_step[0][ended])
