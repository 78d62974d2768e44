"""Every form of a win rate names its settings, their origin and the games cut short, readably."""

import builtins
import codecs
import csv
import html
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from command_line import KAOS, TINY_RUN, as_json, kaos
from every_game import Idle
from kaos_train import dump_report, evaluate, exploit, sweep, tournament, train
from kaos_train._config import load_config
from kaos_train._eval.ratings import fit_ratings
from kaos_train._reports import as_text, plain_table
from kaos_train._runs import read_checkpoint, read_history
from kaos_train._runs.curve import write_curve

CUT = {"ticks_per_round": 7, "max_cycles": 9}
FIGURE = re.compile(r"[-+]?\d[\d.,]*(?:-[\d.]+)?[%x*]?")

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("scratch_folder")]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("results"), ["random", "collector"]
    config = TINY_RUN | {"game": "kaos"}
    endless = ["game.num_players=2", "game.ticks_per_round=7"]

    class Blocker(Idle):
        name = "a policy with a name that is much too long for one line of a narrow terminal" * 2

    return {
        "evaluate": evaluate("random", "kaos", against=[*names, Blocker()], games=12, **CUT),
        "tournament": tournament(None, "super_kaos", games=12, workers=1, **CUT),
        "exploit": exploit("random", "kaos", config=config, games=12, out=folder / "a", **CUT),
        "dump": dump_report("timed", games=12, positions=2, rollouts=1, **CUT),
        "sweep": sweep(
            config,
            seeds=[0, 1],
            vary={"ppo.learning_rate": [0.001, 0.0003], "network.layers": [[4, 4, 4]]},
            overrides=[*endless, "steps=64"],
            against=Blocker(),
            games=6,
            workers=1,
            out=folder / "b",
        ),
    }


every_result = pytest.mark.parametrize(
    "kind", ["evaluate", "tournament", "exploit", "dump", "sweep"]
)


def words_in(svg):
    return html.unescape(" ".join(re.findall(r">([^<]+)</text>", Path(svg).read_text("utf-8"))))


@every_result
def test_table_picture_and_files_name_the_settings_and_the_truncated_games(results, kind):
    result, origin = results[kind], "--set" if kind == "sweep" else "an argument"
    result.save_picture("a.svg")
    result.save_records("a.csv")
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    for text in str(result), words_in("a.svg"), rows[0]["settings"], rows[-1]["settings"]:
        assert f"ticks_per_round=7 (from {origin})" in text
        assert "shaping_gamma" not in text
    assert re.search(r"Truncated games, which nobody won: \d|12 of the 12", words_in("a.svg"))
    assert re.search("truncated games .*lower the fair|games were truncated", str(result), re.I)
    assert f'"ticks_per_round": "{origin}"' in result.json_text()
    assert re.search(r'"truncated": [1-9]', result.json_text())


def test_a_sweeps_rows_sum_up_the_truncated_games(results):
    result = results["sweep"]
    counts = [run.scores[0].truncated for run in result.runs]
    assert [row.truncated for row in result.rows] == [sum(counts[:2]), sum(counts[2:])]
    assert [line.split()[-1] for line in str(result).splitlines()[3:5]] == [
        str(row.truncated) for row in result.rows
    ]


def test_the_learning_curve_names_them_too():
    config = load_config(TINY_RUN, ["game.max_cycles=2"])
    history = read_history(*read_checkpoint(train(config, progress=False)))
    write_curve(Path("curve.svg"), history, config)
    assert "max_cycles=2, ticks_per_round=4" in words_in("curve.svg")
    assert "120 of 120 games were truncated" in words_in("curve.svg")


def test_each_setting_is_put_down_to_what_gave_it():
    train(TINY_RUN, out="run", overrides=["game.card_reward=0.5"], progress=False)
    Path("mine.yaml").write_text("ticks_per_round: 3\nprogress_reward: 0")
    words = "evaluate random --against ./run --settings mine.yaml --games 2 --players 2"
    words = [*words.split(), "--set", "game.max_cycles=5"]
    assert as_json(*words)[0]["settings_from"] == {
        "num_players": "--players",
        "max_cycles": "--set",
        "card_reward": "./run",
        "ticks_per_round": "mine.yaml",
        "board": "./run",
    }
    assert "num_players=2 (from --players); max_cycles=5 (from --set);" in kaos(*words).stdout


@pytest.mark.parametrize(
    "words",
    [
        "evaluate ./a --against ./b --games 2",
        "tournament ./a ./b --games 2 --workers 1",
        "watch ./a ./b --record game.json",
        "train ./a/config.yaml --games 0 --set league.opponents={./b:\t1}",
        "sweep ./a/config.yaml --seeds 0 --games 2 --against ./b",
    ],
)
def test_runs_of_other_rules_at_one_table_get_a_warning(words):
    train(TINY_RUN, out="a", progress=False)
    train(TINY_RUN, out="b", overrides=["game.ticks_per_round=5"], progress=False)
    result = kaos(*words.split(" "))
    assert result.exit_code == 0, result.stderr
    assert re.search(r"warning: .* ticks_per_round was 4 for .*, 5 for \./b\.", result.stderr)
    if not words.startswith(("watch", "train")):
        assert "trained with different settings" in result.stdout


@pytest.mark.filterwarnings("error")
def test_other_rewards_and_caps_are_no_other_rules_and_a_champion_plays_any_count():
    config = TINY_RUN | {"game": {"name": "kaos", "num_players": 4}}
    train(config, out="a", progress=False)
    train(config, out="b", overrides=["game.card_reward=1", "game.max_cycles=9"], progress=False)
    assert evaluate("./a", against=["./b", "champion"], games=2)[0].warnings == []


def test_no_decided_game_gives_no_rating(results):
    result = results["tournament"]
    assert {(r.rating, r.ci_low, r.ci_high) for r in result.ratings} == {(None, None, None)}
    assert json.loads(result.json_text())["largest_misfit"] is None
    assert "there are no ratings" in str(result)
    assert "Elo" not in str(result)


def test_a_pairing_without_a_decided_game_is_no_tie():
    wins = np.array([[0, 9, 0, 0], [1, 0, 9, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    fit = fit_ratings(wins, wins + wins.T, 2)
    alone = fit_ratings(wins[:2, :2], np.full((2, 2), 10), 2)
    assert -np.diff(fit.points[:3]) == pytest.approx([-np.diff(alone.points)[0]] * 2, abs=0.1)
    assert np.isnan([fit.points[3], fit.half_width[3], fit.expected[0, 2]]).all()


@every_result
@pytest.mark.parametrize("width", [60, 80])
def test_a_narrow_terminal_breaks_no_figure(results, kind, width):
    wide, narrow = (as_text(results[kind].table(), columns) for columns in (1000, width))
    assert max(map(len, narrow.splitlines())) <= width
    figures = [{w for w in text.split() if FIGURE.fullmatch(w)} for text in (wide, narrow)]
    assert figures[0] <= figures[1]
    assert len(figures[0]) > 5


def test_figures_that_do_not_fit_go_on_under_the_same_names():
    table = plain_table("T", ["who", "a", "b", "c", "d"], [["me", *["1.0-2.0"] * 4]], group_size=2)
    lines = [line.split() for line in as_text(table, 35).splitlines() if line.strip("-")]
    row = ["me", "1.0-2.0", "1.0-2.0"]
    assert lines == [["T"], ["who", "a", "b"], row, ["who", "c", "d"], row]


def test_printing_fits_the_terminal(results, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    assert max(map(len, str(results["evaluate"]).splitlines())) > 80
    monkeypatch.setattr(sys, "stdout", Terminal())
    monkeypatch.setenv("COLUMNS", "80")
    assert max(map(len, str(results["evaluate"]).splitlines())) <= 80


@every_result
def test_a_notebook_and_any_encoding_show_the_table(results, kind, monkeypatch):
    result, plain = results[kind], str(results[kind])
    monkeypatch.setattr(builtins, "get_ipython", type("ZMQInteractiveShell", (), {}), raising=False)
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert repr(result) == str(result) == plain
    assert plain.isascii()
    assert "Settings: " in result._repr_html_()


def test_a_name_is_text_in_a_notebook_and_legible_in_a_spreadsheet():
    policy = Idle()
    policy.name = "<b>Åsa</b>"
    result = evaluate(policy, "kaos", against="random", games=2, max_cycles=2)
    assert "&lt;b&gt;Åsa" in result._repr_html_()
    result.save_records("a.csv")
    assert Path("a.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"policy,")
    evaluate("random", "kaos", games=2, max_cycles=2).save_records("a.csv")
    assert Path("a.csv").read_bytes().startswith(b"policy,")


@pytest.mark.parametrize("encoding", ["ascii", "cp932", "utf-16"])
def test_a_redirected_stream_takes_the_table_in_any_encoding(encoding, monkeypatch):
    train(TINY_RUN, out="kört", progress=False)
    monkeypatch.setenv("PYTHONIOENCODING", encoding)
    done = subprocess.run([*KAOS, "evaluate", "kört", "--games", "2"], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert re.match(r"k(ö|\\xf6)rt in Kaos.*\n.*win rate.*\n---", done.stdout.decode(encoding))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_behind_the_output_is_one_line():
    command = [*KAOS, "evaluate", "random", "--game", "spin_race", "--games", "2"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.stderr.splitlines()[-1] == "kaos: standard output: No space left on device"
    assert done.returncode == 2


@pytest.mark.parametrize("kind", ["evaluate", "exploit"])
def test_a_pictures_legend_stays_above_its_caption(results, kind):
    results[kind].save_picture("a.svg")
    svg = Path("a.svg").read_text()
    legend = re.search(r'y="([\d.]+)"[^>]*>fair share', svg)[1]
    caption = re.search(r'translate\([\d.]+ ([\d.]+)\)">Settings', svg)[1]
    assert float(legend) + 8 < float(caption)
