"""Construction of network policies from stored weights."""

import hashlib
import zipfile
from pathlib import Path
from typing import Any

from kaos_env._base import Arrays, files
from kaos_env._core import Game, make_game

from .network import WEIGHTS_FILE, WEIGHTS_FORMAT, BaseNetwork, Network, RecurrentNetwork
from .network_config import CUSTOM_KIND, NetworkConfig
from .own_network import ModuleFactory, OwnNetwork, OwnRecurrentNetwork, is_recurrent, make_module


def make_network(game: Game, config: NetworkConfig, arrays: Arrays, module: Any = None) -> Any:
    """Build the network policy for a config and its weight arrays.

    For the network kind `own` (a custom torch module), the policy runs a copy of `module`. If
    `module` is None, the result is a `BaseNetwork`, which stores the weights but cannot act.
    """
    if config.kind != CUSTOM_KIND:
        has_memory = config.memory or config.encoder(game.name).memory_size
        return (RecurrentNetwork if has_memory else Network)(game, config, arrays)
    if module is None:
        return BaseNetwork(game, config, arrays)
    return (OwnRecurrentNetwork if is_recurrent(module) else OwnNetwork)(
        game, config, arrays, module
    )


def read_network(path: Path, factory: ModuleFactory | None = None) -> Any:
    """Load the network in a weights file or a run folder. `factory` builds a custom module."""
    path = path / WEIGHTS_FILE if path.is_dir() else path
    try:
        arrays, metadata = files.read_arrays(path, "weights", WEIGHTS_FORMAT)
    except ValueError:
        if not zipfile.is_zipfile(path):
            raise
        raise ValueError(
            f"{path}: this is a zip archive, as saved by Stable-Baselines3 or torch. It contains "
            "pickles, so you must load it yourself. In Python, pass the loaded model to "
            "kaos_agents.from_sb3(model). On the command line, load the model in a Python module "
            "and give it as module:name"
        ) from None
    try:
        game = make_game(metadata.get("game"), metadata.get("settings"))
        config = NetworkConfig.checked(metadata.get("network"))
        if factory and config.kind != CUSTOM_KIND:
            raise ValueError(f"its network kind is {config.kind}, so load it without network=")
        network = make_network(game, config, arrays, factory and make_module(factory, type(game)))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    network.sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    return network
