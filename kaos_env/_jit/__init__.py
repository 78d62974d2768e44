"""Building blocks for Numba kernels: decorators, a disk cache, bit packing, RNG and threads.

A kernel is a compiled function that Python code calls.
"""

from . import packed
from .cache import cache_folder, source_hash
from .decorators import Record, fastmath, inline, jitable, kernel, template
from .packed import entry, single_entry
from .rng import random_below, random_bits, rng_states, shuffled, uniform
from .threads import MAX_THREADS, WorkRanges, all_done, claim, locked, run_in_threads
from .wide import repeated
