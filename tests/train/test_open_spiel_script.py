"""OpenSpiel's bots play at our tables, and our policies in OpenSpiel."""

import importlib
import json
import re
from pathlib import Path

import numpy as np
import pyspiel
import pytest

import kaos_agents
import kaos_train
from command_line import as_json

pytestmark = pytest.mark.slow
SCRIPTS = Path(__file__).parents[2] / "train"
BOARD = [["glass", "teddy", "bicycle"]] * 4


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return importlib.import_module("play_open_spiel")


def test_the_script_plays_on_both_sides(script_output):
    text = script_output("play_open_spiel.py", "--games", 2, "--simulations", 3)
    assert re.search(r"^random +2 +[\d.]+%", text, re.M)
    assert re.search(r"bot wins \d of 2 against random", text)


def test_the_command_takes_the_bot(monkeypatch, tmp_path):
    (position := tmp_path / "late.yaml").write_text("squares: [59, 60]\nholder: 0")
    monkeypatch.chdir(SCRIPTS)
    words = "evaluate play_open_spiel:Searcher --game spin_race --against random --games 2"
    assert as_json(*words.split(), "--position", position)[0]["truncated"] == 0


def test_mcts_finds_the_spin_that_wins(script):
    """Only the last kind of spin ever scores, and the pawn that is ahead then moves first."""
    from kaos_env.spin_race._dish import SPINS

    dish = {"scores": {spin: {6 * (spin == SPINS[-1]): 1} for spin in SPINS}}
    searcher = script.Searcher(200)  # the dish is the table's
    match = {"position": {"squares": [60, 59], "holder": 0}, "games": 3, "max_cycles": 1}
    result = kaos_train.evaluate(searcher, "spin_race", against="random", dish=dish, **match)
    assert result[0].wins == 3


@pytest.mark.parametrize("name", ["kaos", "super_kaos"])
def test_is_mcts_plays_on_both_sides(script, name):
    rules = {"ticks_per_round": 2, "max_cycles": 8}
    searcher = script.Searcher(4, board=BOARD, **rules)
    ours = {"board": BOARD, "num_players": 4, **rules}
    result = kaos_train.evaluate(searcher, name, against="collector", games=2, **ours)
    assert result == kaos_train.evaluate(searcher, name, against="collector", games=2, **ours)

    game = pyspiel.load_game(f"python_{name}", {"players": 4, **searcher.parameters})
    rng = np.random.default_rng(0)
    bots = [script.PolicyBot(kaos_agents.load("collector", name, **ours), rng) for _ in range(3)]
    searching = script.search_bot(game, 4, rng)
    searching.set_resampler(None)  # as OpenSpiel ships it
    script.play(game, [*bots, searching], rng)
    assert searching._root_node.total_visits == 3  # the first simulation only makes the root


def test_our_champion_is_as_strong_there(script):
    game, rng = pyspiel.load_game("python_kaos(players=4)"), np.random.default_rng(0)
    names = "random", "random", "champion", "random"
    bots = [script.PolicyBot(kaos_agents.load(name, "kaos"), rng) for name in names]
    assert [script.play(game, bots, rng)[2] for _ in range(4)] == [1] * 4


def test_a_policy_of_ours_plays_by_the_rules_of_open_spiels_game(script):
    def history(policy):
        game = pyspiel.load_game("python_spin_race", {"dish": json.dumps(dish)})
        state, bot = game.new_initial_state(), script.PolicyBot(policy, np.random.default_rng(0))
        while state.move_number() < 12:
            state.apply_action(0 if state.is_chance_node() else bot.step(state))
        return state.history()

    from kaos_env.spin_race._dish import SPINS

    dish = {"scores": {spin: {6 * (spin == SPINS[-1]): 1} for spin in SPINS}}
    plain, fitted = (kaos_agents.load("lookahead", "spin_race", **s) for s in ({}, {"dish": dish}))
    assert history(plain) == history(fitted)
    with pytest.raises(ValueError, match="is not a bot for spin_race"):
        history(kaos_agents.load("collector", "kaos"))
