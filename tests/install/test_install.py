"""The project as a user gets it: installed in a new environment, far from the checkout."""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = "kaos_env", "agents/kaos_agents", "train/kaos_train", "configs/kaos_configs"
GAMES = "kaos", "super_kaos", "spin_race"
USERS_FILES = {
    "train.py": "raise SystemExit('the train.py of the user was imported')",
    "configs/__init__.py": "raise SystemExit('the configs of the user were imported')",
    "agents/__init__.py": "",
    "agents/mine.py": (
        "import kaos_agents\n"
        "policy = kaos_agents.from_function(lambda view, mask, rng: mask.argmax())\n"
    ),
}


def run(*command, cwd=ROOT, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def pip(environment, *arguments):
    options = "--no-compile", "--constraint", ROOT / "constraints.txt"
    run(environment / "bin/pip", "install", *options, *arguments, cwd=environment)


@pytest.fixture(scope="module")
def environment():
    """It gets no extras, so a dependency that pyproject.toml leaves out shows here."""
    with tempfile.TemporaryDirectory() as folder:  # pytest would keep a gigabyte from each run
        venv.create(folder, with_pip=True, symlinks=True)
        pip(Path(folder), "torch")
        yield Path(folder)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, environment, tmp_path_factory):
    """The wheel is built from the source archive. Git gives the last commit."""
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        dist = tmp_path_factory.mktemp("dist")
        run(sys.executable, "-m", "build", "--outdir", dist)
        [source] = dist.glob("*.whl")
    pip(environment, source)
    yield environment
    run(environment / "bin/pip", "uninstall", "--yes", "kaos-env")


@pytest.fixture(scope="module")
def user(installed, tmp_path_factory):
    """Runs an installed program in a user's own project, with an empty cache."""
    folder = tmp_path_factory.mktemp("project")
    for name, text in USERS_FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    cache = str(tmp_path_factory.mktemp("cache"))
    return lambda program, *arguments: run(
        installed / "bin" / program, *arguments, cwd=folder, KAOS_CACHE_DIR=cache
    )


def test_every_file_of_the_packages_ships_with_the_licence_and_nothing_else(installed):
    [record] = installed.glob("lib/*/site-packages/kaos_env-*.dist-info/RECORD")
    shipped = {line.split(",")[0] for line in record.read_text().splitlines()}
    for package in map(Path, PACKAGES):
        tracked = run("git", "ls-files", package.name, cwd=ROOT / package.parent).splitlines()
        assert f"{package.name}/py.typed" in tracked
        assert set(tracked) <= shipped
    top_level = {name.split("/")[0] for name in shipped} - {"..", record.parent.name}
    assert top_level == {Path(package).name for package in PACKAGES}
    assert (record.parent / "licenses/LICENSE").read_text().startswith("MIT License")


def test_the_packages_import_beside_the_users_own(installed, user):
    names = [Path(package).name for package in PACKAGES]
    code = f"for name in {names}: print(__import__(name).__file__)"
    files = user("python", "-c", code).splitlines()
    assert [Path(file).is_relative_to(installed) for file in files] == [True] * len(names)


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("champion", ["champion", "champion_v1"])
def test_the_champion_beats_random(user, champion, game):
    options = "--game", game, "--against", "random", "--games", "1000", "--json"
    [score] = json.loads(user("kaos", "evaluate", champion, *options))
    assert score["ci_low"] > score["fair_share"]


@pytest.mark.parametrize("preset", ["super_kaos", "spin_race"])
def test_a_preset_trains_and_its_run_meets_the_users_own_policy(user, preset):
    user("kaos", "train", preset, "--steps", "2000", "--out", f"runs/{preset}")
    options = "--against", "agents.mine:policy", "--games", "4", "--set", "game.max_cycles=30"
    [score] = json.loads(user("kaos", "evaluate", f"runs/{preset}", *options, "--json"))
    assert (score["game"], score["games"]) == (f"{preset}_v0", 4)
