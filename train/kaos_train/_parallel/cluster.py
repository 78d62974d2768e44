"""Jobs on a Dask cluster: the side that sends them, and the side that runs them."""

import logging
import pickle
import threading
import uuid
import warnings
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any

from kaos_env import __version__
from kaos_env._base import brief

from .stopping import SENDER_ASKS_TO_STOP

SECONDS_TO_CONNECT = 10
_SECONDS_TO_STOP = 60
_TRAINING = threading.Lock()
_stopped_senders: set[str] = set()
_log = logging.getLogger(__name__)


class Cluster:
    """Dask runs a lost worker's jobs again. Its executor fetches a result as soon as it exists."""

    capacity = float("inf")

    def __init__(self, address: str) -> None:
        self._address, self._client = address, _connect(address)
        self._executor = self._client.get_executor(pure=False)
        self._name = uuid.uuid4().hex
        self._most_threads = max(self._client.nthreads().values(), default=0)
        if not self._most_threads:
            _log.warning("The cluster has no workers yet; waiting for one.")

    def check(self, packed: bytes) -> None:
        """Raise what the workers that have joined so far would raise for this pickle."""

        def check(version: str, packed: bytes) -> None:  # local, so that Dask sends its code
            try:
                from kaos_train._parallel.cluster import unpacked  # by its file: no package is set
            except ImportError:
                raise ValueError(f"a Dask worker lacks kaos-env {version}; install it") from None
            unpacked(packed, version)

        self._client.run(check, __version__, packed)

    def submit(self, job: bytes, trains: bool, index: int) -> Any:
        """Earlier jobs go first, so that a run that has begun is finished before the next."""
        if trains and self._most_threads > 1:
            self._most_threads = 1  # so that this is said once
            _log.warning("A Dask worker trains one run at a time; use --nthreads 1 --nworkers N.")
        call = (_train, job, __version__, self._name) if trains else (_run, job, __version__)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._executor.submit(*call, priority=-index)

    def result(self, future: Future[Any]) -> Any:
        import distributed

        try:
            return future.result()
        except distributed.KilledWorker:
            raise ConnectionError("a job lost its Dask worker each time it was tried") from None
        except CancelledError:
            raise ConnectionError(f"the Dask scheduler at {self._address} is gone") from None

    def stop(self) -> float:
        """Ask the runs to write their checkpoints. Returns how many seconds to wait for them."""
        workers = self._client.run(_stop, self._name, on_error="ignore")
        return _SECONDS_TO_STOP if workers else 0

    def close(self) -> None:
        self._client.close()


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise ValueError('a scheduler needs Dask: pip install "dask[distributed]"') from None
    host, port = "", 0
    with suppress(ValueError, TypeError):
        host, port = distributed.comm.addressing.get_address_host_port(address)
    if not host or not 0 < port < 2**16:  # given no address, Dask would start a cluster itself
        raise ValueError(f"the scheduler is {brief(address)}; give it as tcp://HOST:PORT")
    try:
        return distributed.Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except OSError:
        raise ValueError(
            f"no Dask scheduler answered at {address} within {SECONDS_TO_CONNECT} seconds"
        ) from None


def unpacked(packed: bytes, version: str) -> Any:
    """On a Dask worker: unpickle a job, after checking that the versions agree."""
    if version != __version__:
        raise ValueError(f"a Dask worker has kaos-env {__version__}; install {version} there too")
    try:
        return pickle.loads(packed)
    except ImportError as error:
        raise ValueError(f"a Dask worker cannot load a policy: {error}") from None


def _stop(sender: str) -> None:
    _stopped_senders.add(sender)


def _run(job: bytes, version: str) -> Any:
    return unpacked(job, version)()


def _train(job: bytes, version: str, sender: str) -> Any:
    """A process trains one run at a time, since a run sets the thread counts of torch and BLAS."""
    import distributed

    worker: Any = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def is_unwanted() -> bool:
        is_closing = worker.status.name.startswith("clos")
        return sender in _stopped_senders or task.state == "cancelled" or is_closing

    with _TRAINING:
        if is_unwanted():
            raise InterruptedError("the sweep was stopped")
        token = SENDER_ASKS_TO_STOP.set(is_unwanted)
        try:
            return _run(job, version)
        finally:
            SENDER_ASKS_TO_STOP.reset(token)
