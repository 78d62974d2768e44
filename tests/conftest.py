"""Makes every test repeatable, silent and screenless, and keeps it to one core."""

import os
import runpy
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"
os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"
os.environ["MPLBACKEND"] = "Agg"
os.environ["BROWSER"] = "true"  # a program that opens nothing, and succeeds
# Torch reads these when it is imported, so tests that do without it need not load it.
os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"

from repeatable import fix_randomness  # imports NumPy, which also reads the variables above

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef, request):
    """A shared fixture must not depend on which test happens to need it first."""
    if request.scope != "function":
        fix_randomness(fixturedef.argname)


@pytest.fixture(autouse=True)
def fixed_randomness(request):
    fix_randomness(request.node.nodeid)


@pytest.fixture(autouse=True)
def no_compile_notice(monkeypatch):
    """With an empty cache, the notice would be in the output of whichever test compiles first."""
    monkeypatch.setattr("kaos_env._jit.decorators._NOTICE._printed", True)


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    """An empty working folder. The rest of `tmp_path` is free for what must lie outside it."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def tiny_yaml(scratch_folder):
    """`tiny.yaml` in the working folder: the config of a run that takes a moment."""
    from command_line import TINY_YAML  # not at the top, where the variables above are not yet set

    (scratch_folder / "tiny.yaml").write_text(TINY_YAML)


@pytest.fixture
def no_curves(monkeypatch):
    """Drawing its learning curve takes most of a tiny run's time."""
    monkeypatch.setattr("kaos_train._runs.folder.write_curve", lambda *_: None)


@pytest.fixture
def script_output(monkeypatch, capsys):
    """Runs a script in train/ as a user does, and gives what it prints."""
    scripts = Path(__file__).parents[1] / "train"

    def run(name, *words):
        monkeypatch.syspath_prepend(scripts)
        monkeypatch.setattr("sys.argv", [name, *map(str, words)])
        runpy.run_path(str(scripts / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def check_timing_lines(scratch_folder):
    """Checks that a script ended with the timing test's three lines, and wrote its picture."""

    def check(printed):
        verdict, _, wins, picture = printed.splitlines()[-4:]
        assert "when to dump" in verdict
        assert "when shown a wrong time" in wins
        assert (scratch_folder / picture.removeprefix("The plot is in ")).stat().st_size > 0

    return check


@pytest.fixture
def words(monkeypatch):
    """All that has been written on any canvas."""
    from kaos_env._visual import Canvas

    written, text = [], Canvas.text
    monkeypatch.setattr(
        Canvas, "text", lambda c, w, *a, **k: written.append(w) or text(c, w, *a, **k)
    )
    return written


@pytest.fixture
def small_suite(monkeypatch):
    """The quick suite with a few games a scenario."""
    from kaos_train._suite.scenarios import SUITES

    for game, plan in SUITES.items():
        monkeypatch.setitem(SUITES, game, plan._replace(quick_games=6))
