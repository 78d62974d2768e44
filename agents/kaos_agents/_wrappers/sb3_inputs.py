"""Repeats the preprocessing that SB3's VecEnv wrappers applied to a model's observations."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from kaos_env._core import GAMES, game_type
from kaos_env.stored import picklable

BOX = "observation"
"""The key of the Box in the Dict observation. A Box on its own goes by it too."""
Frames: TypeAlias = dict[int, NDArray[Any]]
"""The earlier frames of each `Stack`, by its place among the steps. A row for each seat."""


@picklable
class Normalize(NamedTuple):
    key: str
    mean: NDArray[np.float64]
    std: NDArray[np.float64]
    clip: float


@picklable
class Stack(NamedTuple):
    key: str
    frames: int
    width: int
    dtype: str


Step: TypeAlias = Normalize | Stack


def input_steps(model: Any, network: Any) -> list[Step]:
    """The preprocessing steps in order. With no env, they are inferred from the model's space."""
    from stable_baselines3.common import vec_env

    env, wrappers = getattr(model, "env", None), []
    layer = getattr(model, "_vec_normalize_env", None) if env is None else env
    while isinstance(layer, vec_env.VecEnvWrapper):
        wrappers.append(layer)
        layer = layer.venv
    steps = _stacking_of(network.observation_space) if env is None else []
    for wrapper in reversed(wrappers):
        if isinstance(wrapper, vec_env.VecExtractDictObs):
            steps = [step._replace(key=BOX) for step in steps if step.key == wrapper.key]
        elif isinstance(wrapper, vec_env.VecFrameStack):
            stacked = wrapper.stacked_obs
            for key, part in _by_key(stacked.observation_space).items():
                steps.append(Stack(key, stacked.n_stack, part.shape[-1], part.dtype.name))
        elif isinstance(wrapper, vec_env.VecNormalize) and wrapper.norm_obs:
            for key, rms in _by_key(wrapper.obs_rms).items():
                std = np.sqrt(rms.var + wrapper.epsilon)
                steps.append(Normalize(key, rms.mean.copy(), std, float(wrapper.clip_obs)))
    if not any(isinstance(step, Normalize) for step in steps):
        _check_last_inputs(model, network)
    return [step for step in steps if not isinstance(step, Stack) or step.frames > 1]


def initial_frames(steps: Sequence[Step], count: int) -> Frames:
    """Zeros, as `VecFrameStack` starts an episode."""
    return {
        place: np.zeros((count, (step.frames - 1) * step.width), step.dtype)
        for place, step in enumerate(steps)
        if isinstance(step, Stack)
    }


def preprocess(
    steps: Sequence[Step], inputs: dict[str, NDArray[Any]], frames: Frames
) -> tuple[dict[str, NDArray[Any]], Frames]:
    """The network's inputs, and the frames for the next call. `ValueError` if they do not fit."""
    inputs, kept = dict(inputs), {}
    for place, step in enumerate(steps):
        rows = inputs[step.key]
        if isinstance(step, Normalize):
            rows = np.clip((rows - step.mean) / step.std, -step.clip, step.clip).astype(np.float32)
        else:
            rows = np.concatenate([frames[place], rows.astype(step.dtype)], axis=1)
            kept[place] = rows[:, step.width :]
        inputs[step.key] = rows
    return inputs, kept


def _by_key(value: Any) -> dict[str, Any]:
    return dict(sorted(value.items())) if isinstance(value, dict | spaces.Dict) else {BOX: value}


def _game_box(space: Any) -> tuple[spaces.Box, int] | None:
    """The Box of the game whose size divides that of a model's input, and how many times."""
    shape: tuple[int, ...] = getattr(_by_key(space).get(BOX), "shape", None) or ()
    for game in map(game_type, GAMES):
        if len(shape) == 1 and shape[0] % game.layout.size == 0:
            return game.layout.space(), shape[0] // game.layout.size
    return None


def _stacking_of(space: Any) -> list[Step]:
    """The frame stacking that a space shows: only `VecFrameStack` repeats each bound in turn."""
    parts, found = _by_key(space), _game_box(space)
    if not found or not np.array_equal(parts[BOX].high, found[0].high.repeat(found[1])):
        return []
    frames = found[1]
    return [Stack(k, frames, box.shape[-1] // frames, box.dtype.name) for k, box in parts.items()]


def _check_last_inputs(model: Any, network: Any) -> None:
    """Detect lost normalisation from the model's last observations, which its .zip keeps too."""
    last = _by_key(getattr(model, "_last_obs", None)).get(BOX)
    found = _game_box(network.observation_space)
    if last is None or not found:
        return
    rows = last.reshape(-1, len(found[0].low))
    if ((found[0].low <= rows) & (rows <= found[0].high)).all():
        return
    if model.env is None:
        raise ValueError(
            "the model was trained on normalised observations, and a .zip does not hold the "
            "statistics; load it with its wrappers, as in "
            "load(path, env=VecNormalize.load(statistics_path, envs))"
        )
    raise ValueError(
        "the model last saw observations that the game never gives, and of the wrappers that "
        "change them only VecNormalize and VecFrameStack can be copied; train behind those, or "
        "write a policy whose `act` changes the observations as your wrapper does"
    )
