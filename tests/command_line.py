"""Runs the `kaos` command for tests, in this process or in one of its own."""

import json
import sys
import time

from typer.testing import CliRunner

from kaos_train._cli import app
from kaos_train._config import dump_yaml

KAOS = [sys.executable, "-P", "-m", "kaos_train"]
TINY_RUN = {
    "game": {
        "name": "kaos",
        "num_players": 3,
        "ticks_per_round": 4,
        "board": [["glass", "teddy", "bicycle", "computer"]] * 4,
    },
    "steps": 256,
    "network": {"layers": [8], "value_layers": [8]},
    "ppo": {"games": 8, "rollout_steps": 8, "minibatch": 64, "epochs": 1},
}
TINY_YAML = dump_yaml(TINY_RUN)
TINY_RULES = {key: value for key, value in TINY_RUN["game"].items() if key != "name"}


def kaos(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


def printed(*words):
    result = kaos(*words)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def as_json(*words):
    return json.loads(printed(*words, "--json"))


def refusal(*words):
    """The message of a command that must exit 2, and print nothing else."""
    result = kaos(*words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Traceback" not in result.stderr
    return result.stderr


def wait_for(condition, what):
    """Its limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return found
