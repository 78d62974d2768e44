"""Calling NumPy code from JAX, once for all the games of a `vmap`."""

import functools
import math
import sys
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.experimental.buffer_callback import buffer_callback


def call_on_cpu(
    method: Callable[..., None],
    shapes: dict[str, Any],
    inputs: Sequence[Array],
    initial: Sequence[Array],
) -> Any:
    """Call `method(out, *inputs)` from JAX, and return the dict of arrays `out`.

    The method gets NumPy arrays with a first axis for the games, into which the axes of all
    enclosing `vmap`s are flattened.

    Args:
        method: The function that fills `out`.
        shapes: The shapes and dtypes of `out`, for one game.
        inputs: The method's other arguments. The first must be a vector.
        initial: The initial values of the first entries of `out`, which the method updates.
    """
    structure: Any
    leaves, structure = jax.tree.flatten(OrderedDict(shapes))
    several_devices = jax.device_count() > 1

    def fill(_context: Any, out: Sequence[Any], *arguments: Any) -> None:
        outer = arguments[0].shape[:-1]
        arrays = [*map(np.asarray, out), *map(np.asarray, arguments[: len(inputs)])]
        if len(outer) != 1:
            arrays = [a.reshape(math.prod(outer), *a.shape[len(outer) :]) for a in arrays]
        try:
            if all(outer):
                method(structure.unflatten(arrays[: len(out)]), *arrays[len(out) :])
        except Exception as error:
            # If other devices wait for this one, XLA ends the process before JAX can raise.
            if several_devices:
                print(f"kaos_env.jaxmarl: {error}", file=sys.stderr, flush=True)
            raise

    def allocate_and_fill(*arguments: Any) -> list[Any]:
        out = [np.empty(arguments[0].shape[:-1] + leaf.shape, leaf.dtype) for leaf in leaves]
        for array, value in zip(out, arguments[len(inputs) :], strict=False):
            array[...] = value
        fill(None, out, *map(np.ascontiguousarray, arguments))
        return out

    # On the CPU, the engine writes into JAX's buffers. A GPU's arrays are copied both ways.
    aliases = {len(inputs) + index: index for index in range(len(initial))}
    options: Any = {"vmap_method": "broadcast_all"}
    in_place = buffer_callback(fill, leaves, input_output_aliases=aliases, **options)
    copying = functools.partial(jax.pure_callback, allocate_and_fill, leaves, **options)
    out = jax.lax.platform_dependent(*inputs, *initial, cpu=in_place, default=copying)
    return structure.unflatten(out)


def without_jax(method: Callable[..., None]) -> Callable[..., None]:
    """Wrap a method that runs users' policies, so that it fails if they compute with JAX.

    A callback that waits for JAX can deadlock. The policies get NumPy arrays, so JAX would have to
    transfer those first, which the guard forbids.
    """

    def guarded(*arguments: Any) -> None:
        try:
            with jax.transfer_guard_host_to_device("disallow_explicit"):
                method(*arguments)
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            if "Disallowed host-to-device transfer" not in str(error):
                raise
            raise ValueError(
                "an opponent must not use JAX, which could deadlock inside a step; write its act "
                "in NumPy, or make the environment without opponents and play every seat yourself"
            ) from None

    return guarded
