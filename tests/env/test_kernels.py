"""Importing, compiling and caching, each in a process of its own."""

import py_compile
import shutil
from pathlib import Path

import pytest

import kaos_env
from every_game import run_python

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[1]
NOTICE = "compiling kernels"


def test_playing_loads_neither_torch_nor_pygame_nor_our_other_packages():
    script = """
import sys
from every_game import GAMES, gym_env, parallel_env
for game in GAMES:
    for env in parallel_env(game, render_mode="ansi"), gym_env(game, render_mode="ansi"):
        env.reset(seed=0)
        env.render()
print(sorted({"jax", "torch", "pygame", "kaos_agents", "kaos_train"} & sys.modules.keys()))
"""
    assert run_python("-c", script, PYTHONPATH=TESTS).stdout == "[]\n"


def test_no_input_reaches_outside_an_array():
    tests = TESTS / "bounds_checked.py"
    run_python("-m", "pytest", "-qx", "-p", "no:cacheprovider", tests, NUMBA_BOUNDSCHECK=1)


def probe(folder, rule):
    """A package with a kernel that takes its answer from another file."""
    package = folder / "kaos_probe"
    package.mkdir(exist_ok=True)
    (package / "__init__.py").write_text(
        "from kaos_env._jit import kernel\nfrom .rule import rule\n"
        "@kernel\ndef entry(): return rule()"
    )
    (package / "rule.py").write_text(
        f"from kaos_env._jit import inline\n@inline\ndef rule(): return {rule}"
    )
    return package


def answer_and_compilations(folder, before="pass", **variables):
    script = f"import kaos_probe; {before}; print(kaos_probe.entry())"
    done = run_python("-Bc", script, cwd=folder, KAOS_CACHE_DIR=folder / "cache", **variables)
    return int(done.stdout), done.stderr.count(NOTICE)


def test_the_cache_is_used_until_the_source_or_the_bounds_check_changes(tmp_path):
    def run(rule, **variables):
        probe(tmp_path, rule)
        locator = {"NUMBA_CACHE_LOCATOR_CLASSES": "InTreeCacheLocator"}  # it must not matter
        return answer_and_compilations(tmp_path, **locator, **variables)

    assert run(1) == (1, 1)
    assert list((tmp_path / "cache").rglob("*.nbc"))
    assert run(1) == (1, 0)
    assert run(2) == (2, 1)
    assert run(2, NUMBA_BOUNDSCHECK=1) == (2, 1)


def test_a_package_without_source_files_is_never_cached(tmp_path):
    package = probe(tmp_path, 1)
    for source in list(package.glob("*.py")):
        py_compile.compile(source, source.with_suffix(".pyc"))
        source.unlink()
    assert answer_and_compilations(tmp_path) == (1, 1)
    assert not list(tmp_path.rglob("*.nbc"))


def test_code_is_not_kept_if_its_source_changed_while_the_process_ran(tmp_path):
    probe(tmp_path, 1)
    assert answer_and_compilations(tmp_path, "open('kaos_probe/new.py', 'w')") == (1, 1)
    assert not list(tmp_path.rglob("*.nbc"))


def _cut_short(file):
    file.write_bytes(file.read_bytes()[:100])


def _change_the_code(file):
    """It would still unpickle, and then return another number."""
    data, number = file.read_bytes(), (123456789).to_bytes(4, "little")
    assert number in data
    file.write_bytes(data.replace(number, (5).to_bytes(4, "little")))


def _put_a_folder_there(file):
    file.unlink()
    file.mkdir()


@pytest.mark.parametrize(
    ("damage", "heals"),
    [(_cut_short, True), (_change_the_code, True), (_put_a_folder_there, False)],
)
def test_a_cache_that_fails_costs_a_compilation(tmp_path, damage, heals):
    probe(tmp_path, 123456789)

    def compilations():
        answer, count = answer_and_compilations(tmp_path)
        assert answer == 123456789
        return count

    assert compilations() == 1
    (file,) = (tmp_path / "cache").rglob("*.nbc")
    damage(file)
    assert (compilations(), compilations()) == (1, 0 if heals else 1)


def test_without_the_jit_the_variable_is_named():
    script = """
import kaos_env
try:
    kaos_env.make_batch("kaos").reset()
except ValueError as error:
    print(error)
"""
    assert "NUMBA_DISABLE_JIT is set" in run_python("-c", script, NUMBA_DISABLE_JIT=1).stdout


def test_a_read_only_installation_with_no_cache_on_a_plain_cpu_plays_the_same_game(tmp_path):
    """The three share one compilation. A file in a folder's place stops even root from writing."""
    site, blocked = tmp_path / "site", tmp_path / "file"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(kaos_env.__file__).parent, site / "kaos_env", ignore=ignored)
    for marker in list(site.rglob("__init__.py")):
        marker.with_name("__pycache__").touch()
    blocked.touch()
    before = sorted(tmp_path.rglob("*"))
    script = """
import sys, kaos_env, playthrough
from kaos_env.kaos import Kaos
assert kaos_env.__file__.startswith(sys.argv[1])
assert "+ssse3" not in Kaos.kernels.step.targetctx.codegen().magic_tuple()[2]
print(playthrough.transcript("super_kaos_v0", *playthrough.read("super_kaos_v0")), end="")
"""
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "KAOS_CACHE_DIR"], blocked / "folder")
    done = run_python(
        "-c", script, site, cwd=site, PYTHONPATH=TESTS, NUMBA_CPU_NAME="generic", **nowhere
    )
    assert done.stdout == (TESTS / "playthroughs" / "super_kaos_v0.txt").read_text()
    assert done.stderr.count(NOTICE) == 1
    assert "until KAOS_CACHE_DIR is writable" in done.stderr
    assert sorted(tmp_path.rglob("*")) == before


BEYOND_THE_LIMITS = [
    ("make_batch('kaos', board=[['teddy'] * 10**6] * 10**6)", "at most 64 lanes; got 1000000"),
    ("make_batch('kaos', board=[['teddy'] * 10**7] * 8)", "must have 2 to 1024"),
    ("make_batch('kaos', board=bomb)", "lane 0, square 0: unknown motif"),
    ("make_batch('kaos', ticks_per_round=10**9)", "less than or equal to 4096"),
    ("make_batch('kaos', max_cycles=10**5000)", "max_cycles is"),
    ("make_batch('kaos', num_players=bomb)", "give a number"),
    ("make_batch('kaos', threads=10**6)", "from 1 to 256"),
    ("make_batch('spin_race', track='.' * 10**7)", "10,000,000 squares"),
    ("make_batch('kaos', 10**12)", "a batch takes at most 16 GiB"),
    ("make_batch('spin_race', 10**12)", "a batch takes at most 16 GiB"),
    ("make_batch('kaos', 10**6)", "not enough free memory"),
    ("make_batch('kaos').reset(positions=[{'hands': bomb}])", "hands is"),
    ("make_batch('kaos').reset(positions=[{'hands': broadcast_to(0, 10**11)}])", "hands is"),
]


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="the caps are set as on Linux")
def test_input_beyond_the_limits_is_refused_under_a_cap_on_memory_and_time():
    script = """
import resource, sys, time
from numpy import broadcast_to
from kaos_env import make_batch

make_batch("kaos").reset(positions=[{}])
make_batch("spin_race")
bomb = [0]
for _ in range(12):
    bomb = [bomb] * 8
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10,) * 2)
for attempt in sys.argv[1:]:
    try:
        print(eval(attempt), flush=True)
    except ValueError as error:
        print(error, flush=True)
"""
    attempts, causes = zip(*BEYOND_THE_LIMITS, strict=True)
    messages = run_python("-c", script, *attempts).stdout.splitlines()
    for message, cause in zip(messages, causes, strict=True):
        assert cause in message
        assert len(message) < 1000
