"""Policies by name and from files, and users' own functions and models."""

import sys

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO

import kaos_agents
import kaos_env
import kaos_train
from every_game import TABLES, V0_GAMES, play, same, started, started_inner
from kaos_agents._core import names
from kaos_env._play import JoinedBatches, game_read_by


def decisions(game, steps=15, **settings):
    batch = play(started(game, 40, **settings), steps)
    return batch.observation[batch.deciding], batch.action_mask[batch.deciding]


@pytest.mark.slow
@pytest.mark.parametrize(("game", "players"), TABLES)
def test_every_named_policy_plays_legally_and_keeps_no_state(game, players):
    seated = [name for name in names(game) if name != "optimal" or players == 2]
    seated[seated.index("search")] = "search,rollouts=2"
    policies = [kaos_agents.load(name, game, num_players=players) for name in seated]
    batch = started_inner(game, 6, num_players=players, illegal_actions="raise")
    joined, rows = JoinedBatches([batch]), np.arange(6 * players)
    for step in range(48):
        for policy in policies:
            seen = joined.observe(rows, game_read_by(policy, batch.get_game())), joined.masks
            state = [policy.initial_state(len(rows))] if hasattr(policy, "initial_state") else []
            results = [policy.act(*seen, np.random.default_rng(step), *state) for _ in range(2)]
            actions = results[0][0] if state else results[0]
            assert seen[1][rows, actions].all(), policy.name
            assert same(*results)
        batch.step(actions.reshape(6, players))


@pytest.mark.parametrize("game", V0_GAMES)
def test_a_network_samples_its_probabilities_unless_it_is_greedy(game):
    observation, mask = decisions(game)
    policy = kaos_agents.load("champion", game)
    chances = policy.probabilities(observation, mask)
    assert not chances[mask == 0].any()
    row = chances.max(axis=1).argmin()
    many = observation[[row] * 4000], mask[[row] * 4000], np.random.default_rng(0)
    shares = np.bincount(policy.act(*many), minlength=mask.shape[1]) / 4000
    assert shares == pytest.approx(chances[row], abs=0.03)
    greedy = kaos_agents.load("champion,greedy=true", game)
    assert set(greedy.act(*many)) == {chances[row].argmax()}


@pytest.mark.parametrize(
    ("name", "game", "cause"),
    [
        ("timd", "super_kaos", "did you mean 'timed'"),
        ("timed", "kaos", "unknown kaos policy 'timed'"),
        ("timed,dump=4", "super_kaos", "did you mean 'dump_at'"),
        ("timed,dump_at=-1", "super_kaos", "dump_at is -1"),
        ("timed,dump_at=soon", "super_kaos", "dump_at is 'soon'"),
        ("timed,answer=0,5", "super_kaos", "use a decimal point"),
        ("timed,dump_at=1,dump_at=2", "super_kaos", "dump_at is given twice"),
        ("random,x=1", "kaos", "unknown setting 'x'"),
        ("runs/none", "kaos", "no such weights file"),
        ("this:s", "kaos", "unknown kaos policy"),
        (3, "kaos", "the policy is 3"),
    ],
)
def test_a_bad_name_is_refused(name, game, cause):
    with pytest.raises(ValueError, match=cause):
        kaos_agents.load(name, game)
    assert "this" not in sys.modules


@pytest.mark.parametrize("name", ["timed", "planner", "champion"])
def test_observations_that_the_game_cannot_give_are_refused(name):
    policy, (observation, mask) = kaos_agents.load(name, "super_kaos"), decisions("super_kaos")
    for wrong, cause in (observation - 1, "outside"), (observation[:, :50], "shape"):
        with pytest.raises(ValueError, match=cause):
            policy.act(wrong, mask, np.random.default_rng(0))


@pytest.mark.slow
def test_a_hidden_field_changes_nothing_for_the_network(tmp_path):
    run = {"game": "super_kaos", "steps": 1, "ppo": {"games": 4, "minibatch": 64}}
    observation, mask = decisions("super_kaos", steps=3)
    late = observation.copy()
    for field in "ticks_left", "sand":
        late[:, kaos_env.layout("super_kaos")[field]] = 1 / 16
    for hide in [], ["ticks_left", "sand"]:
        network = {"network": {"kind": "offers", "hide": hide}}
        folder = kaos_train.train(run | network, out=tmp_path / str(len(hide)), progress=False)
        policy = kaos_agents.load(folder, "super_kaos")
        alike = policy.probabilities(observation, mask) == policy.probabilities(late, mask)
        assert alike.all() == bool(hide)


def test_a_function_gets_decoded_views():
    def last_card(view, action_mask, rng):
        return kaos_env.offer_action(view, view.slot_motifs[-1:])

    observation, mask = decisions("kaos")
    actions = kaos_agents.from_function(last_card).act(observation, mask, None)
    for row, action in zip(observation, actions, strict=True):
        slots = kaos_env.decode("kaos", row).slot_motifs
        assert action == 1 << slots.index(slots[-1])


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO, DQN, RecurrentPPO])
def test_any_sb3_model_becomes_a_frozen_policy_that_honours_masks(algorithm):
    kind = "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    options = {"buffer_size": 100} if algorithm is DQN else {"n_steps": 16, "batch_size": 32}
    model = algorithm(kind, kaos_train.make_vec_env("spin_race", 2), seed=0, **options).learn(32)
    policy = kaos_agents.from_sb3(model)

    def played():
        result = kaos_train.evaluate(policy, "spin_race", against=["random"], games=24, seed=0)
        return list(result.records()[1])

    before = played()
    with torch.no_grad():
        for parameter in model.policy.parameters():
            parameter.normal_()
    assert played() == before
    model.learn(32)  # copying has left the model able to learn


def test_what_is_no_model_or_function_is_refused():
    with pytest.raises(ValueError, match="not a Stable-Baselines3 model"):
        kaos_agents.from_sb3("model.zip")
    with pytest.raises(ValueError, match="not a function"):
        kaos_agents.from_function("timed")
