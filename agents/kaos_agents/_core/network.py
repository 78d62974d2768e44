"""Trained networks as policies. Inference runs in NumPy, so it does not need torch."""

import itertools
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_env import __version__
from kaos_env._base import Arrays, files
from kaos_env._core import Game, make_game
from kaos_env._jit import thread_count
from kaos_env._play import (
    Actions,
    Indices,
    Masks,
    Observations,
    check_same_game,
    check_version,
    fit_to_current_game,
)
from kaos_env.stored import picklable

from .encoder import checked_inputs
from .head import FeatureIds, PolicyInputs, action_probs, choose_actions
from .mlp import Floats, Mlp, pack_mlp, run_mlp
from .network_config import NetworkConfig

WEIGHTS_FILE = "weights.safetensors"
WEIGHTS_FORMAT = 1
_REBUILT_KEYS = (
    "trained_on",
    "config",
    "network",
    "design",
    "_encoder",
    "_reader",
    "_parts",
    "_mlps",
)
"""Keys that `__getstate__` and `__setstate__` do not copy, because their values are rebuilt after
unpickling. Some of these keys occur only in older pickles.
"""
_CHUNK_SIZE = 4096
"""Observations per thread that are encoded at once: few enough that they stay in the cache."""


class NotFinite(FloatingPointError, ValueError):
    """The error raised when a network has a NaN or infinite weight, or computes a NaN."""


class BaseNetwork:
    """The weights and metadata of a trained network. Subclasses add `act`.

    Attributes:
        name: The policy's name in results.
        game: The versioned name of the game that the network was trained on.
        settings: The settings of that game, as a dict.
        trained_on: That game and its settings, as a `Game`.
        config: The network's architecture.
        arrays: The weights, by name.
        sha256: The SHA-256 of the weights file, or None if the network was not read from a file.
        greedy: Whether to play the most probable action instead of sampling.
    """

    is_shipped = False
    """Whether this is a champion. Champions are trained at every player count and never change."""

    def __init__(self, game: Game, config: NetworkConfig, arrays: Arrays) -> None:
        self.name, self.trained_on, self.config, self.arrays = "network", game, config, arrays
        self.game, self.settings = game.name, game.dump_settings()
        self.sha256: str | None = None
        self.greedy = False
        self._encoder = config.encoder(game.name)
        for mlp, widths in config.widths(self._encoder).items():
            for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
                self._check_array(f"{mlp}.{layer}.weight", (outputs, inputs))
                self._check_array(f"{mlp}.{layer}.bias", (outputs,))

    def __getstate__(self) -> dict[str, Any]:
        state = {k: v for k, v in vars(self).items() if k not in _REBUILT_KEYS}
        return state | {"network": self.config.model_dump(mode="json")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        config = state.get("network") or dict(state["design"])  # format 1 calls it "design"
        game = make_game(state["game"], state["settings"])
        BaseNetwork.__init__(self, game, NetworkConfig.checked(config), state["arrays"])
        vars(self).update({k: v for k, v in state.items() if k not in _REBUILT_KEYS})

    @property
    def game_version(self) -> int:
        """The version of the game whose observations the network reads."""
        return self.trained_on.version

    def for_game(self, game: Game) -> Self:
        """Return this network, or raise `ValueError` if it was trained on a different game.

        Any settings and any version of the same game are accepted.
        """
        check_same_game(self, self.game, game)
        return self

    def _check_array(self, name: str, shape: tuple[int, ...]) -> None:
        array = self.arrays.get(name)
        if array is None or array.shape != shape or array.dtype != np.float32:
            raise ValueError(f"the network needs {name} as float32 of shape {shape}")
        self._check_array_finite(name)

    def _check_array_finite(self, name: str) -> None:
        if not np.isfinite(self.arrays[name]).all():
            raise NotFinite(f"the network's {name} contains a NaN or an infinity")

    def fingerprint(self) -> str:
        """Return a hash of the config, `greedy` and the weights.

        Unlike `sha256`, it does not cover the file's metadata. Checkpoints store this hash, so it
        must not change when `NetworkConfig` gains a key. Any key other than the original four is
        therefore hashed only if its value is not the default.
        """
        non_default = self.config.model_dump(exclude_defaults=True)
        keys = {"kind", "layers", "value_layers", "hide", *non_default}
        config = self.config.model_dump(mode="json", include=keys)
        return files.checksum({"network": config, "greedy": self.greedy}, self.arrays)

    def to_bytes(self, **metadata: Any) -> bytes:
        """Serialise the network as a weights file, adding `metadata` to the standard metadata."""
        metadata |= {
            "game": self.game,
            "settings": self.settings,
            "network": self.config.model_dump(mode="json"),
            "version": __version__,
        }
        return files.pack_arrays("weights", WEIGHTS_FORMAT, self.arrays, metadata)

    @cached_property
    def _mlps(self) -> dict[str, Mlp]:
        """The MLPs by name. Without a `policy` MLP, the network's features are already logits."""
        return {"policy": pack_mlp([], self._encoder.game.num_actions)} | {
            mlp: pack_mlp(
                [
                    (self.arrays[f"{mlp}.{n}.weight"], self.arrays[f"{mlp}.{n}.bias"])
                    for n in range(len(widths) - 1)
                ]
            )
            for mlp, widths in self.config.widths(self._encoder).items()
        }

    def _checked_inputs(
        self, observation: Observations, action_mask: Masks
    ) -> tuple[Floats, Masks]:
        # Check the game here too, because a user's policy may call `act` without `for_game`.
        fit_to_current_game(self)
        check_version(self, self.trained_on, observation)
        return checked_inputs(self._encoder.game, observation, action_mask)

    def _policy_inputs(
        self, features: Floats, feature_ids: FeatureIds, masks: Masks, rows: Indices | None = None
    ) -> PolicyInputs:
        rows = np.arange(len(masks)) if rows is None else rows
        mlp, head = self._mlps["policy"], self._encoder.head
        return PolicyInputs(mlp, head, features, feature_ids, masks, rows)

    def _probabilities(self, policy: PolicyInputs) -> NDArray[np.float64]:
        probs = self._check_no_nan(action_probs(policy))
        return np.asarray(np.eye(probs.shape[1])[probs.argmax(axis=1)]) if self.greedy else probs

    def _checked_value_inputs(
        self, observation: Observations, global_state: Any
    ) -> tuple[Observations, Floats]:
        if self.config.critic == "state" and global_state is None:
            raise ValueError(
                f"{self.name!r} has a centralised critic, which needs the global state as well as "
                "the observation; pass global_state, or use kaos_train.advise for a position"
            )
        check_version(self, self.trained_on, observation)
        observations = self.trained_on.layout.validate_observations(observation)
        if self.config.critic != "state":
            return observations, observations  # this critic ignores the global state
        layout = self.trained_on.seat_state_layout
        if (shape := np.shape(global_state)) != (expected := (len(observations), layout.size)):
            raise ValueError(f"global_state must have shape {expected}; got {shape}")
        return observations, layout.validate_observations(global_state)

    def critic_value(self, observations: Observations, global_states: Floats, state: Any) -> Floats:
        """Return the values `[n]` of validated observations, with either kind of critic.

        Only a centralised critic reads `global_states`. Only a network with memory reads `state`,
        which is its recurrent state before these observations.
        """
        raise NotImplementedError

    def _run_critic(self, features: Floats, global_states: Floats) -> Floats:
        if self.config.critic == "state":
            features = np.hstack([features, self._encoder.encode_critic_state(global_states)])
        return self._check_no_nan(run_mlp(self._mlps["value"], features).ravel())

    def _select_actions(self, policy: PolicyInputs, rng: Generator) -> Actions:
        if self.greedy:
            return np.asarray(self._check_no_nan(action_probs(policy)).argmax(axis=1))
        actions, log_probs = choose_actions(policy, rng.random(len(policy.rows)))
        self._check_no_nan(log_probs)
        return actions

    def _check_no_nan(self, values: NDArray[Any]) -> NDArray[Any]:
        if np.isnan(values).any():
            raise NotFinite(f"the network {self.name!r} computed a NaN")
        return values


@picklable
class Network(BaseNetwork):
    """A trained feed-forward network, as returned by `kaos_agents.load`.

    Attributes:
        name: The policy's name in results.
        game: The versioned name of the game that the network was trained on.
        settings: The settings of that game, as a dict.
        sha256: The SHA-256 of the weights file.
        greedy: Whether `act` plays the most probable action instead of sampling. Set it when
            loading, as in `champion,greedy=true`.
    """

    def _features(
        self, observations: Observations, rows: Indices | None = None
    ) -> tuple[Floats, FeatureIds]:
        """Return the policy MLP's inputs and the action feature indices."""
        return self._encoder.hide_and_encode(observations, rows)

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        """Return the probability with which `act` plays each action.

        Args:
            observation: A batch of observations, float32 `[n, features]`.
            action_mask: int8 `[n, actions]`, with 1 for each legal action.

        Returns:
            A float64 array `[n, actions]` whose rows sum to 1. Illegal actions have probability 0.
            If the network is `greedy`, each row is one-hot.

        Raises:
            ValueError: If an argument has the wrong shape, or an observation is outside the game's
                observation space.
        """
        observations, masks = self._checked_inputs(observation, action_mask)
        return self._probabilities(self._policy_inputs(*self._features(observations), masks))

    def value(self, observation: Observations, *, global_state: Floats | None = None) -> Floats:
        """Return the critic's estimate of the return from each observation.

        The estimate is in terms of the rewards that the network was trained with, including any
        reward shaping. It is not a win probability.

        Args:
            observation: A batch of observations, float32 `[n, features]`. They should come from
                seats that have a decision to make, because the critic is trained only on those.
            global_state: The same seats' global states, as the vector environments' `state()`
                returns them. Only a centralised critic needs them, such as that of `champion_v1`
                in Kaos and Super Kaos.

        Returns:
            A float32 array `[n]`.

        Raises:
            ValueError: If the critic needs `global_state` and it is missing, if an argument has the
                wrong shape, or if an observation is outside the game's observation space.
        """
        return self.critic_value(*self._checked_value_inputs(observation, global_state), None)

    def critic_value(self, observations: Observations, global_states: Floats, state: Any) -> Floats:
        return self._run_critic(self._encoder.hide_and_encode(observations)[0], global_states)

    def act(self, observation: Observations, action_mask: Masks, rng: Generator) -> Actions:
        """Sample a legal action for each observation, or take the most probable if `greedy`.

        Args:
            observation: A batch of observations, float32 `[n, features]`.
            action_mask: int8 `[n, actions]`, with 1 for each legal action.
            rng: The NumPy generator to sample with.

        Returns:
            The actions, an int64 array `[n]`.

        Raises:
            ValueError: If an argument has the wrong shape, or an observation is outside the game's
                observation space.
        """
        observations, masks = self._checked_inputs(observation, action_mask)
        return self.act_on_rows(observations, masks, np.arange(len(observations)), rng)

    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: NDArray[np.intp], rng: Generator
    ) -> Actions:
        """Return the actions for the observations at the indices `rows`, without validation."""
        actions, size = np.empty(len(rows), np.int64), _CHUNK_SIZE * thread_count()
        for start in range(0, len(rows), size):
            chunk = rows[start : start + size]
            policy = self._policy_inputs(*self._features(observations, chunk), masks, chunk)
            actions[start : start + size] = self._select_actions(policy, rng)
        return actions


@picklable
class RecurrentNetwork(BaseNetwork):
    """A trained recurrent network, as returned by `kaos_agents.load`.

    The network has memory: each method takes the recurrent state from before the observation. Only
    `act` returns the next state. The memory is either that of the network kind `offers_v2`, or a
    minimal GRU (Feng et al., 2024), whose gates depend only on the current input.

    Attributes:
        name: The policy's name in results.
        game: The versioned name of the game that the network was trained on.
        settings: The settings of that game, as a dict.
        sha256: The SHA-256 of the weights file.
        greedy: Whether `act` plays the most probable action instead of sampling.
    """

    draws_by_row = True

    def initial_state(self, count: int) -> Floats:
        """Return the recurrent state for the start of a game.

        Args:
            count: The number of seats, each of which has its own state.

        Returns:
            A float32 array of zeros, `[count, size]`.
        """
        return np.zeros((count, self.config.memory or self._encoder.memory_size), np.float32)

    def _features(
        self, observations: Observations, state: Floats
    ) -> tuple[Floats, FeatureIds, Floats]:
        """Return the policy MLP's inputs, the action feature indices and the next state."""
        if self._encoder.memory_size:
            state = state.copy(order="C")
            return *self._encoder.hide_and_encode(observations, memory=state), state
        inputs, feature_ids = self._encoder.hide_and_encode(observations)
        state = next_recurrent_state(self._mlps["memory"], inputs, state)
        return np.concatenate([inputs, state], axis=1), feature_ids, state

    def act(
        self, observation: Observations, action_mask: Masks, rng: Generator, state: Floats
    ) -> tuple[Actions, Floats]:
        """Choose a legal action for each observation, and advance the recurrent state.

        The action is sampled, unless the network is `greedy`.

        Args:
            observation: A batch of observations, float32 `[n, features]`.
            action_mask: int8 `[n, actions]`, with 1 for each legal action.
            rng: The NumPy generator to sample with.
            state: The recurrent state of the same n seats, from `initial_state(n)` or from the
                previous call.

        Returns:
            A tuple of the actions (int64 `[n]`) and the next state, which has the shape of `state`.

        Raises:
            ValueError: If an argument has the wrong shape, or an observation is outside the game's
                observation space.
        """
        observations, masks = self._checked_inputs(observation, action_mask)
        features, feature_ids, state = self._features(
            observations, self._checked(state, len(masks))
        )
        return self._select_actions(self._policy_inputs(features, feature_ids, masks), rng), state

    def probabilities(
        self, observation: Observations, action_mask: Masks, state: Floats
    ) -> NDArray[np.float64]:
        """Return the probability with which `act` plays each action.

        Args:
            observation: A batch of observations, float32 `[n, features]`.
            action_mask: int8 `[n, actions]`, with 1 for each legal action.
            state: The recurrent state that `act` would be given. It is not changed.

        Returns:
            A float64 array `[n, actions]` whose rows sum to 1. Illegal actions have probability 0.

        Raises:
            ValueError: In the same cases as `act`.
        """
        observations, masks = self._checked_inputs(observation, action_mask)
        features, feature_ids, _ = self._features(observations, self._checked(state, len(masks)))
        return self._probabilities(self._policy_inputs(features, feature_ids, masks))

    def value(
        self, observation: Observations, state: Floats, *, global_state: Floats | None = None
    ) -> Floats:
        """Return the critic's estimate of the return, as `Network.value` does.

        Args:
            observation: A batch of observations, float32 `[n, features]`.
            state: The recurrent state that `act` would be given. It is not changed.
            global_state: The same seats' global states. Only a centralised critic needs them, such
                as that of `champion_v2`.

        Returns:
            A float32 array `[n]`.

        Raises:
            ValueError: If the critic needs `global_state` and it is missing, if an argument has the
                wrong shape, or if an observation is outside the game's observation space.
        """
        observations, global_states = self._checked_value_inputs(observation, global_state)
        return self.critic_value(
            observations, global_states, self._checked(state, len(observations))
        )

    def critic_value(self, observations: Observations, global_states: Floats, state: Any) -> Floats:
        return self._run_critic(self._features(observations, state)[0], global_states)

    def state_of_rivals(self, state: Floats) -> Floats:
        """Return a guess at a rival's recurrent state, from that of a seat in the same game."""
        if self._encoder.memory_size:
            return self._encoder.memory_of_rivals(state)
        return self.initial_state(len(state))

    def _checked(self, state: Floats, count: int) -> Floats:
        expected = count, *self.initial_state(1).shape[1:]
        if np.shape(state) != expected:
            raise ValueError(f"state must have shape {expected}; got {np.shape(state)}")
        state = np.asarray(state, np.float32)
        if self._encoder.memory_size and not np.isfinite(state).all():
            raise ValueError("state contains a NaN or an infinity")
        return state


def next_recurrent_state(memory: Mlp, inputs: Floats, state: Floats) -> Floats:
    """Advance a minimal GRU by one step. `memory` computes its update gate and candidate state."""
    gate, candidate = np.split(np.tanh(run_mlp(memory, inputs)), 2, axis=1)
    return np.asarray(state + (gate + 1) / 2 * (candidate - state))
