"""The shipped champions stay what the manual says that they are."""

from importlib import resources

import pytest

import kaos_agents
import kaos_train
from every_game import every_v0_game
from kaos_agents._core import roster_of
from kaos_env._base import read_arrays
from kaos_env._core import bare_name
from kaos_train._config import load_config

pytestmark = pytest.mark.slow

HASHES = {
    "kaos_v0": ("486c4e5949f7", "63fdea264f84"),
    "super_kaos_v0": ("4079b3d24052", "72131532de7c"),
    "spin_race_v0": ("014907eaa3e6", "e50560a0cd75"),
}
"""Users' results cite the champions, so these never change."""


@every_v0_game
def test_both_generations_are_frozen(game):
    names = "champion", "champion_v0", "champion_v1"
    first, second = HASHES[game]
    assert [kaos_agents.load(n, game).sha256[:12] for n in names] == [first, first, second]


@pytest.mark.parametrize(
    ("game", "digest"), [("kaos", "94876ef4433b"), ("super_kaos", "63f2e8422027")]
)
def test_the_third_generation_is_frozen(game, digest):
    assert kaos_agents.load("champion_v2", game).sha256[:12] == digest


@pytest.mark.parametrize(
    ("game", "against", "least"), [("super_kaos", "miser", 4.0), ("kaos", "collector", 2.1)]
)
def test_the_third_generation_keeps_the_strength_that_needs_its_memory(game, against, least):
    score = kaos_train.evaluate("champion_v2", game, against=against, games=900)[0]
    assert score.ci_low > least * score.fair_share


def test_the_third_generation_dumps_more_under_a_larger_penalty(script_output):
    lines = script_output("read_the_table.py", "super_kaos", "--games", 200).splitlines()
    changes = {line.split()[0]: float(line.split()[3]) for line in lines if "=" in line}
    assert changes["penalty_steps=0"] < 0 < changes["push_steps=6"] + 2 < changes["penalty_steps=6"]


@pytest.mark.parametrize(
    ("game", "against", "settings", "games", "least"),
    [
        ("super_kaos", "champion", {}, 1200, 1.2),
        ("super_kaos", "timed", {}, 900, 2.5),
        ("super_kaos", "miser", {}, 900, 2.3),
        ("super_kaos", "timed", {"ticks_per_round": 5}, 900, 1.5),
        ("super_kaos", "timed", {"ticks_per_round": 30}, 600, 1.5),
        ("super_kaos", "timed", {"sand_spread": 3}, 600, 1.5),
        ("kaos", "champion", {}, 1000, 1.4),
        ("kaos", "champion", {"num_players": 8}, 4000, 1.05),
        ("spin_race", "lookahead", {"num_players": 4}, 60_000, 1.02),
        ("spin_race", "champion", {"num_players": 4}, 400_000, 1.0),
    ],
)
def test_the_second_generation_keeps_its_strength(game, against, settings, games, least):
    """The bounds are in times the fair share, and leave room for the chance in this many games."""
    score = kaos_train.evaluate("champion_v1", game, against=against, games=games, **settings)[0]
    assert score.ci_low > least * score.fair_share


@every_v0_game
def test_the_weights_are_small_and_come_from_the_committed_recipe(game):
    path = resources.files("kaos_agents") / "weights" / f"{game}.safetensors"
    config, facts = load_config(f"{bare_name(game)}_champion"), read_arrays(path, "weights", 1)[1]
    assert path.stat().st_size < 2_000_000
    assert kaos_agents.load("champion", game).config == config.network
    assert facts["seed"] == config.seed
    assert 0 <= facts["steps"] - config.steps < config.rollout_size


@pytest.mark.parametrize("bot", roster_of("super_kaos").bots)
def test_the_super_kaos_champion_beats_every_bot_by_a_wide_margin(bot):
    score = kaos_train.evaluate("champion", "super_kaos", against=bot, games=900, max_cycles=400)[0]
    assert score.ci_low > 1.3 * score.fair_share


@pytest.mark.parametrize(
    ("game", "bot", "players"),
    [("super_kaos", "timed", n) for n in (4, 5, 7, 8)]
    + [("kaos", "collector", n) for n in (2, 3, 6, 8)],
)
def test_the_champions_win_more_than_their_share_at_other_tables(game, bot, players):
    score = kaos_train.evaluate("champion", game, against=bot, games=3000, num_players=players)[0]
    assert score.ci_low > score.fair_share


@pytest.mark.parametrize("champion", ["champion", "champion_v1", "champion_v2"])
def test_the_super_kaos_champions_have_learned_when_to_dump(champion):
    report = kaos_train.dump_report(champion, games=4000, positions=0)
    assert report.timing_test.learned_when
    assert report.timing_test.dump_rise.ci_low > 0.35
    assert report.dump_time[3].ci_low > 0


def test_the_super_kaos_champion_holds_early_and_dumps_late():
    """The bounds leave room for the chance in this many games and positions."""
    report = kaos_train.dump_report(
        "champion", games=4000, positions=300, rollouts=0, timing_test=False
    )
    played, fixed = report.timing[3], report.position_timing[3]
    assert played.late.ci_high >= 0.9
    assert played.early.rate <= played.late.rate - 0.4
    assert fixed.late.rate >= 0.9
    assert fixed.early.rate <= fixed.late.rate - 0.3
