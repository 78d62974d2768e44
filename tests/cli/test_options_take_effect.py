"""What was asked is what runs: no option is overruled in silence, and a cap stays in training."""

import json
import shlex
from pathlib import Path

import pytest

import kaos_agents
from command_line import TINY_RULES, TINY_RUN, as_json, kaos, printed, refusal
from every_game import FIXTURES
from kaos_train import dump_report, evaluate, exploit, sweep, tournament, train
from kaos_train._config import dump_yaml, load_config, read_assignment
from kaos_train._learn.trainer import Trainer
from kaos_train._runs import read_checkpoint
from kaos_train._sweep.planning import plan

LONG_BOARD = json.dumps([["glass", "teddy"] * 23] * 8)  # 45 squares to the ring, not 15

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("tiny_yaml")]


def tables_in_training(config):
    tables = Trainer(load_config(config, ["ppo.games=16"])).tables
    return {batch.num_players: batch.max_cycles for table in tables for batch in table.batches}


@pytest.mark.parametrize(
    "options",
    ["--players 4", "--set game.num_players=4", "--settings four.yaml"],
)
def test_the_player_count_takes_the_place_of_the_leagues(options):
    Path("four.yaml").write_text("num_players: 4")
    words = f"train super_kaos_champion --steps 1 --set ppo.games=8 --games 0 --out run {options}"
    printed(*words.split())
    arrays, _ = read_checkpoint(Path("run"))
    assert arrays["table/seated"].size == 8 * 4
    assert load_config("run/config.yaml").player_counts == (4,)


def test_a_sweep_trains_at_the_counts_that_it_names():
    config = TINY_RUN | {"league": {"players": [2, 3]}}
    result = sweep(config, seeds=[0], vary={"game.num_players": [2, 4]}, games=2, workers=1)
    trained = [read_checkpoint(result.folder / run.folder)[0] for run in result.runs]
    assert [arrays["table/seated"].size for arrays in trained] == [8 * 2, 8 * 4]
    assert result.warnings == []


def test_a_sweep_tells_of_a_varied_key_that_had_no_effect():
    with pytest.warns(UserWarning, match="trained identical weights"):
        result = sweep(TINY_RUN, seeds=[0], vary={"league.every": [999, 9999]}, games=2, workers=1)
    assert "identical weights: league.every=999; league.every=9999" in str(result)


SWEEP = "sweep tiny.yaml --seeds 0 --games 2 --workers 1"
EXPLOIT = "exploit collector --game kaos --games 2 --settings tiny.yaml --config tiny.yaml"
EVALUATE = "evaluate random --against random --games 2 --set game.max_cycles=2"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train tiny.yaml --steps 64 --set steps=128", "steps=128 contradicts --steps 64"),
        ("train tiny.yaml --seed 1 --set seed=2", "--set seed=2 contradicts --seed 1"),
        ("train tiny.yaml --players 2 --set game.num_players=4", "contradicts --players"),
        ("train tiny.yaml --set ppo.games=1 league.players=[3,4]", "give at least 2"),
        ("train tiny.yaml --set league.learner_seats=3 --opponents random", "takes every seat"),
        (
            "train tiny.yaml --set game.max_cycles=9 league.max_cycles=5",
            "game.max_cycles takes precedence",
        ),
        ("train tiny.yaml --settings other.yaml", "'super_kaos' contradicts the game"),
        ("train kaos --set league.keep=1", "gives 'earlier' no share"),
        ("train kaos --set fine_tune.ppo.focus=1", "the config has no start_from"),
        (f"{SWEEP} --set seed=5", "--set seed=5 contradicts seeds"),
        (f"{SWEEP} --set ppo.epochs=3 --vary ppo.epochs=1", "contradicts varied ppo.epochs"),
        (f"{SWEEP} --players 2 --vary game.num_players=3", "--players contradicts varied"),
        (f"{SWEEP} --set league.opponents={{bots:\\ 1}} --vary league.keep=1,2", "does nothing"),
        (f"{EXPLOIT} --set league.keep=1", "--set league.keep=1 contradicts exploit"),
        (f"{EXPLOIT} --set seed=4", "--set seed=4 contradicts --seed 0"),
        ("exploit collector --game kaos --config tiny.yaml", "config has num_players=3, but"),
        (f"{EVALUATE} game.name=spin_race --game kaos", "'spin_race' contradicts the game"),
        (f"{EVALUATE} game=kaos --players 2", "--set game.max_cycles=2 contradicts --set game"),
    ],
)
def test_an_option_that_is_contradicted_or_would_do_nothing_is_refused(words, cause):
    Path("other.yaml").write_text("game: {name: super_kaos}")
    assert cause in refusal(*shlex.split(words))
    assert not [*Path().rglob("*.safetensors")]


def test_a_sweep_takes_an_option_that_counts_in_some_of_its_runs():
    vary = {"league.opponents": [{"bots": 1}, {"earlier": 1}]}
    runs = plan(TINY_RUN, [0], vary, [read_assignment("league.keep=2")])
    assert [run.config.league.keep for run in runs] == [2, 2]


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        ("train tiny.yaml --set league.players=[2,4]", "no training game in its league"),
        ("train capped.yaml --set game.ticks_per_round=60", "400, which may truncate many"),
    ],
)
def test_a_likely_slip_gets_a_warning(words, warning):
    Path("capped.yaml").write_text(
        dump_yaml(TINY_RUN | {"game": {"name": "kaos", "max_cycles": 400}})
    )
    result = kaos(*words.split(), "--games", 0)
    assert result.exit_code == 0, result.stderr
    (line,) = [line for line in result.stderr.splitlines() if warning in line]
    assert line.startswith("kaos: warning: ")


def test_the_schedules_of_a_runs_config_follow_new_steps():
    first = train(TINY_RUN, steps=128, progress=False)
    assert load_config(first / "config.yaml", ["steps=512"]) == load_config(TINY_RUN, ["steps=512"])
    train(resume=first, steps=192, progress=False)
    assert load_config(first / "config.yaml").ppo.schedule_steps == 128


@pytest.mark.parametrize(
    "words",
    [
        "train super_kaos_champion --players 5 --steps 1 --games 0 --set ppo.games=8",
        "train kaos --steps 64 --games 0 --set steps=64 ppo.games=8 game.max_cycles=9",
        f"{SWEEP} --set threads=1 network.layers=[8,8] network.layers.1=4",
        EXPLOIT,
        f"{EXPLOIT} --players 2",
        f"{EVALUATE} --settings tiny.yaml --players 2",
    ],
)
def test_options_that_agree_get_none(words):
    result = kaos(*words.split())
    assert (result.exit_code, "warning" in result.stderr) == (0, False), result.stderr


def test_objects_contradict_an_override_of_the_leagues_opponents():
    with pytest.raises(ValueError, match="contradicts the given opponents"):
        train(
            TINY_RUN,
            overrides=["league.opponents={bots: 1}"],
            opponents=kaos_agents.load("random", "kaos"),
        )


def test_exploit_plays_the_game_of_its_overrides_and_resumes_in_no_other():
    overrides = ["game.ticks_per_round=2"]
    rules = {key: value for key, value in TINY_RULES.items() if key != "ticks_per_round"}
    config = TINY_RUN | {"game": "kaos"}
    result = exploit("collector", "kaos", config=config, overrides=overrides, games=2, **rules)
    assert result.facts.settings["ticks_per_round"] == 2
    assert result.facts.config["game"]["ticks_per_round"] == 2
    with pytest.raises(ValueError, match=r"a resumed run can change .* not game"):
        exploit("collector", resume=result.folder, games=2, num_players=2)


@pytest.mark.parametrize(
    ("overrides", "cap"),
    [
        ([], 400),
        (["game.ticks_per_round=5"], 400),
        (["game.ticks_per_round=60"], 1600),
        ([f"game.board={LONG_BOARD}"], 1200),
        (["game.ticks_per_round=30", f"game.board={LONG_BOARD}"], 2400),
        (["game.ticks_per_round=60", "game.max_cycles=1000"], 1000),
        (["league.max_cycles=null"], 3000),
    ],
)
@pytest.mark.parametrize("preset", ["kaos", "super_kaos_champion"])
def test_a_presets_cap_grows_with_the_hourglass_and_the_board(preset, overrides, cap):
    assert set(tables_in_training(load_config(preset, overrides)).values()) == {cap}


def test_the_leagues_cap_takes_the_place_of_a_configs_fixed_one():
    config = {"game": {"name": "spin_race", "max_cycles": 9, "track": "." * 120}}
    assert tables_in_training(load_config(config, ["league.max_cycles=50"])) == {4: 100}


def test_a_runs_cap_reaches_no_measurement():
    closing = as_json("train", "tiny.yaml", "--set", "game.max_cycles=2", "--out", "run")
    swept = sweep(TINY_RUN, seeds=[0], overrides=["game.max_cycles=2"], games=4, workers=1)
    results = [
        *closing,
        *evaluate("collector", against="./run", games=4),
        *swept.runs[0].scores,
        tournament(["./run", "collector"], games=4, workers=1).to_json(),
        exploit("./run", config=TINY_RUN, games=4).facts,
    ]
    assert {result["settings"]["max_cycles"] for result in results} == {200 * 4}
    assert "limited only the training games" in str(swept)
    printed("watch", "./run", "--record", "game.json")
    assert len(json.loads(Path("game.json").read_text())["actions"]) > 2


def test_the_cap_of_a_released_run_stays_behind_too():
    run = FIXTURES / "sweep_1" / "fad02177c7-seed-0"
    assert kaos_agents.load(run, "kaos").settings["max_cycles"] == 400
    score = evaluate("collector", against=run, games=2, ticks_per_round=60)[0]
    assert score.settings["max_cycles"] == 12_000


def test_a_measurements_cap_grows_with_the_board_unless_it_is_given():
    board = [["glass", "teddy", "bicycle", "computer"] * 250] * 6
    score = evaluate("collector", "kaos", against="collector", games=4, board=board)[0]
    assert score.settings["max_cycles"] == 3000 * 999 // 15
    assert score.settings_from["max_cycles"] == "the board's length"
    assert (score.truncated, score.mean_steps > 3000) == (0, True)
    assert evaluate("random", "kaos", games=1, board=board, max_cycles=7)[0].mean_steps == 7


def test_the_dump_reports_win_rates_keep_to_the_cap_and_count_what_it_cut():
    report = dump_report("timed", games=5, positions=2, rollouts=1, win_rates=True, max_cycles=40)
    assert (report.facts.truncated, report.facts.truncated_rollouts) == (5, 2 * 15 * 6)
    assert {cell.won.dump for cell in report.rollouts.values()} == {0}
    assert "5 of the 5 played games were truncated" in str(report)
    assert "180 rollouts were truncated" in str(report)
