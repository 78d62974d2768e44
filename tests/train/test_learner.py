"""The learner against stock MaskablePPO, and its kernels against their definitions in torch."""

import copy

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

import kaos_agents
from every_game import play, started
from kaos_env._core import make_game
from kaos_env._jit import kernel_threads
from kaos_train._config import load_config
from kaos_train._learn import build_model
from kaos_train._learn.buffer import RolloutTensors
from kaos_train._learn.kernel_backend import KernelBackend
from kaos_train._learn.loss import Objective
from kaos_train._learn.soap import Soap
from kaos_train._learn.torch_backend import TorchBackend
from kaos_train._learn.trainer import Trainer
from kaos_train._runs import UserCode
from plain_networks import HEADS as NETWORKS

pytestmark = pytest.mark.slow

ROLLOUT = "observations", "actions", "action_masks", "values", "log_probs", "advantages", "returns"
every_backend = pytest.mark.parametrize("backend", [KernelBackend, TorchBackend])


def config(game, kind, **ppo):
    return {
        "game": {"name": game, "progress_reward": 0.2, "max_cycles": 40},
        "network": {"kind": kind, "layers": [16, 16], "value_layers": [16]},
        "ppo": {"games": 12, "rollout_steps": 20, "minibatch": 240, "epochs": 1} | ppo,
        "league": {"opponents": {"random": 1}},
    }


def with_opinions(model):
    """New networks play almost uniformly, which would hide most mistakes."""
    with torch.no_grad():
        model.policy.mlp_extractor.policy[-1].weight.mul_(300)
    return model


def with_backend(model, backend):
    model.backend = backend(model.policy.mlp_extractor, model.extra_loss)
    return model


def rolled_out(model):
    _, callback = model._setup_learn(240, reset_num_timesteps=False)
    assert model.collect_rollouts(model.env, callback, model.rollout_buffer, model.n_steps)
    return model


@pytest.mark.parametrize(("game", "kind"), NETWORKS)
@every_backend
def test_it_computes_the_stock_losses_and_gradients(game, kind, backend):
    fast, stock = (build_model(config(game, kind), stock) for stock in (False, True))
    with_backend(fast, backend)
    assert type(stock) is MaskablePPO
    assert isinstance(fast, MaskablePPO)
    rolled_out(with_opinions(fast))
    with torch.no_grad():  # move away from the rollout's policy, so that ratios are clipped
        for parameter in fast.policy.parameters():
            parameter.add_(0.05 * torch.randn_like(parameter))
    stock.policy.load_state_dict(fast.policy.state_dict())
    for name in ROLLOUT:
        getattr(stock.rollout_buffer, name)[:] = getattr(fast.rollout_buffer, name)
    stock.rollout_buffer.full = True
    fast.train()
    stock.train()

    ours, theirs = fast.logger.name_to_value, stock.logger.name_to_value
    assert 0.02 < ours["train/clip_fraction"] < 0.98
    del ours["train/cross_entropy"]
    assert ours.keys() == theirs.keys()
    assert dict(ours) == pytest.approx({name: theirs[name] for name in ours}, rel=1e-3, abs=1e-5)
    for mine, its in zip(fast.policy.parameters(), stock.policy.parameters(), strict=True):
        assert its.grad.abs().max() > 0
        torch.testing.assert_close(mine.grad, its.grad, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("focus", "kept"), [(0.25, 60), (1e-9, 1)])
@every_backend
def test_with_focus_the_policy_learns_from_the_largest_advantages_alone(focus, kept, backend):
    def gradients(given, left_out):
        options = {"entropy": 0, "max_grad_norm": 1e9, "focus": given}
        model = rolled_out(with_opinions(build_model(config("super_kaos", "offers", **options))))
        with_backend(model, backend).normalize_advantage = False
        advantages = model.rollout_buffer.advantages.reshape(-1)
        advantages[abs(advantages).argsort()[:left_out]] = 0
        model.train()
        return torch.cat([parameter.grad.ravel() for parameter in model.policy.parameters()])

    focused = gradients(focus, 0)
    torch.testing.assert_close(focused, gradients(1, 240 - kept), rtol=1e-3, atol=1e-6)
    assert not torch.allclose(focused, gradients(1, 0), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("game", "kind"), NETWORKS)
@pytest.mark.parametrize(
    ("term", "overrides"),
    [
        (None, []),
        (None, ["network.critic=state", "network.layers=[130, 70, 5]", "ppo.focus=1"]),
        (None, ["network.layers=[]", "network.value_layers=[]", "ppo.max_grad_norm=1e9"]),
        (lambda batch: batch.logits.softmax(dim=1)[:, :3].square().mean(), []),
        (lambda batch: (batch.value * batch.state.mean(dim=1)).mean(), ["network.critic=state"]),
        (lambda batch: batch.advantage.abs().mean(), []),
        (lambda b: (b.logits.softmax(dim=1)[:, 1] * b.value).mean(), ["ppo.loss_sample=150"]),
    ],
    ids=["plain", "wide", "linear", "logits term", "value term", "constant term", "sample"],
)
def test_the_kernels_compute_the_gradient_of_the_torch_loss(game, kind, term, overrides):
    given = load_config(config(game, kind, games=40, minibatch=700, focus=0.4), overrides)
    trainer = Trainer(given, code=UserCode(loss=term))
    trainer.start()
    model = rolled_out(with_opinions(trainer.model))
    with torch.no_grad():
        for parameter in model.policy.parameters():
            parameter.add_(0.03 * torch.randn_like(parameter))
    batches = model._minibatches(RolloutTensors(model.rollout_buffer))
    assert [len(batch.indices) for batch in batches] == [700, 100]

    def results(backend):
        with_backend(model, backend)
        with kernel_threads(3):
            for batch in batches:
                objective = Objective(0.1, 0.6, 0.05, 0.2)
                yield model.backend.backward(batch, objective, model.max_grad_norm).float()
                yield from (parameter.grad.clone() for parameter in model.policy.parameters())

    ours, defined = list(results(KernelBackend)), list(results(TorchBackend))
    assert 0.02 < defined[0][5] < 0.98  # the fraction of clipped ratios
    assert all(tensor.abs().max() > 0 for tensor in defined)
    torch.testing.assert_close(ours, defined, rtol=2e-3, atol=2e-6)


def test_soaps_kernel_takes_the_steps_of_its_definition(monkeypatch):
    def trained(threads):
        torch.manual_seed(0)
        shapes = (9, 9), (9,), (2, 3, 4), ()
        weights = [torch.randn(shape, requires_grad=True) for shape in shapes]
        optimizer = Soap(weights, lr=0.01)
        for _ in range(25):
            for weight in weights:
                weight.grad = torch.randn_like(weight)
            with kernel_threads(threads):
                optimizer.step()
        return weights

    ours = trained(1)
    torch.testing.assert_close(trained(3), ours, rtol=0, atol=0)
    monkeypatch.setattr("kaos_train._learn.soap.fits_kernel", lambda *_: False)
    torch.testing.assert_close(ours, trained(1), rtol=0, atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 7), (7, 1), (5, 12), (70, 33)])
def test_soaps_kernel_takes_one_step_of_its_definition_in_any_shape(shape, monkeypatch):
    torch.manual_seed(0)
    weight = torch.randn(shape, requires_grad=True)
    ours = Soap([weight], lr=0.1)
    for _ in range(30):
        weight.grad = torch.randn(shape)
        ours.step()
    twin, defined = copy.deepcopy((weight, ours))
    weight.grad = twin.grad = torch.randn(shape)
    ours.step()
    monkeypatch.setattr("kaos_train._learn.soap.fits_kernel", lambda *_: False)
    defined.step()
    results = [weight, ours.state[weight]], [twin, defined.state[twin]]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("game", "kind"), NETWORKS)
@every_backend
def test_it_fills_the_buffer_as_the_stock_one_does(game, kind, backend, monkeypatch):
    given = config(game, kind)
    fast, stock = (with_opinions(build_model(given, stock)) for stock in (False, True))
    with_backend(fast, backend)
    rolled_out(fast)
    same_actions = iter(torch.tensor(fast.rollout_buffer.actions[..., 0]).long())
    monkeypatch.setattr(type(stock.policy.action_dist), "sample", lambda _: next(same_actions))
    rolled_out(stock)
    assert fast.rollout_buffer.episode_starts.any()  # truncations, whose values are bootstrapped
    for name in (*ROLLOUT, "rewards", "episode_starts"):
        ours, theirs = (getattr(model.rollout_buffer, name) for model in (fast, stock))
        np.testing.assert_allclose(ours, theirs, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(("game", "kind"), NETWORKS)
def test_numpy_gives_the_probabilities_of_torch(game, kind, tmp_path):
    model = with_opinions(build_model(config(game, kind)))
    (tmp_path / "weights").write_bytes(model.policy.frozen(make_game(game, {})).to_bytes())
    batch = play(started(game, 300), 15)
    observation, mask = batch.observation[batch.deciding], batch.action_mask[batch.deciding]
    expected = model.policy.get_distribution(torch.tensor(observation), mask).distribution.probs
    assert (expected.max(dim=1).values * torch.tensor(mask).sum(dim=1)).mean() > 1.5  # not uniform
    for policy in kaos_agents.load(tmp_path / "weights", game), kaos_agents.from_sb3(model):
        np.testing.assert_allclose(
            policy.probabilities(observation, mask), expected.detach(), atol=1e-5
        )


def test_soap_solves_a_narrow_valley_that_adam_crawls_along():
    def loss_after_training(optimizer_class):
        torch.manual_seed(0)
        inputs = (torch.randn(256, 12) * torch.logspace(0, -2, 12)) @ torch.randn(12, 12)
        targets, layer = inputs @ torch.randn(12, 4), torch.nn.Linear(12, 4)
        optimizer = optimizer_class(layer.parameters(), lr=0.05)
        for step in range(1000):
            optimizer.param_groups[0]["lr"] = 0.05 * (1 - step / 1000)
            optimizer.zero_grad()
            loss = (layer(inputs) - targets).square().mean()
            loss.backward()
            optimizer.step()
        return loss.item()

    assert loss_after_training(Soap) < loss_after_training(torch.optim.Adam) / 10


def test_it_saves_and_loads_as_an_sb3_model(tmp_path):
    model = with_opinions(build_model(config("super_kaos", "offers"))).learn(240)
    model.save(tmp_path / "model")
    loaded = MaskablePPO.load(tmp_path / "model", device="cpu")
    seen = {"observation": model.env.reset(), "action_masks": model.env.action_masks()}
    actions = [m.predict(**seen, deterministic=True)[0].tolist() for m in (model, loaded)]
    assert actions[0] == actions[1]
    assert len(set(actions[0])) > 1
