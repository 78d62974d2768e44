"""Building blocks for Numba kernels: decorators, a disk cache, bit packing, RNG and threads.

A kernel is a compiled function that Python code calls.
"""

from . import packed
from .cache import cache_folder, source_hash
from .decorators import Record, allocating_kernel, fastmath, inline, jitable, kernel, template
from .packed import entry, single_entry
from .rng import absorb, random_below, random_bits, rng_states, shuffled, uniform
from .rows import GRAIN, take_rows
from .threads import (
    MAX_THREADS,
    Span,
    kernel_threads,
    locked,
    run_in_threads,
    thread_count,
    thread_range,
)
from .wide import repeated
