"""Changed rules reach a run's folder, and from there every measurement of the run."""

from pathlib import Path

import pytest

from command_line import TINY_RUN, as_json, refusal
from kaos_train import evaluate, make_vec_env, train
from kaos_train._config import load_config

RULES = {"sand_spread": 2, "redeal": "when_stuck", "penalty_steps": 0, "bonus_from": 3}

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("tiny_yaml")]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    game = TINY_RUN["game"] | RULES | {"name": "super_kaos"}
    config = TINY_RUN | {"game": game, "league": {"players": [3, 4]}}
    folder = train(config, steps=64, out=tmp_path_factory.mktemp("rules") / "run", progress=False)
    return train(resume=folder, steps=128, progress=False)


@pytest.mark.parametrize(
    "words",
    [
        "evaluate RUN --against random",
        "tournament RUN random --workers 1",
        "dump-report RUN --positions 1",
        "exploit RUN --steps 64 --set ppo.games=8 network.layers=[4] network.value_layers=[4]",
    ],
)
def test_a_measurement_inherits_the_rules_and_names_the_run(run, words):
    result = as_json(*(run if word == "RUN" else word for word in words.split()), "--games", 2)
    facts = result[0] if isinstance(result, list) else result
    assert RULES.items() <= facts["settings"].items()
    assert {facts["settings_from"][key] for key in RULES} == {str(run)}


def test_a_run_in_a_list_of_seated_opponents_supplies_its_rules_too(run):
    seated = ["timed", run]
    (row,) = evaluate("timed", against=[seated], games=2, num_players=3, progress=False)
    assert RULES.items() <= row["settings"].items()


def test_a_run_keeps_its_rules(run):
    assert RULES.items() <= load_config(run / "config.yaml").game.dump_settings().items()
    assert "not game" in refusal("train", "--resume", run, "--set", "game.penalty_steps=2")


def test_rules_that_differ_from_a_champions_get_a_warning(run):
    (warning,) = as_json("evaluate", run, "--against", "champion", "--games", 2)[0]["warnings"]
    assert f"penalty_steps was 0 for {run}, 2 for champion" in warning


def test_in_a_league_a_users_run_of_other_rules_gets_a_warning_and_the_champion_none(run):
    game = TINY_RUN["game"] | {"name": "super_kaos", "num_players": 4, "penalty_steps": 4}
    config = TINY_RUN | {"game": game, "league": {"opponents": {"champion": 1, str(run): 1}}}
    with pytest.warns(UserWarning, match="penalty_steps was 4 for this run, 0 for") as caught:
        train(config, steps=64, progress=False)
    assert not any("for champion" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("change", "inherited"), [("ticks_per_round=2", "sand_spread"), ("bonus_from=4", "num_players")]
)
def test_an_inherited_setting_that_no_longer_fits_is_put_down_to_its_run(run, change, inherited):
    assert f"({inherited} comes from {run})" in refusal("evaluate", run, "--set", f"game.{change}")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("  ticks_per_round: 4\n  sand_spread: 4", "line 4: game: sand_spread must be from 0 to 3"),
        ("league:\n  players:\n  - 4\n  - 3", "line 6: league.players: num_players is 3"),
    ],
)
def test_a_config_names_the_line_of_a_rule_that_does_not_fit(lines, cause):
    Path("mine.yaml").write_text(f"game:\n  name: super_kaos\n{lines}")
    assert f"mine.yaml, {cause}" in refusal("train", "mine.yaml")


def test_a_zero_and_a_comma_are_two_values_of_a_setting_that_takes_no_fraction():
    words = "sweep tiny.yaml --seeds 0 --steps 64 --against random --games 2 --workers 1 --vary"
    rows = as_json(*words.split(), "game.sand_spread=0,2")["rows"]
    assert [row["settings"]["sand_spread"] for row in rows] == [0, 2]
    assert "decimal comma" in refusal(*words.split(), "game.card_reward=0,2")


def test_a_vec_env_mixes_three_players_with_more():
    envs = make_vec_env("super_kaos", 4, num_players=[3, 5], **RULES)
    envs.reset()
    envs.step(envs.action_masks().argmax(axis=1))
    assert envs.table.players.tolist() == [3, 3, 5, 5]
