"""What kernels are made with: the decorators and their cache, packed words, RNG and threads."""

from .decorators import Record, cache_folder, fastmath, inline, jitable, kernel, template
from .packed import (
    MAX_IN_AN_ENTRY,
    NOWHERE,
    ONES,
    copy,
    entry,
    load,
    lowest_bit,
    only,
    pick,
    prefetch,
    sort,
    store,
    store_scaled,
)
from .rng import below, random_bits, shuffled, streams, uniform
from .threads import MAX_THREADS, Work, all_done, claim, locked, run_shared
