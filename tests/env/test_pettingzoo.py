"""The parallel and AEC forms of every game, and the settings that all games share."""

import copy
import functools
import itertools

import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from pettingzoo import test as conformance

import kaos_env
from every_game import aec_env, every_game, every_table, legal, legal_by_agent, parallel_env, same

pytestmark = pytest.mark.filterwarnings(
    "error",
    # PettingZoo before 1.28 says these of any Dict observation.
    "ignore:Observation is not a NumPy array",
    "ignore:Observation space for each agent probably should be",
)
both_forms = pytest.mark.parametrize("make", [parallel_env, aec_env])


def steps_to_the_end(env, seed=0):
    rng = np.random.default_rng(seed)
    observations, _ = env.reset(seed=seed)
    while env.agents:
        result = env.step(legal_by_agent(observations, rng))
        observations = result[0]
        yield result


@pytest.mark.slow
@every_table
def test_pettingzoos_own_tests_pass(game, players):
    aec = functools.partial(aec_env, game, num_players=players)
    parallel = functools.partial(parallel_env, game, num_players=players)
    conformance.api_test(aec(), num_cycles=20)
    conformance.parallel_api_test(parallel(), num_cycles=40)
    conformance.seed_test(aec, num_cycles=20)
    conformance.parallel_seed_test(parallel, num_cycles=20)
    conformance.state_test(aec(), parallel())


@pytest.mark.slow
@every_game
@pytest.mark.parametrize("flat", [False, True])
def test_they_pass_through_the_end_of_a_game(game, flat):
    conformance.api_test(aec_env(game, flat_observation=flat, max_cycles=5), num_cycles=50)
    conformance.parallel_api_test(parallel_env(game, flat_observation=flat), num_cycles=5000)
    conformance.max_cycles_test(getattr(kaos_env, game))


@every_game
@pytest.mark.skipif(not hasattr(pettingzoo, "register"), reason="new in PettingZoo 1.27")
def test_the_games_are_in_pettingzoos_registry(game):
    identifier = f"kaos/{game.replace('_v', '-v')}"
    for form, kind in ("aec", pettingzoo.AECEnv), ("parallel", pettingzoo.ParallelEnv):
        env = pettingzoo.make(form, identifier, num_players=5, max_cycles=7)
        assert isinstance(env, kind)
        assert (env.metadata["name"], env.max_num_agents, env.max_cycles) == (game, 5, 7)


@pytest.mark.parametrize(
    ("game", "settings", "players", "cycles", "actions"),
    [
        ("kaos_v0", {}, 6, 3000, 279),
        ("super_kaos_v0", {"ticks_per_round": 4}, 6, 800, 279),
        ("spin_race_v0", {}, 4, 3000, 10),
    ],
)
def test_defaults(game, settings, players, cycles, actions):
    env = parallel_env(game, **settings)
    assert env.possible_agents == [f"player_{seat}" for seat in range(players)]
    assert (env.max_cycles, env.render_mode) == (cycles, None)
    assert env.action_space("player_0") == spaces.Discrete(actions)


@pytest.mark.slow
@every_table
def test_a_whole_game(game, players):
    env = parallel_env(game, num_players=players)
    space, agents = parallel_env(game).observation_space("player_0"), env.possible_agents
    assert env.observation_space(agents[-1]) == space
    assert (space["observation"].dtype, space["action_mask"].dtype) == (np.float32, np.int8)
    *earlier, last = steps_to_the_end(env)
    assert earlier
    for observations, rewards, terminations, truncations, infos in [*earlier[::25], last]:
        assert all(list(by_agent) == agents for by_agent in (observations, rewards, infos))
        assert all(seen in space for seen in observations.values())
        assert {type(reward) for reward in rewards.values()} == {float}
        assert {type(f[a]) for f in (terminations, truncations) for a in agents} == {bool}
    for _, *others in earlier:
        assert not any(value for by_agent in others for value in by_agent.values())

    _, rewards, terminations, truncations, infos = last
    winner = env.snapshot()["winner"]
    assert [*rewards.values()] == [1 if s == winner else -1 / (players - 1) for s in range(players)]
    assert all(terminations.values())
    assert not any(truncations.values())
    for info in infos.values():
        assert (info["winner"], info["illegal_actions"]) == (winner, 0)
        assert info["TimeLimit.truncated"] is False
        assert {type(value) for value in info.values()} <= {int, float, bool}
    assert env.state() in env.state_space


@pytest.mark.slow
@every_game
def test_a_win_on_the_last_allowed_step_is_no_truncation(game):
    length = len(list(steps_to_the_end(parallel_env(game))))
    for limit, won in (length, True), (length - 1, False):
        *earlier, last = steps_to_the_end(parallel_env(game, max_cycles=limit))
        _, rewards, terminations, truncations, infos = last
        assert len(earlier) + 1 == limit
        assert set(terminations.values()) == {won} == {any(rewards.values())}
        assert set(truncations.values()) == {not won} == {infos["player_1"]["TimeLimit.truncated"]}


@every_game
def test_max_cycles_can_be_written(game):
    env = aec_env(game)
    env.max_cycles = 3
    env.reset(seed=0)
    for agent in env.agent_iter(3 * env.num_agents):
        assert not env.truncations[agent]
        env.step(env.observe(agent)["action_mask"].argmax())
    assert env.truncations == dict.fromkeys(env.possible_agents, True)
    with pytest.raises(ValueError, match="max_cycles is 0"):
        env.max_cycles = 0
    assert env.max_cycles == env.unwrapped.max_cycles == 3


@pytest.mark.slow
@every_game
def test_the_progress_reward_is_own_gain_less_the_rivals_mean(game):
    plain, shaped = parallel_env(game), parallel_env(game, progress_reward=0.25)
    before = 0
    for step, shaped_step in zip(steps_to_the_end(plain), steps_to_the_end(shaped), strict=True):
        position = plain.snapshot()
        squares = np.array(position.get("progress") or position["squares"])
        gain, before = squares - before, squares
        lead = gain - (gain.sum() - gain) / (len(gain) - 1)
        added = np.subtract([*shaped_step[1].values()], [*step[1].values()])
        assert np.allclose(added, 0.25 * lead)
    assert before.any()


@every_game
def test_a_flat_observation_is_the_box_and_the_mask_is_in_the_info(game):
    usual, flat = parallel_env(game), parallel_env(game, flat_observation=True)
    assert flat.observation_space("player_0") == usual.observation_space("player_0")["observation"]
    (seen, _), (boxes, infos) = usual.reset(seed=1), flat.reset(seed=1)
    for _ in range(3):
        assert same(seen, {a: {"observation": boxes[a], **infos[a]} for a in seen})
        actions = legal_by_agent(seen, np.random.default_rng(0))
        (seen, *_), (boxes, *_, infos) = usual.step(actions), flat.step(actions)


@every_game
def test_an_illegal_action_plays_the_lowest_legal_one_and_is_counted(game):
    env, twin = parallel_env(game, max_cycles=3), parallel_env(game, max_cycles=3)
    seen, _ = env.reset(seed=0)
    twin.reset(seed=0)
    while env.agents:
        lowest = {agent: seen[agent]["action_mask"].argmax() for agent in seen}
        seen, *_, infos = env.step(lowest | {"player_1": highest_illegal(seen["player_1"])})
        assert same(seen, twin.step(lowest)[0])
    assert [info["illegal_actions"] for info in infos.values()][:3] == [0, 3, 0]


def highest_illegal(seen):
    return int(np.flatnonzero(seen["action_mask"] == 0)[-1])


@every_game
@pytest.mark.parametrize("bad", [None, -1, 279, 2**70, 1.0, np.nan, "1", True, [0], "illegal"])
def test_a_bad_action_names_the_agent_and_changes_nothing(game, bad):
    env = parallel_env(game, illegal_actions="raise")
    seen, _ = env.reset(seed=0)
    bad = highest_illegal(seen["player_1"]) if bad == "illegal" else bad
    actions, twin = legal_by_agent(seen, np.random.default_rng(0)), copy.deepcopy(env)
    with pytest.raises(ValueError, match=r"^player_1 .*(from 0 to|the mask allows)"):
        env.step(actions | {"player_1": bad})

    aec = aec_env(game, illegal_actions="raise")
    aec.reset(seed=0)
    for agent, action in actions.items():
        if agent == "player_1":
            with pytest.raises(ValueError, match=r"^player_1 "):
                aec.step(bad)
        assert aec.agent_selection == agent
        aec.step(action)
    result = twin.step(actions)
    assert same(env.step(actions), result)
    assert same({agent: aec.observe(agent) for agent in aec.agents}, result[0])


@every_game
def test_the_actions_must_be_those_of_the_agents(game):
    env = parallel_env(game)
    actions = legal_by_agent(env.reset(seed=0)[0], np.random.default_rng(0))
    for bad, message in [
        ({a: action for a, action in actions.items() if a != "player_2"}, "player_2 has no action"),
        (actions | {"player_9": 0}, "'player_9' is not an agent"),
        (list(actions.values()), "actions must be a dict"),
    ]:
        with pytest.raises(ValueError, match=message):
            env.step(bad)
    kinds = itertools.cycle([np.int16, np.array, np.uint64])
    expected = copy.deepcopy(env).step(actions)
    assert same(env.step({a: next(kinds)(action) for a, action in actions.items()}), expected)


@every_game
@both_forms
def test_a_game_must_be_started_and_must_not_have_ended(game, make):
    env = make(game, max_cycles=1)
    action = dict.fromkeys(env.possible_agents, 0) if make is parallel_env else 0
    for use in lambda: env.step(action), env.state, env.unwrapped.snapshot:
        with pytest.raises(RuntimeError, match=r"call reset\(\) first"):
            use()
    env.reset(seed=0)
    while env.agents:
        env.step(None if make is aec_env and env.last()[3] else action)
    with pytest.raises(RuntimeError, match="has ended"):
        env.step(action)


@every_game
def test_every_aec_agent_stays_until_the_end_and_gets_its_own_reward(game):
    env, rng, turns, last = aec_env(game), np.random.default_rng(0), [], {}
    env.reset(seed=0)
    for agent in env.agent_iter():
        seen, last[agent], terminated, _, _ = env.last()
        turns.append(agent)
        if terminated:
            with pytest.raises(ValueError, match="the only action is None"):
                env.step(0)
        env.step(None if terminated else legal(seen["action_mask"], rng))
    players = env.max_num_agents
    assert turns[:-players] == env.possible_agents * (len(turns) // players - 1)
    assert sorted(last.values()) == [-1 / (players - 1)] * (players - 1) + [1]
    assert last[f"player_{env.snapshot()['winner']}"] == 1


@every_game
@both_forms
def test_no_space_is_shared(game, make):
    envs = make(game), make(game)
    found = [env.state_space for env in envs]
    for env, agent in itertools.product(envs, envs[0].possible_agents):
        assert env.observation_space(agent) is env.observation_space(agent)
        found += [env.action_space(agent), *env.observation_space(agent).values()]
    assert len(set(map(id, found))) == len(found)


@every_game
@both_forms
def test_unknown_options_are_ignored_and_render_takes_an_argument(game, make):
    env, twin = make(game, render_mode="ansi"), make(game, render_mode="ansi")
    env.reset(seed=0, options={"anything": 1})
    twin.reset(seed=np.int64(0))
    assert env.render("rgb_array") == twin.render()
    assert all(agent in env.render() for agent in env.possible_agents)


@every_game
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_players": 1}, r"num_players is 1: this game takes \d to \d"),
        ({"num_players": 9}, "num_players is 9"),
        ({"num_players": 4.5}, "num_players is 4.5"),
        ({"num_players": "4"}, "num_players is '4': give a number"),
        ({"max_cycles": 0}, "max_cycles is 0: .* greater than or equal to 1"),
        ({"max_cycles": True}, "max_cycles is True"),
        ({"progress_reward": np.nan}, "progress_reward is nan"),
        ({"illegal_actions": "ignore"}, "illegal_actions is 'ignore': .*'replace' or 'raise'"),
        ({"render_mode": "video"}, "render_mode is 'video': .*'ansi'"),
        ({"flat_observation": "perhaps"}, "flat_observation is 'perhaps'"),
        ({"num_player": 4}, "unknown setting 'num_player'; did you mean 'num_players'"),
        ({"autoreset": True}, "unknown setting 'autoreset'"),
    ],
)
def test_a_bad_setting_is_named_with_what_is_allowed(game, settings, message):
    with pytest.raises(ValueError, match=message):
        parallel_env(game, **settings)


@every_game
@pytest.mark.parametrize("seed", [-1, 1.5, "1", True])
def test_a_bad_seed_is_refused(game, seed):
    with pytest.raises(ValueError, match="seed is"):
        parallel_env(game).reset(seed=seed)


@every_game
def test_the_layout_tiles_the_observation_and_decode_gives_integers(game):
    seen = parallel_env(game).reset(seed=0)[0]["player_0"]
    places = kaos_env.layout(game.removesuffix("_v0")).values()
    size = len(seen["observation"])
    assert [i for place in places for i in range(size)[place]] == list(range(size))
    assert size <= (220 if game.endswith("_v1") else 192)
    view = kaos_env.decode(game, seen)
    assert view == kaos_env.decode(game, seen["observation"])
    assert {np.asarray(value).dtype.kind for value in view.values()} == {"i"}
    with pytest.raises(ValueError, match=rf"has shape \({size},\)"):
        kaos_env.decode(game, seen["action_mask"])
