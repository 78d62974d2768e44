"""A user's `module:name` policy that cannot be pickled."""

import contextlib
import sys
from pathlib import Path

import pytest

from command_line import as_json, refusal
from dask_cluster import start_scheduler, start_worker

pytestmark = pytest.mark.slow

MODULE = """
import threading
import kaos_agents

client = threading.RLock()  # every chat client holds one

def model(prompt):
    with client:
        return "Action: spin strong, clockwise"

policy = kaos_agents.from_text(model, "spin_race")
"""
MATCH = ["tournament", "chat_bot:policy", "random", "--game", "spin_race", "--games", "4"]


@pytest.fixture(autouse=True)
def _module(scratch_folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("chat_bot.py").write_text(MODULE)
    yield
    del sys.modules["chat_bot"]


def test_local_workers_import_it_and_give_the_same_result():
    assert as_json(*MATCH, "--workers", 2) == as_json(*MATCH, "--workers", 1)


def test_a_cluster_refuses_it_with_the_cause(tmp_path):
    with contextlib.ExitStack() as stack:
        address = start_scheduler(stack, tmp_path / "s")
        start_worker(stack, tmp_path / "a", address, "--no-nanny")
        said = refusal(*MATCH, "--scheduler", address)
    assert "'chat_bot:policy' cannot be sent to a cluster (cannot pickle '_thread.RLock'" in said
