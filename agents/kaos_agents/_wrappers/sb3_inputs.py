"""The preprocessing that SB3's VecEnv wrappers applied to a model's observations in training."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from kaos_env._core import GAMES, Game, game_type
from kaos_env.stored import picklable

OBS_KEY = "observation"
"""The key of the feature vector in a Dict observation. This module treats a plain Box observation
as a dict with only this key.
"""
Frames: TypeAlias = dict[int, NDArray[Any]]
"""The frame history: each `Stack` step's earlier frames `[seats, ...]`, by the step's index."""


@picklable
class Normalize(NamedTuple):
    """The normalisation that `VecNormalize` applies to one key of the observation."""

    key: str
    mean: NDArray[np.float64]
    std: NDArray[np.float64]
    clip: float


@picklable
class Stack(NamedTuple):
    """The frame stacking that `VecFrameStack` applies to one key.

    `frames` is the number of stacked frames, and `width` is the size of one frame.
    """

    key: str
    frames: int
    width: int
    dtype: str


Step: TypeAlias = Normalize | Stack
"""One preprocessing step."""


def input_steps(model: Any, network: Any) -> list[Step]:
    """Return a model's preprocessing steps, in the order in which they apply.

    `model` is the SB3 algorithm, and `network` is its SB3 policy. If the model has no environment,
    frame stacking is inferred from its observation space.
    """
    from stable_baselines3.common import vec_env

    env, wrappers = getattr(model, "env", None), []
    layer = getattr(model, "_vec_normalize_env", None) if env is None else env
    while isinstance(layer, vec_env.VecEnvWrapper):
        wrappers.append(layer)
        layer = layer.venv
    steps = _infer_stacking(network.observation_space) if env is None else []
    for wrapper in reversed(wrappers):
        if isinstance(wrapper, vec_env.VecExtractDictObs):
            steps = [step._replace(key=OBS_KEY) for step in steps if step.key == wrapper.key]
        elif isinstance(wrapper, vec_env.VecFrameStack):
            stacked = wrapper.stacked_obs
            for key, space in _by_key(stacked.observation_space).items():
                steps.append(Stack(key, stacked.n_stack, space.shape[-1], space.dtype.name))
        elif isinstance(wrapper, vec_env.VecNormalize) and wrapper.norm_obs:
            for key, rms in _by_key(wrapper.obs_rms).items():
                std = np.sqrt(rms.var + wrapper.epsilon)
                steps.append(Normalize(key, rms.mean.copy(), std, float(wrapper.clip_obs)))
    if not any(isinstance(step, Normalize) for step in steps):
        _check_last_inputs(model, network)
    return [step for step in steps if not isinstance(step, Stack) or step.frames > 1]


def initial_frames(steps: Sequence[Step], count: int) -> Frames:
    """Return the frame history for `count` seats at the start of an episode, which is all zeros."""
    return {
        index: np.zeros((count, (step.frames - 1) * step.width), step.dtype)
        for index, step in enumerate(steps)
        if isinstance(step, Stack)
    }


def preprocess(
    steps: Sequence[Step], inputs: dict[str, NDArray[Any]], history: Frames
) -> tuple[dict[str, NDArray[Any]], Frames]:
    """Apply the steps. Return the network's inputs and the frame history for the next call.

    Raises `ValueError` or `KeyError` if the inputs do not match the steps.
    """
    inputs, next_history = dict(inputs), {}
    for index, step in enumerate(steps):
        values = inputs[step.key]
        if isinstance(step, Normalize):
            values = np.clip((values - step.mean) / step.std, -step.clip, step.clip).astype(
                np.float32
            )
        else:
            values = np.concatenate([history[index], values.astype(step.dtype)], axis=1)
            next_history[index] = values[:, step.width :]
        inputs[step.key] = values
    return inputs, next_history


def _by_key(value: Any) -> dict[str, Any]:
    """Convert a dict or Dict space to a sorted dict, and anything else to `{OBS_KEY: value}`."""
    return (
        dict(sorted(value.items())) if isinstance(value, dict | spaces.Dict) else {OBS_KEY: value}
    )


def match_game(space: Any) -> tuple[type[Game], int] | None:
    """Find a game whose observations fit `space`, either singly or as stacked frames.

    Return that game and the number of frames, or None if no game fits.
    """
    shape: tuple[int, ...] = getattr(_by_key(space).get(OBS_KEY), "shape", None) or ()
    games = [game_type(name) for name in GAMES] if len(shape) == 1 else []
    fits = [(g, shape[0] // g.layout.size) for g in games if shape[0] % g.layout.size == 0]
    return min(fits, key=lambda fit: fit[1], default=None)


def _match_game_space(space: Any) -> tuple[spaces.Box, int] | None:
    """Do what `match_game` does, but return the game's observation space."""
    match = match_game(space)
    return match and (match[0].layout.space(), match[1])


def _infer_stacking(space: Any) -> list[Step]:
    """Infer the frame stacking steps from a model's observation space.

    `VecFrameStack` is recognised by the bounds of the space. Suppose that two features have the
    upper bounds `[a, b]`. Stacking two frames with `VecFrameStack` gives `[a, a, b, b]`. Other
    stacking wrappers give `[a, b, a, b]`.
    """
    subspaces, match = _by_key(space), _match_game_space(space)
    if not match or not np.array_equal(subspaces[OBS_KEY].high, match[0].high.repeat(match[1])):
        return []
    frames = match[1]
    return [
        Stack(k, frames, box.shape[-1] // frames, box.dtype.name) for k, box in subspaces.items()
    ]


def _check_last_inputs(model: Any, network: Any) -> None:
    """Raise `ValueError` if the model's last observations are outside the game's space.

    Such observations mean that `input_steps` missed some preprocessing, such as a `VecNormalize`
    that was not loaded. The check also works for a loaded model, because SB3 saves the last
    observations in the .zip. `model` is the SB3 algorithm, and `network` is its SB3 policy.
    """
    last_obs = _by_key(getattr(model, "_last_obs", None)).get(OBS_KEY)
    match = _match_game_space(network.observation_space)
    if last_obs is None or not match:
        return
    observations = last_obs.reshape(-1, len(match[0].low))
    if ((match[0].low <= observations) & (observations <= match[0].high)).all():
        return
    if model.env is None:
        raise ValueError(
            "the model was trained on normalised observations, and a .zip does not contain the "
            "normalisation statistics; load the model with its wrappers, as in "
            "load(path, env=VecNormalize.load(statistics_path, envs))"
        )
    raise ValueError(
        "the model's last observations are outside the game's observation space, so a wrapper "
        "must have changed them. from_sb3 can copy only VecNormalize and VecFrameStack; train with "
        "those wrappers, or write a policy whose `act` changes observations as your wrapper does"
    )
