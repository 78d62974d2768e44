"""The short Super Kaos training script runs."""

import re

import pytest

pytestmark = pytest.mark.slow


def test_the_script_trains_and_measures_its_agent(script_output, check_timing_lines):
    text = script_output("train_kaos.py", "--steps", 1, "--games", 6)
    rows = re.findall(r"^(\w+) +6 +[\d.]+%", text, re.MULTILINE)
    assert rows == ["random", "collector", "timed"]
    check_timing_lines(text)
