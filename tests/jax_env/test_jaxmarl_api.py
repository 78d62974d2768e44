"""The environments as JaxMARL's wrappers, our manual and our benchmark use them."""

import functools
import json
import pickle
from importlib.util import find_spec
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jaxmarl.environments import MultiAgentEnv
from jaxmarl.wrappers import baselines

import kaos_env
from every_game import run_python
from jax_games import equal, keys, rollout
from kaos_env import jaxmarl
from kaos_env._core import make_game
from kaos_train._bench import jax_loops, rows
from manual import code_blocks

KEY = jax.random.key(0)


@pytest.fixture(scope="module", params=[None, "collector"])
def env(request):
    settings = {"num_players": 3, "ticks_per_round": 2, "max_cycles": 5, "progress_reward": 1}
    return jaxmarl.make("kaos_v1", opponents=request.param, **settings)


def test_it_is_a_multi_agent_env_whose_observations_are_in_their_spaces(env):
    assert isinstance(env, MultiAgentEnv)
    assert env.agent_classes == {"players": env.agents}
    observations, *_ = rollout(env, KEY, 12)
    assert observations["world_state"].shape == (12, env.num_agents, env.world_state_size())
    for agent in env.agents:
        assert env.observation_space(agent).shape == (220,)
        assert env.observation_space(agent).contains(observations[agent])
        assert env.action_space(agent).n == 279
    assert equal(rollout(pickle.loads(pickle.dumps(env)), KEY, 12)[0], observations)


@pytest.mark.parametrize("wrapper", [baselines.LogWrapper, baselines.SMAXLogWrapper])
def test_the_log_wrappers_report_returns_and_lengths(env, wrapper):
    wrapped = wrapper(env)

    def play(state, key):
        actions = dict.fromkeys(env.agents, jnp.ones((4, 1), int))  # as the baselines pass them
        _, state, rewards, _, info = jax.vmap(wrapped.step)(key, state, actions)
        return state, (rewards, jax.tree.map(lambda x: x.reshape(4 * env.num_agents), info))

    state = jax.vmap(wrapped.reset)(keys(0, 4))[1]
    assert jax.vmap(wrapped.get_avail_actions)(state.env_state)["agent_0"].shape == (4, 279)
    rewards, info = jax.lax.scan(play, state, keys(1, 5, 4))[1]
    returns = np.stack([rewards[agent].sum(0) for agent in env.agents], 1).ravel()
    assert returns.any()
    assert np.allclose(info["returned_episode_returns"][-1], returns)
    assert (info["returned_episode_lengths"][-1] == 5).all()


def test_the_rollout_manager_steps_batches(env):
    manager = baselines.CTRolloutManager(baselines.LogWrapper(env), batch_size=4)
    observations, state = manager.batch_reset(KEY)
    for key in keys(1, 5):
        actions = {agent: manager.batch_sample(key, agent) for agent in env.agents}
        observations, state, rewards, dones, _ = manager.batch_step(key, state, actions)
    assert observations["agent_0"].shape == (4, manager.obs_size)
    assert observations["__all__"].shape == (4, 220 * env.num_agents)
    assert (dones["__all__"].all(), rewards["__all__"].shape) == (True, (4,))


def test_a_game_starts_from_a_position(env):
    position = env.snapshot(jax.tree.map(lambda x: x[2], rollout(env, KEY, 3)[1]))
    assert env.snapshot(env.reset(KEY, json.loads(json.dumps(position)))[1]) == position
    start = jax.jit(
        jax.vmap(functools.partial(env.reset, position={"progress": (ahead := [7] * 3)}))
    )
    start(keys(0, 5))
    ahead[:] = 1, 1, 1  # a compiled function must not notice this
    seen = kaos_env.decode("kaos_v1", np.array(start(keys(0, 5))[0]["agent_0"]))
    assert seen.progress.tolist() == [7] * 5
    assert len(np.unique(seen.hand, axis=0)) > 1
    with pytest.raises(ValueError, match="progress contains 99"):
        env.reset(KEY, {"progress": [99, 0, 0]})


def test_a_game_that_ends_before_the_first_decision_still_pays_its_reward():
    env = jaxmarl.make("spin_race", opponents="lookahead", track=".", num_players=6)
    states = jax.vmap(env.reset)(keys(0, 200))[1]
    _, _, rewards, dones, info = jax.vmap(env.step, (0, 0, None))(
        keys(1, 200), states, {"agent_0": 1}
    )
    early, won = np.asarray(states.done), (info["winner"] == info["seat"])[:, 0]
    assert won[early].any()
    assert dones["__all__"][early].all()
    assert np.allclose(rewards["agent_0"][early], np.where(won, 1, -1 / 5)[early])


@pytest.mark.parametrize("settings", [{}, {"render_seat": 1}, {"render_mode": "rgb_array"}])
def test_it_renders_like_a_batch(settings):
    settings = {"render_mode": "ansi"} | settings
    env, batch = jaxmarl.make("kaos", **settings), kaos_env.make_batch("kaos", **settings)
    state = env.reset(KEY)[1]
    batch.reset(0, positions=[env.snapshot(state)])
    assert np.array_equal(env.render(state), batch.render())


def test_importing_needs_no_torch_and_leaves_the_streams_alone():
    assert find_spec("torch") is None
    code = """
import io, sys, kaos_env
assert "jax" not in sys.modules
sys.stdout, sys.stderr = streams = io.StringIO(), io.StringIO()
import kaos_env.jaxmarl
assert (sys.stdout, sys.stderr) == streams
print(repr(sys.stdout.getvalue()), file=sys.__stdout__)
"""
    assert run_python("-c", code).stdout == "''\n"


def test_the_guide_runs():
    page, names = Path(__file__).parents[2] / "docs/guides/jax.md", {}
    blocks = [
        code for language, code in code_blocks(page.read_text("utf-8")) if language == "python"
    ]
    assert len(blocks) > 2
    for code in blocks:
        exec(compile(code, page.name, "exec"), names)


def test_the_benchmark_counts_decisions_and_replays_legal_actions(monkeypatch):
    monkeypatch.setattr(jax_loops, "_WARM_UP_SCANS", 0)
    race = jax_loops.kaos_in_jit(make_game("spin_race", {"illegal_actions": "raise"}), 4)
    assert [race.step()[0] for _ in range(2)] == [4 * 256] * 2
    assert race._carry[0].step.max() > 0
    monkeypatch.setattr(rows, "BATCH", 2)
    games = {rows.SUPER_KAOS: make_game("super_kaos", {})}
    metrics = rows.ROWS["jax"]("jax", rows.BenchContext(1, 0.01, 2, games, lambda: None))
    assert [len(metric.samples) for metric in metrics] == [1] * 4
    assert metrics[1].speeds[1].observation == "658 float32, mask of 21"
