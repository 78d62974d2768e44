"""The kernels that networks play with, against plain NumPy."""

import numpy as np
import pytest

from kaos_agents._core import NetworkConfig, choose_actions
from kaos_agents._core.head import action_probs
from kaos_agents._core.linear import Linear
from plain_networks import HEADS, plain_probs, some_outputs

every_head = pytest.mark.parametrize(("game", "kind"), HEADS)


@every_head
def test_the_probabilities_are_the_softmax_of_the_legal_logits(game, kind):
    encoder = NetworkConfig(kind=kind).encoder(game)
    outputs, tags, masks = some_outputs(encoder)
    probs = action_probs(outputs, tags, encoder.head, masks)
    np.testing.assert_allclose(probs, plain_probs(encoder, outputs, tags, masks), 1e-4, 1e-20)
    assert not probs[masks == 0].any()


@every_head
def test_the_chosen_action_is_at_its_fraction_of_the_probability(game, kind):
    encoder = NetworkConfig(kind=kind).encoder(game)
    outputs, tags, masks = some_outputs(encoder)
    probs, rows = plain_probs(encoder, outputs, tags, masks), np.arange(len(masks))
    for fractions in np.random.default_rng(1).random(len(rows)), 0.0 * rows, 0.0 * rows + 1 - 1e-16:
        actions, log_probs = choose_actions(outputs, tags, encoder.head, masks, fractions)
        assert masks[rows, actions].all()
        np.testing.assert_allclose(log_probs, np.log(probs[rows, actions]), atol=1e-4)
        if fractions.max() < 1 - 1e-9:
            upper = probs.cumsum(axis=1)[rows, actions]
            assert (upper - probs[rows, actions] - 1e-5 <= fractions).all()
            assert (fractions <= upper + 1e-5).all()


@every_head
@pytest.mark.parametrize("fault", [np.nan, -np.nan, np.inf, "no legal action"])
def test_a_row_that_has_no_probabilities_shows_a_nan(game, kind, fault):
    encoder = NetworkConfig(kind=kind).encoder(game)
    outputs, tags, masks = some_outputs(encoder)
    if isinstance(fault, str):
        masks[1] = 0
    else:
        outputs[1] = fault
    probs = action_probs(outputs, tags, encoder.head, masks)
    log_probs = choose_actions(outputs, tags, encoder.head, masks, np.full(len(masks), 0.5))[1]
    assert np.flatnonzero(np.isnan(probs).any(axis=1)).tolist() == [1]
    assert np.flatnonzero(np.isnan(log_probs)).tolist() == [1]


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize(("width", "outputs"), [(1, 1), (64, 64), (65, 130), (192, 63), (300, 300)])
def test_a_linear_layer_is_the_matrix_product(width, outputs, relu):
    rng = np.random.default_rng(0)
    weight, bias = rng.normal(size=(outputs, width)), rng.normal(size=outputs)
    layer = Linear(weight.astype(np.float32), bias.astype(np.float32), relu)
    for rows in 0, 1, 64, 131:
        padded = rng.standard_normal((rows, width + 3), np.float32)
        padded[rng.random(padded.shape) < 0.5] = 0
        padded[5:7, :1] = np.array([[np.nan], [-np.nan]])[: len(padded[5:7])]
        inputs = np.maximum(padded[:, :width], 0) if relu else padded[:, :width]
        np.testing.assert_allclose(layer(padded)[:, :outputs], inputs @ weight.T + bias, atol=1e-4)
