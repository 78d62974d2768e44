"""Makes unseeded code repeatable, so that no test passes or fails by chance."""

import os
import random
import secrets
import sys
import zlib

import numpy as np


def fix_randomness(name):
    """Seed the global generators from `name`, and likewise the entropy that unseeded code draws.

    Two unseeded games in one test still differ. Other processes use real entropy.
    """
    seed, process = zlib.crc32(name.encode()), os.getpid()
    entropy = random.Random(f"entropy {name}")

    def randbits(bits):
        # Forked processes must not all continue the same stream.
        return (entropy if os.getpid() == process else random.SystemRandom()).getrandbits(bits)

    secrets.randbits = np.random.bit_generator.randbits = randbits
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
