"""The shipped Kaos champions stay what the manual says that they are."""

from importlib import resources

import pytest

import kaos_agents
import kaos_train
from every_game import every_game
from kaos_agents._core import roster_of
from kaos_env._base import read_arrays
from kaos_env._core import bare_name
from kaos_train._config import load_config

pytestmark = pytest.mark.slow


@every_game
def test_the_weights_are_small_and_come_from_the_committed_recipe(game):
    path = resources.files("kaos_agents") / "weights" / f"{game}.safetensors"
    config, facts = load_config(f"{bare_name(game)}_champion"), read_arrays(path, "weights", 1)[1]
    assert path.stat().st_size < 2_000_000
    assert kaos_agents.load("champion", game).config == config.network
    assert facts["seed"] == config.seed
    assert 0 <= facts["steps"] - config.steps < config.rollout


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


def test_the_super_kaos_champion_holds_early_and_dumps_late():
    """The bounds leave room for the chance in this many games and positions."""
    report = kaos_train.dump_report(
        "champion", games=4000, positions=300, rollouts=0, clock_games=0
    )
    played, fixed = report.timing[3], report.position_timing[3]
    assert played.late.ci_high >= 0.9
    assert played.early.rate <= played.late.rate - 0.4
    assert fixed.late.rate >= 0.9
    assert fixed.early.rate <= fixed.late.rate - 0.3
