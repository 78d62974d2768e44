"""`train_jax.py`, and the offer head that it uses."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kaos_env
from every_game import legal, play, started
from jax_games import keys
from kaos_agents import offers
from kaos_agents._core import NetworkConfig
from kaos_env import jaxmarl

SCRIPT = Path(__file__).parents[2] / "train" / "train_jax.py"
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def script():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.fixture(scope="module")
def seen():
    """Observations and masks from all phases of the game."""
    batch = play(started("super_kaos", 200, ticks_per_round=4, bonus_from=1), 41)
    assert not batch.deciding.all()
    return np.concatenate(batch.observation), np.concatenate(batch.action_mask) != 0


@pytest.fixture(scope="module")
def params(script):
    inputs = jnp.zeros(offers.NUM_INPUTS)
    small = {"actor": script.ACTOR.init(KEY, inputs), "critic": script.CRITIC.init(KEY, inputs)}
    return jax.tree.map(lambda x: x + 0.1 * jax.random.normal(KEY, x.shape), small)


def test_the_offer_head_in_jax_agrees_with_the_kernel(seen):
    encoder, rows = NetworkConfig(kind="offers").encoder("super_kaos"), seen[0]
    inputs, features = encoder.hide_and_encode(rows)
    scores = np.random.default_rng(0).standard_normal((len(rows), offers.NUM_SCORES), np.float32)
    expected = scores[np.arange(len(rows))[:, None, None], features].sum(axis=1) @ encoder.parts()
    longer = jnp.pad(rows, ((0, 0), (0, 28)))
    np.testing.assert_allclose(jax.jit(offers.inputs)(longer), inputs, atol=1e-6)
    np.testing.assert_allclose(jax.jit(jax.vmap(offers.logits))(scores, rows), expected, atol=1e-4)
    with pytest.raises(ValueError, match=r"observation has shape \(1200, 100\)"):
        offers.inputs(rows[:, :100])
    with pytest.raises(ValueError, match="scores must have shape"):
        offers.logits(scores[:, 1:], rows)


def test_the_numpy_agent_is_the_flax_network_and_can_be_an_opponent(script, params, seen):
    agent, expected = script.Agent(params), np.exp(script.log_probs_of(params, *seen))
    np.testing.assert_allclose(agent.probabilities(*seen), expected, atol=1e-4)
    repeated = (np.repeat(part[seen[1].sum(1).argmax()][None], 4000, 0) for part in seen)
    counts = np.bincount(agent.act(*repeated, np.random.default_rng(0)), minlength=279)
    np.testing.assert_allclose(counts / 4000, expected[seen[1].sum(1).argmax()], atol=0.03)
    env = jaxmarl.make("super_kaos", opponents=agent)
    assert env.step(KEY, env.reset(KEY)[1], {"agent_0": 0})[1].step == 1


def test_sampling_follows_the_probabilities_and_never_takes_a_masked_action(script, params, seen):
    probs = jnp.tile(jnp.array([0, 0.2, 0, 0.8, 0]), (1000, 1))
    actions = script.sample(jnp.log(probs), jnp.arange(1000) / 1000 + 1e-4)
    assert np.bincount(actions, minlength=5).tolist() == [0, 200, 0, 800, 0]
    log_probs = script.log_probs_of(params, *seen)
    for uniform in 0, 1 - 2**-24:
        actions = script.sample(log_probs, jnp.full(len(log_probs), uniform))
        assert seen[1][np.arange(len(actions)), actions].all()


def test_the_shaping_reward_is_that_of_the_settings(script):
    weights = {"card_reward": script.CARD_REWARD, "progress_reward": script.PROGRESS_REWARD}
    rules = {"ticks_per_round": 2, "board": [["teddy", "glass", "bicycle"]] * 6}
    batch = started("super_kaos", 50, autoreset=False, shaping_gamma=1, **weights, **rules)
    rng, wins = np.random.default_rng(0), 0
    for _ in range(12):
        before = batch.observation[:, 0].copy()
        batch.step(legal(batch.action_mask, rng))
        win = batch.terminated * np.where(batch.winner == 0, 1, -1 / 5)
        shaping = script.shaping_reward(before, batch.observation[:, 0], batch.terminated, 1.0)
        np.testing.assert_allclose(win + shaping, batch.reward[:, 0], atol=1e-5)
        wins += batch.terminated.sum()
    assert wins


def test_a_truncated_game_is_worth_the_value_of_its_last_position(script, params):
    env = script.make_env(max_cycles=1)
    observations, state = jax.vmap(env.reset)(keys(0, 4))
    runner = script.Runner(params, None, observations["agent_0"], state, KEY)
    rollout = script.collect_rollout(env, runner, 1.0)[1]
    step_keys = jax.random.split(jax.random.split(KEY, 3)[2], 4)
    final = jax.vmap(env.step_env)(step_keys, state, {"agent_0": rollout.action[0]})[0]["agent_0"]
    reward = script.shaping_reward(runner.observation, final, np.zeros(4, bool), 1.0)
    expected = reward + script.GAMMA * script.value_of(params, final)
    assert rollout.done.all()
    np.testing.assert_allclose((script.compute_gae(rollout) + rollout.value)[0], expected, 1e-4)


def test_advantages_sum_the_errors_up_to_the_end_of_a_game(script):
    rollout = script.Rollout(*[None] * 8)._replace(
        target=jnp.array([1.0, 2, 3]), value=jnp.array([0.5, 0.25, 4]), done=jnp.arange(3) == 1
    )
    expected = [0.5 + script.GAMMA * script.LAMBDA * 1.75, 1.75, -1]
    assert script.compute_gae(rollout).tolist() == pytest.approx(expected)


def test_a_short_run_learns_to_keep_picture_cards_and_ends_with_its_reports(
    script, seen, check_timing_lines, script_output, tmp_path
):
    out = tmp_path / "weights.msgpack"
    printed = script_output(SCRIPT.name, "--steps", 300_000, "--games", 4, "--out", out)
    assert "champion" in printed
    check_timing_lines(printed)
    trained = script.serialization.msgpack_restore(out.read_bytes())
    untrained = jax.tree.map(np.zeros_like, trained)
    view, actions = kaos_env.decode("super_kaos", seen[0]), np.arange(279)
    holds_a_picture_card = view.trading * (view.slot_motifs[:, 0] == view.picture_motif) == 1
    gives_it_away = (actions < 256) & (actions % 2 == 1)
    after, before = (
        script.Agent(weights).probabilities(*seen)[holds_a_picture_card] @ gives_it_away
        for weights in (trained, untrained)
    )
    assert after.mean() < 0.3 < 0.5 < before.mean()
    with pytest.raises(SystemExit, match="2"):
        script_output(SCRIPT.name, "--out", out)
