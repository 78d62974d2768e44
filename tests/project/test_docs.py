"""The manual's code runs, and its tables and links agree with the product."""

import importlib
import inspect
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import kaos_env
from command_line import printed
from every_game import FIXTURES
from kaos_env._core import game_type
from kaos_train._commands import COMMANDS
from kaos_train._config import TrainConfig
from kaos_train._config.loading import presets
from manual import code_blocks

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
every_page = pytest.mark.parametrize(
    "page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix()
)

# What is added to a command to shorten it. A later option overrules an earlier one.
SHORTER = {
    "train": "--games 6",
    "evaluate": "--games 6",
    "tournament": "--games 6 --workers 1",
    "suite": "--quick --workers 1",
    "sweep": "--workers 1",
    "dump-report": "--games 12 --positions 4 --rollouts 1 --clock-games 2",
    "exploit": "--games 12 --steps 1 --set ppo.games=256",
    "watch": "--speed 16",
    "advise": "--rollouts 4",
    "bench": "--quick --only copy",
}
SHORTER_SCRIPTS = {"record": "--episodes 2", "clone": "--epochs 1 --games 2"}
SET_UP = ("make ", "pip install ")


def run_line(line):
    words = shlex.split(line, comments=True)
    if not words:
        return
    if line.startswith(SET_UP):  # what CI itself does, so only the targets' names are checked
        assert words[0] == "pip" or f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
    elif words[:2] == ["kaos", "play"]:  # nobody comes, so a prepared game stands in
        with mock.patch("kaos_train._live.Server.run"):
            printed(*words[1:])
        shutil.copy(FIXTURES / "replay_3_people.json", "replays")
    elif Path(words[0]).name == "kaos":
        shorter = SHORTER.get(words[1], "").split()
        if words[1] == "watch" and {"--board", "--record"} & set(words):  # they have no speed
            shorter = []
        if words[1] == "train":
            shorter += ["--steps", "4096"] if "--resume" in words else ["--steps", "1"]
            shorter += [] if "--resume" in words else ["--set", "ppo.games=256"]
        if "timing_study" in words:
            shorter += ["--seeds", "0", "--steps", "1", "--games", "2", "--set", "ppo.games=16"]
        printed(*words[1:], *shorter)
    elif words[0] == "python":
        shorter = SHORTER_SCRIPTS[words[2]].split()
        subprocess.run([sys.executable, ROOT / words[1], *words[2:], *shorter], check=True)
    else:
        subprocess.run(line, shell=True, check=True)


@pytest.mark.slow
@every_page
@pytest.mark.usefixtures("small_suite", "no_curves")
def test_the_code_blocks_run(page, tmp_path, monkeypatch):
    if page.name == "jax.md":
        pytest.skip("`make test-jax` runs this page")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    names = {}
    blocks = code_blocks(page.read_text("utf-8"))
    assert {language for language, _ in blocks} <= {"python", "sh", "text", "yaml"}
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            for line in re.findall(
                r"(?s:[^\n]*<<'END'\n.*?\nEND)|[^\n]+", code.replace("\\\n", "")
            ):
                subprocess.run(line, shell=True, check=True) if "<<" in line else run_line(line)


@every_page
def test_the_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)]+)\)", page.read_text("utf-8")):
        if not target.startswith("https://"):
            name, _, anchor = target.partition("#")
            file = page.parent / name if name else page
            assert file.exists(), target
            if anchor:
                titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
                ]


def test_the_contents_link_every_page():
    contents = (ROOT / "docs/index.md").read_text("utf-8")
    pages = [page.relative_to(ROOT / "docs").as_posix() for page in MANUAL]
    assert [page for page in pages if f"({page})" not in contents] == ["index.md"]


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda page: page.name)
def test_a_guide_opens_with_an_example_that_runs(page):
    opening = page.read_text("utf-8").split("\n## ")[0]
    assert code_blocks(opening)[0][0] in ("python", "sh")


def test_the_walks_through_the_source_name_functions_that_exist():
    text = (ROOT / "docs/contributing.md").read_text("utf-8")
    stages = re.findall(r"^\| \d+ \| `(?:\w+\.)?(\w+)` in `(\S+)`", text, re.M)
    assert len(stages) > 15
    for function, file in stages:
        [path] = (
            p for p in (ROOT / "kaos_env" / file, ROOT / "train/kaos_train" / file) if p.exists()
        )
        assert f"def {function}(" in path.read_text("utf-8")


def test_the_citation_is_for_this_version():
    assert f"\nversion: {kaos_env.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


@pytest.mark.parametrize(
    ("game", "page"), [("kaos_v1", "kaos"), ("super_kaos_v1", "kaos"), ("spin_race", "spin_race")]
)
def test_the_observation_table_is_the_layout(game, page):
    text = (ROOT / "docs/reference" / f"{page}.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)` \| (\d+):(\d+) \| (\d+) \| (.*) \|$", text, re.M)
    assert {name: slice(int(a), int(b)) for name, a, b, *_ in rows} == kaos_env.layout(game)
    fields = game_type(game).layout.fields.values()
    assert [(int(row[3]), row[4]) for row in rows] == [(f.scale, f.meaning) for f in fields]


def first_column(page, heading):
    """The names in code font in the first column of the tables under a heading."""
    section = (ROOT / "docs" / page).read_text("utf-8").split(f"# {heading}\n")[1]
    cells = re.findall(r"^\| (.*?) \|", section.split("\n## ")[0], re.M)
    return {name for cell in cells for name in re.findall(r"`([\w. -]+)[^`]*`", cell)}


def public_callables():
    for package in map(importlib.import_module, ["kaos_env", "kaos_agents", "kaos_train"]):
        for value in (getattr(package, name) for name in package.__all__):
            if inspect.ismodule(value):
                yield from (getattr(value, name) for name in value.__all__)
            elif inspect.isclass(value):
                methods = inspect.getmembers(value, inspect.isfunction)
                ours = (m for _, m in methods if m.__module__.startswith("kaos_"))
                yield from (method for method in ours if not method.__name__.startswith("_"))
            else:
                yield value
    yield importlib.import_module("kaos_agents").Pool


def test_every_public_parameter_is_documented():
    texts = {
        f"{function.__qualname__}: {name}": re.search(rf"^ +\**{name}: ", function.__doc__, re.M)
        for function in public_callables()
        for name in inspect.signature(function).parameters.keys() - {"self"}
    }
    assert {"evaluate: against", "Batch.step: active", "Pool: same_table"} <= texts.keys()
    assert [parameter for parameter, found in texts.items() if not found] == []


def test_the_manual_lists_every_command_preset_and_config_key():
    assert first_column("reference/commands.md", "Commands") == {
        f"kaos {name}" for name in COMMANDS
    }
    assert first_column("guides/training.md", "Choose a preset") >= set(presets())
    keys = set()
    for name, value in TrainConfig.checked({"game": "kaos"}).to_mapping().items():
        is_section = isinstance(value, dict) and name not in ("game", "fine_tune", "code")
        keys |= {f"{name}.{key}" for key in value} if is_section else {name}
    assert first_column("reference/configs.md", "Keys") == keys
