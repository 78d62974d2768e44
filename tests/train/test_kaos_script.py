"""The short Super Kaos training script runs."""

import re
import runpy
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "train" / "train_kaos.py"


def test_the_script_trains_and_measures_its_agent(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [SCRIPT.name, "--steps", "1", "--games", "6"])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    rows = re.findall(r"^(\w+) +6 +[\d.]+%", capsys.readouterr().out, re.MULTILINE)
    assert rows == ["random", "collector", "timed"]
