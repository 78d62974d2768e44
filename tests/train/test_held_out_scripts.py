"""The scripts behind the held-out networks still run, and show the habits that the manual cites."""

import re

import pytest

import kaos_agents

pytestmark = pytest.mark.slow


def test_the_comparison_shows_each_networks_habit(script_output):
    text = script_output("compare_held_out.py", "super_kaos", "--games", 60)

    def share(name, habit):
        return int(re.search(rf"^{name}:.* {habit} (\d+)%", text, re.M)[1])

    assert share("contrarian", "offers 3") < 3 < 20 < share("insider", "offers 3")
    assert share("abstainer", "keeps a set") < 3 < 15 < share("insider", "keeps a set")
    assert share("wrecker", "withholds") > 2 * share("insider", "withholds")


@pytest.mark.usefixtures("no_curves")
def test_a_recipe_with_a_habit_trains_a_network(script_output, tmp_path):
    run = tmp_path / "run"
    script_output("train_held_out.py", "spin_race", "wrecker", "--steps", 1, "--out", run)
    assert hasattr(kaos_agents.load(run, "spin_race"), "probabilities")
