"""The memory of `offers_v2`, and the methods of networks that have memory."""

import numpy as np
import pytest

import kaos_agents
import kaos_env
import kaos_train
from every_game import same
from kaos_agents.kaos import _memory, with_ticks_left
from kaos_env._core import default_game

GAME = "super_kaos_v1"
RNG = np.random.default_rng(0)
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def champion():
    return kaos_agents.load("champion_v2", GAME)


def followed(champion, rival, change=lambda rows: rows, steps=28):
    """Return seat 0's last inputs in some games, its memory before and after, and all hands."""
    bot, batch = kaos_agents.load(rival, GAME), kaos_env.make_batch(GAME, 200)
    batch.reset(0)
    state, rng = champion.initial_state(200), np.random.default_rng(0)
    for _ in range(steps):
        inputs, before = (batch.observation[:, 0].copy(), batch.action_mask[:, 0].copy()), state
        hands = batch.state_dict()["hands"]
        state = champion.act(change(inputs[0]), inputs[1], RNG, state)[1]
        rows = np.concatenate(batch.observation), np.concatenate(batch.action_mask)
        batch.step(bot.act(*rows, rng).reshape(200, 6))
    return inputs, before, state, hands


def test_the_belief_beats_both_the_last_reveal_and_an_even_spread(champion):
    (rows, _), _, state, hands = followed(champion, "timed", steps=23)
    belief = state[:, _memory.BELIEF :][:, 8:48].reshape(-1, 5, 8)
    assert np.allclose(belief.sum(axis=1), 6 - hands[:, 0], atol=1e-3)
    guesses = belief, kaos_env.decode(GAME, rows).revealed, hands[:, 1:].mean(axis=1, keepdims=True)
    ours, *others = (np.square(guess - hands[:, 1:]).mean() for guess in guesses)
    assert ours < 0.9 * min(others)


def test_the_habits_tell_kinds_of_rival_apart(champion):
    def habit(rival):
        state = followed(champion, rival)[2][:, _memory.EARLY_OFFERS.start :]
        return state[:, 3] / state[:, 0]  # the share of offers of two cards

    assert np.quantile(habit("timed,favourite=2"), 0.1) > np.quantile(habit("timed"), 0.9)


def test_a_wrong_time_does_not_reach_the_memory(champion):
    def wrong_time(rows):
        is_first = (kaos_env.decode(GAME, rows).rival_swap_size == 0).all(axis=1)
        changed = with_ticks_left(rows, RNG.integers(1, 16, len(rows)), default_game(GAME))
        return np.where(is_first[:, None], rows, changed)

    assert same(followed(champion, "timed", wrong_time)[2], followed(champion, "timed")[2])


def test_probabilities_are_those_of_act_and_depend_on_the_state(champion):
    (rows, masks), state, *_ = followed(champion, "miser")
    kept = state.copy()
    probs = champion.probabilities(rows, masks, state)
    assert same(state, kept)
    assert np.abs(probs - champion.probabilities(rows, masks, 0 * state)).max() > 0.2
    copies = np.full(4000, probs.max(axis=1).argmin())
    actions = champion.act(rows[copies], masks[copies], RNG, state[copies])[0]
    assert np.allclose(np.bincount(actions, minlength=279) / 4000, probs[copies[0]], atol=0.03)


def test_the_value_predicts_who_wins(champion):
    envs = kaos_train.make_vec_env(GAME, 300, "timed", seed=0)
    rows, state = envs.reset(), champion.initial_state(300)
    with pytest.raises(ValueError, match="pass global_state"):
        champion.value(rows, state)
    values, rewards = np.zeros((2, 300))
    running = np.ones(300, bool)
    for step in range(400):
        if step == 70:
            values, counted = champion.value(rows, state, global_state=envs.state()), running.copy()
        actions, state = champion.act(rows, envs.action_masks(), RNG, state)
        rows, reward, dones, _ = envs.step(actions)
        rewards, running = rewards + reward * running, running & ~dones
    assert np.corrcoef(values[counted], rewards[counted])[0, 1] > 0.3


def test_a_replay_has_the_probabilities_of_a_network_with_memory(champion):
    recorder = kaos_env._play.Recorder(default_game("super_kaos_v0"), [champion] * 6, 0)
    recorder.step()
    assert len(recorder.replay().odds[0]) == 6


def test_advice_uses_the_state(champion):
    (rows, masks), state, *_ = followed(champion, "miser")
    probs = champion.probabilities(rows, masks, state)
    index = np.abs(probs - champion.probabilities(rows, masks, 0 * state)).max(axis=1).argmax()
    advice = kaos_train.advise(
        champion, rows[index], "super_kaos", state=state[[index]], rollouts=4
    )
    assert [row.chance for row in advice] == pytest.approx([probs[index, r.action] for r in advice])
    with pytest.raises(ValueError, match=r"initial_state\(1\)"):
        kaos_train.advise(champion, rows[index], "super_kaos", state=state)
    with pytest.raises(ValueError, match="has no memory"):
        kaos_train.advise("timed", rows[index], "super_kaos", state=state[:1])


def test_a_recurrent_policy_whose_probabilities_take_no_state_is_sampled():
    class Counter:
        def initial_state(self, count):
            return np.zeros(count)

        def act(self, observation, action_mask, rng, state):
            return action_mask.argmax(axis=1), state + 1

        def probabilities(self, observation, action_mask):
            raise AssertionError("it has no state")

    recorder = kaos_env._play.Recorder(default_game(GAME), [Counter()] * 6, 0)
    recorder.step()
    assert recorder.replay().odds == [{}]
