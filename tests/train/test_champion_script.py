"""train/train_champion.py, and the recipes that it runs."""

import re
import runpy
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import kaos_agents
from every_game import GAMES
from kaos_env._base import read_arrays
from kaos_env._core import first_version
from kaos_train._config import load_config
from kaos_train._suite.scenarios import HELD_OUT

ROOT = Path(__file__).parents[2]
SCRIPT = runpy.run_path(str(ROOT / "train" / "train_champion.py"))


every_champion = pytest.mark.parametrize("game", GAMES)
"""Version 0 of a game stands for its champion_v1, and version 1 for its champion_v2."""


def champion_of(game):
    return f"champion_v{int(game[-1]) + 1}"


def phases_of(game):
    return YAML(typ="safe").load(SCRIPT["RECIPES"] / champion_of(game) / f"{game[:-3]}.yaml")


@every_champion
def test_a_stage_names_only_earlier_ones_and_no_test_opponent(game):
    done = set()
    for phase in phases_of(game):
        assert set(re.findall(r"\./(\w+)", str(phase))) <= done
        words = set(re.findall(r"\w+", str(phase)))
        assert not words & {
            *HELD_OUT[first_version(game)],
            "planner",
            "sniper",
            "spoiler",
            "optimal",
        }
        done |= phase.keys()
    assert "final" in done


@every_champion
def test_the_shipped_weights_are_small_and_come_from_the_last_stage(game):
    path = ROOT / "agents" / "kaos_agents" / "weights" / f"{game}_{champion_of(game)}.safetensors"
    facts, last = read_arrays(path, "weights", 1)[1], phases_of(game)[-1]["final"]
    [network] = {str(s["network"]) for p in phases_of(game) for s in p.values() if "network" in s}
    assert path.stat().st_size < 5_000_000
    assert str(facts["network"]["layers"]) in network
    assert facts["seed"] == last["seed"]
    sizes = [f"{key}={last[key]}" for key in ("ppo.games", "ppo.rollout_steps") if key in last]
    assert 0 <= facts["steps"] - last["steps"] < load_config(last["preset"], sizes).rollout_size


@pytest.mark.slow
def test_a_recipe_runs_and_a_second_call_keeps_what_is_done(script_output, tmp_path):
    words = "train_champion.py", "spin_race", "--out", tmp_path, "--scale", 1e-4
    first = script_output(*words)
    weights = Path(first.splitlines()[-1])
    made = kaos_agents.load(weights, "spin_race").sha256
    assert (first.count("starting"), script_output(*words).count("resuming")) == (3, 3)
    assert kaos_agents.load(weights, "spin_race").sha256 == made
