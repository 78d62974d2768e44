"""Prints a pin for the lowest version of each requirement in pyproject.toml.

`make test-lowest` installs all but torch's, so the versions tested are always the ones promised.
"""

import re
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"
TOOL_EXTRAS = "test", "dev", "docs"  # for working on the project, and no promise to its users
# JAX needs a newer NumPy and SciPy than our lowest: see docs/start/install.md.
SEPARATE_EXTRAS = ("jax",)


def requirements(pyproject):
    extras = pyproject["project"]["optional-dependencies"]
    return [
        *pyproject["build-system"]["requires"],
        *pyproject["project"]["dependencies"],
        *(
            line
            for name in extras
            if name not in TOOL_EXTRAS + SEPARATE_EXTRAS
            for line in extras[name]
            if not line.startswith("kaos-env[")
        ),
    ]


def pin(requirement):
    found = re.fullmatch(r"([\w.-]+(?:\[[\w,-]+\])?)>=([\d.]+)(,<[\d.]+)?", requirement)
    if not found:
        raise ValueError(f"{requirement!r} has no floor to test; write it as name>=version")
    return f"{found[1]}=={found[2]}"


if __name__ == "__main__":
    print(*map(pin, requirements(tomllib.loads(PYPROJECT.read_text("utf-8")))), sep="\n")
