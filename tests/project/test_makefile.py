"""What the README's `make` commands would run."""

import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[2]


def commands(containing, *words, **variables):
    lines = subprocess.check_output(
        ["make", "--dry-run", "--always-make", "train", "test", *words],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], **variables},
        text=True,
    )
    return [shlex.split(line) for line in lines.splitlines() if containing in line]


@pytest.mark.parametrize(("forbidden", "flag"), [("", "--no-compile"), ("1", "--compile")])
def test_pip_writes_the_bytecode_where_python_may_not(forbidden, flag):
    installs = commands("pip install", PYTHONDONTWRITEBYTECODE=forbidden)
    assert installs
    assert all(flag in words for words in installs)


def test_torch_alone_comes_from_the_index_that_is_named():
    assert commands("--index-url") == []
    [install] = commands("--index-url", "TORCH_INDEX=file:///my wheels")
    assert install[-3:] == ["--index-url", "file:///my wheels", "torch"]


@pytest.mark.parametrize("minor", range(10, 17))
def test_make_admits_the_pythons_that_pip_does(minor):
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    admitted = SpecifierSet(pyproject["project"]["requires-python"])
    [[*_, check]] = commands("version_info")
    pretend = f"import sys; sys.version_info = 3, {minor}, 0; {check}"
    done = subprocess.run([sys.executable, "-c", pretend], capture_output=True, text=True)
    works = [version for n in range(30) if (version := f"3.{n}") in admitted]
    if f"3.{minor}" in works:
        assert done.returncode == 0
    else:
        assert f"needs Python {works[0]} to {works[-1]};" in done.stderr
