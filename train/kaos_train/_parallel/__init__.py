"""Jobs on threads, in worker processes or on a Dask cluster, and stopping them on a signal."""

from .crew import Crew, thread_safe
from .stopping import IS_WORKER, Stopped, stop_signals
from .workers import Job, Workers, cores
