"""Inputs for a network's head, and what plain NumPy makes of them."""

import numpy as np

from kaos_agents._core import PolicyInputs, pack_mlp

HEADS = [
    ("super_kaos", "offers"),
    ("kaos", "offers_v1"),
    ("super_kaos", "mlp"),
    ("spin_race", "mlp"),
]


def some_outputs(encoder):
    """Outputs, tags and masks, with a row for each number of legal actions."""
    rng, actions, width = np.random.default_rng(0), encoder.game.num_actions, encoder.sizes()[1]
    masks = rng.permuted(np.tri(actions, dtype=np.int8), axis=1)
    tags = rng.integers(min(width, 256), size=(actions, 3, encoder.num_parts), dtype=np.uint8)
    return rng.standard_normal((actions, width), np.float32), tags, masks


def as_policy(encoder, outputs, tags, masks):
    """The kernels' inputs for a network that has already computed these outputs."""
    identity = pack_mlp([], outputs.shape[1])
    return PolicyInputs(identity, encoder.head, outputs, tags, masks, np.arange(len(masks)))


def plain_probs(encoder, outputs, tags, masks):
    """An offer's parts are the slots of its bits and its count. Another action is one part."""
    logits = outputs.astype(np.float64)
    if encoder.num_parts:
        parts = logits[np.arange(len(tags))[:, None, None], tags].sum(axis=1)
        bits = np.arange(256)[:, None] >> np.arange(8) & 1
        logits = np.hstack([parts[:, :8] @ bits.T + parts[:, 8 + bits.sum(axis=1)], parts[:, 17:]])
    weights = np.exp(logits) * masks
    return weights / weights.sum(axis=1, keepdims=True)
