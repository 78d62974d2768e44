"""What differs on Windows, imitated so that it shows on any system."""

import functools
import ntpath
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import kaos_agents
from kaos_env._base import write_atomically
from kaos_env._core import aligned_floats
from kaos_env.spin_race._dish_table import _count_outcomes
from kaos_train._commands import train
from kaos_train._config import load_config
from kaos_train._parallel import Stopped, stop_signals


@pytest.fixture
def narrow_integers(monkeypatch):
    """On Windows, NumPy 1's default integer has 32 bits."""
    for name in "arange", "prod":
        monkeypatch.setattr(np, name, functools.partial(getattr(np, name), dtype=np.int32))


@pytest.mark.usefixtures("narrow_integers")
def test_a_dish_table_keeps_the_fifth_and_the_sixth_ball():
    spins = [[0, 1, 2, 3, 4, 5], [5, 4, 3, 2, 1, 0], [0, 1, 2, 3, 4, 9]]
    outcomes = _count_outcomes(np.array([spins], np.int8))
    assert (outcomes.scores.tolist(), outcomes.counts.tolist()) == (spins[::2], [[2, 1]])


@pytest.mark.usefixtures("narrow_integers")
def test_a_huge_batch_gets_room_for_all_its_observations(monkeypatch):
    def refuse(count, dtype):
        raise MemoryError(count)

    monkeypatch.setattr(np, "zeros", refuse)
    with pytest.raises(MemoryError) as asked:
        aligned_floats((2**21, 6, 192))
    assert asked.value.args[0] >= 2**21 * 6 * 192


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "Access is denied")] * 2, os.replace

    def refuse_at_first(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", refuse_at_first)
    write_atomically(tmp_path / "weights", b"new")
    assert (refusals, (tmp_path / "weights").read_bytes()) == ([], b"new")


def test_ctrl_break_asks_for_an_orderly_stop(monkeypatch):
    if not hasattr(signal, "SIGBREAK"):
        monkeypatch.setattr(signal, "SIGBREAK", signal.SIGWINCH, raising=False)
    told = []
    with pytest.raises(Stopped), stop_signals("stopping", defer=True) as asked_to_stop:  # noqa: PT012
        signal.raise_signal(signal.SIGBREAK)
        told.append(asked_to_stop())
    assert told == [signal.SIGBREAK]


@pytest.mark.usefixtures("scratch_folder")
@pytest.mark.parametrize("name", ["runs/a,b", r"runs\a,b"])
def test_either_slash_marks_a_path(name, monkeypatch):
    monkeypatch.setattr(os, "sep", "\\")
    monkeypatch.setattr(os.path, "dirname", ntpath.dirname)
    with pytest.raises(ValueError, match="there is no such weights file"):
        kaos_agents.load(name, "kaos")
    with pytest.raises(ValueError, match="cannot read it"):
        load_config(name)


def test_a_command_to_copy_is_quoted_for_cmd(monkeypatch):
    words = train._folder_argument(Path("my runs", "a")), train._folder_argument(Path("runs", "b"))
    monkeypatch.setattr(sys, "platform", "win32")
    assert train._shell_join(*words) == '"my runs/a" runs/b'
