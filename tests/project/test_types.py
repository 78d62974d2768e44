"""What a type checker makes of users' programs."""

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
import numpy as np
from typing import Any
from kaos_env import Policy

class Plain:
    def act(self, observation: Any, action_mask: Any, rng: np.random.Generator) -> list[int]:
        return []

class Remembering:
    def initial_state(self, count: int) -> list[int]:
        return []

    def act(
        self, observation: Any, action_mask: Any, rng: np.random.Generator, state: list[int]
    ) -> tuple[list[int], list[int]]:
        return [], state

class Short:
    def act(self, observation: Any) -> list[int]:
        return []

policies: list[Policy] = [Plain(), Remembering()]
wrong: Policy = Short()
"""


def test_the_policy_type_accepts_policies_with_and_without_memory(tmp_path):
    api = pytest.importorskip("mypy.api")
    options = "--config-file=", "--follow-imports=silent", f"--cache-dir={tmp_path}"
    errors = [
        line for line in api.run([*options, "-c", PROGRAM])[0].splitlines() if "error:" in line
    ]
    assert len(errors) == 1
    assert '"Short"' in errors[0]
