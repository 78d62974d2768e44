"""`ppo.trials`, `league.variants`, and growing a network with `start_from`."""

import copy

import numpy as np
import pytest
import torch

import kaos_agents
import kaos_train
from every_game import legal, same, started
from kaos_agents._core import run_mlp
from kaos_env._core import InnerBatch, make_game
from kaos_env._play import Table
from kaos_train._config import load_config
from kaos_train._learn.buffer import RolloutTensors
from kaos_train._learn.loss import Objective
from kaos_train._learn.torch_backend import TorchBackend
from kaos_train._learn.trainer import Trainer
from kaos_train._learn.trials import trial_advantages, trial_returns

pytestmark = pytest.mark.slow

GROWN = {
    "game": "super_kaos_v1",
    "start_from": "champion_v1",
    "network": {
        "kind": "offers_v2",
        "layers": [260, 130],
        "value_layers": [192, 100],
        "critic": "state",
    },
    "ppo": {"games": 32, "rollout_steps": 8, "minibatch": 256, "epochs": 1, "trials": 4},
    "league": {"opponents": {"timed": 1, "latest": 1}},
}


def test_a_trial_returns_what_the_real_step_gives_and_changes_nothing():
    game = make_game("kaos", {"progress_reward": 1, "card_reward": 0.5, "ticks_per_round": 2})
    table, rng = (
        Table([InnerBatch(game, 64, autoreset=False)], "champion_v2"),
        np.random.default_rng(0),
    )
    table.reset(0)

    def values(games):
        return table.observation(games) @ np.linspace(0, 1, 192)

    for _ in range(30):
        actions = np.stack([legal(table.action_mask(), rng) for _ in range(3)], axis=1)
        actions[:, 2] = actions[:, 0]
        untried = copy.deepcopy(table)
        returns = trial_returns(table, actions, values)
        rewards = table.step(actions[:, :1])
        assert same(rewards, untried.step(actions[:, :1]))
        assert same(table.joined.observations, untried.joined.observations)
        expected = rewards[:, 0] + values(slice(None)) * ~table.terminated
        expected *= actions[:, 0] != actions[:, 1]
        assert np.allclose(returns[:, [0, 2]], expected[:, None], atol=1e-4)
        assert (returns[:, 0] != returns[:, 1]).mean() > 0.1
        table.reset(where=table.ended)


def test_the_mean_gradient_is_the_policy_gradient():
    rng, probs, returns = np.random.default_rng(0), np.array([0.6, 0.3, 0.1]), np.array([0, 1, 3.0])
    later = np.array([0.5, 0, -1])
    actions = rng.choice(3, (200_000, 4), p=probs)
    noise = rng.normal(0, 5, (len(actions), 1))  # shared by a decision's trials
    advantages = trial_advantages(returns[actions] + noise, later[actions[:, 0]])
    gradient = (advantages[..., None] * (np.eye(3)[actions] - probs)).mean(axis=(0, 1))
    total = returns + later
    assert np.allclose(gradient, probs * (total - probs @ total), atol=0.005)


def test_the_kernel_and_torch_agree_with_trials():
    trainer = Trainer(load_config(GROWN))
    trainer.start()
    trainer.advance()
    model, gradients = trainer.model, []
    network = model.policy.mlp_extractor
    [batch] = model._minibatches(RolloutTensors(model.rollout_buffer))
    assert batch.trial_advantage[:, 1:].abs().max() > 0
    for backend in model.backend, TorchBackend(network, None):
        metrics = backend.backward(batch, Objective(0.01, 0.5, 0.01, 0.01), 1e9)
        gradients.append([metrics.float(), *(p.grad.clone() for p in network.parameters())])
    for ours, theirs in zip(*gradients, strict=True):
        assert torch.allclose(ours, theirs, rtol=1e-2, atol=2e-3 * theirs.abs().max())


def test_a_grown_network_starts_with_the_outputs_of_the_old_one():
    trainer, old = Trainer(load_config(GROWN)), kaos_agents.load("champion_v1", "super_kaos")
    trainer.start()
    new, (rows, states) = trainer.network(), (trainer.tables[0].observation(), trainer.env.state())
    memory, old_rows = new.initial_state(32), rows[:, :192].copy()
    outputs = run_mlp(new._mlps["policy"], new._features(rows, memory)[0])
    assert np.allclose(outputs, run_mlp(old._mlps["policy"], old._features(old_rows)[0]), atol=1e-3)
    values = new.value(rows, memory, global_state=states)
    assert np.allclose(values, old.value(old_rows, global_state=states), atol=1e-4)


@pytest.mark.usefixtures("no_curves")
def test_a_run_with_memory_and_trials_resumes_exactly(tmp_path):
    def weights(name, *lengths):
        options = {"progress": False, "overrides": ["ppo.schedule_steps=1024"]}
        kaos_train.train(GROWN, steps=lengths[0], out=tmp_path / name, **options)
        for steps in lengths[1:]:
            kaos_train.train(resume=tmp_path / name, steps=steps, progress=False)
        return kaos_agents.load(tmp_path / name, "super_kaos").arrays

    assert same(weights("whole", 768), weights("halves", 256, 768))


def test_variants_change_several_rules_together():
    league = {"players": [5, 6], "variants": [{}, {"bonus_from": 3, "penalty_steps": 4}]}
    games = load_config({"game": "super_kaos", "league": league}).training_games()
    rules = [(g.num_players, g.settings.bonus_from, g.settings.penalty_steps) for g in games]
    assert rules == [(5, 4, 2), (6, 4, 2), (5, 3, 4), (6, 3, 4)]
    overridden = load_config({"game": "super_kaos", "league": league}, ["game.penalty_steps=1"])
    assert {game.settings.penalty_steps for game in overridden.training_games()} == {1}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["league.learner_seats=2"], "learner_seats must be 1"),
        (["game.name=super_kaos"], "the game must be super_kaos_v1"),
        (["network.memory=8"], "offers_v2 has its own memory"),
        (["network.layers=[64,64]"], "can only be given wider layers"),
        (["league.variants=[{card_reward: 1}]"], "unknown rule 'card_reward'"),
        (["league.variants=[{penalty_steps: -1}]"], "league.variants.*penalty_steps"),
        (["league.variants=[{redeal: never}]", "league.settings={redeal: [never]}"], "only one"),
    ],
)
def test_a_config_that_cannot_work_is_refused(overrides, message):
    with pytest.raises(ValueError, match=message):
        Trainer(load_config(GROWN, overrides)).start()


def test_a_preset_can_be_named_by_a_version_of_its_game():
    assert load_config("kaos_v1").game.name == started("kaos_v1").game
