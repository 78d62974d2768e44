"""The kernels that networks play with, against plain NumPy."""

import itertools

import numpy as np
import pytest

from kaos_agents._core import NetworkConfig, action_logits, choose_actions, pack_mlp, run_mlp
from kaos_agents._core.head import action_probs
from kaos_env._jit import kernel_threads
from plain_networks import HEADS, as_policy, plain_probs, some_outputs

every_head = pytest.mark.parametrize(("game", "kind"), HEADS)


@every_head
def test_the_probabilities_are_the_softmax_of_the_legal_logits(game, kind):
    encoder = NetworkConfig(kind=kind).encoder(game)
    outputs, tags, masks = some_outputs(encoder)
    probs = action_probs(as_policy(encoder, outputs, tags, masks))
    np.testing.assert_allclose(probs, plain_probs(encoder, outputs, tags, masks), 1e-4, 1e-20)
    assert not probs[masks == 0].any()


@every_head
def test_the_chosen_action_is_at_its_fraction_of_the_probability(game, kind):
    encoder = NetworkConfig(kind=kind).encoder(game)
    outputs, tags, masks = some_outputs(encoder)
    probs, rows = plain_probs(encoder, outputs, tags, masks), np.arange(len(masks))
    for fractions in np.random.default_rng(1).random(len(rows)), 0.0 * rows, 0.0 * rows + 1 - 1e-16:
        actions, log_probs = choose_actions(as_policy(encoder, outputs, tags, masks), fractions)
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
    probs = action_probs(as_policy(encoder, outputs, tags, masks))
    log_probs = choose_actions(as_policy(encoder, outputs, tags, masks), np.full(len(masks), 0.5))[
        1
    ]
    assert np.flatnonzero(np.isnan(probs).any(axis=1)).tolist() == [1]
    assert np.flatnonzero(np.isnan(log_probs)).tolist() == [1]


@pytest.mark.parametrize(("game", "kind"), [head for head in HEADS if head[1] != "mlp"])
def test_the_kernels_follow_the_definition_of_the_logits(game, kind):
    encoder = NetworkConfig(kind=kind).encoder(game)
    outputs, tags, masks = some_outputs(encoder)
    logits = action_logits(outputs, tags.reshape(len(tags), -1).astype(int), encoder.parts())
    weights = np.exp(logits.astype(np.float64)) * masks
    probs = action_probs(as_policy(encoder, outputs, tags, masks))
    np.testing.assert_allclose(probs, weights / weights.sum(axis=1, keepdims=True), 1e-4, 1e-20)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "widths", [(1, 1), (64, 64), (65, 130, 3), (192, 63, 64, 1), (300, 300, 9)]
)
def test_an_mlp_is_matrix_products_with_relu_between_them(widths, threads):
    rng = np.random.default_rng(0)
    layers = [
        (rng.standard_normal((n, m), np.float32) / m**0.5, rng.standard_normal(n, np.float32))
        for m, n in itertools.pairwise(widths)
    ]
    for rows in 0, 1, 64, 231:
        inputs = rng.standard_normal((rows, widths[0]), np.float32)
        inputs[rng.random(inputs.shape) < 0.5] = 0
        inputs[5:7, :1] = np.array([[np.nan], [-np.nan]])[: len(inputs[5:7])]
        expected = inputs
        for index, (weight, bias) in enumerate(layers):
            expected = (np.maximum(expected, 0) if index else expected) @ weight.T + bias
        with kernel_threads(threads):
            np.testing.assert_allclose(run_mlp(pack_mlp(layers), inputs), expected, atol=1e-4)
