"""PettingZoo's own wrappers and converters, on both forms."""

import numpy as np
import pettingzoo
import pytest
from pettingzoo.utils import conversions, wrappers

from every_game import aec_env, every_game, legal, legal_by_agent, parallel_env, same

GAME = "spin_race_v0"
# By the start of their names, since most are new in PettingZoo 1.28 and come in both forms.
ARGUMENTS = {
    "AgentIndicator": (),
    "AssertOutOfBounds": (),
    "Base": (),
    "BlackDeath": (),
    "ClipReward": (),
    "DelayObservation": (2,),
    "DtypeObservation": (np.float64,),
    "FlattenObservation": (),
    "FrameSkip": (2,),
    "FrameStack": (2,),
    "MaxObservation": (2,),
    "MultiEpisode": (2,),
    "NanNoop": (0,),
    "NanRandom": (),
    "OrderEnforcing": (),
    "PadActionSpace": (),
    "PadObservations": (),
    "RescaleObservation": (),
    "ReshapeObservation": ((11, 11),),
    "StickyAction": (0.5,),
    "TerminateIllegal": (-1,),
}
WRAPPERS = {
    name: arguments
    for name in dir(wrappers)
    for start, arguments in ARGUMENTS.items()
    if name.startswith(start)
}


def play_aec(env, choose):
    """Each agent's return, as `last` tells it."""
    returns = dict.fromkeys(env.possible_agents, 0)
    for agent in env.agent_iter(10_000):
        seen, reward, terminated, truncated, info = env.last()
        returns[agent] += reward
        env.step(None if terminated or truncated else choose(seen, info))
    assert not env.agents
    return returns


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_wrapped_game_is_played_to_its_end(name):
    wrapper = getattr(wrappers, name)
    is_aec = isinstance(wrapper, type) and issubclass(wrapper, pettingzoo.AECEnv)
    game = (aec_env if is_aec else parallel_env)(GAME, flat_observation=True)
    env, rng = wrapper(game, *WRAPPERS[name]), np.random.default_rng(0)
    start = env.reset(seed=0)
    if is_aec:
        play_aec(env, lambda seen, info: legal(info["action_mask"], rng))
    while env.agents:
        start = env.step(legal_by_agent(start[-1], rng))
    assert game.snapshot()["winner"] in range(4)


@every_game
@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("turn", [0, 2, 23])
def test_terminate_illegal_ends_the_game_and_pays_each_reward_once(game, flat, turn):
    shaping = {"progress_reward" if game == GAME else "card_reward": 1.0}
    inner = aec_env(game, num_players=4, flat_observation=flat, **shaping)
    env, rng = wrappers.TerminateIllegalWrapper(inner, -5), np.random.default_rng(0)
    env.reset(seed=0)
    paid, turns = np.zeros(4), iter(range(turn + 1))

    def choose(seen, info):
        mask = (info if flat else seen)["action_mask"]
        paid[:] += list(env.rewards.values())
        return mask.argmin() if next(turns) == turn else legal(mask, rng)

    returns = play_aec(env, choose)
    paid[turn % 4] -= 5
    assert list(returns.values()) == pytest.approx(paid)
    env.reset(seed=0)
    assert (env.agent_selection, any(env.terminations.values())) == ("player_0", False)


@pytest.mark.skipif(not hasattr(wrappers, "FrameSkipParallelV1"), reason="new in PettingZoo 1.28")
def test_a_ranged_frame_skip_draws_from_the_seeds_generator():
    game = parallel_env(GAME)
    env, rng = wrappers.FrameSkipParallelV1(game, (2, 9)), np.random.default_rng(3)
    env.reset(seed=3)
    for _ in range(3):
        env.step(dict.fromkeys(env.agents, 0))
    twin = parallel_env(GAME)
    twin.reset(seed=3)
    for _ in range(sum(rng.integers(2, 10) for _ in range(3))):
        twin.step(dict.fromkeys(twin.agents, 0))
    assert game.snapshot() == twin.snapshot()
    assert game.agents, "an ended game stands still, and would hide further steps"


@every_game
def test_the_converters_give_the_other_form(game):
    settings = {"max_cycles": 20, "progress_reward": 1.0}
    ours, theirs = aec_env(game, **settings), parallel_env(game, **settings)
    theirs, rng = conversions.parallel_to_aec(theirs), np.random.default_rng(0)
    for env in ours, theirs:
        env.reset(seed=0)
    for agent in theirs.agent_iter():
        last = theirs.last()
        assert same(
            (agent, last, theirs.rewards), (ours.agent_selection, ours.last(), ours.rewards)
        )
        action = None if last[3] else legal(last[0]["action_mask"], rng)
        for env in ours, theirs:
            env.step(action)
    assert not ours.agents

    ours, theirs = parallel_env(game, **settings), conversions.aec_to_parallel(ours)
    step = ours.reset(seed=0)
    assert same(theirs.reset(seed=0), step)
    while ours.agents:
        actions = legal_by_agent(step[0], rng)
        step = ours.step(actions)
        assert same(theirs.step(actions), step)
    assert not theirs.agents
