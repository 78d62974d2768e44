"""Folders are used through their `__init__.py`. `make lint` checks which may use which."""

import ast
import importlib.util
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULES = {
    ".".join(path.relative_to(package.parent).with_suffix("").parts): path
    for package in (ROOT / "kaos_env", ROOT / "agents/kaos_agents", ROOT / "train/kaos_train")
    for path in package.rglob("*.py")
}


def folder_of(module):
    return module.rpartition(".")[0]


def imported_by(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            name = "." * node.level + (node.module or "")
            yield importlib.util.resolve_name(name, folder_of(module))
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_folder_imports_a_file_of_another():
    of_files = [(m, used) for m in MODULES for used in imported_by(m) if used in MODULES]
    assert len(of_files) > 100
    foreign = {used for module, used in of_files if not module.startswith(f"{folder_of(used)}.")}
    assert foreign == {"kaos_env.stored"}  # which is public, and in no folder


@pytest.mark.parametrize("module", [name for name in MODULES if name.endswith("__init__")])
def test_a_folder_says_what_it_holds(module):
    assert ast.get_docstring(ast.parse(MODULES[module].read_text("utf-8")))
