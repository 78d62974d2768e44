"""The documentation site builds, works offline, and has every name that the manual teaches."""

import ast
import html
import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kaos_train._commands import COMMANDS

pytest.importorskip("sphinx", reason="Sphinx is in the docs extra")
pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PACKAGES = "kaos_env", "kaos_agents", "kaos_train"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The classes and modules of other libraries whose attributes the manual's examples use.
OTHER_LIBRARIES = """
    builtins:dict numpy numpy:ndarray numpy.random numpy.random:Generator PIL.Image PIL.Image:Image
    gymnasium gymnasium:Env gymnasium:Space pettingzoo:AECEnv torch.nn sb3_contrib:MaskablePPO
    pyspiel pyspiel:State pyspiel:Game minari minari:MinariDataset minari:EpisodeData
    open_spiel.python.algorithms.mcts open_spiel.python.algorithms.ismcts
    builtins:slice pathlib:Path torch torch:Tensor torch.nn.functional torch.optim torch.optim:Adam
""".split()  # noqa: SIM905


def build(source, site):
    """Run Sphinx with the options of `make docs`."""
    command = re.search(r"bin/python (-m sphinx .*) docs site", (ROOT / "Makefile").read_text())[1]
    return subprocess.run(
        [sys.executable, *command.split(), source, site], capture_output=True, text=True
    )


def text_of(*files):
    return html.unescape(re.sub("<[^>]*>", "", "".join(f.read_text("utf-8") for f in files)))


def attributes_in_examples(page):
    """The attributes that a page's examples read, except those that the examples define."""
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
    nodes = list(ast.walk(ast.parse(code)))
    attributes = [  # JAX is not installed here, so its names cannot be looked up
        node
        for node in nodes
        if isinstance(node, ast.Attribute) and not ast.unparse(node).startswith(("jax.", "jnp."))
    ]
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    defined |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    return {node.attr for node in attributes} - defined


def test_the_site_is_complete_and_needs_no_network(tmp_path):
    """These checks share one test, so that parallel workers do not each build the site."""
    done = build(ROOT / "docs", tmp_path)
    assert done.returncode == 0, done.stderr

    loads = r"""(?:\bsrc=|<link [^>]*\bhref=|\burl\(|@import )["']?((?:https?:)?//[^"')]+)"""
    assert re.findall(loads, '<script src="https://example.org/a.js">')
    files = [*tmp_path.rglob("*.html"), *tmp_path.rglob("*.css")]
    assert [url for file in files for url in re.findall(loads, file.read_text("utf-8"))] == []
    assert "penalti" in (tmp_path / "searchindex.js").read_text("utf-8")  # the stem of "penalty"

    commands = text_of(tmp_path / "reference/commands.html")
    assert all(f"kaos {name} [OPTIONS]" in commands for name in COMMANDS)
    assert "--clock-games" in commands

    api_pages = list(tmp_path.glob("reference/api_*.html"))
    anchors = re.findall(r'id="(kaos_[\w.]+)"', "".join(f.read_text("utf-8") for f in api_pages))
    documented = {".".join(anchor.split(".")[:2]) for anchor in anchors}
    exported = {f"{p}.{name}" for p in PACKAGES for name in importlib.import_module(p).__all__}
    manual = "\n".join(page.read_text("utf-8") for page in PAGES)
    taught = set(re.findall(rf"(?<![\w/])(?:{'|'.join(PACKAGES)})\.[A-Za-z]\w*", manual))
    assert "kaos_train.evaluate" in exported & taught
    assert (exported | taught) - documented == set()

    environments = tmp_path / "reference/kaos.html", tmp_path / "reference/spin_race.html"
    known = set(re.findall(r"\w+", text_of(*api_pages, *environments)))
    for name in OTHER_LIBRARIES:
        module, _, attribute = name.partition(":")
        library = importlib.import_module(module)
        known |= set(dir(getattr(library, attribute) if attribute else library))
    used = set().union(*map(attributes_in_examples, PAGES))
    assert {"win_gain", "copy_from"} <= used
    assert (
        used - known - {"agents", "possible_agents", "n"} == set()
    )  # set by PettingZoo, Gymnasium


def test_a_broken_link_fails_the_build(tmp_path):
    for name in "conf.py", "site_extension.py":
        shutil.copy(ROOT / "docs" / name, tmp_path)
    links = "[fine](#title) [a](missing.md) [b](index.md#no-heading) [c](no_script.py)"
    (tmp_path / "index.md").write_text(f"# Title\n\n{links}\n")
    done = build(tmp_path, tmp_path / "site")
    assert done.returncode != 0
    assert all(name in done.stderr for name in ("missing", "no-heading", "no_script.py"))
    assert "'title'" not in done.stderr
