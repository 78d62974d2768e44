"""Running jobs in worker processes or on a Dask cluster, and stopping them on a signal."""

from .processes import Processes
from .stopping import IS_WORKER, Stopped, stop_signals
from .threads import thread_safe
from .workers import Job, Workers, cores
