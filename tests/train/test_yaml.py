"""Configs as people save and type them mean the same as clean ones, or are refused by line."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kaos_env.kaos import MAX_SQUARES
from kaos_env.kaos._cards import MAX_LANES
from kaos_train._config import Document, dump_yaml, load_config, read_assignment
from kaos_train._config.document import read_document
from kaos_train._config.yaml_text import MAX_BYTES

CLEAN = "# för en runda\ngame:\n  name: kaos\n  num_players: 4\nsteps: 1000000\n"
VALUES = {"game": {"name": "kaos", "num_players": 4}, "steps": 1_000_000}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("mina försök") / "réglage 1.yaml"


def read(file, content):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_document(file).values


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_any_editor_saves_the_same_config(file, encoding, line_end):
    assert read(file, CLEAN.replace("\n", line_end).encode(encoding)) == VALUES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("track", ["." * 199, "." * 200, "...G..B..R.." * 40])
def test_a_config_that_looks_like_no_prose_is_read(file, encoding, track):
    assert read(file, f"track: {track}".encode(encoding)) == {"track": track}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("  ", "\N{NO-BREAK SPACE}" * 2),
        CLEAN.replace(": ", ":\t").replace("\n", "\t\n") + "\t# done\n",
        f"---\n{CLEAN}---\n",
        f"```yaml\n{CLEAN}```\n",
        '{\n\t"game": {"name": "kaos","num_players": 4},\n\t"steps": 1000000\n}',
    ],
)
def test_layouts_that_leave_no_doubt(file, text):
    assert read(file, text) == VALUES


@pytest.mark.parametrize("steps", ["1e6", "1E+6", "1.0e6", "1_000_000", "1 000 000", "!!int 1e6"])
@pytest.mark.parametrize("game", ["Super Kaos", "super-kaos"])
def test_counts_and_games_as_people_type_them(file, steps, game):
    read(file, f"game: {game}\nsteps: {steps}\nppo: {{learning_rate: 3e-4}}")
    config = load_config(file)
    assert (config.game.name, config.steps) == ("super_kaos_v0", 1_000_000)
    assert config.ppo.learning_rate == (0.0003, 0.0003)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[64,64]", [64, 64]),
        ("[0,5,3]", [0, 5, 3]),
        ("[0.9,0.99]", [0.9, 0.99]),
        ("[0, 5]", [0, 5]),
        ("[1 000, 2 500 000]", [1000, 2_500_000]),
        ("1 500", 1500),
        ("'0,5'", "0,5"),
        ("\N{MINUS SIGN}.5", -0.5),
        ("010", 10),
        ("{}", {}),
        ("[]", []),
        ("''", ""),
        ("!!str 12", "12"),
        ("...", "..."),
        ("...G..B..R..", "...G..B..R.."),
        ("timed,dump_at=4", "timed,dump_at=4"),
        ("2026-01-02", "2026-01-02"),
        ("None", None),
        ("TRUE", True),
    ],
)
def test_a_value_means_the_same_in_a_file_and_on_the_command_line(file, text, value):
    in_file = read(file, f"{CLEAN}key: {text}")["key"]
    assert in_file == read_assignment(f"key={text}").value == value


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a: 1\nb: 2\na: 3", 3, "duplicate key 'a': it is also on line 1"),
        ("a:\n  b: 1\n  'b': 2", 3, "duplicate key 'b'"),
        ("a: 1\nb: 0,5", 2, "decimal comma"),
        ("a: 1,000", 1, "decimal comma"),
        ("a:\n  - 2,5e-4", 2, "decimal comma"),
        ("a: [0,5]", 1, "decimal comma"),
        ("a: [1,05]", 1, "decimal comma"),
        ("a: [\n  1,5, 2,5]", 2, "decimal comma"),
        ("a: {b: 1,5}", 1, "decimal comma"),
        ("a: [310 400 380]", 1, "one number or several"),
        ("a:\n  - [1, 2]\n  - 310 400", 3, "one number or several"),
        ("a: [31\N{NO-BREAK SPACE}400, 2]", 1, "one number or several"),
        ("a: 300.000", 1, "thousands"),
        ("a:\n\tb: 1", 2, "tab"),
        ("a:\n  b: 1\n\tc: 2", 3, "tab"),
        ("a: 1\n---\nb: 2", 3, "second document"),
        ("a: [1\nb: 2", 2, "from line 1"),
        ("a: 1\nb: \a", 2, "not allowed in YAML"),
        ("a: &a [1, *a]", 1, "alias"),
        ("a: 1\nb: {<<: 2}", 2, "takes a mapping"),
        ("a: &a {x: 1}\nb: {<<: *a, y: 1, y: 2}", 2, "duplicate key 'y'"),
        ("a: 1\n? [b]\n: 2", 2, "must be a name"),
        ("- 1", 1, "key: value"),
        ("a: " + "9" * 5000, 1, "too long"),
    ],
)
def test_doubt_gets_the_file_the_line_and_the_cause(file, text, line, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        read(file, text)
    assert str(caught.value).startswith(f"{file}, line {line}: ")


def test_a_tag_runs_no_code(file, tmp_path):
    with pytest.raises(ValueError, match=r"line 1: the tag .* is not allowed"):
        read(file, f"a: !!python/object/apply:os.mkdir ['{tmp_path}/made']")
    assert not (tmp_path / "made").exists()


def test_aliases_are_copies(file):
    values = read(file, "a: &a {x: [1], y: 2}\nb: *a\nc: {<<: *a, y: 3}")
    values["a"]["x"].append(2)
    assert (values["b"], values["c"]) == ({"x": [1], "y": 2}, {"x": [1], "y": 3})


def test_a_bad_value_is_blamed_on_where_it_was_given(file):
    read(file, "game: kaos\nppo:\n  gamma: 7\n  epoch: 3")
    with pytest.raises(ValueError, match=r"1\.yaml, line 4: .*did you mean 'epochs'"):
        load_config(file)
    read(file, "game: kaos\nppo:\n  gamma: 7")
    with pytest.raises(ValueError, match=r"^--set ppo\.gamma=8: "):
        load_config(file, ["ppo.gamma=8"])
    with pytest.raises(ValueError, match=r"1\.yaml, line 3: "):
        load_config(file, ["ppo.epochs=8"])


def test_overrides_reach_into_names_lists_and_new_sections():
    before = Document({"game": "kaos", "layers": [1, 2]})
    after = before.overridden(["game.num_players=4", "layers.1=3", "a.b = [x, 1e-3]"])
    game = {"name": "kaos", "num_players": 4}
    assert after.values == {"game": game, "layers": [1, 3], "a": {"b": ["x", 0.001]}}
    assert before.values == {"game": "kaos", "layers": [1, 2]}


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("a", "KEY=VALUE"),
        ("a..b=1", "KEY=VALUE"),
        ("a.2=1", "list of length 1"),
        ("a.0.b=1", "no keys"),
    ],
)
def test_bad_overrides(override, cause):
    with pytest.raises(ValueError, match=f"--set {override}: .*{cause}"):
        Document({"a": [1]}).overridden([override])


_TEXT = st.text(max_size=8) | st.sampled_from(["None", "1e6", "0,5", "a:\N{NO-BREAK SPACE}b", "<<"])
_PLAIN = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | _TEXT
_TREES = st.recursive(_PLAIN, lambda v: st.lists(v) | st.dictionaries(_TEXT, v), max_leaves=8)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.dictionaries(_TEXT, _TREES, max_size=3))
def test_what_is_written_reads_back(file, values):
    config = load_config("kaos").to_mapping() | values
    assert read(file, dump_yaml(config)) == config


@pytest.mark.slow
@settings(max_examples=300)
@given(st.text("ab01,.:-[]{}&*!?|>'\"#%<\\ \t\n", max_size=20) | st.binary(max_size=12))
def test_any_file_is_read_or_refused_by_name(file, content):
    try:
        outcome = read(file, content)
    except ValueError as error:
        outcome = str(error)
    assert isinstance(outcome, dict) or outcome.startswith(str(file))


@pytest.mark.slow
def test_the_largest_board_is_within_the_limits(file):
    lane = f"  - [{', '.join(['roller_skates'] * MAX_SQUARES)}]\n"
    assert len(read(file, "board:\n" + lane * MAX_LANES)["board"]) == MAX_LANES


_UNDER_A_CAP = """
import resource, sys
from kaos_train._config.document import read_document
with open("/proc/self/statm") as memory:
    cap = int(memory.read().split()[0]) * resource.getpagesize() + 200 * 2**20
seconds = int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2])) + 20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
for path in sys.argv[1:]:
    try:
        read_document(path)
    except ValueError as error:
        print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads its own size from /proc")
def test_past_the_limits_comes_a_refusal_under_a_cap_on_memory_and_time(tmp_path):
    def chain(link, count):
        return "a0: &a0 {x: 1}\n" + "".join(
            f"a{n + 1}: &a{n + 1} {link.replace('@', f'*a{n}')}\n" for n in range(count)
        )

    files = [
        (chain(f"[{', '.join('@' * 10)}]", 15), "too many values"),
        (chain(f"{{<<: [{', '.join('@' * 10)}]}}", 9), "too many values"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 50_000}]", "too many values"),
        ("a: [" + "1, " * 500_000 + "]", "too many values"),
        (chain("[@]", 5000), "nested too deeply"),
        ("a: " + "[" * 1_000_000, "nested too deeply"),
        ("#" * (MAX_BYTES + 1), "too large"),
    ]
    paths = [tmp_path / f"{number}.yaml" for number in range(len(files))]
    for path, (text, _) in zip(paths, files, strict=True):
        path.write_text(text)
    with paths[-1].open("ab") as sparse:
        sparse.truncate(2**30)
    command = [sys.executable, "-c", _UNDER_A_CAP, *paths]
    messages = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for message, (_, cause) in zip(messages.splitlines(), files, strict=True):
        assert f"{cause}; the limit is" in message
