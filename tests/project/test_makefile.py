"""What the README's `make` commands would run."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize(("forbidden", "flag"), [("", "--no-compile"), ("1", "--compile")])
def test_pip_writes_the_bytecode_where_python_may_not(forbidden, flag):
    commands = subprocess.check_output(
        ["make", "--dry-run", "--always-make", "train", "test"],
        cwd=Path(__file__).parents[2],
        env={"PATH": os.environ["PATH"], "PYTHONDONTWRITEBYTECODE": forbidden},
        text=True,
    )
    installs = [line.split() for line in commands.splitlines() if "pip install" in line]
    assert installs
    assert all(flag in words for words in installs)
