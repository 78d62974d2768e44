"""Running jobs on a Dask cluster: the client side, and the functions that run on the workers."""

import logging
import pickle
import threading
import uuid
import warnings
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any

from kaos_env import __version__
from kaos_env._base import short_repr

from .stopping import STOP_REQUESTED

SECONDS_TO_CONNECT = 10
_SECONDS_TO_STOP = 60
"""How long to wait for the training jobs to write their checkpoints after a request to stop."""
_TRAINING_LOCK = threading.Lock()
_stopped_clients: set[str] = set()
_log = logging.getLogger(__name__)


class Cluster:
    """The `Workers` backend that submits jobs to a Dask scheduler.

    If a worker dies, Dask itself reruns that worker's jobs. Each result is fetched from the cluster
    as soon as it is ready.
    """

    capacity = float("inf")
    """How many unfinished jobs may be submitted. There is no limit, because Dask queues them."""

    def __init__(self, address: str) -> None:
        self._address, self._client = address, _connect(address)
        self._executor = self._client.get_executor(pure=False)
        self._client_id = uuid.uuid4().hex
        self._max_worker_threads = max(self._client.nthreads().values(), default=0)
        if not self._max_worker_threads:
            _log.warning("The cluster has no workers yet; waiting for one.")

    def check(self, pickled: bytes) -> None:
        """Unpickle `pickled` on every connected worker, so that any error is raised early."""

        # A nested function is pickled with its code, so it also runs on a worker without kaos-env.
        # On the worker it belongs to no package, so it cannot use a relative import.
        def check(version: str, pickled: bytes) -> None:
            try:
                from kaos_train._parallel.cluster import unpacked
            except ImportError:
                raise ValueError(f"a Dask worker lacks kaos-env {version}; install it") from None
            unpacked(pickled, version)

        self._client.run(check, __version__, pickled)

    def submit(self, job: bytes, is_training: bool, index: int) -> Any:
        """Submit a pickled job, and return its future.

        A lower `index` has a higher priority. A training run is a chain of jobs with one index, so
        a run that has started is continued before a new one begins.
        """
        if is_training and self._max_worker_threads > 1:
            self._max_worker_threads = 1  # warn only once
            _log.warning(
                "A Dask worker trains only one run at a time, however many threads it has. "
                "To train N runs at once, start it with: dask worker --nthreads 1 --nworkers N"
            )
        call = (
            (_train, job, __version__, self._client_id) if is_training else (_run, job, __version__)
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._executor.submit(*call, priority=-index)

    def result(self, future: Future[Any]) -> Any:
        """Return a job's result. Raise `ConnectionError` if Dask could not finish the job."""
        import distributed

        try:
            return future.result()
        except distributed.KilledWorker:
            raise ConnectionError("a job's Dask worker died on every attempt to run it") from None
        except CancelledError:
            raise ConnectionError(
                f"lost the connection to the Dask scheduler at {self._address}"
            ) from None

    def stop(self) -> float:
        """Ask the training jobs to save and stop. Return how many seconds to wait for them."""
        workers = self._client.run(_stop, self._client_id, on_error="ignore")
        return _SECONDS_TO_STOP if workers else 0

    def close(self) -> None:
        self._client.close()


def _connect(address: str) -> Any:
    """Return a Dask client for the scheduler at `address`, or raise `ValueError`."""
    try:
        import distributed
    except ImportError:
        raise ValueError('a scheduler needs Dask: pip install "dask[distributed]"') from None
    host, port = "", 0
    with suppress(ValueError, TypeError):
        host, port = distributed.comm.addressing.get_address_host_port(address)
    if not host or not 0 < port < 2**16:  # without an address, Dask would start a local cluster
        raise ValueError(f"scheduler must have the form tcp://HOST:PORT; got {short_repr(address)}")
    try:
        return distributed.Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except OSError:
        raise ValueError(
            f"no Dask scheduler answered at {address} within {SECONDS_TO_CONNECT} seconds"
        ) from None


def unpacked(pickled: bytes, version: str) -> Any:
    """Unpickle a job on a Dask worker, after checking that the kaos-env versions match."""
    if version != __version__:
        raise ValueError(f"a Dask worker has kaos-env {__version__}; install {version} there")
    try:
        return pickle.loads(pickled)
    except ImportError as error:
        raise ValueError(f"a Dask worker cannot load a policy: {error}") from None


def _stop(client_id: str) -> None:
    """On a worker, mark this client's training jobs as stopped."""
    _stopped_clients.add(client_id)


def _run(job: bytes, version: str) -> Any:
    return unpacked(job, version)()


def _train(job: bytes, version: str, client_id: str) -> Any:
    """Run a training job on a worker, and let the job see when it should stop.

    A process trains one run at a time, because a run sets the thread counts of torch and BLAS.
    """
    import distributed

    worker: Any = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def should_stop() -> bool:
        is_closing = worker.status.name.startswith("clos")
        return client_id in _stopped_clients or task.state == "cancelled" or is_closing

    with _TRAINING_LOCK:
        if should_stop():
            raise InterruptedError("the sweep was stopped")
        token = STOP_REQUESTED.set(should_stop)
        try:
            return _run(job, version)
        finally:
            STOP_REQUESTED.reset(token)
