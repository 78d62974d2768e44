"""Runs the scripts in train/ as a user does."""

import re
import runpy
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "train"


@pytest.fixture
def load_script():
    """Gives a script's names, without training."""
    return lambda name: runpy.run_path(str(SCRIPTS / name))


@pytest.fixture
def run_script(script_output, capsys):
    """Runs a script, and gives the low end of the interval that it prints against `random`."""

    def run(name):
        assert re.search(r'illegal_actions\W+raise"', (SCRIPTS / name).read_text("utf-8"))
        with pytest.raises(SystemExit, match=r"^0$"):
            script_output(name, "--help")
        assert "usage:" in capsys.readouterr().out
        row = re.search(r"^ *random .* ([\d.]+)-[\d.]+%.*", script_output(name), re.MULTILINE)
        with capsys.disabled():
            print(f"\n{name}: {row[0]}")
        return float(row[1]) / 100

    return run
