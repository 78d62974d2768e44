"""From stored weights to the network that plays them."""

import hashlib
import zipfile
from pathlib import Path
from typing import Any

from kaos_env._base import Arrays, files
from kaos_env._core import Game, make_game

from .network import WEIGHTS_FILE, WEIGHTS_FORMAT, BaseNetwork, Network, RecurrentNetwork
from .network_config import OWN, NetworkConfig
from .own_network import MakeModule, OwnNetwork, OwnRecurrentNetwork, has_memory, make_module


def make_network(game: Game, config: NetworkConfig, arrays: Arrays, module: Any = None) -> Any:
    """The kind `own` plays a copy of `module`. Without one, it is weights that cannot play."""
    if config.kind != OWN:
        return (RecurrentNetwork if config.memory else Network)(game, config, arrays)
    if module is None:
        return BaseNetwork(game, config, arrays)
    return (OwnRecurrentNetwork if has_memory(module) else OwnNetwork)(game, config, arrays, module)


def read_network(path: Path, make: MakeModule | None = None) -> Any:
    """The network in a weights file, or in a run folder."""
    path = path / WEIGHTS_FILE if path.is_dir() else path
    try:
        arrays, metadata = files.read_arrays(path, "weights", WEIGHTS_FORMAT)
    except ValueError:
        if not zipfile.is_zipfile(path):
            raise
        raise ValueError(
            f"{path}: this is a zip archive, as Stable-Baselines3 and torch save. It holds "
            "pickles, so load it yourself: give kaos_agents.from_sb3(model) in Python, or on the "
            "command line module:name of a module that loads the model"
        ) from None
    try:
        game = make_game(metadata.get("game"), metadata.get("settings"))
        config = NetworkConfig.checked(metadata.get("network"))
        if make and config.kind != OWN:
            raise ValueError(f"its kind is {config.kind}, which needs no network= to be loaded")
        network = make_network(game, config, arrays, make and make_module(make, type(game)))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    network.sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    return network
