"""`OfferHead`'s tensor operations against the kernels, and under torch's transforms."""

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import kaos_agents
import kaos_train
from every_game import legal, started
from kaos_agents import offers
from kaos_agents._core import NetworkConfig
from kaos_env.kaos import LAYOUT

pytestmark = pytest.mark.slow

ENCODER = NetworkConfig(kind="offers").encoder("super_kaos")


@pytest.fixture(scope="module")
def seen():
    """Every seat's observations and masks, at all table sizes and all over the board."""
    rng, rows, masks = np.random.default_rng(0), [], []
    for game, players in [("kaos", 2), ("kaos", 3), *(("super_kaos", n) for n in range(4, 9))]:
        rules = {"num_players": players, "ticks_per_round": 16 if players < 6 else 3}
        batch, champion = started(game, 8, **rules), kaos_agents.load("champion", game)
        for _ in range(120):
            rows.append(batch.observation.reshape(-1, LAYOUT.size).copy())
            masks.append(batch.action_mask.reshape(len(rows[-1]), -1).copy())
            actions = champion.act(rows[-1], masks[-1], rng).reshape(8, players)
            actions[:3] = legal(batch.action_mask[:3], rng)
            batch.step(actions)
    return np.concatenate(rows), np.concatenate(masks)


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.head = kaos_train.OfferHead(16)
        self.body = torch.nn.Linear(self.head.num_inputs, 16)
        torch.nn.init.normal_(self.head.prices.weight)

    def forward(self, observation):
        return self.head(self.body(self.head.inputs(observation)), observation)


@pytest.mark.parametrize("array", [np.asarray, torch.tensor])
def test_the_inputs_and_logits_are_those_of_the_kernel(seen, array):
    rows, parts = seen[0], ENCODER.parts()
    inputs, tags = ENCODER.hide_and_encode(rows)
    assert inputs.any(axis=0)[:-2].all(), np.flatnonzero(~inputs.any(axis=0))
    assert len(np.unique(tags)) > 0.85 * ENCODER.sizes()[1]
    np.testing.assert_allclose(offers.inputs(array(rows)), inputs, atol=1e-6)
    prices = np.random.default_rng(0).standard_normal((len(rows), ENCODER.sizes()[1]), np.float32)
    expected = prices[np.arange(len(rows))[:, None, None], tags].sum(axis=1) @ parts
    logits = offers.logits(array(prices), array(rows))
    np.testing.assert_allclose(logits, expected, atol=1e-4)


def exported(net, example):
    shapes = ({0: torch.export.Dim("rows")},)
    return torch.export.export(net, (example,), dynamic_shapes=shapes).module()


@pytest.mark.parametrize(
    "transform",
    [torch.jit.trace, exported, lambda net, _: torch.func.vmap(net)],
    ids=["trace", "export", "vmap"],
)
@pytest.mark.filterwarnings("error::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_a_transformed_network_scores_other_observations_as_before(seen, transform):
    net, rows = Net().eval(), torch.tensor(seen[0][::50])
    transformed = transform(net, rows[:3])
    torch.testing.assert_close(transformed(rows), net(rows), atol=1e-4, rtol=1e-4)
    assert transformed(rows - rows.mean(dim=0)).isnan().all()


def test_a_graph_recorded_from_real_tensors_holds_no_constant_scores(seen):
    net, (example, rows) = Net().eval(), torch.tensor(seen[0][::50][:40]).split(20)
    torch.testing.assert_close(make_fx(net)(example)(rows), net(rows), atol=1e-4, rtol=1e-4)


def test_nothing_leaves_the_device():
    net = Net().to("meta")
    logits = net(torch.empty(4, 5, LAYOUT.size, device="meta"))
    logits.sum().backward()
    assert (logits.shape, net.body.weight.grad.device.type) == ((4, 5, 279), "meta")


def test_a_normalised_observation_is_refused(seen):
    with pytest.raises(ValueError, match="not normalised"):
        Net()(torch.tensor(seen[0] - seen[0].mean(axis=0)))
