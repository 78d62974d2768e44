"""The project as a user gets it: installed in a new environment, far from the checkout.

The one environment is first light, then whole, so the order of the tests matters.
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import pytest

from browsers import PHONE, button, chromium, needs_chromium, open_tab, play_to_the_end
from live_table import kaos_play, saved_replays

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
GET_THEM = "pip install torch stable-baselines3 sb3-contrib tensorboard"
FEW_DUMPS = "--games 12 --positions 4 --rollouts 1 --clock-games 2"
DRAWING = """
import kaos_env, kaos_env._viewer, pygame
print(hasattr(pygame, "IS_CE"))
for game in kaos_env.super_kaos_v0, kaos_env.spin_race_v0:
    for mode in "human", "rgb_array":
        env = game.parallel_env(render_mode=mode)
        seen, _ = env.reset(seed=0)
        env.step({agent: seen[agent]["action_mask"].argmax() for agent in env.agents})
        picture = env.render()
    assert pygame.surfarray.array3d(pygame.display.get_surface()).std() > 0 < picture.std()
    print(picture.ndim)
"""


def run(*command, cwd=ROOT, status=0, **variables):
    """What the command prints: on standard error, if it must fail."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done.stderr if status else done.stdout


def pip(environment, *arguments):
    options = "--no-compile", "--constraint", ROOT / "constraints.txt"
    run(environment / "bin/pip", "install", *options, *arguments, cwd=environment)


@pytest.fixture(scope="module")
def environment():
    """It gets no extras, so a dependency that pyproject.toml leaves out shows here."""
    with tempfile.TemporaryDirectory() as folder:  # pytest would keep a gigabyte from each run
        venv.create(folder, with_pip=True, symlinks=True)
        yield Path(folder)


def as_a_user(environment, folder):
    """Runs an installed program in a user's own project. The cache starts empty."""

    def run_program(program, *arguments, status=0):
        command = environment / "bin" / program, *arguments
        return run(*command, cwd=folder, status=status, KAOS_CACHE_DIR=str(environment / "cache"))

    return run_program


@pytest.fixture(scope="class")
def light_environment(environment):
    """By the two commands of docs/start/install.md."""
    pip(environment, "--requirement", ROOT / "requirements-light.txt")
    pip(environment, "--no-deps", ROOT)
    yield environment
    run(environment / "bin/pip", "uninstall", "--yes", "kaos-env")


@pytest.fixture
def light(light_environment, tmp_path):
    return as_a_user(light_environment, tmp_path)


class TestLight:
    @pytest.mark.parametrize(
        ("command", "words"),
        [
            ("evaluate champion_v2 --game super_kaos --against timed --games 6", "win rate"),
            ("tournament champion_v1 random --game spin_race --games 6 --workers 2", "random"),
            ("suite champion_v1 --game spin_race --quick --workers 1", "score"),
            (f"dump-report timed {FEW_DUMPS} --picture dump.png", "dump"),
            ("advise --game spin_race --squares 14 20 9 --rollouts 4", "probability"),
            ("bench --quick --only learner bots", f"run: {GET_THEM}"),
        ],
    )
    def test_a_command_works(self, light, command, words):
        assert words in light("kaos", *command.split())

    @pytest.mark.parametrize(
        ("command", "advice"),
        [
            ("train super_kaos", GET_THEM),
            ("sweep super_kaos --picture out/sweep.png", GET_THEM),
            ("exploit timed --game kaos --picture out/response.png", GET_THEM),
            ("evaluate runs/mine,network=my_nets:Net --game kaos", "pip install torch"),
        ],
    )
    def test_a_command_says_how_to_get_what_it_lacks(self, light, tmp_path, command, advice):
        [line] = light("kaos", *command.split(), status=2).splitlines()
        assert line.endswith(f"run: {advice}")
        assert list(tmp_path.iterdir()) == []

    @pytest.mark.parametrize(
        "use", ["train", "OfferHead", "make_vec_env", "sweep('kaos')", "exploit('timed', 'kaos')"]
    )
    def test_a_name_says_how_to_get_what_it_lacks(self, light, tmp_path, use):
        said = light("python", "-c", f"import kaos_train; kaos_train.{use}", status=1)
        assert "run: pip install torch stable-baselines3" in said.splitlines()[-1]
        assert list(tmp_path.iterdir()) == []

    def test_help_tells_what_there_is(self, light):
        assert "tournament(" in light("python", "-c", "import kaos_train; help(kaos_train)")

    @pytest.mark.parametrize("package", ["pygame-ce", "pygame"])
    def test_it_draws_with_either_pygame(self, light_environment, light, tmp_path, package):
        pip(light_environment, package)
        assert light("python", "-c", DRAWING).split() == [str(package == "pygame-ce"), "3", "3"]
        files = "--gif", "a.gif", "--html", "a.html"
        light("kaos", "watch", "--game", "kaos", "--set", "game.max_cycles=2", *files)
        assert (tmp_path / "a.html").read_bytes().startswith(b"<!doctype html>")
        assert (tmp_path / "a.gif").read_bytes().startswith(b"GIF89a")


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, environment, tmp_path_factory):
    """The wheel is built from the source archive. Git gives the last commit."""
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        dist = tmp_path_factory.mktemp("dist")
        run(sys.executable, "-m", "build", "--outdir", dist)
        [source] = dist.glob("*.whl")
    pip(environment, source)  # by the constraint, with the torch that `make` installs
    yield environment
    run(environment / "bin/pip", "uninstall", "--yes", "kaos-env")


@pytest.fixture(scope="module")
def user(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name, text in USERS_FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return as_a_user(installed, folder)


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


@needs_chromium
@pytest.mark.parametrize("game", GAMES)
def test_two_people_play_a_game_to_its_end_in_a_browser(installed, tmp_path, game):
    position = {"squares": [54, 59, 57, 56]} if game == "spin_race" else {"progress": [28] * 4}
    (tmp_path / "start.json").write_text(json.dumps(position))
    words = f"--game {game} --humans 2 --position start.json --untimed --no-hints --seed 1".split()
    variables = os.environ | {"KAOS_CACHE_DIR": str(installed / "cache"), "PYTHONPATH": ""}
    with (
        kaos_play(*words, command=[installed / "bin/kaos"], cwd=tmp_path, env=variables) as command,
        chromium() as browser,
        open_tab(browser) as desktop,
        open_tab(browser, **PHONE) as phone,
    ):
        for tab, link in zip((desktop, phone), command.links, strict=True):
            tab.goto(link)
            button(tab, "I am ready").click()
        phone.reload()
        play_to_the_end(desktop, phone)
    [replay] = saved_replays(tmp_path / "replays")
    assert (replay.people, replay.end["winner"] is None) == ([0, 1], False)
