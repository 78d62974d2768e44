"""Torch's usual layers and habits train, resume and load, or are refused with the cause."""

import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback
from torch import nn

import kaos_agents
from command_line import TINY_RUN
from every_game import play, same, started
from kaos_train._runs import read_checkpoint
from tiny_runs import resumes_exactly, state, train

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("scratch_folder", "no_curves"),
    pytest.mark.filterwarnings("ignore:.*weight_norm", "ignore:Lazy modules"),
]


class Base(nn.Module):
    def __init__(self, observation_space, action_space):
        super().__init__()
        self.first = nn.Linear(observation_space.shape[0], 8)
        self.policy, self.value = nn.Linear(8, action_space.n), nn.Linear(8, 1)
        self.build()

    def build(self):
        pass

    def body(self, features):
        return features

    def forward(self, observation):
        features = self.body(self.first(observation).tanh())
        return self.policy(features), self.value(features)


class Everything(Base):
    def build(self):
        utils, tied = nn.utils, nn.Linear(8, 8)
        self.layers = nn.Sequential(
            utils.spectral_norm(nn.Linear(8, 8)),
            utils.weight_norm(nn.Linear(8, 8)),
            utils.parametrizations.spectral_norm(nn.Linear(8, 8)),
            utils.parametrizations.weight_norm(nn.Linear(8, 8)),
            nn.LazyLinear(8),
            nn.LazyBatchNorm1d(),
            nn.Dropout(0.1),
            tied,
            nn.Tanh(),
            tied,
        )
        self.unused, self.table = nn.Linear(2, 2), nn.Embedding(2, 8, sparse=True)
        self.double_, self.half_ = nn.Linear(8, 8).double(), nn.Linear(8, 8).bfloat16()
        self.value.requires_grad_(False)
        self.register_buffer("order", torch.randperm(8))
        self.register_buffer("mask", torch.tensor([0] * 7 + [-torch.inf]))
        self.register_buffer("flags", torch.rand(8) < 0.5)

    def train(self, mode=True):
        super().train(mode)

    def body(self, features):
        features = self.layers(features)[:, self.order] + self.table(self.flags.long())[0]
        features = self.half_(self.double_(features.double()).bfloat16()).float()
        self.features, self.kept = features, {"all": [features]}
        return (features + self.mask).softmax(dim=1)


class Noisy(Base):
    """It draws random numbers in play too, and its value has no gradient."""

    def forward(self, observation):
        logits, value = super().forward(observation)
        return logits + torch.randn_like(logits), value.detach()


class Squeezing(nn.Module):
    def __init__(self, observation_space, action_space):
        super().__init__()
        self.first = nn.Linear(observation_space.shape[0], int(action_space.n))

    def forward(self, observation):
        logits = self.first(observation)
        return logits, logits[:, :1].squeeze()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("make", "optimizer"),
    [
        (Everything, "adam"),
        (Everything, "soap"),
        (Noisy, "adam"),
        (lambda *spaces: torch.jit.script(Squeezing(*spaces)), "adam"),
    ],
)
def test_it_trains_resumes_exactly_and_loads(make, optimizer):
    class Keep(BaseCallback):
        def _on_training_start(self):
            self.module = self.model.policy.mlp_extractor.module
            self.first = self.module.first.weight.clone()

        def _on_step(self):
            return True

    keep = Keep()
    folder = resumes_exactly(f"ppo.optimizer={optimizer}", network=make, callback=keep)
    assert not torch.equal(keep.first, keep.module.first.weight)
    batch = play(started("kaos", 4), 3)
    observation, loaded = batch.observation[:, 0], kaos_agents.load(folder, "kaos", network=make)
    assert loaded.value(observation[:1]).shape == (1,)
    keep.module.eval()
    torch.manual_seed(0)
    expected = keep.module(torch.tensor(observation))[0].detach()
    torch.manual_seed(0)
    np.testing.assert_allclose(loaded._features(observation)[0], expected, atol=1e-5)


def with_(build, body=Base.body, **more):
    return type("Net", (Base,), {"build": build, "body": body, **more})


def keeping(name, make):
    return lambda self: setattr(self, name, make(self))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (with_(keeping("lock", lambda _: threading.Lock())), "deepcopy fails: .*lock"),
        (with_(keeping("idle", lambda _: nn.LazyLinear(2))), "idle.weight .* never calls"),
        (with_(keeping("z", lambda _: nn.Parameter(torch.ones(2) * 1j))), "complex64 .* module.z"),
        (with_(Base.build, get_extra_state=lambda _: {}), "module._extra_state"),
        (with_(keeping("w", lambda _: torch.randn(8, 8)), lambda s, x: x @ s.w), "register_buffer"),
        (with_(keeping("w", lambda _: [nn.Linear(8, 8)]), lambda s, x: s.w[0](x)), "ModuleList"),
        (with_(keeping("body", lambda s: lambda x: x + s.value(x))), "lambdas"),
    ],
)
def test_what_could_not_be_loaded_is_refused_before_there_is_a_run(make, cause):
    with pytest.raises(ValueError, match=cause):
        train(TINY_RUN, network=make, out="run")
    assert not Path("run").exists()


def test_what_changes_outside_the_state_dict_is_refused_after_one_update():
    def body(self, features):
        self.scale += self.training
        return features * self.scale

    with pytest.raises(ValueError, match="changing value"):
        train(TINY_RUN, network=with_(keeping("scale", lambda _: 1), body), out="run")
    assert read_checkpoint(Path("run"))[1]["steps"] == 0


class Train(BaseCallback):
    def __init__(self, trains):
        super().__init__()
        self.trains = trains

    def _on_step(self):
        self.model.policy.mlp_extractor.module.value.requires_grad_(self.trains)
        return True


def test_a_callback_can_freeze_a_layer_but_not_thaw_one_that_was_made_frozen():
    folder = resumes_exactly("ppo.optimizer=adam", network=Base, callback=Train(False))
    untrained = train(TINY_RUN, steps=64, network=Base, overrides=["ppo.learning_rate=0"])
    trained, first = (state(run)[0] for run in (folder, untrained))
    assert same(*(run["network/module.value.weight"] for run in (trained, first)))
    assert not same(*(run["network/module.policy.weight"] for run in (trained, first)))
    frozen = with_(lambda self: self.value.requires_grad_(False))
    with pytest.raises(ValueError, match=r"value\.weight was frozen"):
        train(TINY_RUN, network=frozen, callback=Train(True))
