"""What is promised about versions is what gets tested."""

import re
import runpy
import tomllib
from pathlib import Path

import pytest

from kaos_agents._core.libraries import TRAINING_LIBRARIES

ROOT = Path(__file__).parents[2]
LOWEST = runpy.run_path(str(ROOT / "tests/install/lowest_versions.py"))
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))


def test_every_requirement_has_a_floor_to_pin():
    pins = dict(LOWEST["pin"](line).split("==") for line in LOWEST["requirements"](PYPROJECT))
    assert {"hatchling", "numba", "dask[distributed]", "pgx"} <= set(pins)
    assert LOWEST["pin"]("a.b[c]>=1.2,<2") == "a.b[c]==1.2"
    with pytest.raises(ValueError, match="'numpy' has no floor"):
        LOWEST["pin"]("numpy")


def test_the_light_install_is_the_whole_one_without_the_training_libraries():
    lines = (ROOT / "requirements-light.txt").read_text("utf-8").splitlines()
    whole = PYPROJECT["project"]["dependencies"]
    assert [line for line in lines if not line.startswith("#")] == [
        line for line in whole if line.partition(">=")[0] not in TRAINING_LIBRARIES
    ]


def test_the_manual_gives_the_versions_of_the_frameworks_that_are_tested():
    manual = (ROOT / "docs/guides/frameworks.md").read_text("utf-8").lower()
    files = (ROOT / "tests/frameworks").glob("requirements*.txt")
    pins = re.findall(r"(\w+)\]?==(\S+)", "".join(file.read_text("utf-8") for file in files))
    assert len(pins) == 4
    for name, version in pins:
        assert f"| {name} | {version} |" in manual
