"""`record`, which plays whole games and stores them as arrays."""

from .playing import record
from .recording import Recording
