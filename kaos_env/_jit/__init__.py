"""What kernels are made with: the decorators and their cache, packed words, RNG and threads."""

from . import packed
from .cache import cache_folder, source_hash
from .decorators import Record, fastmath, inline, jitable, kernel, template
from .packed import entry, only
from .rng import below, random_bits, shuffled, streams, uniform
from .threads import MAX_THREADS, Work, all_done, claim, locked, run_shared
from .wide import repeated
