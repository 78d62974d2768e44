"""Our trained networks, played in NumPy."""

import itertools
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_env import __version__
from kaos_env._base import Arrays, files
from kaos_env._core import Game, make_game
from kaos_env._play import Actions, Masks, Observations, at_this_table, check_same_game
from kaos_env.stored import picklable

from .encoder import checked_inputs
from .head import Floats, Tags, action_probs, choose_actions
from .linear import Linear
from .network_config import NetworkConfig

WEIGHTS_FILE = "weights.safetensors"
WEIGHTS_FORMAT = 1
_REBUILT = "trained_on", "config", "network", "design", "_encoder", "_reader", "_parts", "_mlps"
"""Keys that unpickling rebuilds, or reads without keeping them as attributes."""
_ROWS_AT_ONCE = 512
"""Their activations stay in a core's cache."""


class NotFinite(FloatingPointError, ValueError):
    """A network's weights or outputs hold a NaN or an infinity."""


class BaseNetwork:
    """A policy with fixed weights. It samples its actions, unless it is `greedy`."""

    is_shipped = False
    """A champion, which is trained at every player count and never changes."""

    def __init__(self, game: Game, config: NetworkConfig, arrays: Arrays) -> None:
        self.name, self.trained_on, self.config, self.arrays = "network", game, config, arrays
        self.game, self.settings = game.name, game.dump_settings()
        self.sha256: str | None = None
        self.greedy = False
        self._encoder = config.encoder(game.name)
        for mlp, widths in config.widths(self._encoder).items():
            for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
                self._require(f"{mlp}.{layer}.weight", (outputs, inputs))
                self._require(f"{mlp}.{layer}.bias", (outputs,))

    def __getstate__(self) -> dict[str, Any]:
        kept = {k: v for k, v in vars(self).items() if k not in _REBUILT}
        return kept | {"network": self.config.model_dump(mode="json")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        shape = state.get("network") or dict(state["design"])  # design: format 1
        game = make_game(state["game"], state["settings"])
        BaseNetwork.__init__(self, game, NetworkConfig.checked(shape), state["arrays"])
        vars(self).update({k: v for k, v in state.items() if k not in _REBUILT})

    def for_game(self, game: Game) -> Self:
        """A network plays its own game under any rules, since it reads only observations."""
        check_same_game(self, self.game, game)
        return self

    def _require(self, name: str, shape: tuple[int, ...]) -> None:
        array = self.arrays.get(name)
        if array is None or array.shape != shape or array.dtype != np.float32:
            raise ValueError(f"the network needs {name} as float32 of shape {shape}")
        self._require_finite(name)

    def _require_finite(self, name: str) -> None:
        if not np.isfinite(self.arrays[name]).all():
            raise NotFinite(f"the network's {name} holds a NaN or an infinity")

    def fingerprint(self) -> str:
        """A hash of the config, `greedy` and the weights. `sha256` covers the metadata too.

        Checkpoints store it, so an optional key of the config counts only where it is in use.
        """
        in_use = self.config.model_dump(exclude_defaults=True)
        keys = {"kind", "layers", "value_layers", "hide", *in_use}
        config = self.config.model_dump(mode="json", include=keys)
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

    @cached_property
    def _mlps(self) -> dict[str, list[Linear]]:
        return {
            mlp: [
                Linear(self.arrays[f"{mlp}.{n}.weight"], self.arrays[f"{mlp}.{n}.bias"], relu=n > 0)
                for n in range(len(widths) - 1)
            ]
            for mlp, widths in self.config.widths(self._encoder).items()
        }

    def _run(self, mlp: str, values: Floats) -> Floats:
        for layer in self._mlps[mlp]:
            values = layer(values)
        return values

    def _checked(self, observation: Observations, action_mask: Masks) -> tuple[Floats, Masks]:
        at_this_table(self)  # refuses another game, also from inside a user's wrapper
        return checked_inputs(self._encoder.game, observation, action_mask)

    def _probs(self, outputs: Floats, tags: Tags, masks: Masks) -> Floats:
        return self._finite(action_probs(outputs, tags, self._encoder.head, masks))

    def _choose(self, outputs: Floats, tags: Tags, masks: Masks, rng: Generator) -> Actions:
        if self.greedy:
            return np.asarray(self._probs(outputs, tags, masks).argmax(axis=1))
        fractions = rng.random(len(masks))
        actions, log_probs = choose_actions(outputs, tags, self._encoder.head, masks, fractions)
        self._finite(log_probs)
        return actions

    def _finite(self, values: Floats) -> Floats:
        if np.isnan(values).any():
            raise NotFinite(f"the network {self.name!r} computed a NaN")
        return values


@picklable
class Network(BaseNetwork):
    """A network without memory."""

    def _outputs(self, rows: Observations) -> tuple[Floats, Tags]:
        inputs, tags = self._encoder.read(rows)
        return self._run("policy", inputs), tags

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        """The probability that `act` plays each action, as `[n, actions]`.

        Args:
            observation: float32 `[n, features]`.
            action_mask: int8 `[n, actions]`: 1 for each legal action.
        """
        rows, masks = self._checked(observation, action_mask)
        probs = self._probs(*self._outputs(rows), masks).astype(np.float64)
        if self.greedy:
            return np.asarray(np.eye(probs.shape[1])[probs.argmax(axis=1)])
        return np.asarray(probs / probs.sum(axis=1, keepdims=True))

    def value(self, observation: Observations) -> Floats:
        """The return that the network expects in each row, as `[n]`, in its training rewards.

        Args:
            observation: float32 `[n, features]`, of seats that have a choice to make.
        """
        if self.config.critic == "state":
            raise ValueError(
                f"the critic of {self.name!r} reads the whole truth, not an observation alone; "
                "kaos_train.advise gives its estimates for one position"
            )
        rows = self._encoder.game.layout.checked_rows(observation)
        return self.judge(rows, rows)

    def judge(self, rows: Observations, states: Floats) -> Floats:
        """As `value`, for a critic of either kind, with the same seats' states."""
        inputs = self._encoder.read(rows)[0]
        if self.config.critic == "state":
            inputs = np.concatenate([inputs, self._encoder.read_truth(states)], axis=1)
        return self._finite(self._run("value", inputs)[:, 0].copy())

    def act(self, observation: Observations, action_mask: Masks, rng: Generator) -> Actions:
        """One action for each row, as in `Policy.act`."""
        rows, masks = self._checked(observation, action_mask)
        return self.act_on_rows(rows, masks, np.arange(len(rows)), rng)

    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: NDArray[np.intp], rng: Generator
    ) -> Actions:
        actions = np.empty(len(rows), np.int64)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            outputs = self._outputs(observations.take(some, axis=0))
            actions[start : start + len(some)] = self._choose(*outputs, masks.take(some, 0), rng)
        return actions


@picklable
class RecurrentNetwork(BaseNetwork):
    """A network with memory: a minimal GRU (Feng and others, 2024), whose gates read the inputs."""

    def initial_state(self, count: int) -> Floats:
        return np.zeros((count, self.config.memory), np.float32)

    def _outputs(self, rows: Observations, memory: Floats) -> tuple[Floats, Tags, Floats]:
        (inputs, tags), size = self._encoder.read(rows), self.config.memory
        cell = np.tanh(self._run("memory", inputs)[:, : 2 * size])
        memory = memory + (cell[:, :size] + 1) / 2 * (cell[:, size:] - memory)
        return self._run("policy", np.concatenate([inputs, memory], axis=1)), tags, memory

    def act(
        self, observation: Observations, action_mask: Masks, rng: Generator, state: Floats
    ) -> tuple[Actions, Floats]:
        """One action for each row, and the new state, as in `Policy.act`."""
        rows, masks = self._checked(observation, action_mask)
        needed = len(rows), *self.initial_state(1).shape[1:]
        if np.shape(state) != needed:
            raise ValueError(f"state has shape {np.shape(state)}; it needs {needed}")
        outputs, tags, memory = self._outputs(rows, np.asarray(state, np.float32))
        return self._choose(outputs, tags, masks, rng), memory
