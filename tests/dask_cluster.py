"""A real Dask cluster for tests, all of it on 127.0.0.1."""

import json
import os
import subprocess
import sys

from command_line import wait_for


def start_dask(stack, folder, *words):
    """Each process has a folder of its own. Without a host, Dask would look for an outer one."""
    folder.mkdir()
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    log = stack.enter_context((folder / "log").open("w"))
    process = subprocess.Popen(
        [sys.executable, "-m", "dask", *words, *local],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder)},
        stdout=log,
        stderr=log,
    )
    stack.enter_context(process)
    stack.callback(process.terminate)
    return process


def start_scheduler(stack, folder):
    """Returns its address."""
    start_dask(stack, folder, "scheduler", "--port", "0", "--scheduler-file", "at")
    at = folder / "at"
    wait_for(lambda: at.exists() and at.read_text().endswith("}"), "the scheduler")
    address = json.loads(at.read_text())["address"]
    assert address.startswith("tcp://127.0.0.1:")
    return address


def start_worker(stack, folder, address, *words):
    return start_dask(stack, folder, "worker", address, "--nthreads", "1", *words)
