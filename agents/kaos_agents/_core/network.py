"""A trained network, played in NumPy, and the file that holds it."""

import hashlib
import itertools
import zipfile
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field, StringConstraints

from kaos_env import __version__
from kaos_env._base import Arrays, BadValue, Schema, Whole, files, unknown
from kaos_env._core import Game, game_type, make_game
from kaos_env._play import Actions, Masks, Observations, sample_actions
from kaos_env.stored import picklable

from .encoder import Encoder
from .roster import roster_of
from .softmax import masked_softmax, part_logits

WEIGHTS_FILE = "weights.safetensors"
WEIGHTS_FORMAT = 1
_REBUILT = "trained_on", "config", "network", "design", "_encoder", "_reader", "_parts"
"""Keys that unpickling rebuilds, or reads without keeping them as attributes."""

Widths = Annotated[tuple[Annotated[Whole, Field(ge=1, le=4096)], ...], Field(max_length=8)]


class NotFinite(FloatingPointError, ValueError):
    """A network's weights or outputs hold a NaN or an infinity."""


class NetworkConfig(Schema):
    """A network's architecture: two ReLU MLPs, one for the policy and one for the value."""

    kind: Annotated[str, StringConstraints(to_lower=True)] = "mlp"
    layers: Widths = (128, 128)
    value_layers: Widths = (128, 128)
    hide: tuple[str, ...] = ()
    """Fields of the observation that the network reads as 0."""

    def encoder(self, game: str) -> Encoder:
        kinds: dict[str, type[Encoder]] = {"mlp": Encoder, **roster_of(game).networks}
        if self.kind not in kinds:
            raise BadValue(unknown("network kind", self.kind, kinds), ("kind",))
        return kinds[self.kind](game_type(game), self.hide)

    def widths(self, encoder: Encoder) -> dict[str, tuple[int, ...]]:
        """The layer sizes of each MLP, from its input to its output."""
        inputs, outputs = encoder.sizes()
        return {"policy": (inputs, *self.layers, outputs), "value": (inputs, *self.value_layers, 1)}


@picklable
class Network:
    """A policy with fixed weights. It samples its actions, unless it is `greedy`."""

    is_shipped = False
    """A champion, which is trained at every player count and never changes."""

    def __init__(self, game: Game, config: NetworkConfig, arrays: Arrays) -> None:
        self.name, self.trained_on, self.config, self.arrays = "network", game, config, arrays
        self.game, self.settings = game.name, game.dump_settings()
        self.sha256: str | None = None
        self.greedy = False
        self._encoder = config.encoder(game.name)
        self._parts = self._encoder.parts()
        for mlp, widths in config.widths(self._encoder).items():
            for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
                self._require(f"{mlp}.{layer}.weight", (outputs, inputs))
                self._require(f"{mlp}.{layer}.bias", (outputs,))

    def __getstate__(self) -> dict[str, Any]:
        kept = {k: v for k, v in vars(self).items() if k not in _REBUILT}
        return kept | {"network": self.config.model_dump()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        config = NetworkConfig.checked(state.get("network") or state["design"])  # design: format 1
        Network.__init__(self, make_game(state["game"], state["settings"]), config, state["arrays"])
        vars(self).update({k: v for k, v in state.items() if k not in _REBUILT})

    def _require(self, name: str, shape: tuple[int, ...]) -> None:
        array = self.arrays.get(name)
        if array is None or array.shape != shape or array.dtype != np.float32:
            raise ValueError(f"the network needs {name} as float32 of shape {shape}")
        if not np.isfinite(array).all():
            raise NotFinite(f"the network's {name} holds a NaN or an infinity")

    def logits(self, observation: Observations) -> NDArray[np.float32]:
        values, tags = self._encoder.read(observation)
        for layer in range(len(self.config.layers) + 1):
            if layer:
                np.maximum(values, 0, out=values)
            values = values @ self.arrays[f"policy.{layer}.weight"].T
            values += self.arrays[f"policy.{layer}.bias"]
        if tags is not None and self._parts is not None:
            values = part_logits(values, tags) @ self._parts
        return values

    def _probs(self, observation: Observations, action_mask: Masks) -> NDArray[np.float32]:
        with np.errstate(all="ignore"):
            logits = self.logits(observation)
            if (shape := np.shape(action_mask)) != logits.shape:
                raise ValueError(f"action_mask has shape {shape}; it needs {logits.shape}")
            probs, _, entropy = masked_softmax(logits, np.require(action_mask, np.int8, ("C", "W")))
        if np.isnan(entropy).any():
            raise NotFinite(f"the network {self.name!r} computed a NaN")
        return probs

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        """The probability that `act` plays each action, as `[n, actions]`.

        Args:
            observation: float32 `[n, features]`.
            action_mask: int8 `[n, actions]`: 1 for each legal action.
        """
        probs = self._probs(observation, action_mask).astype(np.float64)
        if self.greedy:
            return np.asarray(np.eye(probs.shape[1])[probs.argmax(axis=1)])
        return np.asarray(probs / probs.sum(axis=1, keepdims=True))

    def act(self, observation: Observations, action_mask: Masks, rng: Generator) -> Actions:
        """One action for each row, as in `Policy.act`."""
        probs = self._probs(observation, action_mask)
        return np.asarray(probs.argmax(axis=1)) if self.greedy else sample_actions(probs, rng)

    def fingerprint(self) -> str:
        """A hash of the config, `greedy` and the weights. `sha256` covers the metadata too."""
        config = self.config.model_dump(mode="json")
        return files.checksum({"network": config, "greedy": self.greedy}, self.arrays)

    def to_bytes(self, **metadata: Any) -> bytes:
        """The contents of a weights file, with any extra metadata."""
        metadata |= {
            "game": self.game,
            "settings": self.settings,
            "network": self.config.model_dump(mode="json"),
            "version": __version__,
        }
        return files.pack_arrays("weights", WEIGHTS_FORMAT, self.arrays, metadata)


def read_network(path: Path) -> Network:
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
        network = Network(game, NetworkConfig.checked(metadata.get("network")), arrays)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    network.sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    return network
