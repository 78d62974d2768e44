"""A trained network, played in NumPy, and the file that holds it."""

import hashlib
import itertools
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StringConstraints

from kaos_agents._reader import Reader
from kaos_agents._roster import roster
from kaos_agents._softmax import masked_softmax, part_prices
from kaos_env._checks import BadValue, Model, Whole, unknown
from kaos_env._files import Arrays, checksum, pack_arrays, read_arrays
from kaos_env._policy import Actions, Masks, Observations, draw
from kaos_env._registry import game_type
from kaos_env._version import __version__

WEIGHTS_FILE = "weights.safetensors"
WEIGHTS_FORMAT = 1

Widths = Annotated[tuple[Annotated[Whole, Field(ge=1, le=4096)], ...], Field(max_length=8)]


class NotFinite(FloatingPointError, ValueError):
    """A network's numbers have overflowed."""


class Design(Model):
    """A network's shape: two stacks of ReLU layers, for the policy and for the value."""

    kind: Annotated[str, StringConstraints(to_lower=True)] = "mlp"
    layers: Widths = (128, 128)
    value_layers: Widths = (128, 128)
    hide: tuple[str, ...] = ()
    """Fields of the observation that the network reads as 0."""

    def reader(self, game: str) -> Reader:
        kinds: dict[str, type[Reader]] = {"mlp": Reader, **roster(game).networks}
        if self.kind not in kinds:
            raise BadValue(unknown("network kind", self.kind, kinds), ("kind",))
        return kinds[self.kind](game_type(game), self.hide)

    def widths(self, reader: Reader) -> dict[str, tuple[int, ...]]:
        """The widths through each stack, from its input to its output."""
        inputs, outputs = reader.sizes()
        return {"policy": (inputs, *self.layers, outputs), "value": (inputs, *self.value_layers, 1)}


class Network:
    """A policy with fixed weights. It samples its actions, unless it is `greedy`."""

    is_shipped = False
    """A champion, which is trained at every player count and never changes."""

    def __init__(
        self, game: str, design: Design, arrays: Arrays, settings: Mapping[str, Any]
    ) -> None:
        self.name = "network"
        self.game = game
        self.design = design
        self.arrays = arrays
        self.settings = dict(settings)
        self.sha256: str | None = None
        self.greedy = False
        self._reader = design.reader(game)
        self._parts = self._reader.parts()
        for stack, widths in design.widths(self._reader).items():
            for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
                self._require(f"{stack}.{layer}.weight", (outputs, inputs))
                self._require(f"{stack}.{layer}.bias", (outputs,))

    def _require(self, name: str, shape: tuple[int, ...]) -> None:
        array = self.arrays.get(name)
        if array is None or array.shape != shape or array.dtype != np.float32:
            raise ValueError(f"the network needs {name} as float32 of shape {shape}")
        if not np.isfinite(array).all():
            raise NotFinite(f"the network's {name} holds a NaN or an infinity")

    def logits(self, observation: Observations) -> NDArray[np.float32]:
        values, tags = self._reader.read(observation)
        for layer in range(len(self.design.layers) + 1):
            if layer:
                np.maximum(values, 0, out=values)
            values = values @ self.arrays[f"policy.{layer}.weight"].T
            values += self.arrays[f"policy.{layer}.bias"]
        if tags is not None and self._parts is not None:
            values = part_prices(values, tags) @ self._parts
        return values

    def _chances(self, observation: Observations, action_mask: Masks) -> NDArray[np.float32]:
        with np.errstate(all="ignore"):
            logits = self.logits(observation)
            if np.shape(action_mask) != logits.shape:
                raise ValueError(
                    f"action_mask has shape {np.shape(action_mask)}; it needs {logits.shape}"
                )
            chances, _, entropy = masked_softmax(
                logits, np.require(action_mask, np.int8, ("C", "W"))
            )
        if np.isnan(entropy).any():
            raise NotFinite(f"the network {self.name!r} computed a NaN")
        return chances

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        """The chance that `act` plays each action."""
        chances = self._chances(observation, action_mask).astype(np.float64)
        if self.greedy:
            return np.asarray(np.eye(chances.shape[1])[chances.argmax(axis=1)])
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def act(
        self, observation: Observations, action_mask: Masks, rng: np.random.Generator
    ) -> Actions:
        chances = self._chances(observation, action_mask)
        return np.asarray(chances.argmax(axis=1)) if self.greedy else draw(chances, rng)

    def fingerprint(self) -> str:
        """A hash of all that decides its play. That of its file also covers where it came from."""
        design = self.design.model_dump(mode="json")
        return checksum({"network": design, "greedy": self.greedy}, self.arrays)

    def to_bytes(self, **facts: Any) -> bytes:
        """The weights file, with any further facts about where it came from."""
        facts |= {
            "game": self.game,
            "settings": self.settings,
            "network": self.design.model_dump(mode="json"),
            "version": __version__,
        }
        return pack_arrays("weights", WEIGHTS_FORMAT, self.arrays, facts)


def read_network(path: Path) -> Network:
    """The network in a weights file, or in a run folder."""
    path = path / WEIGHTS_FILE if path.is_dir() else path
    try:
        arrays, facts = read_arrays(path, "weights", WEIGHTS_FORMAT)
    except ValueError:
        if not zipfile.is_zipfile(path):
            raise
        raise ValueError(
            f"{path}: this is a zip archive, as Stable-Baselines3 and torch save. It holds "
            "pickles, so load it yourself: give kaos_agents.from_sb3(model) in Python, or on the "
            "command line module:name of a module that loads the model"
        ) from None
    try:
        game, settings = game_type(facts.get("game")), facts.get("settings")
        game.settings_type.checked(settings)
        network = Network(
            game.name, Design.checked(facts.get("network")), arrays, facts["settings"]
        )
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    network.sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    return network
