"""An override wins over every key of the config that would undo it, and over no other override."""

import pytest

from kaos_train._config import load_config


@pytest.mark.parametrize(("horizon", "after"), [(1000, None), (400, 400)])
def test_schedules_that_end_with_the_run_follow_new_steps(horizon, after):
    config = {"game": "kaos", "steps": 1000, "ppo": {"schedule_steps": horizon}}
    assert load_config(config, ["steps=9000"]).ppo.schedule_steps == after
    assert load_config(config).ppo.schedule_steps == horizon


def test_a_rule_replaces_the_leagues_list_for_it():
    lists = {"ticks_per_round": [5, 15], "sand_spread": [0, 2]}
    config = load_config(
        {"game": "kaos", "league": {"settings": lists}}, ["game.ticks_per_round=8"]
    )
    assert {game.settings.ticks_per_round for game in config.training_games()} == {8}
    assert {game.settings.sand_spread for game in config.training_games()} == {0, 2}


def test_a_stored_config_with_both_caps_trains_at_the_games():
    config = load_config({"game": {"name": "kaos", "max_cycles": 900}, "league": {"max_cycles": 9}})
    config.check_new_run()
    assert config.training_games()[0].max_cycles == 900


@pytest.mark.parametrize(
    "overrides",
    [
        ["ppo={gamma: 0.9}", "ppo.gamma=0.5"],
        ["ppo.gamma=0.5", "ppo={epochs: 2}"],
        ["league.opponents={collector: 1}", "league.opponents.collector=0.5"],
        ["start_from=champion", "ppo.gamma=0.5", "fine_tune.ppo.gamma=0.9"],
        ["game.max_cycles=50", "league.max_cycles=60"],
    ],
)
def test_two_values_for_one_key_are_refused(overrides):
    with pytest.raises(ValueError, match=r"contradicts|does nothing"):
        load_config("kaos", overrides)


def test_a_key_can_be_added_to_an_earlier_section():
    assert load_config("kaos", ["ppo={epochs: 2}", "ppo.gamma=0.5"]).ppo.gamma == 0.5
