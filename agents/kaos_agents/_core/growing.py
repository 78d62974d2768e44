"""Copying a trained network into a larger one, so that training can continue from it."""

import numpy as np

from kaos_env._base import Arrays
from kaos_env._core import Game

from .network import BaseNetwork
from .network_config import CUSTOM_KIND, NetworkConfig


def can_grow(old: NetworkConfig, new: NetworkConfig, game: Game) -> bool:
    """Return whether `grown_weights` can fit a network of the config `old` into one of `new`."""
    pairs = (old.layers, new.layers), (old.value_layers, new.value_layers)
    return (
        old.kind in (new.kind, new.encoder(game.name).extends)
        and old.kind != CUSTOM_KIND
        and (old.memory, new.memory, old.critic, old.hide) == (0, 0, new.critic, new.hide)
        and all(len(a) == len(b) and np.all(np.less_equal(a, b)) for a, b in pairs)
    )


def grown_weights(network: BaseNetwork, config: NetworkConfig, game: Game, fresh: Arrays) -> Arrays:
    """Return weights for a larger network whose MLPs at first compute what those of `network` do.

    The larger network has more inputs, wider layers, or both. `fresh` has its random initial
    weights. A new unit keeps its random incoming weights. No old unit or output depends on a new
    unit or a new input until training changes that.
    """
    old_inputs = network.config.encoder(network.game).sizes()[0]
    added_inputs = config.encoder(game.name).sizes()[0] - old_inputs
    grown = {}
    for name, old in network.arrays.items():
        grown[name] = new = fresh[name].copy()
        if name.endswith(".0.weight"):  # the critic's global state comes after the other inputs
            old = np.insert(old, [old_inputs] * added_inputs, 0, axis=1)
        new[: len(old)] = 0
        new[tuple(map(slice, old.shape))] = old
    return grown
