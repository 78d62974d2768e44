"""A Python process that runs jobs, and stops when whoever started it is gone.

The pools of `multiprocessing` do not fit: they run the user's script again in each process, go on
training after their parent was killed, and may not be started by a Dask worker.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from typing import IO, Any, cast

import cloudpickle

SECONDS_TO_STOP = 60
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerProcess:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C reaches the parent alone, which then stops us in order
        )
        self._jobs = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)

    def run(self, job: bytes) -> Any:
        """What a pickled function returns. What it raises is raised here."""
        try:
            pickle.dump(job, self._jobs)
            self._jobs.flush()
            failed, answer = pickle.load(self._answers)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.close()
            raise ChildProcessError(
                f"a worker process ended with status {self._process.returncode}; "
                "if memory ran out, use fewer workers"
            ) from None
        if failed:
            raise answer
        return answer

    def stop(self) -> None:
        """Ask it to end. A training run writes its checkpoint first."""
        with contextlib.suppress(OSError):
            self._jobs.close()

    def close(self) -> None:
        self.stop()
        try:
            self._process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._answers.close()


def serve() -> None:
    """The worker's side. Whatever a job prints goes to standard error."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    orphaned = threading.Event()
    threading.Thread(target=_listen, args=(jobs, orphaned), daemon=True).start()
    with contextlib.suppress(BrokenPipeError):
        while not orphaned.is_set():
            answers.write(_answer(jobs.get()))
            answers.flush()
    os._exit(0)


def _listen(jobs: "queue.SimpleQueue[bytes]", orphaned: threading.Event) -> None:
    with contextlib.suppress(EOFError, pickle.UnpicklingError), open(os.dup(0), "rb") as pipe:
        while True:
            jobs.put(pickle.load(pipe))
    orphaned.set()
    os.kill(os.getpid(), signal.SIGTERM)


def _answer(job: bytes) -> bytes:
    try:
        return bytes(cloudpickle.dumps((False, pickle.loads(job)())))
    except BaseException as error:
        error.add_note(f"In the worker process:\n{traceback.format_exc()}")
        try:
            answer = bytes(cloudpickle.dumps((True, error)))
            pickle.loads(answer)
        except Exception:
            return pickle.dumps((True, RuntimeError(error.__notes__[-1])))
        return answer
